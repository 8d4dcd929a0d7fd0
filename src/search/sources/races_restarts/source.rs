//! A source that sends another's steps, and now and then a race or a restart with its reads.

use std::collections::VecDeque;
use std::sync::Mutex;

use base::error::Result;
use base::threads::lock;
use rand::RngExt;

use super::choose::{Disturbance, Moment, RacesAndRestarts};
use super::follow_up::follow_up;
use crate::drivers::Ending;
use crate::run::{Scene, Setup, StepSource, TracePlan};
use crate::search::settings::Settings;
use crate::trace::{Rng, Step, Trace};

pub struct Disturbed<'a> {
    inner: Box<dyn StepSource + 'a>,
    setup: &'a Setup,
    settings: &'a Settings,
    tried: &'a Mutex<RacesAndRestarts>,
    may_race: bool,
    phase: Phase,
}

#[derive(Default)]
enum Phase {
    /// The inner source has the turn.
    #[default]
    Calm,
    /// Its last step was sent.
    Due,
    /// With the record of the first write concerned.
    Sent(Disturbance, usize),
    Reading(Disturbance, VecDeque<Step>),
}

impl<'a> Disturbed<'a> {
    /// The offer's own source, where nothing is to be put in.
    pub fn around(
        plan: TracePlan<'a>,
        setup: &'a Setup,
        settings: &'a Settings,
        tried: &'a Mutex<RacesAndRestarts>,
        rng: &mut Rng,
    ) -> Box<dyn StepSource + 'a> {
        // Races throw a plan off its route, so half of the traces are left in peace.
        let may_race = settings.concurrency > 1 && rng.random();
        if !plan.is_open || !(may_race || settings.restarts) {
            return plan.steps;
        }
        Box::new(Self { inner: plan.steps, setup, settings, tried, may_race, phase: Phase::Calm })
    }
}

impl StepSource for Disturbed<'_> {
    fn next(&mut self, scene: &Scene, rng: &mut Rng) -> Result<Option<Trace>> {
        let Scene { run, requests, driver } = *scene;
        match (std::mem::take(&mut self.phase), self.setup.model()) {
            (Phase::Due, Some(model)) => {
                let moment = Moment { setup: self.setup, model, run, requests, driver };
                if let Some(disturbance) = lock(self.tried).choose(&moment, self.settings, self.may_race, rng)? {
                    let group = disturbance.group.clone();
                    // A restart alone is about the write before it.
                    self.phase = Phase::Sent(disturbance, run.records.len() - usize::from(group.len() == 1));
                    return Ok(Some(group));
                }
            }
            (Phase::Reading(disturbance, mut reads), _) => match reads.pop_front() {
                Some(read) => {
                    self.phase = Phase::Reading(disturbance, reads);
                    return Ok(Some(vec![read]));
                }
                None => self.inner.go_on_from(run),
            },
            _ => {}
        }
        self.inner.next(scene, rng)
    }

    fn observe(&mut self, scene: &Scene, was_sent: bool, rng: &mut Rng) -> Result<()> {
        self.phase = match (std::mem::take(&mut self.phase), self.setup.model()) {
            (Phase::Calm, _) => {
                self.inner.observe(scene, was_sent, rng)?;
                if was_sent { Phase::Due } else { Phase::Calm }
            }
            (Phase::Sent(disturbance, first), Some(model)) if was_sent && !scene.run.is_over() => {
                Phase::Reading(disturbance, follow_up(model, scene.run, first, rng)?.into())
            }
            (Phase::Sent(disturbance, _), _) => Phase::Reading(disturbance, VecDeque::new()),
            (phase, _) => phase,
        };
        if let (Phase::Reading(disturbance, _), Some(Ending::Failed)) = (&self.phase, &scene.run.ending) {
            lock(self.tried).note_failure(disturbance);
        }
        Ok(())
    }
}
