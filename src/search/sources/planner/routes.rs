//! Which states meet a goal, and the routes there.

use base::error::Result;
use rand::RngExt;

use super::goal::Goal;
use super::look_ahead::Look;
use super::memory::{Count, MOST_MISSES, Map};
use crate::model::{Edge, Leg, Routes, StateId, is_uncertain};
use crate::trace::Rng;

/// The cost of one request. Costs are jittered, so that a state is reached by more than one route.
const STEP: u32 = 16;

/// In requests: what a route pays for an internal action, and for a step that has passed though it looks like a bug's.
const INTERNAL_COST: u32 = 3;
const SUSPECT_COST: u32 = 20;
/// How many states the model may be asked about on the way.
const QUESTIONS_NEARBY: usize = 12;

#[derive(Default)]
pub struct Route {
    /// The last first.
    pub legs: Vec<Leg>,
    /// Any names will do.
    pub may_rename: bool,
}

impl Map<'_> {
    pub fn is_internal(&self, edge: Edge) -> bool {
        edge.choice as usize >= self.model.choices.len()
    }

    pub fn note_miss(&mut self, from: StateId, edge: Edge) -> Result<()> {
        let edges = self.space.edges(from)?;
        if let Some(index) = edges.iter().position(|it| *it == edge) {
            let (step, shape) = (self.step(from, edge), self.shape(from, &edges, index));
            self.planner.counts.add(step);
            self.planner.counts.add(Count::Missed.of(shape));
        }
        Ok(())
    }

    /// Whether taking an edge would meet a goal.
    pub fn meets(&mut self, goal: Goal, from: StateId, edges: &[Edge], index: usize) -> Result<bool> {
        let edge = edges[index];
        if edge.to == from || self.is_internal(edge) || goal.is_probe() {
            return Ok(false);
        }
        let (step, choice) = (self.step(from, edge), edge.choice as usize);
        let is_new = match (goal, self.space.cover_within_bounds(edge.to)?) {
            // Leaving the bounds ends the trace, so it is done once for each kind of step.
            (Goal::Pair | Goal::Branch, None) => false,
            (_, None) => {
                let kind = Count::Ended.of(self.model.symmetry.local(&self.profile(from), choice));
                self.planner.counts.of(kind) == 0 && !self.is_done(from, edges, index)
            }
            (Goal::Pair | Goal::Branch, _) => self.opened(goal, from, edge)?.is_some(),
            (Goal::SimilarPair, _) => {
                let start = self.space.id(&self.space.initial()[0]);
                let (profile, start) = (self.profile(from), self.profile(start));
                self.model
                    .symmetry
                    .similar_pair_classes(&profile, &start, choice)
                    .any(|class| !self.planner.done.contains(&class))
                    && !self.is_done(from, edges, index)
            }
            (Goal::Projection, _) => {
                let profile = self.profile(from);
                self.model
                    .symmetry
                    .projection_classes(&profile, choice)
                    .any(|class| !self.planner.done.contains(&class))
                    && !self.is_done(from, edges, index)
            }
            (Goal::State, Some(cover)) => !self.planner.done.contains(&cover),
            (Goal::Step, _) => !self.planner.done.contains(&step),
            _ => !self.is_done(from, edges, index),
        };
        if !is_new || self.planner.counts.of(step) >= MOST_MISSES {
            return Ok(false);
        }
        Ok(match self.hazard(from, choice) {
            Some(is_slow) => goal == Goal::Hazard && !is_slow,
            None => true,
        })
    }

    fn is_done(&mut self, from: StateId, edges: &[Edge], index: usize) -> bool {
        let shape = self.shape(from, edges, index);
        self.planner.done.contains(&shape) || self.planner.counts.of(Count::Missed.of(shape)) >= 2 * MOST_MISSES
    }

    /// Whether the step looks like a known bug's and, if so, whether that bug wastes time.
    pub fn hazard(&mut self, from: StateId, choice: usize) -> Option<bool> {
        self.planner.hazards.danger(self.model, (from, self.space.state(from)), choice)
    }

    pub fn has(&mut self, goal: Goal, id: StateId) -> Result<bool> {
        if goal.is_probe() {
            return Ok(self.untried_probe(goal, id)?.is_some());
        }
        let edges = self.space.edges(id)?;
        for index in 0..edges.len() {
            if self.meets(goal, id, &edges, index)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `None` for an edge that no route should use.
    pub fn cost(&mut self, from: StateId, edges: &[Edge], index: usize, rng: &mut Rng) -> Result<Option<u32>> {
        let edge = edges[index];
        if edge.to == from || self.space.cover_within_bounds(edge.to)?.is_none() {
            return Ok(None);
        }
        if self.is_internal(edge) {
            return Ok(Some(INTERNAL_COST * STEP));
        }
        let step = self.step(from, edge);
        let (misses, was_taken) = (self.planner.counts.of(step), self.planner.done.contains(&step));
        let doubt = match (is_uncertain(edges, index), was_taken) {
            _ if misses >= if was_taken { 4 * MOST_MISSES } else { MOST_MISSES } => return Ok(None),
            (true, _) => 2 + 2 * misses,
            (false, _) => 2 * misses,
        };
        let danger =
            match self.planner.hazards.suspects(self.model, (from, self.space.state(from)), edge.choice as usize) {
                true if !was_taken => return Ok(None),
                true => SUSPECT_COST,
                false => 0,
            };
        let base = if was_taken { STEP } else { STEP * 3 / 4 };
        Ok(Some(base + (doubt + danger) * STEP + rng.random_range(0..STEP / 4)))
    }

    /// A short way on from where the trace stands, last leg first. `longest` is in steps.
    pub fn route_nearby(
        &mut self,
        goal: Goal,
        from: StateId,
        longest: usize,
        rng: &mut Rng,
    ) -> Result<Option<Vec<Leg>>> {
        const MOST_STATES: usize = 150;
        let (mut routes, mut questions) = (Routes::from([from]), QUESTIONS_NEARBY);
        for _ in 0..MOST_STATES {
            match self.advance(&mut routes, &mut questions, Look::States, rng)? {
                Some((_, cost)) if cost as usize > longest * STEP as usize => break,
                Some((id, _)) if self.has(goal, id)? => return Ok(Some(routes.back_from(id))),
                Some(_) => {}
                None => break,
            }
        }
        Ok(None)
    }

    /// The way from an initial state to the next target, last leg first.
    pub fn route_from_start(&mut self, rng: &mut Rng) -> Result<Route> {
        let mut has_surveyed = false;
        loop {
            let is_due = self.planner.survey_in == 0 || self.planner.targets.is_empty() && self.planner.goal.is_some();
            if is_due && !has_surveyed {
                self.survey(rng)?;
                has_surveyed = true;
            }
            let (Some(goal), Some(target)) = (self.planner.goal, self.planner.targets.pop()) else {
                return Ok(Route::default());
            };
            let route = self.planner.from_start.back_from(target);
            if self.has(goal, target)? && self.is_passable(&route, rng)? {
                return Ok(self.by_history(route, goal));
            }
        }
    }

    /// A branch that a route has missed is reached in the way in which it has been taken.
    fn by_history(&self, mut legs: Vec<Leg>, goal: Goal) -> Route {
        let history = |leg: &Leg| {
            let step = self.step(leg.from, leg.edge);
            self.planner.histories.get(&step).filter(|_| self.planner.counts.of(step) > 0)
        };
        let Some((place, history)) = legs.iter().enumerate().find_map(|(place, leg)| Some((place, history(leg)?)))
        else {
            return Route { legs, may_rename: goal.is_up_to_renaming() };
        };
        legs.splice(place.., history.iter().rev().copied());
        Route { legs, may_rename: false }
    }

    /// The edge that takes a leg under any names. Those that lead to a new state come first, so that a route finds some.
    pub fn like(&mut self, at: StateId, Leg { from, edge }: Leg, rng: &mut Rng) -> Result<Option<Edge>> {
        let (edges, here, symmetry) = (self.space.edges(at)?, self.profile(at), &self.model.symmetry);
        if self.is_internal(edge) {
            return Ok((from == at).then_some(edge));
        }
        let (step, end) = (symmetry.class(&self.profile(from), edge.choice as usize), self.profile(edge.to).class);
        let mut best = None;
        for (index, &other) in edges.iter().enumerate() {
            if !self.is_internal(other)
                && symmetry.class(&here, other.choice as usize) == step
                && self.profile(other.to).class == end
                && let Some(cost) = self.cost(at, &edges, index, rng)?
            {
                let is_known = self.planner.done.contains(&self.space.state(other.to).key());
                best =
                    best.into_iter().chain([(cost + u32::from(is_known) * STEP, other)]).min_by_key(|(cost, _)| *cost);
            }
        }
        Ok(best.map(|(_, edge)| edge))
    }

    /// Whether a route still avoids what has failed since it was found.
    fn is_passable(&mut self, route: &[Leg], rng: &mut Rng) -> Result<bool> {
        for Leg { from, edge } in route {
            let edges = self.space.edges(*from)?;
            let index = edges.iter().position(|it| it == edge).unwrap_or_default();
            if self.cost(*from, &edges, index, rng)?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
