//! Finds an entity, or a list of entities, in a body that may wrap it.

use super::steps::patches::patched_fields;
use crate::api::names;
use crate::api::spelling::{plain, singular};
use crate::openapi::json::entries;
use crate::openapi::schema::flatten::{first_branch, flatten, types};
use crate::openapi::{Document, Operation, members, pointer_step};
use crate::trace::{Fields, Json};

/// In the place of a noun, where a field such as `data` is the entity's own.
pub const NO_ENVELOPE: &str = "none";

/// The fields of the entity that a body is about.
pub fn unwrapped(body: &Json, noun: &str) -> Fields {
    if let Some(fields) = patched_fields(body) {
        return fields;
    }
    // A read by key may answer with a list of one.
    let sole = || {
        entries(body).find(|(name, it)| {
            plain(name) == noun && members(it).len() == 1 && it[0].is_object() && body.get("id").is_none()
        })
    };
    let inner = envelope(body, noun).map(|name| &body[name]).or_else(|| Some(&sole()?.1[0])).unwrap_or(body);
    let fields = match has_attributes(inner) {
        true => Vec::from_iter(entries(inner).filter(|(name, _)| *name == "id").chain(entries(&inner["attributes"]))),
        false => entries(inner).collect(),
    };
    fields.into_iter().map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// The object that holds the entity's fields.
pub fn unwrapped_mut<'a>(body: &'a mut Json, noun: &str) -> Option<&'a mut Fields> {
    let inner = match envelope(body, noun).cloned() {
        Some(name) => body.get_mut(name)?,
        None => body,
    };
    if has_attributes(inner) { inner.get_mut("attributes")? } else { inner }.as_object_mut()
}

/// The pointer to that object. In a list of them, it is the first.
pub fn pointer_to_fields(body: &Json, noun: &str) -> String {
    let (pointer, inner) = match envelope(body, noun) {
        Some(name) => (format!("/{}", pointer_step(name)), &body[name]),
        None => (if body.is_array() { "/0" } else { "" }.to_owned(), body),
    };
    if has_attributes(inner) { pointer + "/attributes" } else { pointer }
}

fn envelope<'a>(body: &'a Json, noun: &str) -> Option<&'a String> {
    // Beside an id, `data` is one of the entity's own fields.
    let is_envelope = |name: &str| (names::AROUND_ONE.has(name) || plain(name) == noun) && body.get("id").is_none();
    entries(body)
        .find(|(name, inner)| noun != NO_ENVELOPE && is_envelope(name) && inner.is_object())
        .map(|(name, _)| name)
}

/// As JSON:API has it.
fn has_attributes(entity: &Json) -> bool {
    entity.get("type").is_some() && entity["attributes"].is_object()
}

/// The members of the list that a body holds.
pub fn listed<'a>(body: &'a Json, noun: &str) -> Option<&'a Vec<Json>> {
    list_in(body, noun)?.as_array()
}

/// That list itself, down to one envelope within another.
pub fn list_in<'a>(body: &'a Json, noun: &str) -> Option<&'a Json> {
    if body.is_array() {
        return Some(body);
    }
    let holders = || std::iter::once(body).chain(entries(body).map(|(_, inner)| inner));
    let lists = || holders().flat_map(entries).filter(|(_, inner)| inner.is_array());
    let is_named = |name: &str| names::AROUND_MANY.has(name) || singular(name) == noun;
    let is_aside = |name: &str| names::BESIDE_MANY.has(&plain(name));
    let other = || lists().find(|(name, list)| !is_aside(name) && members(list).iter().all(Json::is_object));
    lists().find(|(name, _)| is_named(name)).or_else(other).map(|(_, list)| list)
}

impl Document {
    /// Whether its first successful response is a list, bare or in an envelope. Nothing if no schema says.
    pub fn answers_with_list(&self, operation: &Operation) -> Option<bool> {
        let schema = &operation.replies.iter().find(|reply| reply.status.starts_with('2'))?.schema;
        let (root, whole) = (schema.root(), schema.json());
        let is_list = |schema: &Json| types(&flatten(root, schema, &mut first_branch)).first() == Some(&"array");
        let (flat, own) = (flatten(root, whole, &mut first_branch), operation.path.trim_end_matches('/'));
        let is_envelope = |name: &str| names::AROUND_MANY.has(name) || own.rsplit('/').next() == Some(name);
        let mut fields = entries(&flat["properties"]).peekable();
        let is_described = is_list(whole) || fields.peek().is_some();
        is_described.then(|| is_list(whole) || fields.any(|(name, field)| is_envelope(name) && is_list(field)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_entity_is_found_in_its_envelope() {
        for (body, expected) in [
            (json!({"id": 1, "data": {"a": 2}}), json!({"id": 1, "data": {"a": 2}})),
            (json!({"status": "ok", "data": {"id": 1}}), json!({"id": 1})),
            (json!({"note": {"id": 1}}), json!({"id": 1})),
            (json!({"address": {"city": "a"}}), json!({"address": {"city": "a"}})),
            (json!({"data": {"type": "note", "id": "1", "attributes": {"a": 2}}}), json!({"id": "1", "a": 2})),
            (json!([1]), json!({})),
        ] {
            assert_eq!(Json::from(unwrapped(&body, "note")), expected, "{body}");
        }
    }

    #[test]
    fn a_list_is_found_in_its_envelope() {
        for body in [
            json!([{"id": 1}]),
            json!({"tags": ["a"], "items": [{"id": 1}]}),
            json!({"_embedded": {"notes": [{"id": 1}]}}),
            json!({"errors": [], "found": [{"id": 1}]}),
        ] {
            assert_eq!(listed(&body, "note"), Some(&vec![json!({"id": 1})]), "{body}");
        }
        assert_eq!(listed(&json!({"id": 1}), "note"), None);
    }
}
