//! Coverage-guided fuzzing of stateful HTTP APIs against a TLA+ model.
//!
//! The `tlafuzz` binary is the main way in. This library runs a [`Campaign`] or a [`Replay`] from a Rust test, and
//! takes a [`Guider`] or a [`Mutator`] of your own.
//!
//! ```no_run
//! # fn main() -> Result<(), tlafuzz::Error> {
//! let report = tlafuzz::Campaign::new("tests/tlafuzz.toml")
//!     .base_url("http://127.0.0.1:8080")
//!     .seed(1)
//!     .max_requests(5_000)
//!     .run("target/tlafuzz/orders")?;
//! assert!(report.is_clean(), "{report}");
//! # Ok(())
//! # }
//! ```

mod api;
mod cli;
mod commands;
mod compare;
mod config;
mod demo;
mod discovery;
mod drivers;
mod findings;
mod graph;
mod har;
mod laws;
mod learn;
mod library;
mod model;
mod net;
mod openapi;
mod oracle;
mod report;
mod results;
mod run;
mod script;
mod search;
mod secrets;
mod store;
mod targets;
#[cfg(test)]
mod testing;
mod tls;
mod trace;
mod triage;

pub use base::error::{Error, Exit};
#[doc(hidden)]
pub use cli::main as cli_main;
pub use library::{Campaign, Finding, Replay, Report};
pub use results::Visit;
pub use run::Score;
pub use search::{Guider, Material, Mutator};
pub use trace::Step;

#[cfg(doctest)]
#[doc = include_str!("library/README.md")]
struct ManualExamples;

#[cfg(test)]
fn seeded_cases(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
