//! The steps that an API offers, given what a trace has made so far.
pub mod bindings;
mod data;
pub mod oddities;
pub mod patches;
mod supply;
mod working;
