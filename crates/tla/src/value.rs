//! TLA+ values in one canonical form, whatever engine made them.

use std::fmt::{self, Display};
use std::sync::Arc;

/// Sequences, records and functions are all `Fn`. Build `Set` and `Fn` through the constructors,
/// which sort, so that equal values are identical.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    Bool(bool),
    Int(i64),
    Str(Arc<str>),
    Model(Arc<str>),
    Set(Arc<[Value]>),
    Fn(Arc<[(Value, Value)]>),
}

/// The values of a spec's variables, in the order of their sorted names.
pub type State = Vec<Value>;

impl Value {
    pub fn set(members: impl IntoIterator<Item = Value>) -> Self {
        let mut members: Vec<_> = members.into_iter().collect();
        members.sort_unstable();
        members.dedup();
        Self::Set(members.into())
    }

    /// Of two entries with one key, the first stays.
    pub fn function(entries: impl IntoIterator<Item = (Value, Value)>) -> Self {
        let mut entries: Vec<_> = entries.into_iter().collect();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|a, b| a.0 == b.0);
        Self::Fn(entries.into())
    }

    pub fn sequence(items: impl IntoIterator<Item = Value>) -> Self {
        Self::Fn((1..).map(Self::Int).zip(items).collect())
    }

    /// The first that does not fit in TLC's 32 bits.
    pub fn wide_integer(&self) -> Option<i64> {
        match self {
            Self::Int(number) => i32::try_from(*number).err().map(|_| *number),
            Self::Set(members) => members.iter().find_map(Self::wide_integer),
            Self::Fn(entries) => {
                entries.iter().find_map(|(key, value)| key.wide_integer().or_else(|| value.wide_integer()))
            }
            _ => None,
        }
    }
}

/// Whether the keys are 1..n. The empty function counts as a sequence.
pub fn is_sequence(entries: &[(Value, Value)]) -> bool {
    entries.iter().zip(1..).all(|((key, _), index)| *key == Value::Int(index))
}

pub fn is_record(entries: &[(Value, Value)]) -> bool {
    entries.iter().all(|(key, _)| matches!(key, Value::Str(_)))
}

fn write_list<T>(
    out: &mut fmt::Formatter,
    [open, between, close]: [&str; 3],
    items: &[T],
    write_item: impl Fn(&mut fmt::Formatter, &T) -> fmt::Result,
) -> fmt::Result {
    out.write_str(open)?;
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            out.write_str(between)?;
        }
        write_item(out, item)?;
    }
    out.write_str(close)
}

/// TLA+ syntax, as TLC prints it.
impl Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bool(truth) => out.write_str(if *truth { "TRUE" } else { "FALSE" }),
            Self::Int(number) => write!(out, "{number}"),
            Self::Str(text) => write!(out, "{text:?}"),
            Self::Model(name) => out.write_str(name),
            Self::Set(members) => write_list(out, ["{", ", ", "}"], members, |out, member| member.fmt(out)),
            Self::Fn(entries) if is_sequence(entries) => {
                write_list(out, ["<<", ", ", ">>"], entries, |out, (_, item)| item.fmt(out))
            }
            Self::Fn(entries) if is_record(entries) => {
                write_list(out, ["[", ", ", "]"], entries, |out, (field, value)| match field {
                    Self::Str(field) => write!(out, "{field} |-> {value}"),
                    _ => Ok(()),
                })
            }
            Self::Fn(entries) => {
                write_list(out, ["(", " @@ ", ")"], entries, |out, (key, value)| write!(out, "{key} :> {value}"))
            }
        }
    }
}

/// A state as TLC prints it: one `/\ name = value` line for each variable.
pub fn state_text(variables: &[String], state: &[Value]) -> String {
    let lines: Vec<_> = variables.iter().zip(state).map(|(name, value)| format!("/\\ {name} = {value}")).collect();
    lines.join("\n")
}
