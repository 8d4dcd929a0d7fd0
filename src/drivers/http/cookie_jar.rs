//! The cookies that the target has set for one actor.

use cookie_store::{CookieStore, RawCookie};
use reqwest::header::SET_COOKIE;
use url::Url;

use super::exchange::Exchange;

#[derive(Clone, Default)]
pub struct Jar(CookieStore);

impl Jar {
    pub fn keep(&mut self, exchange: &Exchange) {
        let lines = exchange.reply.iter().flat_map(|reply| reply.headers.get_all(SET_COOKIE));
        for mut cookie in lines.filter_map(|line| RawCookie::parse(line.to_str().ok()?).ok()) {
            // Only one origin is ever called, and a service under test seldom runs at its own domain or with TLS.
            cookie.unset_domain();
            cookie.set_secure(None);
            // The error says that it had expired, which removes an earlier one.
            let _ = self.0.insert_raw(&cookie, &exchange.request.url);
        }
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
