//! What a field is for, going by its name.

use crate::api::spelling::{singular, words};
use crate::api::{Resources, names};
use crate::secrets::is_secret_field;
use crate::trace::{Fields, Input, Json};

pub fn is_status(name: &str) -> bool {
    words(name).last().is_some_and(|word| names::STATUSES.has(word))
}

/// A status or a flag: what a verb changes.
pub fn is_standing(name: &str, value: &Json) -> bool {
    !is_bookkeeping(name) && (value.is_boolean() || value.is_string() && is_status(name))
}

/// The fields that say where an entity is in its life. Many flags are settings, and only a few are that.
pub fn status_of(fields: &Fields) -> Vec<(&String, &Json)> {
    let has_few_flags = fields.values().filter(|value| value.is_boolean()).count() <= 3;
    let counts = |name: &str| has_few_flags || is_status(name) || names::GONE.occur_in(name);
    fields.iter().filter(|(name, value)| is_standing(name, value) && counts(name)).collect()
}

pub fn is_bookkeeping(name: &str) -> bool {
    names::BOOKKEEPING.occur_in(name) || is_revision(name) || is_secret_field(name)
}

pub fn is_place(name: &str) -> bool {
    names::PLACES.occur_in(name)
}

pub fn is_passing(value: &Json) -> bool {
    value.as_str().is_some_and(|text| names::PASSING.occur_in(text))
}

pub fn is_hiding(name: &str) -> bool {
    names::GONE.occur_in(name) || names::UNLISTED.occur_in(name)
}

/// Whether a number may be the most that an entity holds of others.
pub fn is_limit(name: &str) -> bool {
    names::LIMITS.occur_in(name)
}

pub fn is_sharing(name: &str) -> bool {
    names::SHARING.occur_in(name)
}

pub fn is_reference(resources: &Resources, name: &str) -> bool {
    resources.noun_named(name).is_some() || names::REFERRING.occur_in(name)
}

pub fn is_switch(resources: &Resources, name: &str, value: &Json) -> bool {
    value.is_boolean() || is_status(name) || names::SWITCHES.occur_in(name) || is_reference(resources, name)
}

/// As `assignee` and `assignees`, or `start_date` and `end_date`.
pub fn are_akin(one: &str, other: &str) -> bool {
    let other = Vec::from_iter(words(other).iter().map(|word| singular(word)));
    words(one).iter().any(|word| other.contains(&singular(word)))
}

pub fn is_marked_deleted(fields: &Fields) -> bool {
    fields.iter().any(|(name, value)| match value {
        Json::Bool(false) => names::LIVE.occur_in(name),
        Json::String(text) if is_status(name) => names::GONE.occur_in(text),
        _ => names::GONE.occur_in(name) && !is_zero(value),
    })
}

/// Whether a request asks only what would happen.
pub fn is_rehearsal(input: &Input) -> bool {
    let mut options = input.query.iter().chain(&input.headers).chain(input.body.as_object().into_iter().flatten());
    options.any(|(name, value)| names::DRY_RUNS.occur_in(name) && !is_blank(value))
}

/// Whether a field is one that a new entity is told apart by.
pub fn is_identifying(name: &str) -> bool {
    names::IDENTIFYING.iter().any(|ending| singular(name).ends_with(ending))
}

pub fn is_revision(name: &str) -> bool {
    words(name).last().is_some_and(|word| names::REVISIONS.has(word))
}

/// Whether a path is one that only says that a service is up, or what it is.
pub fn is_probe_path(path: &str) -> bool {
    let mut segments = path.split('/').filter(|segment| !segment.is_empty());
    let last = segments.next_back().unwrap_or("health").replace(|c: char| !c.is_alphanumeric(), "").to_lowercase();
    // `/jobs/7/status` is about a job.
    let is_prefix = |segment: &str| {
        !segment.contains('{')
            && (segment.len() <= 3 && segment.starts_with('v') || !segment.contains(|c: char| c.is_ascii_digit()))
    };
    names::PROBES.iter().any(|name| name == last) && segments.all(is_prefix)
}

pub fn is_volatile(name: &str) -> bool {
    let spaced: String =
        name.chars().flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain(c.to_lowercase())).collect();
    [spaced, name.to_lowercase()].iter().flat_map(|name| name.split(['_', '-'])).any(|word| names::VOLATILE.has(word))
}

/// Says nothing: null, empty, or Go's zero time.
pub fn is_blank(value: &Json) -> bool {
    match value {
        Json::Null => true,
        Json::String(text) => text.trim().is_empty() || text.starts_with("0001-01-01"),
        Json::Array(items) => items.is_empty(),
        Json::Object(fields) => fields.is_empty(),
        Json::Bool(_) | Json::Number(_) => false,
    }
}

/// What a language gives a field that nobody has set.
pub fn is_zero(value: &Json) -> bool {
    is_blank(value) || *value == false || value.as_f64() == Some(0.0)
}
