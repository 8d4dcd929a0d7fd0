//! Masks credentials in all that is written or printed.
//!
//! A distinctive secret is masked wherever it stands. One that could be an ordinary word is masked
//! only where its place gives it away: in a header or a field that is for credentials.

mod scan;

use std::collections::{BTreeSet, VecDeque};
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use base::text::url_value;
use url::Url;

pub const MASK: &str = "***";
/// A target may hand out a token for every trace, and only recent ones can still be shown.
const MOST_PASSING: usize = 512;
const FIELD_HINTS: &str = "password passwd passphrase pwd secret token apikey accesskey privatekey accountkey \
    signingkey sessionid jwt credential authorization cookie";
/// The parameters of a document's address that choose a document. Any other may be a key.
const PLAIN_PARAMETERS: [&str; 9] = ["format", "group", "version", "api-version", "v", "lang", "type", "ref", "raw"];
/// The headers of an actor that say nothing of who it is.
const PLAIN_HEADERS: [&str; 5] = ["accept", "content-", "user-agent", "origin", "cache-control"];
const HEADER_HINTS: [&str; 4] = ["auth", "key", "session", "signature"];

struct Known {
    lasting: BTreeSet<String>,
    passing: VecDeque<String>,
    /// The fields and headers that the config fills from the environment.
    fields: BTreeSet<String>,
}

/// One list for the process, since errors and logs have no other way to reach it.
static KNOWN: RwLock<Known> =
    RwLock::new(Known { lasting: BTreeSet::new(), passing: VecDeque::new(), fields: BTreeSet::new() });

fn known() -> RwLockReadGuard<'static, Known> {
    KNOWN.read().unwrap_or_else(PoisonError::into_inner)
}

fn known_mut() -> RwLockWriteGuard<'static, Known> {
    KNOWN.write().unwrap_or_else(PoisonError::into_inner)
}

pub fn is_distinctive(secret: &str) -> bool {
    let is_mixed = secret.contains(char::is_alphabetic) && secret.contains(|c: char| !c.is_alphabetic());
    secret.len() >= if is_mixed { 6 } else { 12 }
}

/// The secret as it is, in a URL, and in JSON.
fn spellings(secret: &str) -> BTreeSet<String> {
    let in_json = serde_json::json!(secret).to_string();
    let in_url = url_value(secret);
    [secret.to_owned(), in_url, in_json[1..in_json.len() - 1].to_owned()].into()
}

pub fn keep_for_good(secret: &str) {
    if is_distinctive(secret) {
        known_mut().lasting.extend(spellings(secret));
    }
}

pub fn keep(secret: &str) {
    let passing = &mut known_mut().passing;
    if is_distinctive(secret) && !passing.iter().rev().any(|known| known == secret) {
        passing.extend(spellings(secret));
        passing.drain(..passing.len().saturating_sub(MOST_PASSING));
    }
}

pub fn keep_field(name: &str) {
    known_mut().fields.insert(name.to_lowercase());
}

pub fn values_of_secret_fields(text: &str) -> Vec<&str> {
    scan::secrets_in(text, is_secret_field).into_iter().map(|secret| &text[secret]).collect()
}

/// Learns the values of the credential fields in a login's request or response.
pub fn keep_fields_of(text: &str) {
    values_of_secret_fields(text).into_iter().for_each(keep);
}

/// Learns the secrets in any other body, which a message or a later request may repeat under no name. Words are
/// left out, since there a credential field often holds a complaint.
pub fn keep_tokens_of(text: &str) {
    let values = values_of_secret_fields(text).into_iter();
    values.filter(|value| value.contains(|c: char| c.is_ascii_digit()) && !value.contains(' ')).for_each(keep);
}

/// Takes a header that an actor sends for a credential, unless it is a plain one. `literal` is its fixed value.
pub fn keep_actor_header(name: &str, literal: Option<&str>) {
    if !PLAIN_HEADERS.iter().any(|plain| name.starts_with(plain)) {
        keep_field(name);
        let parts = literal.into_iter().flat_map(|value| value.split([' ', ',', ';', '=', '"']).chain([value]));
        parts.for_each(keep_for_good);
    }
}

/// An address with its credentials, and each parameter that may be a key, masked. They are learnt too.
pub fn mask_address(address: &str) -> String {
    let Some(mut url) = Url::parse(address).ok().filter(Url::has_host) else { return mask(address) };
    let is_plain = |name: &str| PLAIN_PARAMETERS.contains(&name);
    let decoded = |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let pairs = url.query().into_iter().flat_map(|query| query.split('&'));
    let pairs = pairs.map(|pair| pair.split_once('=').unwrap_or(("", pair)));
    let keys = pairs.clone().filter(|(name, _)| !is_plain(name)).map(|(_, value)| value);
    let secrets = Vec::from_iter(keys.chain([url.password().unwrap_or(url.username())]).filter(|it| !it.is_empty()));
    if secrets.is_empty() {
        return mask(address);
    }
    secrets.iter().flat_map(|secret| [secret.to_string(), decoded(secret)]).for_each(|it| keep_for_good(&it));
    let shown = pairs.map(|(name, value)| match name {
        "" => MASK.to_owned(),
        _ => format!("{name}={}", if is_plain(name) { value } else { MASK }),
    });
    let query = shown.reduce(|query, pair| format!("{query}&{pair}"));
    url.set_query(query.as_deref());
    // These fail only for an address that could hold no credentials.
    let _ = url.set_username("").and(url.set_password(None));
    mask(url.as_str())
}

/// Learns what a credential header carries: the part after its scheme, or each cookie's value.
pub fn keep_header(name: &str, value: &str) {
    match name {
        "cookie" => value.split(';').filter_map(|cookie| cookie.split_once('=')).for_each(|(_, value)| keep(value)),
        _ if is_secret_header(name) => keep(value.rsplit(' ').next().unwrap_or_default()),
        _ => {}
    }
}

