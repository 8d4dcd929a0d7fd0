//! Decides what is read around a checked step, and holds a violation back until it has outlasted a second look.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use itertools::Itertools;

use super::deletes::ignored_delete;
use super::inspection::{Before, CheckedCall, Inspection, Laws, Suspicion, Views};
use super::races::{MOST_RACERS, unexplained};
use crate::api::{Effect, Entity, NEW, VIA};
use crate::error::Result;
use crate::oracle::judge::{Basis, Judge, Oracle, Probe, StateSource};
use crate::oracle::mode::ReplayMode;
use crate::oracle::trace_record::Run;
use crate::threads::lock;
use crate::trace::{Failure, Kind, Law, Step};

/// How many entities of each relation to a step's own are read around it.
const MOST_OF_A_KIND: usize = 2;
const FIRST_WAIT: Duration = Duration::from_millis(20);

pub fn oracle(basis: &Basis) -> Option<Box<dyn Oracle>> {
    let has_model = !matches!(basis.states, StateSource::Signatures);
    let applies = basis.config.detect.is_on(Kind::LawViolation, has_model);
    let laws = Arc::new(Laws { api: basis.api.filter(|_| applies)?.clone(), habits: Mutex::default() });
    Some(Box::new(LawJudge { laws, before: Before::default(), views: (0, Views::new()) }))
}

#[derive(Clone)]
struct LawJudge {
    laws: Arc<Laws>,
    before: Before,
    /// What was last read, and how many records the run had then.
    views: (usize, Views),
}

impl Oracle for LawJudge {
    fn start(&self, _: &mut Run) -> Result<Box<dyn Judge>> {
        Ok(Box::new(self.clone()))
    }
}

impl Judge for LawJudge {
    fn read_before(&mut self, run: &Run, step: &Step, probe: &mut dyn Probe) {
        let laws = self.laws.clone();
        // A list is read only before a step that may add to it.
        let made = laws.api.place(&step.action).and_then(|it| laws.api.resources.roles[it].collection);
        let lists =
            made.filter(|_| step.args.contains_key(NEW)).into_iter().flat_map(|it| &laws.api.resources.all[it].lists);
        let lag = lists.map(|list| self.lag(Some(*list))).fold(self.lag(None), Duration::max);
        let mut look = Inspection::new(&laws, &run.inventory, probe, run.is_reproducer);
        let (records, views) = std::mem::take(&mut self.views);
        if records == run.records.len() && lag.is_zero() {
            look.views = views;
        }
        look.probe.pause(lag);
        self.before = look.survey(step);
        // The control: what moves while nothing is sent is not the step's doing.
        if let ReplayMode::Patient { at, law } = run.mode
            && at == run.records.len()
            && !law.may_heal()
        {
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
        let (laws, first) = (self.laws.clone(), run.records.len() - count);
        let inventory = run.inventory.clone();
        let mut look = Inspection::new(&laws, &inventory, probe, run.is_reproducer);
        if run.records[first].has_raced() {
            if count <= MOST_RACERS && run.race_result.is_none() && laws.api.config.detect.checks(Law::Race) {
                look.probe.pause(self.lag(None));
                run.race_result = look.race_result(&run.records, first..run.records.len()).map(Arc::new);
                run.laws_tested.extend(look.tested.iter().unique().map(|(resource, law)| (first, *resource, *law)));
            }
            return Vec::new();
        }
        let patient =
            if let ReplayMode::Patient { at, law } = run.mode { Some(law).filter(|_| at == first) } else { None };
        let mut suspicions = self.inspect(&mut look, run);
        run.laws_tested.extend(look.tested.iter().unique().map(|(resource, law)| (first, *resource, *law)));
        let lag = suspicions.iter().map(|it| self.lag(it.list(&laws))).fold(self.lag(None), Duration::max);
        let longest = patient.filter(|law| law.may_heal()).map_or(2 * lag, |law| self.longest_wait(law));
        let (mut waited, mut wait) = (Duration::ZERO, Duration::ZERO);
        while !suspicions.is_empty() {
            look.probe.pause(wait);
            look.views.clear();
            let again = self.inspect(&mut look, run);
            waited += wait;
            let is_back = |old: &Suspicion, new: &Suspicion| old.failure.detail == new.failure.detail;
            for healed in suspicions
                .iter()
                .filter(|old| old.law().is_some_and(Law::may_heal) && !again.iter().any(|new| is_back(old, new)))
            {
                let lag = self.lag(healed.list(&laws)).max(waited).max(FIRST_WAIT / 4);
                lock(&laws.habits).lags.insert(healed.list(&laws), lag);
            }
            suspicions.retain(|old| again.iter().any(|new| is_back(old, new) && old.values == new.values));
            wait = waited.max(FIRST_WAIT).min(longest.saturating_sub(waited));
            if wait.is_zero() {
                break;
            }
        }
        if let Some(law) = patient.filter(|law| suspicions.iter().any(|it| it.law() == Some(*law))) {
            lock(&laws.habits).has_waited_in_vain[usize::from(law.is_about_lists())] = true;
        }
        for entity in &mut run.inventory.entities {
            if let Some(view) =
                look.views.get(&(entity.name.clone(), entity.history.owner.clone())).filter(|it| it.is_shown())
            {
                let etag = view.reply().and_then(|reply| reply.header("etag"));
                Arc::make_mut(&mut entity.history).see(view.fields.clone(), etag, inventory.writes);
            }
        }
        if run.deleted_when_marked.is_none() && run.records[first].as_operation.is_none() {
            run.deleted_when_marked = look.deleted_when_marked.map(|entity| (first, entity));
        }
        self.views = (run.records.len(), look.views);
        let failures = suspicions.into_iter().map(|it| Failure { at: first, ..it.failure });
        failures
            .unique_by(|failure| (failure.detail.clone(), failure.law.as_ref().map(|it| it.operation.clone())))
            .collect()
    }

    fn try_other_ways(&mut self, run: &Run, probe: &mut dyn Probe) -> Option<Failure> {
        unexplained(&self.laws.api.config.detect.renamed, run, probe).or_else(|| ignored_delete(run, probe))
    }
}

impl Suspicion {
    fn law(&self) -> Option<Law> {
        self.failure.law.as_ref().map(|violation| violation.law)
    }

