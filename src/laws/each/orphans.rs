//! What an entity held is read after that is deleted.

use crate::api::{Effect, Ids};
use crate::laws::call::CheckedCall;
use crate::laws::cases::{Agenda, Condition, Site, Stage, Steps, TestCase, Variation};
use crate::laws::inspection::Inspection;
use crate::laws::law::{Applies, Law, Subject, needs};
use crate::laws::referents::has_moved_on;
use crate::laws::values::holds_id;
use crate::trace::{Input, Lag, LawInfo, NEW, Rng, Severity};

static INFO: LawInfo = LawInfo {
    severity: Severity::High,
    lag: Lag::InReads,
    ..LawInfo::new("orphans", "Deleting a parent deletes its children")
};

pub struct Orphans;

impl Law for Orphans {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_read()?;
        needs(to.is_nested(), "no parent in its path")
    }

    fn variations(&self) -> &'static [&'static dyn Variation] {
        &[&UnderMissing]
    }

    fn check_call(&self, look: &mut Inspection, call: &CheckedCall) -> Option<()> {
        let Some((parent, _)) = look.deleted_by(call) else { return check_parent(look, call) };
        let gone = look.view(parent).filter(|view| view.is_gone())?;
        for (child, before) in
            call.before.entities.iter().filter(|(it, view)| view.is_shown() && it.name != parent.name)
        {
            let (resource, history) = (&look.resources.all[child.resource], &child.history);
            let is_within = look.inventory.lineage(child).any(|above| above.name == parent.name);
            let needs_it = |(field, name): &(String, String)| {
                *name == parent.name
                    && look.api.is_required_of(child.resource, field)
                    && holds_id(before.value(field), &parent.id)
            };
            let may_outlive = resource.is_record || has_moved_on(look.api, child, before);
            if !is_within && (may_outlive || !history.references.iter().any(needs_it)) {
                continue;
            }
            look.tests(child.resource);
            let Some(after) = look.view(child).filter(|view| view.is_shown()) else { continue };
            let is_moved =
                after.fields.iter().any(|(name, value)| look.api.is_reference(name) && before.value(name) != value);
            if !is_moved && !look.is_marked(child, before, &after) {
                let message = format!("{} can still be read, though {} is deleted", child.name, parent.name);
                let exhibits = [(&gone, parent), (&after, child)]
                    .map(|(view, it)| view.exhibit(format!("a read of {}", it.name), ""));
                look.report(resource.read?, look.noun(parent), message, exhibits);
            }
        }
        Some(())
    }
}

/// A create at a path that names no live entity of the trace.
fn check_parent(look: &mut Inspection, call: &CheckedCall) -> Option<()> {
    let (api, need) = (look.api, call.role.needs.last().filter(|_| call.role.effect == Effect::Create)?);
    let (kind, is_named) = (&look.resources.all[need.resource], call.step.args.contains_key(call.role.param(need)));
    let is_known = look.is_reproducer || api.observations().readable.contains(&need.resource);
    if is_named && call.aimed.is_none_or(|it| it.is_alive)
        || !is_known
        || api.is_given(call.operation, call.role.param(need))
        || kind.takes.is_some()
    {
        return None;
    }
    look.tests(call.role.collection?);
    let (child, read) = (call.made.filter(|_| call.is_ok && !call.http.is_unfinished(api))?, kind.read?);
    let values = call.role.path_params.iter().filter_map(|name| call.input.path.get(name).cloned());
    let path = api.operation(read).1.path_params.iter().cloned().zip(values).collect();
    let missing =
        look.send(read, call.actor, Input { path, ..api.least_input(read)? }).filter(|it| it.status() == Some(404))?;
    let own = look.view(child).filter(|it| it.is_shown())?;
    let message = format!("{} was created, and can be read, in some {} that does not exist", child.name, kind.noun);
    let exhibits = [
        look.view_of(&missing, "").exhibit("a read of its parent", ""),
        own.exhibit(format!("a read of {}", child.name), ""),
    ];
    look.report(call.index, "missing", message, exhibits)
}

/// With a made-up id for the parent.
struct UnderMissing;

impl Variation for UnderMissing {
    fn cases(&self, site: &Site, _: &mut Rng) -> Vec<usize> {
        vec![0; usize::from(site.is_fresh() && site.role().effect == Effect::Create && !site.role().needs.is_empty())]
    }

    fn delay(&self, agenda: &Agenda, case: TestCase, condition: Condition) -> Option<u32> {
        agenda.once(case, condition)
    }

    fn should_be_refused(&self) -> bool {
        true
    }

    fn steps(&self, stage: &Stage, case: TestCase, rng: &mut Rng) -> Option<Steps> {
        let (api, index) = (stage.api, case.operation);
        let mut binding = api.bindings(index, stage.inventory).pop().filter(|it| it.ids == Ids::Unknown)?;
        binding.args.insert(NEW.to_owned(), stage.binding(index)?.args.get(NEW)?.clone());
        Some(stage.step_as(index, &binding, self.actor(stage, case), stage.sound(index, rng)?, rng).into())
    }
}

#[cfg(test)]
mod tests {
    use crate::laws::testing::is_caught;

    #[test]
    fn a_child_that_outlives_its_parent_is_caught() {
        is_caught("orphans", "orphaned", "DELETE folder1");
    }
}
