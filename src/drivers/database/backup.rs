//! The first snapshot of a database, kept on disk until the database has been put back.
//!
//! Each is a folder in the user's state folder. A run that is alive locks it.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use base::error::{Error, Result};
use base::text::shell_word;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::driver::{Database, Snapshot};

/// Version 1 holds only the rows and sequences of PostgreSQL.
const VERSION: u32 = 2;
/// Written last, so a folder without it holds nothing.
const ABOUT: &str = "about.json";
const DATA: &str = "data";
/// The digests of the database as the run left it, one to a line. The watcher writes it, and locks it until then.
const LAST_SEEN: &str = "last-seen";

#[derive(Serialize, Deserialize)]
struct About {
    version: u32,
    database: String,
    taken: String,
    digest: String,
}

pub struct Backup {
    pub folder: PathBuf,
    lock: File,
}

fn home() -> Result<PathBuf> {
    let state = dirs::state_dir().or_else(dirs::data_local_dir);
    let state = state.ok_or_else(|| unsaved("there is no home folder"))?;
    Ok(state.join("tlafuzz/snapshots"))
}

fn unsaved(cause: impl std::fmt::Display) -> Error {
    Error::unusable(format!("cannot keep a snapshot of the database on disk, so nothing was sent: {cause}"))
        .fix("make room, or set XDG_STATE_HOME to a folder that you may write and that outlives the run")
}

/// A folder's name is this for the database's address, and then for its identity.
fn name_part(text: &str) -> String {
    format!("{:016x}", xxh3_64(text.as_bytes()))
}

fn in_use(database: &Database) -> Error {
    Error::unusable(format!("another run is using the database {}", database.label()))
        .fix("wait for it to end, or give each run a database of its own")
}

impl Backup {
    pub fn save(database: &mut Database, snapshot: &mut Snapshot) -> Result<Self> {
        let folder = home()?.join(format!("{}-{}", name_part(&database.label()), name_part(&database.identity()?)));
        let unwritable = |cause: io::Error| unsaved(format!("{}: {cause}", folder.display()));
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(unwritable)?;
        let backup = Self::claim(folder.clone()).map_err(unwritable)?;
        let backup = backup.filter(|backup| !backup.is_whole()).ok_or_else(|| in_use(database))?;
        let taken = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        let about = About { version: VERSION, database: database.label(), taken, digest: snapshot.digest()? };
        match backup.fill(&snapshot.bytes()?, &about) {
            Ok(()) => Ok(backup),
            Err(cause) => backup.remove().and(Err(unwritable(cause))),
        }
    }

