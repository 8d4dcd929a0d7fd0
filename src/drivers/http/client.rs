//! One worker's HTTP client, with the values that its trace has saved.

use std::sync::Arc;
use std::time::Duration;

use base::error::{Error, Result};
use foldhash::HashMap;
use minijinja::Value;
use url::Url;

use super::base_url::base_url;
use super::cookie_jar::Jar;
use super::exchange::Exchange;
use super::login_state::Session;
use super::template_scope;
use super::template_scope::{Names, Pins, Scope};
use super::transport::Http;
use super::unsent_reason::Halt;
use crate::config::{Action, Config, Expr, Request, Tape, Unrendered};
use crate::drivers::database::digest_after_kill::Watcher;
use crate::drivers::shared::SharedTarget;
use crate::trace::{Step, hash_of};

pub struct ApiClient {
    pub config: Arc<Config>,
    pub shared: Arc<SharedTarget>,
    pub http: Http,
    pub base: Url,
    /// What templates see: `ns`, the instance's names, and what this trace has saved.
    pub names: Arc<Names>,
    pub sessions: HashMap<String, Session>,
    /// The cookies of this trace, by actor.
    pub jars: HashMap<String, Jar>,
    /// The actors whose login has been refused since the last write, each with the reason. They are not tried again.
    pub refused_logins: HashMap<String, String>,
    /// The target may still be starting, so what goes wrong says nothing.
    pub is_probing: bool,
    /// The exchanges of the step in hand, logins and retries too.
    pub exchanges: Vec<Exchange>,
    /// Those of the whole trace.
    pub recorded: super::tape::Tape,
    pub sent: u64,
    /// While set, a request is given up after a tenth of its timeout, or after this long if that is more.
    pub short_timeout: Option<Duration>,
    /// While set, no request is waited for longer.
    pub longest_wait: Option<Duration>,
    /// Restores the database if this process is killed, once the requests in flight have landed.
    pub watcher: Option<Watcher>,
}

/// What one step of a trace leaves for the next, whichever client sends that.
#[derive(Clone)]
pub struct TraceState {
    names: Arc<Names>,
    sessions: HashMap<String, Session>,
    jars: HashMap<String, Jar>,
}

impl ApiClient {
    pub fn new(config: Arc<Config>, shared: Arc<SharedTarget>, names: Arc<Names>) -> Result<Self> {
        let base = base_url(&config, &shared, &Scope { names: names.clone(), ..Scope::default() })?;
        let http = Http::new(&config, base.scheme() == "https" || asks_for_tokens_by_https(&config, &names))?;
        #[cfg(test)]
        let http = http.with_stand_in(shared.stand_in.clone());
        let (sessions, jars, refused_logins, exchanges) = Default::default();
        Ok(Self {
            config,
            shared,
            http,
            base,
            names,
            sessions,
            jars,
            refused_logins,
            is_probing: false,
            exchanges,
            recorded: Default::default(),
            sent: 0,
            short_timeout: None,
            longest_wait: None,
            watcher: None,
        })
    }

    pub fn trace_state(&self) -> TraceState {
        TraceState { names: self.names.clone(), sessions: self.sessions.clone(), jars: self.jars.clone() }
    }

    pub fn go_on_from(&mut self, state: TraceState) {
        TraceState { names: self.names, sessions: self.sessions, jars: self.jars } = state;
        self.refused_logins.clear();
    }

    pub fn halt(&self, cause: Unrendered) -> Halt {
        if cause.is_mistake { Halt::Fatal(self.mistake(cause)) } else { Halt::Skip(cause.reason) }
    }

    pub fn mistake(&self, cause: Unrendered) -> Error {
        self.config.file.error(cause.span, cause.reason)
    }

    /// The scope of a request that is no step. Its generated data is new in every trace.
    pub fn plain_scope(&self) -> Scope {
        let seed = hash_of((self.names.get(&"ns".into()), self.sent));
        Scope { names: self.names.clone(), tape: Some(Arc::new(Tape::new(Vec::new(), seed))), ..Scope::default() }
    }

    pub fn step_scope(&self, step: &Step, seed: u64) -> Scope {
        let tape = Some(Arc::new(Tape::new(step.data.clone(), seed)));
        Scope {
            args: Some(step.args.clone()),
            names: self.names.clone(),
            old: Some(self.names.clone()),
            tape,
            pins: Some(Pins(self.config.clone())),
            ..Scope::default()
        }
    }

    /// Sends a request that has to succeed, and makes its saves.
    pub fn require(&mut self, request: &Request) -> Result<(), Halt> {
        let mut scope = self.plain_scope();
        let exchange = self.call(request, &scope)?;
        (scope.reply, scope.sent) = (exchange.reply.clone().ok(), Some(exchange.request.body.clone()));
        if !self.means_yes(request, &scope) {
            return Err(Halt::Skip(exchange.in_a_line()));
        }
        self.save(request, &scope)
    }

    pub fn save(&mut self, request: &Request, scope: &Scope) -> Result<(), Halt> {
        if !request.saves.is_empty() {
            let writes = template_scope::writes(&request.saves, &scope.value()).map_err(|cause| self.halt(cause))?;
            Arc::make_mut(&mut self.names).apply(&writes);
        }
        Ok(())
    }

    /// Whether the scope's response is a success for this request.
    pub fn means_yes(&self, request: &Request, scope: &Scope) -> bool {
        scope.reply.as_ref().is_some_and(|reply| match &request.ok {
            Some(ok) => ok.eval(&scope.value()).is_ok_and(|truth| truth.is_true()),
            None => reply.is_success(),
        })
    }

    pub fn check_when(&self, action: &Action, scope: &Scope) -> Result<(), Halt> {
        match &action.when {
            Some(when) if !self.holds(when, &scope.value())? => Err(Halt::Skip(format!("`{}` is false", when.source))),
            _ => Ok(()),
        }
    }

    /// A condition that the data makes meaningless, such as a comparison with an absent field, is false.
    pub fn holds(&self, condition: &Expr, scope: &Value) -> Result<bool> {
        match condition.eval(scope) {
            Err(cause) if cause.is_mistake => Err(self.mistake(cause)),
            result => Ok(result.is_ok_and(|truth| truth.is_true())),
        }
    }
}

fn asks_for_tokens_by_https(config: &Config, names: &Arc<Names>) -> bool {
    let scope = Scope { names: names.clone(), ..Scope::default() }.value();
    let urls = config.actors.values().filter_map(|actor| actor.oauth2.as_ref()?.token_url.text(&scope).ok());
    urls.filter_map(|url| Url::parse(&url).ok()).any(|url| url.scheme() == "https")
}
