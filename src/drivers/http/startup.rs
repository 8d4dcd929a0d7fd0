//! Bringing the target up: a fresh data folder, the start, and the wait until it answers.

use std::net::TcpStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base::error::{Error, Result};
use reqwest::Method;

use super::base_url::base_url;
use super::exchange::Outgoing;
use super::handle::Handle;
use super::template_scope;
use super::template_scope::Scope;
use super::unsent_reason::Halt;
use crate::drivers::process::choose_ports;
use crate::secrets::keep_for_good;

impl Handle {
    /// Prepares a new data folder, and starts the target on it if the config says how.
    pub fn fresh_instance(&mut self) -> Result<()> {
        self.prepare_data()?;
        self.launch()
    }

    /// Ends the instance, and prepares a new data folder.
    pub fn prepare_data(&mut self) -> Result<()> {
        self.service.discard();
        self.client.sessions.clear();
        let config = self.config.clone();
        let data = self.service.new_data_folder()?;
        self.fixed.set("data_dir", data.path().to_string_lossy());
        self.client.names = Arc::new(self.fixed.clone());
        for (name, content) in &config.target.files {
            let (path, text) = (data.path().join(name), content.text(&self.client.plain_scope().value()));
            let text = text.map_err(|cause| self.client.mistake(cause))?;
            std::fs::create_dir_all(path.with_file_name(""))
                .and_then(|()| std::fs::write(&path, text))
                .map_err(Error::writing(&path))?;
        }
        for (command, saves) in &config.target.prepare {
            let output = self.service.run(command, &self.client.plain_scope())?;
            let scope = self.client.plain_scope().with_output(output);
            let writes = template_scope::writes(saves, &scope.value()).map_err(|cause| self.client.mistake(cause))?;
            template_scope::hide(&writes, keep_for_good);
            self.fixed.apply(&writes);
            self.client.names = Arc::new(self.fixed.clone());
        }
        self.service.adopt(data);
        self.traces_on_instance = 0;
        Ok(())
    }

    /// Starts the target, or starts it again, on the data folder that it has.
    pub fn launch(&mut self) -> Result<()> {
        let config = self.config.clone();
        self.client.sessions.clear();
        if let Some(start) = config.target.start.as_ref()
            && self.starts_target()
        {
            self.client.http.drop_connections();
            self.service.stop();
            self.check_vacant()?;
            self.service.start(start, &self.client.plain_scope())?;
        }
        let patience = if self.starts_target() { config.target.ready_within } else { Duration::from_secs(2) };
        self.wait_until_ready(patience.min(config.target.ready_within))
    }

    /// A server that is there already would be tested in the place of the one that is started.
    fn check_vacant(&mut self) -> Result<()> {
        // What the last instance started may take a moment to go.
        let start = Instant::now();
        while self.is_port_open() && self.is_served()? {
            if start.elapsed() > Duration::from_secs(1) || !self.shared.stop.pause(Duration::from_millis(50)) {
                let error = Error::unusable(format!(
                    "another server answers at {} before the target is started",
                    self.client.base
                ));
                return Err(error.fix("end it, put {{ port }} into `target.base_url`, or test it with --base-url"));
            }
        }
        self.client.http.drop_connections();
        Ok(())
    }

    /// A proxy with nothing behind it holds the port too.
    fn is_served(&mut self) -> Result<bool> {
        if self.config.target.ready.is_some() {
            return Ok(self.probe()?.is_ok());
        }
        let (exchange, _) =
            self.client.http.send(Outgoing::bare(Method::OPTIONS, self.client.base.clone(), Duration::from_secs(2)));
        Ok(exchange.status().is_some_and(|status| !(502..=504).contains(&status)))
    }

    fn is_port_open(&self) -> bool {
        let addresses = self.client.base.socket_addrs(|| None).unwrap_or_default();
        addresses.iter().any(|address| TcpStream::connect_timeout(address, Duration::from_secs(2)).is_ok())
    }

    pub fn wait_until_ready(&mut self, patience: Duration) -> Result<()> {
        let start = Instant::now();
        loop {
            let Err(reason) = self.probe()? else { return Ok(()) };
            if let Some(status) = self.service.exit(Duration::ZERO) {
                return Err(self.service.log.explaining(format!("the target ended before it was ready ({status})")));
            }
            let pause = (start.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(500));
            if start.elapsed() > patience || !self.shared.stop.pause(pause) {
                let fix = match self.starts_target() {
                    true => {
                        "check that `target.start` listens where `target.base_url` points, or raise `target.ready_within`"
                    }
                    false => "start the service, or fix `target.base_url`",
                };
                return Err(self
                    .service
                    .log
                    .explaining(format!("the target at {} does not answer: {reason}", self.client.base))
                    .fix(fix));
            }
        }
    }

    /// Whether the target is up. These requests are not counted.
    pub fn probe(&mut self) -> Result<Result<(), String>> {
        let config = self.config.clone();
        let Some(ready) = &config.target.ready else {
            return Ok(if self.is_port_open() { Ok(()) } else { Err("nothing listens there".to_owned()) });
        };
        let (sent, kept) = (self.client.sent, std::mem::take(&mut self.client.exchanges));
        self.client.is_probing = true;
        let result = self.client.call(ready, &self.client.plain_scope());
        self.client.is_probing = false;
        (self.client.sent, self.client.exchanges) = (sent, kept);
        match result {
            Ok(exchange) => {
                let scope = Scope { reply: exchange.reply.clone().ok(), ..self.client.plain_scope() };
                Ok(if self.client.means_yes(ready, &scope) { Ok(()) } else { Err(exchange.in_a_line()) })
            }
            Err(Halt::Skip(reason)) => Ok(Err(reason)),
            Err(Halt::Fatal(error)) => Err(error),
        }
    }

    /// Waits for a target that someone else runs.
    pub fn wait_for_return(&mut self) -> Result<()> {
        self.client.http.drop_connections();
        self.client.sessions.clear();
        self.wait_until_ready(self.config.target.ready_within)
    }

    /// A killed process can leave its port unusable for a minute.
    pub fn move_to_free_ports(&mut self) -> Result<()> {
        choose_ports(&mut self.fixed)?;
        let scope = Scope { names: Arc::new(self.fixed.clone()), ..Scope::default() };
        self.client.base = base_url(&self.config, &self.shared, &scope)?;
        Ok(())
    }
}
