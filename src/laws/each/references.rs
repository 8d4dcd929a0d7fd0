//! What refers to an entity is read after that is deleted, and a write is sent with its key.

use crate::api::is_random;
use crate::api::{Effect, Entity};
use crate::laws::call::CheckedCall;
use crate::laws::cases::{Agenda, Condition, Site, Stage, Steps, TestCase, Variation, Want};
use crate::laws::inspection::{Grade, Inspection};
use crate::laws::law::{Applies, Law, Subject, needs};
use crate::laws::listing::held_values;
use crate::laws::referents::{field_of, has_moved_on, names, referents};
use crate::laws::view::View;
use crate::trace::{Exhibit, Json, Lag, LawInfo, Rng, Severity, Step};
use rand::SeedableRng;
use reqwest::Method;

/// How many of the latest entities may refer to what a delete took with it.
const MOST_REFERRERS: usize = 8;

static INFO: LawInfo = LawInfo {
    severity: Severity::High,
    lag: Lag::InReads,
    unreached: "nothing referred to a deleted one",
    ..LawInfo::new("references", "No reference names a deleted entity")
};

pub struct References;

impl Law for References {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_read()?;
        needs(to.has_write(Method::DELETE), "no DELETE")
    }

    fn variations(&self) -> &'static [&'static dyn Variation] {
        &[&ToDeleted, &FromAbove]
    }

    fn check_call(&self, look: &mut Inspection, call: &CheckedCall) -> Option<()> {
        let Some((deleted, _)) = look.deleted_by(call) else {
            referents(look.inventory, call.step)
                .for_each(|(argument, it)| _ = check_new_reference(look, call, &field_of(&argument), it));
            return Some(());
        };
        let gone = look.view(deleted).filter(|view| view.is_gone())?;
        for (entity, before) in call.before.entities.iter().filter(|(it, _)| it.name != deleted.name) {
            check_old_references(look, call, deleted, &gone, entity, before);
        }
        for entity in look.own_entities().filter(|it| it.is_alive).take(MOST_REFERRERS) {
            check_further(look, call, deleted, entity);
        }
        Some(())
    }
}

/// Whether a value is a reference, and not a word or a number that is the same as a key.
fn is_confirmed(look: &Inspection, entity: &Entity, field: &str, value: &Json, referent: &Entity) -> bool {
    let is_checked =
        look.is_reproducer || look.api.observations().checked_references.contains(&(entity.resource, field.to_owned()));
    let is_named = look.api.field(field).holds_ids && look.resources.noun_named(field) == Some(look.noun(referent));
    is_named || value.is_object() || value[0].is_object() || is_checked || held_values(value).any(is_random)
}

fn check_old_references(
    look: &mut Inspection,
    call: &CheckedCall,
    deleted: &Entity,
    gone: &View,
    entity: &Entity,
    before: &View,
) -> Option<()> {
    let (api, history) = (look.api, &entity.history);
    if look.resources.all[entity.resource].is_record
        || has_moved_on(api, entity, before)
        || history.parent.as_ref() == Some(&deleted.name)
    {
        return None;
    }
    // The other end of a reference is the service's to keep.
    let is_linked_back = deleted.history.references.iter().any(|(_, name)| *name == entity.name);
    let refers = |(field, value): &(&String, &Json)| {
        let is_set = history
            .references
            .iter()
            .any(|(own, name)| field_of(&format!("body/{own}")) == **field && *name == deleted.name);
        let is_for_it = look.resources.noun_named(field) == Some(look.noun(deleted)) && !api.is_bare_id(field)
            || is_random(&deleted.id);
        // One that it cannot be without is for `orphans` to judge.
        let is_optional = !api.is_required_of(entity.resource, field);
        names(value, deleted)
            && (is_set || is_linked_back && is_for_it)
            && is_optional
            && !api.field(field).is_historic
            && is_confirmed(look, entity, field, value, deleted)
    };
    let fields = Vec::from_iter(before.fields.iter().filter(refers).map(|(field, _)| field));
    fields.first()?;
    look.tests(deleted.resource);
    let after = look.view(entity).filter(|it| it.is_shown() && !api.fields.is_marked_deleted(&it.fields))?;
    let field = fields.into_iter().find(|it| names(after.value(it), deleted))?;
    let message = format!("{} is deleted, and {}'s `{field}` still names it", deleted.name, entity.name);
    let exhibits = both_reads(deleted, gone, entity, &after, field);
    let grade = left_behind(look, entity, field);
    look.report_as(grade, call.index, &format!("{} {field}", look.noun(entity)), message, exhibits)
}

