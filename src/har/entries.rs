//! The entries of a HAR file that are calls of the target's API.

use std::sync::LazyLock;

use base::error::{Error, Result};
use base::text::{clip, counted, pattern};
use itertools::Itertools;
use regex::Regex;
use reqwest::Method;
use serde::Deserialize;
use url::{Host, Url};

use super::Loader;
use super::bodies::{Body, Content};
use super::credentials::Credentials;
use crate::openapi::operation::{Media, essence};
use crate::openapi::unquoted;
use crate::trace::Json;

/// What browsers call the parts of a page.
const PAGE_PARTS: [&str; 9] =
    ["script", "stylesheet", "image", "font", "media", "manifest", "websocket", "preflight", "ping"];

#[derive(Deserialize)]
struct File {
    log: Log,
}

#[derive(Deserialize)]
struct Log {
    entries: Vec<RawEntry>,
}

#[derive(Deserialize)]
pub struct RawEntry {
    pub request: RawRequest,
    pub response: Option<RawResponse>,
    #[serde(rename = "_resourceType")]
    resource_type: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RawRequest {
    method: String,
    pub url: String,
    pub headers: Option<Vec<Pair>>,
    pub cookies: Option<Vec<Pair>>,
    pub post_data: Option<Content>,
}

#[derive(Deserialize)]
pub struct RawResponse {
    /// Some tools write it as text.
    #[serde(default)]
    status: Json,
    pub headers: Option<Vec<Pair>>,
    pub content: Option<Content>,
}

/// A header, a cookie or a field of a form.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pair {
    pub name: String,
    #[serde(default)]
    pub value: Json,
    pub file_name: Option<String>,
    pub content_type: Option<String>,
}

fn header<'a>(headers: &'a Option<Vec<Pair>>, name: &str) -> Option<&'a str> {
    headers.iter().flatten().find(|it| it.name.eq_ignore_ascii_case(name))?.value.as_str()
}

pub struct Entry {
    pub method: Method,
    pub url: Url,
    /// Those of the request, with their names in lower case.
    pub headers: Vec<(String, String)>,
    pub sent: Option<Body>,
    pub status: u16,
    pub received: Option<Body>,
    pub location: Option<String>,
}

pub struct Recording {
    /// The file's, for messages.
    pub name: String,
    /// What the paths start with. It is empty, or has no slash at its end.
    pub base_path: String,
    pub entries: Vec<Entry>,
    pub credentials: Credentials,
    pub warnings: Vec<String>,
}

pub fn is_har(text: &str, url: &Url) -> bool {
    static START: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^\x{feff}?\s*\{\s*"log"\s*:"#));
    START.is_match(text) || url.path().to_ascii_lowercase().ends_with(".har")
}

impl Recording {
    pub fn parse(text: &str, name: &str, loader: &Loader) -> Result<Self> {
        let file: File = serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|cause| {
            // The message may quote a value.
            let said = cause.to_string();
            let said =
                if said.contains('"') { format!("a value at line {} has the wrong type", cause.line()) } else { said };
            Error::input(format!("{name} is not a HAR file: {said}"))
                .fix("export it again, and wait for the export to end")
        })?;
        let calls = Vec::from_iter(file.log.entries.iter().filter_map(Entry::of));
        let base = choose_base(&calls, name, loader)?;
        let base_path = base.path().trim_end_matches('/').to_owned();
        let is_below =
            |url: &Url| url.path().strip_prefix(&base_path).is_some_and(|it| it.is_empty() || it.starts_with('/'));
        let (entries, others): (Vec<_>, Vec<_>) =
            calls.into_iter().partition(|it| is_at(&base, &it.url) && is_below(&it.url));
        if entries.is_empty() {
            let error = Error::input(format!("{name} has no call of an API at {}. {}", shown(&base), listing(&others)));
            return Err(error.fix("name the address that was recorded, with --har-origin or `target.har_origin`"));
        }
        let mut warnings = Vec::new();
        let is_empty = |it: &Entry| it.received.as_ref().is_none_or(|body| body.value.is_null());
        if entries.iter().all(is_empty) {
            warnings.push(format!("{name} has no response bodies, so little can be inferred: export it with content"));
        }
        Ok(Self {
            name: name.to_owned(),
            base_path,
            entries,
            credentials: Credentials::of(&file.log.entries),
            warnings,
        })
    }

    /// An entry's path, without the base.
    pub fn path_of<'a>(&self, entry: &'a Entry) -> &'a str {
        Some(&entry.url.path()[self.base_path.len()..]).filter(|it| !it.is_empty()).unwrap_or("/")
    }
}

