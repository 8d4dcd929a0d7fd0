//! Finds the operations that refuse every valid request.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use base::error::Result;

use super::explain::{account, case_of, finding_of};
use crate::findings::{Case, Cause, Finding};
use crate::oracle::Run;
use crate::run::Setup;
use crate::trace::{CountsByAction, Failure, Kind};

/// Fewer may be bad luck with the data.
const ENOUGH_REFUSALS: u64 = 4;

/// The detail of such a failure.
pub const REFUSED: &str = "refused";

/// By operation: how often valid data was called bad, and the shortest run in which it was.
#[derive(Default)]
pub struct AlwaysRefused(BTreeMap<Arc<str>, (u64, Run)>);

/// Whether a run ends with valid data being called bad.
pub fn ends_in_refusal(run: &Run) -> bool {
    run.records.last().is_some_and(|last| last.answer.rejects_valid_data)
}

/// The failure of a run that `ends_in_refusal`.
pub fn refusal(run: &Run, lead: &str) -> Failure {
    let at = run.records.len() - 1;
    let answer = run.records[at].detail.in_a_line();
    Failure { at, ..Failure::new(Kind::ValidationError, REFUSED, format!("{lead} {answer}")) }
}

impl AlwaysRefused {
    /// Looks at a run's last step.
    pub fn note(&mut self, run: &Run) {
        if let Some(last) = run.records.last().filter(|last| last.answer.rejects_valid_data) {
            let (count, shortest) = self.0.entry(last.step.action.clone()).or_insert_with(|| (0, run.clone()));
            *count += 1;
            if run.records.len() < shortest.records.len() {
                *shortest = run.clone();
            }
        }
    }

    pub fn cases(&self, setup: &Setup, actions: &CountsByAction) -> Result<Vec<Case>> {
        let mut cases = Vec::new();
        for (count, run) in
            self.0.values().filter(|(count, _)| *count >= ENOUGH_REFUSALS && setup.detects(Kind::ValidationError))
        {
            let record = &run.records[run.records.len() - 1];
            if actions.get(&*record.step.action).is_some_and(|counts| counts.ok == 0) {
                let failure =
                    refusal(run, &format!("all {count} requests that fit the document were refused. For example,"));
                let id = Cause::AlwaysRefused(&setup.config.detect.renamed.first_name(&record.step.action)).id();
                let finding = Finding { id, count: *count, ..finding_of(run, &failure) };
                let account = account(setup, &Mutex::default(), run, &failure)?;
                cases.push(case_of(setup, &run.clone().up_to(failure), finding, account));
            }
        }
        Ok(cases)
    }
}
