//! The API under test: its process, HTTP, actors, resets, and sending a step.

mod action;
mod allowed_operations;
mod attempt;
mod confine_writes;
mod database;
mod fetch_document;
mod group;
mod handle;
mod http;
mod operation_request;
mod reply_outcome;
mod reset;
mod restart;
mod secret_references;
mod service;
mod shared;
mod spare;
mod startup;
mod step_dependencies;
mod template_env;
mod template_scope;
mod waits;

pub use allowed_operations::{ALLOWING, ApiMap, check_allowed};
pub use attempt::{Attempt, Sending};
pub use confine_writes::{OwnWrite, Values, argument};
pub use database::backup::Backup;
pub use database::digest_after_kill::watch;
pub use database::driver::{Address, Database};
pub use fetch_document::load_document;
pub use handle::Target;
pub use http::base_url::parse_base_url;
pub use http::exchange::{Exchange, Outgoing};
pub use http::reply::Reply;
pub use reset::lifecycle::Patience;
pub use reset::saved_states::Checkpoint;
pub use restart::Return;
pub use shared::SharedTarget;
pub use template_env::environment;
pub use waits::Hindrances;

pub use operation_request::OperationCall;

pub use http::unsent_reason::Halt;
