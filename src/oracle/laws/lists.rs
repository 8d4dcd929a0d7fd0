//! The laws of lists: one agrees with reads, shows what was made, pages without loss, and counts its items.

use itertools::Itertools;

use super::inspection::{CheckedCall, Inspection, written};
use super::listing::{Entry, Listing};
use super::paging::{Paging, pagings, remarks};
use super::values::{agree, class_of, is_start_of, is_telling, resembles};
use super::view::{exhibit, quoted};
use crate::api::field_roles::{is_bookkeeping, is_marked_deleted, is_passing, is_standing, is_zero};
use crate::api::{Entity, Purpose, id_text, names, unwrapped};

use crate::trace::{Input, Json, Law};

/// How many of a list's entities are read to compare them, and the longest list that is read in small pages.
const MOST_COMPARED: usize = 4;
const LONGEST_PAGED: usize = 12;

impl<'a> Inspection<'a> {
    pub fn check_list(&mut self, call: &CheckedCall) -> Option<()> {
        let options = self.api.list_options(call.index);
        let is_kept = |purpose, is_required| {
            purpose == Purpose::Order || is_required && matches!(purpose, Purpose::Other | Purpose::Search)
        };
        let dropped = options
            .iter()
            .filter(|it| !is_kept(it.purpose, it.is_required) && !self.api.is_given_by_user(call.operation, &it.name));
        let input = dropped.fold(call.input.clone(), |input, option| option.set(&input, None));
        // An order by chance is new for every page.
        let is_shuffled =
            options.iter().filter_map(|it| it.value_in(&input)).any(|it| names::SHUFFLES.has(&id_text(it)));
        let listing = self.whole_list(call.index, call.actor, &input).filter(|_| !is_shuffled)?;
        self.agrees(&listing, None);
        self.shows_what_was_made(&listing);
        self.total(&listing);
        self.pages(&listing);
        self.check_filters(&listing);
        Some(())
    }

