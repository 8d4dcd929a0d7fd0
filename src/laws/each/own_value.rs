//! What a read shows of a new entity is written back to it.

use crate::api::{Entity, is_blank, is_passing, is_zero, unwrapped};
use crate::drivers::http::Exchange;
use crate::laws::call::CheckedCall;
use crate::laws::inspection::Inspection;
use crate::laws::law::{Applies, Law, Subject};
use crate::laws::values::{agree, day, is_telling, number};
use crate::laws::view::{View, quoted, sent_exhibit};
use crate::trace::{Fields, Json, LawInfo, Severity, fresh};

/// How many fields of a refused update get another value, to find the one that was refused.
const MOST_SUSPECTS: usize = 16;

static INFO: LawInfo = LawInfo {
    severity: Severity::High,
    experiments: true,
    ..LawInfo::new("own_value", "An update that sends an entity's current values is accepted, and changes nothing")
};

pub struct OwnValue;

impl Law for OwnValue {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_own_steps().and(to.needs_read()).and(to.needs_update())
    }

    fn experiment(&self, look: &mut Inspection, call: &CheckedCall) -> Option<()> {
        let entity = call.write.as_ref().filter(|_| call.made.is_some() && !call.step.is_invalid())?.entity;
        for update in look.api.updates_of(entity.resource).into_iter().take(2) {
            if !look.has_altered {
                write_back(look, update, entity);
            }
        }
        Some(())
    }
}

fn write_back(look: &mut Inspection, update: usize, entity: &Entity) -> Option<()> {
    let (api, before) = (look.api, look.view(entity).filter(|it| it.is_shown())?);
    // To stay in a status is often no allowed transition.
    let is_plain = |name: &String| {
        let role = api.field(name);
        !(role.is_status || role.is_bookkeeping || role.is_password || is_passing(before.value(name)))
    };
    let names = api.body_fields(update).iter().filter(|name| is_plain(name));
    let own = Fields::from_iter(
        names.filter_map(|name| Some((name.clone(), api.as_sent(update, name, before.fields.get(name)?)?))),
    );
    let form = |value: &Json| {
        (
            value.is_null(),
            is_zero(value),
            value.to_string().len().ilog2() / 2,
            value.to_string().is_ascii(),
            value.to_string().contains(['&', '<', '\\']),
        )
    };
    if own.iter().filter(|(name, value)| look.is_new((update, name, form(value)))).count() == 0 {
        return None;
    }
    let answer = look.update(update, entity, &own)?;
    look.tests(entity.resource);
    if matches!(answer.status()?, 400 | 409 | 422) {
        return find_refused(look, update, entity, &own, &answer, &before);
    }

    let after = look.view(entity).filter(|it| it.is_shown() && answer.is_success())?;
    let field = own.keys().find(|name| has_drifted(before.value(name), after.value(name)))?;
    let [old, new] = [&before, &after].map(|view| quoted(field, view.value(field)));
    let message = format!("{}'s `{field}` was written back as {old}, and then it is {new}", entity.name);
    look.has_altered = true;
    look.report(
        update,
        field,
        message,
        [before.exhibit("a read before it", field), after.exhibit("a read after it", field)],
    )
}

/// A text that is escaped again, or a time that is moved to UTC again, is the same to `agree`.
fn has_drifted(old: &Json, new: &Json) -> bool {
    match old.as_str().zip(new.as_str()) {
        Some((old, new)) if day(old).is_some() => {
            old.len() == new.len() && old.get(19..) == new.get(19..) && old.get(..16) != new.get(..16)
        }
        Some((one, other)) if number(old).is_none() => one.trim().to_lowercase() != other.trim().to_lowercase(),
        _ => !is_blank(old) && !agree(old, new),
    }
}

/// The control: the same update has to succeed with another value in just one field. A field that no update may have
/// is refused with any.
fn find_refused(
    look: &mut Inspection,
    update: usize,
    entity: &Entity,
    own: &Fields,
    refusal: &Exchange,
    before: &View,
) -> Option<()> {
    let (api, others) = (look.api, unwrapped(&look.api.sample(update).body, look.api.envelope(update)));
    let is_free = |(name, value): &(&String, &Json)| {
        !api.is_reference(name) && !api.field(name).is_id && !value.is_boolean() && !value.is_object()
    };
    for (field, value) in own.iter().filter(is_free).take(MOST_SUSPECTS) {
        let other = others.get(field).filter(|it| !it.is_object() && !it.is_array());
        let is_unique = |it: &Json| is_telling(it) && (api.field(field).is_identifying || api.is_confined(update));
        let other = other.and_then(|it| if is_unique(it) { fresh(it, look.probe.sent()) } else { Some(it.clone()) });
        let Some(other) = other.filter(|it| it != value) else { continue };
        let mut changed = own.clone();
        changed.insert(field.clone(), other);
        if look.update(update, entity, &changed)?.is_success() {
            look.has_altered = true;
            let message = format!(
                "{}'s `{field}` is {}, and an update rejects that value but accepts a different one",
                entity.name,
                quoted(field, value)
            );
            return look.report(
                update,
                field,
                message,
                [before.exhibit("a read of it", field), sent_exhibit("the update", refusal, field, value)],
            );
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use crate::testing::books::is_found;

    #[test]
    fn an_update_that_refuses_a_shown_null_is_found() {
        is_found("own_value", "null-refused");
    }

    #[test]
    fn a_server_error_that_only_writing_back_gets_is_found() {
        is_found("error_response", "no-change");
    }
}
