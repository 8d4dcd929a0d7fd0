//! Starting the target: ports, a data folder, preparation, and waiting until it is up.

use std::collections::BTreeSet;
use std::io::{Read, Seek};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::process::Process;
use crate::config::{Command, Template};
use crate::error::{Error, Result};
use crate::secrets::keep_for_good;
use crate::target::handle::{Halt, Target};
use crate::target::http::exchange::Reply;
use crate::target::template_scope::{self, Scope};
use crate::threads::lock;

const LONGEST_COMMAND: Duration = Duration::from_secs(600);

pub struct Instance {
    /// Declared first, so that it dies before its folder is removed.
    pub process: Option<Process>,
    _data: TempDir,
}

/// A free port whose successor is free too, from below the range that outgoing connections use.
pub fn free_port_pair() -> Result<u16> {
    static TAKEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    let is_free = |port: u16| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok();
    let mut candidates = (0..500).map(|_| rand::random_range(5_500..16_000) * 2);
    candidates
        .find(|&port| is_free(port) && is_free(port + 1) && lock(&TAKEN).insert(port))
        .ok_or_else(|| Error::unusable("there is no free port on 127.0.0.1"))
}

impl Target {
    pub fn starts_target(&self) -> bool {
        self.shared.starts_target(&self.config)
    }

    /// Prepares a new data folder, and starts the target on it if the config says how.
    pub fn fresh_instance(&mut self) -> Result<()> {
        self.instance = None;
        let config = self.config.clone();
        let data = TempDir::with_prefix_in("", self.scratch.path()).map_err(Error::writing(self.scratch.path()))?;
        self.fixed.set("data_dir", data.path().to_string_lossy());
        self.names = Arc::new(self.fixed.clone());
        for (name, content) in &config.target.files {
            let (path, text) = (data.path().join(name), content.text(&self.plain_scope().value()));
            let text = text.map_err(|cause| self.mistake(cause))?;
            std::fs::create_dir_all(path.with_file_name(""))
                .and_then(|()| std::fs::write(&path, text))
                .map_err(Error::writing(&path))?;
        }
        for (command, saves) in &config.target.prepare {
            let output = self.run(command, &self.plain_scope())?;
            let mut scope = self.plain_scope();
            scope.reply = Some(Arc::new(Reply::new(0, Default::default(), output.clone().into())));
            ["stdout", "output"]
                .into_iter()
                .for_each(|name| Arc::make_mut(&mut scope.names).set(name, output.as_str()));
            let writes = template_scope::writes(saves, &scope.value()).map_err(|cause| self.mistake(cause))?;
            template_scope::hide(&writes, keep_for_good);
            self.fixed.apply(&writes);
            self.names = Arc::new(self.fixed.clone());
        }
        self.instance = Some(Instance { process: None, _data: data });
        self.traces_on_instance = 0;
        self.launch()
    }

    /// Starts the target, or starts it again, on the data folder that it has.
    pub fn launch(&mut self) -> Result<()> {
        let config = self.config.clone();
        self.sessions.clear();
        if let Some(start) = config.target.start.as_ref().filter(|_| self.starts_target()) {
            self.set_process(None);
            self.http.drop_connections()?;
            let process = self.spawn(start, &self.plain_scope(), None)?;
            self.set_process(Some(process));
        }
        let patience = if self.starts_target() { config.target.ready_within } else { Duration::from_secs(2) };
        self.wait_until_ready(patience.min(config.target.ready_within))
    }

    fn set_process(&mut self, process: Option<Process>) {
        if let Some(instance) = &mut self.instance {
            instance.process = process;
        }
    }

    /// How the started target ended, if it has or does so within `patience`.
    pub fn exit(&mut self, patience: Duration) -> Option<ExitStatus> {
        self.instance.as_mut()?.process.as_mut()?.exit(patience)
    }

