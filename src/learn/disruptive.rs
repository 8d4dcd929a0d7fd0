//! The operations that no model takes, since they pull the ground from under a trace.

use super::names::last_word;
use crate::openapi::Operation;

const WIPES: [&str; 5] = ["reset", "flush", "wipe", "truncate", "purge"];
/// After these, a thing's old path often redirects.
const MOVES: [&str; 3] = ["rename", "move", "transfer"];
const ENDS: [&str; 5] = ["logout", "signout", "shutdown", "restart", "quit"];

fn does(operation: &Operation, verbs: &[&str]) -> bool {
    !operation.method.is_safe() && verbs.contains(&last_word(operation).as_str())
}

/// Whether an operation looks like a test hook that empties the service.
pub fn is_wipe(operation: &Operation) -> bool {
    !operation.path.contains('{') && does(operation, &WIPES)
}

pub fn is_disruptive(operation: &Operation) -> bool {
    is_wipe(operation) || does(operation, if operation.path.contains('{') { &MOVES } else { &ENDS })
}
