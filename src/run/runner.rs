//! Runs a trace: the API and the judges advance together, one step at a time.

use super::ownership::Origin;
use super::setup::Setup;
use crate::drivers::{ApiMap, Exchange, Patience, Sending, Target};
use crate::error::Result;
use crate::oracle::{Ending, Judge, Record, ReplayMode, Run, Skipped};
use crate::trace::{Failure, Kind, Outcome, Step, groups, mix};

pub struct Runner<'a> {
    pub setup: &'a Setup,
    pub target: Target,
    /// Those of the trace in hand, in the order of the setup's oracles.
    pub judges: Vec<Box<dyn Judge>>,
    /// A request that got no answer may yet take effect, so what the next trace finds counts only if it comes back.
    pub timed_out: bool,
    /// A crash that came to light only when the next trace began.
    pub late_crash: Option<Failure>,
    /// The traces to come are those of a law's finding.
    pub is_reproducer: bool,
    mode: ReplayMode,
    patience: Patience,
    counted: u64,
}

impl<'a> Runner<'a> {
    pub fn open(setup: &'a Setup, worker: usize) -> Result<Self> {
        let target = setup.open_target(worker)?;
        let (judges, patience, mode) = Default::default();
        Ok(Self {
            setup,
            target,
            judges,
            timed_out: false,
            late_crash: None,
            is_reproducer: false,
            mode,
            patience,
            counted: 0,
        })
    }

    /// How many requests have gone out since this was last asked.
    pub fn take_uncounted(&mut self) -> u64 {
        self.target.sent() - std::mem::replace(&mut self.counted, self.target.sent())
    }

    /// Runs a whole trace from a reset.
    pub fn replay(&mut self, trace: &[Step], seed: u64) -> Result<Run> {
        self.replay_with(trace, seed, Patience::default())
    }

    pub fn replay_in_mode(&mut self, trace: &[Step], mode: ReplayMode) -> Result<Run> {
        let usual = std::mem::replace(&mut self.mode, mode);
        let run = self.replay(trace, 0);
        self.mode = usual;
        run
    }

    /// A request that gets no answer counts only if that keeps happening at the same step.
    pub fn replay_with(&mut self, trace: &[Step], seed: u64, patience: Patience) -> Result<Run> {
        const MOST_RUNS: usize = 8;
        let (mut mishaps, mut late_crash) = (Vec::new(), None);
        loop {
            let mut run = self.replay_once(trace, seed, patience)?;
            late_crash = late_crash.or(self.late_crash.take());
            let mishap = run.mishap();
            mishaps.push(mishap);
            let needed = if mishap.and_then(|at| run.records[at].exchange()).is_some_and(Exchange::has_timed_out) {
                2
            } else {
                3
            };
            let is_settled = mishap.is_none() || mishaps.iter().rev().take_while(|it| **it == mishap).count() >= needed;
            if is_settled || mishaps.len() == MOST_RUNS || self.setup.shared.stop.is_requested() {
                if !is_settled {
                    run.failures.retain(|failure| Some(failure.at) != mishap);
                    run.ending =
                        Some(Ending::Inconclusive("requests got no answer, each time at another step".to_owned()));
                }
                self.late_crash = late_crash;
                return Ok(run);
            }
        }
    }

    pub fn replay_once(&mut self, trace: &[Step], seed: u64, patience: Patience) -> Result<Run> {
        let mut run = self.begin_with(patience)?;
        for (group, index) in groups(trace).zip(0..) {
            if !run.is_over() {
                self.group(&mut run, group, mix(seed, index))?;
            }
        }
        self.finish(&mut run)?;
        Ok(run)
    }

    pub fn begin(&mut self) -> Result<Run> {
        self.begin_with(Patience::default())
    }

    fn begin_with(&mut self, patience: Patience) -> Result<Run> {
        let start = self.target.begin(patience)?;
        (self.late_crash, self.patience) = (start.late_crash, patience);
        let mut run = Run {
            prelude: start.exchanges,
            follows_timeout: std::mem::take(&mut self.timed_out),
            mode: self.mode.clone(),
            is_reproducer: self.is_reproducer,
            ..Run::default()
        };
        run.side_calls = self.side_calls(&run.prelude);
        self.judges = self.setup.start_judges(&mut run)?;
        Ok(run)
    }

