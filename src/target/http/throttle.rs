//! Sending within the rate limit, and waiting when the target says to.

use std::time::{Duration, SystemTime};

use reqwest::header::RETRY_AFTER;

use super::client::ApiClient;
use super::exchange::{Exchange, Failure, Outgoing, Reply};
use super::unsent_reason::Halt;

const TRIES_WHEN_THROTTLED: u32 = 6;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(120);

impl ApiClient {
    /// Sends within the rate limit. A 429 counts as not sent, so it is tried again after a wait.
    pub fn transmit(&mut self, mut outgoing: Outgoing) -> Result<Exchange, Halt> {
        outgoing.note_secrets();
        for tries in 0..TRIES_WHEN_THROTTLED {
            self.wait_for_slot();
            let exchange = self.http.send(outgoing);
            self.note(&exchange);
            let Some(reply) = exchange.reply.as_ref().ok().filter(|reply| reply.status == 429) else {
                return Ok(exchange);
            };
            let wait = retry_after(reply).unwrap_or(Duration::from_millis(50 << tries));
            if wait > LONGEST_RETRY_AFTER || !self.shared.stop.pause(wait) {
                break;
            }
            outgoing = exchange.request;
        }
        Err(Halt::Skip("the target kept answering 429: set `target.rate`".to_owned()))
    }

    pub fn wait_for_slot(&self) {
        if let Some(spacing) = self.config.target.spacing {
            self.shared.wait_for_slot(spacing);
        }
        self.watcher.iter().for_each(|watcher| watcher.expect_request());
    }

    pub fn note(&mut self, exchange: &Exchange) {
        const KEPT_FOR_A_STEP: usize = 16;
        self.sent += u64::from(!matches!(exchange.reply, Err(Failure::Unreachable(_))));
        self.watcher.iter_mut().for_each(|watcher| watcher.note_duration(exchange.duration));
        if self.exchanges.len() == KEPT_FOR_A_STEP {
            self.exchanges.remove(KEPT_FOR_A_STEP / 2);
        }
        self.exchanges.push(exchange.clone());
    }
}

fn retry_after(reply: &Reply) -> Option<Duration> {
    let text = reply.headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default()),
    }
}
