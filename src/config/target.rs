//! How the API under test is started, reached and reset, and who calls it.

use std::collections::BTreeSet;
use std::num::NonZeroU64;
use std::ops::Range;
use std::path::{Component, PathBuf};
use std::time::Duration;

use reqwest::header::HeaderName;
use toml::Spanned;

use super::compile::Compiler;
use super::credentials::{self, OAuth2, Place};
use super::raw::{self, Any, ShortOr};
use super::request::{self, Request, Save};
use super::rewind::{Database, DatabaseKind, Hooks};
use super::template::{Escape, Expr, JsonTemplate, Template};
use crate::error::Result;
use crate::secrets;

pub struct Target {
    pub base_url: Option<Template>,
    pub start: Option<Command>,
    pub env: Vec<(String, Template)>,
    pub ready: Option<Request>,
    pub ready_within: Duration,
    pub files: Vec<(PathBuf, Template)>,
    pub prepare: Vec<(Command, Vec<Save>)>,
    pub reset: Reset,
    pub checkpoint: Option<Hooks>,
    pub setup: Vec<Request>,
    pub cleanup: Vec<Request>,
    pub actor: Option<Template>,
    pub timeout: Duration,
    /// The least time between two requests.
    pub spacing: Option<Duration>,
    pub recycle_every: Option<NonZeroU64>,
    pub max_response_bytes: usize,
    pub ca_file: Option<PathBuf>,
    /// A file, a URL, or a path on the target.
    pub openapi: Option<Template>,
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    /// By the name of a parameter or field, which may follow an operation's name and a dot.
    pub pins: Vec<(String, JsonTemplate)>,
    /// The ids of the operations that may change old things though no reset brings them back.
    pub allow_writes: Vec<String>,
}

pub enum Reset {
    None,
    Request(Box<Request>),
    Command(Command),
    Database(Database),
    /// A rollback, by the hooks, to a checkpoint made at the start.
    Checkpoint,
    Restart,
    Namespace,
}

/// A program and its arguments.
pub struct Command {
    pub span: Range<usize>,
    pub words: Vec<Template>,
}

pub struct Actor {
    pub headers: Vec<(HeaderName, Template)>,
    /// The parts of `user:password`.
    pub basic: Vec<Template>,
    pub keys: Vec<(Place, Template)>,
    pub login: Option<Request>,
    pub oauth2: Option<OAuth2>,
    /// The seconds for which a login holds, from its response.
    pub expires_in: Expr,
    pub login_every_trace: bool,
    /// The saved and built-in names that logging in reads.
    pub login_reads: BTreeSet<String>,
}

impl Target {
    /// Whether a parameter or a field of an operation is pinned.
    pub fn pins(&self, operation: &str, name: &str) -> bool {
        let is_own = |key: &str| key.strip_prefix(operation).and_then(|rest| rest.strip_prefix('.')) == Some(name);
        self.pins.iter().any(|(key, _)| key == name || is_own(key))
    }

    /// Whether an operation may change what the run did not make.
    pub fn allows(&self, operation: &str) -> bool {
        self.reset.wipes() || self.allow_writes.iter().any(|id| id == operation)
    }

