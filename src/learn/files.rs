//! The files that `init` and `learn` write: all of them, or none.

use std::io::Write;
use std::path::{Component, Path, PathBuf};

use base::error::{Error, Result};

pub const CONFIG: &str = "tlafuzz.toml";

/// Holds the document's address, where that has a secret in it.
pub const ADDRESS_VARIABLE: &str = "OPENAPI_URL";

/// A file's path from a folder, which need not exist yet. An absolute one stays so, unless it is in the folder.
pub fn relative(file: &Path, folder: &Path) -> Result<String> {
    let name = file.file_name().unwrap_or_default();
    let (real, folder) = (resolved(&file.with_file_name(""))?.join(name), resolved(folder)?);
    let shared = real.components().zip(folder.components()).take_while(|(a, b)| a == b).count();
    let climb = folder.components().skip(shared).map(|_| Component::ParentDir);
    let path = match file.is_absolute() && !real.starts_with(&folder) {
        true => real.clone(),
        false => climb.chain(real.components().skip(shared)).collect(),
    };
    let text = path.to_str().filter(|text| !text.contains("{{") && !text.contains("{%"));
    let unusable = || Error::input(format!("a config cannot name {}", path.display())).fix("rename the file");
    text.map(str::to_owned).ok_or_else(unusable)
}

/// An absolute path with no links, as far as it exists.
pub fn resolved(path: &Path) -> Result<PathBuf> {
    let unreadable = |cause| Error::input(format!("cannot tell where {} is: {cause}", path.display()));
    let mut real = PathBuf::new();
    for part in std::path::absolute(Path::new(".").join(path)).map_err(unreadable)?.components() {
        match part {
            Component::ParentDir => _ = real.pop(),
            part => real.push(part),
        }
        real = real.canonicalize().unwrap_or(real);
    }
    Ok(real)
}

/// Every file is written in full under another name before any gets its own.
pub fn write_all(folder: &Path, files: &[(PathBuf, &str)], force: bool) -> Result<()> {
    check_free(files.iter().map(|(path, _)| path), force)?;
    std::fs::create_dir_all(folder).map_err(Error::writing(folder))?;
    let drafts = tempfile::Builder::new().prefix(".tlafuzz-").tempdir_in(folder).map_err(Error::writing(folder))?;
    let draft = |index: usize| drafts.path().join(index.to_string());
    for (index, (path, text)) in files.iter().enumerate() {
        let written = std::fs::File::create(draft(index)).and_then(|mut file| file.write_all(text.as_bytes()));
        written.map_err(Error::writing(path))?;
    }
    let mut files = files.iter().enumerate();
    files.try_for_each(|(index, (path, _))| std::fs::rename(draft(index), path).map_err(Error::writing(path)))
}

pub fn check_free<'a>(paths: impl IntoIterator<Item = &'a PathBuf>, force: bool) -> Result<()> {
    for path in paths {
        match path.symlink_metadata() {
            Ok(found) if found.is_dir() => {
                return Err(Error::input(format!("{} is a folder", path.display())).fix("choose another --out"));
            }
            Ok(_) if !force => {
                return Err(Error::input(format!("{} exists, so nothing is written", path.display()))
                    .fix("give --force to replace it, or another folder with --out"));
            }
            _ => {}
        }
    }
    Ok(())
}
