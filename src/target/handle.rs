//! One worker's hold on the API.

use std::collections::HashMap;
use std::sync::Arc;

use url::Url;

use super::checkpoints::Rewind;
use super::http::actors::Session;
use super::http::connections::Http;
use super::http::exchange::Exchange;
use super::service::instance::Instance;
use super::service::log::TargetLog;
use super::shared::SharedTarget;
use super::template_scope::Names;
use crate::config::{Config, Unrendered};
use crate::error::Error;
use crate::temp_folder::TempFolder;

/// One worker's hold on the API: its own connections, saved values and, if it starts one, process.
pub struct Target {
    pub config: Arc<Config>,
    pub shared: Arc<SharedTarget>,
    pub http: Http,
    pub base: Url,
    pub instance: Option<Instance>,
    /// Holds the instances' data folders.
    pub scratch: TempFolder,
    pub log: TargetLog,
    /// What holds for the life of an instance: `port`, `env` and what `prepare` saved.
    pub fixed: Names,
    /// `fixed`, with `ns` and what this trace has saved.
    pub names: Arc<Names>,
    pub sessions: HashMap<String, Session>,
    pub rewind: Rewind,
    pub traces_on_instance: u64,
    /// Every request and exchange since `take_exchanges`, whatever it was for.
    pub exchanges: Vec<Exchange>,
    pub sent: u64,
    /// While set, a request is given up after a tenth of its timeout, or after this long if that is more.
    pub impatience: Option<std::time::Duration>,
    /// How long the end of a trace waits to see whether the target dies of it.
    pub death_watch: std::time::Duration,
}

/// Why a request was not sent, or its step could not be finished.
pub enum Halt {
    /// Passed over, and never judged.
    Skip(String),
    Fatal(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl Target {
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

    pub fn halt(&self, cause: Unrendered) -> Halt {
        if cause.is_mistake { Halt::Fatal(self.mistake(cause)) } else { Halt::Skip(cause.reason) }
    }

    pub fn mistake(&self, cause: Unrendered) -> Error {
        self.config.file.error(cause.span, cause.reason)
    }
}
