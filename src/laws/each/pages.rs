//! A short list is read again in small pages, in each way that it can be.

use crate::laws::inspection::Inspection;
use crate::laws::law::{Applies, Law, Subject, needs};
use crate::laws::listing::Listing;
use crate::laws::paging::{Paging, pagings};
use crate::trace::{Lag, LawInfo, Purpose};

/// The longest list that is read in small pages.
const LONGEST_PAGED: usize = 12;

static INFO: LawInfo = LawInfo { lag: Lag::InLists, ..LawInfo::new("pages", "Pages hold each item once") };

pub struct Pages;

impl Law for Pages {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_list()?;
        needs(to.has_option(Purpose::PageSize), "no page size")
    }

    fn check_list(&self, look: &mut Inspection, whole: &Listing) -> Option<()> {
        let (options, count) = (look.api.list_options(whole.operation), whole.entries.len());
        let option = options.iter().find(|it| it.purpose == Purpose::PageSize)?;
        let size = option.schema["minimum"].as_u64().unwrap_or(1).max(count as u64 / 3).max(1);
        if !whole.is_whole || count as u64 <= size || count > LONGEST_PAGED && whole.pages.len() > 1 {
            return None;
        }
        // Others may add to a shared list meanwhile, so there only the trace's own entities count, in their few pages.
        let judged = match look.is_private(whole) {
            true => Vec::from_iter(&whole.entries),
            false => look.members(whole).iter().filter_map(|entity| look.entry_of(whole, entity)).collect(),
        };
        for paging in pagings(options) {
            let is_enough = |it: &Listing| it.entries.len() >= count || it.pages.len() > count + 1;
            let paged = look.walk(whole.operation, whole.actor.as_deref(), &whole.input, paging, Some(size), is_enough);
            let Some(paged) = paged.filter(|it| it.is_whole || it.entries.len() >= count) else { continue };
            if judged.is_empty() || paged.pages.len() == 1 && paged.entries.len() >= count {
                continue;
            }
            look.tests(whole.resource);
            let times =
                judged.iter().map(|it| (&it.key, paged.entries.iter().filter(|entry| entry.key == it.key).count()));
            if let Some((key, times)) = times.filter(|(_, times)| *times != 1).min_by_key(|(_, times)| *times == 0) {
                let by = if let Paging::By(option) = paging {
                    format!("`{}`", option.name)
                } else {
                    "the next link".to_owned()
                };
                let fate = if times == 0 { "is on none of them" } else { "comes twice" };
                let exhibits = [whole.exhibit("the whole list", Some(key)), paged.exhibit("its pages", Some(key))];
                return look.report(
                    whole.operation,
                    "",
                    format!("in pages of {size} by {by}, the item {key} {fate}"),
                    exhibits,
                );
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use crate::laws::testing::is_caught;

    #[test]
    fn an_offset_that_skips_an_item_is_caught() {
        is_caught("pages", "skipped", "GET notes");
    }
}
