//! An entity is read after another has been given one of its values.

use crate::api::{Effect, is_marker, unwrapped};
use crate::laws::call::CheckedCall;
use crate::laws::cases::{Agenda, Condition, Site, Stage, Steps, TestCase, Variation, Want};
use crate::laws::inspection::Inspection;
use crate::laws::law::{Applies, Law, Subject, needs};
use crate::laws::view::quoted;
use crate::trace::{Fields, Input, Json, LawInfo, Rng};
use itertools::Itertools;

static INFO: LawInfo = LawInfo {
    unreached: "no value was used twice",
    ..LawInfo::new("unique_value", "A write that reuses another entity's name is refused, or destroys nothing")
};

pub struct UniqueValue;

impl Law for UniqueValue {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_own_steps().and(to.needs_read())?;
        needs(to.api.config.target.reset.wipes(), "no reset, so every name is new")
    }

    fn variations(&self) -> &'static [&'static dyn Variation] {
        &[&Namesake]
    }

    fn check_call(&self, look: &mut Inspection, call: &CheckedCall) -> Option<()> {
        // Many a create is meant to replace what has its name, but not one that may answer with a conflict.
        let is_strict_create =
            call.role.effect == Effect::Create && call.operation.statuses.iter().any(|it| it == "409");
        let own = call.aimed.filter(|_| call.role.is_plain_update);
        let resource = own.map(|it| it.resource).or(call.role.collection.filter(|_| is_strict_create))?;
        let sent = unwrapped(&call.input.body, &look.resources.all[resource].envelope);

        for (then, before) in call
            .before
            .entities
            .iter()
            .filter(|(it, _)| it.resource == resource && own.is_none_or(|own| own.name != it.name))
        {
            let is_name = |name: &str, value: &Json| {
                is_marker(value) && before.value(name) == value && !look.api.is_reference(name)
            };
            let Some((field, value)) = sent.iter().find(|(name, value)| is_name(name, value)) else { continue };
            look.tests(resource);
            let (other, after) = (look.inventory.named(&then.name)?, look.view(then)?);
            let is_merged = own.is_some_and(|own| {
                own.address == other.address && !call.before.entities.iter().any(|(it, _)| it.is(own))
            });
            let is_replaced = own.is_none()
                && call.made.is_none()
                && call.exchange.status() == Some(201)
                && !look.changes(call, then)?.is_empty();
            if call.is_ok && (after.is_gone() || is_merged || is_replaced) {
                let message =
                    format!("this write took {}'s `{field}`, {}, and {0} is lost", other.name, quoted(field, value));
                return look.report(
                    call.index,
                    "",
                    message,
                    [before.exhibit(format!("a read of {} before it", other.name), field), call.exhibit(field, value)],
                );
            }
        }
        Some(())
    }
}

/// With one text that another entity has.
struct Namesake;

impl Variation for Namesake {
    fn cases(&self, site: &Site, _: &mut Rng) -> Vec<usize> {
        let is_due = site.is_fresh() && site.role().is_plain_update && site.api.config.target.reset.wipes();
        let sample = if is_due {
            unwrapped(&site.api.sample(site.operation).body, site.api.envelope(site.operation))
        } else {
            Fields::new()
        };
        let is_name = |name: &String| sample.get(name).is_some_and(is_marker) && !site.api.is_reference(name);
        let names = site.api.body_fields(site.operation).iter().enumerate().filter(|(_, name)| is_name(name));
        names.sorted_by_key(|(_, name)| !site.api.field(name).is_identifying).map(|(place, _)| place).take(3).collect()
    }

    fn delay(&self, agenda: &Agenda, case: TestCase, condition: Condition) -> Option<u32> {
        agenda.once(case, condition)
    }

    fn company<'a>(&self, stage: &Stage<'a>, _: TestCase) -> Option<Want<'a>> {
        stage.sibling_wanted(stage.entity?, 1)
    }

    fn steps(&self, stage: &Stage, case: TestCase, rng: &mut Rng) -> Option<Steps> {
        let name = stage.api.body_fields(case.operation).get(case.choice)?;
        let taken = stage.siblings(stage.entity?).next()?.history.sent.get(name)?;
        let input = stage.one_field(case.operation, case.choice, rng)?;
        let input = stage.with_fields(case.operation, input, |fields| _ = fields.insert(name.clone(), taken.clone()));
        Some(stage.step(case, Input { odd: true, ..input }, rng)?.into())
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::books::findings;

    #[test]
    fn a_rename_that_replaces_another_is_found() {
        let mut laws = findings("rival-replaced", 12_000);
        // Whether that law sees the loss too depends on the ids in the write.
        laws.retain(|it| it != "neighbours");
        assert_eq!(laws, ["unique_value"]);
    }
}
