//! The ways to make a trace smaller, and their order.

use std::collections::BTreeSet;
use std::sync::Arc;

use base::error::Result;
use itertools::Itertools;

use super::shrinker::Shrinker;
use crate::trace::{Json, Kind, NEW, Rate, Step, Together, Trace, calmed, groups};
use crate::triage::divergence::{EarlyObservation, earliest_observation};
use crate::triage::symptom::Symptom;

impl Shrinker<'_, '_> {
    /// A request that got no answer has to do so again first, or a network that drops some would use up the run.
    pub fn is_worth_shrinking(&mut self) -> Result<bool> {
        let Some(odds) = self.odds.filter(|odds| odds.chance > 0.0 && !odds.stands_out) else { return Ok(true) };
        let (trace, tries) = match odds.is_commonplace {
            true => (self.moves_alone(), usize::from(self.budget.has_spare)),
            false => (self.best.trace(), 2),
        };
        for _ in 0..tries {
            if self.reproduce(&trace)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn moves_alone(&self) -> Trace {
        let last = self.best.records.len() - 1;
        let needed = (0..=last).filter(|index| *index == last || self.best.moved(*index));
        needed.map(|index| self.best.records[index].step.clone()).collect()
    }

    /// Shrinks, and then looks for a read that shows a mismatch sooner. Gives what `shrink` gives.
    pub fn shrink_to_earliest_observation(&mut self) -> Result<Option<Rate>> {
        let (setup, rate) = (self.runner.setup, self.shrink()?);
        let may_show_sooner = rate.is_none() && self.symptom.kind.is_conformance() && !self.best.is_disturbed();
        if may_show_sooner
            && !setup.shared.stop.is_requested()
            && let Some(model) = setup.bound_model()
            && let Some(EarlyObservation { trace, is_explained }) =
                earliest_observation(self.runner, model, &self.best)?
            && let earlier = self.runner.replay(&trace, 0)?
            && let Some(failure) = earlier.failures.iter().find(|failure| failure.at + 1 == trace.len()).cloned()
        {
            let observation = Symptom::of(setup, self.guards, &earlier, &failure)?;
            let mut other = Shrinker::new(
                self.runner,
                self.guards,
                self.budget,
                self.patience,
                earlier.up_to(failure),
                observation,
            );
            // A read that goes wrong sooner than ours does has a cause of its own.
            if other.shrink()?.is_none() && (is_explained || other.best.records.len() == self.best.records.len()) {
                (self.best, self.symptom) = (other.best, other.symptom);
            }
        }
        Ok(rate)
    }

    /// Gives the rate of the original trace if it would not fail again, and so could not be shrunk.
    fn shrink(&mut self) -> Result<Option<Rate>> {
        // Waiting out every candidate's timeout would take minutes. The result is confirmed at full length.
        let slowest = self.best.records.iter().map(|record| record.answer.requests.slowest).max();
        self.patience.short_timeout = Some(4 * slowest.unwrap_or_default());
        let result = if self.best.is_schedule() {
            self.reduce_schedule()
        } else if self.best.is_history() && !self.fails_on_any_member()? {
            self.reduce_history()
        } else {
            self.reduce()
        };
        self.patience.short_timeout = None;
        result
    }

    fn reduce(&mut self) -> Result<Option<Rate>> {
        self.drop_unrelated()?;
        self.attempt(self.with_fewest_checks(self.best.trace()))?;
        let moves = self.moves_alone();
        self.needs_no_refusal = moves.len() == self.best.records.len();
        if self.best.has_group() {
            self.tries = self.tries.max(3);
        }
        // Most failures that follow a race or a restart have nothing to do with it.
        let is_calmed =
            self.best.is_disturbed() && (self.attempt(calmed(&moves))? || self.attempt(calmed(&self.best.trace()))?);
        if !is_calmed && !self.attempt(with_last_restart_only(&moves))? && !self.attempt(moves)? {
            let rate = self.rate()?;
            if rate.failed == 0 {
                return Ok(Some(rate));
            }
            if rate.failed < rate.tried {
                self.tries = (2 * rate.tried / rate.failed).clamp(self.tries, 10);
            }
        }
        loop {
            let before = self.size(&self.best.trace());
            self.needs_no_refusal = !self.best.records.iter().rev().skip(1).any(|record| record.is_refused());
            self.calm_down()?;
            self.thin_out()?;
            self.take_shortcuts()?;
            self.drop_values()?;
            self.drop_steps()?;
            self.drop_pairs()?;
            self.simplify_arguments()?;
            self.simplify_inputs()?;
            if self.size(&self.best.trace()) == before || self.is_spent() {
                return Ok(None);
            }
        }
    }

    /// The reads around a step cost more than it does, and only a law's last step or group needs them.
    fn with_fewest_checks(&self, mut trace: Trace) -> Trace {
        let needed =
            groups(&trace).next_back().filter(|_| self.symptom.kind == Kind::LawViolation).map_or(0, <[Step]>::len);
        trace.iter_mut().rev().skip(needed).for_each(|step| step.check = false);
        trace
    }

    /// With no model, a failure mostly needs only the making of the entities that its step names, or else all that was done to them.
    fn drop_unrelated(&mut self) -> Result<()> {
        let trace = self.best.trace();
        let Some(last) = groups(&trace).next_back().filter(|last| last[0].input.is_some()) else { return Ok(()) };
        for keeps_writes in [false, true] {
            let (mut needed, mut kept) = (BTreeSet::from_iter(last.iter().flat_map(Step::entities)), last.to_vec());
            for record in self.best.records[..trace.len() - last.len()].iter().rev().filter(|it| it.has_written()) {
                let made = record.step.args.get(NEW).and_then(Json::as_str);
                if made.is_some_and(|it| needed.contains(it))
                    || keeps_writes && record.step.entities().any(|it| needed.contains(it))
                {
                    needed.extend(record.step.entities());
                    kept.insert(0, record.step.clone());
                }
            }
            if self.attempt(self.with_fewest_checks(kept))? {
                break;
            }
        }
        Ok(())
    }

    /// Sends the steps of each group one after another, or else with no offsets.
    fn calm_down(&mut self) -> Result<()> {
        let groups =
            BTreeSet::from_iter(self.best.records.iter().filter_map(|record| Some(record.step.together?.group)));
        // Later groups first, since dissolving one renumbers those after it.
        for group in groups.into_iter().rev() {
            for together in [None, Some(Together { group, delay_us: 0 })] {
                let mut trace = self.best.trace();
                let members = trace.iter_mut().filter(|step| step.together.is_some_and(|it| it.group == group));
                members.for_each(|step| step.together = together);
                if self.attempt(trace)? {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Sends a member of a group before the others, where it only prepares their race.
    fn thin_out(&mut self) -> Result<()> {
        for index in 0..self.best.records.len() {
            let mut trace = self.best.trace();
            let Some(first) = trace.iter().position(|step| trace.get(index).is_some_and(|own| own.is_with(step)))
            else {
                continue;
            };
            trace[index].together = None;
            trace[first..=index].rotate_right(1);
            self.attempt(trace)?;
        }
        Ok(())
    }

    /// Replaces a start of the trace by the model's shortest route to the same state. The last few
    /// steps may matter as history, so shorter and shorter starts are tried.
    fn take_shortcuts(&mut self) -> Result<()> {
        for kept in 1..=4 {
            for trusts_branches in [false, true] {
                let Some(cut) = self.best.records.len().checked_sub(kept) else { return Ok(()) };
                if let Some(route) = self.shortest_route(cut, trusts_branches)?.filter(|route| route.len() < cut) {
                    self.attempt([route, self.best.trace().split_off(cut)].concat())?;
                }
            }
        }
        Ok(())
    }

    /// Drops all that concerns one job, user or order.
    fn drop_values(&mut self) -> Result<()> {
        let values = self.best.records.iter().flat_map(|record| record.step.args.values()).unique();
        for value in Vec::from_iter(values.cloned()) {
            let mut trace = self.best.trace();
            let last = trace.pop();
            trace.retain(|step| !step.args.values().any(|arg| *arg == value));
            self.attempt(trace.into_iter().chain(last).collect())?;
        }
        Ok(())
    }

    pub(super) fn drop_steps(&mut self) -> Result<()> {
        let mut width = self.best.records.len().next_power_of_two();
        while width > 0 {
            let mut end = self.best.records.len() - 1;
            while end > 0 && !self.is_spent() {
                let mut trace = self.best.trace();
                trace.drain(end.saturating_sub(width)..end);
                self.attempt(trace)?;
                end = end.saturating_sub(width).min(self.best.records.len() - 1);
            }
            width /= 2;
        }
        Ok(())
    }

    /// Two steps may each be needed only for the other's sake.
    fn drop_pairs(&mut self) -> Result<()> {
        const LONGEST: usize = 20;
        let trace = self.best.trace();
        let last = if trace.len() <= LONGEST { trace.len() - 1 } else { 0 };
        for (first, second) in (0..last).flat_map(|second| (0..second).map(move |first| (first, second))) {
            let kept = trace.iter().enumerate().filter(|(index, _)| ![first, second].contains(index));
            if self.attempt(kept.map(|(_, step)| step.clone()).collect())? {
                break;
            }
        }
        Ok(())
    }

    /// Moves towards the first value of every parameter, so that one bug ends in one reproducer.
    fn simplify_arguments(&mut self) -> Result<()> {
        let catalog = &self.runner.setup.catalog;
        let mut index = 0;
        while !self.is_spent()
            && let Some(step) = self.best.records.get(index).map(|record| record.step.clone())
        {
            for (name, simpler) in
                catalog.neighbours(&step).filter(|(_, other)| catalog.place(other) < catalog.place(&step))
            {
                let (old, new, trace) = (&step.args[name], &simpler.args[name], self.best.trace());
                let mut one_changed = trace.clone();
                one_changed[index].args = simpler.args.clone();
                if self.attempt(renamed(&trace, &[(old, new)]))?
                    || self.attempt(renamed(&trace, &[(old, new), (new, old)]))?
                    || self.attempt(one_changed)?
                {
                    break;
                }
            }
            index += 1;
        }
        Ok(())
    }

    /// Takes generated data out of requests, field by field.
    fn simplify_inputs(&mut self) -> Result<()> {
        let mut index = 0;
        while let Some(step) = self.best.records.get(index).map(|record| record.step.clone()) {
            let mut is_simpler = false;
            for simpler in self.runner.driver.simpler(&step) {
                let mut trace = self.best.trace();
                trace[index] = simpler;
                is_simpler = self.attempt(trace)?;
                if is_simpler {
                    break;
                }
            }
            index += usize::from(!is_simpler);
        }
        Ok(())
    }
}

/// Every restart in a candidate costs as much as hundreds of requests.
fn with_last_restart_only(trace: &[Step]) -> Trace {
    let last = trace.iter().rposition(Step::is_fault);
    let kept = trace.iter().enumerate().filter(|(index, step)| !step.is_fault() || Some(*index) == last);
    kept.map(|(_, step)| step.clone()).collect()
}

fn renamed(trace: &[Step], renamings: &[(&Json, &Json)]) -> Trace {
    let rename = |value: &Json| renamings.iter().find(|(old, _)| *old == value).map_or(value, |(_, new)| new).clone();
    let rename_step = |step: &Step| Step {
        args: Arc::new(step.args.iter().map(|(name, value)| (name.clone(), rename(value))).collect()),
        ..step.clone()
    };
    trace.iter().map(rename_step).collect()
}
