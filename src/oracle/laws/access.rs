//! The laws of access: what is hidden from an actor in one way is hidden in all, and a thing has one parent.

use std::sync::Arc;

use super::filters::{asking, field_for, values_in};
use super::inspection::{Deed, Inspection, written};
use super::listing::Listing;
use super::values::is_telling;
use super::view::View;
use crate::api::field_roles::{is_sharing, is_zero};
use crate::api::{Effect, Purpose, Thing, VIA, id_text};
use crate::trace::{Fields, Json, Law};

/// How many of the things within a hidden one are tried.
const MOST_WITHIN: usize = 2;

impl Inspection<'_> {
    /// The thing, or the one around it, that its owner can read and this actor cannot.
    pub fn hidden_from(&mut self, actor: Option<&str>, thing: &Thing) -> Option<(Thing, Arc<View>)> {
        for around in
            self.inventory.lineage(thing).take_while(|it| it.is_ours() && it.history.owner.as_deref() != actor)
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

    pub fn check_access(&mut self, deed: &Deed) -> Option<()> {
        let (thing, actor) = (deed.aimed?, deed.actor?);
        (thing.history.owner.as_deref()? != actor).then_some(())?;
        let Some((hidden, refusal)) = &deed.before.hidden else { return self.denied_though_shown(deed, thing) };
        self.tests(Law::Access, thing.resource).then_some(())?;
        let denial = refusal.exhibit(format!("{actor}'s read of {}", hidden.name), "");
        let lead = format!("{} is hidden from {actor}, who can", hidden.name);
        match (deed.role.effect, deed.is_ok) {
            (Effect::Read, true) => {
                let (shown, view) = self.revealed(deed, thing)?;
                let exhibits = [denial, view.exhibit(format!("what {actor} got"), self.telling_field(shown, &view))];
                self.breach(Law::Access, (deed.index, ""), format!("{lead} read {} here", shown.name), exhibits);
            }
            (Effect::Read, false) if self.resources.is_about(deed.role, thing.resource) => {
                self.other_ways_in(deed, thing, refusal)
            }
            (_, true) => {
                // To join a group is to be let in.
                self.view_as(hidden, Some(actor)).filter(|view| view.is_denied())?;
                let (effect, exhibit) = self.effect_for_owner(deed, thing)?;
                self.breach(Law::Access, (deed.index, ""), format!("{lead} {effect}"), [denial, exhibit]);
            }
            (_, false) => {}
        }
        Some(())
    }

    /// What a write did to a thing as its owner sees it, in words and as evidence.
    fn effect_for_owner(&mut self, deed: &Deed, thing: &Thing) -> Option<(String, crate::trace::Exhibit)> {
        if let Some(field) = self.changes(deed, thing)?.first() {
            let effect = if field.is_empty() {
                format!("remove {}", thing.name)
            } else {
                format!("change {}'s `{field}`", thing.name)
            };
            return Some((effect, self.view(thing)?.exhibit("the owner's read afterwards", field)));
        }
        let (_, after, new) = self.added(deed)?;
        let exhibit = after.entries[new?].view.exhibit("the owner's list afterwards", &after.key_field(new?));
        Some((format!("add to {}", thing.name), exhibit))
    }

    /// The thing, or one within it, that a step's response gives away.
    fn revealed<'t>(&mut self, deed: &Deed, thing: &'t Thing) -> Option<(&'t Thing, View)>
    where
        Self: 't,
    {
        let body = deed.exchange.reply.as_deref().ok()?.json();
        let is_within = |other: &&Thing| {
            other.history.owner == thing.history.owner && self.inventory.lineage(other).any(|it| it.name == thing.name)
        };
        for other in Vec::from_iter(self.own_things().filter(is_within)) {
            let candidates = Vec::from_iter(objects_in(body).into_iter().filter(|it| other.is_in(self.resources, it)));
            let Some(own) = (!candidates.is_empty()).then(|| self.view(other)).flatten() else { continue };
            if let Some(fields) = candidates.into_iter().find(|it| own.is_shown() && self.is_same(other, &own, it)) {
                return Some((other, View { exchange: deed.exchange.clone(), fields: fields.clone() }));
            }
        }
        None
    }

    fn telling_field<'t>(&self, thing: &'t Thing, view: &View) -> &'t str {
        written(thing, &view.fields).into_iter().find(|field| is_telling(view.value(field))).unwrap_or("id")
    }

    /// After a refused read: the lists, with each filter that would find the thing, and the reads of what it holds.
    fn other_ways_in(&mut self, deed: &Deed, thing: &Thing, refusal: &View) {
        for list in self.lists_of(thing) {
            let (Some(plain), shown) = (self.request(list, Some(thing)), &thing.history.shown) else { continue };
            let narrowed = self.operations.list_options(list).iter().filter_map(|option| {
                let value = match option.purpose {
                    Purpose::Search => thing.history.sent.values().find(|it| is_telling(it))?.clone(),
                    _ => values_in(option, shown.get(field_for(option, shown)?)?).into_iter().next()?,
                };
                Some(option.set(&plain, asking(option, &value)))
            });
            for input in [plain.clone()].into_iter().chain(narrowed.take(5)) {
                let listing = self.whole_list(list, deed.actor, &input);
                if listing.is_none_or(|listing| self.shown_though_hidden(&listing, thing, refusal).is_some()) {
                    break;
                }
            }
        }
        let is_within = |other: &&Thing| other.is_alive && other.history.parent.as_ref() == Some(&thing.name);
        for child in Vec::from_iter(self.own_things().filter(is_within).take(MOST_WITHIN)) {
            self.child_shown(deed, child);
        }
    }

    fn child_shown(&mut self, deed: &Deed, child: &Thing) -> Option<()> {
        let seen = self.view_as(child, deed.actor).filter(|view| view.is_shown())?;
        let ((hidden, refusal), own, actor) = (self.hidden_from(deed.actor, child)?, self.view(child)?, deed.actor?);
        self.is_same(child, &own, &seen.fields).then_some(())?;
        let message = format!("{} is hidden from {actor}, who can read {} here", hidden.name, child.name);
        let exhibits = [
            refusal.exhibit(format!("{actor}'s read of {}", hidden.name), ""),
            seen.exhibit(format!("what {actor} got"), self.telling_field(child, &seen)),
        ];
        self.breach(Law::Access, (self.resources.all[child.resource].read?, ""), message, exhibits);
        Some(())
    }

    pub fn shown_though_hidden(&mut self, listing: &Listing, thing: &Thing, refusal: &View) -> Option<()> {
        let (entry, actor) = (self.entry_of(listing, thing)?, listing.actor.as_deref()?);
        let own = self.view(thing)?;
        (self.is_same(thing, &own, &entry.view.fields) && self.tests(Law::Access, thing.resource)).then_some(())?;
        let message = format!("{} is hidden from {actor}, whose list shows it", thing.name);
        let listed = entry.view.exhibit(format!("{actor}'s list"), self.telling_field(thing, &entry.view));
        self.breach(
            Law::Access,
            (listing.operation, ""),
            message,
            [refusal.exhibit(format!("{actor}'s read"), ""), listed],
        );
        Some(())
    }

    /// Much is open to read and not listed. But a write that denies there is such a thing leaves no doubt.
    fn denied_though_shown(&mut self, deed: &Deed, thing: &Thing) -> Option<()> {
        let is_denial =
            deed.exchange.status()? == 404 && deed.role.effect != Effect::Read && deed.input.invalid.is_none();
        (is_denial && self.resources.is_about(deed.role, thing.resource)).then_some(())?;
        let (seen, own, actor) = (self.view_as(thing, deed.actor)?, self.view(thing)?, deed.actor?);
        let has_setting = own.fields.keys().any(|name| is_sharing(name));
        (!has_setting && self.is_same(thing, &own, &seen.fields)).then_some(())?;
        let lists = self.lists_of(thing);
        let is_listed = |this: &mut Self, list, actor| {
            this.listing(list, actor, Some(thing)).is_some_and(|it| this.entry_of(&it, thing).is_some())
        };
        is_listed(self, *lists.first()?, thing.history.owner.as_deref()).then_some(())?;
        (!lists.iter().any(|list| is_listed(self, *list, deed.actor)) && self.tests(Law::Access, thing.resource))
            .then_some(())?;
        let message =
            format!("{} is hidden from {actor} in lists and from this write, and {actor} can read it", thing.name);
        let denial = self.view_of(deed.exchange, "").exhibit(format!("{actor}'s write"), "");
        let exhibits = [denial, seen.exhibit(format!("{actor}'s read"), self.telling_field(thing, &seen))];
        self.breach(Law::Access, (self.resources.all[thing.resource].read?, ""), message, exhibits);
        Some(())
    }

    pub fn check_wrong_parent(&mut self, deed: &Deed) -> Option<()> {
        let (thing, via) = (deed.aimed?, id_text(deed.step.args.get(VIA)?));
        deed.operation
            .params
            .iter()
            .all(|it| !(it.is_ignored && deed.role.path_params.contains(&it.name)))
            .then_some(())?;
        let own = deed.before.view(thing).filter(|_| self.inventory.lineage(thing).all(|it| it.name != via))?;
        (self.tests(Law::WrongParent, thing.resource) && deed.is_ok).then_some(())?;
        let (effect, exhibit) = match deed.role.effect {
            Effect::Read => {
                let (shown, view) = self.revealed(deed, thing)?;
                (
                    format!("read {}", shown.name),
                    view.exhibit(format!("a read through {via}"), self.telling_field(shown, &view)),
                )
            }
            _ => self.effect_for_owner(deed, thing)?,
        };
        let message = format!("a path through {via}, which does not hold {}, can {effect}", thing.name);
        let exhibits = [own.exhibit("a read through its own parent", self.telling_field(thing, own)), exhibit];
        self.breach(Law::WrongParent, (deed.index, ""), message, exhibits);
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
