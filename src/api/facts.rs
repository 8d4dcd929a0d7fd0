//! Corrects the map by what the service has shown, or the config says.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use base::threads::lock;
use indexmap::IndexMap;

use super::spelling::plain;
use super::{ApiMap, Effect, Evidence, Resources};
use crate::trace::{Fact, FieldBehaviour, Purpose, Source, Step, WorkingRequest};

/// By slot, as `Slot::key` spells it.
pub type Takes = BTreeMap<String, Option<Source>>;

#[derive(Clone, Debug)]
pub struct Known {
    pub fact: Fact,
    pub evidence: Evidence,
    /// What showed it, in a few words.
    pub reason: String,
    /// The document alone would have been read otherwise.
    pub is_correction: bool,
}

/// By topic.
pub type Ledger = IndexMap<(&'static str, String, String), Known>;

/// The facts about one operation that leave the resources as they are.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    pub takes: Takes,
    pub follows: Option<usize>,
    pub works: Option<WorkingRequest>,
    pub purposes: BTreeMap<String, Purpose>,
    pub total: Option<String>,
    pub next_cursor: Option<String>,
}

impl ApiMap {
    /// Config beats Observed, which beats Document, which beats Name. Says whether entities are now made or found in
    /// another way. A fact about what the document lacks is passed over.
    pub fn learn(&self, fact: Fact, evidence: Evidence, reason: impl Into<String>) -> bool {
        let mut ledger = lock(&self.ledger);
        let (kind, about, part) = fact.topic();
        let topic = (kind, about.to_owned(), part.to_owned());
        let old = ledger.get(&topic);
        let index = fact.operation().map(|name| self.place(name));
        let resource = fact.resource().map(|path| self.resources.at(path));
        if index == Some(None) || resource == Some(None) {
            return false;
        }
        if old.is_some_and(|old| old.evidence > evidence || old.evidence == evidence && old.fact == fact) {
            return false;
        }
        let (index, resource) = (index.flatten().unwrap_or_default(), resource.flatten().unwrap_or_default());
        let is_usage = self.correct_usage(&fact, index, evidence);
        let mut resources = if is_usage { None } else { Some(Resources::clone(&self.resources)) };
        resources.iter_mut().for_each(|it| it.correct(&fact, index, resource, evidence));
        let changed = resources.filter(|it| *it != **self.resources);
        let is_structural = changed.is_some();
        if let Some(resources) = changed {
            self.resources.replace(Arc::new(resources));
            self.settle_writes();
        }
        let is_correction = is_usage || is_structural || old.is_some_and(|it| it.is_correction);
        ledger.insert(topic, Known { fact, evidence, reason: reason.into(), is_correction });
        is_structural
    }

    /// Notes for the user that the service has borne out what the map has already.
    pub fn confirm(&self, fact: Fact, reason: impl Into<String>) {
        let (kind, about, part) = fact.topic();
        let topic = (kind, about.to_owned(), part.to_owned());
        let known = Known { fact, evidence: Evidence::Observed, reason: reason.into(), is_correction: false };
        lock(&self.ledger).entry(topic).or_insert(known);
    }

    pub fn known(&self) -> Vec<Known> {
        lock(&self.ledger).values().cloned().collect()
    }

    pub fn usage(&self, index: usize) -> Arc<Usage> {
        lock(&self.usages[index]).clone()
    }

    /// Each operation that reads a task, with the pointer to the task's key in the answer that started it.
    pub fn task_reads(&self) -> Vec<(usize, String)> {
        let task = |known: &Known| match &known.fact {
            Fact::Task { read, key } => Some((self.place(read)?, key.clone())),
            _ => None,
        };
        lock(&self.ledger).values().filter_map(task).collect()
    }

    /// Says whether the fact is of a kind that leaves the resources as they are.
    fn correct_usage(&self, fact: &Fact, index: usize, evidence: Evidence) -> bool {
        let change = |change: &dyn Fn(&mut Usage)| change(Arc::make_mut(&mut lock(&self.usages[index])));
        match fact {
            Fact::Takes { slot, source, .. } => change(&|it| _ = it.takes.insert(slot.clone(), source.clone())),
            Fact::Follows { earlier, .. } => change(&|it| it.follows = self.place(earlier)),
            Fact::Works { request, .. } => change(&|it| it.works = Some(*request.clone())),
            Fact::Total { pointer, .. } => change(&|it| it.total = Some(pointer.clone())),
            Fact::NextCursor { pointer, .. } => change(&|it| it.next_cursor = Some(pointer.clone())),
            Fact::ListOption { name, purpose, .. } => {
                change(&|it| _ = it.purposes.insert(name.clone(), *purpose));
                self.list_options[index].replace(OnceLock::new());
            }
            Fact::Field { name, behaviour: FieldBehaviour::Status } => {
                self.fields.learn(name, evidence, |it| it.is_status = true);
            }
            Fact::Field { name, behaviour: FieldBehaviour::Bookkeeping } => {
                self.fields.learn(name, evidence, |it| (it.is_bookkeeping, it.is_volatile) = (true, true));
            }
            Fact::Task { .. } => {}
            _ => return false,
        }
        true
    }

