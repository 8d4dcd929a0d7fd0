//! The data of an operation's step: drawn from the document, and pointed at what the trace has made.

use std::cmp::Reverse;
use std::sync::Arc;

use itertools::Itertools;
use rand::RngExt;
use rand::seq::IteratorRandom;

use super::bindings::{Binding, Ids};
use crate::api::map::ApiMap;
use crate::api::names;
use crate::api::slots::slot_key;
use crate::api::spelling::plain;
use crate::api::{
    CURRENT, Candidate, DataStyle, Effect, Entity, Inventory, Takes, VERSION, pointer_to_fields, scalars,
};
use crate::openapi::pointer_step;
use crate::secrets::MASK;
use crate::trace::{ACTOR, Fields, Input, Json, NEW, Rng, Step, fresh};

/// How deep in a body a field may refer to an entity.
const DEEPEST_REFERENCE: usize = 3;

impl ApiMap {
    pub fn step(
        &self,
        index: usize,
        binding: &Binding,
        actor: Option<&str>,
        style: DataStyle,
        inventory: &Inventory,
        rng: &mut Rng,
    ) -> Step {
        let input = self.draw(index, binding, style, rng);
        let mut step = self.step_with(index, binding, actor, input, inventory, rng);
        // A made-up version is a test of its own.
        if style == DataStyle::Boundary && rng.random() {
            Arc::make_mut(&mut step.args).shift_remove(VERSION);
        }
        step
    }

    /// One that names no entity, since its data has the real ids.
    pub fn bare_step(&self, index: usize, actor: Option<&str>, input: Input) -> Step {
        let args = Fields::from_iter(actor.map(|actor| (ACTOR.to_owned(), actor.into())));
        Step { input: Some(Arc::new(input)), ..Step::new(self.operation(index).0.name.clone(), Arc::new(args)) }
    }

    pub fn draw(&self, index: usize, binding: &Binding, style: DataStyle, rng: &mut Rng) -> Input {
        let (operation, role) = self.operation(index);
        let mut input = self.generate(index, style, rng);
        // The real ids will replace a path that was broken on purpose.
        if input.invalid.as_ref().is_some_and(|how| how.contains("path")) && !binding.args.is_empty() {
            input = self.generate(index, DataStyle::Minimal, rng);
        }
        let is_change = role.effect != Effect::Read && binding.ids == Ids::Live && !binding.args.contains_key(NEW);
        if let Some(param) = operation.if_match()
            && is_change
            && !matches!(style, DataStyle::Boundary | DataStyle::Invalid)
            && (param.is_required || style != DataStyle::Minimal && rng.random())
        {
            // It stands until a response has given an ETag.
            input.headers.insert(param.name.clone(), "*".into());
        }
        input
    }

    /// Points the fields that are named for a resource at live entities, those nearest to the step's own first.
    pub fn step_with(
        &self,
        index: usize,
        binding: &Binding,
        actor: Option<&str>,
        input: Input,
        inventory: &Inventory,
        rng: &mut Rng,
    ) -> Step {
        let args = self.arguments(index, &self.usage(index).takes, binding, &input, inventory, actor, rng);
        Step { input: Some(Arc::new(input)), ..Step::new(self.operation(index).0.name.clone(), Arc::new(args)) }
    }

    /// Aimed at the latest live entities. `None` if the ownership rule leaves it nothing to aim at.
    pub fn step_of_candidate(
        &self,
        index: usize,
        candidate: &Candidate,
        inventory: &Inventory,
        rng: &mut Rng,
    ) -> Option<Step> {
        let Candidate { input, takes, actor, .. } = candidate;
        let bindings = self.bindings_among(index, takes, inventory, &|entity| entity.is_alive);
        let args =
            self.arguments(index, takes, bindings.first()?, input, inventory, *self.actors(index).get(*actor)?, rng);
        Some(Step {
            input: Some(Arc::new(input.clone())),
            ..Step::new(self.operation(index).0.name.clone(), Arc::new(args))
        })
    }

