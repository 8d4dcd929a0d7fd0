//! Makes up steps of the document's operations for the search.

use std::sync::Arc;

use indexmap::IndexSet;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{RngExt, SeedableRng};

use crate::api::{ALLOWING, ApiMap, DataStyle, Effect, Ids, Inventory, id_text, pointer_of, put, scalars};
use crate::drivers::generator::{Candidates, Generator};
use crate::openapi::pointer_name;
use crate::trace::{ACTOR, CountsByAction, Json, NEW, Rng, Step, Trace};

/// The reads around a checked step cost about ten requests.
const CHECKED_ONE_IN: u32 = 16;

impl Generator for ApiMap {
    fn actions(&self) -> Vec<&Arc<str>> {
        self.offered.iter().map(|index| &self.operation(*index).0.name).collect()
    }

    fn optional_values(&self, step: &Step) -> Vec<(String, Json)> {
        const MOST_VALUES: usize = 50;
        let Some((index, input)) = self.place(&step.action).zip(step.input.as_deref()) else { return Vec::new() };
        let (operation, request) = (self.operation(index).0, input.to_json());
        let (rules, least) = (operation.violations(input), self.least_input(index).unwrap_or_default().to_json());
        let references = Vec::from_iter(step.args.keys().filter_map(|it| pointer_of(it)));
        let is_optional = |pointer: &String| {
            let mut without = input.clone();
            put(&mut without, pointer, None);
            !pointer.starts_with("/path/")
                && least.pointer(pointer).is_none()
                && !references.iter().any(|it| pointer.starts_with(it))
                && operation.violations(&without).is_subset(&rules)
        };
        let name = |pointer: &str| pointer.rsplit('/').find(|it| it.parse::<usize>().is_err()).map(pointer_name);
        let values = scalars(&request, 1).into_iter().take(MOST_VALUES).filter(|(pointer, _)| is_optional(pointer));
        values.filter_map(|(pointer, value)| Some((name(&pointer)?, value.clone()))).collect()
    }

    fn unknown_id(&self, step: &Step) -> Option<&str> {
        let (operation, role) = self.operation(self.place(&step.action)?);
        let is_made_up = |param: &&String| !step.args.contains_key(*param) && !self.is_given(operation, param);
        let placeholder = format!("{{{}}}", role.needs.last().map(|need| role.param(need)).filter(is_made_up)?);
        Some(&operation.path[..operation.path.find(&placeholder)? + placeholder.len()])
    }

    fn objection(&self, step: &Step) -> Option<String> {
        let action = &step.action;
        match (&step.input, self.place(action)) {
            (None, _) => Some(format!("the action {action} is gone")),
            (_, None) => Some(format!("the operation {action} is gone")),
            (_, Some(index)) if let Some(hold) = self.hold(index) => {
                Some(format!("{action} is held back, as it {hold}: {ALLOWING}"))
            }
            _ => {
                let actor = step.args.get(ACTOR).map(id_text).filter(|actor| !self.config.actors.contains_key(actor));
                actor.map(|actor| format!("the actor {actor} is gone"))
            }
        }
    }

    fn random(&self, inventory: &Inventory, rng: &mut Rng) -> Step {
        loop {
            let index = self.offered[rng.random_range(0..self.offered.len())];
            let (bindings, actors) = (self.bindings(index, inventory), self.actors(index));
            let (Some(binding), Some(actor)) = (bindings.choose(rng), actors.choose(rng)) else { continue };
            let is_crowded = binding.args.contains_key(NEW) && inventory.entities.len() > 12;
            // Deleting as often as making would keep every trace shallow.
            let role = &self.resources.roles[index];
            let odds = match (role.effect, role.needs.is_empty()) {
                _ if binding.ids != Ids::Live || is_crowded || self.is_hopeless(index) => 12,
                (Effect::Delete, true) => 12,
                (Effect::Delete, false) => 3,
                (_, true) => 2,
                (_, false) => 1,
            };
            if rng.random_ratio(1, odds) {
                let style = match rng.random_range(0..10_usize) {
                    0..4 => DataStyle::Minimal,
                    4..8 => DataStyle::Typical,
                    8 => DataStyle::Boundary,
                    _ => DataStyle::Invalid,
                };
                let actor = actor.filter(|_| !self.document.operations[index].is_secured || !rng.random_ratio(1, 30));
                let check = self.checks_laws && rng.random_ratio(1, CHECKED_ONE_IN);
                return Step { check, ..self.step(index, binding, actor, style, inventory, rng) };
            }
        }
    }

