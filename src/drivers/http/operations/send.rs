//! Sends a step of an OpenAPI operation with the trace's real ids, and adds what it made to the inventory.

use std::sync::Arc;

use base::error::Result;

use super::media_type::{note_refused_type, use_accepted_type};
use super::request::OperationCall;
use crate::api::{
    ApiMap, Claim, Confinement, Effect, Inventory, Origins, OwnWrite, STALE, Success, VERSION, Values, same,
    unwrapped_mut,
};
use crate::drivers::driver::Group;
use crate::drivers::http::attempt::Sending;
use crate::drivers::http::call::HttpCall;
use crate::drivers::http::driver::HttpDriver;
use crate::drivers::http::ownership::{ENDANGERED, Ownership, endanger_each_other, list_beside, made_by};
use crate::trace::{Input, NEW, Step, mix};

/// How a create is refused whose name or the like is taken.
const MAY_BE_TAKEN: [u16; 3] = [400, 409, 422];

/// A step with real ids in its data.
pub struct Resolved {
    pub step: Step,
    pub index: usize,
    pub input: Input,
    pub origins: Origins,
    pub confinement: Option<Confinement>,
}

/// With the origin of what it made, where there is no reset.
type Sent = (HttpCall, Option<Ownership>);

impl HttpDriver {
    /// `None` if it was not sent.
    pub fn send_operation(&mut self, api: &ApiMap, inventory: &mut Inventory, step: Step) -> Result<Option<HttpCall>> {
        let step = self.handle.with_references(step);
        let Some(mut sent) = self.send_step(api, inventory, step.clone(), self.handle.salt())? else {
            return Ok(None);
        };
        // With no reset, an earlier trace has left an entity with these very values.
        let may_clash = !self.usage.config.target.reset.wipes()
            && step.args.contains_key(NEW)
            && sent.0.status().is_some_and(|status| MAY_BE_TAKEN.contains(&status));
        if may_clash
            && let Some(fresh) = api.freshened(&step, self.handle.salt())
            && let Some((second, ownership)) = self.send_step(api, inventory, fresh, self.handle.salt())?
        {
            sent = (after(sent.0, second), ownership);
        }
        let (call, ownership) = sent;
        let call = if ownership == Some(Ownership::Unknown) { self.create_again(api, inventory, call)? } else { call };
        Ok(Some(HttpCall { step, ..call }))
    }

    /// For a create whose entity carries no marker. A get-or-create gives the same one again. If this gives another, which
    /// the list lacked just before, that one is the trace's. With no list to ask, two 201s have to do.
    fn create_again(&mut self, api: &ApiMap, inventory: &mut Inventory, first: HttpCall) -> Result<HttpCall> {
        let makes = first.operation.and_then(|index| api.own_write(index)?.1.makes);
        let (Some(place), Some(input), Some(_)) = (made_by(inventory, &first), &first.input, makes) else {
            return Ok(first);
        };
        let (kept, control) = (inventory.clone(), inventory.entities[place].clone());
        let before = self.keys_beside(api, &kept, &first.step, input)?;
        let can_tell = match &before {
            Some(keys) => keys.contains(&control.key(&api.resources.all[control.resource])),
            None => first.status() == Some(201) && list_beside(api, &kept, &first.step, input).is_none(),
        };
        if !can_tell {
            return Ok(first);
        }
        inventory.entities.truncate(place);
        inventory.unlink_from(place);
        let (step, salt) = (first.step.clone(), mix(self.handle.salt(), place as u64));
        let second = self.send_step(api, inventory, step, salt)?.filter(|(second, _)| !second.is_refused());
        let Some((second, ownership)) = second else {
            *inventory = kept;
            return Ok(first);
        };
        let is_another = |place: &usize| !same(&inventory.entities[*place].address, &control.address);
        match (made_by(inventory, &second).filter(is_another), &before) {
            _ if ownership != Some(Ownership::Unknown) => {}
            (Some(_), Some(before)) => _ = self.ownership_by_list(api, inventory, &second, before)?,
            (Some(place), None) if second.status() == Some(201) => inventory.entities[place].claim = Claim::Proven,
            _ => {}
        }
        Ok(after(first, second))
    }

    fn send_step(&mut self, api: &ApiMap, inventory: &mut Inventory, step: Step, salt: u64) -> Result<Option<Sent>> {
        let resolved = self.resolve(api, inventory, step, salt)?;
        resolved.map_or(Ok(None), |resolved| self.send_resolved(api, inventory, resolved))
    }

