//! Runs the laws around a checked step, and holds a violation back until it has outlasted a second look.

use std::sync::Arc;
use std::time::{Duration, Instant};

use base::error::Result;
use itertools::Itertools;

use super::call::{Before, CheckedCall};
use super::inspection::{Inspection, Suspicion, Views};
use super::law::Law;
use super::view::View;
use crate::api::ApiMap;
use crate::drivers::Record;
use crate::drivers::http::AsHttp;
use crate::oracle::{Judge, Oracle, Probe, Run};
use crate::trace::{Failure, Fault, Lag, LawInfo, Step, StepKind};

const FIRST_WAIT: Duration = Duration::from_millis(20);

/// After so many resources whose new entities never came, the service is taken to have no lag.
const MOST_VAIN_WAITS: usize = 2;

#[derive(Clone)]
pub struct LawJudge {
    api: Arc<ApiMap>,
    laws: Arc<[&'static dyn Law]>,
    before: Before,
    /// What was last read, and how many records the run had then.
    views: (usize, Views),
    /// When the checked step was answered.
    answered: Option<Instant>,
}

impl Oracle for LawJudge {
    fn start(&self, _: &mut Run) -> Result<Box<dyn Judge>> {
        Ok(Box::new(self.clone()))
    }
}

impl Judge for LawJudge {
    fn read_before(&mut self, run: &Run, step: &Step, probe: &mut dyn Probe) {
        if run.inventory.is_incomplete {
            return;
        }
        // A list is read only before a step that may add to it.
        let made = self.api.place(&step.action).and_then(|index| self.api.operation(index).1.made_by(step));
        let lists = made.into_iter().flat_map(|resource| &self.api.resources.all[resource].lists);
        let lag = lists.map(|list| self.lag(Some(*list))).fold(self.lag(None), Duration::max);
        let mut look = Inspection::new(&self.api, &self.laws, &run.inventory, probe);
        look.is_reproducer = run.is_reproducer;
        look.is_replay = run.is_replay || run.is_reproducer;
        let (records, views) = std::mem::take(&mut self.views);
        // The reads after the last step have waited already.
        let is_settled = records == run.records.len() && lag == self.lag(None);
        if is_settled {
            look.views = views;
        } else {
            look.probe.pause(lag);
        }
        self.before = look.survey(step);
        // The control: what moves while nothing is sent is not the step's doing.
        if let Some(law) = run.mode.patient_at(run.records.len()).filter(|law| !law.may_heal()) {
            look.probe.pause(self.longest_wait(law));
            look.views.clear();
            let earlier = std::mem::replace(&mut self.before, look.survey(step));
            for ((entity, old), (_, new)) in earlier.entities.iter().zip(&self.before.entities) {
                let moved = old.fields.keys().chain(new.fields.keys()).filter(|it| old.value(it) != new.value(it));
                self.before.restless.extend(moved.map(|field| (entity.name.clone(), field.clone())));
            }
        }
    }

    fn read_after(&mut self, run: &mut Run, count: usize, probe: &mut dyn Probe) -> Vec<Failure> {
        if run.inventory.is_incomplete {
            return Vec::new();
        }
        self.answered = Some(Instant::now());
        let (first, inventory) = (run.records.len() - count, run.inventory.clone());
        let mut look = Inspection::new(&self.api, &self.laws, &inventory, probe);
        look.is_reproducer = run.is_reproducer;
        look.is_replay = run.is_replay || run.is_reproducer;
        self.measure_lag(&mut look, &run.records[first]);
        let mut suspicions = self.inspect(&mut look, run, first);
        self.look_again(&mut look, run, first, &mut suspicions);
        let has_effect = self.has_changed_something(&look);
        suspicions.extend(self.experiment(&mut look, run, first));
        run.inventory.is_incomplete |= look.has_altered;
        let tested = look.tested.iter().unique();
        run.laws_tested
            .extend(tested.map(|(resource, law)| (first, self.api.resources.all[*resource].path.clone(), *law)));
        for entity in &mut run.inventory.entities {
            let view = look.views.get(&(entity.name.clone(), entity.history.owner.clone()));
            if let Some(view) = view.filter(|view| view.is_shown()) {
                let etag = view.reply().and_then(|reply| reply.header("etag"));
                Arc::make_mut(&mut entity.history).see(view.fields.clone(), etag, inventory.writes);
            }
        }

        let record = &mut run.records[first];
        record.step.experiments = look.experimenters.iter().map(|it| it.to_string()).collect();
        record.answer.has_effect |= record.has_written() && has_effect;
        run.notes.extend(look.notes);
        self.views = (run.records.len(), look.views);
        let failures = suspicions.into_iter().map(|it| Failure { at: first, ..it.failure });
        failures.unique_by(|it| (it.detail.clone(), it.law.as_ref().map(|it| it.operation.clone()))).collect()
    }

