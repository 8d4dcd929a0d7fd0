//! One trace, from a reset to its end.

mod caveats;
mod group;
mod judge_recording;
mod judging;
mod operation_steps;
mod runner;
mod send_operation;
mod setup;
mod step_catalog;

pub use judge_recording::{Failure, Judged, LogCheck, LogEnding, Totals};
pub use operation_steps::Ids;
pub use runner::Runner;
pub use setup::{ModelChoice, NO_ENGINE, Setup};
pub use step_catalog::Catalog;
