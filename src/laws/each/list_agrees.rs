//! A list's entries are compared with reads of their entities.

use crate::api::{is_passing, is_zero};
use crate::laws::call::written;
use crate::laws::inspection::Inspection;
use crate::laws::law::{Applies, Law, Subject};
use crate::laws::listing::Listed;
use crate::laws::values::{agree, is_start_of};
use crate::laws::view::quoted;
use crate::trace::{Lag, LawInfo};

static INFO: LawInfo =
    LawInfo { lag: Lag::InLists, ..LawInfo::new("list_agrees", "A list agrees with the reads of its items") };

pub struct ListAgrees;

impl Law for ListAgrees {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_list().and(to.needs_read())
    }

    fn check_entry(&self, look: &mut Inspection, listed: &Listed) -> Option<()> {
        let &Listed { listing, entity, entry, read } = listed;
        if !entity.is_in(look.resources, &read.fields) {
            return if look.is_deleted(entity) { None } else { look.report_if_gone(listed, "is listed") };
        }
        look.tests(entity.resource);
        let written = written(entity, &read.fields, look.api);
        for (field, value) in &read.fields {
            let Some(shown) = entry.view.fields.get(field).filter(|shown| !agree(shown, value)) else { continue };
            let counts =
                (written.contains(&field.as_str()) || look.api.field(field).is_standing(value)) && !is_passing(value);
            // A list may leave a field unfilled, or give only its start.
            let is_unfilled = is_zero(shown)
                && !look.is_reproducer
                && !look.api.observations().filled.contains(&(listing.operation, field.clone()));
            let is_excerpt = shown.as_str().zip(value.as_str()).is_some_and(|(part, whole)| is_start_of(part, whole));
            if counts && !is_unfilled && !is_excerpt {
                let [shown, value] = [shown, value].map(|value| quoted(field, value));
                let message = format!("the list gives {}'s `{field}` as {shown}, and a read as {value}", entity.name);
                let exhibits = [entry.view.exhibit("the list", field), read.exhibit("a read of the item", field)];
                look.report(listing.operation, field, message, exhibits);
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use crate::laws::testing::is_caught;

    #[test]
    fn a_list_from_a_stale_cache_is_caught() {
        is_caught("list_agrees", "cached", r#"PATCH note1 {"text": "other 1"}; GET notes"#);
    }
}
