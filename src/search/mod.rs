//! Choosing traces, running them, and making findings of what goes wrong.

mod campaign;
mod corpus_entries;
mod discover;
mod explore;
mod fuzz_loop;
mod guider;
mod investigate;
mod minimize;
mod never_succeeded;
mod notice;
mod replay;
mod run_workers;
mod settings;
mod sources;
#[cfg(test)]
mod tests;
mod worker;

pub use campaign::{Campaign, ResumeState};
pub use guider::{Guider, GuiderKind};
pub use minimize::{Candidate, cover};
pub use notice::Notice;
pub use replay::{Replayed, Replayer, Standing};
pub use settings::{Limits, MOST_WORKERS, Settings, Shard, StrategyKind};
pub use sources::mutators::{Material, Mutator};
pub use sources::strategy_context::StoredTraces;
