//! The things that one trace has made or come across, under the names that its steps use for them.

use super::envelopes::{listed, unwrapped};
use super::history::History;
use crate::trace::ACTOR;
use std::sync::Arc;

use serde_json::json;

use super::operation::Operation;
use super::resources::{Effect, Need, Resource, Resources, Role, plain, singular};
use crate::trace::{Args, Fields, Input, Json};

/// The argument that names what a step makes.
pub const NEW: &str = "@new";

/// The argument that names a wrong parent for the path to go through.
pub const VIA: &str = "@via";
/// How many things of a resource are taken from listings.
const MOST_FOUND: usize = 3;

#[derive(Clone, Debug)]
pub struct Thing {
    /// `order2` for one that was made, `order~1` for one that was there.
    pub name: String,
    pub resource: usize,
    /// The values of all the parameters in its path.
    pub address: Vec<Json>,
    /// What other things refer to it by, which need not be what its path has.
    pub id: Json,
    pub is_alive: bool,
    pub is_ours: bool,
    /// The new values that it was made with, by their fields' names, where there is no reset.
    pub names: Arc<Fields>,
    pub history: Arc<History>,
}

impl Thing {
    /// Whether it is the same thing, at another time.
    pub fn is(&self, other: &Self) -> bool {
        (&self.name, &self.address) == (&other.name, &other.address)
    }

