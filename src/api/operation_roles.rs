//! What an operation is for, besides what it does to entities.

use reqwest::Method;

use super::names;
use super::spelling::{plain, singular, words};
use crate::openapi::Operation;
use crate::trace::ActionRole;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Purposes {
    /// It may need other credentials than its actor's, and as a write may end those.
    pub authenticates: bool,
    /// Unless it makes one, it may end an actor's credentials.
    pub is_about_accounts: bool,
    pub ends_session: bool,
    /// It is a test hook that empties the service.
    pub wipes: bool,
    /// It pulls the ground from under a trace: a wipe, a logout, or a move after which an old path redirects.
    pub is_disruptive: bool,
}

impl Purposes {
    pub(super) fn guess(operation: &Operation) -> Self {
        let (path, last) = (&operation.path, operation.last_word());
        let segments = Vec::from_iter(path.split('/').filter(|segment| !segment.starts_with('{')));
        let has = |list: names::Words| segments.iter().any(|it| list.occur_in(it) || list.has(&singular(it)));
        let does = |verbs: names::Words| !operation.method.is_safe() && verbs.has(&last);
        let (has_params, end) = (path.contains('{'), path.trim_end_matches(".json").trim_end_matches('/'));
        let end = plain(end.rsplit('/').next().unwrap_or_default());
        let wipes = !has_params && does(names::WIPES);
        Self {
            authenticates: has(names::AUTHENTICATING),
            is_about_accounts: has(names::ACCOUNTS),
            ends_session: operation.method == Method::DELETE && !has_params && names::SESSIONS.has(&end)
                || names::LOGOUTS.iter().any(|word| end.contains(word)),
            wipes,
            is_disruptive: wipes || does(if has_params { names::MOVES } else { names::QUITS }),
        }
    }
}

impl Operation {
    /// The path's last segment that is no parameter, in lower case.
    pub(super) fn last_word(&self) -> String {
        let last = self.path.rsplit('/').find(|segment| !segment.is_empty() && !segment.ends_with('}'));
        words(last.and_then(|segment| segment.rsplit('}').next()).unwrap_or_default()).concat()
    }
}

/// Whether a path is one that only says that a service is up, or what it is.
pub fn is_probe_path(path: &str) -> bool {
    let mut segments = path.split('/').filter(|segment| !segment.is_empty());
    let last = segments.next_back().unwrap_or("health").replace(|c: char| !c.is_alphanumeric(), "").to_lowercase();
    // `/jobs/7/status` is about a job.
    let is_prefix = |segment: &str| {
        !segment.contains('{')
            && (segment.len() <= 3 && segment.starts_with('v') || !segment.contains(|c: char| c.is_ascii_digit()))
    };
    names::PROBES.has(&last) && segments.all(is_prefix)
}

pub fn role_of(method: &str, path: &str) -> ActionRole {
    match method.parse::<Method>() {
        Ok(method) if method.is_safe() && is_probe_path(path) => ActionRole::HealthCheck,
        Ok(method) if method.is_safe() => ActionRole::Read,
        _ => ActionRole::Write,
    }
}

#[cfg(test)]
mod tests {
    use super::role_of;
    use crate::trace::ActionRole::{HealthCheck, Read, Write};

    #[test]
    fn a_health_check_is_a_read_that_is_about_no_entity() {
        let lines = [("GET", "/api/v1/health"), ("GET", "/jobs/{id}/status"), ("GET", "/jobs"), ("POST", "/status")];
        assert_eq!(lines.map(|(method, path)| role_of(method, path)), [HealthCheck, Read, Read, Write]);
    }
}
