//! A response must fit the document's schema.

use super::call::each_documented_call;
use crate::oracle::judge::{Basis, Oracle};
use crate::trace::{Evidence, Failure, Kind, Shows};

pub fn oracle(basis: &Basis) -> Option<Box<dyn Oracle>> {
    each_documented_call(basis, |call| {
        let (document, reply) = (&call.api.document, call.reply);
        if reply.has_too_many_values() {
            return None;
        }
        let misfit =
            document.check_response(call.operation, reply.status, reply.header("content-type"), &reply.bytes)?;
        let evidence = misfit.place.map(|(pointer, keyword, missing)| {
            Evidence { sent_at: vec![call.exchange.sent_at], shows: Shows::Invalid { pointer, keyword, missing } }
                .into()
        });
        Some(Failure {
            rule: misfit.rule.map(Into::into),
            evidence,
            ..Failure::new(Kind::SchemaMismatch, misfit.detail, misfit.message)
        })
    })
}
