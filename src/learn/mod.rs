//! A first config and model, from an OpenAPI document or a spec.

mod actors;
mod api;
mod id_source;
mod matching;
mod names;
mod next_relation;
mod own_things;
mod request_draft;
mod scaffold;
mod selection;
mod spec_actions;
mod spec_config;
mod starter_config;
mod starter_model;
mod starter_spec;
mod toml_writer;

pub use api::Api;
pub use scaffold::{CONFIG, Scaffold, Settings, from_document, from_spec};
