//! Runs stored traces, and says of each whether it still passes.

use std::collections::BTreeSet;
use std::sync::Mutex;

use base::error::Result;
use itertools::Itertools;

use crate::drivers::{Ending, Hindrances, Patience};
use crate::findings::{Account, Case, Cause, Finding, Grouping, Policy};
use crate::oracle::Run;
use crate::results::{Gain, Results, Summary};
use crate::run::{Runner, Setup};
use crate::secrets::mask;
use crate::trace::cluster::{rotated, rotations};
use crate::trace::schedule::START;
use crate::trace::{Disturbances, Failure, Kind, Rate, TraceFile};
use crate::triage::{
    Access, Guards, Symptom, account, always_refused, check_access, denied_actor, disturbance_id, failing_in_sequence,
    finding_of, grouping, likely_id, narrow_log, outlasts_wait, trigger_of,
};

pub enum Standing {
    Passes,
    /// One case for each failure, whether or not the policy excuses it. The one that the file is about comes first.
    Fails(Vec<Case>),
    Stale(String),
    Inconclusive(String),
}

pub struct Replayed {
    pub standing: Standing,
    /// The last run, unless the trace no longer fits the config.
    pub run: Option<(Run, Gain)>,
}

pub struct Replayer<'a> {
    runner: Runner<'a>,
    policy: Policy,
    guards: Mutex<Guards>,
    access: Access,
    pub results: Results,
    /// Set when the target turned out to have died of an earlier trace.
    pub late_crash: Option<Finding>,
    /// The ids of the reproducers among the files, which a longer trace may meet too.
    pub reproduced: BTreeSet<String>,
}

/// Nodes that have been changed send other messages, so some of a schedule's steps may have nothing to deliver. Those of
/// a reproducer may all follow from the bug. In a cluster, a step may likewise find no member to take it.
fn standing_of_schedule(file: &TraceFile, run: &Run, cases: Vec<Case>) -> Standing {
    let taken = run.records.iter().filter(|record| record.step.action() != START && !record.step.is_fault()).count();
    let is_unfit = if file.finding.is_some() { taken == 0 } else { run.skipped.len() > run.records.len() };
    match (run.skipped.first(), &run.ending) {
        _ if !cases.is_empty() => Standing::Fails(cases),
        (Some(skipped), _) if is_unfit => Standing::Stale(mask(&skipped.to_string())),
        (_, Some(Ending::Inconclusive(reason))) => Standing::Inconclusive(reason.clone()),
        (_, Some(Ending::OutOfBounds)) if run.records.len() + run.skipped.len() < file.steps.len() => {
            Standing::Stale(format!("it leaves the model's bounds at step {}", run.records.len()))
        }
        _ => Standing::Passes,
    }
}

impl<'a> Replayer<'a> {
    pub fn open(setup: &'a Setup, policy: Policy) -> Result<Self> {
        let mut results = Results::default();
        results.prepare(setup);
        results.summary.fail_on = policy.fail_on;
        setup.laws().iter().for_each(|laws| results.summary.laws.prepare(laws.untested(Disturbances::default())));
        let runner = Runner::open(setup, 0)?;
        results.note_start(setup, runner.driver.introduction());
        Ok(Self {
            runner,
            policy,
            guards: Mutex::default(),
            access: Access::default(),
            results,
            late_crash: None,
            reproduced: BTreeSet::new(),
        })
    }

