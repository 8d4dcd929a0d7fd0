//! Steps, traces, events, failures and TLA+ values: plain data, no I/O.

mod action_counts;
mod answer;
mod event;
mod fact;
mod failure;
mod file;
mod finding_kind;
pub mod fresh_values;
mod groups;
mod imported_event;
mod in_memory_hash;
mod law;
mod laws_tested;
mod request_data;
mod step;
mod transcript;
mod type_aliases;
mod violation;

pub use action_counts::{ActionCounts, ActionRole, CountsByAction};
pub use answer::{Answer, Class, Credentials, RequestCounts};
pub use event::{Event, Flight, Observation, Outcome};
pub use fact::{Fact, FieldBehaviour, Purpose, Referent, Source, WorkingRequest};
pub use failure::{Aside, Failure};
pub use file::{MOST_STEPS, Rate, Reproduces, TraceFile};
pub use finding_kind::{Kind, Severity};
pub use fresh_values::fresh;
pub use groups::{Disturbances, LONGEST_DELAY_US, MOST_TOGETHER, calmed, groups, race, race_size, random_delay, tidy};
pub use imported_event::Recorded;
pub use in_memory_hash::{hash_of, mix};
pub use law::{Exhibit, Lag, LawInfo, LawViolation, Span};
pub use laws_tested::{LawsTested, ResourceLaws};
pub use request_data::{Fields, Input};
pub use step::{ACTOR, Args, Fault, NEW, Step, StepKind, Together, Trace, VIA, call_text};
pub use transcript::Transcript;
pub use type_aliases::{Json, Rng};
pub use violation::Violation;
