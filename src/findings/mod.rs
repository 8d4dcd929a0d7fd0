//! Findings: what they hold, how they are named, and which of them count.

mod cause;
mod explanation;
mod finding;
pub mod from_imported_graph;
mod graph_shape;
pub mod suggestion;
mod waivers;

pub use cause::Cause;
pub use explanation::{Account, AccountStep, Order, Overlap};
pub use finding::{Case, Finding};
pub use graph_shape::Structure;
pub use waivers::{Policy, unused_waiver_warning};
