//! What a field is for, going by its name.

use super::values::{is_blank, is_zero};
use crate::openapi::{Resources, is_among, is_revision, singular, words};
use crate::secrets::is_secret_field;
use crate::trace::{Fields, Input, Json};

/// The service keeps these up itself, even where a client may send them.
const BOOKKEEPING: &str =
    "updated modified edited changed touched accessed seen viewed view hit timestamp ts ttl dirty";
/// To move one thing renumbers the others.
const PLACES: &str = "position order rank index sort sequence ordinal";
/// A thing in such a state leaves it by itself.
const PASSING: &str = "pending queued scheduled submitted accepted waiting running processing starting stopping \
creating updating deleting provisioning retrying sending progress new created requested";
const GONE: &str = "deleted removed trashed trash archived withdrawn cancelled canceled revoked disabled inactive \
deactivated discarded retired hidden void voided terminated closed deleting expired suspended";
const LIVE: &str = "active enabled visible published listed live alive";
/// A service may rightly change other fields along with one of these.
const SWITCHES: &str = "type kind mode reset clear unset remove";
const LIMITS: &str = "capacity limit max maximum quota slot seat spot copy cap";
const SHARING: &str = "public private visibility visible shared share permission acl published access";

fn has_word(name: &str, list: &str) -> bool {
    words(name).iter().any(|word| is_among(list, word) || is_among(list, &singular(word)))
}

pub fn is_status(name: &str) -> bool {
    words(name).last().is_some_and(|word| is_among("status state phase stage", word))
}

/// A status or a flag: what a verb changes.
pub fn is_standing(name: &str, value: &Json) -> bool {
    !is_bookkeeping(name) && (value.is_boolean() || value.is_string() && is_status(name))
}

/// The fields that say where a thing is in its life. Many flags are settings, and only a few are that.
pub fn status_of(fields: &Fields) -> Vec<(&String, &Json)> {
    let has_few_flags = fields.values().filter(|value| value.is_boolean()).count() <= 3;
    let counts = |name: &str| has_few_flags || is_status(name) || has_word(name, GONE);
    fields.iter().filter(|(name, value)| is_standing(name, value) && counts(name)).collect()
}

pub fn is_bookkeeping(name: &str) -> bool {
    has_word(name, BOOKKEEPING) || is_revision(name) || is_secret_field(name)
}

pub fn is_place(name: &str) -> bool {
    has_word(name, PLACES)
}

pub fn is_passing(value: &Json) -> bool {
    value.as_str().is_some_and(|text| has_word(text, PASSING))
}

pub fn is_hiding(name: &str) -> bool {
    has_word(name, GONE) || has_word(name, "private draft template fork internal")
}

/// Whether a number may be the most that a thing holds of others.
pub fn is_limit(name: &str) -> bool {
    has_word(name, LIMITS)
}

pub fn is_sharing(name: &str) -> bool {
    has_word(name, SHARING)
}

pub fn is_reference(resources: &Resources, name: &str) -> bool {
    resources.noun_named(name).is_some() || has_word(name, "id uuid owner parent")
}

pub fn is_switch(resources: &Resources, name: &str, value: &Json) -> bool {
    value.is_boolean() || is_status(name) || has_word(name, SWITCHES) || is_reference(resources, name)
}

/// As `assignee` and `assignees`, or `start_date` and `end_date`.
pub fn are_akin(one: &str, other: &str) -> bool {
    let other = Vec::from_iter(words(other).iter().map(|word| singular(word)));
    words(one).iter().any(|word| other.contains(&singular(word)))
}

pub fn is_marked_deleted(fields: &Fields) -> bool {
    fields.iter().any(|(name, value)| match value {
        Json::Bool(false) => has_word(name, LIVE),
        Json::String(text) if is_status(name) => has_word(text, GONE),
        _ => has_word(name, GONE) && !is_zero(value),
    })
}

/// Whether a request asks only what would happen.
pub fn is_rehearsal(input: &Input) -> bool {
    let mut options = input.query.iter().chain(&input.headers).chain(input.body.as_object().into_iter().flatten());
    options.any(|(name, value)| has_word(name, "dry dryrun preview simulate validate") && !is_blank(value))
}