    pub fn wait_until_ready(&mut self, patience: Duration) -> Result<()> {
        let start = Instant::now();
        loop {
            let Err(reason) = self.probe()? else { return Ok(()) };
            if let Some(status) = self.exit(Duration::ZERO) {
                return Err(self.with_log(format!("the target ended before it was ready ({status})")));
            }
            let pause = (start.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(500));
            if start.elapsed() > patience || !self.shared.stop.pause(pause) {
                let mend = match self.starts_target() {
                    true => {
                        "check that `target.start` listens where `target.base_url` points, or raise `target.ready_within`"
                    }
                    false => "start the service, or mend `target.base_url`",
                };
                return Err(self.with_log(format!("the target at {} does not answer: {reason}", self.base)).mend(mend));
            }
        }
    }

    /// Whether the target is up. These requests are not counted.
    fn probe(&mut self) -> Result<Result<(), String>> {
        let config = self.config.clone();
        let Some(ready) = &config.target.ready else {
            let addresses = self.base.socket_addrs(|| None).unwrap_or_default();
            let is_open =
                addresses.iter().any(|address| TcpStream::connect_timeout(address, Duration::from_secs(2)).is_ok());
            return Ok(if is_open { Ok(()) } else { Err("nothing listens there".to_owned()) });
        };
        let (sent, kept) = (self.sent, std::mem::take(&mut self.exchanges));
        let result = self.call(ready, &self.plain_scope());
        (self.sent, self.exchanges) = (sent, kept);
        match result {
            Ok(exchange) => {
                let scope = Scope { reply: exchange.reply.clone().ok(), ..self.plain_scope() };
                Ok(if self.means_yes(ready, &scope) { Ok(()) } else { Err(exchange.in_a_line()) })
            }
            Err(Halt::Skip(reason)) => Ok(Err(reason)),
            Err(Halt::Fatal(error)) => Err(error),
        }
    }

    pub fn with_log(&self, message: String) -> Error {
        match self.log.tail() {
            tail if tail.is_empty() => Error::unusable(message),
            tail => Error::unusable(format!("{message}\nIt last wrote:\n{tail}")),
        }
    }

    /// Runs a command to its end, and gives what it printed.
    pub fn run(&self, command: &Command, scope: &Scope) -> Result<String> {
        let unwritable = Error::writing(std::path::Path::new("a temporary file"));
        let mut output = tempfile::tempfile().map_err(&unwritable)?;
        let mut process = self.spawn(command, scope, Some(output.try_clone().map_err(&unwritable)?.into()))?;
        let status = process.exit(LONGEST_COMMAND);
        let mut bytes = Vec::new();
        output.rewind().and_then(|()| output.take(1 << 20).read_to_end(&mut bytes)).map_err(&unwritable)?;
        let printed = String::from_utf8_lossy(&bytes).trim().to_owned();
        let ending = match status {
            Some(status) if status.success() => return Ok(printed),
            Some(status) => status.to_string(),
            None => "it did not end".to_owned(),
        };
        let place = self.config.file.error(command.span.clone(), format!("this command failed ({ending})"));
        Err(self.with_log(format!("{place}\n{printed}").trim_end().to_owned()))
    }

    fn spawn(&self, command: &Command, scope: &Scope, stdout: Option<Stdio>) -> Result<Process> {
        let scope = scope.value();
        let text = |template: &Template| template.text(&scope).map_err(|cause| self.mistake(cause));
        let words = command.words.iter().map(text).collect::<Result<Vec<_>>>()?;
        let mut process = std::process::Command::new(&words[0]);
        process.args(&words[1..]).current_dir(&self.config.file.folder).envs(self.shared.extra_env.iter().cloned());
        for (name, value) in &self.config.target.env {
            match text(value) {
                // It may need what this very preparation, or a later one, saves.
                Err(_) if self.instance.is_none() => {}
                value => _ = process.env(name, value?),
            }
        }
        let started = self.log.pipe().and_then(|log| {
            process.stdout(stdout.map_or_else(|| log.try_clone().map(Stdio::from), Ok)?).stderr(log);
            Process::spawn(process)
        });
        started.map_err(|cause| {
            let place = self.config.file.error(command.span.clone(), format!("cannot run `{}`: {cause}", words[0]));
            Error::unusable(place).mend("install the program, or give its path from the config's folder")
        })
    }
}
