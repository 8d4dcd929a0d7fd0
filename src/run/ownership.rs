//! Asks the service which entities are the trace's own, where there is no reset.

use crate::api::{Claim, Confinement, Inventory, NEW, Sighting, Thing, unwrapped};
use crate::drivers::{Operations, Reply};
use crate::oracle::Record;
use crate::trace::{Fields, Input, Step};
use itertools::Itertools;
use serde_json::Value as Json;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Method;

use super::runner::Runner;
use crate::error::Result;

/// The keys that a list showed.
pub type Keys = Vec<String>;

/// Where the entity comes from that a create answered with.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Ours,
    Old,
    Unknown,
}

impl Runner<'_> {
    /// Reads each entity in doubt that a write names. Says whether there was one.
    pub fn settle_doubts(
        &mut self,
        operations: &Operations,
        inventory: &mut Inventory,
        confinement: &Confinement,
    ) -> Result<bool> {
        let doubted = confinement.named().filter(|place| inventory.things[*place].claim == Claim::Doubted);
        let doubted = Vec::from_iter(doubted.unique());
        for &place in &doubted {
            let is_there = self.is_still_there(operations, inventory, place)?;
            inventory.things[place].claim = if is_there { Claim::Proven } else { Claim::Lost };
        }
        Ok(!doubted.is_empty())
    }

    fn is_still_there(&mut self, operations: &Operations, inventory: &mut Inventory, place: usize) -> Result<bool> {
        let thing = inventory.things[place].clone();
        let resource = &operations.resources.all[thing.resource];
        if thing.history.markers.is_empty() && thing.has_reusable_id() {
            return Ok(false);
        }
        let is_it = |body: &Json| {
            thing.has_marked_address()
                || !thing.has_reusable_id()
                || thing.sighting(body, &resource.noun) == Sighting::Shown
        };
        if resource.read.is_some() {
            return Ok(self.read_entity(operations, inventory, place)?.is_some_and(|reply| is_it(reply.json())));
        }
        let list = resource.lists.iter().find_map(|it| Some((*it, operations.plainest(*it, inventory, Some(&thing))?)));
        let entries = self.read_list(operations, list, thing.history.owner.as_deref())?.unwrap_or_default();
        Ok(entries.into_iter().any(|(key, fields)| key == thing.key(resource) && is_it(&fields.into())))
    }

    /// Reads an entity as its owner, and notes what that shows. `None` unless it is a success.
    pub fn read_entity(
        &mut self,
        operations: &Operations,
        inventory: &mut Inventory,
        place: usize,
    ) -> Result<Option<Arc<Reply>>> {
        let thing = &inventory.things[place];
        let resource = &operations.resources.all[thing.resource];
        let Some((read, input)) =
            resource.read.and_then(|it| Some((it, operations.plainest(it, inventory, Some(thing))?)))
        else {
            return Ok(None);
        };
        let reply = self.send_aside(read, thing.history.owner.as_deref(), &input)?.and_then(|it| it.reply.ok());
        let reply = reply.filter(|reply| reply.is_success());
        if let Some(reply) = &reply {
            let history = Arc::make_mut(&mut inventory.things[place].history);
            history.see(unwrapped(reply.json(), &resource.noun), reply.header("etag"), inventory.writes);
        }
        Ok(reply)
    }

    fn read_list(
        &mut self,
        operations: &Operations,
        list: Option<(usize, Input)>,
        actor: Option<&str>,
    ) -> Result<Option<Vec<(String, Fields)>>> {
        let Some((index, input)) = list else { return Ok(None) };
        let reply = self.send_aside(index, actor, &input)?.and_then(|it| it.reply.ok()).filter(|it| it.is_success());
        let resource = operations.resources.roles[index].collection.map(|it| &operations.resources.all[it]);
        Ok(resource.zip(reply).and_then(|(resource, reply)| resource.entries(&reply.bytes, reply.json())))
    }

    /// What the list that a create adds to shows now. `input` has the real ids.
    pub fn keys_beside(
        &mut self,
        operations: &Operations,
        inventory: &Inventory,
        step: &Step,
        input: &Input,
    ) -> Result<Option<Keys>> {
        let entries = self.read_list(operations, list_beside(operations, inventory, step, input), step.actor())?;
        Ok(entries.map(|entries| entries.into_iter().map(|(key, _)| key).collect()))
    }

    /// Notes what a write may have done to the trace's entities, and looks for a marker in the one that it made.
    pub fn note_confined_write(
        &mut self,
        operations: &Operations,
        inventory: &mut Inventory,
        record: &Record,
        confinement: &Confinement,
    ) -> Result<Option<Origin>> {
        let Some(index) = record.operation else { return Ok(None) };
        let made = made_by(inventory, record);
        if !record.is_refused() {
            // A parent does not go with what it holds.
            let has_parent = made.is_some_and(|place| inventory.things[place].history.parent.is_some());
            inventory.link(&Vec::from_iter(confinement.targets.iter().copied().skip(has_parent.into()).chain(made)));
        }
        if may_delete(operations, index) {
            let targets = if record.is_refused() { &[] } else { &confinement.targets[..] };
            let is_delete = operations.own_write(index).is_some_and(|(_, write)| write.is_sweeping);
            inventory.doubt(targets, is_delete, |thing| {
                !thing.history.markers.is_empty() && operations.resources.all[thing.resource].read.is_some()
            });
        }
        let (Some(place), Some(reply)) = (made, record.reply()) else {
            let written = confinement.targets.first().filter(|_| !record.is_refused());
            if let Some(thing) =
                written.map(|place| &mut inventory.things[*place]).filter(|it| !it.history.markers.is_empty())
            {
                Arc::make_mut(&mut thing.history).markers.extend(confinement.markers.values().cloned());
            }
            return Ok(None);
        };
        let mut origin = self.origin_by_marker(operations, inventory, place, reply)?;
        if origin != Origin::Ours {
            Arc::make_mut(&mut inventory.things[place].history).markers.clear();
        }
        if origin == Origin::Unknown && reply.status == 201 && is_only_in_own_parent(operations, inventory, place) {
            origin = Origin::Ours;
        }
        if origin == Origin::Ours {
            inventory.things[place].claim = Claim::Proven;
        }
        Ok(Some(origin))
    }

    /// A read has the last word, since a reply may repeat what was never stored.
    fn origin_by_marker(
        &mut self,
        operations: &Operations,
        inventory: &mut Inventory,
        place: usize,
        reply: &Reply,
    ) -> Result<Origin> {
        const FIRST_WAIT: Duration = Duration::from_millis(20);
        const LONGEST_WAIT: Duration = Duration::from_millis(500);
        let thing = inventory.things[place].clone();
        let resource = &operations.resources.all[thing.resource];
        if thing.has_marked_address() {
            return Ok(Origin::Ours);
        }
        if thing.history.markers.is_empty() {
            return Ok(Origin::Unknown);
        }
        let in_reply = thing.sighting(reply.json(), &resource.noun);
        let (mut read, mut wait) = (self.read_entity(operations, inventory, place)?, FIRST_WAIT);
        let is_on_its_way = reply.status == 202 && in_reply == Sighting::Absent && resource.read.is_some();
        while read.is_none() && is_on_its_way && wait < LONGEST_WAIT && self.setup.shared.stop.pause(wait) {
            (read, wait) = (self.read_entity(operations, inventory, place)?, 2 * wait);
        }
        let in_read = read.map_or(Sighting::Absent, |read| thing.sighting(read.json(), &resource.noun));
        Ok(match if in_read == Sighting::Absent { in_reply } else { in_read } {
            Sighting::Shown => Origin::Ours,
            Sighting::Contradicted => Origin::Old,
            Sighting::Absent => Origin::Unknown,
        })
    }

    /// Holds the entity that a create answered with against what its list showed just `before`.
    pub fn origin_by_list(
        &mut self,
        operations: &Operations,
        inventory: &mut Inventory,
        record: &Record,
        before: &Keys,
    ) -> Result<Origin> {
        let (Some(place), Some(input)) = (made_by(inventory, record), &record.input) else {
            return Ok(Origin::Unknown);
        };
        let key = inventory.things[place].key(&operations.resources.all[inventory.things[place].resource]);
        if before.contains(&key) {
            return Ok(Origin::Old);
        }
        let after = self.keys_beside(operations, inventory, record.operation_step(), input)?.unwrap_or_default();
        // An old entity that was touched may have moved into a list that shows only the latest, and pushed another out.
        let is_explained = record.status() != Some(201) && !before.iter().all(|old| after.contains(old));
        if !after.contains(&key) || is_explained {
            return Ok(Origin::Unknown);
        }
        inventory.things[place].claim = Claim::Proven;
        Ok(Origin::Ours)
    }
}

