//! Which values of two runs stand for the same, going by where they came from.

use std::collections::HashSet;

use indexmap::IndexMap;
use itertools::Itertools;

use crate::api::{id_text, is_moment, is_random, scalars};
use crate::openapi::pointer_name;
use crate::trace::Json;

/// A shorter text may well occur within another by chance.
const LEAST_DISTINCT: usize = 6;

#[derive(Default)]
pub struct Matching {
    /// The first run's text, and the second's.
    pairs: HashSet<(String, String)>,
    /// Those of the pairs that are distinct enough to be replaced wherever they occur.
    distinct: IndexMap<String, String>,
    keys: HashSet<String>,
    /// The entities' keys that are not the same in both runs.
    unequal_keys: HashSet<String>,
    /// The entities' keys, and all that was sent.
    known: HashSet<String>,
    sent_fields: HashSet<String>,
}

impl Matching {
    pub fn pair(&mut self, old: &str, new: &str) {
        if old != new
            && self.pairs.insert((old.to_owned(), new.to_owned()))
            && old.len().min(new.len()) >= LEAST_DISTINCT
        {
            self.distinct.insert(old.to_owned(), new.to_owned());
        }
    }

    /// The two runs' keys of one entity.
    pub fn pair_keys(&mut self, old: &[String], new: &[String]) {
        for (old, new) in old.iter().zip(new) {
            self.pair(old, new);
            self.keys.insert(old.clone());
            self.known.extend([old.clone(), new.clone()]);
            self.unequal_keys.extend([old, new].into_iter().filter(|_| old != new).cloned());
        }
    }

    /// The two runs' requests for one step.
    pub fn pair_requests(&mut self, old: &Json, new: &Json) {
        for (pointer, value) in scalars(old, usize::MAX) {
            let (own, other) = (id_text(value), id_text(new.pointer(&pointer).unwrap_or(value)));
            self.pair(&own, &other);
            self.known.extend([own, other]);
            self.sent_fields.extend(pointer.split('/').map(pointer_name));
        }
    }

    /// Whether it names an entity in the first run.
    pub fn is_key(&self, value: &Json) -> bool {
        self.keys.contains(&id_text(value))
    }

    /// Whether a value that both runs sent names an entity in one of them, and so means something else in the other.
    pub fn is_ambiguous(&self, value: &Json) -> bool {
        self.unequal_keys.contains(&id_text(value))
    }

    /// Whether the name of a field is data: a key or something that was sent.
    pub fn is_data(&self, name: &str) -> bool {
        self.known.contains(name) && !self.sent_fields.contains(name) || is_random(&name.into())
    }

    /// A request of the first run, for the second.
    pub fn translated(&self, value: Json) -> Json {
        match value {
            Json::String(text) => self.replaced(&text).into(),
            Json::Array(items) => items.into_iter().map(|it| self.translated(it)).collect(),
            Json::Object(fields) => fields.into_iter().map(|(name, it)| (name, self.translated(it))).collect(),
            other => other,
        }
    }

    fn replaced(&self, text: &str) -> String {
        let found = self.distinct.iter().filter(|(old, _)| text.contains(*old));
        let longest_first = found.sorted_by_key(|(old, _)| std::cmp::Reverse(old.len()));
        longest_first.fold(text.to_owned(), |text, (old, new)| text.replace(old, new))
    }

    /// Whether two scalars are equal, or came from the same place. They may be part of a text, as an id is of a link.
    pub fn are_paired(&self, old: &Json, new: &Json) -> bool {
        let is_pair = |old: &str, new: &str| old == new || self.pairs.contains(&(old.to_owned(), new.to_owned()));
        match (old, new) {
            _ if old == new => true,
            (Json::Number(a), Json::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
            (Json::Number(old), Json::Number(new)) => is_pair(&old.to_string(), &new.to_string()),
            (Json::String(old), Json::String(new)) => {
                let old = self.replaced(old);
                let [old, new] = [&old, new].map(|text| Vec::from_iter(text.chars()));
                let [old, new] = [&old, &new].map(|text| {
                    let words = text.chunk_by(|a, b| a.is_alphanumeric() == b.is_alphanumeric());
                    Vec::from_iter(words.map(String::from_iter))
                });
                old.len() == new.len() && old.iter().zip(&new).all(|(old, new)| is_pair(old, new))
            }
            _ => false,
        }
    }

    /// Whether each service has made up its own value for a field: a random token, or a time that no client gave.
    pub fn are_made_up(&self, field: &str, old: &Json, new: &Json) -> bool {
        let both = |test: &dyn Fn(&Json) -> bool| test(old) && test(new);
        let is_time = |it: &Json| is_moment(it) && it.as_str().is_some_and(|it| it.contains(':'));
        let is_token =
            |it: &Json| !is_moment(it) && is_random(it) && it.as_str().is_some_and(|it| !it.contains([' ', '/']));
        both(&|it| !self.known.contains(&id_text(it)))
            && (both(&is_token) || both(&is_time) && !self.sent_fields.contains(field))
    }
}
