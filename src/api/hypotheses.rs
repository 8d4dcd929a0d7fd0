//! Where a slot may get its value from, the likeliest first. Names and the document only set the order.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::markers::{is_opaque, may_be_key};
use super::slots::Slot;
use super::spelling::{plain, singular, words};
use super::{ApiMap, Effect, Entity, id_text, names};
use crate::openapi::{Operation, pointer_name};
use crate::secrets::{is_secret_field, mask};
use crate::trace::{Json, Source};

/// One of each resource and the last answer of each operation, from whichever trace had them.
#[derive(Default)]
pub struct Samples {
    pub entities: BTreeMap<usize, Entity>,
    pub answers: BTreeMap<usize, Vec<(String, Json)>>,
}

/// From this score on, a hypothesis rests on more than the type of a value.
pub const LIKELY: u32 = 24;

fn nouns(text: &str) -> Vec<String> {
    let all = words(text).into_iter().map(|word| singular(&word));
    all.filter(|word| word.len() > 2 && !names::KEY_ENDINGS.has(word) && !names::IDS.has(word)).collect()
}

fn literals(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.split('/').filter(|it| !it.is_empty() && !it.contains('{'))
}

/// What a slot's place says of what it takes.
struct Clues<'a> {
    slot: &'a Slot,
    name: String,
    /// The words of its own name, and those of what holds it or stands before it in the path.
    own: Vec<String>,
    near: Vec<String>,
    described: Vec<String>,
    is_id: bool,
    operation: &'a Operation,
}

impl Clues<'_> {
    fn asks_for_an_id(&self) -> bool {
        words(&self.name).last().is_some_and(|word| names::IDS.has(&singular(word)))
            || self.slot.flat["format"] == "uuid"
    }

    fn fits(&self, value: &Json) -> bool {
        let is_number = self.slot.value.as_ref().map_or(self.slot.kind() == Some("integer"), Json::is_number);
        let text = id_text(value);
        (value.is_string() || value.is_number())
            && (!is_number || text.parse::<u64>().is_ok())
            && (self.slot.flat["format"] != "uuid" || uuid::Uuid::parse_str(&text).is_ok())
            && !text.is_empty()
            && !text.contains("://")
            && mask(&text) == text
    }

    /// For a value that goes by these nouns, and comes from this path.
    fn kinship(&self, called: &[String], path: &str) -> u32 {
        let shared = |clues: &[String]| called.iter().unique().filter(|it| clues.contains(it)).count() as u32;
        let is_head = called.last().is_some_and(|last| Some(last) == self.own.last().or(self.near.last()));
        let prefix = literals(path).zip(literals(&self.operation.path)).take_while(|(a, b)| a == b).count() as u32;
        14 * shared(&self.own)
            + 6 * shared(&self.near)
            + 12 * shared(&self.described).min(1)
            + 10 * u32::from(is_head)
            + 3 * prefix
    }

    fn likeness(&self, field: &str) -> u32 {
        let last = |name: &str| words(name).pop().map(|word| singular(&word));
        match singular(field) == singular(&self.name) {
            true if names::IDS.has(&singular(field)) => 14,
            true => 22,
            false => 12 * u32::from(last(field) == last(&self.name)),
        }
    }
}

impl ApiMap {
    /// Whether a slot looks as if it named something, before any refusal says so.
    pub fn looks_like_a_reference(&self, slot: &Slot) -> bool {
        let is_id = words(&slot.name()).last().is_some_and(|word| {
            names::IDS.has(&singular(word)) || singular(word) == "key" && slot.pointer.ends_with("/0")
        });
        slot.is_open() && (is_id || slot.flat["format"] == "uuid" || slot.is_in("path"))
    }

    /// The reads of tables that only fields refer to, as `category_id` does to `GET /categories`.
    pub fn lookup_tables(&self) -> BTreeSet<usize> {
        let writes = self.offered.iter().filter(|it| self.operation(**it).1.effect != Effect::Read);
        let ids = writes.flat_map(|it| self.list_options(*it)).filter(|it| self.field(&it.name).holds_ids);
        let named = BTreeSet::from_iter(ids.map(|it| nouns(&it.name).concat()));
        let is_table = |index: &usize| {
            let (operation, role) = self.operation(*index);
            role.is_read()
                && role.needs.is_empty()
                && role.collection.is_none()
                && named.contains(&singular(&operation.last_word()))
        };
        self.offered.iter().copied().filter(is_table).collect()
    }

