//! The model: its engines, the conformance rules over them, and the TLC server's protocol.

mod beyond_bounds;
pub mod binding;
mod bound_model;
mod checker;
mod choice_sample;
mod client;
mod engine_handle;
pub mod find_behaviour;
pub mod install_tlc;
mod linearizability;
mod mapping;
mod protocol;
mod record_values;
mod resolve;
pub mod server;
mod shortest_paths;
mod state_count;
mod state_facts;
mod state_ref;
mod state_space;
mod state_survey;
mod symmetry;

pub use bound_model::{Model, model_source};
pub use checker::{Checker, Ruling};
pub use client::{Client, Clients, parse_url};
pub use engine_handle::{EngineHandle, Origin};
pub use find_behaviour::{Moment, Outset};
pub use mapping::Mapping;
pub use protocol::Execution;
pub use shortest_paths::{Leg, Routes, is_uncertain};
pub use state_count::{Counting, StateCount};
pub use state_ref::StateRef;
pub use state_space::{Edge, Space, StateId, edges_of};
pub use symmetry::{Profile, is_within, sift};
