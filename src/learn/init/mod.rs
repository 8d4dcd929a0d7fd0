//! A first config, from an OpenAPI document or a spec. Nothing is sent.

mod actors;
mod api;
mod id_source;
mod matching;
mod next_relation;
mod own_things;
mod scaffold;
mod spec_actions;
mod spec_config;

pub use api::Api;
pub use scaffold::{Scaffold, Settings, from_document, from_spec};
