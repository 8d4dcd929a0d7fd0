//! Hashes that tell states apart only by what is likely to matter. Counters such as terms make every state look new, so
//! a number counts by its rank among the others, and no node counts by its name.

use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use crate::trace::{Json, mix};

/// Of a longer list, only the last items count.
const LAST_ITEMS: usize = 6;
const ANY_NODE: u64 = 1;
const THIS_NODE: u64 = 2;

/// How much of the numbers counts.
#[derive(Clone, Copy, PartialEq)]
pub enum Grain {
    /// Nothing, and no list either: only words and truth values are left, such as a role.
    Mode,
    Ranks,
    Outer,
}

struct View<'a> {
    names: &'a [Arc<str>],
    grain: Grain,
    /// Sorted, each once.
    numbers: Vec<i64>,
    depth: usize,
}

/// `own` is the node that the values belong to, if they are one node's.
pub fn coarse(values: &[&Json], names: &[Arc<str>], own: Option<&str>, grain: Grain) -> u64 {
    let mut view = View { names, grain, numbers: Vec::new(), depth: 0 };
    if grain != Grain::Mode {
        values.iter().for_each(|value| view.collect(value));
        view.numbers.sort_unstable();
        view.numbers.dedup();
    }
    values.iter().map(|value| view.hash(value, own)).fold(0, mix)
}

impl View<'_> {
    fn last<'j>(&self, items: &'j [Json]) -> &'j [Json] {
        let is_list = items
            .first()
            .zip(items.last())
            .is_some_and(|(a, b)| a.is_array() && b.is_array() || a.is_object() && b.is_object());
        let most = if self.grain == Grain::Outer {
            if is_list || items.iter().all(Json::is_number) && items.len() != 2 { 1 } else { LAST_ITEMS }
        } else {
            LAST_ITEMS
        };
        &items[items.len().saturating_sub(most)..]
    }

    fn collect(&mut self, json: &Json) {
        match json {
            Json::Number(number) => self.numbers.extend(number.as_i64()),
            Json::Array(items) => {
                self.numbers.push(items.len() as i64);
                self.last(items).iter().for_each(|item| self.collect(item));
            }
            Json::Object(fields) => fields.values().for_each(|value| self.collect(value)),
            _ => {}
        }
    }

    fn rank(&self, number: i64) -> u64 {
        mix(3, self.numbers.partition_point(|other| *other < number) as u64)
    }

    fn word(&self, text: &str, own: Option<&str>) -> u64 {
        match self.names.iter().any(|name| **name == *text) {
            true if own == Some(text) => THIS_NODE,
            true => ANY_NODE,
            false => xxh3_64(text.as_bytes()),
        }
    }

    fn entry(&self, key: u64, name: Option<&str>, value: &Json, own: Option<&str>) -> u64 {
        // The outermost entry by a node's name is that node's part of the state.
        let own = own.or(name.filter(|_| key == ANY_NODE));
        mix(key, self.hash(value, own))
    }

    fn hash(&self, json: &Json, own: Option<&str>) -> u64 {
        match json {
            Json::Null => 4,
            Json::Bool(truth) => 5 + u64::from(*truth),
            Json::Number(number) => self.rank(number.as_i64().unwrap_or_default()),
            Json::String(text) => self.word(text, own),
            Json::Array(items) if self.grain == Grain::Mode => {
                let is_plain = |item: &&Json| item.is_string() || item.is_boolean();
                self.last(items).iter().filter(is_plain).map(|item| self.hash(item, own)).fold(7, mix)
            }
            Json::Array(items) => {
                self.last(items).iter().map(|item| self.hash(item, own)).fold(self.rank(items.len() as i64), mix)
            }
            Json::Object(fields) => sum(fields.iter().map(|(key, value)| match (key.as_str(), value) {
                ("#set", Json::Array(members)) => sum(self.last(members).iter().map(|it| mix(8, self.hash(it, own)))),
                ("#map", Json::Array(entries)) => sum(entries
                    .iter()
                    .map(|entry| self.entry(self.hash(&entry[0], own), entry[0].as_str(), &entry[1], own))),
                _ => self.entry(self.word(key, own), Some(key), value, own),
            })),
        }
    }
}

fn sum(hashes: impl Iterator<Item = u64>) -> u64 {
    hashes.fold(0, u64::wrapping_add)
}
