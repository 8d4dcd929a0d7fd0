//! Between the canonical values and the checker's.

use itertools::Itertools;
use tla_checker::ast::Value as Native;

use crate::{Value, is_record, is_sequence};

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
        Native::Set(members) => Value::set(comparable(all(members.iter().map(from_native))?)?),
        Native::Tuple(items) => Value::sequence(all(items.iter().map(from_native))?),
        Native::Record(fields) => Value::function(all(fields
            .iter()
            .map(|(name, value)| Ok((Value::Str(name.clone()), from_native(value)?))))?),
        Native::Fn(entries) => {
            let keys = comparable(all(entries.keys().map(from_native))?)?;
            Value::function(keys.into_iter().zip(all(entries.values().map(from_native))?))
        }
        Native::IntSet(_) => return Err("an infinite set cannot be enumerated".to_owned()),
    })
}

/// TLC sorts a set, and fails where it cannot compare two members.
fn comparable(values: Vec<Value>) -> Result<Vec<Value>, String> {
    let mut pairs = values.iter().filter(|value| !matches!(value, Value::Model(_))).tuple_windows();
    match pairs.find(|(first, second)| clash(first, second)) {
        Some((first, second)) => Err(format!("TLC cannot compare {first} with {second}")),
        None => Ok(values),
    }
}

/// As `Clash` in `guards.tla`.
fn clash(first: &Value, second: &Value) -> bool {
    match (first, second) {
        (Value::Model(_), _) | (_, Value::Model(_)) => false,
        (Value::Set(own), Value::Set(other)) if let ([own], [other]) = (&own[..], &other[..]) => clash(own, other),
        (Value::Fn(own), Value::Fn(other)) if own.len() == other.len() => {
            let mut unequal = own.iter().zip(other.iter()).filter(|(own, other)| own != other).peekable();
            unequal.peek().is_some()
                && unequal.all(|(own, other)| clash(&own.0, &other.0) || own.0 == other.0 && clash(&own.1, &other.1))
        }
        _ => std::mem::discriminant(first) != std::mem::discriminant(second),
    }
}
