//! A secured operation must ask for credentials, and take good ones.

use super::call::{Call, each_call};
use crate::api::{ApiMap, id_text};
use crate::drivers::http::Exchange;
use crate::openapi::{Operation, Place, Scheme};
use crate::oracle::judge::{Basis, Oracle};
use crate::trace::{ACTOR, Failure, Kind, Severity};

pub fn oracle(basis: &Basis) -> Option<Box<dyn Oracle>> {
    each_call(basis, |call| open_to_anyone(call).or_else(|| shut_to_an_actor(call)))
}

fn open_to_anyone(call: &Call) -> Option<Failure> {
    let is_open = call.operation.is_secured
        && call.record.is_ok()
        && !call.reply.is_page()
        && is_anonymous(call.api, call.operation, call.exchange);
    let message = || format!("the document asks for credentials, and with none {}", call.exchange.in_a_line());
    is_open.then(|| Failure {
        severity: Severity::Critical,
        ..Failure::new(Kind::AuthenticationFailure, "none", message())
    })
}

fn shut_to_an_actor(call: &Call) -> Option<Failure> {
    if call.reply.status != 401 || !call.has_good_credentials(call.http.input.as_ref()?) {
        return None;
    }
    let actor = call.record.step.args.get(ACTOR).map(id_text).unwrap_or_default();
    let message = format!("{actor}'s credentials were refused: {}", call.exchange.in_a_line());
    Some(Failure::new(Kind::AuthenticationFailure, 401, message))
}

/// Whether nothing in a request could be a credential.
fn is_anonymous(api: &ApiMap, operation: &Operation, exchange: &Exchange) -> bool {
    let is_key = |key: &str| {
        api.document
            .security
            .iter()
            .any(|it| matches!(it, Scheme::ApiKey { name, .. } if name.eq_ignore_ascii_case(key)))
    };
    let is_listed =
        |place, name: &str| operation.params.iter().any(|it| it.place == place && it.name.eq_ignore_ascii_case(name));
    let is_plain = |place, name: &str| is_listed(place, name) && !is_key(name) && name != "authorization";
    let request = &exchange.request;
    request
        .headers
        .keys()
        .all(|name| name == "content-type" || name == "accept" || is_plain(Place::Header, name.as_str()))
        && request.url.query_pairs().all(|(name, _)| is_plain(Place::Query, &name))
}
