//! The HTTP client: no redirects, no proxies, no silent retries.
//!
//! A server may close a kept-alive connection without a word, just as a request goes into it. A write cannot then be
//! sent again, since it may have taken effect. So once that has happened, writes get connections of their own until
//! reads have shown that reuse is safe.

use std::cell::RefCell;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base::error::Result;
use futures_util::future::{join, join_all};
use rustls::ClientConfig;
use tokio::runtime::Runtime;

use super::connection::Connection;
use super::exchange::{Exchange, Outgoing, TransportError};
use crate::config::TargetSettings;
use crate::net::{LONGEST_IDLE, runtime};
use crate::tls::{Check, pem, trusting};

/// How many reuses in a row must go well after the first that did not. It doubles with each later one.
const PROBATION: u32 = 64;
/// To fall asleep and be woken can take longer than a quick server does, so a response is waited for awake this long.
const QUICK: Duration = Duration::from_micros(100);
/// Where that was in vain, it is tried again after so many requests.
const QUICK_RETRY: u32 = 16;

pub struct Http {
    /// Declared before the runtime that they are registered with.
    idle: RefCell<Vec<Connection>>,
    runtime: Runtime,
    tls: Arc<ClientConfig>,
    /// How many reuses must still go well, and how many did not.
    probation: (u32, u32),
    max_response_bytes: usize,
    /// How many responses in a row were not quick.
    slow: u32,
    /// How many connections the last group used, and when.
    open: (usize, Instant),
    #[cfg(test)]
    stand_in: Option<StandIn>,
}

/// A service in memory, which answers in the place of the network.
#[cfg(test)]
pub type StandIn = Arc<dyn Fn(Outgoing) -> futures_util::future::BoxFuture<'static, super::reply::Reply> + Send + Sync>;

/// An exchange with the time at which it began, counted from the release of its group.
pub type Timed = (Duration, Exchange);

impl Http {
    pub fn new(target: &TargetSettings, is_https: bool) -> Result<Self> {
        let trusted = match &target.ca_file {
            Some(path) => pem(path)?,
            None if is_https => rustls_native_certs::load_native_certs().certs,
            None => Vec::new(),
        };
        let mut tls = trusting(trusted, Check::IssuerAndName)?.with_no_client_auth();
        tls.alpn_protocols = vec![b"http/1.1".into()];
        Ok(Self {
            idle: RefCell::default(),
            runtime: runtime()?,
            tls: Arc::new(tls),
            probation: (0, 0),
            slow: 0,
            max_response_bytes: target.max_response_bytes,
            open: (0, Instant::now()),
            #[cfg(test)]
            stand_in: None,
        })
    }

    #[cfg(test)]
    pub fn with_stand_in(self, stand_in: Option<StandIn>) -> Self {
        Self { stand_in, ..self }
    }

    pub fn drop_connections(&mut self) {
        self.idle.get_mut().clear();
        self.open.0 = 0;
    }

    /// Also says whether the request was lost in a connection that had been kept alive.
    pub fn send(&mut self, request: Outgoing) -> (Exchange, bool) {
        let kept = self.kept_for(&request);
        let was_reused = kept.is_some();
        let spin = if self.slow < 2 || self.slow.is_multiple_of(QUICK_RETRY) { QUICK } else { Duration::ZERO };
        let exchange = self.runtime.block_on(pin!(self.exchange(request, kept, spin)));
        self.slow = if exchange.duration < QUICK { 0 } else { self.slow.wrapping_add(1) };
        let was_stale = was_reused && matches!(exchange.reply, Err(TransportError::Lost(_)));
        self.probation.0 = self.probation.0.saturating_sub(was_reused.into());
        self.learn_from(&exchange, was_stale);
        (exchange, was_stale)
    }

    fn kept_for(&self, request: &Outgoing) -> Option<Connection> {
        let mut idle = self.idle.borrow_mut();
        let take = || {
            idle.iter()
                .rposition(|it| self.may_pool(request) && it.leads_to(&request.url))
                .map(|place| idle.remove(place))
        };
        std::iter::from_fn(take).find(Connection::is_usable)
    }

    fn may_pool(&self, request: &Outgoing) -> bool {
        self.probation.0 == 0 || request.method.is_safe()
    }

    /// Many servers close the connection after a 5xx.
    pub fn learn_from(&mut self, exchange: &Exchange, was_stale: bool) {
        if was_stale {
            self.probation = (PROBATION << self.probation.1.min(10), self.probation.1 + 1);
        }
        if was_stale || exchange.status() >= Some(500) {
            self.drop_connections();
        }
    }

    /// Whether a group would gain nothing from connections that are opened for it.
    pub fn has_open(&self, connections: usize) -> bool {
        self.probation.0 > 0 || self.open.0 >= connections && self.open.1.elapsed() < LONGEST_IDLE / 2
    }

    /// Sends each request after its delay, and calls `meanwhile` after its own.
    pub fn send_together(
        &mut self,
        requests: Vec<(Duration, Outgoing)>,
        meanwhile: Option<(Duration, impl FnOnce())>,
    ) -> Vec<Timed> {
        let (count, release, http) = (requests.len(), Instant::now(), &*self);
        let flights = join_all(requests.into_iter().map(async |(delay, request)| {
            wait_until(release + delay).await;
            let start = release.elapsed();
            let kept = http.kept_for(&request);
            let exchange = http.exchange(request, kept, Duration::ZERO).await;
            // Measured anew, so that the span surely holds the whole exchange.
            (start, Exchange { duration: release.elapsed() - start, ..exchange })
        }));
        let interruption = async {
            if let Some((delay, act)) = meanwhile {
                // Lets the requests that are due go out first.
                tokio::task::yield_now().await;
                wait_until(release + delay).await;
                act();
            }
        };
        let (timed, ()) = self.runtime.block_on(join(flights, interruption));
        self.open = (count, Instant::now());
        timed
    }

    async fn exchange(&self, request: Outgoing, kept: Option<Connection>, spin: Duration) -> Exchange {
        let start = Instant::now();
        let receive = async {
            #[cfg(test)]
            if let Some(service) = &self.stand_in {
                return Ok(Arc::new(service(request.clone()).await));
            }
            let mut connection = match kept {
                Some(connection) => connection,
                None => Box::pin(Connection::open(&request.url, &self.tls)).await?,
            };
            let reply = connection.send(&request, self.max_response_bytes, spin).await?;
            self.idle.borrow_mut().extend(self.may_pool(&request).then_some(connection));
            Ok(Arc::new(reply))
        };
        let reply = tokio::time::timeout(request.timeout, pin!(receive))
            .await
            .unwrap_or(Err(TransportError::TimedOut(request.timeout)));
        Exchange { request, reply, duration: start.elapsed() }
    }
}

/// The timer is good to a millisecond, and offsets are finer than that.
async fn wait_until(moment: Instant) {
    const TIMER_SLACK: Duration = Duration::from_millis(2);
    while let Some(left) = moment.checked_duration_since(Instant::now()) {
        match left.checked_sub(TIMER_SLACK) {
            Some(long) => tokio::time::sleep(long).await,
            None => tokio::task::yield_now().await,
        }
    }
}
