//! Choosing traces, running them, and making findings of what goes wrong.

mod campaign;
mod explore;
mod guider;
mod minimize;
mod notice;
mod replay;
mod sources;
mod worker;

pub use campaign::{Campaign, Limits, ResumeState, Settings, Shard, Strategy};
pub use guider::{Guider, GuiderKind, Score, Visit};
pub use minimize::{Candidate, cover};
pub use notice::Notice;
pub use replay::{Replayed, Replayer, Standing};
pub use sources::mutators::{Material, Mutator};
