//! What a document says of responses.

use base::text::clip;

use super::document::Document;
use super::json::{entries, members, pointer_name, pointer_step};
use super::operation::{Media, Operation, essence};
use super::schema::flatten::{first_branch, flatten, types};
use super::schema::{HIDDEN, Schema};
use crate::secrets::is_secret_field;
use crate::trace::Json;

/// The validator keeps every error that it finds, at hundreds of bytes each.
const LONGEST_EXPLAINED: usize = 1 << 20;

/// A response that breaks its schema.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    /// The status, the place and the keyword. It has no values, so it is equal for equal failures.
    pub detail: String,
    pub message: String,
    /// The rule that is broken, if it stands in a schema that has a name in the document.
    pub rule: Option<String>,
    /// The pointer of the invalid value, the keyword that it violates, and the property that `required` asks for.
    pub place: Option<(String, String, Option<String>)>,
}

impl Document {
    /// Gives nothing wherever the document leaves doubt.
    pub fn check_response(
        &self,
        operation: &Operation,
        status: u16,
        content_type: Option<&str>,
        body: &[u8],
    ) -> Option<Mismatch> {
        let media = essence(content_type?);
        let has_no_body = operation.method == "HEAD" || matches!(status, 204 | 205 | 304) || body.is_empty();
        if has_no_body || Media::of(&media) != Media::Json {
            return None;
        }
        let schema = schema_for(operation, status, &media)?;
        let flat = || flatten(schema.root(), schema.json(), &mut first_branch);
        // A file is whatever it is, and may well be JSON.
        let is_file = || flat()["format"] == "binary";
        let body = body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(body);
        let mut value: Json = match serde_json::from_slice(body) {
            Ok(value) => value,
            Err(cause) => {
                let is_structured = matches!(types(&flat()).first(), Some(&("object" | "array")));
                // JSON that is too deep or has too large a number to hold is still JSON.
                // So is a stream of values, one after another.
                let mut values = serde_json::Deserializer::from_slice(body).into_iter::<serde::de::IgnoredAny>();
                let is_malformed = values.any(|value| value.is_err());
                let message = format!("the body of the {status} response is not JSON: {cause}");
                return (is_structured && is_malformed).then(|| Mismatch {
                    detail: format!("{status} not JSON"),
                    message,
                    rule: None,
                    place: None,
                });
            }
        };
        if schema.allows(&value) || is_file() {
            return None;
        }
        let validator = schema.validator()?;
        let is_cut = body.len() > LONGEST_EXPLAINED;
        if is_cut && !narrow(&mut value, &validator) {
            let message = format!("the {status} response violates its schema, and is too large to say where");
            return Some(Mismatch { detail: format!("{status} large"), message, rule: None, place: None });
        }
        let mismatches = validator.iter_errors(&value).take(100).map(|error| {
            let pointer = error.instance_path().to_string();
            let place = stable_place(schema, &value, &pointer);
            let at = if pointer.is_empty() {
                String::new()
            } else {
                format!(" at {}", clip(if is_cut { &place } else { &pointer }, 200))
            };
            let is_secret = pointer.split('/').any(is_secret_field);
            let flaw = if is_secret { error.masked().to_string() } else { error.to_string() };
            let missing = match error.kind() {
                jsonschema::error::ValidationErrorKind::Required { property } => property.as_str().map(str::to_owned),
                _ => None,
            };
            Mismatch {
                place: Some((pointer, error.kind().keyword().to_owned(), missing)),
                detail: format!("{status} {place} {}", error.kind().keyword()),
                message: format!("the {status} response violates its schema{at}: {}", clip(&flaw, 300)),
                rule: schema.written_place(error.schema_path().as_str()),
            }
        });
        // A format that is always wrong must not hide the rest.
        mismatches.min_by_key(|it| (it.detail.ends_with(" format"), it.detail.clone()))
    }

