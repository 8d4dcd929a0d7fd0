//! Reads a list page by page, in whichever way it is paged.

use std::collections::HashSet;

use itertools::Itertools;
use url::Url;

use super::inspection::Inspection;
use super::listing::{Entry, Listing};
use super::view::View;
use crate::api::{Entity, ListOption, Page};
use crate::drivers::http::Exchange;
use crate::trace::{Input, Json, Purpose};

/// What is asked for where the whole list is wanted, and how many such pages are read.
const LARGE_PAGE: u64 = 50;
const MOST_LARGE_PAGES: usize = 3;
/// No service caps its pages below this, so a shorter page is the last.
const LEAST_CAP: usize = 10;

/// How the next page is asked for.
#[derive(Clone, Copy)]
pub enum Paging<'a> {
    By(&'a ListOption),
    Link,
}

impl std::fmt::Display for Paging<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::By(option) => write!(out, "`{}`", option.name),
            Self::Link => write!(out, "the next link"),
        }
    }
}

impl Inspection<'_> {
    /// The first few lists that would show an entity.
    pub fn lists_of(&self, entity: &Entity) -> Vec<usize> {
        let lists = self.resources.all[entity.resource].lists.iter().copied();
        lists.filter(|list| self.request(*list, Some(entity)).is_some()).take(3).collect()
    }

    /// The list at the path that it has for an entity, with no filter.
    pub fn listing(&mut self, operation: usize, actor: Option<&str>, near: Option<&Entity>) -> Option<Listing> {
        let input = self.request(operation, near)?;
        self.whole_list(operation, actor, &input)
    }

    pub fn whole_list(&mut self, operation: usize, actor: Option<&str>, input: &Input) -> Option<Listing> {
        let options = self.api.list_options(operation);
        let size = options.iter().find(|it| it.purpose == Purpose::PageSize);
        let size = size.map(|it| it.schema["maximum"].as_u64().map_or(LARGE_PAGE, |most| most.min(LARGE_PAGE)));
        self.walk(operation, actor, input, pagings(options)[0], size, |listing| listing.pages.len() == MOST_LARGE_PAGES)
    }

    /// Reads pages of a size until the list ends, or it `is_enough`.
    pub fn walk(
        &mut self,
        operation: usize,
        actor: Option<&str>,
        input: &Input,
        paging: Paging,
        size: Option<u64>,
        is_enough: impl Fn(&Listing) -> bool,
    ) -> Option<Listing> {
        let (resource, options) = (self.resources.roles[operation].collection?, self.api.list_options(operation));
        let sized = options.iter().find(|it| it.purpose == Purpose::PageSize);
        let start = sized.map_or_else(|| input.clone(), |option| option.set(input, size.map(Json::from)));
        let (entries, pages) = Default::default();
        let mut listing = Listing {
            operation,
            resource,
            actor: actor.map(str::to_owned),
            input: input.clone(),
            entries,
            pages,
            is_whole: false,
            is_filtered: false,
        };
        let numbered = if let Paging::By(option) = paging {
            Some(option).filter(|it| it.purpose == Purpose::PageNumber)
        } else {
            None
        };
        // A document may allow page 0 of a service that counts from 1.
        let first = numbered
            .and_then(|it| it.schema["default"].as_u64().or(it.schema["minimum"].as_u64()))
            .filter(|first| *first <= 1);
        let mut number = first.filter(|first| *first == 1);
        let mut request = numbered.map_or_else(|| start.clone(), |option| option.set(&start, first.map(Json::from)));
        let mut asked = HashSet::new();
        while asked.insert(request.clone()) {
            let exchange = self.send(operation, actor, request.clone())?;
            let reply = exchange.reply.clone().ok()?;
            if !listing.pages.is_empty() && reply.status == 404 {
                listing.is_whole = true;
                break;
            }
            let page = self.entries(operation, &exchange)?;
            let count = page.len();
            // Where the document does not say whether pages count from 0 or 1, page 1 tells.
            let is_first_again = number.is_none()
                && listing.pages.len() == 1
                && numbered.is_some()
                && page.first().is_some_and(|it| it.key == listing.entries[0].key);
            if is_first_again {
                (listing.entries, listing.pages) = Default::default();
            }
            number = number.or((is_first_again || listing.pages.len() == 1).then_some(1));
            listing.entries.extend(page);
            listing.pages.push((exchange, count));
            let is_short = size.is_some_and(|size| count < size as usize && count < LEAST_CAP);
            let page = reply.page(&self.api.usage(operation));
            let next = match paging {
                Paging::By(option)
                    if option.purpose != Purpose::Cursor && (count == 0 || is_short && !page.says_more()) =>
                {
                    None
                }
                Paging::By(option) if option.purpose != Purpose::Cursor => {
                    number = number.map(|number| number + 1);
                    let mark = match option.purpose {
                        Purpose::Offset => listing.entries.len().into(),
                        Purpose::PageNumber => number.unwrap_or(1).into(),
                        _ => listing.entries[listing.entries.len() - 1].key.as_str().into(),
                    };
                    Some(option.set(&start, Some(mark)))
                }
                _ => {
                    let next = next_page(&page, paging, &start);
                    let mut observed = self.api.observations();
                    let way = (operation, matches!(paging, Paging::Link));
                    observed.has_named_next.extend(next.is_some().then_some(way));
                    let is_capped = count >= 3
                        && !is_short
                        && observed.longest_page.get(&operation).is_none_or(|longest| count >= *longest);
                    let is_cut = is_capped || size == Some(count as u64);
                    if next.is_none() && page.says_more() {
                        break;
                    }
                    if next.is_none()
                        && is_cut
                        && !page.says_no_more()
                        && !observed.has_named_next.contains(&way)
                        && !(self.is_reproducer && size.is_none())
                    {
                        break;
                    }
                    next
                }
            };
            listing.is_whole = next.is_none();
            let (Some(next), false) = (next, is_enough(&listing)) else { break };
            request = next;
        }
        Some(listing)
    }

    fn entries(&mut self, operation: usize, exchange: &Exchange) -> Option<Vec<Entry>> {
        let resource = &self.resources.all[self.resources.roles[operation].collection?];
        let reply = exchange.reply.as_ref().ok().filter(|reply| reply.is_success())?;
        let entry = |(key, fields)| Entry { key, view: View { exchange: exchange.clone(), fields } };
        let entries = Vec::from_iter(resource.entries(&reply.bytes, reply.json())?.into_iter().map(entry));
        let mut observed = self.api.observations();
        let longest = observed.longest_page.entry(operation).or_default();
        *longest = entries.len().max(*longest);
        Some(entries)
    }
}

