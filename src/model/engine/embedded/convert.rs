//! Between the canonical values and the checker's.

use tla_checker::ast::Value as Native;

use crate::trace::{Value, is_record, is_sequence};

/// The checker's operators expect a function on 1..n as a tuple, and one on strings as a record.
pub fn to_native(value: &Value) -> Native {
    match value {
        Value::Bool(truth) => Native::Bool(*truth),
        Value::Int(number) => Native::Int(*number),
        Value::Str(text) => Native::Str(text.clone()),
        Value::Model(name) => Native::Model(name.clone()),
        Value::Set(members) => Native::set(members.iter().map(to_native).collect()),
        Value::Fn(entries) if is_sequence(entries) => {
            Native::tuple(entries.iter().map(|(_, item)| to_native(item)).collect())
        }
        Value::Fn(entries) => {
            let map = entries.iter().map(|(key, value)| (to_native(key), to_native(value))).collect();
            if is_record(entries) { Native::func(map) } else { Native::Fn(std::sync::Arc::new(map)) }
        }
    }
}

pub fn from_native(value: &Native) -> Result<Value, String> {
    fn all<T>(items: impl Iterator<Item = Result<T, String>>) -> Result<Vec<T>, String> {
        items.collect()
    }
    Ok(match value {
        Native::Bool(truth) => Value::Bool(*truth),
        Native::Int(number) => Value::Int(*number),
        Native::Str(text) => Value::Str(text.clone()),
        Native::Model(name) => Value::Model(name.clone()),
        Native::Set(members) => Value::set(all(members.iter().map(from_native))?),
        Native::Tuple(items) => Value::sequence(all(items.iter().map(from_native))?),
        Native::Record(fields) => Value::function(all(fields
            .iter()
            .map(|(name, value)| Ok((Value::Str(name.clone()), from_native(value)?))))?),
        Native::Fn(entries) => {
            Value::function(all(entries.iter().map(|(key, value)| Ok((from_native(key)?, from_native(value)?))))?)
        }
        Native::IntSet(_) => return Err("an infinite set cannot be enumerated".to_owned()),
    })
}
