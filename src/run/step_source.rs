//! The seam for whatever chooses steps: a strategy that the workers share, and its source for one trace.

use base::error::Result;
use rand::seq::IndexedRandom;

use super::step_catalog::Catalog;
use crate::drivers::Driver;
use crate::model::StateRef;
use crate::oracle::Run;
use crate::trace::{Rng, Step, Trace, groups};

/// Chooses the steps of one trace.
pub trait StepSource {
    /// A step, or a group of them. `None` ends the trace.
    fn next(&mut self, scene: &Scene, rng: &mut Rng) -> Result<Option<Trace>>;

    /// What `next` gave is in the scene's run now, unless it could not be sent.
    fn observe(&mut self, _scene: &Scene, _was_sent: bool, _rng: &mut Rng) -> Result<()> {
        Ok(())
    }

    /// Whether it looks only at the driver's network, so that its next step can go out before the last is judged.
    fn goes_by_the_network(&self) -> bool {
        false
    }

    /// The run has had steps that something else chose.
    fn go_on_from(&mut self, _run: &Run) {}
}

/// Where a trace stands.
pub struct Scene<'a> {
    pub run: &'a Run,
    /// The campaign's count.
    pub requests: u64,
    pub driver: &'a dyn Driver,
}

impl Scene<'_> {
    /// `None` where the target can take no step.
    pub fn random_step(&self, catalog: &Catalog, rng: &mut Rng) -> Option<Step> {
        match self.driver.enabled() {
            Some(steps) => steps.choose(rng).cloned(),
            None => Some(catalog.random(&self.run.inventory, rng)),
        }
    }
}

/// One way of making traces, with all that it has learnt.
pub trait Strategy: Sync {
    /// `None` leaves the turn to the next strategy in the list.
    fn plan(&self, turn: &mut Turn) -> Option<TracePlan<'_>>;

    fn observe(&self, _feedback: &Feedback) -> Result<()> {
        Ok(())
    }
}

pub struct Turn<'a> {
    /// How many traces the campaign has begun before this one.
    pub number: u64,
    pub rng: &'a mut Rng,
    pub warnings: Vec<String>,
}

pub struct TracePlan<'a> {
    pub steps: Box<dyn StepSource + 'a>,
    /// Races and restarts may be put between its steps.
    pub is_open: bool,
    /// Its strategy gets this back with the result.
    pub tag: usize,
    /// The trace is in the user's corpus already.
    pub is_stored: bool,
}

pub enum Feedback<'a> {
    /// A step of this run has just been judged.
    Step(&'a Run),
    /// A trace has ended. The strategy that it came from gets its offer's `tag`.
    Trace { run: &'a Run, score: Score, requests: u64, tag: Option<usize> },
    /// A critical finding is to be blamed on a choice in a state.
    Bug { id: &'a str, state: &'a StateRef, choice: usize, is_slow: bool },
}

impl<'a> TracePlan<'a> {
    pub fn open(steps: impl StepSource + 'a) -> Self {
        Self { steps: Box::new(steps), is_open: true, tag: 0, is_stored: false }
    }

    /// The first `longest` groups of a trace, as they are.
    pub fn fixed(trace: &[Step], longest: usize) -> Self {
        let groups = Vec::from_iter(groups(trace).take(longest).map(<[Step]>::to_vec));
        Self { steps: Box::new(groups.into_iter()), is_open: false, tag: 0, is_stored: false }
    }
}

impl StepSource for std::vec::IntoIter<Trace> {
    fn next(&mut self, _: &Scene, _: &mut Rng) -> Result<Option<Trace>> {
        Ok(Iterator::next(self))
    }
}

/// How much was new in a trace.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Score {
    /// Mutants are queued in proportion to this count.
    pub new: usize,
    /// The count's share of all that has been seen.
    pub ratio: f64,
}

impl Score {
    /// The score of a trace that added `new` things, after which `seen` are known.
    pub fn of(new: usize, seen: usize) -> Self {
        Self { new, ratio: new as f64 / seen.max(1) as f64 }
    }
}
