//! Turns the records of a log into values. Any JSON has one, so that a field which the mapping does not read can do
//! no harm.

use std::collections::BTreeSet;

use foldhash::HashMap;
use itertools::Itertools;
use serde_json::{Map, Value as Json};
use tla::{Function, NULL, Set, Value, from_json};

/// Past this many strings or shapes, those that are remembered are dropped.
const MOST_REMEMBERED: usize = 4_096;
const LONGEST_REMEMBERED: usize = 64;

/// The records of a log have few shapes and repeat their words, so their values share those.
#[derive(Default)]
pub struct RecordValues {
    strings: HashMap<Box<str>, Value>,
    /// By the hash of an object's keys as they are written.
    shapes: HashMap<u64, Shape>,
}

struct Shape {
    keys: Vec<String>,
    domain: Set,
    /// For each key in the domain's order, where it is written.
    places: Vec<usize>,
}

impl RecordValues {
    pub fn value(&mut self, json: &Json, model_values: &BTreeSet<String>) -> Value {
        let tagged = || from_json(json, model_values).ok().filter(|value| value.wide_integer().is_none());
        match json {
            Json::Null => Value::Model(NULL.into()),
            Json::Bool(truth) => Value::Bool(*truth),
            Json::Number(_) => tagged().unwrap_or_else(|| Value::Str(json.to_string().into())),
            Json::String(text) if let Some(known) = self.strings.get(text.as_str()) => known.clone(),
            Json::String(text) => {
                let value = if model_values.contains(text) { Value::Model } else { Value::Str }(text.as_str().into());
                if self.strings.len() == MOST_REMEMBERED {
                    self.strings.clear();
                }
                self.strings.extend((text.len() <= LONGEST_REMEMBERED).then(|| (text.as_str().into(), value.clone())));
                value
            }
            Json::Array(items) => Value::sequence(items.iter().map(|item| self.value(item, model_values))),
            Json::Object(fields)
                if fields.keys().any(|key| key.starts_with('#'))
                    && let Some(value) = tagged() =>
            {
                value
            }
            Json::Object(fields) => self.record(fields, model_values),
        }
    }

    fn record(&mut self, fields: &Map<String, Json>, model_values: &BTreeSet<String>) -> Value {
        let mut values = Vec::from_iter(fields.values().map(|field| self.value(field, model_values)));
        let hash = fields.keys().fold(0, |hash, key| xxhash_rust::xxh3::xxh3_64_with_seed(key.as_bytes(), hash));
        let mut record = |shape: &Shape| {
            let values = shape.places.iter().map(|place| std::mem::replace(&mut values[*place], Value::Bool(false)));
            Value::Fn(Function::on(shape.domain.clone(), values.collect()))
        };
        if let Some(shape) = self.shapes.get(&hash).filter(|shape| fields.keys().eq(&shape.keys)) {
            return record(shape);
        }
        let keys = Vec::from_iter(fields.keys().cloned());
        let domain = Set::new(keys.iter().map(|key| Value::Str(key.as_str().into())).collect());
        let shape = Shape { domain, places: (0..keys.len()).sorted_by_key(|place| &keys[*place]).collect(), keys };
        let value = record(&shape);
        if self.shapes.len() == MOST_REMEMBERED {
            self.shapes.clear();
        }
        if shape.keys.len() <= LONGEST_REMEMBERED && shape.keys.iter().all(|key| key.len() <= LONGEST_REMEMBERED) {
            self.shapes.insert(hash, shape);
        }
        value
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn any_json_has_a_value_and_the_same_one_each_time() {
        let cases = [
            (json!({"a": null, "b": [1.5, 2.0, -0.0]}), r#"[a |-> null, b |-> <<"1.5", 2, 0>>]"#),
            (json!({"b": 1, "c": "w1", "a": {"w1": 2}}), "[a |-> [w1 |-> 2], b |-> 1, c |-> w1]"),
            (
                json!([2147483647, 2147483648_u64, 1e300, u64::MAX]),
                r#"<<2147483647, "2147483648", "1e+300", "18446744073709551615">>"#,
            ),
            (json!(["w1", "w2", {}]), r#"<<w1, "w2", <<>>>>"#),
            (json!([{"#set": [2, 1]}, {"#set": null}, {"#text": 1}]), "<<{1, 2}, [#set |-> null], [#text |-> 1]>>"),
        ];
        let mut values = RecordValues::default();
        for (json, value) in cases.iter().chain(&cases) {
            assert_eq!(values.value(json, &["w1".to_owned()].into()).to_string(), *value);
        }
    }
}
