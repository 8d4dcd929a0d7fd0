//! A schema that all the recorded values of one place fit.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use itertools::Itertools;
use reqwest::Method;
use serde_json::json;

use super::credentials::Credentials;
use super::entries::Entry;
use crate::api::{FieldRoles, NO_ENVELOPE, is_moment, scalars, unwrapped};
use crate::openapi::{entries, members, pointer_name};
use crate::secrets::is_secret_field;
use crate::trace::{Fields, Json};

const DEEPEST: usize = 12;
const MOST_CHOICES: usize = 8;
const MOST_EXAMPLES: usize = 3;

/// By field: the few words that it seems to choose among.
pub type Choices = BTreeMap<String, BTreeSet<String>>;

pub struct Inference<'a> {
    pub credentials: &'a Credentials,
    pub roles: &'a FieldRoles,
    /// Set for a request, whose schema guides the making of data. That of a response holds no value.
    pub choices: Option<&'a Choices>,
}

impl Inference<'_> {
    pub fn schema(&self, samples: &[&Json], name: &str, depth: usize) -> Json {
        let kinds = BTreeSet::from_iter(samples.iter().map(|it| kind_of(it)));
        let has = |kind: &str| kinds.contains(kind);
        let solid = kinds.iter().filter(|it| **it != "null" && !(**it == "integer" && has("number"))).collect_vec();
        let mut schema = match solid.as_slice() {
            _ if depth > DEEPEST => return json!({}),
            [] => return json!({}),
            [only] if !has("null") => json!({"type": only}),
            all => json!({"type": all.iter().map(|it| **it).chain(has("null").then_some("null")).collect_vec()}),
        };
        if has("object") {
            let mut fields = IndexMap::<_, Vec<_>>::new();
            let mut unnamed = Vec::new();
            for (key, value) in samples.iter().flat_map(|it| entries(it)) {
                if self.credentials.allow_name(key) { fields.entry(key).or_default() } else { &mut unnamed }
                    .push(value);
            }
            if !unnamed.is_empty() {
                schema["additionalProperties"] = self.schema(&unnamed, name, depth + 1);
            }
            let properties = fields.iter().map(|(key, values)| ((*key).clone(), self.schema(values, key, depth + 1)));
            schema["properties"] = Fields::from_iter(properties).into();
            // The top level is left to experiments. Within it, a field that was always there is part of the shape.
            let objects = samples.iter().filter(|it| it.is_object()).count();
            let always = fields.iter().filter(|(_, values)| values.len() == objects).map(|(key, _)| *key).collect_vec();
            if self.choices.is_some() && depth > 0 && !always.is_empty() {
                schema["required"] = json!(always);
            }
        }
        if has("array") {
            schema["items"] = self.schema(&samples.iter().flat_map(|it| members(it)).collect_vec(), name, depth + 1);
        }
        let texts = samples.iter().filter_map(|it| it.as_str()).filter(|it| !it.is_empty()).unique().collect_vec();
        if let Ok(Some(format)) = texts.iter().map(|it| format_of(it)).all_equal_value() {
            schema["format"] = format.into();
        } else if let Some(choices) = self.choices.filter(|_| !is_secret_field(name)) {
            self.add_values(&mut schema, samples, name, choices);
        }
        schema
    }

    /// Names and prose are made up anew. Any other value may be the only one that the service takes.
    fn add_values(&self, schema: &mut Json, samples: &[&Json], name: &str, choices: &Choices) {
        let role = self.roles.of(name);
        if let Some(words) = choices.get(name).filter(|_| schema["type"] == "string") {
            let own = samples.iter().filter_map(|it| it.as_str()).filter(|it| self.credentials.allow(it));
            schema["enum"] = own.chain(words.iter().map(String::as_str)).unique().collect();
        } else if !role.is_identifying && !role.holds_ids && role.text_rank.is_none() {
            let is_kept = |value: &&&Json| match value {
                Json::String(text) => {
                    !text.is_empty() && text.len() <= 200 && self.credentials.cleaned(value, name) == ***value
                }
                other => other.is_number(),
            };
            let examples = samples.iter().filter(is_kept).unique().take(MOST_EXAMPLES).collect_vec();
            if !examples.is_empty() {
                schema["examples"] = json!(examples);
            }
        }
    }

    /// For the calls of one resource. A field is a choice if its few words come from the service, or come again.
    pub fn choices_in(&self, calls: &[&Entry]) -> Choices {
        let mut seen = BTreeMap::<String, [Vec<&str>; 3]>::new();
        let mut defaulted = BTreeSet::new();
        for call in calls.iter().filter(|it| it.is_success()) {
            if call.status == 201 {
                let [sent, shown] = [call.sent(), call.received()].map(|body| unwrapped(body, NO_ENVELOPE));
                defaulted.extend(shown.into_iter().map(|(name, _)| name).filter(|name| !sent.contains_key(name)));
            }
            let side = if call.method == Method::POST { 0 } else { 1 };
            for (side, body) in [(side, call.sent()), (2, call.received())] {
                for (pointer, text) in scalars(body, 50).into_iter().filter_map(|(at, it)| Some((at, it.as_str()?))) {
                    seen.entry(pointer_name(pointer.rsplit('/').next().unwrap_or_default())).or_default()[side]
                        .push(text);
                }
            }
        }
        let is_word = |text: &str| {
            (1..=24).contains(&text.len())
                && text.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it))
                && self.credentials.allow(text)
        };
        let choice = |(name, [created, updated, shown]): (String, [Vec<&str>; 3])| {
            let (role, words) = (
                self.roles.of(&name),
                BTreeSet::from_iter([&created, &updated, &shown].into_iter().flatten().copied()),
            );
            let is_free = role.is_identifying || role.holds_ids || role.names_a_user || role.text_rank.is_some();
            let is_unsent = |word: &&str| !created.contains(word) && !updated.contains(word);
            let has_default = defaulted.contains(&name) || shown.iter().any(is_unsent);
            let is_closed = role.is_status || role.is_scale || has_default || !created.iter().all_unique();
            let is_choice = (2..=MOST_CHOICES).contains(&words.len()) && words.iter().all(|it| is_word(it));
            (is_choice && is_closed && !is_free && !is_secret_field(&name))
                .then(|| (name, words.into_iter().map(str::to_owned).collect()))
        };
        seen.into_iter().filter_map(choice).collect()
    }
}

fn kind_of(value: &Json) -> &'static str {
    match value {
        Json::Null => "null",
        Json::Bool(_) => "boolean",
        Json::Number(number) if number.is_f64() => "number",
        Json::Number(_) => "integer",
        Json::String(_) => "string",
        Json::Array(_) => "array",
        Json::Object(_) => "object",
    }
}

fn format_of(text: &str) -> Option<&'static str> {
    match text.len() {
        36 if uuid::Uuid::parse_str(text).is_ok() => Some("uuid"),
        10 if is_moment(&text.into()) => Some("date"),
        _ if is_moment(&text.into()) && text.as_bytes()[10] == b'T' => Some("date-time"),
        _ if text.contains(' ') => None,
        _ if text.starts_with("http://") || text.starts_with("https://") => Some("uri"),
        _ => text.split_once('@').filter(|(_, host)| host.contains('.')).map(|_| "email"),
    }
}
