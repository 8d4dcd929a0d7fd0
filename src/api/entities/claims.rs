//! Which entities a trace may write to where there is no reset: those that the service has shown to be its own.
//!
//! A marker is a unique value that the trace sent. An entity that carries one is the trace's.

use std::sync::Arc;

use serde_json::Value as Json;

use super::ids::{id_text, objects};
use super::inventory::{Entity, Inventory};
use super::origins::Origins;
use crate::api::envelopes::unwrapped;
use crate::api::spelling::plain;
use crate::trace::Fields;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Claim {
    /// A list showed it.
    Found,
    /// A create answered with it, and nothing shows that it is new.
    Unproven,
    Proven,
    /// A write may have deleted it, so its id may be another's. A marker has to show that it is not.
    Doubted,
    /// No marker did.
    Lost,
}

/// What a write that keeps to the trace's own entities holds.
#[derive(Clone, Debug, Default)]
pub struct Confinement {
    /// By the plain name of their field. That of a path parameter follows a slash.
    pub markers: Fields,
    /// The entities that it acts on or refers to, by their places in the inventory.
    pub targets: Vec<usize>,
    /// Those that only lead to them in the path.
    pub holders: Vec<usize>,
    pub origins: Origins,
}

/// What a response says of a marker.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sighting {
    Shown,
    /// The marker's field holds something else.
    Contradicted,
    Absent,
}

impl Confinement {
    pub fn named(&self) -> impl Iterator<Item = usize> {
        self.targets.iter().chain(&self.holders).copied()
    }
}

impl Entity {
    pub fn is_ours(&self) -> bool {
        !matches!(self.claim, Claim::Found | Claim::Unproven)
    }

    /// Whether the laws hold for it, since nobody else writes to it.
    pub fn is_judged(&self) -> bool {
        self.is_ours() || self.history.is_seeded
    }

    /// Whether a value that it has can be no other entity's.
    pub fn is_told_apart_by(&self, value: &Json) -> bool {
        self.is_marker(value) || is_random(value)
    }

    /// Where there is no reset. One that is in doubt has to be read first.
    pub fn is_writable(&self) -> bool {
        self.is_alive && matches!(self.claim, Claim::Proven | Claim::Doubted)
    }

    fn is_marker(&self, value: &Json) -> bool {
        self.history.markers.iter().any(|marker| carries(value, marker))
    }

    /// Whether its path ends with a marker, and so can be no other's.
    pub fn has_marked_address(&self) -> bool {
        self.address.last().is_some_and(|key| self.is_marker(key))
    }

    /// Whether another entity could have its id: one of another resource, or a later one.
    pub fn has_reusable_id(&self) -> bool {
        self.address.last().into_iter().chain([&self.id]).any(|key| !self.is_marker(key) && !is_random(key))
    }

    /// Whether a read may show another client's entity, which got its id when a write deleted it.
    pub fn may_be_replaced_by(&self, body: &Json, noun: &str) -> bool {
        self.may_have_lost_its_id() && self.sighting(body, noun) != Sighting::Shown
    }

    pub fn may_have_lost_its_id(&self) -> bool {
        matches!(self.claim, Claim::Doubted | Claim::Lost) && self.has_reusable_id()
    }

    /// Looks at its own fields in a response, and not at those of the entities that it holds or refers to.
    pub fn sighting(&self, body: &Json, noun: &str) -> Sighting {
        let inner = unwrapped(body, noun);
        let mut own = objects(body);
        own.push(&inner);
        own.retain(|fields| fields.get("id").is_none_or(|id| id_text(id) == id_text(&self.id)));
        let is_other_value = |(name, value): (&String, &Json)| {
            self.names.contains_key(&plain(name)) && value.as_str().is_some_and(|text| !text.is_empty())
        };
        if own.iter().flat_map(|fields| fields.values()).any(|value| self.is_marked(value)) {
            Sighting::Shown
        } else if own.iter().flat_map(|fields| fields.iter()).any(is_other_value) {
            Sighting::Contradicted
        } else {
            Sighting::Absent
        }
    }

    fn is_marked(&self, value: &Json) -> bool {
        match value {
            Json::Object(fields) => !fields.contains_key("id") && fields.values().any(|inner| self.is_marked(inner)),
            Json::Array(items) => items.iter().any(|item| self.is_marker(item)),
            _ => self.is_marker(value),
        }
    }
}

/// A service may change a text's case and punctuation, and add to it.
pub fn carries(value: &Json, marker: &Json) -> bool {
    (value.is_string() || value.is_number()) && plain(&id_text(value)).contains(&plain(&id_text(marker)))
}

/// As a UUID, an ObjectId or a ULID is. A counter has too few letters, and a slug too few digits.
pub fn is_random(id: &Json) -> bool {
    let text = id.as_str().unwrap_or_default();
    let is_digit = Vec::from_iter(text.chars().filter(char::is_ascii_alphanumeric).map(|it| it.is_ascii_digit()));
    is_digit.len() >= 12 && is_digit.chunk_by(|a, b| a == b).count() >= 4 || uuid::Uuid::parse_str(text).is_ok()
}