    /// The trace's entities at a list's path, the latest first.
    pub fn members(&self, listing: &Listing) -> Vec<&'a Entity> {
        let role = &self.resources.roles[listing.operation];
        let is_here = |entity: &Entity| {
            let path = self.inventory.path_to(self.resources, role, entity);
            path.is_some_and(|path| {
                path.iter().all(|(name, own)| listing.input.path.get(name).map(id_text) == Some(id_text(own)))
            })
        };
        let members = self.own_entities().filter(|entity| entity.resource == listing.resource && is_here(entity));
        // An id may be given again after a delete.
        members.unique_by(|entity| entity.address.iter().map(id_text).collect_vec()).collect()
    }

    pub fn entry_of<'l>(&self, listing: &'l Listing, entity: &Entity) -> Option<&'l Entry> {
        listing.entries.iter().find(|entry| entity.is_in(self.resources, &entry.view.fields))
    }

    /// Whether nobody but this trace adds to the list.
    pub fn is_private(&self, listing: &Listing) -> bool {
        let has_own_parent = |entity: &&Entity| entity.history.parent.is_some() && !listing.input.path.is_empty();
        self.api.config.target.reset.wipes() || self.members(listing).iter().any(has_own_parent)
    }

    /// Holds the entries of a list, or that of one entity, against reads by the same actor.
    pub fn agrees(&mut self, listing: &Listing, only: Option<&Entity>) {
        let members =
            self.members(listing).into_iter().filter(|entity| only.is_none_or(|only| only.name == entity.name));
        let listed = Vec::from_iter(members.filter_map(|entity| Some((entity, self.entry_of(listing, entity)?))));
        let filled = listing.entries.iter().flat_map(|entry| &entry.view.fields).filter(|(_, value)| !is_zero(value));
        self.habits().filled.extend(filled.map(|(name, _)| (listing.operation, name.clone())).take(500));
        for (entity, entry) in listed.into_iter().sorted_by_key(|(entity, _)| entity.is_alive).take(MOST_COMPARED) {
            self.entry_agrees(listing, entity, entry);
        }
    }

    fn entry_agrees(&mut self, listing: &Listing, entity: &Entity, entry: &Entry) -> Option<()> {
        let (actor, shown) = (listing.actor.as_deref(), &entry.view);
        let read = self.view_as(entity, actor)?;
        let exhibits = |field: &str| {
            [
                shown.exhibit("the list", field),
                read.exhibit("a read of the item", if read.is_shown() { field } else { "" }),
            ]
        };
        if read.is_denied() {
            let (own, is_deleted) = (self.view(entity)?, self.inventory.lineage(entity).any(|it| !it.is_alive));
            let law = if is_deleted { Law::Deleted } else { Law::ListAgrees };
            if own.is_shown() {
                self.shown_though_hidden(listing, entity, &read);
            } else if own.is_gone()
                && actor == entity.history.owner.as_deref()
                && !is_marked_deleted(&shown.fields)
                && self.is_readable(entity)
                && self.tests(law, entity.resource)
            {
                let state = if is_deleted { "was deleted, and is still listed" } else { "is listed" };
                let message = format!("{} {state}, while a read of it gives {}", entity.name, read.status());
                let place = listing.entries.iter().position(|it| it.key == entry.key)?;
                self.report(law, (listing.operation, ""), message, exhibits(&listing.key_field(place)));
            }
        }
        (entity.is_in(self.resources, &read.fields) && self.tests(Law::ListAgrees, entity.resource)).then_some(())?;
        let written = written(entity, &read.fields);
        for (field, value) in
            read.fields.iter().filter(|(name, it)| written.contains(&name.as_str()) || is_standing(name, it))
        {
            let Some(listed) = shown.fields.get(field).filter(|listed| !agree(listed, value) && !is_passing(value))
            else {
                continue;
            };
            // A list may leave a field unfilled, or give only its start.
            let is_unfilled = is_zero(listed)
                && !self.is_reproducer
                && !self.habits().filled.contains(&(listing.operation, field.clone()));
            let is_excerpt = listed.as_str().zip(value.as_str()).is_some_and(|(part, whole)| is_start_of(part, whole));
            if !is_unfilled && !is_excerpt {
                let [listed, value] = [listed, value].map(|value| quoted(field, value));
                let message = format!("the list gives {}'s `{field}` as {listed}, and a read as {value}", entity.name);
                self.report(Law::ListAgrees, (listing.operation, field), message, exhibits(field));
            }
        }
        Some(())
    }

    /// Lists hide some entities by default. So an entity is missed only if one just like it is shown.
    fn shows_what_was_made(&mut self, listing: &Listing) -> Option<()> {
        let is_searched = self
            .api
            .list_options(listing.operation)
            .iter()
            .any(|it| it.is_required && matches!(it.purpose, Purpose::Search | Purpose::Other));
        let is_own = |entity: &&Entity| entity.is_alive && entity.history.owner == listing.actor;
        let members = self.members(listing).into_iter().filter(is_own).take(2 * MOST_COMPARED);
        let (shown, missing): (Vec<_>, Vec<_>) = members.partition(|entity| self.entry_of(listing, entity).is_some());
        (listing.is_whole && !is_searched && !shown.is_empty() && shown.len() + missing.len() > 1).then_some(())?;
        self.tests(Law::ListComplete, listing.resource).then_some(())?;
        for entity in missing {
            let Some(own) = self.traits(entity) else { continue };
            if let Some(twin) = shown.iter().find(|twin| self.traits(twin).as_ref() == Some(&own)) {
                let message =
                    format!("the list lacks {}, though it shows {}, which is just like it", entity.name, twin.name);
                let exhibits =
                    [self.view(entity)?.exhibit("a read of the item", ""), listing.exhibit("the list", None)];
                self.report(Law::ListComplete, (listing.operation, ""), message, exhibits);
                break;
            }
        }
        Some(())
    }

    /// All about an entity that could be a reason to leave it out of a list.
    fn traits(&mut self, entity: &Entity) -> Option<Vec<String>> {
        let (view, history) = (self.view(entity).filter(|view| view.is_shown())?, &entity.history);
        let is_choice = |name: &str, value: &Json| {
            is_standing(name, value)
                || history.sent.contains_key(name)
                    && !is_telling(value)
                    && (value.is_string() && !matches!(class_of(value), -1))
        };
        let fields = view.fields.iter().filter(|(name, _)| !is_bookkeeping(name));
        let fields = fields.map(|(name, value)| {
            if is_choice(name, value) { format!("{name}={value}") } else { format!("{name}~{}", class_of(value)) }
        });
        Some(
            fields.chain([format!("{:?} {:?} {:?}", history.parent, history.references, history.last_write)]).collect(),
        )
    }

    pub fn total(&mut self, listing: &Listing) -> Option<()> {
        let (exchange, on_page) = listing.pages.first().filter(|_| listing.is_whole && self.is_private(listing))?;
        let (reply, count) = (exchange.reply.as_deref().ok()?, listing.entries.len());
        let remarks = remarks(reply.json());
        let in_body = names::TOTALS
            .iter()
            .find_map(|name| Some((name, remarks.iter().find(|(own, _)| own == name)?.1.as_u64()?)));
        let in_header = || names::TOTAL_HEADERS.iter().find_map(|name| Some((name, reply.header(name)?.parse().ok()?)));
        let (name, total) = in_body.or_else(in_header)?;
        // Beside the lines of a cart, a total is money.
        let is_sum = name == "total"
            && listing.entries.iter().flat_map(|it| it.view.fields.keys()).any(|it| names::AMOUNTS.has(it))
            && self.api.list_options(listing.operation).is_empty();
        (!is_sum && self.tests(Law::Total, listing.resource)).then_some(())?;
        if total != count as u64 && !(name == "count" && total == *on_page as u64) {
            let message = format!("the list's total is {total}, and its items are {count}");
            let exhibits = [
                exhibit("the total", exchange, [&format!("{name}: "), &total.to_string(), ""]),
                listing.exhibit("the items", None),
            ];
            self.report(Law::Total, (listing.operation, ""), message, exhibits);
        }
        Some(())
    }

    pub fn pages(&mut self, whole: &Listing) -> Option<()> {
        let (options, count) = (self.api.list_options(whole.operation), whole.entries.len());
        let option = options.iter().find(|it| it.purpose == Purpose::PageSize)?;
        let size = option.schema["minimum"].as_u64().unwrap_or(1).max(count as u64 / 3).max(1);
        // Others may add to a shared list meanwhile, so there only the trace's own entities count, in their few pages.
        let is_private = self.is_private(whole);
        let own = Vec::from_iter(
            self.members(whole).iter().filter_map(|entity| Some(self.entry_of(whole, entity)?.key.as_str())),
        );
        let judged = if is_private { whole.entries.iter().map(|it| it.key.as_str()).collect() } else { own };
        (whole.is_whole && count as u64 > size && (count <= LONGEST_PAGED || whole.pages.len() == 1)).then_some(())?;
        for paging in pagings(options) {
            let list = (whole.operation, whole.actor.as_deref(), &whole.input);
            let Some(paged) =
                self.walk(list, paging, Some(size), |it| it.entries.len() >= count || it.pages.len() > count + 1)
            else {
                continue;
            };
            let is_read = paged.is_whole || paged.entries.len() >= count;
            let is_paged = paged.pages.len() > 1 || paged.entries.len() < count;
            if !is_read || !is_paged || judged.is_empty() || !self.tests(Law::Pages, whole.resource) {
                continue;
            }
            let times = |key: &str| paged.entries.iter().filter(|entry| entry.key == key).count();
            if let Some(key) =
                judged.iter().find(|key| times(key) > 1).or_else(|| judged.iter().find(|key| times(key) == 0))
            {
                let by = if let Paging::By(option) = paging {
                    format!("`{}`", option.name)
                } else {
                    "the next link".to_owned()
                };
                let fate = if times(key) == 0 { "is on none of them" } else { "comes twice" };
                let message = format!("in pages of {size} by {by}, the item {key} {fate}");
                let exhibits = [whole.exhibit("the whole list", Some(key)), paged.exhibit("its pages", Some(key))];
                self.report(Law::Pages, (whole.operation, ""), message, exhibits);
                break;
            }
        }
        Some(())
    }

    /// The list that a step makes entities in, before and after it, and the place of an item that came of the step.
    pub fn added<'d>(&mut self, call: &CheckedCall<'d>) -> Option<(&'d Listing, Listing, Option<usize>)> {
        let before = call.before.listing.as_ref()?;
        let after = self.whole_list(before.operation, before.actor.as_deref(), &before.input)?;
        let Input { body, .. } = call.input;
        let sent = unwrapped(body, &self.resources.all[before.resource].noun);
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
}