impl Entry {
    /// `None` for a part of a page, and for a request that got no response.
    fn of(RawEntry { request, response, resource_type }: &RawEntry) -> Option<Self> {
        let (response, url) = (response.as_ref()?, Url::parse(&request.url).ok()?);
        let method: Method = request.method.to_uppercase().parse().ok()?;
        let status = unquoted(&response.status).parse::<f64>().ok().filter(|it| (200.0..600.0).contains(it))? as u16;
        let body = |content: &Option<Content>, headers| Body::of(content.as_ref()?, header(headers, "content-type"));
        let received = body(&response.content, &response.headers);
        let media = received.as_ref().map(|it| essence(&it.media)).unwrap_or_default();
        let is_data = match Media::of(&media) {
            Media::Json => !url.path().ends_with(".map") && !media.contains("manifest"),
            Media::Xml => !media.contains("svg") && !media.contains("html"),
            _ => matches!(&*media, "" | "text/plain" | "text/csv") && !(300..400).contains(&status),
        };
        let is_call = matches!(url.scheme(), "http" | "https")
            && ![Method::OPTIONS, Method::CONNECT].contains(&method)
            && resource_type.as_deref().is_none_or(|it| !PAGE_PARTS.contains(&it))
            && (is_data || !method.is_safe());
        let headers = request.headers.iter().flatten();
        is_call.then(|| Self {
            headers: headers.filter_map(|it| Some((it.name.to_lowercase(), it.value.as_str()?.to_owned()))).collect(),
            sent: body(&request.post_data, &request.headers).filter(|it| !it.value.is_null()),
            location: header(&response.headers, "location").map(str::to_owned),
            method,
            url,
            status,
            received,
        })
    }

    pub fn is_success(&self) -> bool {
        self.status < 300 || self.status == 304 || self.status < 400 && !self.method.is_safe()
    }

    pub fn sent(&self) -> &Json {
        self.sent.as_ref().map_or(&Json::Null, |body| &body.value)
    }

    pub fn received(&self) -> &Json {
        self.received.as_ref().map_or(&Json::Null, |body| &body.value)
    }
}

/// The address whose entries are used. With none given, the file must leave no choice.
fn choose_base(calls: &[Entry], name: &str, loader: &Loader) -> Result<Url> {
    if let Some(named) = loader.har_origin {
        let url = Url::parse(named).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or_else(|| {
            Error::input("the HAR file's origin is not an address").fix("write it as https://app.example.com")
        })?;
        // An origin alone has the same paths as the target.
        if let Some(target) = loader.target.filter(|_| url.path() == "/") {
            url.set_path(target.path());
        }
        return Ok(url);
    }
    if let Some(target) = loader.target.filter(|it| it.port() != Some(0)) {
        return Ok(target.clone());
    }
    let candidates = calls.iter().map(|it| &it.url).filter(|url| loader.target.is_none_or(|it| is_same_host(it, url)));
    match candidates.dedup_by(|a, b| is_at(a, b)).unique_by(|url| url.origin()).exactly_one() {
        Ok(only) => {
            only.join(loader.target.map_or("/", Url::path)).map_err(|cause| Error::input(format!("{name}: {cause}")))
        }
        Err(_) if calls.is_empty() => Err(Error::input(format!("{name} has no call of an API"))
            .fix("record again while you create, read, change and delete some data")),
        Err(_) => Err(Error::input(format!("{name} does not show which origin is the target's. {}", listing(calls)))
            .fix("name it with --har-origin, or `target.har_origin`")),
    }
}

fn is_same_host(a: &Url, b: &Url) -> bool {
    let is_loopback = |url: &Url| match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    a.scheme() == b.scheme() && (a.host() == b.host() || is_loopback(a) && is_loopback(b))
}

fn is_at(base: &Url, url: &Url) -> bool {
    is_same_host(base, url) && base.port_or_known_default() == url.port_or_known_default()
}

fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path().trim_end_matches('/'))
}

fn listing(calls: &[Entry]) -> String {
    let counts = calls.iter().counts_by(|it| it.url.origin().ascii_serialization());
    let busiest = counts.into_iter().sorted_by(|a, b| b.1.cmp(&a.1).then(a.0.cmp(&b.0))).take(5);
    let mut origins =
        busiest.map(|(origin, count)| format!("{} to {}", counted(count as u64, "call"), clip(&origin, 100)));
    format!("It has {}", if calls.is_empty() { "none elsewhere".to_owned() } else { origins.join(", ") })
}
