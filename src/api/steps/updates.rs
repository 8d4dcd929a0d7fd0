//! The requests that give an entity values of our choice.

use crate::api::{ApiMap, DataStyle, Entity, Inventory, id_of, id_text, is_masked, unwrapped, unwrapped_mut};
use crate::api::{Effect, Role, names};
use crate::openapi::schema::flatten::{first_branch, flatten};
use crate::trace::{Fields, Input, Json, Rng};
use itertools::Itertools;
use rand::SeedableRng;
use reqwest::Method;

impl ApiMap {
    /// The PATCH and the PUT of an entity that may be called, in this order.
    pub fn updates_of(&self, resource: usize) -> Vec<usize> {
        let is_update = |index: &usize| {
            let (operation, role) = self.operation(*index);
            [Method::PATCH, Method::PUT].contains(&operation.method) && self.resources.is_about(role, resource)
        };
        self.offered
            .iter()
            .copied()
            .filter(is_update)
            .sorted_by_key(|it| self.operation(*it).0.method == Method::PUT)
            .collect()
    }

    /// The DELETE of an entity, if it may be called.
    pub fn delete_of(&self, resource: usize) -> Option<usize> {
        let is_delete = |role: &Role| role.effect == Effect::Delete && self.resources.is_about(role, resource);
        self.offered.iter().copied().find(|it| is_delete(self.operation(*it).1))
    }

    /// Whether the document lets some of a body's fields be null and not others. Where it lets all, null means "as it is".
    pub fn tells_null_apart(&self, index: usize) -> bool {
        self.body_fields(index)
            .iter()
            .any(|name| !self.requires(index, name) && self.as_sent(index, name, &Json::Null).is_none())
    }

    /// With every field, and the same each time.
    pub fn sample(&self, index: usize) -> Input {
        self.generate(index, DataStyle::Full, &mut Rng::seed_from_u64(0))
    }

    /// Gives an entity that shows `shown` these `changes`. Whatever else has to be sent is sent as it is shown.
    pub fn update(
        &self,
        index: usize,
        inventory: &Inventory,
        entity: &Entity,
        shown: &Fields,
        changes: &Fields,
    ) -> Option<Input> {
        let (envelope, plainest) = (self.envelope(index), self.plainest(index, inventory, Some(entity))?);
        let (required, sample) = (unwrapped(&plainest.body, envelope), self.sample(index));
        let mut input = Input { body: sample.body, media: sample.media, ..plainest };
        if let Some(id) = input.body.pointer_mut("/data/id") {
            *id = id_text(&entity.id).into();
        }
        let is_whole = self.operation(index).0.method == Method::PUT;
        let fields =
            unwrapped_mut(&mut input.body, envelope).filter(|it| changes.keys().all(|name| it.contains_key(name)))?;
        for name in Vec::from_iter(fields.keys().cloned()) {
            let is_needed = required.contains_key(&name);
            let own = || {
                self.as_sent(index, &name, shown.get(&name)?)
                    .filter(|_| is_whole || is_needed || self.field(&name).is_revision)
            };
            match changes.get(&name).cloned().or_else(own) {
                Some(value) => fields[&name] = value,
                None if is_needed => fields[&name] = entity.history.sent.get(&name)?.clone(),
                None => _ = fields.shift_remove(&name),
            }
        }
        self.name_real_fields(index, &mut input, &mut Rng::seed_from_u64(0));
        Some(input)
    }

    /// A value that a read shows, as an operation takes it: a reference may be shown as an object, and sent as an id.
    /// `None` unless the document allows it.
    pub fn as_sent(&self, index: usize, name: &str, shown: &Json) -> Option<Json> {
        let inner = |it: &Json| it.as_object().and_then(|it| id_of(it).or(it.get("value"))).cloned();
        let within = shown.as_array().and_then(|all| all.iter().map(inner).collect::<Option<Json>>());
        let (sample, envelope) = (self.sample(index), self.envelope(index));
        let is_allowed = |value: &Json| {
            let mut input = sample.clone();
            let old = unwrapped_mut(&mut input.body, envelope).and_then(|it| it.insert(name.to_owned(), value.clone()));
            // An open schema allows anything, so the form of a generated value has to tell.
            let is_alike = |old: Json| {
                value.is_null() || old.is_object() == value.is_object() && (old[0].is_object() || !value[0].is_object())
            };
            old.is_some_and(is_alike) && self.operation(index).0.allows(&input)
        };
        [Some(shown.clone()), inner(shown), within].into_iter().flatten().filter(|it| !is_masked(it)).find(is_allowed)
    }

    /// Whether the description of a field says that an update does not change it.
    pub fn is_said_to_stay(&self, index: usize, name: &str) -> bool {
        let (operation, envelope) = (self.operation(index).0, self.envelope(index));
        operation.descriptions_of(name, envelope).iter().any(|it| names::UNCHANGING.occur_in(it))
    }

    /// Whether the document lists an update's fields for that update, and does not just repeat those of the create.
    pub fn has_own_schema(&self, index: usize, resource: usize) -> bool {
        let schema = |index: usize| {
            let schema = &self.operation(index).0.body.as_ref()?.schema;
            Some(flatten(schema.root(), schema.json(), &mut first_branch))
        };
        self.maker_of(resource).is_some_and(|maker| schema(maker) != schema(index))
    }
}
