//! Findings: what they hold, how they are named, and which of them count.

mod explanation;
mod finding;
mod graph_shape;
pub mod imported_graph;
pub mod suggestion;
mod waivers;

pub use explanation::{Account, AccountStep, Order, Overlap};
pub use finding::{Case, Finding, id_of};
pub use graph_shape::Structure;
pub use waivers::Policy;
