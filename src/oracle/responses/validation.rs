//! Data that breaks the document must be refused. Whether valid data is refused shows only over many requests.

use super::call::each_call;
use crate::oracle::judge::{Basis, Oracle};
use crate::trace::{Fault, Kind};

pub fn oracle(basis: &Basis) -> Option<Box<dyn Oracle>> {
    each_call(basis, |call| {
        let input = call.record.input.as_ref()?;
        let how = input.invalid.as_ref()?;
        // A pin or a real id may have replaced the broken value.
        if !call.reply.is_success() || call.operation.violations(input).is_empty() {
            return None;
        }
        let message = format!("the request breaks the document ({how}), and {}", call.exchange.in_a_line());
        Some(Fault::new(Kind::ValidationError, "accepted", message))
    })
}
