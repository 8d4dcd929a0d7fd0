//! Lists hide some entities by default. So one is missed only if another just like it is shown.

use crate::api::{Entity, ListOption};
use crate::laws::inspection::Inspection;
use crate::laws::law::{Applies, Law, Subject};
use crate::laws::listing::Listing;
use crate::laws::lists::MOST_COMPARED;
use crate::laws::values::{class_of, is_telling};
use crate::trace::{Json, Lag, LawInfo};
use std::sync::Arc;

static INFO: LawInfo =
    LawInfo { lag: Lag::InLists, ..LawInfo::new("list_complete", "A list includes the entities that were created") };

pub struct ListComplete;

impl Law for ListComplete {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_list().and(to.needs_read())
    }

    fn check_list(&self, look: &mut Inspection, listing: &Listing) -> Option<()> {
        let is_searched =
            listing.is_filtered || look.api.list_options(listing.operation).iter().any(ListOption::narrows_always);
        let is_own = |entity: &&Entity| entity.is_alive && entity.history.owner == listing.actor;
        let members = look.members(listing).into_iter().filter(is_own).take(2 * MOST_COMPARED);
        let (shown, missing): (Vec<_>, Vec<_>) = members.partition(|entity| look.entry_of(listing, entity).is_some());
        if !listing.is_whole || is_searched || shown.is_empty() || shown.len() + missing.len() < 2 {
            return None;
        }
        look.tests(listing.resource);
        let (entity, alike) = missing.into_iter().find_map(|entity| {
            let own = traits(look, entity)?;
            Some((entity, shown.iter().find(|other| traits(look, other).as_ref() == Some(&own))?))
        })?;
        let message = format!("the list lacks {}, though it shows {}, which is just like it", entity.name, alike.name);
        let key = entity.key(&look.resources.all[entity.resource]);
        let exhibits = [look.view(entity)?.exhibit("a read of the item", ""), listing.exhibit("the list", Some(&key))];
        look.report(listing.operation, "", message, exhibits)
    }
}

/// All about an entity that could be a reason to leave it out of a list.
fn traits(look: &mut Inspection, entity: &Entity) -> Option<Vec<String>> {
    let (view, history) = (look.view(entity).filter(|view| view.is_shown())?, &entity.history);
    let is_choice = |name: &str, value: &Json| {
        look.api.field(name).is_standing(value)
            || history.sent.contains_key(name)
                && !is_telling(value)
                && (value.is_string() && !matches!(class_of(value), -1))
    };
    let fields = view.fields.iter().filter(|(name, _)| !look.api.field(name).is_bookkeeping);
    let fields = fields.map(|(name, value)| {
        if is_choice(name, value) { format!("{name}={value}") } else { format!("{name}~{}", class_of(value)) }
    });
    // A verb may have done what no field shows.
    let is_verb = |name: &&Arc<str>| {
        look.api.place(name).is_none_or(|it| {
            !look.api.operation(it).1.is_plain_update && Some(it) != look.api.maker_of(entity.resource)
        })
    };
    let verb = history.last_write.as_ref().filter(is_verb);
    Some(fields.chain([format!("{:?} {:?} {verb:?}", history.parent, history.references)]).collect())
}

#[cfg(test)]
mod tests {
    use crate::laws::testing::is_caught;

    #[test]
    fn a_list_that_lacks_the_latest_is_caught() {
        is_caught("list_complete", "short", "GET notes");
    }
}
