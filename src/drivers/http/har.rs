//! Writes every request and response as HAR 1.2, with secrets masked.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use base::error::{Error, Result};
use reqwest::header::HeaderMap;
use serde_json::json;

use super::exchange::Exchange;
use crate::secrets::{keep_tokens_of, mask, mask_header};
use crate::trace::Json;

/// A value is known for a secret only once it has been saved or sent, a few requests after the reply that had it.
const HELD_BACK: usize = 16;
const ENDING: &[u8] = b"\n]}}\n";

/// The file is whole after each entry, so a killed run leaves one that opens.
pub struct Har {
    path: PathBuf,
    file: File,
    held: VecDeque<(SystemTime, Exchange)>,
    has_entries: bool,
    failure: Option<io::Error>,
}

impl Har {
    pub fn create(path: &Path) -> Result<Self> {
        let creator = json!({"name": "tlafuzz", "version": env!("CARGO_PKG_VERSION")});
        let start = format!(r#"{{"log": {{"version": "1.2", "creator": {creator}, "entries": ["#);
        let file =
            File::create(path).and_then(|mut file| file.write_all(&[start.as_bytes(), ENDING].concat()).map(|()| file));
        let file = file.map_err(|cause| Error::input(format!("cannot write {}: {cause}", path.display())))?;
        Ok(Self { path: path.to_owned(), file, held: VecDeque::new(), has_entries: false, failure: None })
    }

    pub fn add(&mut self, exchange: &Exchange) {
        exchange.reply.iter().for_each(|reply| keep_tokens_of(&String::from_utf8_lossy(&reply.bytes)));
        self.held.push_back((SystemTime::now() - exchange.duration, exchange.clone()));
        self.write_all_but(HELD_BACK);
    }

    /// Says if any entry could not be written.
    pub fn finish(&mut self) -> Result<()> {
        self.write_all_but(0);
        self.failure
            .take()
            .map_or(Ok(()), |cause| Err(Error::unusable(format!("cannot write {}: {cause}", self.path.display()))))
    }

    fn write_all_but(&mut self, kept: usize) {
        while self.held.len() > kept
            && let Some((start, exchange)) = self.held.pop_front()
        {
            let comma = if std::mem::replace(&mut self.has_entries, true) { "," } else { "" };
            let text = [format!("{comma}\n{}", entry(start, &exchange)).as_bytes(), ENDING].concat();
            let written =
                self.file.seek(SeekFrom::End(-(ENDING.len() as i64))).and_then(|_| self.file.write_all(&text));
            self.failure = self.failure.take().or(written.err());
        }
    }
}

impl Drop for Har {
    fn drop(&mut self) {
        self.write_all_but(0);
    }
}

fn headers(all: &HeaderMap) -> Json {
    let pair =
        |name: &str, value: &[u8]| json!({"name": name, "value": mask_header(name, &String::from_utf8_lossy(value))});
    all.iter().map(|(name, value)| pair(name.as_str(), value.as_bytes())).collect()
}

fn content(headers: &HeaderMap, bytes: &[u8]) -> Json {
    let media = headers.get("content-type").and_then(|it| it.to_str().ok()).unwrap_or_default();
    json!({"size": bytes.len(), "mimeType": media, "text": mask(&String::from_utf8_lossy(bytes))})
}

fn entry(start: SystemTime, Exchange { request, reply, duration, .. }: &Exchange) -> Json {
    let (url, time, no_headers) = (mask(request.url.as_str()), duration.as_secs_f64() * 1000.0, HeaderMap::new());
    let query = url::form_urlencoded::parse(url.split_once('?').map_or("", |(_, query)| query).as_bytes());
    let version = format!("{:?}", reply.as_ref().map(|it| it.version).unwrap_or_default());
    let mut sent = json!({
        "method": request.method.as_str(), "url": url, "httpVersion": version, "cookies": [], "headers": headers(&request.headers),
        "queryString": Json::from_iter(query.map(|(name, value)| json!({"name": name, "value": value}))),
        "headersSize": -1, "bodySize": request.body.len(),
    });
    if !request.body.is_empty() {
        let mut body = content(&request.headers, &request.body);
        sent["postData"] = json!({"mimeType": body["mimeType"].take(), "text": body["text"].take()});
    }
    let (status, own, bytes) =
        reply.as_ref().map_or((0, &no_headers, &[][..]), |it| (it.status, &it.headers, &it.bytes));
    let location = reply.as_ref().ok().and_then(|it| it.header("location")).map(mask).unwrap_or_default();
    json!({
        "startedDateTime": humantime::format_rfc3339_millis(start).to_string(), "time": time, "request": sent,
        "response": {
            "status": status, "statusText": reply.as_ref().err().map(|it| mask(&it.to_string())).unwrap_or_default(),
            "httpVersion": version, "cookies": [], "headers": headers(own), "content": content(own, bytes),
            "redirectURL": location, "headersSize": -1, "bodySize": bytes.len(),
        },
        "cache": {}, "timings": {"send": 0, "wait": time, "receive": 0},
    })
}
