//! A run's last step, as a call of one of the document's operations.

use crate::api::Role;
use crate::drivers::{ApiMap, Exchange, Reply};
use crate::openapi::Operation;
use crate::oracle::judge::{Basis, Oracle, each_step};
use crate::oracle::trace_record::{Record, Run};
use crate::trace::Failure;

pub struct Call<'a> {
    pub api: &'a ApiMap,
    pub operation: &'a Operation,
    pub role: &'a Role,
    pub run: &'a Run,
    pub record: &'a Record,
    pub exchange: &'a Exchange,
    pub reply: &'a Reply,
}

impl<'a> Call<'a> {
    /// `None` unless the step went to an operation, and was answered.
    pub fn last(api: &'a ApiMap, run: &'a Run) -> Option<Self> {
        let record = run.records.last()?;
        let (operation, role) = api.operation(record.operation?);
        Some(Self { api, operation, role, run, record, exchange: record.exchange()?, reply: record.reply()? })
    }
}

/// An oracle that checks each call, where there is a document.
pub fn each_call(basis: &Basis, check: fn(&Call) -> Option<Failure>) -> Option<Box<dyn Oracle>> {
    let api = basis.api?.clone();
    Some(each_step(move |run| check(&Call::last(&api, run)?)))
}
