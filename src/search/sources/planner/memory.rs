//! What the planner has learnt of the API: the states and steps that it has shown, and how often.

use std::sync::Arc;

use base::error::Result;
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::goal::Goal;
use super::hazards::Hazards;
use crate::drivers::SeenState;
use crate::model::{Edge, Leg, Model, Profile, Routes, Space, StateId, StateRef, edges_of, is_uncertain};
use crate::oracle::Run;
use crate::run::Setup;
use crate::search::settings::Shard;
use crate::trace::mix;

/// A branch that was planned this often and not taken is given up.
pub const MOST_MISSES: u32 = 2;

/// A question costs as many choices as it is about, and at least this many.
pub const USUAL_CHOICES: usize = 50;
/// What each step that is sent earns for looking ahead, and how much of that can be saved.
const CREDIT_FOR_A_STEP: usize = 2 * USUAL_CHOICES;
const MOST_CREDIT: usize = 4_000 * USUAL_CHOICES;

/// What is counted under a step's hash, besides how often it was taken.
#[derive(Clone, Copy)]
pub enum Count {
    /// It was planned, and led elsewhere.
    Missed = 1,
    Unsendable = 2,
    /// It came after certain other moves.
    Sequence = 3,
    /// It ended its trace.
    Ended = 4,
    /// The model allowed it.
    Allowed = 5,
}

impl Count {
    pub fn of(self, hash: u64) -> u64 {
        mix(hash, self as u64)
    }
}

/// All workers share it.
#[derive(Default)]
pub struct Planner {
    /// Hashes of the states and steps that the API has shown, in the order in which it did.
    pub done: IndexSet<u64, RandomState>,
    /// How often each kind of step was taken, and each branch was missed.
    pub counts: Counts,
    pub hazards: Hazards,
    pub shard: Shard,
    /// What follows is indexed by state id, and so holds for one generation of the model's cache.
    generation: u32,
    profiles: Vec<Option<Arc<Profile>>>,
    /// The classes of the states whose edges a survey has asked for.
    pub asked_about: foldhash::HashSet<u64>,
    /// `None` when nothing new is in reach.
    pub goal: Option<Goal>,
    pub from_start: Routes,
    /// States that had a goal at the last survey, the next one last.
    pub targets: Vec<StateId>,
    /// For each branch that the API has taken: the fewest moves with which it did, first leg first.
    pub histories: HashMap<u64, Box<[Leg]>>,
    /// The steps to take before another survey is worth its cost.
    pub survey_in: usize,
    /// How many choices the model may be asked about in states that no trace has reached. Steps earn it, so that the
    /// first leaves at once, and a slow model slows a run evenly.
    pub credit: usize,
    /// The last survey lacked credit.
    pub is_short: bool,
    /// A survey has seen every state up to renaming. Reaching them all is then a near goal, which others serve on the way.
    pub is_small: bool,
}

/// Counts in a fixed space. Now and then all are forgotten, and rare things are tried again.
#[derive(Default)]
pub struct Counts(HashMap<u64, u32>);

impl Counts {
    pub fn of(&self, hash: u64) -> u32 {
        self.0.get(&hash).copied().unwrap_or(0)
    }

    pub fn add(&mut self, hash: u64) {
        const MOST: usize = 900_000;
        if self.0.len() == MOST {
            self.0.clear();
        }
        let count = self.0.entry(hash).or_default();
        *count = count.saturating_add(1);
    }

    /// 1 for what was never seen, and less the more often it was.
    pub fn rarity(&self, hash: u64) -> f32 {
        1.0 / (1.0 + self.of(hash) as f32)
    }
}

/// The planner with the model at hand.
pub struct Map<'a> {
    pub planner: &'a mut Planner,
    pub model: &'a Model,
    pub space: &'a mut Space,
}

impl Planner {
    pub fn new(shard: Shard, done: impl IntoIterator<Item = u64>) -> Self {
        Self { shard, done: done.into_iter().collect(), goal: Some(Goal::Pair), ..Self::default() }
    }

    pub fn has_goals(&self) -> bool {
        self.goal.is_some()
    }

