//! Chooses, by the model, what to send together and when to restart, and the reads that follow.

use std::collections::BTreeSet;

use foldhash::HashMap;
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use crate::error::Result;
use crate::model::{Model, Space, StateId};
use crate::run::{Run, SeenState, Setup};
use crate::search::campaign::Settings;
use crate::target::Target;
use crate::trace::{Outcome, Rng, Step, Together, Trace, mix};

/// The pairs that are drawn each time. The rarest in which the order matters is sent.
const PAIRS_DRAWN: usize = 16;
const READS_AFTER_A_RACE: usize = 3;
/// Reads are cheap beside a restart.
const READS_AFTER_A_RESTART: usize = 16;
/// The requests between restarts: after a known action in new circumstances, and after nothing new.
const RESTART_SPACING: [u64; 2] = [150, 2_000];
const MOST_KINDS: usize = 200_000;

/// What has been tried. All workers share it.
#[derive(Default)]
pub struct RacesAndRestarts {
    tried: HashMap<u64, u32>,
    /// The campaign's count of requests at the last restart.
    last_restart: u64,
}

/// Where a trace stands.
pub struct Scene<'a> {
    pub setup: &'a Setup,
    pub model: &'a Model,
    pub target: &'a Target,
    pub run: &'a Run,
    pub requests: u64,
}

/// A group to send, and the hash under which its failures are counted.
pub struct Disturbance {
    pub group: Trace,
    kind: u64,
}

#[derive(Clone, Copy)]
enum Tally {
    Race,
    RestartAfter,
    RestartDuring,
    Failed,
}

fn state(space: &mut Space, places: &[SeenState]) -> Option<StateId> {
    Some(space.id(places.first()?.model_state()?))
}

/// An offset within a group: none, about a network hop, or about a handler's work.
pub fn random_delay(rng: &mut Rng) -> u32 {
    let longest = [0, 0, 300, 3_000][rng.random_range(0..4)];
    rng.random_range(0..=longest)
}

impl RacesAndRestarts {
    fn count(&self, tally: Tally, hash: u64) -> u32 {
        self.tried.get(&mix(hash, tally as u64)).copied().unwrap_or(0)
    }

    fn add(&mut self, tally: Tally, hash: u64) {
        if self.tried.len() == MOST_KINDS {
            self.tried.clear();
        }
        let count = self.tried.entry(mix(hash, tally as u64)).or_default();
        *count = count.saturating_add(1);
    }

    /// What fails is tried ever more rarely, so that the search gets past it.
    pub fn note_failure(&mut self, disturbance: &Disturbance) {
        self.add(Tally::Failed, disturbance.kind);
    }

    fn dares(&self, kind: u64, rng: &mut Rng) -> bool {
        rng.random_ratio(1, self.count(Tally::Failed, kind).saturating_pow(3).saturating_add(1))
    }

    /// What to do after the run's last step, if that was a write.
    pub fn choose(
        &mut self,
        scene: &Scene,
        settings: &Settings,
        may_race: bool,
        rng: &mut Rng,
    ) -> Result<Option<Disturbance>> {
        let Some(last) = scene.run.records.len().checked_sub(1).filter(|last| scene.run.moved(*last)) else {
            return Ok(None);
        };
        let space = &mut *scene.model.space();
        if settings.restarts {
            let restart = match self.restart_after(scene, space, last) {
                None if rng.random_ratio(1, 4) => self.restart_during(scene, space, rng)?,
                after => after,
            };
            if restart.as_ref().is_some_and(|restart| self.dares(restart.kind, rng)) {
                self.last_restart = scene.requests;
                return Ok(restart);
            }
        }
        if may_race && settings.concurrency > 1 && rng.random_ratio(1, 3) {
            return self.race(scene, space, settings.concurrency, rng);
        }
        Ok(None)
    }

    /// Says whether a restart is due for this step in this state, and if so counts it.
    fn is_due(&mut self, tally: Tally, scene: &Scene, space: &Space, at: StateId, choice: usize) -> bool {
        let (action, since) =
            (scene.model.choices[choice].action as u64, scene.requests.saturating_sub(self.last_restart));
        let is_first = self.count(tally, action) == 0;
        if !is_first && since < RESTART_SPACING[0] {
            return false;
        }
        let symmetry = &scene.model.symmetry;
        let local = symmetry.local(&symmetry.profile(&space.state(at).values()), choice);
        let is_due = is_first || self.count(tally, local) == 0 || since >= RESTART_SPACING[1];
        if is_due {
            self.add(tally, action);
            self.add(tally, local);
        }
        is_due
    }

