mod judge;
pub mod laws;
mod list;
mod mode;
mod remote;
mod repeatability;
mod responses;
mod signatures;
mod tla;
mod trace_record;

pub use judge::{Basis, Judge, Oracle, Probe, StateSource};
pub use list::oracles;
pub use responses::call::Call;
pub use trace_record::{Described, Ending, Record, Run, SeenState, Skipped};

pub use mode::ReplayMode;
