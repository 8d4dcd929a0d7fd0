//! An entity's path is sent with a sibling of its parent in it.

use crate::api::{Effect, Entity, Inventory, id_text};
use crate::laws::call::CheckedCall;
use crate::laws::cases::{Agenda, Condition, Site, Stage, Steps, TestCase, Variation, Want};
use crate::laws::inspection::{Grade, Inspection};
use crate::laws::law::{Applies, Law, Subject, needs};
use crate::laws::referents::{field_of, referents};
use crate::trace::{LawInfo, Rng, VIA};
use rand::SeedableRng;

static INFO: LawInfo = LawInfo::new("wrong_parent", "An entity cannot be reached through the wrong parent");

pub struct WrongParent;

impl Law for WrongParent {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_own_steps().and(to.needs_read())?;
        needs(to.is_nested(), "no parent in its path")
    }

    fn variations(&self) -> &'static [&'static dyn Variation] {
        &[&ThroughASibling, &AcrossParents]
    }

    fn check_call(&self, look: &mut Inspection, call: &CheckedCall) -> Option<()> {
        let Some(via) = call.step.args.get(VIA).map(id_text) else {
            return referents(look.inventory, call.step)
                .find_map(|(argument, it)| check_reference(look, call, &field_of(&argument), it));
        };
        let entity = look.inventory.aimed_at(call.role, &call.step.args).filter(|entity| entity.is_ours())?;
        let is_ignored =
            call.operation.params.iter().any(|it| it.is_ignored && call.role.path_params.contains(&it.name));
        if is_ignored || look.inventory.lineage(entity).any(|it| it.name == via) {
            return None;
        }
        let own = call.before.view(entity)?;
        look.tests(entity.resource);
        let (effect, exhibit) = match call.role.effect {
            _ if !call.is_ok => return None,
            Effect::Read => {
                let (shown, view) = look.revealed(call, entity)?;
                (
                    format!("read {}", shown.name),
                    view.exhibit(format!("a read through {via}"), look.telling_field(shown, &view)),
                )
            }
            _ => look.effect_for_owner(call, entity)?,
        };
        let message = format!("a path through {via}, which does not hold {}, can {effect}", entity.name);
        let exhibits = [own.exhibit("a read through its own parent", look.telling_field(entity, own)), exhibit];
        look.report(call.index, "", message, exhibits)
    }
}

/// A test case's choice is how many levels up the parent is.
struct ThroughASibling;

impl Variation for ThroughASibling {
    fn cases(&self, site: &Site, _: &mut Rng) -> Vec<usize> {
        (1..if site.is_fresh() { site.role().needs.len().min(3) } else { 0 }).collect()
    }

    fn should_be_refused(&self) -> bool {
        true
    }

    fn company<'a>(&self, stage: &Stage<'a>, case: TestCase) -> Option<Want<'a>> {
        stage.sibling_wanted(stage.inventory.lineage(stage.entity?).nth(case.choice)?, 1)
    }

    fn steps(&self, stage: &Stage, case: TestCase, rng: &mut Rng) -> Option<Steps> {
        let sibling = stage.siblings(stage.inventory.lineage(stage.entity?).nth(case.choice)?).next()?;
        Some(stage.step(case, stage.sound(case.operation, rng)?, rng)?.with_argument(VIA, &sibling.name).into())
    }
}

/// The parent of a referent, and the other one of its resource that an entity lies in.
fn rival_parents<'a>(
    inventory: &'a Inventory,
    entity: &'a Entity,
    referent: &'a Entity,
) -> Option<(&'a Entity, &'a Entity)> {
    let theirs = inventory.lineage(referent).nth(1)?;
    Some((theirs, inventory.lineage(entity).find(|it| it.resource == theirs.resource)?))
}

/// A link, a copy and a move may well cross from one parent to another.
fn check_reference(look: &mut Inspection, call: &CheckedCall, field: &str, referent: &Entity) -> Option<()> {
    let resource =
        call.role.made_by(call.step).or(call.aimed.filter(|_| call.role.is_plain_update).map(|it| it.resource))?;
    let (theirs, own) = rival_parents(look.inventory, call.aimed?, referent)?;
    if theirs.name == own.name
        || resource == referent.resource
        || resource == own.resource
        || look.api.field(field).is_relative
        || !referent.has_own_id(look.inventory)
    {
        return None;
    }
    look.tests(referent.resource);
    let (entity, (shown, view)) = (call.write.as_ref()?.entity, look.kept_reference(call, field, referent)?);
    let message =
        format!("{} lies in {}, and its `{shown}` names {} of {}", entity.name, own.name, referent.name, theirs.name);
    let exhibits = [
        look.view(referent)?.exhibit(format!("a read of {}", referent.name), ""),
        view.exhibit(format!("a read of {}", entity.name), &shown),
    ];
    look.report_as(Grade::CONVENTION, call.index, &shown, message, exhibits)
}

/// With a field that names an entity of another parent.
struct AcrossParents;

impl AcrossParents {
    fn stranger<'a>(stage: &Stage<'a>, referent: &'a Entity) -> Option<&'a Entity> {
        let is_stranger = |it: &&Entity| {
            stage
                .entity
                .and_then(|own| rival_parents(stage.inventory, own, it))
                .is_some_and(|(theirs, own)| theirs.name != own.name)
        };
        stage
            .inventory
            .entities
            .iter()
            .filter(|it| it.resource == referent.resource && it.is_alive && it.is_ours())
            .rfind(is_stranger)
    }
}

impl Variation for AcrossParents {
    fn cases(&self, site: &Site, _: &mut Rng) -> Vec<usize> {
        if site.is_fresh_write() && !site.role().needs.is_empty() { Stage::referring_cases(site) } else { Vec::new() }
    }

    fn delay(&self, agenda: &Agenda, case: TestCase, condition: Condition) -> Option<u32> {
        agenda.once(case, condition)
    }

    fn length(&self) -> usize {
        2
    }

    fn company<'a>(&self, stage: &Stage<'a>, case: TestCase) -> Option<Want<'a>> {
        let (_, _, referent) = stage.referring(case, &mut Rng::seed_from_u64(0))?;
        let (_, own) = rival_parents(stage.inventory, stage.entity?, referent)
            .filter(|_| Self::stranger(stage, referent).is_none())?;
        stage.sibling_wanted(own, 1).or_else(|| Some(Want::of(referent.resource, Some(stage.siblings(own).next()?))))
    }

    fn steps(&self, stage: &Stage, case: TestCase, rng: &mut Rng) -> Option<Steps> {
        let (step, argument, referent) = stage.referring(case, rng)?;
        Some(step.with_argument(&argument, &Self::stranger(stage, referent)?.name).into_odd().into())
    }
}

#[cfg(test)]
mod tests {
    use crate::laws::testing::is_caught;

    #[test]
    fn a_read_that_ignores_its_parent_is_caught() {
        is_caught("wrong_parent", "any-parent", "GET note1 via");
    }
}