/// Every way in which a list may be paged. No document needs to tell of links.
pub fn pagings(options: &[ListOption]) -> Vec<Paging<'_>> {
    let purposes = [Purpose::Offset, Purpose::PageNumber, Purpose::LastId, Purpose::Cursor];
    let by = purposes.iter().filter_map(|purpose| options.iter().find(|it| it.purpose == *purpose));
    by.map(Paging::By).chain([Paging::Link]).collect()
}

/// Of a link, only the query is taken. It goes to the same operation, whatever host the link names.
fn next_page(page: &Page, paging: Paging, start: &Input) -> Option<Input> {
    page.next_marks().into_iter().find_map(|mark| {
        match (mark.as_str().filter(|text| text.contains('?') && text.contains('=')), paging) {
            (Some(link), _) => {
                let url = Url::parse("http://list.invalid").ok()?.join(link).ok()?;
                let pairs = url.query_pairs().into_owned().into_group_map().into_iter().sorted();
                let query = pairs.map(|(name, mut values)| {
                    (name, if values.len() == 1 { values.remove(0).into() } else { values.into() })
                });
                Some(Input { query: query.collect(), ..start.clone() })
            }
            (None, Paging::By(cursor)) if mark.is_number() || mark.as_str().is_some_and(|it| !it.is_empty()) => {
                Some(cursor.set(start, Some(mark)))
            }
            (None, _) => None,
        }
    })
}
