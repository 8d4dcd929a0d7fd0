//! Logging an actor in, without ever flooding the server that refuses it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use minijinja::Value;

use super::client::ApiClient;
use super::exchange::{Exchange, Outgoing};
use super::login_state::Session;
use super::template_scope;
use super::template_scope::Scope;
use super::unsent_reason::Halt;
use crate::config::{Actor, Command, LoginStep, Request};
use crate::drivers::http::credentials::add_cookies;
use crate::drivers::process::Service;
use crate::secrets;

/// How many failures in a row end the run. A refused client secret stays refused, while a user may be one that a trace
/// has to make first.
const MOST_REFUSED_TOKENS: u32 = 3;
const MOST_FAILED_LOGINS: u32 = 16;

impl ApiClient {
    pub fn renew_session(&mut self, name: &str, actor: &Actor) -> Result<(), Halt> {
        if !actor.logs_in() {
            return Ok(());
        }
        if let Some(reason) = self.refused_logins.get(name) {
            return Err(Halt::Skip(reason.clone()));
        }
        let (sent, old) = (self.sent, self.sessions.remove(name));
        let result = match &actor.oauth2 {
            Some(client) => self.get_token(name, actor, client, old.and_then(|it| it.token)),
            None => self.log_in(name, actor),
        };
        // One that is made of what steps have saved says nothing of the next trace's.
        let is_lasting = actor.login_reads.iter().all(|name| !self.config.is_saved_by_actions(name));
        let last = self.exchanges.last();
        let is_refusal = last.and_then(Exchange::status).is_some_and(|status| status < 500);
        let was_tried = self.sent > sent || last.is_some_and(Exchange::is_cut_off);
        match &result {
            Ok(_) => self.shared.waits.note_login(name),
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
        self.sessions.insert(name.to_owned(), result?);
        Ok(())
    }

    /// To log in twice does no harm, so a lost request is sent again. Gives the scope that has the response.
    pub fn transmit_login(&mut self, name: &str, outgoing: Outgoing, scope: &mut Scope) -> Result<Exchange, Halt> {
        secrets::keep_fields_of(&String::from_utf8_lossy(&outgoing.body));
        let exchange = self.transmit(Outgoing { actor: Some(name.into()), ..outgoing })?;
        let exchange = if exchange.is_cut_off() { self.transmit(exchange.request)? } else { exchange };
        scope.reply = exchange.reply.clone().ok();
        scope.reply.iter().for_each(|reply| secrets::keep_fields_of(&String::from_utf8_lossy(&reply.bytes)));
        Ok(exchange)
    }

    /// Each step sees what those before it have saved, and sends their cookies.
    fn log_in(&mut self, name: &str, actor: &Actor) -> Result<Session, Halt> {
        let is_from_elsewhere = actor.login.iter().all(|step| step.request().is_none());
        let mut session = Session { is_from_elsewhere, ..Session::default() };
        let mut exchanges = Vec::new();
        for step in &actor.login {
            let (private, jar) = (Some(session.saved.clone()), Some(session.cookies.clone()));
            let mut scope = Scope { private, jar, ..self.plain_scope() };
            match step {
                LoginStep::Request(request) => {
                    let exchange = self.send_login(name, actor, request, &mut scope)?;
                    session.cookies.keep(&exchange);
                    exchanges.push(exchange);
                }
                LoginStep::Command(command, _) => scope = self.run_login(name, command, scope)?,
            }
            let value = scope.value();
            let writes = template_scope::writes(step.saves(), &value)
                .map_err(|cause| Halt::Skip(format!("{name} could not log in: {}", cause.reason)));
            let writes = match (writes, step) {
                (Err(Halt::Skip(reason)), LoginStep::Command(..)) => return Err(self.failed_command(name, reason)),
                (writes, _) => writes?,
            };
            template_scope::hide(&writes, secrets::keep);
            Arc::make_mut(&mut session.saved).apply(&writes);
            session.writes.extend(writes);
            session.renew_at = renewal(actor, &value).or(session.renew_at);
        }
        exchanges.iter().for_each(|exchange| self.keep_cookies(Some(name), exchange));
        session.carry_into(Arc::make_mut(&mut self.names));
        Ok(session)
    }

    fn send_login(&mut self, name: &str, actor: &Actor, login: &Request, scope: &mut Scope) -> Result<Exchange, Halt> {
        let mut outgoing = self.render(login, &scope.value())?;
        self.add_basic(actor, &scope.value(), &mut outgoing.headers)?;
        add_cookies(scope.jar.iter().flat_map(|jar| jar.for_url(&outgoing.url)).collect(), &mut outgoing.headers)?;
        let exchange = self.transmit_login(name, outgoing, scope)?;
        if self.means_yes(login, scope) {
            return Ok(exchange);
        }
        let hint = match exchange.status() {
            Some(status @ 300..400) if login.ok.is_none() => {
                format!(". If that is a success, add ok = \"status == {status}\" to the request")
            }
            _ => String::new(),
        };
        Err(Halt::Skip(format!("{name} could not log in: {}{hint}", exchange.in_a_line())))
    }

    /// Nothing that it prints goes to a log.
    fn run_login(&self, name: &str, command: &Command, scope: Scope) -> Result<Scope, Halt> {
        let output = Service::unlogged(self.config.clone(), self.shared.clone()).run(command, &scope);
        let output = output.map_err(|error| self.failed_command(name, format!("{name} could not log in: {error}")))?;
        secrets::keep_fields_of(&output);
        Ok(scope.with_output(output))
    }

    fn failed_command(&self, name: &str, reason: String) -> Halt {
        match self.shared.waits.note_failed_login(name, &reason, MOST_REFUSED_TOKENS) {
            Ok(()) => Halt::Skip(reason),
            Err(error) => error.into(),
        }
    }
}

/// When to log in again: a little early, so that a token does not expire in flight.
pub fn renewal(actor: &Actor, response: &Value) -> Option<Instant> {
    let expiry = actor.expires_in.as_ref()?.eval(response).ok()?.to_string();
    let until = |moment: std::time::SystemTime| moment.duration_since(std::time::SystemTime::now()).unwrap_or_default();
    let by_date = || Some(until(humantime::parse_rfc3339_weak(&expiry).ok()?).as_secs_f64());
    let seconds: f64 = expiry.parse().ok().or_else(by_date)?;
    Instant::now().checked_add(Duration::try_from_secs_f64(seconds - (seconds / 5.0).min(300.0)).ok()?)
}
