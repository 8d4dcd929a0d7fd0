//! The test cases with one odd value. They are many and cheap, so they have a queue and traces of their own.

use crate::api::{ApiMap, DataStyle, Effect, Ids, Oddity, pointer_of, put};
use crate::laws::cases::{Condition, Site, Stage, Steps, TestCase, Variation};
use crate::trace::{Input, NEW, Rng, Step, Trace, hash_of};
use base::text::clip;
use foldhash::HashMap;
use indexmap::IndexMap;
use itertools::Itertools;
use rand::seq::SliceRandom;
use std::collections::HashSet;
use std::sync::Arc;

/// How many operations are asked to show an odd value that was accepted.
const MOST_READERS: usize = 8;

#[derive(Default)]
pub struct Oddities {
    /// By operation, from when it first succeeds.
    queues: IndexMap<usize, Queue>,
    /// How many operations have each oddity in their queues, by the noun that they are about.
    queued: HashMap<u64, u8>,
    /// Those that have been read back.
    read: HashSet<u64>,
    /// How often all have been tried.
    pub passes: u32,
}

struct Queue {
    /// One in which the operation has succeeded.
    condition: Condition,
    all: Vec<Oddity>,
    taken: usize,
}

impl Queue {
    fn tier(&self) -> Option<u8> {
        Some(self.all.get(self.taken)?.tier)
    }
}

impl Oddities {
    pub fn note_success(&mut self, api: &ApiMap, operation: usize, condition: Condition, rng: &mut Rng) {
        match (self.queues.get_mut(&operation), condition) {
            // A filter does its work only on a list with something in it.
            (Some(queue), Condition::Alive(..)) if !matches!(queue.condition, Condition::Alive(..)) => {
                queue.condition = condition
            }
            (Some(_), _) | (_, Condition::Gone(_) | Condition::Written(..)) => {}
            (None, _) => self.fill(api, operation, condition, rng),
        }
    }

    /// What another operation has too is often checked by the same code, and so comes later.
    fn fill(&mut self, api: &ApiMap, operation: usize, condition: Condition, rng: &mut Rng) {
        let mut all = api.oddities(operation, rng);
        for oddity in all.iter_mut().filter(|it| !it.is_sound) {
            let count = self.queued.entry(hash_of((api.noun(operation), oddity.likeness()))).or_default();
            oddity.tier += *count;
            *count = (*count + 1).min(2);
        }
        all.shuffle(rng);
        all.sort_by_key(|it| it.tier);
        self.queues.insert(operation, Queue { condition, all, taken: 0 });
    }

    /// The operation whose turn it is, its condition and its tier. When all have been tried, it begins again.
    pub fn next(&mut self, api: &ApiMap, rng: &mut Rng) -> Option<(usize, Condition, u8)> {
        if !self.queues.is_empty() && self.is_spent() {
            self.passes += 1;
            self.queued.clear();
            for (operation, queue) in std::mem::take(&mut self.queues) {
                self.fill(api, operation, queue.condition, rng);
            }
        }
        self.open().min_by_key(|(operation, _, tier)| (*tier, self.queues[operation].taken))
    }

    pub fn is_spent(&self) -> bool {
        self.open().next().is_none()
    }

    pub fn open(&self) -> impl Iterator<Item = (usize, Condition, u8)> {
        self.queues.iter().filter_map(|(operation, queue)| Some((*operation, queue.condition, queue.tier()?)))
    }

    /// Gives its place, which is a test case's choice.
    pub fn take(&mut self, operation: usize) -> usize {
        self.queues[&operation].taken += 1;
        self.queues[&operation].taken - 1
    }

    /// For an operation whose condition cannot be reached any more. Its next success opens it again.
    pub fn close(&mut self, operation: usize) {
        self.queues.shift_remove(&operation);
    }

    pub fn of(&self, case: TestCase) -> Option<&Oddity> {
        self.queues.get(&case.operation)?.all.get(case.choice)
    }

    /// The field to read back after a test case's success, unless that has been done for the same value.
    pub fn field_to_read(&mut self, api: &ApiMap, case: TestCase) -> Option<String> {
        let oddity = self.of(case).filter(|it| it.pointer.starts_with("/body/"))?;
        let (field, likeness) = (oddity.field(), hash_of((api.noun(case.operation), oddity.likeness(), self.passes)));
        self.read.insert(likeness).then_some(field)
    }
}

pub struct Odd;

impl Variation for Odd {
    fn cases(&self, _: &Site, _: &mut Rng) -> Vec<usize> {
        Vec::new()
    }

