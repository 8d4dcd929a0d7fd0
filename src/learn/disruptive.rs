//! The operations that no model takes, since they pull the ground from under a trace.

use super::names::last_word;
use crate::api::names;
use crate::openapi::Operation;

fn does(operation: &Operation, verbs: names::Words) -> bool {
    !operation.method.is_safe() && verbs.has(&last_word(operation))
}

/// Whether an operation looks like a test hook that empties the service.
pub fn is_wipe(operation: &Operation) -> bool {
    !operation.path.contains('{') && does(operation, names::WIPES)
}

pub fn is_disruptive(operation: &Operation) -> bool {
    is_wipe(operation) || does(operation, if operation.path.contains('{') { names::MOVES } else { names::QUITS })
}
