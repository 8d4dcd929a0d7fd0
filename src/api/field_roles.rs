//! What each field is for. A role is guessed once from the name, and better evidence corrects it.

use std::sync::{PoisonError, RwLock};

use foldhash::HashMap;

use super::evidence::Evidence;
use super::names;
use super::spelling::{plain, singular, words};
use super::values::{is_blank, is_zero};
use crate::config::SignatureSettings;
use crate::secrets::is_secret_field;
use crate::trace::{Fields, Input, Json};

/// A response may use ids as the names of its fields.
const MOST_GUESSES: usize = 10_000;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FieldRole {
    pub is_id: bool,
    /// A new entity is told apart by it.
    pub is_identifying: bool,
    /// It refers to an entity, even if no resource has its name.
    pub is_referring: bool,
    pub names_a_user: bool,
    pub is_password: bool,
    pub is_status: bool,
    pub is_revision: bool,
    /// The service keeps it up itself, or hides it, even where a client may send it.
    pub is_bookkeeping: bool,
    /// It changes by itself, or only names something, and so is no part of a state.
    pub is_volatile: bool,
    /// It holds an id or a time, of which only counts whether it is set.
    pub is_opaque: bool,
    /// To move one entity renumbers the others.
    pub is_position: bool,
    /// It may be the most that an entity holds of others.
    pub is_limit: bool,
    pub is_sharing: bool,
    /// When it is set, its entity counts as deleted.
    pub marks_deleted: bool,
    /// When it is false, its entity counts as deleted.
    pub marks_alive: bool,
    /// A list may leave out an entity that has it set.
    pub is_hiding: bool,
    /// A write that sets it may take its entity out of sight.
    pub may_hide: bool,
    /// A service may rightly change other fields along with it.
    pub is_switch: bool,
    pub is_dry_run: bool,
    /// Beside it, a total is money.
    pub is_amount: bool,
    /// A filter by it may mean "at least".
    pub is_scale: bool,
    /// Its name says nothing of what it holds.
    pub is_filler: bool,
    /// It tells how things once were.
    pub is_historic: bool,
    /// A refused write may change it.
    pub counts_attempts: bool,
    /// A read may set it.
    pub is_receipt: bool,
    /// It names the other end of a move, a copy or a link, which may lie anywhere.
    pub is_relative: bool,
    /// It holds the ids of some entities, or that of one.
    pub holds_ids: bool,
    /// It is just text. The lower, the likelier.
    pub text_rank: Option<usize>,
}

impl FieldRole {
    pub(super) fn guess(name: &str) -> Self {
        let (all, plain) = (words(name), plain(name));
        let has = |list: names::Words| all.iter().any(|word| list.has(word) || list.has(&singular(word)));
        let ends_with = |list: names::Words| all.last().is_some_and(|word| list.has(word));
        let user = names::USER_KEYS.iter().find_map(|key| plain.strip_suffix(key)).filter(|stem| !stem.is_empty());
        Self {
            is_id: ends_with(names::IDS),
            is_identifying: is_identifying(name),
            is_referring: has(names::REFERRING),
            names_a_user: names::USERS.has(user.unwrap_or(&plain)),
            is_password: plain.contains("password"),
            is_status: ends_with(names::STATUSES),
            is_revision: ends_with(names::REVISIONS),
            is_bookkeeping: has(names::BOOKKEEPING) || ends_with(names::REVISIONS) || is_secret_field(name),
            is_volatile: all.iter().any(|word| names::VOLATILE.has(word)),
            is_opaque: ends_with(names::OPAQUE),
            is_position: has(names::PLACES),
            is_limit: has(names::LIMITS),
            is_sharing: has(names::SHARING),
            marks_deleted: has(names::GONE),
            marks_alive: has(names::LIVE),
            is_hiding: has(names::GONE) || has(names::UNLISTED),
            may_hide: has(names::HIDING),
            is_switch: has(names::SWITCHES),
            is_dry_run: has(names::DRY_RUNS),
            is_amount: names::AMOUNTS.has(name),
            is_scale: names::SCALES.has(&plain),
            is_filler: names::FILLERS.has(name),
            is_historic: has(names::HISTORIC),
            counts_attempts: has(names::ATTEMPTS),
            is_receipt: has(names::RECEIPTS),
            is_relative: has(names::RELATIVES),
            holds_ids: all.last().is_some_and(|word| names::IDS.has(&singular(word))),
            text_rank: names::TEXTS.iter().position(|text| text == name),
        }
    }

    /// Whether it is a status or a flag, when it holds this value: what a verb changes.
    pub fn is_standing(self, value: &Json) -> bool {
        !self.is_bookkeeping && (value.is_boolean() || value.is_string() && self.is_status)
    }
}

pub(super) fn is_identifying(name: &str) -> bool {
    let name = singular(name);
    names::IDENTIFYING.iter().any(|ending| name.ends_with(ending))
}

/// Changes a role to what some evidence says.
pub type Correction = fn(&mut FieldRole);

/// By name, with the corrections in the order of their evidence. All workers share it.
#[derive(Debug, Default)]
pub struct FieldRoles(RwLock<HashMap<Box<str>, Known>>);

