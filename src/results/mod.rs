//! What a run has found and covered, and whether it passes.

mod summary;
mod tally;

pub use summary::{ActionCounts, StoppedBy, Summary};
pub use tally::{Gain, Point, Results};
