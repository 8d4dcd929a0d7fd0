//! The traces by which a survey asks what a search would leave to chance, once an entity has been made.

use std::sync::Arc;

use itertools::Itertools;
use rand::SeedableRng;

use super::survey::Surveyor;
use crate::api::{ApiMap, DataStyle, Effect, pointer_to_fields, put, unwrapped};
use crate::openapi::{entries, pointer_step};
use crate::trace::{ACTOR, Fields, Input, Json, NEW, Rng, Step, Trace};

/// The name of the entity that is made with another's name.
const TWIN: &str = "twin";

/// A list in a body that may hold the keys of entities, as `names` does in `POST /gates/take`.
pub struct KeyList {
    pub field: String,
    pub resource: usize,
    example: Json,
}

impl KeyList {
    pub fn argument(&self) -> String {
        format!("body.{}", self.field)
    }
}

impl ApiMap {
    /// For a write below a collection that names no entity in its path.
    pub fn key_list(&self, index: usize) -> Option<KeyList> {
        let (operation, role) = self.operation(index);
        if role.effect == Effect::Read || !role.path_params.is_empty() {
            return None;
        }
        let (collection, _) = operation.path.trim_end_matches('/').rsplit_once('/')?;
        let is_within = |path: &str| path.rsplit_once('/').is_some_and(|(own, _)| own == collection);
        let resource = self.resources.all.iter().position(|it| !it.is_part && is_within(&it.path))?;
        let full = self.document.generate(operation, DataStyle::Full, &mut Rng::seed_from_u64(0));
        let (field, keys) = entries(&full.body).find(|(name, it)| it.is_array() && self.field(name).is_identifying)?;
        let example = keys.get(0).cloned().unwrap_or("a".into());
        (!example.is_object()).then(|| KeyList { field: field.clone(), resource, example })
    }

    /// The input with one key in its list, and 1 for each amount, which is the surest way to meet a limit.
    pub fn with_one_key(&self, index: usize, list: &KeyList, mut input: Input) -> Input {
        put(&mut input, &format!("/body/{}", pointer_step(&list.field)), Some([list.example.clone()].into()));
        self.with_numbers(index, input, 1, |_| true)
    }

    /// A create with limits that a few requests reach, if some list takes from what it makes.
    pub fn with_low_limits(&self, index: usize, input: Input) -> Input {
        let mut lists = self.offered.iter().filter_map(|other| self.key_list(*other));
        let is_taken_from = lists.any(|list| self.operation(index).1.makes(list.resource));
        self.with_numbers(index, input, 2, |name| is_taken_from && self.field(name).is_limit)
    }

    /// Sets the chosen numbers of a body, where the schema allows it.
    fn with_numbers(&self, index: usize, mut input: Input, number: u64, is_chosen: impl Fn(&str) -> bool) -> Input {
        for (name, _) in entries(&input.body.clone()).filter(|(name, value)| value.is_u64() && is_chosen(name)) {
            let mut changed = input.clone();
            changed.body[name] = number.into();
            if self.operation(index).0.violations(&changed).is_empty() {
                input = changed;
            }
        }
        input
    }

    /// The field of a create that is the likeliest to be unique.
    pub fn naming_field(&self, index: usize, input: &Input) -> Option<String> {
        let fields = unwrapped(&input.body, self.noun(index));
        let is_own = |name: &str| !self.is_reference(name) && !self.field(name).is_id;
        let texts = fields.iter().filter(|(name, value)| value.is_string() && is_own(name));
        let roles = texts.map(|(name, _)| (name, self.field(name)));
        let (name, _) = roles
            .filter(|(_, role)| role.is_identifying || role.text_rank == Some(0))
            .min_by_key(|(_, role)| !role.is_identifying)?;
        Some(name.clone())
    }
}

pub fn is_twin(step: &Step) -> bool {
    step.args.get(NEW).is_some_and(|name| name == TWIN)
}

impl Surveyor<'_> {
    /// A step of each operation on what a step makes, the deletes last. No other trace may have such an entity.
    pub(super) fn uses_of_new(&self, index: usize, step: &Step) -> Trace {
        let (maker, mut steps) = (self.api.operation(index).1, Trace::new());
        let is_delete = |other: &usize| self.api.operation(*other).1.effect == Effect::Delete;
        for other in self.api.offered.iter().copied().sorted_by_key(is_delete) {
            let (operation, role) = self.api.operation(other);
            let argument = match role.needs.last() {
                Some(need) => role.path_params.last().filter(|_| maker.makes(need.resource)).cloned(),
                None => self.api.key_list(other).filter(|it| maker.makes(it.resource)).map(|it| it.argument()),
            };
            let Some((argument, new)) = argument.zip(step.args.get(NEW)) else { continue };
            let actor = step.args.get(ACTOR).map(|actor| (ACTOR.to_owned(), actor.clone()));
            let args = Fields::from_iter(actor.into_iter().chain([(argument, new.clone())]));
            let step = Step::new(operation.name.clone(), Arc::new(args));
            steps.push(Step { input: Some(Arc::new(self.plainest(other, &step))), ..step });
        }
        steps
    }

    /// A create that has the name of the one before it, and other texts. With no reset, no name is sent twice.
    pub(super) fn twin_of(&self, index: usize, step: &Step, input: &Input) -> Option<Step> {
        let field = self.api.naming_field(index, input).filter(|_| self.api.config.target.reset.wipes())?;
        let pointer = format!("{}/{}", pointer_to_fields(&input.body, self.api.noun(index)), pointer_step(&field));
        let (mut twin, mut args) = (self.api.with_new_text(index, input, 1), (*step.args).clone());
        *twin.body.pointer_mut(&pointer)? = input.body.pointer(&pointer)?.clone();
        args.insert(NEW.to_owned(), TWIN.into());
        Some(Step { input: Some(Arc::new(twin)), args: Arc::new(args), ..step.clone() })
    }
}
