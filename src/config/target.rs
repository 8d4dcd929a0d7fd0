//! How the API under test is started, reached and reset, and who calls it.

use std::num::NonZeroU64;
use std::path::{Component, PathBuf};
use std::time::Duration;

use base::error::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::command::Command;
use super::compile::Compiler;
use super::request::{Request, Save};
use super::reset::{Hooks, Reset};
use super::template::{JsonTemplate, Template};
use super::value_types::{ShortOr, Spanned, Text};
use super::{raw, request};

pub struct TargetSettings {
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
    wants_spare: bool,
    pub max_response_bytes: usize,
    pub ca_file: Option<PathBuf>,
    pub certificate: Option<Certificate>,
    pub http: HttpVersion,
    /// A file, a URL, or a path on the target.
    pub openapi: Option<Template>,
    /// A HAR file.
    pub examples: Option<PathBuf>,
    pub har_origin: Option<String>,
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    /// By the name of a parameter or field, which may follow an operation's name and a dot.
    pub pins: Vec<(String, JsonTemplate)>,
    /// The ids of the operations that may change old entities though no reset brings them back.
    pub allow_writes: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
pub enum HttpVersion {
    /// What TLS negotiates. Without TLS it is HTTP/1.1, unless the server speaks only HTTP/2.
    #[default]
    #[serde(rename = "auto")]
    Auto,
    #[serde(rename = "1.1")]
    One,
    #[serde(rename = "2")]
    Two,
}

/// A client certificate.
pub struct Certificate {
    pub cert_file: PathBuf,
    pub key_file: PathBuf,
}

impl Certificate {
    pub(super) fn compile(compiler: &Compiler, cert: Option<&Text>, key: Option<&Text>) -> Result<Option<Self>> {
        let path = |text: &Text| compiler.beside_config(text.get_ref().as_ref());
        match (cert, key) {
            (None, Some(key)) => Err(compiler.error(key.span(), "`key_file` needs a `cert_file` beside it")),
            _ => Ok(cert.map(|cert| Self { cert_file: path(cert), key_file: path(key.unwrap_or(cert)) })),
        }
    }
}

impl TargetSettings {
    /// Whether a parameter or a field of an operation is pinned.
    pub fn pins(&self, operation: &str, name: &str) -> bool {
        let is_own = |key: &str| key.strip_prefix(operation).and_then(|rest| rest.strip_prefix('.')) == Some(name);
        self.pins.iter().any(|(key, _)| key == name || is_own(key))
    }

    /// Whether an operation may change what the run did not make.
    pub fn allows(&self, operation: &str) -> bool {
        self.reset.wipes() || self.allow_writes.iter().any(|id| id == operation)
    }

    pub fn has_own_port(&self) -> bool {
        self.base_url.as_ref().is_some_and(|url| url.names().iter().any(|name| name.starts_with("port")))
    }

    /// Whether the next instance may start while one runs. A command that is not told of `data_dir` may keep its data
    /// elsewhere, and wipe that of the other.
    pub fn has_spare(&self) -> bool {
        let is_apart = |command: &Command| {
            command
                .words
                .iter()
                .chain(self.env.iter().map(|(_, value)| value))
                .any(|it| it.names().contains("data_dir"))
        };
        let mut commands = self.start.iter().chain(self.prepare.iter().map(|(command, _)| command));
        self.wants_spare && matches!(self.reset, Reset::Restart) && self.has_own_port() && commands.all(is_apart)
    }

    pub(super) fn compile(compiler: &mut Compiler, raw: &raw::Target) -> Result<Self> {
        let env = compiler.variables(&raw.env)?;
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
            wants_spare: raw.spare.unwrap_or(true),
            max_response_bytes: raw.max_response_bytes.unwrap_or(16 << 20),
            ca_file: raw.ca_file.as_ref().map(|path| compiler.beside_config(path)),
            certificate: Certificate::compile(compiler, raw.cert_file.as_ref(), raw.key_file.as_ref())?,
            http: raw.http,
            examples: raw.examples.as_ref().map(|path| compiler.beside_config(path)),
            har_origin: raw.har_origin.clone(),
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
        ShortOr::List(words) => toml::Value::Array(words.iter().map(|word| word.get_ref().clone()).collect()),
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
