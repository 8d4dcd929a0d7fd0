//! One planned trace, chosen a step at a time from where the last one led.

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::goal::Goal;
use super::memory::{Count, Map, Planner};
use super::probes::{Arrival, Probe};
use crate::error::Result;
use crate::model::{Edge, Leg, Model, StateId, StateRef};
use crate::oracle::{Run, SeenState};
use crate::trace::{Rng, mix};

/// How far from the trace's state a goal may be, in steps, before a reset is the better way.
const LONGEST_DETOUR: usize = 8;
/// A trace that a route has already taken to its limit may go on this far.
const EXTRA_MOVES: usize = 10;

/// Probes and steps that cannot be sent count too.
const STEPS_FOR_A_MOVE: usize = 5;
/// How much likelier a move is if more of the goal lies behind it, and again if it is this shard's.
const PREFERENCE: f32 = 4.0;

pub struct Walk {
    /// The remaining state that the plan takes the API to be in.
    at: StateRef,
    /// Last leg first. It holds for one generation of the model's cache.
    route: Vec<Leg>,
    generation: u32,
    probes: Vec<Probe>,
    /// The step that is on its way, and for a move the state that it should lead to.
    sent: (usize, Option<StateRef>),
    moves_left: usize,
    /// Bounds the probes and the steps that cannot be sent.
    steps_left: usize,
    /// The last two moves.
    recent: [Option<usize>; 2],
}

impl Walk {
    pub fn start(planner: &mut Planner, model: &Model, run: &Run, max_moves: usize, rng: &mut Rng) -> Result<Self> {
        let mut space = model.space();
        let mut map = planner.map(model, &mut space);
        map.planner.done.extend(run.start.iter().map(|place| place.key));
        let route = map.route_from_start(rng)?;
        let at = route
            .last()
            .map(|leg| map.space.state(leg.from))
            .or(run.start.choose(rng).and_then(SeenState::model_state));
        let at = at.cloned().unwrap_or_else(|| map.space.initial()[0].clone());
        let moves_left = if route.len() < max_moves { max_moves } else { route.len() + EXTRA_MOVES };
        let generation = map.space.generation;
        Ok(Self {
            at,
            route,
            generation,
            probes: Vec::new(),
            sent: (0, None),
            moves_left,
            steps_left: STEPS_FOR_A_MOVE * moves_left,
            recent: [None; 2],
        })
    }

    /// The choice to send next, or `None` when the trace has nothing more to give.
    pub fn next(&mut self, planner: &mut Planner, model: &Model, rng: &mut Rng) -> Result<Option<usize>> {
        let mut space = model.space();
        let mut map = planner.map(model, &mut space);
        if self.generation != map.space.generation {
            (self.generation, self.route) = (map.space.generation, Vec::new());
        }
        while self.steps_left > 0 {
            self.steps_left -= 1;
            let at = map.space.id(&self.at);
            let probe = self.probes.pop().map(|(choice, situation)| {
                map.planner.counts.add(situation);
                choice
            });
            let probing = map.planner.goal.filter(|goal| goal.is_probe() && probe.is_none());
            if let Some(choice) = probing.map_or(Ok(probe), |goal| map.untried_probe(goal, at))? {
                self.sent = (choice, None);
                return Ok(Some(choice));
            }
            let Some(edge) = self.next_edge(&mut map, at, rng)? else {
                // A model that cannot move still has steps to try.
                let choice = rng.random_range(0..model.choices.len());
                self.sent = (choice, None);
                return Ok((self.recent[0].is_none() && self.moves_left > 0).then_some(choice));
            };
            if map.is_internal(edge) {
                self.at = map.space.state(edge.to).clone();
                continue;
            }
            map.space.prefetch(edge.to);
            self.sent = (edge.choice as usize, Some(map.space.state(edge.to).clone()));
            return Ok(Some(edge.choice as usize));
        }
        Ok(None)
    }

    fn next_edge(&mut self, map: &mut Map, at: StateId, rng: &mut Rng) -> Result<Option<Edge>> {
        if self.moves_left == 0 {
            return Ok(None);
        }
        if let Some(leg) = self.route.pop().filter(|leg| leg.from == at) {
            return Ok(Some(leg.edge));
        }
        self.route.clear();
        let Some(goal) = map.planner.goal else { return self.best_edge(map, None, at, rng) };
        if let Some(edge) = self.best_edge(map, Some(goal), at, rng)? {
            return Ok(Some(edge));
        }
        self.route = map.route_nearby(goal, at, self.moves_left.min(LONGEST_DETOUR), rng)?.unwrap_or_default();
        Ok(self.route.pop().map(|leg| leg.edge))
    }

