//! The API under test: its process, HTTP, actors, resets, and sending a step.

mod action;
mod checkpoints;
mod database;
mod group;
mod handle;
mod http;
mod independence;
mod operation_request;
mod operations;
mod own_things;
mod reset;
mod restart;
mod service;
mod shared;
mod template_scope;

pub use action::{Attempt, DYING_TIME, Sending};
pub use checkpoints::Checkpoint;
pub use database::backup::Backup;
pub use database::driver::{Address, Database};
pub use database::watcher::watch;
pub use handle::Target;
pub use http::exchange::{Exchange, Transcript};
pub use operations::{ALLOWING, Ids, Operations, check_allowed};
pub use own_things::OwnWrite;
pub use reset::{environment, parse_base_url};
pub use restart::Return;
pub use shared::SharedTarget;
