//! Who sends an operation, and the entities that fill in its path.

use std::cell::LazyCell;

use base::threads::lock;
use itertools::Itertools;

use crate::api::entities::{Claim, id_text};
use crate::api::map::ApiMap;
use crate::api::slots::slot_key;
use crate::api::writes::argument;
use crate::api::{Aim, Effect, Entity, Inventory, Need, Takes, Write};
use crate::trace::{ACTOR, Fields, Json, NEW, Referent, Source, Step, VIA};

/// How many live entities of a resource are tried in one state, the latest first.
const MOST_LIVE: usize = 3;

/// How an operation's path is filled in.
#[derive(Clone, Debug)]
pub struct Binding {
    pub args: Fields,
    pub ids: Ids,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ids {
    Live,
    Deleted,
    Unknown,
}

impl Binding {
    fn to(entity: &Entity, args: impl Iterator<Item = (String, Json)>) -> Self {
        Self { args: args.collect(), ids: if entity.is_alive { Ids::Live } else { Ids::Deleted } }
    }
}

/// The first few that are alive, and the first that is not.
fn tried<T>(all: &[T], entity: fn(&T) -> &Entity) -> impl Iterator<Item = &T> {
    all.iter().filter(move |it| entity(it).is_alive).take(MOST_LIVE).chain(all.iter().find(|it| !entity(it).is_alive))
}

impl ApiMap {
    /// Who tries an operation. A document may leave out that one is secured, so every actor tries each.
    pub fn actors(&self, index: usize) -> Vec<Option<&str>> {
        let all = self.config.actors.keys().map(|name| Some(name.as_str()));

        let default = self.config.target.actor.as_ref().and_then(|actor| actor.literal());
        match default.map(|name| Some(name).filter(|name| !name.is_empty())) {
            _ if all.len() == 0 => vec![None],
            Some(default) if !self.is_personal(index) => [default].into_iter().chain(all).unique().collect(),
            _ => all.collect(),
        }
    }

    /// Whether a step has valid data, and in its path only what exists or is being made.
    pub fn is_well_aimed(&self, index: usize, step: &Step, inventory: &Inventory) -> bool {
        let ((operation, role), args) = (self.operation(index), &step.args);
        let is_met = |param: &String| match args.get(param) {
            Some(name) if Referent::of(&id_text(name)).entity().is_none() => true,
            Some(name) => inventory.named(&id_text(name)).is_some_and(|it| it.is_alive && it.claim != Claim::Unproven),
            None => self.is_given(operation, param),
        };
        !step.is_invalid()
            && role.needs.last().is_none_or(|need| is_met(role.param(need)))
            && !args.contains_key(VIA)
            && (args.contains_key(ACTOR) || !operation.is_secured)
    }

    /// Whether a step has a value that the document gives no reason for, so that a refusal is no fault.
    pub fn is_experiment(&self, index: usize, step: &Step, inventory: &Inventory) -> bool {
        let (role, Some(input)) = (self.operation(index).1, &step.input) else { return false };
        let is_guess = |(arg, name): (&String, &Json)| match (
            inventory.named(&id_text(name)),
            role.needs.iter().find(|it| role.param(it) == arg),
        ) {
            (Some(entity), _) if *name != *entity.name => true,
            (Some(entity), Some(need)) => {
                // `/files/{key}/latest` need not take what `/files/{id}` does.
                let kind = &self.resources.all[entity.resource];
                let is_renamed = kind.read.is_some_and(|it| self.operation(it).1.path_params.last() != Some(arg));
                kind.noun != self.resources.all[need.resource].noun
                    || is_renamed && !self.observations().succeeded.contains(&index)
            }
            (Some(_), None) => !self.would_refer(index, input, &slot_key(arg)),
            (None, _) => true,
        };
        input.odd || !input.fixed.is_empty() || step.args.iter().filter(|(arg, _)| !arg.starts_with('@')).any(is_guess)
    }

