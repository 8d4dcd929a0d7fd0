//! The differences between two states, leaf by leaf.

use super::value::{State, Value};

/// One change to a state.
#[derive(Clone, Debug, PartialEq)]
pub struct Patch {
    pub variable: usize,
    /// The keys that lead through functions to the place.
    pub path: Vec<Value>,
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Replace { old: Value, new: Value },
    Add(Value),
    Remove(Value),
}

/// The patches that turn one state into another.
pub fn diff(from: &[Value], to: &[Value]) -> Vec<Patch> {
    fn walk(from: &Value, to: &Value, variable: usize, path: &mut Vec<Value>, patches: &mut Vec<Patch>) {
        let patch = |change| Patch { variable, path: path.clone(), change };
        match (from, to) {
            _ if from == to => {}
            (Value::Fn(old), Value::Fn(new)) if old.has_domain_of(new) => {
                for ((key, old), new) in old.iter().zip(new.values()) {
                    path.push(key);
                    walk(old, new, variable, path, patches);
                    path.pop();
                }
            }
            (Value::Set(old), Value::Set(new)) => {
                patches.extend(old.iter().filter(|it| !new.contains(it)).map(|it| patch(Change::Remove(it.clone()))));
                patches.extend(new.iter().filter(|it| !old.contains(it)).map(|it| patch(Change::Add(it.clone()))));
            }
            _ => patches.push(patch(Change::Replace { old: from.clone(), new: to.clone() })),
        }
    }
    let mut patches = Vec::new();
    for (variable, (from, to)) in from.iter().zip(to).enumerate() {
        walk(from, to, variable, &mut Vec::new(), &mut patches);
    }
    patches
}

pub fn patched<'a>(state: &[Value], patches: impl IntoIterator<Item = &'a Patch>) -> State {
    fn apply(value: &Value, path: &[Value], change: &Change) -> Value {
        match (value, path, change) {
            (Value::Fn(entries), [key, rest @ ..], _) => {
                Value::function(entries.iter().map(|(at, inner)| {
                    (at.clone(), if at == *key { apply(inner, rest, change) } else { inner.clone() })
                }))
            }
            (_, [], Change::Replace { new, .. }) => new.clone(),
            (Value::Set(members), [], Change::Add(member)) => Value::set(members.iter().chain([member]).cloned()),
            (Value::Set(members), [], Change::Remove(member)) => {
                Value::set(members.iter().filter(|it| *it != member).cloned())
            }
            _ => value.clone(),
        }
    }
    let mut state = state.to_vec();
    for patch in patches {
        state[patch.variable] = apply(&state[patch.variable], &patch.path, &patch.change);
    }
    state
}

/// Every place that holds something other than a function, with what it holds.
pub fn leaves(state: &[Value]) -> Vec<(usize, Vec<Value>, Value)> {
    let mut open: Vec<_> =
        state.iter().enumerate().map(|(variable, value)| (variable, Vec::new(), value.clone())).collect();
    let mut found = Vec::new();
    while let Some((variable, path, value)) = open.pop() {
        match &value {
            Value::Fn(entries) if !entries.is_empty() => open.extend(
                entries
                    .iter()
                    .map(|(key, inner)| (variable, path.iter().cloned().chain([key]).collect(), inner.clone())),
            ),
            _ => found.push((variable, path, value)),
        }
    }
    found
}

impl Patch {
    /// Whether both change the same entry, or the same member of a set.
    pub fn touches(&self, other: &Self) -> bool {
        let is_same_member = match (&self.change, &other.change) {
            (Change::Add(own) | Change::Remove(own), Change::Add(other) | Change::Remove(other)) => own == other,
            _ => true,
        };
        self.variable == other.variable
            && self.path.iter().zip(&other.path).all(|(own, other)| own == other)
            && is_same_member
    }

    /// `status[j1]`, with the keys written by `show`.
    pub fn place(&self, variables: &[String], show: impl Fn(&Value) -> String) -> String {
        self.path.iter().fold(variables[self.variable].clone(), |place, key| format!("{place}[{}]", show(key)))
    }

    /// The change as a person would say it.
    pub fn text(&self, variables: &[String]) -> String {
        let place = self.place(variables, Value::to_string);
        match &self.change {
            Change::Replace { old, new } => format!("{place}: {old} → {new}"),
            Change::Add(member) => format!("{place} gains {member}"),
            Change::Remove(member) => format!("{place} loses {member}"),
        }
    }
}
