//! Short names for actions, from their paths, and the words that sentences use for them.

use itertools::Itertools;
use reqwest::Method;

use super::plan::{CallKind, Variant};
use crate::api::{id_text, names};
use crate::learn::names::{pascal, plural, quoted_field, spoken, with_article, words};

use crate::api::field_roles::is_status;
use crate::api::spelling::{plain, singular};
use crate::openapi::Operation;
use crate::trace::Json;

const IRREGULAR: [(&str, &str); 22] = [
    ("pay", "paid"),
    ("buy", "bought"),
    ("sell", "sold"),
    ("send", "sent"),
    ("resend", "resent"),
    ("hold", "held"),
    ("run", "run"),
    ("rerun", "rerun"),
    ("read", "read"),
    ("set", "set"),
    ("reset", "reset"),
    ("split", "split"),
    ("hide", "hidden"),
    ("take", "taken"),
    ("withdraw", "withdrawn"),
    ("freeze", "frozen"),
    ("unfreeze", "unfrozen"),
    ("lend", "lent"),
    ("leave", "left"),
    ("begin", "begun"),
    ("build", "built"),
    ("undo", "undone"),
];
const DOUBLING: &str = "ship stop pin unpin cancel submit resubmit commit drop skip flag unflag star unstar tag ban \
    unban plan transfer refer admit label";
const EDITS: [&str; 6] = ["edit", "set", "add", "update", "create", "change"];
const NOUN_ENDINGS: [&str; 5] = ["sion", "tion", "ment", "ance", "ship"];

/// `closed` for `close`.
fn participle(verb: &str) -> String {
    let is_consonant = |stem: &&str| !stem.ends_with(['a', 'e', 'o', 'u']);
    match IRREGULAR.iter().find(|(own, _)| *own == verb) {
        Some((_, participle)) => (*participle).to_owned(),
        None if DOUBLING.split_whitespace().contains(verb) => format!("{verb}{}ed", &verb[verb.len() - 1..]),
        None if let Some(stem) = verb.strip_suffix('y').filter(is_consonant) => format!("{stem}ied"),
        None => format!("{}ed", verb.strip_suffix('e').unwrap_or(verb)),
    }
}

/// The segments after a path's last parameter, or after the one before if it ends with one.
pub fn tail(operation: &Operation) -> Vec<&str> {
    let segments =
        Vec::from_iter(operation.path.split('/').filter(|it| !it.is_empty()).map(|it| it.trim_end_matches(".json")));
    let end = segments.iter().rposition(|it| !it.contains('{')).map_or(0, |last| last + 1);
    segments[segments[..end].iter().rposition(|it| it.contains('{')).map_or(0, |last| last + 1)..end].to_vec()
}

/// The verb of an id such as `suspendGardener`, where the path has only a noun for it.
fn verb_in_id(operation: &Operation, noun: &str) -> Option<String> {
    // FastAPI's ids end with the path and the method.
    let (mut id, ending) = (words(&operation.name), words(&format!("{} {}", operation.path, operation.method)));
    id.truncate(id.len() - if id.ends_with(&ending) { ending.len() } else { 0 });
    let (verb, rest) = id.split_first()?;
    let is_telling = !EDITS.contains(&verb.as_str()) && !names::METHOD_VERBS.has(verb);
    (is_telling && rest.concat() == plain(noun)).then(|| verb.clone())
}

