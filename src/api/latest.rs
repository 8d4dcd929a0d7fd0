//! A value that workers borrow freely, and that a new fact replaces.

use std::ops::Deref;

/// Earlier versions stay until the run ends, so a reference to one never dangles. Only corrections make a new one.
#[derive(Debug)]
pub struct Latest<T>(boxcar::Vec<T>);

impl<T> Latest<T> {
    pub fn new(first: T) -> Self {
        Self(boxcar::vec![first])
    }

    /// For one thread at a time.
    pub(super) fn replace(&self, next: T) {
        self.0.push(next);
    }

    pub fn version(&self) -> usize {
        self.0.count()
    }
}

impl<T> Deref for Latest<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0[self.0.count() - 1]
    }
}