    /// What a need can be met by: its own resource's entities, or else those of one with its name.
    fn entities<'a>(
        &self,
        index: usize,
        takes: &Takes,
        need: &Need,
        inventory: &'a Inventory,
    ) -> Vec<(&'a Entity, Json)> {
        let role = &self.resources.roles[index];
        let usable =
            || inventory.entities.iter().rev().filter(|entity| entity.is_writable() || !self.is_confined(index));
        let of = |resource: Option<usize>, field: Option<&str>| {
            let fitting = usable()
                .filter(|it| Some(it.resource) == resource && field.is_none_or(|field| it.field(field).is_some()));
            Vec::from_iter(fitting.map(|it| (it, Referent::Entity { name: &it.name, field }.to_string().into())))
        };
        let own = of(Some(need.resource), None);
        match (takes.get(role.param(need)), &self.resources.all[need.resource].takes) {
            (Some(Some(source @ Source::Entity { field, .. })), _) => {
                return of(self.resource_of(source), field.as_deref());
            }
            (_, Some(alias)) => return [of(Some(alias.resource), alias.field.as_deref()), own].concat(),
            _ => {}
        }
        if !own.is_empty() {
            return own;
        }
        let named = LazyCell::new(|| self.resources.noun_named(role.param(need)));
        let is_made_here = LazyCell::new(|| self.creatable_resources().contains(&need.resource));
        let is_namesake = |entity: &&Entity| {
            let noun = self.resources.all[entity.resource].noun.as_str();
            (noun == self.resources.all[need.resource].noun || Some(noun) == *named) && !*is_made_here
        };
        usable().filter(is_namesake).map(|it| (it, it.name.as_str().into())).collect()
    }

    fn creatable_resources(&self) -> impl Iterator<Item = usize> {
        self.resources.roles.iter().filter(|it| it.effect == Effect::Create).filter_map(|it| it.collection)
    }

    /// The operations that may be aimed at an entity, in order. It spares `binding_to` most of a large API.
    pub fn operations_near(&self, entity: Option<&Entity>) -> Vec<usize> {
        let Some(entity) = entity else {
            let may_need_none = |index: &usize| {
                let (operation, role) = self.operation(*index);
                let is_filled = |param: &String| {
                    self.is_given(operation, param)
                        || matches!(lock(&self.usages[*index]).takes.get(param), Some(Some(Source::Answer { .. })))
                };
                role.is_item && matches!(operation.method.as_str(), "PUT" | "POST")
                    || role.needs.iter().all(|need| is_filled(role.param(need)))
            };
            return self.offered.iter().copied().filter(may_need_none).collect();
        };
        let mut is_made = vec![false; self.resources.all.len()];
        self.creatable_resources().for_each(|resource| is_made[resource] = true);
        let may_be_met = |need: &Need| {
            need.resource == entity.resource
                || !is_made[need.resource]
                || self.resources.all[need.resource].takes.is_some()
        };
        let is_of_its_resource = |source: &Source| self.resource_of(source) == Some(entity.resource);
        let is_near = |index: &usize| {
            let needs = &self.resources.roles[*index].needs;
            needs.iter().any(may_be_met)
                || matches!(self.own_write(*index), Some((_, Write { aim: Ok(Aim::Field(..)), .. })))
                || !needs.is_empty() && lock(&self.usages[*index]).takes.values().flatten().any(is_of_its_resource)
        };
        self.offered.iter().copied().filter(is_near).collect()
    }

    /// The ways to fill in an operation's path: with live entities, a deleted one, and an id that names nothing.
    pub fn bindings(&self, index: usize, inventory: &Inventory) -> Vec<Binding> {
        self.bindings_among(index, &self.usage(index).takes, inventory, &|_| true)
    }

    /// The way to aim an operation at an entity, or with none to call one that needs nothing.
    pub fn binding_to(&self, index: usize, inventory: &Inventory, entity: Option<&Entity>) -> Option<Binding> {
        let name = entity.map(|entity| entity.name.as_str());
        let names_it = |binding: &Binding| {
            let mut named = binding.args.iter().filter(|(arg, _)| *arg != NEW).map(|(_, name)| name);
            binding.ids != Ids::Unknown && named.next_back().and_then(|it| Referent::of(it.as_str()?).entity()) == name
        };
        self.bindings_among(index, &self.usage(index).takes, inventory, &|other| Some(other.name.as_str()) == name)
            .into_iter()
            .find(names_it)
    }

