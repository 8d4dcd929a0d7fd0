//! Gathers examples, fuzzes the draft as a user would, and learns from each disagreement until none comes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use base::error::{Error, Result};
use base::stop::Stop;
use base::temp_folder::TempFolder;
use base::threads::{joined, lock};
use itertools::Itertools;
use tla::EngineKind;

use super::bind::config::Surroundings;
use super::bind::plan::Plan;
use super::facts::Trouble;
use super::failures::{Failures, Listener};
use super::gather::Gatherer;
use super::induce::trim::{Retreat, Trimmed};
use super::observer::Observer;
use super::rules::tla_module::NAME;
use crate::findings::{Case, Policy};
use crate::run::{ModelChoice, Runner, Setup};
use crate::search::{Campaign, Limits, Notice, ResumeState, Settings};
use crate::trace::{Kind, mix};

/// The share of the whole budget by which the first draft is ready, and by which the last trial ends.
const FIRST_DRAFT: f64 = 0.72;
const LAST_TRIAL: f64 = 0.96;
/// From here on, a rule that fails a trial is loosened even if it has been learnt anew, so that a long trial remains.
const LAST_CHANGE: f64 = 0.88;
/// In requests.
const LONGEST_TRIAL: u64 = 20_000;
const SHORTEST_TRIAL: u64 = 200;
const SHRINKING_IN_A_TRIAL: u64 = 100;
/// A trial that has failed goes on for so long, since the next would have to cover the same ground again.
const AFTER_A_DISAGREEMENT: u64 = 400;

/// An action that has been wrong in one way so often gives way.
const MOST_DISAGREEMENTS: usize = 3;

pub struct Budget {
    pub requests: u64,
    pub time: Duration,
    pub started: Instant,
    pub spent: u64,
    pub stop: Stop,
}

pub struct Refinery<'a> {
    pub plan: &'a Plan,
    /// With paths that hold from any folder.
    pub surroundings: Surroundings,
    /// Makes a setup of a config's path and text.
    pub open: &'a dyn Fn(&Path, String, &ModelChoice) -> Result<Setup>,
    /// Hears what is being done, and how many requests have been sent.
    pub tell: &'a dyn Fn(&str, u64),
    pub budget: Budget,
    pub seed: u64,
}

pub struct Learnt {
    pub trimmed: Trimmed,
    pub reused: BTreeSet<usize>,
    pub failures: Failures,
    /// The requests of the trial that this very model passed.
    pub passed: Option<u64>,
    /// Each action whose rule gave way after a trial, and how.
    pub loosened: Vec<String>,
    /// Why that trial tested too little, if it did.
    pub untested: Option<String>,
}

struct Trial {
    requests: u64,
    disagreements: Vec<Case>,
    untested: Option<String>,
}

impl Budget {
    /// The share that is gone, of the requests or of the time, with `more` requests besides those counted.
    fn used(&self, more: u64) -> f64 {
        let time =
            if self.stop.is_requested() { 1.0 } else { self.started.elapsed().as_secs_f64() / self.time.as_secs_f64() };
        time.max((self.spent + more) as f64 / self.requests as f64)
    }

    /// What is left until a share is gone.
    fn until(&self, share: f64) -> Limits {
        let requests = Some(((self.requests as f64 * share) as u64).saturating_sub(self.spent));
        Limits {
            requests,
            time: Some(self.time.mul_f64(share).saturating_sub(self.started.elapsed())),
            ..Limits::default()
        }
    }
}

