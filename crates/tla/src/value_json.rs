//! TLA+ values and JSON: arguments in, values out, and the comparison of what an API showed.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use super::value::Value;

/// Reads an argument. A string that names one of `model_values` is that model value, arrays are
/// sequences, objects are records, and ITF's tags give the rest.
pub fn from_json(json: &Json, model_values: &BTreeSet<String>) -> Result<Value, String> {
    let read = |json| from_json(json, model_values);
    let read_all =
        |items: &[Json]| items.iter().map(|item| from_json(item, model_values)).collect::<Result<Vec<_>, _>>();
    let not_tla = || format!("{json} is not a TLA+ value");
    Ok(match json {
        Json::Null => return Err(not_tla()),
        Json::Bool(truth) => Value::Bool(*truth),
        Json::Number(_) => Value::Int(integer(json).ok_or_else(not_tla)?),
        Json::String(name) if model_values.contains(name) => Value::Model(name.as_str().into()),
        Json::String(text) => Value::Str(text.as_str().into()),
        Json::Array(items) => Value::sequence(read_all(items)?),
        Json::Object(fields) => match fields.iter().next().filter(|(tag, _)| tag.starts_with('#') && fields.len() == 1)
        {
            None => {
                let entries = fields.iter().map(|(name, value)| Ok((Value::Str(name.as_str().into()), read(value)?)));
                Value::function(entries.collect::<Result<Vec<_>, String>>()?)
            }
            Some((tag, content)) => match (tag.as_str(), content) {
                ("#set", Json::Array(members)) => Value::set(read_all(members)?),
                ("#tup", Json::Array(items)) => Value::sequence(read_all(items)?),
                ("#bigint", digits) => Value::Int(integer(digits).ok_or_else(not_tla)?),
                ("#model", Json::String(name)) => Value::Model(name.as_str().into()),
                ("#map", Json::Array(pairs)) => {
                    let entries = pairs.iter().map(|pair| match pair.as_array().map(Vec::as_slice) {
                        Some([key, value]) => Ok((read(key)?, read(value)?)),
                        _ => Err(not_tla()),
                    });
                    Value::function(entries.collect::<Result<Vec<_>, _>>()?)
                }
                _ => return Err(not_tla()),
            },
        },
    })
}

/// The inverse of `from_json`, with model values as their names.
pub fn to_json(value: &Value) -> Json {
    encode(value, &|name| json!(name))
}

/// The inverse of `from_json` with no model values, so that a string is always a string.
pub fn to_exact_json(value: &Value) -> Json {
    encode(value, &|name| json!({"#model": name}))
}

fn encode(value: &Value, model_value: &dyn Fn(&str) -> Json) -> Json {
    let inner = |value: &Value| encode(value, model_value);
    match value {
        Value::Bool(truth) => json!(truth),
        Value::Int(number) => json!(number),
        Value::Str(text) => json!(**text),
        Value::Model(name) => model_value(name),
        Value::Set(members) => json!({"#set": members.iter().map(inner).collect::<Json>()}),
        Value::Fn(entries) if entries.is_sequence() => entries.values().iter().map(inner).collect(),
        Value::Fn(entries)
            if entries.is_record() && !entries.iter().take(1).any(|(key, _)| field_name(&key).starts_with('#')) =>
        {
            entries.iter().map(|(field, value)| (field_name(&field), inner(value))).collect()
        }
        Value::Fn(entries) => {
            json!({"#map": entries.iter().map(|(key, value)| json!([inner(&key), inner(value)])).collect::<Json>()})
        }
    }
}

/// An argument as a template should see it: sets are lists, and functions are objects.
pub fn untagged(json: &Json) -> Json {
    match json {
        Json::Array(items) => items.iter().map(untagged).collect(),
        Json::Object(fields) => match (fields.get("#set").or(fields.get("#tup")), fields.get("#map")) {
            (Some(items), _) => untagged(items),
            (_, Some(Json::Array(pairs))) => pairs
                .iter()
                .map(|pair| (pair[0].as_str().map_or_else(|| pair[0].to_string(), str::to_owned), untagged(&pair[1])))
                .collect(),
            _ => fields.iter().map(|(name, value)| (name.clone(), untagged(value))).collect(),
        },
        _ => json.clone(),
    }
}

