//! The entities that one trace has made or come across, under the names that its steps use for them.

use std::sync::Arc;

use itertools::Itertools;

use super::answers::Answered;
use super::claims::Claim;
use super::history::History;
use super::ids::{Made, Success, field, id_text, located, made, own_objects, same};
use crate::api::envelopes::{listed, unwrapped};
use crate::api::names;
use crate::api::resources::{Effect, Resource, Resources};
use crate::api::spelling::plain;
use crate::api::spelling::singular;
use crate::api::writes::fields::Key;
use crate::trace::{ACTOR, Fields, Json, NEW, Referent, VIA};

/// How many entities of a resource are taken from listings.
const MOST_FOUND: usize = 3;

#[derive(Clone, Debug)]
pub struct Entity {
    /// `order2` for one that was made, `order~1` for one that was there.
    pub name: String,
    pub resource: usize,
    /// The values of all the parameters in its path.
    pub address: Vec<Json>,
    /// What other entities refer to it by, which need not be what its path has.
    pub id: Json,
    pub is_alive: bool,
    pub claim: Claim,
    /// The new values that it was made with, by their fields' names, where there is no reset.
    pub names: Arc<Fields>,
    pub history: Arc<History>,
}

impl Entity {
    /// The key that a field asks for by its name and its type.
    pub fn key_for(&self, field: &str, is_number: bool) -> Key {
        let called = singular(field);
        match names::SHOWN_KEYS.iter().find(|it| called.ends_with(it) && self.history.shown.contains_key(*it)) {
            Some(name) => Key::Sent(name.to_owned()),
            None if is_number || called.ends_with("id") => Key::Id,
            None => Key::Address,
        }
    }

    /// What a response last showed in a field, or else what was last sent there.
    pub fn field(&self, name: &str) -> Option<&Json> {
        [&self.history.shown, &self.history.sent]
            .into_iter()
            .find_map(|it| it.get(name).filter(|it| it.is_string() || it.is_number()))
    }

    /// As `Resource::entries` gives it.
    pub fn key(&self, resource: &Resource) -> String {
        self.address[self.address.len().saturating_sub(resource.id_names.len())..].iter().map(id_text).join("/")
    }

    /// Whether its key names no other. Each parent may count from 1, and have built-in entities with the first numbers.
    pub fn has_own_id(&self, inventory: &Inventory) -> bool {
        let shares_key = |it: &&Entity| {
            it.resource == self.resource && (it.id == self.id || it.address.last() == self.address.last())
        };
        inventory.entities.iter().filter(shares_key).count() == 1 && (self.history.parent.is_none() || self.id != 1)
    }

    /// Whether it is the same entity, at another time.
    pub fn is(&self, other: &Self) -> bool {
        (&self.name, &self.address) == (&other.name, &other.address)
    }

