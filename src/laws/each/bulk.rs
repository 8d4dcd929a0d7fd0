//! A bulk write is followed by the single ones, and a refused single write by the bulk one.

use crate::api::{ApiMap, Bulk, DataStyle, Entity, is_passing, unwrapped};
use crate::api::{is_blank, pointer_of};
use crate::laws::call::CheckedCall;
use crate::laws::cases::{Agenda, Condition, Site, Stage, Steps, TestCase, USUAL_DELAY, Variation, Want, standing};
use crate::laws::inspection::Inspection;
use crate::laws::law::{Applies, Law, Subject, needs};
use crate::laws::values::{agree, day, shows};
use crate::laws::view::{View, quoted};
use crate::openapi::members;
use crate::trace::{Input, LawInfo, Rng, Severity};
use itertools::Itertools;
use reqwest::Method;
use std::sync::Arc;

static INFO: LawInfo = LawInfo {
    severity: Severity::High,
    experiments: true,
    ..LawInfo::new("bulk", "A bulk write has the same effects and rejections as the single writes")
};

pub struct BulkWrite;

impl Law for BulkWrite {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_own_steps().and(to.needs_read())?;
        needs(to.api.bulks_of(to.resource).next().is_some(), "no bulk write")
    }

    fn variations(&self) -> &'static [&'static dyn Variation] {
        &[&Several]
    }

    fn experiment(&self, look: &mut Inspection, call: &CheckedCall) -> Option<()> {
        if !call.is_ok {
            return try_in_bulk(look, call);
        }
        let bulk =
            look.api.bulk(call.index).filter(|_| !call.step.is_invalid() && !look.api.fields.is_dry_run(call.input))?;
        for (entity, before) in
            call.before.entities.iter().filter(|(it, view)| it.resource == bulk.resource && view.is_shown())
        {
            if !look.has_altered {
                try_alone(look, call, &bulk, entity, before);
            }
        }
        Some(())
    }
}

/// The first field in which two reads differ, or no name if the entity has gone.
fn difference(api: &ApiMap, before: &View, after: &View) -> Option<String> {
    let is_other = |name: &&String| {
        let (role, old, new) = (api.field(name), before.value(name), after.value(name));
        let is_moment = [old, new].iter().all(|it| it.as_str().and_then(day).is_some());
        let is_same_text = old.as_str().zip(new.as_str()).is_none_or(|(old, new)| old == new);
        !role.is_bookkeeping && !is_passing(old) && !(agree(old, new) && (is_moment || is_same_text))
    };
    if after.is_shown() { after.fields.keys().find(is_other).cloned() } else { after.is_gone().then(String::new) }
}

/// After the bulk write, the single one must find nothing left to do.
fn try_alone(look: &mut Inspection, call: &CheckedCall, bulk: &Bulk, entity: &Entity, before: &View) -> Option<()> {
    let (api, mut fields, after) = (look.api, bulk.fields_for(call.input, entity)?, look.view(entity)?);
    if call.actor != entity.history.owner.as_deref() {
        return None;
    }
    look.tests(entity.resource);
    let answer = if api.operation(bulk.single).1.is_plain_update {
        fields.retain(|name, _| api.body_fields(bulk.single).contains(name) && !api.field(name).is_revision);

        look.update(bulk.single, entity, Some(&fields).filter(|it| !it.is_empty())?)?
    } else if fields.is_empty() && difference(api, before, &after).is_none() && look.may_write(bulk.single, entity) {
        look.write(bulk.single, call.actor, look.request(bulk.single, Some(entity))?)?
    } else {
        return None;
    };
    let alone = look.view(entity).filter(|_| answer.is_success())?;
    let field = difference(api, &after, &alone)?;
    // A counter of writes moves with each.
    let is_counter = alone
        .value(&field)
        .as_i64()
        .zip(after.value(&field).as_i64())
        .is_some_and(|(new, old)| new.checked_sub(old) == Some(1));
    // An update may add to a list each time.
    let has_grown =
        members(alone.value(&field)).len() > members(after.value(&field)).len() && !is_blank(after.value(&field));
    look.has_altered = true;
    if is_counter && !fields.contains_key(&field) || has_grown {
        return None;
    }
    let single = &api.operation(bulk.single).0.name;
    let message = match field.as_str() {
        "" => format!("this bulk write leaves {}, which {single} removes", entity.name),
        _ => format!(
            "this bulk write leaves {}'s `{field}` as {}, and {single} makes it {}",
            entity.name,
            quoted(&field, after.value(&field)),
            quoted(&field, alone.value(&field))
        ),
    };
    look.report(
        call.index,
        &field,
        message,
        [after.exhibit("a read after the bulk write", &field), alone.exhibit("a read after the single one", &field)],
    )
}

