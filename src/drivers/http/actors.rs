//! Sending a request as an actor, with its credentials and cookies.

use base::error::suggest;
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{ACCEPT, AUTHORIZATION, HeaderMap, SET_COOKIE};

use super::client::ApiClient;
use super::credentials::{Cookies, add_bearer, add_cookies};
use super::exchange::{Exchange, Outgoing};
use super::login_state::Session;
use super::render::header_value;
use super::request_view::Stamp;
use super::template_scope::Scope;
use super::unsent_reason::Halt;
use crate::config::{Actor, Request};
use crate::secrets;

impl ApiClient {
    /// Sends a request as its actor. A 401 is answered with a new login and one more try.
    pub fn call(&mut self, request: &Request, scope: &Scope) -> Result<Exchange, Halt> {
        let actor = self.actor_of(request, scope)?;
        let scope = self.as_actor(actor.as_deref(), scope)?;
        let outgoing = self.render(request, &scope.value())?;
        self.send_as(actor.as_deref(), outgoing, &scope)
    }

    pub fn send_as(&mut self, actor: Option<&str>, outgoing: Outgoing, scope: &Scope) -> Result<Exchange, Halt> {
        let logged_in = actor.filter(|name| self.sessions.contains_key(*name)).map(|name| (name, outgoing.clone()));
        let mut exchange = self.transmit_as(actor, outgoing, scope)?;
        if let (Some((name, again)), Some(401)) = (logged_in, exchange.status()) {
            self.sessions.get_mut(name).into_iter().for_each(Session::expire);
            let scope = self.as_actor(actor, scope)?;
            exchange = self.transmit_as(actor, again, &scope)?;
        }
        self.keep_cookies(actor, &exchange);
        Ok(exchange)
    }

    /// A signature is made anew for each try, since a server may refuse an old time or a nonce that it has seen.
    fn transmit_as(&mut self, actor: Option<&str>, outgoing: Outgoing, scope: &Scope) -> Result<Exchange, Halt> {
        if actor.and_then(|name| self.config.actors.get(name)).is_some_and(|actor| actor.signs) {
            let sign = |client: &Self| client.signed(actor, outgoing.clone(), scope);
            self.transmit_with(sign(self)?, &|client, _| sign(client))
        } else {
            self.transmit(self.signed(actor, outgoing, scope)?)
        }
    }

    /// Where the config has actors, nobody has no cookies: such a request is there to go without credentials.
    pub fn keep_cookies(&mut self, actor: Option<&str>, exchange: &Exchange) {
        let sets_one = exchange.reply.as_ref().is_ok_and(|reply| reply.headers.contains_key(SET_COOKIE));
        if sets_one && (actor.is_some() || self.config.actors.is_empty()) {
            self.jars.entry(actor.unwrap_or_default().to_owned()).or_default().keep(exchange);
        }
    }

    /// An empty name is nobody.
    pub fn actor_of(&self, request: &Request, scope: &Scope) -> Result<Option<String>, Halt> {
        let Some(template) = request.actor.as_ref().or(self.config.target.actor.as_ref()) else { return Ok(None) };
        let name = template.text(&scope.value()).map_err(|cause| self.halt(cause))?;
        if !name.is_empty() && !self.config.actors.contains_key(&name) {
            let error =
                self.config.file.error(request.span.clone(), format!("there is no [actors.{name}] for this request"));
            return Err(error.fix(suggest(&name, self.config.actors.keys().map(String::as_str))).into());
        }
        Ok(Some(name).filter(|name| !name.is_empty()))
    }

    /// The scope as this actor sees it, after logging in if that is due.
    pub fn as_actor(&mut self, actor: Option<&str>, scope: &Scope) -> Result<Scope, Halt> {
        let config = self.config.clone();
        let Some((name, actor)) = actor.and_then(|name| config.actors.get_key_value(name)) else {
            return Ok(Scope { jar: self.jars.get("").cloned(), ..scope.clone() });
        };
        if !self.sessions.get(name).is_some_and(Session::is_fresh) {
            self.renew_session(name, actor)?;
        }
        let private = self.sessions.get(name).map(|session| session.saved.clone());
        Ok(Scope { private, jar: self.jars.get(name).cloned(), names: self.names.clone(), ..scope.clone() })
    }

    /// Adds the actor's credentials and cookies, and the document's `Accept`. The request's own headers win.
    pub fn signed(&self, actor: Option<&str>, mut outgoing: Outgoing, scope: &Scope) -> Result<Outgoing, Halt> {
        let (mut headers, mut cookies) = (HeaderMap::new(), Cookies::new());
        let operation = self.shared.document.get().and_then(|document| match outgoing.operation {
            Some(index) => document.operations.get(index),
            None => document.called(&outgoing.method, &outgoing.url, &self.base),
        });
        headers.extend(operation.and_then(|it| Some((ACCEPT, it.accept()?.try_into().ok()?))));
        outgoing.xml = operation.and_then(|it| it.xml_replies.clone());
        if let Some((name, actor)) = actor.and_then(|name| self.config.actors.get_key_value(name)) {
            let stamp = actor.signs.then(Stamp::new);
            let scope = |outgoing: &Outgoing, headers: &HeaderMap| {
                Scope { request: stamp.as_ref().map(|it| it.view(outgoing, headers)), ..scope.clone() }.value()
            };
            let mut value = scope(&outgoing, &headers);
            self.add_basic(actor, &value, &mut headers)?;
            cookies = self.add_keys(actor, &value, &mut headers, &mut outgoing.url)?;
            let token = self.sessions.get(name).and_then(|session| session.token.as_ref());
            token.into_iter().try_for_each(|token| add_bearer(&token.access, &mut headers))?;
            // A signature may cover the headers before it.
            for header in actor.headers.chunks(1) {
                if actor.signs {
                    value = scope(&outgoing, &headers);
                }
                self.render_headers(header, &value, &mut headers)?;
            }
            outgoing.actor = Some(name.as_str().into());
        }
        let kept = self.jars.get(actor.unwrap_or_default()).map(|jar| jar.for_url(&outgoing.url)).unwrap_or_default();
        cookies.retain(|(name, _)| kept.iter().all(|(other, _)| other != name));
        cookies.extend(kept);
        headers.extend(outgoing.headers);
        add_cookies(cookies, &mut headers)?;
        outgoing.headers = headers;
        Ok(outgoing)
    }

    pub fn add_basic(&self, actor: &Actor, scope: &minijinja::Value, headers: &mut HeaderMap) -> Result<(), Halt> {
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
