//! Why a request could not be made: a step to pass over, or an error that ends the run.

use base::error::Error;

/// Why a request was not sent, or its step could not be finished.
pub enum Halt {
    /// Passed over, and never judged.
    Skip(String),
    Fatal(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}
