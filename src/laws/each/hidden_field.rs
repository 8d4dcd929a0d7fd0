//! What an actor gets of another's entity is compared with what its owner gets, in one view and in the others.

use crate::api::{Entity, is_masked, is_zero, unwrapped};
use crate::drivers::http::Exchange;
use crate::laws::call::{CheckedCall, written};
use crate::laws::exposure::objects_in;
use crate::laws::inspection::Inspection;
use crate::laws::law::{Applies, Law, Subject, needs};
use crate::laws::values::is_telling;
use crate::laws::view::View;
use crate::trace::{Json, LawInfo, Purpose};
use itertools::Itertools;

/// How many of the entities in a response are read.
const MOST_SHOWN: usize = 3;

static INFO: LawInfo = LawInfo {
    unreached: "never shown to another actor",
    ..LawInfo::new("hidden_field", "A field that one view hides from an actor is hidden in every view")
};

pub struct HiddenField;

impl Law for HiddenField {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_read()?;
        needs(to.api.config.actors.len() > 1, "one actor")
    }

    fn check_call(&self, look: &mut Inspection, call: &CheckedCall) -> Option<()> {
        let (actor, body) = (call.actor.filter(|_| call.is_ok)?, call.exchange.reply.as_deref().ok()?.json());
        let objects = objects_in(body);
        let others = look
            .own_entities()
            .filter(|it| it.is_alive && it.history.owner.as_deref().is_some_and(|owner| owner != actor));
        let shown =
            others.filter_map(|it| Some((it, *objects.iter().find(|fields| it.is_in(look.resources, fields))?)));
        for (entity, fields) in shown.take(MOST_SHOWN).collect_vec() {
            check_entity(look, call, actor, entity, View { exchange: call.exchange.clone(), fields: fields.clone() });
        }
        Some(())
    }
}

/// A view as the owner gets it, and as the other actor does.
struct Pair {
    operation: usize,
    own: View,
    others: View,
}

impl Pair {
    fn hides(&self, field: &str) -> bool {
        let (own, others) = (self.own.value(field), self.others.value(field));
        !is_zero(own) && !is_masked(own) && (others.is_null() || *others == "" || is_masked(others))
    }
}

fn check_entity(look: &mut Inspection, call: &CheckedCall, actor: &str, entity: &Entity, here: View) -> Option<()> {
    let (own, others) = (look.view(entity)?, look.view_as(entity, Some(actor)).filter(|it| it.is_shown())?);
    if !look.is_same(entity, &own, &others.fields) {
        return None;
    }
    look.tests(entity.resource);
    let read = look.resources.all[entity.resource].read?;
    let mut pairs = vec![Pair { operation: read, own: View::clone(&own), others: View::clone(&others) }];
    let lists = if call.index == read { look.lists_of(entity) } else { Vec::new() };
    for list in lists {
        let mut entry = |actor| {
            let listing = look.listing(list, actor, Some(entity))?;
            Some(look.entry_of(&listing, entity)?.view.clone())
        };
        let pair = entry(Some(actor))
            .and_then(|others| Some(Pair { operation: list, own: entry(entity.history.owner.as_deref())?, others }));
        pairs.extend(pair);
    }

    // What depends on who asks, such as a list of permissions, is neither written nor a text of its own.
    let written = written(entity, &own.fields, look.api);
    let sent = unwrapped(&call.input.body, look.envelope(entity));
    let secrets = own
        .fields
        .iter()
        .filter(|(name, it)| (written.contains(&name.as_str()) || is_telling(it)) && !sent.contains_key(*name));
    let secrets = Vec::from_iter(secrets.filter(|(field, _)| pairs.iter().any(|it| it.hides(field))));
    let asked = if call.index == read { asked_for(look, actor, entity, &secrets) } else { Vec::new() };
    let views = Vec::from_iter(
        pairs
            .iter()
            .map(|it| (it.operation, &it.others))
            .chain([(call.index, &here)])
            .chain(asked.iter().map(|(it, view)| (*it, view))),
    );
    for (field, value) in secrets {
        let Some(hiding) = pairs.iter().find(|it| it.hides(field)) else { continue };
        let Some((leaking, view)) = views.iter().find(|(_, it)| it.value(field) == value) else { continue };
        let message = format!(
            "{} hides {}'s `{field}` from {actor}, and this shows it",
            look.api.operation(hiding.operation).0.name,
            entity.name
        );
        let exhibits = [
            hiding.others.exhibit(format!("one view for {actor}"), field),
            view.exhibit(format!("another view for {actor}"), field),
        ];
        look.report(*leaking, field, message, exhibits);
    }
    Some(())
}

/// What the read and the lists give an actor who asks for the hidden fields by name.
fn asked_for(look: &mut Inspection, actor: &str, entity: &Entity, secrets: &[(&String, &Json)]) -> Vec<(usize, View)> {
    let names = Vec::from_iter(secrets.iter().map(|(name, _)| name.as_str()));
    let reads =
        look.lists_of(entity).into_iter().chain(look.resources.all[entity.resource].read).filter(|_| !names.is_empty());
    let ask = |index: usize| {
        let option = look.api.list_options(index).iter().find(|it| it.purpose == Purpose::Selection)?;
        let input =
            option.set(&look.request(index, Some(entity))?, Some(option.selecting(&[&["id"], &names[..]].concat())));
        let exchange = look.send(index, Some(actor), input).filter(Exchange::is_success)?;
        let fields = objects_in(exchange.reply.as_deref().ok()?.json())
            .into_iter()
            .find(|it| entity.is_in(look.resources, it))?
            .clone();
        Some((index, View { exchange, fields }))
    };
    reads.filter_map(ask).collect()
}

#[cfg(test)]
mod tests {
    use crate::testing::books::is_found;

    #[test]
    fn a_private_field_in_a_list_is_found() {
        is_found("hidden_field", "open-receipt");
    }
}
