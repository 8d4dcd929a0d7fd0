//! The laws of deletes: an entity goes with its children, or is marked as deleted.

use super::inspection::{CheckedCall, Inspection};
use super::values::agree;
use super::view::View;
use crate::api::field_roles::{is_bookkeeping, is_marked_deleted, is_reference, is_status};
use crate::api::{Effect, Entity, NEW, id_text, names};
use crate::oracle::{Probe, ReplayMode, Run};
use crate::trace::{Failure, Step};

use crate::trace::{Json, Law};

impl Inspection<'_> {
    pub fn check_delete(&mut self, call: &CheckedCall, entity: &Entity) -> Option<()> {
        let was_alive = call.before.entities.iter().any(|(then, _)| then.name == entity.name && then.is_alive);
        let (before, after) = (call.before.view(entity).filter(|_| was_alive)?, self.view(entity)?);
        // A 202 promises nothing about when.
        (call.exchange.status()? != 202).then_some(())?;
        if self.tests(Law::Deleted, entity.resource) && after.is_shown() && !self.is_marked(entity, before, &after) {
            let message = format!("{} was deleted, and can still be read just as it was", entity.name);
            let reply = self.view_of(call.exchange, self.noun(entity));
            let exhibits = [reply.exhibit("the delete", ""), after.exhibit("the next read", "")];
            self.report(Law::Deleted, (call.index, ""), message, exhibits);
        } else if after.is_shown() && self.is_marked_only_by_name(entity, before, &after) {
            self.deleted_when_marked = Some(entity.name.clone());
        }
        if after.is_gone() {
            self.orphans(call, entity, &after);
        }
        for list in self.lists_of(entity) {
            if let Some(listing) = self.listing(list, entity.history.owner.as_deref(), Some(entity)) {
                self.agrees(&listing, Some(entity));
            }
        }
        Some(())
    }

    /// Any change will do, but for one that every write makes.
    fn is_marked(&mut self, entity: &Entity, before: &View, after: &View) -> bool {
        let mark = |(name, value): (&String, &Json)| (entity.resource, name.clone(), value.to_string());
        let changed =
            after.fields.iter().filter(|(name, value)| !is_bookkeeping(name) && !agree(before.value(name), value));
        let (changed, mut habits) = (Vec::from_iter(changed.map(mark)), self.habits());
        let is_changed = !changed.is_empty() || after.fields.len() != before.fields.len();
        habits.delete_marks.extend(changed.into_iter().filter(|(_, _, value)| value.len() < 16));
        is_changed
            || is_marked_deleted(&after.fields)
            || after.fields.iter().any(|it| habits.delete_marks.contains(&mark(it)))
    }

    /// Whether another write gave it a status such as `closed`, which only by its name is what a delete would leave.
    fn is_marked_only_by_name(&self, entity: &Entity, before: &View, after: &View) -> bool {
        let first = after
            .fields
            .iter()
            .map(|(name, now)| (name.clone(), entity.history.former.get(name).unwrap_or(now).clone()));
        let is_unchanged =
            after.fields.iter().all(|(name, value)| is_bookkeeping(name) || agree(before.value(name), value));
        let knows_marks = self.habits().delete_marks.iter().any(|(resource, ..)| *resource == entity.resource);
        self.api.config.detect.checks(Law::Deleted)
            && is_unchanged
            && !knows_marks
            && !is_marked_deleted(&first.collect())
    }

    fn orphans(&mut self, call: &CheckedCall, parent: &Entity, gone: &View) {
        for (child, before) in
            call.before.entities.iter().filter(|(child, view)| view.is_shown() && child.name != parent.name)
        {
            let is_within = self.inventory.lineage(child).any(|above| above.name == parent.name);
            let needs_it = |(field, name): &(String, String)| {
                *name == parent.name
                    && self.is_required(child, field)
                    && id_text(before.value(field)) == id_text(&parent.id)
            };
            let is_record = names::RECORDS.has(self.noun(child)) || has_moved_on(child, before);
            let is_child = is_within || child.history.references.iter().any(needs_it) && !is_record;
            let Some(after) =
                (is_child && self.tests(Law::Orphans, child.resource)).then(|| self.view(child)).flatten()
            else {
                continue;
            };
            let is_moved = after
                .fields
                .iter()
                .any(|(name, value)| is_reference(self.resources, name) && before.value(name) != value);
            if let Some(read) = self.resources.all[child.resource].read
                && after.is_shown()
                && !is_moved
                && !self.is_marked(child, before, &after)
            {
                let message = format!("{} can still be read, though {} is deleted", child.name, parent.name);
                let exhibits = [
                    gone.exhibit(format!("a read of {}", parent.name), ""),
                    after.exhibit(format!("a read of {}", child.name), ""),
                ];
                let noun = self.noun(parent);
                self.report(Law::Orphans, (read, noun), message, exhibits);
            }
        }
    }

    /// Whether no entity of this kind can be made without the field.
    fn is_required(&self, entity: &Entity, field: &str) -> bool {
        let roles = self.resources.roles.iter().zip(&self.api.document.operations);
        let mut makers = roles
            .filter(|(role, _)| role.makes(entity.resource) && (role.effect == Effect::Create || !role.is_item))
            .peekable();
        makers.peek().is_some()
            && makers.all(|(_, maker)| maker.list_options().iter().any(|it| it.name == field && it.is_required))
    }
}

/// Asks the service what its name cannot tell: runs the delete of a marked entity again on one that is as it was made.
pub fn ignored_delete(run: &Run, probe: &mut dyn Probe) -> Option<Failure> {
    let (at, entity) = run.deleted_when_marked.as_ref()?;
    let (delete, earlier) = run.records[..=*at].split_last()?;
    let is_to_it = |step: &Step| step.args.iter().any(|(arg, name)| arg != NEW && name == entity);
    let steps = earlier.iter().map(|it| Step { check: false, ..it.step.clone() }).filter(|step| !is_to_it(step));
    let steps = Vec::from_iter(steps.chain([delete.step.clone()]));
    // Each control is shorter than its trace, so they come to an end.
    if steps.len() > *at {
        return None;
    }
    let mode = match run.mode {
        ReplayMode::Patient { law, .. } => ReplayMode::Patient { at: steps.len() - 1, law },
        _ => ReplayMode::Quick,
    };
    let control = probe.replay(&steps, mode)?;
    let is_ignored = |failure: &Failure| {
        failure.law.as_ref().is_some_and(|it| it.law == Law::Deleted && *it.operation == *delete.step.action)
    };
    control.failures.into_iter().find(is_ignored).map(|failure| Failure { at: *at, ..failure })
}

/// Whether an entity has another status than the service gives a new one. A trip that is over may outlive its vehicle.
fn has_moved_on(entity: &Entity, view: &View) -> bool {
    let history = &entity.history;
    let is_changed = |(name, value): (&String, &Json)| {
        history.sent.contains_key(name)
            || history.former.contains_key(name)
            || history.shown.get(name).is_some_and(|known| known != value)
    };
    view.fields.iter().filter(|(name, _)| is_status(name)).any(is_changed)
}
