//! One request and what came of it.

use std::fmt::{self, Display};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use minijinja::Value;
use reqwest::Method;
use reqwest::header::HeaderMap;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::secrets::{keep_header, keep_tokens_of, mask, mask_header};
use crate::text::clip;
use crate::trace::Json;

#[derive(Clone, Debug)]
pub struct Outgoing {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub timeout: Duration,
}

impl Outgoing {
    pub fn bare(method: Method, url: Url, timeout: Duration) -> Self {
        Self { method, url, headers: HeaderMap::new(), body: Bytes::new(), timeout }
    }

    pub fn note_secrets(&self) {
        self.headers.iter().for_each(|(name, value)| keep_header(name.as_str(), value.to_str().unwrap_or_default()));
    }
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub bytes: Bytes,
    body: OnceLock<Value>,
    json: OnceLock<Json>,
}

impl Reply {
    pub fn new(status: u16, headers: HeaderMap, bytes: Bytes) -> Self {
        Self { status, headers, bytes, body: OnceLock::new(), json: OnceLock::new() }
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// The JSON, or else the text. Parsed only if someone asks.
    pub fn body(&self) -> &Value {
        self.body.get_or_init(|| parse_body(&self.bytes))
    }

    /// Null for a body that is not JSON.
    pub fn json(&self) -> &Json {
        self.json.get_or_init(|| serde_json::from_slice(&self.bytes).unwrap_or_default())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn why_not_json(&self) -> Option<String> {
        let cause = serde_json::from_slice::<serde_json::Value>(&self.bytes).err()?.to_string();
        Some(match cause.starts_with("recursion limit") {
            true => "the body is nested deeper than the limit of 127 levels".to_owned(),
            false => format!("the body is not JSON ({cause})"),
        })
    }
}

pub fn parse_body(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes).into())
}

#[derive(Clone, Debug)]
pub enum Failure {
    /// No connection was made, so the request was not sent.
    Unreachable(String),
    TimedOut(Duration),
    /// The connection broke, or what came back was not HTTP.
    Lost(String),
    TooLarge(usize),
}

impl Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unreachable(cause) => write!(out, "no connection ({cause})"),
            Self::TimedOut(limit) => write!(out, "no whole response within {}", humantime::format_duration(*limit)),
            Self::Lost(cause) => write!(out, "no valid response ({cause})"),
            Self::TooLarge(limit) => write!(out, "a response larger than the limit of {limit} bytes"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Exchange {
    pub request: Outgoing,
    pub reply: Result<Arc<Reply>, Failure>,
    pub duration: Duration,
}

/// An exchange as it is shown and stored.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Transcript {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: String,
    pub status: Option<u16>,
    /// The response's body, or what happened in its place.
    pub response: String,
    pub duration_ms: f64,
}

const SHOWN_CHARACTERS: usize = 4_000;

/// Masks before it cuts, so that no secret is left half shown.
fn shown(bytes: &[u8], characters: usize) -> String {
    clip(&mask(&String::from_utf8_lossy(&bytes[..bytes.len().min(4 * characters + 16_000)])), characters)
}

impl Exchange {
    pub fn status(&self) -> Option<u16> {
        self.reply.as_ref().ok().map(|reply| reply.status)
    }

    /// Whether the connection broke, or was never made.
    pub fn is_cut_off(&self) -> bool {
        matches!(self.reply, Err(Failure::Lost(_) | Failure::Unreachable(_)))
    }

    /// Lets go of all of a large response but what is ever shown, so that a trace's memory does not grow with them.
    pub fn abridge(&mut self) {
        const KEPT_BYTES: usize = 8 * SHOWN_CHARACTERS;
        if let Some(reply) = self.reply.as_mut().ok().filter(|reply| reply.bytes.len() > KEPT_BYTES) {
            let start = Bytes::copy_from_slice(&reply.bytes[..KEPT_BYTES]);
            *reply = Arc::new(Reply::new(reply.status, reply.headers.clone(), start));
        }
    }

    /// `POST /path gave 500: …`, for messages.
    pub fn in_a_line(&self) -> String {
        let result = match &self.reply {
            Ok(reply) if reply.bytes.is_empty() => reply.status.to_string(),
            Ok(reply) => format!("{}: {}", reply.status, shown(&reply.bytes, 200).trim()),
            Err(failure) => failure.to_string(),
        };
        format!("{} {} gave {result}", self.request.method, mask(self.request.url.path()))
    }

    pub fn transcript(&self) -> Transcript {
        self.reply.iter().for_each(|reply| keep_tokens_of(&String::from_utf8_lossy(&reply.bytes)));
        let text = |bytes: &[u8]| shown(bytes, SHOWN_CHARACTERS);
        let Outgoing { method, url, headers, body, .. } = &self.request;
        Transcript {
            method: method.to_string(),
            url: mask(url.as_str()),
            headers: headers
                .iter()
                .map(|(name, value)| {
                    (name.to_string(), mask_header(name.as_str(), &String::from_utf8_lossy(value.as_bytes())))
                })
                .collect(),
            body: text(body),
            status: self.status(),
            response: self.reply.as_ref().map_or_else(Failure::to_string, |reply| text(&reply.bytes)),
            duration_ms: self.duration.as_secs_f64() * 1000.0,
        }
    }
}

impl Transcript {
    pub fn curl(&self) -> String {
        // A NUL byte is all that a shell cannot quote.
        let quote = |text: &str| shlex::try_quote(&text.replace('\0', "")).unwrap_or_default().into_owned();
        let mut line = format!("curl -g -X {} {}", quote(&self.method), quote(&self.url));
        for (name, value) in &self.headers {
            line += &format!(" -H {}", quote(&format!("{name}: {value}")));
        }
        if !self.body.is_empty() {
            line += &format!(" --data-raw {}", quote(&self.body));
        }
        line
    }
}
