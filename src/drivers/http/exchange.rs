//! One request and what came of it.

use std::fmt::{self, Display};
use std::sync::Arc;
use std::time::{Duration, Instant};

use base::text::clip;
use bytes::Bytes;
use reqwest::Method;
use reqwest::header::HeaderMap;
use url::Url;

use super::reply::Reply;
use crate::openapi::XmlReplies;
use crate::secrets::{keep_header, keep_tokens_of, mask, mask_header};
use crate::trace::Transcript;

#[derive(Clone, Debug)]
pub struct Outgoing {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub timeout: Duration,
    /// How long a stream of events is read, since it need never end. By default, nearly as long as the timeout.
    pub listens_for: Option<Duration>,
    /// Whose credentials it carries.
    pub actor: Option<Arc<str>>,
    /// Its operation's place in the document, where that need not be looked up by its path.
    pub operation: Option<usize>,
    /// What the document says of the XML that may come back.
    pub xml: Option<XmlReplies>,
}

impl Outgoing {
    pub fn bare(method: Method, url: Url, timeout: Duration) -> Self {
        let (headers, body) = Default::default();
        Self { method, url, headers, body, timeout, listens_for: None, actor: None, operation: None, xml: None }
    }

    pub fn note_secrets(&self) {
        self.headers.iter().for_each(|(name, value)| keep_header(name.as_str(), value.to_str().unwrap_or_default()));
    }
}

#[derive(Clone, Debug)]
pub enum TransportError {
    /// No connection was made, so the request was not sent.
    Unreachable(String),
    /// One side does not accept the other's certificate, or the server does not speak TLS.
    Tls(String),
    /// The server's HTTP/2 layer has turned the request away, as for headers that are too long.
    Rejected(String),
    TimedOut(Duration),
    /// The connection broke, or what came back was not HTTP.
    Lost(String),
    TooLarge(usize),
}

impl Display for TransportError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unreachable(cause) => write!(out, "no connection ({cause})"),
            Self::Tls(cause) => write!(out, "no TLS connection ({cause})"),
            Self::Rejected(cause) => write!(out, "an error of HTTP/2 ({cause})"),
            Self::TimedOut(limit) => write!(out, "no complete response within {}", humantime::format_duration(*limit)),
            Self::Lost(cause) => write!(out, "no valid response ({cause})"),
            Self::TooLarge(limit) => write!(out, "a response larger than the limit of {limit} bytes"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Exchange {
    pub request: Outgoing,
    pub reply: Result<Arc<Reply>, TransportError>,
    /// No two requests of one worker have the same.
    pub sent_at: Instant,
    pub duration: Duration,
}

const SHOWN_CHARACTERS: usize = 4_000;

/// Masks before it cuts, so that no secret is left half shown.
fn shown(bytes: &[u8], characters: usize) -> String {
    clip(&mask(&String::from_utf8_lossy(&bytes[..bytes.len().min(4 * characters + 16_000)])), characters)
}

impl Exchange {
    pub fn is_success(&self) -> bool {
        self.reply.as_ref().is_ok_and(|reply| reply.is_success())
    }

    pub fn status(&self) -> Option<u16> {
        self.reply.as_ref().ok().map(|reply| reply.status)
    }

    pub fn asks_to_wait(&self) -> bool {
        self.reply.as_ref().is_ok_and(|reply| reply.asks_to_wait())
    }

    /// Whether the connection broke, or was never made.
    pub fn is_cut_off(&self) -> bool {
        matches!(self.reply, Err(TransportError::Lost(_) | TransportError::Unreachable(_)))
    }

    pub fn has_timed_out(&self) -> bool {
        matches!(self.reply, Err(TransportError::TimedOut(_)))
    }

    /// Whether the network or a proxy may be why it got no answer from the service.
    pub fn is_mishap(&self) -> bool {
        self.is_cut_off() || self.has_timed_out() || matches!(self.status(), Some(502 | 504))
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
        let Outgoing { method, url, headers, body, actor, .. } = &self.request;
        Transcript {
            actor: actor.as_deref().map(str::to_owned),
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
            location: self.reply.iter().find_map(|reply| reply.header("location")).map(|it| shown(it.as_bytes(), 500)),
            response: self.reply.as_ref().map_or_else(TransportError::to_string, |reply| text(&reply.bytes)),
            duration_ms: self.duration.as_secs_f64() * 1000.0,
        }
    }
}
