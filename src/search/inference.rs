//! The part of running a step that needs an OpenAPI document, or that stands in for a model.

use std::sync::Arc;

use super::own_things::OwnWrite;
use super::rig::Rig;
use super::run::{Described, Place};
use super::surface::Surface;
use crate::api::{Api, Attempt, Sending};
use crate::error::Result;
use crate::graph::knowledge::{Knowledge, Sight};
use crate::openapi::inventory::{ACTOR, Novelty, Success};
use crate::trace::{Input, Json, Outcome, Step};

pub fn place(rig: &Rig, knowledge: &Knowledge) -> Place {
    let components = knowledge.components(rig.surface.as_ref().map(|surface| &surface.resources));
    Place { key: components.signature(), state: Described::Inferred(Arc::new(components)) }
}

/// The data of an operation's request, with the real ids.
#[derive(Default)]
pub struct Resolved {
    pub input: Input,
    novelty: Option<Novelty>,
}

pub fn send(surface: &Surface, api: &mut Api, knowledge: &Knowledge, step: &Step) -> Result<(Sending, Resolved)> {
    let (mut input, inventory) = (step.input.as_deref().cloned().unwrap_or_default(), &knowledge.inventory);
    let skipped = |reason| Ok((Sending::Skipped(reason), Resolved::default()));
    let Some(index) = surface.place(&step.action) else {
        return skipped(format!("there is no operation {}", step.action));
    };
    let (operation, role) = surface.operation(index);
    let resolved = match surface.own_write(index) {
        Some((writes, write)) => {
            OwnWrite { surface, writes, write, index, step, inventory, salt: api.salt() }.resolve(&mut input).map(Some)
        }
        None => inventory.resolve(role, &step.args, &mut input).map(|()| None),
    };
    let novelty = match resolved {
        Ok(novelty) => novelty,
        Err(reason) => return skipped(reason),
    };
    api.pin(operation, &mut input)?;
    let (actor, wire) = (step.args.get(ACTOR).and_then(Json::as_str), surface.document.encode(operation, &input));
    let sending = api.send_operation(step, actor, &operation.method, &surface.document.base_path, wire)?;
    Ok((sending, Resolved { input, novelty }))
}

/// Adds what a response shows to what the trace knows.
pub fn learn(rig: &Rig, knowledge: &mut Knowledge, step: &Step, resolved: &Resolved, attempt: &Attempt) {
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
    let subject = rig.surface.as_ref().and_then(|surface| {
        let (operation, role) = surface.operation(surface.place(&step.action).filter(|_| step.input.is_some())?);
        let location = reply.headers.get("location").and_then(|value| value.to_str().ok());
        let success =
            Success { operation, role, args: &step.args, input, status: reply.status, location, body: &body, novelty };
        knowledge.inventory.learn(&surface.resources, &success)
    });
    let is_shared = !rig.config.target.reset.wipes();
    if is_shared {
        // The next trace will list other leftovers.
        let is_repeatable =
            |resource| rig.surface.iter().flat_map(|it| &it.resources.roles).all(|role| !role.makes(resource));
        knowledge.inventory.things.retain(|thing| thing.is_ours || is_repeatable(thing.resource));
    }
    knowledge.bury(&was_alive);
    let template =
        rig.surface.as_ref().and_then(|surface| Some(surface.operation(surface.place(&step.action)?).0.path.as_str()));
    let topic =
        template.map_or(&*step.action, |path| path.rsplit('/').find(|segment| !segment.is_empty()).unwrap_or_default());
    let is_write = !exchange.request.method.is_safe();
    knowledge.see(&Sight {
        settings: &rig.config.signature,
        topic,
        subject,
        sent: &input.body,
        body: &body,
        is_write,
        is_shared,
    });
}
