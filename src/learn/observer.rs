//! Sends the calls of one trace, and after each write reads what has become of the entities.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use base::error::Result;
use itertools::Itertools;

use super::bind::plan::{Action, CallKind, Plan};
use super::facts::{Example, Facts, Snapshot, Source, Success, Trouble, small_fields};
use super::failures::Failures;
use super::rules::formula::Names;
use super::rules::model::{Call, Part};
use super::rules::vocabulary::Value;
use super::singletons::Singletons;
use crate::api::id_text;
use crate::config::to_json;
use crate::drivers::http::{AsHttp, Reply};
use crate::oracle::Run;
use crate::run::Runner;
use crate::trace::{Json, Step, hash_of};

/// What all traces add to.
pub struct Observer<'a> {
    pub plan: &'a Plan,
    pub facts: Facts,
    /// Each law that the service breaks, with the operation at which it does.
    pub violations: BTreeSet<(&'static str, usize)>,
    pub failures: Failures,
    pub singletons: Singletons,
    /// By a hash of the writes from a reset: the snapshot that they left, and how often, or 0 if not always.
    pub known: HashMap<u64, (usize, usize)>,
}

/// A trace under way.
pub struct Visit<'v, 'a, 'r> {
    pub observer: &'v mut Observer<'a>,
    runner: &'v mut Runner<'r>,
    run: Run,
    /// The place of the present snapshot. `None` once the trace is over.
    pub now: Option<usize>,
    pub writes: u64,
    /// What is known while writes go unread.
    unread: Option<Snapshot>,
    /// By entity: the last user who could read it.
    pub readers: HashMap<(usize, usize), Value>,
    /// The entities whose address another has got since.
    pub superseded: BTreeSet<(usize, usize)>,
}

pub enum Answer {
    Accepted(Arc<Reply>),
    Refused(u16),
    Unknown,
    /// It was not sent, as a write to a deleted entity is not where there is no reset.
    Held,
}

