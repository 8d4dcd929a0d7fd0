//! The builders of a campaign and of a replay.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use base::error::{Error, Result};
use base::stop::Stop;
use base::threads::joined;

use super::report::Report;
use crate::commands::{Caller, fuzz, replay};
use crate::search::{Guider, Mutator};
use crate::secrets::mask;

/// What `tlafuzz fuzz` does. It prints what the command prints, and leaves signals alone.
#[must_use]
pub struct Campaign {
    options: fuzz::Options,
    flags: Vec<OsString>,
    caller: Caller,
}

impl Campaign {
    /// A campaign by this `tlafuzz.toml`.
    pub fn new(config: impl AsRef<Path>) -> Self {
        let mut options = fuzz::Options::default();
        options.config.config = Some(config.as_ref().to_owned());
        Self { options, flags: Vec::new(), caller: Caller::default() }
    }

    /// Tests the service that runs here, and starts none.
    pub fn base_url(mut self, url: &str) -> Self {
        self.options.campaign.setup.base_url = Some(url.to_owned());
        self
    }

    /// The random seed. Without it, each run takes a new one.
    pub fn seed(mut self, seed: u64) -> Self {
        self.options.campaign.seed = Some(seed);
        self
    }

    /// Stops after this many requests, not counting shrinking.
    pub fn max_requests(mut self, requests: u64) -> Self {
        self.options.campaign.limits.max_requests = Some(requests);
        self
    }

    /// Stops after this long.
    pub fn time(mut self, time: Duration) -> Self {
        self.options.campaign.limits.time = Some(time);
        self
    }

    /// Any other flags of `tlafuzz fuzz`, such as `["--concurrency", "2"]`.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.flags.extend(args.into_iter().map(Into::into));
        self
    }

    /// Scores traces with this guider, in place of the one that `--guider` names.
    pub fn guider(mut self, guider: impl Guider + 'static) -> Self {
        self.caller.guider = Some(Box::new(guider));
        self
    }

    /// Adds a mutator to the built-in ones. Each is as likely to be chosen as any other.
    pub fn mutator(mut self, mutator: impl Mutator + 'static) -> Self {
        self.caller.mutators.push(Box::new(mutator));
        self
    }

    /// Runs the campaign into the folder `out`, and blocks until it ends.
    ///
    /// # Errors
    ///
    /// If no limit is set, a flag, the config or the spec is wrong, `out` holds an earlier campaign, or the target or
    /// the model cannot be used. Findings are no error.
    pub fn run(self, out: impl AsRef<Path>) -> Result<Report> {
        let (out, caller) = (out.as_ref(), self.caller);
        let mut options = with_flags(self.options, self.flags)?;
        options.campaign.out = Some(out.to_owned());
        if !options.campaign.limits.has_budget() {
            return Err(Error::input("this campaign would never end: give it `max_requests` or `time`"));
        }
        on_own_thread(|| fuzz::fuzz(&options, caller)).map(|summary| Report::new(summary, Some(out)))
    }
}

/// What `tlafuzz replay` does. It prints what the command prints, and leaves signals alone.
#[must_use]
pub struct Replay {
    options: replay::Options,
    flags: Vec<OsString>,
}

impl Replay {
    /// A replay by this `tlafuzz.toml`.
    pub fn new(config: impl AsRef<Path>) -> Self {
        let mut options = replay::Options::default();
        options.config.config = Some(config.as_ref().to_owned());
        Self { options, flags: Vec::new() }
    }

    /// Tests the service that runs here, and starts none.
    pub fn base_url(mut self, url: &str) -> Self {
        self.options.setup.base_url = Some(url.to_owned());
        self
    }

    /// Any other flags of `tlafuzz replay`, such as `["--min-states", "300"]`.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.flags.extend(args.into_iter().map(Into::into));
        self
    }

    /// Replays a trace file or a folder of them, and blocks until that is done.
    ///
    /// # Errors
    ///
    /// If there is no trace, a flag, the config or the spec is wrong, or the target or the model cannot be used.
    /// Findings and stale traces are no error.
    pub fn run(self, traces: impl AsRef<Path>) -> Result<Report> {
        let mut options = with_flags(self.options, self.flags)?;
        options.paths.push(traces.as_ref().to_owned());
        on_own_thread(|| replay::replay(&options, Stop::default())).map(|summary| Report::new(summary, None))
    }
}

/// The caller's thread may be in an async runtime, where ours could not run.
fn on_own_thread<T: Send>(run: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let result = std::thread::scope(|scope| joined(scope.spawn(run)));
    result.map_err(|error| error.reworded(mask))
}

/// Only what `args` was given goes through the command line's parser.
fn with_flags<T: clap::Args>(mut options: T, flags: Vec<OsString>) -> Result<T> {
    if !flags.is_empty() {
        let command = T::augment_args_for_update(clap::Command::new("tlafuzz"));
        let matches = command.no_binary_name(true).args_override_self(true).try_get_matches_from(flags);
        let updated = matches.and_then(|matches| options.update_from_arg_matches(&matches));
        updated.map_err(|cause| Error::input(cause.to_string().trim_start_matches("error: ").trim_end()))?;
    }
    Ok(options)
}
