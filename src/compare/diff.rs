//! Finds where two JSON values differ.

use std::mem::discriminant;

use itertools::Itertools;

use super::matching::Matching;
use crate::api::{id_of, is_moment};
use crate::openapi::pointer_step;
use crate::trace::{Fields, Json};

/// The members of two lists are matched each against each, up to this many pairs.
const MOST_PAIRS: usize = 10_000;

/// The weightiest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Aspect {
    Status,
    /// One list has a member that the other lacks.
    Members,
    Order,
    /// The order of a list of plain values, which may be a set that each process has in an order of its own.
    ValueOrder,
    Removed,
    /// Of the JSON value, or the format of a time.
    Type,
    Value,
    Added,
}

#[derive(Clone, Debug)]
pub struct Difference {
    pub aspect: Aspect,
    /// A pointer with `*` for each index and each name that is data. For a status, the two statuses.
    pub place: String,
    /// The pointers into the old value and the new.
    pub pointers: [String; 2],
}

#[derive(Default)]
pub struct Diff {
    pub differences: Vec<Difference>,
    /// Values that each run made up for the same place. A later request may send them back.
    pub made_up: Vec<(String, String)>,
}

#[derive(Clone, Default)]
struct Path<'a> {
    field: &'a str,
    place: String,
    pointers: [String; 2],
}

impl<'a> Path<'a> {
    fn into(&self, field: &'a str, general: &str, steps: [&str; 2]) -> Self {
        let longer = |pointer: &str, step: &str| format!("{pointer}/{}", pointer_step(step));
        let pointers = [0, 1].map(|side| longer(&self.pointers[side], steps[side]));
        Self { field, place: longer(&self.place, general), pointers }
    }
}

impl Diff {
    pub fn of(old: &Json, new: &Json, matching: &Matching) -> Self {
        Self::at(&Path::default(), old, new, matching)
    }

    fn at(path: &Path, old: &Json, new: &Json, matching: &Matching) -> Self {
        let mut diff = Self::default();
        match (old, new) {
            _ if old == new => {}
            (Json::Object(old), Json::Object(new)) => diff.add_fields(path, old, new, matching),
            (Json::Array(old), Json::Array(new)) => diff.add_members(path, old, new, matching),
            _ if discriminant(old) != discriminant(new) => diff.note(Aspect::Type, path),
            _ if time_format(old).zip(time_format(new)).is_some_and(|(a, b)| a != b) => diff.note(Aspect::Type, path),
            _ if matching.are_paired(old, new) => {}
            (Json::String(own), Json::String(other)) if matching.are_made_up(path.field, old, new) => {
                diff.made_up.push((own.clone(), other.clone()));
            }
            _ => diff.note(Aspect::Value, path),
        }
        diff
    }

    fn note(&mut self, aspect: Aspect, path: &Path) {
        self.differences.push(Difference { aspect, place: path.place.clone(), pointers: path.pointers.clone() });
    }

    fn merge(&mut self, other: Self) {
        self.differences.extend(other.differences);
        self.made_up.extend(other.made_up);
    }

    fn add_fields(&mut self, path: &Path, old: &Fields, new: &Fields, matching: &Matching) {
        let mut extra = Vec::from_iter(new.keys().filter(|name| !old.contains_key(*name)));
        for (name, value) in old {
            let (own, is_data) = (Json::from(name.as_str()), matching.is_data(name));
            let is_twin = |it: &&String| {
                let other = Json::from(it.as_str());
                matching.are_paired(&own, &other) || matching.are_made_up("", &own, &other)
            };
            let twin = if new.contains_key(name) {
                Some(name)
            } else {
                extra.iter().position(is_twin).map(|at| extra.remove(at))
            };
            let inner = path.into(name, if is_data { "*" } else { name }, [name, twin.unwrap_or(name)]);
            match twin {
                Some(twin) => self.merge(Self::at(&inner, value, &new[twin], matching)),
                None if is_data => self.note(Aspect::Members, path),
                None => self.note(Aspect::Removed, &inner),
            }
        }
        for name in extra {
            match matching.is_data(name) {
                true => self.note(Aspect::Members, path),
                false => self.note(Aspect::Added, &path.into(name, name, [name, name])),
            }
        }
    }

    fn add_members(&mut self, path: &Path, old: &[Json], new: &[Json], matching: &Matching) {
        let compare = |(a, b): (usize, usize)| {
            let inner = path.into(path.field, "*", [&a.to_string(), &b.to_string()]);
            let diff = Self::at(&inner, &old[a], &new[b], matching);
            may_be_one(&old[a], &new[b], &diff, matching).then_some((a, b, diff))
        };
        let mut candidates = Vec::from_iter((0..old.len().min(new.len())).filter_map(|at| compare((at, at))));
        let is_settled =
            |(.., diff): &(usize, usize, Self)| diff.differences.iter().all(|it| it.aspect == Aspect::Added);
        let is_in_step = candidates.len() == old.len().max(new.len()) && candidates.iter().all(is_settled);
        if !is_in_step && old.len() * new.len() <= MOST_PAIRS {
            candidates
                .extend((0..old.len()).cartesian_product(0..new.len()).filter(|(a, b)| a != b).filter_map(compare));
        }
        candidates.sort_by_key(|(a, b, diff)| (diff.differences.len(), a.abs_diff(*b)));
        let (mut partners, mut is_taken) = (vec![None; old.len()], vec![false; new.len()]);
        for (a, b, diff) in candidates {
            if partners[a].is_none() && !is_taken[b] {
                (partners[a], is_taken[b]) = (Some(b), true);
                self.merge(diff);
            }
        }
        if partners.contains(&None) || is_taken.contains(&false) {
            self.note(Aspect::Members, path);
        } else if !partners.is_sorted() {
            let is_plain = |it: &Json| !it.is_object() && !it.is_array() && !matching.is_key(it);
            self.note(if old.iter().all(is_plain) { Aspect::ValueOrder } else { Aspect::Order }, path);
        }
    }
}

