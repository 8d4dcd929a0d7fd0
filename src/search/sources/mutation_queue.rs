//! The routes to new states that wait to be mutated.

use std::sync::Arc;

use foldhash::HashMap;
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::api::Inventory;
use crate::oracle::Run;
use crate::trace::{Rng, Trace};

const MOST_COUNTED: usize = 200_000;
/// Of this many parents, the best is taken.
const DRAWN: usize = 6;
/// What a mutant adds to its parent's visits, and to its route.
const USUAL_VISITS: usize = 4;
const USUAL_STEPS: usize = 20;

/// A mutant is made only when its turn comes, so a waiting one costs no memory.
pub struct Queue {
    /// Each with the number of its mutants that are still to run.
    waiting: Vec<(Arc<Parent>, usize)>,
    pub mutants: usize,
    limit: usize,
    /// By state: how many steps have been sent from it.
    visits: HashMap<u64, u32>,
}

pub struct Parent {
    pub route: Trace,
    pub inventory: Inventory,
    /// The state that it ends in.
    state: u64,
}

impl Queue {
    pub fn new(limit: usize) -> Self {
        Self { waiting: Vec::new(), mutants: 0, limit, visits: HashMap::default() }
    }

    /// Counts a run's visits, and shares `mutants` among the routes to the states that it was the first to reach.
    pub fn note(&mut self, run: &Run, mutants: usize) {
        if self.visits.len() >= MOST_COUNTED {
            self.visits.clear();
        }
        // A mutant of the failing step would only meet the known bug again.
        let (sound, mut ends) = (run.sound_length(), Vec::new());
        run.start.iter().for_each(|state| _ = self.visits.entry(state.key).or_insert(1));
        for (record, length) in run.records[..sound].iter().zip(1..) {
            if let Some(state) = record.after.first() {
                let visits = self.visits.entry(record.coverage_of(state)).or_default();
                ends.extend((*visits == 0).then_some(length));
                *visits = visits.saturating_add(1);
            }
        }
        // The guider counts something else, which may lie anywhere in the trace.
        let is_whole = ends.is_empty();
        ends.extend(is_whole.then_some(sound));
        let mutants = mutants.min(self.limit);
        for (place, &length) in ends.iter().enumerate() {
            let share = (mutants + place) / ends.len();
            let route = match is_whole {
                _ if share == 0 => continue,
                true if !run.is_history() => {
                    run.records[..length].iter().map(|it| it.step.clone()).filter(|it| !it.is_fault()).collect()
                }
                _ => run.route(length),
            };
            let state = run.before(length).first().map_or(0, |state| state.key);
            self.waiting.push((Arc::new(Parent { route, inventory: run.inventory.clone(), state }), share));
            self.mutants += share;
        }
        if self.mutants > self.limit {
            self.make_room();
        }
    }

    /// The less, the better: a state that few steps have left, and that a short route reaches.
    fn cost(&self, parent: &Parent) -> usize {
        (self.visits.get(&parent.state).copied().unwrap_or(0) as usize + USUAL_VISITS)
            * (parent.route.len() + USUAL_STEPS)
    }

    /// Drops the dearest quarter, so that it is seldom needed.
    fn make_room(&mut self) {
        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.sort_by_cached_key(|(parent, _)| self.cost(parent));
        while self.mutants > self.limit - self.limit / 4
            && let Some((_, mutants)) = waiting.pop_if(|(_, mutants)| *mutants < self.mutants)
        {
            self.mutants -= mutants;
        }
        self.waiting = waiting;
    }

    pub fn take(&mut self, rng: &mut Rng) -> Option<Arc<Parent>> {
        let drawn = (0..DRAWN.min(self.waiting.len())).map(|_| rng.random_range(0..self.waiting.len()));
        let place = drawn.min_by_key(|place| self.cost(&self.waiting[*place].0))?;
        let (parent, left) = &mut self.waiting[place];
        (*left, self.mutants) = (*left - 1, self.mutants - 1);
        Some(if *left == 0 { self.waiting.swap_remove(place).0 } else { parent.clone() })
    }

    pub fn any(&self, rng: &mut Rng) -> Option<Arc<Parent>> {
        self.waiting.choose(rng).map(|(parent, _)| parent.clone())
    }
}