    pub(super) fn bindings_among(
        &self,
        index: usize,
        takes: &Takes,
        inventory: &Inventory,
        is_wanted: &dyn Fn(&Entity) -> bool,
    ) -> Vec<Binding> {
        let (operation, role) = self.operation(index);
        let arg = |need: &Need| role.param(need).clone();
        let is_answered = |need: &Need| matches!(takes.get(role.param(need)), Some(Some(Source::Answer { .. })));
        let needs: Vec<_> =
            role.needs.iter().filter(|need| !self.is_given(operation, &arg(need)) && !is_answered(need)).collect();
        let naming = |resource: Option<usize>| {
            Fields::from_iter(
                resource.map(|resource| (NEW.to_owned(), inventory.next_name(&self.resources, resource).into())),
            )
        };
        let may_make = role.effect == Effect::Create
            || operation.method == reqwest::Method::POST
                && role.effect != Effect::Read
                && operation.statuses.iter().any(|status| status == "201");
        let write = self.own_write(index).map(|(_, write)| write);
        let makes = write.is_some_and(|write| write.makes.is_some());
        if let Some(Ok(Aim::Field(position, resource))) = write.map(|write| &write.aim) {
            let entities = Vec::from_iter(
                inventory
                    .entities
                    .iter()
                    .rev()
                    .filter(|it| it.is_writable() && it.resource == *resource && is_wanted(it)),
            );
            let binding =
                |entity: &Entity| Binding::to(entity, [(argument(position), entity.name.clone().into())].into_iter());
            return tried(&entities, |it| it).map(|it| binding(it)).collect();
        }
        let made = naming(role.collection.filter(|_| if self.is_confined(index) { makes } else { may_make || makes }));
        let Some((last, outer)) = needs.split_last() else { return vec![Binding { args: made, ids: Ids::Live }] };
        // The wanted entity may be a parent, or lie within one.
        let is_around = |it: &Entity| {
            inventory
                .entities
                .iter()
                .any(|own| is_wanted(own) && inventory.lineage(own).any(|above| above.name == it.name))
        };
        let parent = |need: &Need| {
            let live = self.entities(index, takes, need, inventory).into_iter().filter(|(it, _)| it.is_alive);
            Some((arg(need), live.min_by_key(|(it, _)| !is_around(it))?.1))
        };
        let parents: Fields = outer.iter().copied().filter_map(parent).collect();
        let has_parents = outer.last().is_none_or(|need| parents.contains_key(&arg(need)));
        let mut entities = self.entities(index, takes, last, inventory);
        entities.retain(|(entity, _)| is_wanted(entity));
        let mut bindings = Vec::from_iter(tried(&entities, |it| it.0).map(|(entity, name)| {
            let is_whole_address = entity.resource == last.resource && *name == *entity.name;
            let mut around = if is_whole_address { Fields::new() } else { parents.clone() };
            for need in outer.iter().filter(|need| !takes.contains_key(&arg(need))) {
                let own = inventory.lineage(entity).find(|it| it.resource == need.resource && it.is_alive);
                around
                    .get_mut(&arg(need))
                    .zip(own)
                    .into_iter()
                    .for_each(|(slot, own)| *slot = own.name.as_str().into());
            }
            Binding::to(entity, around.into_iter().chain([(arg(last), name.clone())]).chain(made.clone()))
        }));
        // A write to an id that names nothing may be how the client makes an entity.
        let is_taken = takes.get(&arg(last)).is_some_and(Option::is_some)
            || self.resources.all[last.resource].takes.is_some()
            || role.needs.iter().any(is_answered);
        let may_create =
            role.is_item && has_parents && !is_taken && matches!(operation.method.as_str(), "PUT" | "POST");
        if self.is_confined(index) && !(may_create && makes) {
            return bindings;
        }
        let args = parents.into_iter().chain(naming(may_create.then_some(last.resource))).collect();
        bindings.push(Binding { args, ids: if may_create { Ids::Live } else { Ids::Unknown } });
        bindings
    }
}
