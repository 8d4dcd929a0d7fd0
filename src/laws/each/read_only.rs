//! What the document calls read-only is sent, and looked for in the next read.

use crate::api::unwrapped_mut;
use crate::laws::call::{CheckedCall, Written};
use crate::laws::cases::{Agenda, Condition, MOST_FIELDS, Site, Stage, Steps, TestCase, Variation};
use crate::laws::inspection::Inspection;
use crate::laws::law::{Applies, Law, Subject, needs};
use crate::laws::values::{agree, is_telling, resembles};
use crate::laws::view::{View, quoted};
use crate::trace::{Json, LawInfo, Rng, Shows, fresh};

static INFO: LawInfo = LawInfo { writes: true, ..LawInfo::new("read_only", "A read-only field cannot be set") };

pub struct ReadOnly;

impl Law for ReadOnly {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_own_steps().and(to.needs_read())?;
        needs(to.writes().any(|index| !to.api.read_only(index).is_empty()), "no readOnly field")
    }

    fn variations(&self) -> &'static [&'static dyn Variation] {
        &[&Setting]
    }

    fn check_call(&self, look: &mut Inspection, call: &CheckedCall) -> Option<()> {
        let (Written { entity, sent, .. }, declared) = (call.write.as_ref()?, look.api.read_only(call.index));
        let tried = Vec::from_iter(sent.iter().filter(|(name, _)| declared.iter().any(|it| it.name == **name)));
        if tried.is_empty() {
            return None;
        }
        let after = look.view(entity).filter(|view| view.is_shown())?;
        look.tests(entity.resource);
        for (field, value) in tried {
            let old = call.before.view(entity).map(|before| before.value(field));
            let is_taken = resembles(value, after.value(field)) && old.is_none_or(|old| !agree(old, value));
            // A real id may be just what the service would have put there.
            let is_ours =
                call.http.as_operation.is_none() && call.http.origins.is_generated(field) && is_telling(value);
            if is_taken && (is_ours || follows(look, call, field, old) == Some(true)) {
                let message =
                    format!("{}'s `{field}` is read-only, and was set to {}", entity.name, quoted(field, value));
                let request = View { fields: sent.clone(), exchange: call.exchange.clone() };
                let exhibits = [
                    request
                        .exhibit("what the write sent", field)
                        .showing(Shows::Sent { name: field.clone(), value: value.clone() }),
                    after.exhibit("the next read", field),
                ];
                look.report(call.index, field, message, exhibits);
            }
        }
        Some(())
    }
}

/// The service may have come to the same value by itself. So the write is sent with another, and then as it was.
fn follows(look: &mut Inspection, call: &CheckedCall, field: &str, old: Option<&Json>) -> Option<bool> {
    let Written { entity, sent, .. } = call.write.as_ref()?;
    let value = sent.get(field)?;
    let sibling = || {
        look.own_entities()
            .filter(|it| it.resource == entity.resource)
            .find_map(|it| it.history.shown.get(field).filter(|it| !agree(it, value)))
    };
    let stepped = || value.as_bool().map(|it| Json::from(!it)).or_else(|| Some((value.as_i64()? ^ 1).into()));
    let old = old.filter(|old| !old.is_null());
    // With no reset, an id that is not the entity's own must name nothing.
    let other = match look.api.is_confined(call.index) && look.api.is_reference(field) {
        true => old.cloned().or_else(|| fresh(value, look.probe.sent())),
        false => old.or_else(sibling).cloned().or_else(stepped),
    }?;
    let mut body = call.input.body.clone();
    let fields = unwrapped_mut(&mut body, look.envelope(entity))?;
    let is_create = call.made.is_some() && !call.role.is_item;
    for (_, text) in
        fields.iter_mut().filter(|(name, text)| is_create && is_telling(text) && !look.api.is_reference(name))
    {
        *text = fresh(text, look.suspicions.len() as u64 + look.probe.sent())?;
    }
    fields.insert(field.to_owned(), other.clone());
    let reply = look.resend(call, body, (!is_create).then_some(*entity))?;
    let shown = if is_create {
        look.view_of(&reply, look.envelope(entity)).value(field).clone()
    } else {
        look.view(entity)?.value(field).clone()
    };
    if !is_create {
        look.resend(call, call.input.body.clone(), Some(entity))?;
    }
    Some(resembles(&other, &shown) && !agree(value, &shown))
}

/// With one read-only field.
struct Setting;

impl Variation for Setting {
    fn cases(&self, site: &Site, _: &mut Rng) -> Vec<usize> {
        (0..if site.is_fresh_write() { site.api.read_only(site.operation).len().min(MOST_FIELDS) } else { 0 }).collect()
    }

    fn delay(&self, agenda: &Agenda, case: TestCase, condition: Condition) -> Option<u32> {
        agenda.once(case, condition)
    }

    fn steps(&self, stage: &Stage, case: TestCase, rng: &mut Rng) -> Option<Steps> {
        let (field, sound) = (stage.api.read_only(case.operation).get(case.choice)?, stage.sound(case.operation, rng)?);
        let input =
            stage.with_fields(case.operation, sound, |fields| _ = fields.insert(field.name.clone(), field.value(rng)));
        Some(stage.step(case, input, rng)?.into())
    }
}

#[cfg(test)]
mod tests {
    use crate::laws::testing::is_caught;

    #[test]
    fn a_field_that_takes_what_was_sent_is_caught() {
        is_caught("read_only", "assigned", r#"PATCH note1 {"serial": "made up 7"}"#);
    }

    #[test]
    fn a_number_counts_only_if_it_follows_a_second_value() {
        is_caught("read_only", "assigned", r#"PATCH note1 {"stars": 7}"#);
    }
}
