//! The laws of writes: what one must leave behind, and what it must leave alone.

use reqwest::Method;

use super::inspection::{Deed, Inspection, written};
use super::values::{agree, is_made_of, is_telling, resembles};
use super::view::{View, exhibit, quoted};
use crate::api::field_roles::{
    are_akin, is_blank, is_bookkeeping, is_passing, is_place, is_reference, is_rehearsal, is_standing, is_status,
    is_switch,
};
use crate::api::{Effect, STALE, Thing, VERSION, id_text, names, unwrapped, unwrapped_mut};
use crate::trace::{Fields, Json, Law, fresh};

impl Inspection<'_> {
    pub fn check_write(&mut self, deed: &Deed) {
        if !deed.is_ok {
            self.refused_changes_nothing(deed);
            self.refused_makes_nothing(deed);
            return;
        }
        // A made-up id may have named any thing, so nobody knows which was written to.
        let last = deed.role.needs.last().map(|need| &deed.role.path_params[need.params.end - 1]);
        let is_known = deed.made.is_some()
            || last.is_none_or(|it| deed.step.args.contains_key(it) || self.operations.is_given(deed.operation, it));
        let Some(thing) = deed.made.or(deed.aimed).filter(|_| is_known && !is_rehearsal(deed.input)) else { return };
        let is_about = deed.made.is_some() || self.resources.is_about(deed.role, thing.resource);
        let sent = if is_about { unwrapped(&deed.input.body, self.noun(thing)) } else { Fields::new() };
        if deed.role.effect != Effect::Delete {
            self.read_your_write(deed, thing, &sent);
        }
        self.stale_version(deed, thing);
        self.neighbours(deed, thing);
        match deed.operation.method {
            Method::DELETE if is_about => self.check_delete(deed, thing),
            Method::PATCH if is_about => self.partial_update(deed, thing, &sent),
            Method::PUT if is_about => self.idempotent_put(deed, thing, &sent),
            _ => None,
        };
        self.read_only(deed, thing, &sent);
    }

    fn read_your_write(&mut self, deed: &Deed, thing: &Thing, sent: &Fields) -> Option<()> {
        let (reply, read) = (self.view_of(deed.exchange, self.noun(thing)), self.view(thing)?);
        let exhibits = |field| [reply.exhibit("the write's reply", field), read.exhibit("the next read", field)];
        let (is_named, before) = (thing.is_in(self.resources, &reply.fields), deed.before.view(thing));
        if deed.made.is_some() && reply.status() == 201 && is_named && read.is_gone() && self.is_readable(thing) {
            let message = format!("{} was made, and its maker's next read gives {}", thing.name, read.status());
            self.tests(Law::ReadYourWrite, thing.resource)
                .then(|| self.breach(Law::ReadYourWrite, (deed.index, ""), message, exhibits("")));
        }
        // A verb may answer with something else that has the same id.
        let is_about = !sent.is_empty() || self.is_same(thing, &read, &reply.fields);
        (is_about && reply.is_shown() && reply.status() != 202 && read.is_shown()).then_some(())?;
        self.tests(Law::ReadYourWrite, thing.resource).then_some(())?;
        for (field, promised) in reply.fields.iter().filter(|(name, value)| !is_bookkeeping(name) && !is_passing(value))
        {
            let Some(shown) = read.fields.get(field).filter(|shown| !agree(promised, shown)) else { continue };
            let is_echo = sent.get(field).is_some_and(|sent| {
                resembles(sent, promised) || is_named && !is_blank(promised) && resembles(sent, shown)
            });
            let is_undone =
                is_named && is_standing(field, promised) && before.is_some_and(|it| it.value(field) == shown);
            if (is_echo || is_undone)
                && !is_masked(shown)
                && !is_masked(promised)
                && deed.before.is_steady(thing, field)
            {
                let [promised, shown] = [promised, shown].map(|value| quoted(field, value));
                let message =
                    format!("the reply gives {}'s `{field}` as {promised}, and the next read as {shown}", thing.name);
                self.breach(Law::ReadYourWrite, (deed.index, field), message, exhibits(field));
            }
        }
        Some(())
    }

    /// The fields that clients care about, in which a thing differs from before the step. No name stands for all of it.
    pub fn changes(&mut self, deed: &Deed, thing: &Thing) -> Option<Vec<String>> {
        let (before, after) = (deed.before.view(thing)?, self.view(thing)?);
        if !after.is_shown() {
            return after.is_gone().then(|| vec![String::new()]);
        }
        if self.inventory.named(&thing.name)?.may_be_replaced_by(after.reply()?.json(), self.noun(thing)) {
            return None;
        }
        let (sent, written) = (unwrapped(&deed.input.body, self.noun(thing)), deed.before.written(thing));
        let counts = |field: &str| {
            let is_taken =
                sent.get(field).is_some_and(|sent| resembles(sent, after.value(field))) && !is_bookkeeping(field);
            let is_standing = is_standing(field, before.value(field));
            (written.contains(&field) || is_taken || is_standing) && !is_passing(before.value(field))
        };
        let fields = after.fields.keys().chain(before.fields.keys().filter(|name| !after.fields.contains_key(*name)));
        let changed = fields.filter(|field| !agree(before.value(field), after.value(field)) && counts(field));
        Some(changed.filter(|field| deed.before.is_steady(thing, field)).cloned().collect())
    }

    /// Reports that a field differs from before the step. `deed_is` ends the message.
    pub fn changed(&mut self, law: Law, deed: &Deed, (thing, field): (&Thing, &str), deed_is: &str) -> Option<()> {
        let (before, after) = (deed.before.view(thing)?, self.view(thing)?);
        let [old, new] = [before, &after].map(|view| quoted(field, view.value(field)));
        let what = match field {
            "" => format!("{} is gone", thing.name),
            _ => format!("{}'s `{field}` went from {old} to {new}", thing.name),
        };
        let exhibits = [before.exhibit("a read before it", field), after.exhibit("a read after it", field)];
        let part = if law == Law::Neighbours { format!("{} {field}", self.noun(thing)) } else { field.to_owned() };
        self.breach(law, (deed.index, &part), format!("{what}, {deed_is}"), exhibits);
        Some(())
    }

    fn refused_changes_nothing(&mut self, deed: &Deed) -> Option<()> {
        // A redirect is no refusal, and a declined payment is itself an event.
        let status = deed.exchange.status().filter(|status| (400..500).contains(status) && *status != 402)?;
        let (thing, changes) = (deed.aimed?, self.changes(deed, deed.aimed?)?);
        self.tests(Law::RefusedWrite, thing.resource).then_some(())?;
        let after = self.view(thing)?;
        let records_failure = |field: &str| {
            after
                .value(field)
                .as_str()
                .is_some_and(|it| names::FAILURES.iter().any(|word| it.to_lowercase().contains(word)))
        };
        for field in changes.iter().filter(|field| !(is_status(field) && records_failure(field))) {
            self.changed(
                Law::RefusedWrite,
                deed,
                (thing, field),
                &format!("though the write was refused with {status}"),
            );
        }
        Some(())
    }

    fn refused_makes_nothing(&mut self, deed: &Deed) -> Option<()> {
        let status = deed.exchange.status().filter(|status| (400..500).contains(status) && *status != 402)?;
        let (before, after, new) = self.added(deed)?;
        self.tests(Law::RefusedWrite, before.resource).then_some(())?;
        let message = format!("the list has a new item, though the write was refused with {status}");
        let exhibits = [
            before.exhibit("the list before it", None),
            after.entries[new?].view.exhibit("the list after it", &after.key_field(new?)),
        ];
        self.breach(Law::RefusedWrite, (deed.index, "new"), message, exhibits);
        Some(())
    }

    fn partial_update(&mut self, deed: &Deed, thing: &Thing, sent: &Fields) -> Option<()> {
        let (changes, after) = (self.changes(deed, thing)?, self.view(thing)?);
        let is_plain =
            deed.input.body.is_object() && !sent.iter().any(|(name, value)| is_switch(self.resources, name, value));
        let is_left = |field: &&str| {
            let is_derived =
                |(name, value): (&String, &Json)| are_akin(name, field) || is_made_of(after.value(field), value);
            !is_status(field) && !sent.contains_key(*field) && !sent.iter().any(is_derived)
        };
        let left = Vec::from_iter(deed.before.written(thing).into_iter().filter(is_left));
        (is_plain && after.is_shown() && !left.is_empty() && self.tests(Law::PartialUpdate, thing.resource))
            .then_some(())?;
        for field in changes.iter().filter(|field| left.contains(&field.as_str())) {
            self.changed(Law::PartialUpdate, deed, (thing, field), "though the PATCH did not name it");
        }
        Some(())
    }

    fn idempotent_put(&mut self, deed: &Deed, thing: &Thing, sent: &Fields) -> Option<()> {
        let once = self
            .view(thing)
            .filter(|view| view.is_shown() && self.operations.config.detect.checks(Law::IdempotentPut))?;
        self.resend(deed, deed.input.body.clone(), Some(thing))?;
        let twice = self.view(thing).filter(|view| view.is_shown())?;
        self.tests(Law::IdempotentPut, thing.resource);
        let is_put = |field: &&str| {
            sent.contains_key(*field) && deed.before.is_steady(thing, field) && !is_passing(once.value(field))
        };
        for field in
            written(thing, &once.fields).into_iter().filter(is_put).filter(|it| !agree(once.value(it), twice.value(it)))
        {
            let [old, new] = [&once, &twice].map(|view| quoted(field, view.value(field)));
            let message =
                format!("{}'s `{field}` is {old} after this PUT, and {new} after the same PUT again", thing.name);
            let exhibits = [once.exhibit("a read after one PUT", field), twice.exhibit("a read after two", field)];
            self.breach(Law::IdempotentPut, (deed.index, field), message, exhibits);
            // Each further PUT may move it on.
            self.suspicions.last_mut()?.values.clear();
        }
        Some(())
    }

    fn read_only(&mut self, deed: &Deed, thing: &Thing, sent: &Fields) -> Option<()> {
        let declared = self.operations.read_only(deed.index);
        let tried = Vec::from_iter(sent.iter().filter(|(name, _)| declared.iter().any(|it| it.name == **name)));
        let after = if tried.is_empty() { None } else { self.view(thing) }?;
        (after.is_shown() && self.tests(Law::ReadOnly, thing.resource)).then_some(())?;
        for (field, value) in tried {
            let old = deed.before.view(thing).map(|before| before.value(field));
            let is_taken = resembles(value, after.value(field)) && old.is_none_or(|old| !agree(old, value));
            // A real id may be just what the service would have put there.
            let is_made_up = deed
                .step
                .input
                .as_ref()
                .is_some_and(|it| unwrapped(&it.body, self.noun(thing)).get(field) == Some(value));
            if is_taken && (is_made_up && is_telling(value) || self.follows(deed, thing, (field, value), old).is_some())
            {
                let message =
                    format!("{}'s `{field}` is read-only, and was set to {}", thing.name, quoted(field, value));
                let request = View { fields: sent.clone(), exchange: deed.exchange.clone() };
                let exhibits = [request.exhibit("what the write sent", field), after.exhibit("the next read", field)];
                self.breach(Law::ReadOnly, (deed.index, field), message, exhibits);
            }
        }
        Some(())
    }

    /// The service may have come to the same value by itself. So the write is sent with another, and then as it was.
    fn follows(&mut self, deed: &Deed, thing: &Thing, (field, value): (&str, &Json), old: Option<&Json>) -> Option<()> {
        let sibling = || {
            self.own_things()
                .filter(|it| it.resource == thing.resource)
                .find_map(|it| it.history.shown.get(field).filter(|it| !agree(it, value)))
        };
        let stepped = || value.as_bool().map(|it| Json::from(!it)).or_else(|| Some((value.as_i64()? ^ 1).into()));
        let old = old.filter(|old| !old.is_null());
        // With no reset, an id that is not the thing's own must name nothing.
        let other = match self.operations.is_confined(deed.index) && is_reference(self.resources, field) {
            true => old.cloned().or_else(|| fresh(value, self.probe.sent())),
            false => old.or_else(sibling).cloned().or_else(stepped),
        }?;
        let mut body = deed.input.body.clone();
        let fields = unwrapped_mut(&mut body, self.noun(thing))?;
        let is_create = deed.made.is_some() && !deed.role.is_item;
        for (_, text) in fields
            .iter_mut()
            .filter(|(name, text)| is_create && is_telling(text) && !is_reference(self.resources, name))
        {
            *text = fresh(text, self.suspicions.len() as u64 + self.probe.sent())?;
        }
        fields.insert(field.to_owned(), other.clone());
        let reply = self.resend(deed, body, Some(thing).filter(|_| !is_create))?;
        let shown = if is_create {
            self.view_of(&reply, self.noun(thing)).value(field).clone()
        } else {
            self.view(thing)?.value(field).clone()
        };
        if !is_create {
            self.resend(deed, deed.input.body.clone(), Some(thing))?;
        }
        (resembles(&other, &shown) && !agree(value, &shown)).then_some(())
    }

    /// For a step that succeeded. One that is refused is tested by the refusal.
    pub fn stale_version(&mut self, deed: &Deed, thing: &Thing) -> Option<()> {
        let sent =
            id_text(deed.input.if_match().filter(|_| deed.step.args.get(VERSION).is_some_and(|it| it == STALE))?);
        let before = deed.before.view(thing)?;
        let current = before.reply()?.header("etag")?;
        let is_stale = thing.history.first_etag.as_ref() == Some(&sent)
            && sent.trim_start_matches("W/") != current.trim_start_matches("W/");
        (is_stale && self.tests(Law::StaleVersion, thing.resource) && deed.is_ok).then_some(())?;
        // HTTP allows a success for a change that has been made already.
        self.changes(deed, thing)?.first()?;
        let message = format!("{} was changed under `If-Match: {sent}`, though its ETag was {current}", thing.name);
        let status = format!(" gave {}", deed.exchange.status()?);
        let exhibits = [
            exhibit("a read before it", &before.exchange, ["ETag: ", current, ""]),
            exhibit("the write", deed.exchange, ["If-Match: ", &sent, &status]),
        ];
        self.breach(Law::StaleVersion, (deed.index, ""), message, exhibits);
        Some(())
    }

    fn neighbours(&mut self, deed: &Deed, thing: &Thing) -> Option<()> {
        let own = self.view(thing);
        let reply = self.view_of(deed.exchange, self.noun(thing));
        for (other, before) in deed.before.things.iter().filter(|(other, _)| other.name != thing.name) {
            let is_named = deed.step.args.values().any(|name| *name == *other.name)
                && deed.aimed.is_none_or(|it| it.name != other.name);
            let is_mentioned = other.resource == thing.resource
                && (other.is_in(self.resources, &reply.fields) && !thing.is_in(self.resources, &reply.fields)
                    || deed.input.values().skip(deed.input.path.len()).any(|it| mentions(it, &other.id)));
            if is_named || is_mentioned || !before.is_shown() || !self.tests(Law::Neighbours, thing.resource) {
                continue;
            }
            let is_kin = self.inventory.depends_on(other, thing)
                || self.inventory.depends_on(thing, other)
                || self.inventory.is_in_reach(other, thing);
            let is_sibling = other.resource == thing.resource && !is_kin;
            let written = deed.before.written(other);
            for field in self.changes(deed, other).unwrap_or_default() {
                let old = before.value(&field);
                // Only one thing may be the default, or running, and that is now the step's.
                let is_taken_over =
                    own.as_ref().is_some_and(|own| is_standing(&field, old) && own.value(&field) == old)
                        || !own.as_ref().is_some_and(|own| own.is_shown()) && is_standing(&field, old);
                let is_own_business = match old {
                    _ if field.is_empty() => !is_kin,
                    _ if !written.contains(&field.as_str())
                        || is_place(&field)
                        || is_reference(self.resources, &field) =>
                    {
                        false
                    }
                    _ if is_sibling => !is_taken_over,
                    // Stock, balances and statuses follow from what is done to other kinds of thing.
                    old => old.is_string() && !is_status(&field) && super::values::day(&id_text(old)).is_none(),
                };
                if is_own_business {
                    self.changed(
                        Law::Neighbours,
                        deed,
                        (other, &field),
                        &format!("though the write was to {}", thing.name),
                    );
                }
            }
        }
        Some(())
    }
}

fn is_masked(value: &Json) -> bool {
    value
        .as_str()
        .is_some_and(|text| text.contains("***") || text.contains('•') || text.to_lowercase().contains("redacted"))
}

fn mentions(value: &Json, id: &Json) -> bool {
    match value {
        Json::Array(items) => items.iter().any(|item| mentions(item, id)),
        Json::Object(fields) => fields.values().any(|field| mentions(field, id)),
        _ => id_text(value) == id_text(id),
    }
}