    fn steps(&self, stage: &Stage, case: TestCase, rng: &mut Rng) -> Option<Steps> {
        let (api, index, oddity) = (stage.api, case.operation, stage.agenda.oddities.of(case)?);
        let binding = match oddity.pointer.starts_with("/path/") {
            true => api
                .bindings(index, stage.inventory)
                .pop()
                .filter(|it| it.ids == Ids::Unknown || it.args.contains_key(NEW))?,
            false => stage.binding(index)?,
        };
        let mut base = stage.least(index, &binding, rng);
        // What an entity refers to may show it, or count it.
        if let Some(known) =
            stage.agenda.successes.get(&index).filter(|it| it.args.contains_key(NEW) && !oddity.is_sound)
        {
            for pointer in known.args.keys().filter(|it| it.starts_with("body.")).filter_map(|it| pointer_of(it)) {
                put(&mut base, &pointer, known.input.as_ref()?.to_json().pointer(&pointer).cloned());
            }
        }
        let grafted = oddity.grafted(&base);
        let mut step = api.step_with(index, &binding, self.actor(stage, case), grafted.clone(), stage.inventory, rng);
        Arc::make_mut(&mut step.args).retain(|argument, _| !oddity.clashes_with(argument));

        let ((operation, role), mut input) = (api.operation(index), oddity.applied(&grafted));
        if let Some(place) = oddity.pointer.strip_prefix('/')
            && !operation.allows(&input)
            && operation.allows(&grafted)
        {
            let value = oddity.value.as_ref().map_or("left out".to_owned(), |it| clip(&it.to_string(), 40));
            input.invalid = Some(format!("{}: {value}", place.replacen('/', " /", 1)));
        }
        // What is stored as the document allows has to obey the laws.
        step.check = api.checks_laws
            && (role.effect == Effect::Create || api.bulk(index).is_some())
            && input.invalid.is_none()
            && oddity.pointer.starts_with("/body/")
            && oddity.tier == 0;
        Some(Step { input: Some(Arc::new(input)), ..step }.into())
    }
}

impl Stage<'_> {
    /// Every read that may show the entity: its own, its lists, also sorted by a field, and those of what it belongs to.
    pub fn readers(&self, field: &str, rng: &mut Rng) -> Trace {
        let (api, inventory) = (self.api, self.inventory);
        let Some(entity) = self.entity else { return Trace::new() };
        let referents = entity.history.references.iter().filter_map(|(_, name)| inventory.named(name));
        let is_read = |it: &usize| api.operation(*it).1.is_read() && self.agenda.has_worked(*it);
        let aimed_at = |other| {
            let reads = api.operations_near(Some(other)).into_iter().filter(is_read);
            reads.filter_map(move |it| Some((it, api.binding_to(it, inventory, Some(other))?)))
        };
        let lists = &api.resources.all[entity.resource].lists;
        let listing = api
            .offered
            .iter()
            .copied()
            .filter(|it| lists.contains(it) && is_read(it))
            .filter_map(|it| Some((it, self.binding(it)?)));
        let around = inventory
            .lineage(entity)
            .skip(1)
            .chain(referents)
            .flat_map(aimed_at)
            .filter(|(it, _)| !api.operation(*it).1.is_item);

        let mut steps = Trace::new();
        for (index, binding) in
            aimed_at(entity).chain(listing).chain(around).unique_by(|(it, _)| *it).take(MOST_READERS)
        {
            let plain = api.draw(index, &binding, DataStyle::Minimal, rng);
            let options = api.list_options(index).iter();
            let by_field =
                options.filter_map(|it| Some(it.set(&plain, it.value_that_reads(field, rng).map(Some)?))).collect_vec();
            for input in [plain].into_iter().chain(by_field.into_iter().take(3)) {
                steps.push(api.step_with(
                    index,
                    &binding,
                    self.owner_or(index, 0),
                    Input { odd: true, ..input },
                    inventory,
                    rng,
                ));
            }
        }
        steps
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::books::{findings, is_found};

    #[test]
    fn a_crash_on_another_accept_type_is_found() {
        is_found("error_response", "html");
    }

    #[test]
    fn a_crash_on_an_undeclared_method_is_found() {
        is_found("error_response", "any-method");
    }

    #[test]
    fn a_stored_date_that_breaks_another_read_is_found() {
        is_found("error_response", "year-9999");
    }

    #[test]
    fn a_time_with_no_zone_is_found() {
        assert_eq!(findings("naive-time", 12_000), ["schema_mismatch", "own_value"]);
    }

    #[test]
    fn a_correct_service_gets_no_finding() {
        assert_eq!(crate::testing::books::findings("", 10_000), [""; 0]);
    }
}
