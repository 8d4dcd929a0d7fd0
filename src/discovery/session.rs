//! Sends one candidate request, after whatever it needs, and notes what a success gives to others.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use rand::RngExt;

use super::solve::Search;
use crate::api::{Answered, ApiMap, Candidate, Effect, Entity, Inventory, Samples};
use crate::drivers::Record;
use crate::drivers::http::{AsHttp, Reply};
use crate::run::{Bench, Over};
use crate::trace::{Input, Json, NEW, Rng, Source, Step};

/// How many operations may stand behind one.
const LONGEST_CHAIN: usize = 6;
/// A longer trace would be dear to shrink.
const LONGEST_TRACE: usize = 40;

#[derive(Default)]
pub struct Notes {
    pub samples: Samples,
    /// By operation: the plainest request that succeeded, and then the fullest.
    pub working: BTreeMap<usize, Vec<Candidate>>,
    pub searches: HashMap<usize, Search>,
    /// By resource: the operation that makes one, or else finds one.
    pub suppliers: BTreeMap<usize, usize>,
    /// The references that a control has not refuted: an operation, a slot and a resource.
    pub borne_out: HashSet<(usize, String, usize)>,
    pub rounds: u32,
    /// In requests of the campaign.
    pub due_at: u64,
}

impl Notes {
    /// A resource in an operation's path that nothing gives an entity of.
    pub fn lack(&self, api: &ApiMap, index: usize) -> Option<usize> {
        let sources = api.sources(index, &api.usage(index).takes);
        let mut resources = sources.iter().filter_map(|source| api.resource_of(source));
        resources.rfind(|it| !self.suppliers.contains_key(it) && !api.operation(index).1.makes(*it))
    }
}

pub struct Session<'a> {
    pub api: &'a ApiMap,
    pub notes: &'a mut Notes,
    pub bench: &'a mut dyn Bench,
    pub rng: &'a mut Rng,
}

/// Whether a step did what it was asked, in its task too.
pub fn has_worked(record: &Record) -> bool {
    record.is_ok() && record.http().is_some_and(|call| !call.has_failed_later)
}

pub fn told(record: &Record) -> Option<&Arc<dyn Answered>> {
    record.http()?.told.as_ref()
}

