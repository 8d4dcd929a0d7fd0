//! Which segments of the recorded paths are parameters.

use std::collections::BTreeMap;

use heck::ToSnakeCase;
use itertools::Itertools;
use percent_encoding::percent_decode_str;
use reqwest::Method;

use super::entries::{Entry, Recording};
use crate::api::spelling::singular;
use crate::api::{FieldRoles, id_text, is_random, scalars};
use crate::openapi::{entries, pointer_name};

/// So many siblings that answer alike are entities, whatever they are called.
const ALIKE: usize = 3;
const EXTENSIONS: [&str; 5] = [".json", ".xml", ".csv", ".yaml", ".txt"];

/// An entry's path with `{parameters}`, and their values.
#[derive(Clone, Default)]
pub struct Route {
    pub template: String,
    pub values: Vec<(String, String)>,
}

/// One for each entry.
pub fn routes(recording: &Recording, roles: &FieldRoles) -> Vec<Route> {
    let segments =
        Vec::from_iter(recording.entries.iter().map(|it| recording.path_of(it)[1..].split('/').collect_vec()));
    let mut routes = vec![Route::default(); segments.len()];
    // By the template so far: the entries that end there, and those that go on.
    let mut levels = BTreeMap::from([(String::new(), Vec::from_iter(0..segments.len()))]);
    for depth in 0.. {
        let mut next = BTreeMap::<_, Vec<_>>::new();
        for members in levels.values() {
            let (above, below): (Vec<usize>, Vec<usize>) =
                members.iter().partition(|it| segments[**it][depth.min(segments[**it].len())..].concat().is_empty());
            let level = Level {
                recording,
                roles,
                keys: keys_shown(above.iter().map(|it| &recording.entries[*it]), roles),
                below: below
                    .iter()
                    .map(|it| (segments[*it][depth], segments[*it].len() == depth + 1, &recording.entries[*it]))
                    .collect(),
                is_shared: below.len() == segments.len(),
                depth,
            };
            let fields = level.parameters();
            let name = below.first().map(|it| parameter_name(&routes[*it], fields.values().flatten().min()));
            for index in members.iter().copied().filter(|it| depth < segments[*it].len()) {
                let (route, (stem, ending)) = (&mut routes[index], split(segments[index][depth]));
                match name.as_ref().filter(|_| fields.contains_key(stem)) {
                    Some(name) => {
                        route.template += &format!("/{{{name}}}{ending}");
                        route.values.push((name.clone(), decoded(stem)));
                    }
                    None => route.template += &format!("/{stem}{ending}"),
                }
                next.entry(route.template.replace(ending_of(&route.template), "")).or_default().push(index);
            }
        }
        if next.is_empty() {
            break;
        }
        levels = next;
    }
    routes
}

fn ending_of(path: &str) -> &'static str {
    EXTENSIONS.into_iter().find(|it| path.ends_with(it)).unwrap_or_default()
}

/// Splits off the ending of `7.json` and of `7:cancel`.
fn split(segment: &str) -> (&str, &str) {
    let verb = segment.rfind(':').filter(|at| *at > 0 && segment[at + 1..].chars().all(|it| it.is_ascii_alphabetic()));
    segment.split_at(verb.unwrap_or(segment.len() - ending_of(segment).len()))
}

fn decoded(stem: &str) -> String {
    percent_decode_str(stem).decode_utf8_lossy().into_owned()
}

/// What the calls of a collection show that could name one of its entities, each with its field.
fn keys_shown<'a>(calls: impl Iterator<Item = &'a Entry>, roles: &FieldRoles) -> BTreeMap<String, String> {
    let mut keys = BTreeMap::new();
    for call in calls.filter(|it| it.is_success()) {
        for (pointer, value) in [call.received(), call.sent()].into_iter().flat_map(|body| scalars(body, 200)) {
            let field = pointer_name(pointer.rsplit('/').next().unwrap_or_default());
            let is_bare = field.parse::<usize>().is_ok() && pointer.matches('/').count() <= 2;
            // A create's own values are keys whatever they are called.
            if roles.of(&field).is_identifying || call.status == 201 && !roles.of(&field).is_status || is_bare {
                keys.entry(id_text(value)).or_insert(if is_bare { "id".to_owned() } else { field });
            }
        }
        let last = call.location.iter().filter_map(|it| it.trim_end_matches('/').rsplit('/').next());
        keys.extend(last.filter(|_| call.status == 201).map(|it| (decoded(it), "id".to_owned())));
    }
    keys
}