    /// Whether these are its fields, going by its key. Another parent's thing may have the same.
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

impl Resource {
    /// What picks a thing with these fields out of its collection.
    pub fn key_in(&self, fields: &Fields) -> Option<Vec<Json>> {
        (0..self.id_names.len()).map(|place| field(&[fields], &id_fields(self, place))).collect()
    }
}

/// Where there is no reset: what may show that a success made a thing, and did not just find an old one.
#[derive(Clone, Debug, Default)]
pub struct Novelty {
    /// The values in the request that named nothing before.
    pub fresh: Fields,
    /// The operation is one that makes things, and the request holds no name that an old one could have.
    pub is_likely: bool,
}

impl Novelty {
    fn shows_new(&self, success: &Success, address: &[Json]) -> bool {
        let is_fresh = |value: &Json| self.fresh.values().any(|fresh| id_text(fresh) == id_text(value));
        let is_echoed = objects(success.body).iter().flat_map(|fields| fields.values()).any(is_fresh);
        // `POST /orders/7/items` may answer with the order.
        let is_parent =
            success.input.path.values().any(|id| address.last().is_some_and(|it| id_text(it) == id_text(id)));
        let tells_apart = success.operation.statuses.iter().any(|status| status == "201");
        match success.status {
            _ if address.last().is_some_and(is_fresh) => true,
            201 => true,
            // The id in the body may be that of a task.
            202 => {
                is_echoed
                    || success
                        .location
                        .is_some_and(|location| address.last().is_some_and(|id| location.ends_with(&id_text(id))))
            }
            _ => is_echoed || self.is_likely && !tells_apart && !is_parent,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Inventory {
    pub things: Vec<Thing>,
    /// How many of the trace's writes have succeeded.
    pub writes: u64,
}

/// A success of an operation.
pub struct Success<'a> {
    pub operation: &'a Operation,
    pub role: &'a Role,
    pub args: &'a Args,
    /// With real ids in it.
    pub input: &'a Input,
    pub status: u16,
    pub location: Option<&'a str>,
    pub etag: Option<&'a str>,
    pub body: &'a Json,
    pub novelty: Option<&'a Novelty>,
}

pub fn id_text(id: &Json) -> String {
    id.as_str().map_or_else(|| id.to_string(), str::to_owned)
}

fn same(a: &[Json], b: &[Json]) -> bool {
    a.iter().map(id_text).eq(b.iter().map(id_text))
}

impl Inventory {
    pub fn named(&self, name: &str) -> Option<&Thing> {
        self.things.iter().rfind(|thing| thing.name == name)
    }

    /// The name for the next thing made of a resource.
    pub fn next_name(&self, resources: &Resources, resource: usize) -> String {
        let noun = &resources.all[resource].noun;
        (1..).map(|number| format!("{noun}{number}")).find(|name| self.named(name).is_none()).unwrap_or_default()
    }

    /// Puts the real ids of the things that the arguments name into the input.
    pub fn resolve(&self, role: &Role, args: &Args, input: &mut Input) -> Result<(), String> {
        for (arg, name) in args.iter().filter(|(arg, _)| !arg.starts_with('@')) {
            let thing = name
                .as_str()
                .and_then(|name| self.named(name))
                .ok_or_else(|| format!("{} has not been made", id_text(name)))?;
            let need = role.needs.iter().find(|need| role.path_params[need.params.end - 1] == *arg);
            let slot = match (need, arg.split_once('.')) {
                (Some(Need { resource, params }), _) => {
                    let params =
                        &role.path_params[if *resource == thing.resource { 0 } else { params.start }..params.end];
                    input.path.extend(params.iter().rev().cloned().zip(thing.address.iter().rev().cloned()));
                    continue;
                }
                (None, _) if let Some(pointer) = arg.strip_prefix("body").filter(|it| it.starts_with('/')) => {
                    input.body.pointer_mut(pointer)
                }
                (None, Some(("query", field))) => input.query.get_mut(field),
                (None, Some(("body", field))) => input.body.get_mut(field),
                _ => None,
            };
            if let Some(slot) = slot {
                *slot = shaped_like(slot, thing, arg);
            }
        }
        if let Some(name) = args.get(VIA) {
            let via = self.named(&id_text(name)).filter(|it| it.is_ours);
            let via = via.ok_or_else(|| format!("{} has not been made", id_text(name)))?;
            let need = role.needs.iter().rev().skip(1).find(|need| need.resource == via.resource);
            let need = need.ok_or_else(|| format!("{} has no place in the path", via.name))?;
            input.path.extend(role.path_params[..need.params.end].iter().cloned().zip(via.address.iter().cloned()));
        }
        Ok(())
    }

    /// Takes note of what a success made, listed or removed. Gives the thing that its body is about.
    pub fn learn(&mut self, resources: &Resources, success: &Success) -> Option<usize> {
        let aimed = self.aimed_at(success.role, success.args).map(|thing| thing.name.clone());
        let known = self.things.len();
        let subject = self.learn_addresses(resources, success);
        self.writes += u64::from(success.role.effect != Effect::Read);
        match subject.filter(|index| *index >= known) {
            Some(made) => {
                let history = Arc::make_mut(&mut self.things[made].history);
                (history.owner, history.parent) = (success.args.get(ACTOR).map(id_text), aimed);
                self.note(resources, success, made, true);
            }
            None if success.args.contains_key(VIA) => {}
            None => {
                let index = self.things.iter().rposition(|thing| Some(&thing.name) == aimed.as_ref());
                let is_about = |index: usize| resources.is_about(success.role, self.things[index].resource);
                if let Some((index, is_about)) = index.map(|index| (index, is_about(index))) {
                    self.note(resources, success, index, is_about);
                }
            }
        }
        subject
    }

    /// Adds a success to a thing's history. Unless it `is_about` the thing itself, it went to a path below it.
    fn note(&mut self, resources: &Resources, success: &Success, index: usize, is_about: bool) {
        let (thing, effect) = (&mut self.things[index], success.role.effect);
        let noun = &resources.all[thing.resource].noun;
        let shown = unwrapped(success.body, noun);
        let is_shown = is_about
            || effect == Effect::Update
                && thing.is_in(resources, &shown)
                && shown.keys().all(|name| thing.history.shown.contains_key(name));
        thing.is_alive &= !(is_about && effect == Effect::Delete);
        let history = Arc::make_mut(&mut thing.history);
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
            history.references.extend(fields.map(|(field, name)| (field.to_owned(), id_text(name))));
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
                let is_within = |thing: &Thing| {
                    resources.all[thing.resource].pattern.starts_with(removed)
                        && thing.address.get(..address.len()).is_some_and(|start| same(start, &address))
                };
                self.things.iter_mut().filter(|thing| is_within(thing)).for_each(|thing| thing.is_alive = false);
                return None;
            }
            (Effect::Read, _) => role
                .collection
                .into_iter()
                .for_each(|resource| self.take_listed(resources, resource, &address, success.body)),
            (_, Some(name)) => {
                if let Some((resource, address)) = made(resources, success, item, &address) {
                    let id = field(&own_objects(resources, success), &["id"])
                        .or(address.last().cloned())
                        .unwrap_or_default();
                    let is_news = match success.novelty {
                        Some(novelty) => novelty.shows_new(success, &address),
                        None => resources.all[resource].is_addressed || success.status == 201,
                    };
                    if is_news && self.at(resource, &address).is_none_or(|index| !self.things[index].is_alive) {
                        self.free(&id_text(name));
                        self.things.push(Thing {
                            name: id_text(name),
                            resource,
                            address,
                            id,
                            is_alive: true,
                            is_ours: true,
                            names: success.novelty.map(|novelty| novelty.fresh.clone().into()).unwrap_or_default(),
                            history: Arc::default(),
                        });
                        let made = self.things.len() - 1;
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
        self.things[subject].is_alive |= role.effect == Effect::Update;
        Some(subject)
    }

    fn at(&self, resource: usize, address: &[Json]) -> Option<usize> {
        self.things.iter().rposition(|thing| thing.resource == resource && same(&thing.address, address))
    }

    /// A mutant may make two things under one name, which then stands for the later one.
    fn free(&mut self, name: &str) {
        let other = (1..)
            .map(|count| format!("{name}{}", "'".repeat(count)))
            .find(|it| self.named(it).is_none())
            .unwrap_or_default();
        for thing in
            Some(&mut self.things).filter(|things| things.iter().any(|it| it.name == name)).into_iter().flatten()
        {
            let History { parent, references, .. } = Arc::make_mut(&mut thing.history);
            let names = parent.iter_mut().chain(references.iter_mut().map(|(_, it)| it)).chain([&mut thing.name]);
            names.filter(|it| *it == name).for_each(|it| it.clone_from(&other));
        }
    }

    fn take_listed(&mut self, resources: &Resources, resource: usize, parents: &[Json], body: &Json) {
        let kind = &resources.all[resource];
        for item in listed(body, &kind.noun).into_iter().flatten() {
            let address = match item {
                Json::Object(fields) => address_in(kind, parents, &[fields]),
                _ => address_in(kind, parents, &[&Fields::from_iter([("id".to_owned(), item.clone())])]),
            };
            if address.is_some_and(|address| !self.take_found(resources, resource, address, item.get("id"))) {
                break;
            }
        }
    }

    /// Says whether there was room for it.
    fn take_found(&mut self, resources: &Resources, resource: usize, address: Vec<Json>, id: Option<&Json>) -> bool {
        let found = self.things.iter().filter(|thing| thing.resource == resource && !thing.is_ours).count();
        if found < MOST_FOUND && self.at(resource, &address).is_none() {
            self.things.push(Thing {
                name: format!("{}~{}", resources.all[resource].noun, found + 1),
                resource,
                id: id.or(address.last()).cloned().unwrap_or_default(),
                address,
                is_alive: true,
                is_ours: false,
                names: Arc::default(),
                history: Arc::default(),
            });
        }
        found < MOST_FOUND
    }
}

/// A reference to the thing, of the type that the generated value has.
fn shaped_like(generated: &Json, thing: &Thing, field: &str) -> Json {
    let (called, shown) = (singular(field), &thing.history.shown);
    let named = ["name", "slug", "uuid"].iter().find(|ending| called.ends_with(*ending)).and_then(|it| shown.get(*it));
    let key = match named {
        Some(name) => name,
        None if called.ends_with("id") || generated.is_number() => &thing.id,
        None => thing.address.last().unwrap_or(&thing.id),
    };
    match generated {
        Json::Array(items) => json!([shaped_like(items.first().unwrap_or(key), thing, field)]),
        Json::String(_) => id_text(key).into(),
        Json::Number(_) => id_text(key).parse::<i64>().map_or_else(|_| generated.clone(), Json::from),
        Json::Null => key.clone(),
        _ => generated.clone(),
    }
}

/// The resource and address of what a success made: by a link, the Location header, or the names of fields.
fn made(resources: &Resources, success: &Success, item: Option<usize>, parents: &[Json]) -> Option<(usize, Vec<Json>)> {
    if let Some(resource) = item {
        return Some((resource, parents.to_vec()));
    }
    let mut linked = Fields::new();
    for (name, source) in success.operation.links.iter().flat_map(|link| &link.params) {
        let (origin, pointer) = source.trim_matches(['{', '}']).split_once('#').unwrap_or_default();
        let body = [("$response.body", success.body), ("$request.body", &success.input.body)]
            .into_iter()
            .find(|(name, _)| *name == origin);
        linked.extend(body.and_then(|(_, body)| body.pointer(pointer)).map(|value| (name.clone(), value.clone())));
    }
    let by_fields = |sources: &[&Fields]| {
        let resource = success.role.collection?;
        Some((resource, address_in(&resources.all[resource], parents, sources)?))
    };
    let sources = [own_objects(resources, success), objects(&success.input.body)].concat();
    let by_location = || match (located(resources, success)?, by_fields(&own_objects(resources, success))) {
        // The header names a task, and the body what the task is to make.
        (task, Some(own))
            if task.0 != own.0
                && success.status == 202
                && !same(&task.1[task.1.len() - 1..], &own.1[own.1.len() - 1..]) =>
        {
            Some(own)
        }
        (located, _) => Some(located),
    };
    by_fields(&[&linked]).or_else(by_location).or_else(|| by_fields(&sources))
}

fn located(resources: &Resources, success: &Success) -> Option<(usize, Vec<Json>)> {
    let (resource, address) = resources.locate(success.location?.split(['?', '#']).next()?)?;
    Some((resource, address.into_iter().map(Json::from).collect()))
}

/// Those of a response's objects that are about what was made, and not about its owner or the like.
fn own_objects<'a>(resources: &Resources, success: &Success<'a>) -> Vec<&'a Fields> {
    let own = success.role.collection.map(|resource| resources.all[resource].noun.as_str());
    let is_other = |name: &str| {
        let is_relative = ["owner", "author", "creator", "user", "parent"].contains(&name);
        let is_envelope =
            ["data", "result", "item"].contains(&name) || own.is_some_and(|it| it.contains(&singular(name)));
        !is_envelope && (is_relative || resources.noun_named(name).is_some())
    };
    let others = success.body.as_object().into_iter().flatten().filter(|(name, _)| is_other(name));
    let others = Vec::from_iter(others.filter_map(|(_, inner)| inner.as_object()));
    objects(success.body).into_iter().filter(|fields| !others.contains(fields)).collect()
}

/// A body, and what its envelope holds.
pub fn objects(body: &Json) -> Vec<&Fields> {
    let Some(fields) = body.as_object() else { return Vec::new() };
    let is_envelope = |name: &str| {
        ["data", "result", "item"].contains(&name)
            || fields.values().filter(|it| it.is_object()).count() == 1 && !fields.contains_key("id")
    };
    std::iter::once(fields)
        .chain(fields.iter().filter(|(name, _)| is_envelope(name)).filter_map(|(_, inner)| inner.as_object()))
        .collect()
}

/// The first of these fields that holds an id, or an object with a name.
fn field(sources: &[&Fields], names: &[impl AsRef<str>]) -> Option<Json> {
    let mut values = names.iter().flat_map(|name| {
        sources.iter().flat_map(|fields| fields.iter()).filter(move |(key, _)| plain(key) == name.as_ref())
    });
    values.find_map(|(_, value)| match value {
        Json::Object(inner) => ["login", "username", "slug", "id"]
            .iter()
            .find_map(|name| inner.get(*name))
            .filter(|it| it.is_string() || it.is_number())
            .cloned(),
        Json::String(text) if !text.is_empty() => Some(value.clone()),
        _ => value.is_number().then(|| value.clone()),
    })
}

/// The fields that may hold a resource's id, the likeliest first.
pub fn id_fields(resource: &Resource, place: usize) -> Vec<String> {
    const COMMON: [&str; 10] = ["id", "uuid", "uid", "slug", "name", "key", "number", "login", "username", "code"];
    let (names, noun) = (&resource.id_names[place], &resource.noun);
    let meant = names.iter().flat_map(|name| match name.strip_prefix(noun.as_str()).unwrap_or(name) {
        "" | "username" => vec!["slug", "login", "username", "name"],
        "index" | "num" | "no" => vec!["number"],
        ending => vec![ending],
    });
    let is_last = place + 1 == resource.id_names.len();
    let likely =
        meant.map(str::to_owned).chain([format!("{noun}id")]).chain(COMMON.map(str::to_owned)).filter(|_| is_last);
    names.iter().cloned().chain(likely).collect()
}

fn address_in(resource: &Resource, parents: &[Json], sources: &[&Fields]) -> Option<Vec<Json>> {
    let depth = resource.pattern.iter().filter(|segment| *segment == "{}").count() - resource.id_names.len();
    let own = (0..resource.id_names.len()).map(|place| field(sources, &id_fields(resource, place)));
    parents.get(..depth)?.iter().cloned().map(Some).chain(own).collect()
}

/// Whether a field is one that a new thing is told apart by.
pub fn is_identifying(name: &str) -> bool {
    ["id", "uid", "name", "slug", "key", "login", "email", "sku", "code"]
        .iter()
        .any(|ending| singular(name).ends_with(ending))
}
