//! Where a test case is to happen: who makes it, what is there for it, and what has to be made first.

use std::sync::Arc;

use itertools::Itertools;
use rand::RngExt;

use super::agenda::Agenda;
use super::variation::TestCase;
use crate::api::{ApiMap, Binding, DataStyle, Effect, Entity, Ids, Inventory, id_text, unwrapped};
use crate::trace::{ACTOR, Json, NEW, Rng, Source, Step, Trace};

/// A trace has no more entities of one kind than this made for company.
const MOST_COMPANY: usize = 6;

pub struct Stage<'a> {
    pub api: &'a ApiMap,
    pub agenda: &'a Agenda<'a>,
    pub inventory: &'a Inventory,
    pub entity: Option<&'a Entity>,
}

/// An entity to make.
#[derive(Clone, Copy)]
pub struct Want<'a> {
    pub resource: usize,
    /// It goes next to this one, or within it.
    pub near: Option<&'a Entity>,
    /// Who makes it, if not the owner of that one.
    pub actor: Option<&'a str>,
    /// Its data, if not like that of the last success.
    pub style: Option<DataStyle>,
}

impl<'a> Want<'a> {
    pub fn of(resource: usize, near: Option<&'a Entity>) -> Self {
        Self { resource, near, actor: None, style: None }
    }

    pub fn beside(entity: &'a Entity) -> Self {
        Self::of(entity.resource, Some(entity))
    }
}

