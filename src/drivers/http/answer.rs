//! Says what an HTTP call amounts to for those who know no HTTP.

use std::sync::Arc;

use super::attempt::Attempt;
use super::call::HttpCall;
use super::driver::HttpDriver;
use super::exchange::Exchange;
use super::reply::Reply;
use super::reply_outcome::{RequestKind, outcome};
use crate::api::{ApiMap, Effect, Inventory, is_blank, is_probe_path, list_in};
use crate::drivers::record::Record;
use crate::trace::{Answer, Class, Credentials, NEW, Outcome, RequestCounts, hash_of};

impl HttpDriver {
    /// `inventory` is as the call has left it.
    pub fn record(&self, call: HttpCall, inventory: &Inventory) -> Record {
        let Attempt { event, failure, is_final, .. } = &call.attempt;
        Record {
            step: call.step.clone(),
            event: event.clone(),
            failure: failure.clone(),
            is_final: *is_final,
            answer: self.answer(&call, inventory).unwrap_or_default(),
            detail: Arc::new(call),
            place_in_group: 0,
            after: Vec::new(),
            timing: None,
        }
    }

    fn answer(&self, call: &HttpCall, inventory: &Inventory) -> Option<Answer> {
        let ((own, earlier), api) = (call.attempt.exchanges.split_last()?, self.usage.api.as_deref());
        let operation = api.zip(call.operation);
        let is_read = operation.map_or(call.is_safe(), |(api, index)| api.operation(index).1.is_read());
        let is_valid = |(api, index): (&ApiMap, usize)| {
            !api.document.is_inferred
                && call.step.input.as_ref().is_some_and(|input| api.operation(index).0.violations(input).is_empty())
                && api.is_well_aimed(index, &call.step, inventory)
        };
        let mut requests = RequestCounts::default();
        for exchange in &call.attempt.exchanges {
            requests.sent += 1;
            requests.timed_out += u64::from(exchange.has_timed_out());
            requests.lost += u64::from(exchange.is_mishap() && !exchange.has_timed_out());
            if exchange.reply.is_ok() {
                requests.slowest = requests.slowest.max(exchange.duration);
            }
        }
        Some(Answer {
            class: class(own, call.is_ok()),
            code: own.status(),
            is_read,
            duration: own.duration,
            requests,
            credentials: self.credentials(call, own),
            endpoint: if api.is_some() {
                call.operation
            } else {
                self.usage.config.actions.get_index_of(&call.step.action)
            },
            side_calls: self.side_calls(earlier),
            is_stray_page: call.is_ok() && call.reply().is_some_and(|page| self.is_stray_page(page, call.operation)),
            is_unread: call.reply().is_some_and(Reply::has_too_many_values),
            is_provoked: call.step.input.is_some()
                && operation.is_some_and(|(api, index)| !api.is_well_aimed(index, &call.step, inventory)),
            has_effect: operation.is_some_and(|(api, index)| has_effect(api, index, call, inventory)),
            rejects_valid_data: matches!(own.status(), Some(400 | 422))
                && !call.step.is_odd()
                && operation.is_some_and(is_valid),
        })
    }

    fn credentials(&self, call: &HttpCall, own: &Exchange) -> Option<Credentials> {
        let actors = &self.usage.config.actors;
        let actor = match &own.request.actor {
            Some(name) if actors.get(&**name)?.has_credentials() => name.clone(),
            None if actors.is_empty() => Arc::default(),
            _ => return None,
        };
        let is_public = self.usage.api.as_ref().zip(call.operation).is_some_and(|(api, index)| !api.is_personal(index));
        let is_health_check = call.is_safe() && is_probe_path(own.request.url.path());
        Some(Credentials { are_checked: !is_health_check && (actor.is_empty() || !is_public), actor })
    }

    fn is_stray_page(&self, reply: &Reply, operation: Option<usize>) -> bool {
        if !reply.is_page() {
            return false;
        }
        let produces = self.usage.api.as_ref().zip(operation).map(|(api, index)| &api.operation(index).0.produces);
        match produces.filter(|media| !media.is_empty()) {
            Some(media) => !media.iter().any(|it| it.contains("html") || it.starts_with('*')),
            // With nothing to say otherwise, pages may be what it serves. But not the same one for everything.
            None => *self.usage.first_page.get_or_init(|| hash_of(&reply.bytes)) == hash_of(&reply.bytes),
        }
    }

    /// Where the document's operations are steps, they are counted as those.
    pub fn side_calls(&self, exchanges: &[Exchange]) -> Vec<(usize, Outcome)> {
        let call = |exchange: &Exchange| {
            let index = self.usage.bound()?.reached_by(&exchange.request, self.handle.base_url())?;
            // A login often answers with a redirect.
            let kind = RequestKind::Action { is_refused: None, is_ok: exchange.status().map(|status| status < 400) };
            Some((index, outcome(exchange, kind).unwrap_or(Outcome::Unknown)))
        };
        exchanges.iter().filter_map(call).collect()
    }
}

/// As far as the reply shows. The reads around a checked step may show more.
fn has_effect(api: &ApiMap, index: usize, call: &HttpCall, inventory: &Inventory) -> bool {
    let (Some(reply), true) = (call.reply(), call.is_ok() && !call.has_failed_later) else { return false };
    let (role, step) = (api.operation(index).1, call.operation_step());
    let is_made = step.args.get(NEW).and_then(|name| inventory.named(name.as_str()?)).is_some();
    let is_aimed = !role.needs.is_empty() && api.is_well_aimed(index, step, inventory);
    match role.effect {
        _ if is_made => true,
        Effect::Read if is_aimed => !reply.bytes.is_empty() && (reply.json().is_null() || !is_blank(reply.json())),
        Effect::Read => role
            .collection
            .is_some_and(|it| list_in(reply.json(), &api.resources.all[it].envelope).is_some_and(|it| !is_blank(it))),
        _ => inventory.aimed_at(role, &step.args).is_some_and(|it| it.history.changed_at == Some(inventory.writes)),
    }
}

fn class(exchange: &Exchange, is_ok: bool) -> Class {
    match exchange.reply.as_deref() {
        _ if exchange.has_timed_out() => Class::TimedOut,
        _ if exchange.is_mishap() => Class::Lost,
        Ok(reply) if reply.is_success() && reply.is_page() => Class::Diverted,
        _ if is_ok => Class::Ok,
        Ok(reply) => class_of_refusal(reply.status),
        Err(_) => Class::Failed,
    }
}

pub fn class_of_refusal(status: u16) -> Class {
    match status {
        401 => Class::Unauthenticated,
        403 => Class::Forbidden,
        302 | 303 | 307 => Class::Diverted,
        404 | 410 => Class::Missing,
        400 | 406 | 412 | 413 | 415 | 422 => Class::Invalid,
        ..=499 | 501 => Class::Refused,
        _ => Class::Failed,
    }
}