impl Refinery<'_> {
    /// `violations` are the laws that the service breaks, each with an operation at which it does.
    pub fn run(&mut self, violations: BTreeSet<(&'static str, usize)>) -> Result<Learnt> {
        let folder = TempFolder::new()?;
        let mut gatherer = Gatherer::new(Observer::new(self.plan, violations), self.seed);
        let (mut counts, mut passed, mut untested) = (BTreeMap::<_, usize>::new(), None, None);
        self.gather(&mut gatherer, folder.path(), FIRST_DRAFT)?;
        for round in 0.. {
            let Some(trial) = self.trial(&mut gatherer, folder.path(), round)? else { break };
            if trial.disagreements.is_empty() {
                (passed, untested) = (Some(trial.requests), trial.untested);
                break;
            }
            let calls = |case: &Case| case.trace.iter().filter_map(|step| self.plan.call(step)).collect();
            gatherer.disagreements = trial.disagreements.iter().map(calls).collect();
            let (before, used) = (gatherer.trimmed().text(), self.budget.used(0));
            let is_last_chance = self.budget.used(SHORTEST_TRIAL) >= LAST_CHANGE;
            self.gather(&mut gatherer, folder.path(), if is_last_chance { used } else { used + (1.0 - used) / 16.0 })?;
            let has_learnt = gatherer.trimmed().text() != before;
            let failed = trial.disagreements.iter().map(|it| &it.finding);
            for (action, kind) in failed.filter_map(|it| Some((self.plan.place(&it.action)?, it.kind))).unique() {
                let count = counts.entry((action, kind)).or_default();
                *count += 1;
                let retreat = retreat(kind).filter(|_| !has_learnt || *count >= MOST_DISAGREEMENTS || is_last_chance);
                if retreat.is_some_and(|retreat| !gatherer.retreats.insert((action, retreat))) {
                    gatherer.retreats.insert((action, Retreat::LeftOut));
                }
            }
        }
        let loosened = |(action, retreat): &(usize, Retreat)| {
            let how = match retreat {
                Retreat::MayRefuse => "may be refused",
                Retreat::ShowsNothing => "its response is not checked",
                Retreat::NoGuard => "has no conditions",
                Retreat::LeftOut => "left out",
            };
            format!("{} ({how})", self.plan.actions[*action].head.name)
        };
        let loosened = gatherer.retreats.iter().map(loosened).collect();
        let (trimmed, Observer { facts, failures, .. }) = (gatherer.trimmed(), gatherer.observer);
        Ok(Learnt { trimmed, reused: facts.reused, failures, passed, loosened, untested })
    }

    fn gather(&mut self, gatherer: &mut Gatherer, folder: &Path, share: f64) -> Result<()> {
        let choice = ModelChoice { are_actions_alone: true, ..ModelChoice::default() };
        let setup = (self.open)(&folder.join("tlafuzz.toml"), self.plan.bare_config(&self.surroundings), &choice)?;
        setup.shared.limit_to(self.budget.until(1.0).time.unwrap_or_default());
        let result = Runner::open(&setup, 0).and_then(|mut runner| {
            let result = gatherer.gather(&mut runner, &mut |sent| {
                (self.tell)("gathering examples", self.budget.spent + sent);
                self.budget.used(sent) >= share
            });
            self.budget.spent += runner.driver.sent();
            result
        });
        setup.shared.unless_unrestored(
            result.or_else(
                |error| if error.is_abandoned() || self.budget.stop.is_requested() { Ok(()) } else { Err(error) },
            ),
        )
    }

    /// `None` if there is no budget for one, or nothing to try.
    fn trial(&mut self, gatherer: &mut Gatherer, folder: &Path, round: u64) -> Result<Option<Trial>> {
        let (model, mut limits) = (gatherer.trimmed().model, self.budget.until(LAST_TRIAL));
        limits.requests = limits.requests.min(Some(LONGEST_TRIAL));
        if limits.requests < Some(SHORTEST_TRIAL) || self.budget.used(0) >= LAST_TRIAL || !model.has_state() {
            return Ok(None);
        }
        for (ending, text) in [("tla", model.module("", |_| Vec::new())), ("cfg", model.cfg())] {
            let path = folder.join(NAME).with_extension(ending);
            std::fs::write(&path, text).map_err(Error::writing(&path))?;
        }
        // Those say nothing of the model, and looking into them would take most of the trial.
        let mut surroundings = self.surroundings.clone();
        surroundings.detect.extend(["law_violation", "error_response"].map(|kind| (kind.to_owned(), false.into())));
        let text = self.plan.config(&surroundings, (&model, &format!("{NAME}.tla")), &gatherer.observer.facts.reused);
        let text = text + &format!("\n[fuzz]\nshrink_budget = {SHRINKING_IN_A_TRIAL}\n");
        let choice = ModelChoice { engine: Some(EngineKind::Embedded), ..ModelChoice::default() };
        let setup = (self.open)(&folder.join("tlafuzz.toml"), text, &choice)?;
        let has_access_flaw = gatherer.observer.facts.troubles.iter().any(|(_, it)| *it == Trouble::Broke("access"));
        limits.after_mismatch = (!has_access_flaw).then_some(AFTER_A_DISAGREEMENT);
        let failures = Mutex::new(std::mem::take(&mut gatherer.observer.failures));
        let settings =
            Settings { seed: mix(self.seed, round), workers: 1, limits, shrinks_once: true, ..Settings::default() };
        let mut campaign =
            Campaign::new(&setup, settings, Policy::plain(setup.config.waivers.clone()), ResumeState::default());
        campaign.strategies.push(Box::new(Listener(&failures)));
        // There the service is wrong, and the model right.
        let is_breach = |case: &Case| {
            let action = self.plan.place(&case.finding.action);
            action.is_some_and(|action| gatherer.observer.facts.troubles.contains(&(action, Trouble::Broke("access"))))
        };
        let (sender, notices) = crossbeam_channel::bounded(256);
        let mut disagreements = Vec::new();
        std::thread::scope(|scope| {
            let search = scope.spawn(|| campaign.run(sender));
            for notice in notices {
                (self.tell)("fuzzing the draft", self.budget.spent + campaign.requests.load(Ordering::Relaxed));
                if let Notice::Found(case) = notice
                    && retreat(case.finding.kind).is_some()
                    && !is_breach(&case)
                {
                    tracing::debug!(
                        "{}: {:?}",
                        case.finding.message,
                        Vec::from_iter(case.trace.iter().map(ToString::to_string))
                    );
                    disagreements.push(*case);
                }
            }
            joined(search)
        })?;
        let summary = campaign.summary();
        self.budget.spent += summary.requests + summary.shrink_requests;
        gatherer.observer.failures = std::mem::take(&mut lock(&failures));
        Ok(Some(Trial { requests: summary.requests, disagreements, untested: summary.untested }))
    }
}

/// What a model gives up that keeps being wrong in this way.
fn retreat(kind: Kind) -> Option<Retreat> {
    match kind {
        Kind::RefusedButAllowed => Some(Retreat::MayRefuse),
        Kind::ObservationMismatch => Some(Retreat::ShowsNothing),
        Kind::AcceptedButForbidden => Some(Retreat::NoGuard),
        Kind::InvariantViolation => Some(Retreat::LeftOut),
        _ => None,
    }
}
