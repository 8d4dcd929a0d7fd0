//! Chooses a small set of traces that covers what they all do.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use foldhash::HashSet;

use super::replay::{Replayed, Standing};
use crate::drivers::Record;
use crate::trace::{ACTOR, Class, TraceFile, hash_of};

/// A trace with what it covers.
pub struct Candidate {
    covers: Vec<u64>,
    steps: usize,
    /// A reproducer, or a file that could not be judged.
    must_stay: bool,
    /// The actions that succeeded, once for each time, and those that did not.
    succeeded: Vec<Arc<str>>,
    refused: Vec<Arc<str>>,
}

impl Candidate {
    pub const UNREADABLE: Self =
        Self { covers: Vec::new(), steps: 1, must_stay: true, succeeded: Vec::new(), refused: Vec::new() };

    pub fn new(file: &TraceFile, Replayed { standing, run }: Replayed, counts_transitions: bool) -> Self {
        let Some((run, gain)) = run else { return Self::UNREADABLE };
        let outcomes = run.records.iter().map(|record| hash_of((&record.step.action, record.event.outcome)));
        let transitions = gain.visit.transitions.into_iter().filter(|_| counts_transitions);
        let disturbances = run.disturbances().map(|(_, kind)| kind);
        let covers: HashSet<_> =
            gain.visit.states.into_iter().chain(outcomes).chain(transitions).chain(disturbances).collect();
        let is_ok = |record: &&Record| record.is_ok();
        let [succeeded, refused] = [true, false].map(|wanted| {
            Vec::from_iter(run.records.iter().filter(|it| is_ok(it) == wanted).map(|it| it.step.action.clone()))
        });
        // What a trace would cover cannot be told while the target turns it away.
        let is_turned_away = |record: &Record| {
            let is_anonymous = record.step.input.is_some() && !record.step.args.contains_key(ACTOR);
            record.answer.class == Class::Unauthenticated && !is_anonymous
        };
        let is_untested = succeeded.is_empty() || run.records.iter().any(is_turned_away);
        let must_stay = file.finding.is_some() || !matches!(standing, Standing::Passes) || is_untested;
        Self { covers: covers.into_iter().collect(), steps: file.steps.len(), must_stay, succeeded, refused }
    }

    pub fn successes(&self) -> usize {
        self.succeeded.len()
    }
}

/// Greedy set cover, by new coverage for each step. A worth can only fall, so it is rechecked lazily.
pub fn cover(candidates: &[Candidate]) -> Vec<bool> {
    // An action that no trace gets through may be one that the target refuses only for now.
    let working = HashSet::from_iter(candidates.iter().flat_map(|candidate| &candidate.succeeded));
    let is_in_doubt = |candidate: &Candidate| candidate.refused.iter().any(|action| !working.contains(action));
    let mut kept = Vec::from_iter(candidates.iter().map(|candidate| candidate.must_stay || is_in_doubt(candidate)));
    let staying = candidates.iter().zip(&kept).filter(|(_, is_kept)| **is_kept);
    let mut covered = HashSet::from_iter(staying.flat_map(|(candidate, _)| candidate.covers.iter().copied()));
    let mut open: BinaryHeap<_> = (0..candidates.len()).map(|index| (usize::MAX, Reverse(index))).collect();
    while let Some((last_worth, Reverse(index))) = open.pop() {
        let Candidate { covers, steps, .. } = &candidates[index];
        match (covers.iter().filter(|hash| !covered.contains(hash)).count() << 20) / (steps + 1) {
            0 => {}
            worth if worth < last_worth => open.push((worth, Reverse(index))),
            _ => {
                kept[index] = true;
                covered.extend(covers);
            }
        }
    }
    kept
}
