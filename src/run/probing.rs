//! Sends for the judges what is no step: the reads around a checked step, and other orders of a group.

use std::time::Duration;

use super::runner::Runner;
use crate::api::Effect;
use crate::drivers::{ApiMap, Exchange, Sending};
use crate::error::{Error, Result};
use crate::oracle::{Judge, Probe, ReplayMode, Run};
use crate::trace::{Failure, Input, Kind, Law, Step};

struct Prober<'a, 'r> {
    runner: &'a mut Runner<'r>,
    /// A request got no answer, or a wait was cut short, so nothing more is sent.
    has_given_up: bool,
    error: Option<Error>,
}

impl Runner<'_> {
    pub fn read_before(&mut self, run: &Run, step: &Step) -> Result<()> {
        if step.check {
            self.ask_judges(|judge, probe| judge.read_before(run, step, probe))?;
        }
        Ok(())
    }

    /// For the run's last `count` records.
    pub fn read_after(&mut self, run: &mut Run, count: usize) -> Result<()> {
        let sent = &run.records[run.records.len() - count..];
        if !run.is_over() && sent.iter().any(|it| it.step.check) && sent.iter().all(|it| it.attempt.failure.is_none()) {
            let failures = self.ask_judges(|judge, probe| judge.read_after(run, count, probe))?;
            run.failures.extend(failures.into_iter().flatten());
        }
        Ok(())
    }

    pub fn try_other_ways(&mut self, run: &mut Run) -> Result<()> {
        let is_due = match run.mode {
            ReplayMode::Quick => run.race_result.is_some() || run.deleted_when_marked.is_some(),
            ReplayMode::Patient { law, .. } => law == Law::Deleted && run.deleted_when_marked.is_some(),
            ReplayMode::InTurn(_) => false,
        };
        if is_due {
            let failures: Vec<Option<Failure>> = self.ask_judges(|judge, probe| judge.try_other_ways(run, probe))?;
            run.failures.extend(failures.into_iter().flatten());
            run.failures.sort_by_key(|failure| failure.at);
        }
        Ok(())
    }

    /// `None` unless the service answered it properly.
    pub fn send_aside(&mut self, operation: usize, actor: Option<&str>, input: &Input) -> Result<Option<Exchange>> {
        self.probing(|probe| probe.send(operation, actor, input))
    }

    fn ask_judges<T>(&mut self, mut ask: impl FnMut(&mut dyn Judge, &mut dyn Probe) -> T) -> Result<Vec<T>> {
        let mut judges = std::mem::take(&mut self.judges);
        let answers = self.probing(|probe| judges.iter_mut().map(|judge| ask(&mut **judge, probe)).collect());
        self.judges = judges;
        answers
    }

    fn probing<T>(&mut self, work: impl FnOnce(&mut dyn Probe) -> T) -> Result<T> {
        let mut prober = Prober { runner: self, has_given_up: false, error: None };
        let result = work(&mut prober);
        prober.error.map_or(Ok(result), Err)
    }
}

impl Prober<'_, '_> {
    fn attempt<T>(&mut self, work: impl FnOnce(&mut Runner) -> Result<T>) -> Option<T> {
        let is_open = !self.has_given_up && self.error.is_none();
        is_open.then(|| work(self.runner))?.map_err(|error| self.error = Some(error)).ok()
    }
}

impl Probe for Prober<'_, '_> {
    fn send(&mut self, operation: usize, actor: Option<&str>, input: &Input) -> Option<Exchange> {
        let (setup, step) = (self.runner.setup, Step::default());
        // A model would not know of a further write.
        let is_harmless =
            |api: &&ApiMap| !setup.laws_follow_actions || api.operation(operation).1.effect == Effect::Read;
        let api = setup.api.as_deref().filter(is_harmless)?;
        let sending = self.attempt(|runner| {
            let call = runner.call(api, operation, (&step, actor), &mut input.clone())?;
            runner.target.send_operation(&call)
        })?;
        let Sending::Sent(mut attempt) = sending else {
            self.has_given_up |= matches!(sending, Sending::Interrupted);
            return None;
        };
        if let Some(failure) = &attempt.failure {
            self.has_given_up = failure.is_doubtful || failure.kind == Kind::Crash;
            self.runner.timed_out |= failure.kind == Kind::Timeout;
            return None;
        }
        attempt.exchanges.pop()
    }

    fn replay(&mut self, trace: &[Step], mode: ReplayMode) -> Option<Run> {
        if self.runner.setup.shared.stop.is_requested() {
            return None;
        }
        self.attempt(|runner| runner.replay_in_mode(trace, mode))
    }

    fn pause(&mut self, time: Duration) {
        self.has_given_up |= !time.is_zero() && !self.runner.setup.shared.stop.pause(time);
    }

    fn sent(&self) -> u64 {
        self.runner.target.sent()
    }
}
