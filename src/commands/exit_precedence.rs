//! The exit code of a command that has both a verdict and an error.

use base::error::{Exit, Result};

use crate::report::show_error;

/// A failing finding decides the exit code, whatever else went wrong.
pub fn exit_despite(exit: Exit, result: Result<()>) -> Result<Exit> {
    match result {
        Err(error) if exit == Exit::Findings => {
            show_error(error);
            Ok(exit)
        }
        result => result.map(|()| exit),
    }
}
