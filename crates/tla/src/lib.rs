//! TLA+: its values, its syntax, and the two engines that evaluate it. It knows nothing of fuzzing.

mod engine;
mod packed_state;
mod reason;
mod state_diff;
pub mod syntax;
mod value;
mod value_json;

pub use engine::backend::{GRACE, abandoned};
pub use engine::interface::*;
pub use engine::{EngineKind, open, tlc};
pub use packed_state::PackedState;
pub use reason::Reason;
pub use state_diff::{Change, Patch, diff, leaves, patched};
pub use syntax::expression_text::{expression_operator, expression_parts};
pub use syntax::source_file::SourceFile;
pub use syntax::sources::ModelSource;
pub use value::{Function, Set, State, Text, Value, fingerprint, state_text};
pub use value_json::{add_field_names, from_json, matches, shown_argument, to_exact_json, to_json, untagged};

#[cfg(test)]
fn seeded_cases(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