#[derive(Debug)]
struct Known {
    role: FieldRole,
    corrections: Vec<(Evidence, Correction)>,
}

impl FieldRoles {
    pub fn new(settings: &SignatureSettings) -> Self {
        let roles = Self::default();
        settings.include.iter().for_each(|name| roles.learn(name, Evidence::Config, |it| it.is_volatile = false));
        settings.ignore.iter().for_each(|name| roles.learn(name, Evidence::Config, |it| it.is_volatile = true));
        roles
    }

    pub fn of(&self, name: &str) -> FieldRole {
        if let Some(known) = self.0.read().unwrap_or_else(PoisonError::into_inner).get(name) {
            return known.role;
        }
        let mut all = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if all.len() >= MOST_GUESSES {
            all.retain(|_, known| !known.corrections.is_empty());
        }
        all.entry(name.into()).or_insert_with(|| Known { role: FieldRole::guess(name), corrections: Vec::new() }).role
    }

    pub fn learn(&self, name: &str, from: Evidence, correction: Correction) {
        let mut all = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let mut corrections = all.remove(name).map(|known| known.corrections).unwrap_or_default();
        corrections.insert(corrections.partition_point(|(other, _)| *other <= from), (from, correction));
        let mut role = FieldRole::guess(name);
        corrections.iter().for_each(|(_, correct)| correct(&mut role));
        all.insert(name.into(), Known { role, corrections });
    }

    /// The fields that say where an entity is in its life. Many flags are settings, and only a few are that.
    pub fn status_of<'a>(&self, fields: &'a Fields) -> Vec<(&'a String, &'a Json)> {
        let has_few_flags = fields.values().filter(|value| value.is_boolean()).count() <= 3;
        let counts = |(name, value): &(&String, &Json)| {
            let role = self.of(name);
            role.is_standing(value) && (has_few_flags || role.is_status || role.marks_deleted)
        };
        fields.iter().filter(counts).collect()
    }

    pub fn is_marked_deleted(&self, fields: &Fields) -> bool {
        fields.iter().any(|(name, value)| match (self.of(name), value) {
            (role, Json::Bool(false)) => role.marks_alive,
            (role, Json::String(text)) if role.is_status => names::GONE.occur_in(text),
            (role, _) => role.marks_deleted && !is_zero(value),
        })
    }

    /// Whether a request asks only what would happen.
    pub fn is_dry_run(&self, input: &Input) -> bool {
        let mut options = input.query.iter().chain(&input.headers).chain(input.body.as_object().into_iter().flatten());
        options.any(|(name, value)| self.of(name).is_dry_run && !is_blank(value))
    }

    /// A body without the fields that change by themselves.
    pub fn steady_part(&self, body: &Json) -> Json {
        match body {
            Json::Object(fields) => {
                let steady = fields.iter().filter(|(name, _)| !self.of(name).is_volatile && !self.of(name).is_revision);
                steady.map(|(name, value)| (name.clone(), self.steady_part(value))).collect()
            }
            Json::Array(items) => items.iter().map(|item| self.steady_part(item)).collect(),
            _ => body.clone(),
        }
    }
}

/// As `assignee` and `assignees`, or `start_date` and `end_date`.
pub fn are_akin(one: &str, other: &str) -> bool {
    let other = Vec::from_iter(words(other).iter().map(|word| singular(word)));
    words(one).iter().any(|word| other.contains(&singular(word)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn names_suggest_statuses_marks_and_bookkeeping() {
        let (roles, fields) = (FieldRoles::default(), |value: &Json| value.as_object().unwrap().clone());
        let entity = fields(&json!({"state": "open", "title": "open", "pinned": true, "updated_at": "now"}));
        assert_eq!(Vec::from_iter(roles.status_of(&entity).into_iter().map(|(name, _)| name)), ["state", "pinned"]);
        for (entity, expected) in [
            (json!({"deletedAt": "2030-01-01"}), true),
            (json!({"is_active": false}), true),
            (json!({"status": "archived"}), true),
            (json!({"deletedAt": null, "title": "deleted"}), false),
        ] {
            assert_eq!(roles.is_marked_deleted(&fields(&entity)), expected, "{entity}");
        }
        let kept_up = ["updatedAt", "rev", "view_count", "title"].map(|name| roles.of(name).is_bookkeeping);
        assert_eq!(kept_up, [true, true, true, false]);
    }

    #[test]
    fn the_best_evidence_holds_in_whatever_order_it_comes() {
        let roles = FieldRoles::default();
        roles.learn("updated", Evidence::Observed, |it| it.is_bookkeeping = false);
        roles.learn("updated", Evidence::Document, |it| it.is_bookkeeping = true);
        (0..=MOST_GUESSES).for_each(|number| _ = roles.of(&number.to_string()));
        assert!(!roles.of("updated").is_bookkeeping && roles.of("updated").is_volatile);
        roles.learn("updated", Evidence::Config, |it| it.is_bookkeeping = true);
        assert!(roles.of("updated").is_bookkeeping);
    }
}
