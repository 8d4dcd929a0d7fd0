//! The ways to put the target's state back: resets, database snapshots and checkpoint hooks.

use base::error::Result;

use super::command::Command;
use super::compile::Compiler;
use super::request::{Request, Save};
use super::template::Template;
use super::value_types::{ShortOr, Spanned, Table, Text};
use super::{raw, request};

#[derive(Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum DatabaseKind {
    Postgres,
    Sqlite,
}

pub struct DatabaseReset {
    pub kind: DatabaseKind,
    /// A URL or a path.
    pub address: Template,
}

pub struct Hooks {
    pub create: Hook,
    pub rollback: Hook,
    pub release: Option<Hook>,
}

pub enum Hook {
    Request(Box<Request>),
    Command(Command, Vec<Save>),
}

impl DatabaseReset {
    pub(super) fn compile(compiler: &mut Compiler, kind: DatabaseKind, address: &Text) -> Result<Self> {
        Ok(Self { kind, address: compiler.text(address)? })
    }

    /// Whether it goes when the data folder does.
    pub fn is_temporary(&self) -> bool {
        self.address.names().contains("data_dir")
    }

    pub fn is_one_for_each_worker(&self) -> bool {
        self.is_temporary() || ["port", "port2"].iter().any(|name| self.address.names().contains(*name))
    }
}

impl Hooks {
    pub(super) fn compile(compiler: &mut Compiler, raw: &raw::Hooks) -> Result<Self> {
        compiler.locals = vec!["checkpoint".to_owned()];
        let hooks = Self {
            create: Hook::compile(compiler, &raw.create)?,
            rollback: Hook::compile(compiler, &raw.rollback)?,
            release: raw.release.as_ref().map(|release| Hook::compile(compiler, release)).transpose()?,
        };
        compiler.locals.clear();
        Ok(hooks)
    }
}

impl Hook {
    fn compile(compiler: &mut Compiler, raw: &Spanned<ShortOr<raw::Hook>>) -> Result<Self> {
        let misshapen = |compiler: &Compiler| {
            compiler
                .error(raw.span(), "a hook is either a request or a command")
                .fix("write \"POST /path\", { request = \"POST /path\", … } or { command = […], save = … }")
        };
        let request = match raw.get_ref() {
            ShortOr::Text(line) => Request::compile(
                compiler,
                raw::Request::line(Spanned::new(raw.span(), line.clone())).keys(),
                raw.span(),
            )?,
            ShortOr::List(_) => return Err(misshapen(compiler)),
            ShortOr::Full(table) => match &table.command {
                None => {
                    let ok = compiler.optional_expr(table.ok.as_ref())?;
                    Request { ok, ..Request::compile(compiler, table.keys(), raw.span())? }
                }
                Some(command) => {
                    let others = raw::RequestKeys { save: &Table::new(), ..table.keys() };
                    if others.shape_a_request() || table.request.is_some() || table.ok.is_some() {
                        return Err(misshapen(compiler));
                    }
                    let command = Command::compile(compiler, command)?;
                    compiler.locals.push("stdout".to_owned());
                    let saves = request::saves(compiler, table.keys().save)?;
                    compiler.locals.pop();
                    return Ok(Self::Command(command, saves));
                }
            },
        };
        Ok(Self::Request(Box::new(request)))
    }
}

pub enum Reset {
    None,
    Request(Box<Request>),
    Command(Command),
    Database(DatabaseReset),
    /// A rollback, by the hooks, to a checkpoint made at the start.
    Checkpoint,
    Restart,
    Namespace,
}

impl Reset {
    /// Whether a trace starts from the same data every time.
    pub fn wipes(&self) -> bool {
        !matches!(self, Self::None | Self::Namespace)
    }

    /// How many times longer a trace should be for its reset. It is not timed, so that one seed gives one run.
    pub fn dearness(&self) -> usize {
        if matches!(self, Self::Restart | Self::Command(_)) { 4 } else { 1 }
    }

    pub fn database(&self) -> Option<&DatabaseReset> {
        if let Self::Database(database) = self { Some(database) } else { None }
    }

    pub(super) fn compile(compiler: &mut Compiler, target: &raw::Target) -> Result<Self> {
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
                Err(compiler.error(raw.span(), "this reset needs hooks").fix("add a [target.checkpoint] table"))
            }
            ShortOr::Full(table) => match (&table.request, &table.command, &table.postgres, &table.sqlite) {
                (Some(_), None, None, None) => Ok(Self::Request(Box::new(Request::compile(compiler, table.keys(), raw.span())?))),
                (None, ..) if table.keys().shape_a_request() => Err(compiler
                    .error(raw.span(), "a reset by `command`, `postgres` or `sqlite` takes no other key")
                    .fix("move the request's keys to `target.setup`")),
                (None, Some(command), None, None) => Command::compile(compiler, command).map(Self::Command),
                (None, None, Some(url), None) => DatabaseReset::compile(compiler, DatabaseKind::Postgres, url).map(Self::Database),
                (None, None, None, Some(path)) => DatabaseReset::compile(compiler, DatabaseKind::Sqlite, path).map(Self::Database),
                _ => Err(compiler.error(raw.span(), "a reset needs exactly one of `request`, `command`, `postgres` and `sqlite`")),
            },
            _ => Err(compiler
                .error(raw.span(), "this is not a way to reset")
                .fix("write { request = \"POST /path\" }, { command = […] }, { postgres = \"URL\" }, { sqlite = \"PATH\" }, \"checkpoint\", \"restart\" or \"namespace\"")),
        }
    }
}
