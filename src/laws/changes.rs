//! What a checked step has changed, or added.

use reqwest::Method;

use super::call::CheckedCall;
use super::inspection::Inspection;
use super::listing::{Entry, Listing};
use super::values::{agree, is_telling, resembles};
use super::view::{View, quoted};
use crate::api::{Entity, is_passing, unwrapped};
use crate::trace::{Exhibit, Input, Json};

impl Inspection<'_> {
    /// The fields that clients care about, in which an entity differs from before the step. No name stands for all of it.
    pub fn changes(&mut self, call: &CheckedCall, entity: &Entity) -> Option<Vec<String>> {
        let (before, after) = (call.before.view(entity)?, self.view(entity)?);
        if !after.is_shown() {
            return after.is_gone().then(|| vec![String::new()]);
        }
        if self.inventory.named(&entity.name)?.may_be_replaced_by(after.reply()?.json(), self.envelope(entity)) {
            return None;
        }
        let (sent, written) =
            (unwrapped(&call.input.body, self.envelope(entity)), call.before.written(entity, self.api));
        let counts = |field: &str| {
            let is_taken = sent.get(field).is_some_and(|sent| resembles(sent, after.value(field)))
                && !self.api.field(field).is_bookkeeping;
            let is_standing = self.api.field(field).is_standing(before.value(field));
            (written.contains(&field) || is_taken || is_standing) && !is_passing(before.value(field))
        };
        let fields = after.fields.keys().chain(before.fields.keys().filter(|name| !after.fields.contains_key(*name)));
        let changed = fields.filter(|field| !agree(before.value(field), after.value(field)) && counts(field));
        Some(changed.filter(|field| call.before.is_steady(entity, field)).cloned().collect())
    }

    /// Reports that a field differs from before the step. `part` is as in `report`, and `though` ends the message.
    pub fn report_change(
        &mut self,
        call: &CheckedCall,
        entity: &Entity,
        field: &str,
        part: &str,
        though: &str,
    ) -> Option<()> {
        let (message, exhibits) = self.describe_change(call, entity, field, though)?;
        self.report(call.index, part, message, exhibits)
    }

    pub fn describe_change(
        &mut self,
        call: &CheckedCall,
        entity: &Entity,
        field: &str,
        though: &str,
    ) -> Option<(String, [Exhibit; 2])> {
        let (before, after) = (call.before.view(entity)?, self.view(entity)?);
        let [old, new] = [before, &after].map(|view| quoted(field, view.value(field)));
        let what = match field {
            "" => format!("{} is gone", entity.name),
            _ => format!("{}'s `{field}` went from {old} to {new}", entity.name),
        };
        let exhibits = [before.exhibit("a read before it", field), after.exhibit("a read after it", field)];
        Some((format!("{what}, though {though}"), exhibits))
    }

    /// The list that a step makes entities in, before and after it, and the place of an item that came of the step.
    pub fn added<'d>(&mut self, call: &CheckedCall<'d>) -> Option<(&'d Listing, Listing, Option<usize>)> {
        let before = call.before.listing.as_ref()?;
        let after = self.whole_list(before.operation, before.actor.as_deref(), &before.input)?;
        let Input { body, .. } = call.input;
        let sent = unwrapped(body, &self.resources.all[before.resource].envelope);
        let is_certain = before.is_whole && self.is_private(&after) && self.api.config.target.reset.wipes();
        let is_sent =
            |entry: &Entry| sent.iter().any(|(name, it)| is_telling(it) && resembles(it, entry.view.value(name)));
        let is_earlier = |entry: &Entry| {
            self.own_entities().any(|entity| {
                entity.resource == after.resource
                    && entity.is_in(self.resources, &entry.view.fields)
                    && call.made.is_none_or(|made| made.name != entity.name)
            })
        };
        let new = after
            .entries
            .iter()
            .position(|entry| !before.has(&entry.key) && !is_earlier(entry) && (is_certain || is_sent(entry)));
        Some((before, after, new))
    }

    /// Whether a delete has marked what it left. Any change will do, but for one that every write makes.
    pub fn is_marked(&mut self, entity: &Entity, before: &View, after: &View) -> bool {
        let mark = |(name, value): (&String, &Json)| (entity.resource, name.clone(), value.to_string());
        let changed = after
            .fields
            .iter()
            .filter(|(name, value)| !self.api.field(name).is_bookkeeping && !agree(before.value(name), value));
        let (changed, mut observed) = (Vec::from_iter(changed.map(mark)), self.api.observations());
        let is_changed = !changed.is_empty() || after.fields.len() != before.fields.len();
        observed.delete_marks.extend(changed.into_iter().filter(|(_, _, value)| value.len() < 16));
        is_changed
            || self.api.fields.is_marked_deleted(&after.fields)
            || after.fields.iter().any(|it| observed.delete_marks.contains(&mark(it)))
    }

    /// The entity that a step has deleted, which was there before. A 202 promises nothing until its task has finished.
    pub fn deleted_by<'c>(&self, call: &'c CheckedCall) -> Option<(&'c Entity, &'c View)> {
        let entity = call.write_by(Method::DELETE)?.entity;
        let was_alive = call.before.entities.iter().any(|(then, _)| then.name == entity.name && then.is_alive);
        if was_alive && !call.http.is_unfinished(self.api) { Some((entity, call.before.view(entity)?)) } else { None }
    }
}
