//! Reads out of a success which entity it made, and by which id.

use crate::api::envelopes::{listed, unwrapped};
use crate::api::names;
use crate::api::resources::{Resource, Resources, Role};
use crate::api::spelling::{plain, singular};
use crate::openapi::operation::{Operation, Reply};
use crate::openapi::schema::flatten::{first_branch, flatten, types};
use crate::trace::{Args, Fields, Input, Json};
use itertools::Itertools;

impl Operation {
    /// Whether a path parameter with only a noun for its name is an id: by its own type, or since the entity's id is text.
    /// Beside a numeric id, a parameter that is text is a name.
    pub fn takes_an_id(&self, name: &str, noun: &str) -> bool {
        let Some(param) = self.params.iter().find(|it| it.name == name && !it.is_name && plain(name) == noun) else {
            return false;
        };
        let flat = |root: &Json, schema: &Json| flatten(root, schema, &mut first_branch);
        let has_text_id = |reply: &Reply| {
            let root = reply.schema.root();
            let body = flat(root, reply.schema.json());
            let holders = [flat(root, &body["properties"]["data"]), flat(root, &body["properties"][noun]), body];
            holders
                .iter()
                .filter_map(|it| it["properties"].get("id"))
                .any(|id| types(&flat(root, id)).first() == Some(&"string"))
        };
        let own = flat(param.schema.root(), param.schema.json());
        types(&own).first() == Some(&"integer")
            || own["format"] == "uuid"
            || self.replies.iter().filter(|reply| reply.status.starts_with('2')).any(has_text_id)
    }
}

impl Resource {
    /// What picks an entity with these fields out of its collection.
    pub fn key_in(&self, fields: &Fields) -> Option<Vec<Json>> {
        (0..self.id_names.len()).map(|place| field(&[fields], &id_fields(self, place))).collect()
    }

    /// The items of a list, each after its key as text.
    pub fn entries(&self, bytes: &[u8], body: &Json) -> Option<Vec<(String, Fields)>> {
        let entry = |item: &Json| {
            let fields = if item.is_object() {
                unwrapped(item, &self.noun)
            } else {
                Fields::from_iter([("id".to_owned(), item.clone())])
            };
            Some((self.key_in(&fields)?.iter().map(id_text).join("/"), fields))
        };
        // Go writes an empty list as null.
        if bytes.trim_ascii() == b"null" {
            Some(Vec::new())
        } else {
            listed(body, &self.noun)?.iter().map(entry).collect()
        }
    }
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
    /// The unique values in the request, where there is no reset.
    pub markers: Option<&'a Fields>,
}

pub fn id_text(id: &Json) -> String {
    id.as_str().map_or_else(|| id.to_string(), str::to_owned)
}

pub fn same(a: &[Json], b: &[Json]) -> bool {
    a.iter().map(id_text).eq(b.iter().map(id_text))
}

/// The resource and address of what a success made: by a link, the Location header, or the names of fields.
pub fn made(
    resources: &Resources,
    success: &Success,
    item: Option<usize>,
    parents: &[Json],
) -> Option<(usize, Vec<Json>)> {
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

pub fn located(resources: &Resources, success: &Success) -> Option<(usize, Vec<Json>)> {
    let (resource, address) = resources.locate(success.location?.split(['?', '#']).next()?)?;
    Some((resource, address.into_iter().map(Json::from).collect()))
}

/// Those of a response's objects that are about what was made, and not about its owner or the like.
pub fn own_objects<'a>(resources: &Resources, success: &Success<'a>) -> Vec<&'a Fields> {
    let own = success.role.collection.map(|resource| resources.all[resource].noun.as_str());
    let is_other = |name: &str| {
        let is_relative = names::HOLDERS.has(name);
        let is_envelope = names::AROUND_ONE.has(name) || own.is_some_and(|it| it.contains(&singular(name)));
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
        names::AROUND_ONE.has(name)
            || fields.values().filter(|it| it.is_object()).count() == 1 && !fields.contains_key("id")
    };
    std::iter::once(fields)
        .chain(fields.iter().filter(|(name, _)| is_envelope(name)).filter_map(|(_, inner)| inner.as_object()))
        .collect()
}

/// The first of these fields that holds an id, or an object with a name.
pub fn field(sources: &[&Fields], names: &[impl AsRef<str>]) -> Option<Json> {
    let mut values = names.iter().flat_map(|name| {
        sources.iter().flat_map(|fields| fields.iter()).filter(move |(key, _)| plain(key) == name.as_ref())
    });
    values.find_map(|(_, value)| match value {
        Json::Object(inner) => names::NESTED_KEYS
            .iter()
            .find_map(|name| inner.get(name))
            .filter(|it| it.is_string() || it.is_number())
            .cloned(),
        Json::String(text) if !text.is_empty() => Some(value.clone()),
        _ => value.is_number().then(|| value.clone()),
    })
}

/// The fields that may hold a resource's id, the likeliest first.
pub fn id_fields(resource: &Resource, place: usize) -> Vec<String> {
    let (names, noun) = (&resource.id_names[place], &resource.noun);
    let meant = names.iter().flat_map(|name| match name.strip_prefix(noun.as_str()).unwrap_or(name) {
        "" if resource.goes_by_id => vec!["slug", "login", "username", "id"],
        "" | "username" => vec!["slug", "login", "username", "name"],
        "index" | "num" | "no" => vec!["number"],
        ending => vec![ending],
    });
    let is_last = place + 1 == resource.id_names.len();
    let likely = meant
        .map(str::to_owned)
        .chain([format!("{noun}id")])
        .chain(names::KEYS.iter().map(str::to_owned))
        .filter(|_| is_last);
    names.iter().cloned().chain(likely).collect()
}

pub fn address_in(resource: &Resource, parents: &[Json], sources: &[&Fields]) -> Option<Vec<Json>> {
    let depth = resource.pattern.iter().filter(|segment| *segment == "{}").count() - resource.id_names.len();
    let own = (0..resource.id_names.len()).map(|place| field(sources, &id_fields(resource, place)));
    parents.get(..depth)?.iter().cloned().map(Some).chain(own).collect()
}
