//! What a response says of who is calling.

use std::collections::BTreeSet;

use super::entities::id_text;
use super::names;
use super::spelling::plain;
use super::verbs::stands_for;
use crate::trace::{Fields, Json};

#[derive(Default)]
pub struct Caller {
    pub id: Option<String>,
    pub is_admin: bool,
    pub permissions: Option<BTreeSet<String>>,
}

impl Caller {
    /// `topic` is the last word of the path that answered with these fields.
    pub fn shown_by(topic: &str, fields: &Fields) -> Self {
        let named = |wanted: &str| fields.iter().find(|(name, _)| plain(name) == wanted).map(|(_, value)| value);
        if !names::OWN_PROFILES.has(topic) {
            return Self { id: named("userid").map(id_text), ..Self::default() };
        }
        let permissions = names::PERMISSIONS.iter().find_map(named).and_then(Json::as_array);
        Self {
            id: named("userid").or(named("id")).map(id_text),
            is_admin: named("role").is_some_and(|it| it == "admin") || named("isadmin").is_some_and(|it| it == true),
            permissions: permissions.map(|list| list.iter().filter_map(Json::as_str).map(str::to_owned).collect()),
        }
    }
}

/// Whether a spec's parameter, or its set, says who acts.
pub fn names_the_caller(name: &str) -> bool {
    names::CALLERS.iter().any(|noun| stands_for(name, noun))
}
