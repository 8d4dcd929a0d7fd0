//! Sends a step of an OpenAPI operation with the trace's real ids, and adds what it made to the inventory.

use super::ownership::{Origin, list_beside, made_by};
use crate::drivers::Values;
use std::sync::Arc;

use super::runner::Runner;
use crate::api::{Claim, Confinement, Inventory, NEW, STALE, Success, VERSION, same, unwrapped_mut};
use crate::drivers::{ApiMap, OperationCall, OwnWrite, Sending};
use crate::error::Result;
use crate::oracle::{Record, Run};
use crate::trace::{Input, Step, mix};

/// How a create is refused whose name or the like is taken.
const MAY_BE_TAKEN: [u16; 3] = [400, 409, 422];

/// A step with real ids in its data.
pub struct Resolved {
    pub step: Step,
    pub index: usize,
    pub input: Input,
    pub confinement: Option<Confinement>,
}

/// With the origin of what it made, where there is no reset.
type Sent = (Record, Option<Origin>);

impl Runner<'_> {
    /// `None` if it was not sent.
    pub fn send_operation(&mut self, api: &ApiMap, run: &mut Run, step: Step) -> Result<Option<Record>> {
        let step = self.target.with_references(step);
        let Some(mut sent) = self.send_step(api, run, step.clone(), self.target.salt())? else {
            return Ok(None);
        };
        // With no reset, an earlier trace has left an entity with these very values.
        let may_clash = !self.setup.config.target.reset.wipes()
            && step.args.contains_key(NEW)
            && sent.0.status().is_some_and(|status| MAY_BE_TAKEN.contains(&status));
        if may_clash
            && let Some(fresh) = api.freshened(&step, self.target.salt())
            && let Some((second, origin)) = self.send_step(api, run, fresh, self.target.salt())?
        {
            sent = (after(sent.0, second), origin);
        }
        let (record, origin) = sent;
        let record = if origin == Some(Origin::Unknown) { self.create_again(api, run, record)? } else { record };
        Ok(Some(Record { step, ..record }))
    }

    /// For a create whose entity carries no marker. A get-or-create gives the same one again. If this gives another, which
    /// the list lacked just before, that one is the trace's. With no list to ask, two 201s have to do.
    fn create_again(&mut self, api: &ApiMap, run: &mut Run, first: Record) -> Result<Record> {
        let makes = first.operation.and_then(|index| api.own_write(index)?.1.makes);
        let (Some(place), Some(input), Some(_)) = (made_by(&run.inventory, &first), &first.input, makes) else {
            return Ok(first);
        };
        let (kept, control) = (run.inventory.clone(), run.inventory.entities[place].clone());
        let before = self.keys_beside(api, &kept, &first.step, input)?;
        let can_tell = match &before {
            Some(keys) => keys.contains(&control.key(&api.resources.all[control.resource])),
            None => first.status() == Some(201) && list_beside(api, &kept, &first.step, input).is_none(),
        };
        if !can_tell {
            return Ok(first);
        }
        run.inventory.entities.truncate(place);
        run.inventory.unlink_from(place);
        let (step, salt) = (first.step.clone(), mix(self.target.salt(), place as u64));
        let second = self.send_step(api, run, step, salt)?.filter(|(second, _)| !second.is_refused());
        let Some((second, origin)) = second else {
            run.inventory = kept;
            return Ok(first);
        };
        let is_another = |place: &usize| !same(&run.inventory.entities[*place].address, &control.address);
        match (made_by(&run.inventory, &second).filter(is_another), &before) {
            _ if origin != Some(Origin::Unknown) => {}
            (Some(_), Some(before)) => _ = self.origin_by_list(api, &mut run.inventory, &second, before)?,
            (Some(place), None) if second.status() == Some(201) => run.inventory.entities[place].claim = Claim::Proven,
            _ => {}
        }
        Ok(after(first, second))
    }

    fn send_step(&mut self, api: &ApiMap, run: &mut Run, step: Step, salt: u64) -> Result<Option<Sent>> {
        let resolved = self.resolve(api, run, step, salt)?;
        resolved.map_or(Ok(None), |resolved| self.send_resolved(api, run, resolved))
    }

    /// A step that cannot be sent is only noted. `salt` is for its unique values.
    pub fn resolve(&mut self, api: &ApiMap, run: &mut Run, step: Step, salt: u64) -> Result<Option<Resolved>> {
        let (index, mut input, confinement) = loop {
            let mut input = step.input.as_deref().cloned().unwrap_or_default();
            match self
                .target
                .follow_references(&mut input)
                .and_then(|()| put_ids(api, &run.inventory, &step, &mut input, salt))
            {
                Ok((index, Some(confinement)))
                    if api.is_confined(index) && self.settle_doubts(api, &mut run.inventory, &confinement)? => {}
                Ok((index, confinement)) => break (index, input, confinement),
                Err(reason) => {
                    self.record_of(run, step, Sending::Skipped(reason, None));
                    return Ok(None);
                }
            }
        };
        let inventory = &mut run.inventory;
        if let Some(version) = step.args.get(VERSION)
            && let Some(place) =
                inventory.aimed_at(api.operation(index).1, &step.args).and_then(|it| inventory.place_of(it))
        {
            let history = &inventory.entities[place].history;
            if history.seen_at != Some(inventory.writes) || history.etag.is_none() && input.if_match().is_some() {
                self.read_entity(api, inventory, place)?;
            }
            input.echo(&inventory.entities[place], version == STALE);
        }
        Ok(Some(Resolved { step, index, input, confinement }))
    }

    /// Adds what the config pins to the input.
    pub fn call<'a>(
        &self,
        api: &'a ApiMap,
        index: usize,
        (step, actor): (&'a Step, Option<&'a str>),
        input: &mut Input,
    ) -> Result<OperationCall<'a>> {
        let operation = api.operation(index).0;
        self.target.pin(operation, input)?;
        Ok(OperationCall { step, actor, operation, wire: api.document.encode(operation, input) })
    }

    pub fn send_resolved(&mut self, api: &ApiMap, run: &mut Run, mut resolved: Resolved) -> Result<Option<Sent>> {
        let call = self.call(api, resolved.index, (&resolved.step, resolved.step.actor()), &mut resolved.input)?;
        let sending = self.target.send_operation(&call)?;
        self.learn_from(api, run, resolved, sending)
    }

    pub fn learn_from(
        &mut self,
        api: &ApiMap,
        run: &mut Run,
        resolved: Resolved,
        sending: Sending,
    ) -> Result<Option<Sent>> {
        let Resolved { step, input, confinement, .. } = resolved;
        let Some(record) = self.record_of(run, step, sending) else { return Ok(None) };
        let mut record = Record { input: Some(Arc::new(input)), ..record };
        take_note(api, &mut run.inventory, &mut record, confinement.as_ref());
        let origin =
            confinement.map(|it| self.note_confined_write(api, &mut run.inventory, &record, &it)).transpose()?;
        Ok(Some((record, origin.flatten())))
    }
}