    #[expect(clippy::too_many_arguments)]
    fn arguments(
        &self,
        index: usize,
        takes: &Takes,
        binding: &Binding,
        input: &Input,
        inventory: &Inventory,
        actor: Option<&str>,
        rng: &mut Rng,
    ) -> Fields {
        let role = self.operation(index).1;
        let mut args = Fields::from_iter(actor.map(|actor| (ACTOR.to_owned(), actor.into())));
        args.extend(binding.args.clone());
        let aimed = inventory.aimed_at(role, &Arc::new(args.clone()));
        let around = Vec::from_iter(aimed.into_iter().flat_map(|it| inventory.lineage(it)).map(|it| &it.name));
        let nearness = |entity: &Entity| {
            let shared = inventory.lineage(entity).skip(1).filter(|it| around.contains(&&it.name)).count();
            (shared, entity.history.owner.as_deref() == actor)
        };
        for (arg, referent) in
            self.taken(takes, input, aimed, inventory, actor, rng).into_iter().filter(|_| binding.ids != Ids::Unknown)
        {
            args.entry(arg).or_insert(referent);
        }
        let named = self.references(index, input, binding.args.contains_key(NEW));
        // What was made later may belong to what was made before, and so is chosen first.
        let lateness =
            |noun: &str| Reverse(inventory.entities.iter().position(|it| self.resources.all[it.resource].noun == noun));
        for (arg, noun) in named
            .into_iter()
            .filter(|(arg, _)| !takes.contains_key(&slot_key(arg)))
            .sorted_by_key(|(_, noun)| lateness(noun))
        {
            let chosen = Vec::from_iter(args.values().filter_map(|name| inventory.named(name.as_str()?)));
            let nearness = |entity: &Entity| {
                (
                    nearness(entity),
                    chosen.iter().any(|it| it.resource != entity.resource && inventory.are_related(it, entity)),
                )
            };
            let entities =
                inventory.entities.iter().filter(|it| it.is_alive && self.resources.all[it.resource].noun == noun);
            let nearest = entities.clone().map(nearness).max().filter(|_| !rng.random_ratio(1, 12));
            let entity = entities.filter(|it| nearest.is_none_or(|nearest| nearness(it) == nearest)).choose(rng);
            entity.into_iter().for_each(|entity| _ = args.entry(&arg).or_insert(entity.name.clone().into()));
        }
        if aimed.is_some()
            && role.effect != Effect::Read
            && input.has_echo(&self.fields)
            && !binding.args.contains_key(NEW)
        {
            args.insert(VERSION.to_owned(), CURRENT.into());
        }
        args
    }

    /// Whether a slot gets an id for its name alone.
    pub fn would_refer(&self, index: usize, input: &Input, key: &str) -> bool {
        let role = self.operation(index).1;
        self.references(index, input, role.effect == Effect::Create).iter().any(|(arg, _)| slot_key(arg) == key)
    }

    /// The nouns that such slots ask for, unless the service has shown otherwise.
    pub fn named_references(&self, index: usize, takes: &Takes, input: &Input) -> Vec<&str> {
        let named = self.references(index, input, self.operation(index).1.effect == Effect::Create);
        named.into_iter().filter(|(arg, _)| !takes.contains_key(&slot_key(arg))).map(|(_, noun)| noun).collect()
    }

    /// The arguments that could name entities in an input, each with the noun that it asks for.
    pub fn references(&self, index: usize, input: &Input, is_create: bool) -> Vec<(String, &str)> {
        let (operation, role) = self.operation(index);
        let mut fields = Vec::from_iter(input.query.keys().map(|name| (format!("query.{name}"), name.as_str())));
        for (name, value) in input.body.as_object().into_iter().flatten() {
            // Null may stand for an object, which takes no id.
            let is_object = || self.list_options(index).iter().any(|it| it.name == *name && it.is_object());
            if !(value.is_object() || value.is_null() && is_object()) {
                fields.push((format!("body.{name}"), name));
            }
            nested(value, (&format!("body/{}", pointer_step(name)), name), 1, &mut fields);
        }
        if input.body.is_array() {
            nested(&input.body, ("body", ""), 1, &mut fields);
        }
        let made = role.collection.filter(|_| is_create).map(|made| self.resources.all[made].noun.as_str());
        let open = fields.into_iter().filter(|(_, name)| input.invalid.is_none() && !self.is_given(operation, name));
        // In what makes a team, `team_id` is its own, and `parent_team_id` another's.
        let is_other =
            |name: &str, noun: &str| Some(noun) != made || !plain(name).starts_with(noun) && self.field(name).holds_ids;
        open.filter_map(|(arg, name)| Some((arg, self.resources.noun_named(name).filter(|it| is_other(name, it))?)))
            .collect()
    }

