//! What all the workers of a run share about the target.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use base::error::{Error, Result};
use base::stop::Stop;
use base::threads::lock;
use url::Url;

use super::http::{Har, TokenServers};
use super::outage::Outage;
use super::pace::Pace;
use super::waits::Waits;
use crate::config::Config;
use crate::openapi::Document;
use crate::secrets::mask;

pub struct SharedTarget {
    /// Replaces the config's `base_url` and `start`.
    pub base_url: Option<String>,
    /// Variables that templates and commands see besides the caller's.
    pub extra_env: Vec<(String, String)>,
    pub log_folder: Option<PathBuf>,
    pub stop: Stop,
    /// Nothing may be started or sent.
    pub is_offline: bool,
    /// It says which media types to ask for.
    pub document: OnceLock<Document>,
    /// Where the first worker found the target.
    pub address: OnceLock<Url>,
    pub waits: Waits,
    pub pace: Pace,
    pub outage: Outage,
    pub token_servers: TokenServers,
    pub har: Option<Arc<Mutex<Har>>>,
    #[cfg(test)]
    pub stand_in: Option<super::http::StandIn>,
    /// Why a worker could not put the target back when it let go of it.
    unrestored: Arc<Mutex<Option<Error>>>,
    next_slot: Mutex<Instant>,
    namespaces: AtomicU64,
}

impl SharedTarget {
    pub fn new(stop: Stop) -> Self {
        Self {
            base_url: None,
            extra_env: Vec::new(),
            log_folder: None,
            waits: Waits::new(stop.clone()),
            pace: Pace::default(),
            outage: Outage::default(),
            token_servers: TokenServers::default(),
            stop,
            is_offline: false,
            har: None,
            #[cfg(test)]
            stand_in: None,
            document: OnceLock::new(),
            address: OnceLock::new(),
            unrestored: Arc::default(),
            next_slot: Mutex::new(Instant::now()),
            // Not from the seed: a second run with one seed must not meet the first one's data.
            namespaces: AtomicU64::new(rand::random()),
        }
    }

    /// For the new version, in a comparison.
    pub fn beside(&self, base_url: Option<String>) -> Self {
        let mut other = Self::new(self.stop.clone());
        (other.base_url, other.log_folder) = (base_url, self.log_folder.as_ref().map(|it| it.join("new")));
        (other.extra_env, other.har, other.unrestored) =
            (self.extra_env.clone(), self.har.clone(), self.unrestored.clone());
        other
    }

    /// Ends every wait once this time has passed.
    pub fn limit_to(&self, time: Duration) {
        self.waits.limit_to(time);
        Instant::now().checked_add(time).into_iter().for_each(|end| self.stop.allow_until(end));
    }

    pub fn note_unrestored(&self, error: Error) {
        lock(&self.unrestored).get_or_insert(error);
    }

    /// For when every worker has let go of the target. Data that is not back outweighs what else went wrong.
    pub fn unless_unrestored<T>(&self, result: Result<T>) -> Result<T> {
        let Some(error) = lock(&self.unrestored).take() else {
            return result.and_then(|value| self.har.iter().try_for_each(|har| lock(har).finish()).map(|()| value));
        };
        result.err().into_iter().for_each(|earlier| tracing::error!("{}", mask(&earlier.to_string())));
        Err(error)
    }

    /// This program, if it is tlafuzz and not a caller of the library.
    pub fn own_binary(&self) -> Option<PathBuf> {
        if self.stop.owns_process() { std::env::current_exe().ok() } else { None }
    }

    pub fn starts_target(&self, config: &Config) -> bool {
        config.target.start.is_some() && self.base_url.is_none()
    }

    /// A letter and eleven letters or digits. No namespace is a prefix of another.
    pub fn fresh_namespace(&self) -> String {
        let mut number = self.namespaces.fetch_add(1, Ordering::Relaxed);
        let digits = (0..11).filter_map(|_| {
            let digit = char::from_digit((number % 36) as u32, 36);
            number /= 36;
            digit
        });
        std::iter::once('t').chain(digits).collect()
    }

    pub fn wait_for_slot(&self, spacing: Duration) {
        let now = Instant::now();
        let slot = {
            let mut next = lock(&self.next_slot);
            let slot = now.max(*next);
            *next = slot + spacing;
            slot
        };
        self.stop.pause(slot - now);
    }
}

impl Drop for SharedTarget {
    /// A command that failed for another reason has not asked.
    fn drop(&mut self) {
        let error = Arc::get_mut(&mut self.unrestored).and_then(|last| lock(last).take());
        error.iter().for_each(|error| tracing::error!("{}", mask(&error.to_string())));
    }
}
