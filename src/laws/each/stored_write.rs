//! What a write sent is compared with the next read, whatever its reply shows.

use crate::api::{ApiMap, Effect, Entity, is_blank, is_masked, is_zero, unwrapped};
use crate::laws::call::{CheckedCall, Written};
use crate::laws::cases::{Agenda, Condition, Site, Stage, Steps, TestCase, Variation};
use crate::laws::experiments::only;
use crate::laws::inspection::Inspection;
use crate::laws::law::{Applies, Law, Subject};
use crate::laws::referents::field_of;
use crate::laws::values::{agree, is_telling, resembles, shows};
use crate::laws::view::{View, quoted};
use crate::secrets::is_secret_field;
use crate::trace::{Input, Json, Lag, LawInfo, Rng, Severity, Step};
use serde_json::json;
use std::sync::Arc;

static INFO: LawInfo = LawInfo {
    severity: Severity::High,
    lag: Lag::InReads,
    experiments: true,
    ..LawInfo::new("stored_write", "A write that succeeds stores what it sent")
};

pub struct StoredWrite;

impl Law for StoredWrite {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_read()
    }

    fn variations(&self) -> &'static [&'static dyn Variation] {
        &[&Cleared]
    }

    fn experiment(&self, look: &mut Inspection, call: &CheckedCall) -> Option<()> {
        let Written { entity, sent, .. } = call.write.as_ref().filter(|it| it.is_about && !call.step.is_invalid())?;
        let (before, read) = (call.update().map(|(_, it)| it), look.view(entity).filter(|it| it.is_shown())?);
        if before.is_none() && call.made.is_none() {
            return None;
        }
        let (api, reply) = (look.api, look.view_of(call.exchange, look.envelope(entity)));
        let written = call.before.written(entity, api);
        for (name, value) in
            sent.iter().filter(|(name, it)| is_stored(api, name, &read) && !it.is_object() && !it[0].is_object())
        {
            let (now, is_read_only) = (read.value(name), api.read_only(call.index).iter().any(|it| it.name == *name));
            if value.is_null() && now.is_null() && before.is_some_and(|it| !it.value(name).is_null()) {
                api.observations().clear_by_null.insert(call.index);
            }
            let is_kept = shows(value, now) || is_zero(value) && is_zero(now);
            if is_kept || is_read_only || before.is_some_and(|it| it.value(name) != now) {
                continue;
            }
            // A reply that shows the value is for `read_your_write` to judge.
            let is_promised = reply.fields.get(name).is_some_and(|it| shows(value, it));
            if is_promised
                || !is_meant_to_be_set(look, call, entity, name, value)
                || !look
                    .is_worth((call.index, name, is_zero(value), value.is_null(), written.contains(&name.as_str())), 2)
            {
                continue;
            }
            look.tests(entity.resource);
            if let Some(control) = kept_elsewhere(look, call, entity, name, value) {
                let [given, shown] = [value, now].map(|value| quoted(name, value));
                let message = format!(
                    "{}'s `{name}` was sent as {given}, and the next read shows {shown}, though {control}",
                    entity.name
                );
                return look.report(
                    call.index,
                    name,
                    message,
                    [call.exhibit(name, value), read.exhibit("the next read", name)],
                );
            }
            if look.has_altered {
                break;
            }
        }
        Some(())
    }

    fn check_call(&self, look: &mut Inspection, call: &CheckedCall) -> Option<()> {
        let Written { entity, sent, .. } = call.write.as_ref()?;
        if call.role.effect == Effect::Delete || call.step.is_invalid() || call.http.is_unfinished(look.api) {
            return None;
        }
        let (api, read) = (look.api, look.view(entity).filter(|it| it.is_shown())?);
        let is_plain = |name: &str| is_stored(api, name, &read) && !api.is_reference(name);
        let texts = sent.iter().filter(|(name, value)| is_telling(value) && is_plain(name));
        let lost = match call.before.view(entity) {
            // Many an update leaves some field alone on purpose, so it has to have changed nothing at all.
            Some(before) if call.update().is_some() => {
                let kept = call.before.written(entity, api);
                let is_new = |name: &str| {
                    kept.contains(&name)
                        && !api.field(name).is_identifying
                        && !api.is_said_to_stay(call.index, name)
                        && !agree(&sent[name], before.value(name))
                };
                let (name, _) = texts.into_iter().find(|(name, _)| is_new(name))?;
                look.tests(entity.resource);
                let is_same = |(name, now): (&String, _)| api.field(name).is_bookkeeping || before.value(name) == now;
                (read.fields.iter().all(is_same) && !sent.values().any(|it| it[0].is_object())).then_some(name)?
            }
            None if call.made.is_some() => {
                let required =
                    Vec::from_iter(texts.map(|(name, _)| name).filter(|name| api.requires(call.index, name)));
                required.first()?;
                look.tests(entity.resource);
                required.into_iter().find(|name| is_blank(read.value(name)))?
            }
            _ => return None,
        };
        // A reply that shows the value is for `read_your_write` to judge.
        if resembles(&sent[lost], look.view_of(call.exchange, look.envelope(entity)).value(lost)) {
            return None;
        }
        let [given, shown] = [&sent[lost], read.value(lost)].map(|value| quoted(lost, value));
        let exhibits = [call.exhibit(lost, &sent[lost]), read.exhibit("the next read", lost)];
        look.report(
            call.index,
            "",
            format!("{}'s `{lost}` was sent as {given}, and the next read shows {shown}", entity.name),
            exhibits,
        )
    }
}