    /// A step that cannot be sent is only noted. `salt` is for its unique values.
    fn resolve(&mut self, api: &ApiMap, inventory: &mut Inventory, step: Step, salt: u64) -> Result<Option<Resolved>> {
        let mut resolved = loop {
            let mut input = step.input.as_deref().cloned().unwrap_or_default();
            let resolved =
                self.handle.follow_references(&mut input).and_then(|()| put_ids(api, inventory, &step, input, salt));
            match resolved {
                Ok(Resolved { index, confinement: Some(confinement), .. })
                    if api.is_confined(index) && self.settle_doubts(api, inventory, &confinement)? => {}
                Ok(resolved) => break resolved,
                Err(reason) => {
                    self.skip(step, &reason);
                    return Ok(None);
                }
            }
        };
        if let Some(version) = step.args.get(VERSION)
            && let Some(aimed) = inventory.aimed_at(api.operation(resolved.index).1, &step.args)
            && let Some(place) = inventory.place_of(aimed)
        {
            let history = &aimed.history;
            if history.seen_at != Some(inventory.writes)
                || history.etag.is_none() && resolved.input.if_match().is_some()
            {
                self.read_entity(api, inventory, place)?;
            }
            resolved.origins.extend(resolved.input.echo(&inventory.entities[place], version == STALE, &api.fields));
        }
        Ok(Some(resolved))
    }

    /// Every id and version is put in before the first request goes out, even where they go in turn. Gives each call
    /// with its place.
    pub fn send_operations_together(
        &mut self,
        api: &ApiMap,
        inventory: &mut Inventory,
        group: Group,
    ) -> Result<Vec<(usize, HttpCall)>> {
        let (mut members, mut calls) = (Vec::new(), Vec::new());
        for step in group.steps {
            members.extend(self.resolve(
                api,
                inventory,
                self.handle.with_references(step.clone()),
                self.handle.salt(),
            )?);
        }
        let writes = Vec::from_iter(members.iter().filter_map(|it| Some((it.index, it.confinement.as_ref()?))));
        if endanger_each_other(api, inventory, &writes) {
            group.steps.iter().for_each(|step| self.skip(step.clone(), ENDANGERED));
        } else if let Some(order) = group.in_turn {
            let mut members = Vec::from_iter(members.into_iter().map(Some));
            for &place in order {
                let Some(member) = members.get_mut(place).and_then(Option::take) else { continue };
                calls.extend(self.send_resolved(api, inventory, member)?.map(|(call, _)| (place, call)));
            }
        } else {
            let ready =
                members.iter_mut().map(|it| self.prepare(api, it.index, &it.step, &mut it.input, &mut it.origins));
            let ready = ready.collect::<Result<Vec<_>>>()?;
            let sendings = self.handle.send_operations_together(&ready)?;
            for (place, (member, sending)) in members.into_iter().zip(sendings).enumerate() {
                calls.extend(self.learn_from(api, inventory, member, sending)?.map(|(call, _)| (place, call)));
            }
        }
        Ok(calls)
    }

    /// Adds what the config pins to the input.
    pub fn prepare<'a>(
        &self,
        api: &'a ApiMap,
        index: usize,
        step: &'a Step,
        input: &mut Input,
        origins: &mut Origins,
    ) -> Result<OperationCall<'a>> {
        let operation = api.operation(index).0;
        input.renew_idempotency_keys(rand::random);
        origins.extend(self.handle.pin(operation, input)?);
        use_accepted_type(api, index, input);
        let method = api.method_for(index, input).unwrap_or_else(|| operation.method.clone());
        Ok(OperationCall {
            step,
            actor: step.actor(),
            index,
            operation,
            method,
            wire: api.document.encode(operation, input),
        })
    }

    pub fn send_resolved(
        &mut self,
        api: &ApiMap,
        inventory: &mut Inventory,
        mut resolved: Resolved,
    ) -> Result<Option<Sent>> {
        let Resolved { step, index, input, origins, .. } = &mut resolved;
        let mut sending = self.handle.send_operation(&self.prepare(api, *index, step, input, origins)?)?;
        if note_refused_type(api, *index, input, &sending).is_some() {
            sending = self.handle.send_operation(&self.prepare(api, *index, step, input, origins)?)?;
        }
        self.learn_from(api, inventory, resolved, sending)
    }

    pub fn learn_from(
        &mut self,
        api: &ApiMap,
        inventory: &mut Inventory,
        resolved: Resolved,
        sending: Sending,
    ) -> Result<Option<Sent>> {
        let Resolved { step, input, origins, confinement, .. } = resolved;
        let Some(call) = self.call_of(step, sending) else { return Ok(None) };
        let mut call = HttpCall { input: Some(Arc::new(input)), origins, ..call };
        inventory.is_incomplete |= call.operation.is_none() && call.is_ok() && !call.is_safe();
        self.follow_write(api, inventory, &mut call)?;
        take_note(api, inventory, &mut call, confinement.as_ref());
        let ownership = confinement.map(|it| self.note_confined_write(api, inventory, &call, &it)).transpose()?;
        Ok(Some((call, ownership.flatten())))
    }
}

