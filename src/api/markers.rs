//! Follows the values that a request sent to where a response shows them, which needs no English.

use super::entities::claims::{carries, is_random};
use super::entities::ids::id_text;
use super::names::{HANDED_BACK, KEY_ENDINGS, KEYS, REVISIONS};
use crate::openapi::{entries, pointer_step};
use crate::trace::Json;

const DEEPEST: usize = 6;
const MOST_VALUES: usize = 2_000;

/// Each text and number within a value, with its pointer. Of a list, only the first `members` are entered.
pub fn scalars(value: &Json, members: usize) -> Vec<(String, &Json)> {
    let (mut found, mut open) = (Vec::new(), std::collections::VecDeque::from([(String::new(), value, 0)]));
    while let Some((pointer, value, depth)) = open.pop_front() {
        match value {
            Json::String(_) | Json::Number(_) => found.push((pointer, value)),
            _ if depth == DEEPEST || found.len() + open.len() > MOST_VALUES => {}
            Json::Array(items) => {
                open.extend(
                    items.iter().take(members).zip(0..).map(|(it, at)| (format!("{pointer}/{at}"), it, depth + 1)),
                );
            }
            _ => open
                .extend(entries(value).map(|(name, it)| (format!("{pointer}/{}", pointer_step(name)), it, depth + 1))),
        }
    }
    found
}

pub fn is_moment(value: &Json) -> bool {
    value.as_str().is_some_and(|it| it.len() >= 10 && it.as_bytes()[4] == b'-' && it.as_bytes()[7] == b'-')
}

/// Whether a text is unlikely to be anywhere unless we sent it.
pub fn is_marker(value: &Json) -> bool {
    value.as_str().is_some_and(|it| it.chars().filter(|it| it.is_alphanumeric()).count() >= 6) && !is_moment(value)
}

/// Whether a value could stand in a path for one entity.
pub fn may_be_key(value: &Json) -> bool {
    match value {
        Json::String(text) => (1..=200).contains(&text.len()) && !text.contains([' ', '/', '\n']) && !is_moment(value),
        _ => value.is_u64(),
    }
}

/// Whether a field or a header may hold a key or a version, however its name is spelt.
pub fn may_name_a_key(name: &str) -> bool {
    let name = name.to_lowercase();
    [KEY_ENDINGS, REVISIONS, HANDED_BACK].iter().flat_map(|it| it.iter()).any(|it| it != "name" && name.ends_with(it))
}

/// Whether a field may hold the key of the entity that it is in.
pub fn names_own_key(name: &str) -> bool {
    KEYS.has(&name.to_lowercase()) && may_name_a_key(name)
}

/// Whether the service seems to have made a value up to name something.
pub fn is_opaque(value: &Json) -> bool {
    let text = id_text(value);
    let has = |test: fn(&char) -> bool| text.chars().skip(1).any(|it| test(&it));
    let is_mixed = has(char::is_ascii_digit) || has(char::is_ascii_uppercase) && has(char::is_ascii_lowercase);
    may_be_key(value) && (is_random(value) || text.len() >= 8 && is_mixed)
}

/// The pointers at which a body shows one of the markers.
pub fn sightings(body: &Json, markers: &[Json]) -> Vec<String> {
    let shown = scalars(body, usize::MAX).into_iter().filter(|(_, value)| markers.iter().any(|it| carries(value, it)));
    shown.map(|(pointer, _)| pointer).collect()
}
