//! Turns a difference into a failure, with the two responses as its evidence.

use std::sync::Arc;

use base::text::clip;

use super::diff::{Aspect, Difference};
use super::script::Seen;
use crate::api::id_of;
use crate::laws::exhibit;
use crate::openapi::pointer_name;
use crate::secrets::mask;
use crate::trace::{Change, Exhibit, Failure, Json, Kind, Severity};

/// `has_control` if other instances of the old version have agreed with the first.
pub fn failure(difference: &Difference, [old, new]: [&Seen; 2], has_control: bool) -> Failure {
    let Difference { aspect, place, pointers } = difference;
    let exhibits = [("the old version", old, &pointers[0]), ("the new version", new, &pointers[1])];
    let exhibits = exhibits.map(|(caption, seen, pointer)| evidence(caption, seen, *aspect, pointer));
    let ([was, is], subject) = (exhibits.each_ref().map(|it| clip(&it.marked, 80)), subject(place));
    let (word, message) = match aspect {
        Aspect::Status => ("status", format!("the old version gives {was}, and the new one {is}")),
        Aspect::Members => ("members", format!("{subject} has different members: it was {was}, and is now {is}")),
        Aspect::Order | Aspect::ValueOrder => {
            ("order", format!("{subject} is in a different order: it was {was}, and is now {is}"))
        }
        Aspect::Removed => ("removed", format!("{subject} is missing from the new version's response")),
        Aspect::Type => ("type", format!("{subject} was {was}, and is now {is}")),
        Aspect::Value => ("value", format!("{subject} was {was}, and is now {is}")),
        Aspect::Added => ("added", format!("{subject} is new")),
    };
    let is_refusal = *aspect != Aspect::Status && !old.has_succeeded;
    let severity = match aspect {
        Aspect::Added => Severity::Info,
        Aspect::ValueOrder if !has_control => Severity::Medium,
        _ if is_refusal => Severity::Medium,
        _ => Severity::Critical,
    };
    let is_in_a_field = *aspect >= Aspect::ValueOrder || is_refusal;
    let field = place.rsplit('/').find(|step| *step != "*").filter(|_| is_in_a_field);
    let within = if is_refusal { " of a refusal" } else { "" };
    let change = Change { exhibits, outcome: new.outcome, field: field.map(|name| format!("{word} {name}{within}")) };
    let failure = Failure::doubtful(Kind::BehaviourChange, format!("{word} {place}{within}"), message);
    Failure { severity, change: Some(Arc::new(change)), ..failure }
}

/// `/body/items/*/name` is `items[].name`.
fn subject(place: &str) -> String {
    let steps = Vec::from_iter(place.split('/').skip(1).map(pointer_name));
    match &steps[..] {
        [part, name] if part == "header" => format!("the header `{name}`"),
        [_, inner @ ..] if !inner.is_empty() => format!("`{}`", inner.join(".").replace(".*", "[]").replace('*', "[]")),
        _ => "the body".to_owned(),
    }
}

fn evidence(caption: &str, seen: &Seen, aspect: Aspect, pointer: &str) -> Exhibit {
    const MARK: &str = "\u{0}";
    let (mut shown, response) = (seen.shown(), seen.exchange.transcript().response);
    if aspect == Aspect::Status {
        return exhibit(caption, &seen.exchange, ["", &seen.status(), &format!(" {}", response.trim())]);
    }
    let name = pointer_name(pointer.rsplit('/').next().unwrap_or_default());
    let Some(value) = shown.pointer_mut(pointer).map(|it| std::mem::replace(it, MARK.into())) else {
        return exhibit(caption, &seen.exchange, ["", &format!("no `{name}`"), &format!(" in {}", response.trim())]);
    };
    let part = shown[if pointer.starts_with("/header") { "header" } else { "body" }].to_string();
    let (before, after) = part.split_once(&Json::from(MARK).to_string()).unwrap_or_default();
    // A secret is known by the name of its field.
    let label = format!("{}:", Json::from(name));
    let pair = mask(&format!("{label}{}", in_brief(&value)));
    exhibit(caption, &seen.exchange, [before, pair.strip_prefix(&label).unwrap_or(&pair), after])
}

/// A list of entities by their ids alone, which is what tells it from another.
fn in_brief(value: &Json) -> String {
    let ids = value
        .as_array()
        .filter(|it| !it.is_empty())
        .and_then(|items| items.iter().map(|it| id_of(it.as_object()?).cloned()).collect::<Option<Json>>());
    ids.map_or_else(|| value.to_string(), |ids| format!("ids {ids}"))
}
