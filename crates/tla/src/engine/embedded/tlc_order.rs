//! What is known of the order in which TLC keeps values. It puts strings and model values in the order in which it
//! first read their names, and it reads the cfg first. The order of any other two is not known.

use std::cmp::Ordering;

use foldhash::HashMap;
use itertools::Itertools;

use super::failure::{Evaluated, Halt, shown};
use crate::syntax::cfg::Cfg;
use crate::{Function, Set, Text, Value};

pub struct TlcOrder {
    /// A string and a model value of one name share their place.
    places: HashMap<Text, usize>,
}

impl TlcOrder {
    pub fn new(cfg: &Cfg) -> Self {
        let names = cfg.atoms.iter().filter_map(|atom| match atom {
            Value::Str(name) | Value::Model(name) => Some(name.clone()),
            _ => None,
        });
        Self { places: names.unique().zip(0..).collect() }
    }

    pub fn compare(&self, first: &Value, second: &Value) -> Option<Ordering> {
        match (first, second) {
            (Value::Int(_), Value::Int(_)) | (Value::Bool(_), Value::Bool(_)) => Some(first.cmp(second)),
            _ if first == second => Some(Ordering::Equal),
            (Value::Str(first), Value::Str(second)) | (Value::Model(first), Value::Model(second)) => {
                Some(self.places.get(first)?.cmp(self.places.get(second)?))
            }
            (Value::Model(_), _) => Some(Ordering::Less),
            (_, Value::Model(_)) => Some(Ordering::Greater),
            (Value::Set(first), Value::Set(second)) if first.len() != second.len() => {
                Some(first.len().cmp(&second.len()))
            }
            (Value::Set(first), Value::Set(second)) => {
                // The one that has the least of the members that only one has.
                let owners = [(first, second, Ordering::Less), (second, first, Ordering::Greater)];
                let own = owners
                    .map(|(own, other, order)| own.iter().filter(|it| !other.contains(it)).map(move |it| (it, order)));
                self.at_least_key(
                    &own.into_iter().flatten().map(|(member, order)| (member.clone(), Some(order))).collect_vec(),
                )
            }
            (Value::Fn(first), Value::Fn(second)) => self.compare_functions(first, second),
            _ => None,
        }
    }

    /// Versions of TLC differ on functions whose domains differ.
    fn compare_functions(&self, first: &Function, second: &Function) -> Option<Ordering> {
        if !first.has_domain_of(second) {
            return Some(first.len().cmp(&second.len())).filter(|order| order.is_ne());
        }
        let unequal = first.iter().zip(second.values()).filter(|((_, own), other)| own != other);
        let mut orders = unequal.map(|((key, own), other)| (key, self.compare(own, other)));
        if first.is_sequence() { orders.next()?.1 } else { self.at_least_key(&orders.collect_vec()) }
    }

    /// The outcome that goes with the least key, if all keys that may be the least agree on it.
    fn at_least_key(&self, outcomes: &[(Value, Option<Ordering>)]) -> Option<Ordering> {
        let may_be_least =
            |key: &Value| outcomes.iter().all(|(other, _)| self.compare(other, key) != Some(Ordering::Less));
        outcomes.iter().filter(|(key, _)| may_be_least(key)).map(|(_, outcome)| *outcome).all_equal_value().ok()?
    }

    /// Whether TLC is known to have the members in the canonical order.
    pub fn agrees_on(&self, members: &Set) -> bool {
        let is_integer = |place: usize| matches!(members.get(place), Some(Value::Int(_)));
        is_integer(0) && is_integer(members.len() - 1)
            || members.iter().tuple_windows().all(|(first, second)| self.compare(first, second) == Some(Ordering::Less))
    }

    /// The members in TLC's order, if that is known.
    pub fn sorted<'v>(&self, members: &'v Set) -> Option<Vec<&'v Value>> {
        let mut sorted: Vec<&Value> = Vec::with_capacity(members.len());
        for member in members.iter() {
            let mut is_known = true;
            let place = sorted.partition_point(|other| {
                let order = self.compare(other, member);
                is_known &= order.is_some();
                order == Some(Ordering::Less)
            });
            is_known.then(|| sorted.insert(place, member))?;
        }
        Some(sorted)
    }

    /// `ToString`. `is_listed` says that the value is written as `{…}` or `<<…>>`.
    pub fn text(&self, value: &Value, is_listed: bool) -> Evaluated<String> {
        let unknown = || Halt::failed(format_args!("only TLC knows how ToString writes {}", shown(value)));
        self.written(value, is_listed).ok_or_else(unknown)
    }

    /// TLC writes a value as it happens to hold it: `1..2` or `{1, 2}`, `<<>>` or `<< >>`, and the entries of a function
    /// sorted or not.
    fn written(&self, value: &Value, is_listed: bool) -> Option<String> {
        let all = |items: Vec<&Value>| {
            items.into_iter().map(|item| self.written(item, false)).collect::<Option<Vec<_>>>().map(|it| it.join(", "))
        };
        Some(match value {
            Value::Str(text) => {
                let escapes =
                    [("\\", "\\\\"), ("\"", "\\\""), ("\t", "\\t"), ("\n", "\\n"), ("\x0c", "\\f"), ("\r", "\\r")];
                format!("\"{}\"", escapes.iter().fold(text.to_string(), |text, (from, to)| text.replace(from, to)))
            }
            Value::Set(members) if is_listed || !may_be_described(members) => {
                format!("{{{}}}", all(self.sorted(members)?)?)
            }
            Value::Fn(items) if items.is_sequence() && (is_listed || !items.is_empty()) => {
                format!("<<{}>>", all(items.values().iter().collect())?)
            }
            Value::Fn(function) => match function.iter().exactly_one().ok()? {
                (Value::Str(field), value) if is_name(&field) => {
                    format!("[{field} |-> {}]", self.written(value, false)?)
                }
                (Value::Str(_), _) => return None,
                (key, value) => format!("({} :> {})", self.written(&key, false)?, self.written(value, false)?),
            },
            Value::Set(_) => return None,
            _ => value.to_string(),
        })
    }
}

/// Whether TLC may hold it as a range, or as another form that is too large for it to write out.
fn may_be_described(members: &Set) -> bool {
    match (members.get(0), members.get(members.len().wrapping_sub(1))) {
        (Some(Value::Int(low)), Some(Value::Int(high))) => high - low + 1 == members.len() as i64,
        (Some(Value::Set(_) | Value::Fn(_)), _) => members.len() >= 128,
        _ => false,
    }
}

fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic()) && text.chars().all(|it| it.is_ascii_alphanumeric())
}
