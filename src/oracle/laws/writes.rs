//! The laws of writes: what one must leave behind, and what it must leave alone.

use reqwest::Method;

use super::inspection::{CheckedCall, Inspection, written};
use super::values::{agree, is_made_of, is_telling, resembles};
use super::view::{View, exhibit, quoted};
use crate::api::field_roles::{
    are_akin, is_blank, is_bookkeeping, is_passing, is_place, is_reference, is_rehearsal, is_standing, is_status,
    is_switch,
};
use crate::api::{Effect, Entity, STALE, VERSION, id_text, names, unwrapped, unwrapped_mut};
use crate::trace::{Fields, Json, Law, fresh};

impl Inspection<'_> {
    pub fn check_write(&mut self, call: &CheckedCall) {
        if !call.is_ok {
            self.refused_changes_nothing(call);
            self.refused_makes_nothing(call);
            return;
        }
        // A made-up id may have named any entity, so nobody knows which was written to.
        let last = call.role.needs.last().map(|need| &call.role.path_params[need.params.end - 1]);
        let is_known = call.made.is_some()
            || last.is_none_or(|it| call.step.args.contains_key(it) || self.api.is_given(call.operation, it));
        let Some(entity) = call.made.or(call.aimed).filter(|_| is_known && !is_rehearsal(call.input)) else { return };
        let is_about = call.made.is_some() || self.resources.is_about(call.role, entity.resource);
        let sent = if is_about { unwrapped(&call.input.body, self.noun(entity)) } else { Fields::new() };
        if call.role.effect != Effect::Delete {
            self.read_your_write(call, entity, &sent);
        }
        self.stale_version(call, entity);
        self.neighbours(call, entity);
        match call.operation.method {
            Method::DELETE if is_about => self.check_delete(call, entity),
            Method::PATCH if is_about => self.partial_update(call, entity, &sent),
            Method::PUT if is_about => self.idempotent_put(call, entity, &sent),
            _ => None,
        };
        self.read_only(call, entity, &sent);
    }

    fn read_your_write(&mut self, call: &CheckedCall, entity: &Entity, sent: &Fields) -> Option<()> {
        let (reply, read) = (self.view_of(call.exchange, self.noun(entity)), self.view(entity)?);
        let exhibits = |field| [reply.exhibit("the write's reply", field), read.exhibit("the next read", field)];
        let (is_named, before) = (entity.is_in(self.resources, &reply.fields), call.before.view(entity));
        if call.made.is_some() && reply.status() == 201 && is_named && read.is_gone() && self.is_readable(entity) {
            let message = format!("{} was made, and its maker's next read gives {}", entity.name, read.status());
            self.tests(Law::ReadYourWrite, entity.resource)
                .then(|| self.report(Law::ReadYourWrite, (call.index, ""), message, exhibits("")));
        }
        // A verb may answer with something else that has the same id.
        let is_about = !sent.is_empty() || self.is_same(entity, &read, &reply.fields);
        (is_about && reply.is_shown() && reply.status() != 202 && read.is_shown()).then_some(())?;
        self.tests(Law::ReadYourWrite, entity.resource).then_some(())?;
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
                && call.before.is_steady(entity, field)
            {
                let [promised, shown] = [promised, shown].map(|value| quoted(field, value));
                let message =
                    format!("the reply gives {}'s `{field}` as {promised}, and the next read as {shown}", entity.name);
                self.report(Law::ReadYourWrite, (call.index, field), message, exhibits(field));
            }
        }
        Some(())
    }

    /// The fields that clients care about, in which an entity differs from before the step. No name stands for all of it.
    pub fn changes(&mut self, call: &CheckedCall, entity: &Entity) -> Option<Vec<String>> {
        let (before, after) = (call.before.view(entity)?, self.view(entity)?);
        if !after.is_shown() {
            return after.is_gone().then(|| vec![String::new()]);
        }
        if self.inventory.named(&entity.name)?.may_be_replaced_by(after.reply()?.json(), self.noun(entity)) {
            return None;
        }
        let (sent, written) = (unwrapped(&call.input.body, self.noun(entity)), call.before.written(entity));
        let counts = |field: &str| {
            let is_taken =
                sent.get(field).is_some_and(|sent| resembles(sent, after.value(field))) && !is_bookkeeping(field);
            let is_standing = is_standing(field, before.value(field));
            (written.contains(&field) || is_taken || is_standing) && !is_passing(before.value(field))
        };
        let fields = after.fields.keys().chain(before.fields.keys().filter(|name| !after.fields.contains_key(*name)));
        let changed = fields.filter(|field| !agree(before.value(field), after.value(field)) && counts(field));
        Some(changed.filter(|field| call.before.is_steady(entity, field)).cloned().collect())
    }

    /// Reports that a field differs from before the step. `call_is` ends the message.
    pub fn changed(
        &mut self,
        law: Law,
        call: &CheckedCall,
        (entity, field): (&Entity, &str),
        call_is: &str,
    ) -> Option<()> {
        let (before, after) = (call.before.view(entity)?, self.view(entity)?);
        let [old, new] = [before, &after].map(|view| quoted(field, view.value(field)));
        let what = match field {
            "" => format!("{} is gone", entity.name),
            _ => format!("{}'s `{field}` went from {old} to {new}", entity.name),
        };
        let exhibits = [before.exhibit("a read before it", field), after.exhibit("a read after it", field)];
        let part = if law == Law::Neighbours { format!("{} {field}", self.noun(entity)) } else { field.to_owned() };
        self.report(law, (call.index, &part), format!("{what}, {call_is}"), exhibits);
        Some(())
    }

    fn refused_changes_nothing(&mut self, call: &CheckedCall) -> Option<()> {
        // A redirect is no refusal, and a declined payment is itself an event.
        let status = call.exchange.status().filter(|status| (400..500).contains(status) && *status != 402)?;
        let (entity, changes) = (call.aimed?, self.changes(call, call.aimed?)?);
        self.tests(Law::RefusedWrite, entity.resource).then_some(())?;
        let after = self.view(entity)?;
        let records_failure = |field: &str| {
            after
                .value(field)
                .as_str()
                .is_some_and(|it| names::FAILURES.iter().any(|word| it.to_lowercase().contains(word)))
        };
        for field in changes.iter().filter(|field| !(is_status(field) && records_failure(field))) {
            self.changed(
                Law::RefusedWrite,
                call,
                (entity, field),
                &format!("though the write was refused with {status}"),
            );
        }
        Some(())
    }

    fn refused_makes_nothing(&mut self, call: &CheckedCall) -> Option<()> {
        let status = call.exchange.status().filter(|status| (400..500).contains(status) && *status != 402)?;
        let (before, after, new) = self.added(call)?;
        self.tests(Law::RefusedWrite, before.resource).then_some(())?;
        let message = format!("the list has a new item, though the write was refused with {status}");
        let exhibits = [
            before.exhibit("the list before it", None),
            after.entries[new?].view.exhibit("the list after it", &after.key_field(new?)),
        ];
        self.report(Law::RefusedWrite, (call.index, "new"), message, exhibits);
        Some(())
    }

    fn partial_update(&mut self, call: &CheckedCall, entity: &Entity, sent: &Fields) -> Option<()> {
        let (changes, after) = (self.changes(call, entity)?, self.view(entity)?);
        let is_plain =
            call.input.body.is_object() && !sent.iter().any(|(name, value)| is_switch(self.resources, name, value));
        let is_left = |field: &&str| {
            let is_derived =
                |(name, value): (&String, &Json)| are_akin(name, field) || is_made_of(after.value(field), value);
            !is_status(field) && !sent.contains_key(*field) && !sent.iter().any(is_derived)
        };
        let left = Vec::from_iter(call.before.written(entity).into_iter().filter(is_left));
        (is_plain && after.is_shown() && !left.is_empty() && self.tests(Law::PartialUpdate, entity.resource))
            .then_some(())?;
        for field in changes.iter().filter(|field| left.contains(&field.as_str())) {
            self.changed(Law::PartialUpdate, call, (entity, field), "though the PATCH did not name it");
        }
        Some(())
    }

    fn idempotent_put(&mut self, call: &CheckedCall, entity: &Entity, sent: &Fields) -> Option<()> {
        let once =
            self.view(entity).filter(|view| view.is_shown() && self.api.config.detect.checks(Law::IdempotentPut))?;
        self.resend(call, call.input.body.clone(), Some(entity))?;
        let twice = self.view(entity).filter(|view| view.is_shown())?;
        self.tests(Law::IdempotentPut, entity.resource);
        let is_put = |field: &&str| {
            sent.contains_key(*field) && call.before.is_steady(entity, field) && !is_passing(once.value(field))
        };
        for field in written(entity, &once.fields)
            .into_iter()
            .filter(is_put)
            .filter(|it| !agree(once.value(it), twice.value(it)))
        {
            let [old, new] = [&once, &twice].map(|view| quoted(field, view.value(field)));
            let message =
                format!("{}'s `{field}` is {old} after this PUT, and {new} after the same PUT again", entity.name);
            let exhibits = [once.exhibit("a read after one PUT", field), twice.exhibit("a read after two", field)];
            self.report(Law::IdempotentPut, (call.index, field), message, exhibits);
            // Each further PUT may move it on.
            self.suspicions.last_mut()?.values.clear();
        }
        Some(())
    }

    fn read_only(&mut self, call: &CheckedCall, entity: &Entity, sent: &Fields) -> Option<()> {
        let declared = self.api.read_only(call.index);
        let tried = Vec::from_iter(sent.iter().filter(|(name, _)| declared.iter().any(|it| it.name == **name)));
        let after = if tried.is_empty() { None } else { self.view(entity) }?;
        (after.is_shown() && self.tests(Law::ReadOnly, entity.resource)).then_some(())?;
        for (field, value) in tried {
            let old = call.before.view(entity).map(|before| before.value(field));
            let is_taken = resembles(value, after.value(field)) && old.is_none_or(|old| !agree(old, value));
            // A real id may be just what the service would have put there.
            let is_made_up = call
                .step
                .input
                .as_ref()
                .is_some_and(|it| unwrapped(&it.body, self.noun(entity)).get(field) == Some(value));
            if is_taken
                && (is_made_up && is_telling(value) || self.follows(call, entity, (field, value), old).is_some())
            {
                let message =
                    format!("{}'s `{field}` is read-only, and was set to {}", entity.name, quoted(field, value));
                let request = View { fields: sent.clone(), exchange: call.exchange.clone() };
                let exhibits = [request.exhibit("what the write sent", field), after.exhibit("the next read", field)];
                self.report(Law::ReadOnly, (call.index, field), message, exhibits);
            }
        }
        Some(())
    }

    /// The service may have come to the same value by itself. So the write is sent with another, and then as it was.
    fn follows(
        &mut self,
        call: &CheckedCall,
        entity: &Entity,
        (field, value): (&str, &Json),
        old: Option<&Json>,
    ) -> Option<()> {
        let sibling = || {
            self.own_entities()
                .filter(|it| it.resource == entity.resource)
                .find_map(|it| it.history.shown.get(field).filter(|it| !agree(it, value)))
        };
        let stepped = || value.as_bool().map(|it| Json::from(!it)).or_else(|| Some((value.as_i64()? ^ 1).into()));
        let old = old.filter(|old| !old.is_null());
        // With no reset, an id that is not the entity's own must name nothing.
        let other = match self.api.is_confined(call.index) && is_reference(self.resources, field) {
            true => old.cloned().or_else(|| fresh(value, self.probe.sent())),
            false => old.or_else(sibling).cloned().or_else(stepped),
        }?;
        let mut body = call.input.body.clone();
        let fields = unwrapped_mut(&mut body, self.noun(entity))?;
        let is_create = call.made.is_some() && !call.role.is_item;
        for (_, text) in fields
            .iter_mut()
            .filter(|(name, text)| is_create && is_telling(text) && !is_reference(self.resources, name))
        {
            *text = fresh(text, self.suspicions.len() as u64 + self.probe.sent())?;
        }
        fields.insert(field.to_owned(), other.clone());
        let reply = self.resend(call, body, Some(entity).filter(|_| !is_create))?;
        let shown = if is_create {
            self.view_of(&reply, self.noun(entity)).value(field).clone()
        } else {
            self.view(entity)?.value(field).clone()
        };
        if !is_create {
            self.resend(call, call.input.body.clone(), Some(entity))?;
        }
        (resembles(&other, &shown) && !agree(value, &shown)).then_some(())
    }

    /// For a step that succeeded. One that is refused is tested by the refusal.
    pub fn stale_version(&mut self, call: &CheckedCall, entity: &Entity) -> Option<()> {
        let sent =
            id_text(call.input.if_match().filter(|_| call.step.args.get(VERSION).is_some_and(|it| it == STALE))?);
        let before = call.before.view(entity)?;
        let current = before.reply()?.header("etag")?;
        let is_stale = entity.history.first_etag.as_ref() == Some(&sent)
            && sent.trim_start_matches("W/") != current.trim_start_matches("W/");
        (is_stale && self.tests(Law::StaleVersion, entity.resource) && call.is_ok).then_some(())?;
        // HTTP allows a success for a change that has been made already.
        self.changes(call, entity)?.first()?;
        let message = format!("{} was changed under `If-Match: {sent}`, though its ETag was {current}", entity.name);
        let status = format!(" gave {}", call.exchange.status()?);
        let exhibits = [
            exhibit("a read before it", &before.exchange, ["ETag: ", current, ""]),
            exhibit("the write", call.exchange, ["If-Match: ", &sent, &status]),
        ];
        self.report(Law::StaleVersion, (call.index, ""), message, exhibits);
        Some(())
    }

    fn neighbours(&mut self, call: &CheckedCall, entity: &Entity) -> Option<()> {
        let own = self.view(entity);
        let reply = self.view_of(call.exchange, self.noun(entity));
        for (other, before) in call.before.entities.iter().filter(|(other, _)| other.name != entity.name) {
            let is_named = call.step.args.values().any(|name| *name == *other.name)
                && call.aimed.is_none_or(|it| it.name != other.name);
            let is_mentioned = other.resource == entity.resource
                && (other.is_in(self.resources, &reply.fields) && !entity.is_in(self.resources, &reply.fields)
                    || call.input.values().skip(call.input.path.len()).any(|it| mentions(it, &other.id)));
            if is_named || is_mentioned || !before.is_shown() || !self.tests(Law::Neighbours, entity.resource) {
                continue;
            }
            let is_kin = self.inventory.depends_on(other, entity)
                || self.inventory.depends_on(entity, other)
                || self.inventory.is_in_reach(other, entity);
            let is_sibling = other.resource == entity.resource && !is_kin;
            let written = call.before.written(other);
            for field in self.changes(call, other).unwrap_or_default() {
                let old = before.value(&field);
                // Only one entity may be the default, or running, and that is now the step's.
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
                    // Stock, balances and statuses follow from what is done to other resources.
                    old => old.is_string() && !is_status(&field) && super::values::day(&id_text(old)).is_none(),
                };
                if is_own_business {
                    self.changed(
                        Law::Neighbours,
                        call,
                        (other, &field),
                        &format!("though the write was to {}", entity.name),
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
