//! The cookies that the target has set for one actor.

use std::sync::Arc;

use cookie_store::{CookieStore, RawCookie};
use reqwest::header::SET_COOKIE;
use url::Url;

use super::exchange::Exchange;
use super::reply::Reply;

#[derive(Clone, Default)]
pub struct Jar(Arc<CookieStore>);

impl std::fmt::Debug for Jar {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("Jar")
    }
}

/// The cookies that a response sets.
pub fn set_by(reply: &Reply) -> impl Iterator<Item = RawCookie<'_>> {
    reply.headers.get_all(SET_COOKIE).iter().filter_map(|line| RawCookie::parse(line.to_str().ok()?).ok())
}

impl Jar {
    pub fn keep(&mut self, exchange: &Exchange) {
        for mut cookie in exchange.reply.iter().flat_map(|reply| set_by(reply)) {
            // Only one origin is ever called, and a service under test seldom runs at its own domain or with TLS.
            cookie.unset_domain();
            cookie.set_secure(None);
            // The error says that it had expired, which removes an earlier one.
            let _ = Arc::make_mut(&mut self.0).insert_raw(&cookie, &exchange.request.url);
        }
    }

    /// Names and values, for any path.
    pub fn all(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter_unexpired().map(|cookie| cookie.name_value())
    }

    /// Names and values, those with the longest path first.
    pub fn for_url(&self, url: &Url) -> Vec<(String, String)> {
        let mut cookies = self.0.matches(url);
        cookies.sort_by_key(|cookie| (std::cmp::Reverse(cookie.path.len()), cookie.name()));
        cookies.iter().map(|cookie| (cookie.name().to_owned(), cookie.value().to_owned())).collect()
    }

    /// Whether each of its cookies is unchanged in the other.
    pub fn is_within(&self, other: &Self) -> bool {
        self.0
            .iter_any()
            .all(|own| other.0.iter_unexpired().any(|it| (it.name_value(), &it.path) == (own.name_value(), &own.path)))
    }
}