    /// The step with new text in its body, so that it clashes with nothing that the same step has made before.
    pub fn freshened(&self, step: &Step, salt: u64) -> Option<Step> {
        let old = step.input.as_ref().filter(|input| input.invalid.is_none())?;
        let input = self.with_new_text(self.place(&step.action)?, old, salt);
        (input != **old).then(|| Step { input: Some(Arc::new(input)), ..step.clone() })
    }

    pub fn with_new_text(&self, index: usize, old: &Input, salt: u64) -> Input {
        let (operation, holder) = (self.operation(index).0, pointer_to_fields(&old.body, self.envelope(index)));
        let (mut input, rules) = (old.clone(), operation.violations(old));
        let is_example = |name: &str, value: &Json| {
            let examples = self
                .list_options(index)
                .iter()
                .filter(|it| it.name == name)
                .filter_map(|it| it.schema["examples"].as_array());
            !self.field(name).is_identifying
                && !names::NAMING.has(&plain(name))
                && examples.flatten().any(|it| it == value)
        };
        for (pointer, value) in scalars(&old.body, 3) {
            let (Some((outer, name)), Some(text)) = (pointer.rsplit_once('/'), value.as_str()) else { continue };
            let role = self.field(name);
            // A date, a number or an address would no longer be one.
            let is_free = !text.contains("://")
                && (role.is_identifying || outer == holder && !text.starts_with(|it: char| it.is_ascii_digit()));
            let is_kept = role.is_revision
                || is_example(name, value)
                || text.contains(MASK)
                || old.is_fixed(&format!("/body{pointer}"));
            let mut changed = input.clone();
            if is_free
                && !is_kept
                && let Some((slot, new)) = changed.body.pointer_mut(&pointer).zip(fresh(value, salt))
            {
                *slot = new;
                if operation.violations(&changed) == rules {
                    input = changed;
                }
            }
        }
        input
    }

    pub fn with_data(&self, step: &Step, style: DataStyle, rng: &mut Rng) -> Option<Step> {
        let input = self.generate(self.place(&step.action)?, style, rng);
        Some(Step { input: Some(Arc::new(input)), ..step.clone() })
    }

    /// They break the same rules as the step's own, or a finding would come to be about another request.
    pub fn simpler_inputs(&self, step: &Step) -> Vec<Input> {
        let Some((index, input)) = self.place(&step.action).zip(step.input.as_ref()) else { return Vec::new() };
        let operation = &self.document.operations[index];
        let rules = operation.violations(input);
        input.simpler().into_iter().filter(|simpler| operation.violations(simpler) == rules).collect()
    }
}

/// Adds the fields within a value, each with its pointer. A bare `id` goes by the name of what holds it.
fn nested<'a>(value: &'a Json, (pointer, holder): (&str, &'a str), depth: usize, found: &mut Vec<(String, &'a str)>) {
    match value {
        _ if depth > DEEPEST_REFERENCE => {}
        Json::Array(items) => {
            for (place, item) in items.iter().enumerate().filter(|(_, item)| item.is_object()) {
                nested(item, (&format!("{pointer}/{place}"), holder), depth, found);
            }
        }
        Json::Object(fields) => {
            for (name, inner) in fields {
                let pointer = format!("{pointer}/{}", pointer_step(name));
                nested(inner, (&pointer, name), depth + 1, found);
                found
                    .extend((!inner.is_object()).then(|| (pointer, if name == "id" { holder } else { name.as_str() })));
            }
        }
        _ => {}
    }
}