    fn check_trace(&mut self, run: &Run, probe: &mut dyn Probe) -> Option<Failure> {
        self.laws.iter().find_map(|law| law.check_trace(&self.api, run, probe))
    }
}

impl LawJudge {
    pub fn new(api: Arc<ApiMap>, laws: impl Iterator<Item = &'static dyn Law>) -> Self {
        let laws = laws.sorted_by_key(|law| law.info().writes).collect();
        Self { api, laws, before: Before::default(), views: Default::default(), answered: None }
    }

    /// For the run's records from `first` on.
    fn inspect(&self, look: &mut Inspection, run: &Run, first: usize) -> Vec<Suspicion> {
        let (record, before) = (&run.records[first], &self.before);
        look.at = first;
        if record.has_raced() {
            look.probe.pause(self.lag(None));
            look.for_each_law(|law, look| law.check_race(look, run, first));
        } else if record.step.kind() == StepKind::Inject(Fault::Restart) {
            look.for_each_law(|law, look| law.check_restart(look, before));
        } else if let Some(call) =
            record.http().and_then(|http| CheckedCall::of(look.api, look.inventory, http, before))
        {
            if run.records[first].has_written() && look.views.is_empty() {
                look.probe
                    .pause(self.lag(None).saturating_sub(self.answered.map_or(Duration::ZERO, |it| it.elapsed())));
            }
            look.for_each_law(|law, look| law.check_call(look, &call));
            look.check_list_of(&call);
        }
        std::mem::take(&mut look.suspicions)
    }

    /// No law holds for an entity that cannot be read. So the first of a resource is waited for, to tell lag from a wrong key.
    fn measure_lag(&self, look: &mut Inspection, record: &Record) -> Option<()> {
        let call = CheckedCall::of(look.api, look.inventory, record.http()?, &self.before)?;
        let (entity, started) = (call.made.filter(|_| !call.http.is_unfinished(&self.api))?, Instant::now());
        let observed = self.api.observations();
        if observed.readable.contains(&entity.resource)
            || observed.creates_in_vain.contains(&entity.resource)
            || observed.creates_in_vain.len() == MOST_VAIN_WAITS
        {
            return None;
        }
        drop(observed);
        let (mut waited, longest) = (Duration::ZERO, self.api.config.detect.max_write_delay());
        while look.view(entity)?.is_gone() {
            if waited >= longest {
                self.api.observations().creates_in_vain.insert(entity.resource);
                return None;
            }
            let wait = (waited / 2).max(FIRST_WAIT).min(longest - waited);
            look.probe.pause(wait);
            look.views.clear();
            waited += wait;
        }
        if !waited.is_zero() {
            self.api.observations().lags.insert(None, started.elapsed().min(longest));
        }
        Some(())
    }

    fn has_changed_something(&self, look: &Inspection) -> bool {
        let steady = |view: &View| self.api.fields.steady_part(&view.fields.clone().into());
        self.before.entities.first().is_some_and(|(entity, before)| {
            let after = look.views.get(&(entity.name.clone(), entity.history.owner.clone()));
            after.is_some_and(|it| steady(it) != steady(before))
        })
    }