    /// Whether a name says that it is an id, and not of what.
    pub fn is_bare_id(&self, name: &str) -> bool {
        nouns(name).is_empty()
    }

    /// Whether an operation stands beside a write, and has no verb that says that it changes anything.
    pub fn may_read_for(&self, read: usize, maker: usize) -> bool {
        let [(own, role), (other, _)] = [read, maker].map(|it| self.operation(it));
        let first = |operation: &Operation| literals(&operation.path).flat_map(nouns).collect_vec();
        let last = literals(&own.path).next_back().unwrap_or_default();
        let acts = [names::MAKING, names::REMOVING, names::UPDATING, names::ACTING]
            .iter()
            .any(|list| list.occur_in(last) && !names::READING.occur_in(last));
        let is_beside = first(own).iter().any(|it| first(other).contains(it))
            || own.path.rsplit_once('/').map(|it| it.0) == other.path.rsplit_once('/').map(|it| it.0);
        read != maker
            && is_beside
            && !role.purposes.is_disruptive
            && (own.method == "GET" || own.method == "POST" && !acts)
    }

    /// Each with its score.
    pub fn hypotheses(&self, index: usize, slot: &Slot, samples: &Samples) -> Vec<(u32, Source)> {
        let (operation, mut names) = (self.operation(index).0, slot.names());
        let name = names.pop().unwrap_or_default();
        let before = operation.path.split(&format!("{{{name}}}")).next().unwrap_or_default();
        let near = if slot.is_in("path") { literals(before).next_back().map(str::to_owned) } else { None };
        // A bare `ids` is of what the path ends with.
        let is_bare = nouns(&name).is_empty() && names.iter().all(|it| nouns(it).is_empty());
        let topic = literals(&operation.path)
            .rfind(|it| !nouns(it).is_empty())
            .filter(|_| is_bare && near.is_none())
            .map(str::to_owned);
        let near = nouns(&near.into_iter().chain(topic).chain(names).join(" "));
        let (own, described, is_id) = (nouns(&name), nouns(slot.description()), self.looks_like_a_reference(slot));
        let clues = Clues { slot, name, own, near, described, is_id, operation };
        let of_entities = samples.entities.values().flat_map(|entity| self.offered_by_entity(index, &clues, entity));
        let others = samples.answers.iter().filter(|(other, _)| **other != index);
        let of_answers = others.flat_map(|(other, values)| self.offered_by_answer(&clues, *other, values, samples));
        let all = self
            .linked(index, slot)
            .into_iter()
            .chain(self.taken_elsewhere(index, slot))
            .chain(of_entities)
            .chain(of_answers);
        all.sorted_by_key(|(score, _)| Reverse(*score)).unique_by(|(_, source)| source.clone()).collect()
    }

    /// What the document's links give the slot.
    fn linked(&self, index: usize, slot: &Slot) -> Vec<(u32, Source)> {
        let own = &self.operation(index).0.name;
        let mut found = Vec::new();
        for other in &self.document.operations {
            let params = other.links.iter().filter(|link| link.operation == *own).flat_map(|link| &link.params);
            let pointers = params
                .filter(|(name, _)| *name == slot.name() || *name == slot.pointer)
                .filter_map(|(_, it)| link_pointer(it));
            found.extend(pointers.map(|pointer| (100, Source::Answer { operation: other.name.to_string(), pointer })));
        }
        found
    }

