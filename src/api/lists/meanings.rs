//! What a list's filters and orders may mean. Each is a hypothesis, until the list has behaved so.

use crate::api::generate::strings::realistic;
use crate::api::spelling::{plain, singular, words};
use crate::api::{ListOption, names};
use crate::trace::{Fields, Json, Purpose, Rng};
use itertools::Itertools;
use rand::seq::IndexedRandom;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// With whether the bound itself is kept, where the name or the description says.
    AtLeast(Option<bool>),
    AtMost(Option<bool>),
    Not,
    /// A word that no list has.
    Unknown,
}

/// A value of an order parameter.
#[derive(Clone, Debug, PartialEq)]
pub struct Sorting {
    pub value: String,
    pub field: String,
    /// `None` where the value does not say.
    pub is_descending: Option<bool>,
}

/// The words of a name that say which field it is.
fn stem(name: &str) -> Vec<String> {
    words(name)
        .iter()
        .map(|it| singular(it))
        .filter(|it| !names::FILTER_FILLERS.has(it) && !names::IDS.has(it))
        .collect()
}

fn direction(word: &str) -> Option<bool> {
    [(names::ASCENDING, false), (names::DESCENDING, true)]
        .into_iter()
        .find(|(list, _)| list.has(word))
        .map(|(_, it)| it)
}

impl ListOption {
    /// The field in a name such as `price__gte`, `min_price` or `not[status]`, and what the other word asks for.
    pub fn comparison<'a>(&self, fields: &'a Fields) -> Option<(&'a String, Operator)> {
        if self.purpose != Purpose::Other || fields.keys().any(|name| plain(name) == plain(&self.name)) {
            return None;
        }
        let own = stem(&self.name);
        let (first, last) = (own.split_first()?, own.split_last()?);
        let reading = |(word, rest): (&String, &[String])| {
            // A field may end with its unit.
            let longer = || {
                fields
                    .keys()
                    .filter(|name| stem(name).split_last().is_some_and(|(_, start)| start == rest))
                    .exactly_one()
                    .ok()
            };
            let field = fields.keys().find(|name| stem(name) == rest).or_else(longer).filter(|_| !rest.is_empty())?;
            let keeps = self.keeps_its_bound(word);
            let lists = [
                (names::LOWER_BOUNDS, Operator::AtLeast(keeps)),
                (names::UPPER_BOUNDS, Operator::AtMost(keeps)),
                (names::NEGATIONS, Operator::Not),
            ];
            Some((field, lists.into_iter().find(|(list, _)| list.has(word)).map_or(Operator::Unknown, |(_, it)| it)))
        };
        [last, first].into_iter().filter_map(reading).min_by_key(|(_, it)| *it == Operator::Unknown)
    }

    fn keeps_its_bound(&self, word: &str) -> Option<bool> {
        let said = words(self.schema["description"].as_str().unwrap_or_default());
        let says = |list: names::Words| said.iter().map(String::as_str).chain([word]).any(|it| list.has(it));
        Some(says(names::INCLUSIVE)).filter(|it| *it != says(names::EXCLUSIVE))
    }

    /// The values that may sort by one of these fields.
    pub fn sortings<'a>(&self, fields: impl Iterator<Item = &'a str> + Clone) -> Vec<Sorting> {
        let read = |value: &str| {
            let (said, rest): (Vec<_>, Vec<_>) = words(value).into_iter().partition(|it| direction(it).is_some());
            let field = fields.clone().find(|name| !rest.is_empty() && plain(name) == rest.concat())?;
            let is_descending = said.first().and_then(|it| direction(it)).or(value.starts_with('-').then_some(true));
            Some(Sorting { value: value.to_owned(), field: field.to_owned(), is_descending })
        };
        match self.choices() {
            _ if self.purpose != Purpose::Order => Vec::new(),
            Some(_) => self.real_choices().filter_map(read).collect(),
            None => fields
                .clone()
                .flat_map(|name| [name.to_owned(), format!("-{name}")])
                .filter_map(|it| read(&it))
                .collect(),
        }
    }

    /// The values of a parameter that only says which way an order runs, each with whether that is down.
    pub fn directions(&self) -> Vec<(&str, bool)> {
        self.real_choices().filter_map(|it| Some((it, direction(&it.to_lowercase())?))).collect()
    }

    /// One that makes the service look at a field of each entity.
    pub fn value_that_reads(&self, field: &str, rng: &mut Rng) -> Option<Json> {
        let fields = Fields::from_iter([(field.to_owned(), Json::Null)]);
        let is_filter = self.field_in(&fields).is_some() || self.comparison(&fields).is_some();
        let value = match (self.purpose, self.schema["format"].as_str()) {
            (Purpose::Order, _) => self.sortings([field].into_iter()).into_iter().next()?.value.into(),
            (Purpose::Search, _) => "a".into(),
            _ if !is_filter => return None,
            _ if let Some(choices) = self.choices() => choices.choose(rng)?.clone(),
            (_, Some("date-time")) => realistic("datetime", rng).into(),
            (_, Some("date")) => realistic("date", rng).into(),
            _ => 1.into(),
        };
        Some(self.shaped(value))
    }

    /// The value that asks for only these fields.
    pub fn selecting(&self, fields: &[&str]) -> Json {
        if self.is_list() { fields.into() } else { fields.join(",").into() }
    }

    /// In a list, if it takes one.
    pub fn shaped(&self, value: Json) -> Json {
        if self.is_list() { vec![value].into() } else { value }
    }
}
