//! Which generated writes may be sent where no reset would undo them.
//!
//! A write is sent only if it makes a new entity, or is aimed at one that the trace made. The document has to show
//! that: wherever it leaves doubt, the write is held back.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use reqwest::Method;

use super::fields::{EACH, Field, Key, Position, fields_of, name_in};
use crate::api::names;
use crate::api::resources::{Effect, Need, Resources, Role, without_verbs};
use crate::api::spelling::{plain, singular, words};
use crate::openapi::document::Document;
use crate::openapi::operation::Operation;

/// What keeps a write to the trace's own entities.
#[derive(Clone, Debug, PartialEq)]
pub enum Aim {
    /// It makes an entity, in nothing or in what the config pins.
    New,
    /// Its path names an entity that the trace made, or that it is to make.
    Path,
    /// This field names such an entity, of this resource.
    Field(Position, usize),
}

/// Why a write is held back.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hold {
    Unaimed,
    /// It needs an entity with this noun, and the trace can make none.
    Unmade(String),
    /// Its key is pinned, or has too few values, so it may be that of an old entity.
    StaleKey,
    /// It may end credentials that cannot be had again.
    Logout,
    /// It is an action, and calls an operation that a filter leaves out.
    Filtered,
}

impl std::fmt::Display for Hold {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Logout => write!(out, "may end credentials that no login renews"),
            Self::Filtered => write!(out, "calls an operation that the filters leave out"),
            Self::Unaimed => write!(out, "may change what was there before"),
            Self::Unmade(noun) => write!(out, "needs some {noun} that this run cannot create"),
            Self::StaleKey => write!(out, "cannot be given a key that is certain to be new"),
        }
    }
}

#[derive(Debug)]
pub struct Write {
    pub aim: Result<Aim, Hold>,
    /// The resource that it makes an entity of.
    pub makes: Option<usize>,
    /// The resource that its own keys, such as a bare `id`, are of.
    pub subject: Option<usize>,
    /// The innermost resource in its path.
    pub holder: Option<usize>,
    /// The path gives the key of what it makes.
    pub is_item: bool,
    pub fields: IndexMap<Position, Field>,
    /// It removes, or acts on a list: no option of it can be trusted.
    pub is_sweeping: bool,
    pub pinned: BTreeSet<String>,
}

pub struct Writes {
    /// In the order of the operations. A read has none.
    pub all: Vec<Option<Write>>,
    pub resources: Arc<Resources>,
    /// The resources that a trace can make entities of.
    pub made: BTreeSet<usize>,
    /// The nouns that some operation writes to, even one that is excluded.
    pub written: BTreeSet<String>,
}

/// An operation in its document.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub document: &'a Document,
    pub resources: &'a Resources,
    pub operation: &'a Operation,
    pub role: &'a Role,
}

impl Writes {
    /// `is_pinned` says whether the config gives a parameter or a field of an operation.
    pub fn new(document: &Document, resources: &Arc<Resources>, is_pinned: impl Fn(&Operation, &str) -> bool) -> Self {
        let subjects = document.operations.iter().zip(&resources.roles);
        let subjects =
            Vec::from_iter(subjects.map(|(operation, role)| Subject { document, resources, operation, role }));
        let changing = document.every_operation().filter(|it| !it.method.is_safe());
        let mut writes = Self {
            all: subjects.iter().map(|it| (!it.operation.method.is_safe()).then(|| it.write(&is_pinned))).collect(),
            resources: resources.clone(),
            made: BTreeSet::new(),
            written: changing.flat_map(|it| it.path.split('/')).map(without_verbs).collect(),
        };
        // What can be made may be what another write needs.
        loop {
            let known = writes.made.len();
            for (index, subject) in subjects.iter().enumerate() {
                writes.settle(index, subject, &subjects);
            }
            if writes.made.len() == known {
                return writes;
            }
        }
    }

    fn settle(&mut self, index: usize, subject: &Subject, all: &[Subject]) {
        let Some(mut write) = self.all[index].take_if(|write| write.aim.is_err()) else { return };
        let is_rival = |other: &Subject| other.role.collection == subject.role.collection && other.makes_by_post();
        if write.makes.is_none() && subject.is_upsert(&write) && !all.iter().any(is_rival) {
            (write.makes, write.subject) = (subject.role.collection, subject.role.collection);
        }
        write.aim = self.aim(subject, &write);
        if let Ok(Aim::Field(position, resource)) = &write.aim {
            write.subject = Some(*resource);
            write.is_sweeping |= position.iter().any(|name| name == EACH);
        }
        if let Ok(aim) = write.aim.clone() {
            write.aim = self.rehearse(subject, &write).map(|()| aim);
        }
        self.made.extend(write.makes.filter(|_| write.aim.is_ok()));
        self.all[index] = Some(write);
    }

