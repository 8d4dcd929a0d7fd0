//! Putting the target back: before each trace, and to a checkpoint.

pub mod checkpoint;
pub mod lifecycle;
mod rewind;
