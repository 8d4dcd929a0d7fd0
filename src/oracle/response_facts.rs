//! What a trace's responses have shown so far, with ids renamed and volatile fields left out.

use std::collections::{BTreeMap, BTreeSet};

use base::text::clip;
use itertools::Itertools;

use crate::api::{Caller, FieldRoles, Inventory, Resources, id_of, id_text, objects};
use crate::config::SignatureSettings;
use crate::graph::{AuthStatus, Components, MANY};
use crate::trace::{Fields, Json, hash_of};

const DEEPEST: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct ResponseFacts {
    /// Which entities were alive at the last success.
    was_alive: Vec<bool>,
    /// The telling fields of each entity, by its place in the inventory. `None` is the service as a whole.
    facts: BTreeMap<Option<usize>, BTreeMap<String, String>>,
    counts: BTreeMap<String, u64>,
    capped: BTreeSet<String>,
    /// The fields that requests have set. A number there is our own random data coming back.
    sent_fields: BTreeSet<String>,
    auth: AuthStatus,
    user: Option<String>,
    users_seen: Vec<String>,
    permissions: BTreeSet<String>,
}

/// A successful response.
pub struct Sight<'a> {
    pub settings: &'a SignatureSettings,
    pub roles: &'a FieldRoles,
    pub inventory: &'a Inventory,
    /// The last word of the path, which names a bare list.
    pub topic: &'a str,
    /// The entity that the body is about, if the request says so.
    pub subject: Option<usize>,
    pub sent: &'a Json,
    pub body: &'a Json,
    pub is_write: bool,
    /// Nothing is wiped between traces, so only what concerns our own entities tells a state.
    pub is_shared: bool,
}

/// The entity that an object's id names. Small ids recur across resources, so the likely one comes first.
fn identify(inventory: &Inventory, fields: &Fields, likely: Option<usize>) -> Option<usize> {
    let id = id_text(id_of(fields)?);
    let entities = &inventory.entities;
    let bearers = (0..entities.len()).filter(|index| id_text(&entities[*index].id) == id);
    likely.filter(|index| id_text(&entities[*index].id) == id).or_else(|| bearers.exactly_one().ok())
}

impl ResponseFacts {
    pub fn new(has_credentials: bool) -> Self {
        Self {
            auth: if has_credentials { AuthStatus::Authenticated } else { AuthStatus::Anonymous },
            ..Self::default()
        }
    }

    /// Notes whether an actor's credentials were taken.
    pub fn note_credentials(&mut self, were_refused: bool) {
        self.auth = match self.auth {
            _ if were_refused => AuthStatus::Expired,
            AuthStatus::Expired => AuthStatus::Authenticated,
            auth => auth,
        };
    }

    pub fn see(&mut self, sight: &Sight) {
        self.bury(sight.inventory);
        if sight.is_write {
            // What was counted may have changed.
            self.counts.clear();
        }
        self.sent_fields.extend(objects(sight.sent).into_iter().flat_map(|fields| fields.keys().cloned()));
        match sight.body {
            Json::Object(fields) => self.see_object(sight, fields, sight.subject, 0),
            list => self.see_field(sight, None, sight.topic, list, 0),
        }
    }

    fn see_object(&mut self, sight: &Sight, fields: &Fields, about: Option<usize>, depth: usize) {
        let known = identify(sight.inventory, fields, about);
        let is_stranger = known.is_none() && id_of(fields).is_some() && (depth > 0 || about.is_none());
        if depth == 0 || !is_stranger {
            self.see_user(sight, fields);
        }
        if !is_stranger {
            fields.iter().for_each(|(name, value)| self.see_field(sight, known.or(about), name, value, depth));
        }
    }

    fn see_user(&mut self, sight: &Sight, fields: &Fields) {
        let caller = Caller::shown_by(sight.topic, fields);
        if let Some(id) = caller.id {
            if !self.users_seen.contains(&id) {
                self.users_seen.push(id.clone());
            }
            self.user = self.users_seen.iter().position(|seen| *seen == id).map(|place| format!("user{}", place + 1));
        }
        if caller.is_admin {
            self.auth = AuthStatus::Admin;
        }
        if let Some(permissions) = caller.permissions {
            self.permissions = permissions;
        }
    }

