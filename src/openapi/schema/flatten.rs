//! One level of a schema as plain keywords: references followed, `allOf` merged and branches chosen.

use serde_json::json;

use super::translate::{NULLABLE, TAG};
use crate::openapi::json::{entries, members};
use crate::trace::{Fields, Json};

const MAX_PARTS: usize = 256;

/// `root` has the definitions, and `choose` picks one of a list of branches.
pub fn flatten(root: &Json, schema: &Json, choose: &mut dyn FnMut(&[Json]) -> usize) -> Json {
    let (mut flat, mut pending, mut seen) = (Fields::new(), vec![schema], Vec::new());
    for _ in 0..MAX_PARTS {
        let Some(part) = pending.pop() else { break };
        for (key, value) in entries(part) {
            match key.as_str() {
                "$ref" if !seen.contains(&value) => {
                    seen.push(value);
                    pending.extend(value.as_str().and_then(|pointer| root.pointer(pointer.trim_start_matches('#'))));
                }
                "allOf" => pending.extend(members(value).iter().rev()),
                // A child that extends a parent with branches has made the choice already.
                "oneOf" | "anyOf" if members(value).iter().any(|branch| seen.contains(&&branch["$ref"])) => {}
                "oneOf" | "anyOf" => pending.extend(members(value).get(choose(members(value)))),
                "else" if part[NULLABLE] == true => pending.push(value),
                "$ref" | "$defs" | "if" | "then" | "else" => {}
                _ => merge(&mut flat, key, value),
            }
        }
    }
    if let Some(tag) = flat.remove(TAG)
        && let Some(property) = tag[0].as_str()
    {
        merge(&mut flat, "properties", &json!({property: {"x-tagged": tag[1]}}));
        merge(&mut flat, "required", &json!([property]));
    }
    flat.into()
}

/// The first branch that is more than `null`.
pub fn first_branch(branches: &[Json]) -> usize {
    branches.iter().position(|branch| branch["type"] != json!(["null"])).unwrap_or(0)
}

/// The types that a flat schema allows or hints at, with `null` last. None means any.
pub fn types(flat: &Json) -> Vec<&str> {
    if flat.get("type").is_some() {
        return members(&flat["type"]).iter().filter_map(Json::as_str).collect();
    }
    let hints: [(&str, &[&str]); 4] = [
        ("object", &["properties", "required", "additionalProperties", "minProperties"]),
        ("array", &["items", "prefixItems", "minItems"]),
        ("number", &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"]),
        ("string", &["format", "pattern", "minLength", "maxLength"]),
    ];
    let hinted = hints.into_iter().find(|(_, keys)| keys.iter().any(|key| flat.get(key).is_some()));
    hinted.map(|(kind, _)| kind).into_iter().collect()
}

/// A length or a number of members.
pub fn size(flat: &Json, key: &str) -> Option<usize> {
    flat[key].as_u64().map(|size| usize::try_from(size).unwrap_or(usize::MAX))
}

fn merge(flat: &mut Fields, key: &str, new: &Json) {
    let Some(old) = flat.get_mut(key) else {
        flat.insert(key.to_owned(), new.clone());
        return;
    };
    match key {
        "properties" => {
            for (name, schema) in entries(new) {
                old[name] = old.get(name).map_or_else(|| schema.clone(), |earlier| json!({"allOf": [earlier, schema]}));
            }
        }
        "required" => *old = members(old).iter().chain(members(new)).cloned().collect(),
        "enum" => *old = members(old).iter().filter(|one| members(new).contains(one)).cloned().collect(),
        "type" => {
            let allows = |list: &Json, kind: &Json| {
                members(list).iter().any(|one| one == kind || one == "number" && kind == "integer")
            };
            let both = members(old).iter().chain(members(new)).filter(|kind| allows(old, kind) && allows(new, kind));
            *old = both.cloned().collect();
        }
        "items" | "additionalProperties" if *old != false && *new != false => *old = json!({"allOf": [old, new]}),
        "items" | "additionalProperties" => *old = false.into(),
        "uniqueItems" if *new == true => *old = true.into(),
        "minimum" | "exclusiveMinimum" | "minLength" | "minItems" | "minProperties" if new.as_f64() > old.as_f64() => {
            *old = new.clone();
        }
        "maximum" | "exclusiveMaximum" | "maxLength" | "maxItems" | "maxProperties" if new.as_f64() < old.as_f64() => {
            *old = new.clone();
        }
        _ => {}
    }
}
