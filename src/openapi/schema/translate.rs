//! From one schema of any version to JSON Schema 2020-12.

use base::text::clip;
use indexmap::IndexSet;
use serde_json::json;

use crate::openapi::json::{entries, members};
use crate::openapi::patterns;
use crate::openapi::read::files::Tree;
use crate::trace::{Fields, Json};

/// Marks `if null, else S`, which unlike `anyOf` keeps the place and the keyword of an error in `S`.
pub const NULLABLE: &str = "x-nullable";

/// Marks a property that never travels in this direction.
pub const HIDDEN: &str = "x-hidden";

/// The property and the value that select a branch of a discriminator.
pub const TAG: &str = "x-tag";

/// A pattern that guides generation, but that the validator cannot read.
pub const LOOSE_PATTERN: &str = "x-pattern";

const TYPES: [&str; 7] = ["object", "array", "string", "integer", "number", "boolean", "null"];

/// Those that a client's parser relies on. Documents use the others, such as `time` and `duration`, in senses of their own.
const RESPONSE_FORMATS: [&str; 8] = ["date-time", "date", "uuid", "ipv4", "ipv6", "email", "uri", "binary"];

/// A value made for a schema with no other keywords is valid without a check.
const SIMPLE_KEYWORDS: [&str; 8] =
    ["type", "format", "properties", "required", "items", "additionalProperties", "$ref", "minimum"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Request,
    Response,
}

/// What translating a schema has shown, leaving aside those that it refers to.
#[derive(Debug, Default)]
pub struct Traits {
    /// Places among the tree's targets.
    pub refers_to: IndexSet<usize>,
    pub has_rules: bool,
    /// A rule had to be left out.
    pub has_gaps: bool,
    pub has_negation: bool,
}

/// Each `$ref` in the result is `#/$defs/N`, for the tree's target at that place.
pub fn translate(tree: &Tree, direction: Direction, written: &Json) -> (Json, Traits) {
    let mut translation = Translation { tree, direction, traits: Traits::default(), copies: 0 };
    (translation.schema(written, &[]), translation.traits)
}

struct Translation<'a> {
    tree: &'a Tree,
    direction: Direction,
    traits: Traits,
    /// How many schemas have been copied in, in place of a reference.
    copies: usize,
}

