//! A list is sorted by each field, alone and then beside a filter, a search and small pages.

use crate::api::{ListOption, Sorting, id_text};
use crate::laws::inspection::Inspection;
use crate::laws::law::{Applies, Law, Subject, needs};
use crate::laws::listing::{Entry, Listing, values_in};
use crate::laws::paging::pagings;
use crate::laws::values::{clear_order, is_telling};
use crate::laws::view::quoted;
use crate::trace::{Input, Json, Lag, LawInfo, Purpose, Severity};
use itertools::Itertools;
use std::cmp::Ordering;

/// Of the values of a parameter that lists none.
const MOST_GUESSES: usize = 8;

static INFO: LawInfo = LawInfo {
    severity: Severity::High,
    lag: Lag::InLists,
    ..LawInfo::new("order", "A list comes in the order that was asked for")
};

pub struct Order;

impl Law for Order {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_list()?;
        needs(to.has_option(Purpose::Order), "no order")
    }

    fn check_list(&self, look: &mut Inspection, whole: &Listing) -> Option<()> {
        let fields = &whole.entries.get(1).filter(|_| !whole.is_filtered)?.view.fields;
        let options = Vec::from_iter(look.open_options(whole).filter(|it| it.purpose == Purpose::Order));
        let turning = options.iter().find(|it| !it.directions().is_empty());
        let is_varied = |name: &&String| !steps(&whole.entries.iter().collect_vec(), name).is_empty();
        let varied = Vec::from_iter(fields.keys().filter(is_varied).map(String::as_str));
        let bare = options
            .iter()
            .fold(whole.input.clone(), |input, it| if it.is_required { input } else { it.set(&input, None) });

        for option in &options {
            let most = if option.choices().is_some() { usize::MAX } else { MOST_GUESSES };
            for Sorting { value, field, is_descending } in
                option.sortings(varied.iter().copied()).into_iter().take(most)
            {
                let (input, asked) =
                    (option.set(&bare, Some(option.shaped(value.as_str().into()))), format!("{}={value}", option.name));
                let sort = Sort { option, asked, field, is_descending, input };
                match turning.filter(|_| is_descending.is_none()) {
                    Some(turning) => turning.directions().into_iter().for_each(|(word, is_down)| {
                        let (input, asked) = (
                            turning.set(&sort.input, Some(word.into())),
                            format!("{}&{}={word}", sort.asked, turning.name),
                        );
                        check_sort(look, whole, &Sort { input, asked, is_descending: Some(is_down), ..sort.clone() });
                    }),
                    None => _ = check_sort(look, whole, &sort),
                }
            }
        }
        Some(())
    }
}

#[derive(Clone)]
struct Sort<'a> {
    option: &'a ListOption,
    /// In words.
    asked: String,
    field: String,
    is_descending: Option<bool>,
    input: Input,
}

/// The pairs of entries whose values clearly differ, each with how the earlier one compares.
fn steps<'a>(entries: &[&'a Entry], field: &str) -> Vec<(&'a Entry, &'a Entry, Ordering)> {
    let pairs = entries.iter().take(20).array_combinations();
    pairs
        .filter_map(|[one, other]| {
            Some((*one, *other, clear_order(one.view.value(field), other.view.value(field)).filter(|it| it.is_ne())?))
        })
        .collect()
}

fn check_sort(look: &mut Inspection, whole: &Listing, sort: &Sort) -> Option<()> {
    let (list, field) = (whole.operation, &sort.field);
    let mixed = steps(&whole.entries.iter().collect_vec(), field).iter().map(|it| it.2).sorted().dedup().collect_vec();
    if !look.is_worth((list, &sort.asked, mixed, whole.entries.len().min(4)), 1) {
        return None;
    }
    let sorted = look.whole_list(list, whole.actor.as_deref(), &sort.input)?;
    // A value that the document does not list may be none that the service knows.
    let has_acted = sorted.entries.iter().map(|it| &it.key).ne(whole.entries.iter().map(|it| &it.key));
    if !has_acted && sort.option.choices().is_none() {
        return None;
    }
    look.tests(whole.resource);

    let mut steps = steps(&look.judged(&sorted), field);
    // Pinned items come first in any order.
    let is_across_groups = |one: &Entry, other: &Entry| {
        let is_grouped = |name: &str| sorted.entries.iter().map(|it| it.view.value(name)).dedup().count() == 2;
        one.view.fields.iter().any(|(name, it)| *it == true && *other.view.value(name) == false && is_grouped(name))
    };
    steps.retain(|(one, other, _)| !is_across_groups(one, other));
    let right =
        sort.is_descending.map_or(steps.first()?.2, |is_down| if is_down { Ordering::Greater } else { Ordering::Less });
    match steps.iter().find(|it| it.2 != right) {
        // A minus may be no part of this service's syntax.
        Some(_) if sort.option.choices().is_none() && steps.iter().all(|it| it.2 != right) => None,
        Some((one, other, _)) => report(look, list, sort, &sort.option.name, "", one, other),
        None => check_beside(look, &sorted, sort),
    }
}

