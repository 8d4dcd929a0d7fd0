//! What another actor gets of an entity is compared with that actor's refused read of it.

use crate::api::{Effect, Entity};
use crate::laws::call::CheckedCall;
use crate::laws::cases::{Agenda, Condition, Site, Stage, Steps, TestCase, USUAL_DELAY, Variation, Want};
use crate::laws::inspection::{Grade, Inspection};
use crate::laws::law::{Applies, Law, Subject, needs};
use crate::laws::listing::{Listed, Listing, values_in};
use crate::laws::referents::{field_of, referents};
use crate::laws::values::is_telling;
use crate::laws::view::View;
use crate::trace::{Exhibit, LawInfo, Purpose, Rng, Step};
use rand::SeedableRng;

/// How many of the entities within a hidden one are tried, and by how many actors.
const MOST_WITHIN: usize = 2;
const MOST_OTHERS: usize = 3;

static INFO: LawInfo = LawInfo {
    unreached: "never hidden",
    ..LawInfo::new("access", "An entity that one operation hides from an actor is hidden by all operations")
};

pub struct Access;

impl Law for Access {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_read()?;
        needs(to.api.config.actors.len() > 1, "one actor")
    }

    fn variations(&self) -> &'static [&'static dyn Variation] {
        &[&ByAnother, &ToAnothers]
    }

    fn check_call(&self, look: &mut Inspection, call: &CheckedCall) -> Option<()> {
        check_referents(look, call);
        let (entity, actor) = (call.aimed?, call.actor?);
        if entity.history.owner.as_deref()? == actor {
            return None;
        }
        let Some((hidden, refusal)) = &call.before.hidden else { return denied_though_shown(look, call, entity) };
        look.tests(entity.resource);
        let (effect, exhibit) = match (call.role.effect, call.is_ok) {
            (Effect::Read, true) => {
                let (shown, view) = look.revealed(call, entity)?;
                (
                    format!("read {} here", shown.name),
                    view.exhibit(format!("what {actor} got"), look.telling_field(shown, &view)),
                )
            }
            (Effect::Read, false) if look.resources.is_about(call.role, entity.resource) => {
                other_ways_in(look, call, entity, refusal);
                return Some(());
            }
            // To join a group is to be let in.
            (_, true) if look.view_as(hidden, Some(actor))?.is_denied() => look.effect_for_owner(call, entity)?,
            _ => return None,
        };
        let denial = refusal.exhibit(format!("{actor}'s read of {}", hidden.name), "");
        look.report(
            call.index,
            "",
            format!("{} is hidden from {actor}, who can {effect}", hidden.name),
            [denial, exhibit],
        )
    }

    fn check_entry(&self, look: &mut Inspection, listed: &Listed) -> Option<()> {
        if listed.read.is_denied() {
            shown_though_hidden(look, listed.listing, listed.entity, listed.read)
        } else {
            None
        }
    }
}

/// After a refused read: the lists, with each filter that would find the entity, and the reads of what it holds.
fn other_ways_in(look: &mut Inspection, call: &CheckedCall, entity: &Entity, refusal: &View) {
    for list in look.lists_of(entity) {
        let (Some(plain), shown) = (look.request(list, Some(entity)), &entity.history.shown) else { continue };
        let narrowed = look.api.list_options(list).iter().filter_map(|option| {
            let value = match option.purpose {
                Purpose::Search => entity.history.sent.values().find(|it| is_telling(it))?.clone(),
                _ => values_in(option, shown.get(option.field_in(shown)?)?).into_iter().next()?,
            };
            Some(option.set(&plain, Some(option.shaped(value))))
        });
        for input in [plain.clone()].into_iter().chain(narrowed.take(5)) {
            let listing = look.whole_list(list, call.actor, &input);
            if listing.is_some_and(|listing| shown_though_hidden(look, &listing, entity, refusal).is_some()) {
                break;
            }
        }
    }
    let is_within = |other: &&Entity| other.is_alive && other.history.parent.as_ref() == Some(&entity.name);
    for child in Vec::from_iter(look.own_entities().filter(is_within).take(MOST_WITHIN)) {
        child_shown(look, call, child);
    }
}

