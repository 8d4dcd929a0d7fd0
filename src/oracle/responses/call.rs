//! A run's last step, as a call of one of the document's operations.

use crate::api::{ApiMap, Role};
use crate::drivers::Record;
use crate::drivers::http::{AsHttp, Exchange, HttpCall, Reply};
use crate::openapi::Operation;
use crate::oracle::judge::{Basis, Oracle, each_step};
use crate::oracle::trace_record::Run;
use crate::trace::Failure;

pub struct Call<'a> {
    pub api: &'a ApiMap,
    pub operation: &'a Operation,
    pub role: &'a Role,
    pub run: &'a Run,
    pub record: &'a Record,
    pub http: &'a HttpCall,
    /// The operation's place.
    pub index: usize,
    pub exchange: &'a Exchange,
    pub reply: &'a Reply,
}

impl<'a> Call<'a> {
    /// `None` unless the step went to an operation, and was answered.
    pub fn last(api: &'a ApiMap, run: &'a Run) -> Option<Self> {
        let record = run.records.last()?;
        let (http, index) = (record.http()?, record.operation()?);
        let (operation, role) = api.operation(index);
        Some(Self {
            api,
            operation,
            role,
            run,
            record,
            http,
            index,
            exchange: record.exchange()?,
            reply: record.reply()?,
        })
    }
}

/// For a check of what the document promises, which an inferred one does not.
pub fn each_documented_call(basis: &Basis, check: fn(&Call) -> Option<Failure>) -> Option<Box<dyn Oracle>> {
    if basis.api?.document.is_inferred { None } else { each_call(basis, check) }
}

/// An oracle that checks each call, where there is a document.
pub fn each_call(basis: &Basis, check: fn(&Call) -> Option<Failure>) -> Option<Box<dyn Oracle>> {
    let api = basis.api?.clone();
    Some(each_step(move |run| check(&Call::last(&api, run)?)))
}
