//! What went wrong while a model was learnt, and needs none to be seen: a 5xx, a crash or a broken law.

use std::sync::Mutex;

use indexmap::IndexMap;

use crate::error::Result;
use crate::oracle::Run;
use crate::search::{News, Offer, Supply, Turn};
use crate::threads::lock;
use crate::trace::{Trace, hash_of};

/// For each way of failing, the shortest trace, in steps of the document's operations.
#[derive(Default)]
pub struct Failures(IndexMap<u64, Trace>);

/// Takes the failures of a campaign.
pub struct Listener<'a>(pub &'a Mutex<Failures>);

impl Failures {
    pub fn note(&mut self, run: &Run) {
        for fault in run.faults.iter().filter(|it| it.violation.is_none() && (it.is_critical() || it.breach.is_some()))
        {
            let trace =
                Trace::from_iter(run.records[..=fault.at].iter().filter_map(|record| record.as_operation.clone()));
            let known = self
                .0
                .entry(hash_of((fault.kind, &fault.detail, run.records[fault.at].operation)))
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

impl Supply for Listener<'_> {
    fn offer(&self, _: &mut Turn) -> Option<Offer<'_>> {
        None
    }

    fn hear(&self, news: &News) -> Result<()> {
        if let News::Trace { run, .. } = news {
            lock(self.0).note(run);
        }
        Ok(())
    }
}
