//! A config's text and its place on disk, for errors and relative paths.

use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::redact;
use crate::error::Error;

pub struct ConfigFile {
    pub path: PathBuf,
    /// Absolute. Paths are relative to it, and commands run in it.
    pub folder: PathBuf,
    pub text: String,
}

impl ConfigFile {
    pub fn error(&self, span: Range<usize>, message: impl Display) -> Error {
        Error::at(&self.path, &redact::blanked(&self.text), span, message)
    }

    /// A path from the config, as it would be typed in the current folder.
    pub fn beside(&self, path: impl AsRef<Path>) -> PathBuf {
        self.path.with_file_name("").join(path)
    }
}
