//! The ways to put the target's state back: database snapshots, and the target's own hooks.

use toml::Spanned;

use super::compile::Compiler;
use super::raw::{self, ShortOr, Text};
use super::request::{self, Request, Save};
use super::target::Command;
use super::template::Template;
use crate::error::Result;

#[derive(Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum DatabaseKind {
    Postgres,
    Sqlite,
}

pub struct Database {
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

impl Database {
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
                .mend("write \"POST /path\", { request = \"POST /path\", … } or { command = […], save = … }")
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
                    let others = raw::RequestKeys { save: &raw::Table::new(), ..table.keys() };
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
