//! An entity that was updated is compared with one that is made with the same values.

use crate::api::{Entity, is_zero, unwrapped_mut};
use crate::drivers::http::Exchange;
use crate::laws::call::{CheckedCall, Written};
use crate::laws::inspection::Inspection;
use crate::laws::law::{Applies, Law, Subject};
use crate::laws::values::{agree, is_made_of, is_telling, shows};
use crate::laws::view::{View, quoted};
use crate::trace::{Input, Json, Lag, LawInfo, Severity, fresh};
use itertools::Itertools;

static INFO: LawInfo = LawInfo {
    severity: Severity::High,
    lag: Lag::InReads,
    experiments: true,
    unreached: "no derived field seen",
    ..LawInfo::new("derived", "A field that is derived from another on create is recomputed on update")
};

pub struct Derived;

impl Law for Derived {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_read().and(to.needs_update())
    }

    /// A text that is made of another, as a slug is, shows that by itself.
    fn check_call(&self, look: &mut Inspection, call: &CheckedCall) -> Option<()> {
        let (Written { entity, .. }, before) = call.update()?;
        let after = look.view(entity).filter(|it| it.is_shown())?;
        for source in changed(call, before, &after) {
            let (old, new) = (before.value(source), after.value(source));
            for field in set_by_service(look, call, entity, before)
                .filter(|it| is_telling(old) && is_telling(new) && is_made_of(before.value(it), old))
            {
                look.tests(entity.resource);
                let is_from_another = |(name, it): (&String, &Json)| {
                    name != source && entity.history.sent.contains_key(name) && is_made_of(after.value(field), it)
                };
                if after.value(field) == before.value(field)
                    && !is_made_of(after.value(field), new)
                    && !after.fields.iter().any(is_from_another)
                {
                    let message = format!(
                        "{}'s `{source}` went from {} to {}, and its `{field}` is still {}",
                        entity.name,
                        quoted(source, old),
                        quoted(source, new),
                        quoted(field, after.value(field))
                    );
                    look.report(
                        call.index,
                        field,
                        message,
                        [before.exhibit("a read before it", field), after.exhibit("a read after it", field)],
                    );
                }
            }
        }
        Some(())
    }

    /// Any other takes two new entities: one with the old values has to get the same, and one with the new ones another.
    fn experiment(&self, look: &mut Inspection, call: &CheckedCall) -> Option<()> {
        let (Written { entity, .. }, before) = call.update().filter(|_| look.api.config.target.reset.wipes())?;
        let after = look.view(entity).filter(|it| it.is_shown())?;
        let sources = changed(call, before, &after);
        let is_stale = |field: &&String| {
            let (value, role) = (before.value(field), look.api.field(field));
            let is_text = sources.iter().any(|it| is_made_of(value, before.value(it)));
            value == after.value(field)
                && (value.is_number() || value.is_string())
                && !is_zero(value)
                && !role.is_volatile
                && !role.is_status
                && !is_text
        };
        let stale = Vec::from_iter(set_by_service(look, call, entity, before).filter(is_stale));
        if stale.is_empty() || sources.is_empty() || !look.is_worth((call.index, &sources), 1) {
            return None;
        }

        let new = made_like(look, entity, &after, &sources)?;
        let moved = Vec::from_iter(
            stale.into_iter().filter(|it| new.fields.contains_key(*it) && !agree(new.value(it), after.value(it))),
        );
        moved.first()?;
        let (old, again) = (made_like(look, entity, before, &sources)?, made_like(look, entity, &after, &sources)?);
        let field =
            moved.into_iter().find(|it| old.value(it) == before.value(it) && again.value(it) == new.value(it))?;
        look.tests(entity.resource);
        let [stale, fresh] = [&*after, &new].map(|view| quoted(field, view.value(field)));
        let message = format!(
            "after this update, {}'s `{field}` is still {stale}, and one created with the same values has {fresh}",
            entity.name
        );
        look.report(
            call.index,
            field,
            message,
            [after.exhibit("a read after it", field), new.exhibit("a new one", field)],
        )
    }
}

/// The fields that an update has given another value.
fn changed<'a>(call: &'a CheckedCall, before: &View, after: &View) -> Vec<&'a String> {
    let sent = call.write.iter().flat_map(|it| &it.sent);
    sent.filter(|(name, value)| shows(value, after.value(name)) && before.value(name) != after.value(name))
        .map(|(name, _)| name)
        .collect()
}

/// The fields that no client writes, and that nothing says stay as they are. A key does, or links would break.
fn set_by_service<'a>(
    look: &Inspection,
    call: &CheckedCall,
    entity: &Entity,
    view: &'a View,
) -> impl Iterator<Item = &'a String> + use<'a> {
    let api = look.api;
    let writes = Vec::from_iter(api.updates_of(entity.resource).into_iter().chain(api.maker_of(entity.resource)));
    let is_derived = |(name, value): &(&String, &Json)| {
        let role = api.field(name);
        let is_key = entity
            .address
            .iter()
            .chain([&entity.id])
            .any(|key| key == *value || key.is_string() && is_made_of(value, key));
        let is_written = writes.iter().any(|it| api.body_fields(*it).contains(name));
        let is_link = value.as_str().is_some_and(|it| it.contains('/'));
        !(is_key
            || is_written
            || is_link
            || role.is_bookkeeping
            || role.is_historic
            || role.is_id
            || api.is_said_to_stay(call.index, name))
    };
    view.fields.iter().filter(is_derived).map(|(name, _)| name).collect_vec().into_iter()
}

/// The reply to a create with the values of a view. Only the `sources` have to be the very same.
fn made_like(look: &mut Inspection, entity: &Entity, view: &View, sources: &[&String]) -> Option<View> {
    let (api, salt) = (look.api, look.probe.sent());
    let maker = api
        .maker_of(entity.resource)
        .filter(|it| api.offered.contains(it) && sources.iter().all(|name| api.body_fields(*it).contains(name)))?;
    let sample = api.sample(maker);
    let mut input = Input { body: sample.body, media: sample.media, ..look.request(maker, Some(entity))? };
    let fields = unwrapped_mut(&mut input.body, api.envelope(maker))?;
    fields.retain(|name, _| entity.history.sent.contains_key(name) || sources.contains(&name));
    for (name, value) in fields.iter_mut() {
        *value = view.fields.get(name).and_then(|it| api.as_sent(maker, name, it)).or(entity
            .history
            .sent
            .get(name)
            .cloned())?;
        if is_telling(value) && !sources.contains(&name) && !api.is_reference(name) {
            *value = fresh(value, salt)?;
        }
    }
    let reply = look.write(maker, entity.history.owner.as_deref(), input).filter(Exchange::is_success)?;
    look.has_altered = true;
    Some(look.view_of(&reply, look.envelope(entity)))
}

#[cfg(test)]
mod tests {
    use crate::testing::books::is_found;

    #[test]
    fn a_stale_slug_is_found() {
        is_found("derived", "stale-slug");
    }

    #[test]
    fn a_stale_number_is_found() {
        is_found("derived", "stale-weight");
    }
}
