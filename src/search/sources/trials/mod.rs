//! With no model: brings each kind of thing into each of its conditions, and there tries each operation in each way
//! that a law speaks of.

mod agenda;
mod conditions;
mod stage;
pub mod supply;
mod trial;
mod trial_steps;
mod walk;

pub use supply::{Trials, supply};
