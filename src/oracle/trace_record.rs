//! What came of a trace, as the judges see it: its records, the states between them, and its failures.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexSet;

use super::mode::ReplayMode;
use crate::api::Inventory;
use crate::drivers::{Described, Detail, Ending, Record, SeenState, Skipped};
use crate::trace::cluster::NO_RECOVERY;
use crate::trace::{Failure, Kind, Outcome, Step, Trace, hash_of};

#[derive(Clone, Default)]
pub struct Run {
    /// What its reset sent.
    pub prelude: Option<Arc<dyn Detail>>,
    /// All that it sent, once it is over.
    pub tape: Option<Arc<dyn Detail>>,
    pub start: Vec<SeenState>,
    pub records: Vec<Record>,
    pub skipped: Vec<Skipped>,
    /// The endpoints that its reset went to.
    pub side_calls: Vec<(usize, Outcome)>,
    pub failures: Vec<Failure>,
    pub ending: Option<Ending>,
    /// The entities that the trace has made or met.
    pub inventory: Inventory,
    /// Where there is no model: a hash for each entity as it is by itself, after the last record.
    pub conditions: Vec<u64>,
    /// In a comparison, the signatures of the new version's states.
    pub other_states: Vec<u64>,
    pub warnings: IndexSet<String>,
    /// A request of the last trace timed out, and may take effect in this one.
    pub follows_timeout: bool,
    /// The target was brought here by a rollback, or has had other requests on the way.
    pub is_branch: bool,

    pub mode: ReplayMode,
    /// It is the trace of a law's finding.
    pub is_reproducer: bool,
    /// Its steps have been run before, and are to have the same effects.
    pub is_replay: bool,
    /// Each law that was put to the test, after its record and the path of its resource.
    pub laws_tested: Vec<(usize, Arc<str>, &'static str)>,
    /// What judges have noted for when the trace is over, each in a type of its own.
    pub notes: Vec<Arc<dyn Any + Send + Sync>>,
}

impl Run {
    pub fn is_over(&self) -> bool {
        self.ending.is_some()
    }

    /// The first of its type.
    pub fn note<T: Any>(&self) -> Option<&T> {
        self.notes.iter().find_map(|note| note.downcast_ref())
    }

    pub fn trace(&self) -> Trace {
        self.records.iter().map(|record| record.step.clone()).collect()
    }

    /// The states before a record, or after the last one.
    pub fn before(&self, index: usize) -> &[SeenState] {
        self.records[..index]
            .iter()
            .rev()
            .map(|record| &record.after)
            .find(|after| !after.is_empty())
            .unwrap_or(&self.start)
    }

    /// How many records come before the first critical failure.
    pub fn sound_length(&self) -> usize {
        self.failures.iter().find(|failure| failure.is_critical()).map_or(self.records.len(), |failure| failure.at)
    }

    /// How many records would go the same way one after another: those before a group that left its effect in doubt.
    pub fn repeatable_length(&self) -> usize {
        let is_in_doubt = |record: &Record| {
            record.step.together.is_some() && (record.event.outcome == Some(Outcome::Unknown) || record.after.len() > 1)
        };
        self.records.iter().position(is_in_doubt).unwrap_or(self.records.len())
    }

    pub fn fails_at(&self, index: usize) -> bool {
        self.failures.iter().any(|failure| failure.at == index && failure.is_critical())
    }

    pub fn now(&self) -> &[SeenState] {
        self.before(self.records.len())
    }

    /// Whether a record may have changed the state.
    pub fn moved(&self, index: usize) -> bool {
        let record = &self.records[index];
        let keys = |places: &[SeenState]| {
            places.iter().map(|place| place.model_state().map_or(place.key, |state| state.key())).collect::<Vec<_>>()
        };
        match record.event.outcome {
            _ if record.step.disturbs() || record.step.is_scheduled() => true,
            Some(Outcome::Refused) => false,
            // A signature may miss what a write changed, and a read may be what finds an id.
            _ if record.after.first().is_some_and(|place| matches!(place.state, Described::Inferred(_)))
                && !record.is_read() =>
            {
                true
            }
            _ => record.after.is_empty() || keys(&record.after) != keys(self.before(index)),
        }
    }

    /// Whether a state of the model remains after a record that did not before it.
    pub fn has_changed_state(&self, index: usize) -> bool {
        let before = self.before(index);
        self.records[index].after.iter().any(|state| before.iter().all(|old| old.key != state.key))
    }

    /// Of its first records, the steps that it takes to get where they led: no refusal, read, restart or round trip.
    pub fn route(&self, length: usize) -> Trace {
        // A node's step may send a message, or change what the model does not have.
        if self.is_schedule() || self.is_history() {
            return self.records[..length].iter().map(|record| record.step.clone()).collect();
        }
        // A signature is too coarse to tell that a trace is back where it was.
        let exact = |states: &[SeenState]| match states {
            [SeenState { state: Described::Model(state), .. }] => Some(state.key()),
            _ => None,
        };
        let mut legs: Vec<(Option<u64>, &Step)> = Vec::new();
        for (index, record) in self.records[..length].iter().enumerate().filter(|(_, it)| !it.step.is_fault()) {
            // Such a server's states may not line up with the steps.
            let is_unsure = record.after.first().is_some_and(|it| matches!(it.state, Described::Text(_)));
            if self.moved(index) || is_unsure && record.has_written() {
                let is_alone = record.step.together.is_none();
                legs.push((exact(self.before(index)).filter(|_| is_alone), &record.step));
                let back = exact(&record.after)
                    .filter(|_| is_alone)
                    .and_then(|now| legs.iter().position(|(from, _)| *from == Some(now)));
                legs.truncate(back.unwrap_or(legs.len()));
            }
        }
        legs.into_iter().map(|(_, step)| step.clone()).collect()
    }