    fn see_field(&mut self, sight: &Sight, about: Option<usize>, name: &str, value: &Json, depth: usize) {
        let (role, is_added) = (sight.roles.of(name), sight.settings.include.iter().any(|it| it == name));
        if depth > DEEPEST || role.is_volatile {
            return;
        }
        let is_services_own = !self.sent_fields.contains(name);
        let count = match value {
            Json::Object(fields) if !is_added => return self.see_object(sight, fields, about, depth + 1),
            Json::Array(items) if !is_added => {
                for fields in items.iter().take(100).filter_map(Json::as_object) {
                    if let Some(known) = identify(sight.inventory, fields, None) {
                        self.see_object(sight, fields, Some(known), depth + 1);
                    }
                }
                is_services_own.then_some(items.len() as u64)
            }
            Json::Number(number) if !is_added && is_services_own => number.as_u64(),
            _ => None,
        };
        if count >= Some(MANY) {
            self.capped.insert(name.to_owned());
        }
        let is_telling = is_added || value.is_boolean() || value.is_string() && role.is_status;
        let fact = match (about, count) {
            (None, _) if sight.is_shared && !is_added => return,
            (None, Some(count)) => return self.counts.extend([(name.to_owned(), count.min(MANY))]),
            (Some(_), Some(count)) => count.min(MANY).to_string(),
            _ if is_telling => clip(&id_text(value), 60),
            _ => return,
        };
        self.facts.entry(about).or_default().insert(name.to_owned(), fact);
    }

    pub fn components(&self, inventory: &Inventory, resources: Option<&Resources>) -> Components {
        let mut components = Components {
            auth_status: self.auth,
            user_id: self.user.clone(),
            permissions: self.permissions.clone(),
            capped: self.capped.clone(),
            ..Components::default()
        };
        components.resource_counts.extend(self.counts.clone());
        let mut describe = |kind: &str, id: &str, about: Option<usize>| {
            for (name, value) in self.facts.get(&about).into_iter().flatten() {
                let status = if name == "status" { value.clone() } else { format!("{name}={value}") };
                components.entity_statuses.insert((kind.to_owned(), id.to_owned(), status));
            }
        };
        describe("service", "service", None);
        let (mut so_far, mut ids, mut trace_names) = (BTreeMap::new(), BTreeSet::new(), BTreeMap::new());
        for (entity, index) in inventory.entities.iter().zip(0..) {
            let Some(noun) = resources.map(|resources| &resources.all[entity.resource].noun) else { break };
            let number = so_far.entry(noun).and_modify(|number| *number += 1).or_insert(1);
            let id = format!("{noun}{number}");
            // A deleted entity that still answers, as a cancelled order does, keeps its status.
            describe(noun, &id, Some(index));
            trace_names.extend((id != entity.name).then(|| (id.clone(), entity.name.clone())));
            ids.extend(entity.is_alive.then(|| (noun.clone(), id)));
        }
        Components { entity_ids: ids, trace_names, ..components }
    }

    /// Forgets the fields of what has just been deleted.
    fn bury(&mut self, inventory: &Inventory) {
        let is_alive = Vec::from_iter(inventory.entities.iter().map(|entity| entity.is_alive));
        let is_gone = |index: usize| self.was_alive.get(index) == Some(&true) && is_alive.get(index) == Some(&false);
        self.facts.retain(|about, _| !about.is_some_and(is_gone));
        self.was_alive = is_alive;
    }

    /// A hash for each entity as it is by itself. A state with a new one is worth looking at soon.
    pub fn conditions(&self, inventory: &Inventory) -> Vec<u64> {
        let entities = inventory.entities.iter().zip(0..);
        let entities =
            entities.map(|(entity, index)| hash_of((entity.resource, entity.is_alive, self.facts.get(&Some(index)))));
        entities.chain([hash_of(self.facts.get(&None))]).collect()
    }
}
