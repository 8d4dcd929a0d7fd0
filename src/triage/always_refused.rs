//! Finds the operations that refuse every valid request.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::explain::{account, finding_of};
use crate::error::Result;
use crate::findings::{Case, Finding, id_of};
use crate::oracle::Call;
use crate::results::Summary;
use crate::run::{Run, Setup};
use crate::trace::{Fault, Kind};

/// Fewer may be bad luck with the data.
const ENOUGH_REFUSALS: u64 = 4;

/// By operation: how often valid data was called bad, and the shortest run in which it was.
#[derive(Default)]
pub struct AlwaysRefused(BTreeMap<usize, (u64, Run)>);

/// Whether a run ends with valid data being called bad.
pub fn ends_in_refusal(run: &Run) -> bool {
    run.records.last().is_some_and(|last| {
        matches!(last.status(), Some(400 | 422))
            && last.step.input.as_ref().is_some_and(|input| input.invalid.is_none())
    })
}

/// The fault of a run that `ends_in_refusal`.
pub fn refusal(run: &Run, lead: &str) -> Fault {
    let at = run.records.len() - 1;
    let answer = run.records[at].attempt.exchanges.last().map(|exchange| exchange.in_a_line()).unwrap_or_default();
    Fault { at, ..Fault::new(Kind::ValidationError, "refused", format!("{lead} {answer}")) }
}

impl AlwaysRefused {
    /// Looks at a run's last step.
    pub fn note(&mut self, setup: &Setup, run: &Run) {
        let Some(record) = run.records.last().filter(|_| ends_in_refusal(run)) else {
            return;
        };
        let (Some(operations), Some(index), Some(input)) =
            (setup.catalog.operations(), record.operation, &record.step.input)
        else {
            return;
        };
        let (operation, role) = operations.operation(index);
        if (Call { operations, operation, role, run, record, input }).is_well_aimed() {
            let (count, shortest) = self.0.entry(index).or_insert_with(|| (0, run.clone()));
            *count += 1;
            if run.records.len() < shortest.records.len() {
                *shortest = run.clone();
            }
        }
    }

    pub fn cases(&self, setup: &Setup, summary: &Summary) -> Result<Vec<Case>> {
        let mut cases = Vec::new();
        for (count, run) in
            self.0.values().filter(|(count, _)| *count >= ENOUGH_REFUSALS && setup.detects(Kind::ValidationError))
        {
            let record = &run.records[run.records.len() - 1];
            if summary.actions.get(&*record.step.action).is_some_and(|counts| counts.ok == 0) {
                let fault = refusal(run, &format!("all {count} requests that fit the document were refused, as when"));
                let id = id_of(&["validation_error", &record.step.action, "refused"]);
                let finding = Finding { id, count: *count, ..finding_of(run, &fault) };
                cases.push(Case {
                    finding,
                    trace: run.trace(),
                    account: account(setup, &Mutex::default(), run, &fault)?,
                });
            }
        }
        Ok(cases)
    }
}
