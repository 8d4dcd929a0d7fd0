//! Decides which finding a fault belongs to. One that looks known is only counted. A new one goes through four stages:
//! shrink, confirm, explain and name.

use std::sync::Mutex;

use super::confirm::{Confirmed, confirm};
use super::explain::explain;
use super::false_guards::Guards;
use super::interleavings::{failing_against_itself, failing_alike, failing_in_sequence};
use super::known::{Approach, KnownFaults};
use super::name::id_of;
use super::network::Network;
use super::shrink::shrinker::{Budget, Shrinker};
use super::step_log::narrow_log;
use super::symptom::{Symptom, moves, situation};
use crate::drivers::Patience;
use crate::error::Result;
use crate::findings::Case;
use crate::model::{StateRef, sift};
use crate::oracle::{Record, Run};
use crate::run::{Runner, Setup};
use crate::threads::lock;
use crate::trace::{Fault, Kind, Outcome, Rate, calmed};

#[derive(Default)]
pub struct Triage {
    guards: Mutex<Guards>,
    known: Mutex<KnownFaults>,
    pub network: Mutex<Network>,
}

/// How much a fault is worth.
#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    /// Shrinking has had its share of the run, so only a new symptom is shrunk.
    Thrifty,
    Usual,
    /// It was set aside this many times, and is known only by its own unshrunk finding.
    Again(u32),
}

/// Why a fault is no finding.
pub enum Dismissal {
    /// It was in doubt, and did not come back.
    Unconfirmed,
    /// It comes back no more often than on any other step.
    Network,
    /// A law only seemed to be broken: the write was late, or the field moves by itself.
    Habit,
}

pub struct Diagnosis {
    pub id: String,
    /// Set if the fault was shrunk, with the reproducer's run.
    pub case: Option<(Case, Run)>,
    /// The state and choice at which the API went wrong.
    pub culprit: Option<(StateRef, usize)>,
}

fn approach(setup: &Setup, run: &Run, index: usize) -> Approach {
    let circumstances = match (setup.model(), situation(setup, run, index)) {
        (Some(model), Some((state, choice))) => model.circumstances(state, choice),
        _ => Vec::new(),
    };
    Approach { moves: moves(run, index), circumstances }
}

/// A read that shows a wrong value is only the messenger: the last move before it is to blame.
fn culprit(setup: &Setup, run: &Run, fault: &Fault) -> Option<(StateRef, usize)> {
    // After a race or a restart, no one step is to be avoided.
    if run.is_disturbed() && fault.violation.is_some() {
        return None;
    }
    let (state, choice) = situation(setup, run, fault.at)?;
    let mut space = setup.model()?.space();
    let id = space.id(state);
    let is_read = space.edges_under(id, &[choice]).ok()?.iter().any(|edge| edge.to == id);
    let is_messenger = is_read && fault.kind == Kind::ObservationMismatch;
    let last_move = (0..fault.at).rev().find(|index| is_messenger && run.moved(*index));
    situation(setup, run, last_move.unwrap_or(fault.at)).map(|(state, choice)| (state.clone(), choice))
}

/// A step of unknown outcome can explain away the step that really went wrong, so that a later one is blamed.
/// Gives a run without such steps that fails too, with its fault.
fn failing_without_doubt(runner: &mut Runner, run: &Run, fault: &Fault) -> Result<Option<(Run, Fault)>> {
    let is_in_doubt =
        |record: &Record| record.attempt.event.outcome == Some(Outcome::Unknown) && record.step.together.is_none();
    let certain = run.records[..=fault.at].iter().filter(|record| !is_in_doubt(record));
    let trace = Vec::from_iter(certain.map(|record| record.step.clone()));
    if fault.violation.is_none() || trace.len() > fault.at {
        return Ok(None);
    }
    failing_alike(runner, &trace, fault)
}

/// For a trace that has been shrunk: one that fails too with less of a disturbance, and so names the cause better.
fn failing_more_calmly(runner: &mut Runner, run: &Run) -> Result<Option<(Run, Fault)>> {
    let fault = &run.faults[0];
    if !run.is_disturbed() || fault.breach.is_some() || runner.setup.shared.stop.is_requested() {
        return Ok(None);
    }
    if let Some(found) = failing_in_sequence(runner, run, fault)? {
        return Ok(Some(found));
    }
    if run.records.iter().any(|record| record.step.is_restart())
        && let Some(found) = failing_alike(runner, &calmed(&run.trace()), fault)?
    {
        return Ok(Some(found));
    }
    if fault.violation.is_some() { failing_against_itself(runner, run, fault) } else { Ok(None) }
}

