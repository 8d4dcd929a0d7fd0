//! Sends a step of an OpenAPI operation with the trace's real ids, and adds what it made to the inventory.

use std::sync::Arc;

use super::runner::Runner;
use crate::error::Result;
use crate::openapi::{Inventory, NEW, Novelty, STALE, Success, Thing, VERSION, unwrapped, unwrapped_mut};
use crate::oracle::{Record, Run};
use crate::target::{OperationCall, Operations, OwnWrite, Sending};
use crate::trace::{Input, Step};

/// How a create is refused whose name or the like is taken.
const MAY_BE_TAKEN: [u16; 3] = [400, 409, 422];

/// A step with real ids in its data.
pub struct Resolved {
    pub step: Step,
    pub index: usize,
    pub input: Input,
    novelty: Option<Novelty>,
}

impl Runner<'_> {
    /// `None` if it was not sent.
    pub fn send_operation(&mut self, operations: &Operations, run: &mut Run, step: Step) -> Result<Option<Record>> {
        let Some(resolved) = self.resolve(operations, run, step.clone())? else { return Ok(None) };
        let Some(record) = self.send_resolved(operations, run, resolved)? else { return Ok(None) };
        // With no reset, an earlier trace has left a thing with these very values.
        let may_clash = !self.setup.config.target.reset.wipes()
            && step.args.contains_key(NEW)
            && record.status().is_some_and(|status| MAY_BE_TAKEN.contains(&status));
        if may_clash
            && let Some(fresh) = operations.freshened(&step, self.target.salt())
            && let Some(resolved) = self.resolve(operations, run, fresh)?
            && let Some(mut second) = self.send_resolved(operations, run, resolved)?
        {
            second.attempt.exchanges.splice(..0, record.attempt.exchanges);
            return Ok(Some(Record { step, ..second }));
        }
        Ok(Some(record))
    }

    /// A step that cannot be sent is only noted.
    pub fn resolve(&mut self, operations: &Operations, run: &mut Run, step: Step) -> Result<Option<Resolved>> {
        let mut input = step.input.as_deref().cloned().unwrap_or_default();
        let (index, novelty) = match put_ids(operations, &run.inventory, &step, &mut input, self.target.salt()) {
            Ok(resolved) => resolved,
            Err(reason) => {
                self.record_of(run, step, Sending::Skipped(reason, None));
                return Ok(None);
            }
        };
        if let Some(version) = step.args.get(VERSION)
            && let Some(mut thing) = run.inventory.aimed_at(operations.operation(index).1, &step.args).cloned()
        {
            let history = &thing.history;
            let is_known =
                history.seen_at == Some(run.inventory.writes) && (history.etag.is_some() || input.if_match().is_none());
            if !is_known {
                self.read_again(operations, &run.inventory, &mut thing)?;
            }
            input.echo(&thing, version == STALE);
        }
        Ok(Some(Resolved { step, index, input, novelty }))
    }

    fn read_again(&mut self, operations: &Operations, inventory: &Inventory, thing: &mut Thing) -> Result<()> {
        let resource = &operations.resources.all[thing.resource];
        if let Some(read) = resource.read
            && let Some(input) = operations.plainest(read, inventory, Some(thing))
            && let Some(exchange) = self.send_aside(read, thing.history.owner.as_deref(), &input)?
            && let Some(reply) = exchange.reply.ok().filter(|reply| reply.is_success())
        {
            let shown = unwrapped(reply.json(), &resource.noun);
            Arc::make_mut(&mut thing.history).see(shown, reply.header("etag"), inventory.writes);
        }
        Ok(())
    }

    /// Adds what the config pins to the input.
    pub fn call<'a>(
        &self,
        operations: &'a Operations,
        index: usize,
        (step, actor): (&'a Step, Option<&'a str>),
        input: &mut Input,
    ) -> Result<OperationCall<'a>> {
        let operation = operations.operation(index).0;
        self.target.pin(operation, input)?;
        Ok(OperationCall { step, actor, operation, wire: operations.document.encode(operation, input) })
    }

    pub fn send_resolved(
        &mut self,
        operations: &Operations,
        run: &mut Run,
        mut resolved: Resolved,
    ) -> Result<Option<Record>> {
        let call =
            self.call(operations, resolved.index, (&resolved.step, resolved.step.actor()), &mut resolved.input)?;
        let sending = self.target.send_operation(&call)?;
        Ok(self.learn_from(operations, run, resolved, sending))
    }

    pub fn learn_from(
        &mut self,
        operations: &Operations,
        run: &mut Run,
        resolved: Resolved,
        sending: Sending,
    ) -> Option<Record> {
        let Resolved { step, input, novelty, .. } = resolved;
        let mut record = Record { input: Some(Arc::new(input)), ..self.record_of(run, step, sending)? };
        take_note(operations, &mut run.inventory, &mut record, novelty.as_ref());
        Some(record)
    }
}

/// Adds what a success made, showed or removed to the inventory.
pub fn take_note(operations: &Operations, inventory: &mut Inventory, record: &mut Record, novelty: Option<&Novelty>) {
    let Some(((index, input), reply)) =
        record.operation.zip(record.input.as_deref()).zip(record.reply()).filter(|_| record.is_ok())
    else {
        return;
    };
    // A read-only field is never the client's, even if it comes to hold what was sent.
    let (mut taken, read_only, (operation, role)) =
        (input.clone(), operations.read_only(index), operations.operation(index));
    if let Some(fields) = unwrapped_mut(&mut taken.body, operations.noun(index)) {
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
        novelty,
    };
    record.subject = inventory.learn(&operations.resources, &success);
    if !operations.config.target.reset.wipes() {
        // The next trace will list other leftovers.
        let is_repeatable = |resource| operations.resources.roles.iter().all(|role| !role.makes(resource));
        inventory.things.retain(|thing| thing.is_ours || is_repeatable(thing.resource));
    }
}

/// Puts real ids into the input, and gives the operation's place. The error says why the step cannot be sent.
fn put_ids(
    operations: &Operations,
    inventory: &Inventory,
    step: &Step,
    input: &mut Input,
    salt: u64,
) -> Result<(usize, Option<Novelty>), String> {
    let index = operations.place(&step.action).ok_or_else(|| format!("there is no operation {}", step.action))?;
    let novelty = match operations.own_write(index) {
        Some((writes, write)) => {
            Some(OwnWrite { operations, writes, write, index, step, inventory, salt }.resolve(input)?)
        }
        None => inventory.resolve(operations.operation(index).1, &step.args, input).map(|()| None)?,
    };
    Ok((index, novelty))
}
