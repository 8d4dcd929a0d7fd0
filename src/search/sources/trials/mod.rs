//! With no model: brings each resource into each of its conditions, and there tries each operation in each way
//! that a law speaks of.

mod agenda;
mod case;
mod conditions;
mod stage;
pub mod strategy;
mod trial_steps;
mod walk;

pub use strategy::{TestCases, strategy};