    /// Nothing if a living run has it.
    fn claim(folder: PathBuf) -> io::Result<Option<Self>> {
        let lock = File::open(&folder)?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Self { folder, lock })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(cause),
        }
    }

    fn fill(&self, data: &[u8], about: &About) -> io::Result<()> {
        let write = |name: &str, bytes: &[u8]| {
            let mut file = self.create(name)?;
            file.write_all(bytes).and_then(|()| file.sync_all())
        };
        write(DATA, data)?;
        write("draft", &serde_json::to_vec_pretty(about)?)?;
        fs::rename(self.folder.join("draft"), self.folder.join(ABOUT))?;
        self.lock.sync_all()?;
        File::open(self.folder.with_file_name(""))?.sync_all()
    }

    fn create(&self, name: &str) -> io::Result<File> {
        File::options().write(true).create(true).truncate(true).mode(0o600).open(self.folder.join(name))
    }

    /// For the watcher to write to. The lock goes with the file.
    pub fn last_seen_file(&self) -> io::Result<File> {
        let file = self.create(LAST_SEEN)?;
        file.lock().map(|()| file)
    }

    fn is_whole(&self) -> bool {
        self.folder.join(ABOUT).exists()
    }

    pub fn remove(self) -> Result<()> {
        // First what makes it count, should we die halfway.
        let _ = fs::remove_file(self.folder.join(ABOUT));
        fs::remove_dir_all(&self.folder).map_err(Error::writing(&self.folder))
    }

    /// What runs that have ended left of this database, by its address or, if it can be reached, its identity.
    pub fn left_of(database: &mut Database) -> Result<Vec<Self>> {
        let entries = Vec::from_iter(fs::read_dir(home()?).into_iter().flatten().flatten());
        let identity = if entries.is_empty() { None } else { database.identity().ok().map(|it| name_part(&it)) };
        let mut left = Vec::new();
        for entry in entries {
            let name = entry.file_name().to_string_lossy().into_owned();
            let has_address = name.starts_with(&name_part(&database.label()));
            if has_address || identity.as_ref().is_some_and(|identity| name.ends_with(identity)) {
                match Self::claim(entry.path()) {
                    Ok(Some(backup)) if backup.is_whole() => left.push(backup),
                    Ok(Some(unfinished)) => unfinished.remove()?,
                    // Copies of one cluster share an identity, so under another address it may be another database.
                    Ok(None) if has_address => return Err(in_use(database)),
                    Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(unsaved(cause)),
                    _ => {}
                }
            }
        }
        Ok(left)
    }

    fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        Error::unusable(format!("cannot read the snapshot in {}: {cause}", self.folder.display()))
            .fix("`tlafuzz snapshot discard` removes it")
    }

    fn about(&self) -> Result<About> {
        let bytes = fs::read(self.folder.join(ABOUT)).map_err(|cause| self.damaged(cause))?;
        let about: About = serde_json::from_slice(&bytes).map_err(|cause| self.damaged(cause))?;
        if about.version > VERSION {
            return Err(self.damaged("a later tlafuzz wrote it").fix("upgrade tlafuzz"));
        }
        Ok(about)
    }

    /// Puts the database back, and then removes the backup. Gives the time at which it was taken.
    pub fn restore(self, database: &mut Database) -> Result<String> {
        let (about, bytes) = (self.about()?, fs::read(self.folder.join(DATA)).map_err(|cause| self.damaged(cause))?);
        let mut snapshot = database.decode(&bytes).ok_or_else(|| self.damaged("its data is damaged"))?;
        if snapshot.digest()? != about.digest {
            return Err(self.damaged("its data is damaged"));
        }
        database.restore(&snapshot, true)?;
        self.remove().map(|()| about.taken)
    }

    /// Waits for a watcher that is still at work.
    fn last_seen(&self, patience: Duration) -> String {
        let (path, start) = (self.folder.join(LAST_SEEN), Instant::now());
        while File::open(&path).is_ok_and(|file| file.try_lock().is_err()) && start.elapsed() < patience {
            std::thread::sleep(Duration::from_millis(10));
        }
        fs::read_to_string(path).unwrap_or_default()
    }

    /// Restores it if the database is just as its run left it. Otherwise the user has to choose.
    pub fn recover(self, database: &mut Database, config: &Path) -> Result<()> {
        let (about, last_seen) = (self.about()?, self.last_seen(2 * database.address.patience));
        let mut now = database.snapshot()?;
        if let (1, Snapshot::Postgres(snapshot)) = (about.version, &mut now) {
            snapshot.keep_only_own_rows();
        }
        let (now, label) = (now.digest()?, database.label());
        if now == about.digest {
            return self.remove();
        }
        if last_seen.lines().any(|digest| digest == now) {
            let taken = self.restore(database)?;
            tracing::warn!("an earlier run ended without putting {label} back, so it is now restored as of {taken}");
            return Ok(());
        }
        let doubt = if last_seen.is_empty() { "may have changed" } else { "has changed" };
        let (folder, config) = (self.folder.display(), shell_word(config));
        let message = format!(
            "an earlier run ended without putting {label} back, and the database {doubt} since. \
             Its rows as of {} are kept in {folder}",
            about.taken
        );
        Err(Error::unusable(message).fix(format!(
            "`tlafuzz snapshot restore -c {config}` puts them back, and undoes all that was written since; \
             `tlafuzz snapshot discard -c {config}` keeps the database as it is"
        )))
    }
}
