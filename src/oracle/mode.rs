//! How a trace is to be run for a judge's sake.

use crate::trace::LawInfo;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum ReplayMode {
    /// As a search runs it, with no waits but for a service that is known to lag.
    #[default]
    Quick,
    /// Waits at one record for as long as a write may take, to confirm that a law is broken there.
    Patient { at: usize, law: &'static LawInfo },
    /// Of its last group, these members are sent one after another.
    InTurn(Vec<usize>),
}

impl ReplayMode {
    /// The law for whose sake a record is to be waited at.
    pub fn patient_at(&self, record: usize) -> Option<&'static LawInfo> {
        match self {
            Self::Patient { at, law } if *at == record => Some(law),
            _ => None,
        }
    }
}
