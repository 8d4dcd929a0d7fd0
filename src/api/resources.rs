//! Which operation makes what another needs, from path nesting, names and links.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use reqwest::Method;

use super::entities::id_fields;
use super::evidence::Evidence;
use super::operation_roles::Purposes;
use super::path_patterns::{noun_of, params_in, pattern_of, segments};
use super::spelling::{plain, singular, words};
use crate::api::names;
use crate::openapi::operation::Operation;
use crate::trace::{NEW, Step};

/// A resource, such as a bucket's collections.
#[derive(Clone, Debug, PartialEq)]
pub struct Resource {
    /// Singular, in lower case.
    pub noun: String,
    /// The same without any verb: `POST /createNote` makes a note.
    pub stem: String,
    /// The segments of an entity's path, with `{}` for each parameter.
    pub pattern: Vec<String>,
    /// The same in one text, by which summaries list it.
    pub path: Arc<str>,
    /// What operations call the parameters that pick one out of its collection.
    pub id_names: Vec<BTreeSet<String>>,
    /// For each of those, the plain names of the fields that may hold it, the likeliest first.
    pub key_fields: Vec<Vec<String>>,
    /// A parameter that is only its noun, as in `/contacts/{contact}`, takes its id and not its name.
    pub goes_by_id: bool,
    /// It tells of what has happened, and so rightly outlives what it refers to.
    pub is_record: bool,
    /// Some operation has it in its path.
    pub is_addressed: bool,
    /// The first operation that creates one.
    pub maker: Option<usize>,
    /// The operation that reads one.
    pub read: Option<usize>,
    /// The operations that list them, the plainest first.
    pub lists: Vec<usize>,
    /// The plain name of a field that may hold an entity's own.
    pub envelope: String,
    /// Set where its path takes the entities of another.
    pub takes: Option<Alias>,
    /// No create of one works.
    pub is_unmade: bool,
    /// It is one document with no key of its own: a singleton, or a part of an entity such as its settings.
    pub is_part: bool,
}

