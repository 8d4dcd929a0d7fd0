//! A short list is read again in small pages, in each way that it can be.

use crate::api::ListOption;
use crate::laws::inspection::{Grade, Inspection};
use crate::laws::law::{Applies, Law, Subject, needs};
use crate::laws::listing::Listing;
use crate::laws::paging::pagings;
use crate::laws::view::exhibit;
use crate::trace::{Lag, LawInfo, Purpose};

/// The longest list that is read in small pages.
const LONGEST_PAGED: usize = 12;

static INFO: LawInfo = LawInfo {
    lag: Lag::InLists,
    ..LawInfo::new("pages", "Pages hold each item once, and no more items than were asked for")
};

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
        if count > LONGEST_PAGED || !whole.is_whole {
            return check_start(look, whole, option);
        }
        if count as u64 <= size {
            return None;
        }
        // Others may add to a shared list meanwhile, so there only the trace's own entities count, in their few pages.
        let judged = look.judged(whole);
        for paging in pagings(options) {
            let is_enough = |it: &Listing| it.entries.len() >= count || it.pages.len() > count + 1;
            let paged = look.walk(whole.operation, whole.actor.as_deref(), &whole.input, paging, Some(size), is_enough);
            let Some(paged) = paged.filter(|it| it.is_whole || it.entries.len() >= count) else { continue };
            if paged.pages.first().is_some_and(|(_, held)| *held >= count) {
                return report_oversize(look, option, size, &paged);
            }
            if judged.is_empty() {
                continue;
            }
            look.tests(whole.resource);
            let times =
                judged.iter().map(|it| (&it.key, paged.entries.iter().filter(|entry| entry.key == it.key).count()));
            if let Some((key, times)) = times.filter(|(_, times)| *times != 1).min_by_key(|(_, times)| *times == 0) {
                let fate = if times == 0 { "is on none of them" } else { "comes twice" };
                let exhibits = [whole.exhibit("the whole list", Some(key)), paged.exhibit("its pages", Some(key))];
                return look.report(
                    whole.operation,
                    "",
                    format!("in pages of {size} by {paging}, the item {key} {fate}"),
                    exhibits,
                );
            }
        }
        Some(())
    }
}

/// A service may have a least page size, so the finding is only `high`, and only where the document allows this size.
fn report_oversize(look: &mut Inspection, option: &ListOption, size: u64, paged: &Listing) -> Option<()> {
    let (first, held) = paged.pages.first()?;
    if option.schema.get("enum").is_some() || !option.is_surely_a_page_size() {
        return None;
    }
    look.tests(paged.resource);
    let asked = format!("{}={size}", option.name);
    let exhibits = [exhibit("what was asked for", first, ["", &asked, ""]), paged.exhibit("the page", None)];
    look.report_as(Grade::CONVENTION, paged.operation, "size", format!("`{asked}` gives a page of {held}"), exhibits)
}

/// The first few pages of a long list have to be its start, if that has not changed meanwhile.
fn check_start(look: &mut Inspection, whole: &Listing, option: &ListOption) -> Option<()> {
    const PAGES: usize = 3;
    let (list, actor, size) =
        (whole.operation, whole.actor.as_deref(), option.schema["minimum"].as_u64().unwrap_or(1).max(2));
    let length = PAGES.checked_mul(usize::try_from(size).ok()?)?;
    let keys = |listing: &Listing| Vec::from_iter(listing.entries.iter().map(|it| it.key.clone()).take(length));
    if whole.pages.first()?.1 < length || !look.is_worth((list, whole.is_filtered), 3) {
        return None;
    }
    for paging in pagings(look.api.list_options(list)) {
        let Some(paged) = look.walk(list, actor, &whole.input, paging, Some(size), |it| it.pages.len() == PAGES) else {
            continue;
        };
        let (start, found) = (keys(whole), keys(&paged));
        if paged.pages.first()?.1 >= whole.entries.len().max(LONGEST_PAGED) {
            return report_oversize(look, option, size, &paged);
        }
        // A list with no fixed order may begin otherwise in small pages.
        if paged.pages.len() < PAGES
            || paged.pages[0].1 as u64 != size
            || found[..size as usize] != start[..size as usize]
        {
            continue;
        }
        look.tests(whole.resource);
        let Some(lost) = start.iter().take(found.len() - 1).find(|it| !found.contains(it)) else { continue };
        if keys(&look.whole_list(list, actor, &whole.input)?) == start {
            let exhibits = [whole.exhibit("the list", Some(lost)), paged.exhibit("its first pages", None)];
            look.report(list, "", format!("in pages of {size} by {paging}, the item {lost} is left out"), exhibits)?;
            // Others add to the list, so the next look is at other items.
            look.suspicions.last_mut()?.values.clear();
            break;
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use crate::laws::testing::is_caught;

    #[test]
    fn an_offset_that_skips_an_item_is_caught() {
        is_caught("pages", "skipped", "GET notes");
    }

    #[test]
    fn a_page_size_that_is_ignored_is_caught() {
        is_caught("pages", "unlimited", "GET notes");
    }
}