    /// Whether its steps are those of nodes.
    pub fn is_schedule(&self) -> bool {
        self.records.first().is_some_and(|record| record.step.is_scheduled())
    }

    /// Whether it is a cluster's, and more than a trace of one member.
    pub fn is_history(&self) -> bool {
        self.records.first().is_some_and(|record| record.timing.is_some()) && self.is_disturbed()
    }

    /// Whether a failure is the cluster's as a whole, and shows at whichever step happens to come next.
    pub fn is_outage(&self, failure: &Failure) -> bool {
        self.is_history() && (failure.kind == Kind::Crash || failure.detail == NO_RECOVERY)
    }

    pub fn is_disturbed(&self) -> bool {
        self.records.iter().any(|record| record.step.disturbs())
    }

    pub fn ends_with_read(&self) -> bool {
        self.records.last().is_some_and(Record::is_read)
    }

    pub fn has_group(&self) -> bool {
        self.records.iter().any(|record| record.step.together.is_some())
    }

    /// The record at which the network may have ended it.
    pub fn mishap(&self) -> Option<usize> {
        let died = self.failures.iter().any(|failure| failure.kind == Kind::Crash);
        self.records.iter().position(|record| !died && record.had_mishap())
    }

    /// Whether more of a record's group follows it, so that the state after it is only one of those possible.
    pub fn is_midway(&self, index: usize) -> bool {
        self.records
            .get(index + 1)
            .is_some_and(|next| !next.step.is_fault() && next.step.is_with(&self.records[index].step))
    }

    /// The records of the last group of several requests that began at or before a record.
    pub fn last_race(&self, index: usize) -> Option<Range<usize>> {
        let midway = (0..=index).rev().find(|index| self.is_midway(*index))?;
        let start = (0..midway).rev().take_while(|index| self.is_midway(*index)).last().unwrap_or(midway);
        Some(start..(midway..).find(|index| !self.is_midway(*index))? + 1)
    }

    /// The records of the group of several requests that ends with a record.
    pub fn race_ending_at(&self, index: usize) -> Option<Range<usize>> {
        (self.is_midway(index.checked_sub(1)?) && !self.is_midway(index)).then(|| self.last_race(index))?
    }

    /// The action of the last write before the last restart, up to a record.
    pub fn write_before_restart(&self, index: usize) -> Option<&Arc<str>> {
        let restart = self.records[..=index].iter().rposition(|it| it.step.is_fault() && it.timing.is_none())?;
        let write = (0..restart).rev().find(|index| self.moved(*index) && !self.records[*index].step.is_fault());
        Some(&self.records[write.unwrap_or(restart)].step.action)
    }

    /// The actions that raced, sorted and each once.
    pub fn racers(&self, race: Range<usize>) -> Vec<Arc<str>> {
        let mut actions = Vec::from_iter(self.records[race].iter().map(|record| record.step.action.clone()));
        actions.sort();
        actions.dedup();
        actions
    }

    /// For each group and each fault: its last record, and a hash of the actions concerned.
    pub fn disturbances(&self) -> impl Iterator<Item = (usize, u64)> {
        (0..self.sound_length()).filter_map(|index| {
            let Record { step, timing, .. } = &self.records[index];
            let kind = match (step.is_fault(), timing) {
                (true, Some(timing)) => hash_of((&step.action, timing.faults.shape())),
                (true, None) => hash_of((self.write_before_restart(index), step.together.is_some())),
                (false, _) => hash_of(self.racers(self.race_ending_at(index)?)),
            };
            Some((index, kind))
        })
    }

    /// The run as it was just after a failure's record. If that raced, it becomes the last of its group, which stays whole.
    pub fn up_to(mut self, failure: Failure) -> Self {
        let at = (failure.at..).find(|index| !self.is_midway(*index)).unwrap_or(failure.at);
        self.records.truncate(at + 1);
        self.records[failure.at..].rotate_left(1);
        self.failures = vec![Failure { at, ..failure }];
        self
    }

    /// For records that have been judged.
    pub fn abridge_last(&mut self, count: usize) {
        let records = self.records.iter_mut().rev().take(count);
        records.filter_map(|record| Arc::get_mut(&mut record.detail)).for_each(|detail| detail.abridge());
    }

    pub fn add_failure(&mut self, failure: Failure) {
        let is_doubtful = failure.is_doubtful || self.follows_timeout;
        self.failures.push(Failure { at: self.records.len() - 1, is_doubtful, ..failure });
    }
}