fn child_shown(look: &mut Inspection, call: &CheckedCall, child: &Entity) -> Option<()> {
    let seen = look.view_as(child, call.actor).filter(|view| view.is_shown())?;
    let ((hidden, refusal), own, actor) = (look.hidden_from(call.actor, child)?, look.view(child)?, call.actor?);
    if !look.is_same(child, &own, &seen.fields) {
        return None;
    }
    let message = format!("{} is hidden from {actor}, who can read {} here", hidden.name, child.name);
    let exhibits = [
        refusal.exhibit(format!("{actor}'s read of {}", hidden.name), ""),
        seen.exhibit(format!("what {actor} got"), look.telling_field(child, &seen)),
    ];
    look.report(look.resources.all[child.resource].read?, "", message, exhibits)
}

fn shown_though_hidden(look: &mut Inspection, listing: &Listing, entity: &Entity, refusal: &View) -> Option<()> {
    let (entry, actor) = (look.entry_of(listing, entity)?, listing.actor.as_deref()?);
    let own = look.view(entity).filter(|view| view.is_shown())?;
    if !look.is_same(entity, &own, &entry.view.fields) {
        return None;
    }
    look.tests(entity.resource);
    let message = format!("{} is hidden from {actor}, whose list shows it", entity.name);
    let listed = entry.view.exhibit(format!("{actor}'s list"), look.telling_field(entity, &entry.view));
    look.report(listing.operation, "", message, [refusal.exhibit(format!("{actor}'s read"), ""), listed])
}

/// Much is open to read and not listed. But a write that denies there is such an entity leaves no doubt.
fn denied_though_shown(look: &mut Inspection, call: &CheckedCall, entity: &Entity) -> Option<()> {
    let is_denial = call.exchange.status()? == 404 && call.role.effect != Effect::Read && call.input.invalid.is_none();
    if !is_denial || !look.resources.is_about(call.role, entity.resource) {
        return None;
    }
    let (seen, own, actor) = (look.view_as(entity, call.actor)?, look.view(entity)?, call.actor?);
    if own.fields.keys().any(|name| look.api.field(name).is_sharing) || !look.is_same(entity, &own, &seen.fields) {
        return None;
    }
    let lists = look.lists_of(entity);
    let mut is_listed = |list: usize, actor| {
        look.listing(list, actor, Some(entity)).is_some_and(|listing| look.entry_of(&listing, entity).is_some())
    };
    if !is_listed(*lists.first()?, entity.history.owner.as_deref())
        || lists.iter().any(|list| is_listed(*list, call.actor))
    {
        return None;
    }
    look.tests(entity.resource);
    let message =
        format!("{} is hidden from {actor} in lists and from this write, and {actor} can read it", entity.name);
    let denial = look.view_of(call.exchange, "").exhibit(format!("{actor}'s write"), "");
    let exhibits = [denial, seen.exhibit(format!("{actor}'s read"), look.telling_field(entity, &seen))];
    look.report(look.resources.all[entity.resource].read?, "", message, exhibits)
}

/// By each of the actors who do not own the entity.
struct ByAnother;

impl Variation for ByAnother {
    fn cases(&self, site: &Site, _: &mut Rng) -> Vec<usize> {
        let is_due = match site.condition {
            Condition::Alive(..) => true,
            Condition::Holding(..) => site.role().effect == Effect::Read,
            _ => false,
        };
        let others = site.api.actors(site.operation).len().saturating_sub(1).min(MOST_OTHERS);
        (0..if is_due && !site.is_list { others } else { 0 }).collect()
    }

    fn delay(&self, _: &Agenda, _: TestCase, _: Condition) -> Option<u32> {
        Some(USUAL_DELAY)
    }

    fn should_be_refused(&self) -> bool {
        true
    }

    fn actor<'a>(&self, stage: &Stage<'a>, case: TestCase) -> Option<&'a str> {
        stage.owner_or(case.operation, case.choice)
    }

    fn steps(&self, stage: &Stage, case: TestCase, rng: &mut Rng) -> Option<Steps> {
        let (index, owner) = (case.operation, self.actor(stage, case));
        let other = stage.api.actors(index).into_iter().filter(|other| *other != owner).nth(case.choice)?;
        Some(stage.step_as(index, &stage.binding(index)?, other, stage.sound(index, rng)?, rng).into())
    }
}

