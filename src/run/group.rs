//! Runs a group of a trace, and puts what came of it before the judges.

use base::error::Result;

use super::runner::Runner;
use super::setup::Setup;
use crate::drivers::{Group, Performed};
use crate::oracle::{Judge, Run};
use crate::trace::{Failure, Step, Together, mix};

impl Runner<'_> {
    /// Says whether it was sent. `seed` is for data that the step lacks.
    pub fn step(&mut self, run: &mut Run, step: Step, seed: u64) -> Result<bool> {
        self.group(run, &[step], seed)
    }

    /// Says whether any was sent.
    pub fn group(&mut self, run: &mut Run, steps: &[Step], seed: u64) -> Result<bool> {
        let before = run.records.len();
        self.perform(run, Group { steps, seed, in_turn: None })?;
        Ok(run.records.len() > before)
    }

    /// Performs a step, and meanwhile judges what came of the one before. That stays in `unjudged` for the next call, or
    /// for one with no step. A step that went out beside the run's end is no part of it.
    pub fn step_ahead(&mut self, run: &mut Run, step: Option<&Step>, unjudged: &mut Vec<Performed>) -> Result<()> {
        let Self { setup, driver, judges, timed_out, .. } = self;
        let mut judged = Ok(0);
        let mut judge = || {
            if !unjudged.is_empty() {
                judged = judge(setup, judges, timed_out, run, std::mem::take(unjudged));
            }
        };
        let performed = step.map(|step| driver.perform_beside(step, &mut judge)).transpose()?;
        judge();
        judged?;
        *unjudged = performed.filter(|_| !run.is_over()).unwrap_or_default();
        Ok(())
    }

    /// Steps that may not be sent together go one after another.
    pub(super) fn perform(&mut self, run: &mut Run, group: Group) -> Result<()> {
        if group.steps.len() > 1 && self.driver.can_go_together(group.steps) {
            let performed =
                self.driver.perform(Group { steps: &numbered(run, group.steps), ..group }, &mut run.inventory)?;
            let expected = group.in_turn.map_or(group.steps.len(), <[usize]>::len);
            if self.judge(run, performed)? == expected {
                self.read_after(run, expected)?;
            }
            return Ok(());
        }
        for (step, index) in group.steps.iter().zip(0..) {
            if run.is_over() {
                break;
            }
            let step = Step { together: None, ..step.clone() };
            let seed = if index == 0 { group.seed } else { mix(group.seed, index) };
            let previewed = if step.check { self.driver.preview(&step, seed, &run.inventory) } else { None };
            previewed.iter().try_for_each(|step| self.read_before(run, step))?;
            let performed = self.driver.perform(Group { steps: &[step], seed, in_turn: None }, &mut run.inventory)?;
            if self.judge(run, performed)? == 1 && previewed.is_some() {
                self.read_after(run, 1)?;
            }
        }
        Ok(())
    }

    pub(super) fn judge(&mut self, run: &mut Run, performed: Vec<Performed>) -> Result<usize> {
        let gained = judge(self.setup, &mut self.judges, &mut self.timed_out, run, performed)?;
        let Setup { shared, config, .. } = self.setup;
        // What tlafuzz runs itself, it can start again.
        let is_own = shared.starts_target(config) || config.nodes.is_some() || config.cluster.is_some();
        if gained > 0 && !is_own {
            match run.records[run.records.len() - gained..].iter().find(|it| it.had_mishap()) {
                Some(silent) => shared.outage.note_silence(&silent.step.action, || run.trace()),
                None => shared.outage.note_response(),
            }
        }
        Ok(gained)
    }
}

/// The calls are judged together, and a fault among them after that. Gives how many records the run has gained.
fn judge(
    setup: &Setup,
    judges: &mut [Box<dyn Judge>],
    timed_out: &mut bool,
    run: &mut Run,
    performed: Vec<Performed>,
) -> Result<usize> {
    let (before, mut calls) = (run.records.len(), Vec::new());
    for item in performed {
        match item {
            Performed::Done(record) if !record.step.is_fault() => {
                *timed_out |= record.failure.as_ref().is_some_and(Failure::may_take_effect_later);
                calls.push(*record);
            }
            Performed::Skipped(skipped) => run.skipped.push(skipped),
            Performed::Done(fault) => {
                setup.judge(judges, run, std::mem::take(&mut calls))?;
                setup.judge(judges, run, vec![setup.as_modelled(*fault)])?;
            }
            Performed::Answered(record) => {
                setup.judge(judges, run, std::mem::take(&mut calls))?;
                setup.judge_late_answer(judges, run, *record)?;
            }
            Performed::Ended(ending) => {
                setup.judge(judges, run, std::mem::take(&mut calls))?;
                run.ending.get_or_insert(ending);
            }
        }
    }
    setup.judge(judges, run, calls)?;
    Ok(run.records.len() - before)
}

/// Two groups must not run into one when the steps between them were not sent.
fn numbered(run: &Run, group: &[Step]) -> Vec<Step> {
    let number = run.records.iter().rev().find_map(|record| record.step.together).map_or(1, |last| last.group + 1);
    let renumbered =
        |step: &Step| Step { together: step.together.map(|it| Together { group: number, ..it }), ..step.clone() };
    group.iter().map(renumbered).collect()
}