/// A string is bare. Other JSON is as it is, unless it has tags, which are for the wire.
pub fn shown_argument(json: &Json) -> String {
    if let Json::String(text) = json {
        return text.clone();
    }
    let value = if untagged(json) == *json { None } else { from_json(json, &BTreeSet::new()).ok() };
    value.map_or_else(|| json.to_string(), |value| value.to_string())
}

/// Those of the records in an argument.
pub fn add_field_names(json: &Json, names: &mut BTreeSet<String>) {
    names.extend(json.as_object().into_iter().flat_map(|fields| fields.keys().cloned()));
    let inner = json.as_object().into_iter().flat_map(|fields| fields.values());
    inner.chain(json.as_array().into_iter().flatten()).for_each(|inner| add_field_names(inner, names));
}

fn field_name(key: &Value) -> String {
    match key {
        Value::Str(name) | Value::Model(name) => name.to_string(),
        _ => key.to_string(),
    }
}

fn integer(json: &Json) -> Option<i64> {
    const EXACT_FLOATS: f64 = (1u64 << 53) as f64;
    match json {
        Json::Number(number) => number
            .as_i64()
            .or_else(|| number.as_f64().filter(|n| n.fract() == 0.0 && n.abs() < EXACT_FLOATS).map(|n| n as i64)),
        Json::String(digits) => digits.parse().ok(),
        _ => integer(json.get("#bigint")?),
    }
}

/// Whether observed JSON shows this value. The value's type decides how they are compared. A record may be shown with
/// more fields, and a function over strings is one only if all its keys are among `record_fields`.
pub fn matches(value: &Value, observed: &Json, record_fields: &BTreeSet<String>) -> bool {
    let matches = |value: &Value, observed: &Json| matches(value, observed, record_fields);
    match (value, observed) {
        (Value::Bool(truth), _) => observed.as_bool() == Some(*truth),
        (Value::Int(number), _) => integer(observed) == Some(*number),
        (Value::Str(text) | Value::Model(text), _) => observed.as_str() == Some(&**text),
        (_, Json::Object(fields)) if fields.len() == 1 && fields.keys().all(|tag| tag.starts_with('#')) => {
            let plain = untagged(observed);
            plain != *observed && matches(value, &plain)
        }
        (Value::Set(members), Json::Array(items)) => {
            members.len() == items.len()
                && pair_off(items.len(), &|member, item| {
                    members.get(member).is_some_and(|it| matches(it, &items[item]))
                })
        }
        (Value::Fn(entries), Json::Array(items)) => {
            let first = if matches!(entries.iter().next(), Some((Value::Int(0), _))) { 0 } else { 1 };
            entries.len() == items.len()
                && entries
                    .iter()
                    .zip(items)
                    .zip(first..)
                    .all(|(((key, value), item), index)| key == Value::Int(index) && matches(value, item))
        }
        (Value::Fn(entries), Json::Object(fields)) => {
            let extras_allowed = !entries.is_empty()
                && entries.iter().all(|(key, _)| matches!(key, Value::Str(name) if record_fields.contains(&*name)));
            (extras_allowed || entries.len() == fields.len())
                && entries
                    .iter()
                    .all(|(key, value)| fields.get(&field_name(&key)).is_some_and(|field| matches(value, field)))
        }
        _ => false,
    }
}

