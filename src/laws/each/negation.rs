//! A list is asked for without a value that one of its items has, and compared with the whole.

use crate::api::{ListOption, Operator, id_text};
use crate::laws::inspection::Inspection;
use crate::laws::law::{Applies, Law, Subject, needs};
use crate::laws::listing::{Entry, Listing, held_values, values_in};
use crate::trace::{Lag, LawInfo, Severity};
use itertools::Itertools;

static INFO: LawInfo = LawInfo {
    severity: Severity::High,
    lag: Lag::InLists,
    ..LawInfo::new("negation", "A filter and its negation partition the list")
};

pub struct Negation;

impl Law for Negation {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_list()?;
        needs(to.has_comparison(|it| it == Operator::Not), "no negated filter")
    }

    fn check_list(&self, look: &mut Inspection, whole: &Listing) -> Option<()> {
        let fields = &whole.entries.first().filter(|_| !whole.is_filtered)?.view.fields;
        for option in look.open_options(whole) {
            if let Some((field, Operator::Not)) = option.comparison(fields) {
                check_negation(look, whole, option, field);
            }
        }
        Some(())
    }
}

fn check_negation(look: &mut Inspection, whole: &Listing, option: &ListOption, field: &str) -> Option<()> {
    let judged = look.judged(whole);
    // `exclude_archived=true` asks for no value.
    let value = judged.iter().flat_map(|it| values_in(option, it.view.value(field))).find(|it| !it.is_boolean())?;
    let form = Vec::from_iter(
        judged
            .iter()
            .map(|it| held_values(it.view.value(field)).take(2).map(|it| (it.is_null(), *it == value)).collect_vec())
            .sorted()
            .dedup(),
    );
    if !look.is_worth((whole.operation, &option.name, form), 2) {
        return None;
    }
    let rest = look.narrowed(whole, option, value.clone()).filter(|it| it.is_whole)?;
    let plain = look.open_options(whole).find(|it| it.field_in(&judged[0].view.fields).is_some_and(|it| it == field));
    let matching = plain.and_then(|it| look.narrowed(whole, it, value.clone())).filter(|it| it.is_whole);
    look.tests(whole.resource);

    let wanted = id_text(&value).to_lowercase();
    let texts = |entry: &Entry| held_values(entry.view.value(field)).map(|it| id_text(it).to_lowercase()).collect_vec();
    let is_wrong = |entry: &&&Entry| match rest.has(&entry.key) {
        true => texts(entry).contains(&wanted),
        // The plain filter shows what the service takes for a match.
        false => {
            !texts(entry).iter().any(|it| value.is_string() && it.contains(&wanted) || *it == wanted)
                && matching.as_ref().is_none_or(|it| !it.has(&entry.key))
        }
    };
    let wrong = judged.iter().find(is_wrong)?;
    look.report_misfiled(&rest, option, &value, field, wrong)
}

#[cfg(test)]
mod tests {
    use crate::testing::books::is_found;

    #[test]
    fn a_negation_that_drops_nulls_is_found() {
        is_found("negation", "null-dropped");
    }
}
