//! Reads a refusal: which fields it is about, and what it says that they may hold.
//!
//! Frameworks differ in their keys and not in their shape: a list of objects that each locate a field, a map from
//! fields to messages, or a sentence. So one walk reads them all.

use std::cmp::Reverse;
use std::sync::LazyLock;

use base::text::{clip, pattern};
use itertools::Itertools;
use regex::Regex;

use super::names;
use super::slots::Slot;
use super::spelling::{plain, words};
use crate::openapi::{entries, unquoted};
use crate::trace::{Json, hash_of};

const MOST_COMPLAINTS: usize = 24;
const LONGEST_TEXT: usize = 2_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Complaint {
    /// The names that lead to a field, where the message has a place for them.
    pub path: Vec<String>,
    pub text: String,
}

/// `body` is null unless `text` is JSON.
pub fn complaints(body: &Json, text: &str) -> Vec<Complaint> {
    let mut found = Vec::new();
    collect(&if body.is_null() { text.trim().into() } else { body.clone() }, &[], &mut found);
    found.retain(|it| !it.text.is_empty());
    found.truncate(MOST_COMPLAINTS);
    found
}

fn collect(node: &Json, path: &[String], found: &mut Vec<Complaint>) {
    match node {
        Json::String(text) => {
            let (text, known) = (clip(text, LONGEST_TEXT), found.len());
            found.extend(printed(&text));
            found.extend((found.len() == known).then(|| Complaint { path: path.to_vec(), text }));
        }
        Json::Array(items) => items.iter().take(MOST_COMPLAINTS).for_each(|item| collect(item, path, found)),
        Json::Object(fields) => {
            let own = located(node);
            for (key, inner) in fields {
                let is_wrapper = names::ERROR_WRAPPERS.has(&plain(key));
                let is_nested = inner.is_object() || inner[0].is_object();
                if own.is_some() && !(is_wrapper && is_nested)
                    || !inner.is_array() && names::ERROR_NOISE.has(&plain(key))
                {
                    continue;
                }
                collect(inner, &[path, &if is_wrapper { Vec::new() } else { split(key) }].concat(), found);
            }
            found.extend(
                own.map(|own| Complaint { path: [path, &own].concat(), text: clip(&remarks(node), LONGEST_TEXT) }),
            );
        }
        _ => {}
    }
}

/// The located errors that a service has printed into a text, as JSON or as Python writes them.
fn printed(text: &str) -> impl Iterator<Item = Complaint> {
    static ERROR: LazyLock<Regex> = LazyLock::new(|| {
        let [locators, messages] = [names::ERROR_LOCATORS, names::ERROR_WRAPPERS].map(|it| it.iter().join("|"));
        pattern(&format!(
            r#"['"](?:{locators})['"]: ?[(\[]([^)\]]*)[)\]][^{{}}]*?['"](?:{messages})['"]: ?(?:'([^']*)'|"([^"]*)")"#
        ))
    });
    ERROR.captures_iter(text).map(|it| Complaint {
        path: it[1]
            .split(',')
            .map(|step| step.trim_matches([' ', '\'', '"']).to_owned())
            .filter(|step| !step.is_empty())
            .collect(),
        text: it.get(2).or(it.get(3)).map_or("", |it| it.as_str()).to_owned(),
    })
}

/// The path of the field that an object is about, if it has a message beside that.
fn located(node: &Json) -> Option<Vec<String>> {
    let has_message = entries(node).any(|(key, it)| names::ERROR_WRAPPERS.has(&plain(key)) && it.is_string());
    let parts = || std::iter::once(node).chain(entries(node).map(|(_, inner)| inner)).flat_map(entries);
    let mut locators = parts().filter(|(key, it)| names::ERROR_LOCATORS.has(&plain(key)) && !it.is_object()).peekable();
    if !has_message || locators.peek().is_none() {
        return None;
    }
    let steps = |locator: &Json| match locator {
        Json::Array(steps) => steps.iter().map(unquoted).collect(),
        _ => split(&unquoted(locator)),
    };
    Some(locators.flat_map(|(_, it)| steps(it)).collect())
}

