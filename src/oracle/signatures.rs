//! The part of running a step that needs an OpenAPI document, or that stands in for a model.

use std::sync::Arc;

use crate::error::Result;
use crate::graph::{ResponseFacts, Sight};
use crate::openapi::{ACTOR, Novelty, Success};
use crate::run::{Described, SeenState, Setup};
use crate::target::{Attempt, Operations, OwnWrite, Sending, Target};
use crate::trace::{Input, Json, Outcome, Step};

pub fn place(setup: &Setup, knowledge: &ResponseFacts) -> SeenState {
    let components = knowledge.components(setup.operations.as_ref().map(|operations| &operations.resources));
    SeenState { key: components.signature(), state: Described::Inferred(Arc::new(components)) }
}

/// The data of an operation's request, with the real ids.
#[derive(Default)]
pub struct Resolved {
    pub input: Input,
    novelty: Option<Novelty>,
}

pub fn send(
    operations: &Operations,
    target: &mut Target,
    knowledge: &ResponseFacts,
    step: &Step,
) -> Result<(Sending, Resolved)> {
    let (mut input, inventory) = (step.input.as_deref().cloned().unwrap_or_default(), &knowledge.inventory);
    let skipped = |reason| Ok((Sending::Skipped(reason), Resolved::default()));
    let Some(index) = operations.place(&step.action) else {
        return skipped(format!("there is no operation {}", step.action));
    };
    let (operation, role) = operations.operation(index);
    let resolved = match operations.own_write(index) {
        Some((writes, write)) => OwnWrite { operations, writes, write, index, step, inventory, salt: target.salt() }
            .resolve(&mut input)
            .map(Some),
        None => inventory.resolve(role, &step.args, &mut input).map(|()| None),
    };
    let novelty = match resolved {
        Ok(novelty) => novelty,
        Err(reason) => return skipped(reason),
    };
    target.pin(operation, &mut input)?;
    let (actor, wire) = (step.args.get(ACTOR).and_then(Json::as_str), operations.document.encode(operation, &input));
    let sending = target.send_operation(step, actor, &operation.method, &operations.document.base_path, wire)?;
    Ok((sending, Resolved { input, novelty }))
}

/// Adds what a response shows to what the trace knows.
pub fn learn(setup: &Setup, knowledge: &mut ResponseFacts, step: &Step, resolved: &Resolved, attempt: &Attempt) {
    let (input, novelty) = (&resolved.input, resolved.novelty.as_ref());
    let Some((exchange, Ok(reply))) = attempt.exchanges.last().map(|exchange| (exchange, &exchange.reply)) else {
        return;
    };
    if step.args.contains_key(ACTOR) {
        knowledge.note_credentials(reply.status == 401);
    }
    if attempt.event.outcome != Some(Outcome::Ok) {
        return;
    }
    let body = serde_json::from_slice(&reply.bytes).unwrap_or_default();
    let was_alive: Vec<_> = knowledge.inventory.things.iter().map(|thing| thing.is_alive).collect();
    let subject = setup.operations.as_ref().and_then(|operations| {
        let (operation, role) = operations.operation(operations.place(&step.action).filter(|_| step.input.is_some())?);
        let location = reply.headers.get("location").and_then(|value| value.to_str().ok());
        let success =
            Success { operation, role, args: &step.args, input, status: reply.status, location, body: &body, novelty };
        knowledge.inventory.learn(&operations.resources, &success)
    });
    let is_shared = !setup.config.target.reset.wipes();
    if is_shared {
        // The next trace will list other leftovers.
        let is_repeatable =
            |resource| setup.operations.iter().flat_map(|it| &it.resources.roles).all(|role| !role.makes(resource));
        knowledge.inventory.things.retain(|thing| thing.is_ours || is_repeatable(thing.resource));
    }
    knowledge.bury(&was_alive);
    let template = setup
        .operations
        .as_ref()
        .and_then(|operations| Some(operations.operation(operations.place(&step.action)?).0.path.as_str()));
    let topic =
        template.map_or(&*step.action, |path| path.rsplit('/').find(|segment| !segment.is_empty()).unwrap_or_default());
    let is_write = !exchange.request.method.is_safe();
    knowledge.see(&Sight {
        settings: &setup.config.signature,
        topic,
        subject,
        sent: &input.body,
        body: &body,
        is_write,
        is_shared,
    });
}
