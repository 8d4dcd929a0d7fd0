//! Reads before and after a refusal are compared.

use std::sync::Arc;

use itertools::Itertools;
use rand::RngExt;

use crate::api::{DataStyle, Effect, Entity, is_blank, is_moment, is_passing, records_a_failure};
use crate::laws::call::CheckedCall;
use crate::laws::cases::{Site, Stage, Steps, TestCase, Variation, Want};
use crate::laws::inspection::{Grade, Inspection};
use crate::laws::law::{Applies, Law, Subject};
use crate::laws::values::agree;
use crate::trace::{LawInfo, Rng, VIA};

static INFO: LawInfo = LawInfo::new("refused_write", "A refused write changes and creates nothing");

pub struct RefusedWrite;

impl Law for RefusedWrite {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_read().or(to.needs_list())
    }

    fn variations(&self) -> &'static [&'static dyn Variation] {
        &[&Clash]
    }

    fn check_call(&self, look: &mut Inspection, call: &CheckedCall) -> Option<()> {
        // A redirect is no refusal, and a declined payment is itself an event.
        let status = call.exchange.status().filter(|status| (400..500).contains(status) && *status != 402)?;
        if call.is_ok || call.role.effect == Effect::Read || call.step.args.contains_key(VIA) {
            return None;
        }
        let though = format!("the write was refused with {status}");
        let is_written = |entity: &Entity| {
            call.aimed.is_some_and(|it| it.name == entity.name) || look.resources.all[entity.resource].is_part
        };
        let bulk = look.api.bulk(call.index).map(|it| it.resource);
        for (entity, _) in
            call.before.entities.iter().filter(|(it, _)| is_written(it) || Some(it.resource) == bulk).collect_vec()
        {
            changes_nothing(look, call, entity, &though);
        }
        let (before, after, new) = look.added(call)?;
        look.tests(before.resource);
        let exhibits = [before.exhibit("the list before it", None), after.entries[new?].exhibit("the list after it")];
        look.report(call.index, "new", format!("the list has a new item, though {though}"), exhibits)
    }
}

fn changes_nothing(look: &mut Inspection, call: &CheckedCall, entity: &Entity, though: &str) -> Option<()> {
    let (changes, after) = (look.changes(call, entity)?, look.view(entity)?);
    // With no data, only a delete or a verb could have changed anything.
    if !is_blank(&call.input.body) || !call.role.is_plain_update {
        look.tests(entity.resource);
    }
    let is_failure = |field: &str| look.api.field(field).is_status && records_a_failure(after.value(field));
    let (before, has_failed) = (call.before.view(entity)?, changes.iter().any(|it| is_failure(it)));
    let is_set_by_service = |field: &&String| {
        let (role, old, new) = (look.api.field(field), before.value(field), after.value(field));
        let is_noise =
            role.is_bookkeeping || role.is_volatile || role.counts_attempts || is_passing(old) || is_moment(new);
        !is_noise && !agree(old, new) && call.before.is_steady(entity, field)
    };
    let set = after
        .fields
        .keys()
        .find(is_set_by_service)
        .filter(|_| changes.is_empty() && !has_failed && !entity.may_have_lost_its_id());
    for field in changes.iter().filter(|it| !is_failure(it)).collect_vec() {
        look.report_change(call, entity, field, field, though);
    }
    if let Some(field) = set {
        let (message, exhibits) = look.describe_change(call, entity, field, though)?;
        look.report_as(Grade::CONVENTION, call.index, field, message, exhibits);
    }
    Some(())
}

/// With values that another entity of its resource has. A conflict comes after some fields have been looked at, and may
/// leave them written.
struct Clash;

impl Variation for Clash {
    fn rank(&self, _: &Site) -> u32 {
        3
    }

    fn cases(&self, site: &Site, _: &mut Rng) -> Vec<usize> {
        vec![0; if site.is_fresh_write() { site.fields().min(3) } else { 0 }]
    }

    fn company<'a>(&self, stage: &Stage<'a>, case: TestCase) -> Option<Want<'a>> {
        let role = stage.api.operation(case.operation).1;
        if role.effect != Effect::Create {
            return stage.sibling_wanted(stage.entity?, 1);
        }
        role.collection.filter(|made| stage.latest(*made).is_none()).map(|made| Want::of(made, stage.entity))
    }

    fn steps(&self, stage: &Stage, case: TestCase, rng: &mut Rng) -> Option<Steps> {
        let (index, role) = (case.operation, stage.api.operation(case.operation).1);
        let other = match role.effect {
            Effect::Create => stage.latest(role.collection?)?,
            _ => stage.siblings(stage.entity?).next()?,
        };
        let input = stage.with_fields(index, stage.draw(index, DataStyle::Full, rng)?, |fields| {
            for (name, value) in fields.iter_mut().filter(|(name, _)| !stage.api.field(name).is_revision) {
                if let Some(taken) = other.history.sent.get(name)
                    && rng.random_ratio(2, 3)
                {
                    value.clone_from(taken);
                }
            }
        });
        let mut step = stage.step(case, input, rng)?;
        for (field, name) in &other.history.references {
            if rng.random_ratio(3, 4) {
                Arc::make_mut(&mut step.args)
                    .entry(format!("body.{field}"))
                    .and_modify(|own| *own = name.as_str().into());
            }
        }
        Some(step.into())
    }
}

#[cfg(test)]
mod tests {
    use crate::laws::testing::is_caught;

    #[test]
    fn a_conflict_that_leaves_a_field_written_is_caught() {
        is_caught("refused_write", "half-written", r#"PATCH note1 {"title": "second 2", "text": "other 1"}"#);
    }

    #[test]
    fn a_refused_create_that_makes_an_entity_is_caught() {
        is_caught("refused_write", "made-anyway", r#"POST notes {"title": "second 2"}"#);
    }
}
