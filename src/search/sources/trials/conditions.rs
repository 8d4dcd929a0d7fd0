//! The conditions that a thing can be in, and the steps of a run that it takes to get it there.

use std::collections::HashSet;

use itertools::Itertools;

use crate::api::field_roles::{is_revision, is_sharing, status_of};
use crate::api::{Inventory, NEW, Thing, named_things};
use crate::oracle::{Record, Run};
use crate::trace::{Step, Trace, hash_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    /// No thing is needed.
    Start,
    /// This write, which needs no thing, has just succeeded. One to a cart or a setting may be what another needs.
    After(usize),
    /// With a hash of its owner and its status.
    Alive(usize, u64),
    /// The same, and it holds a thing of the last resource or is referred to by one.
    Holding(usize, u64, usize),
    /// With a hash of the operation that last wrote to it, and of the field if that has just been the only one.
    Written(usize, u64),
    Gone(usize),
}

/// A thing within a private one is in another condition than the same within a public one.
pub fn standing(inventory: &Inventory, thing: &Thing) -> u64 {
    let fields = inventory.lineage(thing).flat_map(|it| &it.history.shown);
    let sharing = fields.filter(|(name, value)| is_sharing(name) && (value.is_boolean() || *name == "visibility"));
    let marks = status_of(&thing.history.shown).into_iter().chain(sharing).sorted_by_key(|(name, _)| *name);
    hash_of((&thing.history.owner, thing.is_alive, marks.collect_vec()))
}

/// Whether it is a write that succeeded, and needed no thing.
pub fn is_ambient(record: &Record) -> bool {
    let needs_none = named_things(&record.step).count() == usize::from(record.step.args.contains_key(NEW));
    record.has_written() && record.operation.is_some() && needs_none
}

fn dependents<'a>(inventory: &'a Inventory, thing: &'a Thing) -> impl Iterator<Item = &'a Thing> {
    let hangs_on = |other: &&Thing| {
        let history = &other.history;
        history.parent.as_ref() == Some(&thing.name) || history.references.iter().any(|(_, name)| *name == thing.name)
    };
    inventory
        .things
        .iter()
        .filter(|other| other.is_alive && other.is_ours())
        .filter(hangs_on)
        .unique_by(|it| it.resource)
}

/// Each with its thing, the latest thing first.
pub fn present(run: &Run) -> Vec<(Condition, Option<&Thing>)> {
    let (inventory, mut all) = (&run.inventory, Vec::new());
    let last_write = run.records.iter().rfind(|it| it.has_written());
    let body = last_write.and_then(|it| it.step.input.as_ref()?.body.as_object());
    let only_field = body.and_then(|fields| fields.keys().filter(|name| !is_revision(name)).exactly_one().ok());
    for thing in inventory.things.iter().rev() {
        let (resource, standing) = (thing.resource, standing(inventory, thing));
        if !thing.is_alive {
            all.push((Condition::Gone(resource), Some(thing)));
            continue;
        }
        let field = only_field.filter(|_| thing.history.written_at == inventory.writes);
        all.extend(
            thing
                .history
                .last_write
                .as_ref()
                .map(|it| (Condition::Written(resource, hash_of((it, field))), Some(thing))),
        );
        all.extend(
            dependents(inventory, thing).map(|it| (Condition::Holding(resource, standing, it.resource), Some(thing))),
        );
        all.push((Condition::Alive(resource, standing), Some(thing)));
    }

    all.extend(last_write.filter(|it| is_ambient(it)).and_then(|it| Some((Condition::After(it.operation?), None))));
    all.push((Condition::Start, None));
    all.into_iter().unique_by(|(condition, _)| *condition).collect()
}

/// A long way to the present condition of a thing or of none, and then shorter ones that may do. `moved` has, for each
/// record, the things that it made or found, or whose status it changed.
pub fn routes(run: &Run, moved: &[Vec<String>], thing: Option<&Thing>) -> Vec<Trace> {
    let is_write = |index: &usize| !run.records[*index].is_read() && !run.records[*index].step.is_restart();
    let useful =
        (0..moved.len()).filter(|index| run.records[*index].is_ok() && (is_write(index) || !moved[*index].is_empty()));
    let useful = Vec::from_iter(useful);
    let is_to_it =
        |index: &usize| named_things(&run.records[*index].step).any(|name| thing.is_some_and(|it| it.name == name));
    let last_write = useful.iter().copied().rfind(|index| is_write(index) && is_to_it(index));
    let wanted = thing.into_iter().flat_map(|thing| dependents(&run.inventory, thing).chain([thing]));
    let (mut needed, mut own) = (HashSet::<&str>::from_iter(wanted.map(|it| it.name.as_str())), HashSet::new());
    for &index in useful.iter().rev() {
        if Some(index) == last_write || moved[index].iter().any(|name| needed.contains(name.as_str())) {
            needed.extend(named_things(&run.records[index].step));
            own.insert(index);
        }
    }
    let last_ambient = useful.iter().copied().rfind(|index| thing.is_none() && is_ambient(&run.records[*index]));
    let only = |is_kept: &dyn Fn(usize) -> bool| Vec::from_iter(useful.iter().copied().filter(|index| is_kept(*index)));
    let with_ambient = only(&|index| own.contains(&index) || is_ambient(&run.records[index]));
    let shortest = only(&|index| own.contains(&index) || Some(index) == last_ambient);
    let steps = |indices: Vec<usize>| {
        indices.into_iter().map(|index| Step { check: false, ..run.records[index].step.clone() }).collect()
    };
    [useful, with_ambient, shortest].into_iter().dedup().map(steps).collect()
}
