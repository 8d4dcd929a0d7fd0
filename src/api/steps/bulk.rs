//! Writes that take a list of entities, and the write of one entity that each stands for.

use itertools::Itertools;
use reqwest::Method;
use serde_json::json;

use crate::api::path_patterns::pattern_of;
use crate::api::slots::put;
use crate::api::spelling::{singular, words};
use crate::api::{ApiMap, Effect, Entity, Inventory, Resource, Slot, id_text, names, slots};
use crate::openapi::{entries, members, pointer_name, pointer_step};
use crate::trace::{Fields, Input, Json};

#[derive(Clone, Debug)]
pub struct Bulk {
    pub operation: usize,
    pub resource: usize,
    /// The operation that does the same to one entity.
    pub single: usize,
    /// The pointer to the list, in `Input::to_json`.
    list: String,
    /// The field with a member's key, where the members are objects.
    key: Option<String>,
}

impl Bulk {
    /// The argument that names the entity at a place in the list.
    pub fn argument(&self, place: usize) -> String {
        format!(
            "{}/{place}{}",
            &self.list[1..],
            self.key.as_ref().map(|it| format!("/{}", pointer_step(it))).unwrap_or_default()
        )
    }

    /// With as many members, of which each is as the first.
    pub fn resized(&self, input: &Input, count: usize) -> Option<Input> {
        let (mut resized, first) = (input.clone(), input.to_json().pointer(&self.list)?.get(0)?.clone());
        put(&mut resized, &self.list, Some(vec![first; count].into()));
        Some(resized)
    }

    /// The pointer to the object whose fields go to the entity at a place.
    fn data(&self, request: &Json, place: usize) -> String {
        let wrapper = entries(&request["body"]).filter(|(_, it)| it.is_object()).exactly_one().ok();
        match (&self.key, wrapper) {
            (Some(_), _) => format!("{}/{place}", self.list),
            (None, Some((name, _))) => format!("/body/{}", pointer_step(name)),
            (None, None) => "/body".to_owned(),
        }
    }

    /// The fields that a request gives an entity. `None` if its list lacks that.
    pub fn fields_for(&self, input: &Input, entity: &Entity) -> Option<Fields> {
        let request = input.to_json();
        let is_it = |member: &Json| {
            let key = self.key.as_ref().map_or(member, |it| &member[it]);
            entity.address.last().into_iter().chain([&entity.id]).any(|it| id_text(it) == id_text(key))
        };
        let (place, _) =
            members(request.pointer(&self.list)?).iter().enumerate().filter(|(_, it)| is_it(it)).exactly_one().ok()?;
        let data = self.data(&request, place);
        let is_data =
            |name: &String| Some(name) != self.key.as_ref() && format!("{data}/{}", pointer_step(name)) != self.list;
        let fields = request.pointer(&data).into_iter().flat_map(entries).filter(|(name, _)| is_data(name));
        Some(fields.map(|(name, value)| (name.clone(), value.clone())).collect())
    }
}

impl ApiMap {
    /// Those that may be called.
    pub fn bulks_of(&self, resource: usize) -> impl Iterator<Item = Bulk> {
        let Resource { pattern, id_names, .. } = &self.resources.all[resource];
        let collection = pattern[..pattern.len() - id_names.len()].iter().rfind(|it| !it.contains('{'));
        let is_near = move |index: &&usize| {
            let (operation, role) = self.operation(**index);
            !role.is_item && role.effect != Effect::Read && collection.is_none_or(|it| operation.path.contains(it))
        };
        self.offered
            .iter()
            .filter(is_near)
            .filter_map(|index| self.bulk(*index))
            .filter(move |it| it.resource == resource)
    }

    /// A write at a collection's path, or just below it, whose request has a list of that collection's keys.
    pub fn bulk(&self, index: usize) -> Option<Bulk> {
        let (operation, role) = self.operation(index);
        let own = pattern_of(&operation.path);
        let is_beside = |it: &Resource| {
            let collection = &it.pattern[..it.pattern.len() - it.id_names.len()];
            let rest = own.strip_prefix(collection).filter(|rest| rest.len() <= 2 && !rest.iter().any(|it| it == "{}"));
            it.id_names.len() == 1
                && it.read.is_some()
                && rest.is_some_and(|rest| !rest.is_empty() || operation.method != Method::POST)
        };
        if role.is_item || role.effect == Effect::Read || operation.method.is_safe() {
            return None;
        }
        let resource = self.resources.all.iter().position(is_beside)?;
        let (kind, usage, sample) = (&self.resources.all[resource], self.usage(index), self.sample(index));
        let is_key = |slot: &Slot| {
            let name = singular(&slot.name());
            let stem = name.strip_prefix(&kind.stem).unwrap_or(&name);
            let taken = usage.takes.get(&slot.key()).and_then(|it| self.resource_of(it.as_ref()?));
            slot.is_open()
                && taken.map_or(stem.is_empty() || names::IDS.has(stem) || stem == "key", |it| it == resource)
        };
        let (list, key) = slots(operation, &sample)
            .iter()
            .filter(|it| it.is_in("body") && it.value.is_some() && is_key(it))
            .find_map(|slot| {
                let (list, rest) = slot.pointer.split_once("/0")?;
                (rest.matches('/').count() <= 1).then(|| (list.to_owned(), rest.strip_prefix('/').map(pointer_name)))
            })?;
        Some(Bulk { operation: index, resource, single: self.single_for(index, resource)?, list, key })
    }

    fn single_for(&self, index: usize, resource: usize) -> Option<usize> {
        let operation = self.operation(index).0;
        let said = words(&operation.tail().into_iter().skip(1).join(" "));
        let says = |list: names::Words| said.iter().any(|it| list.has(it));
        let mut on_one = self
            .offered
            .iter()
            .copied()
            .filter(|it| self.operation(*it).1.needs.last().is_some_and(|need| need.resource == resource));
        match operation.method {
            Method::PATCH | Method::PUT if !says(names::REMOVING) => self.updates_of(resource).first().copied(),
            _ if says(names::UPDATING) => self.updates_of(resource).first().copied(),
            _ if operation.method == Method::DELETE || says(names::REMOVING) => self.delete_of(resource),
            _ => on_one.find(|it| {
                let (other, role) = self.operation(*it);
                !role.is_item && role.effect == Effect::Update && said.contains(&other.last_word())
            }),
        }
    }

    /// The bulk request for one entity. `None` if it has no place for one of the fields.
    pub fn bulk_of_one(&self, bulk: &Bulk, inventory: &Inventory, entity: &Entity, fields: &Fields) -> Option<Input> {
        let plainest = self.plainest(bulk.operation, inventory, Some(entity))?;
        let (sample, least) = (self.sample(bulk.operation), plainest.to_json());
        let mut input = bulk.resized(&Input { body: sample.body, media: sample.media, ..plainest }, 1)?;
        let (request, pointer) = (input.to_json(), format!("/{}", bulk.argument(0)));
        let key = if request.pointer(&pointer)?.is_string() {
            json!(id_text(entity.address.last()?))
        } else {
            entity.id.clone()
        };
        put(&mut input, &pointer, Some(key));

        let (data, offered) = (bulk.data(&request, 0), bulk.fields_for(&input, entity)?);
        for name in offered.keys() {
            let pointer = format!("{data}/{}", pointer_step(name));
            // A field that it has to have may be the very leave that the single write lacked.
            if least.pointer(&pointer).is_some() && !fields.contains_key(name) {
                return None;
            }
            put(&mut input, &pointer, fields.get(name).cloned());
        }
        fields.keys().all(|name| offered.contains_key(name)).then_some(input)
    }
}
