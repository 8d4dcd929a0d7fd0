//! The assertion for a law: what the two responses that contradicted each other have to show instead.

use itertools::Itertools;

use super::check::Checks;
use super::locate::locate;
use super::python::string;
use super::sources::{access, response_name};
use crate::api::spelling::singular;
use crate::api::{id_of, id_text};
use crate::openapi::pointer_step;
use crate::trace::{Evidence, Fields, Json, Shows};

/// What one piece of evidence reads, as an expression.
struct Reading {
    code: String,
    /// Its value in the failing run.
    value: Json,
    /// The field that holds it.
    name: String,
    call: usize,
    /// For a field of an item: its list, the field that identifies it, and its key.
    item: Option<(String, String, String)>,
}

impl Checks<'_, '_> {
    /// A condition that is true where the law holds.
    pub fn law(&mut self, evidence: &[&Evidence]) -> Option<String> {
        let related = match evidence {
            [one, other] => self.relation(one, other).or_else(|| self.total(other, one)),
            _ => None,
        };
        related.or_else(|| {
            let facts = Vec::from_iter(evidence.iter().filter_map(|it| self.fact(it)));
            (!facts.is_empty()).then(|| format!("not ({})", facts.join(" and ")))
        })
    }

    fn relation(&mut self, one: &Evidence, other: &Evidence) -> Option<String> {
        match (&one.shows, &other.shows) {
            (Shows::Total { .. }, _) => self.total(one, other),
            (Shows::Items { key: Some(key), .. }, Shows::Items { .. }) => {
                let keys = |lists: Vec<(String, usize)>| {
                    Vec::from_iter(lists.into_iter().map(|(list, _)| format!("values({list}, {})", string(key))))
                };
                let [whole, pages] = [keys(self.lists(one)?), keys(self.lists(other)?)];
                Some(format!("pages_agree({}, [{}])", whole.join(" + "), pages.join(", ")))
            }
            (Shows::Items { key, about: None }, Shows::Field { .. }) => {
                let after = Evidence { shows: Shows::Items { key: key.clone(), about: None }, ..other.clone() };
                Some(format!("{} <= {}", self.length(&after)?.0, self.length(one)?.0))
            }
            _ => {
                let (one, other) = (self.reading(one)?, self.reading(other)?);
                match (&one.item, &other.item) {
                    _ if one.name != other.name || one.value == other.value => None,
                    (Some((list, field, first)), Some((_, _, second))) if one.call == other.call => {
                        let keys = format!("values({list}, {})", string(field));
                        Some(format!("{keys}.index(str({second})) < {keys}.index(str({first}))"))
                    }
                    _ => Some(format!("{} == {}", other.code, one.code)),
                }
            }
        }
    }

    fn total(&mut self, total: &Evidence, items: &Evidence) -> Option<String> {
        let Shows::Total { name, value } = &total.shows else { return None };
        let call = self.call_of(total)?;
        let (body, is_it) = (self.body(call), |it: &Json| it.as_u64() == Some(*value));
        let in_body = locate(body, |own, it| own.eq_ignore_ascii_case(name) && is_it(it));
        let headers = self.recording.calls[call].exchange.reply.iter().flat_map(|it| &it.headers);
        let header = headers.filter(|(own, it)| **it == value.to_string() && own.as_str() != "content-length");
        let header = header.map(|(own, _)| format!("int({}.headers[{}])", response_name(call), string(own.as_str())));
        let read = |pointer: String| response_name(call) + &access(body, &pointer);
        let total = in_body.map(read).or({ header }.next()).or_else(|| locate(body, |_, it| is_it(it)).map(read))?;
        Some(format!("{total} == {}", self.length(items)?.0))
    }