/// Whether a read shows what the service keeps in a field.
fn is_stored(api: &ApiMap, name: &str, read: &View) -> bool {
    let role = api.field(name);
    let is_hidden = role.is_password || is_masked(read.value(name)) || is_secret_field(name);
    !(role.is_bookkeeping || is_hidden || role.is_id && api.is_bare_id(name)) && read.fields.contains_key(name)
}

/// Many services take a null or an empty text for a field that is left out, and give a new entity its first status.
fn is_meant_to_be_set(look: &Inspection, call: &CheckedCall, entity: &Entity, name: &str, value: &Json) -> bool {
    let (api, is_update) = (look.api, call.made.is_none());
    if api.field(name).is_status || api.field(name).is_position || api.is_said_to_stay(call.index, name) {
        return false;
    }
    let is_deliberate =
        value.is_null() && api.tells_null_apart(call.index) && api.as_sent(call.index, name, value).is_some();
    let observed = api.observations();
    let may_be_blank = look.is_reproducer || observed.blanks.contains(&(entity.resource, name.to_owned()));
    let is_merge = call.input.media.as_ref().is_some_and(|it| it.contains("merge-patch"));
    let null_clears = look.is_reproducer || is_merge || is_deliberate || observed.clear_by_null.contains(&call.index);
    !is_blank(value) || is_update && may_be_blank && (!value.is_null() || null_clears)
}

/// The control for a value that a write has ignored: what shows that the field can be set, in words.
fn kept_elsewhere(
    look: &mut Inspection,
    call: &CheckedCall,
    entity: &Entity,
    name: &str,
    value: &Json,
) -> Option<String> {
    let (api, sent) = (look.api, &call.write.as_ref()?.sent);
    let mut is_kept_by = |index: usize| {
        let is_taken = look.update(index, entity, &only(name, value))?.is_success();
        let is_kept = is_taken && shows(value, look.view(entity)?.value(name));
        look.has_altered |= is_kept;
        Some(is_kept)
    };
    // Another of its fields may have ruled this one out.
    if call.made.is_none() && sent.len() > 1 && is_kept_by(call.index)? {
        return None;
    }
    if let Some(other) = api
        .updates_of(entity.resource)
        .into_iter()
        .filter(|it| *it != call.index)
        .find(|it| is_kept_by(*it) == Some(true))
    {
        return Some(format!("{} keeps the same value", api.operation(other).0.name));
    }

    let (then, _) = call.before.entities.iter().find(|(it, _)| it.is(entity))?;
    let writer = then.history.last_write.as_ref().filter(|_| call.before.written(entity, api).contains(&name))?;
    let is_own = *writer == call.operation.name && then.history.former.contains_key(name)
        || api.resources.all[entity.resource].is_part;
    let may_be_fixed = api.field(name).is_identifying || api.is_reference(name) || api.field(name).is_switch;
    let is_offered = api.has_own_schema(call.index, entity.resource) && !may_be_fixed;
    (is_own && is_zero(value) || is_offered).then(|| format!("{writer} kept another value"))
}

/// A write that sets a field, and the same with `false`, 0, an empty value or null in it.
struct Cleared;

impl Variation for Cleared {
    fn cases(&self, site: &Site, _: &mut Rng) -> Vec<usize> {
        let is_update = site.role().is_plain_update || site.role().part.is_some();
        (0..if site.is_fresh_write() && is_update { site.fields() } else { 0 }).collect()
    }

    fn delay(&self, agenda: &Agenda, case: TestCase, condition: Condition) -> Option<u32> {
        agenda.once(case, condition)
    }

    fn length(&self) -> usize {
        3
    }

    fn steps(&self, stage: &Stage, case: TestCase, rng: &mut Rng) -> Option<Steps> {
        let (api, index) = (stage.api, case.operation);
        let (name, input) = (api.body_fields(index).get(case.choice)?, stage.one_field(index, case.choice, rng)?);
        let with =
            |value: Json| stage.with_fields(index, input.clone(), |fields| _ = fields.insert(name.clone(), value));
        let (set, zero) = match unwrapped(&input.body, api.envelope(index)).get(name)? {
            Json::Bool(_) => (with(true.into()), json!(false)),
            Json::Number(_) => (input.clone(), json!(0)),
            Json::Array(_) => (input.clone(), json!([])),
            _ => (input.clone(), json!("")),
        };
        let zeros = [zero, Json::Null].map(with).into_iter().filter(|it| api.operation(index).0.allows(it));
        let mut steps = Vec::new();
        for input in zeros {
            let mut clearing = stage.step(case, Input { odd: true, ..input }, rng)?;
            Arc::make_mut(&mut clearing.args).retain(|argument, _| field_of(argument) != *name);
            steps.extend([vec![Step { check: false, ..stage.step(case, set.clone(), rng)? }], vec![clearing]]);
        }
        Some(Steps::InTurn(steps))
    }
}

#[cfg(test)]
mod tests {
    use crate::laws::testing::is_caught;
    use crate::testing::books::is_found;

    #[test]
    fn an_update_that_stores_nothing_is_caught() {
        is_caught("stored_write", "idle", r#"PUT note1 {"title": "first 1", "text": "other text 9"}"#);
    }

    #[test]
    fn a_create_that_drops_a_reference_is_found() {
        is_found("stored_write", "room-dropped");
    }

    #[test]
    fn a_setting_that_ignores_false_is_found() {
        is_found("stored_write", "false-ignored");
    }
}