    /// The step with fresh data, or with one of its entities changed for the one before.
    fn with_other_argument(&self, step: &Step, rng: &mut Rng) -> Option<Step> {
        let earlier = |(arg, name): (&String, &Json)| {
            let (noun, number) = name.as_str()?.split_at_checked(name.as_str()?.len().checked_sub(1)?)?;
            Some((arg.clone(), format!("{noun}{}", number.parse::<u8>().ok().filter(|number| *number > 1)? - 1)))
        };
        let mut args = (*step.args).clone();
        match step
            .args
            .iter()
            .filter(|(arg, _)| !arg.starts_with('@'))
            .filter_map(earlier)
            .choose(rng)
            .filter(|_| rng.random())
        {
            Some((arg, name)) => drop(args.insert(arg, name.into())),
            None => return self.with_data(step, DataStyle::Typical, rng),
        }
        Some(Step { args: Arc::new(args), ..step.clone() })
    }

    fn with_other_actor(&self, step: &Step, rng: &mut Rng) -> Option<Step> {
        let others = self
            .actors(self.place(&step.action)?)
            .into_iter()
            .flatten()
            .filter(|actor| step.args.get(ACTOR).is_some_and(|own| own != actor));
        let mut args = (*step.args).clone();
        args.insert(ACTOR.to_owned(), others.choose(rng)?.into());
        Some(Step { args: Arc::new(args), ..step.clone() })
    }

    fn candidates(&self, depth: f64, counts: &CountsByAction, inventory: &Inventory, rng: &mut Rng) -> Candidates {
        let mut all = Candidates::default();
        for &index in self.offered.iter() {
            let (operation, role) = self.operation(index);
            let counts = counts.get(&*operation.name).cloned().unwrap_or_default();
            let actors = self.actors(index);
            for binding in self.bindings(index, inventory) {
                let limits = &self.config.explore.depth_limits;
                let deepest = match role.effect {
                    Effect::Update if role.is_item && binding.args.contains_key(NEW) => limits.create,
                    Effect::Create => limits.create,
                    Effect::Read => limits.read,
                    Effect::Update => limits.update,
                    Effect::Delete => limits.delete,
                };
                // An entity that takes several steps to make must still get to be deleted once.
                let candidates =
                    if depth >= deepest as f64 && counts.ok > 0 { &mut all.too_deep } else { &mut all.within_limits };
                let step = |actor, style, rng: &mut Rng| self.step(index, &binding, actor, style, inventory, rng);
                if binding.ids != Ids::Live {
                    let is_due = depth == 0.0 || rng.random_ratio(1, if binding.ids == Ids::Deleted { 2 } else { 20 });
                    candidates.extend(is_due.then(|| vec![step(actors[0], DataStyle::Minimal, rng)]));
                    continue;
                }
                let styles: &[DataStyle] = match counts.ok {
                    0 if self.is_hopeless(index) => &[DataStyle::Typical],
                    0 => &[DataStyle::Minimal, DataStyle::Typical, DataStyle::Typical, DataStyle::Typical],
                    _ if rng.random() => &[DataStyle::Typical, DataStyle::Minimal],
                    _ => &[DataStyle::Minimal, DataStyle::Typical],
                };
                candidates
                    .extend(actors.iter().map(|actor| styles.iter().map(|style| step(*actor, *style, rng)).collect()));
                let oddities =
                    [(actors[0], DataStyle::Boundary), (actors[0], DataStyle::Invalid), (None, DataStyle::Minimal)];
                for (actor, style) in
                    oddities.into_iter().take(if operation.is_secured && actors[0].is_some() { 3 } else { 2 })
                {
                    let is_due = counts.ok < 3 || rng.random_ratio(1, 12);
                    candidates.extend(is_due.then(|| vec![step(actor, style, rng)]));
                }
            }
        }
        all
    }

    fn variants_of_writes(&self, inventory: &Inventory, rng: &mut Rng) -> IndexSet<Step> {
        const DRAWS: usize = 12;
        let mut steps = IndexSet::new();
        for index in self.offered.iter().copied().filter(|index| self.operation(*index).1.effect != Effect::Read) {
            for binding in self.bindings(index, inventory).iter().filter(|binding| binding.ids == Ids::Live) {
                for actor in self.actors(index) {
                    steps.extend(
                        (0..DRAWS).map(|_| self.step(index, binding, actor, DataStyle::Typical, inventory, rng)),
                    );
                }
            }
        }
        steps
    }

    fn reads(&self, actor: Option<&str>, inventory: &Inventory) -> Trace {
        let (mut reads, mut rng) = (Trace::new(), Rng::seed_from_u64(0));
        for index in self.offered.iter().copied().filter(|it| self.operation(*it).0.method == "GET") {
            let live = self.bindings(index, inventory).into_iter().filter(|it| it.ids == Ids::Live);
            reads.extend(live.map(|it| self.step(index, &it, actor, DataStyle::Minimal, inventory, &mut rng)));
        }
        reads
    }
}
