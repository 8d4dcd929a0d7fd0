//! A first config, from an OpenAPI document or a spec. Nothing is sent.

mod actors;
mod matching;
mod next_relation;
mod own_writes;
mod scaffold;
mod spec_actions;
mod spec_config;

pub use scaffold::{Scaffold, Settings, from_document, from_spec};
