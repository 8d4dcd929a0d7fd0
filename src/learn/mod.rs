//! A config and a model: a first one from a document or a spec, and one learnt from the running service.

mod bind;
mod facts;
mod failures;
pub mod files;
mod gather;
mod induce;
pub mod init;
mod names;
mod observer;
mod outcome;
mod refine;
mod request_draft;
mod rules;
mod singletons;
mod snapshots;
mod toml_writer;

pub use bind::config::Surroundings;
pub use bind::planning::plan;
pub use bind::survey::{Survey, Surveyor};
pub use outcome::FILES;
pub use refine::{Budget, Learnt, Refinery};
