//! Singletons such as `/preferences`, and the parts of an entity such as `/boards/{id}/settings`.
//!
//! Nothing makes one, and no step names one. So each is an entity only for the laws, from its first write on.

use super::history::History;
use crate::api::path_patterns::pattern_of;
use crate::api::{Claim, Effect, Entity, Inventory, Resource, Resources, Role, Success, id_text, unwrapped};
use crate::openapi::Operation;
use crate::trace::{ACTOR, Args, Json, VIA};
use itertools::Itertools;
use reqwest::Method;
use std::sync::Arc;

impl Resources {
    /// A path with a GET and a PUT or PATCH, which is neither an entity's nor a list's.
    pub(in crate::api) fn find_parts(&mut self, operations: &[Operation]) {
        let is_plain = |role: &Role| !role.is_item && role.collection.is_none();
        for (read, own) in operations.iter().enumerate().filter(|(_, it)| it.method == Method::GET) {
            let is_update = |it: &Operation| it.path == own.path && [Method::PUT, Method::PATCH].contains(&it.method);
            let updates = Vec::from_iter(operations.iter().positions(is_update));
            if is_plain(&self.roles[read]) && !updates.is_empty() {
                updates.into_iter().chain([read]).for_each(|index| self.roles[index].part = Some(self.all.len()));
                self.all.push(Resource { read: Some(read), is_part: true, ..Resource::new(&pattern_of(&own.path), 0) });
            }
        }
    }
}

impl Inventory {
    /// The part that a step goes to. Each actor may have a singleton of their own.
    pub fn part_for(&self, resources: &Resources, role: &Role, args: &Args) -> Option<Entity> {
        let (resource, holder) = (role.part?, self.aimed_at(role, args));
        let owner = holder.map_or(args.get(ACTOR).map(id_text), |it| it.history.owner.clone());
        let is_whole = |it: &Entity| it.is_alive && it.is_judged() && it.address.len() == role.path_params.len();
        if args.contains_key(VIA) || !holder.map_or(role.needs.is_empty(), is_whole) {
            return None;
        }
        let own = resources.all[resource].pattern.iter().rev().take_while(|it| *it != "{}").collect_vec();
        let whose = holder.map(|it| &it.name).or(owner.as_ref()).map(|it| format!("{it}'s ")).unwrap_or_default();
        let name = format!("{whose}{}", own.into_iter().rev().join("/").replace(['.', '#'], "-"));
        let new = Entity {
            name,
            resource,
            address: holder.map(|it| it.address.clone()).unwrap_or_default(),
            id: Json::Null,
            is_alive: true,
            claim: holder.map_or(Claim::Proven, |it| it.claim),
            names: Arc::default(),
            history: Arc::new(History { owner, parent: holder.map(|it| it.name.clone()), ..History::default() }),
        };
        // The holder's name may have passed to a later entity.
        Some(self.parts.iter().find(|it| it.is(&new)).cloned().unwrap_or(new))
    }

    pub(super) fn note_part(&mut self, resources: &Resources, success: &Success) -> Option<()> {
        let mut part =
            self.part_for(resources, success.role, success.args).filter(|_| success.role.effect == Effect::Update)?;
        let history = Arc::make_mut(&mut part.history);
        history.sent.extend(unwrapped(&success.input.body, &resources.all[part.resource].envelope));
        history.last_write = Some(success.operation.name.clone());
        self.parts.retain(|it| it.name != part.name);
        self.parts.push(part);
        Some(())
    }
}
