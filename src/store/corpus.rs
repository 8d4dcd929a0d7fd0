//! Folders of trace files.

use std::path::{Path, PathBuf};

use base::error::{Error, Result};

use super::atomic_files::{read_json, write_with};
use crate::net::root_cause;
use crate::trace::{MOST_STEPS, TraceFile};

pub fn save(folder: &Path, file: &TraceFile) -> Result<PathBuf> {
    let path = folder.join(file.name());
    if !path.exists() {
        write_with(&path, file.finding.is_some(), |out| out.write_all(file.text().as_bytes()))?;
    }
    Ok(path)
}

pub fn read(path: &Path) -> Result<TraceFile> {
    let file: TraceFile = read_json(path, "a trace file", TraceFile::VERSION)?;
    if file.steps.len() > MOST_STEPS {
        return Err(Error::input(format!("{} has more than {MOST_STEPS} steps, which is the limit", path.display())));
    }
    Ok(file)
}

/// The file itself, or the trace files in a folder and below it, sorted. Of a campaign's folder,
/// only the reproducers and the corpus are traces.
pub fn list(path: &Path) -> Result<Vec<PathBuf>> {
    let unreadable = |cause: walkdir::Error| {
        Error::input(format!("cannot read {}: {}", cause.path().unwrap_or(path).display(), root_cause(&cause)))
    };
    let is_campaigns_own = |entry: &walkdir::DirEntry| {
        entry.path().with_file_name("summary.json").exists()
            && !["findings", "corpus"].iter().any(|name| entry.file_name() == *name)
    };
    let is_wanted = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !(entry.file_name().as_encoded_bytes().starts_with(b".") || is_campaigns_own(entry))
    };
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted)
    {
        let entry = entry.map_err(unreadable)?;
        if entry.file_type().is_file()
            && (entry.depth() == 0 || entry.path().extension().is_some_and(|it| it.eq_ignore_ascii_case("json")))
        {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}
