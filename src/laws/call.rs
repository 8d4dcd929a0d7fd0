//! A checked step, with what was read before it.

use std::sync::Arc;

use reqwest::Method;

use super::listing::Listing;
use super::values::{resembles, shows};
use super::view::{View, sent_exhibit};
use crate::api::{ApiMap, Effect, Entity, Inventory, Role, unwrapped};
use crate::drivers::http::{Exchange, HttpCall};
use crate::openapi::Operation;
use crate::trace::{Exhibit, Fields, Input, Json, NEW, Step, VIA};

/// What was read just before a step.
#[derive(Clone, Default)]
pub struct Before {
    /// Each entity as its owner saw it.
    pub entities: Vec<(Entity, Arc<View>)>,
    /// The list that the step may add to.
    pub listing: Option<Listing>,
    /// The outermost sign that the step's entity is hidden from its actor.
    pub hidden: Option<(Entity, Arc<View>)>,
    /// The entities that the step's fields name, and that are hidden from its actor.
    pub hidden_referents: Vec<(Entity, Arc<View>)>,
    /// By entity: the fields that moved while nothing was sent.
    pub restless: Vec<(String, String)>,
}

impl Before {
    pub fn view(&self, entity: &Entity) -> Option<&View> {
        self.entities.iter().find(|(own, _)| own.is(entity)).map(|(_, view)| &**view).filter(|view| view.is_shown())
    }

    /// The fields that a client had written, and that the service had kept.
    pub fn written(&self, entity: &Entity, api: &ApiMap) -> Vec<&str> {
        let then = self.entities.iter().find(|(own, _)| own.is(entity));
        let fields = then.into_iter().flat_map(|(entity, view)| written(entity, &view.fields, api));
        fields.filter(|field| self.is_steady(entity, field)).collect()
    }

    pub fn is_steady(&self, entity: &Entity, field: &str) -> bool {
        !self.restless.iter().any(|(name, own)| *name == entity.name && own == field)
    }
}

pub fn written<'a>(entity: &'a Entity, shown: &Fields, api: &ApiMap) -> Vec<&'a str> {
    let is_kept = |name: &str, sent| {
        !api.field(name).is_bookkeeping
            && shown.get(name).is_some_and(|it| resembles(sent, it) || api.is_reference(name) && shows(sent, it))
    };
    entity.history.sent.iter().filter(|(name, sent)| is_kept(name, sent)).map(|(name, _)| name.as_str()).collect()
}

/// A step that has been answered.
pub struct CheckedCall<'a> {
    pub index: usize,
    pub operation: &'a Operation,
    pub role: &'a Role,
    pub step: &'a Step,
    pub actor: Option<&'a str>,
    pub input: &'a Input,
    pub http: &'a HttpCall,
    pub exchange: &'a Exchange,
    pub is_ok: bool,
    /// The trace's own entity that its path names, through that entity's own parents.
    pub aimed: Option<&'a Entity>,
    pub made: Option<&'a Entity>,
    /// Set if it is a write that succeeded, to an entity that is known.
    pub write: Option<Written<'a>>,
    pub before: &'a Before,
}

pub struct Written<'a> {
    pub entity: &'a Entity,
    /// It went to the entity itself, and not to a path below it.
    pub is_about: bool,
    /// The fields that it gave the entity.
    pub sent: Fields,
}

impl<'a> CheckedCall<'a> {
    pub fn of(api: &'a ApiMap, inventory: &'a Inventory, http: &'a HttpCall, before: &'a Before) -> Option<Self> {
        let (index, step, input) = (http.operation?, http.operation_step(), http.input.as_deref()?);
        let (operation, role) = api.operation(index);
        let made = http.subject.and_then(|place| inventory.entities.get(place));
        let made =
            made.filter(|entity| entity.is_ours() && step.args.get(NEW).is_some_and(|name| *name == *entity.name));
        let is_astray = step.args.contains_key(VIA);
        let aimed = inventory.aimed_at(role, &step.args).filter(|entity| entity.is_judged() && !is_astray);
        // A made-up id may have named any entity, so nobody knows which was written to.
        let is_named = |param: &String| step.args.contains_key(param) || api.is_given(operation, param);
        let is_known = made.is_some() || role.needs.last().is_none_or(|need| is_named(role.param(need)));
        let has_written = http.is_ok()
            && !http.has_failed_later
            && role.effect != Effect::Read
            && !is_astray
            && !api.fields.is_dry_run(input);
        let part = inventory.part_for(&api.resources, role, &step.args).and_then(|it| inventory.named(&it.name));
        let part = part.filter(|it| before.view(it).is_some());
        let written = |entity: &'a Entity| {
            let is_about = made.is_some() || api.resources.is_about(role, entity.resource);
            let noun = &api.resources.all[entity.resource].envelope;
            Written { entity, is_about, sent: if is_about { unwrapped(&input.body, noun) } else { Fields::new() } }
        };
        let write = if has_written && is_known { part.or(made).or(aimed).map(written) } else { None };
        let (actor, exchange, is_ok) = (step.actor(), http.exchange()?, http.is_ok());
        Some(Self { index, operation, role, step, actor, input, http, exchange, is_ok, aimed, made, write, before })
    }

    /// Its write, if that is a PUT or a PATCH of an entity that was there, with the read before it.
    pub fn update(&self) -> Option<(&Written<'a>, &'a View)> {
        let write = self.write_by(Method::PATCH).or(self.write_by(Method::PUT))?;
        Some((write, self.before.view(write.entity)?))
    }

    /// With the value that it sent in a field marked.
    pub fn exhibit(&self, field: &str, value: &Json) -> Exhibit {
        sent_exhibit("what was sent", self.exchange, field, value)
    }

    /// Its write, if that went to the entity itself by this method.
    pub fn write_by(&self, method: Method) -> Option<&Written<'a>> {
        self.write.as_ref().filter(|write| write.is_about && self.operation.method == method)
    }
}
