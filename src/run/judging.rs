//! Puts what was sent before the judges, and turns what they say into a run's faults and its ending.

use super::setup::Setup;
use crate::drivers::Reply;
use crate::error::Result;
use crate::model::Ruling;
use crate::oracle::{Ending, Judge, Record, Run};
use crate::trace::{Fault, Kind};

impl Setup {
    pub fn start_judges(&self, run: &mut Run) -> Result<Vec<Box<dyn Judge>>> {
        self.oracles.iter().map(|oracle| oracle.start(run)).collect()
    }

    /// Adds the record of one step to the run, or those of one group.
    pub fn judge(&self, judges: &mut [Box<dyn Judge>], run: &mut Run, mut sent: Vec<Record>) -> Result<()> {
        let (ruling, count) = (judges[0].follow(run, &mut sent)?, sent.len());
        let Some(last) = sent.pop() else { return Ok(()) };
        let is_unexplained_race = last.has_raced() && self.model().is_some() && !matches!(ruling, Ruling::Fine);
        let has_own_fault = last.attempt.fault.as_ref().is_some_and(|fault| self.detects(fault.kind));
        sent.into_iter().for_each(|record| self.assess(judges, run, record, Ruling::PassedOver));
        // A fault that needs no model to see comes first: a race's mismatch may only follow from it.
        self.assess(judges, run, last, if is_unexplained_race && has_own_fault { Ruling::PassedOver } else { ruling });
        run.abridge_last(count);
        if is_unexplained_race {
            run.ending.get_or_insert(Ending::Failed);
        }
        Ok(())
    }

    fn assess(&self, judges: &mut [Box<dyn Judge>], run: &mut Run, record: Record, ruling: Ruling) {
        let (own_fault, is_final, action) =
            (record.attempt.fault.clone(), record.attempt.is_final, record.step.action.clone());
        if record.reply().is_some_and(Reply::has_too_many_values) {
            run.warnings.insert(format!("a response of {action} has too many values to be read as JSON"));
        }
        run.records.push(record);
        match ruling {
            Ruling::Fine | Ruling::PassedOver => {}
            Ruling::OutOfBounds => run.ending = Some(Ending::OutOfBounds),
            Ruling::Inconclusive(reason) => run.ending = Some(Ending::Inconclusive(reason)),
            Ruling::Violation(violation) => {
                run.add_fault(Fault::against_model(violation));
                run.ending = Some(Ending::Failed);
                return;
            }
        }
        if let Some(fault) = own_fault {
            if is_final || fault.is_doubtful || !matches!(fault.kind, Kind::ErrorResponse | Kind::UnexpectedResponse) {
                run.ending = Some(Ending::Failed);
            }
            if self.detects(fault.kind) {
                run.add_fault(fault);
            }
            return;
        }
        for judge in judges {
            let Some(found) = judge.find_fault(run).filter(|found| self.detects(found.kind)) else { continue };
            let is_same = |fault: &Fault| {
                (fault.kind, &fault.detail, &run.records[fault.at].step.action) == (found.kind, &found.detail, &action)
            };
            if !run.faults.iter().any(is_same) {
                run.add_fault(found);
            }
        }
    }
}
