//! An entity is read and listed after its delete.

use std::sync::Arc;

use reqwest::Method;

use crate::api::{ApiMap, Entity};
use crate::laws::call::CheckedCall;
use crate::laws::inspection::Inspection;
use crate::laws::law::{Applies, Law, Subject, needs};
use crate::laws::listing::Listed;
use crate::laws::values::agree;
use crate::laws::view::View;
use crate::oracle::{Probe, ReplayMode, Run};
use crate::trace::{Failure, Lag, LawInfo, LawViolation, NEW, Severity, Step};

static INFO: LawInfo = LawInfo {
    lag: Lag::InLists,
    ..LawInfo::new(
        "deleted",
        "A deleted entity is absent from all reads and lists, or marked as deleted in all of them",
    )
};

pub struct Deleted;

impl Law for Deleted {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_read()?;
        needs(to.has_write(Method::DELETE), "no DELETE")
    }

    fn check_call(&self, look: &mut Inspection, call: &CheckedCall) -> Option<()> {
        let (entity, before) = look.deleted_by(call)?;
        let after = look.view(entity)?;
        look.tests(entity.resource);
        let is_kept = after.is_shown() && !look.is_marked(entity, before, &after);
        if is_kept
            || after.is_shown()
                && call.http.as_operation.is_none()
                && is_marked_only_by_name(look, entity, before, &after)
        {
            let message = format!("{} was deleted, and can still be read just as it was", entity.name);
            let reply = look.view_of(call.exchange, look.envelope(entity));
            look.report(call.index, "", message, [reply.exhibit("the delete", ""), after.exhibit("the next read", "")]);
            if !is_kept {
                let failure = look.suspicions.pop()?.failure;
                look.notes.push(Arc::new(DeletedWhenMarked { at: look.at, entity: entity.name.clone(), failure }));
            }
        } else if after.is_gone() && look.is_replay {
            look.notes.push(Arc::new(Removed));
        }
        for list in look.lists_of(entity) {
            if let Some(listing) = look.listing(list, entity.history.owner.as_deref(), Some(entity)) {
                look.check_entries(&listing, Some(entity));
            }
        }
        Some(())
    }

    fn check_entry(&self, look: &mut Inspection, listed: &Listed) -> Option<()> {
        if look.is_deleted(listed.entity) {
            look.report_if_gone(listed, "was deleted, and is still listed")
        } else {
            None
        }
    }

    /// Asks the service what a name cannot tell: runs the delete of a marked entity again on one that is as it was made.
    fn check_trace(&self, _: &ApiMap, run: &Run, probe: &mut dyn Probe) -> Option<Failure> {
        let DeletedWhenMarked { at, entity, failure } = run.note()?;
        let (delete, earlier) = run.records[..=*at].split_last()?;
        let is_to_it = |step: &Step| step.args.iter().any(|(arg, name)| arg != NEW && name == entity);
        let steps = earlier.iter().map(|it| it.step.unchecked()).filter(|step| !is_to_it(step));
        let steps = Vec::from_iter(steps.chain([delete.step.clone()]));
        let mode = match run.mode {
            // Each control is shorter than its trace, so they come to an end.
            _ if steps.len() > *at => return None,
            ReplayMode::Quick => ReplayMode::Quick,
            ReplayMode::Patient { law, .. } if *law == INFO => ReplayMode::Patient { at: steps.len() - 1, law },
            _ => return None,
        };
        let is_ignored = |it: &LawViolation| *it.law == INFO && *it.operation == *delete.step.action;
        let control = probe.replay(&steps, mode)?;
        if control.note::<Removed>().is_some() {
            // A service may keep what has been closed on purpose, though it says that it has deleted it.
            return Some(Failure { at: *at, severity: Severity::High, ..failure.clone() });
        }
        let failure = control.failures.into_iter().find(|it| it.law.as_deref().is_some_and(is_ignored))?;
        Some(Failure { at: *at, ..failure })
    }
}

/// A delete left as it was an entity that looked deleted already.
struct DeletedWhenMarked {
    at: usize,
    entity: String,
    failure: Failure,
}

/// A delete has left nothing to read.
struct Removed;

/// Whether another write gave it a status such as `closed`, which only by its name is what a delete would leave.
fn is_marked_only_by_name(look: &Inspection, entity: &Entity, before: &View, after: &View) -> bool {
    let first =
        after.fields.iter().map(|(name, now)| (name.clone(), entity.history.former.get(name).unwrap_or(now).clone()));
    let is_unchanged = after
        .fields
        .iter()
        .all(|(name, value)| look.api.field(name).is_bookkeeping || agree(before.value(name), value));
    let knows_marks = look.api.observations().delete_marks.iter().any(|(resource, ..)| *resource == entity.resource);
    is_unchanged && !knows_marks && !look.api.fields.is_marked_deleted(&first.collect())
}

#[cfg(test)]
mod tests {
    use crate::laws::testing::is_caught;

    #[test]
    fn a_delete_that_does_nothing_is_caught() {
        is_caught("deleted", "kept", "DELETE note1");
    }

    #[test]
    fn a_deleted_entity_in_a_list_is_caught() {
        is_caught("deleted", "ghost", "DELETE note1");
    }
}