/// What a single write was refused, the bulk one must not do.
fn try_in_bulk(look: &mut Inspection, call: &CheckedCall) -> Option<()> {
    let (api, entity, status) = (look.api, call.aimed?, call.exchange.status()?);
    let is_bare = call.input.query.is_empty()
        && call.input.headers.is_empty()
        && (call.input.body.is_object() || call.input.media.is_none());
    // A PUT may only have lacked a field.
    if ![400, 403, 404, 409, 422, 423].contains(&status)
        || !is_bare
        || call.operation.method == Method::PUT
        || !api.config.target.reset.wipes()
    {
        return None;
    }
    let (bulk, before) = (api.bulks_of(entity.resource).find(|it| it.single == call.index)?, call.before.view(entity)?);
    let fields = unwrapped(&call.input.body, look.envelope(entity));
    let input = api
        .bulk_of_one(&bulk, look.inventory, entity, &fields)
        .filter(|_| call.role.is_plain_update != fields.is_empty())?;
    if !look.is_worth(
        (bulk.operation, status, standing(api, look.inventory, entity), call.actor, fields.keys().collect_vec()),
        2,
    ) {
        return None;
    }
    let answer = look.write(bulk.operation, call.actor, input)?;
    look.tests(entity.resource);
    let after = look.view(entity).filter(|_| answer.is_success())?;
    let field = difference(api, before, &after)?;
    look.has_altered = true;
    // It may have left out what was refused.
    if !fields.iter().all(|(name, value)| shows(value, after.value(name))) {
        return None;
    }
    let message = format!(
        "{} is refused for {} with {status}, and this bulk write does the same",
        call.operation.name, entity.name
    );
    let exhibits = [
        look.view_of(call.exchange, "").exhibit("the single write", ""),
        after.exhibit("a read after the bulk write", &field),
    ];
    look.report(bulk.operation, "refused", message, exhibits)
}

/// With two entities, and with one beside an id that names nothing. A test case's choice is twice
/// their resource, and one more for the latter.
struct Several;

impl Variation for Several {
    fn cases(&self, site: &Site, _: &mut Rng) -> Vec<usize> {
        let bulk = site.api.bulk(site.operation).filter(|_| site.is_fresh());
        bulk.iter().flat_map(|it| [0, 1, 0].map(|unknown| 2 * it.resource + unknown)).collect()
    }

    fn delay(&self, agenda: &Agenda, case: TestCase, _: Condition) -> Option<u32> {
        agenda.makers.contains_key(&(case.choice / 2)).then_some(USUAL_DELAY)
    }

    fn company<'a>(&self, stage: &Stage<'a>, case: TestCase) -> Option<Want<'a>> {
        let resource = stage.api.bulk(case.operation)?.resource;
        stage.latest(resource).map_or(Some(Want::of(resource, stage.entity)), |it| stage.sibling_wanted(it, 1))
    }

    fn steps(&self, stage: &Stage, case: TestCase, rng: &mut Rng) -> Option<Steps> {
        let (bulk, index) = (stage.api.bulk(case.operation)?, case.operation);
        let first = stage.latest(bulk.resource).filter(|it| stage.siblings(it).count() > 0)?;
        let entities = Vec::from_iter([first].into_iter().chain(stage.siblings(first).take(1 - case.choice % 2)));
        let step = |style, rng: &mut Rng| {
            let input = bulk.resized(&stage.draw(index, style, rng)?, 2)?;
            let mut step = stage.step_as(
                index,
                &stage.binding(index)?,
                first.history.owner.as_deref(),
                Input { odd: true, ..input },
                rng,
            );
            let keys = [0, 1].map(|place| bulk.argument(place));
            let is_key = |argument: &str| {
                pointer_of(argument).is_some_and(|it| keys.iter().any(|key| format!("/{key}").starts_with(&it)))
            };
            Arc::make_mut(&mut step.args).retain(|argument, _| !is_key(argument));
            Some(keys.iter().zip(&entities).fold(step, |step, (key, entity)| step.with_argument(key, &entity.name)))
        };
        let styles = [DataStyle::Full, DataStyle::Typical, DataStyle::Typical, DataStyle::Minimal];
        Some(Steps::Alternatives(styles.into_iter().filter_map(|style| step(style, rng)).collect()))
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::books::is_found;

    #[test]
    fn a_bulk_delete_with_no_guard_is_found() {
        is_found("bulk", "bulk-unguarded");
    }

    #[test]
    fn a_bulk_delete_of_only_the_first_is_found() {
        is_found("bulk", "bulk-first");
    }
}
