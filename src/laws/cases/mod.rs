//! Brings each resource into each of its conditions, and there tries each operation in each variation.

mod agenda;
mod conditions;
mod data;
mod general;
mod odd;
mod stage;
mod variation;
mod walk;

pub use agenda::Agenda;
pub use conditions::{Condition, standing};
pub use general::GENERAL;
pub use stage::{Stage, Want};
pub use variation::{MOST_FIELDS, Site, Steps, TestCase, USUAL_DELAY, Variation};
pub use walk::Walks;
