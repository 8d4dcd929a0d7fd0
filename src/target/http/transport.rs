//! The HTTP client: no redirects, no proxies, no silent retries.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::{join, join_all};
use reqwest::{Certificate, Client};
use tokio::runtime::Runtime;

use super::exchange::{Exchange, Failure, Outgoing, Reply};
use crate::config::TargetSettings;
use crate::error::{Error, Result};
use crate::net::{LONGEST_IDLE, direct_client, root_cause, runtime};

pub struct Http {
    client: Client,
    runtime: Runtime,
    certificates: Option<Vec<Certificate>>,
    max_response_bytes: usize,
    /// How many connections the last group used, and when.
    open: (usize, Instant),
}

/// An exchange with the time at which it began, counted from the release of its group.
pub type Timed = (Duration, Exchange);

impl Http {
    pub fn new(target: &TargetSettings, is_https: bool) -> Result<Self> {
        let certificates = match &target.ca_file {
            Some(path) => {
                let found = Certificate::from_pem_bundle(crate::text::read(path)?.as_bytes()).unwrap_or_default();
                if found.is_empty() {
                    return Err(Error::input(format!("{} holds no PEM certificate", path.display())));
                }
                Some(found)
            }
            None => (!is_https).then(Vec::new),
        };
        let client = client(certificates.as_deref())?;
        Ok(Self {
            client,
            runtime: runtime()?,
            certificates,
            max_response_bytes: target.max_response_bytes,
            open: (0, Instant::now()),
        })
    }

    pub fn drop_connections(&mut self) -> Result<()> {
        self.client = client(self.certificates.as_deref())?;
        self.open.0 = 0;
        // The connections close only when their tasks next run.
        self.runtime.block_on(async {
            for _ in 0..3 {
                tokio::task::yield_now().await;
            }
        });
        Ok(())
    }

    pub fn send(&self, request: Outgoing) -> Exchange {
        self.runtime.block_on(self.exchange(request))
    }

    pub fn has_open(&self, connections: usize) -> bool {
        self.open.0 >= connections && self.open.1.elapsed() < LONGEST_IDLE / 2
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
        let mut response = self.client.execute(request).await.map_err(failure)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failure)? {
            if body.len() + chunk.len() > self.max_response_bytes {
                return Err(Failure::TooLarge(self.max_response_bytes));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Reply::new(response.status().as_u16(), std::mem::take(response.headers_mut()), body.into()))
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

fn client(only_trust: Option<&[Certificate]>) -> Result<Client> {
    let builder = direct_client(only_trust.is_none()).tls_certs_merge(only_trust.unwrap_or_default().iter().cloned());
    builder.build().map_err(|cause| Error::unusable(format!("cannot set up HTTP: {}", root_cause(&cause))))
}

fn failure(error: reqwest::Error) -> Failure {
    let cause = root_cause(&error);
    if error.is_connect() { Failure::Unreachable(cause) } else { Failure::Lost(cause) }
}