/// A write must not join its entity to one that its actor cannot read.
fn check_referents(look: &mut Inspection, call: &CheckedCall) -> Option<()> {
    let (actor, all) = (call.actor?, Vec::from_iter(referents(look.inventory, call.step)));
    for (argument, referent) in &all {
        let Some((hidden, refusal)) = call.before.hidden_referents.iter().find(|(it, _)| it.is(referent)) else {
            continue;
        };
        let (field, denial) = (field_of(argument), refusal.exhibit(format!("{actor}'s read of {}", hidden.name), ""));
        look.tests(hidden.resource);
        if let Some((effect, exhibit)) = effect_by_reference(look, call, hidden) {
            return look.report(
                call.index,
                "",
                format!("{} is hidden from {actor}, who can {effect}", hidden.name),
                [denial, exhibit],
            );
        }
        // Money is sent to an account that the sender cannot read, and a task is given to such a user.
        let role = look.api.field(&field);
        let is_other_end = role.is_relative
            || role.names_a_user
            || look.api.field(look.noun(hidden)).names_a_user
            || all.iter().filter(|(_, it)| it.resource == hidden.resource).count() > 1;
        if !is_other_end
            && hidden.has_own_id(look.inventory)
            && let Some((shown, view)) = look.kept_reference(call, &field, hidden)
        {
            let message =
                format!("{} is hidden from {actor}, who can add to it by naming it in `{field}`", hidden.name);
            let exhibits = [denial, view.exhibit(format!("what {actor} wrote"), &shown)];
            let grade = Grade { unchecked: call.write.as_ref().map(|it| (it.entity, &*shown)), ..Grade::CONVENTION };
            return look.report_as(grade, call.index, &field, message, exhibits);
        }
    }
    Some(())
}

/// What a request that names a hidden entity in a field shows of it, or does to it.
fn effect_by_reference(look: &mut Inspection, call: &CheckedCall, hidden: &Entity) -> Option<(String, Exhibit)> {
    if !call.is_ok {
        return None;
    }
    if look.api.bulk(call.index).is_some() {
        return look.effect_for_owner(call, hidden);
    }
    let (shown, view) = look.revealed(call, hidden).filter(|_| call.role.effect == Effect::Read)?;
    look.view_as(shown, call.actor).filter(|it| it.is_denied() && call.role.collection != Some(hidden.resource))?;
    Some((format!("read {} here", shown.name), view.exhibit("what that gave", look.telling_field(shown, &view))))
}

/// With a field that names an entity of another actor.
struct ToAnothers;

impl ToAnothers {
    fn anothers<'a>(stage: &Stage<'a>, step: &Step, referent: &Entity) -> Option<&'a Entity> {
        let is_anothers = |it: &&Entity| {
            it.resource == referent.resource
                && it.is_alive
                && it.is_ours()
                && it.history.owner.as_deref() != step.actor()
        };
        stage.inventory.entities.iter().rfind(is_anothers)
    }
}

impl Variation for ToAnothers {
    fn cases(&self, site: &Site, _: &mut Rng) -> Vec<usize> {
        if site.api.actors(site.operation).len() > 1 { Stage::referring_cases(site) } else { Vec::new() }
    }

    fn delay(&self, agenda: &Agenda, case: TestCase, condition: Condition) -> Option<u32> {
        agenda.once(case, condition)
    }

    fn length(&self) -> usize {
        2
    }

    fn company<'a>(&self, stage: &Stage<'a>, case: TestCase) -> Option<Want<'a>> {
        let (step, _, referent) = stage.referring(case, &mut Rng::seed_from_u64(0))?;
        let other = stage.api.actors(case.operation).into_iter().flatten().find(|it| Some(*it) != step.actor())?;
        Self::anothers(stage, &step, referent)
            .is_none()
            .then_some(Want { actor: Some(other), ..Want::of(referent.resource, None) })
    }

    fn steps(&self, stage: &Stage, case: TestCase, rng: &mut Rng) -> Option<Steps> {
        let (step, argument, referent) = stage.referring(case, rng)?;
        let anothers = Self::anothers(stage, &step, referent)?;
        Some(step.with_argument(&argument, &anothers.name).into_odd().into())
    }
}

#[cfg(test)]
mod tests {
    use crate::laws::testing::is_caught;
    use crate::testing::books::is_found;

    #[test]
    fn a_write_by_one_who_cannot_read_is_caught() {
        is_caught("access", "open-write", r#"bob PATCH note1 {"text": "other 1"}"#);
    }

    #[test]
    fn a_list_that_shows_what_a_read_hides_is_caught() {
        is_caught("access", "open-list", "bob GET note1");
    }

    #[test]
    fn a_reference_to_a_hidden_entity_is_found() {
        is_found("access", "any-room");
    }
}
