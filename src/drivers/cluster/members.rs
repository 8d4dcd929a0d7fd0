//! The processes of a cluster, and the faults that are done to them.

use std::net::{Ipv4Addr, SocketAddr};
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base::error::{Error, Result};
use minijinja::Value;

use super::caller;
use super::proxy::{Proxy, Route};
use crate::config::{ClusterSettings, Config, PORT_NAMES};
use crate::drivers::http::{Handle, Names};
use crate::drivers::process::Process;
use crate::drivers::process::ports::free_port_pair;
use crate::drivers::shared::SharedTarget;
use crate::trace::cluster::{Faults, Status};

/// A probe that is stuck behind a lost leader is given up after this long at first, and sent again.
const FIRST_PROBE: Duration = Duration::from_millis(100);

const HEAD_START: Duration = Duration::from_millis(20);

pub struct Members {
    settings: Arc<ClusterSettings>,
    pub all: Vec<Handle>,
    pub faults: Faults,
    /// The longest that they have taken to serve, after a start or a fault.
    pub slowest_recovery: Duration,
    routes: Vec<Route>,
    /// `None` only while it is replaced.
    proxy: Option<Proxy>,
}

/// Why members do not serve.
pub enum Outage {
    /// One has ended by itself.
    Crash(usize, ExitStatus),
    /// With what the last probe of it gave.
    Unready(usize, String),
}

impl Members {
    /// Starts them on free ports, and waits until all serve.
    pub fn start(
        config: &Arc<Config>,
        settings: &Arc<ClusterSettings>,
        shared: &Arc<SharedTarget>,
        worker: usize,
    ) -> Result<Self> {
        let (mut routes, mut own_names) = (Vec::new(), Vec::new());
        for (member, name) in settings.names.iter().enumerate() {
            let mut names = Names::default();
            names.set("name", &**name);
            for (own, advertised) in PORT_NAMES {
                let port = free_port_pair()?;
                let (host, front) = settings.proxy_host.map_or((Ipv4Addr::LOCALHOST, port + 1), |host| (host, port));
                names.set(own, port);
                names.set(advertised, front);
                routes.push(Route {
                    member,
                    advertised: (host, front).into(),
                    real: SocketAddr::from((Ipv4Addr::LOCALHOST, port)),
                });
            }
            own_names.push(names);
        }
        let list = Value::from_iter(own_names.iter().cloned().map(Value::from_object));
        let mut all = Vec::new();
        for (name, own) in settings.names.iter().zip(&own_names) {
            let mut names = Names::default();
            names.set("member", &**name);
            names.set("members", list.clone());
            for port in PORT_NAMES.into_iter().flat_map(<[&str; 2]>::from) {
                names.set(port, own.get(&port.into()));
            }
            all.push(Handle::unstarted(config.clone(), shared.clone(), format!("{worker}-{name}"), names)?);
        }
        let mut members = Self {
            settings: settings.clone(),
            faults: Faults::none(all.len()),
            all,
            routes,
            slowest_recovery: Duration::ZERO,
            proxy: None,
        };
        members.renew()?;
        Ok(members)
    }

    /// Starts them all again, on fresh data.
    pub fn renew(&mut self) -> Result<()> {
        self.kill_all();
        self.proxy = None;
        (self.proxy, self.faults) = (Some(Proxy::start(&self.routes)?), Faults::none(self.all.len()));
        self.all.iter_mut().try_for_each(Handle::prepare_data)?;
        (0..self.all.len()).try_for_each(|member| self.launch(member))?;
        let patience = self.all[0].config.target.ready_within;
        let (member, problem) = match self.wait_until_serving(patience)? {
            None => return Ok(()),
            Some(Outage::Crash(member, status)) => (member, format!("ended before it was ready ({status})")),
            Some(Outage::Unready(member, reason)) => (member, format!("does not answer: {reason}")),
        };
        let error =
            self.all[member].service.log.explaining(format!("the member {} {problem}", self.settings.names[member]));
        Err(error.fix("check that it listens on {{ port }}, and calls the others at their proxy ports. Or raise `target.ready_within`"))
    }

