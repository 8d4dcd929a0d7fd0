//! Before and after a trace: reset, setup and cleanup.

use std::sync::Arc;

use base::error::{Error, Result};
use minijinja::Value;

use super::saved_states::Rewind;
use crate::config::{Config, Reset};
use crate::drivers::driver::Patience;
use crate::drivers::http::client::ApiClient;
use crate::drivers::http::exchange::Exchange;
use crate::drivers::http::handle::Handle;
use crate::drivers::http::spare::Spare;
use crate::drivers::http::template_scope::Names;
use crate::drivers::http::unsent_reason::Halt;
use crate::drivers::process::{Service, choose_ports};
use crate::drivers::shared::SharedTarget;
use crate::drivers::template_env::{environment, hide_environment};
use crate::trace::Failure;

/// How a trace began.
pub struct Prelude {
    /// The target died after the last trace's final response.
    pub late_crash: Option<Failure>,
    pub exchanges: Vec<Exchange>,
}

impl Handle {
    /// Reaches the target, after starting it if the config says how. `name` is that of its log.
    pub fn open(config: Arc<Config>, shared: Arc<SharedTarget>, name: String) -> Result<Self> {
        let mut fixed = Names::default();
        if config.target.start.is_some() {
            choose_ports(&mut fixed)?;
        }
        let mut target = Self::unstarted(config, shared, name, fixed)?;
        target.renew()?;
        Ok(target)
    }

    /// `fixed` has the ports, if there are any.
    pub fn unstarted(config: Arc<Config>, shared: Arc<SharedTarget>, name: String, mut fixed: Names) -> Result<Self> {
        fixed.set("env", environment(&shared.extra_env));
        fixed.set("tlafuzz", std::env::current_exe().unwrap_or_else(|_| "tlafuzz".into()).to_string_lossy());
        fixed.set("ns", shared.fresh_namespace());
        let client = ApiClient::new(config.clone(), shared.clone(), Arc::new(fixed.clone()))?;
        hide_environment(&config, client.base.as_str());
        shared.address.get_or_init(|| client.base.clone());
        let (service, rewind) = (Service::new(config.clone(), shared.clone(), &name), Rewind::default());
        Ok(Self {
            config,
            shared,
            client,
            service,
            fixed,
            rewind,
            traces_on_instance: 0,
            spare: Spare::Unstarted(name),
        })
    }

    /// Puts the target in its initial state, bringing it back first if it has gone.
    pub fn begin(&mut self, patience: Patience) -> Result<Prelude> {
        const TRIES: u32 = 4;
        let (mut late_crash, mut tries) = (None, 0);
        loop {
            self.client.exchanges.clear();
            self.client.short_timeout = None;
            let result = self.shared.clone().waits.for_reset.time(|| self.reset_and_set_up());
            self.client.short_timeout = patience.short_timeout;
            let reason = match result {
                Ok(()) => return Ok(Prelude { late_crash, exchanges: std::mem::take(&mut self.client.exchanges) }),
                Err(Halt::Fatal(error)) => return Err(error),
                Err(Halt::Skip(reason)) if self.shared.waits.await_turn() => reason,
                // The run ends while the target asks it to wait, so no step will go out.
                Err(Halt::Skip(_)) => return Ok(Prelude { late_crash, exchanges: Vec::new() }),
            };
            tries += 1;
            if tries == TRIES {
                return Err(self
                    .service
                    .log
                    .explaining(format!("the target cannot be reset: {reason}"))
                    .fix("check `target.reset` and `target.setup`"));
            }
            if self.starts_target() {
                let crash = self.service.exit_after_broken_connection().map(Failure::crash);
                let is_mishap =
                    crash.is_none() && tries == 1 && self.client.exchanges.last().is_some_and(Exchange::is_cut_off);
                late_crash = late_crash.or(crash);
                if !is_mishap {
                    self.renew()?;
                }
            } else {
                self.wait_for_return()?;
            }
        }
    }

    fn reset_and_set_up(&mut self) -> Result<(), Halt> {
        let config = self.config.clone();
        let is_worn = config.target.recycle_every.is_some_and(|limit| self.traces_on_instance >= limit.get());
        if matches!(config.target.reset, Reset::Restart) && !self.starts_target() {
            return Err(Error::input("a target given with --base-url cannot be reset by restarting it")
                .fix("set `target.reset`")
                .into());
        }
        if self.starts_target()
            && (is_worn || matches!(config.target.reset, Reset::Restart) && self.traces_on_instance > 0)
        {
            self.shared.clone().waits.for_start.time(|| self.next_instance())?;
        }
        self.traces_on_instance += 1;
        self.back_to_base()?;
        self.set_up()
    }

    /// Begins a trace on a target that is up: a new namespace, the reset if it is a request or a command, and the setup.
    pub fn set_up(&mut self) -> Result<(), Halt> {
        let config = self.config.clone();
        self.forget_trace();
        self.client.recorded = Default::default();
        match &config.target.reset {
            Reset::Request(request) => self.client.require(request)?,
            Reset::Command(command) => {
                self.service.run(command, &self.client.plain_scope())?;
                self.client.sessions.clear();
            }
            Reset::None | Reset::Restart | Reset::Namespace | Reset::Database(_) | Reset::Checkpoint => {}
        }
        config.target.setup.iter().try_for_each(|request| self.client.require(request))
    }

    fn forget_trace(&mut self) {
        let mut names = self.fixed.clone();
        names.set("ns", self.shared.fresh_namespace());
        for table in &self.config.tables {
            if names.get(&table.into()).is_none() {
                names.set(table, Value::from_object(Names::default()));
            }
        }
        // A login that reads a value of the last trace was for that trace's user.
        let is_lasting = |name: &String| name != "ns" && self.fixed.get(&name.into()).is_some();
        // One whose cookies a step has changed may have lapsed, and the new ones may hold that trace's state.
        let jars = std::mem::take(&mut self.client.jars);
        self.client.sessions.retain(|name, session| {
            jars.get(name).is_none_or(|jar| session.cookies.is_within(jar))
                && self
                    .config
                    .actors
                    .get(name)
                    .is_some_and(|actor| !actor.login_every_trace && actor.login_reads.iter().all(is_lasting))
        });
        self.client.sessions.values().for_each(|session| session.carry_into(&mut names));
        self.client.names = Arc::new(names);
        self.client.jars = self.client.sessions.iter().map(|(name, it)| (name.clone(), it.cookies.clone())).collect();
        self.client.refused_logins.clear();
    }

    /// Cleans up after a trace. Gives the crash, if the target has died unnoticed.
    pub fn finish(&mut self, patience: Patience) -> Result<Option<Failure>> {
        if let Some(status) = self.service.exit(patience.for_death) {
            self.renew()?;
            return Ok(Some(Failure::crash(status)));
        }
        self.clean_up().map(|()| None)
    }

    /// What a cleanup would remove may never have been made, so its failure is no failure.
    pub fn clean_up(&mut self) -> Result<()> {
        for request in &self.config.clone().target.cleanup {
            if let Err(Halt::Fatal(error)) = self.client.require(request) {
                return Err(error);
            }
        }
        Ok(())
    }
}
