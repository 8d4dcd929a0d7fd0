//! Snapshots of a SQLite file, through the backup API, which other connections see as one commit.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use base::error::{Error, Result};
use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, ErrorCode, MAIN_DB, OpenFlags, ffi};

pub struct Sqlite {
    pub path: PathBuf,
    /// How long to wait for another connection's lock.
    pub patience: Duration,
}

/// A copy in memory.
pub struct Snapshot(Connection);

/// The file's header counts changes, and so differs between equal contents.
pub const HEADER_BYTES: usize = 100;

impl Snapshot {
    /// An ordinary SQLite file.
    pub fn bytes(&mut self) -> rusqlite::Result<Vec<u8>> {
        /// Where the header names the journal. A database in memory cannot be opened with a WAL.
        const JOURNAL: std::ops::Range<usize> = 18..20;
        let mut bytes = self.0.serialize(MAIN_DB)?.to_vec();
        bytes.get_mut(JOURNAL).into_iter().for_each(|versions| versions.fill(1));
        Ok(bytes)
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut copy = Connection::open_in_memory().ok()?;
        copy.deserialize_read_exact(MAIN_DB, bytes, bytes.len(), true).ok()?;
        Some(Self(copy))
    }
}

impl Sqlite {
    pub fn identity(&self) -> Result<String> {
        self.open()?;
        Ok(self.path.canonicalize().unwrap_or_else(|_| self.path.clone()).display().to_string())
    }

    pub fn snapshot(&self) -> Result<Snapshot> {
        let file = self.open()?;
        let copied = Connection::open_in_memory().and_then(|mut copy| self.copy(&file, &mut copy).map(|()| copy));
        copied.map(Snapshot).map_err(|cause| self.explain("take a snapshot of", &cause))
    }

    pub fn restore(&self, snapshot: &Snapshot) -> Result<()> {
        self.copy(&snapshot.0, &mut self.open()?).map_err(|cause| self.explain("restore", &cause))
    }

    /// Opened for each use, since the application may have replaced the file.
    fn open(&self) -> Result<Connection> {
        if !self.path.is_file() {
            return Err(Error::unusable(format!("there is no SQLite database at {}", self.path.display()))
                .fix("name a file that exists once the target is ready; paths are relative to the config"));
        }
        let opened = Connection::open_with_flags(&self.path, OpenFlags::SQLITE_OPEN_READ_WRITE);
        // The wait is in `copy`, which has to loop anyway.
        opened
            .and_then(|file| file.busy_timeout(Duration::from_millis(20)).map(|()| file))
            .map_err(|cause| self.explain("open", &cause))
    }

    fn copy(&self, from: &Connection, to: &mut Connection) -> rusqlite::Result<()> {
        const ALL_PAGES: i32 = -1;
        let (backup, start) = (Backup::new(from, to)?, Instant::now());
        while backup.step(ALL_PAGES)? != StepResult::Done {
            if start.elapsed() > self.patience {
                let message = Some("another connection keeps it locked".to_owned());
                return Err(rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_BUSY), message));
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }

    fn explain(&self, task: &str, cause: &rusqlite::Error) -> Error {
        let error = Error::unusable(format!("cannot {task} the SQLite database {}: {cause}", self.path.display()));
        error.fix(match cause.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy) => "make the application end its transactions, or raise `target.timeout`",
            _ => "check that `target.reset` names a SQLite file that you may write",
        })
    }
}
