//! One trace, from a reset to its end.

mod discovery;
mod group;
mod judge_recording;
mod judging;
mod probing;
mod runner;
mod setup;
mod step_catalog;
mod step_source;
mod suite;

pub use judge_recording::{FailedTrace, Judged, LogCheck, LogEnding, Totals};
pub use runner::Runner;
pub use setup::{ModelChoice, NO_ENGINE, Setup};
pub use step_catalog::Catalog;
pub use suite::{Suite, TestCases};

pub use discovery::{Bench, Discovery, Obstacle, Over};
pub use step_source::{Feedback, Scene, Score, StepSource, Strategy, TracePlan, Turn};
