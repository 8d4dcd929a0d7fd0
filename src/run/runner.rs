//! Runs a trace: the API and the judges advance together, one step at a time.

use base::error::Result;

use super::setup::Setup;
use crate::drivers::{Comparison, Driver, Ending, Group, Patience};
use crate::oracle::{Judge, ReplayMode, Run};
use crate::trace::{Class, Failure, Kind, Step, groups, mix};

pub struct Runner<'a> {
    pub setup: &'a Setup,
    pub driver: Box<dyn Driver>,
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
        let driver = setup.target.open(worker)?;
        let (judges, patience, mode) = Default::default();
        Ok(Self {
            setup,
            driver,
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
        self.driver.sent() - std::mem::replace(&mut self.counted, self.driver.sent())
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
            let needed = if mishap.is_some_and(|at| run.records[at].answer.class == Class::TimedOut) { 2 } else { 3 };
            let is_settled = mishap.is_none() || mishaps.iter().rev().take_while(|it| **it == mishap).count() >= needed;
            if is_settled || mishaps.len() == MOST_RUNS || self.setup.shared.stop.is_requested() {
                if !is_settled {
                    run.failures.retain(|failure| Some(failure.at) != mishap);
                    run.ending =
                        Some(Ending::Inconclusive("requests got no response, each time at another step".to_owned()));
                }
                self.late_crash = late_crash;
                return Ok(run);
            }
        }
    }

    pub fn replay_once(&mut self, trace: &[Step], seed: u64, patience: Patience) -> Result<Run> {
        let mut run = Run { is_replay: true, ..self.begin_with(patience)? };
        let (mode, count) = (self.mode.clone(), groups(trace).count());
        for (index, steps) in groups(trace).enumerate() {
            let in_turn = match &mode {
                ReplayMode::InTurn(order) if index + 1 == count => Some(&order[..]),
                _ => None,
            };
            if !run.is_over() {
                self.perform(&mut run, Group { steps, seed: mix(seed, index as u64), in_turn })?;
            }
        }
        self.finish(&mut run)?;
        Ok(run)
    }

    pub fn begin(&mut self) -> Result<Run> {
        self.begin_with(Patience::default())
    }

    fn begin_with(&mut self, patience: Patience) -> Result<Run> {
        let start = self.driver.reset(patience)?;
        (self.late_crash, self.patience) = (start.late_crash, patience);
        let mut run = Run {
            prelude: start.detail,
            side_calls: start.side_calls,
            follows_timeout: std::mem::take(&mut self.timed_out),
            mode: self.mode.clone(),
            is_reproducer: self.is_reproducer,
            ..Run::default()
        };

        self.judges = self.setup.start_judges(&mut run)?;
        Ok(run)
    }

    pub fn finish(&mut self, run: &mut Run) -> Result<()> {
        if !run.is_over() {
            let answers = self.driver.last_answers()?;
            self.judge(run, answers)?;
        }
        run.tape = self.driver.take_tape();
        if let Some(crash) = self.driver.finish(self.patience)?
            && !run.records.is_empty()
            && run.failures.iter().all(|failure| failure.kind != Kind::Crash)
        {
            run.add_failure(crash);
        }
        self.judges.iter_mut().try_for_each(|judge| judge.finish(run))?;
        let Some(Comparison { failures, states, has_compared }) = self.driver.compare()? else {
            return self.check_trace(run);
        };
        // The laws have only chosen what to read, and what the old version does is right by definition.
        run.laws_tested.clear();
        run.failures = failures.into_iter().filter(|failure| failure.at < run.records.len()).collect();
        run.other_states = states;
        if !has_compared && !run.records.is_empty() {
            run.ending = Some(Ending::Inconclusive("the two versions could not be compared".to_owned()));
        }
        Ok(())
    }
}
