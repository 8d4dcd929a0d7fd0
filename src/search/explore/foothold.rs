//! Gets the target into one state, and back there after each step.

use base::error::Result;

use super::frontier::Waiting;
use crate::drivers::Checkpoints;
use crate::oracle::{Judge, Run};
use crate::run::Runner;
use crate::trace::Step;

/// A worker's hold on one state of the target.
pub struct Foothold<'a, 'r> {
    pub runner: &'a mut Runner<'r>,

    /// The run up to the state and its judges, while the target is there.
    run: Option<(Run, Vec<Box<dyn Judge>>)>,
}

impl<'a, 'r> Foothold<'a, 'r> {
    pub fn new(runner: &'a mut Runner<'r>) -> Self {
        Self { runner, run: None }
    }

    pub fn give_up(&mut self) -> Result<()> {
        let mut last = self.run.as_ref().map(|(run, _)| run.clone()).unwrap_or_default();
        self.leave(&mut last)
    }

    pub fn is_there(&self) -> bool {
        self.run.is_some()
    }

    /// Gives a run that stands in the state, or else the one that went astray on the way.
    pub fn reach(&mut self, state: &mut Waiting) -> Result<Result<Run, Run>> {
        if let Some((run, judges)) = &self.run {
            self.runner.judges = judges.clone();
            return Ok(Ok(Run { is_branch: true, ..run.clone() }));
        }
        let mut run = self.walk(&state.path)?;
        for _ in 0..3 {
            if run.mishap().is_some() {
                self.runner.finish(&mut run)?;
                run = self.walk(&state.path)?;
            }
        }
        let is_there = run.records.len() == state.path.len() && run.now().first().is_some_and(|it| it.key == state.key);
        if run.is_over() || !is_there {
            self.runner.finish(&mut run)?;
            // What the short path leaves out may have mattered, though no signature shows it.
            let Some(long_path) = state.long_path.take().filter(|_| run.failures.is_empty()) else {
                return Ok(Err(run));
            };
            state.path = long_path;
            return self.reach(state);
        }
        self.runner.driver.checkpoints().map(Checkpoints::save).transpose()?;
        self.go_on(&run);
        Ok(Ok(run))
    }

    /// Holds the state that a run has come to.
    pub fn go_on(&mut self, run: &Run) {
        self.run = Some((run.clone(), self.runner.judges.clone()));
    }

    fn walk(&mut self, path: &[Step]) -> Result<Run> {
        let mut run = self.runner.begin()?;
        for step in path {
            if !run.is_over() {
                self.runner.step(&mut run, step.clone(), 0)?;
            }
        }
        Ok(run)
    }

    /// Undoes a run's last step, by a rollback if there is one to be had.
    pub fn go_back(&mut self, run: &mut Run) -> Result<()> {
        let is_refused = run.records.last().is_some_and(|record| record.is_refused());
        if run.is_over() {
            return self.leave(run);
        }
        let Some(checkpoints) = self.runner.driver.checkpoints() else {
            // A refusal seldom changes anything, and a replay costs too much to make sure.
            return if is_refused || run.ends_with_read() { Ok(()) } else { self.leave(run) };
        };
        if !checkpoints.can_roll_back() {
            return self.leave(run);
        }
        match if run.ends_with_read() { Ok(()) } else { checkpoints.roll_back() } {
            // The target answered the step and then died, which leaving records as a crash.
            Err(_) if !checkpoints.can_roll_back() => self.leave(run),
            result => result,
        }
    }

    fn leave(&mut self, run: &mut Run) -> Result<()> {
        let released = self.runner.driver.checkpoints().map_or(Ok(()), Checkpoints::release);
        if self.run.take().is_some() {
            self.runner.finish(run)?;
        }
        // A target that has just died cannot release anything.
        if run.is_over() { Ok(()) } else { released }
    }
}
