//! Breaking one rule of a valid request, in a way that is still a violation on the wire.

use std::collections::BTreeSet;

use rand::seq::SliceRandom;
use serde_json::json;

use super::values::{DataStyle, MAX_ITEMS};
use crate::api::generate::values;
use crate::openapi::json::{entries, members, pointer_step, unquoted};
use crate::openapi::operation::{Media, Operation, Param, Place, Style};
use crate::openapi::patterns::LONGEST;
use crate::openapi::schema::flatten::{first_branch, flatten, size, types};
use crate::openapi::schema::{HIDDEN, Schema};
use crate::trace::{Fields, Input, Json, Rng};

const MAX_DEPTH: usize = 4;

impl Operation {
    /// Whether an input breaks no rule of the document. It is quicker than to ask which.
    pub fn allows(&self, input: &Input) -> bool {
        self.parts(input)
            .into_iter()
            .all(|(_, schema, value, is_required)| value.map_or(!is_required, |it| schema.allows(&it)))
    }

    /// The rules of the document that an input breaks.
    pub fn violations(&self, input: &Input) -> BTreeSet<String> {
        let mut rules = BTreeSet::new();
        for (name, schema, value, is_required) in self.parts(input) {
            match value {
                Some(value)
                    if !schema.allows(&value)
                        && let Some(validator) = schema.validator() =>
                {
                    rules.extend(validator.iter_errors(&value).map(|error| format!("{name} {}", error.masked())))
                }
                None if is_required => _ = rules.insert(name.to_owned()),
                _ => {}
            }
        }
        rules
    }

    /// Each parameter and the body: its name, its schema, its value, and whether it is required.
    fn parts(&self, input: &Input) -> Vec<(&str, &Schema, Option<Json>, bool)> {
        let (mut input, mut parts) = (input.clone(), Vec::new());
        for param in &self.params {
            let value = input.fields(param.place).get(&param.name).cloned();
            let value = if param.style == Style::Json { value } else { value.and_then(on_the_wire) };
            parts.push((param.name.as_str(), &param.schema, value, param.is_required));
        }
        parts.extend(
            self.body
                .as_ref()
                .map(|body| ("", &body.schema, input.media.is_some().then_some(input.body), body.is_required)),
        );
        parts
    }
}

/// An object with no fields leaves no trace in a URL or a header.
fn on_the_wire(value: Json) -> Option<Json> {
    let Json::Object(fields) = value else { return Some(value) };
    let kept = Fields::from_iter(fields.into_iter().filter_map(|(name, field)| Some((name, on_the_wire(field)?))));
    (!kept.is_empty()).then(|| kept.into())
}

/// Leaves the input as it is if nothing can be broken.
pub fn violate(operation: &Operation, input: &mut Input, rng: &mut Rng) {
    // `None` is the body, which has more rules than a parameter and so gets more turns.
    let mut targets: Vec<Option<&Param>> = operation.params.iter().map(Some).collect();
    targets.extend(operation.body.iter().flat_map(|_| [None; 3]));
    targets.shuffle(rng);
    input.invalid = targets.into_iter().find_map(|target| match target {
        Some(param) => violate_param(param, input, rng),
        None => violate_body(operation, input, rng),
    });
}

fn violate_param(param: &Param, input: &mut Input, rng: &mut Rng) -> Option<String> {
    let (fields, is_text) = (input.fields(param.place), param.style != Style::Json);
    let place = format!("{} {}", param.place.name(), param.name);
    let value = fields.get(&param.name).cloned();
    let value = value.unwrap_or_else(|| values::valid(&param.schema, &param.name, DataStyle::Minimal, is_text, rng));
    let broken = broken(&param.schema, &value, is_text, rng).filter(|(value, _)| !is_text || *value != json!({}));
    if param.is_required && param.place != Place::Path && (broken.is_none() || rand::RngExt::random_bool(rng, 0.3)) {
        fields.shift_remove(&param.name);
        return Some(format!("{place}: required"));
    }
    let (value, rule) = broken?;
    fields.insert(param.name.clone(), value);
    Some(format!("{place}{rule}"))
}

fn violate_body(operation: &Operation, input: &mut Input, rng: &mut Rng) -> Option<String> {
    let (body, media) = (operation.body.as_ref()?, Media::of(input.media.as_ref()?));
    if media == Media::Other || body.is_file {
        return None;
    }
    let (value, rule) = broken(&body.schema, &input.body, media != Media::Json, rng)?;
    // An empty form is no body at all, which may be allowed.
    if media != Media::Json && !body.is_required && value == json!({}) {
        return None;
    }
    input.body = value;
    Some(format!("body{rule}"))
}

/// The value with one change that the validator refuses, and the place and rule of that change.
fn broken(schema: &Schema, value: &Json, is_text: bool, rng: &mut Rng) -> Option<(Json, String)> {
    let validator = schema.allows(value).then(|| schema.validator())??;
    let mut search = Search { root: schema.root(), is_text, changes: Vec::new() };
    search.visit(schema.json(), value, "", "", 0);
    search.changes.shuffle(rng);
    search.changes.into_iter().find_map(|Change { pointer, replacement, rule }| {
        let mut changed = value.clone();
        *changed.pointer_mut(&pointer)? = replacement;
        let is_refused = |value: &Json| {
            let is_overlap = |error: &jsonschema::ValidationError| {
                matches!(error.kind(), jsonschema::error::ValidationErrorKind::OneOfMultipleValid { .. })
            };
            validator.iter_errors(value).any(|error| !is_overlap(&error))
        };
        let mut others = changed.pointer(&pointer).filter(|_| is_text).map(readings).unwrap_or_default().into_iter();
        let is_refused_as = |reading: Json| {
            let mut reread = changed.clone();
            reread.pointer_mut(&pointer).map(|part| *part = reading).is_some() && is_refused(&reread)
        };
        (is_refused(&changed) && others.all(is_refused_as)).then_some((changed, rule))
    })
}

