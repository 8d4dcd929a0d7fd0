//! Decides which finding a failure belongs to. One that looks known is only counted. A new one goes through four stages:
//! shrink, confirm, explain and name.

use std::sync::Mutex;

use base::error::Result;
use base::threads::lock;
use itertools::Itertools;

use super::confirm::{Confirmed, confirm};
use super::explain::explain;
use super::false_guards::Guards;
use super::interleavings::{failing_against_itself, failing_alike, failing_in_sequence};
use super::known::{Approach, KnownFailures};
use super::name::id_of;
use super::network::Network;
use super::shrink::shrinker::{Budget, Shrinker};
use super::step_log::narrow_log;
use super::symptom::{Symptom, moves, situation};
use crate::drivers::{Patience, Record};
use crate::findings::Case;
use crate::model::{StateRef, sift};
use crate::oracle::Run;
use crate::run::{Runner, Setup};
use crate::trace::{Failure, Kind, Outcome, Rate, calmed};

#[derive(Default)]
pub struct Triage {
    guards: Mutex<Guards>,
    known: Mutex<KnownFailures>,
    pub network: Mutex<Network>,
}

/// How much a failure is worth.
#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    /// Shrinking has had its share of the run, so only a new symptom is shrunk.
    Thrifty,
    Usual,
    /// It was set aside this many times, and is known only by its own unshrunk finding.
    Again(u32),
}

/// Why a failure is no finding.
pub enum Dismissal {
    /// It was in doubt, and did not come back.
    Unconfirmed,
    /// It comes back no more often than on any other step.
    Network,
    /// A law only seemed to be broken, or a version to differ: the write was late, or the field moves by itself.
    Habit,
}

pub struct Diagnosis {
    pub id: String,
    /// Set if the failure was shrunk, with the reproducer's run.
    pub case: Option<(Case, Run)>,
    /// The state and choice at which the API went wrong.
    pub culprit: Option<(StateRef, usize)>,
}

fn approach(setup: &Setup, run: &Run, index: usize) -> Approach {
    let circumstances = match (setup.model(), situation(setup, run, index)) {
        (Some(model), Some((state, choice))) if !run.is_history() => model.circumstances(state, choice),
        _ => Vec::new(),
    };
    // An error that is known only on invalid input is news on valid input.
    let invalid = run.records[index].step.is_invalid().then(|| "@invalid".into());
    Approach { moves: moves(run, index).into_iter().chain(invalid).sorted().collect(), circumstances }
}

/// A read that shows a wrong value is only the messenger: the last move before it is to blame.
fn culprit(setup: &Setup, run: &Run, failure: &Failure) -> Option<(StateRef, usize)> {
    // After a race or a restart, no one step is to be avoided.
    if run.is_disturbed() && failure.violation.is_some() {
        return None;
    }
    let (state, choice) = situation(setup, run, failure.at)?;
    let mut space = setup.model()?.space();
    let id = space.id(state);
    let is_read = space.edges_under(id, &[choice]).ok()?.iter().any(|edge| edge.to == id);
    let is_messenger = is_read && failure.kind == Kind::ObservationMismatch;
    let last_move = (0..failure.at).rev().find(|index| is_messenger && run.moved(*index));
    situation(setup, run, last_move.unwrap_or(failure.at)).map(|(state, choice)| (state.clone(), choice))
}

/// A step of unknown outcome can explain away the step that really went wrong, so that a later one is blamed.
/// Gives a run without such steps that fails too, with its failure.
fn failing_without_doubt(runner: &mut Runner, run: &Run, failure: &Failure) -> Result<Option<(Run, Failure)>> {
    let is_in_doubt =
        |record: &Record| record.event.outcome == Some(Outcome::Unknown) && record.step.together.is_none();
    let certain = run.records[..=failure.at].iter().filter(|record| !is_in_doubt(record));
    let trace = Vec::from_iter(certain.map(|record| record.step.clone()));
    if failure.violation.is_none() || trace.len() > failure.at {
        return Ok(None);
    }
    failing_alike(runner, &trace, failure)
}

/// For a trace that has been shrunk: one that fails too with less of a disturbance, and so names the cause better.
fn failing_more_calmly(runner: &mut Runner, run: &Run) -> Result<Option<(Run, Failure)>> {
    let failure = &run.failures[0];
    if !run.is_disturbed() || run.is_history() || failure.law.is_some() || runner.setup.shared.stop.is_requested() {
        return Ok(None);
    }
    if let Some(found) = failing_in_sequence(runner, run, failure)? {
        return Ok(Some(found));
    }
    if run.records.iter().any(|record| record.step.is_fault())
        && let Some(found) = failing_alike(runner, &calmed(&run.trace()), failure)?
    {
        return Ok(Some(found));
    }
    if failure.violation.is_some() { failing_against_itself(runner, run, failure) } else { Ok(None) }
}

