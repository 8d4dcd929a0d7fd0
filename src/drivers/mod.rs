//! What runs a step. `driver.rs` is the seam, and nothing above it needs to know how a step is sent.

pub mod cluster;
mod database;
mod driver;
mod generator;
pub mod http;
pub mod nodes;
mod outage;
mod pace;
mod process;
mod record;
mod shared;
mod template_env;
mod waits;

pub use database::backup::Backup;
pub use database::digest_after_kill::watch;
pub use database::driver::{Address, Database};
pub use driver::{Checkpoints, Comparison, Driver, Group, Introduction, Patience, Performed, Start, Target};
pub use generator::{Candidates, Generator};
pub use record::{Described, Detail, Ending, Record, SeenState, Skipped};
pub use shared::SharedTarget;
pub use template_env::environment;
pub use waits::Hindrances;