    /// What has worked for a slot with the same name in another operation.
    fn taken_elsewhere(&self, index: usize, slot: &Slot) -> Vec<(u32, Source)> {
        let (key, path) = (slot.key(), &self.operation(index).0.path);
        let parameter = format!("{{{key}}}");
        let is_generic = nouns(&slot.name()).is_empty();
        let source = |other: usize| {
            let other_path = &self.operation(other).0.path;
            let is_beside = other_path.split(&parameter).next() == path.split(&parameter).next();
            let score = if is_beside {
                90
            } else if is_generic {
                16
            } else {
                60
            };
            Some((score, self.usage(other).takes.get(&key)?.clone()?))
        };
        (0..self.document.operations.len()).filter(|other| *other != index).filter_map(source).collect()
    }

    fn offered_by_entity(&self, index: usize, clues: &Clues, entity: &Entity) -> Vec<(u32, Source)> {
        let (resource, role) = (&self.resources.all[entity.resource], self.operation(index).1);
        let called = nouns(resource.pattern.iter().rfind(|it| *it != "{}").unwrap_or(&resource.noun));
        let is_in_path = role.needs.iter().any(|need| self.resources.taken_by(need) == entity.resource);
        let has_its_name = resource.id_names.iter().any(|it| it.contains(&plain(&clues.name))) && !clues.own.is_empty();
        let kinship = clues.kinship(&called, &resource.path) + 24 * u32::from(has_its_name);
        let is_own = is_in_path && !clues.slot.is_in("path");
        let source = |field: Option<&String>| Source::Entity {
            resource: resource.path.to_string(),
            field: field.cloned(),
            is_own,
        };
        let bonus = 10 * u32::from(is_own);
        let key = entity.address.last().unwrap_or(&entity.id);
        let by_key = clues.fits(key).then(|| {
            (
                kinship
                    + bonus
                    + if clues.asks_for_an_id() {
                        16
                    } else if clues.is_id {
                        10
                    } else {
                        6
                    },
                source(None),
            )
        });
        let fields = entity.history.shown.iter().chain(&entity.history.sent).unique_by(|(name, _)| *name);
        let usable = fields.filter(|(name, value)| clues.fits(value) && !is_secret_field(name));
        let by_field = usable.filter_map(|(name, value)| {
            let likeness = clues.likeness(name);
            let is_handle =
                may_be_key(value) && (self.field(name).is_identifying || entity.history.sent.contains_key(name));
            let is_the_key = id_text(value) == id_text(key);
            let score = kinship + bonus + if likeness > 0 { likeness + 6 } else { 0 };
            (likeness > 0 || is_handle && !is_the_key).then(|| (score, source(Some(name).filter(|_| !is_the_key))))
        });
        by_key.into_iter().chain(by_field).collect()
    }

    /// Only for values that no entity has, of which a step can name the very one.
    fn offered_by_answer(
        &self,
        clues: &Clues,
        index: usize,
        values: &[(String, Json)],
        samples: &Samples,
    ) -> Vec<(u32, Source)> {
        let (operation, role) = self.operation(index);
        let is_an_entitys = |value: &Json| {
            let mut own = samples.entities.values().flat_map(|it| it.address.iter().chain(it.history.shown.values()));
            // Every table may have a row with a small number.
            (value.as_u64().is_none_or(|it| it >= 100) || role.collection.is_some() || !role.needs.is_empty())
                && own.any(|it| it == value)
        };
        let hypothesis = |(pointer, value): &(String, Json)| {
            let mut steps =
                Vec::from_iter(pointer.split('/').skip(2).filter(|it| it.parse::<usize>().is_err()).map(pointer_name));
            let name = steps.pop().unwrap_or_default();
            let (likeness, is_key) = (clues.likeness(&name), is_opaque(value) && clues.is_id);
            if likeness == 0 && !is_key || !clues.fits(value) || is_secret_field(&name) {
                return None;
            }
            let holder =
                steps.pop().filter(|it| it != "body" && !names::AROUND_ONE.has(it) && !names::AROUND_MANY.has(it));
            let topic = holder.or(literals(&operation.path).next_back().map(str::to_owned)).unwrap_or_default();
            let score =
                clues.kinship(&nouns(&format!("{topic} {name}")), &operation.path) + likeness + 4 * u32::from(is_key);
            let source = Source::Answer { operation: operation.name.to_string(), pointer: pointer.clone() };
            Some((if is_an_entitys(value) { score / 3 } else { score }, source, id_text(value)))
        };
        let all = values.iter().filter_map(hypothesis).sorted_by_key(|it| Reverse(it.0)).unique_by(|it| it.2.clone());
        all.take(4).map(|(score, source, _)| (score, source)).collect()
    }

