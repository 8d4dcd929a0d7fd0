//! The laws of access: what is hidden from an actor in one way is hidden in all, and an entity has one parent.

use std::sync::Arc;

use super::filters::{asking, field_for, values_in};
use super::inspection::{CheckedCall, Inspection, written};
use super::listing::Listing;
use super::values::is_telling;
use super::view::View;
use crate::api::field_roles::{is_sharing, is_zero};
use crate::api::{Effect, Entity, Purpose, VIA, id_text};
use crate::trace::{Fields, Json, Law};

/// How many of the entities within a hidden one are tried.
const MOST_WITHIN: usize = 2;

impl Inspection<'_> {
    /// The entity, or the one around it, that its owner can read and this actor cannot.
    pub fn hidden_from(&mut self, actor: Option<&str>, entity: &Entity) -> Option<(Entity, Arc<View>)> {
        for around in
            self.inventory.lineage(entity).take_while(|it| it.is_ours() && it.history.owner.as_deref() != actor)
        {
            if let Some(refusal) = self.view_as(around, actor).filter(|view| view.is_denied() && actor.is_some())
                && self.view(around)?.is_shown()
            {
                return Some((around.clone(), refusal));
            }
            // It may have been opened up, whatever is around it.
            if around
                .history
                .sent
                .iter()
                .any(|(name, value)| is_sharing(name) && (value.is_boolean() || !is_zero(value)))
            {
                break;
            }
        }
        None
    }

    pub fn check_access(&mut self, call: &CheckedCall) -> Option<()> {
        let (entity, actor) = (call.aimed?, call.actor?);
        (entity.history.owner.as_deref()? != actor).then_some(())?;
        let Some((hidden, refusal)) = &call.before.hidden else { return self.denied_though_shown(call, entity) };
        self.tests(Law::Access, entity.resource).then_some(())?;
        let denial = refusal.exhibit(format!("{actor}'s read of {}", hidden.name), "");
        let lead = format!("{} is hidden from {actor}, who can", hidden.name);
        match (call.role.effect, call.is_ok) {
            (Effect::Read, true) => {
                let (shown, view) = self.revealed(call, entity)?;
                let exhibits = [denial, view.exhibit(format!("what {actor} got"), self.telling_field(shown, &view))];
                self.report(Law::Access, (call.index, ""), format!("{lead} read {} here", shown.name), exhibits);
            }
            (Effect::Read, false) if self.resources.is_about(call.role, entity.resource) => {
                self.other_ways_in(call, entity, refusal)
            }
            (_, true) => {
                // To join a group is to be let in.
                self.view_as(hidden, Some(actor)).filter(|view| view.is_denied())?;
                let (effect, exhibit) = self.effect_for_owner(call, entity)?;
                self.report(Law::Access, (call.index, ""), format!("{lead} {effect}"), [denial, exhibit]);
            }
            (_, false) => {}
        }
        Some(())
    }

    /// What a write did to an entity as its owner sees it, in words and as evidence.
    fn effect_for_owner(&mut self, call: &CheckedCall, entity: &Entity) -> Option<(String, crate::trace::Exhibit)> {
        if let Some(field) = self.changes(call, entity)?.first() {
            let effect = if field.is_empty() {
                format!("remove {}", entity.name)
            } else {
                format!("change {}'s `{field}`", entity.name)
            };
            return Some((effect, self.view(entity)?.exhibit("the owner's read afterwards", field)));
        }
        let (_, after, new) = self.added(call)?;
        let exhibit = after.entries[new?].view.exhibit("the owner's list afterwards", &after.key_field(new?));
        Some((format!("add to {}", entity.name), exhibit))
    }

    /// The entity, or one within it, that a step's response gives away.
    fn revealed<'t>(&mut self, call: &CheckedCall, entity: &'t Entity) -> Option<(&'t Entity, View)>
    where
        Self: 't,
    {
        let body = call.exchange.reply.as_deref().ok()?.json();
        let is_within = |other: &&Entity| {
            other.history.owner == entity.history.owner
                && self.inventory.lineage(other).any(|it| it.name == entity.name)
        };
        for other in Vec::from_iter(self.own_entities().filter(is_within)) {
            let candidates = Vec::from_iter(objects_in(body).into_iter().filter(|it| other.is_in(self.resources, it)));
            let Some(own) = (!candidates.is_empty()).then(|| self.view(other)).flatten() else { continue };
            if let Some(fields) = candidates.into_iter().find(|it| own.is_shown() && self.is_same(other, &own, it)) {
                return Some((other, View { exchange: call.exchange.clone(), fields: fields.clone() }));
            }
        }
        None
    }

    fn telling_field<'t>(&self, entity: &'t Entity, view: &View) -> &'t str {
        written(entity, &view.fields).into_iter().find(|field| is_telling(view.value(field))).unwrap_or("id")
    }

    /// After a refused read: the lists, with each filter that would find the entity, and the reads of what it holds.
    fn other_ways_in(&mut self, call: &CheckedCall, entity: &Entity, refusal: &View) {
        for list in self.lists_of(entity) {
            let (Some(plain), shown) = (self.request(list, Some(entity)), &entity.history.shown) else { continue };
            let narrowed = self.api.list_options(list).iter().filter_map(|option| {
                let value = match option.purpose {
                    Purpose::Search => entity.history.sent.values().find(|it| is_telling(it))?.clone(),
                    _ => values_in(option, shown.get(field_for(option, shown)?)?).into_iter().next()?,
                };
                Some(option.set(&plain, asking(option, &value)))
            });
            for input in [plain.clone()].into_iter().chain(narrowed.take(5)) {
                let listing = self.whole_list(list, call.actor, &input);
                if listing.is_none_or(|listing| self.shown_though_hidden(&listing, entity, refusal).is_some()) {
                    break;
                }
            }
        }
        let is_within = |other: &&Entity| other.is_alive && other.history.parent.as_ref() == Some(&entity.name);
        for child in Vec::from_iter(self.own_entities().filter(is_within).take(MOST_WITHIN)) {
            self.child_shown(call, child);
        }
    }

    fn child_shown(&mut self, call: &CheckedCall, child: &Entity) -> Option<()> {
        let seen = self.view_as(child, call.actor).filter(|view| view.is_shown())?;
        let ((hidden, refusal), own, actor) = (self.hidden_from(call.actor, child)?, self.view(child)?, call.actor?);
        self.is_same(child, &own, &seen.fields).then_some(())?;
        let message = format!("{} is hidden from {actor}, who can read {} here", hidden.name, child.name);
        let exhibits = [
            refusal.exhibit(format!("{actor}'s read of {}", hidden.name), ""),
            seen.exhibit(format!("what {actor} got"), self.telling_field(child, &seen)),
        ];
        self.report(Law::Access, (self.resources.all[child.resource].read?, ""), message, exhibits);
        Some(())
    }

    pub fn shown_though_hidden(&mut self, listing: &Listing, entity: &Entity, refusal: &View) -> Option<()> {
        let (entry, actor) = (self.entry_of(listing, entity)?, listing.actor.as_deref()?);
        let own = self.view(entity)?;
        (self.is_same(entity, &own, &entry.view.fields) && self.tests(Law::Access, entity.resource)).then_some(())?;
        let message = format!("{} is hidden from {actor}, whose list shows it", entity.name);
        let listed = entry.view.exhibit(format!("{actor}'s list"), self.telling_field(entity, &entry.view));
        self.report(
            Law::Access,
            (listing.operation, ""),
            message,
            [refusal.exhibit(format!("{actor}'s read"), ""), listed],
        );
        Some(())
    }

    /// Much is open to read and not listed. But a write that denies there is such an entity leaves no doubt.
    fn denied_though_shown(&mut self, call: &CheckedCall, entity: &Entity) -> Option<()> {
        let is_denial =
            call.exchange.status()? == 404 && call.role.effect != Effect::Read && call.input.invalid.is_none();
        (is_denial && self.resources.is_about(call.role, entity.resource)).then_some(())?;
        let (seen, own, actor) = (self.view_as(entity, call.actor)?, self.view(entity)?, call.actor?);
        let has_setting = own.fields.keys().any(|name| is_sharing(name));
        (!has_setting && self.is_same(entity, &own, &seen.fields)).then_some(())?;
        let lists = self.lists_of(entity);
        let is_listed = |this: &mut Self, list, actor| {
            this.listing(list, actor, Some(entity)).is_some_and(|it| this.entry_of(&it, entity).is_some())
        };
        is_listed(self, *lists.first()?, entity.history.owner.as_deref()).then_some(())?;
        (!lists.iter().any(|list| is_listed(self, *list, call.actor)) && self.tests(Law::Access, entity.resource))
            .then_some(())?;
        let message =
            format!("{} is hidden from {actor} in lists and from this write, and {actor} can read it", entity.name);
        let denial = self.view_of(call.exchange, "").exhibit(format!("{actor}'s write"), "");
        let exhibits = [denial, seen.exhibit(format!("{actor}'s read"), self.telling_field(entity, &seen))];
        self.report(Law::Access, (self.resources.all[entity.resource].read?, ""), message, exhibits);
        Some(())
    }

    pub fn check_wrong_parent(&mut self, call: &CheckedCall) -> Option<()> {
        let (entity, via) = (call.aimed?, id_text(call.step.args.get(VIA)?));
        call.operation
            .params
            .iter()
            .all(|it| !(it.is_ignored && call.role.path_params.contains(&it.name)))
            .then_some(())?;
        let own = call.before.view(entity).filter(|_| self.inventory.lineage(entity).all(|it| it.name != via))?;
        (self.tests(Law::WrongParent, entity.resource) && call.is_ok).then_some(())?;
        let (effect, exhibit) = match call.role.effect {
            Effect::Read => {
                let (shown, view) = self.revealed(call, entity)?;
                (
                    format!("read {}", shown.name),
                    view.exhibit(format!("a read through {via}"), self.telling_field(shown, &view)),
                )
            }
            _ => self.effect_for_owner(call, entity)?,
        };
        let message = format!("a path through {via}, which does not hold {}, can {effect}", entity.name);
        let exhibits = [own.exhibit("a read through its own parent", self.telling_field(entity, own)), exhibit];
        self.report(Law::WrongParent, (call.index, ""), message, exhibits);
        Some(())
    }
}

fn objects_in(value: &Json) -> Vec<&Fields> {
    match value {
        Json::Object(fields) => std::iter::once(fields).chain(fields.values().flat_map(objects_in)).collect(),
        Json::Array(items) => items.iter().flat_map(objects_in).collect(),
        _ => Vec::new(),
    }
}
