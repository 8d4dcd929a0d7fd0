//! Before and after a trace on a cluster. The members are kept from one trace to the next wherever that is sound.

use std::sync::Arc;

use base::error::{Error, Result};

use super::driver::{ClusterDriver, History};
use super::members::{Members, Outage};
use crate::config::Reset;
use crate::drivers::driver::{Patience, Start};
use crate::drivers::http::unsent_reason::Halt;
use crate::drivers::http::{Handle, Scope};
use crate::trace::cluster::Faults;
use crate::trace::{Failure, Kind};

impl ClusterDriver {
    pub(super) fn begin_trace(&mut self) -> Result<Start> {
        let (config, traces) = (self.config.clone(), self.members.all[0].traces_on_instance);
        let is_worn = config.target.recycle_every.is_some_and(|limit| traces >= limit.get());
        // A request with no answer may take effect after a wipe, while in a namespace it meets only old data.
        let has_strays = self.history.unknown > 0 && config.target.reset.wipes();
        if self.is_spoilt || is_worn || has_strays || traces > 0 && matches!(config.target.reset, Reset::Restart) {
            self.renew()?;
        }
        self.last_words = None;
        let (count, mut tries) = (self.members.all.len(), 0);
        loop {
            let member = tries % count;
            let reason = match self.at_member(member, Handle::set_up) {
                Ok(()) => {
                    self.members.all[0].traces_on_instance += 1;
                    let client = &mut self.members.all[member].client;
                    self.history = History::new(client.trace_state());
                    return Ok(Start {
                        detail: Some(Arc::new(std::mem::take(&mut client.exchanges))),
                        ..Start::default()
                    });
                }
                Err(Halt::Fatal(error)) => return Err(error),
                Err(Halt::Skip(reason)) => reason,
            };
            tries += 1;
            if tries == 3 * count {
                let error =
                    self.members.all[member].service.log.explaining(format!("the cluster cannot be reset: {reason}"));
                return Err(error.fix("check `target.reset` and `target.setup`"));
            }
            let may_land_later = config.target.reset.wipes() && !self.was_declined_by(member)?;
            if may_land_later || self.members.wait_until_serving(config.target.ready_within)?.is_some() {
                self.renew()?;
            }
        }
    }

    fn was_declined_by(&self, member: usize) -> Result<bool> {
        let client = &self.members.all[member].client;
        let scope =
            Scope { reply: client.exchanges.last().and_then(|it| it.reply.clone().ok()), ..client.plain_scope() };
        self.settings.declined.as_ref().map_or(Ok(false), |declined| client.holds(declined, &scope.value()))
    }

    /// Counts the requests that the work sends.
    fn at_member<T>(&mut self, member: usize, work: impl FnOnce(&mut Handle) -> T) -> T {
        let handle = &mut self.members.all[member];
        let before = handle.client.sent;
        handle.client.exchanges.clear();
        let result = work(handle);
        self.other_requests += handle.client.sent - before;
        result
    }

    /// Says whether the members could start on their old ports. A killed process can leave one unusable for a minute.
    fn renew(&mut self) -> Result<bool> {
        (self.is_spoilt, self.history.unknown) = (false, 0);
        let shared = self.shared.clone();
        shared.waits.for_start.time(|| match self.members.renew() {
            Ok(()) => Ok(true),
            Err(error) if shared.stop.is_requested() => Err(error),
            Err(error) => {
                tracing::debug!("{error}");
                self.members = Members::start(&self.config, &self.settings, &shared, self.worker)?;
                Ok(false)
            }
        })
    }

    /// Heals the cluster and cleans up. Gives the failure, if a member has crashed or does not serve again.
    pub(super) fn end_trace(&mut self, patience: Patience) -> Result<Option<Failure>> {
        if self.is_spoilt || self.shared.stop.is_requested() {
            self.is_spoilt = true;
            return Ok(None);
        }
        let mut outage = self.members.crash();
        if outage.is_none() && self.history.is_disturbed() {
            self.members.change_to(Faults::none(self.members.all.len()))?;
            outage = self.members.wait_until_serving(self.ready_within)?;
        }
        if outage.is_none() && self.shared.stop.pause(patience.for_death) {
            outage = self.members.crash();
        }
        match outage {
            Some(_) if self.shared.stop.is_requested() => Ok(None),
            Some(Outage::Unready(member, reason)) => Ok(Some(self.no_recovery(member, &reason))),
            Some(Outage::Crash(member, status)) => {
                self.last_words = Some(self.members.all[member].service.log.tail());
                let message = format!("the member {} died ({status})", self.settings.names[member]);
                Ok(self.renew()?.then(|| Failure::new(Kind::Crash, status, message)))
            }
            None => self.clean_up().map(|()| None),
        }
    }

    fn clean_up(&mut self) -> Result<()> {
        if self.history.has_cut_links && self.history.has_written && !self.members.has_used_proxy() {
            return Err(Error::unusable(
                "no member has called another through the proxy, so a partition would cut nothing",
            )
            .fix("in `target.start`, give each member's peers by their `proxy_port`, `proxy_port2` and so on"));
        }
        let state = self.history.state.clone();
        self.at_member(0, |handle| {
            handle.client.go_on_from(state);
            handle.clean_up()
        })
    }
}
