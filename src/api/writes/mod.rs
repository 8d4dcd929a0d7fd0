//! Keeps generated writes to the entities that a trace made, where no reset would undo them.

pub mod classify;
pub mod confine;
pub mod fields;
#[cfg(test)]
mod tests;
