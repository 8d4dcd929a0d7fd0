//! The process of a target that tlafuzz starts.

pub mod instance;
mod log;
pub mod ports;
pub mod process;
