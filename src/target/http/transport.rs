//! The HTTP client: no redirects, no proxies, no silent retries.
//!
//! A server may close a kept-alive connection without a word, just as a request goes into it. A write cannot then be
//! sent again, since it may have taken effect. So once that has happened, writes get connections of their own until
//! reads have shown that reuse is safe.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use futures_util::future::{join, join_all};
use reqwest::{Client, ClientBuilder};
use rustls::pki_types::CertificateDer;
use tokio::runtime::Runtime;
use tower::util::MapRequestLayer;

use super::exchange::{Exchange, Failure, Outgoing};
use super::reply::Reply;
use crate::config::TargetSettings;
use crate::error::{Error, Result};
use crate::net::{LONGEST_IDLE, client_trusting, direct_client, root_cause, runtime};
use crate::tls::{is_tls_error, pem};

/// How many reuses in a row must go well after the first that did not. It doubles with each later one.
const PROBATION: u32 = 64;

pub struct Http {
    pooled: Client,
    /// Keeps no connection.
    single_use: Client,
    runtime: Runtime,
    /// `None` for the system's.
    certificates: Option<Vec<CertificateDer<'static>>>,
    /// How many connections `pooled` has begun.
    connects: Arc<AtomicU64>,
    /// How many reuses must still go well, and how many did not.
    probation: (u32, u32),
    max_response_bytes: usize,
    /// How many connections the last group used, and when.
    open: (usize, Instant),
}

/// An exchange with the time at which it began, counted from the release of its group.
pub type Timed = (Duration, Exchange);

impl Http {
    pub fn new(target: &TargetSettings, is_https: bool) -> Result<Self> {
        let certificates = target.ca_file.as_deref().map(pem).transpose()?.or((!is_https).then(Vec::new));
        let connects = Arc::default();
        Ok(Self {
            pooled: pooled(certificates.as_deref(), &connects)?,
            single_use: built(builder(certificates.as_deref())?.pool_max_idle_per_host(0))?,
            runtime: runtime()?,
            certificates,
            connects,
            probation: (0, 0),
            max_response_bytes: target.max_response_bytes,
            open: (0, Instant::now()),
        })
    }

    pub fn drop_connections(&mut self) -> Result<()> {
        self.pooled = pooled(self.certificates.as_deref(), &self.connects)?;
        self.open.0 = 0;
        // The connections close only when their tasks next run.
        self.runtime.block_on(async {
            for _ in 0..3 {
                tokio::task::yield_now().await;
            }
        });
        Ok(())
    }

    /// Also says whether the request was lost in a connection that had been kept alive.
    pub fn send(&mut self, request: Outgoing) -> Result<(Exchange, bool)> {
        let (is_pooled, connects) = (self.may_pool(&request), self.connects.load(Ordering::Relaxed));
        let exchange = self.runtime.block_on(async {
            notice_closed_connections().await;
            self.exchange(request).await
        });
        let was_reused = is_pooled && connects == self.connects.load(Ordering::Relaxed);
        let was_stale = was_reused && matches!(exchange.reply, Err(Failure::Lost(_)));
        self.probation.0 = self.probation.0.saturating_sub(was_reused.into());
        self.learn_from(&exchange, was_stale)?;
        Ok((exchange, was_stale))
    }

    fn may_pool(&self, request: &Outgoing) -> bool {
        self.probation.0 == 0 || request.method.is_safe()
    }

    /// Many servers close the connection after a 5xx.
    pub fn learn_from(&mut self, exchange: &Exchange, was_stale: bool) -> Result<()> {
        if was_stale {
            self.probation = (PROBATION << self.probation.1.min(10), self.probation.1 + 1);
        }
        if was_stale || exchange.status() >= Some(500) { self.drop_connections() } else { Ok(()) }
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
        self.runtime.block_on(notice_closed_connections());
        let (count, release, http) = (requests.len(), Instant::now(), &*self);
        let flights = join_all(requests.into_iter().map(async |(delay, request)| {
            wait_until(release + delay).await;
            let start = release.elapsed();
            let exchange = http.exchange(request).await;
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

    async fn exchange(&self, request: Outgoing) -> Exchange {
        let start = Instant::now();
        let reply = tokio::time::timeout(request.timeout, self.receive(&request)).await;
        let reply = reply.unwrap_or(Err(Failure::TimedOut(request.timeout))).map(Arc::new);
        Exchange { request, reply, duration: start.elapsed() }
    }

    async fn receive(&self, outgoing: &Outgoing) -> Result<Reply, Failure> {
        let mut request = reqwest::Request::new(outgoing.method.clone(), outgoing.url.clone());
        *request.headers_mut() = outgoing.headers.clone();
        if !outgoing.body.is_empty() {
            *request.body_mut() = Some(outgoing.body.clone().into());
        } else if matches!(outgoing.method.as_str(), "POST" | "PUT" | "PATCH") {
            // Some servers answer 411 without it.
            request.headers_mut().insert(reqwest::header::CONTENT_LENGTH, 0.into());
        }
        let client = if self.may_pool(outgoing) { &self.pooled } else { &self.single_use };
        let mut response = client.execute(request).await.map_err(failure)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failure)? {
            if body.len() + chunk.len() > self.max_response_bytes {
                return Err(Failure::TooLarge(self.max_response_bytes));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Reply::received(response.status().as_u16(), std::mem::take(response.headers_mut()), body.into()))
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

/// Nothing runs between requests, so the connections' tasks need a turn to see what the server has done meanwhile.
async fn notice_closed_connections() {
    tokio::task::yield_now().await;
    tokio::task::yield_now().await;
}

fn builder(only_trust: Option<&[CertificateDer<'static>]>) -> Result<ClientBuilder> {
    only_trust.map_or_else(|| Ok(direct_client(true)), |certificates| client_trusting(certificates.to_vec()))
}

fn built(builder: ClientBuilder) -> Result<Client> {
    builder.build().map_err(|cause| Error::unusable(format!("cannot set up HTTP: {}", root_cause(&cause))))
}

fn pooled(only_trust: Option<&[CertificateDer<'static>]>, connects: &Arc<AtomicU64>) -> Result<Client> {
    let connects = connects.clone();
    let counting = MapRequestLayer::new(move |address| {
        connects.fetch_add(1, Ordering::Relaxed);
        address
    });
    built(builder(only_trust)?.connector_layer(counting))
}

fn failure(error: reqwest::Error) -> Failure {
    let cause = root_cause(&error);
    match error.is_connect() {
        true if is_tls_error(&error) => Failure::Tls(cause),
        true => Failure::Unreachable(cause),
        false => Failure::Lost(cause),
    }
}
