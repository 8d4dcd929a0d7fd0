//! Tries a request that has succeeded in other forms, to tell what it needs from what it only happened to have.

use itertools::Itertools;

use super::session::{Session, has_worked};
use crate::api::{Candidate, Edit, Effect, LIKELY, Slot, argument_for, pointer_of};
use crate::drivers::Record;
use crate::run::Over;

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
