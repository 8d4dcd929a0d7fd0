//! The steps that an API offers, given what a trace has made so far.
pub mod bindings;
pub mod bulk;
mod data;
pub mod oddities;
pub mod patches;
mod supply;
mod updates;
mod working;
