//! Decides what is read before a checked step.

use itertools::Itertools;

use super::call::Before;
use super::inspection::Inspection;
use crate::api::{Effect, Entity, is_marker, scalars};
use crate::laws::cases::standing;
use crate::laws::referents::referents;
use crate::trace::{Step, VIA};

/// How many entities of each relation to a step's own are read around it.
const MOST_OF_A_KIND: usize = 2;
/// And how many of those that its fields name.
const MOST_NAMED: usize = 3;

impl<'a> Inspection<'a> {
    pub fn survey(&mut self, step: &Step) -> Before {
        let mut before = Before::default();
        let entities = match self.api.place(&step.action) {
            Some(index) => self.around(index, step, &mut before),
            None => self.last_written(),
        };
        let role = self
            .api
            .place(&step.action)
            .map(|index| &self.resources.roles[index])
            .filter(|it| it.effect == Effect::Update);
        let part = role.and_then(|role| self.inventory.part_for(self.resources, role, &step.args));
        // With no reset, other clients may write to a singleton too.
        let part = part.filter(|it| it.history.parent.is_some() || self.api.config.target.reset.wipes());
        let entities = part.iter().chain(entities).unique_by(|it| &it.name);
        before.entities = entities.filter_map(|entity| Some((entity.clone(), self.view(entity)?))).collect();
        before
    }

    /// The entities that a step may touch. Adds what else it takes to judge the step.
    fn around(&mut self, index: usize, step: &Step, before: &mut Before) -> Vec<&'a Entity> {
        let (role, actor, inventory) = (&self.resources.roles[index], step.actor(), self.inventory);
        let aimed = inventory.aimed_at(role, &step.args).filter(|entity| entity.is_judged());
        before.hidden = aimed.and_then(|entity| self.hidden_from(actor, entity));
        let is_astray = step.args.contains_key(VIA) || before.hidden.is_some();
        let named =
            Vec::from_iter(referents(inventory, step).map(|(_, it)| it).filter(|it| it.is_judged()).take(MOST_NAMED));
        before.hidden_referents =
            named.iter().filter_map(|it| self.hidden_from(actor, it).filter(|(own, _)| own.is(it))).collect();
        if role.effect == Effect::Read {
            // The read of an entity is what the others are compared with.
            let is_plain = role.is_item && step.input.as_ref().is_none_or(|it| it.query.is_empty()) && !is_astray;
            let listed = self.own_entities().find(|it| it.is_alive && Some(it.resource) == role.collection);
            return Vec::from_iter(aimed.filter(|_| !is_plain).into_iter().chain(listed));
        }
        let made = role.made_by(step);
        let owner = aimed.map_or(actor, |entity| entity.history.owner.as_deref());
        let mut lists = made.iter().flat_map(|resource| &self.resources.all[*resource].lists);
        if let Some(list) = lists.find(|list| self.request(**list, aimed).is_some()) {
            before.listing = self.listing(*list, owner, aimed);
        }
        // Odd creates are many, and would only show again what the plain ones do to others.
        let is_sound = step.input.is_some() && !(is_astray || step.is_invalid() || step.is_odd() && made.is_some());
        let (Some(kind), true) = (made.or(aimed.map(|entity| entity.resource)), is_sound) else {
            return aimed.into_iter().chain(named).collect();
        };
        let relation = |entity: &&Entity| match aimed {
            Some(aimed) if made.is_none() && inventory.depends_on(entity, aimed) => 0,
            _ if entity.resource == kind => 1,
            Some(aimed) if inventory.depends_on(aimed, entity) => 2,
            _ => 3,
        };
        let others =
            self.own_entities().filter(|entity| entity.is_alive && aimed.is_none_or(|it| it.name != entity.name));
        let readable = others.filter(|entity| self.resources.all[entity.resource].read.is_some());
        let kinds = readable.into_group_map_by(relation).into_iter().sorted_by_key(|(relation, _)| *relation);
        let others = Vec::from_iter(kinds.flat_map(|(relation, entities)| {
            entities.into_iter().take(if relation == 2 { 1 } else { MOST_OF_A_KIND })
        }));
        // They cost two reads each, and most writes are much like an earlier one.
        let setting = (
            index,
            aimed.map(|it| standing(self.api, inventory, it)),
            others.iter().map(|it| it.resource).dedup().collect_vec(),
        );
        let is_due = role.effect == Effect::Delete || shares_a_text(step, &others) || self.is_worth(setting, 2);
        aimed.into_iter().chain(named).chain(others.into_iter().filter(|_| is_due)).collect()
    }

    /// The entities of the last few writes, and those around them, outermost first. A read of more could make the service
    /// save what it had not.
    fn last_written(&self) -> Vec<&'a Entity> {
        let latest = self
            .own_entities()
            .sorted_by_key(|entity| std::cmp::Reverse(entity.history.written_at))
            .take(MOST_OF_A_KIND);
        let around = latest.flat_map(|entity| self.inventory.lineage(entity)).filter(|entity| entity.is_ours());
        around.unique_by(|entity| &entity.name).sorted_by_key(|entity| self.inventory.lineage(entity).count()).collect()
    }
}

/// Whether a step sends a text that one of these entities has.
fn shares_a_text(step: &Step, entities: &[&Entity]) -> bool {
    let mut texts = step.input.iter().flat_map(|it| scalars(&it.body, 1)).filter(|(_, it)| is_marker(it));
    texts.any(|(_, text)| entities.iter().any(|it| it.history.sent.values().contains(text)))
}