impl<'a> Stage<'a> {
    /// What a test case would be the better for: entities to refer to, and neighbours.
    pub fn wants(&self, case: TestCase, rng: &mut Rng) -> Vec<Want<'a>> {
        let references = self
            .unmet_references(case.operation, None, rng)
            .into_iter()
            .map(|resource| Want::of(resource, self.entity));
        references.chain(self.agenda.variation(case).company(self, case)).collect()
    }

    /// Another like this one, while it has fewer siblings than `count`.
    pub fn sibling_wanted(&self, entity: &'a Entity, count: usize) -> Option<Want<'a>> {
        let has_room =
            self.inventory.entities.iter().filter(|it| it.resource == entity.resource).count() < MOST_COMPANY;
        (entity.is_ours() && has_room && self.siblings(entity).count() < count).then_some(Want::beside(entity))
    }

    /// The same, if an operation lists the entity.
    pub fn list_wanted(&self, index: usize, is_long: bool) -> Option<Want<'a>> {
        let role = self.api.operation(index).1;
        let entity = self.entity.filter(|it| role.effect == Effect::Read && role.collection == Some(it.resource))?;
        // Filters and orders differ on entities with other values, and with none.
        let styles = [DataStyle::Minimal, DataStyle::Full, DataStyle::Full];
        Some(Want {
            style: styles.get(self.siblings(entity).count()).copied(),
            ..self.sibling_wanted(entity, if is_long { styles.len() } else { 1 })?
        })
    }

    /// One like this entity, if any, that was given all of its fields, and all that they can refer to.
    pub fn fullest(&self, entity: &'a Entity) -> Option<&'a Entity> {
        let fields = self.api.body_fields(*self.agenda.makers.get(&entity.resource)?);
        let is_full = |it: &&Entity| fields.iter().all(|name| it.history.sent.contains_key(name));
        self.siblings(entity).chain([entity]).find(is_full)
    }

    /// The steps that make an entity, or else what that takes.
    pub fn making(&self, want: Want<'a>, depth: usize, rng: &mut Rng) -> Option<Trace> {
        let (Want { resource, near, .. }, first) = (want, |resource| Want { resource, style: None, ..want });
        let (Some(&index), ..4) = (self.agenda.makers.get(&resource), depth) else { return None };
        if let Some(step) = self
            .unmet_references(index, want.actor, rng)
            .into_iter()
            .find_map(|it| self.making(first(it), depth + 1, rng))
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
        let is_theirs = |binding: &Binding| {
            let holder = self.inventory.aimed_at(self.api.operation(index).1, &Arc::new(binding.args.clone()));
            want.actor.is_none() || holder.is_none_or(|it| it.history.owner.as_deref() == want.actor)
        };
        let Some(binding) =
            nearby.or_else(|| self.api.bindings(index, self.inventory).into_iter().filter(is_theirs).find(is_new))
        else {
            let mut needs = self.api.operation(index).1.needs.iter().rev().filter(|need| need.resource != resource);
            return self.making(first(needs.next()?.resource), depth + 1, rng);
        };
        let known = match want.style {
            Some(DataStyle::Minimal) => self.least(index, &binding, rng),
            Some(style) => self.api.draw(index, &binding, style, rng),
            None => self.known_input(index, rng)?,
        };
        // Neighbours that are all alike would hide a write that goes to the wrong one.
        let drawn = self.api.draw(index, &binding, DataStyle::Full, rng);
        let input = self.with_fields(index, known, |fields| {
            let drawn = unwrapped(&drawn.body, self.api.envelope(index));
            let is_choice =
                |value: &Json| value.as_str().is_some_and(|it| it.chars().all(|it| it.is_alphabetic() || it == '_'));
            for (name, value) in fields.iter_mut().filter(|(_, value)| is_choice(value)) {
                if let Some(other) = drawn.get(name)
                    && rng.random()
                {
                    value.clone_from(other);
                }
            }
        });
        let actor = want.actor.or(near.and_then(|it| it.history.owner.as_deref())).or(self
            .agenda
            .successes
            .get(&index)?
            .actor());
        let step = self.api.step_with(index, &binding, actor, input, self.inventory, rng);
        Some(self.prelude(index, actor, rng).into_iter().chain([step]).collect())
    }

    /// What an operation has needed before it, with this actor in the place of the one who called it then.
    pub fn prelude(&self, index: usize, actor: Option<&str>, rng: &mut Rng) -> Trace {
        let (mut steps, former) = match self.agenda.preludes.get(&index) {
            Some(prelude) if self.agenda.refused.contains(&index) => prelude.clone(),
            _ => Default::default(),
        };
        for (step, place) in steps.iter_mut().zip(self.inventory.entities.len() + 1..) {
            let actor = if step.actor() == former.as_deref() { actor } else { None };
            let args = Arc::make_mut(&mut step.args);
            args.extend(actor.map(|actor| (ACTOR.to_owned(), actor.into())));
            if let Some(Json::String(name)) =
                args.get_mut(NEW).filter(|name| self.inventory.named(&id_text(name)).is_some())
            {
                *name = format!("{}{place}", name.trim_end_matches(|it: char| it.is_ascii_digit()));
            }
        }
        for earlier in self.forerunners(index) {
            let any = || self.api.bindings(earlier, self.inventory).into_iter().find(|it| it.ids == Ids::Live);
            let mut binding =
                self.entity.and_then(|it| self.api.binding_to(earlier, self.inventory, Some(it))).or_else(any);
            // The step that follows may give this name to what it makes.
            binding
                .iter_mut()
                .filter_map(|it| it.args.get_mut(NEW))
                .for_each(|name| *name = format!("{}0", id_text(name)).into());
            steps.extend(binding.map(|it| self.api.step(earlier, &it, actor, DataStyle::Minimal, self.inventory, rng)));
        }
        steps
    }

    /// With no entity, one who has succeeded is the likeliest to do so again.
    pub fn usual_actor(&self, index: usize) -> Option<&'a str> {
        match (self.agenda.deputies.get(&index), self.entity, self.agenda.successes.get(&index)) {
            (Some(deputy), ..) => deputy.as_deref(),
            (None, None, Some(success)) => success.actor(),
            _ => self.owner_or(index, 0),
        }
    }

    /// A read of the entity by its owner.
    pub fn reading(&self, rng: &mut Rng) -> Option<Step> {
        let read = self.api.resources.all[self.entity?.resource].read.filter(|it| self.api.offered.contains(it))?;
        let binding = self.api.binding_to(read, self.inventory, self.entity)?;
        Some(self.api.step(read, &binding, self.owner_or(read, 0), DataStyle::Minimal, self.inventory, rng))
    }

    /// The delete of any entity, by its owner.
    pub fn deleting(&self, entity: &Entity, rng: &mut Rng) -> Option<Step> {
        let delete = self.api.delete_of(entity.resource)?;
        let binding = self.api.binding_to(delete, self.inventory, Some(entity))?;
        Some(self.api.step(delete, &binding, entity.history.owner.as_deref(), DataStyle::Minimal, self.inventory, rng))
    }

    /// A list is aimed at what holds the entity.
    pub fn binding(&self, index: usize) -> Option<Binding> {
        let outwards = self.entity.into_iter().flat_map(|it| self.inventory.lineage(it)).map(Some).chain([None]);
        { outwards }.find_map(|entity| self.api.binding_to(index, self.inventory, entity))
    }

    /// The entity's owner, or else the actor at this place.
    pub fn owner_or(&self, index: usize, place: usize) -> Option<&'a str> {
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

    /// The field that a test case has chosen, and the entity that the stage's entity now refers to by it.
    pub fn referred_by(&self, case: TestCase) -> Option<(&'a String, &'a Entity)> {
        let name = self.api.body_fields(case.operation).get(case.choice)?;
        let (_, other) = self.entity?.history.references.iter().rfind(|(field, _)| field == name)?;
        Some((name, self.inventory.named(other)?))
    }

    /// The resources that an operation's fields may refer to, and of which the trace has none, or none of this owner.
    fn unmet_references(&self, index: usize, owner: Option<&str>, rng: &mut Rng) -> Vec<usize> {
        let operation = self.api.operation(index).0;
        let (all, input) = (&self.api.resources.all, self.api.document.generate(operation, DataStyle::Full, rng));
        let takes = &self.api.usage(index).takes;
        let is_usable =
            |it: &Entity| it.is_alive && owner.is_none_or(|owner| it.history.owner.as_deref() == Some(owner));
        let is_met =
            |noun: &str| self.inventory.entities.iter().any(|it| is_usable(it) && all[it.resource].noun == noun);
        let nouns = self.api.named_references(index, takes, &input).into_iter();
        let makeable = |noun| self.agenda.makers.keys().copied().find(|resource| all[*resource].noun == noun);
        let further =
            self.forerunners(index).into_iter().flat_map(|it| self.api.sources(it, &self.api.usage(it).takes));
        let unmet = takes.values().flatten().cloned().chain(further).filter(|it| {
            !self.api.is_supplied(it, self.inventory)
                || self.api.resource_of(it).is_some_and(|it| !is_met(&all[it].noun))
        });
        nouns
            .filter(|noun| !is_met(noun))
            .filter_map(makeable)
            .chain(unmet.filter_map(|it| self.api.resource_of(&it)))
            .collect()
    }

    /// The operations that have to go before one: those whose answers it takes, and the one that it follows.
    fn forerunners(&self, index: usize) -> Vec<usize> {
        let usage = self.api.usage(index);
        let answering = usage.takes.values().flatten().filter_map(|source| match source {
            Source::Answer { operation, .. } => self.api.place(operation),
            Source::Entity { .. } => None,
        });
        answering.chain(usage.follows).unique().filter(|it| self.api.offered.contains(it)).collect()
    }
}
