//! What differs between the engines' processes.

use std::time::Duration;

use base::error::Result;
use base::stop::Stop;

use super::process::Process;
use crate::engine::interface::Outline;
use crate::syntax::sources::Sources;

pub trait Launcher {
    /// Starts a process, and has it load the spec.
    fn start(&self, sources: &Sources, limits: &Limits) -> Result<(Process, Outline)>;

    /// The cause of a failed evaluation, as users are to read it.
    fn tidy(&self, said: String, _sources: &Sources) -> String {
        said
    }

    /// What to do about one, if there is more to say than for any engine.
    fn fix(&self) -> Option<String> {
        None
    }
}

pub struct Limits {
    /// How long one call may take in one state.
    pub patience: Duration,
    pub stop: Stop,
}

impl Limits {
    pub fn new(stop: Stop) -> Self {
        Self { patience: Duration::from_secs(60), stop }
    }
}
