//! Runs a group of a trace: a step alone, steps together, or a restart.

use super::runner::Runner;
use crate::error::Result;
use crate::model::Model;
use crate::oracle::{Ending, Record, Run};
use crate::target::{Attempt, Return};
use crate::trace::{Event, Fault, Flight, Outcome, Step, Together, mix};

impl Runner<'_> {
    /// Steps that may not be sent together go one after another. Says whether any was sent.
    pub fn group(&mut self, run: &mut Run, group: &[Step], seed: u64) -> Result<bool> {
        let (before, model) = (run.records.len(), self.setup.model());
        if let Some(model) = model
            && group.len() > 1
            && self.target.client.can_go_together(group)
        {
            self.together(run, model, group, seed)?;
            return Ok(run.records.len() > before);
        }
        for (step, index) in group.iter().zip(0..) {
            let step = Step { together: None, ..step.clone() };
            match model {
                _ if run.is_over() => break,
                Some(model) if step.is_restart() => self.restart(run, model, step)?,
                _ => _ = self.step(run, step, if index == 0 { seed } else { mix(seed, index) })?,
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
        let members = steps.into_iter().zip(sendings).filter_map(|(step, sending)| self.record_of(run, step, sending));
        let members = Vec::from_iter(members);
        if !members.is_empty() && !run.is_over() {
            self.setup.judge(&mut self.judges, run, members)?;
        }
        match kills.into_iter().next() {
            Some(_) if run.is_over() => self.target.come_back().map(drop),
            Some(kill) => self.restart(run, model, kill),
            None => Ok(()),
        }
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
        self.setup.judge(&mut self.judges, run, vec![Record::new(step, attempt)])
    }
}
