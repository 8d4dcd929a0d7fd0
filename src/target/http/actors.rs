//! Sending a request as an actor: its logins, tokens and cookies.

use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{AUTHORIZATION, HeaderMap};

use super::client::ApiClient;
use super::credentials::{access_token, add_bearer, add_cookies};
use super::exchange::{Exchange, Outgoing};
use super::login_state::Session;
use super::render::header_value;
use super::unsent_reason::Halt;
use crate::config::{Actor, OAuth2, Request};
use crate::error::suggest;
use crate::secrets;
use crate::target::template_scope::{self, Scope};

impl ApiClient {
    /// Sends a request as its actor. A 401 is answered with a new login and one more try.
    pub fn call(&mut self, request: &Request, scope: &Scope) -> Result<Exchange, Halt> {
        let actor = self.actor_of(request, scope)?;
        let scope = self.as_actor(actor.as_deref(), scope)?;
        let outgoing = self.render(request, &scope.value())?;
        self.send_as(actor.as_deref(), outgoing, &scope)
    }

    pub fn send_as(&mut self, actor: Option<&str>, outgoing: Outgoing, scope: &Scope) -> Result<Exchange, Halt> {
        let Some(name) = actor.filter(|name| self.sessions.contains_key(*name)) else {
            return self.transmit(self.signed(actor, outgoing, scope)?);
        };
        let mut exchange = self.transmit(self.signed(actor, outgoing.clone(), scope)?)?;
        if exchange.status() == Some(401) {
            self.sessions.remove(name);
            let scope = self.as_actor(actor, scope)?;
            exchange = self.transmit(self.signed(actor, outgoing, &scope)?)?;
        }
        if let (Some(session), Ok(reply)) = (self.sessions.get_mut(name), &exchange.reply) {
            session.keep_cookies(reply);
        }
        Ok(exchange)
    }

    /// An empty name is nobody.
    pub fn actor_of(&self, request: &Request, scope: &Scope) -> Result<Option<String>, Halt> {
        let Some(template) = request.actor.as_ref().or(self.config.target.actor.as_ref()) else { return Ok(None) };
        let name = template.text(&scope.value()).map_err(|cause| self.halt(cause))?;
        if !name.is_empty() && !self.config.actors.contains_key(&name) {
            let error =
                self.config.file.error(request.span.clone(), format!("there is no [actors.{name}] for this request"));
            return Err(error.mend(suggest(&name, self.config.actors.keys().map(String::as_str))).into());
        }
        Ok(Some(name).filter(|name| !name.is_empty()))
    }

    /// The scope as this actor sees it, after logging in if that is due.
    pub fn as_actor(&mut self, actor: Option<&str>, scope: &Scope) -> Result<Scope, Halt> {
        let config = self.config.clone();
        let Some((name, actor)) = actor.and_then(|name| config.actors.get_key_value(name)) else {
            return Ok(scope.clone());
        };
        let is_fresh = |session: &Session| session.renew_at.is_none_or(|at| Instant::now() < at);
        match (&actor.login, &actor.oauth2) {
            _ if self.sessions.get(name).is_some_and(is_fresh) => {}
            (Some(login), _) => self.log_in(name, actor, login)?,
            (None, Some(client)) => self.get_token(name, actor, client)?,
            (None, None) => {}
        }
        let private = self.sessions.get(name).map(|session| session.saved.clone());
        Ok(Scope { private, names: self.names.clone(), ..scope.clone() })
    }

    fn log_in(&mut self, name: &str, actor: &Actor, login: &Request) -> Result<(), Halt> {
        let mut scope = self.plain_scope();
        let mut outgoing = self.render(login, &scope.value())?;
        self.add_basic(actor, &scope.value(), &mut outgoing.headers)?;
        secrets::keep_fields_of(&String::from_utf8_lossy(&outgoing.body));
        let exchange = self.transmit(outgoing)?;
        scope.reply = exchange.reply.clone().ok();
        scope.reply.iter().for_each(|reply| secrets::keep_fields_of(&String::from_utf8_lossy(&reply.bytes)));
        let reply = scope.reply.as_ref().filter(|_| self.means_yes(login, &scope));
        let reply = reply.ok_or_else(|| Halt::Skip(format!("{name} could not log in: {}", exchange.in_a_line())))?;
        let value = scope.value();
        let writes = template_scope::writes(&login.saves, &value)
            .map_err(|cause| Halt::Skip(format!("{name} could not log in: {}", cause.reason)))?;
        let mut session = Session { writes, renew_at: renewal(actor, &value), ..Session::default() };
        session.keep_cookies(reply);
        template_scope::hide(&session.writes, secrets::keep);
        Arc::make_mut(&mut session.saved).apply(&session.writes);
        session.carry_into(Arc::make_mut(&mut self.names));
        self.sessions.insert(name.to_owned(), session);
        Ok(())
    }

    fn get_token(&mut self, name: &str, actor: &Actor, client: &OAuth2) -> Result<(), Halt> {
        let mut scope = self.plain_scope();
        let exchange = self.transmit(self.token_request(client, &scope.value())?)?;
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

    /// Adds the actor's credentials. The request's own headers win.
    pub fn signed(&self, actor: Option<&str>, mut outgoing: Outgoing, scope: &Scope) -> Result<Outgoing, Halt> {
        let Some((name, actor)) = actor.and_then(|name| self.config.actors.get_key_value(name)) else {
            return Ok(outgoing);
        };
        let (scope, mut headers) = (scope.value(), HeaderMap::new());
        self.add_basic(actor, &scope, &mut headers)?;
        let mut cookies = self.add_keys(actor, &scope, &mut headers, &mut outgoing.url)?;
        if let Some(session) = self.sessions.get(name) {
            cookies.extend(session.cookies.clone());
            session.access_token.iter().try_for_each(|token| add_bearer(token, &mut headers))?;
        }
        self.render_headers(&actor.headers, &scope, &mut headers)?;
        headers.extend(outgoing.headers);
        add_cookies(cookies, &mut headers)?;
        outgoing.headers = headers;
        Ok(outgoing)
    }

    fn add_basic(&self, actor: &Actor, scope: &minijinja::Value, headers: &mut HeaderMap) -> Result<(), Halt> {
        if !actor.basic.is_empty() && !headers.contains_key(AUTHORIZATION) {
            let parts: Result<Vec<_>, _> = actor.basic.iter().map(|part| part.text(scope)).collect();
            let joined = parts.map_err(|cause| self.halt(cause))?.join(":");
            joined.split_once(':').iter().for_each(|(_, password)| secrets::keep(password));
            let encoded = BASE64_STANDARD.encode(joined);
            headers.insert(AUTHORIZATION, header_value(&AUTHORIZATION, &format!("Basic {encoded}"))?);
        }
        Ok(())
    }
}

/// When to log in again: a little early, so that a token does not expire in flight.
fn renewal(actor: &Actor, response: &minijinja::Value) -> Option<Instant> {
    let seconds: f64 = actor.expires_in.eval(response).ok()?.to_string().parse().ok()?;
    Instant::now().checked_add(Duration::try_from_secs_f64(seconds - (seconds / 5.0).min(300.0)).ok()?)
}
