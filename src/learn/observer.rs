//! Sends the calls of one trace, and after each write reads what has become of the things.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use itertools::Itertools;

use super::bind::plan::{Action, Deed, Plan};
use super::bind::sources::fields;
use super::facts::{Example, Facts, Snapshot, Source, Success, Trouble, is_small};
use super::failures::Failures;
use super::rules::formula::Names;
use super::rules::model::{Call, Part};
use super::rules::vocabulary::Value;
use super::singletons::Singletons;
use crate::config::to_json;
use crate::error::Result;
use crate::openapi::{id_text, unwrapped};
use crate::oracle::Run;
use crate::run::Runner;
use crate::target::Reply;
use crate::trace::{Json, Law, Step, hash_of};

/// The writes that have twice left the same snapshot are trusted to do so again.
const TRUSTED_AFTER: usize = 2;
const DENIALS: [u16; 4] = [401, 403, 404, 410];

/// What all traces add to.
pub struct Observer<'a> {
    pub plan: &'a Plan,
    pub facts: Facts,
    /// Each law that the service breaks, with the operation at which it does.
    pub breaches: BTreeSet<(Law, usize)>,
    pub failures: Failures,
    singletons: Singletons,
    /// By a hash of the writes from a reset: the snapshot that they left, and how often, or 0 if not always.
    known: HashMap<u64, (usize, usize)>,
}

/// A trace under way.
pub struct Visit<'v, 'a, 'r> {
    pub observer: &'v mut Observer<'a>,
    runner: &'v mut Runner<'r>,
    run: Run,
    /// The place of the present snapshot. `None` once the trace is over.
    pub now: Option<usize>,
    writes: u64,
    /// What is known while writes go unread.
    unread: Option<Snapshot>,
    /// By thing: the last user who could read it.
    readers: HashMap<(usize, usize), Value>,
    /// The things whose address another has got since.
    superseded: BTreeSet<(usize, usize)>,
}

enum Answer {
    Accepted(Arc<Reply>),
    Refused(u16),
    Unknown,
}

impl<'a> Observer<'a> {
    pub fn new(plan: &'a Plan, breaches: BTreeSet<(Law, usize)>) -> Self {
        let (facts, failures, known) = Default::default();
        Self { plan, facts, breaches, failures, singletons: Singletons::new(plan), known }
    }

    pub fn visit<'v, 'r>(&'v mut self, runner: &'v mut Runner<'r>) -> Result<Visit<'v, 'a, 'r>> {
        let (run, (readers, superseded)) = (runner.begin()?, Default::default());
        let mut visit = Visit { observer: self, runner, run, now: None, writes: 0, unread: None, readers, superseded };
        visit.now = visit.look(Snapshot::new(), None)?;
        visit.observer.facts.starts.extend(visit.now);
        Ok(visit)
    }
}

impl Visit<'_, '_, '_> {
    pub fn can_send(&self, Call { action, names }: Call) -> bool {
        let (plan, facts) = (self.observer.plan, &self.observer.facts);
        let Some(snapshot) = self.now.map(|now| self.unread.as_ref().unwrap_or(&facts.snapshots[now])) else {
            return false;
        };
        plan.actions[action].head.params.iter().zip(names).all(|(param, member)| {
            let is_made = || facts.get(snapshot, &Source::Life(param.sort), member as usize).is_some();
            match param.part {
                Part::Made => !is_made(),
                Part::Named => is_made() && !self.superseded.contains(&(param.sort, member as usize)),
                Part::Caller | Part::Picked | Part::Choice => true,
            }
        })
    }

    /// Takes a route whose steps need no more examples, and so reads only where it must.
    pub fn travel(&mut self, route: &[Call]) -> Result<()> {
        for &call in route {
            let action = &self.observer.plan.actions[call.action];
            let is_blamed = self.observer.breaches.iter().any(|(_, operation)| *operation == action.operation);
            // To tell a deleted thing's address from a living one's takes a read.
            let may_reuse = action.kind().is_some_and(|kind| self.observer.facts.reused.contains(&kind));
            if is_blamed || may_reuse || action.picked.is_some() || !matches!(action.deed, Deed::Make | Deed::Verb) {
                self.catch_up()?;
                self.send(call)?;
            } else if let Some(now) = self.now.filter(|_| self.can_send(call)) {
                let before = self.unread.take().unwrap_or_else(|| self.observer.facts.snapshots[now].clone());
                self.unread = Some(match self.ask(self.observer.plan.step(call))? {
                    Answer::Accepted(reply)
                        if action.deed != Deed::Make || self.twin(action, &call.names).is_none() =>
                    {
                        self.writes = hash_of((self.writes, call));
                        self.recorded(before, call, reply.json())
                    }
                    Answer::Refused(_) => before,
                    Answer::Accepted(_) | Answer::Unknown => {
                        self.now = None;
                        break;
                    }
                });
            }
        }
        self.catch_up()
    }

