//! Finds what a write has made, and its key: the value that makes some read show what was sent.

use itertools::Itertools;

use super::session::{Session, has_worked, told};
use crate::api::{
    Candidate, Edit, Effect, Entity, Evidence, id_text, is_marker, is_opaque, may_be_key, scalars, sightings,
};
use crate::drivers::Record;
use crate::drivers::http::AsHttp;
use crate::openapi::{entries, pointer_name, pointer_step};
use crate::run::Over;
use crate::trace::{Fact, Json, NEW, Source, fresh};

const MOST_PROBES: usize = 8;

/// A write's success.
pub struct Trail<'a> {
    index: usize,
    actor: Option<&'a str>,
    /// The values in its path.
    parents: Vec<Json>,
    /// The texts in its body that were generated, each with its pointer.
    pub markers: Vec<(String, Json)>,
    /// Those of its answer that could be a new key.
    values: Vec<(String, Json)>,
    /// It answered with a task, which has a key and a read too.
    is_deferred: bool,
}

impl Trail<'_> {
    pub fn marks(&self) -> Vec<Json> {
        self.markers.iter().map(|(_, it)| it.clone()).collect()
    }

    /// Whether the read by a key shows what the write has made.
    fn is_shown_by(&self, body: &Json, key: &Json) -> bool {
        let repeats_key = || scalars(body, 1).iter().any(|(_, it)| id_text(it) == id_text(key));
        !sightings(body, &self.marks()).is_empty()
            || (self.markers.is_empty() || is_opaque(key)) && !self.is_deferred && repeats_key()
    }
}

