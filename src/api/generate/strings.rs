//! Strings by format, pattern and field name. No address among them reaches anybody.

use std::net::{IpAddr, SocketAddr};
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use rand::RngExt;
use regex::Regex;

use crate::api::names;
use crate::api::spelling::words;
use crate::config::fake_value;
use crate::openapi::json::unquoted;
use crate::openapi::patterns::{LONGEST, Pattern};
use crate::openapi::schema::LOOSE_PATTERN;
use crate::openapi::schema::flatten::size;
use crate::trace::{Json, Rng};

const ADDRESSES: [&str; 5] = ["url", "hostname", "ipv4", "ipv6", "email"];

/// Whether a field holds something that a service might contact.
pub fn is_address(flat: &Json, name: &str) -> bool {
    ADDRESSES.contains(&kind(flat, name))
}

/// Replaces every address in an example.
pub fn defuse(value: &mut Json, name: &str, rng: &mut Rng) {
    match value {
        Json::Array(items) => items.iter_mut().for_each(|item| defuse(item, name, rng)),
        Json::Object(fields) => fields.iter_mut().for_each(|(name, field)| defuse(field, name, rng)),
        Json::String(text) => {
            let by_name = Some(kind(&Json::Null, name)).filter(|kind| ADDRESSES.contains(kind));
            if let Some(kind) = address_kind(text).or(by_name) {
                *text = realistic(kind, rng);
            }
        }
        _ => {}
    }
}

fn address_kind(text: &str) -> Option<&'static str> {
    static HOST: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(
            r"(?i-u)^(localhost|[a-z0-9.-]+\.(com|org|net|io|dev|local|internal)|[a-z][a-z0-9.-]*:[0-9]{2,5})([:/]|$)",
        )
        .ok()
    });
    match text.parse::<IpAddr>().or(text.parse::<SocketAddr>().map(|socket| socket.ip())) {
        Ok(address) => Some(if address.is_ipv4() { "ipv4" } else { "ipv6" }),
        _ if text.contains("://") => Some("url"),
        _ if text.split_once('@').is_some_and(|(_, host)| host.contains('.')) => Some("email"),
        _ => HOST.as_ref()?.is_match(text).then_some("hostname"),
    }
}

/// `at_bound` asks for the least or the greatest length.
pub fn string(flat: &Json, name: &str, at_bound: bool, rng: &mut Rng) -> String {
    let least = size(flat, "minLength").unwrap_or(0).min(LONGEST);
    let most = size(flat, "maxLength").unwrap_or(usize::MAX).max(least);
    let kind = kind(flat, name);
    let mut text = realistic(kind, rng);
    if matches!(kind, "date" | "datetime") && !at_bound {
        text = in_its_era(text, name, rng);
    }
    if ADDRESSES.contains(&kind) {
        text = fitted_address(text, kind, least, most);
    } else {
        let length = match (at_bound && kind == "slug", rng.random()) {
            (true, true) => least,
            (true, false) if most <= LONGEST => most,
            (true, false) => least.max(255),
            (false, _) => text.chars().count().clamp(least, most),
        };
        // The end of a slug is the part that varies most.
        let surplus = if kind == "slug" { text.len().saturating_sub(length) } else { 0 };
        text = text.chars().skip(surplus).chain(std::iter::repeat('a')).take(length).collect();
    }
    let Some(pattern) = flat["pattern"].as_str().or(flat[LOOSE_PATTERN].as_str()).and_then(Pattern::cached) else {
        return text;
    };
    if pattern.matches(&text) {
        return text;
    }
    let Some(made) = pattern.sample(least, most, rng) else { return text };
    // A pattern that lacks its `$` allows more than its author had in mind.
    let padded = Some(format!("{made}a")).filter(|it| at_bound && it.chars().count() <= most && pattern.matches(it));
    let made = padded.unwrap_or(made);
    match address_kind(&made) {
        Some(kind) if !made.ends_with(".invalid") => realistic(kind, rng),
        None if ADDRESSES.contains(&kind) && made.contains('.') => text,
        _ => made,
    }
}

/// Cutting an address could make it somebody's, so a short one takes its place.
fn fitted_address(text: String, kind: &str, least: usize, most: usize) -> String {
    let (head, tail) = match kind {
        _ if (least..=most).contains(&text.len()) => return text,
        "url" => ("http://a.invalid/", ""),
        "email" => ("a", "@a.invalid"),
        "hostname" => ("a", ".invalid"),
        _ => return text,
    };
    format!("{head}{}{tail}", "a".repeat(least.saturating_sub(head.len() + tail.len())))
}

fn kind(flat: &Json, name: &str) -> &'static str {
    match flat["format"].as_str().unwrap_or_default() {
        "uri" | "url" | "iri" | "uri-reference" | "iri-reference" | "uri-template" => "url",
        "email" | "idn-email" => "email",
        "hostname" | "idn-hostname" => "hostname",
        "ipv4" | "ip" => "ipv4",
        "ipv6" => "ipv6",
        "uuid" | "uuid4" | "guid" => "uuid",
        "date-time" | "datetime" => "datetime",
        "date" => "date",
        "time" => "time",
        "duration" => "duration",
        "byte" | "base64" => "base64",
        "password" => "password",
        "json-pointer" => "pointer",
        "int32" | "int64" | "uint32" | "uint64" => "int",
        "decimal" | "double" | "float" => "float",
        _ => kind_by_name(name),
    }
}

/// A start lies in the past and an end in the future, so that a period is valid. Both follow from the seed alone.
fn in_its_era(mut moment: String, name: &str, rng: &mut Rng) -> String {
    let is_end = words(name).iter().any(|word| names::ENDS.has(word));
    // No leap year is among them, so the 29th of February gives way.
    let year = if is_end { 2037 } else { [2021, 2022, 2023][rng.random_range(0..3)] };
    moment.replace_range(..4, &year.to_string());
    moment.replace("-02-29", "-02-28")
}

fn kind_by_name(name: &str) -> &'static str {
    let words = words(name);
    let [one, two] = [1, 2].map(|count| words[words.len().saturating_sub(count)..].join("-"));
    names::TEXT_KINDS.iter().find(|(_, list)| list.has(&one) || list.has(&two)).map_or("slug", |(kind, _)| kind)
}

pub fn realistic(kind: &str, rng: &mut Rng) -> String {
    match kind {
        "hostname" => format!("{}.invalid", realistic("slug", rng)),
        "time" => realistic("datetime", rng).split_off("2000-01-01T".len()),
        "duration" => format!("PT{}M", rng.random_range(1..60)),
        "base64" => BASE64_STANDARD.encode(realistic("slug", rng)),
        "pointer" => format!("/{}", realistic("word", rng)),
        kind => unquoted(&fake_value(kind, rng).unwrap_or_default()),
    }
}

/// Whether a value is a text that a service has no reason to parse, and long enough to be no test of a bound.
pub fn is_free_text(name: &str, value: &Json) -> bool {
    value.as_str().is_some_and(|text| text.len() >= 6) && ["slug", "words", "sentence"].contains(&kind_by_name(name))
}

/// As long as the document allows, or else too long for the usual column.
pub fn long_address(flat: &Json, name: &str) -> String {
    let length = size(flat, "maxLength").unwrap_or(300).min(LONGEST);
    fitted_address(String::new(), kind(flat, name), length, length)
}
