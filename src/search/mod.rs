//! Choosing traces, running them, and making findings of what goes wrong.

mod campaign;
mod corpus_entries;
mod driver;
mod explore;
mod fuzz_loop;
mod guider;
mod investigate;
mod minimize;
mod notice;
mod replay;
mod settings;
mod sources;
#[cfg(test)]
pub mod toy;
mod worker;

pub use campaign::{Campaign, ResumeState};
pub use guider::{Guider, GuiderKind, Score};
pub use minimize::{Candidate, cover};
pub use notice::Notice;
pub use replay::{Replayed, Replayer, Standing};
pub use settings::{Limits, Settings, Shard, StrategyKind};
pub use sources::mutators::{Material, Mutator};
pub use sources::strategy_context::StoredTraces;

pub use sources::step_source::{Feedback, Plan, Strategy, Turn};
