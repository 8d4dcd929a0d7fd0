//! Sends a step of an OpenAPI operation with the trace's real ids, and adds what it made to the inventory.

use std::sync::Arc;

use super::runner::Runner;
use crate::error::Result;
use crate::openapi::{ACTOR, Inventory, Novelty, Success};
use crate::oracle::{Record, Run};
use crate::target::{Operations, OwnWrite, Sending};
use crate::trace::{Input, Json, Step};

impl Runner<'_> {
    /// `None` if it was not sent.
    pub fn send_operation(&mut self, operations: &Operations, run: &mut Run, step: Step) -> Result<Option<Record>> {
        let mut input = step.input.as_deref().cloned().unwrap_or_default();
        let (index, novelty) = match resolve(operations, &run.inventory, &step, &mut input, self.target.salt()) {
            Ok(resolved) => resolved,
            Err(reason) => return Ok(self.record_of(run, step, Sending::Skipped(reason, None))),
        };
        let (document, (operation, role)) = (&operations.document, operations.operation(index));
        self.target.pin(operation, &mut input)?;
        let (actor, wire) = (step.args.get(ACTOR).and_then(Json::as_str), document.encode(operation, &input));
        let sending = self.target.send_operation(&step, actor, &operation.method, &document.base_path, wire)?;
        let Some(mut record) = self.record_of(run, step, sending) else { return Ok(None) };
        if record.is_ok()
            && let Some(reply) = record.reply()
        {
            let success = Success {
                operation,
                role,
                args: &record.step.args,
                input: &input,
                status: reply.status,
                location: reply.header("location"),
                body: reply.json(),
                novelty: novelty.as_ref(),
            };
            record.subject = run.inventory.learn(&operations.resources, &success);
            if !self.setup.config.target.reset.wipes() {
                // The next trace will list other leftovers.
                let is_repeatable = |resource| operations.resources.roles.iter().all(|role| !role.makes(resource));
                run.inventory.things.retain(|thing| thing.is_ours || is_repeatable(thing.resource));
            }
        }
        Ok(Some(Record { input: Some(Arc::new(input)), ..record }))
    }
}

/// Puts real ids into the input, and gives the operation's place. The error says why the step cannot be sent.
fn resolve(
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
