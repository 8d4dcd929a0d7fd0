//! A config's text and its place on disk, for errors and relative paths.

use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};

use base::error::{Error, Result};

use super::redact;

pub struct ConfigFile {
    pub path: PathBuf,
    /// Absolute. The target's commands run in it.
    pub folder: PathBuf,
    pub text: String,
    /// The config that it extends. Places in that one count on from the end of this text.
    pub base: Option<Box<Self>>,
}

impl ConfigFile {
    pub fn new(path: &Path, text: String) -> Result<Self> {
        let absolute =
            std::path::absolute(path).map_err(|cause| Error::input(format!("{}: {cause}", path.display())))?;
        // Multi-line strings must not depend on the editor's line ends.
        Ok(Self {
            path: path.to_owned(),
            folder: absolute.with_file_name(""),
            text: text.replace("\r\n", "\n"),
            base: None,
        })
    }

    /// Gives the base's text, indented so that its places follow this one's.
    pub fn attach(&mut self, base: Self) -> String {
        self.folder.clone_from(&base.folder);
        " ".repeat(self.text.len() + 1) + &self.base.insert(Box::new(base)).text
    }

    /// With that of its base.
    pub fn whole_text(&self) -> String {
        self.text.clone() + self.base.as_ref().map_or("", |base| &base.text)
    }

    pub fn error(&self, span: Range<usize>, message: impl Display) -> Error {
        match (&self.base, span.start.checked_sub(self.text.len() + 1)) {
            (Some(base), Some(start)) => base.error(start..start + span.len(), message),
            _ => Error::at(&self.path, &redact::blanked(&self.text), span, message),
        }
    }

    /// An error at the first `word` that follows a key.
    pub fn error_after(&self, key: &str, word: &str, message: impl Display) -> Error {
        let after = self.text.find(key).map(|start| start + key.len());
        match (after.and_then(|after| Some(after + self.text[after..].find(word)?)), &self.base) {
            (None, Some(base)) => base.error_after(key, word, message),
            (start, _) => self.error(start.map_or(0..0, |start| start..start + word.len()), message),
        }
    }

    /// The config that has the target.
    pub fn of_target(&self) -> &Self {
        self.base.as_deref().unwrap_or(self)
    }

    /// A path from the config, as it would be typed in the current folder.
    pub fn beside(&self, path: impl AsRef<Path>) -> PathBuf {
        self.path.with_file_name("").join(path)
    }
}
