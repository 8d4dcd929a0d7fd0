//! The steps that can be chosen.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;
use itertools::Itertools;
use rand::RngExt;
use rand::seq::IteratorRandom;

use crate::api::Inventory;
use crate::config::Config;
use crate::drivers::Generator;
use crate::trace::schedule::TIMER;
use crate::trace::{Args, Rng, Step};

pub struct Catalog {
    /// In the order of the model's choices.
    steps: Vec<Step>,
    places: HashMap<(Arc<str>, Args), usize>,
    actions: IndexMap<Arc<str>, Entry>,
    /// Set where there are steps besides those.
    generator: Option<Arc<dyn Generator>>,
    /// How many actions it has.
    generated: usize,
    has_timers: bool,
    /// Empty where the target is no cluster.
    members: Arc<[Arc<str>]>,
}

struct Entry {
    steps: Range<usize>,
    /// The parameters that choose the actor.
    actor_params: BTreeSet<String>,
}

impl Catalog {
    pub fn new(config: &Config, steps: Vec<Step>, generator: Option<Arc<dyn Generator>>) -> Self {
        let mut actions = IndexMap::new();
        for (index, step) in steps.iter().enumerate() {
            let actor = config.actions.get(&step.action).and_then(|action| action.request.actor.as_ref());
            let fresh =
                || Entry { steps: index..index, actor_params: actor.map(|actor| actor.names()).unwrap_or_default() };
            actions.entry(step.action.clone()).or_insert_with(fresh).steps.end = index + 1;
        }
        let places =
            steps.iter().enumerate().map(|(index, step)| ((step.action.clone(), step.args.clone()), index)).collect();
        let generated = generator.as_ref().map_or(0, |it| it.actions().len());
        let members = config.cluster.as_ref().map(|it| it.names.clone()).unwrap_or_default();
        Self { steps, places, actions, generated, generator, has_timers: config.nodes.is_some(), members }
    }

    pub fn members(&self) -> &[Arc<str>] {
        &self.members
    }

    pub fn actions(&self) -> impl Iterator<Item = &Arc<str>> {
        let generated = self.generator.iter().flat_map(|generator| generator.actions());
        self.actions.keys().chain(generated.filter(|name| !self.actions.contains_key(*name)))
    }

    pub fn configured(&self) -> &[Step] {
        &self.steps
    }

    pub fn generator(&self) -> Option<&dyn Generator> {
        self.generator.as_deref()
    }

    fn is_listed(&self, step: &Step) -> bool {
        step.input.is_none() && self.actions.contains_key(&step.action)
    }

    pub fn place(&self, step: &Step) -> Option<usize> {
        self.places.get(&(step.action.clone(), step.args.clone())).copied()
    }

    /// Why a stored step no longer fits the config, if it does not.
    pub fn objection(&self, step: &Step) -> Option<String> {
        if let Some(name) = step.members().into_iter().find(|name| self.members.iter().all(|it| **it != **name)) {
            return Some(format!("there is no member {name}"));
        }
        match self.generator() {
            _ if step.is_fault() => None,
            // Which timers there are is up to the nodes.
            None if self.has_timers && step.action() == TIMER && step.args.contains_key("name") => self.objection(
                &Step::new(step.action.clone(), Args::default()).with_argument("node", step.node().unwrap_or_default()),
            ),
            _ if self.is_listed(step) => {
                self.place(step).is_none().then(|| format!("{step} has arguments that the config does not give"))
            }
            Some(generator) => generator.objection(step),
            None => Some(format!(
                "the {} {} is gone",
                if step.input.is_some() { "operation" } else { "action" },
                step.action
            )),
        }
    }

    /// Every action is as likely as any other, however many arguments it takes.
    pub fn random(&self, inventory: &Inventory, rng: &mut Rng) -> Step {
        if let Some(generator) = self.generator()
            && rng.random_range(0..self.actions.len() + self.generated) >= self.actions.len()
        {
            return generator.random(inventory, rng);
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
        if !self.is_listed(step) {
            return self.generator()?.with_other_argument(step, rng);
        }
        self.neighbours(step).choose(rng).map(|(_, other)| other.clone())
    }

    pub fn with_other_actor(&self, step: &Step, rng: &mut Rng) -> Option<Step> {
        if !self.is_listed(step) {
            return self.generator()?.with_other_actor(step, rng);
        }
        let params = &self.actions.get(&step.action)?.actor_params;
        self.neighbours(step).filter(|(name, _)| params.contains(*name)).choose(rng).map(|(_, other)| other.clone())
    }
}
