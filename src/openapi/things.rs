//! The things that one trace has made or come across, under the names that its steps use for them.

use std::sync::Arc;

use serde_json::json;

use super::operation::Operation;
use super::resources::{Effect, Need, Resource, Resources, Role, plain, singular};
use crate::trace::{Args, Fields, Input, Json};

/// The argument that names what a step makes.
pub const NEW: &str = "@new";
/// The argument that names a step's actor.
pub const ACTOR: &str = "@actor";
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
            202 => success.location.is_some(),
            _ => is_echoed || self.is_likely && !tells_apart && !is_parent,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Inventory {
    pub things: Vec<Thing>,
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
                (None, Some(("query", field))) => input.query.get_mut(field),
                (None, Some(("body", field))) => input.body.get_mut(field),
                _ => None,
            };
            let wants_id = ["id", "ids"].iter().any(|ending| plain(arg).ends_with(ending));
            if let Some(slot) = slot {
                *slot = shaped_like(slot, thing, wants_id);
            }
        }
        Ok(())
    }

    /// Takes note of what a success made, listed or removed. Gives the thing that its body is about.
    pub fn learn(&mut self, resources: &Resources, success: &Success) -> Option<usize> {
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
                        self.things.push(Thing {
                            name: id_text(name),
                            resource,
                            address,
                            id,
                            is_alive: true,
                            is_ours: true,
                            names: success.novelty.map(|novelty| novelty.fresh.clone().into()).unwrap_or_default(),
                        });
                        return Some(self.things.len() - 1);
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

    fn take_listed(&mut self, resources: &Resources, resource: usize, parents: &[Json], body: &Json) {
        let list = body.as_array().or_else(|| body.as_object()?.values().find_map(Json::as_array));
        for item in list.into_iter().flatten() {
            let found = self.things.iter().filter(|thing| thing.resource == resource && !thing.is_ours).count();
            let kind = &resources.all[resource];
            let address = match item {
                _ if found == MOST_FOUND => break,
                Json::Object(fields) => address_in(kind, parents, &[fields]),
                _ => address_in(kind, parents, &[&Fields::from_iter([("id".to_owned(), item.clone())])]),
            };
            if let Some(address) = address.filter(|address| self.at(resource, address).is_none()) {
                let id = item.get("id").or(address.last()).cloned().unwrap_or_default();
                self.things.push(Thing {
                    name: format!("{}~{}", kind.noun, found + 1),
                    resource,
                    address,
                    id,
                    is_alive: true,
                    is_ours: false,
                    names: Arc::default(),
                });
            }
        }
    }
}

/// A reference to the thing, of the type that the generated value has.
fn shaped_like(generated: &Json, thing: &Thing, wants_id: bool) -> Json {
    let key = if wants_id || generated.is_number() { &thing.id } else { thing.address.last().unwrap_or(&thing.id) };
    match generated {
        Json::Array(items) => json!([shaped_like(items.first().unwrap_or(key), thing, wants_id)]),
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
    let by_location = || {
        let (resource, address) = resources.locate(success.location?.split(['?', '#']).next()?)?;
        Some((resource, address.into_iter().map(Json::from).collect()))
    };
    let sources = [own_objects(resources, success), objects(&success.input.body)].concat();
    by_fields(&[&linked]).or_else(by_location).or_else(|| by_fields(&sources))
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
