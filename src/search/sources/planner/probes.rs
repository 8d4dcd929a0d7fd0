//! Steps that should change nothing: reads that expose the state, and actions that the model forbids.

use base::error::Result;
use rand::RngExt;

use super::goal::Goal;
use super::memory::{Count, Map};
use crate::model::{Edge, Profile, StateId, edges_of};
use crate::trace::{Rng, mix};

const MOST_READS: usize = 3;
/// Of the forbidden steps whose like has never been sent.
const MOST_UNTRIED: usize = 3;

/// A probe scores 1 for a situation that is new, this for a kind of step that is, and this for being untried here.
const NEW_KIND_SCORE: f32 = 2.0;
const UNTRIED_SCORE: f32 = 0.25;
/// And this for a step that is forbidden though its like has been allowed, and that can tell something new.
const CONTESTED_SCORE: f32 = 4.0;
/// While there are goals, a probe must score more than this. One read that shows a new move's effect is always sent.
const LEAST_SCORE: f32 = 2.0;
const LEAST_SCORE_AFTER_NEWS: f32 = 1.2;
/// A forbidden step counts this much more if it was allowed a step ago, or is allowed with another argument.
const JUST_ALLOWED_WEIGHT: f32 = 3.0;
const SIBLING_ALLOWED_WEIGHT: f32 = 2.0;

/// The move that was just made.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub from: StateId,
    pub to: StateId,
    pub choice: usize,
    /// It was new up to renaming.
    pub is_new: bool,
}

/// A step to send, and the hash under which trying it here is counted.
pub type Probe = (usize, u64);

fn is_read(edges: &[Edge], at: StateId, choice: usize) -> bool {
    matches!(edges_of(edges, choice), [edge] if edge.to == at)
}