    /// Whether these are its fields, going by its key. Another parent's entity may have the same.
    pub fn is_in(&self, resources: &Resources, fields: &Fields) -> bool {
        let key = resources.all[self.resource].key_in(fields).unwrap_or_default();
        let own = &self.address[self.address.len().saturating_sub(key.len())..];
        !key.is_empty()
            && same(own, &key)
            && fields
                .get("id")
                .is_none_or(|id| [&self.id, &own[own.len() - 1]].iter().any(|it| id_text(it) == id_text(id)))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Inventory {
    pub entities: Vec<Entity>,
    /// The singletons and parts that have been written to.
    pub parts: Vec<Entity>,
    /// How many of the trace's writes have succeeded.
    pub writes: u64,
    /// An action has done what this does not know of, so no law can be checked any more.
    pub is_incomplete: bool,
    pub(super) answers: Vec<(Arc<str>, Arc<dyn Answered>)>,
}

impl Inventory {
    pub fn named(&self, name: &str) -> Option<&Entity> {
        let name = Referent::of(name).entity()?;
        self.parts.iter().chain(&self.entities).rfind(|entity| entity.name == name)
    }

    pub fn place_of(&self, entity: &Entity) -> Option<usize> {
        self.entities.iter().rposition(|own| own.name == entity.name)
    }

    /// The name for the next entity made of a resource.
    pub fn next_name(&self, resources: &Resources, resource: usize) -> String {
        let noun = &resources.all[resource].noun;
        (1..).map(|number| format!("{noun}{number}")).find(|name| self.named(name).is_none()).unwrap_or_default()
    }

    /// Takes note of what a success made, listed or removed. Gives the entity that its body is about.
    pub fn learn(&mut self, resources: &Resources, success: &Success) -> Option<usize> {
        let aimed = self.aimed_at(success.role, success.args).map(|entity| entity.name.clone());
        let known = self.entities.len();
        let subject = self.learn_addresses(resources, success);
        self.writes += u64::from(success.role.effect != Effect::Read);
        self.note_part(resources, success);
        match subject.filter(|index| *index >= known) {
            Some(made) => {
                // A verb of one entity may make another that lives by itself.
                let (role, Resource { pattern, lists, .. }) =
                    (success.role, &resources.all[self.entities[made].resource]);
                let is_listed_there = lists.iter().any(|it| resources.roles[*it].needs == role.needs);
                // A copy lies beside its original.
                let original = aimed
                    .as_ref()
                    .and_then(|name| self.named(name))
                    .filter(|it| it.resource == self.entities[made].resource && !is_listed_there);
                let beside = original.map(|it| it.history.parent.clone());
                let is_within = role.key.is_empty()
                    || is_listed_there
                    || role.needs.last().is_some_and(|it| pattern.starts_with(&resources.all[it.resource].pattern));
                let history = Arc::make_mut(&mut self.entities[made].history);
                history.owner = success.args.get(ACTOR).map(id_text);
                if let Some(parent) = beside {
                    history.parent = parent;
                } else if is_within {
                    history.parent = aimed;
                } else {
                    history.references.extend(aimed.map(|name| (String::new(), name)));
                }
                self.note(resources, success, made, true);
            }
            None if success.args.contains_key(VIA) => {}
            None => {
                let index = self.entities.iter().rposition(|entity| Some(&entity.name) == aimed.as_ref());
                let is_about = |index: usize| resources.is_about(success.role, self.entities[index].resource);
                if let Some((index, is_about)) = index.map(|index| (index, is_about(index))) {
                    if is_about && success.role.is_plain_update {
                        self.follow_rename(resources, success, index);
                    }
                    self.note(resources, success, index, is_about);
                }
            }
        }
        subject
    }

    /// An entity whose key is made of its name moves when that changes, and what it holds moves with it.
    fn follow_rename(&mut self, resources: &Resources, success: &Success, index: usize) -> Option<()> {
        let (entity, kind) = (&self.entities[index], &resources.all[self.entities[index].resource]);
        let (shown, sent) = (unwrapped(success.body, &kind.envelope), unwrapped(&success.input.body, &kind.envelope));
        let ([key], old) = (&kind.key_in(&shown)?[..], entity.address.clone()) else { return None };
        let is_sent = sent.values().any(|it| it.is_string() && plain(&id_text(it)) == plain(&id_text(key)));
        if !is_sent || !entity.is_in(resources, &entity.history.shown) || id_text(key) == id_text(old.last()?) {
            return None;
        }
        if Some(&entity.id) == old.last() {
            self.entities[index].id = key.clone();
        }
        let is_within = |it: &&mut Entity| {
            resources.all[it.resource].pattern.starts_with(&kind.pattern) && it.address.starts_with(&old)
        };
        self.entities.iter_mut().filter(is_within).for_each(|it| it.address[old.len() - 1] = key.clone());
        Some(())
    }

    /// Adds a success to an entity's history. Unless it `is_about` the entity itself, it went to a path below it.
    fn note(&mut self, resources: &Resources, success: &Success, index: usize, is_about: bool) {
        let (entity, effect) = (&mut self.entities[index], success.role.effect);
        let noun = &resources.all[entity.resource].envelope;
        let shown = unwrapped(success.body, noun);
        let is_shown = is_about
            || effect == Effect::Update
                && entity.is_in(resources, &shown)
                && shown.keys().all(|name| entity.history.shown.contains_key(name));
        entity.is_alive &= !(is_about && effect == Effect::Delete);
        let history = Arc::make_mut(&mut entity.history);
        if is_shown && effect != Effect::Delete && !shown.is_empty() {
            history.see(shown, success.etag, self.writes);
        }
        if effect == Effect::Update || is_about && effect != Effect::Read {
            (history.last_write, history.written_at) = (Some(success.operation.name.clone()), self.writes);
        }
        if is_about && effect != Effect::Read {
            history.sent.extend(unwrapped(&success.input.body, noun));
            let fields =
                success.args.iter().filter_map(|(arg, name)| Some((arg.strip_prefix("body")?.get(1..)?, name)));
            history.references.extend(fields.filter_map(|(field, name)| {
                Some((field.to_owned(), Referent::of(name.as_str()?).entity()?.to_owned()))
            }));
        }
    }

    fn learn_addresses(&mut self, resources: &Resources, success: &Success) -> Option<usize> {
        let Success { role, input, .. } = success;
        let address: Vec<_> =
            role.path_params.iter().map(|name| input.path.get(name).cloned().unwrap_or_default()).collect();
        let item = role.needs.last().filter(|_| role.is_item).map(|need| need.resource);
        match (role.effect, success.args.get(NEW)) {
            (Effect::Delete, _) => {
                let removed = &resources.all[item.or(role.collection)?].pattern;
                let is_within = |entity: &Entity| {
                    resources.all[entity.resource].pattern.starts_with(removed)
                        && entity.address.get(..address.len()).is_some_and(|start| same(start, &address))
                };
                self.entities.iter_mut().filter(|entity| is_within(entity)).for_each(|entity| entity.is_alive = false);
                return None;
            }
            (Effect::Read, _) => role
                .collection
                .into_iter()
                .for_each(|resource| self.take_listed(resources, resource, &address, success.body)),
            (_, Some(name)) => {
                if let Some(Made { resource, address, sources }) = made(resources, success, item, &address) {
                    let id = field(&own_objects(resources, success), &["id"])
                        .or(address.last())
                        .cloned()
                        .unwrap_or_default();
                    let is_news = resources.all[resource].is_addressed
                        || success.status == 201
                        || !role.key.is_empty()
                        || success.markers.is_some_and(|it| !it.is_empty());
                    let markers = success.markers.cloned().unwrap_or_default();
                    if is_news && self.at(resource, &address).is_none_or(|index| !self.entities[index].is_alive) {
                        self.free(&id_text(name));
                        self.entities.push(Entity {
                            name: id_text(name),
                            resource,
                            address,
                            id,
                            is_alive: true,
                            claim: if success.markers.is_some() { Claim::Unproven } else { Claim::Proven },
                            history: Arc::new(History {
                                markers: markers.values().cloned().collect(),
                                key_sources: sources,
                                ..History::default()
                            }),
                            names: markers.into(),
                        });
                        let made = self.entities.len() - 1;
                        // The task that is making it can be read too.
                        if let Some((task, address)) =
                            located(resources, success).filter(|(other, _)| *other != resource)
                        {
                            self.take_found(resources, task, address, None);
                        }
                        return Some(made);
                    }
                }
            }
            _ => {}
        }
        let subject = self.at(item?, &address)?;
        self.entities[subject].is_alive |= role.effect == Effect::Update;
        Some(subject)
    }

    pub(super) fn at(&self, resource: usize, address: &[Json]) -> Option<usize> {
        self.entities.iter().rposition(|entity| entity.resource == resource && same(&entity.address, address))
    }

    /// A mutant may make two entities under one name, which then stands for the later one.
    fn free(&mut self, name: &str) {
        let other = (1..)
            .map(|count| format!("{name}{}", "'".repeat(count)))
            .find(|it| self.named(it).is_none())
            .unwrap_or_default();
        for entity in
            Some(&mut self.entities).filter(|entities| entities.iter().any(|it| it.name == name)).into_iter().flatten()
        {
            let History { parent, references, .. } = Arc::make_mut(&mut entity.history);
            let names = parent.iter_mut().chain(references.iter_mut().map(|(_, it)| it)).chain([&mut entity.name]);
            names.filter(|it| *it == name).for_each(|it| it.clone_from(&other));
        }
    }

    fn take_listed(&mut self, resources: &Resources, resource: usize, parents: &[Json], body: &Json) {
        let kind = &resources.all[resource];
        for item in listed(body, &kind.envelope).into_iter().flatten() {
            let key = match item {
                Json::Object(fields) => kind.key_in(fields),
                _ => kind.key_in(&Fields::from_iter([("id".to_owned(), item.clone())])),
            };
            let address = key.and_then(|key| kind.address(parents, key));
            if address.is_some_and(|address| !self.take_found(resources, resource, address, item.get("id"))) {
                break;
            }
        }
    }

    /// Says whether there was room for it.
    fn take_found(&mut self, resources: &Resources, resource: usize, address: Vec<Json>, id: Option<&Json>) -> bool {
        let found =
            self.entities.iter().filter(|entity| entity.resource == resource && entity.claim == Claim::Found).count();
        if found < MOST_FOUND && self.at(resource, &address).is_none() {
            self.entities.push(Entity {
                name: format!("{}~{}", resources.all[resource].noun, found + 1),
                resource,
                id: id.or(address.last()).cloned().unwrap_or_default(),
                address,
                is_alive: true,
                claim: Claim::Found,
                names: Arc::default(),
                history: Arc::default(),
            });
        }
        found < MOST_FOUND
    }
}
