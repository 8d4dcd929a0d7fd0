//! Where a test case is to happen: who makes it, what is there for it, and what has to be made first.

use std::sync::Arc;

use rand::RngExt;

use super::agenda::Agenda;
use super::case::{TestCase, Way};
use crate::api::{DataStyle, Effect, Entity, Inventory, NEW, id_text, unwrapped, unwrapped_mut};
use crate::drivers::ApiMap;
use crate::run::{Binding, Ids};
use crate::trace::{ACTOR, Fields, Input, Json, Rng, Step, Trace};

/// A trace has no more entities of one kind than this made for company.
const MOST_COMPANY: usize = 6;

pub struct Stage<'a> {
    pub api: &'a ApiMap,
    pub agenda: &'a Agenda<'a>,
    pub inventory: &'a Inventory,
    pub entity: Option<&'a Entity>,
    /// The most requests that go together.
    pub concurrency: usize,
}

/// An entity to make, of a resource and next to or within another.
pub type Want<'a> = (usize, Option<&'a Entity>);

impl<'a> Stage<'a> {
    /// What a test case would be the better for: entities to refer to, and neighbours.
    pub fn wants(&self, TestCase { operation, way }: TestCase, rng: &mut Rng) -> Vec<Want<'a>> {
        let role = self.api.operation(operation).1;
        let mut wants =
            Vec::from_iter(self.unmet_references(operation, rng).into_iter().map(|resource| (resource, self.entity)));
        let is_list = role.effect == Effect::Read && self.entity.is_some_and(|it| role.collection == Some(it.resource));
        let (model, count) = match way {
            Way::Astray(level) => (self.entity.and_then(|it| self.inventory.lineage(it).nth(level)), 1),
            Way::Clash if role.effect == Effect::Create => {
                let made = role.collection.filter(|made| self.latest(*made).is_none());
                return wants.into_iter().chain(made.map(|made| (made, self.entity))).collect();
            }
            Way::Plain(_) | Way::Boundary if is_list => (self.entity, 2),
            Way::Plain(_) if role.effect != Effect::Read && self.agenda.successes.contains_key(&operation) => {
                (self.entity, 1)
            }
            Way::Field(place) => (self.referred_by(operation, place).map(|(_, it)| it).or(self.entity), 1),
            Way::Clash => (self.entity, 1),
            _ => (None, 0),
        };
        if let Some(model) = model.filter(|it| it.is_ours())
            && self.siblings(model).count() < count
            && self.inventory.entities.iter().filter(|it| it.resource == model.resource).count() < MOST_COMPANY
        {
            wants.push((model.resource, Some(model)));
        }
        wants
    }

    /// The steps that make an entity, or else what that takes.
    pub fn making(&self, (resource, near): Want<'a>, depth: usize, rng: &mut Rng) -> Option<Trace> {
        let index = *self.agenda.makers.get(&resource).filter(|_| depth < 4)?;
        if let Some(step) =
            self.unmet_references(index, rng).into_iter().find_map(|it| self.making((it, near), depth + 1, rng))
        {
            return Some(step);
        }
        let is_new = |binding: &Binding| binding.ids == Ids::Live && binding.args.contains_key(NEW);
        let holders = near
            .into_iter()
            .flat_map(|it| self.inventory.lineage(it))
            .filter(|it| it.resource != resource)
            .map(Some)
            .chain([None]);
        let nearby = holders.filter_map(|holder| self.api.binding_to(index, self.inventory, holder)).find(is_new);
        let Some(binding) = nearby.or_else(|| self.api.bindings(index, self.inventory).into_iter().find(is_new)) else {
            let mut needs = self.api.operation(index).1.needs.iter().rev().filter(|need| need.resource != resource);
            return self.making((needs.next()?.resource, near), depth + 1, rng);
        };
        let known = self.known_input(index, rng)?;
        // Neighbours that are all alike would hide a write that goes to the wrong one.
        let drawn = self.api.draw(index, &binding, DataStyle::Full, rng);
        let input = self.with_fields(index, known, |fields| {
            let drawn = unwrapped(&drawn.body, self.api.noun(index));
            let is_choice =
                |value: &Json| value.as_str().is_some_and(|it| it.chars().all(|it| it.is_alphabetic() || it == '_'));
            for (name, value) in fields.iter_mut().filter(|(_, value)| is_choice(value)) {
                *value = drawn.get(name).filter(|_| rng.random()).unwrap_or(value).clone();
            }
        });
        let actor = near.and_then(|it| it.history.owner.as_deref()).or(self.agenda.successes.get(&index)?.actor());
        let step = self.api.step_with(index, (&binding, actor), input, self.inventory, rng);
        Some(self.prelude(index, actor).into_iter().chain([step]).collect())
    }

    /// What an operation has needed before it, with this actor in the place of the one who called it then.
    pub fn prelude(&self, index: usize, actor: Option<&str>) -> Trace {
        let (mut steps, former) = self.agenda.preludes.get(&index).cloned().unwrap_or_default();
        for (step, place) in steps.iter_mut().zip(self.inventory.entities.len() + 1..) {
            let actor = actor.filter(|_| step.actor() == former.as_deref());
            let args = Arc::make_mut(&mut step.args);
            args.extend(actor.map(|actor| (ACTOR.to_owned(), actor.into())));
            if let Some(Json::String(name)) =
                args.get_mut(NEW).filter(|name| self.inventory.named(&id_text(name)).is_some())
            {
                *name = format!("{}{place}", name.trim_end_matches(|it: char| it.is_ascii_digit()));
            }
        }
        steps
    }

    /// Who makes a test case. With no entity, one who has succeeded is the likeliest to do so again.
    pub fn actor_in(&self, TestCase { operation, way }: TestCase) -> Option<&'a str> {
        match (way, self.entity, self.agenda.successes.get(&operation)) {
            (Way::Plain(place) | Way::Stranger(place), ..) => self.actor(operation, place),
            _ if let Some(deputy) = self.agenda.deputies.get(&operation) => deputy.as_deref(),
            (_, None, Some(success)) => success.actor(),
            _ => self.actor(operation, 0),
        }
    }

    /// A read of the entity by its owner.
    pub fn reading(&self, rng: &mut Rng) -> Option<Step> {
        let read = self.api.resources.all[self.entity?.resource].read.filter(|it| self.api.offered.contains(it))?;
        let binding = self.api.binding_to(read, self.inventory, self.entity)?;
        Some(self.api.step(read, (&binding, self.actor(read, 0)), DataStyle::Minimal, self.inventory, rng))
    }

    /// A list is aimed at what holds the entity.
    pub fn binding(&self, index: usize) -> Option<Binding> {
        let outwards = self.entity.into_iter().flat_map(|it| self.inventory.lineage(it)).map(Some).chain([None]);
        { outwards }.find_map(|entity| self.api.binding_to(index, self.inventory, entity))
    }

    fn actor(&self, index: usize, place: usize) -> Option<&'a str> {
        let owner = self.entity.and_then(|entity| entity.history.owner.as_deref());
        owner.or_else(|| *self.api.actors(index).get(place)?)
    }

    pub fn latest(&self, resource: usize) -> Option<&'a Entity> {
        self.inventory.entities.iter().rfind(|it| it.resource == resource && it.is_alive && it.is_ours())
    }

    pub fn siblings(&self, entity: &'a Entity) -> impl Iterator<Item = &'a Entity> {
        let place = |it: &'a Entity| (it.resource, &it.history.parent, &it.history.owner);
        self.inventory
            .entities
            .iter()
            .rev()
            .filter(move |it| it.is_alive && it.is_ours() && it.name != entity.name && place(it) == place(entity))
    }

    /// A field's name, and the entity that the stage's entity now refers to by it.
    pub fn referred_by(&self, index: usize, place: usize) -> Option<(String, &'a Entity)> {
        let name = self.api.body_fields(index).into_iter().nth(place)?;
        let (_, other) = self.entity?.history.references.iter().rfind(|(field, _)| *field == name)?;
        Some((name, self.inventory.named(other)?))
    }

    /// The resources that an operation's fields may refer to, and of which the trace has none.
    fn unmet_references(&self, index: usize, rng: &mut Rng) -> Vec<usize> {
        let (operation, role) = self.api.operation(index);
        let (all, input) = (&self.api.resources.all, self.api.document.generate(operation, DataStyle::Full, rng));
        let is_met = |noun: &str| self.inventory.entities.iter().any(|it| it.is_alive && all[it.resource].noun == noun);
        let nouns = self.api.references(index, &input, role.effect == Effect::Create).into_iter().map(|(_, noun)| noun);
        let makeable = |noun| self.agenda.makers.keys().copied().find(|resource| all[*resource].noun == noun);
        nouns.filter(|noun| !is_met(noun)).filter_map(makeable).collect()
    }

    /// Data like that of the operation's last success.
    pub fn known_input(&self, index: usize, rng: &mut Rng) -> Option<Input> {
        let known = self.agenda.successes.get(&index)?.input.as_ref()?;
        let path = self.api.document.generate(self.api.operation(index).0, DataStyle::Typical, rng).path;
        Some(Input { path, ..self.api.with_new_text(index, known, rng.random()) })
    }

    pub fn with_fields(&self, index: usize, mut input: Input, change: impl FnOnce(&mut Fields)) -> Input {
        unwrapped_mut(&mut input.body, self.api.noun(index)).map(change);
        input
    }
}