    fn launch(&mut self, member: usize) -> Result<()> {
        let (handle, config) = (&mut self.all[member], self.settings.clone());
        let usual = handle.config.clone();
        let command = config.starts[member].as_ref().or(usual.target.start.as_ref());
        let command = command.ok_or_else(|| Error::input("a member has no start command"))?;
        handle.service.stop();
        handle.service.start(command, &handle.client.plain_scope())
    }

    fn kill_all(&self) {
        self.all.iter().filter_map(|it| it.service.process()).for_each(Process::kill);
    }

    /// Puts these faults in force, and no others.
    ///
    /// The proxy keeps what is sent to a paused member until a moment after it has resumed. So it answers the clients
    /// that have waited by what it knew before, as it would now and then if the order were left to chance.
    pub fn change_to(&mut self, faults: Faults) -> Result<()> {
        let mut has_resumed = false;
        for member in 0..self.all.len() {
            let process = self.all[member].service.process();
            match (self.faults.status(member), faults.status(member)) {
                (Status::Running | Status::Paused, Status::Killed) => process.into_iter().for_each(Process::kill),
                (Status::Running, Status::Paused) => process.into_iter().for_each(Process::pause),
                (Status::Paused, Status::Running) => {
                    process.into_iter().for_each(Process::resume);
                    has_resumed = true;
                }
                (Status::Killed, Status::Running) => self.launch(member)?,
                _ => {}
            }
        }
        if has_resumed {
            std::thread::sleep(HEAD_START);
        }
        self.faults = faults;
        let links = if caller::IS_SUPPORTED { faults.with_paused_unreachable() } else { faults };
        let groups = self.all.iter().map(|it| it.service.process().map_or(0, Process::group));
        self.proxy.iter().for_each(|proxy| proxy.set(links, groups.clone().collect()));
        Ok(())
    }

    pub fn has_used_proxy(&self) -> bool {
        self.proxy.as_ref().is_some_and(Proxy::was_used)
    }

    /// A member that has ended by itself.
    pub fn crash(&mut self) -> Option<Outage> {
        let mut alive =
            self.all.iter_mut().enumerate().filter(|(member, _)| self.faults.status(*member) != Status::Killed);
        alive.find_map(|(member, it)| Some(Outage::Crash(member, it.service.exit(Duration::ZERO)?)))
    }

    /// Waits until the members that should serve have all passed `ready`, one right after another.
    pub fn wait_until_serving(&mut self, patience: Duration) -> Result<Option<Outage>> {
        let start = Instant::now();
        loop {
            let longest = (start.elapsed() / 2).max(FIRST_PROBE);
            let outage = match self.crash() {
                None => self.first_unready(longest)?,
                crash => return Ok(crash),
            };
            if outage.is_none() {
                self.slowest_recovery = self.slowest_recovery.max(start.elapsed());
            }
            let pause = (start.elapsed() / 20).clamp(Duration::from_millis(5), Duration::from_millis(200));
            if outage.is_none() || start.elapsed() > patience || !self.all[0].shared.stop.pause(pause) {
                return Ok(outage);
            }
        }
    }

    fn first_unready(&mut self, longest: Duration) -> Result<Option<Outage>> {
        for (member, handle) in self.all.iter_mut().enumerate().filter(|(member, _)| self.faults.should_serve(*member))
        {
            handle.client.longest_wait = Some(longest);
            let probed = handle.probe();
            handle.client.longest_wait = None;
            if let Err(reason) = probed? {
                return Ok(Some(Outage::Unready(member, reason)));
            }
        }
        Ok(None)
    }
}

impl Drop for Members {
    /// Their data goes with them, and a member that has lost its peers may be slow to end by itself.
    fn drop(&mut self) {
        self.kill_all();
    }
}