    pub(super) fn compile(compiler: &mut Compiler, raw: &raw::Target) -> Result<Self> {
        let env = raw
            .env
            .iter()
            .map(|(name, value)| Ok((name.get_ref().clone(), compiler.scalar(value.get_ref(), value.span())?)));
        let env = env.collect::<Result<_>>()?;
        let files = raw.files.iter().map(|(name, content)| {
            let path = PathBuf::from(name.get_ref());
            if !path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
                return Err(
                    compiler.error(name.span(), "a file's name must be relative to the data folder, and stay in it")
                );
            }
            Ok((path, compiler.text(content)?))
        });
        let files = files.collect::<Result<_>>()?;
        let spacing = raw.rate.as_ref().map(|rate| {
            let spacing =
                Duration::try_from_secs_f64(1.0 / rate.get_ref()).ok().filter(|spacing| spacing.as_secs() < 86_400);
            spacing.ok_or_else(|| compiler.error(rate.span(), "the rate is in requests a second, and must be above 0"))
        });
        let spacing = spacing.transpose()?;
        Ok(Self {
            base_url: raw.base_url.as_ref().map(|url| compiler.text(url)).transpose()?,
            start: raw.start.as_ref().map(|start| Command::compile(compiler, start)).transpose()?,
            env,
            ready: raw.ready.as_ref().map(|ready| Request::compile_short(compiler, ready)).transpose()?,
            ready_within: raw.ready_within.map_or(Duration::from_secs(60), |within| within.0),
            files,
            prepare: raw.prepare.iter().map(|prepare| preparation(compiler, prepare)).collect::<Result<_>>()?,
            reset: Reset::compile(compiler, raw)?,
            checkpoint: raw.checkpoint.as_ref().map(|hooks| Hooks::compile(compiler, hooks)).transpose()?,
            setup: Request::compile_all(compiler, &raw.setup)?,
            cleanup: Request::compile_all(compiler, &raw.cleanup)?,
            actor: raw.actor.as_ref().map(|actor| compiler.actor(actor)).transpose()?,
            timeout: raw.timeout.map_or(Duration::from_secs(10), |timeout| timeout.0),
            spacing,
            recycle_every: raw.recycle_every,
            max_response_bytes: raw.max_response_bytes.unwrap_or(16 << 20),
            ca_file: raw.ca_file.as_ref().map(|path| compiler.beside_config(path)),
            openapi: raw.openapi.as_ref().map(|source| compiler.text(source)).transpose()?,
            include: raw.include.clone(),
            exclude: raw.exclude.clone(),
            allow_writes: raw.allow_writes.clone(),
            pins: raw
                .pin
                .iter()
                .map(|(name, value)| Ok((name.get_ref().clone(), compiler.json(value)?)))
                .collect::<Result<_>>()?,
        })
    }
}

fn preparation(compiler: &mut Compiler, raw: &Spanned<ShortOr<raw::Prepare>>) -> Result<(Command, Vec<Save>)> {
    let bare = match raw.get_ref() {
        ShortOr::Text(line) => toml::Value::from(line.clone()),
        ShortOr::List(words) => toml::Value::from(words.clone()),
        ShortOr::Full(table) => {
            let command = Command::compile(compiler, &table.command)?;
            compiler.locals = vec!["stdout".to_owned(), "output".to_owned()];
            let saves = request::saves(compiler, &table.save)?;
            compiler.locals.clear();
            return Ok((command, saves));
        }
    };
    Ok((Command::compile(compiler, &Spanned::new(raw.span(), bare))?, Vec::new()))
}

impl Reset {
    /// Whether a trace starts from the same data every time.
    pub fn wipes(&self) -> bool {
        !matches!(self, Self::None | Self::Namespace)
    }

    pub fn database(&self) -> Option<&Database> {
        if let Self::Database(database) = self { Some(database) } else { None }
    }

    fn compile(compiler: &mut Compiler, target: &raw::Target) -> Result<Self> {
        let Some(raw) = &target.reset else {
            return Ok(match (&target.checkpoint, &target.start) {
                (Some(_), _) => Self::Checkpoint,
                (None, Some(_)) => Self::Restart,
                (None, None) => Self::None,
            });
        };
        match raw.get_ref() {
            ShortOr::Text(word) if word == "namespace" => Ok(Self::Namespace),
            ShortOr::Text(word) if word == "restart" && target.start.is_some() => Ok(Self::Restart),
            ShortOr::Text(word) if word == "restart" => {
                Err(compiler.error(raw.span(), "only a target with `start` can be restarted"))
            }
            ShortOr::Text(word) if word == "checkpoint" && target.checkpoint.is_some() => Ok(Self::Checkpoint),
            ShortOr::Text(word) if word == "checkpoint" => {
                Err(compiler.error(raw.span(), "this reset needs hooks").mend("add a [target.checkpoint] table"))
            }
            ShortOr::Full(table) => match (&table.request, &table.command, &table.postgres, &table.sqlite) {
                (Some(_), None, None, None) => Ok(Self::Request(Box::new(Request::compile(compiler, table.keys(), raw.span())?))),
                (None, ..) if table.keys().shape_a_request() => Err(compiler
                    .error(raw.span(), "a reset by `command`, `postgres` or `sqlite` takes no other key")
                    .mend("move the request's keys to `target.setup`")),
                (None, Some(command), None, None) => Command::compile(compiler, command).map(Self::Command),
                (None, None, Some(url), None) => Database::compile(compiler, DatabaseKind::Postgres, url).map(Self::Database),
                (None, None, None, Some(path)) => Database::compile(compiler, DatabaseKind::Sqlite, path).map(Self::Database),
                _ => Err(compiler.error(raw.span(), "a reset needs exactly one of `request`, `command`, `postgres` and `sqlite`")),
            },
            _ => Err(compiler
                .error(raw.span(), "this is not a way to reset")
                .mend("write { request = \"POST /path\" }, { command = […] }, { postgres = \"URL\" }, { sqlite = \"PATH\" }, \"checkpoint\", \"restart\" or \"namespace\"")),
        }
    }
}