    fn aim(&self, subject: &Subject, write: &Write) -> Result<Aim, Hold> {
        let needs = Vec::from_iter(subject.role.needs.iter().filter(|need| !subject.is_listed(need)));
        let is_pinned = |need: &Need| write.pinned.contains(subject.role.param(need));
        let is_put_there = subject.role.is_item && write.makes.is_some();
        let mut holders = needs.iter().rev().skip(usize::from(is_put_there)).filter(|need| !is_pinned(need));
        if let Some(need) = holders.next().filter(|need| !self.made.iter().any(|it| self.fits(subject.role, need, *it)))
        {
            return Err(Hold::Unmade(self.resources.all[need.resource].stem.clone()));
        }
        match needs.last() {
            Some(innermost) if !is_pinned(innermost) => Ok(Aim::Path),
            _ if write.makes.is_some() => Ok(Aim::New),
            _ => self.aiming_field(subject, write).ok_or(Hold::Unaimed),
        }
    }

    /// Whether an entity of a resource can meet a need. One with only the same noun can if the path holds it within
    /// another, or if nothing else could be meant.
    pub fn fits(&self, role: &Role, need: &Need, resource: usize) -> bool {
        let noun = &self.resources.all[resource].stem;
        let is_named = *noun == self.resources.all[need.resource].stem || plain(role.param(need)).starts_with(noun);
        let is_held =
            role.needs.iter().any(|it| it.params.end <= need.params.start && self.made.contains(&it.resource));
        let is_sole =
            need.params == (0..1) && *noun == self.resources.all[need.resource].stem && self.sole(noun).is_some();
        resource == self.resources.taken_by(need)
            || resource == need.resource
            || is_named && !self.made.contains(&need.resource) && (is_held || is_sole)
    }

    /// The one resource with this noun that can be made.
    fn sole(&self, noun: &str) -> Option<usize> {
        let named = self.made.iter().filter(|resource| self.resources.all[**resource].stem == noun);
        named.exactly_one().ok().copied()
    }

    /// The field that says which entities a write acts on: `ids` in `POST /notes/delete`, and not `before_id`.
    fn aiming_field(&self, subject: &Subject, write: &Write) -> Option<Aim> {
        let (operation, tail) = (subject.operation, subject.tail());
        let said = words(&format!("{} {}", tail.join(" "), subject.own_id()));
        let is_wide = |name: &str| words(name).iter().any(|word| names::WIDENING.has(word));
        let has_wide_field = write.fields.keys().any(|it| write.is_always_sent(it) && is_wide(name_in(it)));
        if has_wide_field || said.iter().any(|word| word != "query" && names::WIDENING.has(word)) {
            return None;
        }
        let about = tail.iter().enumerate().rev().find_map(|(at, it)| Some((at + 1, self.sole(&without_verbs(it))?)));
        let rest = words(&tail[about.map_or(tail.len().saturating_sub(1), |(after, _)| after)..].join(" "));
        let is_known = |word: &String| names::REMOVING.has(word) || names::ACTING.has(word);
        // In `/notes/attachments`, a bare id is no note's.
        let is_verb = |word: &String| is_known(word) || operation.method == Method::POST && singular(word) == *word;
        let aims = write.fields.iter().filter(|(_, field)| field.is_open).filter_map(|(position, _)| {
            let (name, place) = (name_in(position), position[0].as_str());
            let resource = match about {
                Some((_, resource)) if rest.iter().all(is_verb) => resource,
                Some((_, resource)) => {
                    Some(resource).filter(|it| plain(name).starts_with(&self.resources.all[*it].stem))?
                }
                None => self.sole(self.resources.stem_named(name)?).filter(|_| rest.iter().all(is_known))?,
            };
            let is_envelope = |outer: &String| {
                names::AROUND_FIELDS.has(&singular(outer))
                    || outer == EACH
                    || singular(outer) == self.resources.all[resource].stem
            };
            let mut outer = position[1..].iter().take_while(|outer| *outer != name);
            let is_list = position.iter().any(|name| name == EACH);
            // A PUT of a list replaces the whole collection.
            let replaces = operation.method == Method::PUT && is_list && !said.iter().any(|it| names::BULK.has(it));
            let is_pinned = position.get(1).is_some_and(|top| write.pinned.contains(top));
            let key = self.own_key(resource, name)?;
            let is_sound = matches!(place, "query" | "body") && outer.all(is_envelope) && !replaces && !is_pinned;
            // In a body, a `name` is what is written, unless nothing is.
            let picks = !matches!(key, Key::Sent(_)) || write.is_sweeping || place == "query" || name == "key";
            (is_sound && picks).then(|| (!write.is_always_sent(position), key, Aim::Field(position.clone(), resource)))
        });
        aims.min_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1))).map(|(.., aim)| aim)
    }
}