impl Resource {
    /// `ids` is how many parameters its own key has.
    pub(super) fn new(pattern: &[String], ids: usize) -> Self {
        Self {
            noun: noun_of(pattern),
            stem: without_verbs(pattern.iter().rfind(|segment| *segment != "{}").map_or("item", String::as_str)),
            pattern: pattern.to_vec(),
            path: format!("/{}", pattern.join("/")).into(),
            id_names: vec![BTreeSet::new(); ids],
            key_fields: Vec::new(),
            goes_by_id: false,
            is_record: names::RECORDS.has(&noun_of(pattern)),
            is_addressed: false,
            maker: None,
            read: None,
            lists: Vec::new(),
            envelope: noun_of(pattern),
            takes: None,
            is_unmade: false,
            is_part: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Alias {
    pub resource: usize,
    /// What the path takes of an entity, if not its key.
    pub field: Option<String>,
    /// The path names that very entity, and no link to it.
    pub is_same: bool,
}

/// A run of an operation's path parameters that picks one entity.
#[derive(Clone, Debug, PartialEq)]
pub struct Need {
    pub resource: usize,
    /// Places among the path's parameters.
    pub params: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Create,
    Read,
    Update,
    Delete,
}

/// What an operation has to do with entities.
#[derive(Clone, Debug, PartialEq)]
pub struct Role {
    pub path_params: Vec<String>,
    /// Outermost first.
    pub needs: Vec<Need>,
    /// The path names one entity, and ends there.
    pub is_item: bool,
    /// The resource that a POST to it adds to, or a GET of it lists.
    pub collection: Option<usize>,
    pub effect: Effect,
    /// What `effect` rests on. A method is the document's word, and a path only a name.
    pub effect_from: Evidence,
    /// It is a PUT or a PATCH of one entity, and so deletes none, whatever it is called.
    pub is_plain_update: bool,
    /// The part that it reads, or changes by PUT or PATCH.
    pub part: Option<usize>,
    /// Where its answer has each part of a new entity's key. If empty, that goes by links and names.
    pub key: Vec<String>,
    pub purposes: Purposes,
}

impl Role {
    /// The resource that a step of it is to add to.
    pub fn made_by(&self, step: &Step) -> Option<usize> {
        if step.args.contains_key(NEW) { self.collection } else { None }
    }

    /// Whether it surely changes nothing. A POST that only seems to read is not taken on trust.
    pub fn is_read(&self) -> bool {
        self.effect == Effect::Read && self.effect_from > Evidence::Name
    }

    /// The path parameter that a step names an entity for, to meet a need.
    pub fn param(&self, need: &Need) -> &String {
        &self.path_params[need.params.end - 1]
    }

    /// Whether a success may add an entity of this resource.
    pub fn makes(&self, resource: usize) -> bool {
        let is_put_there = self.effect == Effect::Update
            && self.is_item
            && self.needs.last().is_some_and(|need| need.resource == resource);
        is_put_there || self.effect != Effect::Read && self.collection == Some(resource)
    }
}

#[derive(Clone, PartialEq)]
pub struct Resources {
    pub all: Vec<Resource>,
    /// In the order of the operations.
    pub roles: Vec<Role>,
    /// By path.
    places: Arc<HashMap<Arc<str>, usize>>,
}

impl Resources {
    pub fn new(operations: &[Operation]) -> Self {
        let mut found = IndexMap::<Vec<String>, Resource>::new();
        // `/{bin}/{key}` lies within what `PUT /{bin}` makes, whereas `/repos/{owner}/{name}` is one key.
        let ends =
            BTreeSet::from_iter(operations.iter().filter(|it| it.method == Method::PUT).map(|it| pattern_of(&it.path)));
        let mut roles: Vec<_> = operations.iter().map(|operation| addressing(operation, &ends, &mut found)).collect();
        for (index, operation) in operations.iter().enumerate() {
            let linked = operation.links.iter().find_map(|link| {
                let role = &roles[operations.iter().position(|other| other.name == link.operation)?];
                let need = role.needs.last()?;
                let is_from_response =
                    |(name, source): &(String, String)| *name == *role.param(need) && source.contains("$response");
                link.params.iter().any(is_from_response).then_some(need.resource)
            });
            let role = &mut roles[index];
            let linked = linked.filter(|resource| {
                operation.method == Method::POST && !role.needs.iter().any(|need| need.resource == *resource)
            });
            role.collection = linked.or_else(|| collection(operation, &mut found));
            role.effect = match operation.method {
                Method::GET | Method::HEAD | Method::OPTIONS | Method::QUERY => Effect::Read,
                Method::DELETE => Effect::Delete,
                Method::POST if role.collection.is_some_and(|resource| found[resource].is_addressed) => {
                    let last = pattern_of(&operation.path).pop().unwrap_or_default();
                    if names::LISTING.has(&last) { Effect::Read } else { Effect::Create }
                }
                _ => Effect::Update,
            };
            if operation.method == Method::POST && (linked.is_none() || role.effect == Effect::Read) {
                role.effect_from = Evidence::Name;
            }
        }
        for resource in found.values_mut() {
            resource.key_fields = (0..resource.id_names.len()).map(|place| id_fields(resource, place)).collect();
        }
        let places = Arc::new(found.values().map(|it| it.path.clone()).zip(0..).collect());
        let mut resources = Self { all: found.into_values().collect(), roles, places };
        resources.find_makers();
        resources.find_reads(operations);
        resources.find_siblings(operations);
        resources.find_parts(operations);
        resources
    }

    pub(super) fn find_makers(&mut self) {
        self.all.iter_mut().for_each(|resource| resource.maker = None);
        for (index, role) in self.roles.iter().enumerate().filter(|(_, role)| role.effect == Effect::Create) {
            role.collection.iter().for_each(|it| _ = self.all[*it].maker.get_or_insert(index));
        }
    }

    fn find_reads(&mut self, operations: &[Operation]) {
        let shows = |index: &usize| {
            self.roles[*index].effect == Effect::Read
                && [Method::GET, Method::POST].contains(&operations[*index].method)
        };
        for index in Vec::from_iter((0..operations.len()).filter(shows)) {
            let role = &self.roles[index];
            match (role.needs.last().filter(|_| role.is_item), role.collection) {
                (Some(need), _) => _ = self.all[need.resource].read.get_or_insert(index),
                (None, Some(resource)) => self.all[resource].lists.push(index),
                (None, None) => {}
            }
        }
        // What `POST /issues/{n}/comments` makes, `GET /comments/{id}` may read.
        let is_made = |resource| self.roles.iter().any(|role| role.makes(resource) && !role.is_item);
        let borrowed = Vec::from_iter(self.all.iter().map(|own| {
            let is_home = |(index, other): &(usize, &Resource)| {
                let outer = other.pattern.iter().rposition(|it| it != "{}").unwrap_or(0);
                let parents = other.pattern[..outer].iter().rposition(|it| it == "{}").map_or(0, |last| last + 1);
                other.noun == own.noun && own.pattern.starts_with(&other.pattern[..parents]) && !is_made(*index)
            };
            own.read.or_else(|| self.all.iter().enumerate().filter(is_home).find_map(|(_, other)| other.read))
        }));
        for (resource, read) in self.all.iter_mut().zip(borrowed) {
            resource.read = read;
            let is_own = |index: &usize| resource.pattern.starts_with(&pattern_of(&operations[*index].path));
            let rank = |index: &usize| (!is_own(index), operations[*index].method != Method::GET);
            resource.lists = resource.lists.iter().copied().sorted_by_key(rank).collect();
        }
    }

    /// Whether an operation's path ends with an entity of this resource, and not with a link to one.
    pub fn is_about(&self, role: &Role, resource: usize) -> bool {
        let home = self.all[resource].read.and_then(|read| self.roles[read].needs.last()).map(|need| need.resource);
        let is_alias = |need: &Need| {
            self.all[need.resource].takes.as_ref().is_some_and(|it| it.is_same && it.resource == resource)
        };
        role.part == Some(resource)
            || role.is_item
                && role
                    .needs
                    .last()
                    .is_some_and(|need| need.resource == resource || Some(need.resource) == home || is_alias(need))
    }

    /// The resource with this `path`.
    pub fn at(&self, path: &str) -> Option<usize> {
        self.places.get(path).copied()
    }

    /// The one whose key stands before this one's in its path.
    pub fn outer_of(&self, resource: usize) -> Option<usize> {
        let pattern = &self.all[resource].pattern;
        let is_outer = |(_, it): &(usize, &Resource)| {
            !it.is_part && it.pattern.len() < pattern.len() && pattern.starts_with(&it.pattern)
        };
        self.all.iter().enumerate().filter(is_outer).max_by_key(|(_, it)| it.pattern.len()).map(|(place, _)| place)
    }

    /// The resource whose entities meet a need.
    pub fn taken_by(&self, need: &Need) -> usize {
        self.all[need.resource].takes.as_ref().map_or(need.resource, |it| it.resource)
    }

    /// Beside `PUT /store/data/{name}`, `POST /store/wipe/{name}` may take the same names.
    fn find_siblings(&mut self, operations: &[Operation]) {
        let put = operations
            .iter()
            .zip(&self.roles)
            .filter(|(operation, role)| operation.method == Method::PUT && role.is_item);
        let put = BTreeSet::from_iter(put.filter_map(|(_, role)| Some(role.needs.last()?.resource)));
        for place in (0..self.all.len()).filter(|it| !put.contains(it)) {
            let own = &self.all[place];
            let is_named = own.id_names.iter().flatten().all(|name| !name.ends_with("id"));
            let is_sibling = |other: &&usize| {
                let other = &self.all[**other];
                let differences = Vec::from_iter(own.pattern.iter().zip(&other.pattern).positions(|(a, b)| a != b));
                (own.pattern.len(), &own.id_names) == (other.pattern.len(), &other.id_names)
                    && matches!(differences[..], [at] if at > 0)
                    && other.read.is_some()
            };
            if is_named && own.lists.is_empty() && self.roles.iter().all(|role| role.collection != Some(place)) {
                self.all[place].takes = put.iter().filter(is_sibling).exactly_one().ok().map(|it| Alias {
                    resource: *it,
                    field: None,
                    is_same: false,
                });
            }
        }
    }

    /// The noun that a parameter or field such as `product_id`, `parent_note_id` or `labels` refers to.
    pub fn noun_named(&self, name: &str) -> Option<&str> {
        let is_id = words(name).last().is_some_and(|word| names::IDS.has(&singular(word)));
        self.referred_to(name, if is_id { usize::MAX } else { 1 }, |resource| &resource.noun)
    }

    /// The same for any field that could name an entity, such as `from_account`. It gives a resource's stem.
    pub fn stem_named(&self, name: &str) -> Option<&str> {
        self.referred_to(name, usize::MAX, |resource| &resource.stem)
    }

    /// Tries the name, and then up to `tries` in all with more and more of its first words left off.
    fn referred_to(&self, name: &str, tries: usize, called: fn(&Resource) -> &str) -> Option<&str> {
        let words = words(name);
        (0..words.len().min(tries)).find_map(|first| {
            let ending = singular(&words[first..].concat());
            let stem = names::KEY_ENDINGS.iter().find_map(|it| ending.strip_suffix(it));
            // `/users/name/{name}` is no collection of names, though a service may well keep keys.
            let mut nouns = self
                .all
                .iter()
                .filter(|it| !it.is_part)
                .map(called)
                .filter(|noun| *noun == ending || Some(*noun) == stem);
            nouns.find(|noun| *noun == "key" || !names::KEY_ENDINGS.has(noun))
        })
    }

    /// The resource and address that a concrete path ends with.
    pub fn locate(&self, path: &str) -> Option<(usize, Vec<String>)> {
        let path = path.split(['?', '#']).next()?.trim_end_matches(".json");
        let parts =
            Vec::from_iter(segments(path).flat_map(
                |it| match it.strip_suffix(')').and_then(|it| it.split_once('(')) {
                    Some((name, key)) => vec![name, key.trim_matches('\'')],
                    None => vec![it],
                },
            ));
        let fits = self.all.iter().enumerate().filter(|(_, resource)| resource.is_addressed).filter_map(
            |(index, resource)| {
                let pairs = resource.pattern.iter().zip(&parts[parts.len().checked_sub(resource.pattern.len())?..]);
                let values = pairs.clone().filter(|(wanted, _)| *wanted == "{}");
                let values = values
                    .map(|(_, value)| percent_encoding::percent_decode_str(value).decode_utf8_lossy().into_owned());
                (resource.pattern[0] != "{}" && pairs.clone().all(|(wanted, part)| wanted == "{}" || wanted == part))
                    .then(|| (index, values.collect()))
            },
        );
        fits.max_by_key(|(index, _)| self.all[*index].pattern.len())
    }
}

/// Notes the resources in an operation's path.
fn addressing(
    operation: &Operation,
    ends: &BTreeSet<Vec<String>>,
    found: &mut IndexMap<Vec<String>, Resource>,
) -> Role {
    let path_params: Vec<String> = segments(&operation.path).flat_map(params_in).map(str::to_owned).collect();
    let pattern = pattern_of(&operation.path);
    let (mut needs, mut end, mut seen) = (Vec::new(), 0, 0);
    let places = Vec::from_iter(0..pattern.len());
    for run in places.chunk_by(|a, b| pattern[*a] == "{}" && pattern[*b] == "{}" && !ends.contains(&pattern[..*b])) {
        end += run.len();
        if pattern[run[0]] == "{}" {
            let params = seen..seen + run.len();
            seen = params.end;
            let (index, resource) = resource_at(found, &pattern[..end], run.len());
            let is_nameless = pattern[..run[0]].last().is_none_or(|before| before == "{}");
            if !std::mem::replace(&mut resource.is_addressed, true) && run.len() == 1 && is_nameless {
                resource.noun = Some(singular(&path_params[params.start]))
                    .filter(|it| !it.is_empty())
                    .unwrap_or(resource.noun.clone());
                resource.stem.clone_from(&resource.noun);
            }
            resource.goes_by_id |= end == pattern.len()
                && run.len() == 1
                && operation.takes_an_id(&path_params[params.start], &resource.noun);
            resource
                .id_names
                .iter_mut()
                .zip(&path_params[params.clone()])
                .for_each(|(names, name)| _ = names.insert(plain(name)));
            needs.push(Need { resource: index, params });
        }
    }
    let is_item = pattern.last().is_some_and(|last| last == "{}");
    Role {
        path_params,
        needs,
        is_item,
        is_plain_update: is_item && [Method::PUT, Method::PATCH].contains(&operation.method),
        collection: None,
        key: Vec::new(),
        part: None,
        effect: Effect::Read,
        effect_from: Evidence::Document,
        purposes: Purposes::guess(operation),
    }
}

fn resource_at<'a>(
    found: &'a mut IndexMap<Vec<String>, Resource>,
    pattern: &[String],
    ids: usize,
) -> (usize, &'a mut Resource) {
    let entry = found.entry(pattern.to_vec());
    (entry.index(), entry.or_insert_with(|| Resource::new(pattern, ids)))
}

/// The resource below an operation's path, or else one that has its noun: `POST /user/repos` makes
/// what `/repos/{owner}/{repo}` names.
fn collection(operation: &Operation, found: &mut IndexMap<Vec<String>, Resource>) -> Option<usize> {
    let mut pattern = pattern_of(&operation.path);
    pattern.pop_if(|last| names::ADDING.has(last) || names::LISTING.has(last));
    pattern.last().filter(|last| *last != "{}")?;
    let addressed = || found.values().enumerate().filter(|(_, resource)| resource.is_addressed);
    let below = addressed().filter(|(_, it)| {
        it.pattern.strip_prefix(pattern.as_slice()).is_some_and(|rest| rest.iter().all(|segment| segment == "{}"))
    });
    // What all paths begin with, such as `/api/v1`, makes no difference.
    let is_at_top = |it: &Resource| {
        let base = &it.pattern[..it.pattern.len().saturating_sub(it.id_names.len() + 1)];
        it.pattern.len() > it.id_names.len() && pattern.starts_with(base) && !base.iter().any(|it| it == "{}")
    };
    let namesakes = addressed().filter(|(_, it)| it.noun == noun_of(&pattern) && is_at_top(it));
    let known = below
        .min_by_key(|(_, it)| it.pattern.len())
        .or(namesakes.min_by_key(|(_, it)| it.pattern.len()))
        .map(|(index, _)| index);
    // A body may still refer to what no path does.
    pattern.push("{}".to_owned());
    known.or_else(|| (operation.method == Method::POST).then(|| resource_at(found, &pattern, 1).0))
}

/// `createNote`, `notes.delete` and `notes` all give `note`.
pub fn without_verbs(segment: &str) -> String {
    let is_verb = |word: &String| [names::MAKING, names::REMOVING, names::ACTING].iter().any(|list| list.has(word));
    let kept = String::from_iter(words(segment).into_iter().filter(|word| !is_verb(word)));
    singular(if kept.is_empty() { segment } else { &kept })
}
