//! Cuts a failing trace to a short one that fails in the same way.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use foldhash::HashSet;

use super::false_guards::Guards;
use super::symptom::Symptom;
use crate::error::Result;
use crate::model::{Checker, Leg, Routes, Ruling, is_uncertain};
use crate::run::{Run, Runner};
use crate::trace::{Event, Json, Kind, MOST_TOGETHER, Outcome, Rate, Step, Together, Trace, calmed, hash_of, tidy};

/// When shrinking has to stop.
#[derive(Clone, Copy)]
pub struct Budget {
    /// The count of requests that the runner may reach.
    pub requests: u64,
    pub deadline: Instant,
}

pub struct Shrinker<'a, 'r> {
    runner: &'a mut Runner<'r>,
    guards: &'a Mutex<Guards>,
    budget: Budget,
    /// The shortest run so far. Its last record is its one fault.
    pub best: Run,
    pub symptom: Symptom,
    tried: HashSet<u64>,
    /// How often a candidate is run before it counts as passing.
    tries: u32,
    /// The failure needs no step that the model forbids, so a candidate can do without them.
    needs_no_refusal: bool,
}

impl<'a, 'r> Shrinker<'a, 'r> {
    pub fn new(
        runner: &'a mut Runner<'r>,
        guards: &'a Mutex<Guards>,
        budget: Budget,
        best: Run,
        symptom: Symptom,
    ) -> Self {
        let tries = symptom.kind.least_runs();
        Self { runner, guards, budget, best, symptom, tried: HashSet::default(), tries, needs_no_refusal: false }
    }

    fn is_timed(&self) -> bool {
        self.best.records.iter().any(|record| record.step.together.is_some())
    }

    fn is_spent(&self) -> bool {
        self.runner.target.sent() >= self.budget.requests
            || Instant::now() > self.budget.deadline
            || self.runner.setup.shared.stop.is_requested()
    }

    /// Runs a trace on a fresh reset. Gives the run up to the symptom, if that came.
    fn reproduce(&mut self, trace: &[Step]) -> Result<Option<(Run, Symptom)>> {
        let run = self.runner.replay(trace, hash_of(trace))?;
        for fault in run.faults.iter().filter(|fault| fault.kind == self.symptom.kind) {
            let symptom = Symptom::of(self.runner.setup, self.guards, &run, fault)?;
            if symptom.shows(&self.symptom) {
                return Ok(Some((run.clone().up_to(fault.clone()), symptom)));
            }
        }
        Ok(None)
    }

    /// How often the best trace fails. It is tried more often once it has passed.
    pub fn rate(&mut self) -> Result<Rate> {
        let (enough, most) = if self.symptom.kind == Kind::Timeout {
            (1, 3)
        } else if self.is_timed() {
            (10, 20)
        } else {
            (2, 10)
        };
        let (trace, mut rate) = (self.best.trace(), Rate::default());
        while rate.tried < if rate.failed == rate.tried { enough } else { most }
            && !self.runner.setup.shared.stop.is_requested()
        {
            rate.tried += 1;
            if let Some((run, _)) = self.reproduce(&trace)? {
                (rate.failed, self.best) = (rate.failed + 1, run);
            }
        }
        Ok(rate)
    }

    /// Gives the rate of the original trace if it would not fail again, and so could not be shrunk.
    pub fn shrink(&mut self) -> Result<Option<Rate>> {
        // Waiting out every candidate's timeout would take minutes. The result is confirmed at full length.
        let answered = self
            .best
            .records
            .iter()
            .flat_map(|record| &record.attempt.exchanges)
            .filter(|exchange| exchange.reply.is_ok());
        self.runner.target.impatience = Some(answered.map(|exchange| 4 * exchange.duration).max().unwrap_or_default());
        let result = self.reduce();
        self.runner.target.impatience = None;
        result
    }

