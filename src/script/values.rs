//! Where each value in a script comes from: an earlier response, the environment, a random draw, or the recording.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use itertools::Itertools;

use super::python::{Piece, identifier, joined, literal, string};
use super::recording::{Call, Recording};
use super::sources::{Source, response_name, sources_in};
use crate::api::spelling::singular;
use crate::api::{Origin, id_text, is_marker, is_moment, is_opaque, may_name_a_key, names_own_key, scalars};
use crate::drivers::http::AsHttp;
use crate::secrets::{is_secret_field, mask};
use crate::trace::Json;

pub struct Values<'a> {
    recording: &'a Recording<'a>,
    sources: Vec<Source>,
    /// Each string that a request has held, with the first such request.
    sent: BTreeMap<String, usize>,
    /// Those that the trace file holds, and that are therefore not secret.
    generated: BTreeSet<String>,
    /// Those that were drawn for this run, so as not to clash with another's.
    unique: BTreeSet<String>,
    /// By place among the sources: the variables that are in use.
    variables: BTreeMap<usize, String>,
    /// By field: the secrets that belong to no actor.
    secrets: BTreeMap<String, IndexSet<String>>,
    pub environment: BTreeSet<String>,
}

/// Whether two values that are equal to it are surely the same value.
fn is_distinctive(text: &str) -> bool {
    is_opaque(&text.into()) || text.len() >= 12
}

fn strings_in(value: &Json) -> impl Iterator<Item = String> {
    scalars(value, usize::MAX).into_iter().filter_map(|(_, it)| Some(it.as_str()?.to_owned()))
}

impl<'a> Values<'a> {
    pub fn new(recording: &'a Recording<'a>) -> Self {
        let calls = || recording.calls.iter().enumerate();
        let sources = Vec::from_iter(calls().flat_map(|(place, call)| sources_in(place, call.exchange)));
        let mut sent = BTreeMap::new();
        for (place, call) in calls().rev() {
            let request = &call.exchange.request;
            let body = serde_json::from_slice(&request.body).unwrap_or_default();
            let in_form = url::form_urlencoded::parse(&request.body).chain(request.url.query_pairs());
            let in_path = request.url.path().split('/').map(str::to_owned);
            sent.extend(strings_in(&body).chain(in_form.map(|it| it.1.into())).chain(in_path).map(|it| (it, place)));
        }
        let records = || recording.calls.iter().filter_map(|call| Some(call.step?.1));
        let generated = BTreeSet::from_iter(records().flat_map(|it| it.step.values()).flat_map(strings_in));
        let mut unique = BTreeSet::new();
        for call in records().filter_map(AsHttp::http) {
            let request = call.input.iter().map(|it| it.to_json()).next().unwrap_or_default();
            let is_given = |pointer: &str| call.origins.iter().any(|(at, it)| at == pointer && *it != Origin::Marker);
            let drawn = scalars(&request, usize::MAX).into_iter().filter(|(at, it)| is_marker(it) && !is_given(at));
            let drawn = drawn.map(|(_, it)| id_text(it)).filter(|it| !generated.contains(it) && mask(it) == *it);
            unique.extend(drawn.filter(|_| call.step.input.is_some()));
        }
        let (variables, secrets, environment) = Default::default();
        Self { recording, sources, sent, generated, unique, variables, secrets, environment }
    }

    /// The requests whose responses are read from.
    pub fn calls_in_use(&self) -> impl Iterator<Item = usize> {
        self.variables.keys().map(|place| self.sources[*place].call)
    }

    /// The variables that a response sets, each with its expression.
    pub fn set_by(&self, call: usize) -> impl Iterator<Item = (&str, String)> {
        let own = self.variables.iter().filter(move |(place, _)| self.sources[**place].call == call);
        own.map(move |(place, name)| (name.as_str(), response_name(call) + &self.sources[*place].access))
    }

    fn variable(&mut self, place: usize) -> String {
        let Source { noun, name, .. } = &self.sources[place];
        let name = identifier(&format!("{noun}_{name}")).to_lowercase();
        // The suffix keeps it apart from keywords, and from the script's own functions.
        let stem = if name.ends_with("_id") { name } else { format!("{name}_value") };
        let numbered = (2..).map(|number| format!("{stem}{number}"));
        let free = [stem.clone()].into_iter().chain(numbered).find(|it| !self.variables.values().contains(it));
        self.variables.entry(place).or_insert(free.unwrap_or(stem)).clone()
    }

    /// The place of the response value that a request, or a check, took `text` from. `name` is what holds it there.
    fn source_of(&self, text: &str, name: &str, before: usize, is_key: bool) -> Option<usize> {
        let is_number = text.parse::<u64>().is_ok();
        let call = self.recording.calls.get(before);
        let name = call.and_then(|it| entity_in(it, name)).unwrap_or(name).to_lowercase();
        let is_key = is_key || call.is_some_and(|it| entity_in(it, &name).is_some()) || may_name_a_key(&name);
        let path = |call: &Call| call.exchange.request.url.path().to_owned();
        let ranked =
            self.sources.iter().enumerate().take_while(|(_, it)| it.call < before).filter_map(|(place, it)| {
                let is_echo = || !is_number && self.sent.get(text).is_some_and(|first| *first <= it.call);
                if it.text != text || is_echo() {
                    return None;
                }
                let (from, is_named) =
                    (&self.recording.calls[it.call], it.name.to_lowercase().ends_with(&name) && !name.is_empty());
                let has_noun =
                    !it.noun.is_empty() && singular(&name).replace('-', "_").contains(&it.noun.replace('-', "_"));
                let is_own_key = names_own_key(&it.name);
                let is_near = call.is_some_and(|call| path(call).starts_with(&path(from)));
                let is_likely = is_distinctive(text) || may_name_a_key(&it.name) && (is_key || has_noun);
                let is_write = !from.exchange.request.method.is_safe();
                is_likely.then_some((place, (has_noun && is_own_key, is_named, is_near, !it.is_in_list, is_write)))
            });
        ranked.min_by_key(|(_, rank)| std::cmp::Reverse(*rank)).map(|(place, _)| place)
    }