    fn restart_after(&mut self, scene: &Scene, space: &mut Space, last: usize) -> Option<Disturbance> {
        let record =
            Some(&scene.run.records[last]).filter(|record| record.attempt.event.outcome == Some(Outcome::Ok))?;
        let (before, choice) = (state(space, scene.run.before(last))?, scene.setup.catalog.place(&record.step)?);
        let kind = scene.model.choices[choice].action as u64;
        self.is_due(Tally::RestartAfter, scene, space, before, choice)
            .then(|| Disturbance { group: vec![Step::restart()], kind })
    }

    /// A write that saves is not cut off, since its trace could not go on.
    fn restart_during(&mut self, scene: &Scene, space: &mut Space, rng: &mut Rng) -> Result<Option<Disturbance>> {
        let Some(at) = state(space, scene.run.now()) else { return Ok(None) };
        let mut writes = moves(scene.model, space, at)?;
        writes.retain(|choice| !scene.setup.config.actions[scene.model.choices[*choice].action].saves_anything());
        let Some(&choice) = writes.choose(rng) else { return Ok(None) };
        let last = scene.run.records.last().and_then(|record| record.attempt.exchanges.last());
        let usual_us = last.map_or(1_000.0, |exchange| exchange.duration.as_micros().min(1_000_000) as f64);
        let delay_us = (usual_us * rng.random::<f64>()) as u32;
        let group = vec![grouped(&scene.model.choices[choice].step, 0), grouped(&Step::restart(), delay_us)];
        let is_due =
            scene.target.can_go_together(&group) && self.is_due(Tally::RestartDuring, scene, space, at, choice);
        Ok(is_due.then_some(Disturbance { group, kind: scene.model.choices[choice].action as u64 }))
    }

    fn race(&mut self, scene: &Scene, space: &mut Space, most: usize, rng: &mut Rng) -> Result<Option<Disturbance>> {
        let Some(at) = state(space, scene.run.now()) else { return Ok(None) };
        let (model, symmetry) = (scene.model, &scene.model.symmetry);
        let (writes, reads, profile) =
            (moves(model, space, at)?, reads(model, space, at)?, symmetry.profile(&space.state(at).values()));
        let Some(&first) = writes.choose(rng) else { return Ok(None) };
        // A rival is allowed now, or will be once the first has happened.
        let later = match successors(model, space, at, first)?.first() {
            Some(next) if space.cover_within_bounds(*next)?.is_some() => moves(model, space, *next)?,
            _ => Vec::new(),
        };
        let mut pairs = Vec::new();
        for draw in 0..PAIRS_DRAWN {
            let (a, rivals) = match draw % 8 {
                0 => (first, &reads),
                1 => (first, &later),
                _ => (writes[rng.random_range(0..writes.len())], &writes),
            };
            pairs.extend(rivals.choose(rng).map(|b| (a, *b)));
        }
        let kinds = |(a, b): (usize, usize)| {
            let kind = symmetry.pair(a, b).wrapping_add(symmetry.pair(b, a));
            [kind, mix(kind, symmetry.local(&profile, a).wrapping_add(symmetry.local(&profile, b)))]
        };
        pairs.sort_by_cached_key(|pair| {
            let [kind, situation] = kinds(*pair).map(|hash| u64::from(self.count(Tally::Race, hash)));
            kind + 8 * situation
        });
        for (a, b) in pairs {
            let [kind, situation] = kinds((a, b));
            let mut group =
                vec![grouped(&model.choices[a].step, 0), grouped(&model.choices[b].step, random_delay(rng))];
            if !self.dares(kind, rng) || !conflict(model, space, at, a, b)? || !scene.target.can_go_together(&group) {
                continue;
            }
            self.add(Tally::Race, kind);
            self.add(Tally::Race, situation);
            for _ in 2..rng.random_range(2..=most) {
                let extra = writes[rng.random_range(0..writes.len())];
                group.push(grouped(&model.choices[extra].step, random_delay(rng)));
                if !(conflict(model, space, at, a, extra)? || conflict(model, space, at, b, extra)?)
                    || !scene.target.can_go_together(&group)
                {
                    group.pop();
                }
            }
            group.shuffle(rng);
            return Ok(Some(Disturbance { group, kind }));
        }
        Ok(None)
    }
}

