//! Tries a request that has succeeded in other forms, to tell what it needs from what it only happened to have.

use itertools::Itertools;
use rand::RngExt;
use serde_json::json;
use std::sync::Arc;

use super::session::{Session, has_worked};
use crate::api::{Candidate, Edit, Effect, LIKELY, Slot, argument_for, pointer_of, put, slot_key};
use crate::drivers::Record;
use crate::run::Over;
use crate::trace::{Class, Json, Source};

/// A larger id is no other entity's by chance.
const MOST_COUNTED: u64 = 100;

impl Session<'_> {
    /// An example may have optional fields, which put a new entity into some special condition.
    pub fn without_extras(
        &mut self,
        index: usize,
        candidate: &Candidate,
        is_repaired: bool,
    ) -> Result<Option<(Candidate, Record)>, Over> {
        if is_repaired || self.api.operation(index).1.effect != Effect::Create || self.api.usage(index).works.is_some()
        {
            return Ok(None);
        }
        let slots = self.open_slots(index, candidate);
        let (required, extras): (Vec<_>, Vec<_>) = slots
            .iter()
            .filter(|it| it.is_in("body") && it.value.is_some() && it.names().len() == 1)
            .partition(|it| it.is_required);
        if extras.is_empty() || required.is_empty() {
            return Ok(None);
        }
        let plainer =
            candidate.edited(self.api, index, &extras.iter().map(|it| Edit::Drop(it.pointer.clone())).collect_vec());
        Ok(self.send(index, &plainer)?.filter(has_worked).map(|record| (plainer, record)))
    }

    /// The control: a live value that the search happened to leave in a field is a reference only if a made-up one fails.
    pub fn without_needless_references(
        &mut self,
        index: usize,
        first: &Candidate,
        mut candidate: Candidate,
        mut record: Record,
    ) -> Result<(Candidate, Record), Over> {
        let is_new = |slot: &&String| !first.takes.contains_key(*slot) && pointer_of(slot).is_some();
        let added = Vec::from_iter(
            candidate.takes.iter().filter(|(_, it)| it.is_some()).map(|(slot, _)| slot).filter(is_new).cloned(),
        );
        for slot in added.iter().take(3) {
            let mut control = candidate.clone();
            control.takes.remove(slot);
            if let Some(success) = self.send(index, &control)?.filter(has_worked) {
                (candidate, record) = (control, success);
            }
        }
        Ok((candidate, record))
    }

    /// Where every table counts from 1, the id of one entity is also that of others. So a field whose name does not say what
    /// it takes has to accept a later entity of the same resource, and refuse the id after that. Gives the last success.
    pub fn bear_out_references(
        &mut self,
        index: usize,
        candidate: &Candidate,
        record: Record,
    ) -> Result<Option<Record>, Over> {
        let api = self.api;
        let is_doubtful = |(argument, name): (&String, &Json)| {
            let (slot, entity) =
                (slot_key(argument), self.inventory().named(name.as_str()?).filter(|it| *name == *it.name)?);
            let is_guess = matches!(candidate.takes.get(&slot), Some(Some(Source::Entity { .. })));
            let is_small = entity.id.as_u64().is_some_and(|id| id < MOST_COUNTED);
            let is_named = pointer_of(argument)?
                .split('/')
                .any(|it| api.resources.noun_named(it) == Some(&api.resources.all[entity.resource].noun));
            let is_known = api.usage(index).takes.contains_key(&slot)
                || self.notes.borne_out.contains(&(index, slot, entity.resource));
            (is_guess && is_small && !is_named && !is_known).then(|| (argument.clone(), entity.resource))
        };
        let doubtful =
            record.step.args.iter().filter(|_| api.config.target.reset.wipes()).filter_map(is_doubtful).collect_vec();
        if doubtful.is_empty() {
            return Ok(Some(record));
        }
        for (argument, resource) in doubtful {
            if self.refutes(index, candidate, &argument, resource)? == Some(true) {
                return Ok(None);
            }
            self.notes.borne_out.insert((index, slot_key(&argument), resource));
        }
        self.bench.restart()?;
        Ok(self.send(index, candidate)?.filter(has_worked))
    }

    /// A repair to the number 1 may have worked only because some entity has that id.
    pub fn with_ids_for_numbers(
        &mut self,
        index: usize,
        mut candidate: Candidate,
        mut record: Record,
    ) -> Result<(Candidate, Record), Over> {
        let is_lucky = |slot: &Slot| {
            candidate.input.is_fixed(&slot.pointer)
                && slot.is_open()
                && slot.value == Some(1.into())
                && slot.is_in("body")
        };
        let lucky = self
            .open_slots(index, &candidate)
            .into_iter()
            .filter(|it| is_lucky(it) && self.api.config.target.reset.wipes())
            .collect_vec();
        let made = self.api.operation(index).1.collection;
        let firsts =
            self.inventory().entities.iter().filter(|it| it.is_ours() && it.id == 1 && Some(it.resource) != made);
        let resources = firsts.map(|it| self.path(it.resource)).take(3).collect_vec();
        for slot in lucky.iter().take(2) {
            for resource in &resources {
                let source = Source::Entity { resource: resource.clone(), field: None, is_own: false };
                let live = candidate.edited(
                    self.api,
                    index,
                    &[Edit::Take(slot.pointer.clone(), (2 * MOST_COUNTED).into(), slot.key(), Some(source))],
                );
                if let Some(success) = self.send(index, &live)?.filter(has_worked)
                    && let Some(success) = self.bear_out_references(index, &live, success)?
                {
                    (candidate, record) = (live, success);
                    break;
                }
            }
        }
        if !lucky.is_empty() && !resources.is_empty() {
            // What follows takes the record for the last of its trace.
            record = self.send(index, &candidate)?.filter(has_worked).unwrap_or(record);
        }
        Ok((candidate, record))
    }

    /// `None` if there is no telling.
    fn refutes(
        &mut self,
        index: usize,
        candidate: &Candidate,
        argument: &str,
        resource: usize,
    ) -> Result<Option<bool>, Over> {
        self.bench.restart()?;
        self.supply_for(index, candidate, 0)?;
        let maker = self.notes.suppliers.get(&resource).copied().filter(|it| self.api.operation(*it).1.makes(resource));
        let latest = |session: &Self| {
            session.inventory().entities.iter().rfind(|it| it.resource == resource && it.is_ours()).cloned()
        };
        let Some((maker, first)) = maker.zip(latest(self)) else { return Ok(None) };
        self.repeat(maker)?;
        let Some((later, id)) =
            latest(self).filter(|it| it.name != first.name).and_then(|it| Some((it.name, it.id.as_u64()?)))
        else {
            return Ok(None);
        };

        let is_own =
            matches!(candidate.takes.get(&slot_key(argument)), Some(Some(Source::Entity { is_own: true, .. })));
        let mut outcomes = Vec::new();
        for name in [Some(later), None] {
            let input = self.api.with_new_text(index, &candidate.input, self.rng.random());
            let step = self.api.step_of_candidate(
                index,
                &Candidate { input, ..candidate.clone() },
                &self.bench.run().inventory,
                self.rng,
            );
            let (Some(mut step), Some(pointer)) = (step, pointer_of(argument)) else { return Ok(None) };
            match (name, step.input.as_mut()) {
                // The entity in its path may be an earlier one.
                (Some(name), _) if is_own && step.args.get(argument) != Some(&name.as_str().into()) => return Ok(None),
                (Some(name), _) => step = step.with_argument(argument, &name),
                (None, Some(input)) => {
                    let next = if input.to_json().pointer(&pointer).is_some_and(Json::is_array) {
                        json!([id + 1])
                    } else {
                        json!(id + 1)
                    };
                    put(Arc::make_mut(input), &pointer, Some(next));
                    Arc::make_mut(&mut step.args).shift_remove(argument);
                }
                (None, None) => {}
            }
            if self.bench.run().is_over() || !self.bench.step(step.into_odd())? {
                return Ok(None);
            }
            outcomes.extend(self.bench.run().records.last().map(|it| it.answer.class));
        }
        Ok(Some(matches!(outcomes[..], [Class::Invalid | Class::Missing, _] | [_, Class::Ok])))
    }

    /// A success with a made-up id may have done nothing. Gives the same with live ones, if that succeeds too.
    pub fn enliven(&mut self, index: usize, candidate: Candidate, record: Record) -> Result<(Candidate, Record), Over> {
        let (api, role) = (self.api, self.api.operation(index).1);
        let is_made_up = |slot: &&Slot| {
            let argument = argument_for(&slot.pointer);
            let is_in_entity = slot.is_in("path") && self.notes.lack(api, index).is_none();
            slot.value.is_some()
                && api.looks_like_a_reference(slot)
                && !record.step.args.contains_key(&argument)
                && !is_in_entity
        };
        let likeliest = |slot: &Slot| {
            let (_, source) =
                api.hypotheses(index, slot, &self.notes.samples).into_iter().next().filter(|it| it.0 >= LIKELY)?;
            // A create's own id has to be new.
            let is_own = role.effect == Effect::Create
                && (api.resource_of(&source) == role.collection || api.is_bare_id(&slot.name()));
            (!is_own).then(|| {
                Edit::Take(slot.pointer.clone(), slot.value.clone().unwrap_or_default(), slot.key(), Some(source))
            })
        };
        let edits = self.open_slots(index, &candidate).iter().filter(is_made_up).filter_map(likeliest).collect_vec();
        if edits.is_empty() {
            return Ok((candidate, record));
        }
        let live = candidate.edited(api, index, &edits);
        Ok(self.send(index, &live)?.filter(has_worked).map_or((candidate, record), |record| (live, record)))
    }
}
