//! Asks the service which entities are the trace's own, where there is no reset.

use std::sync::Arc;
use std::time::Duration;

use base::error::Result;
use itertools::Itertools;
use serde_json::Value as Json;

use super::attempt::Sending;
use super::call::HttpCall;
use super::driver::HttpDriver;
use super::reply::Reply;
use crate::api::{ApiMap, Claim, Confinement, Entity, Inventory, Sighting, unwrapped};
use crate::trace::{Fields, Input, NEW, Step};

/// The keys that a list showed.
pub type Keys = Vec<String>;

/// Where the entity comes from that a create answered with.
#[derive(Clone, Copy, PartialEq)]
pub enum Ownership {
    Ours,
    Old,
    Unknown,
}

impl HttpDriver {
    /// Reads each entity in doubt that a write names. Says whether there was one.
    pub fn settle_doubts(
        &mut self,
        api: &ApiMap,
        inventory: &mut Inventory,
        confinement: &Confinement,
    ) -> Result<bool> {
        let doubted = confinement.named().filter(|place| inventory.entities[*place].claim == Claim::Doubted);
        let doubted = Vec::from_iter(doubted.unique());
        for &place in &doubted {
            let is_there = self.is_still_there(api, inventory, place)?;
            inventory.entities[place].claim = if is_there { Claim::Proven } else { Claim::Lost };
        }
        Ok(!doubted.is_empty())
    }

    fn is_still_there(&mut self, api: &ApiMap, inventory: &mut Inventory, place: usize) -> Result<bool> {
        let entity = inventory.entities[place].clone();
        let resource = &api.resources.all[entity.resource];
        if entity.history.markers.is_empty() && entity.has_reusable_id() {
            return Ok(false);
        }
        let is_it = |body: &Json| {
            entity.has_marked_address()
                || !entity.has_reusable_id()
                || entity.sighting(body, &resource.envelope) == Sighting::Shown
        };
        if resource.read.is_some() {
            return Ok(self.read_entity(api, inventory, place)?.is_some_and(|reply| is_it(reply.json())));
        }
        let list = resource.lists.iter().find_map(|it| Some((*it, api.plainest(*it, inventory, Some(&entity))?)));
        let entries = self.read_list(api, list, entity.history.owner.as_deref())?.unwrap_or_default();
        Ok(entries.into_iter().any(|(key, fields)| key == entity.key(resource) && is_it(&fields.into())))
    }

    /// Reads an entity as its owner, and notes what that shows. `None` unless it is a success.
    pub fn read_entity(&mut self, api: &ApiMap, inventory: &mut Inventory, place: usize) -> Result<Option<Arc<Reply>>> {
        let entity = &inventory.entities[place];
        let resource = &api.resources.all[entity.resource];
        let Some((read, input)) = resource.read.and_then(|it| Some((it, api.plainest(it, inventory, Some(entity))?)))
        else {
            return Ok(None);
        };
        let reply = self.read(api, read, entity.history.owner.as_deref(), input)?;
        if let Some(reply) = &reply {
            let history = Arc::make_mut(&mut inventory.entities[place].history);
            history.see(unwrapped(reply.json(), &resource.envelope), reply.header("etag"), inventory.writes);
        }
        Ok(reply)
    }

    /// `None` unless it is a success.
    pub fn read(
        &mut self,
        api: &ApiMap,
        index: usize,
        actor: Option<&str>,
        input: Input,
    ) -> Result<Option<Arc<Reply>>> {
        let Sending::Sent(mut attempt) = self.send_aside(api, index, &api.bare_step(index, actor, input))? else {
            return Ok(None);
        };
        Ok(attempt.exchanges.pop().and_then(|it| it.reply.ok()).filter(|reply| reply.is_success()))
    }

    fn read_list(
        &mut self,
        api: &ApiMap,
        list: Option<(usize, Input)>,
        actor: Option<&str>,
    ) -> Result<Option<Vec<(String, Fields)>>> {
        let Some((index, input)) = list else { return Ok(None) };
        let reply = self.read(api, index, actor, input)?;
        let resource = api.resources.roles[index].collection.map(|it| &api.resources.all[it]);
        Ok(resource.zip(reply).and_then(|(resource, reply)| resource.entries(&reply.bytes, reply.json())))
    }

