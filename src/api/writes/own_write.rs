//! Keeps a step's write to the entities that its trace made, where no reset would undo it.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;

use super::confine::Filled;
use crate::api::entities::Origin;
use crate::api::entities::claims::is_random;
use crate::api::map::ApiMap;
use crate::api::slots::{argument_for, pointer_of, slot_key};
use crate::api::spelling::plain;
use crate::api::{
    Aim, Claim, Confinement, EACH, Entity, Hold, Inventory, Key, Need, Role, Want, Write, Writes, id_text, name_in,
};
use crate::openapi::pointer_step;
use crate::trace::{Args, Input, Json, NEW, Referent, Step, VIA, fresh};

/// The argument that names the entity in a field.
pub fn argument(position: &[String]) -> String {
    position[..position.len().min(2)].join(".")
}

/// A write of one step.
pub struct OwnWrite<'a> {
    pub api: &'a ApiMap,
    pub writes: &'a Writes,
    pub write: &'a Write,
    pub index: usize,
    pub step: &'a Step,
    pub inventory: &'a Inventory,
    pub values: Values<'a>,
}

/// Where a write's unique values come from.
#[derive(Clone, Copy)]
pub enum Values<'a> {
    /// They are drawn from this number, which is new for each trace.
    Drawn(u64),
    /// The request is the config's, and has these.
    Given(&'a [Json]),
}

