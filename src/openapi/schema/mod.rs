//! The schemas of every version, turned into self-contained JSON Schema 2020-12 when first used.

pub mod flatten;

use std::sync::{Arc, OnceLock};

use indexmap::IndexSet;
use jsonschema::{Draft, Validator};
use serde_json::json;

use super::json::{entries, members};
use super::patterns;
use super::read::files::Tree;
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
/// A value made for a schema with no other keywords is valid without a check.
const SIMPLE_KEYWORDS: [&str; 8] =
    ["type", "format", "properties", "required", "items", "additionalProperties", "$ref", "minimum"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Request,
    Response,
}

#[derive(Clone, Debug)]
pub struct Schema(Arc<Lazy>);

#[derive(Debug)]
struct Lazy {
    tree: Arc<Tree>,
    written: Json,
    examples: Vec<Json>,
    direction: Direction,
    standard: OnceLock<Standard>,
    validator: OnceLock<Option<Validator>>,
}

#[derive(Debug)]
struct Standard {
    json: Json,
    is_simple: bool,
    is_trusted: bool,
    /// Where each of its `$defs` stands in the document.
    pointers: Vec<String>,
}

impl Schema {
    pub fn new(tree: &Arc<Tree>, written: Json, examples: Vec<Json>, direction: Direction) -> Self {
        let (standard, validator) = (OnceLock::new(), OnceLock::new());
        Self(Arc::new(Lazy { tree: tree.clone(), written, examples, direction, standard, validator }))
    }

    /// Each `$ref` in it is `#/$defs/N`.
    pub fn json(&self) -> &Json {
        &self.standard().json
    }

    pub fn is_simple(&self) -> bool {
        self.standard().is_simple
    }

    /// For a pointer into one of its `$defs`, the one into the document.
    pub fn written_place(&self, pointer: &str) -> Option<String> {
        let (number, rest) = pointer.strip_prefix("/$defs/")?.split_once('/')?;
        Some(format!("{}/{rest}", self.standard().pointers.get(number.parse::<usize>().ok()?)?))
    }

    /// There is none for a schema that is unusable.
    pub fn validator(&self) -> Option<&Validator> {
        let build = || {
            let options = jsonschema::options().with_draft(Draft::Draft202012).should_validate_formats(false);
            self.standard().is_trusted.then(|| options.build(self.json()).ok()).flatten()
        };
        self.0.validator.get_or_init(build).as_ref()
    }

    fn standard(&self) -> &Standard {
        self.0.standard.get_or_init(|| {
            let Lazy { tree, written, examples, direction, .. } = &*self.0;
            let mut translation = Translation {
                tree,
                direction: *direction,
                pointers: IndexSet::new(),
                is_simple: examples.is_empty(),
                has_gaps: false,
                has_negation: false,
            };
            let mut json = translation.schema(written, &[]);
            let mut definitions = Fields::new();
            while let Some(node) = translation.pointers.get_index(definitions.len()).and_then(|at| tree.at(at)) {
                definitions.insert(definitions.len().to_string(), translation.schema(node, &[]));
            }
            if let Some(fields) = json.as_object_mut() {
                fields.insert("$defs".into(), definitions.into());
                fields.extend((!examples.is_empty()).then(|| ("examples".into(), examples.clone().into())));
            }
            // Leaving a rule out makes a schema more lenient, except under a negation.
            let is_trusted = !(translation.has_gaps && translation.has_negation);
            Standard {
                json,
                is_simple: translation.is_simple,
                is_trusted,
                pointers: translation.pointers.into_iter().collect(),
            }
        })
    }
}

struct Translation<'a> {
    tree: &'a Tree,
    direction: Direction,
    pointers: IndexSet<String>,
    is_simple: bool,
    has_gaps: bool,
    has_negation: bool,
}

impl<'a> Translation<'a> {
    /// `hidden` has the properties that an enclosing schema of the same value hides.
    fn schema(&mut self, node: &'a Json, hidden: &[&'a str]) -> Json {
        if node.is_boolean() {
            return node.clone();
        }
        let mut hidden = hidden.to_vec();
        self.collect_hidden(node, &mut hidden, &mut 64);
        let is_only_reference = node["$ref"].is_string() && !self.tree.has_modern_schemas();
        let mut out = Fields::new();
        for (key, value) in entries(node).filter(|(key, _)| !is_only_reference || *key == "$ref") {
            if let Some(value) = self.keyword(node, key, value, &hidden) {
                self.is_simple &= SIMPLE_KEYWORDS.contains(&key.as_str());
                out.insert(self.renamed(node, key).to_owned(), value);
            }
        }
        if let Some(pattern) = node["pattern"].as_str().filter(|_| !is_only_reference).map(patterns::standard) {
            let is_checkable = patterns::is_checkable(&pattern);
            self.has_gaps |= !is_checkable;
            self.is_simple = false;
            out.insert(if is_checkable { "pattern" } else { LOOSE_PATTERN }.into(), pattern.into());
        }
        if node["type"] == "file" {
            out.insert("format".into(), "binary".into());
        }
        if node["nullable"] == true || node["x-nullable"] == true {
            self.is_simple = false;
            return json!({NULLABLE: true, "if": {"type": "null"}, "else": out});
        }
        out.into()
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
        self.has_negation |= matches!(key, "not" | "if" | "unevaluatedProperties");
        match key {
            "$ref" => {
                let pointer = value.as_str().filter(|_| !self.tree.follow(node).is_null());
                self.has_gaps |= pointer.is_none();
                Some(format!("#/$defs/{}", self.pointers.insert_full(pointer?.to_owned()).0).into())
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
                    if let Some(tag) = tag(&node["discriminator"], branch)
                        && key != "allOf"
                    {
                        schema[TAG] = tag;
                    }
                    schema
                });
                Some(branches.collect())
            }
            "items" | "prefixItems" if !members(value).is_empty() => {
                self.is_simple = false;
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
            "format" => kept_if(value.is_string()),
            "uniqueItems" => kept_if(value.is_boolean()),
            "dependentRequired" => kept_if(value.is_object()),
            "multipleOf" => kept_if(value.as_f64()? > 0.0),
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => kept_if(value.is_number()),
            "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties" | "minContains" => {
                kept_if(value.is_u64())
            }
            _ => None,
        }
    }

    fn collect_hidden(&self, node: &'a Json, hidden: &mut Vec<&'a str>, fuel: &mut usize) {
        let flag = if self.direction == Direction::Request { "readOnly" } else { "writeOnly" };
        let is_hidden = |field: &Json| {
            [field, self.tree.follow(field), self.tree.follow(&field["allOf"][0])].iter().any(|node| node[flag] == true)
        };
        hidden
            .extend(entries(&node["properties"]).filter(|(_, field)| is_hidden(field)).map(|(name, _)| name.as_str()));
        for part in
            members(&node["allOf"]).iter().chain(node["$ref"].as_str().and_then(|pointer| self.tree.at(pointer)))
        {
            let Some(left) = fuel.checked_sub(1) else { return };
            *fuel = left;
            self.collect_hidden(part, hidden, fuel);
        }
    }
}

fn tag(discriminator: &Json, branch: &Json) -> Option<Json> {
    let (property, name) = (discriminator["propertyName"].as_str()?, branch["$ref"].as_str()?.rsplit('/').next()?);
    let is_branch = |target: &Json| target.as_str().and_then(|target| target.rsplit('/').next()) == Some(name);
    let mapped = entries(&discriminator["mapping"]).find(|(_, target)| is_branch(target));
    Some(json!([property, mapped.map_or(name, |(value, _)| value)]))
}