impl Session<'_> {
    pub fn inventory(&self) -> &Inventory {
        &self.bench.run().inventory
    }

    pub fn name(&self, index: usize) -> String {
        self.api.operation(index).0.name.to_string()
    }

    pub fn path(&self, resource: usize) -> String {
        self.api.resources.all[resource].path.to_string()
    }

    /// `None` if it could not be sent.
    pub fn send(&mut self, index: usize, candidate: &Candidate) -> Result<Option<Record>, Over> {
        self.send_checking(index, candidate, false)
    }

    /// With the reads of the laws around it, if it `is_checked` and goes to one entity.
    pub fn send_checking(
        &mut self,
        index: usize,
        candidate: &Candidate,
        is_checked: bool,
    ) -> Result<Option<Record>, Over> {
        // What follows a success may take two more writes in the same trace.
        let (run, leaves_no_room) = (self.bench.run(), self.writes() + 3 > self.bench.depth().max(8));
        if run.is_over()
            || run.failures.iter().any(|it| it.law.is_some())
            || run.records.len() >= LONGEST_TRACE
            || leaves_no_room
        {
            self.bench.restart()?;
        }
        let (check, was_empty) = (
            is_checked && self.api.checks_laws && self.api.operation(index).1.is_item,
            self.bench.run().records.is_empty(),
        );
        let record = self.send_within(index, candidate, 0, check)?;
        if record.is_some() || was_empty || !self.is_too_deep() {
            return Ok(record);
        }
        self.bench.restart()?;
        self.send_within(index, candidate, 0, check)
    }

    /// An operation's success once more, with no reset in between.
    pub fn repeat(&mut self, index: usize) -> Result<Option<Record>, Over> {
        let again = self.notes.working[&index][0].clone();
        Ok(self.send_within(index, &again, 0, false)?.filter(has_worked))
    }

    fn writes(&self) -> usize {
        self.bench.run().records.iter().filter(|it| it.has_written()).count()
    }

    /// Refusals and reads lead to no other state, so they do not count.
    fn is_too_deep(&self) -> bool {
        self.writes() >= self.bench.depth()
    }

    fn send_within(
        &mut self,
        index: usize,
        candidate: &Candidate,
        depth: usize,
        check: bool,
    ) -> Result<Option<Record>, Over> {
        let api = self.api;
        self.supply_for(index, candidate, depth)?;
        let input = api.with_new_text(index, &candidate.input, self.rng.random());
        let step = api.step_of_candidate(
            index,
            &Candidate { input, ..candidate.clone() },
            &self.bench.run().inventory,
            self.rng,
        );
        let known = self.inventory().entities.len();
        let Some(step) = step.filter(|_| !self.bench.run().is_over() && !self.is_too_deep()) else { return Ok(None) };
        let record =
            if self.bench.step(Step { check, ..step })? { self.bench.run().records.last().cloned() } else { None };
        if let Some(record) = record.as_ref().filter(|it| has_worked(it)) {
            self.take_samples(index, record, known);
        }
        Ok(record)
    }

    /// Sends what has to go before a candidate.
    pub fn supply_for(&mut self, index: usize, candidate: &Candidate, depth: usize) -> Result<(), Over> {
        let api = self.api;
        for source in api.sources(index, &candidate.takes) {
            self.supply(&source, index, depth)?;
        }
        // A field that is named for a resource is tried with one of its entities.
        for noun in api.named_references(index, &candidate.takes, &candidate.input) {
            let resource = self.notes.suppliers.keys().find(|it| api.resources.all[**it].noun == noun);
            if let Some(resource) = resource.map(|it| self.path(*it)) {
                self.supply(&Source::Entity { resource, field: None, is_own: false }, index, depth)?;
            }
        }
        if let Some((earlier, request)) =
            candidate.follows.and_then(|it| Some((it, self.notes.working.get(&it)?[0].clone())))
            && depth < LONGEST_CHAIN
        {
            self.send_within(earlier, &request, depth + 1, false)?;
        }
        Ok(())
    }

    pub fn supply(&mut self, source: &Source, wanting: usize, depth: usize) -> Result<(), Over> {
        let supplier = match source {
            Source::Entity { .. } => self.api.resource_of(source).and_then(|it| self.notes.suppliers.get(&it).copied()),
            Source::Answer { operation, .. } => self.api.place(operation),
        };
        let Some(supplier) = supplier.filter(|it| depth < LONGEST_CHAIN && (*it != wanting || depth == 0)) else {
            return Ok(());
        };
        for request in self.notes.working.get(&supplier).cloned().unwrap_or_default() {
            if !self.api.is_supplied(source, self.inventory()) {
                self.send_within(supplier, &request, depth + 1, false)?;
            }
        }
        Ok(())
    }

    /// `known` entities were there before.
    fn take_samples(&mut self, index: usize, record: &Record, known: usize) {
        let (notes, entities) = (&mut *self.notes, &self.bench.run().inventory.entities);
        let values = told(record).map(|it| it.values()).unwrap_or_default();
        let old = notes.samples.answers.entry(index).or_default();
        if values.len() >= old.len() {
            *old = values;
        }
        for entity in entities.iter().skip(known) {
            let is_a_read = |index: &usize| self.api.operation(*index).1.effect == Effect::Read;
            let is_made = record.step.args.get(NEW).is_some_and(|name| *name == *entity.name);
            if notes.suppliers.get(&entity.resource).is_none_or(|old| is_made && is_a_read(old)) {
                notes.suppliers.insert(entity.resource, index);
            }
        }
        let richness = |it: &Entity| {
            (it.is_ours(), it.history.shown.values().filter(|it| !it.is_null()).count() + it.history.sent.len())
        };
        for entity in entities.iter().filter(|it| it.is_alive) {
            if notes.samples.entities.get(&entity.resource).is_none_or(|old| richness(old) < richness(entity)) {
                notes.samples.entities.insert(entity.resource, entity.clone());
            }
        }
    }

    /// The reply to a read that is no step.
    pub fn probe(&mut self, index: usize, actor: Option<&str>, input: Input) -> Result<Option<Arc<Reply>>, Over> {
        let record = self.bench.probe(&self.api.bare_step(index, actor, input))?;
        Ok(record.and_then(|it| it.exchange()?.reply.clone().ok()))
    }

    /// The same for a read of one entity, with these values in its path.
    pub fn probe_at(&mut self, read: usize, actor: Option<&str>, address: &[Json]) -> Result<Option<Arc<Reply>>, Over> {
        let path = self.api.operation(read).1.path_params.iter().cloned().zip(address.iter().cloned()).collect();
        let Some(least) = self.api.least_input(read) else { return Ok(None) };
        self.probe(read, actor, Input { path, ..least })
    }
}
