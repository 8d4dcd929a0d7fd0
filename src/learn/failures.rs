//! What went wrong while a model was learnt, and needs none to be seen: a 5xx, a crash or a broken law.

use std::sync::Mutex;

use base::error::Result;
use base::threads::lock;
use indexmap::IndexMap;

use crate::drivers::http::AsHttp;
use crate::oracle::Run;
use crate::run::{Feedback, Strategy, TracePlan, Turn};
use crate::trace::{Trace, hash_of};

/// For each way of failing, the shortest trace, in steps of the document's operations.
#[derive(Default)]
pub struct Failures(IndexMap<u64, Trace>);

/// Takes the failures of a campaign.
pub struct Listener<'a>(pub &'a Mutex<Failures>);

impl Failures {
    pub fn note(&mut self, run: &Run) {
        for failure in run.failures.iter().filter(|it| it.violation.is_none() && (it.is_critical() || it.law.is_some()))
        {
            let trace = Trace::from_iter(
                run.records[..=failure.at].iter().filter_map(|record| record.http()?.as_operation.clone()),
            );
            let known = self
                .0
                .entry(hash_of((failure.kind, &failure.detail, run.records[failure.at].operation())))
                .or_insert_with(|| trace.clone());
            if trace.len() < known.len() {
                *known = trace;
            }
        }
    }

    pub fn traces(self) -> Vec<Trace> {
        self.0.into_values().collect()
    }
}

impl Strategy for Listener<'_> {
    fn plan(&self, _: &mut Turn) -> Option<TracePlan<'_>> {
        None
    }

    fn observe(&self, feedback: &Feedback) -> Result<()> {
        if let Feedback::Trace { run, .. } = feedback {
            lock(self.0).note(run);
        }
        Ok(())
    }
}