/// For a date: what parts it from the time of day, and how its zone is written. These hold whatever the time is.
fn time_format(value: &Json) -> Option<(Option<char>, Option<char>)> {
    let time = value.as_str().filter(|_| is_moment(value))?.get(10..)?;
    Some((time.chars().next(), time.chars().find(|it| "Z+-".contains(*it))))
}

/// Two members of lists are the same one if their ids are. Other scalars have only their values to go by.
fn may_be_one(old: &Json, new: &Json, diff: &Diff, matching: &Matching) -> bool {
    let [own, other] = [old, new].map(|it| it.as_object().and_then(id_of));
    match own.zip(other) {
        Some((own, other)) if discriminant(own) == discriminant(other) => {
            matching.are_paired(own, other) || matching.are_made_up("", own, other)
        }
        _ => old.is_object() || old.is_array() || diff.differences.is_empty(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const IDS: [&str; 4] = [
        "6f1c2b0e-8a4d-4c3b-9e21-0d5a7b3c9f10",
        "a93e77d2-1b5f-4e08-b6c4-52f09d8e1a37",
        "0c8d41f6-73ab-4d92-8f15-e6b2a4907c5d",
        "d27b95a0-4ce1-47f3-a08b-91c3f5e62d48",
    ];

    #[test]
    fn values_are_compared_by_where_they_came_from() {
        let mut matching = Matching::default();
        matching.pair_keys(&["17".into(), IDS[0].into()], &["45".into(), IDS[1].into()]);
        matching.pair_keys(&["18".into()], &["46".into()]);
        let sent = json!({"body": {"due": "2030-01-01T10:00:00+02:00", "tag": "red"}});
        matching.pair_requests(&sent, &sent);
        let table = [
            (json!({"id": 17, "url": "/notes/17?x=1"}), json!({"id": 45, "url": "/notes/45?x=1"}), ""),
            (json!({"url": format!("/a/{}", IDS[0])}), json!({"url": format!("/a/{}", IDS[1])}), ""),
            (json!({"parent": 17}), json!({"parent": 46}), "Value /parent"),
            (json!({"token": IDS[2]}), json!({"token": IDS[3]}), ""),
            (json!({"owner": IDS[0]}), json!({"owner": IDS[3]}), "Value /owner"),
            (json!({"made": "2027-01-01T10:00:00Z"}), json!({"made": "2027-01-01T10:00:01.5Z"}), ""),
            (json!({"due": "2030-01-01T08:00:00Z"}), json!({"due": "2030-01-01T10:00:00Z"}), "Value /due"),
            (json!({"made": "2027-01-01T10:00:00Z"}), json!({"made": null}), "Type /made"),
            (json!({"made": "2027-01-01T10:00:00Z"}), json!({"made": "2027-01-01T10:00:01"}), "Type /made"),
            (json!({"price": 1}), json!({"price": 1.0}), ""),
            (json!({"a": 1, "b": 2}), json!({"b": 2, "c": 1}), "Removed /a, Added /c"),
            (json!([{"id": 17}, {"id": 18}]), json!([{"id": 46}, {"id": 45}]), "Order "),
            (json!([{"id": 17}, {"id": 18, "n": 1}]), json!([{"id": 46, "n": 2}]), "Value /*/n, Members "),
            (json!([{"id": 17}]), json!([{"id": 46}]), "Members "),
            (
                json!([{"n": 1, "k": "a"}, {"n": 2, "k": "b"}]),
                json!([{"n": 1, "k": "a"}, {"n": 3, "k": "b"}]),
                "Value /*/n",
            ),
            (json!(["a", "b", "a"]), json!(["a", "a", "b"]), "ValueOrder "),
            (json!([17, 18]), json!([46, 45]), "Order "),
            (json!({"17": {"n": 1}}), json!({"45": {"n": 2}}), "Value /*/n"),
            (json!({"by_tag": {}}), json!({"by_tag": {"red": 1}}), "Members /by_tag"),
        ];
        for (old, new, expected) in table {
            let found = Diff::of(&old, &new, &matching).differences;
            assert_eq!(
                found.iter().map(|it| format!("{:?} {}", it.aspect, it.place)).join(", "),
                expected,
                "{old} {new}"
            );
        }
    }
}
