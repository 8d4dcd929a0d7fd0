//! Runs a group of a trace: a step alone, steps together, or a restart.

use super::history::{Described, Ending, Run, SeenState};
use super::runner::{Runner, places, sent};
use crate::error::Result;
use crate::model::{Judged, Model, Ruling};
use crate::target::{Attempt, Return};
use crate::trace::{Event, Fault, Flight, Input, Outcome, Step, Together, mix};

impl Runner<'_> {
    /// Steps that may not be sent together go one after another. Says whether any was sent.
    pub fn group(&mut self, run: &mut Run, group: &[Step], seed: u64) -> Result<bool> {
        let (before, model) = (run.records.len(), self.setup.model());
        match model.filter(|_| group.len() > 1 && self.target.can_go_together(group)) {
            Some(model) => self.together(run, model, group, seed)?,
            None => {
                for (step, index) in group.iter().zip(0..) {
                    let step = Step { together: None, ..step.clone() };
                    match model.filter(|_| step.is_restart()) {
                        _ if run.is_over() => {}
                        Some(model) => self.restart(run, model, step)?,
                        None => _ = self.step(run, step, if index == 0 { seed } else { mix(seed, index) })?,
                    }
                }
            }
        }
        Ok(run.records.len() > before)
    }

    fn together(&mut self, run: &mut Run, model: &Model, group: &[Step], seed: u64) -> Result<()> {
        // Two groups must not run into one when the steps between them were not sent.
        let number = run.records.iter().rev().find_map(|record| record.step.together).map_or(1, |last| last.group + 1);
        let numbered = group
            .iter()
            .map(|step| Step { together: step.together.map(|it| Together { group: number, ..it }), ..step.clone() });
        let (kills, mut steps): (Vec<_>, Vec<_>) = numbered.partition(Step::is_restart);
        let sendings = self.target.perform_together(&mut steps, kills.first(), seed)?;
        let members = steps
            .into_iter()
            .zip(sendings)
            .filter_map(|(step, sending)| sent(run, &step, sending).map(|attempt| (step, attempt)));
        let members = Vec::from_iter(members);
        if !members.is_empty() && !run.is_over() {
            self.judge_together(run, model, members)?;
        }
        match kills.into_iter().next() {
            Some(_) if run.is_over() => self.target.come_back().map(drop),
            Some(kill) => self.restart(run, model, kill),
            None => Ok(()),
        }
    }

    /// The records stand in an order that the model allows, if there is one.
    fn judge_together(&mut self, run: &mut Run, model: &Model, mut members: Vec<(Step, Attempt)>) -> Result<()> {
        let Some(checker) = &mut run.checker else { return Ok(()) };
        let events = Vec::from_iter(members.iter().map(|(_, attempt)| attempt.event.clone()));
        let Judged { ruling, order } = match members.iter().any(|(_, attempt)| attempt.is_final) {
            true => Judged {
                ruling: Ruling::Inconclusive("a value to save was lost in a group".to_owned()),
                order: Vec::new(),
            },
            false => checker.judge_group(&mut model.space(), &events)?,
        };
        let is_fine = matches!(ruling, Ruling::Fine);
        let end = if is_fine { places(checker) } else { Vec::new() };
        run.doubted.extend(checker.doubted.iter().filter(|_| is_fine));
        let placed = |index| order.iter().position(|placed| is_fine && placed.event == index);
        let mut ranked = Vec::from_iter(members.drain(..).enumerate().map(|(index, member)| (placed(index), member)));
        // A fault ends its trace, so a member with fault of its own goes last.
        ranked.sort_by_key(|(place, (_, attempt))| (attempt.fault.is_some(), *place));
        let Some((_, (last_step, last_attempt))) = ranked.pop() else { return Ok(()) };
        for (place, (step, attempt)) in ranked {
            let midway = place.map(|place| SeenState {
                key: order[place].cover,
                state: Described::Model(order[place].state.clone()),
            });
            self.record(run, step, attempt, midway.into_iter().collect());
            self.assess(run, Ruling::PassedOver, &Input::default());
        }
        let has_fault = last_attempt.fault.as_ref().is_some_and(|fault| self.setup.detects(fault.kind));
        self.record(run, last_step, last_attempt, end);
        // Fault that needs no model to see comes first: the mismatch may only follow from it.
        let ruling = if has_fault && !is_fine { Ruling::PassedOver } else { ruling };
        self.assess(run, ruling, &Input::default());
        run.abridge_last(events.len());
        if !is_fine {
            run.ending.get_or_insert(Ending::Failed);
        }
        Ok(())
    }

    fn restart(&mut self, run: &mut Run, model: &Model, step: Step) -> Result<()> {
        // The crash belongs to the step before, and `finish` reports it.
        if step.together.is_none() && self.target.unnoticed_crash().is_some() {
            run.ending = Some(Ending::Failed);
            return Ok(());
        }
        let fault: Option<Fault> = match self.target.come_back()? {
            Return::Back => None,
            Return::Failed(fault) => Some(fault),
            Return::Hindered => {
                run.ending = Some(Ending::Inconclusive("the killed target's port was not free again".to_owned()));
                return Ok(());
            }
        };
        let together = step.together.map(|it| Flight {
            group: it.group.into(),
            start: it.delay_us.into(),
            end: it.delay_us.into(),
        });
        let outcome = Some(if fault.is_some() { Outcome::Unknown } else { Outcome::Ok });
        let event = Event { together, outcome, ..model.restart.clone() };
        let attempt = Attempt { event, exchanges: Vec::new(), is_final: fault.is_some(), fault };
        self.judge(run, step, &Default::default(), attempt)
    }
}
