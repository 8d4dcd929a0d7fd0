//! Campaigns and replays for Rust callers. They run the commands' own code, on the commands' own flags.

mod report;

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use crate::commands::{Caller, fuzz, replay};
use crate::error::{Error, Result};
use crate::search::{Guider, Mutator};
use crate::secrets::mask;
use crate::stop::Stop;
use crate::threads::joined;
pub use report::{Finding, Report};

/// What `tlafuzz fuzz` does. It prints what the command prints, and leaves signals alone.
#[must_use]
pub struct Campaign {
    flags: Flags,
    caller: Caller,
}

impl Campaign {
    /// A campaign by this `tlafuzz.toml`.
    pub fn new(config: impl AsRef<Path>) -> Self {
        Self { flags: Flags::default().with("--config", config.as_ref()), caller: Caller::default() }
    }

    /// Tests the service that runs here, and starts none.
    pub fn base_url(self, url: &str) -> Self {
        Self { flags: self.flags.with("--base-url", url), ..self }
    }

    /// The source of all chance. Without it, each run takes a new one.
    pub fn seed(self, seed: u64) -> Self {
        Self { flags: self.flags.with("--seed", seed.to_string()), ..self }
    }

    /// Stops after this many requests, not counting shrinking.
    pub fn max_requests(self, requests: u64) -> Self {
        Self { flags: self.flags.with("--max-requests", requests.to_string()), ..self }
    }

    /// Stops after this long.
    pub fn time(self, time: Duration) -> Self {
        Self { flags: self.flags.with("--time", time.as_secs_f64().to_string()), ..self }
    }

    /// Any other flags of `tlafuzz fuzz`, such as `["--concurrency", "2"]`.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.flags.0.extend(args.into_iter().map(Into::into));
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
        let args: fuzz::Args = self.flags.with("--out", out).parse()?;
        if !args.campaign.limits.has_budget() {
            return Err(Error::input("this campaign would never end: give it `max_requests` or `time`"));
        }
        on_own_thread(|| fuzz::fuzz(&args, caller)).map(|summary| Report::new(summary, Some(out)))
    }
}

/// What `tlafuzz replay` does. It prints what the command prints, and leaves signals alone.
#[must_use]
pub struct Replay {
    flags: Flags,
}

impl Replay {
    /// A replay by this `tlafuzz.toml`.
    pub fn new(config: impl AsRef<Path>) -> Self {
        Self { flags: Flags::default().with("--config", config.as_ref()) }
    }

    /// Tests the service that runs here, and starts none.
    pub fn base_url(self, url: &str) -> Self {
        Self { flags: self.flags.with("--base-url", url) }
    }

    /// Any other flags of `tlafuzz replay`, such as `["--min-states", "300"]`.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.flags.0.extend(args.into_iter().map(Into::into));
        self
    }

    /// Replays a trace file or a folder of them, and blocks until that is done.
    ///
    /// # Errors
    ///
    /// If there is no trace, a flag, the config or the spec is wrong, or the target or the model cannot be used.
    /// Findings and stale traces are no error.
    pub fn run(self, traces: impl AsRef<Path>) -> Result<Report> {
        let args: replay::Args = self.args([Path::new("--"), traces.as_ref()]).flags.parse()?;
        on_own_thread(|| replay::replay(&args, Stop::default())).map(|summary| Report::new(summary, None))
    }
}

#[derive(Default)]
struct Flags(Vec<OsString>);

impl Flags {
    /// With `=`, so that a value may begin with a dash.
    fn with(mut self, flag: &str, value: impl Into<OsString>) -> Self {
        self.0.push([flag.into(), "=".into(), value.into()].into_iter().collect::<OsString>());
        self
    }

    fn parse<A: clap::Args>(self) -> Result<A> {
        let command = A::augment_args(clap::Command::new("tlafuzz")).no_binary_name(true).args_override_self(true);
        let args = command.try_get_matches_from(self.0).and_then(|matches| A::from_arg_matches(&matches));
        args.map_err(|cause| Error::input(cause.to_string().trim_start_matches("error: ").trim_end()))
    }
}

/// The caller's thread may be in an async runtime, where ours could not run.
fn on_own_thread<T: Send>(run: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let result = std::thread::scope(|scope| joined(scope.spawn(run)));
    result.map_err(|error| error.reworded(mask))
}
