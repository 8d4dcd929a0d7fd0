//! The traces that wait to be mutated.

use std::collections::VecDeque;
use std::sync::Arc;

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::mutators::{Material, Mutator};
use crate::openapi::Inventory;
use crate::run::Catalog;
use crate::trace::{Rng, Trace};

/// A mutant is made only when its turn comes, so a waiting one costs no memory.
pub struct Queue {
    /// Each trace with the number of its mutants that are still to run.
    waiting: VecDeque<(Arc<Parent>, usize)>,
    mutants: usize,
    limit: usize,
}

struct Parent {
    trace: Trace,
    inventory: Inventory,
}

impl Queue {
    pub fn new(limit: usize) -> Self {
        Self { waiting: VecDeque::new(), mutants: 0, limit }
    }

    /// When the queue is full, the oldest mutants give way.
    pub fn push(&mut self, trace: Trace, inventory: Inventory, mutants: usize) {
        let mutants = mutants.min(self.limit);
        if mutants > 0 && !trace.is_empty() {
            self.waiting.push_back((Arc::new(Parent { trace, inventory }), mutants));
            self.mutants += mutants;
        }
        while self.mutants > self.limit {
            self.take();
        }
    }

    fn take(&mut self) -> Option<Arc<Parent>> {
        let (trace, left) = self.waiting.pop_front()?;
        self.mutants -= 1;
        if left > 1 {
            self.waiting.push_front((trace.clone(), left - 1));
        }
        Some(trace)
    }

    pub fn next_mutant(&mut self, mutators: &[Box<dyn Mutator>], catalog: &Catalog, rng: &mut Rng) -> Option<Trace> {
        const TRIES: usize = 8;
        let parent = self.take()?;
        let other =
            &self.waiting.get(rng.random_range(0..=self.waiting.len())).map_or(&parent, |(other, _)| other).trace;
        let (mut mutant, mut changes) = (parent.trace.clone(), rng.random_range(1..=3));
        for _ in 0..TRIES {
            let mut changed = mutant.clone();
            if mutators
                .choose(rng)?
                .mutate(&mut changed, &mut Material { rng, catalog, other, inventory: &parent.inventory })
                && !changed.is_empty()
            {
                (mutant, changes) = (changed, changes - 1);
            }
            if changes == 0 {
                break;
            }
        }
        // Data that had to be unique would clash in a duplicated or spliced step.
        mutant.iter_mut().for_each(|step| step.data.clear());
        mutant.retain(|step| catalog.objection(step).is_none());
        Some(mutant)
    }
}