/// What else a value may be taken for once it is text, which has no types and shows no list of one.
fn readings(value: &Json) -> Vec<Json> {
    let typed = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| Json::from(text));
    let texts = match value {
        Json::Object(_) => return Vec::new(),
        Json::Array(items) => Vec::from_iter(items.iter().map(unquoted)),
        scalar => unquoted(scalar).split(',').map(str::to_owned).collect(),
    };
    let whole = texts.join(",");
    let (plain, read) = (texts.iter().cloned().collect(), texts.iter().map(|it| typed(it)).collect());
    vec![typed(&whole), whole.into(), plain, read]
}

struct Change {
    pointer: String,
    replacement: Json,
    rule: String,
}

struct Search<'a> {
    root: &'a Json,
    is_text: bool,
    changes: Vec<Change>,
}

impl Search<'_> {
    /// `place` is `pointer` with `*` for the indices.
    fn visit(&mut self, schema: &Json, value: &Json, pointer: &str, place: &str, depth: usize) {
        let flat = flatten(self.root, schema, &mut first_branch);
        if depth > MAX_DEPTH || flat[HIDDEN] == true {
            return;
        }
        for (rule, replacement) in self.replacements(&flat, value) {
            let is_lost = self.is_text
                && (replacement == "" || replacement == json!([]) || replacement == json!({}) && !pointer.is_empty());
            if !is_lost {
                let rule = if place.is_empty() { format!(": {rule}") } else { format!(" {place}: {rule}") };
                self.changes.push(Change { pointer: pointer.to_owned(), replacement, rule });
            }
        }
        for (name, field) in entries(value) {
            if let Some(schema) = flat["properties"].get(name) {
                let step = pointer_step(name);
                self.visit(schema, field, &format!("{pointer}/{step}"), &format!("{place}/{step}"), depth + 1);
            }
        }
        if let Some(first) = members(value).first() {
            let schema = flat["prefixItems"].get(0).unwrap_or(&flat["items"]);
            self.visit(schema, first, &format!("{pointer}/0"), &format!("{place}/*"), depth + 1);
        }
    }

    fn replacements(&self, flat: &Json, value: &Json) -> Vec<(String, Json)> {
        let mut found = Vec::new();
        let mut add = |rule: &str, value: Option<Json>| {
            let has_rule = rule.split(' ').next().is_some_and(|keyword| flat.get(keyword).is_some());
            found.extend(value.filter(|_| has_rule).map(|value| (rule.to_owned(), value)));
        };
        let wrong_type = match types(flat).first() {
            Some(&("integer" | "number" | "boolean")) => Some("wrong".into()),
            _ if self.is_text => None,
            Some(&"string") => Some(json!({"wrong": true})),
            _ => Some("wrong".into()),
        };
        add("type", wrong_type);
        let unlisted = if value.is_number() { json!(987_654) } else { json!("unlisted") };
        add("enum", Some(unlisted.clone()));
        add("const", Some(unlisted));
        let below = |key: &str| size(flat, key)?.checked_sub(1).filter(|size| *size <= MAX_ITEMS);
        let above = |key: &str, limit: usize| size(flat, key).filter(|size| *size <= limit).map(|size| size + 1);
        match value {
            Json::Number(_) => {
                let shifted = |from: &Json, by: i64| match from.as_i64() {
                    Some(whole) => whole.checked_add(by).map(Json::from),
                    None => from.as_f64().map(|number| (number + by as f64).into()),
                };
                for (key, by) in [("minimum", -1), ("maximum", 1), ("exclusiveMinimum", 0), ("exclusiveMaximum", 0)] {
                    add(key, shifted(&flat[key], by));
                }
                add("multipleOf", shifted(value, 1));
            }
            Json::String(text) => {
                let resized =
                    |length| text.chars().chain(std::iter::repeat('a')).take(length).collect::<String>().into();
                // Part of an address, or one with more at its end, could be somebody's.
                let resized =
                    |length| if text.contains(['.', ':']) { "_".repeat(length).into() } else { resized(length) };
                add("minLength", below("minLength").map(resized));
                add("maxLength", above("maxLength", LONGEST).map(resized));
                add("pattern", Some("!".repeat(text.chars().count().max(1)).into()));
            }
            Json::Array(items) => {
                let resized = |length| items.iter().cycle().take(length).cloned().collect();
                add("minItems", below("minItems").map(resized));
                add("maxItems", above("maxItems", MAX_ITEMS).map(resized));
                let is_unique = flat["uniqueItems"] == true;
                add(
                    "uniqueItems",
                    items.first().filter(|_| is_unique).map(|first| vec![first.clone(); items.len().max(2)].into()),
                );
            }
            Json::Object(fields) => {
                for name in members(&flat["required"]).iter().map(unquoted) {
                    let mut rest = fields.clone();
                    add(&format!("required {name}"), rest.shift_remove(&name).map(|_| rest.into()));
                }
                if flat["additionalProperties"] == false && !self.is_text {
                    let mut more = fields.clone();
                    more.insert("unexpected".into(), true.into());
                    add("additionalProperties", Some(more.into()));
                }
            }
            _ => {}
        }
        found
    }
}