    /// A condition that was true in the failing run. `None` if the script cannot tell.
    fn fact(&mut self, evidence: &Evidence) -> Option<String> {
        let call = self.call_of(evidence)?;
        match &evidence.shows {
            Shows::Items { key: Some(key), about: Some(about) } => {
                let lists = self.lists(evidence)?;
                let keys = lists.iter().map(|(list, _)| format!("values({list}, {})", string(key))).join(" + ");
                let items = evidence.sent_at.iter().filter_map(|it| self.recording.place_of(*it));
                let has = |it: &Json| it.get(key).is_some_and(|it| id_text(it) == *about);
                let is_listed = { items }.any(|call| locate(self.body(call), |_, it| has(it)).is_some());
                let about = self.key(key, &about.as_str().into(), call);
                Some(format!("str({about}) {} {keys}", if is_listed { "in" } else { "not in" }))
            }
            Shows::Items { .. } => self.length(evidence).map(|(code, length)| format!("{code} == {length}")),
            Shows::Field { .. } => {
                let Reading { code, value, name, .. } = self.reading(evidence)?;
                Some(match self.values.is_unknowable(&name, &value, call) {
                    true => format!("{code} is not None"),
                    false => format!("{code} == {}", self.values.json(&name, &value, call)),
                })
            }
            _ => Some(self.same_outcome(call)),
        }
    }

    fn key(&mut self, name: &str, key: &Json, call: usize) -> String {
        // The list's path says which kind of entity a small number names.
        let path = self.recording.calls[call].exchange.request.url.path();
        let holder = format!("{}_{name}", singular(path.trim_end_matches('/').rsplit('/').next().unwrap_or(name)));
        self.values.expression(&holder, &id_text(key), call, true).unwrap_or_else(|| string(&id_text(key)))
    }

    fn reading(&mut self, evidence: &Evidence) -> Option<Reading> {
        let call = self.call_of(evidence)?;
        let (object, name) = match &evidence.shows {
            Shows::Sent { name, value } => {
                let code = self.values.json(name, value, call);
                return Some(Reading { code, value: value.clone(), name: name.clone(), call, item: None });
            }
            Shows::Field { object, name } => (object, name),
            _ => return None,
        };
        let (body, value) = (self.body(call), object.get(name).cloned().unwrap_or_default());
        let is_part = |own: &Fields| !own.is_empty() && own.iter().all(|(name, it)| object.get(name) == Some(it));
        let pointer = locate(body, |_, it| it.as_object().is_some_and(|own| own == object))
            .or_else(|| locate(body, |_, it| it.as_object().is_some_and(is_part)))?;
        let list = pointer.rsplit_once('/').map(|it| it.0).filter(|it| body.pointer(it).is_some_and(Json::is_array));
        let key = id_of(object).and_then(|id| object.iter().find(|(_, it)| std::ptr::eq(*it, id)));
        let key = key.filter(|(field, id)| !self.values.is_unknowable(field, id, call));
        let item = list.zip(key).map(|(list, (field, id))| {
            (response_name(call) + &access(body, list), field.clone(), self.key(field, id, call))
        });
        let code = match &item {
            Some((list, field, key)) => format!("item({list}, {}, {key}).get({})", string(field), string(name)),
            None => response_name(call) + &access(body, &format!("{pointer}/{}", pointer_step(name))),
        };
        Some(Reading { code, value, name: name.clone(), call, item })
    }

    /// For each page: its items, and how many it had.
    fn lists(&mut self, evidence: &Evidence) -> Option<Vec<(String, usize)>> {
        let Shows::Items { key, .. } = &evidence.shows else { return None };
        let calls = evidence.sent_at.iter().map(|it| self.recording.place_of(*it)).collect::<Option<Vec<_>>>()?;
        let first = self.body(*calls.first()?);
        let has_keys = |it: &Json| key.as_ref().is_some_and(|key| it[0].get(key).is_some());
        let pointer = locate(first, |_, it| has_keys(it)).or_else(|| locate(first, |_, it| it.is_array()))?;
        let page = |call: &usize| {
            let length = self.body(*call).pointer(&pointer).and_then(Json::as_array).map_or(0, Vec::len);
            (response_name(*call) + &access(first, &pointer), length)
        };
        Some(calls.iter().map(page).collect())
    }

    fn length(&mut self, evidence: &Evidence) -> Option<(String, usize)> {
        let lists = self.lists(evidence)?;
        Some((
            lists.iter().map(|(list, _)| format!("len({list} or [])")).join(" + "),
            lists.iter().map(|it| it.1).sum(),
        ))
    }

    fn call_of(&self, evidence: &Evidence) -> Option<usize> {
        self.recording.place_of(*evidence.sent_at.first()?)
    }
}
