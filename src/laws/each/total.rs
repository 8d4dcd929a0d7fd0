//! A list's total is held against its items, where nobody else adds to it.

use crate::laws::inspection::Inspection;
use crate::laws::law::{Applies, Law, Subject, needs};
use crate::laws::listing::Listing;
use crate::laws::view::exhibit;
use crate::trace::{Lag, LawInfo, Purpose};

static INFO: LawInfo =
    LawInfo { lag: Lag::InLists, unreached: "no total seen", ..LawInfo::new("total", "A total counts the items") };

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
        if total.may_be_of_page && [count, *on_page].iter().any(|it| *it as u64 == total.value) {
            return None;
        }
        if total.value == count as u64 {
            return check_past_the_end(look, listing, total.value);
        }
        let shown = exhibit("the total", exchange, [&format!("{}: ", total.name), &total.value.to_string(), ""]);
        let message = format!("the list's total is {}, and its items are {count}", total.value);
        look.report(listing.operation, "", message, [shown, listing.exhibit("the items", None)])
    }
}

/// A total that comes from the rows of its page is lost on a page that has none.
fn check_past_the_end(look: &mut Inspection, listing: &Listing, total: u64) -> Option<()> {
    let offset =
        look.api.list_options(listing.operation).iter().find(|it| it.purpose == Purpose::Offset && total > 0)?;
    let exchange =
        look.send(listing.operation, listing.actor.as_deref(), offset.set(&listing.input, Some((total + 1).into())))?;
    let reply = exchange.reply.as_deref().ok().filter(|it| it.is_success())?;
    let beyond = reply.page(&look.api.usage(listing.operation)).total().filter(|it| it.value != total)?;
    let shown =
        exhibit("past the last page", &exchange, [&format!("{}: ", beyond.name), &beyond.value.to_string(), ""]);
    let message = format!("the list's total is {total}, and past its last page {}", beyond.value);
    look.report(listing.operation, "past the end", message, [listing.exhibit("the items", None), shown])
}

#[cfg(test)]
mod tests {
    use crate::laws::testing::is_caught;

    #[test]
    fn a_total_that_counts_other_parents_is_caught() {
        is_caught("total", "miscounted", "GET notes");
    }

    #[test]
    fn a_total_that_is_lost_past_the_last_page_is_caught() {
        is_caught("total", "windowed", "GET notes");
    }
}
