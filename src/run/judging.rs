//! Puts what was sent before the judges, and turns what they say into a run's failures and its ending.

use base::error::Result;

use super::setup::Setup;
use crate::drivers::{Ending, Record};
use crate::model::Ruling;
use crate::oracle::{Judge, Run};
use crate::trace::{Event, Failure, Fault, Flight, Kind, StepKind, Together};

fn obey(run: &mut Run, ruling: Ruling) {
    match ruling {
        Ruling::Fine | Ruling::PassedOver => {}
        Ruling::OutOfBounds => run.ending = Some(Ending::OutOfBounds),
        Ruling::Inconclusive(reason) => run.ending = Some(Ending::Inconclusive(reason)),
        Ruling::Violation(violation) => {
            run.add_failure(Failure::against_model(violation));
            run.ending = Some(Ending::Failed);
        }
    }
}

impl Setup {
    pub fn start_judges(&self, run: &mut Run) -> Result<Vec<Box<dyn Judge>>> {
        self.oracles.iter().map(|oracle| oracle.start(run)).collect()
    }

    /// Adds the record of one step to the run, or those of one group.
    pub fn judge(&self, judges: &mut [Box<dyn Judge>], run: &mut Run, mut sent: Vec<Record>) -> Result<()> {
        if sent.is_empty() || run.is_over() {
            return Ok(());
        }
        let (ruling, count) = (judges[0].follow(run, &mut sent)?, sent.len());
        let Some(last) = sent.pop() else { return Ok(()) };
        let is_unexplained_race = last.has_raced() && self.model().is_some() && !matches!(ruling, Ruling::Fine);
        let has_own_failure = last.failure.as_ref().is_some_and(|failure| self.detects(failure.kind));
        sent.into_iter().for_each(|record| self.assess(judges, run, record, Ruling::PassedOver));
        // A failure that needs no model to see comes first: a race's mismatch may only follow from it.
        self.assess(
            judges,
            run,
            last,
            if is_unexplained_race && has_own_failure { Ruling::PassedOver } else { ruling },
        );
        run.abridge_last(count);
        if is_unexplained_race {
            run.ending.get_or_insert(Ending::Failed);
        }
        Ok(())
    }

    /// Puts the record in the place of the one that its step has had so far.
    pub fn judge_late_answer(&self, judges: &mut [Box<dyn Judge>], run: &mut Run, record: Record) -> Result<()> {
        let start = |record: &Record| record.timing.map(|it| it.start);
        if let Some(index) = run.records.iter().position(|it| start(it) == start(&record)).filter(|_| !run.is_over()) {
            run.records[index] = Record { after: std::mem::take(&mut run.records[index].after), ..record };
            let ruling = judges[0].follow_late_answer(run, index)?;
            obey(run, ruling);
        }
        Ok(())
    }

    /// A restart's record, with the event that the model has for one.
    pub fn as_modelled(&self, mut record: Record) -> Record {
        if let (Some(model), StepKind::Inject(Fault::Restart), None) = (self.model(), record.step.kind(), record.timing)
        {
            record.event = Event { outcome: record.event.outcome, ..model.restart.clone() };
        }
        let instant =
            |it: Together| Flight { group: it.group.into(), start: it.delay_us.into(), end: it.delay_us.into() };
        record.event.together = record.step.together.map(instant);
        record
    }

    fn assess(&self, judges: &mut [Box<dyn Judge>], run: &mut Run, record: Record, ruling: Ruling) {
        let (own_failure, is_final, action) = (record.failure.clone(), record.is_final, record.step.action.clone());

        if record.answer.is_unread {
            run.warnings.insert(format!("a response of {action} has too many values to be read as JSON"));
        }
        run.records.push(record);
        let is_violation = matches!(ruling, Ruling::Violation(_));
        obey(run, ruling);
        if is_violation {
            return;
        }
        if let Some(failure) = own_failure {
            if is_final
                || failure.is_doubtful
                || !matches!(failure.kind, Kind::ErrorResponse | Kind::UnexpectedResponse)
            {
                run.ending = Some(Ending::Failed);
            }
            if self.detects(failure.kind) {
                run.add_failure(failure);
            }
            return;
        }
        for judge in judges {
            let Some(found) = judge.find_failure(run).filter(|found| self.detects(found.kind)) else { continue };
            let is_same = |failure: &Failure| {
                (failure.kind, &failure.detail, &run.records[failure.at].step.action)
                    == (found.kind, &found.detail, &action)
            };
            if !run.failures.iter().any(is_same) {
                run.add_failure(found);
            }
        }
    }
}
