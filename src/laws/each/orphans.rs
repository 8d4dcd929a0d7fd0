//! What an entity held is read after that is deleted.

use crate::api::{ApiMap, Effect, Entity, id_text};
use crate::laws::call::CheckedCall;
use crate::laws::inspection::Inspection;
use crate::laws::law::{Applies, Law, Subject, needs};
use crate::laws::view::View;
use crate::trace::{Json, Lag, LawInfo, Severity};

static INFO: LawInfo =
    LawInfo { severity: Severity::High, lag: Lag::InReads, ..LawInfo::new("orphans", "Children go with their parent") };

pub struct Orphans;

impl Law for Orphans {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_read()?;
        needs(to.is_nested(), "no parent in its path")
    }

    fn check_call(&self, look: &mut Inspection, call: &CheckedCall) -> Option<()> {
        let (parent, _) = look.deleted_by(call)?;
        let gone = look.view(parent).filter(|view| view.is_gone())?;
        for (child, before) in
            call.before.entities.iter().filter(|(it, view)| view.is_shown() && it.name != parent.name)
        {
            let (resource, history) = (&look.resources.all[child.resource], &child.history);
            let is_within = look.inventory.lineage(child).any(|above| above.name == parent.name);
            let needs_it = |(field, name): &(String, String)| {
                *name == parent.name
                    && is_required(look, child, field)
                    && id_text(before.value(field)) == id_text(&parent.id)
            };
            let may_outlive = resource.is_record || has_moved_on(look.api, child, before);
            if !is_within && (may_outlive || !history.references.iter().any(needs_it)) {
                continue;
            }
            look.tests(child.resource);
            let Some(after) = look.view(child).filter(|view| view.is_shown()) else { continue };
            let is_moved =
                after.fields.iter().any(|(name, value)| look.api.is_reference(name) && before.value(name) != value);
            if !is_moved && !look.is_marked(child, before, &after) {
                let message = format!("{} can still be read, though {} is deleted", child.name, parent.name);
                let exhibits = [(&gone, parent), (&after, child)]
                    .map(|(view, it)| view.exhibit(format!("a read of {}", it.name), ""));
                look.report(resource.read?, look.noun(parent), message, exhibits);
            }
        }
        Some(())
    }
}

/// Whether no entity of this kind can be made without the field.
fn is_required(look: &Inspection, entity: &Entity, field: &str) -> bool {
    let roles = look.resources.roles.iter().zip(&look.api.document.operations);
    let mut makers = roles
        .filter(|(role, _)| role.makes(entity.resource) && (role.effect == Effect::Create || !role.is_item))
        .peekable();
    makers.peek().is_some()
        && makers.all(|(_, maker)| maker.list_options().iter().any(|it| it.name == field && it.is_required))
}

/// Whether an entity has another status than the service gives a new one. A trip that is over may outlive its vehicle.
fn has_moved_on(api: &ApiMap, entity: &Entity, view: &View) -> bool {
    let history = &entity.history;
    let is_changed = |(name, value): (&String, &Json)| {
        history.sent.contains_key(name)
            || history.former.contains_key(name)
            || history.shown.get(name).is_some_and(|known| known != value)
    };
    view.fields.iter().filter(|(name, _)| api.field(name).is_status).any(is_changed)
}

#[cfg(test)]
mod tests {
    use crate::laws::testing::is_caught;

    #[test]
    fn a_child_that_outlives_its_parent_is_caught() {
        is_caught("orphans", "orphaned", "DELETE folder1");
    }
}