    /// The reads of one entity that may take a value from a create's answer, each with that value's place among them.
    pub fn key_hypotheses(&self, index: usize, values: &[(String, Json)]) -> Vec<(usize, usize)> {
        let (operation, role) = self.operation(index);
        let path = Vec::from_iter(
            operation.path.split('/').filter(|it| !it.is_empty()).map(|it| if it.contains('{') { "{}" } else { it }),
        );
        let links =
            Vec::from_iter(operation.links.iter().flat_map(|it| &it.params).filter_map(|(_, it)| link_pointer(it)));
        let mut scored = Vec::new();
        for (place, resource) in self.resources.all.iter().enumerate().filter(|(_, it)| it.id_names.len() == 1) {
            let outer =
                resource.pattern[..resource.pattern.len() - 1].iter().rposition(|it| it == "{}").map_or(0, |at| at + 1);
            let is_reachable = path.len() >= outer && resource.pattern[..outer].iter().zip(&path).all(|(a, b)| a == b);
            let is_own = |read: &usize| self.resources.roles[*read].needs.last().is_some_and(|it| it.resource == place);
            let Some(read) = resource.read.filter(|read| is_reachable && is_own(read) && self.offered.contains(read))
            else {
                continue;
            };
            let called = nouns(resource.pattern.iter().rfind(|it| *it != "{}").unwrap_or(&resource.noun));
            let shared = |text: &str| nouns(text).iter().unique().filter(|it| called.contains(it)).count() as u32;
            let kinship = 30 * u32::from(role.collection == Some(place))
                + 8 * shared(&operation.path)
                + 8 * shared(literals(&operation.path).next_back().unwrap_or_default())
                + 2 * resource.pattern.iter().zip(&path).take_while(|(a, b)| a == b).count() as u32;
            for (at, (pointer, value)) in values.iter().enumerate() {
                let name = pointer_name(pointer.rsplit('/').next().unwrap_or_default());
                let score = 60 * u32::from(links.contains(pointer))
                    + 10 * shared(&name)
                    + 16 * u32::from(resource.key_fields[0].iter().take(3).any(|it| *it == plain(&name)))
                    + 12 * u32::from(self.field(&name).is_id)
                    + 10 * u32::from(is_opaque(value) && !pointer.starts_with("/request"))
                    + 4 * u32::from(self.field(&name).is_identifying);
                scored.push(((kinship + score + 20).saturating_sub(3 * pointer.matches('/').count() as u32), read, at));
            }
        }
        scored.into_iter().sorted_by_key(|it| Reverse(it.0)).map(|(_, read, at)| (read, at)).collect()
    }
}

/// A link's runtime expression as a pointer into an answer.
fn link_pointer(expression: &str) -> Option<String> {
    let expression = expression.trim_matches(['{', '}']);
    let (side, rest) = expression.strip_prefix('$')?.split_once('.')?;
    let within = match (rest.split_once('#'), rest.split_once('.')) {
        (Some((part, pointer)), _) => format!("/{part}{pointer}"),
        (_, Some(("header", name))) if side == "response" => format!("/header/{}", name.to_lowercase()),
        (_, Some((part, name))) => format!("/{part}/{name}"),
        (None, None) => format!("/{rest}"),
    };
    Some(if side == "request" { format!("/request{within}") } else { within })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_link_is_a_pointer() {
        for (expression, pointer) in [
            ("$response.body#/a/0", Some("/body/a/0")),
            ("{$response.header.X-Made}", Some("/header/x-made")),
            ("$response.body", Some("/body")),
            ("$request.path.id", Some("/request/path/id")),
            ("$request.body#/name", Some("/request/body/name")),
            ("plain", None),
        ] {
            assert_eq!(link_pointer(expression).as_deref(), pointer);
        }
    }
}
