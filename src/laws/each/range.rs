//! A list is bounded by a value that one of its items has, and compared with the whole.

use crate::api::{ListOption, Operator, id_text, is_moment};
use crate::laws::inspection::Inspection;
use crate::laws::law::{Applies, Law, Subject, needs};
use crate::laws::listing::{Entry, Listing};
use crate::laws::values::{agree, clear_order, number};
use crate::trace::{Json, Lag, LawInfo, Severity};
use itertools::Itertools;
use std::cmp::Ordering;

static INFO: LawInfo = LawInfo {
    severity: Severity::High,
    lag: Lag::InLists,
    ..LawInfo::new("range", "A range filter returns exactly the items within its bounds")
};

pub struct Range;

impl Law for Range {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_list()?;
        needs(to.has_comparison(|it| matches!(it, Operator::AtLeast(_) | Operator::AtMost(_))), "no bound")
    }

    fn check_list(&self, look: &mut Inspection, whole: &Listing) -> Option<()> {
        let fields = &whole.entries.first().filter(|_| !whole.is_filtered)?.view.fields;
        for option in look.open_options(whole) {
            match option.comparison(fields) {
                Some((field, Operator::AtLeast(keeps))) => {
                    check_bound(look, whole, option, field, Ordering::Greater, keeps)
                }
                Some((field, Operator::AtMost(keeps))) => {
                    check_bound(look, whole, option, field, Ordering::Less, keeps)
                }
                _ => None,
            };
        }
        Some(())
    }
}

/// `side` is where the items that are kept lie, and `keeps_equal` whether those at the bound are among them.
fn check_bound(
    look: &mut Inspection,
    whole: &Listing,
    option: &ListOption,
    field: &str,
    side: Ordering,
    keeps_equal: Option<bool>,
) -> Option<()> {
    let judged = look.judged(whole);
    let is_ordered = |it: &&Json| (number(it).is_some() || is_moment(it)) && clear_order(it, it).is_some();
    let held = judged.iter().map(|it| it.view.value(field)).filter(is_ordered);
    let held = Vec::from_iter(
        held.sorted_by(|a, b| {
            number(a).unwrap_or(0.0).total_cmp(&number(b).unwrap_or(0.0)).then(id_text(a).cmp(&id_text(b)))
        })
        .dedup(),
    );
    let middle =
        *held.get(held.len() / 2).filter(|_| look.is_worth((whole.operation, &option.name, held.len().min(3)), 2))?;
    let bound = as_bound(option, middle)?;
    let kept = look.narrowed(whole, option, bound.clone())?;
    look.tests(whole.resource);

    // The service may keep a time of its own more exactly than it shows it.
    let is_written = look.members(whole).iter().any(|it| it.history.sent.contains_key(field));
    let is_exact = bound == *middle && is_written || number(&bound).is_some();
    let belongs = |entry: &Entry| match clear_order(entry.view.value(field), &bound)? {
        Ordering::Equal => keeps_equal.filter(|_| is_exact),
        _ if !is_exact && agree(entry.view.value(field), &bound) && bound != *middle => None,
        order => Some(order == side),
    };
    let is_wrong =
        |entry: &&&Entry| belongs(entry).is_some_and(|it| it != kept.has(&entry.key) && (kept.is_whole || !it));
    let wrong = judged.iter().find(is_wrong)?;
    look.report_misfiled(&kept, option, &bound, field, wrong)
}

/// A field's value, as the parameter takes it. `None` if the two are of different kinds.
fn as_bound(option: &ListOption, held: &Json) -> Option<Json> {
    match (option.is_text(), option.schema["format"].as_str(), number(held)) {
        (true, Some("date"), None) => Some(held.as_str()?.get(..10)?.into()),
        (true, Some("date-time"), None) if held.as_str()?.len() == 10 => None,
        (true, Some("date" | "date-time"), Some(_)) | (false, _, None) => None,
        (true, ..) => Some(held.clone()),
        (false, _, Some(number)) if number.fract() == 0.0 && number.abs() < 1e15 => Some((number as i64).into()),
        (false, _, Some(number)) => (!option.is_writable_integer()).then(|| number.into()),
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::books::is_found;

    #[test]
    fn a_bound_that_drops_its_own_value_is_found() {
        is_found("range", "strict-bound");
    }
}
