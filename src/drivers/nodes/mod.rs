//! The nodes of a distributed protocol, as processes in lock step. docs/nodes.md has the protocol.

mod answer;
mod driver;
mod network;
mod process;
mod repeats;

pub use driver::NodeTarget;
pub use network::{Message, Move, Network};
