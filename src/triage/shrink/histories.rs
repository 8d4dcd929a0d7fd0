//! Shrinks a trace of a cluster. Each candidate takes elections, so it makes few, and the boldest first.

use base::error::Result;

use super::shrinker::Shrinker;
use crate::trace::cluster::Anomaly;
use crate::trace::{Fault, Outcome, Rate, Step, StepKind, Trace, calmed, hash_of};
use crate::triage::symptom::Symptom;

impl Shrinker<'_, '_> {
    /// Whether the failure needs no cluster: then it is an ordinary one, and the new best.
    pub(super) fn fails_on_any_member(&mut self) -> Result<bool> {
        let setup = self.runner.setup;
        let (calm, action) =
            (calmed(&self.best.trace()), &self.best.records[self.best.failures[0].culprit()].step.action);
        let first = self.runner.replay(&calm, hash_of(&calm))?;
        let is_alike = |run: &crate::oracle::Run| {
            run.failures.iter().find(|it| run.records[it.at].step.action == *action).cloned()
        };
        let Some(failure) = is_alike(&first) else { return Ok(false) };
        for name in &setup.catalog.members()[1..] {
            let moved = Trace::from_iter(calm.iter().map(|step| Step { member: Some(name.clone()), ..step.clone() }));
            if is_alike(&self.runner.replay(&moved, hash_of(&calm))?).is_none() {
                return Ok(false);
            }
        }
        self.symptom = Symptom::of(setup, self.guards, &first, &failure)?;
        self.best = first.up_to(failure);
        Ok(true)
    }

    /// Gives the rate of the trace if it would not fail again.
    pub(super) fn reduce_history(&mut self) -> Result<Option<Rate>> {
        let mut has_failed_again = false;
        for guess in self.guesses() {
            has_failed_again = has_failed_again || self.attempt(guess)?;
        }
        if !has_failed_again {
            let rate = self.rate()?;
            if rate.failed == 0 {
                return Ok(Some(rate));
            }
            self.tries = if rate.failed < rate.tried { 2 } else { 1 };
        }
        loop {
            let before = self.size(&self.best.trace());
            self.simplify_faults()?;
            self.drop_steps()?;
            if self.size(&self.best.trace()).0 == before.0 || self.is_spent() {
                return self.make_steady().map(|()| None);
            }
        }
    }

    /// The failing step, the step that it missed and the faults around them, and then more and more of the rest.
    fn guesses(&self) -> Vec<Trace> {
        let (run, failure) = (&self.best, &self.best.failures[0]);
        let culprit = failure.culprit();
        let missed = failure.blame().and_then(|it| it.anomaly.missed_step()).unwrap_or(culprit);
        let is_clear = |index: &usize| run.records[*index].timing.is_some_and(|it| it.faults.is_empty());
        let calm_until = (0..missed).rev().find(is_clear).unwrap_or(0);
        let is_core = |index: usize| {
            [culprit, missed].contains(&index) || index >= calm_until && run.records[index].step.is_fault()
        };
        let is_write = |index: usize| run.records[index].outcome() == Outcome::Ok && run.has_changed_state(index);
        let is_near = |index: usize| {
            let (own, other) = (&run.records[index].step, &run.records[missed].step);
            own.args.iter().next().is_some_and(|first| other.args.iter().any(|arg| arg == first))
        };
        let kept = |is_kept: &dyn Fn(usize) -> bool| {
            (0..run.records.len())
                .filter(|index| is_kept(*index))
                .map(|index| run.records[index].step.clone())
                .collect()
        };
        vec![
            kept(&is_core),
            kept(&|index| is_core(index) || is_write(index) && is_near(index)),
            kept(&|index| is_core(index) || is_write(index)),
            kept(&|index| is_core(index) || run.has_changed_state(index) || run.records[index].step.is_fault()),
        ]
    }

    /// Waits after each step, and cuts one member off in the place of any other fault.
    fn simplify_faults(&mut self) -> Result<()> {
        self.with_stale_member_isolated().map(|trace| self.attempt(trace)).transpose()?;
        self.attempt(self.best.trace().into_iter().map(|step| Step { no_wait: false, ..step }).collect())?;
        let mut index = 0;
        while let Some(step) = self.best.records.get(index).map(|record| record.step.clone()) {
            let plainer = match step.kind() {
                StepKind::Inject(Fault::Split | Fault::Cut | Fault::Pause | Fault::Kill) => {
                    step.members().into_iter().map(|member| Step::fault_on(Fault::Isolate, &[member])).collect()
                }
                _ => Vec::new(),
            };
            for other in plainer.into_iter().chain([Step { no_wait: false, ..step.clone() }]) {
                let mut trace = self.best.trace();
                trace[index] = other;
                // What ended a pause or a kill must now end the partition.
                let is_undoing = |it: &&mut Step| matches!(it.kind(), StepKind::Inject(Fault::Resume | Fault::Restart));
                if trace[index].action != step.action {
                    let undoing =
                        trace[index..].iter_mut().filter(is_undoing).find(|it| it.members() == step.members());
                    undoing.into_iter().for_each(|it| *it = Step::inject(Fault::Heal));
                }
                if self.attempt(trace)? {
                    break;
                }
            }
            index += 1;
        }
        Ok(())
    }

    /// For a stale answer: the same calls, and as the one fault a partition around the member that gave it.
    fn with_stale_member_isolated(&self) -> Option<Trace> {
        let (records, blame) = (&self.best.records, self.best.failures[0].blame()?);
        let Anomaly::Stale(missed) = blame.anomaly else { return None };
        let member = &self.runner.setup.catalog.members()[records[blame.at].timing?.member];
        let mut trace = Trace::new();
        for (index, record) in records.iter().enumerate().filter(|(_, it)| !it.step.is_fault()) {
            trace.extend((index == missed).then(|| Step::fault_on(Fault::Isolate, &[member])));
            let member = if index == blame.at { Some(member.clone()) } else { record.step.member.clone() };
            trace.push(Step { member, no_wait: false, ..record.step.clone() });
        }
        Some(trace)
    }

    /// A member that lags gives a stale answer now and then. One that is cut off gives it every time.
    fn make_steady(&mut self) -> Result<()> {
        if let Some(trace) = self.with_stale_member_isolated().filter(|trace| *trace != self.best.trace())
            && let rate = self.rate()?
            && rate.failed < rate.tried
            && let Some(found) = self.reproduce(&trace)?
        {
            (self.best, self.symptom) = found;
            // Some steps were only there for their timing.
            self.drop_steps()?;
        }
        Ok(())
    }
}
