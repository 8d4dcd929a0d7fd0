//! A list as it was read, over all its pages.

use itertools::Itertools;

use super::view::{View, exhibit};
use crate::api::id_text;
use crate::drivers::Exchange;
use crate::trace::{Exhibit, Input};

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: String,
    pub view: View,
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
}

impl Listing {
    pub fn has(&self, key: &str) -> bool {
        self.entries.iter().any(|entry| entry.key == key)
    }

    /// The field that holds an entry's key.
    pub fn key_field(&self, index: usize) -> String {
        let Entry { key, view } = &self.entries[index];
        view.fields
            .iter()
            .find(|(_, value)| key.ends_with(&id_text(value)) && *value != "")
            .map(|(name, _)| name.clone())
            .unwrap_or_default()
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
        exhibit(caption, last, [&format!("ids {}", &pages[..at]), &pages[at..at + length], &pages[at + length..]])
    }
}
