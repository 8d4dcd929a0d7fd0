//! An entity's path is sent with a sibling of its parent in it.

use crate::api::{Effect, id_text};
use crate::laws::call::CheckedCall;
use crate::laws::cases::{Site, Stage, Steps, TestCase, Variation, Want};
use crate::laws::inspection::Inspection;
use crate::laws::law::{Applies, Law, Subject, needs};
use crate::trace::{LawInfo, Rng, VIA};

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
        &[&ThroughASibling]
    }

    fn check_call(&self, look: &mut Inspection, call: &CheckedCall) -> Option<()> {
        let via = id_text(call.step.args.get(VIA)?);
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

#[cfg(test)]
mod tests {
    use crate::laws::testing::is_caught;

    #[test]
    fn a_read_that_ignores_its_parent_is_caught() {
        is_caught("wrong_parent", "any-parent", "GET note1 via");
    }
}