    /// Runs the trace up to `repeat` times, or as often as the file asks, until it fails.
    pub fn replay(&mut self, file: &TraceFile, repeat: u32) -> Result<Replayed> {
        let setup = self.runner.setup;
        if let Some(objection) = setup.adopt(file) {
            return Ok(Replayed { standing: Standing::Stale(objection), run: None });
        }
        let tries = repeat.max(file.finding.as_ref().and_then(|finding| finding.tries).unwrap_or(1));
        let names = setup.catalog.members();
        let round = if file.finding.is_some() { rotations(&file.steps, names) as u32 } else { 1 };
        let tries = tries.saturating_mul(round);
        let is_about_crash = file.finding.as_ref().is_some_and(|named| named.kind == Kind::Crash);
        let patience = Patience::awaiting_death(is_about_crash);
        self.runner.is_reproducer = file.finding.as_ref().is_some_and(|named| named.kind == Kind::LawViolation);
        let mut tried = 0;
        loop {
            let steps = rotated(&file.steps, names, (tried % round) as usize);
            tried += 1;
            // A request that only sometimes gets no answer would otherwise pass for the network's doing.
            let is_about_mishap = file
                .finding
                .as_ref()
                .is_some_and(|named| named.tries.is_some() && named.rate.is_none() && !named.kind.is_conformance());
            let mut run = (if is_about_mishap { Runner::replay_once } else { Runner::replay_with })(
                &mut self.runner,
                &steps,
                0,
                patience,
            )?;
            self.note_late_crash();
            let is_in_doubt = |failure: &Failure| {
                failure.is_doubtful
                    && !(self.runner.is_reproducer && failure.law.is_some())
                    && failure.kind.least_runs() == 1
                    && !run.records[failure.at].had_mishap()
            };
            if run.failures.iter().any(is_in_doubt)
                || is_about_mishap && run.mishap().is_some_and(|at| at + 1 < file.steps.len())
            {
                for by in 0..rotations(&steps, names) {
                    run = self.runner.replay_with(&rotated(&steps, names, by), 0, patience)?;
                    if !run.failures.is_empty() {
                        break;
                    }
                }
            }
            for failure in std::mem::take(&mut run.failures) {
                if outlasts_wait(&mut self.runner, &run, &failure)? != Some(false) {
                    run.failures.push(failure);
                }
            }
            if let Some(failure) = run.failures.iter().find(|failure| failure.violation.is_some())
                && let Some((calm, _)) = failing_in_sequence(&mut self.runner, &run, failure)?
            {
                run = calm;
            }
            if file.finding.as_ref().is_some_and(|named| named.kind == Kind::ValidationError)
                && always_refused::ends_in_refusal(&run)
            {
                run.failures.push(always_refused::refusal(&run, "the request fits the document, and"));
            }
            let gain = self.results.add(setup, &run, 0);
            self.results.summary.requests = self.runner.driver.sent();
            // A lesser failure must not cut short the tries for the one that the file is about.
            let is_sought = |failure: &Failure| {
                failure.is_critical() || file.finding.as_ref().is_none_or(|named| named.kind == failure.kind)
            };
            if run.failures.iter().any(is_sought) || tried >= tries || setup.shared.stop.is_requested() {
                return Ok(Replayed {
                    standing: self.judge(file, &run, tried.div_ceil(round))?,
                    run: Some((run, gain)),
                });
            }
        }
    }

    /// It is an error if credentials that were taken before no longer are.
    pub fn check_access(&mut self, is_last_chance: bool) -> Result<()> {
        while let Some(actor) = self.access.suspect(is_last_chance) {
            check_access(&mut self.runner, &self.access.witnesses(&actor))?;
        }
        Ok(())
    }

    /// Lets go of the target.
    pub fn finish(self) -> Summary {
        self.results.summary
    }

    pub fn hindrances(&self) -> Hindrances {
        Hindrances { locked_out: self.access.locked_out(), ..self.runner.setup.shared.waits.hindrances() }
    }

    /// The trace that killed the target has passed by now, so this finding belongs to no file.
    fn note_late_crash(&mut self) {
        if let Some(crash) = self.runner.late_crash.take() {
            let message = format!("{} after the last response of a trace", crash.message);
            let mut finding =
                Finding { id: Cause::LateCrash(&crash.detail).id(), ..Finding::new(Kind::Crash, "", message, None) };
            self.policy.mark(&mut finding);
            self.late_crash = Some(finding.clone());
            self.results.put(finding);
        }
    }

