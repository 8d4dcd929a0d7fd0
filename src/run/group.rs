//! Runs a group of a trace: a step alone, steps together, or a restart.

use super::ownership::{ENDANGERED, Origin, endanger_each_other};
use super::runner::Runner;
use crate::drivers::{ApiMap, Attempt, Return, Sending};
use crate::error::Result;
use crate::oracle::{Ending, Record, ReplayMode, Run};
use crate::trace::{Event, Failure, Flight, Outcome, Step, Together, mix};

impl Runner<'_> {
    /// Steps that may not be sent together go one after another. Says whether any was sent.
    pub fn group(&mut self, run: &mut Run, group: &[Step], seed: u64) -> Result<bool> {
        let (before, setup) = (run.records.len(), self.setup);
        match setup.catalog.api() {
            Some(api) if group.len() > 1 && group.iter().all(|step| step.input.is_some()) => {
                self.operations_together(run, api, group)?;
            }
            None if group.len() > 1 && self.target.client.can_go_together(group) => self.together(run, group, seed)?,
            _ => {
                for (step, index) in group.iter().zip(0..) {
                    let step = Step { together: None, ..step.clone() };
                    match step.is_restart() {
                        _ if run.is_over() => break,
                        true => self.restart(run, step)?,
                        false => _ = self.step(run, step, if index == 0 { seed } else { mix(seed, index) })?,
                    }
                }
            }
        }
        Ok(run.records.len() > before)
    }

    /// Every id and version is put in before the first request goes out, even where they go in turn.
    fn operations_together(&mut self, run: &mut Run, api: &ApiMap, group: &[Step]) -> Result<()> {
        let mut members = Vec::new();
        for step in numbered(run, group) {
            members.extend(self.resolve(api, run, self.target.with_references(step), self.target.salt())?);
        }
        let writes = Vec::from_iter(members.iter().filter_map(|it| Some((it.index, it.confinement.as_ref()?))));
        if endanger_each_other(api, &run.inventory, &writes) {
            self.pass_over(run, group, ENDANGERED);
            return Ok(());
        }
        let is_first_checked = run.race_result.is_none() && group.iter().any(|step| step.check);
        let (mut records, mut expected) = (Vec::new(), members.len());
        let placed = |place_in_group, record| Record { place_in_group, ..record };
        if let ReplayMode::InTurn(order) = run.mode.clone()
            && is_first_checked
        {
            let mut members = Vec::from_iter(members.into_iter().map(Some));
            expected = order.len();
            for place in order {
                let Some(member) = members.get_mut(place).and_then(Option::take) else { continue };
                records.extend(self.send_resolved(api, run, member)?.map(|(record, _)| placed(place, record)));
            }
        } else {
            let calls =
                members.iter_mut().map(|it| self.call(api, it.index, (&it.step, it.step.actor()), &mut it.input));
            let calls = calls.collect::<Result<Vec<_>>>()?;
            let sendings = self.target.send_operations_together(&calls)?;
            for (place, (member, sending)) in members.into_iter().zip(sendings).enumerate() {
                records.extend(self.learn_from(api, run, member, sending)?.map(|(record, _)| placed(place, record)));
            }
        }
        let count = records.len();
        if count > 0 && !run.is_over() {
            self.setup.judge(&mut self.judges, run, records)?;
            if count == expected {
                self.read_after(run, count)?;
            }
        }
        Ok(())
    }

    fn together(&mut self, run: &mut Run, group: &[Step], seed: u64) -> Result<()> {
        let (kills, mut steps): (Vec<_>, Vec<_>) = numbered(run, group).into_iter().partition(Step::is_restart);
        let admitted = match self.admit_all(run, &steps, seed)? {
            Ok(admitted) => admitted,
            Err(reason) => {
                self.pass_over(run, &steps, &reason);
                return Ok(());
            }
        };
        run.is_unfollowed = true;
        let (sendings, mut members) = (self.target.perform_together(&mut steps, kills.first(), seed)?, Vec::new());
        for ((step, sending), admitted) in steps.into_iter().zip(sendings).zip(admitted) {
            let Some(mut record) = self.record_of(run, step, sending) else { continue };
            if admitted.is_some() && self.follow(run, &mut record, admitted.as_ref())? == Some(Origin::Old) {
                run.end_at_old_entity(&record);
            }
            members.push(record);
        }
        if !members.is_empty() && !run.is_over() {
            self.setup.judge(&mut self.judges, run, members)?;
        }
        match kills.into_iter().next() {
            Some(_) if run.is_over() => self.target.come_back().map(drop),
            Some(kill) => self.restart(run, kill),
            None => Ok(()),
        }
    }

    fn pass_over(&mut self, run: &mut Run, steps: &[Step], reason: &str) {
        for step in steps {
            self.record_of(run, step.clone(), Sending::Skipped(reason.to_owned(), None));
        }
    }

    fn restart(&mut self, run: &mut Run, step: Step) -> Result<()> {
        // The crash belongs to the step before, and `finish` reports it.
        if step.together.is_none() && self.target.unnoticed_crash().is_some() {
            run.ending = Some(Ending::Failed);
            return Ok(());
        }
        self.read_before(run, &step)?;
        let failure: Option<Failure> = match self.target.come_back()? {
            Return::Back => None,
            Return::Failed(failure) => Some(failure),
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
        let outcome = Some(if failure.is_some() { Outcome::Unknown } else { Outcome::Ok });
        let plain = || Event { name: step.action.clone(), ..Event::default() };
        let event = Event { together, outcome, ..self.setup.model().map_or_else(plain, |model| model.restart.clone()) };
        let attempt = Attempt { event, exchanges: Vec::new(), is_final: failure.is_some(), failure };
        self.setup.judge(&mut self.judges, run, vec![Record::new(step, attempt)])?;
        self.read_after(run, 1)
    }
}

/// Two groups must not run into one when the steps between them were not sent.
fn numbered(run: &Run, group: &[Step]) -> Vec<Step> {
    let number = run.records.iter().rev().find_map(|record| record.step.together).map_or(1, |last| last.group + 1);
    let renumbered =
        |step: &Step| Step { together: step.together.map(|it| Together { group: number, ..it }), ..step.clone() };
    group.iter().map(renumbered).collect()
}
