//! Which operation of a document each action of a spec is.

use itertools::Itertools;

use super::spec_actions::{Action, Param};
use crate::api::spelling::plain;
use crate::api::{ApiMap, stands_for};

/// For each action, its operation: by id, or else by verb and noun if only one fits.
pub fn operations(api: &ApiMap, actions: &[Action]) -> Vec<Option<usize>> {
    let all = 0..api.document.operations.len();
    let by_id =
        |action: &Action| all.clone().find(|it| plain(&api.document.operations[*it].name) == plain(&action.name));
    let named: Vec<_> = actions.iter().map(by_id).collect();
    let by_words = |action: &Action| {
        let params = Vec::from_iter(action.params.iter().flat_map(Param::names));
        let fitting =
            all.clone().filter(|it| !named.contains(&Some(*it)) && api.is_meant_by(*it, &action.name, &params));
        fitting.exactly_one().ok()
    };
    named.iter().zip(actions).map(|(named, action)| named.or_else(|| by_words(action))).collect()
}

impl Param {
    /// Its own, and its set's.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        [&self.name].into_iter().chain(&self.set).map(String::as_str)
    }

    pub fn stands_for(&self, noun: &str) -> bool {
        self.names().any(|name| stands_for(name, noun))
    }
}