/// The steps that would show what a disturbance did. `first` is the record of the first write concerned.
pub fn follow_up(model: &Model, run: &Run, first: usize, rng: &mut Rng) -> Result<Trace> {
    let space = &mut *model.space();
    let (Some(before), Some(now)) = (state(space, run.before(first)), state(space, run.now())) else {
        return Ok(Vec::new());
    };
    let [then, here] = [reads(model, space, before)?, reads(model, space, now)?];
    let mut ranked = Vec::new();
    for choice in BTreeSet::from_iter(then.iter().chain(&here).copied()) {
        let shows_change =
            !(then.contains(&choice) && here.contains(&choice)) || shows_change(model, space, choice, [before, now])?;
        ranked.push((!shows_change, rng.random::<u32>(), choice));
    }
    ranked.sort_unstable();
    let was_restart = run.records.last().is_some_and(|record| record.step.is_restart());
    let most = if was_restart { READS_AFTER_A_RESTART } else { READS_AFTER_A_RACE };
    let mut steps = Vec::from_iter(ranked.iter().take(most).map(|(.., choice)| model.choices[*choice].step.clone()));
    // A write that no read shows is lost if it can be made again.
    let write = model.choices.iter().position(|choice| {
        (&choice.step.action, &choice.step.args) == (&run.records[first].step.action, &run.records[first].step.args)
    });
    if let Some(write) = write.filter(|_| was_restart)
        && successors(model, space, now, write)?.is_empty()
    {
        steps.push(model.choices[write].step.clone());
    }
    Ok(steps)
}

fn grouped(step: &Step, delay_us: u32) -> Step {
    Step { together: Some(Together { group: 1, delay_us }), ..step.clone() }
}

fn successors(model: &Model, space: &mut Space, from: StateId, choice: usize) -> Result<Vec<StateId>> {
    let (call, mut found) = (space.call_id(&model.choices[choice].call), Vec::new());
    space.successors(from, call, &mut found)?;
    Ok(found)
}

/// The choices that change a state and stay within the bounds.
fn moves(model: &Model, space: &mut Space, at: StateId) -> Result<Vec<usize>> {
    let mut found = Vec::new();
    for edge in space.edges(at)?.iter().filter(|edge| edge.to != at && (edge.choice as usize) < model.choices.len()) {
        found.extend(space.cover_within_bounds(edge.to)?.map(|_| edge.choice as usize));
    }
    found.dedup();
    Ok(found)
}

/// The choices that show something of a state and leave it as it is.
fn reads(model: &Model, space: &mut Space, at: StateId) -> Result<Vec<usize>> {
    let edges = space.edges(at)?;
    let still = edges.chunk_by(|a, b| a.choice == b.choice).filter(|edges| matches!(edges, [edge] if edge.to == at));
    let shows = |choice: &usize| model.choices.get(*choice).is_some_and(|choice| !choice.shows.is_empty());
    Ok(still.map(|edges| edges[0].choice as usize).filter(shows).collect())
}

fn shows_change(model: &Model, space: &mut Space, read: usize, [before, after]: [StateId; 2]) -> Result<bool> {
    for call in &model.choices[read].shows {
        let call = space.call_id(call);
        if space.value(before, call)?.0 != space.value(after, call)?.0 {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether two choices are one action, or their order matters: for what is allowed, for the state, or for what `b` shows.
fn conflict(model: &Model, space: &mut Space, at: StateId, a: usize, b: usize) -> Result<bool> {
    let is_read = successors(model, space, at, b)? == [at];
    let mut ends = [BTreeSet::new(), BTreeSet::new()];
    for (ends, (first, second)) in ends.iter_mut().zip([(a, b), (b, a)]) {
        for middle in successors(model, space, at, first)? {
            if space.cover_within_bounds(middle)?.is_none() {
                return Ok(false);
            }
            let found = successors(model, space, middle, second)?;
            if found.is_empty() || is_read && second == b && shows_change(model, space, b, [at, middle])? {
                return Ok(true);
            }
            ends.extend(found);
        }
    }
    Ok(ends[0] != ends[1] || model.choices[a].action == model.choices[b].action)
}
