//! Gives back to a service the versions that it handed out: an ETag in `If-Match`, or a revision in a field.

use super::inventory::Entity;
use super::origins::{Origin, Origins};
use crate::api::field_roles::FieldRoles;
use crate::api::names;
use crate::api::spelling::{plain, words};
use crate::openapi::{Operation, Param};
use crate::trace::{Fields, Input, Json, fresh};

/// The argument of a step that gives a version back: `current`, or `stale` for the oldest ETag that it knows.
pub const VERSION: &str = "@version";
pub const CURRENT: &str = "current";
pub const STALE: &str = "stale";

pub fn is_if_match(name: &str) -> bool {
    name.eq_ignore_ascii_case("if-match")
}

impl Operation {
    pub fn if_match(&self) -> Option<&Param> {
        self.params.iter().find(|param| is_if_match(&param.name))
    }
}

impl Input {
    pub fn if_match(&self) -> Option<&Json> {
        self.headers.iter().find(|(name, _)| is_if_match(name)).map(|(_, value)| value)
    }

    /// A repeated key would get the answer of the request that had it first, in this trace or an earlier one.
    pub fn renew_idempotency_keys(&mut self, salt: impl Fn() -> u64) {
        let fields =
            self.headers.iter_mut().chain(&mut self.query).chain(self.body.as_object_mut().into_iter().flatten());
        for (_, key) in
            fields.filter(|(name, _)| self.invalid.is_none() && name.len() > 10 && names::ONCE.has(&plain(name)))
        {
            *key = fresh(key, salt()).unwrap_or(key.clone());
        }
    }

    /// Whether it has a place for a version.
    pub fn has_echo(&self, roles: &FieldRoles) -> bool {
        let mut names = self.query.keys().chain(self.body.as_object().into_iter().flat_map(Fields::keys));
        self.invalid.is_none() && (self.if_match().is_some() || names.any(|name| roles.of(name).is_revision))
    }

    pub fn echo(&mut self, entity: &Entity, is_stale: bool, roles: &FieldRoles) -> Origins {
        let mut origins = Origins::default();
        let history = &entity.history;
        let revision = history.shown.iter().find(|(name, _)| roles.of(name).is_revision).map(|(_, value)| value);
        // A service with no ETag header may take its revision in `If-Match`.
        let quoted = revision.map(|value| format!("\"{}\"", super::ids::id_text(value)));
        let etag = if is_stale { history.first_etag.clone() } else { history.etag.clone().or(quoted) };
        if let Some((slot, etag)) = self.headers.iter_mut().find(|(name, _)| is_if_match(name)).zip(etag) {
            *slot.1 = etag.into();
            origins.set(&["header", slot.0], Origin::Version);
        }
        let query = self.query.iter_mut().map(|field| ("query", field));
        let body = self.body.as_object_mut().into_iter().flatten().map(|field| ("body", field));
        for (part, (name, slot)) in query.chain(body).filter(|(_, (name, _))| roles.of(name).is_revision) {
            // `expected_version` asks for what a read calls `version`.
            let is_alike = |shown: &&Json| shown.is_string() == slot.is_string() && !shown.is_null();
            let namesake = || history.shown.iter().find(|(own, _)| words(own).last() == words(name).last());
            if let Some(shown) = history.shown.get(name).or_else(|| Some(namesake()?.1)).filter(is_alike) {
                *slot = shown.clone();
                origins.set(&[part, name], Origin::Version);
            }
        }
        origins
    }
}