impl Session<'_> {
    pub fn learn_key(&mut self, index: usize, candidate: &Candidate, record: &Record) -> Result<(), Over> {
        let (operation, role) = self.api.operation(index);
        if matches!(role.effect, Effect::Read) || operation.method.is_safe() {
            return Ok(());
        }
        let mut record = record.clone();
        if self.learn_task(index, &record)? {
            let Some(again) = self.send(index, candidate)?.filter(has_worked) else { return Ok(()) };
            record = again;
        }
        record = self.ask_for_more(index, record)?;
        let made = record.step.args.get(NEW).and_then(|name| self.inventory().named(name.as_str()?)).cloned();
        let Some(trail) = self.trail(index, &record, made.as_ref()) else { return Ok(()) };
        if let Some(entity) = &made
            && self.confirm_key(&trail, entity)?
        {
            return Ok(());
        }
        if role.effect == Effect::Delete || role.is_item || self.find_read(&trail)? {
            return Ok(());
        }
        self.find_in_list(&trail, made.as_ref())
    }

    /// Where a write answers with nothing, a flag may make it tell what it has made.
    fn ask_for_more(&mut self, index: usize, record: Record) -> Result<Record, Over> {
        let (role, plainest) = (self.api.operation(index).1, self.notes.working[&index][0].clone());
        let tells = |record: &Record| {
            told(record).is_some_and(|it| it.values().iter().any(|(at, it)| at.starts_with("/body/") && may_be_key(it)))
        };
        if tells(&record)
            || role.is_item
            || role.effect == Effect::Delete
            || record.http().is_some_and(|it| it.subject.is_some())
        {
            return Ok(record);
        }
        let slots = self.open_slots(index, &plainest);
        for flag in
            slots.iter().filter(|it| it.is_in("query") && it.value.is_none() && it.kind() == Some("boolean")).take(3)
        {
            let candidate = plainest.edited(
                self.api,
                index,
                &[Edit::Fix(flag.pointer.clone(), (flag.flat["default"] != true).into())],
            );
            if let Some(record) = self.send(index, &candidate)?.filter(|it| has_worked(it) && tells(it)) {
                self.notes.working.insert(index, vec![candidate]);
                self.learn_request(index, Some(&plainest), &[], Vec::new());
                return Ok(record);
            }
        }
        Ok(record)
    }

    fn trail<'r>(&self, index: usize, record: &'r Record, made: Option<&Entity>) -> Option<Trail<'r>> {
        let (call, role) = (record.http()?, self.api.operation(index).1);
        let input = call.input.as_ref()?;
        let is_new = |value: &Json| {
            let others = self
                .inventory()
                .entities
                .iter()
                .filter(|it| it.is_ours() && made.is_none_or(|made| made.name != it.name));
            let earlier = self
                .inventory()
                .aimed_at(role, &record.step.args)
                .filter(|_| made.is_none())
                .into_iter()
                .flat_map(|it| it.history.sent.values());
            let earlier = earlier.flat_map(|it| scalars(it, 3)).map(|(_, it)| it);
            !others
                .flat_map(|it| it.address.iter().chain([&it.id]))
                .chain(earlier)
                .any(|it| it.is_string() && it == value)
                && !input
                    .path
                    .values()
                    .any(|it| id_text(it) == id_text(value) && (it.is_string() || role.effect != Effect::Create))
        };
        let references = Vec::from_iter(call.origins.references().map(|(pointer, _)| pointer.to_owned()));
        let is_generated =
            |pointer: &str| !references.iter().chain(&input.fixed).any(|it| format!("/body{pointer}").starts_with(it));
        let sent = scalars(&input.body, 1).into_iter().filter(|(pointer, it)| is_marker(it) && is_generated(pointer));
        let markers = Vec::from_iter(sent.map(|(pointer, it)| (pointer, it.clone())));
        let is_usable = |(pointer, value): &(String, Json)| {
            let is_sent = pointer.starts_with("/request");
            let name = pointer_name(pointer.rsplit('/').next().unwrap_or_default());
            let is_likely = match role.effect {
                Effect::Create => true,
                _ => {
                    is_opaque(value) && !is_sent
                        || self.api.field(&name).is_id
                        || is_sent && self.api.field(&name).is_identifying
                }
            };
            may_be_key(value) && is_new(value) && is_likely && (!is_sent || markers.iter().any(|(_, it)| it == value))
        };
        let values = told(record)?.values().into_iter().filter(is_usable).unique_by(|(_, it)| id_text(it)).collect();
        let parents = role.path_params.iter().filter_map(|name| input.path.get(name).cloned()).collect();
        Some(Trail { index, actor: record.step.actor(), parents, markers, values, is_deferred: call.task.is_some() })
    }

    /// Reads the entity as the map has it.
    fn confirm_key(&mut self, trail: &Trail, entity: &Entity) -> Result<bool, Over> {
        let (api, resource) = (self.api, &self.api.resources.all[entity.resource]);
        let Some((read, input)) =
            resource.read.and_then(|it| Some((it, api.plainest(it, self.inventory(), Some(entity))?)))
        else {
            return Ok(false);
        };
        let Some(reply) = self.probe(read, trail.actor, input)?.filter(|it| it.is_success()) else { return Ok(false) };
        let key = entity.address.last().unwrap_or(&entity.id);
        let is_shown = trail.is_shown_by(reply.json(), key) && !api.observations().task_reads.contains(&read);
        if is_shown {
            let at =
                trail.values.iter().find(|(_, it)| id_text(it) == id_text(key)).map(|(pointer, _)| pointer.clone());
            let fact = Fact::Creates {
                operation: self.name(trail.index),
                resource: self.path(entity.resource),
                key: Vec::from_iter(at.filter(|_| resource.id_names.len() == 1)),
            };
            api.confirm(fact, format!("{} showed what it had sent", self.name(read)));
            api.confirm(
                Fact::Reads { operation: self.name(read), resource: self.path(entity.resource) },
                format!("it showed what {} had sent", self.name(trail.index)),
            );
            self.learn_shape(trail, entity.resource, reply.json(), key);
        }
        // A read need not show anything that was sent. But another create of the trace may have made what a number names.
        let role = api.operation(trail.index).1;
        Ok(is_shown
            || role.is_item
            || role.collection == Some(entity.resource) && (trail.markers.is_empty() || !key.is_number()))
    }

    fn find_read(&mut self, trail: &Trail) -> Result<bool, Over> {
        let (api, role) = (self.api, self.api.operation(trail.index).1);
        let most = if role.effect == Effect::Create { MOST_PROBES } else { MOST_PROBES / 2 };
        // A task may show what was sent too.
        let is_no_task = |(read, _): &(usize, usize)| !api.observations().task_reads.contains(read);
        for (read, at) in
            api.key_hypotheses(trail.index, &trail.values).into_iter().filter(is_no_task).take(most).collect_vec()
        {
            let ((pointer, key), its) = (&trail.values[at], api.operation(read).1);
            let (Some(need), Some(outer)) = (its.needs.last(), trail.parents.get(..its.path_params.len() - 1)) else {
                continue;
            };
            let address = |key: &Json| [outer, std::slice::from_ref(key)].concat();
            let Some(reply) = self.probe_at(read, trail.actor, &address(key))? else { continue };
            let is_marked = !sightings(reply.json(), &trail.marks()).is_empty();
            let is_known = self
                .inventory()
                .entities
                .iter()
                .any(|it| it.resource == need.resource && it.is_ours() && it.address.last() == Some(key));
            if !reply.is_success()
                || !trail.is_shown_by(reply.json(), key)
                || is_known && role.collection != Some(need.resource)
            {
                continue;
            }
            // With no marker, the read may be of something that the write only tells of.
            let is_only_key = !is_marked || trail.marks() == [key.clone()];
            if is_only_key
                && (!is_marked
                    && role.effect != Effect::Create
                    && reply.status != 201
                    && !self.is_new_each_time(trail, pointer)?
                    || self.takes_any_key(read, trail.actor, &address, key)?)
            {
                continue;
            }
            if !self.learn_create(trail, need.resource, pointer, read) {
                return Ok(false);
            }
            self.learn_shape(
                trail,
                self.api.operation(trail.index).1.collection.unwrap_or(need.resource),
                reply.json(),
                key,
            );
            return Ok(true);
        }
        Ok(false)
    }

    /// Whether the same write again gives another value at a pointer.
    fn is_new_each_time(&mut self, trail: &Trail, pointer: &str) -> Result<bool, Over> {
        let first = trail.values.iter().find(|(at, _)| at == pointer);
        let second = self.repeat(trail.index)?.and_then(|it| told(&it)?.at(pointer));
        Ok(second.zip(first).is_some_and(|(second, (_, first))| second != *first))
    }

    /// The control: a read may repeat whatever its path has.
    fn takes_any_key(
        &mut self,
        read: usize,
        actor: Option<&str>,
        address: &dyn Fn(&Json) -> Vec<Json>,
        key: &Json,
    ) -> Result<bool, Over> {
        let Some(made_up) = fresh(key, 1) else { return Ok(false) };
        Ok(self.probe_at(read, actor, &address(&made_up))?.is_some_and(|it| it.is_success()))
    }

    /// The write has made what a read of this resource shows. Says whether that is its own entity.
    fn learn_create(&self, trail: &Trail, shown: usize, pointer: &str, read: usize) -> bool {
        let (api, reason) = (self.api, format!("{} showed what it had made", self.name(read)));
        // What is made at one path and listed there may be read at another.
        let own = api.operation(trail.index).1.collection.filter(|own| {
            let is_home = api.resources.all[*own].is_addressed || !api.resources.all[*own].lists.is_empty();
            *own != shown
                && is_home
                && api.maker_of(shown).is_none()
                && api.resources.all[*own].read.is_none_or(|it| it == read)
        });
        let is_another = own.is_some_and(|own| {
            let (own, shown) = (&api.resources.all[own], &api.resources.all[shown]);
            // As `/tables/by-id/{id}` is.
            let is_below = own.pattern.split_last().is_some_and(|(_, collection)| {
                shown.pattern.len() == collection.len() + 2 && shown.pattern.starts_with(collection)
            });
            own.is_addressed && own.noun != shown.noun && !is_below
        });
        if is_another {
            // Its own entity has yet to be found, and this one came along.
            let source = Source::Answer { operation: self.name(trail.index), pointer: pointer.to_owned() };
            let slot = api.operation(read).1.path_params.last().cloned().unwrap_or_default();
            api.learn(
                Fact::Takes { operation: self.name(read), slot, source: Some(source) },
                Evidence::Observed,
                reason,
            );
            return false;
        }
        let resource = self.path(own.unwrap_or(shown));
        if own.is_some() {
            let fact = Fact::Address { path: self.path(shown), resource: resource.clone(), field: None, is_same: true };
            api.learn(fact, Evidence::Observed, &reason);
        }
        api.learn(
            Fact::Creates { operation: self.name(trail.index), resource, key: vec![pointer.to_owned()] },
            Evidence::Observed,
            reason,
        );
        true
    }

    /// For a create whose answer has no key that a read takes.
    fn find_in_list(&mut self, trail: &Trail, made: Option<&Entity>) -> Result<(), Over> {
        let (api, role) = (self.api, self.api.operation(trail.index).1);
        // `POST /sheets/upload` may add to the list at `/sheets`.
        let is_above = |it: &usize| {
            let mut lists =
                api.resources.all[*it].lists.iter().map(|list| api.operation(*list).0.path.trim_end_matches('/'));
            api.maker_of(*it).is_none()
                && lists.any(|path| api.operation(trail.index).0.path.rsplit_once('/').is_some_and(|it| it.0 == path))
        };
        let own = role.collection.filter(|it| !api.resources.all[*it].lists.is_empty());
        let Some(resource) =
            own.or_else(|| (0..api.resources.all.len()).find(is_above)).filter(|_| !trail.markers.is_empty())
        else {
            return Ok(());
        };
        let kind = &api.resources.all[resource];
        let Some(&list) = kind
            .lists
            .iter()
            .find(|it| api.offered.contains(it) && api.operation(**it).1.path_params.len() <= trail.parents.len())
        else {
            return Ok(());
        };
        let Some(reply) = self.probe_at(list, trail.actor, &trail.parents)?.filter(|it| it.is_success()) else {
            return Ok(());
        };
        let marks = trail.marks();
        let Some(item) =
            kind.items(reply.json()).into_iter().rfind(|it| !sightings(&it.clone().into(), &marks).is_empty())
        else {
            return Ok(());
        };
        let reason = format!("{} showed what it had sent", self.name(list));
        let create = |key| Fact::Creates { operation: self.name(trail.index), resource: self.path(resource), key };
        if made.is_some_and(|it| it.is_in(&api.resources, &item)) {
            api.confirm(create(Vec::new()), reason);
            return Ok(());
        }
        let values = Vec::from_iter(
            entries(&item.clone().into())
                .filter(|(_, it)| may_be_key(it))
                .map(|(name, it)| (format!("/listed/{}", pointer_step(name)), it.clone())),
        );
        if kind.read.is_some() && kind.id_names.len() == 1 {
            self.find_read(&Trail {
                values,
                parents: trail.parents.clone(),
                markers: trail.markers.clone(),
                ..*trail
            })?;
        } else if let Some(key) = kind.key_in(&item) {
            let pointer = |part: &Json| values.iter().find(|(_, it)| it == part).map(|(pointer, _)| pointer.clone());
            key.iter()
                .map(pointer)
                .collect::<Option<_>>()
                .into_iter()
                .for_each(|key| _ = api.learn(create(key), Evidence::Observed, &reason));
        }
        Ok(())
    }
}
