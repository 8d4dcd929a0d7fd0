//! Decides which finding a fault belongs to. A fault that looks new is shrunk, confirmed and grouped
//! by its cause; one that looks known is only counted.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use foldhash::HashMap;

use super::divergence::earliest_sign;
use super::explain::{account, finding_of};
use super::false_guards::Guards;
use super::interleavings::failing_in_sequence;
use super::shrink::{Budget, Shrinker};
use super::symptom::{Symptom, disturbance_id, situation};
use crate::error::Result;
use crate::findings::{Account, Case, Finding};
use crate::model::{StateRef, is_within, sift};
use crate::run::{Run, Runner, Setup};
use crate::target::DYING_TIME;
use crate::threads::lock;
use crate::trace::{Fault, Kind, Outcome, Severity, hash_of};

const MOST_REMEMBERED: usize = 50_000;

#[derive(Default)]
pub struct Triage {
    guards: Mutex<Guards>,
    known: Mutex<HashMap<Symptom, Vec<Known>>>,
}

struct Known {
    id: String,
    /// The moves of the reproducer, sorted. A trace without them all has found another way.
    moves: Vec<Arc<str>>,
    /// What the state before the failing step has had each time.
    circumstances: Vec<u64>,
    met: u64,
}

pub struct Diagnosis {
    pub id: String,
    /// Set if the fault was shrunk, with the reproducer's run.
    pub case: Option<(Case, Run)>,
    /// The state and choice at which the API went wrong.
    pub culprit: Option<(StateRef, usize)>,
}

fn moves(run: &Run, end: usize) -> Vec<Arc<str>> {
    let steps = (0..end).filter(|index| run.moved(*index)).map(|index| &run.records[index].step);
    let in_groups =
        steps.clone().filter(|step| step.together.is_some()).map(|step| format!("{} together", step.action).into());
    let mut moves = Vec::from_iter(steps.map(|step| step.action.clone()).chain(in_groups));
    moves.sort();
    moves
}