    fn judge(&mut self, file: &TraceFile, run: &Run, tried: u32) -> Result<Standing> {
        let has_raced = run.has_group();
        let setup = self.runner.setup;
        for actor in run.failures.iter().filter_map(|failure| denied_actor(&run.records[failure.at])).unique() {
            check_access(&mut self.runner, &self.access.witnesses(actor))?;
        }
        let cases = run.failures.iter().map(|failure| self.case(file, run, failure, tried));
        let mut cases = cases.collect::<Result<Vec<_>>>()?;
        cases.sort_by_key(|case| file.finding.as_ref().is_some_and(|named| named.id != case.finding.id));
        // The denial that a reproducer is about says nothing of the credentials.
        if cases.first().zip(file.finding.as_ref()).is_none_or(|(case, named)| case.finding.id != named.id) {
            self.access.note(setup, run, 0);
        }
        self.check_access(false)?;
        if run.is_schedule() || run.is_history() {
            return Ok(standing_of_schedule(file, run, cases));
        }
        // A finding that is excused must not cover for steps that can no longer be sent.
        let is_decisive = |case: &Case| case.finding.fails(self.policy.fail_on) || run.skipped.is_empty() || has_raced;
        Ok(match (run.skipped.first(), &run.ending) {
            _ if cases.iter().any(is_decisive) => Standing::Fails(cases),
            // A race that went the other way may leave later steps with nothing to work on.
            (_, None | Some(Ending::OutOfBounds)) if has_raced => Standing::Passes,
            (Some(skipped), _) => Standing::Stale(mask(&skipped.to_string())),
            (_, Some(Ending::Inconclusive(reason))) => Standing::Inconclusive(reason.clone()),
            _ if run.records.is_empty() => Standing::Stale("it has no steps".to_owned()),
            _ if run.records.len() < file.steps.len() => {
                Standing::Stale(format!("it leaves the model's bounds at step {}", run.records.len()))
            }
            _ => Standing::Passes,
        })
    }

    fn case(&mut self, file: &TraceFile, run: &Run, failure: &Failure, tried: u32) -> Result<Case> {
        let run = &run.clone().up_to(failure.clone());
        let failure = &run.failures[0];
        let (setup, found) = (self.runner.setup, finding_of(run, failure));
        let symptom = Symptom::of(setup, &self.guards, run, failure)?;
        let named = file
            .finding
            .as_ref()
            .filter(|named| named.kind == found.kind && named.action == found.action)
            .map(|it| &it.id);
        // A search that had seen more of the model may have known better what forbids the step.
        let is_guard_in_doubt = failure.at + 1 == file.steps.len()
            && symptom.guard.as_ref().is_some_and(|guard| guard.is_empty() || failure.violation.is_some());
        let renames = &setup.config.detect.renamed;
        let id = match (disturbance_id(renames, &symptom, run, failure), named) {
            (Some(id), _) => id,
            (_, Some(named)) if is_guard_in_doubt => named.clone(),
            _ if failure.kind == Kind::ValidationError && failure.detail == always_refused::REFUSED => {
                Cause::AlwaysRefused(&renames.first_name(&found.action)).id()
            }
            _ => {
                let waived = self.policy.waivers.iter().filter_map(|waiver| waiver.id.as_ref());
                let own = waived.chain(&self.policy.baseline).chain(named).cloned().collect();
                likely_id(renames, [&own, &self.reproduced], &symptom, run, failure)
            }
        };
        // Only a reproducer has been shrunk, so another trace's unusual values may have nothing to do with the failure.
        let trigger = trigger_of(setup, run, failure, named.is_none());
        let grouping = Grouping { ways: Vec::new(), ..grouping(setup, run, &symptom, &id, false, trigger.as_ref()) };
        let id = if named == Some(&id) { id } else { symptom.member_id(&id, trigger.as_ref()) };

        let mut finding = Finding {
            id,
            grouping,
            trigger: trigger.map(|it| it.name),
            flaky: tried > 1,
            rate: Rate { failed: 1, tried },
            first_request: self.runner.driver.sent(),
            ..found
        };
        self.policy.mark(&mut finding);
        let mut is_shortest = true;
        match self.results.finding(&finding.id) {
            Some(known) => {
                is_shortest = finding.steps < known.steps;
                (known.count, known.steps) = (known.count + 1, known.steps.min(finding.steps));
            }
            None => _ = self.results.put(finding.clone()),
        }
        let mut account = Account { log: self.runner.driver.log_tail(), ..account(setup, &self.guards, run, failure)? };
        if is_shortest && finding.fails(self.policy.fail_on) && finding.shows_log() {
            narrow_log(&mut self.runner, run, failure, &mut account);
        }
        Ok(Case { finding, trace: run.trace(), facts: file.facts.clone(), account })
    }
}
