//! One trace, from a reset to its end.

mod group;
mod history;
mod log_check;
mod runner;
mod setup;
mod step_catalog;

pub use history::{Described, Ending, Record, Run, SeenState};
pub use log_check::{Failure, Judged, LogCheck, LogEnding, Totals};
pub use runner::Runner;
pub use setup::{ModelChoice, Oracle, Setup};
pub use step_catalog::Catalog;
