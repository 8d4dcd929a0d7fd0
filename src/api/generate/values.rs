//! Valid values for a schema.

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::numbers::number;
use crate::api::field_roles::is_identifying;
use crate::api::generate::strings;
use crate::openapi::json::{entries, members, unquoted};
use crate::openapi::schema::flatten::{first_branch, flatten, size, types};
use crate::openapi::schema::{HIDDEN, NULLABLE, Schema};
use crate::trace::{Fields, Json, Rng};

const ATTEMPTS: usize = 24;
/// Below this depth only what is required is made, which ends most recursion.
const OPTIONAL_DEPTH: usize = 4;
const MAX_DEPTH: usize = 16;
const MAX_NODES: usize = 5000;
pub const MAX_ITEMS: usize = 200;

/// A value that fits the schema, if one is found. Text, as in a URL or a form, has no null and nothing empty.
pub fn valid(schema: &Schema, name: &str, style: DataStyle, is_text: bool, rng: &mut Rng) -> Json {
    let mut value = Json::Null;
    for attempt in 0..ATTEMPTS {
        // What is required may be too little to tell branches apart, and more may be too much.
        let style = match attempt % 4 {
            2 if attempt > 4 => DataStyle::Minimal,
            3 => DataStyle::Typical,
            _ => style,
        };
        let mut maker = Maker { root: schema.root(), style, attempt, is_text, nodes: 0, rng };
        value = maker.value(schema.json(), name, 0);
        if schema.is_simple() || schema.allows(&value) {
            break;
        }
    }
    value
}

/// A value for one part of a schema, with no check.
pub fn of_part(schema: &Schema, part: &Json, name: &str, style: DataStyle, rng: &mut Rng) -> Json {
    Maker { root: schema.root(), style, attempt: 2, is_text: true, nodes: 0, rng }.value(part, name, 1)
}

struct Maker<'a> {
    root: &'a Json,
    style: DataStyle,
    attempt: usize,
    is_text: bool,
    nodes: usize,
    rng: &'a mut Rng,
}

