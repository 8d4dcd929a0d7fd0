//! Temporary folders that do not outlive a `kill -9`.
//!
//! A shell waits on a pipe from us, and removes the folder when the pipe closes. If that shell dies too, the next run
//! removes the folders that no living process has locked.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::error::{Error, Result};

const PREFIX: &str = "tlafuzz-";
/// Made once the folder is locked. No folder without it is swept.
const MARK: &str = ".tlafuzz-scratch";
/// A target that is being killed at the same moment may still add a file.
const JANITOR: &str = r#"trap '' TERM INT HUP; read line; rm -rf -- "$0" || { sleep 1; rm -rf -- "$0"; }"#;

pub struct TempFolder {
    folder: TempDir,
    janitor: Child,
    _lock: File,
}

impl TempFolder {
    pub fn new() -> Result<Self> {
        let parent = std::env::temp_dir();
        Self::within(&parent).map_err(Error::writing(&parent))
    }

    fn within(parent: &Path) -> io::Result<Self> {
        let folder = TempDir::with_prefix_in(PREFIX, parent)?;
        let lock = File::open(folder.path())?;
        // Where the file system has no locks, only the janitor cleans up.
        if lock.try_lock().is_ok() {
            File::create(folder.path().join(MARK))?;
        }
        sweep(parent, lock.metadata()?.uid());
        let mut janitor = Command::new("/bin/sh");
        janitor.args(["-c", JANITOR]).arg(folder.path()).process_group(0);
        let janitor = janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        Ok(Self { folder, janitor, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// What cannot be removed is no reason not to run.
fn sweep(parent: &Path, owner: u32) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let is_ours = entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == owner)
            && entry.path().join(MARK).exists();
        if is_ours && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok()) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

impl Drop for TempFolder {
    fn drop(&mut self) {
        // Errors only say that it is gone.
        let _ = self.janitor.kill();
        let _ = self.janitor.wait();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_marked_folder_that_nobody_holds_is_swept() {
        let parent = TempDir::new().unwrap();
        let living = TempFolder::within(parent.path()).unwrap();
        let [orphan, users] = ["tlafuzz-orphan", "tlafuzz-out"].map(|name| parent.path().join(name));
        [&orphan, &users].iter().for_each(|folder| fs::create_dir(folder).unwrap());
        File::create(orphan.join(MARK)).unwrap();
        drop(TempFolder::within(parent.path()).unwrap());
        assert_eq!([living.path(), &orphan, &users].map(Path::exists), [true, false, true]);
        assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 2);
    }
}