    /// What has been observed that a trace would not run, or be judged, the same without.
    pub fn facts_for(&self, trace: &[Step]) -> Vec<Fact> {
        let (ledger, resources) = (lock(&self.ledger), &**self.resources);
        let learnt = Vec::from_iter(ledger.values().filter(|it| it.is_correction && it.evidence < Evidence::Config));
        if learnt.is_empty() {
            return Vec::new();
        }
        let sent = BTreeSet::from_iter(trace.iter().filter_map(|step| self.place(&step.action)));
        let roles = || sent.iter().map(|index| &resources.roles[*index]);
        let named = roles().flat_map(|role| role.needs.iter().map(|need| need.resource).chain(role.collection));
        let touched = BTreeSet::from_iter(
            named.flat_map(|it| [it, resources.all[it].takes.as_ref().map_or(it, |it| it.resource)]),
        );
        let reads = touched.iter().flat_map(|it| resources.all[*it].lists.iter().chain(&resources.all[*it].read));
        let reads = BTreeSet::from_iter(reads.copied());
        let is_among = |all: &BTreeSet<usize>, name: &str| self.place(name).is_some_and(|it| all.contains(&it));
        let is_needed = |fact: &&Fact| match (fact, fact.operation(), fact.resource()) {
            (Fact::Task { .. } | Fact::Field { .. }, ..) => true,
            (Fact::Follows { .. }, ..) => false,
            (Fact::Creates { .. } | Fact::OnlyReads { .. }, Some(operation), _) => is_among(&sent, operation),
            (.., Some(resource)) => resources.at(resource).is_some_and(|it| touched.contains(&it)),
            // A step has its own data. The reads around it do not.
            (_, operation, None) => operation.is_some_and(|it| is_among(&reads, it)),
        };
        learnt.iter().map(|it| &it.fact).filter(is_needed).cloned().collect()
    }
}

impl Resources {
    fn correct(&mut self, fact: &Fact, index: usize, resource: usize, evidence: Evidence) {
        match fact {
            Fact::Creates { key, .. } => {
                let role = &mut self.roles[index];
                (role.collection, role.effect, role.effect_from) = (Some(resource), Effect::Create, evidence);
                role.key.clone_from(key);
                self.all[resource].is_unmade = false;
            }
            Fact::Reads { .. } => {
                self.all[resource].read = Some(index);
                self.take_for_a_read(index, evidence);
            }
            Fact::Lists { .. } => {
                self.all.iter_mut().for_each(|it| it.lists.retain(|list| *list != index));
                self.all[resource].lists.push(index);
                self.roles[index].collection = Some(resource);
                self.take_for_a_read(index, evidence);
            }
            Fact::OnlyReads { .. } => self.take_for_a_read(index, evidence),
            Fact::KeyField { field, .. } => {
                if let Some(names) = self.all[resource].key_fields.last_mut() {
                    names.retain(|name| *name != plain(field));
                    names.insert(0, plain(field));
                }
            }
            Fact::Envelope { name, .. } => self.all[resource].envelope = plain(name),
            Fact::Address { path, field, is_same, .. } => {
                let Some(other) = self.at(path).filter(|other| *other != resource) else { return };
                self.all[other].takes =
                    Some(super::resources::Alias { resource, field: field.clone(), is_same: *is_same });
                if *is_same && field.is_none() && self.all[resource].read.is_none() {
                    self.all[resource].read = self.all[other].read;
                }
            }
            Fact::Unmade { .. } => self.all[resource].is_unmade = true,
            _ => {}
        }
        self.find_makers();
    }

    fn take_for_a_read(&mut self, index: usize, evidence: Evidence) {
        let role = &mut self.roles[index];
        if !role.is_read() {
            (role.effect, role.effect_from) = (Effect::Read, evidence);
        }
    }
}
