//! Puts groups and restarts between the steps of another source.

pub mod choose;
mod conflicts;
mod follow_up;
pub mod source;
