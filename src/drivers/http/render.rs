//! From a request's templates to what goes on the wire.

use std::time::Duration;

use base::text::url_value;
use minijinja::Value;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use url::Url;

use super::client::ApiClient;
use super::exchange::Outgoing;
use super::unsent_reason::Halt;
use crate::config::{Body, JsonTemplate, Request, Template};
use crate::trace::Json;

impl ApiClient {
    /// The request without its actor's credentials.
    pub fn render(&self, request: &Request, scope: &Value) -> Result<Outgoing, Halt> {
        let mut target = request.path.text(scope).map_err(|cause| self.halt(cause))?;
        let query = self.encode_fields(&request.query, scope)?;
        if !query.is_empty() {
            target.push(if target.contains('?') { '&' } else { '?' });
            target += &query;
        }
        let (content_type, body) = match &request.body {
            Body::None => (None, String::new()),
            Body::Json(json) => {
                (Some("application/json"), json.render(scope).map_err(|cause| self.halt(cause))?.to_string())
            }
            Body::Form(fields) => (Some("application/x-www-form-urlencoded"), self.encode_fields(fields, scope)?),
        };
        let mut headers = HeaderMap::new();
        headers.extend(content_type.map(|media_type| (CONTENT_TYPE, HeaderValue::from_static(media_type))));
        self.render_headers(&request.headers, scope, &mut headers)?;
        let timeout = self.timeout(request.timeout);
        let url = if request.is_reference { self.url_of_reference(&target)? } else { self.url(&target)? };
        Ok(Outgoing { headers, body: body.into(), ..Outgoing::bare(request.method.clone(), url, timeout) })
    }

    pub fn timeout(&self, own: Option<Duration>) -> Duration {
        let full = own.unwrap_or(self.config.target.timeout).min(self.longest_wait.unwrap_or(Duration::MAX));
        self.short_timeout.map_or(full, |floor| (full / 10).max(floor).min(full))
    }

    /// A whole URL, such as a `Location` header gives, is taken only if it stays on the target.
    pub fn url(&self, target: &str) -> Result<Url, Halt> {
        let url = match target.starts_with('/') {
            true => Some(self.below_base(target)),
            false => Url::parse(target).ok().filter(|url| url.origin() == self.base.origin()),
        };
        url.ok_or_else(|| Halt::Skip(format!("{target} is not a path on {}", self.base)))
    }

    /// It leaves the host as it is, which is most of the work of parsing.
    fn below_base(&self, target: &str) -> Url {
        let (target, mut url) = (target.split_once('#').map_or(target, |(sent, _)| sent), self.base.clone());
        let (path, query) = target.split_once('?').map_or((target, None), |(path, query)| (path, Some(query)));
        url.set_path(&[self.base.path().trim_end_matches('/'), path].concat());
        url.set_query(query);
        url
    }

    /// Reads it as a browser reads a `Location`. A path that is not under the base's own is put there.
    fn url_of_reference(&self, target: &str) -> Result<Url, Halt> {
        let last = self.exchanges.last().map_or(&self.base, |exchange| &exchange.request.url);
        let is_under_base = target.starts_with(&format!("{}/", self.base.path().trim_end_matches('/')));
        match last.join(target) {
            Ok(url) if !target.is_empty() && (is_under_base || !target.starts_with('/')) => self.url(url.as_str()),
            _ => self.url(target),
        }
    }

    pub fn render_headers(
        &self,
        templates: &[(HeaderName, Template)],
        scope: &Value,
        headers: &mut HeaderMap,
    ) -> Result<(), Halt> {
        for (name, template) in templates {
            let text = template.text(scope).map_err(|cause| self.halt(cause))?;
            headers.insert(name, header_value(name, &text)?);
        }
        Ok(())
    }

    /// A list repeats its key, and `none` leaves it out.
    fn encode_fields(&self, fields: &[(String, JsonTemplate)], scope: &Value) -> Result<String, Halt> {
        let mut pairs = Vec::new();
        for (name, template) in fields {
            let values = match template.render(scope).map_err(|cause| self.halt(cause))? {
                Json::Array(values) => values,
                Json::Null => Vec::new(),
                value => vec![value],
            };
            pairs.extend(values.iter().map(|value| {
                let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                format!("{}={}", url_value(name), url_value(&text))
            }));
        }
        Ok(pairs.join("&"))
    }
}

pub fn header_value(name: &HeaderName, text: &str) -> Result<HeaderValue, Halt> {
    let value = HeaderValue::from_bytes(text.as_bytes()).ok().filter(|_| !text.contains(char::is_control));
    value.ok_or_else(|| Halt::Skip(format!("the value for the {name} header holds a control character")))
}