impl<'a> Translation<'a> {
    /// `hidden` has the properties that an enclosing schema of the same value hides.
    fn schema(&mut self, node: &'a Json, hidden: &[&'a str]) -> Json {
        if node.is_boolean() {
            return node.clone();
        }
        if let Some(copy) = self.copy_without(node, hidden) {
            return copy;
        }
        let mut hidden = hidden.to_vec();
        self.collect_hidden(node, &mut hidden);
        let is_only_reference = node["$ref"].is_string() && !self.tree.has_modern_schemas();
        let mut out = Fields::new();
        for (key, value) in entries(node).filter(|(key, _)| !is_only_reference || *key == "$ref") {
            if let Some(value) = self.keyword(node, key, value, &hidden) {
                self.traits.has_rules |= !SIMPLE_KEYWORDS.contains(&key.as_str()) && key != "xml";
                out.insert(self.renamed(node, key).to_owned(), value);
            }
        }
        if !is_only_reference && let Some(pattern) = node["pattern"].as_str().map(patterns::standard) {
            let is_checkable = patterns::is_checkable(&pattern);
            self.traits.has_gaps |= !is_checkable;
            self.traits.has_rules = true;
            out.insert(if is_checkable { "pattern" } else { LOOSE_PATTERN }.into(), pattern.into());
        }
        if node["contentEncoding"] == "base64" && node.get("format").is_none() {
            out.insert("format".into(), "byte".into());
        }
        if node["type"] == "file" {
            out.insert("format".into(), "binary".into());
        }
        if node["nullable"] == true || node["x-nullable"] == true {
            self.traits.has_rules = true;
            return json!({NULLABLE: true, "if": {"type": "null"}, "else": out});
        }
        out.into()
    }

    /// A schema that is referred to may require a property which only its neighbour hides. Others share it, so it is copied.
    fn copy_without(&mut self, node: &'a Json, hidden: &[&'a str]) -> Option<Json> {
        const MOST_COPIES: usize = 32;
        if hidden.is_empty() || self.copies == MOST_COPIES || entries(node).count() != 1 {
            return None;
        }
        let (target, mut own) = (self.tree.at(node["$ref"].as_str()?)?, Vec::new());
        self.collect_hidden(target, &mut own);
        let required = self.parts(target).into_iter().flat_map(|part| members(&part["required"]));
        required.filter_map(Json::as_str).find(|name| hidden.contains(name) && !own.contains(name))?;
        self.copies += 1;
        Some(self.schema(target, hidden))
    }

    /// A schema and those that it inherits from, as far as a few dozen.
    fn parts(&self, node: &'a Json) -> Vec<&'a Json> {
        let (mut parts, mut next) = (vec![node], 0);
        while let Some(part) = parts.get(next).copied().filter(|_| next < 64) {
            parts.extend(members(&part["allOf"]).iter().chain(part["$ref"].as_str().and_then(|it| self.tree.at(it))));
            next += 1;
        }
        parts
    }

    fn renamed<'k>(&self, node: &Json, key: &'k str) -> &'k str {
        // Branches often overlap, and a discriminator or a reader of the response tells them apart.
        let is_lenient = self.direction == Direction::Response || node.get("discriminator").is_some();
        match key {
            "oneOf" if is_lenient && node.get("anyOf").is_none() => "anyOf",
            "minimum" if node["exclusiveMinimum"] == true => "exclusiveMinimum",
            "maximum" if node["exclusiveMaximum"] == true => "exclusiveMaximum",
            "items" if node["items"].is_array() => "prefixItems",
            "example" | "x-example" => "examples",
            key => key,
        }
    }

    /// Nothing for a keyword that is unknown or malformed.
    fn keyword(&mut self, node: &'a Json, key: &str, value: &'a Json, hidden: &[&'a str]) -> Option<Json> {
        let kept_if = |is_sound: bool| is_sound.then(|| value.clone());
        self.traits.has_negation |= matches!(key, "not" | "if" | "unevaluatedProperties");
        match key {
            "$ref" => {
                let pointer = value.as_str().filter(|_| !self.tree.follow(node).is_null());
                let place = pointer.and_then(|pointer| self.tree.targets.get_index_of(pointer));
                self.traits.has_gaps |= place.is_none();
                self.traits.refers_to.extend(place);
                Some(format!("#/$defs/{}", place?).into())
            }
            "type" => {
                let names = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                // In YAML, `[string, null]` is an easy slip for `[string, "null"]`.
                let is_named = |kind: &str| {
                    names.iter().any(|name| name == kind || value.is_array() && name.is_null() && kind == "null")
                };
                let known: Vec<&str> = TYPES.into_iter().filter(|kind| is_named(kind)).collect();
                (!known.is_empty() && known.len() == names.len()).then(|| known.into())
            }
            "required" => {
                let names = value.as_array()?.iter().filter_map(Json::as_str).filter(|name| !hidden.contains(name));
                Some(names.collect::<IndexSet<_>>().into_iter().collect())
            }
            "properties" | "patternProperties" | "dependentSchemas" => {
                // Some tools let a `$ref` among the properties bring in more of them.
                let borrowed = value["$ref"].as_str().and_then(|pointer| self.tree.at(pointer));
                let all = borrowed.into_iter().flat_map(entries).chain(value.as_object()?);
                let fields = all.filter(|(name, field)| *name != "$ref" || !field.is_string()).map(|(name, field)| {
                    let mut schema = self.schema(field, &[]);
                    if schema.is_object() && hidden.contains(&name.as_str()) {
                        schema[HIDDEN] = true.into();
                    }
                    (name.clone(), schema)
                });
                Some(Json::Object(fields.collect()))
            }
            "allOf" | "anyOf" | "oneOf" if !members(value).is_empty() => {
                let branches = members(value).iter().map(|branch| {
                    let mut schema = self.schema(branch, hidden);
                    if let Some(tag) = self.tag(&node["discriminator"], branch)
                        && key != "allOf"
                    {
                        schema[TAG] = tag;
                    }
                    schema
                });
                Some(branches.collect())
            }
            "items" | "prefixItems" if !members(value).is_empty() => {
                self.traits.has_rules = true;
                Some(members(value).iter().map(|item| self.schema(item, &[])).collect())
            }
            "items"
            | "additionalProperties"
            | "unevaluatedProperties"
            | "propertyNames"
            | "contains"
            | "not"
            | "if"
            | "then"
            | "else" => Some(self.schema(value, &[])),
            // In YAML, `enum: [1, 2]` is an easy slip for strings.
            "enum" if node["type"] == "string" && !members(value).is_empty() => {
                let quoted =
                    |one: &Json| if one.is_number() || one.is_boolean() { one.to_string().into() } else { one.clone() };
                Some(members(value).iter().map(quoted).collect())
            }
            "enum" | "examples" => kept_if(!members(value).is_empty()),
            "example" | "x-example" => Some(json!([value])),
            "const" | "default" => kept_if(true),
            "format" if self.direction == Direction::Request => kept_if(value.is_string()),
            "format" => kept_if(RESPONSE_FORMATS.contains(&value.as_str()?)),
            "description" if self.direction == Direction::Request => Some(clip(value.as_str()?, 600).into()),
            "uniqueItems" => kept_if(value.is_boolean()),
            "dependentRequired" | "xml" => kept_if(value.is_object()),
            "multipleOf" => kept_if(value.as_f64()? > 0.0),
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => kept_if(value.is_number()),
            "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties" | "minContains" => {
                kept_if(value.is_u64())
            }
            _ => None,
        }
    }

    fn collect_hidden(&self, node: &'a Json, hidden: &mut Vec<&'a str>) {
        let flag = if self.direction == Direction::Request { "readOnly" } else { "writeOnly" };
        let is_hidden = |field: &Json| {
            let parts =
                [field, self.tree.follow(field)].into_iter().flat_map(|it| members(&it["allOf"]).iter().chain([it]));
            parts.flat_map(|part| [part, self.tree.follow(part)]).any(|node| node[flag] == true)
        };
        let fields = self.parts(node).into_iter().flat_map(|part| entries(&part["properties"]));
        hidden.extend(fields.filter(|(_, field)| is_hidden(field)).map(|(name, _)| name.as_str()));
    }

    fn tag(&self, discriminator: &Json, branch: &Json) -> Option<Json> {
        let (property, pointer) = (discriminator["propertyName"].as_str()?, branch["$ref"].as_str()?);
        let name = self.tree.name_of(pointer);
        let is_meant = |target: &Json| *target == pointer || target.as_str() == name;
        let mapped = entries(&discriminator["mapping"]).find(|(_, target)| is_meant(target));
        Some(json!([property, mapped.map(|(value, _)| value.as_str()).or(name)?]))
    }
}