impl Triage {
    /// For a fault that could not be looked into, since the run is ending: it is listed as it was met.
    pub fn as_it_was_met(&self, setup: &Setup, run: &Run, fault: &Fault) -> Result<Diagnosis> {
        let run = run.clone().up_to(fault.clone());
        let symptom = Symptom::of(setup, &self.guards, &run, &run.faults[0])?;
        let met = Confirmed {
            run,
            symptom,
            rate: Rate::default(),
            severity: fault.severity,
            is_unshrunk: true,
            log: String::new(),
        };
        let mut case = explain(setup, &self.guards, &met, id_of(setup, &met))?;
        case.finding.unconfirmed = fault.is_doubtful;
        Ok(Diagnosis { id: case.finding.id.clone(), case: Some((case, met.run)), culprit: None })
    }

    pub fn diagnose(
        &self,
        runner: &mut Runner,
        (run, fault): (&Run, &Fault),
        budget: Budget,
        effort: Effort,
    ) -> Result<Result<Diagnosis, Dismissal>> {
        let setup = runner.setup;
        let symptom = Symptom::of(setup, &self.guards, run, fault)?;
        let here = approach(setup, run, fault.at);
        let is_enough = effort == Effort::Thrifty
            || matches!(symptom.kind, Kind::Timeout | Kind::LawViolation) && !symptom.is_lost_write()
            || !fault.is_critical();
        if fault.breach.is_some() && lock(&self.known).is_muted(&symptom) {
            return Ok(Err(Dismissal::Habit));
        }
        let known = if matches!(effort, Effort::Again(_)) {
            None
        } else {
            lock(&self.known).recognise(&symptom, &here, is_enough)
        };
        if let Some(id) = known {
            // A wrong value may have been written long before it was read, so only the first case says where.
            let culprit = if symptom.kind == Kind::ObservationMismatch { None } else { culprit(setup, run, fault) };
            return Ok(Ok(Diagnosis { id, case: None, culprit }));
        }
        let plainer = match symptom.kind {
            Kind::NotLinearizable => failing_in_sequence(runner, run, fault)?,
            _ => failing_without_doubt(runner, run, fault)?,
        };
        if let Some((plain, fault)) = plainer {
            return self.diagnose(runner, (&plain, &fault), budget, effort);
        }
        let is_late_death = symptom.kind == Kind::Crash && run.records[fault.at].attempt.fault.is_none();
        let (failing, patience) = (run.clone().up_to(fault.clone()), Patience::awaiting_death(is_late_death));
        let log = runner.target.log_tail();

        let mut shrinker = Shrinker::new(runner, &self.guards, (budget, patience), failing, symptom.clone());
        let is_mishap = run.records[fault.at].had_mishap() && fault.kind != Kind::Crash;
        shrinker.odds = is_mishap.then(|| lock(&self.network).weigh(run, fault));
        let rate = if shrinker.is_worth_shrinking()? { Some(shrinker.shrink_to_earliest_sign()?) } else { None };
        let confirmed = rate.map(|rate| confirm(&mut shrinker, rate, fault.is_doubtful, log)).transpose()?;
        let Some(confirmed) = confirmed.flatten() else {
            if fault.breach.is_some() {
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
            .map(|(calm, fault)| self.diagnose(runner, (&calm, &fault), budget, Effort::Usual))
            .transpose()?
        {
            Some(Ok(diagnosis)) => diagnosis,
            _ => {
                let mut case = explain(setup, &self.guards, &confirmed, id_of(setup, &confirmed))?;
                narrow_log(runner, &confirmed.run, &confirmed.run.faults[0], &mut case.account);
                tracing::debug!("shrank {} to {} steps", case.finding.id, case.finding.steps);
                let culprit = if is_flaky { None } else { culprit(setup, &confirmed.run, &confirmed.run.faults[0]) };
                Diagnosis { id: case.finding.id.clone(), case: Some((case, confirmed.run)), culprit }
            }
        };
        lock(&self.known).remember(symptom, &diagnosis.id, needed);
        Ok(Ok(diagnosis))
    }
}
