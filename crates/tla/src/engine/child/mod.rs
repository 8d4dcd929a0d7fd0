//! An engine in a child process. `tlc-server/Server.java` describes the requests and replies, which both engines take.

mod client;
pub mod launcher;
pub mod process;
pub mod wire;

pub use client::ChildEngine;
