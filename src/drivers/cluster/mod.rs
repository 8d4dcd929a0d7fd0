//! The driver for a replicated HTTP service: its members, the proxy between them, and the clients that call them.

mod caller;
mod clients;
mod driver;
mod members;
mod proxy;
mod reset;
mod target;

pub use target::ClusterTarget;
