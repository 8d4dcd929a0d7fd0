//! One planned trace, chosen a step at a time from where the last one led.

use base::error::Result;
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::goal::Goal;
use super::memory::{Count, Map, Planner};
use super::probes::{Arrival, Probe};
use super::routes::Route;
use crate::drivers::SeenState;
use crate::model::{Edge, Leg, Model, StateId, StateRef};
use crate::oracle::Run;
use crate::run::Setup;
use crate::trace::{Rng, mix};

/// How far from the trace's state a goal may be, in steps, before a reset is the better way.
const LONGEST_DETOUR: usize = 8;
/// A trace that a route has already taken to its limit may go on this far.
const EXTRA_MOVES: usize = 10;
/// In a small model, a trace with no goal nearby takes this many moves to new states, which are cheapest now.
const SPARE_MOVES: usize = 8;

/// Probes and steps that cannot be sent count too.
const STEPS_FOR_A_MOVE: usize = 5;
/// How much likelier a move is if more of the goal lies behind it, again if it is this shard's, and again for a new state.
const PREFERENCE: f32 = 4.0;

pub struct Walk {
    /// The remaining state that the plan takes the API to be in.
    at: StateRef,
    /// These two hold for one generation of the model's cache.
    route: Route,
    /// The moves so far, unless something else has made one.
    history: Option<Vec<Leg>>,
    generation: u32,
    /// The leg that the last move was for.
    planned: Option<Leg>,
    probes: Vec<Probe>,
    /// The step that is on its way, and for a move the state that it should lead to.
    sent: (usize, Option<StateRef>),
    moves_left: usize,
    /// Bounds the probes and the steps that cannot be sent.
    steps_left: usize,
    longest_detour: usize,
    spare_moves: usize,
    /// The last two moves.
    recent: [Option<usize>; 2],
    /// The state before the last move, and its choice.
    last_move: Option<(StateRef, u32)>,
}

impl Walk {
    pub fn start(planner: &mut Planner, model: &Model, run: &Run, setup: &Setup, rng: &mut Rng) -> Result<Self> {
        let (mut space, max_moves) = (model.space(), setup.config.max_steps());
        let mut map = planner.map(model, &mut space);
        map.planner.done.extend(run.start.iter().map(|place| place.key));
        let route = map.route_from_start(rng)?;
        let at = route
            .legs
            .last()
            .map(|leg| map.space.state(leg.from))
            .or(run.start.choose(rng).and_then(SeenState::model_state));
        let at = at.cloned().unwrap_or_else(|| map.space.initial()[0].clone());
        let moves_left = if route.legs.len() < max_moves { max_moves } else { route.legs.len() + EXTRA_MOVES };
        let generation = map.space.generation;
        Ok(Self {
            at,
            route,
            generation,
            probes: Vec::new(),
            sent: (0, None),
            spare_moves: if map.planner.is_small { SPARE_MOVES } else { 0 },
            longest_detour: LONGEST_DETOUR * setup.config.target.reset.dearness(),
            moves_left,
            steps_left: STEPS_FOR_A_MOVE * moves_left,
            recent: [None; 2],
            last_move: None,
            planned: None,
            history: Some(Vec::new()),
        })
    }

    /// The choice to send next, or `None` when the trace has nothing more to give.
    pub fn next(&mut self, planner: &mut Planner, model: &Model, rng: &mut Rng) -> Result<Option<usize>> {
        let mut space = model.space();
        let mut map = planner.map(model, &mut space);
        if self.generation != map.space.generation {
            (self.generation, self.route, self.history) = (map.space.generation, Route::default(), None);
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
                self.history.iter_mut().for_each(|legs| legs.push(Leg { from: at, edge }));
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
        self.planned = self.route.legs.pop();
        let edge = match self.planned {
            Some(leg) if self.route.may_rename => map.like(at, leg, rng)?,
            leg => leg.filter(|leg| leg.from == at).map(|leg| leg.edge),
        };
        if edge.is_some() {
            return Ok(edge);
        }
        (self.route, self.planned) = Default::default();
        let Some(goal) = map.planner.goal else { return self.best_edge(map, None, at, rng) };
        if let Some(edge) = self.second_of_pair(map, if goal == Goal::Pair { goal } else { Goal::Branch }, at, rng)? {
            return Ok(Some(edge));
        }
        if let Some(edge) = self.best_edge(map, Some(goal), at, rng)? {
            if goal.takes_two_moves()
                && let Some(tries) = map.opened(goal, at, edge)?
            {
                map.planner.counts.add(tries);
            }
            return Ok(Some(edge));
        }
        self.route.legs =
            map.route_nearby(goal, at, self.moves_left.min(self.longest_detour), rng)?.unwrap_or_default();
        if self.route.legs.is_empty() && goal < Goal::State && self.spare_moves > 0 {
            self.spare_moves -= 1;
            return self.best_edge(map, Some(Goal::State), at, rng);
        }
        Ok(self.route.legs.pop().map(|leg| leg.edge))
    }

    fn last_leg(&self, map: &mut Map, at: StateId) -> Option<Leg> {
        self.last_move
            .as_ref()
            .map(|(from, choice)| Leg { from: map.space.id(from), edge: Edge { choice: *choice, to: at } })
    }

    /// A move that meets a goal together with the last.
    fn second_of_pair(&self, map: &mut Map, goal: Goal, at: StateId, rng: &mut Rng) -> Result<Option<Edge>> {
        let (Some(first), mut found) = (self.last_leg(map, at), Vec::new()) else { return Ok(None) };
        for &edge in map.space.edges(at)?.iter() {
            found.extend(map.completed(goal, first, edge)?.map(|_| edge));
        }
        Ok(found.choose(rng).copied())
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
                let is_new = map.planner.is_small && !map.planner.done.contains(&map.space.state(edge.to).key());
                score *= if is_new { PREFERENCE } else { 1.0 };
                score *= if leads_on { PREFERENCE } else { 1.0 };
                score *= if map.planner.shard.owns(map.space.state(edge.to).key()) { PREFERENCE } else { 1.0 };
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
            && states().all(|state| state.key() != self.at.key())
        {
            (self.at, self.moves_left) = (state.clone(), self.moves_left.saturating_sub(1));
            self.probes.clear();
            (self.last_move, self.history) = (None, None);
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
            after.unwrap_or_default().iter().filter_map(SeenState::model_state).any(|it| it.key() == state.key())
        };
        if let Some(aim) = &aim {
            let edge = Edge { choice: choice as u32, to: map.space.id(aim) };
            self.last_leg(&mut map, from).into_iter().for_each(|first| map.note_pair(first, edge, remains(aim)));
            if !remains(aim) {
                map.note_miss(from, edge)?;
                // The leg that it stood for is in the same doubt.
                self.planned
                    .take()
                    .filter(|leg| (leg.from, leg.edge) != (from, edge) && self.generation == map.space.generation)
                    .map(|leg| map.note_miss(leg.from, leg.edge))
                    .transpose()?;
            }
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
            (self.recent, self.last_move) = ([Some(choice), self.recent[0]], Some((self.at.clone(), choice as u32)));
            if self.generation == map.space.generation
                && let Some(legs) = self.history.as_mut()
            {
                legs.push(Leg { from, edge: Edge { choice: choice as u32, to } });
                map.note_history(legs)?;
            }
            self.moves_left = self.moves_left.saturating_sub(1);
            self.probes = map.probes(Arrival { from, to, choice, is_new }, rng)?;
        }
        self.at = now;
        Ok(())
    }
}