impl Write {
    /// Whether a field, and all that holds it, is required.
    pub fn is_always_sent(&self, position: &[String]) -> bool {
        let start = if position[0] == "body" { 2 } else { 1 };
        (start..=position.len()).all(|end| self.fields.get(&position[..end]).is_some_and(|field| field.is_required))
    }
}

impl Subject<'_> {
    /// With no aim yet.
    fn write(&self, is_pinned: impl Fn(&Operation, &str) -> bool) -> Write {
        let fields = fields_of(self.operation);
        let names = fields.keys().filter_map(|position| position.get(1)).chain(&self.role.path_params);
        let pinned = BTreeSet::from_iter(names.filter(|name| is_pinned(self.operation, name)).cloned());
        let item = if self.role.is_item { self.role.needs.last() } else { None };
        let makes = match item {
            Some(need) => self.makes_at_path(need, &pinned).then_some(need.resource),
            None => self.role.collection.filter(|_| self.makes_by_post()),
        };
        Write {
            aim: Err(Hold::Unaimed),
            makes,
            subject: makes.or(item.map(|need| need.resource)),
            holder: self.role.needs.last().map(|need| need.resource),
            is_item: self.role.is_item,
            is_sweeping: self.role.effect == Effect::Delete || self.says(names::REMOVING),
            fields,
            pinned,
        }
    }

    /// The segments after the last parameter.
    fn tail(&self) -> Vec<&str> {
        let after = self.operation.path.rsplit('}').next().unwrap_or_default();
        after.split('/').filter(|segment| !segment.is_empty()).collect()
    }

    /// Its `operationId`, if it has one.
    fn own_id(&self) -> &str {
        if *self.operation.name == self.operation.line() { "" } else { &self.operation.name }
    }

    /// Whether its last segment, or the start of its id, has one of these verbs.
    fn says(&self, verbs: names::Words) -> bool {
        // In `/shopping-lists` and `/search-presets`, it is part of a noun.
        let last = self.tail().pop().filter(|last| self.role.effect != Effect::Create || singular(last) == plain(last));
        let first = words(self.own_id()).into_iter().find(|word| !names::BULK.has(word));
        words(last.unwrap_or_default()).into_iter().chain(first).any(|word| verbs.has(&word))
    }

    fn is_listed(&self, need: &Need) -> bool {
        let name = self.role.param(need);
        self.operation.params.iter().any(|param| param.name == *name && param.is_enum)
    }

    fn siblings(&self) -> impl Iterator<Item = &Operation> {
        self.document
            .every_operation()
            .filter(|other| other.path.trim_end_matches('/') == self.operation.path.trim_end_matches('/'))
    }

    fn only_creates(&self) -> bool {
        self.operation.statuses.iter().filter(|status| status.starts_with('2')).eq(["201"])
    }

    fn makes_by_post(&self) -> bool {
        let read = self.siblings().find(|other| other.method == Method::GET);
        let has_list = read.and_then(|read| self.document.answers_with_list(read));
        let is_plural = self.tail().last().is_some_and(|last| singular(last) != plain(last));
        let is_shown = match has_list {
            _ if self.role.effect == Effect::Create => true,
            // `POST /settings` replaces what `GET /settings` shows.
            Some(false) => false,
            _ => has_list.is_some() && is_plural || self.only_creates() || self.says(names::MAKING),
        };
        self.operation.method == Method::POST && !self.role.is_item && is_shown && !self.says(names::DISTURBING)
    }

    /// `PUT /notes/{id}` makes an entity at an id that names none. `PUT /volume/{level}` does not.
    fn makes_at_path(&self, need: &Need, pinned: &BTreeSet<String>) -> bool {
        let (name, method) = (self.role.param(need), &self.operation.method);
        let is_readable = self.siblings().any(|other| [Method::GET, Method::DELETE].contains(&other.method));
        let is_key = words(name).last().is_some_and(|word| names::KEY_ENDINGS.has(word))
            || plain(name) == self.resources.all[need.resource].noun;
        let last_word = self.resources.all[need.resource].pattern.iter().rfind(|segment| *segment != "{}");
        let is_verb =
            words(last_word.map_or("", |it| it)).iter().any(|it| names::DISTURBING.has(it) || names::WIDENING.has(it));
        [Method::PUT, Method::POST].contains(method)
            && (is_readable || self.only_creates() || is_key && method == Method::PUT && !is_verb)
            && !self.is_listed(need)
            && !pinned.contains(name)
    }

    /// `PUT /notes` with the key in its body.
    fn is_upsert(&self, write: &Write) -> bool {
        let keys = self.role.collection.and_then(|resource| self.resources.all[resource].id_names.last());
        let is_key = |(position, field): (&Position, &Field)| {
            matches!(&position[..], [place, name] if place == "body" && keys.is_some_and(|it| it.contains(&plain(name))))
                && field.is_required
                && field.is_open
        };
        self.operation.method == Method::PUT && write.fields.iter().any(is_key)
    }
}