    fn catch_up(&mut self) -> Result<()> {
        if let Some(snapshot) = self.unread.take().filter(|_| self.now.is_some()) {
            self.now = self.look(snapshot, None)?;
        }
        Ok(())
    }

    /// Says whether it was accepted.
    pub fn send(&mut self, mut call: Call) -> Result<bool> {
        let (plan, Some(before)) = (self.observer.plan, self.now.filter(|_| self.can_send(call))) else {
            return Ok(false);
        };
        let action = &plan.actions[call.action];
        let check = self.observer.breaches.iter().any(|(_, operation)| *operation == action.operation);
        let (faults, answer) = (self.run.faults.len(), self.ask(Step { check, ..plan.step(call) })?);
        let laws = self.run.faults[faults..].iter().filter_map(|fault| Some(fault.breach.as_ref()?.law));
        let broken = { laws }.find(|law| self.observer.breaches.iter().any(|(known, _)| known == law));
        let troubles =
            broken.map(Trouble::Broke).into_iter().chain(matches!(answer, Answer::Unknown).then_some(Trouble::Failed));
        self.observer.facts.troubles.extend(troubles.map(|trouble| (call.action, trouble)));
        let is_sound = broken.is_none() || action.head.is_read;
        self.now = self.now.filter(|_| is_sound && !matches!(answer, Answer::Unknown));
        let success = match answer {
            // The right answer is known.
            _ if broken == Some(Law::Access) && action.deed != Deed::List => None,
            Answer::Refused(_) => None,
            Answer::Accepted(reply) if is_sound => {
                if let Some((slot, path)) = action.head.slot_of(Part::Picked).zip(action.picked.as_ref()) {
                    let id = path.iter().fold(reply.json(), |inner, step| &inner[step]);
                    let Some(member) = self.member_with(action.head.params[slot].sort, id) else {
                        return self.give_up(call, Trouble::Failed);
                    };
                    call.names[slot] = member;
                }
                if action.deed == Deed::Make && !self.has_own_address(action, &call.names) {
                    return self.give_up(call, Trouble::Aliased);
                }
                if !action.head.is_read {
                    self.writes = hash_of((self.writes, call));
                    let snapshot = self.recorded(self.observer.facts.snapshots[before].clone(), call, reply.json());
                    self.now = self.look(snapshot, Some(call))?;
                }
                let small = fields(reply.json())
                    .into_iter()
                    .filter(|(path, it)| path.last().is_some_and(|name| is_small(name, it)));
                let shown =
                    self.observer.facts.responses.insert_full(small.map(|(path, it)| (path, it.clone())).collect()).0;
                Some(Success {
                    after: self.now,
                    shown,
                    listed: self.listed(action, reply.json()).filter(|_| broken.is_none()),
                })
            }
            Answer::Accepted(_) | Answer::Unknown => return Ok(false),
        };
        *self.observer.facts.examples.entry(Example { before, call, success }).or_default() += 1;
        Ok(success.is_some())
    }

    pub fn finish(mut self) -> Result<()> {
        self.runner.finish(&mut self.run)?;
        self.observer.failures.note(&self.run);
        Ok(())
    }

    /// From here on it reads after every write.
    pub fn distrust(&mut self) {
        self.writes = hash_of((self.writes, self.runner.target.sent()));
    }

    fn give_up(&mut self, call: Call, trouble: Trouble) -> Result<bool> {
        self.observer.facts.troubles.insert((call.action, trouble));
        self.now = None;
        Ok(false)
    }

    fn ask(&mut self, step: Step) -> Result<Answer> {
        let was_sent = !self.run.is_over() && self.runner.step(&mut self.run, step, 0)?;
        let record = self.run.records.last().filter(|record| was_sent && record.attempt.fault.is_none());
        Ok(match record.and_then(|record| Some((record, record.exchange()?.reply.clone().ok()?))) {
            Some((record, reply)) if record.is_ok() => Answer::Accepted(reply),
            Some((record, reply)) if record.is_refused() => Answer::Refused(reply.status),
            _ => Answer::Unknown,
        })
    }

    /// What the config has saved of each member, by table.
    fn saved(&self, table: &str, kind: usize) -> Vec<Option<String>> {
        let entries = self.runner.target.client.names.get(&table.into()).map(|it| to_json(&it)).unwrap_or_default();
        self.observer.plan.sorts[kind].members.iter().map(|member| entries.get(member).map(id_text)).collect()
    }

    fn member_with(&self, kind: usize, id: &Json) -> Option<Value> {
        let ids = self.saved(self.observer.plan.kinds[kind].id_table(), kind);
        let members = ids.iter().zip(0..).filter(|(own, _)| own.as_ref() == Some(&id_text(id)));
        members.map(|(_, member)| member).exactly_one().ok()
    }

