//! Reads before and after a PATCH are compared.

use reqwest::Method;

use crate::api::{DataStyle, are_akin, is_blank};
use crate::laws::call::{CheckedCall, Written};
use crate::laws::cases::{Site, Stage, Steps, TestCase, Variation, Want};
use crate::laws::inspection::Inspection;
use crate::laws::law::{Applies, Law, Subject, needs};
use crate::laws::values::{holds_id, is_made_of, is_telling};
use crate::trace::{Json, LawInfo, Rng, Step};

static INFO: LawInfo = LawInfo::new("partial_update", "A PATCH does not change the fields that it omits");

pub struct PartialUpdate;

impl Law for PartialUpdate {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_read()?;
        needs(to.has_write(Method::PATCH), "no PATCH")
    }

    fn variations(&self) -> &'static [&'static dyn Variation] {
        &[&OneField]
    }

    fn check_call(&self, look: &mut Inspection, call: &CheckedCall) -> Option<()> {
        let Written { entity, sent, .. } = call.write_by(Method::PATCH)?;
        let (api, changes, after) = (look.api, look.changes(call, entity)?, look.view(entity)?);
        let is_switch = |(name, value): (&String, &Json)| {
            // What follows from an entity's parts may change with them.
            value.is_boolean()
                || value[0].is_object()
                || api.field(name).is_status
                || api.field(name).is_switch
                || api.is_reference(name)
        };
        let is_left = |field: &&str| {
            let is_derived =
                |(name, value): (&String, &Json)| are_akin(name, field) || is_made_of(after.value(field), value);
            !api.field(field).is_status && !sent.contains_key(*field) && !sent.iter().any(is_derived)
        };
        let left = Vec::from_iter(call.before.written(entity, api).into_iter().filter(is_left));
        if !call.input.body.is_object() && sent.is_empty()
            || sent.iter().filter(|(name, value)| !(api.is_bare_id(name) && holds_id(value, &entity.id))).any(is_switch)
            || !after.is_shown()
            || left.is_empty()
        {
            return None;
        }
        look.tests(entity.resource);
        for field in changes.iter().filter(|field| left.contains(&field.as_str())) {
            look.report_change(call, entity, field, field, "the PATCH did not name it");
        }
        Some(())
    }
}

/// With only one of its optional fields.
struct OneField;

impl Variation for OneField {
    fn rank(&self, site: &Site) -> u32 {
        if site.api.operation(site.operation).0.method == Method::PATCH { 2 } else { 4 }
    }

    fn cases(&self, site: &Site, _: &mut Rng) -> Vec<usize> {
        site.each_field()
    }

    fn company<'a>(&self, stage: &Stage<'a>, case: TestCase) -> Option<Want<'a>> {
        stage.sibling_wanted(stage.referred_by(case).map(|(_, other)| other).or(stage.entity)?, 1)
    }

    fn steps(&self, stage: &Stage, case: TestCase, rng: &mut Rng) -> Option<Steps> {
        let step = stage.step(case, stage.one_field(case.operation, case.choice, rng)?, rng)?;
        if stage.api.operation(case.operation).1.part.is_some() {
            // Nothing has been written to a part when its entity is new.
            let full = stage.step(case, stage.draw(case.operation, DataStyle::Full, rng)?, rng)?;
            return Some(Steps::InTurn(vec![vec![Step { check: false, ..full }], vec![step]]));
        }
        if let Some(refill) = refill(stage, case, rng) {
            return Some(Steps::InTurn(vec![vec![refill], vec![step]]));
        }
        Some(match stage.referred_by(case).and_then(|(name, old)| Some((name, stage.siblings(old).next()?))) {
            Some((name, other)) => step.with_argument(&format!("body.{name}"), &other.name).into(),
            None => step.into(),
        })
    }
}

/// Writes again the texts that an earlier test case has left empty, since nothing could be seen to clear those.
fn refill(stage: &Stage, case: TestCase, rng: &mut Rng) -> Option<Step> {
    let (api, history) = (stage.api, &stage.entity.filter(|_| stage.referred_by(case).is_none())?.history);
    let chosen = api.body_fields(case.operation).get(case.choice)?;
    let is_emptied = |name: &String| {
        name != chosen
            && history.former.get(name).is_some_and(is_telling)
            && history.shown.get(name).is_some_and(is_blank)
    };
    let place = api.body_fields(case.operation).iter().position(is_emptied)?;
    stage.step(case, stage.one_field(case.operation, place, rng)?, rng)
}

#[cfg(test)]
mod tests {
    use crate::laws::testing::is_caught;
    use crate::testing::books::is_found;

    #[test]
    fn a_patch_that_clears_another_field_is_caught() {
        is_caught("partial_update", "cleared", r#"PATCH note1 {"title": "other 1"}"#);
    }

    #[test]
    fn a_patch_of_settings_that_wipes_another_is_found() {
        is_found("partial_update", "footer-wiped");
    }
}
