//! Keeps generated writes to the entities that a trace made, where no reset would undo them.

pub mod classify;
pub mod confine;
pub mod fields;
pub mod own_write;
#[cfg(test)]
mod tests;

pub use classify::Aim;
pub use fields::Key;
pub use own_write::argument;