    /// The paths of the scalar properties of its first successful response, two levels deep.
    pub fn response_fields(&self, operation: &Operation) -> Vec<Vec<String>> {
        let Some(reply) = operation.replies.iter().find(|reply| reply.status.starts_with('2')) else {
            return Vec::new();
        };
        let root = reply.schema.root();
        let properties = |flat: &Json| -> Vec<(String, Json)> {
            let all = entries(&flat["properties"])
                .map(|(name, field)| (name.clone(), flatten(root, field, &mut first_branch)));
            all.filter(|(_, field)| field[HIDDEN] != true).collect()
        };
        let is_scalar = |flat: &Json| !matches!(types(flat).first(), Some(&("object" | "array")));
        let mut paths = Vec::new();
        for (name, field) in properties(&flatten(root, reply.schema.json(), &mut first_branch)) {
            let inner = properties(&field).into_iter().filter(|(_, inner)| is_scalar(inner));
            paths.extend(inner.map(|(inner, _)| vec![name.clone(), inner]));
            paths.extend(is_scalar(&field).then(|| vec![name]));
        }
        paths
    }
}

fn schema_for<'a>(operation: &'a Operation, status: u16, media: &str) -> Option<&'a Schema> {
    // Beside a success, `default` describes the errors; alone, it describes the success.
    let has_success = operation.statuses.iter().any(|key| key.starts_with('2'));
    let is_default = if has_success { status >= 400 } else { status / 100 == 2 && operation.statuses.len() == 1 };
    let keys = [status.to_string(), format!("{}XX", status / 100)].into_iter();
    let key = keys.chain(is_default.then(|| "DEFAULT".to_owned())).find(|key| operation.statuses.contains(key))?;
    let replies = || operation.replies.iter().filter(|reply| reply.status == key);
    let reply =
        replies().find(|reply| reply.media == media).or_else(|| replies().find(|reply| reply.media.contains('*')));
    reply.map(|reply| &reply.schema)
}

/// A pointer with `*` for indices and for the keys of maps, which are data.
fn stable_place(schema: &Schema, mut value: &Json, pointer: &str) -> String {
    let root = schema.root();
    let (mut flat, mut place) = (flatten(root, schema.json(), &mut first_branch), String::new());
    for step in pointer.split('/').skip(1) {
        let name = pointer_name(step);
        let (shown, schema) = match flat["properties"].get(&name) {
            _ if value.is_array() => ("*", &flat["items"]),
            Some(schema) => (step, schema),
            None => ("*", &flat["additionalProperties"]),
        };
        place += &format!("/{shown}");
        value = value.pointer(&format!("/{step}")).unwrap_or(&Json::Null);
        flat = flatten(root, schema, &mut first_branch);
    }
    if place.is_empty() { "/".to_owned() } else { place }
}

/// Halves the longest list of an invalid value, again and again, so that it stays invalid. Says whether it got small.
fn narrow(value: &mut Json, validator: &jsonschema::Validator) -> bool {
    const LONGEST_LIST: usize = 64;
    fn longest(value: &Json) -> (usize, String) {
        let own = (members(value).len(), String::new());
        let items = members(value).iter().take(LONGEST_LIST).enumerate().map(|(index, item)| (index.to_string(), item));
        let fields = entries(value).map(|(name, field)| (pointer_step(name), field));
        let inner = items.chain(fields).map(|(step, inner)| (longest(inner), step));
        inner.map(|((length, rest), step)| (length, format!("/{step}{rest}"))).fold(own, Ord::max)
    }
    for _ in 0..64 {
        let (length, pointer) = longest(value);
        let Some(list) =
            value.pointer_mut(&pointer).and_then(Json::as_array_mut).filter(|list| list.len() > LONGEST_LIST)
        else {
            break;
        };
        let second_half = list.split_off(length / 2);
        if validator.is_valid(value)
            && let Some(list) = value.pointer_mut(&pointer)
        {
            *list = second_half.into();
        }
    }
    value.to_string().len() <= LONGEST_EXPLAINED && !validator.is_valid(value)
}
