//! Reads an action's request as a step of the document's operation, so that the laws can follow it.

use std::sync::Arc;

use base::error::Result;
use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use url::Url;

use super::confine::Admitted;
use crate::api::{ApiMap, Effect, Entity, Inventory, id_text};
use crate::config::Action;
use crate::drivers::http::call::HttpCall;
use crate::drivers::http::driver::HttpDriver;
use crate::drivers::http::exchange::Outgoing;
use crate::drivers::http::operations::take_note;
use crate::drivers::http::ownership::Ownership;
use crate::trace::{ACTOR, Fields, Input, Json, NEW, Step};

impl HttpDriver {
    /// Adds what an action did to the inventory.
    pub fn follow(
        &mut self,
        inventory: &mut Inventory,
        call: &mut HttpCall,
        admitted: Option<&Admitted>,
    ) -> Result<Option<Ownership>> {
        let usage = self.usage.clone();
        let Some(api) = usage.followed().or(usage.confining()) else {
            return Ok(None);
        };
        let is_one_request = self.usage.config.actions.get(&call.step.action).is_some_and(Action::is_one_request);
        let request = call.exchange().map(|exchange| &exchange.request).filter(|_| is_one_request);
        let step = request.and_then(|request| api.step_of(request, self.handle.base_url(), inventory));
        // What the laws cannot see would make them blame the next step.
        inventory.is_incomplete |= step.is_none() && !call.is_refused() && !(is_one_request && call.is_safe());
        if let Some(step) = step {
            call.input.clone_from(&step.input);
            call.as_operation = Some(Step { check: call.step.check, ..step });
            take_note(api, inventory, call, admitted.map(|it| &it.confinement));
        }
        admitted.map_or(Ok(None), |admitted| self.note_admitted(inventory, call, admitted))
    }
}

/// A value of a query or a form, which may stand for a number or a flag.
fn field((name, text): (std::borrow::Cow<str>, std::borrow::Cow<str>)) -> (String, Json) {
    let typed = serde_json::from_str(&text)
        .ok()
        .filter(|value: &Json| (value.is_i64() || value.is_boolean()) && value.to_string() == text);
    (name.into_owned(), typed.unwrap_or_else(|| text.into()))
}

impl ApiMap {
    pub fn reached_by(&self, request: &Outgoing, base: &Url) -> Option<usize> {
        self.place(&self.document.called(&request.method, &request.url, base)?.name)
    }

    pub fn step_of(&self, request: &Outgoing, base: &Url, inventory: &Inventory) -> Option<Step> {
        let index = self.reached_by(request, base)?;
        let (operation, role) = self.operation(index);
        let is_declared = |name: &str| operation.params.iter().any(|param| param.name == name);
        let media =
            request.headers.get(CONTENT_TYPE).and_then(|it| it.to_str().ok()).filter(|_| !request.body.is_empty());
        let form = || Json::Object(url::form_urlencoded::parse(&request.body).map(field).collect());
        let input = Input {
            path: operation
                .route
                .values(request.url.path())?
                .into_iter()
                .map(|(name, text)| (name, text.into()))
                .collect(),
            query: request.url.query_pairs().filter(|(name, _)| is_declared(name)).map(field).collect(),
            body: media.map(|_| serde_json::from_slice(&request.body).unwrap_or_else(|_| form())).unwrap_or_default(),
            media: media.map(str::to_owned),
            ..Input::default()
        };
        // The entity whose ids leave the request as it is.
        let named = |arg: &str, is_fit: &dyn Fn(&Entity) -> bool| {
            let is_meant = |entity: &&Entity| {
                let mut resolved = input.clone();
                let args = Arc::new(Fields::from_iter([(arg.to_owned(), entity.name.as_str().into())]));
                let is_same = |resolved: &Input| {
                    resolved.path.iter().all(|(name, value)| input.path.get(name).map(id_text) == Some(id_text(value)))
                };
                inventory.resolve(role, &args, &mut resolved).is_ok()
                    && is_same(&resolved)
                    && (&resolved.body, &resolved.query) == (&input.body, &input.query)
            };
            let entity = inventory.entities.iter().rev().filter(|entity| is_fit(entity)).find(is_meant)?;
            Some((arg.to_owned(), Json::from(entity.name.as_str())))
        };
        let has_noun = |entity: &Entity, noun: &str| self.resources.all[entity.resource].noun == noun;
        let mut args = Fields::from_iter(request.actor.as_deref().map(|actor| (ACTOR.to_owned(), actor.into())));
        let mut is_last_named = role.needs.is_empty();
        for need in &role.needs {
            let noun = &self.resources.all[need.resource].noun;
            let entity = named(role.param(need), &|entity| has_noun(entity, noun));
            is_last_named = entity.is_some();
            args.extend(entity);
        }
        let is_posted = operation.method == Method::POST && role.effect == Effect::Create;
        let is_put = role.is_item && !is_last_named && matches!(operation.method, Method::PUT | Method::POST);
        let made =
            role.collection.filter(|_| is_posted).or(role.needs.last().filter(|_| is_put).map(|need| need.resource));
        args.extend(made.map(|resource| (NEW.to_owned(), inventory.next_name(&self.resources, resource).into())));
        let references = self.references(index, &input, made.is_some());
        args.extend(references.into_iter().filter_map(|(arg, noun)| named(&arg, &|entity| has_noun(entity, noun))));
        Some(Step { input: Some(Arc::new(input)), ..Step::new(operation.name.clone(), Arc::new(args)) })
    }
}
