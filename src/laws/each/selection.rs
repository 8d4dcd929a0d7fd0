//! A list is asked for only some fields, and compared with the whole.

use crate::api::{Entity, ListOption, is_zero};
use crate::laws::call::written;
use crate::laws::inspection::Inspection;
use crate::laws::law::{Applies, Law, Subject, needs};
use crate::laws::listing::{Entry, Listing};
use crate::laws::values::agree;
use crate::trace::{Json, Lag, LawInfo, Purpose, Severity};
use itertools::Itertools;

static INFO: LawInfo = LawInfo {
    severity: Severity::High,
    lag: Lag::InLists,
    ..LawInfo::new("selection", "A list shows the fields that were asked for, and only those")
};

pub struct Selection;

impl Law for Selection {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_list()?;
        needs(to.has_option(Purpose::Selection), "no choice of fields")
    }

    fn check_list(&self, look: &mut Inspection, whole: &Listing) -> Option<()> {
        let option = look.open_options(whole).find(|it| it.purpose == Purpose::Selection && !whole.is_filtered)?;
        let (entity, entry) = look.members(whole).into_iter().find_map(|it| Some((it, look.entry_of(whole, it)?)))?;
        let is_offered =
            |name: &&str| option.choices().map_or(can_be_asked_for(name), |all| all.iter().any(|it| it == name));
        let is_plain = |name: &&str| {
            !entry.view.value(name).is_object()
                && !entry.view.value(name).is_array()
                && !is_zero(entry.view.value(name))
        };
        for field in written(entity, &entry.view.fields, look.api).into_iter().filter(is_offered).filter(is_plain) {
            if look.is_worth((whole.operation, field, whole.entries.len().min(2)), 1) {
                check_field(look, whole, option, entity, entry, field);
            }
        }
        Some(())
    }
}

/// A free-form entity may have any key, and punctuation is a selection's own syntax.
fn can_be_asked_for(name: &str) -> bool {
    name.starts_with(|it: char| it.is_alphabetic() || it == '_')
        && name.chars().all(|it| it.is_alphanumeric() || "_-".contains(it))
}

fn check_field(
    look: &mut Inspection,
    whole: &Listing,
    option: &ListOption,
    entity: &Entity,
    entry: &Entry,
    field: &str,
) -> Option<()> {
    let keys = entry.view.fields.iter().filter(|(_, it)| **it == entity.id || Some(*it) == entity.address.last());
    let asked = Vec::from_iter(
        keys.map(|(name, _)| name.as_str())
            .filter(|it| !look.api.is_reference(it) || look.api.is_bare_id(it))
            .chain([field])
            .unique(),
    );
    let value = option.selecting(&asked);
    let listing = look.whole_list(whole.operation, whole.actor.as_deref(), &option.set(&whole.input, Some(value)))?;
    let short = &listing.entries.iter().find(|it| it.key == entry.key)?.view;
    // The parameter may add fields, or have another syntax.
    if 2 * short.fields.len() > entry.view.fields.len() + asked.len() || short.fields.len() >= entry.view.fields.len() {
        return None;
    }
    look.tests(whole.resource);

    // Ids, links, versions and the name of a type come unasked.
    let is_always_shown = |name: &str, value: &Json| {
        let role = look.api.field(name);
        let is_constant = whole.entries.iter().all(|it| it.view.value(name) == value);
        role.is_id
            || role.is_bookkeeping
            || is_constant
            || is_zero(value)
            || !name.starts_with(char::is_alphabetic)
            || value.to_string().contains('/')
    };
    let extra = short.fields.iter().find(|(name, it)| !asked.contains(&name.as_str()) && !is_always_shown(name, it));
    let (name, fate) = match extra {
        _ if !agree(short.value(field), entry.view.value(field)) && short.fields.len() > 1 => {
            (field, "is not as in the whole item")
        }
        Some((name, _)) => (name.as_str(), "comes too"),
        None => return None,
    };
    let message = format!("with `{}={}`, `{name}` {fate}", option.name, asked.join(","));
    look.report(
        whole.operation,
        name,
        message,
        [entry.view.exhibit("the whole item", name), short.exhibit("the chosen fields", name)],
    )
}

#[cfg(test)]
mod tests {
    use crate::testing::books::is_found;

    #[test]
    fn a_name_that_is_empty_or_has_syntax_is_not_asked_for() {
        let names = ["title", "_rev", "due-date", "größe", "", "a,b", "a.b", "-a", "*", "a b"];
        assert_eq!(Vec::from_iter(names.into_iter().filter(|it| super::can_be_asked_for(it))), names[..4]);
    }

    #[test]
    fn a_field_that_comes_unasked_is_found() {
        is_found("selection", "extra-field");
    }
}
