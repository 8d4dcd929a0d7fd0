//! A list's total is compared with its items, where nobody else adds to it.

use crate::drivers::http::Exchange;
use crate::laws::inspection::Inspection;
use crate::laws::law::{Applies, Law, Subject, needs};
use crate::laws::listing::Listing;
use crate::laws::view::exhibit;
use crate::trace::{Lag, LawInfo, Purpose, Shows};

static INFO: LawInfo = LawInfo {
    lag: Lag::InLists,
    unreached: "no total seen",
    ..LawInfo::new("total", "A list's total equals its number of items")
};

pub struct Total;

impl Law for Total {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_list()?;
        needs(to.api.config.target.reset.wipes() || to.is_nested(), "no reset")
    }

    fn check_list(&self, look: &mut Inspection, listing: &Listing) -> Option<()> {
        let ((exchange, on_page), count) = (listing.pages.first()?, listing.entries.len());
        let total = exchange.reply.as_deref().ok()?.page(&look.api.usage(listing.operation)).total()?;
        // Beside the lines of a cart, a total is money.
        let is_sum = total.may_be_sum
            && listing.entries.iter().flat_map(|it| it.view.fields.keys()).any(|name| look.api.field(name).is_amount)
            && look.api.list_options(listing.operation).is_empty();
        if is_sum || !listing.is_whole || !look.is_private(listing) {
            return None;
        }
        if count > 0 || total.value > 0 {
            look.tests(listing.resource);
        }
        if total.value == count as u64 {
            return check_other_pages(look, listing, total.value, total.may_be_of_page);
        }
        if total.may_be_of_page && *on_page as u64 == total.value {
            return None;
        }
        let shown = exhibit("the total", exchange, [&format!("{}: ", total.name), &total.value.to_string(), ""])
            .showing(Shows::Total { name: total.name.to_owned(), value: total.value });
        let message = format!("the list's total is {}, but the number of items is {count}", total.value);
        look.report(listing.operation, "", message, [shown, listing.exhibit("the items", None)])
    }
}

/// A total that comes from the rows of its page is wrong on a short page, and lost on one that has none.
fn check_other_pages(look: &mut Inspection, listing: &Listing, total: u64, may_be_of_page: bool) -> Option<()> {
    let (list, options) = (listing.operation, look.api.list_options(listing.operation));
    let of = |purpose| options.iter().find(|it| it.purpose == purpose);
    let size = of(Purpose::PageSize).map(|it| (it, it.schema["minimum"].as_u64().unwrap_or(1).max(1)));
    if total == 0 || !look.is_worth((list, total.min(3), listing.is_filtered), 2) {
        return None;
    }
    let short = size.map_or(listing.input.clone(), |(option, size)| option.set(&listing.input, Some(size.into())));
    let at = |place: u64| Some(of(Purpose::Offset).or(of(Purpose::PageNumber))?.set(&short, Some(place.into())));
    let pages = [
        ("on a short page", size.map(|_| short.clone())),
        ("on a later page", at(2).filter(|_| total > 2)),
        ("past its last page", at(total + 1)),
    ];

    let mut is_of_list = !may_be_of_page;
    for (place, input) in pages.into_iter().filter_map(|(place, input)| Some((place, input?))) {
        let exchange = look.send(list, listing.actor.as_deref(), input).filter(Exchange::is_success)?;
        let reply = exchange.reply.as_deref().ok()?;
        let other = reply.page(&look.api.usage(list)).total()?;
        let held =
            look.resources.all[listing.resource].entries(&reply.bytes, reply.json()).map_or(0, |it| it.len() as u64);
        // A `count` may be that of its page, until a short page has shown otherwise.
        is_of_list |= other.value != held;
        if other.value != total && is_of_list {
            let shown = exhibit(place, &exchange, [&format!("{}: ", other.name), &other.value.to_string(), ""])
                .showing(Shows::Total { name: other.name.to_owned(), value: other.value });
            let message = format!("the list's total is {total}, and {place} {}", other.value);
            let part = if held == 0 { "past the end" } else { "" };
            return look.report(list, part, message, [listing.exhibit("the items", None), shown]);
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use crate::laws::testing::is_caught;
    use crate::testing::books::is_found;

    #[test]
    fn a_total_that_counts_other_parents_is_caught() {
        is_caught("total", "miscounted", "GET notes");
    }

    #[test]
    fn a_total_that_is_lost_past_the_last_page_is_caught() {
        is_caught("total", "windowed", "GET notes");
    }

    #[test]
    fn a_count_that_is_lost_past_the_end_is_found() {
        is_found("total", "count-past-end");
    }
}
