//! Finds where a body has an entity's own fields, by where the texts that were sent come back.

use std::cmp::Ordering;

use super::keys::Trail;
use super::session::Session;
use crate::api::{Evidence, NO_ENVELOPE, id_text, sightings, unwrapped};
use crate::openapi::{entries, pointer_name};
use crate::trace::{Fact, Json};

impl Session<'_> {
    /// Where a read has an entity's own fields, and which of them is its key.
    pub fn learn_shape(&self, trail: &Trail, resource: usize, body: &Json, key: &Json) {
        let api = self.api;
        let outer = |pointer: &str| match &Vec::from_iter(pointer.split('/').skip(1))[..] {
            [outer, _] => Some(pointer_name(outer)),
            _ => None,
        };
        let envelope = trail.markers.iter().find_map(|(sent, marker)| {
            let shown = sightings(body, std::slice::from_ref(marker)).into_iter().next()?;
            match shown.len().cmp(&sent.len()) {
                Ordering::Greater if shown.ends_with(sent) => outer(&shown),
                Ordering::Less if sent.ends_with(&shown) => outer(sent),
                _ => None,
            }
        });
        let is_opened =
            |name: &String| unwrapped(&serde_json::json!({name: {}}), &api.resources.all[resource].envelope).is_empty();
        let is_at_top =
            !trail.markers.iter().any(|(sent, _)| outer(sent).is_some()) && entries(body).any(|(_, it)| it == key);
        if is_at_top
            && entries(body).any(|(name, it)| {
                is_opened(name) && sightings(it, &trail.marks()).is_empty() && api.resources.all[resource].noun != *name
            })
        {
            let fact = Fact::Envelope { resource: self.path(resource), name: NO_ENVELOPE.to_owned() };
            api.learn(fact, Evidence::Observed, "a read showed the key beside a field that is named like one");
        }
        let is_alone =
            |name: &String| body.get(name).is_none() || entries(body).all(|(_, it)| id_text(it) != id_text(key));
        if let Some(name) = envelope.filter(|name| !is_opened(name) && is_alone(name) && name.parse::<usize>().is_err())
        {
            api.learn(
                Fact::Envelope { resource: self.path(resource), name },
                Evidence::Observed,
                "what was sent came back within it",
            );
        }
        let (kind, is_key) = (&api.resources.all[resource], |value: &Json| id_text(value) == id_text(key));
        let fields = unwrapped(body, &kind.envelope);
        let holders = Vec::from_iter(fields.iter().filter(|(_, value)| is_key(value)).map(|(name, _)| name));
        if kind.key_in(&fields).and_then(|it| it.last().cloned()).is_none_or(|it| !is_key(&it))
            && let Some(field) = holders.into_iter().min_by_key(|name| !api.field(name).is_id)
        {
            api.learn(
                Fact::KeyField { resource: self.path(resource), field: field.clone() },
                Evidence::Observed,
                "a read showed the key there",
            );
        }
    }
}
