//! From a refusal to the requests that are worth trying next.

mod candidate;
mod refused;
mod values;

pub use candidate::{Candidate, Edit};
pub use refused::Refused;
