//! Logging an actor in, by its own request or by OAuth2, without ever flooding the server that refuses it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::client::ApiClient;
use super::credentials::access_token;
use super::exchange::{Exchange, Outgoing};
use super::login_state::Session;
use super::template_scope;
use super::unsent_reason::Halt;
use crate::config::{Actor, OAuth2, Request};
use crate::secrets;

/// How many failures in a row end the run. A refused client secret stays refused, while a user may be one that a trace
/// has to make first.
const MOST_REFUSED_TOKENS: u32 = 3;
const MOST_FAILED_LOGINS: u32 = 16;

impl ApiClient {
    pub fn renew_session(&mut self, name: &str, actor: &Actor) -> Result<(), Halt> {
        if let Some(reason) = self.refused_logins.get(name) {
            return Err(Halt::Skip(reason.clone()));
        }
        let sent = self.sent;
        let result = match (&actor.login, &actor.oauth2) {
            (Some(login), _) => self.log_in(name, actor, login),
            (None, Some(client)) => self.get_token(name, actor, client),
            (None, None) => return Ok(()),
        };
        // One that is made of what steps have saved says nothing of the next trace's.
        let is_lasting = actor.login_reads.iter().all(|name| !self.config.is_saved_by_actions(name));
        let last = self.exchanges.last();
        let is_refusal = last.and_then(Exchange::status).is_some_and(|status| status < 500);
        let was_tried = self.sent > sent || last.is_some_and(Exchange::is_cut_off);
        match &result {
            Ok(()) => self.shared.waits.note_login(name),
            Err(Halt::Skip(reason)) if was_tried && !self.is_probing => {
                if is_refusal {
                    self.refused_logins.insert(name.to_owned(), reason.clone());
                }
                let most = if is_refusal && actor.oauth2.is_some() { MOST_REFUSED_TOKENS } else { MOST_FAILED_LOGINS };
                if is_lasting {
                    self.shared.waits.note_failed_login(name, reason, most)?;
                }
            }
            Err(_) => {}
        }
        result
    }

    /// To log in twice does no harm, so a lost one is sent again.
    fn transmit_login(&mut self, outgoing: Outgoing) -> Result<Exchange, Halt> {
        let exchange = self.transmit(outgoing)?;
        if exchange.is_cut_off() { self.transmit(exchange.request) } else { Ok(exchange) }
    }

    fn log_in(&mut self, name: &str, actor: &Actor, login: &Request) -> Result<(), Halt> {
        let mut scope = self.plain_scope();
        let mut outgoing = self.render(login, &scope.value())?;
        self.add_basic(actor, &scope.value(), &mut outgoing.headers)?;
        secrets::keep_fields_of(&String::from_utf8_lossy(&outgoing.body));
        let exchange = self.transmit_login(outgoing)?;
        scope.reply = exchange.reply.clone().ok();
        scope.reply.iter().for_each(|reply| secrets::keep_fields_of(&String::from_utf8_lossy(&reply.bytes)));
        if !self.means_yes(login, &scope) {
            return Err(Halt::Skip(format!("{name} could not log in: {}", exchange.in_a_line())));
        }
        let value = scope.value();
        let writes = template_scope::writes(&login.saves, &value)
            .map_err(|cause| Halt::Skip(format!("{name} could not log in: {}", cause.reason)))?;
        let mut session = Session { writes, renew_at: renewal(actor, &value), ..Session::default() };
        session.cookies.keep(&exchange);
        self.keep_cookies(Some(name), &exchange);
        template_scope::hide(&session.writes, secrets::keep);
        Arc::make_mut(&mut session.saved).apply(&session.writes);
        session.carry_into(Arc::make_mut(&mut self.names));
        self.sessions.insert(name.to_owned(), session);
        Ok(())
    }

    fn get_token(&mut self, name: &str, actor: &Actor, client: &OAuth2) -> Result<(), Halt> {
        let mut scope = self.plain_scope();
        let exchange = self.transmit_login(self.token_request(client, &scope.value())?)?;
        scope.reply = exchange.reply.clone().ok();
        scope.reply.iter().for_each(|reply| secrets::keep_fields_of(&String::from_utf8_lossy(&reply.bytes)));
        let token = scope.reply.as_deref().and_then(access_token);
        let token = token.ok_or_else(|| Halt::Skip(format!("{name} got no bearer token: {}", exchange.in_a_line())))?;
        let session = Session {
            access_token: Some(token),
            renew_at: renewal(actor, &scope.value()),
            is_from_elsewhere: exchange.request.url.origin() != self.base.origin(),
            ..Session::default()
        };
        self.sessions.insert(name.to_owned(), session);
        Ok(())
    }
}

/// When to log in again: a little early, so that a token does not expire in flight.
fn renewal(actor: &Actor, response: &minijinja::Value) -> Option<Instant> {
    let seconds: f64 = actor.expires_in.as_ref()?.eval(response).ok()?.to_string().parse().ok()?;
    Instant::now().checked_add(Duration::try_from_secs_f64(seconds - (seconds / 5.0).min(300.0)).ok()?)
}
