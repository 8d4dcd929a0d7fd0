//! Putting keys and cookies into a request.

use base::text::url_value;
use minijinja::Value;
use reqwest::header::{AUTHORIZATION, COOKIE, HeaderMap};
use url::Url;

use super::client::ApiClient;
use super::render::header_value;
use super::unsent_reason::Halt;
use crate::config::{Actor, KeyPlace};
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
