//! A response, and its body as text and as JSON.

use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use base::text::count;
use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use minijinja::Value;
use reqwest::Version;
use reqwest::header::HeaderMap;

use crate::api::{Page, Usage, id_of};
use crate::openapi::XmlReplies;
use crate::trace::Json;

/// A parsed value takes a hundred bytes or more, however short it is written.
const MOST_VALUES: usize = 2_000_000;
pub const LARGE_BYTES: usize = 1 << 17;

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub bytes: Bytes,
    pub version: Version,
    pub xml: Option<XmlReplies>,
    body: OnceLock<Value>,
    json: OnceLock<Json>,
}

impl Reply {
    pub fn new(status: u16, headers: HeaderMap, bytes: Bytes) -> Self {
        Self {
            status,
            headers,
            bytes,
            version: Version::HTTP_11,
            xml: None,
            body: OnceLock::new(),
            json: OnceLock::new(),
        }
    }

    /// Text that declares its charset, or has a byte-order mark, becomes plain UTF-8.
    pub fn received(status: u16, headers: HeaderMap, bytes: Bytes) -> Self {
        let reply = Self::new(status, headers, bytes);
        let charset =
            reply.media().and_then(|media| Encoding::for_label(media.get_param(mime::CHARSET)?.as_str().as_bytes()));
        match charset.filter(|charset| *charset != UTF_8).or(Encoding::for_bom(&reply.bytes).map(|(marked, _)| marked))
        {
            Some(charset) => Self { bytes: charset.decode(&reply.bytes).0.into_owned().into(), ..reply },
            None => reply,
        }
    }

    fn media(&self) -> Option<mime::Mime> {
        self.header("content-type")?.parse().ok()
    }

    /// Whether it is a web page. Some frameworks call any text HTML.
    pub fn is_page(&self) -> bool {
        self.bytes.trim_ascii_start().starts_with(b"<")
            && self.media().is_some_and(|media| media.subtype() == mime::HTML)
    }

    /// Such a body is taken as text.
    pub fn has_too_many_values(&self) -> bool {
        let is_nested = matches!(self.bytes.trim_ascii_start(), [b'[' | b'{', ..]);
        let mut marks = self.bytes.iter().filter(|byte| matches!(byte, b',' | b':' | b'[' | b'{'));
        self.bytes.len() > MOST_VALUES && is_nested && marks.nth(MOST_VALUES).is_some()
    }

    /// How long the target asks us to stay away. A date is by its own clock, which may differ from ours.
    pub fn retry_after(&self) -> Option<Duration> {
        let text = self.header("retry-after")?.trim();
        let now = self.header("date").and_then(|it| httpdate::parse_http_date(it).ok()).unwrap_or_else(SystemTime::now);
        match text.parse() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => Some(httpdate::parse_http_date(text).ok()?.duration_since(now).unwrap_or_default()),
        }
    }

    /// Whether it says that the request was not handled, and is to be sent again later.
    pub fn asks_to_wait(&self) -> bool {
        self.status == 429 || self.status == 503 && self.retry_after().is_some()
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// The JSON, or else the text. Parsed only if someone asks.
    pub fn body(&self) -> &Value {
        self.body.get_or_init(|| {
            if self.has_too_many_values() {
                String::from_utf8_lossy(&self.bytes).into()
            } else {
                parse_body(&self.bytes)
            }
        })
    }

    /// Null for a body that is neither JSON, nor XML that the document has a schema for.
    pub fn json(&self) -> &Json {
        self.json.get_or_init(|| {
            if self.has_too_many_values() {
                return Json::Null;
            }
            let xml = || self.xml.as_ref()?.read(self.status, self.header("content-type")?, &self.bytes);
            let mut json = serde_json::from_slice(&self.bytes).ok().or_else(xml).unwrap_or_default();
            if self.bytes.len() > LARGE_BYTES {
                drop_bulky_fields(&mut json);
            }
            json
        })
    }

    pub fn page(&self, usage: &Usage) -> Page<'_> {
        Page::new(self.json(), &self.headers, usage)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn why_not_json(&self) -> Option<String> {
        if self.has_too_many_values() {
            return Some(format!("the body has more than the limit of {} values", count(MOST_VALUES as u64)));
        }
        let cause = serde_json::from_slice::<serde_json::Value>(&self.bytes).err()?.to_string();
        Some(match cause.starts_with("recursion limit") {
            true => "the body is nested deeper than the limit of 127 levels".to_owned(),
            false => format!("the body is not JSON ({cause})"),
        })
    }
}

/// An entity's fields are copied and kept throughout its trace, so a huge one, such as its history, is left out. No
/// request of ours has written so much. Gives how many values are left.
fn drop_bulky_fields(value: &mut Json) -> usize {
    const MOST_IN_A_FIELD: usize = 10_000;
    match value {
        Json::Array(items) => 1 + items.iter_mut().map(drop_bulky_fields).sum::<usize>(),
        Json::Object(fields) => {
            let (is_entity, mut left) = (id_of(fields).is_some(), 1);
            fields.retain(|_, field| {
                let size = drop_bulky_fields(field);
                let is_kept = !is_entity || size <= MOST_IN_A_FIELD;
                left += if is_kept { size } else { 0 };
                is_kept
            });
            left
        }
        _ => 1,
    }
}

pub fn parse_body(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_retry_date_goes_by_the_servers_clock() {
        let headers = [("date", "Mon, 01 Jan 2001 00:00:00 GMT"), ("retry-after", "Mon, 01 Jan 2001 00:00:07 GMT")];
        let headers = headers.into_iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        assert_eq!(Reply::new(429, headers.collect(), Bytes::new()).retry_after(), Some(Duration::from_secs(7)));
    }
}
