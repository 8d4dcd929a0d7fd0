//! Cheapest routes through the model's states.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;

use super::state_space::{Edge, StateId};

/// One step of a route.
#[derive(Clone, Copy, Debug)]
pub struct Leg {
    pub from: StateId,
    pub edge: Edge,
}

/// Dijkstra's search, turned inside out so that the caller can ask the model lazily and stop early.
#[derive(Default)]
pub struct Routes {
    best: HashMap<StateId, (u32, Option<Leg>)>,
    open: BinaryHeap<Reverse<(u32, StateId)>>,
}

impl Routes {
    pub fn from(starts: impl IntoIterator<Item = StateId>) -> Self {
        let mut routes = Self::default();
        for start in starts {
            routes.best.insert(start, (0, None));
            routes.open.push(Reverse((0, start)));
        }
        routes
    }

    /// The nearest state that has not been given yet, with its cost.
    pub fn nearest(&mut self) -> Option<(StateId, u32)> {
        std::iter::from_fn(|| self.open.pop())
            .map(|Reverse((cost, state))| (state, cost))
            .find(|(state, cost)| self.best[state].0 == *cost)
    }

    /// Offers a way to a state, at a cost in all.
    pub fn offer(&mut self, leg: Leg, cost: u32) {
        let best = self.best.entry(leg.edge.to).or_insert((u32::MAX, None));
        if cost < best.0 {
            *best = (cost, Some(leg));
            self.open.push(Reverse((cost, leg.edge.to)));
        }
    }

    /// The legs to a state, last first.
    pub fn back_from(&self, state: StateId) -> Vec<Leg> {
        let leg_to = |state| self.best.get(&state).and_then(|(_, leg)| *leg);
        std::iter::successors(leg_to(state), |leg| leg_to(leg.from)).collect()
    }
}

/// Whether the edge is one of several that its choice may take.
pub fn is_uncertain(edges: &[Edge], index: usize) -> bool {
    let same = |other: usize| edges.get(other).is_some_and(|edge| edge.choice == edges[index].choice);
    same(index.wrapping_sub(1)) || same(index + 1)
}
