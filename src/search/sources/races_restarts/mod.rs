//! Puts groups and restarts between the steps of another source.

pub mod choose;
pub mod conflicts;
pub mod follow_up;
pub mod source;