impl Map<'_> {
    /// Records that a step could not be sent. A kind of step that never could is left alone.
    pub fn note_unsendable(&mut self, at: StateId, choice: usize) {
        let profile = self.profile(at);
        self.planner.counts.add(Count::Unsendable.of(self.model.symmetry.local(&profile, choice)));
        self.planner.done.insert(self.model.symmetry.class(&profile, choice));
        for is_allowed in [false, true] {
            self.planner.done.extend(self.model.symmetry.neighbourhoods(&profile, choice, is_allowed));
        }
    }

    /// The choices that the model has been asked about in a state.
    fn candidates(&self, at: StateId) -> impl Iterator<Item = usize> + use<> {
        let (asked, total) = (self.space.asked(at), self.model.choices.len());
        (0..asked.len()).map(move |place| asked[place] as usize).take_while(move |choice| *choice < total)
    }

    /// Whether a probe would be the first of its kind beside something that the state has.
    fn can_tell(&self, profile: &Profile, choice: usize, is_allowed: bool) -> bool {
        self.model.symmetry.neighbourhoods(profile, choice, is_allowed).any(|hash| !self.planner.done.contains(&hash))
    }

    fn is_sendable(&self, local: u64) -> bool {
        self.planner.counts.of(Count::Unsendable.of(local)) < 2 + 4 * self.planner.counts.of(local)
    }

    /// A read or forbidden step whose like has not been sent in a state like this one.
    pub fn untried_probe(&mut self, goal: Goal, at: StateId) -> Result<Option<usize>> {
        let (edges, profile, symmetry) = (self.space.edges(at)?, self.profile(at), &self.model.symmetry);
        Ok(self.candidates(at).find(|&choice| {
            let own = edges_of(&edges, choice);
            own.iter().all(|edge| edge.to == at)
                && (goal == Goal::Probe || self.can_tell(&profile, choice, !own.is_empty()))
                && !self.planner.done.contains(&symmetry.class(&profile, choice))
                && self.is_sendable(symmetry.local(&profile, choice))
                && self.hazard(at, choice).is_none()
        }))
    }

    /// The probes to send after a move, last first.
    pub fn probes(&mut self, arrival: Arrival, rng: &mut Rng) -> Result<Vec<Probe>> {
        let Arrival { from, to, choice: moved, is_new } = arrival;
        let (before, edges) = (self.space.edges(from)?, self.space.edges(to)?);
        let (profile, symmetry) = (self.profile(to), &self.model.symmetry);
        // Many bugs hide in history that the model drops, so a probe is told apart by the move before it.
        let history = symmetry.local(&self.profile(from), moved);
        let is_thorough = is_new || self.planner.goal.is_none();
        let (mut reads, mut forbidden) = (Vec::new(), None::<(f32, Probe)>);
        let mut untried = Vec::new();
        let mut candidates = Vec::from_iter(self.candidates(to));
        let first = rng.random_range(0..candidates.len());
        candidates.rotate_left(first);
        for choice in candidates {
            let is_forbidden = edges_of(&edges, choice).is_empty();
            if !is_forbidden && !is_read(&edges, to, choice) {
                continue;
            }
            let local = symmetry.local(&profile, choice);
            if !self.is_sendable(local) || self.hazard(to, choice).is_some() {
                continue;
            }
            let situation = mix(mix(history, symmetry.pair(moved, choice)), local);
            let is_untried = !self.planner.done.contains(&symmetry.class(&profile, choice));
            // What forbids it lies elsewhere than in its arguments, and such guards are the easiest to get wrong.
            let is_contested = is_forbidden && self.planner.counts.of(Count::Allowed.of(local)) > 0;
            let mut score = self.planner.counts.rarity(situation)
                + if is_untried { UNTRIED_SCORE } else { 0.0 }
                + if is_contested && self.can_tell(&profile, choice, false) { CONTESTED_SCORE } else { 0.0 }
                + NEW_KIND_SCORE * self.planner.counts.rarity(local);
            if is_forbidden {
                score *= self.nearness(&before, &edges, choice) * rng.random_range(0.5..1.0);
                if self.planner.counts.of(local) == 0 && !untried.iter().any(|(other, _)| *other == local) {
                    untried.push((local, (choice, situation)));
                }
                forbidden = forbidden.filter(|best| best.0 > score).or(Some((score, (choice, situation))));
            } else {
                let shows_change =
                    is_thorough && (!is_read(&before, from, choice) || self.shows_change(arrival, choice)?);
                reads.push((shows_change, score, (choice, situation)));
            }
        }
        let worth = if self.planner.goal.is_none() {
            0.0
        } else if is_new {
            LEAST_SCORE_AFTER_NEWS
        } else {
            LEAST_SCORE
        };
        let mut probes = Vec::from_iter(forbidden.filter(|(score, _)| *score > worth).map(|(_, probe)| probe));
        // Such a state may be hard to come by again, so these do not wait for their turn.
        let untried = untried.into_iter().map(|(_, probe)| probe).filter(|probe| !probes.contains(probe));
        probes.extend(Vec::from_iter(untried.take(MOST_UNTRIED)));
        reads.sort_by(|a, b| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
        let mut actions = Vec::new();
        for (shows_change, score, (choice, situation)) in reads {
            let action = self.model.choices[choice].action;
            let is_wanted = shows_change && (actions.is_empty() || score > LEAST_SCORE || self.planner.goal.is_none())
                || actions.is_empty() && score > worth;
            if is_wanted && actions.len() < MOST_READS && !actions.contains(&action) {
                actions.push(action);
                probes.push((choice, situation));
            }
        }
        Ok(probes)
    }

    /// Near misses come first.
    fn nearness(&self, before: &[Edge], edges: &[Edge], choice: usize) -> f32 {
        let choices = &self.model.choices;
        let is_sibling = |edge: &Edge| {
            choices.get(edge.choice as usize).is_some_and(|other| {
                let differing = other.call.args.iter().zip(choices[choice].call.args.iter()).filter(|(a, b)| a != b);
                other.action == choices[choice].action && differing.count() == 1
            })
        };
        if !edges_of(before, choice).is_empty() {
            JUST_ALLOWED_WEIGHT
        } else if edges.iter().any(is_sibling) {
            SIBLING_ALLOWED_WEIGHT
        } else {
            1.0
        }
    }

    fn shows_change(&mut self, arrival: Arrival, read: usize) -> Result<bool> {
        for call in &self.model.choices[read].shows {
            let call = self.space.call_id(call);
            if self.space.value(arrival.from, call)?.0 != self.space.value(arrival.to, call)?.0 {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
