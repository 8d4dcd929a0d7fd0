//! Sends for the judges what is no step: the reads around a checked step, and other orders of a group.

use std::sync::Arc;
use std::time::Duration;

use base::error::{Error, Result};

use super::runner::Runner;
use crate::drivers::{Performed, Record};
use crate::oracle::{Judge, Probe, ReplayMode, Run};
use crate::trace::{Aside, Failure, Kind, Step};

struct Prober<'a, 'r> {
    runner: &'a mut Runner<'r>,
    /// A request got no answer, or a wait was cut short, so nothing more is sent.
    has_given_up: bool,
    error: Option<Error>,
    /// The first server error that a write has got.
    failed_write: Option<Failure>,
}

impl Runner<'_> {
    pub fn read_before(&mut self, run: &Run, step: &Step) -> Result<()> {
        self.ask_judges(|judge, probe| judge.read_before(run, step, probe)).map(drop)
    }

    /// For the run's last `count` records.
    pub fn read_after(&mut self, run: &mut Run, count: usize) -> Result<()> {
        let sent = &run.records[run.records.len() - count..];
        if !run.is_over() && sent.iter().any(|it| it.step.check) && sent.iter().all(|it| it.failure.is_none()) {
            let at = run.records.len() - count;
            let failures = self.ask_judges(|judge, prober| {
                let found = judge.read_after(run, count, prober);
                found.into_iter().chain(prober.failed_write.take().map(|it| Failure { at, ..it }))
            })?;
            run.failures.extend(failures.into_iter().flatten());
        }
        Ok(())
    }

    pub fn check_trace(&mut self, run: &mut Run) -> Result<()> {
        if !run.notes.is_empty() {
            let failures = self.ask_judges(|judge, probe| judge.check_trace(run, probe))?;
            run.failures.extend(failures.into_iter().flatten());
            run.failures.sort_by_key(|failure| failure.at);
        }
        Ok(())
    }

    fn ask_judges<T>(&mut self, mut ask: impl FnMut(&mut dyn Judge, &mut Prober) -> T) -> Result<Vec<T>> {
        let mut judges = std::mem::take(&mut self.judges);
        let mut prober = Prober { runner: self, has_given_up: false, error: None, failed_write: None };
        let answers = judges.iter_mut().map(|judge| ask(&mut **judge, &mut prober)).collect();
        let error = prober.error;
        self.judges = judges;
        error.map_or(Ok(answers), Err)
    }
}

impl Prober<'_, '_> {
    fn attempt<T>(&mut self, work: impl FnOnce(&mut Runner) -> Result<T>) -> Option<T> {
        let is_open = !self.has_given_up && self.error.is_none();
        is_open.then(|| work(self.runner))?.map_err(|error| self.error = Some(error)).ok()
    }
}

impl Probe for Prober<'_, '_> {
    fn send(&mut self, step: &Step) -> Option<Record> {
        let performed = self.attempt(|runner| runner.driver.perform_aside(step))??;
        let Performed::Done(record) = performed else {
            self.has_given_up |= matches!(performed, Performed::Ended(_));
            return None;
        };
        let Some(failure) = &record.failure else { return Some(*record) };
        self.has_given_up = failure.is_doubtful || failure.kind == Kind::Crash;
        self.runner.timed_out |= failure.kind == Kind::Timeout;
        // A law's reads are sent as steps too, but no step need ever have the values of its writes.
        let is_server_error = failure.kind == Kind::ErrorResponse && failure.is_critical() && !failure.is_doubtful;
        if is_server_error && !record.is_read() && self.runner.setup.detects(failure.kind) {
            let aside =
                Aside { step: step.clone(), code: record.answer.code, transcripts: record.detail.transcripts() };
            self.failed_write.get_or_insert(Failure { aside: Some(Arc::new(aside)), ..failure.clone() });
        }
        None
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
        self.runner.driver.sent()
    }
}