/// The segments that follow one template.
struct Level<'a> {
    recording: &'a Recording,
    roles: &'a FieldRoles,
    keys: BTreeMap<String, String>,
    /// Each segment, whether the path ends with it, and its entry.
    below: Vec<(&'a str, bool, &'a Entry)>,
    /// Every path passes through it.
    is_shared: bool,
    depth: usize,
}

impl<'a> Level<'a> {
    /// The stems that are values, each with the field that holds it, if one is known.
    fn parameters(&self) -> BTreeMap<&'a str, Option<String>> {
        let by_stem = self.below.iter().into_group_map_by(|(segment, ..)| split(segment).0);
        let shape = |calls: &Vec<&(&str, bool, &Entry)>| {
            let read = calls.iter().find(|(_, is_last, it)| *is_last && it.is_success() && it.method == Method::GET)?;
            let has_key = entries(read.2.received()).any(|(name, _)| self.roles.of(name).is_identifying);
            has_key.then(|| entries(read.2.received()).map(|(name, _)| name.clone()).sorted().collect_vec())
        };
        let shapes = by_stem.values().filter_map(shape).counts();
        let mut found = BTreeMap::new();
        for (stem, calls) in by_stem.iter().filter(|(stem, _)| !stem.is_empty()) {
            let (text, own) = (decoded(stem), || calls.iter().filter(|it| it.1).map(|it| it.2));
            // As the 2 of /api/2/… is.
            let is_version = self.is_shared && by_stem.len() == 1 && self.keys.is_empty() && stem.len() <= 10;
            let is_id = text.chars().all(|it| it.is_ascii_digit()) && !is_version
                || is_random(&text.as_str().into())
                || text.contains([' ', '@', '/'])
                || self.recording.credentials.is_in(&text) && text.contains(|it: char| it.is_ascii_digit());
            let is_entity = self.depth > 0
                && (own().any(|it| it.method == Method::PUT && it.status == 201)
                    || shape(calls).is_some_and(|it| shapes[&it] >= ALIKE));
            let field = self.keys.get(&text).cloned().or_else(|| own().find_map(|it| self.field_with(&text, it)));
            if self.depth > 0 && field.is_some() || is_id || is_entity {
                found.insert(*stem, field);
            }
        }
        found
    }

    /// The key in which an entity shows the segment that it was reached by.
    fn field_with(&self, text: &str, call: &Entry) -> Option<String> {
        let shown =
            scalars(call.received(), 0).into_iter().filter(|(_, value)| call.is_success() && id_text(value) == text);
        let near = shown.filter(|(pointer, _)| pointer.matches('/').count() <= 2);
        near.map(|(pointer, _)| pointer_name(pointer.rsplit('/').next().unwrap_or_default()))
            .find(|it| self.roles.of(it).is_identifying)
    }
}

/// `team_id` below /teams, or `team_slug` if that is the field.
fn parameter_name(above: &Route, field: Option<&String>) -> String {
    let words = above.template.rsplit('/').next().filter(|it| !it.contains('{')).unwrap_or_default().to_snake_case();
    let noun =
        words.rsplit_once('_').map_or_else(|| singular(&words), |(first, last)| format!("{first}_{}", singular(last)));
    let field = field.map(|it| it.to_snake_case()).filter(|it| !it.is_empty()).unwrap_or_else(|| "id".to_owned());
    let name = if noun.is_empty() || field.starts_with(&noun) { field } else { format!("{noun}_{field}") };
    let is_taken = above.values.iter().any(|(other, _)| *other == name);
    if is_taken { format!("{name}{}", above.values.len() + 1) } else { name }
}
