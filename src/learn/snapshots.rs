//! Takes a snapshot after a write: what the call itself says, and then what reads show.

use base::error::Result;
use itertools::Itertools;

use super::bind::plan::{Action, CallKind, Plan};
use super::facts::{Facts, Snapshot, Source};
use super::observer::{Answer, Visit};
use super::rules::formula::Names;
use super::rules::model::{Call, Part};
use super::rules::vocabulary::Value;
use crate::api::{id_of, id_text, unwrapped};
use crate::trace::{Fields, Json};

/// The writes that have twice left the same snapshot are trusted to do so again.
const TRUSTED_AFTER: usize = 2;

const DENIALS: [u16; 4] = [401, 403, 404, 410];

impl Visit<'_, '_, '_> {
    /// A snapshot with what is known of a write without reading anything.
    pub fn recorded(&mut self, mut snapshot: Snapshot, Call { action: index, names }: Call, body: &Json) -> Snapshot {
        let (plan, facts) = (self.observer.plan, &mut self.observer.facts);
        let action = &plan.actions[index];
        let caller = action.head.slot_of(Part::Caller).map(|slot| names[slot]);
        if action.call_kind == CallKind::Verb {
            record_topic((plan, facts), &mut snapshot, Call { action: index, names });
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
        match action.call_kind {
            CallKind::Make => {
                facts.set(&mut snapshot, Source::Life(kind), member, true);
                caller.into_iter().for_each(|caller| facts.set(&mut snapshot, Source::Owner(kind), member, caller));
                self.readers.extend(caller.map(|caller| ((kind, member), caller)));
            }
            CallKind::Verb => {
                let times =
                    facts.get(&snapshot, &Source::Times(kind, index), member).and_then(Json::as_i64).unwrap_or(0);
                facts.set(&mut snapshot, Source::Times(kind, index), member, times + 1);
                caller
                    .into_iter()
                    .for_each(|caller| facts.set(&mut snapshot, Source::LastBy(kind, index), member, caller));
            }
            _ => {}
        }
        // With no read, an entity is as its own responses show it.
        if plan.kinds[kind].reader.is_none() {
            let shown = unwrapped(body, &plan.kinds[kind].noun);
            if action.call_kind == CallKind::Delete {
                facts.set(&mut snapshot, Source::Life(kind), member, false);
            } else if plan.kinds[kind].id_field.as_ref().is_some_and(|field| shown.contains_key(field)) {
                facts.see(&mut snapshot, kind, member, shown, &plan.fields);
            }
        }
        snapshot
    }

    /// Completes a snapshot by reading, unless these writes are known. `None` if a read failed.
    pub fn look(&mut self, mut snapshot: Snapshot, call: Option<Call>) -> Result<Option<usize>> {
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
                    Answer::Unknown | Answer::Held => return Ok(false),
                }
            }
            self.observer.singletons.note((plan, &mut self.observer.facts), snapshot, action, bodies);
        }
        Ok(true)
    }

    /// A link is what the read shows, whatever a request has asked for.
    fn see_links(&mut self, snapshot: &mut Snapshot, (kind, member): (usize, usize), fields: &Fields) {
        for (name, value) in fields {
            for place in Vec::from_iter(self.observer.facts.links_in(kind, name)) {
                let link = self.observer.facts.sources[place].clone();
                if let Source::Link(.., other) = link
                    && other < self.observer.plan.kinds.len()
                    && let Some(linked) = self.member_with(other, value.as_object().and_then(id_of).unwrap_or(value))
                {
                    self.observer.facts.set(snapshot, link, member, linked);
                }
            }
        }
    }

    /// Reads one entity, if it is there or the call may have brought it back. Says whether the service answered.
    fn read(
        &mut self,
        snapshot: &mut Snapshot,
        entity: (usize, usize),
        reader: usize,
        call: Option<Call>,
    ) -> Result<bool> {
        let (plan, (kind, member)) = (self.observer.plan, entity);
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
        if !was_alive && subject != Some(entity) && !subject.is_some_and(was_back) {
            return Ok(true);
        }
        let head = &plan.actions[reader].head;
        let caller = action.and_then(|(action, names)| Some(names[action.head.slot_of(Part::Caller)?]));
        let users = head
            .slot_of(Part::Caller)
            .map_or(0..1, |slot| 0..plan.sorts[head.params[slot].sort].members.len() as Value);
        let likely = self.readers.get(&entity).copied().into_iter().chain(caller).filter(|user| users.contains(user));
        let users = Vec::from_iter(likely.chain(users.clone()).unique());
        for user in users {
            let mut names = Names::default();
            head.params
                .iter()
                .zip(&mut names)
                .for_each(|(it, name)| *name = if it.part == Part::Caller { user } else { member as Value });
            match self.ask(plan.step(Call { action: reader, names }))? {
                Answer::Accepted(reply) => {
                    let fields = unwrapped(reply.json(), &plan.kinds[kind].noun);
                    self.see_links(snapshot, entity, &fields);
                    let facts = &mut self.observer.facts;
                    facts.set(snapshot, Source::Life(kind), member, true);
                    facts.see(snapshot, kind, member, fields, &plan.fields);
                    // Whoever brings it back has made it anew.
                    caller
                        .filter(|_| !was_alive && subject == Some(entity))
                        .into_iter()
                        .for_each(|it| facts.set(snapshot, Source::Owner(kind), member, it));
                    self.readers.insert(entity, user);
                    return Ok(true);
                }
                Answer::Refused(status) if DENIALS.contains(&status) => {}
                // Another client has got its id.
                Answer::Held => break,
                Answer::Refused(_) | Answer::Unknown => return Ok(false),
            }
        }
        self.observer.facts.set(snapshot, Source::Life(kind), member, false);
        Ok(true)
    }
}

/// Notes which of the verbs with one topic came last, and for which users the first of them holds.
fn record_topic((plan, facts): (&Plan, &mut Facts), snapshot: &mut Snapshot, call: Call) -> Option<()> {
    let (action, head) = (&plan.actions[call.action], &plan.actions[call.action].head);
    let is_kin = |other: &Action| {
        other.call_kind == CallKind::Verb && (other.kind(), &other.topic) == (action.kind(), &action.topic)
    };
    let (member, choice) = (action.subject(&call.names).map_or(0, |(_, member)| member), head.slot_of(Part::Choice));
    if choice.is_none() && plan.actions.iter().filter(|it| is_kin(it)).count() > 1 {
        facts.set(snapshot, Source::Switch(action.kind(), action.topic.clone()), member, head.name.as_str());
    }
    let first = plan.actions.iter().position(|other| is_kin(other) && !other.head.request.starts_with("DELETE"))?;
    let slot = choice.or(head.slot_of(Part::Caller)).filter(|slot| Some(head.params[*slot].sort) == plan.users)?;
    let (source, user) =
        (Source::Holders(action.kind()?, first), &plan.sorts[plan.users?].members[call.names[slot] as usize]);
    let holds =
        call.action == first || plan.actions[first].operation == action.operation && head.request.starts_with("POST");
    let others =
        facts.get(snapshot, &source, member).and_then(Json::as_array).into_iter().flatten().filter(|it| *it != user);
    let holders = Vec::from_iter(others.cloned().chain(holds.then(|| user.as_str().into())).sorted_by_key(id_text));
    facts.set(snapshot, source, member, holders);
    Some(())
}
