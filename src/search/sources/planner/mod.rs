//! Uses the model as a map: walks to what the API has not shown yet, and probes on the way.

mod goal;
mod hazards;
mod look_ahead;
pub mod memory;
mod pairs;
mod probes;
mod routes;
mod survey;
pub mod walk;
