//! Gets the target into one state, and back there after each step.

use super::frontier::Waiting;
use crate::drivers::Checkpoint;
use crate::error::Result;
use crate::oracle::{Judge, Run};
use crate::run::Runner;
use crate::trace::Step;

/// A worker's hold on one state of the target.
pub struct Foothold<'a, 'r> {
    pub runner: &'a mut Runner<'r>,

    /// The run up to the state and its judges, while the target is there.
    run: Option<(Run, Vec<Box<dyn Judge>>)>,
    checkpoint: Option<Checkpoint>,
}

impl<'a, 'r> Foothold<'a, 'r> {
    pub fn new(runner: &'a mut Runner<'r>) -> Self {
        Self { runner, run: None, checkpoint: None }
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
        self.checkpoint = self.runner.target.can_checkpoint().then(|| self.runner.target.checkpoint()).transpose()?;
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
        let target = &mut self.runner.target;
        match &self.checkpoint {
            _ if run.is_over() => self.leave(run),
            Some(checkpoint) if !target.can_roll_back_to(checkpoint) => self.leave(run),
            _ if run.ends_with_read() => Ok(()),
            Some(checkpoint) => match target.rollback(checkpoint) {
                // The target answered the step and then died, which leaving records as a crash.
                Err(_) if !target.can_roll_back_to(checkpoint) => self.leave(run),
                result => result,
            },
            // A refusal seldom changes anything, and a replay costs too much to make sure.
            None if is_refused => Ok(()),
            None => self.leave(run),
        }
    }

    fn leave(&mut self, run: &mut Run) -> Result<()> {
        let released = self.checkpoint.take().map_or(Ok(()), |checkpoint| self.runner.target.release(checkpoint));
        if self.run.take().is_some() {
            self.runner.finish(run)?;
        }
        // A target that has just died cannot release anything.
        if run.is_over() { Ok(()) } else { released }
    }
}
