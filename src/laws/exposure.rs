//! What an actor or a path gets to see of an entity, and to do to it.

use std::sync::Arc;

use super::call::{CheckedCall, written};
use super::inspection::Inspection;
use super::values::is_telling;
use super::view::View;
use crate::api::{Entity, id_text, is_zero};
use crate::trace::{Exhibit, Fields, Json, VIA};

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
                .any(|(name, value)| self.api.field(name).is_sharing && (value.is_boolean() || !is_zero(value)))
            {
                break;
            }
        }
        None
    }

    /// What a write did to an entity as its owner sees it, in words and as evidence.
    pub fn effect_for_owner(&mut self, call: &CheckedCall, entity: &Entity) -> Option<(String, Exhibit)> {
        let part = call.write.as_ref().map(|it| it.entity).filter(|it| self.resources.all[it.resource].is_part);
        let entity = part.unwrap_or(entity);
        if let Some(field) = self.changes(call, entity)?.first() {
            let effect = if field.is_empty() {
                format!("remove {}", entity.name)
            } else {
                format!("change {}'s `{field}`", entity.name)
            };
            return Some((effect, self.view(entity)?.exhibit("the owner's read afterwards", field)));
        }
        let (_, after, new) = self.added(call)?;
        let exhibit = after.entries[new?].exhibit("the owner's list afterwards");
        Some((format!("add to {}", entity.name), exhibit))
    }

    /// The entity, or one within it, that a step's response gives away.
    pub fn revealed<'t>(&mut self, call: &CheckedCall, entity: &'t Entity) -> Option<(&'t Entity, View)>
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
        self.listed_alike(call, entity)
    }

    /// An entity with no read, or with no text of its own, is given away if its owner's list has the very same entry.
    fn listed_alike<'t>(&mut self, call: &CheckedCall, holder: &Entity) -> Option<(&'t Entity, View)>
    where
        Self: 't,
    {
        let is_held = |it: &&Entity| {
            it.is_alive && Some(it.resource) == call.role.collection && it.history.parent.as_ref() == Some(&holder.name)
        };
        let (entity, body) = (self.own_entities().find(is_held)?, call.exchange.reply.as_deref().ok()?.json());
        let fields = objects_in(body).into_iter().find(|it| entity.is_in(self.resources, it) && it.len() > 1)?;
        let own = self.listing(call.index, holder.history.owner.as_deref(), Some(holder))?;
        let is_same = self.entry_of(&own, entity)?.view.fields == *fields && !call.step.args.contains_key(VIA);
        is_same.then(|| (entity, View { exchange: call.exchange.clone(), fields: fields.clone() }))
    }

    pub fn telling_field<'t>(&self, entity: &'t Entity, view: &'t View) -> &'t str {
        written(entity, &view.fields, self.api)
            .into_iter()
            .find(|field| is_telling(view.value(field)))
            .or_else(|| view.key_field(&id_text(&entity.id)))
            .unwrap_or_default()
    }
}

pub fn objects_in(value: &Json) -> Vec<&Fields> {
    match value {
        Json::Object(fields) => std::iter::once(fields).chain(fields.values().flat_map(objects_in)).collect(),
        Json::Array(items) => items.iter().flat_map(objects_in).collect(),
        _ => Vec::new(),
    }
}
