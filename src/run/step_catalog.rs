//! The steps that can be chosen.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;
use itertools::Itertools;
use rand::RngExt;
use rand::seq::IteratorRandom;

use crate::api::{Inventory, id_text};
use crate::config::Config;
use crate::drivers::{ALLOWING, ApiMap};
use crate::trace::{ACTOR, Args, Rng, Step};

pub struct Catalog {
    /// In the order of the model's choices.
    steps: Vec<Step>,
    places: HashMap<(Arc<str>, Args), usize>,
    actions: IndexMap<Arc<str>, Entry>,
    /// Set when the document's operations are actions too.
    api: Option<Arc<ApiMap>>,
    actors: Vec<String>,
}

struct Entry {
    steps: Range<usize>,
    /// The parameters that choose the actor.
    actor_params: BTreeSet<String>,
}

impl Catalog {
    pub fn new(config: &Config, steps: Vec<Step>, api: Option<Arc<ApiMap>>) -> Self {
        let mut actions = IndexMap::new();
        for (index, step) in steps.iter().enumerate() {
            let actor = config.actions[&step.action].request.actor.as_ref();
            let fresh =
                || Entry { steps: index..index, actor_params: actor.map(|actor| actor.names()).unwrap_or_default() };
            actions.entry(step.action.clone()).or_insert_with(fresh).steps.end = index + 1;
        }
        let places =
            steps.iter().enumerate().map(|(index, step)| ((step.action.clone(), step.args.clone()), index)).collect();
        Self { steps, places, actions, api, actors: config.actors.keys().cloned().collect() }
    }

    pub fn actions(&self) -> impl Iterator<Item = &Arc<str>> {
        let api = self.api.iter().flat_map(|it| it.offered.iter().map(|index| &it.operation(*index).0.name));
        self.actions.keys().chain(api.filter(|name| !self.actions.contains_key(*name)))
    }

    pub fn configured(&self) -> &[Step] {
        &self.steps
    }

    pub fn api(&self) -> Option<&ApiMap> {
        self.api.as_deref()
    }

    pub fn place(&self, step: &Step) -> Option<usize> {
        self.places.get(&(step.action.clone(), step.args.clone())).copied()
    }

    /// Why a stored step no longer fits the config, if it does not.
    pub fn objection(&self, step: &Step) -> Option<String> {
        if step.input.is_some() {
            let actor = step.args.get(ACTOR).map(id_text).filter(|actor| !self.actors.contains(actor));
            return match self.api().and_then(|api| Some(api.hold(api.place(&step.action)?))) {
                Some(Some(hold)) => Some(format!("{} is held back, as it {hold}: {ALLOWING}", step.action)),
                Some(None) => actor.map(|actor| format!("the actor {actor} is gone")),
                None => Some(format!("the operation {} is gone", step.action)),
            };
        }
        match self.actions.contains_key(&step.action) {
            _ if step.is_restart() => None,
            true => self.place(step).is_none().then(|| format!("{step} has arguments that the config does not give")),
            false => Some(format!("the action {} is gone", step.action)),
        }
    }

    /// Every action is as likely as any other, however many arguments it takes.
    pub fn random(&self, inventory: &Inventory, rng: &mut Rng) -> Step {
        if let Some(api) =
            self.api().filter(|it| rng.random_range(0..self.actions.len() + it.offered.len()) >= self.actions.len())
        {
            return api.random(inventory, rng);
        }
        let entry = &self.actions[rng.random_range(0..self.actions.len())];
        self.steps[rng.random_range(entry.steps.clone())].clone()
    }

    /// The steps that differ from this one in one argument, each with that argument's name.
    pub fn neighbours<'a>(&'a self, step: &'a Step) -> impl Iterator<Item = (&'a String, &'a Step)> {
        let siblings = self.actions.get(&step.action).map_or(&[][..], |entry| &self.steps[entry.steps.clone()]);
        siblings.iter().filter_map(|other| {
            let changed = other.args.iter().filter(|(name, value)| step.args.get(*name) != Some(value));
            changed.exactly_one().ok().map(|(name, _)| (name, other))
        })
    }

    pub fn with_other_argument(&self, step: &Step, rng: &mut Rng) -> Option<Step> {
        if step.input.is_some() {
            return self.api()?.with_other_argument(step, rng);
        }
        self.neighbours(step).choose(rng).map(|(_, other)| other.clone())
    }

    pub fn with_other_actor(&self, step: &Step, rng: &mut Rng) -> Option<Step> {
        if step.input.is_some() {
            return self.api()?.with_other_actor(step, rng);
        }
        let params = &self.actions.get(&step.action)?.actor_params;
        self.neighbours(step).filter(|(name, _)| params.contains(*name)).choose(rng).map(|(_, other)| other.clone())
    }
}
