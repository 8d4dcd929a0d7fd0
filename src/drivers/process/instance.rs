//! The instance of the service that a worker runs: its process, its data folder and its commands.

use std::io::{Read, Seek};
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use base::error::{Error, Result};
use base::temp_folder::TempFolder;
use tempfile::TempDir;

use super::child::{DYING_TIME, Process};
use super::log::TargetLog;
use super::program;
use crate::config::{Command, Config, Template};
use crate::drivers::http::Scope;
use crate::drivers::shared::SharedTarget;

const LONGEST_COMMAND: Duration = Duration::from_secs(600);

pub struct Service {
    config: Arc<Config>,
    shared: Arc<SharedTarget>,
    /// Declared before the folders, so that it dies before they are removed.
    process: Option<Process>,
    /// The data folder of an instance that has been prepared.
    data: Option<TempDir>,
    /// Holds the data folders, once there is one.
    scratch: Option<TempFolder>,
    pub log: TargetLog,
    /// It has not ended on SIGTERM before, so it is not given long again.
    is_deaf: bool,
    /// How many broken connections it has outlived.
    survived: u32,
}

impl Service {
    pub fn new(config: Arc<Config>, shared: Arc<SharedTarget>, name: &str) -> Self {
        let log = TargetLog::new(shared.log_folder.as_ref().map(|folder| folder.join(format!("target-{name}.log"))));
        Self { log, ..Self::unlogged(config, shared) }
    }

    pub fn unlogged(config: Arc<Config>, shared: Arc<SharedTarget>) -> Self {
        let log = TargetLog::new(None);
        Self { config, shared, process: None, data: None, scratch: None, log, is_deaf: false, survived: 0 }
    }

    /// Ends the instance, and removes its data folder.
    pub fn discard(&mut self) {
        self.stop();
        self.data = None;
    }

    pub fn new_data_folder(&mut self) -> Result<TempDir> {
        let scratch = self.scratch.take().map_or_else(TempFolder::new, Ok)?;
        let parent = self.scratch.insert(scratch).path();
        TempDir::with_prefix_in("", parent).map_err(Error::writing(parent))
    }

    pub fn adopt(&mut self, prepared: TempDir) {
        self.data = Some(prepared);
    }

    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.grace /= if self.is_deaf { 30 } else { 1 };
            self.is_deaf |= !process.terminate();
        }
    }

    pub fn start(&mut self, command: &Command, scope: &Scope) -> Result<()> {
        self.process = Some(self.spawn(command, scope, None)?);
        Ok(())
    }

    pub fn process(&self) -> Option<&Process> {
        self.process.as_ref()
    }

    /// How the started target ended, if it has or does so within `patience`.
    pub fn exit(&mut self, patience: Duration) -> Option<ExitStatus> {
        self.process.as_mut()?.exit(patience)
    }

    /// Where connections keep breaking and the service lives on, a death is left for the trace's end to notice.
    pub fn exit_after_broken_connection(&mut self) -> Option<ExitStatus> {
        let status = self.exit(if self.survived < 3 { DYING_TIME } else { DYING_TIME / 20 });
        self.survived = if status.is_some() { 0 } else { self.survived.saturating_add(1) };
        status
    }

    /// Runs a command, and gives what it printed. A request to stop the run ends it.
    pub fn run(&self, command: &Command, scope: &Scope) -> Result<String> {
        self.run_unless(command, scope, || self.shared.stop.is_requested())
    }

    /// For a command that puts data back, which a run that is stopping needs too.
    pub fn run_to_the_end(&self, command: &Command, scope: &Scope) -> Result<String> {
        self.run_unless(command, scope, || false)
    }

    fn run_unless(&self, command: &Command, scope: &Scope, is_stopped: impl Fn() -> bool) -> Result<String> {
        let unwritable = Error::writing(std::path::Path::new("a temporary file"));
        let mut output = tempfile::tempfile().map_err(&unwritable)?;
        let mut process = self.spawn(command, scope, Some(output.try_clone().map_err(&unwritable)?.into()))?;
        let (start, mut status) = (Instant::now(), None);
        while status.is_none() && start.elapsed() < LONGEST_COMMAND && !is_stopped() {
            status = process.exit(Duration::from_millis(50));
        }
        let mut bytes = Vec::new();
        output.rewind().and_then(|()| output.take(1 << 20).read_to_end(&mut bytes)).map_err(&unwritable)?;
        let printed = String::from_utf8_lossy(&bytes).trim().to_owned();
        let ending = match status {
            Some(status) if status.success() => return Ok(printed),
            Some(status) => status.to_string(),
            None if is_stopped() => "it was interrupted".to_owned(),
            None => "it did not end".to_owned(),
        };
        let place = self.config.file.error(command.span.clone(), format!("this command failed ({ending})"));
        Err(self.log.explaining(format!("{place}\n{printed}").trim_end().to_owned()))
    }

    fn spawn(&self, command: &Command, scope: &Scope, stdout: Option<Stdio>) -> Result<Process> {
        let scope = scope.value();
        let text = |template: &Template| {
            template.text(&scope).map_err(|cause| self.config.file.error(cause.span, cause.reason))
        };
        program::run(&self.config, &self.shared, command, &text, |mut process| {
            for (name, value) in &self.config.target.env {
                match text(value) {
                    // It may need what this very preparation, or a later one, saves.
                    Err(_) if self.data.is_none() => {}
                    value => _ = process.env(name, value?),
                }
            }
            Ok(self.log.pipe().and_then(|(log, reader)| {
                process.stdout(stdout.map_or_else(|| log.try_clone().map(Stdio::from), Ok)?);
                process.stdin(Stdio::null()).stderr(log);
                Process::spawn(process, reader)
            }))
        })
    }
}