    fn experiment(&self, look: &mut Inspection, run: &Run, first: usize) -> Vec<Suspicion> {
        let record = Some(&run.records[first])
            .filter(|it| !it.has_raced() && !it.is_read() && !self.api.config.detect.forbids_experiments);
        let http =
            record.and_then(|it| it.http()).filter(|it| it.as_operation.is_none() && !it.is_unfinished(&self.api));
        if let Some(call) = http.and_then(|http| CheckedCall::of(look.api, look.inventory, http, &self.before)) {
            let patient = run.mode.patient_at(first).filter(|law| law.experiments);
            look.wait = patient.map_or(self.lag(None), |law| self.longest_wait(law) / 3);
            if patient.is_some() {
                look.probe.pause(look.wait);
                look.views.clear();
            }
            look.for_each_law(|law, look| {
                let is_due = !look.is_replay || call.step.experiments.iter().any(|it| it == law.info().name);
                if is_due && !look.has_altered { law.experiment(look, &call) } else { None }
            });
            let broken = look.suspicions.iter().filter_map(|it| Some(it.failure.law.as_ref()?.law.name));
            look.experimenters.extend(broken);
        }
        std::mem::take(&mut look.suspicions)
    }

    /// Keeps the suspicions that stay as they are while a write may still be on its way.
    fn look_again(&self, look: &mut Inspection, run: &Run, first: usize, suspicions: &mut Vec<Suspicion>) {
        let patient = run.mode.patient_at(first);
        let lag = suspicions.iter().map(|it| self.lag(self.list_of(it))).fold(self.lag(None), Duration::max);
        let longest = patient.filter(|law| law.may_heal()).map_or(2 * lag, |law| self.longest_wait(law));
        let law_of = |suspicion: &Suspicion| Some(suspicion.failure.law.as_ref()?.law);
        let (mut waited, mut wait) = (Duration::ZERO, Duration::ZERO);
        while !suspicions.is_empty() {
            look.probe.pause(wait);
            look.views.clear();
            let again = self.inspect(look, run, first);
            waited += wait;
            suspicions.retain(|old| {
                let mut back = again.iter().filter(|new| new.failure.detail == old.failure.detail).peekable();
                if back.peek().is_none() && law_of(old).is_some_and(LawInfo::may_heal) {
                    let lag = self.lag(self.list_of(old)).max(waited).max(FIRST_WAIT / 4);
                    self.api.observations().lags.insert(self.list_of(old), lag);
                }
                back.any(|new| new.values == old.values)
            });
            wait = waited.max(FIRST_WAIT).min(longest.saturating_sub(waited));
            if wait.is_zero() {
                break;
            }
        }
        if let Some(law) = patient.filter(|law| suspicions.iter().any(|it| law_of(it) == Some(*law))) {
            self.api.observations().has_waited_in_vain[usize::from(law.lag == Lag::InLists)] = true;
        }
    }

    /// The list that a suspicion is about, if it is about one.
    fn list_of(&self, suspicion: &Suspicion) -> Option<usize> {
        let blamed = self.api.place(&suspicion.failure.law.as_ref()?.operation);
        blamed.filter(|index| self.api.resources.all.iter().any(|resource| resource.lists.contains(index)))
    }

    fn lag(&self, list: Option<usize>) -> Duration {
        self.api.observations().lags.get(&list).copied().unwrap_or_default()
    }

    /// A service that has never been late gets the full wait only once.
    fn longest_wait(&self, law: &LawInfo) -> Duration {
        let (observed, full) = (self.api.observations(), self.api.config.detect.max_write_delay());
        let is_prompt = observed.lags.is_empty() && observed.has_waited_in_vain[usize::from(law.lag == Lag::InLists)];
        if is_prompt { full * 3 / 10 } else { full }
    }
}