    /// Of the moves that meet the goal, or of all if there is none: the rarest, by a way that leads on.
    fn best_edge(&self, map: &mut Map, goal: Option<Goal>, at: StateId, rng: &mut Rng) -> Result<Option<Edge>> {
        let (edges, profile) = (map.space.edges(at)?, map.profile(at));
        let mut best = None::<(f32, Edge)>;
        for (index, edge) in edges.iter().enumerate() {
            let choice = edge.choice as usize;
            let is_candidate = match goal {
                Some(goal) => map.meets(goal, at, &edges, index)?,
                None if edge.to == at || map.is_internal(*edge) || map.hazard(at, choice).is_some() => false,
                None => map.space.cover_within_bounds(edge.to)?.is_some(),
            };
            if !is_candidate {
                continue;
            }
            let local = map.model.symmetry.local(&profile, choice);
            let mut score = map.planner.counts.rarity(local).sqrt()
                + map.planner.counts.rarity(self.sequence(map, local, choice)).sqrt();
            if let Some(goal) = goal {
                let leads_on = map.space.known_edges(edge.to).is_none() || map.has(goal, edge.to)?;
                score *= if leads_on { PREFERENCE } else { 1.0 };
                score *= if map.planner.shard.owns(map.space.state(edge.to).key) { PREFERENCE } else { 1.0 };
            }
            score *= rng.random_range(0.3..1.0);
            best = best.filter(|best| best.0 > score).or(Some((score, *edge)));
        }
        Ok(best.map(|(_, edge)| edge))
    }

    /// Takes up the walk after steps that it did not choose.
    pub fn go_on_from(&mut self, now: &[SeenState]) {
        let states = || now.iter().filter_map(SeenState::model_state);
        if let Some(state) = states().next()
            && states().all(|state| state.key != self.at.key)
        {
            (self.at, self.moves_left) = (state.clone(), self.moves_left.saturating_sub(1));
            self.probes.clear();
        }
    }

    /// A move with the two before it.
    fn sequence(&self, map: &Map, local: u64, choice: usize) -> u64 {
        self.recent
            .iter()
            .flatten()
            .fold(Count::Sequence.of(local), |hash, earlier| mix(hash, map.model.symmetry.pair(*earlier, choice)))
    }

    /// Takes in what came of the last choice. `after` is `None` if it could not be sent.
    pub fn learn(
        &mut self,
        planner: &mut Planner,
        model: &Model,
        after: Option<&[SeenState]>,
        rng: &mut Rng,
    ) -> Result<()> {
        let mut space = model.space();
        let mut map = planner.map(model, &mut space);
        let (from, (choice, aim)) = (map.space.id(&self.at), std::mem::take(&mut self.sent));
        let remains = |state: &StateRef| {
            after.unwrap_or_default().iter().filter_map(SeenState::model_state).any(|it| it.key == state.key)
        };
        if let Some(aim) = aim.as_ref().filter(|aim| !remains(aim)) {
            let to = map.space.id(aim);
            map.note_miss(from, Edge { choice: choice as u32, to })?;
        }
        let Some(after) = after else {
            if aim.is_none() {
                map.note_unsendable(from, choice);
            }
            return Ok(());
        };
        let is_new = map.note_sent(from, choice, after)?;
        let kept = aim.as_ref().unwrap_or(&self.at);
        let Some(now) =
            Some(kept).filter(|it| remains(it)).or(after.choose(rng).and_then(SeenState::model_state)).cloned()
        else {
            return Ok(());
        };
        let to = map.space.id(&now);
        if aim.is_some() || to != from {
            let local = model.symmetry.local(&map.profile(from), choice);
            map.planner.counts.add(self.sequence(&map, local, choice));
            self.recent = [Some(choice), self.recent[0]];
            self.moves_left = self.moves_left.saturating_sub(1);
            self.probes = map.probes(Arrival { from, to, choice, is_new }, rng)?;
        }
        self.at = now;
        Ok(())
    }
}
