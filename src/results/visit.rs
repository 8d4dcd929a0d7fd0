//! What a guider is told of a trace.

/// What a trace passed through, as hashes.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Visit {
    /// The keys of the states that explained its responses.
    pub states: Vec<u64>,
    /// One hash for each step: of the state, the action with its arguments, and the outcome.
    pub transitions: Vec<u64>,
    /// A hash of its events, in order.
    pub events: u64,
}
