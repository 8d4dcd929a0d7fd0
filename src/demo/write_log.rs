//! The accepted writes since the last reset, one JSON line each.
//!
//! Nothing is synced: a line that the kernel has taken outlives a killed process, which is all the demo needs.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use base::error::{Error, Result};

use super::types::{Command, User};

pub struct Journal(File);

impl Journal {
    /// Opens the journal in `folder`, and gives the writes that it holds.
    pub fn open(folder: &Path) -> Result<(Self, Vec<(User, Command)>)> {
        std::fs::create_dir_all(folder).map_err(Error::writing(folder))?;
        let path = folder.join("journal.jsonl");
        let mut file =
            File::options().read(true).append(true).create(true).open(&path).map_err(Error::writing(&path))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)
            .map_err(|cause| Error::unusable(format!("cannot read {}: {cause}", path.display())))?;

        // A line with no end was never acknowledged, and would spoil the next one.
        let whole = bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
        file.set_len(whole as u64).map_err(Error::writing(&path))?;

        let writes = serde_json::Deserializer::from_slice(&bytes[..whole]).into_iter().collect::<Result<_, _>>();
        let writes = writes.map_err(|cause| {
            Error::input(format!("{} is damaged: {cause}", path.display())).fix("delete it to start an empty shop")
        })?;
        Ok((Self(file), writes))
    }

    pub fn append(&mut self, user: User, command: &Command) -> io::Result<()> {
        let mut line = serde_json::to_vec(&(user, command))?;
        line.push(b'\n');
        self.0.write_all(&line)
    }

    pub fn clear(&mut self) -> io::Result<()> {
        self.0.set_len(0)
    }
}
