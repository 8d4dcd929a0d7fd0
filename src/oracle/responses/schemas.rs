//! A response must fit the document's schema.

use super::call::each_documented_call;
use crate::oracle::judge::{Basis, Oracle};
use crate::trace::{Failure, Kind};

pub fn oracle(basis: &Basis) -> Option<Box<dyn Oracle>> {
    each_documented_call(basis, |call| {
        let (document, reply) = (&call.api.document, call.reply);
        if reply.has_too_many_values() {
            return None;
        }
        let misfit =
            document.check_response(call.operation, reply.status, reply.header("content-type"), &reply.bytes)?;
        Some(Failure { rule: misfit.rule, ..Failure::new(Kind::SchemaMismatch, misfit.detail, misfit.message) })
    })
}
