//! A list as it was read, over all its pages.

use itertools::Itertools;

use super::values::day;
use super::view::{View, exhibit};
use crate::api::{Entity, ListOption, id_of, is_blank};
use crate::drivers::http::Exchange;
use crate::trace::{Evidence, Exhibit, Input, Json, Shows};

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: String,
    pub view: View,
}

impl Entry {
    /// With its key marked.
    pub fn exhibit(&self, caption: &str) -> Exhibit {
        self.view.exhibit(caption, self.view.key_field(&self.key).unwrap_or_default())
    }
}

/// One of the trace's entities in a list, beside a read of it by the same actor.
pub struct Listed<'a> {
    pub listing: &'a Listing,
    pub entity: &'a Entity,
    pub entry: &'a Entry,
    pub read: &'a View,
}

#[derive(Clone, Debug)]
pub struct Listing {
    pub operation: usize,
    pub resource: usize,
    pub actor: Option<String>,
    /// With no paging in it.
    pub input: Input,
    pub entries: Vec<Entry>,
    /// Each with the number of its entries.
    pub pages: Vec<(Exchange, usize)>,
    /// Its end was seen.
    pub is_whole: bool,
    /// A law has narrowed it by a filter.
    pub is_filtered: bool,
}

impl Listing {
    pub fn has(&self, key: &str) -> bool {
        self.entries.iter().any(|entry| entry.key == key)
    }

    /// The keys, page by page, with one of them marked or else all.
    pub fn exhibit(&self, caption: &str, key: Option<&str>) -> Exhibit {
        let mut keys = self.entries.iter().map(|entry| entry.key.as_str());
        let pages =
            self.pages.iter().map(|(_, count)| format!("[{}]", keys.by_ref().take(*count).join(", "))).join(" ");
        let found = key.and_then(|key| {
            [' ', '[']
                .iter()
                .cartesian_product([',', ']'])
                .filter_map(|(a, z)| pages.rfind(&format!("{a}{key}{z}")))
                .max()
                .map(|at| (at + 1, key.len()))
        });
        let (at, length) = found.unwrap_or((0, pages.len()));
        let last = &self.pages[self.pages.len().min(2) - 1].0;
        let field = self.entries.first().and_then(|it| it.view.key_field(&it.key));
        let evidence = Evidence {
            sent_at: self.pages.iter().map(|(page, _)| page.sent_at).collect(),
            shows: Shows::Items { key: field.map(str::to_owned), about: key.map(str::to_owned) },
        };
        let marked = [&format!("ids {}", &pages[..at]), &pages[at..at + length], &pages[at + length..]];
        Exhibit { evidence: Some(evidence.into()), ..exhibit(caption, last, marked) }
    }
}

/// What can be asked for to find an entity whose field holds this.
pub fn values_in(option: &ListOption, held: &Json) -> Vec<Json> {
    let choices = option.choices();
    let members = held_values(held);
    // A date is mostly a bound, and a list may be written with commas.
    let is_plain = |value: &&Json| {
        !is_blank(value)
            && !value.is_object()
            && value.as_str().is_none_or(|text| day(text).is_none() && !text.contains(',') && text.len() < 80)
    };
    members.filter(is_plain).filter(|value| choices.is_none_or(|all| all.contains(value))).cloned().collect()
}

/// The members of a list, or else the one value. An object stands for its id, or for the choice that it labels.
pub fn held_values(held: &Json) -> impl Iterator<Item = &Json> {
    let members = held.as_array().map_or(std::slice::from_ref(held), Vec::as_slice).iter();
    members.map(|it| it.as_object().and_then(|fields| id_of(fields).or(fields.get("value"))).unwrap_or(it))
}
