//! Hands a list, and the trace's entities in it, to the laws.

use itertools::Itertools;

use super::call::CheckedCall;
use super::inspection::Inspection;
use super::listing::{Entry, Listed, Listing};
use super::view::quoted;
use crate::api::{Effect, Entity, ListOption, id_text, is_zero};
use crate::trace::{Json, Purpose, VIA};

/// How many of a list's entities are read to compare them.
pub const MOST_COMPARED: usize = 4;

pub fn misfiled(option: &ListOption, value: &Json, verb: &str, field: &str, entry: &Entry) -> String {
    let held = quoted(field, entry.view.value(field));
    format!("`{}={}` {verb} the item {}, whose `{field}` is {held}", option.name, id_text(value), entry.key)
}

impl<'a> Inspection<'a> {
    /// Reads the whole of a list that a step has read, with no more options than it needs.
    pub fn check_list_of(&mut self, call: &CheckedCall) -> Option<()> {
        if call.role.effect != Effect::Read
            || call.role.collection.is_none()
            || !call.is_ok
            || call.step.args.contains_key(VIA)
        {
            return None;
        }
        let options = self.api.list_options(call.index);
        let is_kept = |option: &ListOption| {
            option.purpose == Purpose::Order
                || option.narrows_always()
                || self.api.is_given_by_user(call.operation, &option.name)
        };
        let dropped = options.iter().filter(|option| !is_kept(option));
        let input = dropped.fold(call.input.clone(), |input, option| option.set(&input, None));
        if options.iter().any(|option| option.shuffles(&input)) {
            return None;
        }
        let listing = self.whole_list(call.index, call.actor, &input)?;
        self.check_entries(&listing, None);
        self.for_each_law(|law, look| law.check_list(look, &listing));
        Some(())
    }

    /// Holds the entries of a list, or that of one entity, against reads by the same actor.
    pub fn check_entries(&mut self, listing: &Listing, only: Option<&Entity>) {
        let members = self.members(listing).into_iter().filter(|it| only.is_none_or(|only| only.name == it.name));
        let listed = Vec::from_iter(members.filter_map(|entity| Some((entity, self.entry_of(listing, entity)?))));
        let filled = listing.entries.iter().flat_map(|entry| &entry.view.fields).filter(|(_, value)| !is_zero(value));
        self.api.observations().filled.extend(filled.map(|(name, _)| (listing.operation, name.clone())).take(500));
        for (entity, entry) in listed.into_iter().sorted_by_key(|(entity, _)| entity.is_alive).take(MOST_COMPARED) {
            if let Some(read) = &self.view_as(entity, listing.actor.as_deref()) {
                self.for_each_law(|law, look| law.check_entry(look, &Listed { listing, entity, entry, read }));
            }
        }
    }

    /// Reports an entity that its owner's list shows as alive, and its owner's read does not. `state` says how it is.
    pub fn report_if_gone(&mut self, &Listed { listing, entity, entry, read }: &Listed, state: &str) -> Option<()> {
        let is_owners = listing.actor == entity.history.owner;
        // A service may list built-in items that have no address.
        let may_be_unreadable = entity.history.is_seeded && !self.is_deleted(entity);
        if !read.is_gone()
            || may_be_unreadable
            || !is_owners
            || self.api.fields.is_marked_deleted(&entry.view.fields)
            || !self.is_readable(entity)
        {
            return None;
        }
        self.tests(entity.resource);
        let message = format!("{} {state}, while a read of it gives {}", entity.name, read.status());
        self.report(listing.operation, "", message, [entry.exhibit("the list"), read.exhibit("a read of the item", "")])
    }

    /// Whether it, or one that holds it, was deleted.
    pub fn is_deleted(&self, entity: &Entity) -> bool {
        self.inventory.lineage(entity).any(|it| !it.is_alive)
    }

    /// The trace's entities at a list's path, the latest first.
    pub fn members(&self, listing: &Listing) -> Vec<&'a Entity> {
        let role = &self.resources.roles[listing.operation];
        let is_here = |entity: &Entity| {
            let path = self.inventory.path_to(self.resources, role, entity);
            path.is_some_and(|path| {
                let is_pinned = |name| self.api.is_given_by_user(self.api.operation(listing.operation).0, name);
                path.iter().all(|(name, own)| {
                    is_pinned(name) || listing.input.path.get(name).map(id_text) == Some(id_text(own))
                })
            })
        };
        let judged = self.inventory.entities.iter().rev().filter(|entity| entity.is_judged());
        let members = judged.filter(|entity| entity.resource == listing.resource && is_here(entity));
        // An id may be given again after a delete.
        members.unique_by(|entity| entity.address.iter().map(id_text).collect_vec()).collect()
    }

    pub fn entry_of<'l>(&self, listing: &'l Listing, entity: &Entity) -> Option<&'l Entry> {
        listing.entries.iter().find(|entry| entity.is_in(self.resources, &entry.view.fields))
    }

    /// The same list with an option set.
    pub fn narrowed(&mut self, whole: &Listing, option: &ListOption, value: Json) -> Option<Listing> {
        let input = option.set(&whole.input, Some(option.shaped(value)));
        Some(Listing { is_filtered: true, ..self.whole_list(whole.operation, whole.actor.as_deref(), &input)? })
    }

    /// Reports an entry of the whole list that `option=value` wrongly keeps, or wrongly leaves out.
    pub fn report_misfiled(
        &mut self,
        narrowed: &Listing,
        option: &ListOption,
        value: &Json,
        field: &str,
        entry: &Entry,
    ) -> Option<()> {
        let verb = if narrowed.has(&entry.key) { "keeps" } else { "leaves out" };
        let message = misfiled(option, value, verb, field, entry);
        let exhibits = [
            entry.view.exhibit("the list with no filter", field),
            narrowed.exhibit("the filtered list", Some(&entry.key)),
        ];
        self.report(narrowed.operation, &option.name, message, exhibits)
    }

    /// The options of a list that a law may set.
    pub fn open_options(&self, listing: &Listing) -> impl Iterator<Item = &'a ListOption> + use<'a> {
        let (api, list) = (self.api, listing.operation);
        api.list_options(list)
            .iter()
            .filter(move |it| !it.narrows_always() && !api.is_given_by_user(api.operation(list).0, &it.name))
    }

    /// The entries that nobody else changes meanwhile.
    pub fn judged<'l>(&self, listing: &'l Listing) -> Vec<&'l Entry> {
        let (members, is_private) = (self.members(listing), self.is_private(listing));
        listing
            .entries
            .iter()
            .filter(|entry| is_private || members.iter().any(|it| it.is_in(self.resources, &entry.view.fields)))
            .collect()
    }

    /// Whether nobody but this trace adds to the list.
    pub fn is_private(&self, listing: &Listing) -> bool {
        let has_own_parent = |entity: &&Entity| entity.history.parent.is_some() && !listing.input.path.is_empty();
        self.api.config.target.reset.wipes() || self.members(listing).iter().any(has_own_parent)
    }
}