impl Triage {
    /// For a failure that could not be looked into, since the run is ending: it is listed as it was met.
    pub fn as_it_was_met(&self, setup: &Setup, run: &Run, failure: &Failure) -> Result<Diagnosis> {
        let run = run.clone().up_to(failure.clone());
        let symptom = Symptom::of(setup, &self.guards, &run, &run.failures[0])?;
        let met = Confirmed {
            run,
            symptom,
            rate: Rate::default(),
            severity: failure.severity,
            is_unshrunk: true,
            log: String::new(),
        };
        let mut case = explain(setup, &self.guards, &met, id_of(setup, &met))?;
        case.finding.unconfirmed = failure.is_doubtful;
        Ok(Diagnosis { id: case.finding.id.clone(), case: Some((case, met.run)), culprit: None })
    }

    pub fn diagnose(
        &self,
        runner: &mut Runner,
        run: &Run,
        failure: &Failure,
        budget: Budget,
        effort: Effort,
    ) -> Result<Result<Diagnosis, Dismissal>> {
        let setup = runner.setup;
        let symptom = Symptom::of(setup, &self.guards, run, failure)?;
        let here = approach(setup, run, failure.at);
        let is_enough = effort == Effort::Thrifty
            || matches!(symptom.kind, Kind::Timeout | Kind::LawViolation | Kind::BehaviourChange)
                && !symptom.is_lost_write
            || !failure.is_critical();
        let may_be_habit = failure.law.is_some() || failure.change.is_some();
        if may_be_habit && lock(&self.known).is_muted(&symptom) {
            return Ok(Err(Dismissal::Habit));
        }
        let known = if matches!(effort, Effort::Again(_)) {
            None
        } else {
            lock(&self.known).recognise(&symptom, &here, is_enough)
        };
        if let Some(id) = known {
            // A wrong value may have been written long before it was read, so only the first case says where.
            let culprit = if symptom.kind == Kind::ObservationMismatch { None } else { culprit(setup, run, failure) };
            return Ok(Ok(Diagnosis { id, case: None, culprit }));
        }
        let plainer = match symptom.kind {
            _ if run.is_history() => None,
            Kind::NotLinearizable => failing_in_sequence(runner, run, failure)?,
            _ => failing_without_doubt(runner, run, failure)?,
        };
        if let Some((plain, failure)) = plainer {
            return self.diagnose(runner, &plain, &failure, budget, effort);
        }
        let is_late_death = symptom.kind == Kind::Crash && run.records[failure.at].failure.is_none();
        let (failing, patience) = (run.clone().up_to(failure.clone()), Patience::awaiting_death(is_late_death));
        let log = runner.driver.log_tail();
        let outage_elsewhere = || setup.shared.outage.responses_since_another(&symptom.action);
        let outage = outage_elsewhere();

        let mut shrinker = Shrinker::new(runner, &self.guards, budget, patience, failing, symptom.clone());
        let is_mishap = run.records[failure.at].had_mishap() && failure.kind != Kind::Crash;
        shrinker.odds = is_mishap.then(|| lock(&self.network).weigh(run, failure));
        let rate = if shrinker.is_worth_shrinking()? { Some(shrinker.shrink_to_earliest_observation()?) } else { None };
        let is_noisy = lock(&self.known).is_noisy_besides(&symptom);
        let confirm = |rate| confirm(&mut shrinker, rate, failure.is_doubtful, is_noisy, log);
        let mut confirmed = rate.map(confirm).transpose()?.flatten();
        // A service that hangs as a whole fails every step every time, and only the first is to blame.
        confirmed.take_if(|_| is_mishap && outage.is_some() && outage == outage_elsewhere());
        let Some(confirmed) = confirmed else {
            if may_be_habit {
                lock(&self.known).dismiss(symptom);
                return Ok(Err(Dismissal::Habit));
            }
            lock(&self.network).dismissed += u64::from(is_mishap);
            return Ok(Err(if is_mishap { Dismissal::Network } else { Dismissal::Unconfirmed }));
        };
        let mut needed = approach(setup, &confirmed.run, confirmed.run.records.len() - 1);
        needed.circumstances = sift(&needed.circumstances, &here.circumstances, true);
        let is_flaky = confirmed.rate.failed < confirmed.rate.tried;
        if is_flaky && !confirmed.run.is_disturbed() {
            needed.moves.clear();
        }

        let calmer = if confirmed.is_unshrunk { None } else { failing_more_calmly(runner, &confirmed.run)? };
        let diagnosis = match calmer
            .map(|(calm, failure)| self.diagnose(runner, &calm, &failure, budget, Effort::Usual))
            .transpose()?
        {
            Some(Ok(diagnosis)) => diagnosis,
            _ => {
                let mut case = explain(setup, &self.guards, &confirmed, id_of(setup, &confirmed))?;
                narrow_log(runner, &confirmed.run, &confirmed.run.failures[0], &mut case.account);
                tracing::debug!("shrank {} to {} steps", case.finding.id, case.finding.steps);
                let culprit = if is_flaky { None } else { culprit(setup, &confirmed.run, &confirmed.run.failures[0]) };
                Diagnosis { id: case.finding.id.clone(), case: Some((case, confirmed.run)), culprit }
            }
        };
        lock(&self.known).remember(symptom, &diagnosis.id, needed);
        Ok(Ok(diagnosis))
    }
}
