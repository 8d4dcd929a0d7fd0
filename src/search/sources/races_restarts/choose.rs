//! Chooses, by the model, what to send together and when to restart.

use base::error::Result;
use foldhash::HashMap;
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::conflicts::{conflict, moves, reads, state, successors};
use crate::drivers::Driver;
use crate::model::{Model, Space, StateId};
use crate::oracle::Run;
use crate::run::Setup;
use crate::search::settings::Settings;
use crate::trace::{Fault, Rng, Step, Together, Trace, mix, race, race_size};

/// The pairs that are drawn each time. The rarest in which the order matters is sent.
const PAIRS_DRAWN: usize = 16;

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

/// A scene with its model.
pub struct Moment<'a> {
    pub setup: &'a Setup,
    pub model: &'a Model,
    pub run: &'a Run,
    pub requests: u64,
    pub driver: &'a dyn Driver,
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
        moment: &Moment,
        settings: &Settings,
        may_race: bool,
        rng: &mut Rng,
    ) -> Result<Option<Disturbance>> {
        let Some(last) = moment.run.records.len().checked_sub(1).filter(|last| moment.run.moved(*last)) else {
            return Ok(None);
        };
        let space = &mut *moment.model.space();
        if settings.restarts {
            let restart = match self.restart_after(moment, space, last) {
                None if rng.random_ratio(1, 4) => self.restart_during(moment, space, rng)?,
                after => after,
            };
            if restart.as_ref().is_some_and(|restart| self.dares(restart.kind, rng)) {
                self.last_restart = moment.requests;
                return Ok(restart);
            }
        }
        if may_race && settings.concurrency > 1 && rng.random_ratio(1, 3) {
            return self.race(moment, space, settings.concurrency, rng);
        }
        Ok(None)
    }

    /// Says whether a restart is due for this step in this state, and if so counts it.
    fn is_due(&mut self, tally: Tally, moment: &Moment, space: &Space, at: StateId, choice: usize) -> bool {
        let (action, since) =
            (moment.model.choices[choice].action as u64, moment.requests.saturating_sub(self.last_restart));
        let is_first = self.count(tally, action) == 0;
        if !is_first && since < RESTART_SPACING[0] {
            return false;
        }
        let symmetry = &moment.model.symmetry;
        let local = symmetry.local(&symmetry.profile(&space.state(at).values()), choice);
        let is_due = is_first || self.count(tally, local) == 0 || since >= RESTART_SPACING[1];
        if is_due {
            self.add(tally, action);
            self.add(tally, local);
        }
        is_due
    }

    fn restart_after(&mut self, moment: &Moment, space: &mut Space, last: usize) -> Option<Disturbance> {
        let record = Some(&moment.run.records[last]).filter(|record| record.is_ok())?;
        let (before, choice) = (state(space, moment.run.before(last))?, moment.setup.catalog.place(&record.step)?);
        let kind = moment.model.choices[choice].action as u64;
        self.is_due(Tally::RestartAfter, moment, space, before, choice)
            .then(|| Disturbance { group: vec![Step::inject(Fault::Restart)], kind })
    }

    /// A write that saves is not cut off, since its trace could not go on.
    fn restart_during(&mut self, moment: &Moment, space: &mut Space, rng: &mut Rng) -> Result<Option<Disturbance>> {
        let Some(at) = state(space, moment.run.now()) else { return Ok(None) };
        let mut writes = moves(moment.model, space, at)?;
        writes.retain(|choice| !moment.setup.config.actions[moment.model.choices[*choice].action].saves_anything());
        let Some(&choice) = writes.choose(rng) else { return Ok(None) };
        let usual_us =
            moment.run.records.last().map_or(1_000, |last| last.answer.duration.as_micros().min(1_000_000)) as f64;
        let delay_us = (usual_us * rng.random::<f64>()) as u32;
        let group =
            vec![grouped(&moment.model.choices[choice].step, 0), grouped(&Step::inject(Fault::Restart), delay_us)];
        let is_due =
            moment.driver.can_go_together(&group) && self.is_due(Tally::RestartDuring, moment, space, at, choice);
        Ok(is_due.then_some(Disturbance { group, kind: moment.model.choices[choice].action as u64 }))
    }

    fn race(&mut self, moment: &Moment, space: &mut Space, most: usize, rng: &mut Rng) -> Result<Option<Disturbance>> {
        let Some(at) = state(space, moment.run.now()) else { return Ok(None) };
        let (model, symmetry) = (moment.model, &moment.model.symmetry);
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
            let mut group = vec![model.choices[a].step.clone(), model.choices[b].step.clone()];
            if !self.dares(kind, rng) || !conflict(model, space, at, a, b)? || !moment.driver.can_go_together(&group) {
                continue;
            }
            self.add(Tally::Race, kind);
            self.add(Tally::Race, situation);
            for _ in 2..race_size(most, rng) {
                let extra = writes[rng.random_range(0..writes.len())];
                group.push(model.choices[extra].step.clone());
                if !(conflict(model, space, at, a, extra)? || conflict(model, space, at, b, extra)?)
                    || !moment.driver.can_go_together(&group)
                {
                    group.pop();
                }
            }
            return Ok(Some(Disturbance { group: race(group, rng), kind }));
        }
        Ok(None)
    }
}

fn grouped(step: &Step, delay_us: u32) -> Step {
    Step { together: Some(Together { group: 1, delay_us }), ..step.clone() }
}
