//! A refusal must be one that the document lists, or one that we gave a reason for.

use super::call::each_documented_call;
use crate::oracle::judge::{Basis, Oracle};
use crate::trace::{Failure, Kind, Severity};

pub fn oracle(basis: &Basis) -> Option<Box<dyn Oracle>> {
    each_documented_call(basis, |call| {
        let (status, input) = (call.reply.status, call.http.input.as_ref()?);
        if !(402..500).contains(&status) || status == 422 || call.operation.lists(status) || call.was_provoked(input) {
            return None;
        }
        let message = format!("{}, which the document does not list", call.exchange.in_a_line());
        Some(Failure { severity: Severity::High, ..Failure::new(Kind::ErrorResponse, status, message) })
    })
}
