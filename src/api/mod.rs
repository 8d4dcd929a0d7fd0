//! The API under test: its process, HTTP, actors, resets, and sending one step.

mod actors;
mod commons;
mod credentials;
mod exchange;
mod http;
mod independence;
mod instance;
mod lifecycle;
mod log;
mod operation;
mod perform;
mod process;
mod render;
mod restart;
mod rewind;
mod scope;
mod together;

use std::collections::HashMap;
use std::sync::Arc;

use url::Url;

pub use commons::Commons;
pub use exchange::{Exchange, Transcript};

pub use lifecycle::{environment, parse_base_url};
pub use perform::{Attempt, DYING_TIME, Sending, Trouble};
pub use restart::Return;
pub use rewind::Checkpoint;
pub use rewind::backup::Backup;
pub use rewind::database::{Address, Database};
pub use rewind::watcher::watch;

use crate::config::Config;
use crate::config::template::Unrendered;
use crate::error::Error;
use actors::Session;
use http::Http;
use instance::Instance;
use log::TargetLog;
use scope::Names;

/// One worker's hold on the API: its own connections, saved values and, if it starts one, process.
pub struct Api {
    config: Arc<Config>,
    commons: Arc<Commons>,
    http: Http,
    base: Url,
    instance: Option<Instance>,
    /// Holds the instances' data folders.
    scratch: crate::scratch::Scratch,
    log: TargetLog,
    /// What holds for the life of an instance: `port`, `env` and what `prepare` saved.
    fixed: Names,
    /// `fixed`, with `ns` and what this trace has saved.
    names: Arc<Names>,
    sessions: HashMap<String, Session>,
    rewind: rewind::Rewind,
    traces_on_instance: u64,
    /// Every request and exchange since `take_exchanges`, whatever it was for.
    exchanges: Vec<Exchange>,
    sent: u64,
    /// While set, a request is given up after a tenth of its timeout, or after this long if that is more.
    pub impatience: Option<std::time::Duration>,
    /// How long the end of a trace waits to see whether the target dies of it.
    pub death_watch: std::time::Duration,
}

/// Why a request was not sent, or its step could not be finished.
enum Halt {
    /// Passed over, and never judged.
    Skip(String),
    Fatal(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl Api {
    /// How many requests have gone out, resets and logins too.
    pub fn sent(&self) -> u64 {
        self.sent
    }

    pub fn base_url(&self) -> &Url {
        &self.base
    }

    /// The last lines that the started target wrote.
    pub fn log_tail(&self) -> String {
        self.log.tail()
    }

    fn halt(&self, cause: Unrendered) -> Halt {
        if cause.is_mistake { Halt::Fatal(self.mistake(cause)) } else { Halt::Skip(cause.reason) }
    }

    fn mistake(&self, cause: Unrendered) -> Error {
        self.config.file.error(cause.span, cause.reason)
    }
}
