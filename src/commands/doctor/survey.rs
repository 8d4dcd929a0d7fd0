//! With no model to give a route, tries all actions in a few shared traces, within a limit of time.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base::error::{Error, Result};
use rand::{RngExt, SeedableRng};

use crate::drivers::{Performed, Record};
use crate::oracle::Run;
use crate::run::{Bench, Over, Runner};
use crate::trace::{Rng, Step};

pub const LONGEST_SURVEY: Duration = Duration::from_secs(30);
const RANDOM_TRACES: usize = 10;
pub const RANDOM_STEPS: usize = 80;

struct Survey<'a, 'r> {
    runner: &'a mut Runner<'r>,
    run: Run,
    /// By action: a run that ends with its best attempt, and has only that step's failures.
    attempts: HashMap<Arc<str>, Run>,
    started: Instant,
    error: Option<Error>,
}

pub fn survey(runner: &mut Runner) -> Result<HashMap<Arc<str>, Run>> {
    let (setup, run, mut rng) = (runner.setup, runner.begin()?, Rng::seed_from_u64(0));
    let mut survey = Survey { runner, run, attempts: HashMap::new(), started: Instant::now(), error: None };
    let discovered = setup.discovery.iter().try_for_each(|it| it.discover(&mut survey, &mut rng));
    // Either only ends early.
    let _ = discovered.and_then(|()| survey.wander(&mut rng));
    survey.error.map_or(Ok(()), Err)?;
    survey.runner.finish(&mut survey.run)?;
    Ok(survey.attempts)
}

/// A failure says most, and a rejection that was asked for says least.
fn merit(run: &Run) -> (bool, bool, bool) {
    let last = run.records.last();
    let is_plain = last.is_some_and(|it| !it.answer.is_provoked && !it.step.is_odd());
    (is_plain, run.failures.iter().any(|it| it.is_critical()), last.is_some_and(Record::is_ok))
}

impl Survey<'_, '_> {
    fn wander(&mut self, rng: &mut Rng) -> Result<(), Over> {
        let setup = self.runner.setup;
        for _ in 0..RANDOM_TRACES {
            let is_settled = |action| self.attempts.get(action).is_some_and(|it| merit(it) > (true, false, false));
            if setup.catalog.actions().all(|action| setup.target.holds_back(action) || is_settled(action)) {
                break;
            }
            self.restart()?;
            for _ in 0..RANDOM_STEPS {
                if !self.run.is_over() {
                    self.send(setup.catalog.random(&self.run.inventory, rng), rng.random())?;
                }
            }
        }
        Ok(())
    }

    fn attempt<T>(&mut self, work: impl FnOnce(&mut Runner, &mut Run) -> Result<T>) -> Result<T, Over> {
        if self.started.elapsed() > LONGEST_SURVEY || self.runner.setup.shared.stop.is_requested() {
            return Err(Over);
        }
        work(self.runner, &mut self.run).map_err(|error| {
            self.error = Some(error);
            Over
        })
    }

    fn send(&mut self, step: Step, seed: u64) -> Result<bool, Over> {
        let action = step.action.clone();
        let was_sent = self.attempt(|runner, run| runner.step(run, step, seed))?;
        let mut own = self.run.clone();
        own.failures.retain(|it| was_sent && it.at + 1 == self.run.records.len());
        if !was_sent {
            own.records.clear();
        }
        if self.attempts.get(&action).is_none_or(|best| merit(&own) > merit(best) || best.records.is_empty()) {
            self.attempts.insert(action, own);
        }
        Ok(was_sent)
    }
}

impl Bench for Survey<'_, '_> {
    fn run(&self) -> &Run {
        &self.run
    }

    fn restart(&mut self) -> Result<(), Over> {
        if self.run.records.is_empty() && !self.run.is_over() {
            return Ok(());
        }
        self.attempt(|runner, run| {
            runner.finish(run)?;
            runner.begin().map(|next| *run = next)
        })
    }

    fn step(&mut self, step: Step) -> Result<bool, Over> {
        self.send(step, 0)
    }

    fn probe(&mut self, step: &Step) -> Result<Option<Record>, Over> {
        let performed = self.attempt(|runner, _| runner.driver.perform_aside(step))?;
        Ok(if let Some(Performed::Done(record)) = performed { Some(*record) } else { None })
    }

    fn depth(&self) -> usize {
        self.runner.setup.config.max_steps()
    }

    fn requests(&self) -> u64 {
        self.runner.driver.sent()
    }

    fn is_short(&self) -> bool {
        self.started.elapsed() > LONGEST_SURVEY / 2
    }
}