/// Whether every member can have an item of its own. One item may match several members, since
/// records ignore extra fields, so a member may have to give its item up for another.
fn pair_off(size: usize, fits: &dyn Fn(usize, usize) -> bool) -> bool {
    fn place(
        member: usize,
        fits: &dyn Fn(usize, usize) -> bool,
        owners: &mut [Option<usize>],
        tried: &mut [bool],
    ) -> bool {
        (0..owners.len()).any(|item| {
            if tried[item] || !fits(member, item) {
                return false;
            }
            tried[item] = true;
            let free = owners[item].is_none_or(|owner| place(owner, fits, owners, tried));
            if free {
                owners[item] = Some(member);
            }
            free
        })
    }
    let mut owners = vec![None; size];
    (0..size).all(|member| place(member, fits, &mut owners, &mut vec![false; size]))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::PackedState;

    fn names() -> BTreeSet<String> {
        ["w1".to_owned(), "w2".to_owned()].into()
    }

    fn shows(value: Json, observed: Json) -> bool {
        let mut record_fields = BTreeSet::new();
        add_field_names(&value, &mut record_fields);
        matches(&from_json(&value, &names()).unwrap(), &observed, &record_fields)
    }

    #[test]
    fn observed_json_is_compared_by_the_model_values_type() {
        assert!(shows(json!("w1"), json!("w1")));
        assert!(shows(json!(12), json!("12")) && shows(json!(12), json!(12.0)));
        assert!(!shows(json!("12"), json!(12)) && !shows(json!(true), json!("true")) && !shows(json!(0), json!(null)));
        assert!(shows(json!({"#set": [1, 2]}), json!([2, 1])));
        assert!(!shows(json!({"#set": [1, 2]}), json!([1, 1])) && !shows(json!({"#set": [1]}), json!([1, 1])));
        assert!(!shows(json!([1, 2]), json!([2, 1])));
        assert!(shows(json!({"a": 1}), json!({"a": 1, "extra": 2})));
        assert!(shows(json!({"#map": [["w1", 1]]}), json!({"w1": 1})));
        assert!(!shows(json!({"#map": [["w1", 1]]}), json!({"w1": 1, "w2": 2})));
        assert!(shows(json!([]), json!({})) && !shows(json!([]), json!({"a": 1})));
        assert!(shows(json!({"#set": [{"a": 1}, {"a": 1, "b": 2}]}), json!([{"a": 1, "b": 2}, {"a": 1}])));
    }

    fn any_value() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            any::<bool>().prop_map(Value::Bool),
            prop_oneof![any::<i64>(), 0..3_i64].prop_map(Value::Int),
            "(aaaaaaa)?[a-cé\"\\x00]{0,3}".prop_map(|text| Value::Str(text.into())),
            "w[12]".prop_map(|name| Value::Model(name.into())),
        ];
        leaf.prop_recursive(3, 24, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::set),
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::sequence),
                prop::collection::vec((inner.clone(), inner), 0..4).prop_map(Value::function),
            ]
        })
    }

    /// The derived order is the canonical one.
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    enum Plain {
        Bool(bool),
        Int(i64),
        Str(String),
        Model(String),
        Set(BTreeSet<Self>),
        Fn(std::collections::BTreeMap<Self, Self>),
    }

    impl Plain {
        fn of(value: &Value) -> Self {
            match value {
                Value::Bool(truth) => Self::Bool(*truth),
                Value::Int(number) => Self::Int(*number),
                Value::Str(text) => Self::Str(text.to_string()),
                Value::Model(name) => Self::Model(name.to_string()),
                Value::Set(members) => Self::Set(members.iter().map(Self::of).collect()),
                Value::Fn(entries) => {
                    Self::Fn(entries.iter().map(|(key, it)| (Self::of(&key), Self::of(it))).collect())
                }
            }
        }
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(256))]
        #[test]
        fn values_survive_json_and_packing(value in any_value()) {
            prop_assert_eq!(&from_json(&to_json(&value), &names()).unwrap(), &value);
            let state = vec![value];
            prop_assert_eq!(PackedState::new(&state).unpack(), state);
        }

        #[test]
        fn values_have_the_order_that_keys_were_made_with(values in prop::collection::vec(any_value(), 2..12)) {
            for (first, second) in itertools::iproduct!(&values, &values) {
                prop_assert_eq!(first.cmp(second), Plain::of(first).cmp(&Plain::of(second)));
                prop_assert_eq!(first == second, Plain::of(first) == Plain::of(second));
                prop_assert_eq!(first == second, first.fingerprint() == second.fingerprint());
            }
        }
    }
}