impl Inventory {
    /// The entities that would go if these were deleted: what they hold, and what a write has linked to them.
    pub fn reach_of(&self, targets: &[usize]) -> Vec<usize> {
        let (mut reached, mut next) = (targets.to_vec(), 0);
        while let Some(entity) = reached.get(next).map(|place| &self.entities[*place]) {
            for (place, other) in self.entities.iter().enumerate() {
                let is_within = other.history.parent.as_ref() == Some(&entity.name);
                if (is_within || entity.history.linked.contains(&place)) && !reached.contains(&place) {
                    reached.push(place);
                }
            }
            next += 1;
        }
        reached
    }

    pub fn is_in_reach(&self, entity: &Entity, of: &Entity) -> bool {
        let reached = self.reach_of(self.place_of(of).as_slice());
        self.place_of(entity).is_some_and(|place| reached.contains(&place))
    }

    /// Either of two entities that one write names may go with the other from now on.
    pub fn link(&mut self, places: &[usize]) {
        for place in places.iter().filter(|_| places.len() > 1) {
            Arc::make_mut(&mut self.entities[*place].history).linked.extend(places);
        }
    }

    /// For when the entities from this place on are taken out.
    pub fn unlink_from(&mut self, place: usize) {
        for entity in self.entities.iter_mut().filter(|entity| !entity.history.linked.is_empty()) {
            Arc::make_mut(&mut entity.history).linked.retain(|other| *other < place);
        }
    }

    /// Notes a write that may have deleted its targets. A service may know of links that we do not, so an entity that
    /// `can_be_checked` is in doubt even if it is out of reach.
    pub fn doubt(&mut self, targets: &[usize], is_delete: bool, can_be_checked: impl Fn(&Entity) -> bool) {
        let reached = self.reach_of(targets);
        for (place, entity) in self.entities.iter_mut().enumerate().filter(|(_, entity)| entity.claim == Claim::Proven)
        {
            let is_at_risk = entity.has_reusable_id() && (reached.contains(&place) || can_be_checked(entity));
            if is_at_risk || is_delete && targets.contains(&place) {
                entity.claim = Claim::Doubted;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::history::History;
    use super::*;

    const MARKER: &str = "Lamp qzkx4471";

    fn entity(name: &str, id: Json, parent: Option<&str>) -> Entity {
        let history = History { markers: vec![MARKER.into()], parent: parent.map(str::to_owned), ..History::default() };
        Entity {
            name: name.to_owned(),
            resource: 0,
            address: vec![id.clone()],
            id,
            is_alive: true,
            claim: Claim::Proven,
            names: Arc::new(Fields::from_iter([("title".to_owned(), MARKER.into())])),
            history: Arc::new(history),
        }
    }

    #[test]
    fn only_a_marker_in_the_entitys_own_fields_counts() {
        for (body, sighting) in [
            (json!({"id": 7, "title": MARKER}), Sighting::Shown),
            (json!({"id": 7, "slug": "lamp-qzkx4471-2"}), Sighting::Shown),
            (json!({"data": {"type": "lamps", "id": "7", "attributes": {"title": MARKER}}}), Sighting::Shown),
            (json!({"id": 7, "profile": {"label": MARKER}}), Sighting::Shown),
            (json!({"id": 7, "title": "the work of a year"}), Sighting::Contradicted),
            (json!({"id": 7}), Sighting::Absent),
            (json!({"id": 8, "title": MARKER}), Sighting::Absent),
            (json!({"id": 7, "bulbs": [{"title": MARKER}]}), Sighting::Absent),
            (json!({"id": 7, "last_bulb": {"id": 3, "title": MARKER}}), Sighting::Absent),
        ] {
            assert_eq!(entity("lamp1", json!(7), None).sighting(&body, "lamp"), sighting, "{body}");
        }
    }

    #[test]
    fn only_a_random_id_or_a_marker_cannot_be_anothers() {
        for (id, is_reusable) in [
            (json!(7), true),
            (json!("1048576000000007"), true),
            (json!("invoice-2027-000017"), true),
            (json!("annual-report-draft"), true),
            (json!("lamp-qzkx4471"), false),
            (json!("ord_5f0c2e7d9a41b386"), false),
            (json!("00000000-0000-4000-8000-000000000011"), false),
        ] {
            assert_eq!(entity("lamp1", id.clone(), None).has_reusable_id(), is_reusable, "{id}");
        }
    }

    #[test]
    fn a_write_puts_in_doubt_what_its_target_holds_or_is_linked_to() {
        let entities = vec![
            entity("room1", json!(1), None),
            entity("lamp1", json!(1), Some("room1")),
            entity("plug1", json!(1), None),
            entity("room2", json!(2), None),
            entity("lamp2", json!("ord_5f0c2e7d9a41b386"), Some("room1")),
        ];
        let mut inventory = Inventory { entities, ..Inventory::default() };
        inventory.link(&[1, 2]);
        let doubted = |can_be_checked: bool| {
            let mut inventory = inventory.clone();
            inventory.doubt(&[0], false, |_| can_be_checked);
            Vec::from_iter(inventory.entities.into_iter().filter(|it| it.claim == Claim::Doubted).map(|it| it.name))
        };
        assert_eq!(doubted(false), ["room1", "lamp1", "plug1"]);
        assert_eq!(doubted(true), ["room1", "lamp1", "plug1", "room2"]);
    }
}
