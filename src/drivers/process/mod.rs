//! The process of a target that tlafuzz starts.

mod child;
pub mod instance;
mod log;
pub mod ports;

pub use child::DYING_TIME;
pub use instance::Service;
pub use ports::choose_ports;
