mod history;
mod judge;
mod list;
mod remote;
mod repeatability;
mod responses;
mod signatures;
mod tla;

pub use history::{Described, Ending, Record, Run, SeenState, Skipped};
pub use judge::{Basis, Judge, Oracle, StateSource};
pub use list::oracles;
pub use responses::call::Call;
