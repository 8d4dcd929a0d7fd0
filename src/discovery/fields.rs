//! Finds the fields that the service sets by itself, by how they change under writes that do not name them.

use super::session::Session;
use crate::api::{Effect, Evidence, is_moment};
use crate::drivers::Record;
use crate::drivers::http::AsHttp;
use crate::trace::{Fact, FieldBehaviour, Json};

impl Session<'_> {
    pub fn learn_behaviour(&self, index: usize, record: &Record) -> Option<()> {
        let (api, role) = (self.api, self.api.operation(index).1);
        let entity = self.inventory().aimed_at(role, &record.step.args).filter(|_| role.effect == Effect::Update)?;
        let (history, body) = (&entity.history, &record.http()?.input.as_ref()?.body);
        let is_word = |value: &Json| {
            value
                .as_str()
                .is_some_and(|it| (2..20).contains(&it.len()) && it.chars().all(|it| it.is_alphabetic() || it == '_'))
        };
        for (name, old) in history.former.iter().filter(|(name, _)| !history.sent.contains_key(*name)) {
            let (new, known) = (&history.shown[name], api.field(name));
            // Only a write with no data shows that a word follows from no field.
            let is_bare = body.as_object().is_none_or(|it| it.is_empty());
            let behaviour = match (old, new) {
                _ if is_word(old) && is_word(new) && is_bare && !known.is_status => FieldBehaviour::Status,
                _ if is_moment(old) && is_moment(new) && !known.is_bookkeeping && !known.is_volatile => {
                    FieldBehaviour::Bookkeeping
                }
                _ => continue,
            };
            let reason = format!("it changed after {}, which did not send it", self.name(index));
            api.learn(Fact::Field { name: name.clone(), behaviour }, Evidence::Observed, reason);
        }
        Some(())
    }
}
