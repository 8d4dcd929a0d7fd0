//! A database of either kind, and its snapshots.

use std::path::PathBuf;
use std::time::Duration;

use base::error::{Error, Result};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::postgres::Postgres;
use super::sqlite::Sqlite;
use super::{postgres, sqlite};
use crate::config::{Config, DatabaseKind};

/// All that it takes to open a database. It may hold a password.
#[derive(Clone, Serialize, Deserialize)]
pub struct Address {
    kind: DatabaseKind,
    text: String,
    /// What paths are relative to.
    folder: PathBuf,
    /// How long to wait for a connection or a lock.
    pub patience: Duration,
}

impl Address {
    /// The address of the config's database, if it resets by one.
    pub fn of(config: &Config, scope: &minijinja::Value) -> Result<Option<Self>> {
        let Some(database) = config.target.reset.database() else { return Ok(None) };
        let text = database.address.text(scope).map_err(|cause| config.file.error(cause.span, cause.reason))?;
        let (folder, patience) = (config.file.folder.clone(), config.target.timeout);
        Ok(Some(Self { kind: database.kind, text, folder, patience }))
    }
}

pub struct Database {
    pub address: Address,
    driver: Driver,
}

enum Driver {
    Postgres(Box<Postgres>),
    Sqlite(Sqlite),
}

pub enum Snapshot {
    Postgres(Box<postgres::Snapshot>),
    Sqlite(sqlite::Snapshot),
}

impl Database {
    /// Connects only when it is first used.
    pub fn new(address: Address) -> Result<Self> {
        let Address { kind, text, folder, patience } = &address;
        let driver = match kind {
            DatabaseKind::Postgres => Driver::Postgres(Box::new(Postgres::new(text, folder, *patience)?)),
            DatabaseKind::Sqlite => Driver::Sqlite(Sqlite { path: folder.join(text), patience: *patience }),
        };
        Ok(Self { address, driver })
    }

    /// Its address, with no secret.
    pub fn label(&self) -> String {
        match &self.driver {
            Driver::Postgres(postgres) => postgres.label.clone(),
            Driver::Sqlite(sqlite) => sqlite.path.display().to_string(),
        }
    }

    /// What is the same by whichever address it is reached.
    pub fn identity(&mut self) -> Result<String> {
        match &mut self.driver {
            Driver::Postgres(postgres) => postgres.identity(),
            Driver::Sqlite(sqlite) => sqlite.identity(),
        }
    }

    pub fn snapshot(&mut self) -> Result<Snapshot> {
        match &mut self.driver {
            Driver::Postgres(postgres) => postgres.snapshot().map(|it| Snapshot::Postgres(it.into())),
            Driver::Sqlite(sqlite) => sqlite.snapshot().map(Snapshot::Sqlite),
        }
    }

    /// One that `must_last` is on the database's disk when this returns.
    pub fn restore(&mut self, snapshot: &Snapshot, must_last: bool) -> Result<()> {
        match (&mut self.driver, snapshot) {
            (Driver::Postgres(postgres), Snapshot::Postgres(snapshot)) => postgres.restore(snapshot, must_last),
            (Driver::Sqlite(sqlite), Snapshot::Sqlite(snapshot)) => sqlite.restore(snapshot),
            _ => Err(Error::unusable("the snapshot is of another kind of database")),
        }
    }

    /// Reads what `Snapshot::bytes` gave.
    pub fn decode(&self, bytes: &[u8]) -> Option<Snapshot> {
        match self.driver {
            Driver::Postgres(_) => serde_json::from_slice(bytes).ok().map(Snapshot::Postgres),
            Driver::Sqlite(_) => sqlite::Snapshot::decode(bytes).map(Snapshot::Sqlite),
        }
    }
}

impl Snapshot {
    pub fn bytes(&mut self) -> Result<Vec<u8>> {
        let bytes = match self {
            Self::Postgres(snapshot) => serde_json::to_vec(snapshot).map_err(|cause| cause.to_string()),
            Self::Sqlite(snapshot) => snapshot.bytes().map_err(|cause| cause.to_string()),
        };
        bytes.map_err(|cause| Error::unusable(format!("cannot encode the database's snapshot: {cause}")))
    }

    /// Equal for equal contents.
    pub fn digest(&mut self) -> Result<String> {
        let hash = match self {
            Self::Postgres(snapshot) => snapshot.hash(),
            Self::Sqlite(_) => xxh3_128(self.bytes()?.get(sqlite::HEADER_BYTES..).unwrap_or_default()),
        };
        Ok(format!("{hash:032x}"))
    }
}