impl OwnWrite<'_> {
    /// Puts real ids and unique values into the input. The error says why the step cannot be sent.
    pub fn resolve(&self, input: &mut Input) -> Result<Confinement, String> {
        let (mut resolved, mut confinement) = (input.clone(), Confinement::default());
        let has_fresh_path = self.freshen_path(&mut resolved, &mut confinement);
        confinement.origins.extend(self.inventory.resolve(
            self.api.operation(self.index).1,
            &self.usable_args(),
            &mut resolved,
        )?);
        let mut confined = resolved.clone();
        let result = if has_fresh_path { self.confine(&mut confined, &mut confinement) } else { Err(Hold::StaleKey) };
        *input = if result.is_ok() { confined } else { resolved };
        self.conclude(result, confinement)
    }

    /// The same for a request that must keep to the rule as it is.
    pub fn check(&self, input: &Input) -> Result<Confinement, String> {
        let (mut confined, mut confinement) = (input.clone(), Confinement::default());
        let has_fresh_path = self.freshen_path(&mut confined, &mut confinement);
        let result = if has_fresh_path { self.confine(&mut confined, &mut confinement) } else { Err(Hold::Unaimed) };
        self.conclude(result.and(if confined == *input { Ok(()) } else { Err(Hold::Unaimed) }), confinement)
    }

    fn conclude(&self, result: Result<(), Hold>, mut confinement: Confinement) -> Result<Confinement, String> {
        match result {
            Ok(()) => Ok(confinement),
            Err(_) if self.api.is_allowed(self.index) => {
                if matches!(self.values, Values::Drawn(_)) {
                    confinement.markers.retain(|name, _| name.starts_with('/'));
                }
                let named =
                    self.step.entities().filter_map(|name| self.inventory.place_of(self.inventory.named(name)?));
                Ok(Confinement { targets: named.collect(), holders: Vec::new(), ..confinement })
            }
            Err(Hold::Unmade(noun)) => Err(format!("it needs some {noun} that this trace created")),
            Err(hold) => Err(format!("it {hold}")),
        }
    }

    fn confine(&self, input: &mut Input, confinement: &mut Confinement) -> Result<(), Hold> {
        let ((operation, role), resolved) = (self.api.operation(self.index), input.clone());
        let aimed = self.aimed_entity(role, input)?;
        let (mut targets, mut referred) = (Vec::from_iter(aimed), HashMap::new());
        let mut settled = Vec::new();
        for (pointer, origin) in confinement.origins.iter().filter(|(pointer, _)| !pointer.starts_with("/path/")) {
            let argument = argument_for(pointer);
            match origin {
                Origin::Answer => {}
                Origin::Entity(_) if let Some(entity) = self.uniquely_named(&argument, &resolved) => {
                    targets.push(entity)
                }
                _ => continue,
            }
            settled.push(pointer.clone());
        }
        let supply = |want: &Want, position: &Vec<String>, old: &Json| match (want, aimed) {
            (Want::New | Want::NewIfAble, _) => self.unique(old),
            (Want::Aimed(key), Some(entity)) if role.is_item || self.write.aim != Ok(Aim::Path) => key_of(entity, key),
            (Want::Aimed(_), _) => resolved.path.get(role.path_params.last()?).cloned(),
            (Want::Own(resources, key), _) => {
                let entity =
                    self.referred(resources, position, &resolved, |entity| self.agrees(key_of(entity, key), old))?;
                targets.push(entity);
                referred.insert(position.clone(), entity);
                key_of(entity, key)
            }
        };
        let filled = self.writes.confine(operation, self.write, input, &settled, supply)?;
        for Filled { pointer, position, want, value } in filled {
            if matches!(want, Want::New | Want::NewIfAble) {
                confinement.markers.insert(plain(name_in(&position)), value);
                confinement.origins.set_at(pointer, Origin::Marker);
            } else if let Some(entity) = referred.get(&position).copied().or(aimed) {
                confinement.origins.set_at(pointer, Origin::Entity(entity.name.clone()));
            }
        }

        let in_path = role.needs.iter().filter_map(|need| self.named_for(role, need)).chain(self.named(VIA));
        let holders = targets.iter().copied().chain(in_path).flat_map(|entity| self.inventory.lineage(entity));
        let holders = Vec::from_iter(holders.filter(|entity| entity.claim != Claim::Found));
        if !holders.iter().all(|entity| entity.is_writable()) {
            return Err(Hold::Unaimed);
        }
        [confinement.targets, confinement.holders] = [targets, holders]
            .map(|entities| entities.into_iter().filter_map(|it| self.inventory.place_of(it)).unique().collect());
        Ok(())
    }

    /// A value like this one that names nothing yet.
    fn unique(&self, old: &Json) -> Option<Json> {
        match self.values {
            Values::Drawn(salt) => fresh(old, salt),
            Values::Given(unique) => unique.contains(old).then(|| old.clone()),
        }
    }

    /// Whether a field that holds `old` can be given a key.
    fn agrees(&self, key: Option<Json>, old: &Json) -> bool {
        matches!(self.values, Values::Drawn(_)) || key.is_some_and(|key| id_text(&key) == id_text(old))
    }

    /// Without the fields that name an entity which may be another's, unless no operation writes to such entities.
    fn usable_args(&self) -> Args {
        let is_usable = |arg: &str| {
            let is_field = arg.starts_with("body") || arg.starts_with("query.");
            let is_harmless = |entity: &Entity| {
                entity.is_writable() || !self.writes.written.contains(&self.writes.resources.all[entity.resource].stem)
            };
            let (role, text) = (self.api.operation(self.index).1, self.step.args[arg].as_str().unwrap_or_default());
            match Referent::of(text) {
                _ if arg.starts_with('@') || self.api.is_allowed(self.index) => true,
                // What one of our own writes was handed, and nobody could guess, may go into a new entity.
                Referent::Answer { operation, pointer } => {
                    let is_write = self
                        .api
                        .place(operation)
                        .is_some_and(|it| self.api.own_write(it).is_some_and(|(_, it)| it.makes.is_some()));
                    is_field
                        && is_write
                        && self.write.makes.is_some()
                        && self.inventory.value_in(operation, pointer).is_some_and(|it| is_random(&it))
                }
                _ if !is_field && role.needs.iter().all(|need| role.param(need) != arg) => false,
                Referent::Entity { field: Some(field), .. } => self.named(arg).is_some_and(|it| {
                    it.is_writable() && it.field(field).is_some_and(|value| it.is_told_apart_by(value))
                }),
                // Where no name says what a field refers to, a small id may name an old entity of any resource.
                Referent::Entity { .. } if is_field && !self.is_named_for_a_resource(arg) => {
                    self.named(arg).is_none_or(|it| it.is_writable() && !it.has_reusable_id())
                }
                Referent::Entity { .. } => !is_field || self.named(arg).is_none_or(is_harmless),
            }
        };
        Arc::new(
            self.step
                .args
                .iter()
                .filter(|(arg, _)| is_usable(arg))
                .map(|(arg, name)| (arg.clone(), name.clone()))
                .collect(),
        )
    }

    fn is_named_for_a_resource(&self, argument: &str) -> bool {
        let is_aim = matches!(&self.write.aim, Ok(Aim::Field(position, _)) if self::argument(position) == argument);
        is_aim
            || self.step.input.as_ref().is_none_or(|input| self.api.would_refer(self.index, input, &slot_key(argument)))
    }

    /// The trace's entity that a field refers to for another reason than its name, by a value that no other has.
    fn uniquely_named(&self, argument: &str, input: &Input) -> Option<&Entity> {
        let (entity, request) = (self.named(argument).filter(|it| it.is_writable())?, input.to_json());
        let value = request.pointer(&pointer_of(argument)?)?;
        let is_plain = self.step.args[argument] == *entity.name && self.is_named_for_a_resource(argument);
        (!is_plain && entity.is_told_apart_by(value.get(0).unwrap_or(value))).then_some(entity)
    }

    fn named(&self, argument: &str) -> Option<&Entity> {
        self.inventory.named(self.step.args.get(argument)?.as_str()?)
    }

    fn named_for(&self, role: &Role, need: &Need) -> Option<&Entity> {
        let name = role.param(need);
        let has_field = self.step.args.get(name)?.as_str()?.contains('.');
        self.named(name).filter(|_| !has_field || self.usable_args().contains_key(name))
    }

    /// A generated id must not happen to name an old entity. Says whether the document allows all the new ones.
    fn freshen_path(&self, input: &mut Input, confinement: &mut Confinement) -> bool {
        let ((operation, role), generated) = (self.api.operation(self.index), input.clone());
        let is_named = |place: &usize| {
            role.needs.iter().any(|need| match self.named_for(role, need) {
                Some(entity) if entity.resource == need.resource => *place < need.params.end,
                entity => entity.is_some() && need.params.contains(place),
            })
        };
        for (_, name) in role.path_params.iter().enumerate().filter(|(place, _)| !is_named(place)) {
            if let Some(slot) = input.path.get_mut(name)
                && !self.api.is_given(operation, name)
            {
                let Some(new) = self.unique(slot) else { return false };
                confinement.markers.insert(format!("/{name}"), new.clone());
                confinement.origins.set(&["path", name], Origin::Marker);
                *slot = new;
            }
        }
        *input == generated || operation.violations(input).is_subset(&operation.violations(&generated))
    }

    /// The trace's entity that the write is aimed at, unless it makes that entity.
    fn aimed_entity(&self, role: &Role, input: &Input) -> Result<Option<&Entity>, Hold> {
        let (operation, aim) = (self.api.operation(self.index).0, self.write.aim.clone()?);
        let is_open = |need: &&Need| !self.api.is_given(operation, role.param(need));
        let mut open = role.needs.iter().rev().filter(is_open).peekable();
        let is_unborn = role.is_item && self.write.makes.is_some() && self.step.args.contains_key(NEW);
        let is_unborn = open.next_if(|need| is_unborn && self.named_for(role, need).is_none()).is_some();
        let own = |need: &Need| self.named_for(role, need).filter(|entity| self.may_meet(role, need, entity));
        let holder = open.next().map(|need| own(need).ok_or(Hold::Unaimed)).transpose()?;
        match aim {
            Aim::Field(position, resource) => {
                let key = self.writes.own_key(resource, name_in(&position)).ok_or(Hold::Unaimed)?;
                let (request, steps) = (
                    input.to_json(),
                    position.iter().map(|it| if it == EACH { "0".to_owned() } else { pointer_step(it) }),
                );
                let given = request.pointer(&steps.map(|step| format!("/{step}")).join("")).unwrap_or(&Json::Null);
                let entity = match self.values {
                    Values::Drawn(_) => self.named(&argument(&position)),
                    Values::Given(_) => self
                        .inventory
                        .entities
                        .iter()
                        .rfind(|it| it.resource == resource && self.agrees(key_of(it, &key), given)),
                };
                entity.filter(|it| it.is_writable() && it.resource == resource).map(Some).ok_or(Hold::Unaimed)
            }
            Aim::New | Aim::Path => Ok(if is_unborn { None } else { holder }),
        }
    }

    fn may_meet(&self, role: &Role, need: &Need, entity: &Entity) -> bool {
        // A number that counts within a parent would name another entity outside it.
        let is_global = entity.address.last().is_some_and(|last| id_text(last) == id_text(&entity.id));
        let is_in_place = match &self.writes.resources.all[need.resource].takes {
            Some(alias) if alias.resource == entity.resource => {
                let has_field = self.step.args.get(role.param(need)).is_some_and(|name| *name != *entity.name);
                has_field || !entity.has_reusable_id() || alias.is_same && alias.field.is_none() && is_global
            }
            _ => entity.resource == need.resource || need.params.start > 0 || is_global,
        };
        entity.is_writable() && is_in_place && self.writes.fits(role, need, entity.resource)
    }

    /// The entity that the step names for a field, or else the latest that would do.
    fn referred(
        &self,
        resources: &[usize],
        position: &[String],
        input: &Input,
        fits: impl Fn(&Entity) -> bool,
    ) -> Option<&Entity> {
        // Two resources with one noun may count their ids apart, so then only an entity of the same parent will do.
        let is_near = |entity: &Entity| {
            let parents = &entity.address[..entity.address.len().saturating_sub(1)];
            resources.len() == 1
                || !parents.is_empty() && parents.iter().all(|it| input.path.values().any(|own| own == it))
        };
        // If the guess is wrong, the id names an entity of another resource.
        let is_sure = |entity: &Entity| !self.writes.is_guessed(position) || !entity.has_reusable_id();
        let is_usable = |entity: &&Entity| {
            entity.is_writable()
                && resources.contains(&entity.resource)
                && is_near(entity)
                && is_sure(entity)
                && fits(entity)
        };
        let latest = || self.inventory.entities.iter().rfind(is_usable);
        self.named(&argument(position)).filter(is_usable).or_else(latest)
    }
}

fn key_of(entity: &Entity, key: &Key) -> Option<Json> {
    match key {
        Key::Id => Some(entity.id.clone()),
        Key::Address => entity.address.last().cloned(),
        Key::Sent(name) => {
            let like = || entity.names.iter().find(|(own, _)| own.ends_with(name)).map(|(_, value)| value);
            entity.names.get(name).or_else(like).cloned()
        }
    }
}