    fn reduce(&mut self) -> Result<Option<Rate>> {
        let last = self.best.records.len() - 1;
        let moves: Trace = (0..=last)
            .filter(|index| *index == last || self.best.moved(*index))
            .map(|index| self.best.records[index].step.clone())
            .collect();
        self.needs_no_refusal = moves.len() == last + 1;
        if self.is_timed() {
            self.tries = self.tries.max(3);
        }
        // Most faults that follow a race or a restart have nothing to do with it.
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
            self.needs_no_refusal = !self
                .best
                .records
                .iter()
                .rev()
                .skip(1)
                .any(|record| record.attempt.event.outcome == Some(Outcome::Refused));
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

    /// Shorter is smaller, then calmer is, and then earlier arguments are.
    fn size(&self, trace: &[Step]) -> (usize, usize, Vec<usize>) {
        let timing = trace.iter().filter_map(|step| step.together).map(|it| 1 + usize::from(it.delay_us > 0));
        let rank = |step: &Step| {
            step.input.as_ref().map_or_else(|| self.runner.setup.catalog.place(step).unwrap_or(0), |input| input.size())
        };
        (trace.len(), timing.sum(), trace.iter().map(rank).collect())
    }

    /// Says whether the candidate is the new best.
    fn attempt(&mut self, candidate: Trace) -> Result<bool> {
        if self.is_spent() {
            return Ok(false);
        }
        let Some(mut candidate) = self.plausible(candidate)? else { return Ok(false) };
        tidy(&mut candidate, MOST_TOGETHER);
        let size = self.size(&self.best.trace());

        if self.size(&candidate) >= size || !self.tried.insert(hash_of(&candidate)) {
            return Ok(false);
        }
        // Only timing calls for the tries that timing earned.
        let lost_timing = self.is_timed() && candidate.iter().all(|step| step.together.is_none());
        for _ in 0..if lost_timing { self.symptom.kind.least_runs() } else { self.tries } {
            if self.is_spent() {
                break;
            }
            if let Some(found) = self.reproduce(&candidate)?.filter(|(run, _)| self.size(&run.trace()) < size) {
                (self.best, self.symptom) = found;
                if lost_timing {
                    self.tries = self.symptom.kind.least_runs();
                }
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Asks the model first, which costs no request: it drops the steps that can no longer succeed,
    /// and rejects a candidate whose last step is no longer allowed, or no longer forbidden.
    fn plausible(&self, mut candidate: Trace) -> Result<Option<Trace>> {
        let setup = self.runner.setup;
        let is_known = candidate.iter().all(|step| setup.catalog.objection(step).is_none());
        let Some(last) = candidate.pop().filter(|_| is_known) else { return Ok(None) };
        if let Some(model) = setup.model() {
            let space = &mut *model.space();
            let mut checker = Checker::start(space, model.internal.clone())?;
            let mut judge = |step: &Step, outcome| {
                if step.is_restart() {
                    return checker.judge(space, &model.restart);
                }
                let name = setup.config.actions[&step.action].operator.get_ref().clone();
                checker.judge(space, &Event { name, params: step.args.clone(), outcome, ..Event::default() })
            };
            let mut kept = Vec::new();
            let mut steps = candidate.into_iter();
            while let Some(step) = steps.next() {
                // What follows a group depends on its order, which only the API can say.
                if step.together.is_some() {
                    return Ok(Some(kept.into_iter().chain([step]).chain(steps).chain([last]).collect()));
                }
                match judge(&step, None)? {
                    Ruling::PassedOver if self.needs_no_refusal => {}
                    Ruling::Fine | Ruling::PassedOver => kept.push(step),
                    _ => return Ok(None),
                }
            }
            let was_refused =
                self.best.records.last().is_some_and(|record| record.attempt.event.outcome == Some(Outcome::Refused));
            let fits = match (&self.symptom.guard, self.symptom.kind) {
                (_, Kind::NotLinearizable) => false,
                (Some(_), _) => matches!(judge(&last, Some(Outcome::Refused))?, Ruling::Fine),
                (None, Kind::ObservationMismatch) if was_refused => true,
                (None, _) => !matches!(judge(&last, None)?, Ruling::PassedOver),
            };
            if !fits {
                return Ok(None);
            }
            candidate = kept;
        }
        candidate.push(last);
        Ok(Some(candidate))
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

    fn shortest_route(&self, index: usize, trusts_branches: bool) -> Result<Option<Trace>> {
        const MOST_QUESTIONS: usize = 300;
        let Some(model) = self.runner.setup.model() else { return Ok(None) };
        let space = &mut *model.space();
        let [starts, ends] = [0, index].map(|index| {
            Vec::from_iter(self.best.before(index).iter().filter_map(|place| Some(space.id(place.model_state()?))))
        });
        // Only the trace's own steps are tried, which keeps the search small in any model.
        let own: BTreeSet<_> =
            self.best.records.iter().filter_map(|record| self.runner.setup.catalog.place(&record.step)).collect();
        let (mut routes, mut questions) = (Routes::from(starts), 0);
        while let Some((from, cost)) = routes.nearest() {
            if ends.contains(&from) {
                let legs = routes.back_from(from).into_iter().rev();
                return Ok(Some(
                    legs.filter_map(|leg| Some(model.choices.get(leg.edge.choice as usize)?.step.clone())).collect(),
                ));
            }
            if space.known_edges(from).is_none() {
                questions += 1;
                if questions > MOST_QUESTIONS || space.cover_within_bounds(from)?.is_none() {
                    continue;
                }
            }
            let edges = space.edges(from)?;
            for (place, edge) in edges.iter().enumerate().filter(|(_, edge)| own.contains(&(edge.choice as usize))) {
                let doubt = if is_uncertain(&edges, place) { if trusts_branches { 1 } else { 400 } } else { 0 };
                routes.offer(Leg { from, edge: *edge }, cost + 100 + doubt);
            }
        }
        Ok(None)
    }

    fn argument_values(&self) -> Vec<Json> {
        let mut seen = HashSet::default();
        self.best
            .records
            .iter()
            .flat_map(|record| record.step.args.values())
            .filter(|value| seen.insert(*value))
            .cloned()
            .collect()
    }

    /// Drops all that concerns one job, user or order.
    fn drop_values(&mut self) -> Result<()> {
        for value in self.argument_values() {
            let mut trace = self.best.trace();
            let last = trace.pop();
            trace.retain(|step| !step.args.values().any(|arg| *arg == value));
            self.attempt(trace.into_iter().chain(last).collect())?;
        }
        Ok(())
    }

    fn drop_steps(&mut self) -> Result<()> {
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
        while let Some(step) =
            self.best.records.get(index).map(|record| record.step.clone()).filter(|_| !self.is_spent())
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
        let Some(operations) = self.runner.setup.catalog.operations() else { return Ok(()) };
        let mut index = 0;
        while let Some(step) = self.best.records.get(index).map(|record| record.step.clone()) {
            let mut is_simpler = false;
            for input in operations.simpler_inputs(&step) {
                let mut trace = self.best.trace();
                trace[index].input = Some(Arc::new(input));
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
    let last = trace.iter().rposition(Step::is_restart);
    let kept = trace.iter().enumerate().filter(|(index, step)| !step.is_restart() || Some(*index) == last);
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