    fn listed(&self, action: &Action, body: &Json) -> Option<Value> {
        let (kind, path) = action.listing.as_ref()?;
        let (field, items) = (
            self.observer.plan.kinds[*kind].id_field.as_ref()?,
            path.iter().fold(body, |it, step| &it[step]).as_array()?,
        );
        let mask = items
            .iter()
            .try_fold(0, |mask: Value, item| Some(mask | 1 << self.member_with(*kind, item.get(field)?)?))?;
        (mask.count_ones() as usize == items.len()).then_some(mask)
    }

    /// The other member that has a new thing's address.
    fn twin(&self, action: &Action, names: &Names) -> Option<(usize, usize)> {
        let (kind, new) = action.subject(names)?;
        let parts = Vec::from_iter(self.observer.plan.kinds[kind].address.iter().map(|table| self.saved(table, kind)));
        let mut members = 0..self.observer.plan.sorts[kind].members.len();
        Some((kind, members.find(|other| *other != new && parts.iter().all(|part| part[*other] == part[new]))?))
    }

    /// Whether a new thing is no thing that is still there.
    fn has_own_address(&mut self, action: &Action, names: &Names) -> bool {
        let Some(((kind, twin), now)) = self.twin(action, names).zip(self.now) else { return true };
        let facts = &mut self.observer.facts;
        facts.reused.insert(kind);
        self.superseded.insert((kind, twin));
        facts.get(&facts.snapshots[now], &Source::Life(kind), twin).is_some_and(|is_alive| *is_alive == false)
    }

    /// A snapshot with what is known of a write without reading anything.
    fn recorded(&mut self, mut snapshot: Snapshot, Call { action: index, names }: Call, body: &Json) -> Snapshot {
        let (plan, facts) = (self.observer.plan, &mut self.observer.facts);
        let action = &plan.actions[index];
        let caller = action.head.slot_of(Part::Caller).map(|slot| names[slot]);
        let is_kin = |other: &&Action| {
            other.deed == Deed::Verb && (other.kind(), &other.topic) == (action.kind(), &action.topic)
        };
        if action.deed == Deed::Verb
            && action.head.slot_of(Part::Choice).is_none()
            && plan.actions.iter().filter(is_kin).count() > 1
        {
            let member = action.subject(&names).map_or(0, |(_, member)| member);
            facts.set(
                &mut snapshot,
                Source::Switch(action.kind(), action.topic.clone()),
                member,
                action.head.name.as_str(),
            );
            let first =
                plan.actions.iter().position(|other| is_kin(&other) && !other.head.request.starts_with("DELETE"));
            if let Some((((kind, first), caller), users)) = action.kind().zip(first).zip(caller).zip(plan.users) {
                let (source, name) =
                    (Source::Holders(kind, first), Json::from(&*plan.sorts[users].members[caller as usize]));
                let others = facts
                    .get(&snapshot, &source, member)
                    .and_then(Json::as_array)
                    .into_iter()
                    .flatten()
                    .filter(|it| **it != name);
                let holders = Vec::from_iter(
                    others.cloned().chain((index == first).then(|| name.clone())).sorted_by_key(id_text),
                );
                facts.set(&mut snapshot, source, member, holders);
            }
        }
        let Some((kind, member)) = action.subject(&names) else { return snapshot };
        for (link, slot) in &action.links {
            facts.set(
                &mut snapshot,
                Source::Link(kind, link.clone(), action.head.params[*slot].sort),
                member,
                names[*slot],
            );
        }
        if action.picked.is_some() {
            facts.set(&mut snapshot, Source::Picked(kind), 0, member);
        }
        match action.deed {
            Deed::Make => {
                facts.set(&mut snapshot, Source::Life(kind), member, true);
                caller.into_iter().for_each(|caller| facts.set(&mut snapshot, Source::Owner(kind), member, caller));
                self.readers.extend(caller.map(|caller| ((kind, member), caller)));
            }
            Deed::Verb => {
                let times =
                    facts.get(&snapshot, &Source::Times(kind, index), member).and_then(Json::as_i64).unwrap_or(0);
                facts.set(&mut snapshot, Source::Times(kind, index), member, times + 1);
                caller
                    .into_iter()
                    .for_each(|caller| facts.set(&mut snapshot, Source::LastBy(kind, index), member, caller));
            }
            _ => {}
        }
        // With no read, a thing is as its own responses show it.
        if plan.kinds[kind].reader.is_none() {
            let shown = unwrapped(body, &plan.kinds[kind].noun);
            if action.deed == Deed::Delete {
                facts.set(&mut snapshot, Source::Life(kind), member, false);
            } else if plan.kinds[kind].id_field.as_ref().is_some_and(|field| shown.contains_key(field)) {
                facts.see(&mut snapshot, (kind, member), shown);
            }
        }
        snapshot
    }

