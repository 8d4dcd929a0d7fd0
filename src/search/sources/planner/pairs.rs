//! Goals of two moves. Every two actions that can follow each other are tried early: from the start, and again with
//! related arguments. And a branch that the API did not take is tried after each other move, since its choice may go by
//! history that the model drops.

use base::error::Result;

use super::goal::Goal;
use super::memory::{Count, MOST_MISSES, Map};
use crate::model::{Edge, Leg, StateId};
use crate::trace::mix;

/// A pair that was set out for this often, and never came about, is given up.
const MOST_TRIES: u32 = 3;

impl Map<'_> {
    fn actions(&self, first: Leg, next: Edge) -> u64 {
        let is_at_start = self.space.is_initial(first.from);
        mix(self.model.symmetry.succession(first.edge.choice as usize, next.choice as usize), is_at_start.into())
    }

    /// A branch with the move before it: as it is, and up to renaming.
    fn branch(&mut self, first: Leg, next: Edge) -> (u64, u64) {
        let (at, symmetry) = (first.edge.to, &self.model.symmetry);
        let history = symmetry.local(&self.profile(first.from), first.edge.choice as usize);
        let class = mix(symmetry.class(&self.profile(at), next.choice as usize), self.profile(next.to).class);
        (mix(self.step(first.from, first.edge), self.step(at, next)), mix(history, class))
    }

    /// Records two moves that were sent in a row, and whether the second led where it was meant to.
    pub fn note_pair(&mut self, first: Leg, next: Edge, has_arrived: bool) {
        self.planner.done.insert(self.actions(first, next));
        if !has_arrived || self.planner.counts.of(self.step(first.edge.to, next)) > 0 {
            let (own, class) = self.branch(first, next);
            self.planner.counts.add(if has_arrived { class } else { Count::Missed.of(class) });
            self.planner.counts.add(Count::Missed.of(own));
        }
    }

    /// If a move after `first` would meet the goal, the hash under which its tries are counted.
    pub fn completed(&mut self, goal: Goal, first: Leg, next: Edge) -> Result<Option<u64>> {
        let at = first.edge.to;
        if next.to == at || self.is_internal(next) {
            return Ok(None);
        }
        let pair = match goal {
            Goal::Pair => Some(self.actions(first, next)).filter(|pair| !self.planner.done.contains(pair)),
            _ if self.planner.counts.of(self.step(at, next)) < MOST_MISSES => None,
            _ if self.space.cover_within_bounds(next.to)?.is_none_or(|cover| self.planner.done.contains(&cover)) => {
                None
            }
            _ => {
                let ((own, class), counts) = (self.branch(first, next), &self.planner.counts);
                (counts.of(Count::Missed.of(class)) < MOST_MISSES + 4 * counts.of(class)).then_some(own)
            }
        };
        let Some(tries) = pair.map(|pair| Count::Missed.of(pair)) else { return Ok(None) };
        let is_open = self.planner.counts.of(tries) < MOST_TRIES && self.hazard(at, next.choice as usize).is_none();
        Ok((is_open && self.space.cover_within_bounds(next.to)?.is_some()).then_some(tries))
    }

    /// The same for any move that is known to follow an edge.
    pub fn opened(&mut self, goal: Goal, from: StateId, edge: Edge) -> Result<Option<u64>> {
        if self.space.known_edges(edge.to).is_none() {
            return Ok(None);
        }
        let edges = self.space.edges(edge.to)?;
        edges.iter().find_map(|next| self.completed(goal, Leg { from, edge }, *next).transpose()).transpose()
    }
}
