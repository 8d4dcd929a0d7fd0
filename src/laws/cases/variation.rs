//! A test case is one operation, in one variation, on an entity in one condition.

use super::agenda::Agenda;
use super::conditions::Condition;
use super::stage::{Stage, Want};
use crate::api::{ApiMap, Effect, Role};
use crate::trace::{Disturbances, Rng, Step, Trace};

/// Of one operation's fields, no more are tried in a round.
pub const MOST_FIELDS: usize = 16;
/// What `delay` gives where there is no reason to hurry or to wait.
pub const USUAL_DELAY: u32 = 2;

/// A way to try an operation.
pub trait Variation: Sync {
    /// The choice of each test case that is worth running at a site.
    fn cases(&self, site: &Site, rng: &mut Rng) -> Vec<usize>;

    fn steps(&self, stage: &Stage, case: TestCase, rng: &mut Rng) -> Option<Steps>;

    /// The lower, the sooner.
    fn rank(&self, _site: &Site) -> u32 {
        2
    }

    /// What is added to the rank, by what has happened so far. `None` puts the test case off.
    fn delay(&self, agenda: &Agenda, case: TestCase, _condition: Condition) -> Option<u32> {
        Some(if agenda.has_worked(case.operation) { USUAL_DELAY } else { USUAL_DELAY + 3 })
    }

    /// An entity to make first.
    fn company<'a>(&self, _stage: &Stage<'a>, _case: TestCase) -> Option<Want<'a>> {
        None
    }

    fn actor<'a>(&self, stage: &Stage<'a>, case: TestCase) -> Option<&'a str> {
        stage.usual_actor(case.operation)
    }

    /// Such a one leaves its entity as it is, and so goes before others of its rank.
    fn should_be_refused(&self) -> bool {
        false
    }

    /// Whether no other test case may go before it in its trace.
    fn must_come_first(&self) -> bool {
        false
    }

    /// How many steps it needs room for.
    fn length(&self) -> usize {
        1
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TestCase {
    pub operation: usize,
    /// Its place among the agenda's.
    pub variation: usize,
    /// Which field, actor or the like, as its variation counts them.
    pub choice: usize,
}

pub enum Steps {
    /// Until the data is not what is refused.
    Alternatives(Vec<Step>),
    /// For as long as each succeeds.
    InTurn(Vec<Trace>),
}

impl From<Step> for Steps {
    fn from(step: Step) -> Self {
        Self::InTurn(vec![vec![step]])
    }
}

/// An operation, and a condition in which it can be tried.
pub struct Site<'a> {
    pub api: &'a ApiMap,
    pub operation: usize,
    pub condition: Condition,
    /// The operation lists the condition's entity, and is not aimed at it.
    pub is_list: bool,
    /// All that are aimed at it.
    pub aimed: &'a [usize],
    pub disturbances: Disturbances,
}

impl Site<'_> {
    pub fn role(&self) -> &Role {
        self.api.operation(self.operation).1
    }

    /// Whether the operation is aimed at a live entity by itself, or needs none. Most variations are tried only here.
    pub fn is_fresh(&self) -> bool {
        !self.is_list && matches!(self.condition, Condition::Start | Condition::Alive(..))
    }

    pub fn is_fresh_write(&self) -> bool {
        self.is_fresh() && self.role().effect != Effect::Read
    }

    pub fn fields(&self) -> usize {
        self.api.body_fields(self.operation).len().min(MOST_FIELDS)
    }

    /// A test case for each field of a write's body.
    pub fn each_field(&self) -> Vec<usize> {
        (0..if self.is_fresh_write() && (self.fields() > 1 || self.role().is_item) { self.fields() } else { 0 })
            .collect()
    }
}
