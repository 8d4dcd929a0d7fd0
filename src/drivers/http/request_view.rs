//! `request`: what an actor's templates see of the request that they sign.

use std::time::{SystemTime, UNIX_EPOCH};

use minijinja::Value;
use reqwest::header::HeaderMap;
use url::Position;

use super::exchange::Outgoing;

/// The moment and the nonce, which all headers of one request share.
pub struct Stamp {
    now: SystemTime,
    nonce: String,
}

impl Stamp {
    pub fn new() -> Self {
        Self { now: SystemTime::now(), nonce: uuid::Builder::from_random_bytes(rand::random()).into_uuid().to_string() }
    }

    /// `added` has the actor's headers so far. The request's own win.
    pub fn view(&self, Outgoing { method, url, headers, body, .. }: &Outgoing, added: &HeaderMap) -> Value {
        let headers = added.iter().chain(headers);
        let headers = headers.map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value.as_bytes())));
        Value::from_pairs([
            ("method", method.as_str().into()),
            ("url", url.as_str().into()),
            ("host", url[Position::BeforeHost..Position::AfterPort].into()),
            ("path", url.path().into()),
            ("query", url.query().unwrap_or_default().into()),
            ("target", url[Position::BeforePath..Position::AfterQuery].into()),
            ("headers", Value::from_pairs(headers)),
            ("body", str::from_utf8(body).map_or_else(|_| Value::from_bytes(body.to_vec()), Value::from)),
            ("time", self.now.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs().into()),
            ("timestamp", humantime::format_rfc3339_seconds(self.now).to_string().into()),
            ("date", httpdate::fmt_http_date(self.now).into()),
            ("nonce", self.nonce.as_str().into()),
        ])
    }
}