    /// Whether a value is new in each run, and the script has no way to know it.
    pub fn is_unknowable(&self, name: &str, value: &Json, before: usize) -> bool {
        let text = id_text(value);
        let is_made_up = is_opaque(value) || is_moment(value) || may_name_a_key(name) || mask(&text) != text;
        is_made_up && !self.sent.contains_key(&text) && self.source_of(&text, name, before, false).is_none()
            || self.is_secret(name, &text)
    }

    fn is_secret(&self, name: &str, text: &str) -> bool {
        !self.generated.contains(text) && !self.unique.contains(text) && (is_secret_field(name) || mask(text) != text)
    }

    /// `ANN_AUTHORIZATION`, for ann and `authorization`.
    pub fn read_environment(&mut self, actor: Option<&str>, name: &str) -> String {
        let variable = identifier(&format!("{}_{name}", actor.unwrap_or_default())).to_uppercase();
        let code = format!("env({})", string(&variable));
        self.environment.insert(variable);
        code
    }

    /// An expression for a text in the request at `before`, or in a check after it. `None` where a literal will do.
    /// With `is_key`, the text stands where an id does. The expression may give a number.
    pub fn expression(&mut self, name: &str, text: &str, before: usize, is_key: bool) -> Option<String> {
        if let Some(place) = self.source_of(text, name, before, is_key) {
            return Some(self.variable(place));
        }
        if self.unique.contains(text) {
            return Some(format!("fresh({})", string(text)));
        }
        let pieces = self.pieces(text, before);
        let rest = || pieces.iter().filter_map(|it| if let Piece::Text(text) = it { Some(text) } else { None });
        let has_values = rest().count() < pieces.len();
        if rest().any(|text| self.is_secret(if has_values { "" } else { name }, text)) {
            let actor = self.recording.calls.get(before).and_then(|it| it.exchange.request.actor.as_deref());
            if actor.is_some() {
                return Some(self.read_environment(actor, name));
            }
            // Two logins have a field of one name, and a secret each.
            let others = self.secrets.entry(name.to_owned()).or_default();
            return Some(match others.insert_full(text.to_owned()).0 {
                0 => self.read_environment(None, name),
                earlier => self.read_environment(None, &format!("{name}_{}", earlier + 1)),
            });
        }
        has_values.then(|| joined(pieces))
    }

    /// A text, cut at the ids, tokens and unique values within it.
    pub fn pieces(&mut self, text: &str, before: usize) -> Vec<Piece> {
        let namespace = &self.recording.tape.namespace;
        let drawn = self.unique.iter().chain([namespace]).map(|it| (it.as_str(), None));
        let given = self.sources.iter().take_while(|it| it.call < before).map(|it| it.text.as_str());
        let given = given.filter(|it| is_distinctive(it) && text.contains(it));
        let given = given.filter_map(|it| Some((it, Some(self.source_of(it, "", before, false)?))));
        let within = drawn.filter(|(it, _)| !it.is_empty() && text.contains(it)).chain(given);
        let Some((value, place)) = within.max_by_key(|(it, _)| it.len()).map(|(it, place)| (it.to_owned(), place))
        else {
            return vec![Piece::Text(text.to_owned())];
        };
        let code = match place {
            Some(place) => format!("str({})", self.variable(place)),
            None => format!("fresh({})", string(&value)),
        };
        let parts = Vec::from_iter(text.split(&value).map(|part| self.pieces(part, before)));
        Itertools::intersperse_with(parts.into_iter(), || vec![Piece::Code(code.clone())]).flatten().collect()
    }

    /// A JSON value, with an expression for each id in it.
    pub fn json(&mut self, name: &str, value: &Json, before: usize) -> String {
        literal(value, name, &mut |name, leaf| self.leaf(name, leaf, before))
    }

    pub fn leaf(&mut self, name: &str, leaf: &Json, before: usize) -> Option<String> {
        let text = id_text(leaf);
        let Some(place) = self.source_of(&text, name, before, false) else {
            return leaf.as_str().and_then(|text| self.expression(name, text, before, false));
        };
        let variable = self.variable(place);
        Some(match (leaf.is_number(), self.sources[place].is_number) {
            (true, false) => format!("int({variable})"),
            (false, true) => format!("str({variable})"),
            _ => variable,
        })
    }
}

/// The name of the entity that a step has put in a field or a parameter, such as `project1`.
fn entity_in<'a>(call: &Call<'a>, name: &str) -> Option<&'a str> {
    let mut references = call.step?.1.http()?.origins.references();
    references.find(|(pointer, entity)| *entity == name || pointer.split('/').any(|it| it == name)).map(|it| it.1)
}
