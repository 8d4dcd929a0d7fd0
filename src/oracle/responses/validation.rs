//! Data that breaks the document must be refused. Whether valid data is refused shows only over many requests.

use super::call::each_documented_call;
use crate::api::unwrapped_mut;
use crate::oracle::judge::{Basis, Oracle};
use crate::trace::{Failure, Input, Kind};

pub fn oracle(basis: &Basis) -> Option<Box<dyn Oracle>> {
    each_documented_call(basis, |call| {
        let input = call.http.input.as_ref()?;
        let how = input.invalid.as_ref().filter(|_| !input.odd)?;
        let noun = call.api.envelope(call.index);
        let broken = |input: &Input| {
            // Most services take a null as a field that is left out.
            let mut input = input.clone();
            unwrapped_mut(&mut input.body, noun).into_iter().for_each(|fields| fields.retain(|_, it| !it.is_null()));
            call.operation.violations(&input)
        };
        // A pin or a real id may have replaced the broken value.
        if !call.reply.is_success() || broken(input).is_disjoint(&broken(call.record.step.input.as_ref()?)) {
            return None;
        }
        let message = format!("the request violates the document ({how}), and {}", call.exchange.in_a_line());
        Some(Failure::new(Kind::ValidationError, "accepted", message))
    })
}