pub fn is_secret_field(name: &str) -> bool {
    let name = name.to_lowercase();
    let letters = name.replace(['_', '-'], "");
    FIELD_HINTS.split_whitespace().any(|hint| letters.contains(hint)) || known().fields.contains(&name)
}

pub fn is_secret_header(name: &str) -> bool {
    name != "content-type" && (HEADER_HINTS.iter().any(|hint| name.contains(hint)) || is_secret_field(name))
}

pub fn mask(text: &str) -> String {
    let mut hidden = scan::secrets_in(text, is_secret_field);
    let known = known();
    for secret in known.lasting.iter().chain(&known.passing) {
        hidden.extend(text.match_indices(secret.as_str()).map(|(start, _)| start..start + secret.len()));
    }
    hidden.sort_by_key(|range| range.start);
    let (mut masked, mut shown_from) = (String::new(), 0);
    for range in hidden {
        if range.start >= shown_from {
            masked.extend([&text[shown_from..range.start], MASK]);
        }
        shown_from = shown_from.max(range.end);
    }
    masked + &text[shown_from..]
}

/// A credential header keeps only its scheme.
pub fn mask_header(name: &str, value: &str) -> String {
    match value.split_once(' ') {
        Some((scheme, _)) if name.ends_with("authorization") && !is_distinctive(scheme) => format!("{scheme} {MASK}"),
        _ if is_secret_header(name) => MASK.to_owned(),
        _ => mask(value),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_distinctive_secret_is_masked_in_every_spelling() {
        keep_for_good("s3cr\"t /é");
        assert_eq!(mask("a s3cr\"t /é b s3cr%22t%20%2F%C3%A9 c s3cr\\\"t /é"), "a *** b *** c ***");
    }

    #[test]
    fn a_credential_field_is_masked_in_every_shape() {
        for (text, masked) in [
            (r#"{"tokens": ["a", "b\"]"], "n": "c"}"#, r#"{"tokens": ["***", "***"], "n": "c"}"#),
            (
                r#"{"token": {"v": "a", "w": [{"x": "b"}]}, "n": "c"}"#,
                r#"{"token": {"v": "***", "w": [{"x": "***"}]}, "n": "c"}"#,
            ),
            (
                r#"{"d": "{\"password\": \"a\\\"b\\\\\", \"n\": \"c\"}"}"#,
                r#"{"d": "{\"password\": \"***\", \"n\": \"c\"}"}"#,
            ),
            (r#""{\\\"secret\\\":[\\\"a\\\"]}""#, r#""{\\\"secret\\\":[\\\"***\\\"]}""#),
            (r#"{"tokens": ["a", "cut sho"#, r#"{"tokens": ["***", "***"#),
            (r#"[{"name": "DB_PASSWORD", "value": "a"}]"#, r#"[{"name": "DB_PASSWORD", "value": "***"}]"#),
            (
                r#"{"password": 123456, "max_tokens": 4096, "token": null}"#,
                r#"{"password": ***, "max_tokens": 4096, "token": null}"#,
            ),
            (r#"{"dsn": "postgres://app:p@ss@db/shop"}"#, r#"{"dsn": "postgres://app:***@db/shop"}"#),
            (r#"{"u":"redis:\/\/:word@db"}"#, r#"{"u":"redis:\/\/:***@db"}"#),
            ("Server=db;Password=a;User=u", "Server=db;Password=***;User=u"),
            ("host=db password='a b' user=u", "host=db password='***' user=u"),
            ("{'api_key': 'a', 'n': 'c'}", "{'api_key': '***', 'n': 'c'}"),
            ("&quot;secret&quot;: &quot;a&quot;,", "&quot;secret&quot;: &quot;***&quot;,"),
            ("<password>a b</password> <n>c</n>", "<password>***</password> <n>c</n>"),
            ("password: hunter22", "password: ***"),
            ("sent Bearer abc.DEF-1 to it", "sent Bearer *** to it"),
        ] {
            assert_eq!(mask(text), masked);
        }
    }

    #[test]
    fn prose_about_credentials_stays() {
        for text in ["createToken: POST /tokens gave 500", "token: expired", "Basic authentication.", "http://h:80/a@b"]
        {
            assert_eq!(mask(text), text);
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded_cases(3_000))]

        #[test]
        fn masking_takes_any_text(text in r#"(token|é|"|'|\\|&quot;|[\[\]{}:=<>, ]|a1){0,24}"#) {
            proptest::prop_assert!(mask(&text).starts_with(text.split("token").next().unwrap()));
        }
    }

    #[test]
    fn an_address_keeps_only_the_parameters_that_choose_a_document() {
        for (address, masked) in [
            ("http://h/api.json?format=openapi", "http://h/api.json?format=openapi"),
            ("http://h/api.json?key=k&v=2&bare", "http://h/api.json?key=***&v=2&***"),
            ("https://me:word@h/api.json", "https://h/api.json"),
            ("api.json", "api.json"),
        ] {
            assert_eq!(mask_address(address), masked);
        }
    }

    #[test]
    fn a_common_word_is_masked_only_where_credentials_stand() {
        keep_for_good("admin");
        assert_eq!(
            mask(r#"{"role": "admin", "password": "admin"} /admin?api_key=admin&u=admin"#),
            r#"{"role": "admin", "password": "***"} /admin?api_key=***&u=admin"#
        );
        assert_eq!(mask_header("authorization", "Bearer admin"), "Bearer ***");
        assert_eq!(mask_header("x-api-key", "admin"), "***");
        assert_eq!(mask_header("x-role", "admin"), "admin");
    }
}