impl Maker<'_> {
    fn flat(&mut self, schema: &Json) -> Json {
        let is_plainest = self.attempt == 0 && self.style == DataStyle::Minimal;
        flatten(self.root, schema, &mut |branches| {
            let chosen = self.rng.random_range(0..branches.len().max(1));
            let is_null = branches.get(chosen).is_some_and(|branch| branch["type"][0] == "null");
            if is_plainest || is_null && self.is_text { first_branch(branches) } else { chosen }
        })
    }

    fn value(&mut self, schema: &Json, name: &str, depth: usize) -> Json {
        let flat = self.flat(schema);
        self.of_flat(&flat, name, depth)
    }

    fn of_flat(&mut self, flat: &Json, name: &str, depth: usize) -> Json {
        self.nodes += 1;
        let kinds = types(flat);
        let at_bound = self.style == DataStyle::Boundary;
        let may_be_null = !self.is_text && depth > 0 && (flat[NULLABLE] == true || kinds.contains(&"null"));
        let wants_null = depth > OPTIONAL_DEPTH || at_bound && self.rng.random_bool(0.25);
        if depth > MAX_DEPTH || self.nodes > MAX_NODES || may_be_null && wants_null {
            return Json::Null;
        }
        if let Some(value) = self.given(flat, name, depth) {
            return value;
        }
        let solid: Vec<&str> = kinds.iter().copied().filter(|kind| *kind != "null").collect();
        match solid.choose(self.rng).or(kinds.first()).copied() {
            Some("object") => self.object(flat, depth),
            None if name.is_empty() && !self.is_text => self.object(flat, depth),
            Some("array") => self.array(flat, name, depth),
            Some("integer") => number(flat, name, true, at_bound, self.rng),
            Some("number") => number(flat, name, false, at_bound, self.rng),
            Some("boolean") => self.rng.random::<bool>().into(),
            Some("null") => Json::Null,
            _ => {
                let text = strings::string(flat, name, at_bound, self.rng);
                if text.is_empty() && self.is_text && flat["maxLength"] != 0 { "a".into() } else { text.into() }
            }
        }
    }

    /// A value that the schema spells out.
    fn given(&mut self, flat: &Json, name: &str, depth: usize) -> Option<Json> {
        let listed: Vec<&Json> = members(&flat["enum"]).iter().filter(|value| !value.is_null()).collect();
        let tag = flat.get("x-tagged").filter(|tag| listed.is_empty() || listed.contains(tag));
        if let Some(fixed) = flat.get("const").or(tag) {
            return Some(fixed.clone());
        }
        let share = match self.style {
            // An example may itself be invalid.
            _ if self.attempt > 1 => 0.0,
            DataStyle::Minimal => 1.0,
            // An example may be all that tells what form a text must have.
            DataStyle::Full if flat["examples"][0].is_string() && !is_identifying(name) => 0.75,
            DataStyle::Boundary | DataStyle::Full => 0.0,
            DataStyle::Typical | DataStyle::Invalid => 0.3,
        };
        let example = members(&flat["examples"]).choose(self.rng).or(flat.get("default"));
        let example = example.filter(|example| has_type(example, flat) && !(self.is_text && *example == ""));
        match example.filter(|_| self.rng.random_bool(share)) {
            Some(example) if listed.contains(&example) => Some(example.clone()),
            Some(example) if listed.is_empty() && !(example.is_string() && strings::is_address(flat, name)) => {
                let mut example = example.clone();
                self.drop_hidden(&mut example, flat, depth);
                strings::defuse(&mut example, name, self.rng);
                Some(example)
            }
            _ => listed.choose(self.rng).copied().cloned(),
        }
    }

    /// One example often serves for requests and responses both.
    fn drop_hidden(&mut self, example: &mut Json, flat: &Json, depth: usize) {
        match example {
            _ if depth > MAX_DEPTH => {}
            Json::Object(fields) => fields.retain(|name, field| {
                let flat = self.flat(&flat["properties"][name]);
                self.drop_hidden(field, &flat, depth + 1);
                if field.is_string() && flat.get("enum").is_none() && strings::is_address(&flat, name) {
                    *field = strings::string(&flat, name, false, self.rng).into();
                }
                flat[HIDDEN] != true
            }),
            Json::Array(items) => {
                let flat = self.flat(&flat["items"]);
                items.iter_mut().for_each(|item| self.drop_hidden(item, &flat, depth + 1));
            }
            _ => {}
        }
    }

    fn object(&mut self, flat: &Json, depth: usize) -> Json {
        let required = members(&flat["required"]);
        let least = size(flat, "minProperties").unwrap_or(0).min(MAX_ITEMS);
        let most = size(flat, "maxProperties").unwrap_or(usize::MAX);
        let share = match self.style {
            _ if depth >= OPTIONAL_DEPTH || self.nodes > MAX_NODES / 10 => 0.0,
            DataStyle::Minimal => 0.0,
            DataStyle::Full if depth <= 1 => 1.0,
            // In a small body, what is called optional is often needed.
            DataStyle::Typical if depth == 0 && entries(&flat["properties"]).count() <= 6 => 0.75,
            _ => 0.5,
        };
        let extra = &flat["additionalProperties"];
        let mut fields = Fields::new();
        let names = required.iter().filter_map(Json::as_str).map(|name| (name, true));
        for (name, is_required) in names.chain(entries(&flat["properties"]).map(|(name, _)| (name.as_str(), false))) {
            let is_wanted = is_required || fields.len() < least || fields.len() < most && self.rng.random_bool(share);
            let schema = flat["properties"].get(name).unwrap_or(extra);
            if is_wanted && !fields.contains_key(name) && *schema != false {
                let field = self.flat(schema);
                if field[HIDDEN] != true {
                    fields.insert(name.to_owned(), self.of_flat(&field, name, depth + 1));
                }
            }
        }
        for (name, needs) in entries(&flat["dependentRequired"]) {
            for need in members(needs).iter().map(unquoted) {
                if fields.contains_key(name) && !fields.contains_key(&need) {
                    fields.insert(need.clone(), self.value(&flat["properties"][&need], &need, depth + 1));
                }
            }
        }
        let patterned = entries(&flat["patternProperties"]).next();
        let is_map = flat.get("properties").is_none() && (extra.is_object() || patterned.is_some());
        // A map of a stated type is seldom meant to be empty.
        let is_filled = matches!(self.style, DataStyle::Typical | DataStyle::Full)
            && share > 0.0
            && entries(extra).next().is_some();
        let wanted = least.max(usize::from(is_map && (is_filled || self.rng.random_bool(share)))).min(most);
        for _ in fields.len()..wanted {
            let (names, schema) = match patterned {
                Some((pattern, schema)) => (serde_json::json!({"pattern": pattern}), schema),
                None => (flat["propertyNames"].clone(), extra),
            };
            let name = unquoted(&self.value(&names, "key", depth + 1));
            fields.insert(name, self.value(schema, "value", depth + 1));
        }
        // What an object with no listed fields is there for is to hold some.
        let is_free_form =
            flat.get("properties").is_none() && !is_map && *extra != false && flat.get("propertyNames").is_none();
        if is_free_form && fields.is_empty() && most > 0 && share > 0.0 && self.style != DataStyle::Boundary {
            fields.insert("remark".to_owned(), strings::realistic("slug", self.rng).into());
        }
        fields.into()
    }

    fn array(&mut self, flat: &Json, name: &str, depth: usize) -> Json {
        let prefix = members(&flat["prefixItems"]);
        let floor = usize::from(self.is_text || flat.get("contains").is_some());
        let most = if flat["items"] == false { Some(prefix.len()) } else { size(flat, "maxItems") };
        let least = size(flat, "minItems").unwrap_or(0).max(floor).min(MAX_ITEMS);
        let wanted = match self.style {
            _ if depth >= OPTIONAL_DEPTH || self.nodes > MAX_NODES / 10 => 0,
            DataStyle::Minimal => prefix.len().max(1),
            DataStyle::Boundary if self.rng.random() => 0,
            DataStyle::Boundary => most.filter(|most| *most <= MAX_ITEMS).unwrap_or(8),
            DataStyle::Typical | DataStyle::Full | DataStyle::Invalid => self.rng.random_range(1..=3).max(prefix.len()),
        };
        let length = wanted.max(least).min(most.unwrap_or(usize::MAX));
        let mut items = Vec::new();
        for _ in 0..length * 8 {
            let usual = flat.get("contains").filter(|_| items.is_empty()).unwrap_or(&flat["items"]);
            let item = self.value(prefix.get(items.len()).unwrap_or(usual), name, depth + 1);
            if flat["uniqueItems"] != true || !items.contains(&item) {
                items.push(item);
            }
            if items.len() == length || items.len() >= least && self.nodes > MAX_NODES / 2 {
                break;
            }
        }
        items.into()
    }
}

/// Whether a value is not null, and is of a type that a flat schema allows.
fn has_type(value: &Json, flat: &Json) -> bool {
    let kinds: &[&str] = match value {
        Json::Null => return false,
        Json::Bool(_) => &["boolean"],
        Json::Number(_) => &["integer", "number"],
        Json::String(_) => &["string"],
        Json::Array(_) => &["array"],
        Json::Object(_) => &["object"],
    };
    flat.get("type").is_none() || types(flat).iter().any(|kind| kinds.contains(kind))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataStyle {
    /// Only what is required, with examples where there are any.
    Minimal,
    /// Some optional fields, and few optional parameters.
    Typical,
    /// Every field of the body, with values of its own, and no optional parameter.
    Full,
    /// Valid values at their bounds.
    Boundary,
    /// One violation of the schema, if any is possible.
    Invalid,
}
