//! Sending within the rate limit, and waiting when the target says to.

use std::time::Duration;

use base::threads::lock;

use super::client::ApiClient;
use super::exchange::{Exchange, Outgoing, TransportError};
use super::unsent_reason::Halt;

const TRIES_WHEN_THROTTLED: u32 = 6;

/// Readies a request to be sent once more.
type Renew<'a> = &'a dyn Fn(&ApiClient, Outgoing) -> Result<Outgoing, Halt>;

impl ApiClient {
    /// Sends within the rate limit. What asks for a wait counts as not sent, and is tried again after it.
    pub fn transmit(&mut self, outgoing: Outgoing) -> Result<Exchange, Halt> {
        self.transmit_with(outgoing, &|_, same| Ok(same))
    }

    pub fn transmit_with(&mut self, mut outgoing: Outgoing, renew: Renew) -> Result<Exchange, Halt> {
        for tries in 1..=TRIES_WHEN_THROTTLED {
            self.wait_for_slot()?;
            let exchange = self.send_once(if tries == 1 { outgoing } else { renew(self, outgoing)? }, renew)?;
            // A 503 that never clears is the operation's own. One from a member of a cluster may yet take effect.
            let is_last = tries == TRIES_WHEN_THROTTLED || self.config.cluster.is_some();
            if !exchange.asks_to_wait() || is_last && exchange.status() == Some(503) {
                return Ok(exchange);
            }
            self.hold_off(&exchange, Duration::from_millis(25 << tries))?;
            outgoing = exchange.request;
        }
        Err(Halt::Skip("the target kept answering 429: set `target.rate`".to_owned()))
    }

    /// Only a read is sent again, if it went into a connection that the server had closed.
    fn send_once(&mut self, outgoing: Outgoing, renew: Renew) -> Result<Exchange, Halt> {
        outgoing.note_secrets();
        let (exchange, was_stale) = self.shared.pace.in_turn(|| {
            let (exchange, was_stale) = self.shared.waits.for_response.time(|| self.http.send(outgoing));
            let (latency, is_overloaded) = (exchange.duration, matches!(exchange.status(), Some(429 | 503)));
            ((exchange, was_stale), latency, is_overloaded)
        });
        self.note(&exchange);
        if self.check_transport(&exchange)? || was_stale && exchange.request.method.is_safe() {
            return self.send_once(renew(self, exchange.request)?, renew);
        }
        Ok(exchange)
    }

    /// `usual` is for a response that does not say how long. While the target starts, the wait for it has its own pace.
    pub fn hold_off(&self, exchange: &Exchange, usual: Duration) -> Result<(), Halt> {
        let Ok(reply) = &exchange.reply else { return Ok(()) };
        if self.is_probing {
            return Err(Halt::Skip(exchange.in_a_line()));
        }
        Ok(self.shared.waits.hold_off(reply.status, reply.retry_after().unwrap_or(usual))?)
    }

    pub fn wait_for_slot(&self) -> Result<(), Halt> {
        if !self.shared.waits.await_turn() {
            return Err(Halt::Skip("the run ended while the target asked it to wait".to_owned()));
        }
        if let Some(spacing) = self.config.target.spacing {
            self.shared.wait_for_slot(spacing);
        }
        self.watcher.iter().for_each(|watcher| watcher.expect_request());
        Ok(())
    }

    pub fn note(&mut self, exchange: &Exchange) {
        const KEPT_FOR_A_STEP: usize = 16;
        if !exchange.request.method.is_safe() && exchange.reply.as_ref().is_ok_and(|reply| reply.is_success()) {
            // It may have made the user that a login lacked.
            self.refused_logins.clear();
        }
        self.sent += u64::from(!matches!(exchange.reply, Err(TransportError::Unreachable(_) | TransportError::Tls(_))));
        self.shared.har.iter().for_each(|har| lock(har).add(exchange));
        self.watcher.iter_mut().for_each(|watcher| watcher.note_duration(exchange.duration));
        if !self.is_probing {
            self.recorded.add(exchange);
        }
        if self.exchanges.len() == KEPT_FOR_A_STEP {
            self.exchanges.remove(KEPT_FOR_A_STEP / 2);
        }
        self.exchanges.push(exchange.clone());
    }
}
