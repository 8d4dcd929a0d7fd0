//! Where a trial is to happen: who makes it, what is there for it, and what has to be made first.

use std::sync::Arc;

use rand::RngExt;

use super::agenda::Agenda;
use super::trial::{Trial, Way};
use crate::api::{DataStyle, Effect, Inventory, NEW, Thing, id_text, unwrapped, unwrapped_mut};
use crate::drivers::Operations;
use crate::run::{Binding, Ids};
use crate::trace::{ACTOR, Fields, Input, Json, Rng, Step, Trace};

/// A trace has no more things of one kind than this made for company.
const MOST_COMPANY: usize = 6;

pub struct Stage<'a> {
    pub operations: &'a Operations,
    pub agenda: &'a Agenda<'a>,
    pub inventory: &'a Inventory,
    pub thing: Option<&'a Thing>,
    /// The most requests that go together.
    pub concurrency: usize,
}

/// A thing to make, of a resource and next to or within another.
pub type Want<'a> = (usize, Option<&'a Thing>);

impl<'a> Stage<'a> {
    /// What a trial would be the better for: things to refer to, and neighbours.
    pub fn wants(&self, Trial { operation, way }: Trial, rng: &mut Rng) -> Vec<Want<'a>> {
        let role = self.operations.operation(operation).1;
        let mut wants =
            Vec::from_iter(self.unmet_references(operation, rng).into_iter().map(|resource| (resource, self.thing)));
        let is_list = role.effect == Effect::Read && self.thing.is_some_and(|it| role.collection == Some(it.resource));
        let (model, count) = match way {
            Way::Astray(level) => (self.thing.and_then(|it| self.inventory.lineage(it).nth(level)), 1),
            Way::Clash if role.effect == Effect::Create => {
                let made = role.collection.filter(|made| self.latest(*made).is_none());
                return wants.into_iter().chain(made.map(|made| (made, self.thing))).collect();
            }
            Way::Plain(_) | Way::Boundary if is_list => (self.thing, 2),
            Way::Plain(_) if role.effect != Effect::Read && self.agenda.successes.contains_key(&operation) => {
                (self.thing, 1)
            }
            Way::Field(place) => (self.referred_by(operation, place).map(|(_, it)| it).or(self.thing), 1),
            Way::Clash => (self.thing, 1),
            _ => (None, 0),
        };
        if let Some(model) = model.filter(|it| it.is_ours())
            && self.siblings(model).count() < count
            && self.inventory.things.iter().filter(|it| it.resource == model.resource).count() < MOST_COMPANY
        {
            wants.push((model.resource, Some(model)));
        }
        wants
    }

    /// The steps that make a thing, or else what that takes.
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
        let nearby =
            holders.filter_map(|holder| self.operations.binding_to(index, self.inventory, holder)).find(is_new);
        let Some(binding) = nearby.or_else(|| self.operations.bindings(index, self.inventory).into_iter().find(is_new))
        else {
            let mut needs =
                self.operations.operation(index).1.needs.iter().rev().filter(|need| need.resource != resource);
            return self.making((needs.next()?.resource, near), depth + 1, rng);
        };
        let known = self.known_input(index, rng)?;
        // Neighbours that are all alike would hide a write that goes to the wrong one.
        let drawn = self.operations.draw(index, &binding, DataStyle::Full, rng);
        let input = self.with_fields(index, known, |fields| {
            let drawn = unwrapped(&drawn.body, self.operations.noun(index));
            let is_choice =
                |value: &Json| value.as_str().is_some_and(|it| it.chars().all(|it| it.is_alphabetic() || it == '_'));
            for (name, value) in fields.iter_mut().filter(|(_, value)| is_choice(value)) {
                *value = drawn.get(name).filter(|_| rng.random()).unwrap_or(value).clone();
            }
        });
        let actor = near.and_then(|it| it.history.owner.as_deref()).or(self.agenda.successes.get(&index)?.actor());
        let step = self.operations.step_with(index, (&binding, actor), input, self.inventory, rng);
        Some(self.prelude(index, actor).into_iter().chain([step]).collect())
    }

    /// What an operation has needed before it, with this actor in the place of the one who called it then.
    pub fn prelude(&self, index: usize, actor: Option<&str>) -> Trace {
        let (mut steps, former) = self.agenda.preludes.get(&index).cloned().unwrap_or_default();
        for (step, place) in steps.iter_mut().zip(self.inventory.things.len() + 1..) {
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

    /// Who makes a trial. With no thing, one who has succeeded is the likeliest to do so again.
    pub fn actor_in(&self, Trial { operation, way }: Trial) -> Option<&'a str> {
        match (way, self.thing, self.agenda.successes.get(&operation)) {
            (Way::Plain(place) | Way::Stranger(place), ..) => self.actor(operation, place),
            _ if let Some(deputy) = self.agenda.deputies.get(&operation) => deputy.as_deref(),
            (_, None, Some(success)) => success.actor(),
            _ => self.actor(operation, 0),
        }
    }

    /// A read of the thing by its owner.
    pub fn reading(&self, rng: &mut Rng) -> Option<Step> {
        let read = self.operations.resources.all[self.thing?.resource]
            .read
            .filter(|it| self.operations.offered.contains(it))?;
        let binding = self.operations.binding_to(read, self.inventory, self.thing)?;
        Some(self.operations.step(read, (&binding, self.actor(read, 0)), DataStyle::Minimal, self.inventory, rng))
    }

    /// A list is aimed at what holds the thing.
    pub fn binding(&self, index: usize) -> Option<Binding> {
        let outwards = self.thing.into_iter().flat_map(|it| self.inventory.lineage(it)).map(Some).chain([None]);
        { outwards }.find_map(|thing| self.operations.binding_to(index, self.inventory, thing))
    }

    fn actor(&self, index: usize, place: usize) -> Option<&'a str> {
        let owner = self.thing.and_then(|thing| thing.history.owner.as_deref());
        owner.or_else(|| *self.operations.actors(index).get(place)?)
    }

    pub fn latest(&self, resource: usize) -> Option<&'a Thing> {
        self.inventory.things.iter().rfind(|it| it.resource == resource && it.is_alive && it.is_ours())
    }

    pub fn siblings(&self, thing: &'a Thing) -> impl Iterator<Item = &'a Thing> {
        let place = |it: &'a Thing| (it.resource, &it.history.parent, &it.history.owner);
        self.inventory
            .things
            .iter()
            .rev()
            .filter(move |it| it.is_alive && it.is_ours() && it.name != thing.name && place(it) == place(thing))
    }

    /// A field's name, and the thing that the stage's thing now refers to by it.
    pub fn referred_by(&self, index: usize, place: usize) -> Option<(String, &'a Thing)> {
        let name = self.operations.body_fields(index).into_iter().nth(place)?;
        let (_, other) = self.thing?.history.references.iter().rfind(|(field, _)| *field == name)?;
        Some((name, self.inventory.named(other)?))
    }

    /// The resources that an operation's fields may refer to, and of which the trace has none.
    fn unmet_references(&self, index: usize, rng: &mut Rng) -> Vec<usize> {
        let (operation, role) = self.operations.operation(index);
        let (all, input) =
            (&self.operations.resources.all, self.operations.document.generate(operation, DataStyle::Full, rng));
        let is_met = |noun: &str| self.inventory.things.iter().any(|it| it.is_alive && all[it.resource].noun == noun);
        let nouns =
            self.operations.references(index, &input, role.effect == Effect::Create).into_iter().map(|(_, noun)| noun);
        let makeable = |noun| self.agenda.makers.keys().copied().find(|resource| all[*resource].noun == noun);
        nouns.filter(|noun| !is_met(noun)).filter_map(makeable).collect()
    }

    /// Data like that of the operation's last success.
    pub fn known_input(&self, index: usize, rng: &mut Rng) -> Option<Input> {
        let known = self.agenda.successes.get(&index)?.input.as_ref()?;
        let path = self.operations.document.generate(self.operations.operation(index).0, DataStyle::Typical, rng).path;
        Some(Input { path, ..self.operations.with_new_text(index, known, rng.random()) })
    }

    pub fn with_fields(&self, index: usize, mut input: Input, change: impl FnOnce(&mut Fields)) -> Input {
        unwrapped_mut(&mut input.body, self.operations.noun(index)).map(change);
        input
    }
}