    /// What the list that a create adds to shows now. `input` has the real ids.
    pub fn keys_beside(
        &mut self,
        api: &ApiMap,
        inventory: &Inventory,
        step: &Step,
        input: &Input,
    ) -> Result<Option<Keys>> {
        let entries = self.read_list(api, list_beside(api, inventory, step, input), step.actor())?;
        Ok(entries.map(|entries| entries.into_iter().map(|(key, _)| key).collect()))
    }

    /// Notes what a write may have done to the trace's entities, and looks for a marker in the one that it made.
    pub fn note_confined_write(
        &mut self,
        api: &ApiMap,
        inventory: &mut Inventory,
        call: &HttpCall,
        confinement: &Confinement,
    ) -> Result<Option<Ownership>> {
        let Some(index) = call.operation else { return Ok(None) };
        let made = made_by(inventory, call);
        if !call.is_refused() {
            // A parent does not go with what it holds.
            let has_parent = made.is_some_and(|place| inventory.entities[place].history.parent.is_some());
            inventory.link(&Vec::from_iter(confinement.targets.iter().copied().skip(has_parent.into()).chain(made)));
        }
        if may_delete(api, index) {
            let targets = if call.is_refused() { &[] } else { &confinement.targets[..] };
            let is_delete = api.own_write(index).is_some_and(|(_, write)| write.is_sweeping);
            inventory.doubt(targets, is_delete, |entity| {
                !entity.history.markers.is_empty() && api.resources.all[entity.resource].read.is_some()
            });
        }
        let (Some(place), Some(reply)) = (made, call.reply()) else {
            let written = confinement.targets.first().filter(|_| !call.is_refused());
            if let Some(entity) =
                written.map(|place| &mut inventory.entities[*place]).filter(|it| !it.history.markers.is_empty())
            {
                Arc::make_mut(&mut entity.history).markers.extend(confinement.markers.values().cloned());
            }
            return Ok(None);
        };
        let mut ownership = self.ownership_by_marker(api, inventory, place, reply)?;
        if ownership != Ownership::Ours {
            Arc::make_mut(&mut inventory.entities[place].history).markers.clear();
        }
        if ownership == Ownership::Unknown && reply.status == 201 && is_only_in_own_parent(api, inventory, place) {
            ownership = Ownership::Ours;
        }
        if ownership == Ownership::Ours {
            inventory.entities[place].claim = Claim::Proven;
        }
        Ok(Some(ownership))
    }

    /// A read has the last word, since a reply may repeat what was never stored.
    fn ownership_by_marker(
        &mut self,
        api: &ApiMap,
        inventory: &mut Inventory,
        place: usize,
        reply: &Reply,
    ) -> Result<Ownership> {
        const FIRST_WAIT: Duration = Duration::from_millis(20);
        const LONGEST_WAIT: Duration = Duration::from_millis(500);
        let entity = inventory.entities[place].clone();
        let resource = &api.resources.all[entity.resource];
        if entity.has_marked_address() {
            return Ok(Ownership::Ours);
        }
        if entity.history.markers.is_empty() {
            return Ok(Ownership::Unknown);
        }
        let in_reply = entity.sighting(reply.json(), &resource.envelope);
        let (mut read, mut wait) = (self.read_entity(api, inventory, place)?, FIRST_WAIT);
        let is_on_its_way = reply.status == 202 && in_reply == Sighting::Absent && resource.read.is_some();
        while read.is_none() && is_on_its_way && wait < LONGEST_WAIT && self.handle.shared.stop.pause(wait) {
            (read, wait) = (self.read_entity(api, inventory, place)?, 2 * wait);
        }
        let in_read = read.map_or(Sighting::Absent, |read| entity.sighting(read.json(), &resource.envelope));
        Ok(match if in_read == Sighting::Absent { in_reply } else { in_read } {
            Sighting::Shown => Ownership::Ours,
            Sighting::Contradicted => Ownership::Old,
            Sighting::Absent => Ownership::Unknown,
        })
    }

    /// Holds the entity that a create answered with against what its list showed just `before`.
    pub fn ownership_by_list(
        &mut self,
        api: &ApiMap,
        inventory: &mut Inventory,
        call: &HttpCall,
        before: &Keys,
    ) -> Result<Ownership> {
        let (Some(place), Some(input)) = (made_by(inventory, call), &call.input) else {
            return Ok(Ownership::Unknown);
        };
        let key = inventory.entities[place].key(&api.resources.all[inventory.entities[place].resource]);
        if before.contains(&key) {
            return Ok(Ownership::Old);
        }
        let after = self.keys_beside(api, inventory, call.operation_step(), input)?.unwrap_or_default();
        // An old entity that was touched may have moved into a list that shows only the latest, and pushed another out.
        let is_explained = call.status() != Some(201) && !before.iter().all(|old| after.contains(old));
        if !after.contains(&key) || is_explained {
            return Ok(Ownership::Unknown);
        }
        inventory.entities[place].claim = Claim::Proven;
        Ok(Ownership::Ours)
    }
}