    /// Completes a snapshot by reading, unless these writes are known. `None` if a read failed.
    fn look(&mut self, mut snapshot: Snapshot, call: Option<Call>) -> Result<Option<usize>> {
        let known = self.observer.known.get(&self.writes).copied();
        if let Some((place, TRUSTED_AFTER..)) = known {
            return Ok(Some(place));
        }
        let plan = self.observer.plan;
        for (kind, reader) in plan.kinds.iter().enumerate().filter_map(|(kind, it)| Some((kind, it.reader?))) {
            for member in 0..plan.sorts[kind].members.len() {
                if !self.superseded.contains(&(kind, member))
                    && !self.read(&mut snapshot, (kind, member), reader, call)?
                {
                    return Ok(None);
                }
            }
        }
        if !self.read_singletons(&mut snapshot)? {
            return Ok(None);
        }
        let place = self.observer.facts.snapshots.insert_full(snapshot).0;
        let times = known.map_or(1, |(old, times)| if old == place && times > 0 { times + 1 } else { 0 });
        self.observer.known.insert(self.writes, (place, times));
        Ok(Some(place))
    }

    /// Says whether the service answered.
    fn read_singletons(&mut self, snapshot: &mut Snapshot) -> Result<bool> {
        let plan = self.observer.plan;
        for (action, users) in self.observer.singletons.due() {
            let mut bodies = Vec::new();
            for user in users {
                match self.ask(plan.step(Call { action, names: [user; _] }))? {
                    Answer::Accepted(reply) => bodies.push((user, Some(reply.json().clone()))),
                    Answer::Refused(_) => bodies.push((user, None)),
                    Answer::Unknown => return Ok(false),
                }
            }
            self.observer.singletons.note((plan, &mut self.observer.facts), snapshot, action, bodies);
        }
        Ok(true)
    }

    /// Reads one thing, if it is there or the call may have brought it back. Says whether the service answered.
    fn read(
        &mut self,
        snapshot: &mut Snapshot,
        thing: (usize, usize),
        reader: usize,
        call: Option<Call>,
    ) -> Result<bool> {
        let (plan, (kind, member)) = (self.observer.plan, thing);
        let Some(was_alive) = self.observer.facts.get(snapshot, &Source::Life(kind), member).and_then(Json::as_bool)
        else {
            return Ok(true);
        };
        let action = call.map(|call| (&plan.actions[call.action], call.names));
        let subject = action.and_then(|(action, names)| action.subject(&names));
        let was_back = |(kind, member): (usize, usize)| {
            let before = self.now.and_then(|now| {
                self.observer.facts.get(&self.observer.facts.snapshots[now], &Source::Life(kind), member)
            });
            before.is_some_and(|it| *it == false)
                && self.observer.facts.get(snapshot, &Source::Life(kind), member).is_some_and(|it| *it == true)
        };
        if !was_alive && subject != Some(thing) && !subject.is_some_and(was_back) {
            return Ok(true);
        }
        let head = &plan.actions[reader].head;
        let caller = action.and_then(|(action, names)| Some(names[action.head.slot_of(Part::Caller)?]));
        let users = head
            .slot_of(Part::Caller)
            .map_or(0..1, |slot| 0..plan.sorts[head.params[slot].sort].members.len() as Value);
        let likely = self.readers.get(&thing).copied().into_iter().chain(caller).filter(|user| users.contains(user));
        let users = Vec::from_iter(likely.chain(users.clone()).unique());
        for user in users {
            let mut names = Names::default();
            head.params
                .iter()
                .zip(&mut names)
                .for_each(|(it, name)| *name = if it.part == Part::Caller { user } else { member as Value });
            match self.ask(plan.step(Call { action: reader, names }))? {
                Answer::Accepted(reply) => {
                    let facts = &mut self.observer.facts;
                    facts.set(snapshot, Source::Life(kind), member, true);
                    facts.see(snapshot, thing, unwrapped(reply.json(), &plan.kinds[kind].noun));
                    // Whoever brings it back has made it anew.
                    caller
                        .filter(|_| !was_alive && subject == Some(thing))
                        .into_iter()
                        .for_each(|it| facts.set(snapshot, Source::Owner(kind), member, it));
                    self.readers.insert(thing, user);
                    return Ok(true);
                }
                Answer::Refused(status) if DENIALS.contains(&status) => {}
                Answer::Refused(_) | Answer::Unknown => return Ok(false),
            }
        }
        self.observer.facts.set(snapshot, Source::Life(kind), member, false);
        Ok(true)
    }
}
