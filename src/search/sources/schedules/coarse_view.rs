//! Hashes that tell states apart only by what is likely to matter. Counters such as terms make every state look new, so
//! a number counts by its rank among the others, and no node counts by its name.
//!
//! Even so a whole state is nearly always new. Each view therefore keeps only some of the fields, and which of its
//! states are rare then says something.

use std::mem::discriminant;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use crate::trace::{Json, mix};

/// The first keeps every field.
pub const VIEWS: usize = 32;
/// Of a list, only so many count, and its length.
const LAST_ITEMS: usize = 3;
const ANY_NODE: u64 = 1;
const THIS_NODE: u64 = 2;
const LENGTH: u64 = 3;

/// Where a value lies.
#[derive(Clone, Copy, Default)]
struct Path {
    /// The node whose part of the state it is in, counting from 1.
    node: usize,
    /// The same for all nodes, and for all items of a list.
    field: u64,
    /// Among those items.
    place: u64,
    is_in_list: bool,
}

struct Leaf {
    path: Path,
    /// A bit for each view that keeps it.
    views: u32,
    value: Atom,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Atom {
    Number(i64),
    Word(u64),
}

/// The plain values in a state, the numbers first and in order.
pub struct Sketch<'a> {
    names: &'a [Arc<str>],
    leaves: Vec<Leaf>,
}

impl<'a> Sketch<'a> {
    /// `node` is the one that the values belong to, if they are one node's.
    pub fn of(values: &[&Json], names: &'a [Arc<str>], node: Option<usize>) -> Self {
        let mut sketch = Self { names, leaves: Vec::with_capacity(32) };
        for (value, field) in values.iter().zip(0..) {
            sketch.add(value, Path { node: node.map_or(0, |node| node + 1), field, ..Path::default() });
        }
        sketch.leaves.sort_unstable_by_key(|leaf| leaf.value);
        sketch
    }

    pub fn view(&self, view: usize) -> u64 {
        self.hash(|leaf| leaf.views >> view & 1 == 1)
    }

    /// Only the words and truth values outside lists, such as a role.
    pub fn mode(&self) -> u64 {
        self.hash(|leaf| matches!(leaf.value, Atom::Word(_)) && !leaf.path.is_in_list)
    }

    fn hash(&self, keeps: impl Fn(&Leaf) -> bool) -> u64 {
        let (mut parts, mut rank, mut last) = (vec![0_u64; self.names.len() + 1], 0, None);
        for Leaf { path, value, .. } in self.leaves.iter().filter(|leaf| keeps(leaf)) {
            rank += u64::from(last.replace(value) != Some(value));
            let hash = if let Atom::Word(word) = value { *word } else { rank << 8 };
            parts[path.node] = parts[path.node].wrapping_add(mix(path.field ^ path.place, hash));
        }
        parts[1..].iter().map(|part| mix(0, *part)).fold(parts[0], u64::wrapping_add)
    }

    fn node(&self, text: &str) -> Option<usize> {
        self.names.iter().position(|name| **name == *text).map(|place| place + 1)
    }

    fn word(&self, text: &str, path: Path) -> u64 {
        self.node(text)
            .map_or_else(|| xxh3_64(text.as_bytes()), |it| if it == path.node { THIS_NODE } else { ANY_NODE })
    }

    fn leaf(&mut self, path: Path, value: Atom) {
        // A field is in a quarter of the views.
        let bits = mix(path.field, 0);
        self.leaves.push(Leaf { path, views: bits as u32 & (bits >> 32) as u32 | 1, value });
    }

    fn add(&mut self, json: &Json, path: Path) {
        match json {
            Json::Null => self.leaf(path, Atom::Word(4)),
            Json::Bool(truth) => self.leaf(path, Atom::Word(5 + u64::from(*truth))),
            Json::Number(number) => self.leaf(path, Atom::Number(number.as_i64().unwrap_or_default())),
            Json::String(text) => self.leaf(path, Atom::Word(self.word(text, path))),
            Json::Array(items) => self.add_items(items, path),
            Json::Object(fields) => fields.iter().for_each(|(key, value)| match (key.as_str(), value) {
                ("#set", Json::Array(members)) => self.add_list(members, path, false),
                ("#map", Json::Array(entries)) => {
                    entries
                        .iter()
                        .for_each(|entry| self.add_entry(entry[0].as_str().unwrap_or_default(), &entry[1], path));
                }
                _ => self.add_entry(key, value, path),
            }),
        }
    }

    fn add_entry(&mut self, key: &str, value: &Json, path: Path) {
        self.add(
            value,
            match self.node(key) {
                Some(node) if path.node == 0 => Path { node, ..path },
                Some(_) => Path { place: mix(path.place, self.word(key, path)), ..path },
                None => Path { field: mix(path.field, self.word(key, path)), ..path },
            },
        );
    }

    /// A tuple's items are fields. It is told from a list by items of different types, or by lying in a list.
    fn add_items(&mut self, items: &[Json], path: Path) {
        const LONGEST_TUPLE: usize = 16;
        let is_mixed = items.iter().any(|item| discriminant(item) != discriminant(&items[0]));
        if items.len() > LONGEST_TUPLE || !is_mixed && !path.is_in_list {
            return self.add_list(items, path, true);
        }
        items.iter().zip(8..).for_each(|(item, place)| self.add(item, Path { field: mix(path.field, place), ..path }));
    }

    fn add_list(&mut self, items: &[Json], path: Path, is_ordered: bool) {
        self.leaf(Path { field: mix(path.field, LENGTH), ..path }, Atom::Number(items.len() as i64));
        for (item, place) in items.iter().rev().take(LAST_ITEMS).zip(0..) {
            let place = if is_ordered { mix(path.place, place) } else { path.place };
            self.add(item, Path { place, is_in_list: true, ..path });
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn views(state: Json) -> Vec<u64> {
        let names = ["a".into(), "b".into()];
        let sketch = Sketch::of(&[&state], &names, None);
        (0..VIEWS).map(|view| sketch.view(view)).collect()
    }

    #[test]
    fn names_and_the_size_of_numbers_make_no_difference_and_their_order_does() {
        let node = |term: u32, role: &str, vote: &str| json!({"term": term, "role": role, "vote": vote});
        let base = views(json!({"a": node(2, "leader", "a"), "b": node(1, "follower", "a")}));
        assert_eq!(base, views(json!({"a": node(7, "follower", "b"), "b": node(40, "leader", "b")})));
        for other in [
            json!({"a": node(1, "leader", "a"), "b": node(2, "follower", "a")}),
            json!({"a": node(2, "leader", "a"), "b": node(2, "follower", "a")}),
            json!({"a": node(2, "leader", "a"), "b": node(1, "follower", "b")}),
        ] {
            let other = views(other);
            let agreeing = base.iter().zip(&other).filter(|(own, other)| own == other).count();
            assert!(base[0] != other[0] && agreeing > 0, "only the views that keep the field tell them apart");
        }
    }
}
