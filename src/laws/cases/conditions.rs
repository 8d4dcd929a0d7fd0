//! The conditions that an entity can be in, and the steps of a run that it takes to get it there.

use std::collections::HashSet;

use itertools::Itertools;

use crate::api::{ApiMap, Entity, Inventory};
use crate::drivers::Record;
use crate::drivers::http::AsHttp;
use crate::oracle::Run;
use crate::trace::{NEW, Trace, hash_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    /// No entity is needed.
    Start,
    /// This write, which needs no entity, has just succeeded. One to a cart or a setting may be what another needs.
    After(usize),
    /// With a hash of its owner and its status.
    Alive(usize, u64),
    /// The same, and it holds an entity of the last resource or is referred to by one.
    Holding(usize, u64, usize),
    /// With a hash of the operation that last wrote to it, and of the field if that has just been the only one.
    Written(usize, u64),
    Gone(usize),
}

impl Condition {
    pub fn held(self) -> Option<usize> {
        if let Self::Holding(.., resource) = self { Some(resource) } else { None }
    }
}

/// An entity within a private one is in another condition than the same within a public one.
pub fn standing(api: &ApiMap, inventory: &Inventory, entity: &Entity) -> u64 {
    let fields = inventory.lineage(entity).flat_map(|it| &it.history.shown);
    let sharing = fields.filter(|(name, value)| {
        api.field(name).is_sharing && (value.is_boolean() || api.field(name).may_hide && value.is_string())
    });
    let marks = api.fields.status_of(&entity.history.shown).into_iter().chain(sharing).sorted_by_key(|(name, _)| *name);
    hash_of((&entity.history.owner, entity.is_alive, entity.history.is_seeded, marks.collect_vec()))
}

/// Whether it is a write that succeeded, and needed no entity.
pub fn is_ambient(record: &Record) -> bool {
    let needs_none = record.step.entities().count() == usize::from(record.step.args.contains_key(NEW));
    record.has_written() && record.operation().is_some() && needs_none
}

fn dependents<'a>(inventory: &'a Inventory, entity: &'a Entity) -> impl Iterator<Item = &'a Entity> {
    let hangs_on = |other: &&Entity| {
        let history = &other.history;
        history.parent.as_ref() == Some(&entity.name) || history.references.iter().any(|(_, name)| *name == entity.name)
    };
    inventory
        .entities
        .iter()
        .filter(|other| other.is_alive && other.is_ours())
        .filter(hangs_on)
        .unique_by(|it| it.resource)
}

/// Each with its entity, the latest entity first.
pub fn present<'r>(api: &ApiMap, run: &'r Run) -> Vec<(Condition, Option<&'r Entity>)> {
    let (inventory, mut all) = (&run.inventory, Vec::new());
    let last_write = run.records.iter().rfind(|it| it.has_written());
    let body = last_write.and_then(|it| it.step.input.as_ref()?.body.as_object());
    let only_field =
        body.and_then(|fields| fields.keys().filter(|name| !api.field(name).is_revision).exactly_one().ok());
    for entity in inventory.entities.iter().rev() {
        let (resource, standing) = (entity.resource, standing(api, inventory, entity));
        if !entity.is_alive {
            all.push((Condition::Gone(resource), Some(entity)));
            continue;
        }
        let field = if entity.history.written_at == inventory.writes { only_field } else { None };
        all.extend(
            entity
                .history
                .last_write
                .as_ref()
                .map(|it| (Condition::Written(resource, hash_of((it, field))), Some(entity))),
        );
        all.extend(
            dependents(inventory, entity).map(|it| (Condition::Holding(resource, standing, it.resource), Some(entity))),
        );
        all.push((Condition::Alive(resource, standing), Some(entity)));
    }

    all.extend(last_write.filter(|it| is_ambient(it)).and_then(|it| Some((Condition::After(it.operation()?), None))));
    all.push((Condition::Start, None));
    all.into_iter().unique_by(|(condition, _)| *condition).collect()
}

/// A long way to the present condition of an entity or of none, and then shorter ones that may do. `moved` has, for each
/// record, the entities that it made or found, or whose status it changed.
pub fn routes(run: &Run, moved: &[Vec<String>], entity: Option<&Entity>) -> Vec<Trace> {
    let is_write = |index: &usize| !run.records[*index].is_read() && !run.records[*index].step.is_fault();
    let useful =
        (0..moved.len()).filter(|index| run.records[*index].is_ok() && (is_write(index) || !moved[*index].is_empty()));
    let useful = Vec::from_iter(useful);
    let is_to_it =
        |index: &usize| run.records[*index].step.entities().any(|name| entity.is_some_and(|it| it.name == name));
    let last_write = useful.iter().copied().rfind(|index| is_write(index) && is_to_it(index));
    let wanted = entity.into_iter().flat_map(|entity| dependents(&run.inventory, entity).chain([entity]));
    let (mut needed, mut own) = (HashSet::<&str>::from_iter(wanted.map(|it| it.name.as_str())), HashSet::new());
    for &index in useful.iter().rev() {
        if Some(index) == last_write || moved[index].iter().any(|name| needed.contains(name.as_str())) {
            needed.extend(run.records[index].step.entities());
            own.insert(index);
        }
    }
    let last_ambient = useful.iter().copied().rfind(|index| entity.is_none() && is_ambient(&run.records[*index]));
    let only = |is_kept: &dyn Fn(usize) -> bool| Vec::from_iter(useful.iter().copied().filter(|index| is_kept(*index)));
    let with_ambient = only(&|index| own.contains(&index) || is_ambient(&run.records[index]));
    let shortest = only(&|index| own.contains(&index) || Some(index) == last_ambient);
    let steps = |indices: Vec<usize>| indices.into_iter().map(|index| run.records[index].step.unchecked()).collect();
    [useful, with_ambient, shortest].into_iter().dedup().map(steps).collect()
}
