//! Looks over all the states in sight for the first goal that can still be met, and for where.

use base::error::Result;
use itertools::Itertools;
use rand::RngExt;

use super::goal::{GOALS, Goal};
use super::look_ahead::Look;
use super::memory::Map;
use crate::model::{Routes, StateId};
use crate::trace::Rng;

/// How many states the model may be asked about in the first look, and in the second.
const QUESTIONS_IN_A_SURVEY: [usize; 2] = [1_000, 3_000];
/// The steps between surveys once no goal is left, and how many more for each state that the last one saw.
const IDLE_SURVEY_SPACING: (usize, usize) = (50_000, 50);

const BUSTLE_WEIGHT: f32 = 2.0;
const NEARNESS_WEIGHT: f32 = 6.0;
/// More than all else in a score adds up to, so that a shard takes its own targets first.
const OWN_SHARD_BONUS: f32 = 2.0 + (3.0 * BUSTLE_WEIGHT).max(NEARNESS_WEIGHT);

impl Map<'_> {
    /// Finds the first goal that can still be met, and the known states in which it can.
    pub fn survey(&mut self, rng: &mut Rng) -> Result<()> {
        const MOST_STATES: usize = 60_000;
        const MOST_FOR_PAIRS: usize = 1_000;
        let starts: Vec<_> = self.space.initial().iter().map(|state| self.space.id(state)).collect();
        // The second, longer look is for what samples have left out, and for states that the cache no longer holds.
        self.planner.is_short = false;
        for (mut questions, look) in QUESTIONS_IN_A_SURVEY.into_iter().zip([Look::Classes, Look::Wide]) {
            let (mut routes, mut states) = (Routes::from(starts.iter().copied()), Vec::new());
            while let Some(found) = self.advance(&mut routes, &mut questions, look, rng)?
                && states.len() < MOST_STATES
            {
                states.push(found);
            }
            if look == Look::Classes {
                self.planner.is_small =
                    !self.planner.is_short && self.planner.asked_about.len() < QUESTIONS_IN_A_SURVEY[0];
            }
            self.planner.from_start = routes;
            self.planner.survey_in = states.len() / 2;
            let mut goals = GOALS;
            if self.is_nearly_covered(&states)? {
                goals.sort_by_key(|goal| *goal == Goal::Shape || *goal > Goal::Branch);
            }
            for goal in &goals {
                let mut targets = Vec::new();
                for (id, cost) in states.iter().take(if *goal == Goal::Pair { MOST_FOR_PAIRS } else { MOST_STATES }) {
                    if self.has(*goal, *id)? {
                        targets.push((*id, *cost));
                    }
                }
                if !targets.is_empty() {
                    tracing::debug!("{goal:?}: {} of {} states", targets.len(), states.len());
                    (self.planner.goal, self.planner.targets) = (Some(*goal), self.in_order(&targets, rng));
                    return Ok(());
                }
            }
        }
        (self.planner.goal, self.planner.targets) = (None, Vec::new());
        if !self.planner.is_short {
            self.planner.survey_in = IDLE_SURVEY_SPACING.0 + IDLE_SURVEY_SPACING.1 * self.planner.survey_in;
        }
        Ok(())
    }

    /// Whether fewer new states are in sight than have been reached. Then they are cheap, and go before new moves.
    fn is_nearly_covered(&mut self, states: &[(StateId, u32)]) -> Result<bool> {
        let edges = states.iter().filter_map(|(id, _)| self.space.known_edges(*id)).flatten();
        let (in_sight, mut new) = (Vec::from_iter(edges.map(|edge| edge.to).unique()), 0);
        for id in &in_sight {
            new += usize::from(
                self.space.cover_within_bounds(*id)?.is_some_and(|cover| !self.planner.done.contains(&cover)),
            );
        }
        Ok(2 * new < in_sight.len())
    }

    /// Puts targets in order, the next one last. States that are deep and have many moves left are where the most is
    /// going on, so they get four turns in six. One goes by chance, and one to the nearest.
    fn in_order(&self, targets: &[(StateId, u32)], rng: &mut Rng) -> Vec<StateId> {
        let moves = |id: StateId| {
            self.space.known_edges(id).map_or(0, |edges| edges.iter().filter(|edge| edge.to != id).count())
        };
        let most_moves = targets.iter().map(|(id, _)| moves(*id)).max().unwrap_or(0).max(1) as f32;
        let deepest = targets.iter().map(|(_, cost)| *cost).max().unwrap_or(0).max(1) as f32;
        let mut orders = [(BUSTLE_WEIGHT, 0.0), (0.0, 0.0), (0.0, NEARNESS_WEIGHT)].map(|(bustle, nearness)| {
            let mut scored = Vec::from_iter(targets.iter().map(|&(id, cost)| {
                let (width, depth) = (moves(id) as f32 / most_moves, cost as f32 / deepest);
                let own = if self.planner.shard.owns(self.space.state(id).key()) { OWN_SHARD_BONUS } else { 0.0 };
                (id, own + rng.random::<f32>() + bustle * (2.0 * width + depth) + nearness * (1.0 - depth))
            }));
            scored.sort_by(|a, b| a.1.total_cmp(&b.1));
            scored
        });
        let turns = [0, 0, 1, 0, 0, 2].into_iter().cycle().take(3 * targets.len());
        let mut all = Vec::from_iter(turns.filter_map(|order| Some(orders[order].pop()?.0)));
        all.reverse();
        all
    }
}
