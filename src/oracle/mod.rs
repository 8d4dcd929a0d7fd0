mod history;
mod judge;
mod list;
mod mode;
mod remote;
mod remote_records;
mod repeatability;
mod response_facts;
mod responses;
mod shown_states;
mod signatures;
mod tla;
mod trace_record;

pub use judge::{Basis, Judge, Oracle, Probe, StateSource};
pub use list::oracles;
pub use trace_record::Run;

pub use mode::ReplayMode;
