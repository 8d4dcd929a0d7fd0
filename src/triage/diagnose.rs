//! Decides which finding a fault belongs to. One that looks known is only counted. A new one goes through four stages:
//! shrink, confirm, explain and name.

use std::sync::Mutex;

use super::confirm::confirm;
use super::explain::explain;
use super::false_guards::Guards;
use super::interleavings::failing_in_sequence;
use super::known::{Approach, KnownFaults};
use super::name::id_of;
use super::shrink::shrinker::{Budget, Shrinker};
use super::symptom::{Symptom, moves, situation};
use crate::error::Result;
use crate::findings::Case;
use crate::model::{StateRef, sift};
use crate::oracle::Run;
use crate::run::{Runner, Setup};
use crate::target::Patience;
use crate::threads::lock;
use crate::trace::{Fault, Kind, Outcome, hash_of};

#[derive(Default)]
pub struct Triage {
    guards: Mutex<Guards>,
    known: Mutex<KnownFaults>,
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
    let is_read = space
        .known_edges(id)
        .is_some_and(|edges| edges.iter().any(|edge| edge.choice as usize == choice && edge.to == id));
    let is_messenger = is_read && fault.kind == Kind::ObservationMismatch;
    let last_move = (0..fault.at).rev().find(|index| is_messenger && run.moved(*index));
    situation(setup, run, last_move.unwrap_or(fault.at)).map(|(state, choice)| (state.clone(), choice))
}

/// A step of unknown outcome can explain away the step that really went wrong, so that a later one is blamed.
/// Gives a run without such steps that fails too, with its fault.
fn failing_without_doubt(runner: &mut Runner, run: &Run, fault: &Fault) -> Result<Option<(Run, Fault)>> {
    let certain = run.records[..=fault.at].iter().filter(|it| it.attempt.event.outcome != Some(Outcome::Unknown));
    let trace = Vec::from_iter(certain.map(|record| record.step.clone()));
    if fault.violation.is_none() || trace.len() > fault.at || run.is_disturbed() {
        return Ok(None);
    }
    let plain = runner.replay(&trace, hash_of(&trace))?;
    Ok(plain.faults.iter().find(|fault| fault.violation.is_some()).cloned().map(|fault| (plain, fault)))
}

impl Triage {
    /// `None` for a doubtful fault that did not come back. `is_thrifty` shrinks only what has a new symptom.
    pub fn diagnose(
        &self,
        runner: &mut Runner,
        run: &Run,
        fault: &Fault,
        budget: Budget,
        is_thrifty: bool,
    ) -> Result<Option<Diagnosis>> {
        let setup = runner.setup;
        let symptom = Symptom::of(setup, &self.guards, run, fault)?;
        let is_slow = symptom.kind == Kind::Timeout;
        let here = approach(setup, run, fault.at);
        let known = lock(&self.known).recognise(&symptom, &here, is_slow || is_thrifty);
        if let Some(id) = known {
            // A wrong value may have been written long before it was read, so only the first case says where.
            let culprit = if symptom.kind == Kind::ObservationMismatch { None } else { culprit(setup, run, fault) };
            return Ok(Some(Diagnosis { id, case: None, culprit }));
        }
        let plainer = match symptom.kind {
            Kind::NotLinearizable => failing_in_sequence(runner, run, fault)?,
            _ => failing_without_doubt(runner, run, fault)?,
        };
        if let Some((calm, fault)) = plainer {
            return self.diagnose(runner, &calm, &fault, budget, is_thrifty);
        }
        let is_late_death = symptom.kind == Kind::Crash && run.records[fault.at].attempt.fault.is_none();
        let (failing, patience) = (run.clone().up_to(fault.clone()), Patience::awaiting_death(is_late_death));
        let (is_doubtful, log) = (fault.is_doubtful, runner.target.log_tail());

        let mut shrinker = Shrinker::new(runner, &self.guards, (budget, patience), failing, symptom.clone());
        let rate = shrinker.shrink_to_earliest_sign()?;
        let Some(confirmed) = confirm(shrinker, rate, is_doubtful, log)? else { return Ok(None) };
        let case = explain(setup, &self.guards, &confirmed, id_of(setup, &confirmed))?;
        tracing::debug!("shrank {} to {} steps", case.finding.id, case.finding.steps);

        let (id, flaky, shrunk) = (case.finding.id.clone(), case.finding.flaky, confirmed.run);
        let mut needed = approach(setup, &shrunk, shrunk.records.len() - 1);
        needed.circumstances = sift(&needed.circumstances, &here.circumstances, true);
        if flaky && !shrunk.is_disturbed() {
            needed.moves.clear();
        }
        lock(&self.known).remember(symptom, &id, needed);
        let culprit = if flaky { None } else { culprit(setup, &shrunk, &shrunk.faults[0]) };
        Ok(Some(Diagnosis { id, case: Some((case, shrunk)), culprit }))
    }
}
