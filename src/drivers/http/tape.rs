//! Every request of one trace, with those that are not steps. A finding's script is written from it.

use std::sync::Arc;
use std::time::Instant;

use url::Url;

use super::exchange::Exchange;
use super::reply::Reply;
use crate::drivers::record::Detail;

/// Past this, only the start of each large response is kept.
const MOST_BYTES: usize = 2 << 20;
const MOST_EXCHANGES: usize = 4_000;

#[derive(Debug, Default)]
pub struct Tape {
    pub exchanges: Vec<Exchange>,
    pub restarts: Vec<Instant>,
    pub base: Option<Url>,
    /// The value of `ns`.
    pub namespace: String,
    bytes: usize,
}

impl Tape {
    pub fn add(&mut self, exchange: &Exchange) {
        if self.exchanges.len() == MOST_EXCHANGES {
            return;
        }
        let mut exchange = exchange.clone();
        // Parsed JSON takes many times the memory of its text.
        if let Some(reply) = exchange.reply.as_mut().ok().filter(|reply| reply.bytes.len() > 2_000) {
            *reply = Arc::new(Reply::new(reply.status, reply.headers.clone(), reply.bytes.clone()));
            self.bytes += reply.bytes.len();
        }
        if self.bytes > MOST_BYTES {
            exchange.abridge();
        }
        self.exchanges.push(exchange);
    }
}

impl Detail for Tape {}
