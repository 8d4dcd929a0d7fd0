//! What a page of a list says besides its items: the total, and how to go on.

use reqwest::header::HeaderMap;

use crate::api::facts::Usage;
use crate::api::spelling::plain;
use crate::api::{is_zero, names};
use crate::openapi::entries;
use crate::trace::Json;

pub struct Page<'a> {
    /// The fields of the body and of its parts, by their plain names. Those of its items are not among them.
    remarks: Vec<(String, &'a Json)>,
    headers: &'a HeaderMap,
    /// What the places that have been observed hold, which beat any name.
    total: Option<&'a Json>,
    next_cursor: Option<&'a Json>,
}

pub struct Total {
    pub name: &'static str,
    pub value: u64,
    /// It may count only the items of its page.
    pub may_be_of_page: bool,
    /// It may be a sum of money.
    pub may_be_sum: bool,
}

impl<'a> Page<'a> {
    pub fn new(body: &'a Json, headers: &'a HeaderMap, usage: &Usage) -> Self {
        let [total, next_cursor] = [&usage.total, &usage.next_cursor].map(|pointer| body.pointer(pointer.as_ref()?));
        let inner = entries(body).flat_map(|(_, part)| entries(part));
        Self {
            remarks: entries(body).chain(inner).map(|(name, value)| (plain(name), value)).collect(),
            headers,
            total,
            next_cursor,
        }
    }

    fn remark(&self, name: &str) -> Option<&'a Json> {
        self.remarks.iter().find(|(own, _)| own == name).map(|(_, value)| *value)
    }

    fn header(&self, name: &str) -> Option<&'a str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn total(&self) -> Option<Total> {
        let in_body = names::TOTALS.iter().find_map(|name| Some((name, self.remark(name)?.as_u64()?)));
        let in_header = || names::TOTAL_HEADERS.iter().find_map(|name| Some((name, self.header(name)?.parse().ok()?)));
        let observed = self.total.and_then(Json::as_u64).map(|value| ("the total", value));
        let (name, value) = observed.or(in_body).or_else(in_header)?;
        Some(Total { name, value, may_be_of_page: name == "count", may_be_sum: name == "total" })
    }

    /// Whether it names a next page, or says that there is one.
    pub fn says_more(&self) -> bool {
        let is_flagged = self.remarks.iter().any(|(name, value)| **value == true && names::HAS_MORE.has(name));
        is_flagged || self.next_marks().iter().any(|it| !is_zero(it))
    }

    pub fn says_no_more(&self) -> bool {
        self.remarks.iter().any(|(name, value)| **value == false && names::HAS_MORE.has(name))
    }

    /// What may lead to the next page, the likeliest first: links, and cursors.
    pub fn next_marks(&self) -> Vec<Json> {
        if self.says_no_more() {
            return Vec::new();
        }
        let in_body = names::NEXT.iter().find_map(|name| self.remark(name)).map(|it| it.get("href").unwrap_or(it));
        let links = self
            .headers
            .get_all("link")
            .into_iter()
            .filter_map(|it| it.to_str().ok())
            .flat_map(|links| links.split('<'));
        let link = links.filter_map(|it| it.split_once('>')).find(|(_, rel)| rel.replace('"', "").contains("rel=next"));
        let named = names::NEXT_HEADERS.iter().find_map(|name| self.header(name));
        self.next_cursor
            .or(in_body)
            .cloned()
            .into_iter()
            .chain(link.map(|(url, _)| url).into_iter().chain(named).map(Json::from))
            .collect()
    }
}

pub fn names_a_total(pointer: &str) -> bool {
    names::TOTALS.has(&plain(pointer.rsplit('/').next().unwrap_or_default()))
}

/// Whether some word of its name is that of a total.
pub fn hints_at_a_total(pointer: &str) -> bool {
    names::TOTALS.occur_in(pointer)
}
