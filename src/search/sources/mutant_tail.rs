//! How a mutant goes on beyond its route: by chance, but seldom with a step whose like has done nothing many times.
//!
//! It goes by responses alone, since a TLC server gives states only when the trace is over.

use std::sync::Mutex;

use base::error::Result;
use base::threads::lock;
use foldhash::HashMap;
use rand::RngExt;

use crate::drivers::Record;
use crate::oracle::Run;
use crate::run::{Catalog, Scene, StepSource};
use crate::trace::{Rng, Step, Trace, hash_of, mix};

const MOST_SITUATIONS: usize = 100_000;
/// How many steps are drawn for one that is sent, at the most.
const MOST_DRAWS: usize = 16;
/// A situation starts as if so many writes had succeeded in it.
const PRIOR_WRITES: f64 = 4.0;
/// Reads and refusals are what shows many bugs.
const LEAST_CHANCE: f64 = 0.15;
/// Beyond so many, a step that cannot be sent counts as one that was.
const MOST_IDLE: usize = 200;

/// By situation: how often a step was sent, and how often it was a write that succeeded.
#[derive(Default)]
pub struct Odds(HashMap<u64, (u32, u32)>);

pub struct Tail<'a> {
    catalog: &'a Catalog,
    odds: &'a Mutex<Odds>,
    route: Box<dyn StepSource>,
    left: usize,
    /// The steps that have done nothing since the last write.
    idle: Vec<Step>,
    /// The step that is on its way, with its situation.
    last: Option<(Step, u64)>,
}

impl<'a> Tail<'a> {
    pub fn new(catalog: &'a Catalog, odds: &'a Mutex<Odds>, route: Box<dyn StepSource>, length: usize) -> Self {
        Self { catalog, odds, route, left: length, idle: Vec::new(), last: None }
    }
}

/// A step's action, with the last write that had each of its arguments, or else that had none either.
fn situation(run: &Run, step: &Step) -> u64 {
    let writes = || run.records.iter().rev().filter(|record| record.has_written());
    let last_of = |arg| writes().find(|record| record.step.args.values().any(|it| it == arg)).map(|it| &it.step.action);
    let own = step.args.values().fold(hash_of(&step.action), |hash, arg| mix(hash, hash_of(last_of(arg))));
    if step.args.is_empty() {
        mix(own, hash_of(writes().find(|it| it.step.args.is_empty()).map(|it| &it.step.action)))
    } else {
        own
    }
}

impl StepSource for Tail<'_> {
    fn next(&mut self, scene: &Scene, rng: &mut Rng) -> Result<Option<Trace>> {
        if let Some(group) = self.route.next(scene, rng)? {
            return Ok(Some(group));
        }
        if self.left == 0 {
            return Ok(None);
        }
        let odds = lock(self.odds);
        for _ in 0..MOST_DRAWS {
            let Some(step) = scene.random_step(self.catalog, rng) else { break };
            let situation = situation(scene.run, &step);
            let (sent, wrote) = odds.0.get(&situation).copied().unwrap_or_default();
            let chance = (f64::from(wrote) + PRIOR_WRITES) / (f64::from(sent) + PRIOR_WRITES);
            let is_taken = !self.idle.contains(&step) && rng.random_bool(chance.max(LEAST_CHANCE));
            self.last = Some((step, situation));
            if is_taken {
                break;
            }
        }
        Ok(self.last.as_ref().map(|(step, _)| vec![step.clone()]))
    }

    fn observe(&mut self, scene: &Scene, was_sent: bool, _: &mut Rng) -> Result<()> {
        let Some((step, situation)) = self.last.take() else { return Ok(()) };
        let has_written = was_sent && scene.run.records.last().is_some_and(Record::has_written);
        let mut odds = lock(self.odds);
        if odds.0.len() == MOST_SITUATIONS {
            odds.0.clear();
        }
        let (sent, wrote) = odds.0.entry(situation).or_default();
        (*sent, *wrote) = (sent.saturating_add(1), wrote.saturating_add(has_written.into()));
        match has_written {
            true => self.idle.clear(),
            false => self.idle.push(step),
        }
        self.left -= usize::from(was_sent || self.idle.len() > MOST_IDLE);
        Ok(())
    }
}
