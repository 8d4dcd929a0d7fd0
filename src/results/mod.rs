//! What a run has found and covered, and whether it passes.

mod minimums;
pub mod shard_set;
mod summary;
mod tally;
mod verdict;
mod visit;

pub use minimums::Minimums;
pub use summary::{StoppedBy, Summary, never_succeeded, uncalled_warning};
pub use tally::{Gain, Point, Results};
pub use verdict::{End, Evidence, LogEvidence, Reason, Verdict, decide};
pub use visit::Visit;
