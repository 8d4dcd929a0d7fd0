//! Searches the model from a state, asking it about no more new states than the requests have earned.

use base::error::Result;

use super::memory::{Map, USUAL_CHOICES};
use crate::model::{Leg, Routes, StateId};
use crate::trace::Rng;

/// Which states a search asks the model about.
#[derive(Clone, Copy, PartialEq)]
pub enum Look {
    /// One of those that differ only in names.
    Classes,
    States,
    /// Each, and about every choice.
    Wide,
}

impl Map<'_> {
    /// Takes the nearest state off a search and offers its edges. A state that the model has not been asked about is
    /// passed over once `questions` or the planner's credit are used up.
    pub fn advance(
        &mut self,
        routes: &mut Routes,
        questions: &mut usize,
        look: Look,
        rng: &mut Rng,
    ) -> Result<Option<(StateId, u32)>> {
        while let Some((from, so_far)) = routes.nearest() {
            let is_known = self.space.known_edges(from).is_some();
            let is_due = match look {
                Look::Wide => !is_known || self.space.is_sampled(from),
                // A trace starts at the first in any case.
                Look::Classes | Look::States => !is_known && so_far > 0,
            };
            let is_paid = is_due && self.pay_for(from, questions, look);
            if is_due && !is_paid && !is_known {
                continue;
            }
            let edges =
                if is_paid && look == Look::Wide { self.space.all_edges(from)? } else { self.space.edges(from)? };
            for (index, edge) in edges.iter().enumerate() {
                if let Some(cost) = self.cost(from, &edges, index, rng)? {
                    routes.offer(Leg { from, edge: *edge }, so_far + cost);
                }
            }
            return Ok(Some((from, so_far)));
        }
        Ok(None)
    }

    /// Spends a question on a state, if one can be afforded and would tell something.
    fn pay_for(&mut self, state: StateId, questions: &mut usize, look: Look) -> bool {
        let choices = if look == Look::Wide { self.model.choices.len() } else { self.space.sample_size() };
        let credit = self.planner.credit.checked_sub(choices.max(USUAL_CHOICES));
        self.planner.is_short |= credit.is_none();
        let (Some(credit), 1..) = (credit, *questions) else { return false };
        if look == Look::Classes {
            let class = self.profile(state).class;
            if !self.planner.asked_about.insert(class) {
                return false;
            }
        }
        (*questions, self.planner.credit) = (*questions - 1, credit);
        true
    }
}
