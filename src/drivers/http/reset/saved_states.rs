//! The target's state at one moment, and the states that a worker keeps to go back to.

use std::sync::Arc;

use foldhash::HashMap;

use crate::drivers::database::backup::Backup;
use crate::drivers::database::driver::{Database, Snapshot};
use crate::drivers::http::cookie_jar::Jar;
use crate::drivers::http::login_state::Session;
use crate::drivers::http::template_scope::Names;

/// The target's state at one moment, with what the client had saved by then.
pub struct Checkpoint {
    pub state: SavedState,
    pub names: Arc<Names>,
    pub sessions: HashMap<String, Session>,
    pub jars: HashMap<String, Jar>,
    pub instance: u64,
}

pub enum SavedState {
    /// The target holds it. These are the names that its hooks see.
    Held(Arc<Names>),
    Snapshot(Snapshot),
}

#[derive(Default)]
pub struct Rewind {
    pub store: Option<Database>,
    /// The first snapshot on disk, of a database that outlives the run.
    pub backup: Option<Backup>,
    /// What every trace starts from.
    pub base: Option<Checkpoint>,
    /// The first base, where the database has outlived its instance. Each start may have added to it.
    pub found: Option<SavedState>,
    /// How many instances of the target there have been.
    pub instance: u64,
}