/// `/a/0/b`, `a[0].b` and `$.a.0.b` are one path.
fn split(locator: &str) -> Vec<String> {
    locator.split(['/', '.', '[', ']', '$', '#']).filter(|step| !step.is_empty()).map(str::to_owned).collect()
}

/// All that an object says, but for what it repeats of the request.
fn remarks(node: &Json) -> String {
    let is_said = |key: &str| !names::ERROR_LOCATORS.has(key) && !names::ERROR_ECHOES.has(key);
    let remark = |(_, inner): (&String, &Json)| match inner {
        Json::Object(_) => remarks(inner),
        Json::Array(items) => {
            items.iter().filter(|it| !it.is_object()).map(|it| format!("'{}'", unquoted(it))).join(", ")
        }
        _ => unquoted(inner),
    };
    entries(node).filter(|(key, _)| is_said(&plain(key))).map(remark).join("; ")
}

/// The values that a message or a description sets off: in quotes, in a list after "one of", or in capitals.
pub fn values_named_in(text: &str) -> Vec<String> {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?:^|[^\w])(?:'([^']{1,80})'|"([^"]{1,80})"|`([^`]{1,80})`|[“‘]([^”’]{1,80})[”’])"#)
    });
    static LISTED: LazyLock<Regex> = LazyLock::new(|| {
        let leads = names::CHOICE_LEADS.iter().map(|lead| lead.replace('-', " ")).join("|");
        pattern(&format!(
            r"(?i)(?:(?:{leads})\b[^\w\[(]{{0,3}}[\[(]?|\[)((?:[\w./+-]+(?:\s*[,|]\s*(?:or )?| or ))+[\w/+-]+)"
        ))
    });
    static SERIES: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:[\w-]+, ){2,}[\w-]+"));
    static CAPITALS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b[A-Z][A-Z0-9_-]{1,30}\b"));
    let quoted = QUOTED.captures_iter(text).filter_map(|it| Some(it.iter().skip(1).flatten().next()?.as_str()));
    let listed =
        LISTED.captures_iter(text).filter_map(|it| it.get(1)).flat_map(|it| it.as_str().split([',', '|', ' ']));
    let listed = listed.chain(SERIES.find_iter(text).flat_map(|it| it.as_str().split(", ")));
    let capitals = CAPITALS.find_iter(text).map(|it| it.as_str()).filter(|it| !names::SHOUTED.has(&it.to_lowercase()));
    quoted
        .chain(listed)
        .chain(capitals)
        .filter(|it| !it.is_empty() && *it != "or")
        .unique()
        .map(str::to_owned)
        .collect()
}

impl Complaint {
    /// The slots that it is about: by its path, or else by a value or a name in its text.
    pub fn blamed<'a>(&self, slots: &'a [Slot]) -> Vec<&'a Slot> {
        let path =
            Vec::from_iter(self.path.iter().filter(|step| step.parse::<usize>().is_err()).map(|step| plain(step)));
        // A framework may put a part of the request before the names, and a branch of a union among them.
        let depth = |slot: &Slot| {
            let (names, mut rest) = (slot.names(), path.iter());
            let is_last = names.last().is_some_and(|last| path.contains(&plain(last)));
            let is_whole = names.iter().all(|name| rest.any(|step| *step == plain(name)));
            if is_whole { 2 * names.len() } else { usize::from(is_last) }
        };
        let by_path = slots.iter().filter(|slot| depth(slot) > 0).max_set_by_key(|slot| depth(slot));
        let is_repeated = |slot: &&Slot| {
            let sent = slot.value.as_ref().filter(|it| it.is_string() || it.is_number()).map(unquoted);
            sent.is_some_and(|sent| sent.len() >= 4 && self.text.to_lowercase().contains(&sent.to_lowercase()))
        };
        let said = format!(" {} ", words(&self.text).join(" "));
        let is_named = |slot: &&Slot| {
            let name = slot.name();
            !name.is_empty()
                && [words(&name).join(" "), plain(&name)].iter().any(|it| said.contains(&format!(" {it} ")))
        };
        let quoted = Vec::from_iter(values_named_in(&self.text).iter().filter_map(|it| Some(plain(split(it).last()?))));
        let is_quoted = |slot: &&Slot| quoted.contains(&plain(&slot.name()));
        // Within an object that the path leads to, the text may say which field.
        let within =
            || slots.iter().filter(|slot| by_path.first().is_none_or(|outer| slot.pointer.starts_with(&outer.pointer)));
        let named = within()
            .filter(is_named)
            .sorted_by_key(|slot| (!is_quoted(slot), Reverse(words(&slot.name()).len()), slot.value.is_none()));
        let is_leaf = by_path.first().is_some_and(|it| !it.value.as_ref().is_some_and(Json::is_object));
        let in_text = within().filter(is_repeated).chain(named).filter(|_| !is_leaf);
        in_text.chain(by_path.iter().rev().copied()).unique_by(|slot| &slot.pointer).take(4).collect()
    }

    pub fn says(&self, list: names::Words) -> bool {
        list.occur_in(&self.text)
    }
}

