//! Other entities are read before and after a write.

use crate::api::{id_text, is_random};
use crate::laws::call::CheckedCall;
use crate::laws::inspection::Inspection;
use crate::laws::law::{Applies, Law, Subject};
use crate::laws::values::{day, holds_id};
use crate::trace::{Json, LawInfo, Severity};

static INFO: LawInfo = LawInfo {
    severity: Severity::High,
    ..LawInfo::new("neighbours", "A write does not change what clients wrote to other entities")
};

pub struct Neighbours;

impl Law for Neighbours {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_read()
    }

    fn check_call(&self, look: &mut Inspection, call: &CheckedCall) -> Option<()> {
        let (api, inventory, entity) = (look.api, look.inventory, call.write.as_ref()?.entity);
        let own = look.view(entity).filter(|view| view.is_shown());
        let reply = look.view_of(call.exchange, look.envelope(entity));
        for (other, before) in call.before.entities.iter().filter(|(other, _)| other.name != entity.name) {
            let is_named = call.step.entities().any(|name| name == other.name)
                && call.aimed.is_none_or(|it| it.name != other.name);
            let is_below = !call.write.as_ref()?.is_about && other.history.parent.as_ref() == Some(&entity.name);
            let is_mentioned = (other.resource == entity.resource || is_below)
                && (other.is_in(look.resources, &reply.fields) && !entity.is_in(look.resources, &reply.fields)
                    || call.input.values().skip(call.input.path.len()).any(|it| mentions(it, &other.id)));
            let holds_it =
                look.resources.all[entity.resource].is_part && entity.history.parent.as_ref() == Some(&other.name);
            if is_named || is_mentioned || holds_it || !before.is_shown() {
                continue;
            }
            let is_kin = inventory.depends_on(other, entity)
                || inventory.depends_on(entity, other)
                || inventory.is_in_reach(other, entity);
            let written = call.before.written(other, api);
            if !is_kin || !written.is_empty() {
                look.tests(entity.resource);
            }
            for field in look.changes(call, other).unwrap_or_default() {
                let (old, role) = (before.value(&field), api.field(&field));
                let is_own_business = if field.is_empty() {
                    // It may show a link that no step made on purpose.
                    !is_kin
                        && !before.fields.iter().any(|(name, it)| {
                            !api.is_bare_id(name)
                                && (holds_id(it, &entity.id) || is_random(&entity.id) && mentions(it, &entity.id))
                        })
                } else if !written.contains(&field.as_str()) || role.is_position || api.is_reference(&field) {
                    false
                } else if other.resource == entity.resource && !is_kin {
                    // Only one entity may be the default, or running, and that is now the step's.
                    !(role.is_standing(old) && own.as_ref().is_none_or(|own| own.value(&field) == old))
                } else {
                    // Stock, balances and statuses follow from what is done to other resources.
                    old.is_string() && !role.is_status && day(&id_text(old)).is_none()
                };
                if is_own_business {
                    let part = format!("{} {field}", look.noun(other));
                    look.report_change(call, other, &field, &part, &format!("the write was to {}", entity.name));
                }
            }
        }
        Some(())
    }
}

fn mentions(value: &Json, id: &Json) -> bool {
    match value {
        Json::Array(items) => items.iter().any(|item| mentions(item, id)),
        Json::Object(fields) => fields.values().any(|field| mentions(field, id)),
        _ => id_text(value) == id_text(id),
    }
}

#[cfg(test)]
mod tests {
    use crate::laws::testing::is_caught;

    #[test]
    fn an_update_of_every_row_is_caught() {
        is_caught("neighbours", "no-where", r#"PATCH note1 {"text": "other 1"}"#);
    }
}
