//! Runs stored traces, and says of each whether it still passes.

use std::sync::Mutex;

use crate::error::Result;
use crate::findings::{Account, Case, Cause, Finding, Policy};
use crate::oracle::{Ending, Run};
use crate::results::{Gain, Results};
use crate::run::{Runner, Setup};
use crate::secrets::mask;
use crate::target::Patience;
use crate::trace::{Fault, Kind, Rate, TraceFile};
use crate::triage::{
    Guards, Symptom, account, always_refused, disturbance_id, failing_in_sequence, finding_of, likely_id,
};

pub enum Standing {
    Passes,
    /// One case for each fault, whether or not the policy excuses it. The one that the file is about comes first.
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
    pub results: Results,
    /// Set when the target turned out to have died of an earlier trace.
    pub late_crash: Option<Finding>,
}

impl<'a> Replayer<'a> {
    pub fn open(setup: &'a Setup, policy: Policy) -> Result<Self> {
        let mut results = Results::default();
        results.prepare(setup);
        results.summary.fail_on = policy.fail_on;
        Ok(Self { runner: Runner::open(setup, 0)?, policy, guards: Mutex::default(), results, late_crash: None })
    }

    /// Runs the trace up to `repeat` times, or as often as the file asks, until it fails.
    pub fn replay(&mut self, file: &TraceFile, repeat: u32) -> Result<Replayed> {
        let setup = self.runner.setup;
        if let Some(objection) = setup.objection(&file.steps) {
            return Ok(Replayed { standing: Standing::Stale(objection), run: None });
        }
        let tries = repeat.max(file.finding.as_ref().and_then(|finding| finding.tries).unwrap_or(1));
        let is_about_crash = file.finding.as_ref().is_some_and(|named| named.kind == Kind::Crash);
        let patience = Patience::awaiting_death(is_about_crash);
        let mut tried = 0;
        loop {
            tried += 1;
            let mut run = self.runner.replay_with(&file.steps, 0, patience)?;
            self.note_late_crash();
            if run.faults.iter().any(|fault| fault.is_doubtful && fault.kind.least_runs() == 1) {
                run = self.runner.replay_with(&file.steps, 0, patience)?;
            }
            if let Some(fault) = run.faults.iter().find(|fault| fault.violation.is_some())
                && let Some((calm, _)) = failing_in_sequence(&mut self.runner, &run, fault)?
            {
                run = calm;
            }
            if file.finding.as_ref().is_some_and(|named| named.kind == Kind::ValidationError)
                && always_refused::ends_in_refusal(&run)
            {
                run.faults.push(always_refused::refusal(&run, "the request fits the document, and"));
            }
            let gain = self.results.add(setup, &run, 0);
            self.results.summary.requests = self.runner.target.sent();
            // A lesser fault must not cut short the tries for the one that the file is about.
            let is_sought = |fault: &Fault| {
                fault.is_critical() || file.finding.as_ref().is_none_or(|named| named.kind == fault.kind)
            };
            if run.faults.iter().any(is_sought) || tried >= tries || setup.shared.stop.is_requested() {
                return Ok(Replayed { standing: self.judge(file, &run, tried)?, run: Some((run, gain)) });
            }
        }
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
        let cases = run.faults.iter().map(|fault| self.case(file, run, fault, tried));
        let mut cases = cases.collect::<Result<Vec<_>>>()?;
        cases.sort_by_key(|case| file.finding.as_ref().is_some_and(|named| named.id != case.finding.id));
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

    fn case(&mut self, file: &TraceFile, run: &Run, fault: &Fault, tried: u32) -> Result<Case> {
        let (setup, found) = (self.runner.setup, finding_of(run, fault));
        let id = match file.finding.as_ref().filter(|named| named.kind == found.kind && named.action == found.action) {
            Some(named) => named.id.clone(),
            None if let Some(id) = disturbance_id(run, fault) => id,
            None => likely_id(&self.policy, &Symptom::of(setup, &self.guards, run, fault)?, run, fault),
        };
        let mut finding = Finding {
            id,
            flaky: tried > 1,
            rate: Rate { failed: 1, tried },
            first_request: self.runner.target.sent(),
            ..found
        };
        self.policy.mark(&mut finding);
        match self.results.finding(&finding.id) {
            Some(known) => known.count += 1,
            None => self.results.put(finding.clone()),
        }
        let account = Account { log: self.runner.target.log_tail(), ..account(setup, &self.guards, run, fault)? };
        Ok(Case { finding, trace: run.trace()[..=fault.at].to_vec(), account })
    }
}
