//! Before and after a trace: reset, setup and cleanup.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use minijinja::Value;
use url::Url;

use super::action::DYING_TIME;
use super::handle::{Halt, Target};
use super::http::connections::Http;
use super::http::exchange::Exchange;
use super::service::instance::free_port_pair;
use super::service::log::TargetLog;
use super::shared::SharedTarget;
use super::template_scope;
use super::template_scope::{Names, Scope};
use crate::config::{Config, Request, Reset, Tape};
use crate::error::{Error, Result};
use crate::secrets;
use crate::temp_folder::TempFolder;
use crate::trace::{Fault, hash_of};

/// How a trace began.
pub struct Start {
    /// The target died after the last trace's final response.
    pub late_crash: Option<Fault>,
    pub exchanges: Vec<Exchange>,
}

impl Target {
    /// Reaches the target, after starting it if the config says how.
    pub fn open(config: Arc<Config>, shared: Arc<SharedTarget>, worker: usize) -> Result<Self> {
        let mut fixed = Names::default();
        fixed.set("env", environment(&shared.extra_env));
        fixed.set("tlafuzz", std::env::current_exe().unwrap_or_else(|_| "tlafuzz".into()).to_string_lossy());
        fixed.set("ns", shared.fresh_namespace());
        if config.target.start.is_some() {
            let port = free_port_pair()?;
            fixed.set("port", port);
            fixed.set("port2", port + 1);
        }
        let names = Arc::new(fixed.clone());
        let base = base_url(&config, &shared, &Scope { names: names.clone(), ..Scope::default() })?;
        hide_environment(&config, &base);
        let mut api = Self {
            http: Http::new(&config.target, base.scheme() == "https" || asks_for_tokens_by_https(&config, &names))?,
            log: TargetLog::new(shared.log_folder.as_ref().map(|folder| folder.join(format!("target-{worker}.log")))),
            config,
            shared,
            base,
            instance: None,
            scratch: TempFolder::new()?,
            fixed,
            names,
            sessions: HashMap::new(),
            rewind: Default::default(),
            traces_on_instance: 0,
            exchanges: Vec::new(),
            sent: 0,
            impatience: None,
            death_watch: Duration::ZERO,
        };
        api.renew()?;
        Ok(api)
    }

    /// A killed process can leave its port unusable for a minute.
    pub fn move_to_free_ports(&mut self) -> Result<()> {
        let port = free_port_pair()?;
        self.fixed.set("port", port);
        self.fixed.set("port2", port + 1);
        let scope = Scope { names: Arc::new(self.fixed.clone()), ..Scope::default() };
        self.base = base_url(&self.config, &self.shared, &scope)?;
        Ok(())
    }

    /// The scope of a request that is no step. Its generated data is new in every trace.
    pub fn plain_scope(&self) -> Scope {
        let seed = hash_of((self.names.get(&"ns".into()), self.sent));
        Scope { names: self.names.clone(), tape: Some(Arc::new(Tape::new(Vec::new(), seed))), ..Scope::default() }
    }

    /// Puts the target in its initial state, bringing it back first if it has gone.
    pub fn begin(&mut self) -> Result<Start> {
        const TRIES: u32 = 4;
        let (mut late_crash, mut tries) = (None, 0);
        loop {
            self.exchanges.clear();
            let impatience = self.impatience.take();
            let result = self.reset_and_set_up();
            self.impatience = impatience;
            let reason = match result {
                Ok(()) => return Ok(Start { late_crash, exchanges: std::mem::take(&mut self.exchanges) }),
                Err(Halt::Fatal(error)) => return Err(error),
                Err(Halt::Skip(reason)) => reason,
            };
            tries += 1;
            if tries == TRIES {
                return Err(self
                    .with_log(format!("the target cannot be reset: {reason}"))
                    .mend("check `target.reset` and `target.setup`"));
            }
            if self.starts_target() {
                late_crash = late_crash.or(self.exit(DYING_TIME).map(Fault::crash));
                self.renew()?;
            } else {
                self.wait_for_return()?;
            }
        }
    }

    /// Waits for a target that someone else runs.
    pub fn wait_for_return(&mut self) -> Result<()> {
        self.http.drop_connections()?;
        self.sessions.clear();
        self.wait_until_ready(self.config.target.ready_within)
    }

