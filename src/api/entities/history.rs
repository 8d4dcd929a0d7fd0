//! What a trace has done to one of its entities, and what the service has said of it.

use std::sync::Arc;

use super::origins::KeySource;
use crate::trace::{Fields, Json};

#[derive(Clone, Debug, Default)]
pub struct History {
    /// The actor who made it.
    pub owner: Option<String>,
    /// It was there after the reset, which brings it back. Its owner is whoever listed it.
    pub is_seeded: bool,
    /// Where the step that made it had each part of its own key.
    pub key_sources: Vec<KeySource>,
    /// The entity in whose path it was made.
    pub parent: Option<String>,
    /// The entities that its fields were pointed at, each after the field's name.
    pub references: Vec<(String, String)>,
    /// For each field, the last value that a successful write gave it.
    pub sent: Fields,
    /// For each field, the last value that a response showed.
    pub shown: Fields,
    /// For each field that has changed, what was shown before that.
    pub former: Fields,
    /// The operation that last changed it, or made it.
    pub last_write: Option<Arc<str>>,
    /// How many writes the trace had made by then.
    pub written_at: u64,
    pub first_etag: Option<String>,
    pub etag: Option<String>,
    /// How many writes the trace had made when it was last seen.
    pub seen_at: Option<u64>,
    /// The same, for when it was last seen to differ from just before a write.
    pub changed_at: Option<u64>,
    /// With no reset: the unique values that were written to it, unless the service does not show them.
    pub markers: Vec<Json>,
    /// With no reset: the places of the entities that a write has named along with it.
    pub linked: Vec<usize>,
}

impl History {
    pub fn see(&mut self, fields: Fields, etag: Option<&str>, writes: u64) {
        for (name, value) in fields {
            let old = self.shown.insert(name.clone(), value).filter(|old| *old != self.shown[&name]);
            if old.is_some() && self.seen_at.is_some_and(|it| it + 1 == writes) {
                self.changed_at = Some(writes);
            }
            self.former.extend(old.map(|old| (name, old)));
        }
        self.etag = etag.map(str::to_owned);
        self.first_etag = self.first_etag.take().or(self.etag.clone());
        self.seen_at = Some(writes);
    }
}