    /// The list that it is about, if it is about one.
    fn list(&self, laws: &Laws) -> Option<usize> {
        let blamed = laws.api.place(&self.failure.law.as_ref()?.operation)?;
        Some(blamed).filter(|it| laws.api.resources.all.iter().any(|resource| resource.lists.contains(it)))
    }
}

impl LawJudge {
    fn lag(&self, list: Option<usize>) -> Duration {
        lock(&self.laws.habits).lags.get(&list).copied().unwrap_or_default()
    }

    /// A service that has never been late gets the full wait only once.
    fn longest_wait(&self, law: Law) -> Duration {
        let (habits, full) = (lock(&self.laws.habits), self.laws.api.config.detect.max_write_delay());
        let is_prompt = habits.lags.is_empty() && habits.has_waited_in_vain[usize::from(law.is_about_lists())];
        if is_prompt { full * 3 / 10 } else { full }
    }

    fn inspect(&self, look: &mut Inspection, run: &Run) -> Vec<Suspicion> {
        let Some(record) = run.records.last() else { return Vec::new() };
        match CheckedCall::of(look.api, look.inventory, record, &self.before) {
            None if record.step.is_restart() => drop(look.check_restart(&self.before)),
            None => {}
            Some(call) if call.step.args.contains_key(VIA) => drop(look.check_wrong_parent(&call)),
            Some(call) => {
                look.check_access(&call);
                match call.role.effect {
                    Effect::Read if call.is_ok && call.role.collection.is_some() => drop(look.check_list(&call)),
                    Effect::Read => {}
                    _ if call.is_ok => look.check_write(&call),
                    _ => {
                        call.aimed.map(|entity| look.stale_version(&call, entity));
                        look.check_write(&call);
                    }
                }
            }
        }
        std::mem::take(&mut look.suspicions)
    }
}

impl<'a> Inspection<'a> {
    fn survey(&mut self, step: &Step) -> Before {
        let mut before = Before::default();
        let entities = match self.api.place(&step.action) {
            Some(index) => self.around(index, step, &mut before),
            None => self.last_written(),
        };
        before.entities =
            entities.into_iter().filter_map(|entity| Some((entity.clone(), self.view(entity)?))).collect();
        before
    }

    /// The entities that a step may touch. Adds what else it takes to judge the step.
    fn around(&mut self, index: usize, step: &Step, before: &mut Before) -> Vec<&'a Entity> {
        let (role, actor, inventory) = (&self.resources.roles[index], step.actor(), self.inventory);
        let aimed = inventory.aimed_at(role, &step.args).filter(|entity| entity.is_ours());
        before.hidden = aimed.and_then(|entity| self.hidden_from(actor, entity));
        let is_astray = step.args.contains_key(VIA) || before.hidden.is_some();
        if role.effect == Effect::Read {
            return Vec::from_iter(aimed.filter(|_| is_astray));
        }
        let made = role.collection.filter(|_| step.args.contains_key(NEW));
        let owner = aimed.map_or(actor, |entity| entity.history.owner.as_deref());
        let mut lists = made.iter().flat_map(|resource| &self.resources.all[*resource].lists);
        if let Some(list) = lists.find(|list| self.request(**list, aimed).is_some()) {
            before.listing = self.listing(*list, owner, aimed);
        }
        let is_sound = !is_astray && step.input.as_ref().is_some_and(|input| input.invalid.is_none());
        let Some(kind) = made.or(aimed.map(|entity| entity.resource)).filter(|_| is_sound) else {
            return Vec::from_iter(aimed);
        };
        let relation = |entity: &&Entity| match aimed {
            Some(aimed) if made.is_none() && inventory.depends_on(entity, aimed) => 0,
            _ if entity.resource == kind => 1,
            Some(aimed) if inventory.depends_on(aimed, entity) => 2,
            _ => 3,
        };
        let others =
            self.own_entities().filter(|entity| entity.is_alive && aimed.is_none_or(|it| it.name != entity.name));
        let readable = others.filter(|entity| self.resources.all[entity.resource].read.is_some());
        let kinds = readable.into_group_map_by(relation).into_iter().sorted_by_key(|(relation, _)| *relation);
        aimed
            .into_iter()
            .chain(kinds.flat_map(|(relation, entities)| {
                entities.into_iter().take(if relation == 2 { 1 } else { MOST_OF_A_KIND })
            }))
            .collect()
    }

    /// The entities of the last few writes, and those around them, outermost first. A read of more could make the service
    /// save what it had not.
    fn last_written(&self) -> Vec<&'a Entity> {
        let latest = self
            .own_entities()
            .sorted_by_key(|entity| std::cmp::Reverse(entity.history.written_at))
            .take(MOST_OF_A_KIND);
        let around = latest.flat_map(|entity| self.inventory.lineage(entity)).filter(|entity| entity.is_ours());
        around.unique_by(|entity| &entity.name).sorted_by_key(|entity| self.inventory.lineage(entity).count()).collect()
    }
}