    /// Sends a step and judges it. Says whether it was sent. `seed` is for data that the step lacks.
    pub fn step(&mut self, run: &mut Run, mut step: Step, seed: u64) -> Result<bool> {
        let admitted = match if step.input.is_none() { self.admit(run, &step, seed)? } else { Ok(None) } {
            Ok(admitted) => admitted,
            Err(reason) => return Ok(self.record_of(run, step, Sending::Skipped(reason, None)).is_some()),
        };
        let foreseen = self.foreseen(run, &step, seed);
        let checked = foreseen.as_ref().or(Some(&step).filter(|it| it.input.is_some() && it.check));
        let is_checked = checked.map(|checked| self.read_before(run, checked)).transpose()?.is_some();
        let record = match (self.setup.catalog.api(), &step.input) {
            (Some(api), Some(_)) => self.send_operation(api, run, step)?,
            _ => {
                let sending = self.target.perform(&mut step, seed)?;
                let mut record = self.record_of(run, step, sending);
                if let Some(read) = &record
                    && self.met_a_successor(run, read)?
                {
                    let reason = "what it names was deleted, and another client has got its id".to_owned();
                    return Ok(self.record_of(run, read.step.clone(), Sending::Skipped(reason, None)).is_some());
                }
                if let Some(record) = &mut record
                    && self.follow(run, record, admitted.as_ref())? == Some(Origin::Old)
                {
                    run.end_at_old_entity(record);
                    return Ok(false);
                }
                record
            }
        };
        let Some(record) = record else { return Ok(false) };
        self.setup.judge(&mut self.judges, run, vec![record])?;
        if is_checked && !run.is_unfollowed {
            self.read_after(run, 1)?;
        }
        Ok(true)
    }

    /// A record that is yet to be judged. A step that was not sent is only noted.
    pub fn record_of(&mut self, run: &mut Run, step: Step, sending: Sending) -> Option<Record> {
        match sending {
            Sending::Sent(attempt) => {
                self.timed_out |= attempt.failure.as_ref().is_some_and(|failure| {
                    failure.kind == Kind::Timeout || failure.is_doubtful && failure.kind != Kind::Crash
                });
                let called = |api: &ApiMap| api.called(&step, &attempt, self.target.base_url());
                let operation = self.setup.api.as_deref().and_then(called);
                run.side_calls
                    .extend(self.side_calls(attempt.exchanges.split_last().map_or(&[], |(_, earlier)| earlier)));
                return Some(Record { operation, ..Record::new(step, *attempt) });
            }
            Sending::Skipped(reason, status) => run.skipped.push(Skipped { step, reason, status }),
            Sending::Interrupted => {
                run.ending =
                    Some(Ending::Inconclusive("the target was away, or turned requests away, for a while".to_owned()));
            }
        }
        None
    }

    /// Where the document's operations are steps, they are counted as those.
    fn side_calls(&self, exchanges: &[Exchange]) -> Vec<(usize, Outcome)> {
        let api = self.setup.bound_operations();
        let call = |exchange: &Exchange| {
            let outcome = match exchange.status() {
                Some(200..400) => Outcome::Ok,
                Some(400..500) => Outcome::Refused,
                _ => Outcome::Unknown,
            };
            Some((api?.reached_by(&exchange.request, self.target.base_url())?, outcome))
        };
        exchanges.iter().filter_map(call).collect()
    }

    pub fn finish(&mut self, run: &mut Run) -> Result<()> {
        if let Some(crash) = self.target.finish(self.patience)?
            && !run.records.is_empty()
            && run.failures.iter().all(|failure| failure.kind != Kind::Crash)
        {
            run.add_failure(crash);
        }
        self.judges.iter_mut().try_for_each(|judge| judge.finish(run))?;
        self.try_other_ways(run)
    }
}