fn report(
    look: &mut Inspection,
    list: usize,
    sort: &Sort,
    part: &str,
    beside: &str,
    one: &Entry,
    other: &Entry,
) -> Option<()> {
    let [first, second] = [one, other].map(|it| quoted(&sort.field, it.view.value(&sort.field)));
    let message = format!("with `{}`{beside}, the `{}` {first} comes before {second}", sort.asked, sort.field);
    look.report(
        list,
        part,
        message,
        [one.view.exhibit("the earlier item", &sort.field), other.view.exhibit("the later item", &sort.field)],
    )
}

/// A part of the list has to keep the order that the whole has, whatever its collation.
fn check_beside(look: &mut Inspection, sorted: &Listing, sort: &Sort) -> Option<()> {
    let (list, mut parts) = (sorted.operation, Vec::new());
    for option in look.open_options(sorted) {
        let Some(value) = shared_value(look, sorted, option) else { continue };
        if look.is_worth((list, &option.name, sort.is_descending), 2) {
            let beside = format!(" beside `{}={}`", option.name, id_text(&value));
            let part = match option.purpose {
                Purpose::PageSize => look.walk(
                    list,
                    sorted.actor.as_deref(),
                    &sort.input,
                    pagings(look.api.list_options(list))[0],
                    value.as_u64(),
                    |it| it.pages.len() == 3,
                ),
                _ => look.narrowed(sorted, option, value),
            };
            parts.extend(part.map(|part| (option, beside, part)));
        }
    }
    let place = |entry: &Entry| sorted.entries.iter().position(|it| it.key == entry.key);
    for (option, beside, part) in parts {
        let is_inverted = |(one, other, _): &(&Entry, &Entry, Ordering)| {
            place(one).zip(place(other)).is_some_and(|(one, other)| one > other)
        };
        if let Some((one, other, _)) = steps(&look.judged(&part), &sort.field).into_iter().find(is_inverted) {
            return report(look, list, sort, &format!("beside {}", option.name), &beside, one, other);
        }
    }
    Some(())
}

/// A value of an option that leaves several entries.
fn shared_value(look: &Inspection, listing: &Listing, option: &ListOption) -> Option<Json> {
    let (entries, members) = (&listing.entries, look.members(listing));
    let all: Vec<Json> = match option.purpose {
        Purpose::PageSize => {
            return (entries.len() > 2).then(|| option.schema["minimum"].as_u64().unwrap_or(1).max(2).into());
        }
        Purpose::Search => {
            let (field, _) = members
                .iter()
                .flat_map(|it| &it.history.sent)
                .find(|(name, it)| is_telling(it) && !look.api.is_reference(name))?;
            let letters = |entry: &Entry| {
                id_text(entry.view.value(field)).chars().filter(char::is_ascii_lowercase).unique().collect_vec()
            };
            entries.iter().flat_map(letters).map(|it| it.to_string().into()).collect()
        }
        _ => {
            let field = option.field_in(&entries.first()?.view.fields)?;
            entries.iter().flat_map(|it| values_in(option, it.view.value(field))).collect()
        }
    };
    let count = |value: &Json| all.iter().filter(|it| *it == value).count();
    all.iter().max_by_key(|it| count(it)).filter(|it| count(it) > 1).cloned()
}

#[cfg(test)]
mod tests {
    use crate::testing::books::is_found;

    #[test]
    fn an_order_that_a_search_undoes_is_found() {
        is_found("order", "search-unsorted");
    }

    #[test]
    fn an_order_with_one_direction_is_found() {
        is_found("order", "one-way");
    }
}