/// Tells refusals apart by what they say, whichever values they repeat.
pub fn fingerprint(status: u16, complaints: &[Complaint], slots: &[Slot]) -> u64 {
    let sent = slots.iter().filter_map(|slot| slot.value.as_ref()?.as_str()).join(" ").to_lowercase();
    let sent = Vec::from_iter(sent.split(|it: char| !it.is_alphanumeric()));
    let gist = |it: &Complaint| {
        let text = it.text.to_lowercase();
        let steady = text
            .split(|it: char| !it.is_alphanumeric())
            .filter(|word| word.chars().all(char::is_alphabetic) && !sent.contains(word));
        (it.path.clone(), String::from_iter(steady))
    };
    hash_of((status, Vec::from_iter(complaints.iter().map(gist))))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_errors_of_common_frameworks_give_their_field_and_its_values() {
        let bodies = [
            json!({"detail": [{"loc": ["body", "pace"], "msg": "Input should be 'walk' or 'trot'", "input": "'x'"}]}),
            json!({"pace": ["Must be one of: walk, trot."]}),
            json!([
                "ValueError",
                "1 error: {'type': 'enum', 'loc': ('body', 'pace'), 'msg': \"Use 'walk' or 'trot'\", 'input': {'a': 'b'}}"
            ]),
            json!({"message": "Invalid", "errors": {"pace": ["allowed values: walk, trot"]}}),
            json!({"type": "about:blank", "errors": {"$.pace": ["expected [walk, trot]"]}}),
            json!({"path": "/rides", "error": "Bad", "errors": [{"field": "pace", "defaultMessage": "one of walk|trot"}]}),
            json!({"errors": [{"source": {"pointer": "/pace"}, "detail": "must be `walk` or `trot`"}]}),
            json!([{"instancePath": "/pace", "message": "must be allowed", "params": {"allowedValues": ["walk", "trot"]}}]),
            json!({"issues": [{"path": ["pace"], "message": "Invalid enum value", "options": ["walk", "trot"]}]}),
            json!({"violations": [{"propertyPath": "pace", "title": "Choose \"walk\" or \"trot\".", "message": "no"}]}),
        ];
        for body in bodies {
            let all = complaints(&body, "");
            let own = all.iter().find(|it| it.path.last().is_some_and(|last| last == "pace"));
            assert_eq!(own.map(|it| values_named_in(&it.text)), Some(vec!["walk".into(), "trot".into()]), "{body}");
        }
    }

    #[test]
    fn only_what_is_set_off_counts_as_a_value() {
        for (text, values) in [
            ("It isn't known, and can't be", &[][..]),
            ("MUST be REPLACE or DELETE", &["REPLACE", "DELETE"]),
            ("Type (e.g. “A”, “PTR”)", &["A", "PTR"]),
        ] {
            assert_eq!(values_named_in(text), values, "{text}");
        }
    }
}