    pub fn map<'a>(&'a mut self, model: &'a Model, space: &'a mut Space) -> Map<'a> {
        if self.generation != space.generation {
            self.generation = space.generation;
            (self.profiles, self.asked_about, self.targets, self.from_start, self.survey_in) = Default::default();
            self.histories.clear();
            self.hazards.forget_states();
        }
        Map { planner: self, model, space }
    }

    /// Learns from a trace that something else chose.
    pub fn observe(&mut self, setup: &Setup, model: &Model, run: &Run) -> Result<()> {
        let mut space = model.space();
        let mut map = self.map(model, &mut space);
        for (index, record) in run.records.iter().enumerate().filter(|(_, record)| !record.step.disturbs()) {
            if let ([from], Some(choice)) = (run.before(index), setup.catalog.place(&record.step))
                && let Some(from) = from.model_state()
            {
                let from = map.space.id(from);
                map.note_sent(from, choice, &record.after)?;
            }
        }
        Ok(())
    }

    /// Steers clear of steps like this one, which shows a known bug.
    pub fn avoid(&mut self, model: &Model, finding: &str, (state, choice): (&StateRef, usize), is_slow: bool) {
        if self.hazards.learn(model, finding, (state, choice), is_slow) {
            // A large model's survey is dear, and routes are checked for hazards in any case.
            self.survey_in = self.survey_in.min(model.choices.len().saturating_sub(USUAL_CHOICES));
        }
    }
}

impl Map<'_> {
    pub fn profile(&mut self, id: StateId) -> Arc<Profile> {
        let profiles = &mut self.planner.profiles;
        if profiles.len() <= id as usize {
            profiles.resize(self.space.size(), None);
        }
        let fresh = || {
            let profile = self.model.symmetry.profile(&self.space.state(id).values());
            self.space.charge(profile.size());
            Arc::new(profile)
        };
        profiles[id as usize].get_or_insert_with(fresh).clone()
    }

    /// Records a step that was sent from a state. Says whether a step of its class was new.
    pub fn note_sent(&mut self, from: StateId, choice: usize, after: &[SeenState]) -> Result<bool> {
        let profile = self.profile(from);
        let mut is_new = self.planner.done.insert(self.model.symmetry.class(&profile, choice));
        let local = self.model.symmetry.local(&profile, choice);
        self.planner.counts.add(local);
        self.planner.survey_in = self.planner.survey_in.saturating_sub(1);
        self.planner.credit = MOST_CREDIT.min(self.planner.credit + CREDIT_FOR_A_STEP);
        self.planner.done.extend(after.iter().map(|place| place.key));
        let edges = self.space.edges_under(from, &[choice])?;
        let is_move = edges.iter().any(|edge| edge.to != from);
        let symmetry = &self.model.symmetry;
        if !edges.is_empty() {
            self.planner.counts.add(Count::Allowed.of(local));
        }
        match is_move {
            true => self.planner.done.extend(symmetry.projection_classes(&profile, choice)),
            false => self.planner.done.extend(symmetry.neighbourhoods(&profile, choice, !edges.is_empty())),
        }
        for (index, edge) in edges.iter().enumerate().filter(|(_, edge)| edge.to != from) {
            let to = self.space.state(edge.to).key();
            let is_taken = after.iter().any(|place| place.model_state().is_some_and(|state| state.key() == to));
            if is_taken || !is_uncertain(&edges, index) {
                let (shape, step) = (self.shape(from, &edges, index), self.step(from, *edge));
                is_new |= self.planner.done.insert(shape);
                if is_taken {
                    self.planner.done.insert(step);
                } else if after.is_empty() {
                    // The step failed, so no route should count on it.
                    (0..MOST_MISSES).for_each(|_| self.planner.counts.add(step));
                }
            }
        }
        if after.is_empty() {
            self.planner.counts.add(Count::Ended.of(local));
        } else {
            self.planner.hazards.note_pass(self.model, (from, self.space.state(from)), choice);
        }
        Ok(is_new)
    }

    /// Remembers the moves of a trace so far, if the last was one of several branches.
    pub fn note_history(&mut self, legs: &[Leg]) -> Result<()> {
        const MOST: usize = 20_000;
        let Some(&Leg { from, edge }) = legs.last() else { return Ok(()) };
        if edges_of(&self.space.edges(from)?, edge.choice as usize).len() > 1 && self.planner.histories.len() < MOST {
            let known = self.planner.histories.entry(self.step(from, edge)).or_insert_with(|| legs.into());
            if legs.len() < known.len() {
                *known = legs.into();
            }
        }
        Ok(())
    }

    /// The hash of one concrete transition.
    pub fn step(&self, from: StateId, edge: Edge) -> u64 {
        mix(mix(self.space.state(from).key(), u64::from(edge.choice)), self.space.state(edge.to).key())
    }

    /// The hash of a transition up to renaming.
    pub fn shape(&mut self, from: StateId, edges: &[Edge], index: usize) -> u64 {
        let class = self.model.symmetry.class(&self.profile(from), edges[index].choice as usize);
        if is_uncertain(edges, index) { mix(class, self.profile(edges[index].to).class) } else { class }
    }
}
