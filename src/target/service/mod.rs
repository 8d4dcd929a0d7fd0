//! The process of a target that tlafuzz starts.

pub mod instance;
pub mod log;
mod process;
