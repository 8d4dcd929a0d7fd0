//! Short names for actions, from their paths, and the words that sentences use for them.

use reqwest::Method;

use super::plan::{CallKind, Variant};
use crate::api::id_text;
use crate::learn::names::{plural, quoted_field, spoken, with_article, words};
use crate::openapi::Operation;
use crate::trace::Json;

/// What an action is called, and what it does to its subject, which `{}` stands for.
pub struct Wording {
    pub name: String,
    pub phrase: Option<String>,
}

/// `noun` is that of the action's subject.
pub fn wording(operation: &Operation, kind: CallKind, noun: Option<&str>) -> Wording {
    let (tail, method) = (operation.tail(), &operation.method);
    let (last, before) = tail.split_last().map_or(("", String::new()), |(last, before)| (*last, before.join(" ")));
    let verb = match *method {
        Method::GET | Method::HEAD => "get",
        Method::PUT => "set",
        Method::PATCH => "update",
        Method::DELETE => "remove",
        _ if matches!(kind, CallKind::List | CallKind::OtherRead) => "query",
        _ => "add",
    };
    let has_own_verb = kind == CallKind::Verb && operation.ends_with_a_verb();
    let own = |verb: &str, phrase: &str| (format!("{verb} {}", noun.unwrap_or_default()), Some(phrase.to_owned()));
    let (name, phrase) = match (kind, noun) {
        (CallKind::Make, _) if *method == Method::PUT => own("put new", "create {} by PUT"),
        (CallKind::Make, _) => own("create", "create {}"),
        (CallKind::Read, _) => own("get", "read {}"),
        (CallKind::Update, _) if *method == Method::PUT => own("replace", "replace {}"),
        (CallKind::Update, _) => own("update", "update {}"),
        (CallKind::Delete, _) => own("delete", "delete {}"),
        (CallKind::List, _) => (format!("{} {}", operation.listing_verb(), plural(noun.unwrap_or(last))), None),
        // Its body names the subject, and its path only the collection.
        (CallKind::Verb, Some(_)) if has_own_verb && !operation.path.contains('{') => {
            own(last, &format!("{} {{}}", spoken(last)))
        }
        (CallKind::Verb, Some(noun)) if !operation.path.contains('{') => (format!("{last} {noun}"), None),
        (_, Some(noun)) if has_own_verb => {
            (format!("{last} {noun} {before}"), before.is_empty().then(|| spoken(last) + " {}"))
        }
        (CallKind::Verb, Some(noun)) if let Some(verb) = operation.verb_in_id(noun) => {
            own(&verb, &format!("{verb} {{}}"))
        }
        (_, Some(noun)) => (format!("{verb} {noun} {}", tail.join(" ")), None),
        (CallKind::Verb, None) if *operation.name != operation.line() && words(&operation.name).len() <= 3 => {
            (operation.name.to_string(), None)
        }
        (_, None) if has_own_verb => (format!("{last} {before}"), None),
        (_, None) => (format!("{verb} {}", tail[tail.len().saturating_sub(2)..].join(" ")), None),
    };
    Wording { name, phrase }
}

impl Wording {
    /// For an action that differs from others of its operation by one field.
    pub fn varied(self, operation: &Operation, kind: CallKind, noun: &str, variant: &Variant) -> Self {
        let (field, value) = (spoken(&variant.field), id_text(&variant.value));
        let link = field.trim_end_matches(" id");
        let (word, given) = match &variant.value {
            _ if variant.is_copy => (format!("same {field}"), format!("the {field} of the other {}", spoken(noun))),
            _ if variant.kind.is_some() => (link.to_owned(), with_article(link)),
            Json::Null => (format!("no {link}"), format!("no {link}")),
            Json::Bool(is_so) => {
                let word = format!("{}{}", if *is_so { "" } else { "not " }, field.trim_start_matches("is "));
                (word, format!("{} = {is_so}", quoted_field(&variant.field)))
            }
            _ if variant.role.is_status => (value.clone(), format!("the {field} {value}")),
            _ => (format!("{field} {value}"), format!("the {field} {value}")),
        };
        let with = self.phrase.map(|phrase| format!("{phrase} with {given}"));
        let is_word = variant.value.is_string() && variant.kind.is_none();
        let (name, phrase) = match kind {
            CallKind::Make if variant.value.is_boolean() || variant.role.is_status => {
                (format!("create {word} {noun}"), with)
            }
            CallKind::Make => (format!("create {noun} with {word}"), with),
            CallKind::Verb if is_word && (operation.sets_a_status() || variant.field.contains('.')) => {
                (format!("set {noun} {value}"), Some(format!("set {{}} to {value}")))
            }
            CallKind::Update if operation.method != Method::PUT => {
                (format!("set {noun} {word}"), Some(format!("give {{}} {given}")))
            }
            _ => (format!("{} {word}", self.name), with),
        };
        Self { name, phrase }
    }
}
