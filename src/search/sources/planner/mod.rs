//! Uses the model as a map: walks to what the API has not shown yet, and probes on the way.

mod goal;
mod hazards;
pub mod memory;
mod probes;
mod routes;
pub mod walk;
