//! What a run has found and covered, and whether it passes.

mod laws_tested;
mod migration;
mod summary;
mod tally;
mod verdict;
mod visit;

pub use summary::{StoppedBy, Summary};
pub use tally::{Gain, Point, Results};
pub use verdict::{End, Evidence, LogEvidence, Reason, Verdict, decide};
pub use visit::Visit;
