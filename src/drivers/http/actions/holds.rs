//! The config's actions that are never sent, and why.

use std::collections::HashMap;
use std::sync::Arc;

use crate::api::{ApiMap, Hold};
use crate::config::{Action, Config};

/// The user knows each by its operation's name, which frees it, or else by its own.
pub fn action_holds(config: &Config, api: Option<&ApiMap>) -> HashMap<Arc<str>, (Hold, String)> {
    let hold = |name: &str, action: &Action| {
        if let Some(id) = action.held_back.as_ref().filter(|id| !config.target.allows(id)) {
            return Some((Hold::Unaimed, id.clone()));
        }
        let api = api?;
        let left_out = action.requests().filter_map(|request| api.left_out_in(request));
        if left_out.into_iter().any(|operation| config.own_writes_only || api.document.is_excluded(operation)) {
            return Some((Hold::Filtered, name.to_owned()));
        }
        if !config.confines_actions() {
            return None;
        }
        let mut writes = action.requests().filter(|request| !request.method.is_safe());
        writes.find_map(|request| {
            let Some(index) = api.meant_by(request).and_then(|it| api.place(&it.name)) else {
                return Some((Hold::Unaimed, name.to_owned()));
            };
            // Only an action's first request can be checked before anything is sent.
            let is_unchecked = !std::ptr::eq(request, &action.request) && api.is_confined(index);
            let hold = api.hold(index).cloned().or(is_unchecked.then_some(Hold::Unaimed))?;
            Some((hold, api.operation(index).0.name.to_string()))
        })
    };
    config.actions.iter().filter_map(|(name, action)| Some((name.clone(), hold(name, action)?))).collect()
}
