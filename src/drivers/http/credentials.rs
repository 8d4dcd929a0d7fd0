//! Putting keys and cookies into a request, and asking for an OAuth2 token.

use base::text::url_value;
use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::Value;
use reqwest::Method;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, COOKIE, HeaderMap};
use url::Url;

use super::client::ApiClient;
use super::exchange::Outgoing;
use super::render::header_value;
use super::reply::Reply;
use super::unsent_reason::Halt;
use crate::config::{Actor, KeyPlace, OAuth2, Template};
use crate::secrets;

/// Names and values. A name may come twice, for two paths.
pub type Cookies = Vec<(String, String)>;

impl ApiClient {
    /// Adds the actor's keys to the headers and the URL, and gives those that are cookies.
    pub fn add_keys(
        &self,
        actor: &Actor,
        scope: &Value,
        headers: &mut HeaderMap,
        url: &mut Url,
    ) -> Result<Cookies, Halt> {
        let mut cookies = Cookies::new();
        for (place, template) in &actor.keys {
            let secret = template.text(scope).map_err(|cause| self.halt(cause))?;
            secrets::keep(&secret);
            match place {
                KeyPlace::Bearer => add_bearer(&secret, headers)?,
                KeyPlace::Header(name) => _ = headers.insert(name, header_value(name, &secret)?),
                KeyPlace::Query(name) if url.query_pairs().any(|(own, _)| own == *name) => {}
                KeyPlace::Query(name) => {
                    let pair = format!("{}={}", url_value(name), url_value(&secret));
                    let query = url.query().map_or_else(|| pair.clone(), |own| format!("{own}&{pair}"));
                    url.set_query(Some(&query));
                }
                KeyPlace::Cookie(name) if secret.contains(';') => {
                    return Err(Halt::Skip(format!("the value for the cookie {name} holds a semicolon")));
                }
                KeyPlace::Cookie(name) => cookies.push((name.clone(), secret)),
            }
        }
        Ok(cookies)
    }

    /// RFC 6749, sections 2.3.1 and 4.4.2.
    pub fn token_request(&self, client: &OAuth2, scope: &Value) -> Result<Outgoing, Halt> {
        let text = |template: &Template| template.text(scope).map_err(|cause| self.halt(cause));
        let (address, secret) = (text(&client.token_url)?, text(&client.client_secret)?);
        secrets::keep(&secret);
        let url = match client.is_on_target {
            true => self.url(&address)?,
            false => Url::parse(&address).ok().filter(is_plain).ok_or_else(|| {
                let error = self.config.file.error(client.span.clone(), "this is not the address of a token endpoint");
                error.fix("write a path on the target, or an http or https URL without credentials")
            })?,
        };
        let pair = format!("{}:{}", url_value(&text(&client.client_id)?), url_value(&secret));
        let mut body = "grant_type=client_credentials".to_owned();
        if let Some(wanted) = &client.scope {
            body += &format!("&scope={}", url_value(&text(wanted)?));
        }
        let mut headers = HeaderMap::new();
        for (name, value) in [
            (AUTHORIZATION, format!("Basic {}", BASE64_STANDARD.encode(pair)).as_str()),
            (CONTENT_TYPE, "application/x-www-form-urlencoded"),
            (ACCEPT, "application/json"),
        ] {
            headers.insert(&name, header_value(&name, value)?);
        }
        Ok(Outgoing { headers, body: body.into(), ..Outgoing::bare(Method::POST, url, self.config.target.timeout) })
    }
}

fn is_plain(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.password().is_none()
}

/// The bearer token in a token endpoint's answer.
pub fn access_token(reply: &Reply) -> Option<String> {
    let body: serde_json::Value = serde_json::from_slice(&reply.bytes).ok()?;
    let is_bearer = body["token_type"].as_str().is_none_or(|kind| kind.eq_ignore_ascii_case("bearer"));
    body["access_token"].as_str().filter(|_| is_bearer && reply.is_success()).map(str::to_owned)
}

pub fn add_bearer(token: &str, headers: &mut HeaderMap) -> Result<(), Halt> {
    headers.insert(AUTHORIZATION, header_value(&AUTHORIZATION, &format!("Bearer {token}"))?);
    Ok(())
}

/// Joins cookies to those that the headers have, which win by name.
pub fn add_cookies(mut cookies: Cookies, headers: &mut HeaderMap) -> Result<(), Halt> {
    let own = headers.get(COOKIE).map(|line| String::from_utf8_lossy(line.as_bytes()).into_owned());
    for (name, _) in own.iter().flat_map(|line| line.split(';')).filter_map(|pair| pair.split_once('=')) {
        cookies.retain(|(other, _)| other != name.trim());
    }
    if !cookies.is_empty() {
        let pairs: Vec<_> = cookies.iter().map(|(name, value)| format!("{name}={value}")).chain(own).collect();
        headers.insert(COOKIE, header_value(&COOKIE, &pairs.join("; "))?);
    }
    Ok(())
}
