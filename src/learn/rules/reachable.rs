//! A sample of a model's states, with a short route to each: those in which some pair of values comes up first.

use std::collections::VecDeque;

use foldhash::HashSet;

use super::model::{Call, Model};
use super::vocabulary::{Nature, State, Type, Value};

const MOST_STATES: usize = 3_000;
/// How many values of one count are followed. One that has so many is taken to have no end.
pub const MOST_COUNTED: usize = 8;
/// The same for a count that only records how often something was done.
const MOST_RECORDED: usize = 3;

pub struct Reached {
    pub state: State,
    /// The place of the state before it, and the call that led on.
    pub from: Option<(usize, Call)>,
}

/// A variable, a member and a value.
type Fact = (usize, usize, Value);

#[derive(Default)]
struct Novelty {
    pairs: HashSet<(Fact, Fact)>,
    counts: HashSet<(usize, Value)>,
}

/// In the order in which they are found, which puts short routes first.
pub fn sample(model: &Model) -> Vec<Reached> {
    let mut all = vec![Reached { state: model.vocabulary.initial(), from: None }];
    let (mut novelty, mut queues) = (Novelty::default(), [VecDeque::from([0]), VecDeque::new()]);
    while let Some(place) = queues.iter_mut().find_map(VecDeque::pop_front).filter(|_| all.len() < MOST_STATES) {
        let before = all[place].state.clone();
        for (call, state) in model.moves(&before) {
            if let Some(rank) = novelty.rank(model, &before, &state) {
                queues[rank].push_back(all.len());
                all.push(Reached { state, from: Some((place, call)) });
            }
        }
    }
    all
}

pub fn route(all: &[Reached], place: usize) -> Vec<Call> {
    let mut calls =
        Vec::from_iter(std::iter::successors(all[place].from, |(it, _)| all[*it].from).map(|(_, call)| call));
    calls.reverse();
    calls
}

impl Novelty {
    /// 0 if one entity is in a new condition, and 1 if only two declared values go together for the first time.
    fn rank(&mut self, model: &Model, before: &State, state: &State) -> Option<usize> {
        let vocabulary = &model.vocabulary;
        let entries =
            |variable| vocabulary.entries(variable).map(move |member| (variable, member, state.0[variable][member]));
        let moved = (0..state.0.len()).filter(|variable| before.0[*variable] != state.0[*variable]);
        let changed =
            Vec::from_iter(moved.flat_map(entries).filter(|(it, member, value)| before.0[*it][*member] != *value));
        let mut best = None;
        for &fact @ (variable, member, value) in &changed {
            let own = &vocabulary.variables[variable];
            if own.kind == Type::Count && !self.counts.contains(&(variable, value)) {
                let is_recorded = own.nature == Nature::History && !model.declared.contains(&variable);
                let known = self.counts.iter().filter(|(it, _)| *it == variable).count();
                if known >= if is_recorded { MOST_RECORDED } else { MOST_COUNTED } {
                    continue;
                }
                self.counts.insert((variable, value));
            }
            for (other, theirs) in vocabulary.variables.iter().enumerate() {
                let is_pair = model.declared.contains(&variable) && model.declared.contains(&other);
                let is_near =
                    variable == other || own.index == theirs.index && own.nature.min(theirs.nature) == Nature::Status;
                for partner in entries(other).filter(|_| is_pair || is_near) {
                    let is_own = is_near && partner.1 == member;
                    let is_counted = theirs.kind != Type::Count
                        || partner.2 == theirs.initial[partner.1]
                        || self.counts.contains(&(other, partner.2));
                    if (is_own || is_pair) && is_counted && self.pairs.insert((fact.min(partner), fact.max(partner))) {
                        best = Some(best.unwrap_or(1).min(usize::from(!is_own)));
                    }
                }
            }
        }
        best
    }
}
