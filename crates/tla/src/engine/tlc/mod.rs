//! The real TLC, in a JVM that runs the classes of `tlc-server/`.

mod client;
mod errors;
mod launch;
mod process;
pub mod toolchain;
mod unicode;
mod wire;

pub(super) use client::Tlc;