impl<'a> Observer<'a> {
    pub fn new(plan: &'a Plan, violations: BTreeSet<(&'static str, usize)>) -> Self {
        let (facts, failures, known) = Default::default();
        Self { plan, facts, violations, failures, singletons: Singletons::new(plan), known }
    }

    /// Whether its operation is known to break a law.
    fn is_blamed(&self, action: &Action) -> bool {
        self.violations.iter().any(|(_, operation)| *operation == action.operation)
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
            let is_blamed = self.observer.is_blamed(action);
            // To tell a deleted entity's address from a living one's takes a read.
            let may_reuse = action.kind().is_some_and(|kind| self.observer.facts.reused.contains(&kind));
            if is_blamed
                || may_reuse
                || action.picked.is_some()
                || !matches!(action.call_kind, CallKind::Make | CallKind::Verb)
            {
                self.catch_up()?;
                self.send(call)?;
            } else if self.can_send(call)
                && let Some(now) = self.now
            {
                let before = self.unread.take().unwrap_or_else(|| self.observer.facts.snapshots[now].clone());
                self.unread = Some(match self.ask(self.observer.plan.step(call))? {
                    Answer::Accepted(reply)
                        if action.call_kind != CallKind::Make || self.twin(action, &call.names).is_none() =>
                    {
                        self.writes = hash_of((self.writes, call));
                        self.recorded(before, call, reply.json())
                    }
                    Answer::Refused(_) | Answer::Held => before,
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
        if let Some(snapshot) = self.unread.take()
            && self.now.is_some()
        {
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
        let check = self.observer.is_blamed(action);
        let (failures, answer) = (self.run.failures.len(), self.ask(Step { check, ..plan.step(call) })?);
        let laws = self.run.failures[failures..].iter().filter_map(|failure| Some(failure.law.as_ref()?.law.name));
        let broken = { laws }.find(|law| self.observer.violations.iter().any(|(known, _)| known == law));
        let troubles =
            broken.map(Trouble::Broke).into_iter().chain(matches!(answer, Answer::Unknown).then_some(Trouble::Failed));
        self.observer.facts.troubles.extend(troubles.map(|trouble| (call.action, trouble)));
        let is_sound = broken.is_none() || action.head.is_read;
        self.now = self.now.filter(|_| is_sound && !matches!(answer, Answer::Unknown));
        let success = match answer {
            // The right answer is known.
            _ if broken == Some("access") && action.call_kind != CallKind::List => None,
            Answer::Refused(_) => None,
            Answer::Accepted(reply) if is_sound => {
                if let Some((slot, path)) = action.head.slot_of(Part::Picked).zip(action.picked.as_ref()) {
                    let id = path.iter().fold(reply.json(), |inner, step| &inner[step]);
                    let Some(member) = self.member_with(action.head.params[slot].sort, id) else {
                        return self.give_up(call, Trouble::Failed);
                    };
                    call.names[slot] = member;
                }
                if action.call_kind == CallKind::Make && !self.has_own_address(action, &call.names) {
                    return self.give_up(call, Trouble::Aliased);
                }
                if !action.head.is_read {
                    self.writes = hash_of((self.writes, call));
                    let snapshot = self.recorded(self.observer.facts.snapshots[before].clone(), call, reply.json());
                    self.now = self.look(snapshot, Some(call))?;
                }
                let shown =
                    self.observer.facts.responses.insert_full(small_fields(reply.json(), &self.observer.plan.fields)).0;
                Some(Success {
                    after: self.now,
                    shown,
                    listed: self.listed(action, reply.json()).filter(|_| broken.is_none()),
                })
            }
            Answer::Accepted(_) | Answer::Unknown | Answer::Held => return Ok(false),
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
        self.writes = hash_of((self.writes, self.runner.driver.sent()));
    }

    fn give_up(&mut self, call: Call, trouble: Trouble) -> Result<bool> {
        self.observer.facts.troubles.insert((call.action, trouble));
        self.now = None;
        Ok(false)
    }

    pub fn ask(&mut self, step: Step) -> Result<Answer> {
        let was_sent = !self.run.is_over() && self.runner.step(&mut self.run, step, 0)?;
        if !was_sent && !self.run.is_over() && self.runner.setup.config.confines_actions() {
            return Ok(Answer::Held);
        }
        let record = self.run.records.last().filter(|record| was_sent && record.failure.is_none());
        Ok(match record.and_then(|record| Some((record, record.exchange()?.reply.clone().ok()?))) {
            Some((record, reply)) if record.is_ok() => Answer::Accepted(reply),
            Some((record, reply)) if record.is_refused() => Answer::Refused(reply.status),
            _ => Answer::Unknown,
        })
    }

    /// What the config has saved of each member, by table.
    fn saved(&self, table: &str, kind: usize) -> Vec<Option<String>> {
        let entries = self
            .runner
            .http()
            .and_then(|it| it.client.names.get(&table.into()))
            .map(|it| to_json(&it))
            .unwrap_or_default();
        self.observer.plan.sorts[kind].members.iter().map(|member| entries.get(member).map(id_text)).collect()
    }

    pub fn member_with(&self, kind: usize, id: &Json) -> Option<Value> {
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

    /// The other member that has a new entity's address.
    fn twin(&self, action: &Action, names: &Names) -> Option<(usize, usize)> {
        let (kind, new) = action.subject(names)?;
        let parts = Vec::from_iter(self.observer.plan.kinds[kind].address.iter().map(|table| self.saved(table, kind)));
        let mut members = 0..self.observer.plan.sorts[kind].members.len();
        Some((kind, members.find(|other| *other != new && parts.iter().all(|part| part[*other] == part[new]))?))
    }

    /// Whether a new entity is no entity that is still there.
    fn has_own_address(&mut self, action: &Action, names: &Names) -> bool {
        let Some(((kind, twin), now)) = self.twin(action, names).zip(self.now) else { return true };
        let facts = &mut self.observer.facts;
        facts.reused.insert(kind);
        self.superseded.insert((kind, twin));
        facts.get(&facts.snapshots[now], &Source::Life(kind), twin).is_some_and(|is_alive| *is_alive == false)
    }
}