/// A read that shows a wrong value is only the messenger: the last move before it is to blame.
fn culprit(setup: &Setup, run: &Run, fault: &Fault) -> Option<(StateRef, usize)> {
    // After a race or a restart, no one step is to be avoided.
    let is_in_doubt = run.is_disturbed() && fault.violation.is_some();
    let (state, choice) = situation(setup, run, fault.at).filter(|_| !is_in_doubt)?;
    let mut space = setup.model()?.space();
    let id = space.id(state);
    let is_read = space
        .known_edges(id)
        .is_some_and(|edges| edges.iter().any(|edge| edge.choice as usize == choice && edge.to == id));
    let last_move = (0..fault.at)
        .rev()
        .find(|index| run.moved(*index))
        .filter(|_| is_read && fault.kind == Kind::ObservationMismatch);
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
        let circumstances = |run: &Run, at| {
            setup
                .model()
                .zip(situation(setup, run, at))
                .map(|(model, (state, choice))| model.circumstances(state, choice))
                .unwrap_or_default()
        };
        let here = circumstances(run, fault.at);
        if let Some(id) = self.recognise(&symptom, &moves(run, fault.at), &here, is_slow || is_thrifty) {
            // A wrong value may have been written long before it was read, so only the first case says where.
            let culprit = culprit(setup, run, fault).filter(|_| symptom.kind != Kind::ObservationMismatch);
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
        runner.target.death_watch = if is_late_death { DYING_TIME } else { Duration::ZERO };
        let investigated = self.investigate(runner, run.clone().up_to(fault.clone()), symptom.clone(), budget);
        runner.target.death_watch = Duration::ZERO;
        let Some((case, shrunk)) = investigated? else { return Ok(None) };
        tracing::debug!("shrank {} to {} steps", case.finding.id, case.finding.steps);
        let needed = if case.finding.flaky && !shrunk.is_disturbed() {
            Vec::new()
        } else {
            moves(&shrunk, shrunk.records.len() - 1)
        };
        let mut known = lock(&self.known);
        if known.len() > MOST_REMEMBERED {
            known.clear();
        }
        let entries = known.entry(symptom).or_default();
        let circumstances = sift(&circumstances(&shrunk, shrunk.records.len() - 1), &here, true);
        if !entries.iter().any(|it| {
            it.id == case.finding.id && is_within(&it.moves, &needed) && is_within(&it.circumstances, &circumstances)
        }) {
            entries.push(Known { id: case.finding.id.clone(), moves: needed, circumstances, met: 1 });
        }
        let culprit = culprit(setup, &shrunk, &shrunk.faults[0]).filter(|_| !case.finding.flaky);
        Ok(Some(Diagnosis { id: case.finding.id.clone(), case: Some((case, shrunk)), culprit }))
    }

    /// Another bug may hide behind a known one's looks, so ever more rarely one is shrunk all the same.
    fn recognise(
        &self,
        symptom: &Symptom,
        moves: &[Arc<str>],
        circumstances: &[u64],
        never_again: bool,
    ) -> Option<String> {
        let mut known = lock(&self.known);
        let entries = known.get_mut(symptom)?;
        let entry = entries
            .iter()
            .position(|entry| is_within(&entry.moves, moves) && is_within(&entry.circumstances, circumstances))
            .or(never_again.then_some(0))?;
        let entry = &mut entries[entry];
        entry.met += 1;
        let is_due = entry.met.is_power_of_two() && entry.met.ilog2().is_multiple_of(3);
        (never_again || !is_due).then(|| entry.id.clone())
    }

    fn investigate(
        &self,
        runner: &mut Runner,
        run: Run,
        symptom: Symptom,
        budget: Budget,
    ) -> Result<Option<(Case, Run)>> {
        let (setup, is_doubtful) = (runner.setup, run.faults[0].is_doubtful);
        let mut log = runner.target.log_tail();
        let mut shrinker = Shrinker::new(runner, &self.guards, budget, run, symptom);
        let mut rate = shrinker.shrink()?;
        let (mut best, mut symptom) = (shrinker.best, shrinker.symptom);
        if let Some(model) = setup.model().filter(|_| {
            rate.is_none() && symptom.kind.is_conformance() && !best.is_disturbed() && !setup.shared.stop.is_requested()
        }) && let Some(trace) = earliest_sign(runner, model, &best)?
        {
            let earlier = runner.replay(&trace, 0)?;
            if let Some(fault) = earlier.faults.iter().find(|fault| fault.at + 1 == trace.len()).cloned() {
                let sign = Symptom::of(setup, &self.guards, &earlier, &fault)?;
                let mut shrinker = Shrinker::new(runner, &self.guards, budget, earlier.up_to(fault), sign);
                if shrinker.shrink()?.is_none() {
                    (best, symptom) = (shrinker.best, shrinker.symptom);
                }
            }
        }
        if rate.is_none() {
            let mut shrinker = Shrinker::new(runner, &self.guards, budget, best, symptom.clone());
            (rate, best, log) = (Some(shrinker.rate()?), shrinker.best, runner.target.log_tail());
        }
        let (rate, fault) = (rate.unwrap_or_default(), &best.faults[0]);
        let is_unconfirmed = is_doubtful && rate.failed == 0;
        if is_unconfirmed && !matches!(symptom.kind, Kind::Timeout | Kind::UnexpectedResponse | Kind::Crash) {
            return Ok(None);
        }
        // A trace that fails by chance shrinks by chance, so its moves say nothing of the cause. Nor do they
        // without a model, where many operations make the same thing.
        let (flaky, moves) = (rate.failed < rate.tried, moves(&best, fault.at));
        let moves: BTreeSet<&str> = moves
            .iter()
            .map(|action| &**action)
            .filter(|_| {
                !flaky
                    && !best.is_disturbed()
                    && rate.tried > 0
                    && fault.is_critical()
                    && setup.catalog.operations().is_none()
            })
            .collect();
        let severity = if is_unconfirmed && symptom.kind != Kind::Crash { Severity::Medium } else { fault.severity };
        let id = disturbance_id(&best, fault).unwrap_or_else(|| symptom.id(&moves));
        let finding = Finding { id, severity, flaky, rate, ..finding_of(&best, fault) };
        let account = Account { log, ..account(setup, &self.guards, &best, fault)? };
        Ok(Some((Case { finding, trace: best.trace(), account }, best)))
    }
}
