//! Reads out of a success which entity it made, and by which id.

use itertools::Itertools;

use super::origins::{KeySource, path_to};
use crate::api::envelopes::{listed, unwrapped};
use crate::api::names;
use crate::api::resources::{Resource, Resources, Role};
use crate::api::spelling::{plain, singular};
use crate::openapi::operation::{Operation, Reply};
use crate::openapi::schema::flatten::{first_branch, flatten, types};
use crate::trace::{Args, Fields, Input, Json};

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
        let by_name = self.key_among(&[fields]).map(|key| key.into_iter().cloned().collect());
        by_name.or_else(|| self.key_in_link(fields))
    }

    /// In HAL, an entity has only a link to itself.
    fn key_in_link(&self, fields: &Fields) -> Option<Vec<Json>> {
        let links = fields
            .iter()
            .filter(|(name, _)| names::OWN_LINKS.has(&plain(name)))
            .map(|(_, it)| it.get("self").unwrap_or(it));
        let ending = &self.pattern[self.pattern.len().checked_sub(self.id_names.len() + 1)?];
        links.filter_map(|it| it.get("href").unwrap_or(it).as_str()).find_map(|link| {
            let parts = Vec::from_iter(link.split(['?', '#']).next()?.trim_end_matches('/').split('/'));
            let (before, key) = parts.split_at_checked(parts.len().checked_sub(self.id_names.len())?)?;
            let decoded = key.iter().map(|part| percent_encoding::percent_decode_str(part).decode_utf8_lossy().into());
            (before.last() == Some(&ending.as_str())).then(|| decoded.collect())
        })
    }

    /// The objects in the list that a body holds.
    pub fn items(&self, body: &Json) -> Vec<Fields> {
        listed(body, &self.envelope)
            .into_iter()
            .flatten()
            .filter(|it| it.is_object())
            .map(|it| unwrapped(it, &self.envelope))
            .collect()
    }

    fn key_among<'a>(&self, sources: &[&'a Fields]) -> Option<Vec<&'a Json>> {
        self.key_fields.iter().map(|names| field(sources, names)).collect()
    }

    /// The address of the entity with this key, at a path that has these values.
    pub fn address(&self, parents: &[Json], key: impl IntoIterator<Item = Json>) -> Option<Vec<Json>> {
        let depth = self.pattern.iter().filter(|segment| *segment == "{}").count() - self.id_names.len();
        Some(parents.get(..depth)?.iter().cloned().chain(key).collect())
    }

    /// The items of a list, each after its key as text.
    pub fn entries(&self, bytes: &[u8], body: &Json) -> Option<Vec<(String, Fields)>> {
        let entry = |item: &Json| {
            let fields = if item.is_object() {
                unwrapped(item, &self.envelope)
            } else {
                Fields::from_iter([("id".to_owned(), item.clone())])
            };
            Some((self.key_in(&fields)?.iter().map(id_text).join("/"), fields))
        };
        // Go writes an empty list as null, and protocol buffers leave it out.
        if matches!(bytes.trim_ascii(), b"null" | b"{}") {
            Some(Vec::new())
        } else {
            listed(body, &self.envelope)?.iter().map(entry).collect()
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
    /// What its answer has at the role's pointers.
    pub key: Option<Vec<Json>>,
    /// The unique values in the request, where there is no reset.
    pub markers: Option<&'a Fields>,
}

pub fn id_text(id: &Json) -> String {
    id.as_str().map_or_else(|| id.to_string(), str::to_owned)
}

pub fn same(a: &[Json], b: &[Json]) -> bool {
    a.iter().map(id_text).eq(b.iter().map(id_text))
}

/// What a success made.
pub struct Made {
    pub resource: usize,
    pub address: Vec<Json>,
    /// One for each part of its own key.
    pub sources: Vec<KeySource>,
}

/// Finds it by a link, the Location header, or the names of fields.
pub fn made(resources: &Resources, success: &Success, item: Option<usize>, parents: &[Json]) -> Option<Made> {
    if let Some(resource) = item {
        return Some(Made { resource, address: parents.to_vec(), sources: Vec::new() });
    }
    let collection = success.role.collection.map(|index| (index, &resources.all[index]));
    let with_key = |key: Option<Vec<&Json>>| {
        let ((resource, kind), key) = collection.zip(key)?;
        let sources = key.iter().map(|part| success.source_of(part)).collect();
        Some(Made { resource, address: kind.address(parents, key.into_iter().cloned())?, sources })
    };
    if !success.role.key.is_empty() {
        return with_key(success.key.as_ref().map(|key| key.iter().collect()));
    }
    let by_fields = |sources: &[&Fields]| with_key(collection?.1.key_among(sources));
    let by_link = || with_key(collection?.1.key_fields.iter().map(|names| success.linked(names)).collect());
    let shown = own_objects(resources, success);
    let by_location = || {
        let (resource, address) = located(resources, success)?;
        let is_same_key = |own: &Made| own.address.last().map(id_text) == address.last().map(id_text);
        match by_fields(&shown) {
            Some(own) if own.resource == resource && same(&own.address, &address) => Some(Made { address, ..own }),
            // The header names a task, and the body what the task is to make.
            Some(own) if own.resource != resource && success.status == 202 && !is_same_key(&own) => Some(own),
            _ => {
                let mut sources = vec![KeySource::Other; resources.all[resource].id_names.len() - 1];
                let ends_with_key = success.location?.ends_with(&format!("/{}", id_text(address.last()?)));
                sources.push(if ends_with_key { KeySource::Location } else { KeySource::Other });
                Some(Made { resource, address, sources })
            }
        }
    };
    by_link().or_else(by_location).or_else(|| by_fields(&[&shown[..], &objects(&success.input.body)].concat()))
}

impl<'a> Success<'a> {
    /// The value that a link of the document gives to a parameter with one of these plain names.
    fn linked(&self, names: &[String]) -> Option<&'a Json> {
        let params = || self.operation.links.iter().flat_map(|link| &link.params);
        let mut sources = names.iter().flat_map(|name| params().filter(move |(own, _)| plain(own) == *name));
        sources.find_map(|(_, source)| {
            match source.trim_matches(['{', '}']).split_once('#')? {
                ("$response.body", pointer) => self.body.pointer(pointer),
                ("$request.body", pointer) => self.input.body.pointer(pointer),
                _ => None,
            }
            .filter(|value| value.is_number() || value.is_string())
        })
    }

    fn source_of(&self, part: &Json) -> KeySource {
        let in_request = || path_to(&self.input.body, part).map(KeySource::Request);
        path_to(self.body, part).map(KeySource::Response).or_else(in_request).unwrap_or(KeySource::Other)
    }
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
pub fn field<'a>(sources: &[&'a Fields], names: &[impl AsRef<str>]) -> Option<&'a Json> {
    let all = Vec::from_iter(sources.iter().flat_map(|fields| fields.iter()).map(|(name, value)| (plain(name), value)));
    let mut values = names.iter().flat_map(|name| all.iter().filter(move |(own, _)| own == name.as_ref()));
    let is_key = |value: &&Json| value.is_number() || value.as_str().is_some_and(|text| !text.is_empty());
    values.find_map(|(_, value)| {
        names::NESTED_KEYS.iter().find_map(|name| value.get(name)).or(Some(*value)).filter(is_key)
    })
}

/// The fields that may hold a resource's id, the likeliest first.
pub fn id_fields(resource: &Resource, place: usize) -> Vec<String> {
    let (names, noun) = (&resource.id_names[place], &resource.noun);
    let meant = names.iter().flat_map(|name| match name.strip_prefix(noun.as_str()).unwrap_or(name) {
        "" if resource.goes_by_id => names::HANDLES.iter().chain(["id"]).collect(),
        "" | "username" => names::HANDLES.iter().chain(["name"]).collect(),
        ending if names::NUMBERS.has(ending) => vec!["number"],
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

/// The value of an object's own id.
pub fn id_of(fields: &Fields) -> Option<&Json> {
    names::IDS.iter().find_map(|name| fields.get(name))
}