/// Many services keep an optional reference just as the client wrote it, on purpose.
fn left_behind<'a>(look: &Inspection, entity: &'a Entity, field: &'a str) -> Grade<'a> {
    let is_clients = entity.history.references.iter().any(|(own, _)| field_of(&format!("body/{own}")) == field);
    let is_loose = is_clients && !look.api.is_required_of(entity.resource, field);
    Grade { severity: is_loose.then_some(Severity::Medium), unchecked: Some((entity, field)) }
}

/// For an entity that only a list shows, and for a reference to what the deleted one held.
fn check_further(look: &mut Inspection, call: &CheckedCall, deleted: &Entity, entity: &Entity) -> Option<()> {
    let (kind, inventory) = (&look.resources.all[entity.resource], look.inventory);
    let went = |it: &Entity| inventory.lineage(it).any(|above| above.name == deleted.name);
    let (field, referent) = entity
        .history
        .references
        .iter()
        .filter_map(|(field, name)| Some((field, inventory.named(name)?)))
        .rfind(|(_, it)| went(it))?;
    if went(entity)
        || kind.is_record
        || look.api.field(field).is_historic
        || kind.read.is_some() && referent.name == deleted.name
    {
        return None;
    }
    let gone = look.view(referent).filter(|it| it.is_gone())?;
    look.tests(deleted.resource);
    let view = match kind.read {
        Some(_) => View::clone(&*look.view(entity)?),
        None => {
            let listing =
                look.listing(*look.lists_of(entity).first()?, entity.history.owner.as_deref(), Some(entity))?;
            look.entry_of(&listing, entity)?.view.clone()
        }
    };
    let is_over = has_moved_on(look.api, entity, &view) || look.api.fields.is_marked_deleted(&view.fields);
    if is_over || !names(view.value(field), referent) || !is_confirmed(look, entity, field, view.value(field), referent)
    {
        return None;
    }
    let message = format!("{} is gone, and {}'s `{field}` still names it", referent.name, entity.name);
    let exhibits = both_reads(referent, &gone, entity, &view, field);
    let grade = left_behind(look, entity, field);
    look.report_as(grade, call.index, &format!("{} {field}", kind.noun), message, exhibits)
}

fn check_new_reference(look: &mut Inspection, call: &CheckedCall, field: &str, referent: &Entity) -> Option<()> {
    let (_, gone) = call.before.entities.iter().find(|(it, view)| it.is(referent) && !it.is_alive && view.is_gone())?;
    let resource = call
        .role
        .made_by(call.step)
        .or(call.aimed.map(|it| it.resource))
        .filter(|_| call.role.effect != Effect::Read)?;
    look.tests(referent.resource);
    if !call.is_ok && !call.step.is_invalid() {
        look.api.observations().checked_references.insert((resource, field.to_owned()));
    }
    let (entity, (shown, view)) = (call.write.as_ref()?.entity, look.kept_reference(call, field, referent)?);
    // A service may make what a write names.
    let is_still_gone = look.view(referent)?.is_gone();
    if !is_still_gone
        || look.resources.all[resource].is_record
        || look.api.field(field).is_historic
        || !is_confirmed(look, entity, &shown, view.value(&shown), referent)
    {
        return None;
    }
    let message = format!("{} is deleted, and this write makes {}'s `{shown}` name it", referent.name, entity.name);
    let grade = Grade { unchecked: Some((entity, &shown)), ..Grade::default() };
    look.report_as(grade, call.index, &shown, message, both_reads(referent, gone, entity, &view, &shown))
}

fn both_reads(referent: &Entity, gone: &View, referrer: &Entity, view: &View, field: &str) -> [Exhibit; 2] {
    [
        gone.exhibit(format!("a read of {}", referent.name), ""),
        view.exhibit(format!("a read of {}", referrer.name), field),
    ]
}

