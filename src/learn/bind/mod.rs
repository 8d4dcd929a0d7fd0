//! From what a search with no model saw to actions, each with its request.

mod action_names;
pub mod config;
mod follow_ups;
pub mod plan;
pub mod planning;
mod request;
mod request_values;
pub mod sources;
pub mod survey;
mod users;
mod variants;
