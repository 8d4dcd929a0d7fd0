//! The HTTP client: no redirects, no proxies, no silent retries.
//!
//! A server may close a kept-alive connection without a word, just as a request goes into it. A write cannot then be
//! sent again, since it may have taken effect. So once that has happened, writes get connections of their own until
//! reads have shown that reuse is safe.

use std::cell::RefCell;
use std::collections::HashSet;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base::error::Result;
use futures_util::future::{join, join_all};
use itertools::Itertools;
use tokio::runtime::Runtime;
use url::{Origin, Url};

use super::client_tls::ClientTls;
use super::connection::{Connection, Endpoint, Unanswered, greets_in_http2};
use super::exchange::{Exchange, Outgoing, TransportError};
use super::reply::Reply;
use crate::config::{Config, HttpVersion};
use crate::net::{LONGEST_IDLE, runtime};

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
    pub tls: ClientTls,
    version: HttpVersion,
    /// The origins that have turned out to speak only HTTP/2, without TLS.
    http2_origins: Vec<Origin>,
    /// Where a response has come from.
    answered: RefCell<HashSet<Endpoint>>,
    /// How many reuses must still go well, and how many did not.
    probation: (u32, u32),
    max_response_bytes: usize,
    /// How many responses in a row were not quick.
    slow: u32,
    /// Where the connections of the last group led, and when.
    open: (Vec<Endpoint>, Instant),
    #[cfg(test)]
    stand_in: Option<StandIn>,
}

/// A service in memory, which answers in the place of the network.
#[cfg(test)]
pub type StandIn = Arc<dyn Fn(Outgoing) -> futures_util::future::BoxFuture<'static, Reply> + Send + Sync>;

/// An exchange with the time at which it began, counted from the release of its group.
pub type Timed = (Duration, Exchange);

impl Http {
    pub fn new(config: &Config, is_https: bool) -> Result<Self> {
        Ok(Self {
            idle: RefCell::default(),
            runtime: runtime()?,
            tls: ClientTls::new(config, is_https)?,
            version: config.target.http,
            http2_origins: Vec::new(),
            answered: RefCell::default(),
            probation: (0, 0),
            slow: 0,
            max_response_bytes: config.target.max_response_bytes,
            open: (Vec::new(), Instant::now()),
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
        self.open.0.clear();
    }

    fn endpoint(&self, request: &Outgoing) -> Endpoint {
        Endpoint::new(&request.url, self.tls.of(request.actor.as_deref()))
    }

    /// Whether any request like this one, to its origin and with its certificate, has got a response.
    pub fn has_answered(&self, request: &Outgoing) -> bool {
        self.answered.borrow().contains(&self.endpoint(request))
    }

    pub fn speaks_http2(&self, url: &Url, patience: Duration) -> bool {
        self.runtime.block_on(async { tokio::time::timeout(patience, greets_in_http2(url)).await.unwrap_or(false) })
    }

    /// False if it was used already.
    pub fn use_http2_for(&mut self, url: &Url) -> bool {
        let is_new = !self.http2_origins.contains(&url.origin());
        self.http2_origins.extend(is_new.then(|| url.origin()));
        is_new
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
        let (mut idle, identity) = (self.idle.borrow_mut(), self.tls.of(request.actor.as_deref()));
        let take = || {
            idle.iter()
                .rposition(|it| self.may_pool(request) && it.endpoint.is(&request.url, identity))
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
    pub fn has_open<'a>(&self, group: impl Iterator<Item = &'a Outgoing>) -> bool {
        let is_open = |(endpoint, count)| self.open.0.iter().filter(|it| **it == endpoint).count() >= count;
        let is_recent = self.open.1.elapsed() < LONGEST_IDLE / 2;
        self.probation.0 > 0 || is_recent && group.map(|it| self.endpoint(it)).counts().into_iter().all(is_open)
    }

    /// Sends each request after its delay, and calls `meanwhile` after its own.
    pub fn send_together(
        &mut self,
        requests: Vec<(Duration, Outgoing)>,
        meanwhile: Option<(Duration, impl FnOnce())>,
    ) -> Vec<Timed> {
        let endpoints = requests.iter().map(|(_, request)| self.endpoint(request)).collect();
        if requests.len() > 1 {
            // On a busy machine, the server that the first request wakes would take the core before the second is sent.
            // The scheduler lets a thread that has just slept keep it.
            std::thread::sleep(Duration::from_micros(200));
        }
        let (release, http) = (Instant::now(), &*self);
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
        self.open = (endpoints, Instant::now());
        timed
    }

    async fn exchange(&self, request: Outgoing, kept: Option<Connection>, spin: Duration) -> Exchange {
        let start = Instant::now();
        let receive = async {
            #[cfg(test)]
            if let Some(service) = &self.stand_in {
                self.answered.borrow_mut().insert(self.endpoint(&request));
                return Ok(Arc::new(service(request.clone()).await));
            }
            if let Some(mut connection) = kept {
                match connection.send(&request, self.max_response_bytes, spin).await {
                    // HTTP/2 says when a request was not looked at, as it is when a server retires the connection.
                    Err(Unanswered::Unprocessed(_)) => {}
                    reply => return self.keep(connection, &request, reply),
                }
            }
            let is_http2 = self.version == HttpVersion::Two || self.http2_origins.contains(&request.url.origin());
            let identity = self.tls.of(request.actor.as_deref());
            let mut connection = Box::pin(Connection::open(&request.url, identity, is_http2)).await?;
            let reply = Box::pin(connection.send(&request, self.max_response_bytes, spin)).await;
            if reply.is_ok() {
                self.answered.borrow_mut().insert(connection.endpoint.clone());
            }
            self.keep(connection, &request, reply)
        };
        let reply = tokio::time::timeout(request.timeout, pin!(receive))
            .await
            .unwrap_or(Err(TransportError::TimedOut(request.timeout)));
        Exchange { request, reply, sent_at: start, duration: start.elapsed() }
    }

    fn keep(
        &self,
        connection: Connection,
        request: &Outgoing,
        reply: Result<Reply, Unanswered>,
    ) -> Result<Arc<Reply>, TransportError> {
        let reply = reply?;
        self.idle.borrow_mut().extend(self.may_pool(request).then_some(connection));
        Ok(Arc::new(reply))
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
