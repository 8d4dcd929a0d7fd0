//! Putting the target back: before each trace, and to a checkpoint.

pub mod lifecycle;
mod rewind;
pub mod saved_states;

pub use lifecycle::Prelude;
pub use saved_states::Checkpoint;
