//! What came of sending a step.

use super::exchange::Exchange;
use crate::trace::{Event, Failure};

pub enum Sending {
    Sent(Box<Attempt>),
    /// Passed over, for this reason. The status is that of a response which stood in the way, such as a login's.
    Skipped(String, Option<u16>),
    /// The target was away, or throttled a step before its saves were made. Nobody knows its state.
    Interrupted,
}

/// A step that was sent.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub event: Event,
    /// Logins and retries too. The last one is the step's own.
    pub exchanges: Vec<Exchange>,
    pub failure: Option<Failure>,
    /// The rest of the trace cannot be judged: a value to save was lost, or the target was.
    pub is_final: bool,
}
