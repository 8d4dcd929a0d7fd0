//! The states and transitions that a run has seen, and what can be asked of them.

mod coverage;
mod distinct_count;
mod query;
mod signature;
mod state_graph;

pub use coverage::{Coverage, Extent, Share};
pub use distinct_count::Distinct;
pub use query::Queries;
pub use signature::{AuthStatus, Components, MANY};
pub use state_graph::{Edge, Graph, Label, Node, NodeId, Traffic, key_of, signature_text};
