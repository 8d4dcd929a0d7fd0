//! The verb that an operation goes by, and whether an action's name means it.

use itertools::Itertools;
use reqwest::Method;

use super::map::ApiMap;
use super::names;
use super::resources::Effect;
use super::spelling::{plain, singular, words};
use crate::openapi::Operation;

impl Operation {
    /// The segments after its path's last parameter, or after the one before if it ends with one.
    pub fn tail(&self) -> Vec<&str> {
        let segments = self.path.split('/').filter(|it| !it.is_empty()).map(|it| it.trim_end_matches(".json"));
        let segments = segments.rev().skip_while(|it| it.contains('{')).take_while(|it| !it.contains('{'));
        let mut tail = Vec::from_iter(segments);
        tail.reverse();
        tail
    }

    /// Whether its path ends with what it does, as `/tickets/{id}/close` does, and not with what it changes.
    pub fn ends_with_a_verb(&self) -> bool {
        let spelt = words(self.tail().pop().unwrap_or_default());
        let is_noun = |word: &str| names::NOUN_ENDINGS.iter().any(|it| word.ends_with(it) && word.len() > it.len() + 3);
        let is_verb = |word: &String| singular(word) == *word && !names::STATUS_PATHS.has(word) && !is_noun(word);
        // An id such as `editDeadline` says that the last word is what is changed. Django ends each with its method's word.
        let is_edit = *self.name != self.line()
            && words(&self.name).iter().dropping_back(1).any(|it| names::EDITS.has(it) && !spelt.contains(it));
        !is_edit && self.method != Method::DELETE && !spelt.is_empty() && spelt.iter().all(is_verb)
    }

    /// Whether it takes the next status in its body.
    pub fn sets_a_status(&self) -> bool {
        self.tail().pop().is_some_and(|last| names::STATUS_PATHS.has(&singular(last)))
    }

    /// `search` for `POST /notes/search`, and `list` where its path has no such verb.
    pub fn listing_verb(&self) -> &str {
        self.tail().pop().filter(|last| names::LISTING.has(last)).unwrap_or("list")
    }

    /// The verb of an id such as `suspendGardener`, where the path has only a noun for it.
    pub fn verb_in_id(&self, noun: &str) -> Option<String> {
        // FastAPI's ids end with the path and the method.
        let (id, ending) = (words(&self.name), words(&format!("{} {}", self.path, self.method)));
        let (verb, rest) = id.strip_suffix(&ending[..]).unwrap_or(&id).split_first()?;
        let is_telling = !names::EDITS.has(verb) && !names::METHOD_VERBS.has(verb);
        (is_telling && rest.concat() == plain(noun)).then(|| verb.clone())
    }
}

impl ApiMap {
    /// Whether an action of a spec has an operation's verb and noun. `params` are the names of its parameters and their sets.
    pub fn is_meant_by(&self, index: usize, action: &str, params: &[&str]) -> bool {
        let ((operation, role), words) = (self.operation(index), words(action));
        let Some((verb, rest)) = words.split_first() else { return false };
        let (last, is_get) = (operation.last_word(), operation.method == Method::GET);
        let is_usual_verb = match role.effect {
            Effect::Create => names::MAKING.has(verb) || names::SUBMITTING.has(verb),
            Effect::Read if role.collection.is_some() => is_get && verb == "list",
            Effect::Read => is_get && names::READING.has(verb),
            Effect::Update => role.is_item && names::UPDATING.has(verb),
            Effect::Delete => names::REMOVING.has(verb),
        };
        let is_own_verb = !role.is_item && role.effect == Effect::Update && singular(&last) == singular(verb);
        let noun = match role.needs.last() {
            Some(need) if is_own_verb => self.resources.all[need.resource].noun.clone(),
            None if is_own_verb => return rest.is_empty(),
            _ => singular(&last),
        };
        let has_noun = match rest {
            [] => params.iter().any(|param| stands_for(param, &noun)),
            _ => singular(&rest.concat()) == noun,
        };
        let is_method = operation.method.as_str().eq_ignore_ascii_case(verb) && (role.is_item || verb != "get");
        let is_bare_name = role.effect == Effect::Read && !role.is_item && words.concat() == last;
        has_noun && (is_own_verb || is_method || is_usual_verb) || is_bare_name
    }
}

/// Whether two names are for one entity, as `agent_id` and `Agents` are.
pub fn stands_for(name: &str, noun: &str) -> bool {
    let stem = |name: &str| singular(singular(name).strip_suffix("id").filter(|stem| !stem.is_empty()).unwrap_or(name));
    stem(name) == stem(noun)
}
