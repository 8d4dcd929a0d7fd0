//! The public API for Rust callers, over the same commands as the command line.

mod builders;
mod report;

pub use builders::{Campaign, Replay};
pub use report::{Finding, Report};
