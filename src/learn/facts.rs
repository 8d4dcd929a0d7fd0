//! What has been observed: facts about each entity after each write, and the examples that rules are learnt from.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use super::bind::sources::fields;
use super::names::{is_plain_word, is_status_word};
use super::rules::model::Call;
use super::rules::vocabulary::{PRESENCE, Value};
use crate::api::{FieldRole, FieldRoles, stands_for};
use crate::config::from_json;
use crate::trace::{Fields, Json};

/// Something that has a value for each entity of a kind, which comes first, or for the whole service.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Source {
    /// Whether it is still there. An entity that is yet to be made has no value.
    Life(usize),
    /// The entity of the last kind that it was made in, or given.
    Link(usize, String, usize),
    Field(usize, String),
    /// A field of the response to an action that names no entity.
    Single(usize, Vec<String>, Spread),
    /// Who made it.
    Owner(usize),
    /// Who last did this action to it.
    LastBy(usize, usize),
    /// The last of the actions with this topic that was done to it.
    Switch(Option<usize>, String),
    /// The users for whom this action is the last of its topic that they did to it.
    Holders(usize, usize),
    /// How often this action was done to it.
    Times(usize, usize),
    /// The entity that the service last picked.
    Picked(usize),
}

/// What a field that is about no entity has a value for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Spread {
    /// Each who reads it, though they may all see the same.
    Readers,
    /// Each member of this sort, which are the keys of an object.
    Members(usize),
}

/// By the place of a source and by member: the place of a value.
pub type Snapshot = BTreeMap<(usize, usize), usize>;

/// The small values in a response, each with its path.
pub type Shown = Vec<(Vec<String>, Json)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Example {
    /// The place of a snapshot.
    pub before: usize,
    pub call: Call,
    /// `None` for a refusal.
    pub success: Option<Success>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Success {
    /// `None` if it could not be read.
    pub after: Option<usize>,
    /// The place of what the response showed.
    pub shown: usize,
    /// The members that a list held, if it held no others and they can be told apart.
    pub listed: Option<Value>,
}

/// What keeps an action's examples from being the whole truth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trouble {
    /// A 5xx, a timeout or the like.
    Failed,
    Broke(&'static str),
    /// It made nothing, and gave an entity that was there.
    Aliased,
}

#[derive(Default)]
pub struct Facts {
    pub sources: IndexSet<Source>,
    pub values: IndexSet<Json>,
    pub snapshots: IndexSet<Snapshot>,
    pub responses: IndexSet<Shown>,
    /// With how often each came.
    pub examples: IndexMap<Example, usize>,
    /// The snapshots that traces began with.
    pub starts: BTreeSet<usize>,
    /// By action.
    pub troubles: BTreeSet<(usize, Trouble)>,
    /// The kinds in which a new entity has got the address of a deleted one.
    pub reused: BTreeSet<usize>,
    /// The places of the links that a field of their entity shows.
    pub shown_links: BTreeSet<usize>,
}

impl Facts {
    pub fn set(&mut self, snapshot: &mut Snapshot, source: Source, member: usize, value: impl Into<Json>) {
        snapshot.insert((self.sources.insert_full(source).0, member), self.values.insert_full(value.into()).0);
    }

    /// Takes an entity's fields as they are now. One that is no longer small has no value, nor has a link that is null.
    pub fn see(&mut self, snapshot: &mut Snapshot, kind: usize, member: usize, fields: Fields, roles: &FieldRoles) {
        let is_own = |source: usize| matches!(self.sources[source], Source::Field(own, _) if own == kind);
        snapshot.retain(|(source, own), _| *own != member || !is_own(*source));
        let is_followed = |path: &[String]| path.len() == 1 || role_at(roles, path).is_status;
        for (path, value) in small_fields(&fields.clone().into(), roles).into_iter().filter(|it| is_followed(&it.0)) {
            self.set(snapshot, Source::Field(kind, path.join(".")), member, value);
        }
        for (name, value) in &fields {
            for link in Vec::from_iter(self.links_in(kind, name)) {
                self.shown_links.insert(link);
                snapshot.retain(|cell, _| *cell != (link, member) || !value.is_null());
            }
        }
    }

    /// The places of the links that a field of a kind holds.
    pub fn links_in(&self, kind: usize, field: &str) -> impl Iterator<Item = usize> {
        self.sources
            .iter()
            .positions(move |it| matches!(it, Source::Link(own, link, _) if *own == kind && stands_for(field, link)))
    }

    pub fn get(&self, snapshot: &Snapshot, source: &Source, member: usize) -> Option<&Json> {
        Some(&self.values[*snapshot.get(&(self.sources.get_index_of(source)?, member))?])
    }
}

/// What a field may say of where an entity stands: a flag, a count, a word or a few of them, or that it is set.
fn small(role: FieldRole, value: &Json) -> Option<Json> {
    let is_word = |value: &Json| {
        value.as_str().is_some_and(|text| is_plain_word(text) && !text.contains(|it: char| it.is_ascii_digit()))
    };
    let is_small = match value {
        Json::String(text) if role.is_status => is_status_word(text),
        _ if role.is_bookkeeping || role.is_position => false,
        Json::Bool(_) => true,
        _ if role.is_opaque => {
            return Some(PRESENCE[usize::from(from_json(value).is_true())].into());
        }
        Json::Number(number) => number.as_i64().is_some_and(|it| it.abs() < 1_000_000),
        Json::Array(items) => items.iter().all(is_word),
        _ => is_word(value),
    };
    is_small.then(|| value.clone())
}

/// Within a status that is an object, as in `state.type`, each word may be the status itself.
pub fn role_at(roles: &FieldRoles, path: &[impl AsRef<str>]) -> FieldRole {
    let role = |path: &[_]| roles.of(&path.iter().map(AsRef::as_ref).join("."));
    let Some((_, outer)) = path.split_last().filter(|(_, outer)| !outer.is_empty()) else { return role(path) };
    let own = role(&path[outer.len()..]);
    let is_plain = !(own.is_opaque || own.is_bookkeeping || own.text_rank.is_some() && !own.is_identifying);
    let is_within = role(&outer[outer.len() - 1..]).is_status && is_plain;
    FieldRole { is_status: is_within || own.is_status || role(path).is_status, ..own }
}

/// The small fields within a body, each with its path.
pub fn small_fields(body: &Json, roles: &FieldRoles) -> Shown {
    let small = |(path, value): (Vec<String>, &Json)| small(role_at(roles, &path), value).map(|value| (path, value));
    fields(body).into_iter().skip(1).filter_map(small).collect()
}
