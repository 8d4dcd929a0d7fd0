//! The API under test: its process, HTTP, actors, resets, and sending a step.

mod action;
mod attempt;
mod database;
mod environment;
mod group;
mod handle;
mod http;
mod independence;
mod observe;
mod operation_request;
mod operations;
mod own_things;
mod reset;
mod restart;
mod service;
mod shared;
mod startup;
mod template_scope;

pub use attempt::{Attempt, Sending};
pub use database::backup::Backup;
pub use database::driver::{Address, Database};
pub use database::watcher::watch;
pub use environment::environment;
pub use handle::Target;
pub use http::base_url::parse_base_url;
pub use http::exchange::{Exchange, Reply, Transcript};
pub use operations::{ALLOWING, Operations, check_allowed};
pub use own_things::{OwnWrite, argument};
pub use reset::checkpoint::Checkpoint;
pub use reset::lifecycle::Patience;
pub use restart::Return;
pub use shared::SharedTarget;
