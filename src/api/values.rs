//! What a value says, by its form or by its words.

use super::{ApiMap, names};
use crate::openapi::entries;
use crate::trace::Json;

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

/// Whether it is a status that an entity leaves by itself.
pub fn is_passing(value: &Json) -> bool {
    value.as_str().is_some_and(|text| names::PASSING.occur_in(text))
}

/// Whether it is a status that a refused write may rightly leave.
pub fn records_a_failure(value: &Json) -> bool {
    value.as_str().is_some_and(|text| names::FAILURES.iter().any(|word| text.to_lowercase().contains(word)))
}

pub fn is_masked(value: &Json) -> bool {
    value
        .as_str()
        .is_some_and(|text| text.contains("***") || text.contains('•') || text.to_lowercase().contains("redacted"))
}

/// Whether a status of a task meets a test.
pub fn has_a_status(api: &ApiMap, task: &Json, test: fn(&Json) -> bool) -> bool {
    let parts = std::iter::once(task).chain(entries(task).map(|(_, inner)| inner));
    parts.flat_map(entries).any(|(name, value)| api.field(name).is_status && test(value))
}

/// Whether a body is a long-running operation that has yet to finish, and no entity with such a flag.
pub fn says_not_done(body: &Json) -> bool {
    let is_operation = body.get("id").is_none() && body["name"].as_str().is_some_and(|it| it.contains('/'));
    is_operation && entries(body).all(|(name, value)| !names::FINISHED.has(name) || *value == false)
}
