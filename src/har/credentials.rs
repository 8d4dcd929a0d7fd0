//! Keeps the credentials of a recording out of all that is taken from it.

use std::collections::BTreeSet;

use rand::{RngExt, SeedableRng};
use url::Url;

use super::bodies::{Content, parts_in};
use super::entries::RawEntry;
use crate::api::generate::strings::defuse;
use crate::api::is_random;
use crate::openapi::{entries, members, unquoted};
use crate::secrets::{is_secret_field, is_secret_header, values_of_secret_fields};
use crate::trace::{Json, Rng};

/// A shorter text would be found by chance.
const SHORTEST: usize = 4;
/// A credential this long is looked for within other texts too.
const SHORTEST_WITHIN: usize = 8;

/// Every value that may be one, for any origin.
pub struct Credentials(BTreeSet<String>);

/// Parameters are named as headers are.
pub fn is_secret_parameter(name: &str) -> bool {
    is_secret_header(&name.to_lowercase()) || name.eq_ignore_ascii_case("sig")
}

/// Whether a body has a field for a credential, as that of a login does.
pub fn has_secret_field(value: &Json) -> bool {
    entries(value).any(|(name, inner)| is_secret_field(name) || has_secret_field(inner))
        || members(value).iter().any(has_secret_field)
}

impl Credentials {
    pub fn of(entries: &[RawEntry]) -> Self {
        let mut found = Vec::new();
        for RawEntry { request, response, .. } in entries {
            let headers = request.headers.iter().chain(response.iter().flat_map(|it| &it.headers)).flatten();
            // A header of the service's own may be a credential under any name.
            for header in headers.filter(|it| is_secret_parameter(&it.name) || is_own_header(&it.name)) {
                let (text, is_cookie) = (unquoted(&header.value), header.name.to_lowercase().ends_with("cookie"));
                let parts =
                    text.split([' ', ';', ',', '=', '"']).filter(|it| !is_cookie || it.len() >= SHORTEST_WITHIN);
                let is_sure = is_secret_parameter(&header.name);
                found.extend(parts.filter(|it| is_sure || it.len() >= 2 * SHORTEST_WITHIN).map(str::to_owned));
            }
            let cookies = request.cookies.iter().flatten().map(|it| unquoted(&it.value));
            found.extend(cookies.filter(|it| it.len() >= SHORTEST_WITHIN));
            if let Ok(url) = Url::parse(&request.url) {
                found.extend(
                    url.query_pairs().filter(|(name, _)| is_secret_parameter(name)).map(|it| it.1.into_owned()),
                );
                found.extend(url.password().map(str::to_owned));
            }
            let answer = response.iter().flat_map(|it| &it.content).filter(|it| it.may_be_data());
            for content in request.post_data.iter().chain(answer) {
                found.extend(in_content(content));
            }
        }
        Self(found.into_iter().filter(|it| it.len() >= SHORTEST).collect())
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.0.contains(text) || self.0.iter().any(|it| it.len() >= SHORTEST_WITHIN && text.contains(it))
    }

    /// Whether a text may be kept as it is. A random one is a secret, or the id of data that no run has made.
    pub fn allow(&self, text: &str) -> bool {
        let is_random = |word: &str| is_random(&word.into());
        !self.is_in(text) && !text.split_whitespace().any(is_random) && values_of_secret_fields(text).is_empty()
    }

    /// The value with made-up texts for those that may not be kept, and with addresses that reach nobody.
    pub fn cleaned(&self, value: &Json, name: &str) -> Json {
        let (mut value, mut rng) = (value.clone(), Rng::seed_from_u64(0));
        self.replace_texts(&mut value, &mut rng);
        defuse(&mut value, name, &mut rng);
        value
    }

    fn replace_texts(&self, value: &mut Json, rng: &mut Rng) {
        match value {
            Json::String(text) if uuid::Uuid::parse_str(text).is_ok() => {
                *text = uuid::Builder::from_random_bytes(rng.random()).into_uuid().to_string();
            }
            Json::String(text) if !self.allow(text) && !crate::api::is_moment(&text.as_str().into()) => {
                *text =
                    (0..text.len().min(32)).map(|_| char::from(b"abcdef0123456789"[rng.random_range(0..16)])).collect();
            }
            Json::Array(items) => items.iter_mut().for_each(|item| self.replace_texts(item, rng)),
            Json::Object(fields) => {
                fields.retain(|name, _| self.allow_name(name));
                fields.values_mut().for_each(|field| self.replace_texts(field, rng));
            }
            _ => {}
        }
    }

    /// Whether the name of a field is no data.
    pub fn allow_name(&self, name: &str) -> bool {
        let is_credential = self.is_in(name) && name.contains(|it: char| it.is_ascii_digit());
        !is_credential && !is_random(&name.into()) && name.parse::<u64>().is_err()
    }
}

/// Whether neither HTTP nor a browser defines it.
pub fn is_own_header(name: &str) -> bool {
    const USUAL: &str = "accept content- cache-control connection host origin pragma referer user-agent sec- if- te dnt \
        priority upgrade range date etag last-modified server vary location link allow expires keep-alive transfer- \
        access-control- strict- x-content-type x-frame x-xss referrer- cross-origin : x-forwarded x-request-id traceparent";
    let name = name.to_lowercase();
    !USUAL.split_whitespace().any(|start| name == start || start != "te" && name.starts_with(start))
}

fn in_content(content: &Content) -> Vec<String> {
    let text = content.text();
    let fields = content.params.iter().flatten().cloned().chain(parts_in(&text));
    let named = fields.filter(|it| is_secret_field(&it.name)).map(|it| unquoted(&it.value));
    let decoded =
        |raw: &str| [raw.to_owned(), percent_encoding::percent_decode_str(raw).decode_utf8_lossy().into_owned()];
    named.chain(values_of_secret_fields(&text).into_iter().flat_map(decoded)).collect()
}
