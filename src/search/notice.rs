//! Everything that the search tells the store and the reports.

use crate::findings::Case;
use crate::trace::Trace;

pub enum Notice {
    /// Something to know about the run. Each text is sent once.
    Warning(String),
    /// A trace added coverage.
    Covered { trace: Trace, was_stored: bool },
    /// The target stopped responding at this trace's last step, and the run has ended for it.
    Outage(Trace),
    /// A new finding, or a better reproducer for a known one.
    Found(Box<Case>),
}
