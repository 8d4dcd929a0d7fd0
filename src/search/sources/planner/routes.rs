//! Which states meet a goal, and the routes there.

use rand::RngExt;

use super::goal::{GOALS, Goal};
use super::memory::{Count, MOST_MISSES, Map, USUAL_CHOICES};
use crate::error::Result;
use crate::model::{Edge, Leg, Routes, StateId, is_uncertain};
use crate::trace::Rng;

/// The cost of one request. Costs are jittered, so that a state is reached by more than one route.
const STEP: u32 = 16;

/// In requests: what a route pays for an internal action, and for a step that has passed though it looks like a bug's.
const INTERNAL_COST: u32 = 3;
const SUSPECT_COST: u32 = 20;
/// How many states the model may be asked about: on the way, in a survey, and in a survey's second look.
const QUESTIONS_NEARBY: usize = 12;
const QUESTIONS_IN_A_SURVEY: [usize; 2] = [1_000, 3_000];

/// The steps between surveys once no goal is left, and how many more for each state that the last one saw.
const IDLE_SURVEY_SPACING: (usize, usize) = (50_000, 50);
/// More than chance and bustle add up to, so that a shard takes its own targets first.
const OWN_SHARD_BONUS: f32 = 8.0;
const BUSTLE_WEIGHT: f32 = 1.5;

impl Map<'_> {
    pub fn is_internal(&self, edge: Edge) -> bool {
        edge.choice as usize >= self.model.choices.len()
    }

    fn rationed(&self, questions: usize) -> usize {
        (questions * USUAL_CHOICES).div_ceil(self.model.choices.len().max(USUAL_CHOICES))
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
            (_, None) => {
                let kind = Count::Ended.of(self.model.symmetry.local(&self.profile(from), choice));
                self.planner.counts.of(kind) == 0 && !self.is_done(from, edges, index)
            }
            (Goal::Facet, _) => {
                let profile = self.profile(from);
                self.model
                    .symmetry
                    .facet_classes(&profile, choice, true)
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
    fn cost(&mut self, from: StateId, edges: &[Edge], index: usize, rng: &mut Rng) -> Result<Option<u32>> {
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

    /// Takes the nearest state off a search and offers its edges. A state that the model has not been
    /// asked about is passed over once `questions` are used up; or, unless `any_state`, if one like it has been.
    fn advance(
        &mut self,
        routes: &mut Routes,
        questions: &mut usize,
        any_state: bool,
        rng: &mut Rng,
    ) -> Result<Option<(StateId, u32)>> {
        while let Some((from, so_far)) = routes.nearest() {
            if self.space.known_edges(from).is_none() {
                if *questions == 0 {
                    continue;
                }
                let class = self.profile(from).class;
                if !self.planner.asked_about.insert(class) && !any_state {
                    continue;
                }
                *questions -= 1;
            }
            let edges = self.space.edges(from)?;
            for (index, edge) in edges.iter().enumerate() {
                if let Some(cost) = self.cost(from, &edges, index, rng)? {
                    routes.offer(Leg { from, edge: *edge }, so_far + cost);
                }
            }
            return Ok(Some((from, so_far)));
        }
        Ok(None)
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
        let (mut routes, mut questions) = (Routes::from([from]), self.rationed(QUESTIONS_NEARBY));
        for _ in 0..MOST_STATES {
            match self.advance(&mut routes, &mut questions, true, rng)? {
                Some((_, cost)) if cost as usize > longest * STEP as usize => break,
                Some((id, _)) if self.has(goal, id)? => return Ok(Some(routes.back_from(id))),
                Some(_) => {}
                None => break,
            }
        }
        Ok(None)
    }

    /// The way from an initial state to the next target, last leg first.
    pub fn route_from_start(&mut self, rng: &mut Rng) -> Result<Vec<Leg>> {
        let mut has_surveyed = false;
        loop {
            let is_due = self.planner.survey_in == 0 || self.planner.targets.is_empty() && self.planner.goal.is_some();
            if is_due && !has_surveyed {
                self.survey(rng)?;
                has_surveyed = true;
            }
            let (Some(goal), Some(target)) = (self.planner.goal, self.planner.targets.pop()) else {
                return Ok(Vec::new());
            };
            let route = self.planner.from_start.back_from(target);
            if self.has(goal, target)? && self.is_passable(&route, rng)? {
                return Ok(route);
            }
        }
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

    /// Finds the first goal that can still be met, and the known states in which it can.
    fn survey(&mut self, rng: &mut Rng) -> Result<()> {
        const MOST_STATES: usize = 60_000;
        let starts: Vec<_> = self.space.initial().iter().map(|state| self.space.id(state)).collect();
        // The second, longer look is for states that were reached once and that the cache no longer holds.
        for (questions, any_state) in QUESTIONS_IN_A_SURVEY.into_iter().zip([false, true]) {
            let mut questions = self.rationed(questions);
            let (mut routes, mut states) = (Routes::from(starts.iter().copied()), Vec::new());
            while let Some(found) = self.advance(&mut routes, &mut questions, any_state, rng)?
                && states.len() < MOST_STATES
            {
                states.push(found);
            }
            self.planner.from_start = routes;
            self.planner.survey_in = states.len() / 2;
            for goal in &GOALS {
                let mut targets = Vec::new();
                for (id, cost) in &states {
                    if self.has(*goal, *id)? {
                        targets.push((*id, *cost));
                    }
                }
                if !targets.is_empty() {
                    (self.planner.goal, self.planner.targets) = (Some(*goal), self.in_order(&targets, rng));
                    return Ok(());
                }
            }
        }
        (self.planner.goal, self.planner.targets) = (None, Vec::new());
        self.planner.survey_in = IDLE_SURVEY_SPACING.0 + IDLE_SURVEY_SPACING.1 * self.planner.survey_in;
        Ok(())
    }

    /// Puts targets in order, the next one last. States that are deep and have many moves left are where
    /// the most is going on, so they get every other turn. The rest go by chance.
    fn in_order(&self, targets: &[(StateId, u32)], rng: &mut Rng) -> Vec<StateId> {
        let moves = |id: StateId| {
            self.space.known_edges(id).map_or(0, |edges| edges.iter().filter(|edge| edge.to != id).count())
        };
        let most_moves = targets.iter().map(|(id, _)| moves(*id)).max().unwrap_or(0).max(1) as f32;
        let deepest = targets.iter().map(|(_, cost)| *cost).max().unwrap_or(0).max(1) as f32;
        let mut ranked = |weight: f32| {
            let mut scored = Vec::from_iter(targets.iter().map(|&(id, cost)| {
                let bustle = 2.0 * moves(id) as f32 / most_moves + cost as f32 / deepest;
                let own = if self.planner.shard.owns(self.space.state(id).key) { OWN_SHARD_BONUS } else { 0.0 };
                (id, own + rng.random::<f32>() + weight * bustle)
            }));
            scored.sort_by(|a, b| a.1.total_cmp(&b.1));
            scored.into_iter().map(|(id, _)| id)
        };
        ranked(0.0).zip(ranked(BUSTLE_WEIGHT)).flat_map(|(by_chance, by_bustle)| [by_chance, by_bustle]).collect()
    }
}
