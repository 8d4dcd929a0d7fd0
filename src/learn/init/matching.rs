//! Which operation of a document each action of a spec is.

use itertools::Itertools;
use reqwest::Method;

use super::api::Api;
use super::spec_actions::{Action, Param};
use crate::api::Effect;
use crate::api::spelling::{plain, singular};
use crate::learn::names::{last_word, words};

/// For each action, its operation: by id, or else by verb and noun if only one fits.
pub fn operations(api: &Api, actions: &[Action]) -> Vec<Option<usize>> {
    let all = 0..api.document.operations.len();
    let by_id =
        |action: &Action| all.clone().find(|it| plain(&api.document.operations[*it].name) == plain(&action.name));
    let named: Vec<_> = actions.iter().map(by_id).collect();
    let by_words = |action: &Action| {
        let fitting = all.clone().filter(|it| !named.contains(&Some(*it)) && fits(api, *it, action));
        fitting.exactly_one().ok()
    };
    named.iter().zip(actions).map(|(named, action)| named.or_else(|| by_words(action))).collect()
}

/// Whether a parameter stands for this noun, by its name or its set's.
pub fn stands_for(param: &Param, noun: &str) -> bool {
    let stem = |name: &str| singular(singular(name).strip_suffix("id").filter(|stem| !stem.is_empty()).unwrap_or(name));
    [&param.name].into_iter().chain(&param.set).any(|name| stem(name) == stem(noun))
}

fn fits(api: &Api, index: usize, action: &Action) -> bool {
    let (operation, role) = api.operation(index);
    let words = words(&action.name);
    let Some((verb, rest)) = words.split_first() else { return false };
    let last = last_word(operation);
    let verbs: &[&str] = match role.effect {
        Effect::Create => &["create", "add", "new", "make", "submit", "place", "register", "insert", "post"],
        Effect::Read if operation.method != Method::GET => &[],
        Effect::Read if role.collection.is_some() => &["list"],
        Effect::Read => &["get", "read", "view", "show", "fetch"],
        Effect::Update if role.is_item => &["update", "edit", "modify", "change", "set", "write"],
        Effect::Update => &[],
        Effect::Delete => &["delete", "remove", "destroy", "drop"],
    };
    let is_verb = !role.is_item && role.effect == Effect::Update && singular(&last) == singular(verb);
    let noun = match role.needs.last() {
        Some(need) if is_verb => api.resources.all[need.resource].noun.clone(),
        None if is_verb => return rest.is_empty(),
        _ => singular(&last),
    };
    let has_noun = match rest {
        [] => action.params.iter().any(|param| stands_for(param, &noun)),
        _ => singular(&rest.concat()) == noun,
    };
    let is_method = operation.method.as_str().eq_ignore_ascii_case(verb) && (role.is_item || verb != "get");
    let is_bare_name = role.effect == Effect::Read && !role.is_item && words.concat() == last;
    has_noun && (is_verb || is_method || verbs.contains(&verb.as_str())) || is_bare_name
}
