//! Findings: what they hold, how they are named, and which of them count.

mod cause;
mod error_text;
mod explanation;
mod finding;
pub mod from_imported_graph;
mod graph_shape;
mod rank;
mod shared_causes;
pub mod suggestion;
mod waivers;

pub use cause::{Cause, EXTREME_DATE, LARGE_NUMBER, NUL, SPECIFIC_INPUTS};
pub use explanation::{Account, AccountStep, InHistory, Order, Overlap};
pub use finding::{Case, Finding, Grouping, SharedCause, Way};
pub use graph_shape::Structure;
#[cfg(test)]
pub use rank::GRAVEST_LAWS;
pub use shared_causes::{fold, is_one_more_of_many, unfold};
pub use waivers::{Policy, unused_waiver_warning};

pub use error_text::{EMPTY_WORDS, texts, wording};
