//! A list is filtered by values that the trace's entities have, and compared with the whole.

use itertools::Itertools;

use crate::api::{ListOption, id_text};
use crate::laws::inspection::Inspection;
use crate::laws::law::{Applies, Law, Subject, needs};
use crate::laws::listing::{Entry, Listing, held_values, values_in};
use crate::laws::lists::misfiled;
use crate::laws::values::is_telling;
use crate::laws::view::exhibit;
use crate::trace::{Json, Lag, LawInfo, Purpose};

const MOST_FILTERS: usize = 12;
const MOST_VALUES: usize = 4;

static INFO: LawInfo =
    LawInfo { lag: Lag::InLists, ..LawInfo::new("filter", "A filter returns exactly the matching items") };

pub struct Filter;

impl Law for Filter {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_list()?;
        needs(to.has_option(Purpose::Other), "no filter")
    }

    fn check_list(&self, look: &mut Inspection, whole: &Listing) -> Option<()> {
        if whole.is_filtered {
            return None;
        }
        let members = look.members(whole);
        let known = Vec::from_iter(
            members.iter().map(|it| look.entry_of(whole, it).map_or(&it.history.shown, |it| &it.view.fields)),
        );
        let open = look.open_options(whole);
        let filters = open.filter_map(|option| Some((option, known.iter().find_map(|it| option.field_in(it))?)));
        for (option, field) in filters.take(MOST_FILTERS) {
            // An index that a write has left behind still has the entity under its old value.
            let former = members.iter().find_map(|entity| entity.history.former.get(field));
            let held = former.into_iter().chain(known.iter().filter_map(|fields| fields.get(field)));
            for value in held.flat_map(|held| values_in(option, held)).unique().take(MOST_VALUES) {
                if look.is_worth((whole.operation, &option.name, form(whole, field, &value, former)), 2) {
                    check_value(look, whole, option, field, &value);
                }
            }
        }
        Some(())
    }
}

fn check_value(look: &mut Inspection, whole: &Listing, option: &ListOption, field: &str, value: &Json) -> Option<()> {
    let role = look.api.field(field);
    // Any other number may be a bound.
    let is_id = role.is_id || look.api.field(&option.name).is_id || look.api.is_reference(field);
    if value.is_number() && !is_id {
        return None;
    }
    let kept = look.narrowed(whole, option, value.clone())?;
    if !whole.entries.is_empty() {
        look.tests(whole.resource);
    }
    let (asked, wanted) = (format!("{}={}", option.name, id_text(value)), id_text(value).to_lowercase());
    // `None` for an entry that cannot be judged.
    let holds = |entry: &Entry, test: &dyn Fn(&str) -> bool| {
        let held = Vec::from_iter(held_values(entry.view.fields.get(field)?));
        (!held.iter().any(|it| it.is_object())).then(|| held.iter().any(|it| test(&id_text(it).to_lowercase())))
    };
    let is_lost =
        |entry: &&Entry| kept.is_whole && !kept.has(&entry.key) && holds(entry, &|text| text == wanted) == Some(true);
    if let Some(lost) = look.judged(whole).into_iter().find(is_lost) {
        return look.report_misfiled(&kept, option, value, field, lost);
    }
    // Free text may be searched word by word, and `archived=true` may mean "those too".
    let is_choice = is_id || !value.is_string() || option.choices().is_some();
    let is_near = |text: &str| {
        text == wanted || !is_choice && wanted.split(|it: char| !it.is_alphanumeric()).any(|word| text.contains(word))
    };
    let may_widen =
        role.is_scale || *value == true && role.is_hiding || value.is_boolean() && option.schema["default"] == *value;
    if let Some(stray) =
        look.judged(&kept).into_iter().find(|entry| !may_widen && holds(entry, &is_near) == Some(false))
    {
        let request = exhibit("what was asked for", &stray.view.exchange, ["", &asked, ""]);
        let exhibits = [request, stray.view.exhibit("the filtered list", field)];
        return look.report(whole.operation, &option.name, misfiled(option, value, "keeps", field, stray), exhibits);
    }
    if kept.entries.len() != whole.entries.len() {
        look.for_each_law(|law, look| law.check_list(look, &kept));
    }
    Some(())
}

/// What tells one use of a filter from another: the choice that is asked for, and the others that the list has.
fn form(whole: &Listing, field: &str, value: &Json, former: Option<&Json>) -> (Vec<String>, String, bool) {
    let gist = |it: &Json| if is_telling(it) || it.is_number() { (it == value).to_string() } else { it.to_string() };
    let held = whole.entries.iter().map(|it| held_values(it.view.value(field)).take(2).map(gist).join(" "));
    (held.sorted().dedup().collect(), gist(value), former == Some(value))
}

#[cfg(test)]
mod tests {
    use crate::laws::testing::is_caught;

    #[test]
    fn a_filter_that_is_ignored_is_caught() {
        is_caught("filter", "unfiltered", "GET notes");
    }
}
