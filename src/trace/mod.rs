//! Steps, traces, events, failures and TLA+ values: plain data, no I/O.

mod action_counts;
mod answer;
mod event;
mod failure;
mod file;
mod finding_kind;
pub mod fresh_values;
mod groups;
mod imported_event;
mod in_memory_hash;
mod law;
mod laws_tested;
mod packed_state;
mod reason;
mod request_data;
mod state_diff;
mod step;
mod transcript;
mod type_aliases;
pub mod value;
pub mod value_json;
mod violation;

pub use action_counts::{ActionCounts, ActionRole, CountsByAction};
pub use answer::{Answer, Class, Credentials, RequestCounts};
pub use event::{Event, Flight, Observation, Outcome, expression_operator, expression_parts};
pub use failure::Failure;
pub use file::{MOST_STEPS, Rate, Reproduces, TraceFile};
pub use finding_kind::{Kind, Severity};
pub use fresh_values::fresh;
pub use groups::{Disturbances, LONGEST_DELAY_US, MOST_TOGETHER, calmed, groups, race, race_size, random_delay, tidy};
pub use imported_event::Recorded;
pub use in_memory_hash::{hash_of, mix};
pub use laws_tested::{LawsTested, ResourceLaws};
pub use packed_state::{PackedState, read_number, read_text, read_value, write_number, write_text, write_value};
pub use reason::Reason;
pub use request_data::{Fields, Input};
pub use state_diff::{Change, Patch, diff, leaves, patched};
pub use step::{Args, Fault, NEW, Step, StepKind, Together, Trace, VIA, call_text};
pub use type_aliases::{Json, Rng};
pub use value::{State, Value, is_record, is_sequence, state_text};
pub use value_json::{add_field_names, from_json, matches, to_exact_json, to_json};
pub use violation::Violation;

pub use law::{Exhibit, Lag, LawInfo, LawViolation, Span};
pub use transcript::Transcript;

pub use step::ACTOR;