/// The place of the entity that a create answered with, while nothing shows whose it is.
pub fn made_by(inventory: &Inventory, record: &Record) -> Option<usize> {
    let is_new = |thing: &Thing| {
        thing.claim == Claim::Unproven && record.operation_step().args.get(NEW).is_some_and(|name| *name == *thing.name)
    };
    record.subject.filter(|place| inventory.things.get(*place).is_some_and(is_new))
}

/// Nothing in a new parent is old, unless another path leads to it too.
fn is_only_in_own_parent(operations: &Operations, inventory: &Inventory, place: usize) -> bool {
    let (thing, resources) = (&inventory.things[place], &operations.resources.all);
    let parent = thing.history.parent.as_ref().and_then(|name| inventory.named(name));
    parent.is_some_and(|parent| parent.is_ours() && thing.address.starts_with(&parent.address))
        && resources.iter().filter(|it| it.noun == resources[thing.resource].noun).count() == 1
}

/// The request for the list that a create adds to.
pub fn list_beside(
    operations: &Operations,
    inventory: &Inventory,
    step: &Step,
    input: &Input,
) -> Option<(usize, Input)> {
    let (create, role) = operations.operation(operations.place(&step.action)?);
    let request = |list: usize| match operations.operation(list).0.path == create.path {
        true => Some(Input { path: input.path.clone(), ..operations.least_input(list)? }),
        false => operations.plainest(list, inventory, inventory.aimed_at(role, &step.args)),
    };
    operations.resources.all[role.collection?].lists.iter().find_map(|list| Some((*list, request(*list)?)))
}

/// Whatever it is called, only a create, or a PUT or PATCH of one entity, is sure to leave the entities there.
fn may_delete(operations: &Operations, index: usize) -> bool {
    let (operation, role) = operations.operation(index);
    let is_update = role.is_item && [Method::PUT, Method::PATCH].contains(&operation.method);
    operations.own_write(index).is_some_and(|(_, write)| write.makes.is_none() && !is_update)
}

/// Whether one of some writes that go together could delete what another names, whose id might be reused in between.
pub fn endanger_each_other(operations: &Operations, inventory: &Inventory, writes: &[(usize, &Confinement)]) -> bool {
    writes.iter().permutations(2).any(|pair| {
        let ((index, first), (other, second)) = (pair[0], pair[1]);
        let reached = inventory.reach_of(&first.targets);
        may_delete(operations, *index)
            && operations.is_confined(*other)
            && second.named().any(|place| reached.contains(&place) && inventory.things[place].has_reusable_id())
    })
}

pub const ENDANGERED: &str =
    "another request of its group may delete what it names, and free that id for another client";
