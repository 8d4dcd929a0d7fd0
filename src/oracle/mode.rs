//! How a trace is to be run for the laws' sake, and what a group of requests left behind.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::trace::{Exhibit, Law};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum ReplayMode {
    /// As a search runs it, with no waits but for a service that is known to lag.
    #[default]
    Quick,
    /// Waits at one record for as long as a write may take, to confirm that a law is broken there.
    Patient { at: usize, law: Law },

    /// Of its last group, these members are sent one after another.
    InTurn(Vec<usize>),
}

#[derive(Debug)]
pub struct RaceResult {
    /// The group's records.
    pub members: Range<usize>,
    /// By what each is about: a request, an entity, or a field of one.
    pub signs: BTreeMap<String, Sign>,
}

#[derive(Debug)]
pub struct Sign {
    pub value: String,
    pub exhibit: Exhibit,
    /// It is how a request was answered.
    pub is_outcome: bool,
    /// It is a number that the service works out by itself.
    pub is_derived: bool,
}
