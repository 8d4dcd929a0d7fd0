//! The process of a target that tlafuzz starts.

mod child;
pub mod instance;
mod log;
pub mod ports;
pub mod program;

pub use child::{DYING_TIME, Process};
pub use instance::Service;
pub use log::TargetLog;
pub use ports::choose_ports;
