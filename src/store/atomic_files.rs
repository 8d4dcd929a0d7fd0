//! Files that are never seen half written, and that say which version of their format they are.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use base::error::{Error, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tempfile::Builder;

const DRAFT_ENDING: &str = ".tlafuzz-draft";

pub fn is_draft(path: &Path) -> bool {
    path.to_string_lossy().ends_with(DRAFT_ENDING)
}

/// Writes beside the file under a hidden name, and then renames.
pub fn write_with(path: &Path, is_precious: bool, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    // A rename would put a plain file in the place of a pipe or a device.
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        return File::create(path).and_then(|mut out| fill(&mut out)).map_err(Error::writing(path));
    }
    let write = || {
        let folder = std::path::absolute(path)?.with_file_name("");
        fs::create_dir_all(&folder)?;
        // The umask decides who may read it, as for any new file.
        let draft =
            Builder::new().suffix(DRAFT_ENDING).permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        let mut out = BufWriter::with_capacity(1 << 16, draft.as_file());
        fill(&mut out)?;
        let file = out.into_inner().map_err(io::IntoInnerError::into_error)?;
        if is_precious {
            file.sync_data()?;
        }
        draft.persist(path).map(drop).map_err(io::Error::from)
    };
    write().map_err(Error::writing(path))
}

pub fn write_atomically(path: &Path, text: &str) -> Result<()> {
    write_with(path, true, |out| out.write_all(text.as_bytes()))
}

/// Reads a stored object whose `version` is at most `newest`.
pub fn read_json<T: DeserializeOwned>(path: &Path, what: &str, newest: u32) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let text = base::text::read(path)?;
    let damaged = |cause: serde_json::Error| {
        Error::input(format!("{}:{}: this is not {what}: {cause}", path.display(), cause.line().max(1)))
    };
    check_version(path, serde_json::from_str::<Versioned>(&text).map_err(damaged)?.version, newest)?;
    serde_json::from_str(&text).map_err(damaged)
}

pub fn check_version(path: &Path, version: u32, newest: u32) -> Result<()> {
    if version > newest {
        let message = format!("{} has format version {version}, and this tlafuzz reads up to {newest}", path.display());
        return Err(Error::input(message).fix("upgrade tlafuzz"));
    }
    Ok(())
}
