//! Sends the config's actions.
mod as_operation;
mod confine;
mod dependencies;
mod holds;
mod send;
mod steps;

pub use holds::action_holds;