/// The delete of an entity, and a write that names it.
struct ToDeleted;

impl Variation for ToDeleted {
    fn cases(&self, site: &Site, _: &mut Rng) -> Vec<usize> {
        if site.is_fresh_write() && site.api.config.target.reset.wipes() {
            Stage::referring_cases(site)
        } else {
            Vec::new()
        }
    }

    fn delay(&self, agenda: &Agenda, case: TestCase, condition: Condition) -> Option<u32> {
        agenda.once(case, condition)
    }

    fn length(&self) -> usize {
        3
    }

    fn company<'a>(&self, stage: &Stage<'a>, case: TestCase) -> Option<Want<'a>> {
        // The entity would go with the one that it refers to now.
        let (_, _, referent) = stage.referring(case, &mut Rng::seed_from_u64(0))?;
        stage.entity.filter(|it| stage.inventory.depends_on(it, referent)).and(stage.sibling_wanted(referent, 1))
    }

    fn steps(&self, stage: &Stage, case: TestCase, rng: &mut Rng) -> Option<Steps> {
        let (step, argument, referent) = stage.referring(case, rng)?;
        let is_spare = |it: &&Entity| {
            it.is_ours() && stage.entity.is_none_or(|own| own.name != it.name && !stage.inventory.depends_on(own, it))
        };
        let spare = [referent].into_iter().chain(stage.siblings(referent)).find(is_spare)?;
        let delete = stage.deleting(spare, rng)?;
        Some(Steps::InTurn(vec![vec![delete], vec![step.with_argument(&argument, &spare.name).into_odd()]]))
    }
}

/// The delete of the parent of an entity that another refers to.
struct FromAbove;

impl Variation for FromAbove {
    fn cases(&self, site: &Site, _: &mut Rng) -> Vec<usize> {
        let Condition::Holding(resource, _, referrer) = site.condition else { return Vec::new() };
        let is_nested = site.api.maker_of(resource).is_some_and(|it| !site.api.operation(it).1.needs.is_empty());
        Vec::from_iter((is_nested && !site.is_list && site.role().effect == Effect::Delete).then_some(referrer))
    }

    fn delay(&self, agenda: &Agenda, case: TestCase, condition: Condition) -> Option<u32> {
        agenda.once(case, condition)
    }

    fn steps(&self, stage: &Stage, _: TestCase, rng: &mut Rng) -> Option<Steps> {
        let parent = stage.inventory.lineage(stage.entity?).nth(1)?;
        Some(Step { check: stage.api.checks_laws, ..stage.deleting(parent, rng)? }.into())
    }
}

#[cfg(test)]
mod tests {
    use crate::findings::{Finding, fold};
    use crate::testing::books::{findings_from, is_found};
    use crate::trace::Severity;

    fn violations(bug: &'static str) -> Vec<Finding> {
        let found = findings_from(Severity::Medium, bug, 4_000, None).into_iter();
        found.filter(|it| it.law.is_some() || it.severity >= Severity::High).collect()
    }

    #[test]
    fn an_optional_reference_that_outlives_its_entity_is_medium() {
        let seen = Vec::from_iter(violations("dangling").into_iter().map(|it| (it.law, it.severity)));
        assert_eq!(seen, [(Some("references".to_owned()), Severity::Medium)]);
    }

    #[test]
    fn a_write_that_names_a_deleted_entity_is_found() {
        is_found("references", "gone-room");
    }

    #[test]
    fn an_unchecked_reference_is_one_finding_with_one_id_whichever_operations_show_it() {
        let found = ["no-foreign-key", "dangling", "gone-room"].map(|bug| fold(violations(bug), Severity::High));
        for findings in &found {
            let seen = Vec::from_iter(findings.iter().map(|it| (&it.id, it.trigger.as_deref())));
            assert_eq!(seen, [(&found[0][0].id, Some("the reference in book's `room_id`"))]);
        }
        let methods = Vec::from_iter(found[0][0].members.iter().map(|it| it.action.starts_with("DELETE")));
        assert!(methods.contains(&true) && methods.contains(&false), "{methods:?}");
    }
}
