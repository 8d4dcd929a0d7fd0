//! From a failure to a finding, in four stages: shrink, confirm, explain, name.

pub mod always_refused;
mod confirm;
mod cycles;
mod diagnose;
mod divergence;
mod explain;
mod false_guards;
mod interleavings;
mod known;
mod likeness;
mod lockout;
mod name;
mod network;
mod shrink;
mod step_log;
mod symptom;
mod trigger;

pub use always_refused::AlwaysRefused;
pub use confirm::outlasts_wait;
pub use cycles::Cycles;
pub use diagnose::{Diagnosis, Dismissal, Effort, Triage};
pub use explain::{account, account_step, finding_of};
pub use false_guards::Guards;
pub use interleavings::failing_in_sequence;
pub use likeness::grouping;
pub use lockout::{Access, check_access, denied_actor};
pub use name::{disturbance_id, likely_id};
pub use shrink::shrinker::Budget;
pub use step_log::narrow_log;
pub use symptom::Symptom;
pub use trigger::trigger_of;
