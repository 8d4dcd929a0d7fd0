//! The law of filters: one keeps what matches, and only that.

use itertools::Itertools;

use super::inspection::Inspection;
use super::listing::Listing;
use super::values::day;
use super::view::quoted;
use crate::api::field_roles::{is_blank, is_hiding};
use crate::api::spelling::{plain, singular};
use crate::api::{ListOption, Purpose, id_text, names};
use crate::trace::{Fields, Json, Law};

const MOST_FILTERS: usize = 4;
const MOST_VALUES: usize = 4;

/// The field that an option is named after: `status` for `filter[status]`, `tags` for `tag`, `pet_id` for `pet`.
pub fn field_for<'a>(option: &ListOption, fields: &'a Fields) -> Option<&'a String> {
    let stem = |name: &str| singular(plain(name).trim_start_matches("filter")).trim_end_matches("id").to_owned();
    let names = || fields.keys().filter(|_| option.purpose == Purpose::Other);
    names()
        .find(|name| plain(name) == plain(&option.name))
        .or_else(|| names().find(|name| !stem(name).is_empty() && stem(name) == stem(&option.name)))
}

/// What can be asked for to find an entity whose field holds this.
pub fn values_in(option: &ListOption, held: &Json) -> Vec<Json> {
    let choices = option.schema["enum"].as_array().or(option.schema["items"]["enum"].as_array());
    let members = held.as_array().map_or(std::slice::from_ref(held), Vec::as_slice).iter();
    // A date is mostly a bound, and a list may be written with commas.
    let is_plain = |value: &&Json| {
        !is_blank(value)
            && !value.is_object()
            && value.as_str().is_none_or(|text| day(text).is_none() && !text.contains(',') && text.len() < 80)
    };
    members.filter(is_plain).filter(|value| choices.is_none_or(|all| all.contains(value))).cloned().collect()
}

pub fn asking(option: &ListOption, value: &Json) -> Option<Json> {
    Some(if option.is_list() { vec![value.clone()].into() } else { value.clone() })
}

impl Inspection<'_> {
    pub fn check_filters(&mut self, whole: &Listing) {
        let members = self.members(whole);
        let known = Vec::from_iter(
            members
                .iter()
                .map(|entity| self.entry_of(whole, entity).map_or(&entity.history.shown, |it| &it.view.fields)),
        );
        let (operation, options) = (self.api.operation(whole.operation).0, self.api.list_options(whole.operation));
        let open = options.iter().filter(|it| !it.is_required && !self.api.is_given_by_user(operation, &it.name));
        let filters = Vec::from_iter(
            open.filter_map(|option| Some((option, known.iter().find_map(|it| field_for(option, it))?))),
        );
        for (option, field) in filters.into_iter().take(MOST_FILTERS) {
            // An index that a write has left behind still has the entity under its old value.
            let former = members.iter().find_map(|entity| entity.history.former.get(field));
            let values = former
                .into_iter()
                .chain(known.iter().filter_map(|fields| fields.get(field)))
                .flat_map(|held| values_in(option, held));
            for value in values.unique().take(MOST_VALUES) {
                self.check_filter(whole, option, field, &value);
            }
        }
    }

    fn check_filter(&mut self, whole: &Listing, option: &ListOption, field: &str, value: &Json) -> Option<()> {
        let is_id = plain(field).ends_with("id");
        // Any other number may be a bound.
        (!value.is_number() || is_id).then_some(())?;
        let kept =
            self.whole_list(whole.operation, whole.actor.as_deref(), &option.set(&whole.input, asking(option, value)))?;
        self.tests(Law::Filter, whole.resource).then_some(())?;
        let (asked, members) = (format!("`{}={}`", option.name, id_text(value)), self.members(whole));
        let is_judged = |this: &Self, fields: &Fields| {
            this.is_private(whole) || members.iter().any(|it| it.is_in(this.resources, fields))
        };
        let holds = |fields: &Fields, test: &dyn Fn(&str) -> bool| {
            let held = fields.get(field)?;
            let members = held.as_array().map_or(std::slice::from_ref(held), Vec::as_slice);
            (!members.iter().any(Json::is_object)).then(|| members.iter().any(|it| test(&id_text(it).to_lowercase())))
        };
        let wanted = id_text(value).to_lowercase();
        let is_equal = |text: &str| text == wanted;
        let matching = whole
            .entries
            .iter()
            .filter(|it| holds(&it.view.fields, &is_equal) == Some(true) && is_judged(self, &it.view.fields));
        if let Some(lost) = { matching }.find(|entry| kept.is_whole && !kept.has(&entry.key)) {
            let message = format!(
                "{asked} leaves out the item {}, whose `{field}` is {}",
                lost.key,
                quoted(field, lost.view.value(field))
            );
            let exhibits =
                [lost.view.exhibit("the list with no filter", field), kept.exhibit("the filtered list", None)];
            self.report(Law::Filter, (whole.operation, &option.name), message, exhibits);
            return Some(());
        }
        // Free text may be searched word by word, and `archived=true` may mean "those too".
        let is_choice =
            is_id || !value.is_string() || option.schema.get("enum").or(option.schema["items"].get("enum")).is_some();
        let is_near = |text: &str| {
            is_equal(text)
                || !is_choice && wanted.split(|it: char| !it.is_alphanumeric()).any(|word| text.contains(word))
        };
        let is_widening = *value == true && is_hiding(field) || *value == false && option.schema["default"] == false;
        let is_stray = |fields: &Fields| holds(fields, &is_near) == Some(false) && is_judged(self, fields);
        match kept
            .entries
            .iter()
            .find(|it| is_stray(&it.view.fields) && !is_widening && !names::SCALES.has(&plain(field)))
        {
            Some(stray) => {
                let message = format!(
                    "{asked} keeps the item {}, whose `{field}` is {}",
                    stray.key,
                    quoted(field, stray.view.value(field))
                );
                let request =
                    super::view::exhibit("what was asked for", &stray.view.exchange, ["", asked.trim_matches('`'), ""]);
                self.report(
                    Law::Filter,
                    (whole.operation, &option.name),
                    message,
                    [request, stray.view.exhibit("the filtered list", field)],
                );
            }
            None if kept.entries.len() != whole.entries.len() => {
                self.total(&kept);
                self.pages(&kept);
            }
            None => {}
        }
        Some(())
    }
}