impl Command {
    /// A list is run as it is. A string goes to the shell, with its values quoted.
    pub(super) fn compile(compiler: &mut Compiler, raw: &Any) -> Result<Self> {
        let words = match raw.get_ref() {
            toml::Value::String(line) => vec![
                Template::Literal("sh".to_owned()),
                Template::Literal("-c".to_owned()),
                compiler.template(line, raw.span(), Escape::Shell)?,
            ],
            toml::Value::Array(words) if !words.is_empty() => {
                words.iter().map(|word| compiler.scalar(word, raw.span())).collect::<Result<_>>()?
            }
            _ => return Err(compiler.error(raw.span(), "expected a command: a list of a program and its arguments")),
        };
        Ok(Self { span: raw.span(), words })
    }
}

impl Actor {
    pub(super) fn compile(compiler: &mut Compiler, raw: &raw::Actor) -> Result<Self> {
        let default_expiry = Spanned::new(0..0, "body.expires_in".to_owned());
        let expires_in = raw.expires_in.as_ref().unwrap_or(&default_expiry);
        let mark = compiler.mark();
        let basic = raw.basic.as_ref().map_or(Ok(Vec::new()), |basic| credentials(compiler, basic))?;
        let oauth2 = OAuth2::compile(compiler, raw)?;
        let mut login_reads = compiler.used_since(mark);
        let login = raw.login.as_ref().map(|login| Request::compile_short(compiler, login)).transpose()?;
        login_reads.extend(login.iter().flat_map(|login| login.reads.clone()));
        let (headers, keys) = (request::headers(compiler, &raw.headers)?, credentials::keys(compiler, raw)?);
        let login_headers = login.iter().flat_map(|login| &login.headers);
        for (name, value) in headers.iter().chain(login_headers) {
            secrets::keep_actor_header(name.as_str(), value.literal());
        }
        keys.iter().filter_map(|(_, value)| value.literal()).for_each(secrets::keep_for_good);
        Ok(Self {
            headers,
            basic,
            keys,
            login,
            oauth2,
            login_reads,
            expires_in: compiler.expr(expires_in.get_ref(), expires_in.span())?,
            login_every_trace: raw.login_every_trace,
        })
    }
}

fn credentials(compiler: &mut Compiler, basic: &Any) -> Result<Vec<Template>> {
    let parts = match basic.get_ref() {
        joined @ toml::Value::String(_) => Some(vec![joined]),
        toml::Value::Array(pair) if pair.len() == 2 => Some(pair.iter().collect()),
        toml::Value::Table(table) if table.len() == 2 => table
            .get("user")
            .or(table.get("username"))
            .zip(table.get("password"))
            .map(|(user, password)| vec![user, password]),
        _ => None,
    };
    let parts = parts.ok_or_else(|| compiler.error(basic.span(), "expected { user = \"…\", password = \"…\" }"))?;
    parts.into_iter().map(|part| compiler.scalar(part, basic.span())).collect()
}
