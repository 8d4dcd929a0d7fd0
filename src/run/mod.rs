//! One trace, from a reset to its end.

mod action_holds;
mod as_operation;
mod caveats;
mod confined_actions;
mod group;
mod judge_recording;
mod judging;
mod operation_steps;
mod ownership;
mod probing;
mod runner;
mod send_operation;
mod setup;
mod step_catalog;
mod step_data;

pub use judge_recording::{FailedTrace, Judged, LogCheck, LogEnding, Totals};
pub use operation_steps::{Binding, Ids};
pub use runner::Runner;
pub use setup::{ModelChoice, NO_ENGINE, Setup};
pub use step_catalog::Catalog;