/// An action's name, and what it does to its subject, whose noun is `noun`.
pub fn name(
    operation: &Operation,
    call_kind: CallKind,
    noun: Option<&str>,
    variant: Option<&Variant>,
) -> (String, Option<String>) {
    let (tail, method) = (tail(operation), &operation.method);
    let (last, before) = tail.split_last().map_or(("", String::new()), |(last, before)| (*last, before.join(" ")));
    let verb = match *method {
        Method::GET | Method::HEAD => "get",
        Method::PUT => "set",
        Method::PATCH => "update",
        Method::DELETE => "remove",
        _ if matches!(call_kind, CallKind::List | CallKind::OtherRead) => "query",
        _ => "add",
    };
    let is_verb = |word: &String| {
        singular(word) == *word
            && !names::STATUS_PATHS.has(word)
            && !NOUN_ENDINGS.iter().any(|it| word.ends_with(it) && word.len() > it.len() + 3)
    };
    let spelt = words(last);
    // An id such as `editDeadline` says that the last word is what is changed. Django ends each with its method's word.
    let is_edit = *operation.name != operation.line()
        && words(&operation.name).iter().dropping_back(1).any(|it| EDITS.contains(&&**it) && !spelt.contains(it));
    let is_call_kind = call_kind == CallKind::Verb
        && !is_edit
        && *method != Method::DELETE
        && !spelt.is_empty()
        && spelt.iter().all(is_verb);
    let own =
        |verb: &str, participle: &str| (format!("{verb} {}", noun.unwrap_or_default()), Some(participle.to_owned()));
    let (name, done) = match (call_kind, noun) {
        (CallKind::Make, _) if *method == Method::PUT => own("put new", "created by PUT"),
        (CallKind::Make, _) => own("create", "created"),
        (CallKind::Read, _) => own("get", "read"),
        (CallKind::Update, _) if *method == Method::PUT => own("replace", "replaced"),
        (CallKind::Update, _) => own("update", "updated"),
        (CallKind::Delete, _) => own("delete", "deleted"),
        (CallKind::List, _) => {
            let is_search = ["search", "query", "filter"].contains(&last);
            (format!("{} {}", if is_search { last } else { "list" }, plural(noun.unwrap_or(last))), None)
        }
        (_, Some(noun)) if is_call_kind => {
            let done = [participle(&spelt[0])].into_iter().chain(spelt[1..].iter().cloned()).join(" ");
            (format!("{last} {noun} {before}"), before.is_empty().then_some(done))
        }
        (CallKind::Verb, Some(noun)) if let Some(verb) = verb_in_id(operation, noun) => own(&verb, &participle(&verb)),
        (_, Some(noun)) => (format!("{verb} {noun} {}", tail.join(" ")), None),
        (CallKind::Verb, None) if *operation.name != operation.line() && words(&operation.name).len() <= 3 => {
            (operation.name.to_string(), None)
        }
        (_, None) if is_call_kind => (format!("{last} {before}"), None),
        (_, None) => (format!("{verb} {}", tail[tail.len().saturating_sub(2)..].join(" ")), None),
    };
    let is_about_status = names::STATUS_PATHS.has(&singular(last));
    let (name, done) = match variant {
        Some(Variant { value: Json::String(word), kind: None, .. })
            if call_kind == CallKind::Verb && is_about_status =>
        {
            (format!("set {} {word}", noun.unwrap_or_default()), Some(format!("set to {word}")))
        }
        Some(variant) => varied((name, done), call_kind, noun.unwrap_or_default(), variant),
        None => (name, done),
    };
    (pascal(&name, "Call"), done)
}

fn varied(
    (name, done): (String, Option<String>),
    call_kind: CallKind,
    noun: &str,
    variant: &Variant,
) -> (String, Option<String>) {
    let field = spoken(&variant.field);
    let (word, phrase) = match &variant.value {
        _ if variant.kind.is_some() => {
            let field = field.trim_end_matches(" id");
            (field.to_owned(), format!("given {}", with_article(field)))
        }
        Json::Null => {
            let field = field.trim_end_matches(" id");
            (format!("no {field}"), format!("given no {field}"))
        }
        Json::Bool(is_so) => {
            let word = format!("{}{}", if *is_so { "" } else { "not " }, field.trim_start_matches("is "));
            (word, format!("given {} = {is_so}", quoted_field(&variant.field)))
        }
        value if is_status(&variant.field) => {
            let word = value.as_str().unwrap_or_default();
            (word.to_owned(), format!("set to {word}"))
        }
        value => {
            let word = id_text(value);
            (format!("{field} {word}"), format!("given the {field} {word}"))
        }
    };
    match call_kind {
        CallKind::Make if !variant.value.is_boolean() && !is_status(&variant.field) => {
            (format!("create {noun} with {word}"), Some(format!("created and {phrase}")))
        }
        CallKind::Make => (format!("create {word} {noun}"), Some(format!("created and {phrase}"))),
        CallKind::Update if name.starts_with("update") => (format!("set {noun} {word}"), Some(phrase)),
        _ => (format!("{name} {word}"), done.map(|done| format!("{done} and {phrase}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::participle;

    #[test]
    fn verbs_get_their_participles() {
        let verbs = ["close", "start", "reopen", "pay", "ship", "cancel", "retry", "deploy", "deliver", "withdraw"];
        let expected = "closed started reopened paid shipped cancelled retried deployed delivered withdrawn";
        assert_eq!(verbs.map(participle).join(" "), expected);
    }
}