/// The place of the entity that a create answered with, while nothing shows whose it is.
pub fn made_by(inventory: &Inventory, call: &HttpCall) -> Option<usize> {
    let is_new = |entity: &Entity| {
        entity.claim == Claim::Unproven && call.operation_step().args.get(NEW).is_some_and(|name| *name == *entity.name)
    };
    call.subject.filter(|place| inventory.entities.get(*place).is_some_and(is_new))
}

/// Nothing in a new parent is old, unless another path leads to it too.
fn is_only_in_own_parent(api: &ApiMap, inventory: &Inventory, place: usize) -> bool {
    let (entity, resources) = (&inventory.entities[place], &api.resources.all);
    let parent = entity.history.parent.as_ref().and_then(|name| inventory.named(name));
    parent.is_some_and(|parent| parent.is_ours() && entity.address.starts_with(&parent.address))
        && resources.iter().filter(|it| it.noun == resources[entity.resource].noun).count() == 1
}

/// The request for the list that a create adds to.
pub fn list_beside(api: &ApiMap, inventory: &Inventory, step: &Step, input: &Input) -> Option<(usize, Input)> {
    let (create, role) = api.operation(api.place(&step.action)?);
    let request = |list: usize| match api.operation(list).0.path == create.path {
        true => Some(Input { path: input.path.clone(), ..api.least_input(list)? }),
        false => api.plainest(list, inventory, inventory.aimed_at(role, &step.args)),
    };
    api.resources.all[role.collection?].lists.iter().find_map(|list| Some((*list, request(*list)?)))
}

/// Whatever it is called, only a create, or a PUT or PATCH of one entity, is sure to leave the entities there.
fn may_delete(api: &ApiMap, index: usize) -> bool {
    api.own_write(index).is_some_and(|(_, write)| write.makes.is_none() && !api.operation(index).1.is_plain_update)
}

/// Whether one of some writes that go together could delete what another names, whose id might be reused in between.
pub fn endanger_each_other(api: &ApiMap, inventory: &Inventory, writes: &[(usize, &Confinement)]) -> bool {
    writes.iter().permutations(2).any(|pair| {
        let ((index, first), (other, second)) = (pair[0], pair[1]);
        let reached = inventory.reach_of(&first.targets);
        may_delete(api, *index)
            && api.is_confined(*other)
            && second.named().any(|place| reached.contains(&place) && inventory.entities[place].has_reusable_id())
    })
}

pub const ENDANGERED: &str =
    "another request of its group may delete what it names, and free that id for another client";

#[cfg(test)]
mod tests {
    use crate::search::Settings;
    use crate::testing::campaign;
    use crate::testing::notes::Notes;
    use crate::trace::Fields;
    use base::threads::lock;

    #[test]
    fn with_no_reset_only_the_rows_that_a_trace_made_are_written_to() {
        for bug in ["", "get-or-create"] {
            let notes = Notes::new(bug, false);
            let fields = |title: &str| Fields::from_iter([("title".to_owned(), title.into())]);
            for user in ["ann", "bob"] {
                let folder = lock(&notes.store).add(None, user, fields("an old folder"));
                lock(&notes.store).add(Some(folder), user, fields("an old note"));
            }
            let old = lock(&notes.store).rows.clone();
            campaign(&notes.setup, 600, Settings::default());
            let store = lock(&notes.store);
            assert!(old.iter().all(|(id, row)| store.rows.get(id) == Some(row)), "{bug}: {:?}", store.rows);
            assert!(store.rows.values().filter(|row| row.folder.is_some_and(|id| old.contains_key(&id))).count() == 2);
            for method in ["PUT", "PATCH", "DELETE"] {
                // A create that only ever gives an old row leaves nothing to write to.
                assert_eq!(store.writes.iter().any(|(own, _)| own == method), bug.is_empty(), "{bug}: {method}");
            }
        }
    }
}
