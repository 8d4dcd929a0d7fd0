//! Other values for a refused field.

use std::sync::LazyLock;

use base::text::pattern;
use itertools::Itertools;
use rand::RngExt;
use regex::Regex;
use serde_json::json;

use super::candidate::Edit;
use crate::api::generate::strings::{defuse, realistic};
use crate::api::generate::values::of_part;
use crate::api::refusals::Complaint;
use crate::api::slots::Slot;
use crate::api::spelling::plain;
use crate::api::{DataStyle, names};
use crate::openapi::{Pattern, members};
use crate::trace::{Json, Rng};

pub fn generated(slot: &Slot, style: DataStyle, rng: &mut Rng) -> Json {
    match &slot.schema {
        Some(schema) => of_part(schema, &slot.flat, &slot.name(), style, rng),
        None => realistic("slug", rng).into(),
    }
}

/// With no address that reaches anybody.
pub fn harmless(mut value: Json, slot: &Slot, rng: &mut Rng) -> Json {
    if !members(&slot.flat["enum"]).contains(&value) {
        defuse(&mut value, &slot.name(), rng);
    }
    value
}

/// By the pattern, the format, the type or the limit that a complaint names.
pub fn hinted(slot: &Slot, value: &Json, complaint: &Complaint, rng: &mut Rng) -> Vec<Edit> {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| pattern(r"\^\S{2,200}\$|\[[^\]\s]+-[^\]\s]+\][+*{][^\s'\x22]*"));
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|[\s=<>(\[])(-?[0-9]{1,9})\b"));
    let (pointer, text) = (|| slot.pointer.clone(), &complaint.text);
    let patterns =
        PATTERN.find_iter(text).filter_map(|it| Pattern::cached(it.as_str())?.sample(3, 24, rng)).collect_vec();
    let mut all =
        Vec::from_iter(patterns.into_iter().map(|it| Edit::Generate(pointer(), harmless(it.into(), slot, rng))));
    for (kind, _) in names::FORMAT_HINTS.iter().filter(|(_, list)| complaint.says(*list)) {
        let new = match *kind {
            "list" if !value.is_array() => json!([value]),
            "object" if !value.is_object() => json!({}),
            "integer" if !value.is_i64() => rng.random_range(1..9).into(),
            "boolean" if !value.is_boolean() => true.into(),
            "text" if !value.is_string() => realistic("slug", rng).into(),
            "list" | "object" | "integer" | "boolean" | "text" => continue,
            "alphanumeric" => plain(&realistic("slug", rng)).into(),
            "cron" => "0 0 1 1 *".into(),
            "timezone" => "UTC".into(),
            "colour" => "#336699".into(),
            "json" => "{}".into(),
            "xml" => "<a/>".into(),
            kind => realistic(kind, rng).into(),
        };
        let is_one_of_many = ["alphanumeric", "email", "uuid", "text", "list", "object"].contains(kind);
        all.push(if is_one_of_many { Edit::Generate(pointer(), new) } else { Edit::Fix(pointer(), new) });
    }
    let limits = NUMBER
        .captures_iter(text)
        .filter_map(|it| it[1].parse::<i64>().ok())
        .filter(|it| *value != *it)
        .unique()
        .take(2);
    for limit in limits.flat_map(|it| [it, it + 1, it - 1]) {
        let length = usize::try_from(limit).unwrap_or(0).clamp(1, 300);
        all.extend(match value {
            Json::Number(_) => Some(Edit::Fix(pointer(), limit.into())),
            Json::String(old) if complaint.says(names::LENGTHS) => {
                let new = String::from_iter(plain(old).chars().rev().chain(std::iter::repeat('a')).take(length));
                Some(Edit::Generate(pointer(), new.into()))
            }
            Json::Array(items) => {
                items.first().map(|first| Edit::Generate(pointer(), vec![first.clone(); length.min(20)].into()))
            }
            _ => None,
        });
    }
    all
}

/// The same value in the forms that services most often insist on.
pub fn reshaped(slot: &Slot, value: &Json, rng: &mut Rng) -> Vec<Edit> {
    let (generate, fix) =
        (|it: Json| Edit::Generate(slot.pointer.clone(), it), |it: Json| Edit::Fix(slot.pointer.clone(), it));
    match value {
        _ if slot.flat.get("enum").or(slot.flat.get("const")).is_some() => Vec::new(),
        Json::String(_) if slot.flat.get("format").is_some() => {
            vec![generate(generated(slot, DataStyle::Typical, rng))]
        }
        Json::String(text) => {
            let word = format!("{}zz", plain(text).replace(|it: char| it.is_ascii_digit(), "x"));
            let kinds = ["uuid", "base64", "email", "url", "ipv4", "datetime"].map(|kind| realistic(kind, rng));
            // A host's whole name ends with a dot.
            let forms = [word.clone(), format!("{word}.invalid."), word.to_uppercase()].into_iter().chain(kinds);
            forms.map(|it| generate(it.into())).chain([fix("1".into())]).collect()
        }
        Json::Number(_) => [1, 0, 60, 256].into_iter().filter(|it| *value != *it).map(|it| fix(it.into())).collect(),
        Json::Bool(flag) => vec![fix((!flag).into())],
        Json::Array(items) if !items.is_empty() => {
            vec![generate(generated(slot, DataStyle::Typical, rng)), generate(json!([]))]
        }
        _ => [DataStyle::Full, DataStyle::Typical].map(|style| generate(generated(slot, style, rng))).into(),
    }
}