/// The record of a step that took two requests.
fn after(first: HttpCall, mut second: HttpCall) -> HttpCall {
    second.attempt.exchanges.splice(..0, first.attempt.exchanges);
    second
}

/// Adds what a success made, showed or removed to the inventory.
pub fn take_note(api: &ApiMap, inventory: &mut Inventory, call: &mut HttpCall, confinement: Option<&Confinement>) {
    let (Some(index), Some(input), Some(reply), true) =
        (call.operation, &call.input, call.reply(), call.is_ok() && !call.has_failed_later)
    else {
        return;
    };
    api.observations().succeeded.insert(index);
    // A read-only field is never the client's, even if it comes to hold what was sent.
    let (mut taken, read_only, (operation, role)) = (Input::clone(input), api.read_only(index), api.operation(index));
    if let Some(fields) = unwrapped_mut(&mut taken.body, api.envelope(index)) {
        fields.retain(|name, _| read_only.iter().all(|it| it.name != *name));
    }
    let key =
        call.told.as_ref().and_then(|told| role.key.iter().map(|pointer| told.at(pointer)).collect::<Option<Vec<_>>>());
    // Where the key had to be searched for, the reply may be about something else.
    let holder = role.key.last().map(|pointer| {
        let holder = call.told.as_ref()?.at(pointer.rsplit_once('/')?.0).filter(|_| !pointer.starts_with("/task"))?;
        let own = api.resources.all[role.collection?].key_in(holder.as_object()?)?;
        (same(&own, key.as_ref()?) && holder.get("id").is_some()).then_some(holder)
    });
    let holder = holder.map(Option::unwrap_or_default);
    let known = inventory.entities.len();
    let success = Success {
        key,
        operation,
        role,
        args: &call.operation_step().args,
        input: &taken,
        status: reply.status,
        location: reply.header("location"),
        etag: reply.header("etag"),
        body: holder.as_ref().unwrap_or(reply.json()),
        markers: confinement.map(|it| &it.markers),
    };
    call.subject = inventory.learn(&api.resources, &success);
    if let Some(told) = call.told.clone().filter(|_| !call.is_large()) {
        inventory.note_answer(&operation.name, told);
    }
    if api.config.target.reset.wipes() {
        for entity in inventory
            .entities
            .iter_mut()
            .skip(known)
            .filter(|it| it.claim == Claim::Found && role.effect == Effect::Read)
        {
            // A list of links shows entities too, whose read is at another path.
            let read = api.resources.all[entity.resource].read.and_then(|it| api.operation(it).1.needs.last());
            let history = Arc::make_mut(&mut entity.history);
            history.is_seeded = read.is_some_and(|need| need.resource == entity.resource);
            history.owner = call.step.actor().filter(|_| history.is_seeded).map(str::to_owned);
        }
    } else {
        // The next trace will list other leftovers.
        let is_repeatable = |resource: usize| {
            api.resources.all[resource].is_unmade || api.resources.roles.iter().all(|role| !role.makes(resource))
        };
        inventory.entities.retain(|entity| entity.claim != Claim::Found || is_repeatable(entity.resource));
    }
}

/// Puts real ids into the input. The error says why the step cannot be sent.
fn put_ids(api: &ApiMap, inventory: &Inventory, step: &Step, mut input: Input, salt: u64) -> Result<Resolved, String> {
    let index = api.place(&step.action).ok_or_else(|| format!("there is no operation {}", step.action))?;
    if api.method_for(index, &input).is_none() {
        return Err("an undeclared method may change what no reset brings back, or what a filter leaves out".to_owned());
    }
    let (origins, confinement) = match api.own_write(index) {
        Some((writes, write)) => {
            let own = OwnWrite { api, writes, write, index, step, inventory, values: Values::Drawn(salt) };
            let mut confinement = own.resolve(&mut input)?;
            (std::mem::take(&mut confinement.origins), Some(confinement))
        }
        None => (inventory.resolve(api.operation(index).1, &step.args, &mut input)?, None),
    };
    Ok(Resolved { step: step.clone(), index, input, origins, confinement })
}
