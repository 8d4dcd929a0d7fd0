//! An event that something else recorded, with its place in the file.

use super::event::Event;

#[derive(Clone, Debug)]
pub struct Recorded {
    pub event: Event,
    /// The line on which it begins.
    pub line: u64,
    /// From 1. It tells apart the events of an array that stands on one line.
    pub number: u64,
    /// Its length as text.
    pub bytes: usize,
}