/// The record of a step that took two requests.
fn after(first: Record, mut second: Record) -> Record {
    second.attempt.exchanges.splice(..0, first.attempt.exchanges);
    second
}

/// Adds what a success made, showed or removed to the inventory.
pub fn take_note(api: &ApiMap, inventory: &mut Inventory, record: &mut Record, confinement: Option<&Confinement>) {
    let Some(((index, input), reply)) =
        record.operation.zip(record.input.as_deref()).zip(record.reply()).filter(|_| record.is_ok())
    else {
        return;
    };
    // A read-only field is never the client's, even if it comes to hold what was sent.
    let (mut taken, read_only, (operation, role)) = (input.clone(), api.read_only(index), api.operation(index));
    if let Some(fields) = unwrapped_mut(&mut taken.body, api.noun(index)) {
        fields.retain(|name, _| read_only.iter().all(|it| it.name != *name));
    }
    let success = Success {
        operation,
        role,
        args: &record.operation_step().args,
        input: &taken,
        status: reply.status,
        location: reply.header("location"),
        etag: reply.header("etag"),
        body: reply.json(),
        markers: confinement.map(|it| &it.markers),
    };
    record.subject = inventory.learn(&api.resources, &success);
    if !api.config.target.reset.wipes() {
        // The next trace will list other leftovers.
        let is_repeatable = |resource| api.resources.roles.iter().all(|role| !role.makes(resource));
        inventory.entities.retain(|entity| entity.claim != Claim::Found || is_repeatable(entity.resource));
    }
}

/// Puts real ids into the input, and gives the operation's place. The error says why the step cannot be sent.
fn put_ids(
    api: &ApiMap,
    inventory: &Inventory,
    step: &Step,
    input: &mut Input,
    salt: u64,
) -> Result<(usize, Option<Confinement>), String> {
    let index = api.place(&step.action).ok_or_else(|| format!("there is no operation {}", step.action))?;
    let confinement = match api.own_write(index) {
        Some((writes, write)) => {
            Some(OwnWrite { api, writes, write, index, step, inventory, values: Values::Drawn(salt) }.resolve(input)?)
        }
        None => inventory.resolve(api.operation(index).1, &step.args, input).map(|()| None)?,
    };
    Ok((index, confinement))
}