    fn reset_and_set_up(&mut self) -> Result<(), Halt> {
        let config = self.config.clone();
        let is_worn = config.target.recycle_every.is_some_and(|limit| self.traces_on_instance >= limit.get());
        if matches!(config.target.reset, Reset::Restart) && !self.starts_target() {
            return Err(Error::input("a target given with --base-url cannot be reset by restarting it")
                .mend("set `target.reset`")
                .into());
        }
        if self.starts_target()
            && (is_worn || matches!(config.target.reset, Reset::Restart) && self.traces_on_instance > 0)
        {
            self.renew()?;
        }
        self.traces_on_instance += 1;
        self.back_to_base()?;
        self.forget_trace();
        match &config.target.reset {
            Reset::Request(request) => self.require(request)?,
            Reset::Command(command) => {
                self.run(command, &self.plain_scope())?;
                self.sessions.clear();
            }
            Reset::None | Reset::Restart | Reset::Namespace | Reset::Database(_) | Reset::Checkpoint => {}
        }
        config.target.setup.iter().try_for_each(|request| self.require(request))
    }

    fn forget_trace(&mut self) {
        let mut names = self.fixed.clone();
        names.set("ns", self.shared.fresh_namespace());
        for table in &self.config.tables {
            if names.get(&table.into()).is_none() {
                names.set(table, Value::from_object(Names::default()));
            }
        }
        // A login that reads a value of the last trace was for that trace's user.
        let is_lasting = |name: &String| name != "ns" && self.fixed.get(&name.into()).is_some();
        self.sessions.retain(|name, _| {
            self.config
                .actors
                .get(name)
                .is_some_and(|actor| !actor.login_every_trace && actor.login_reads.iter().all(is_lasting))
        });
        self.sessions.values().for_each(|session| session.carry_into(&mut names));
        self.names = Arc::new(names);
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

    /// Cleans up after a trace. Gives the crash, if the target has died unnoticed.
    pub fn finish(&mut self) -> Result<Option<Fault>> {
        if let Some(status) = self.exit(self.death_watch) {
            self.renew()?;
            return Ok(Some(Fault::crash(status)));
        }
        // What a cleanup would remove may never have been made, so its failure is no fault.
        for request in &self.config.clone().target.cleanup {
            if let Err(Halt::Fatal(error)) = self.require(request) {
                return Err(error);
            }
        }
        Ok(None)
    }
}

/// What templates see as `env`.
pub fn environment(extra: &[(String, String)]) -> Value {
    let own = std::env::vars_os()
        .map(|(name, value)| (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned()));
    Value::from_pairs(own.chain(extra.iter().cloned()))
}

fn asks_for_tokens_by_https(config: &Config, names: &Arc<Names>) -> bool {
    let scope = Scope { names: names.clone(), ..Scope::default() }.value();
    let urls = config.actors.values().filter_map(|actor| actor.oauth2.as_ref()?.token_url.text(&scope).ok());
    urls.filter_map(|url| Url::parse(&url).ok()).any(|url| url.scheme() == "https")
}

/// The variables that the config names are secrets, as are those whose names say so. The target's address is none.
fn hide_environment(config: &Config, base: &Url) {
    let is_named = |name: &str| {
        [format!("env.{name}"), format!("env['{name}']"), format!("env[\"{name}\"]")].iter().any(|usage| {
            config
                .file
                .text
                .split(usage.as_str())
                .skip(1)
                .any(|after| !after.starts_with(|c: char| c.is_alphanumeric() || c == '_'))
        })
    };
    for (name, value) in std::env::vars_os() {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        let is_secret = is_named(&name) || !name.ends_with("PWD") && secrets::is_secret_field(&name);
        if is_secret && !base.as_str().contains(&*value) {
            secrets::keep_for_good(&value);
        }
    }
}

fn base_url(config: &Config, shared: &SharedTarget, scope: &Scope) -> Result<Url> {
    const MEND: &str = "set `target.base_url`, or give --base-url, to an address such as http://127.0.0.1:8080";
    let text = match (&shared.base_url, &config.target.base_url) {
        (Some(text), _) => text.clone(),
        (None, Some(template)) => {
            template.text(&scope.value()).map_err(|cause| config.file.error(cause.span, cause.reason))?
        }
        (None, None) => {
            return Err(Error::input(format!("{}: the target has no address", config.file.path.display())).mend(MEND));
        }
    };
    parse_base_url(&text).map_err(|flaw| Error::input(format!("the target's address {flaw}")).mend(MEND))
}

/// The error says what is wrong with it.
pub fn parse_base_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text.trim()).ok();
    if url.as_ref().is_some_and(|url| !url.username().is_empty() || url.password().is_some()) {
        return Err("holds credentials: give them to an actor, as `basic`".to_owned());
    }
    let is_plain =
        |url: &Url| matches!(url.scheme(), "http" | "https") && url.query().is_none() && url.fragment().is_none();
    url.filter(is_plain).ok_or_else(|| format!("`{text}` is not the base of an HTTP address"))
}
