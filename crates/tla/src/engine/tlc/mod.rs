//! The real TLC, in a JVM child.

mod errors;
mod launch;
pub mod toolchain;
mod unicode;

pub use launch::Tlc;
