//! How an actor logs in: by requests and commands, or by OAuth2.

use std::ops::Range;

use base::error::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::command::Command;
use super::compile::Compiler;
use super::raw;
use super::request::{Request, Save, saves};
use super::template::Template;
use super::value_types::{ShortOr, Spanned, Text};

pub enum LoginStep {
    Request(Box<Request>),
    Command(Command, Vec<Save>),
}

impl LoginStep {
    pub fn request(&self) -> Option<&Request> {
        if let Self::Request(request) = self { Some(request) } else { None }
    }

    pub fn saves(&self) -> &[Save] {
        match self {
            Self::Request(request) => &request.saves,
            Self::Command(_, saves) => saves,
        }
    }

    pub(super) fn compile_all(compiler: &mut Compiler, raw: &Spanned<raw::Login>) -> Result<Vec<Self>> {
        match raw.get_ref() {
            ShortOr::List(steps) if steps.is_empty() => Err(compiler.error(raw.span(), "this login has no step")),
            ShortOr::List(steps) => steps.iter().map(|step| Self::compile(compiler, step)).collect(),
            _ => Ok(vec![Self::compile(compiler, raw)?]),
        }
    }

    fn compile<T>(compiler: &mut Compiler, raw: &Spanned<ShortOr<raw::Hook, T>>) -> Result<Self> {
        let request = match raw.get_ref() {
            ShortOr::Text(line) => {
                let line = raw::Request::line(Spanned::new(raw.span(), line.clone()));
                Request::compile(compiler, line.keys(), raw.span())?
            }
            ShortOr::List(_) => return Err(compiler.error(raw.span(), "expected a request or a command, not a list")),
            ShortOr::Full(table) => match &table.command {
                None => {
                    let ok = compiler.optional_expr(table.ok.as_ref())?;
                    Request { ok, ..Request::compile(compiler, table.keys(), raw.span())? }
                }
                Some(_) if table.request.is_some() => {
                    return Err(compiler.error(raw.span(), "a step of a login has `request` or `command`, not both"));
                }
                Some(_) if table.keys().save.is_empty() => {
                    let error = compiler.error(raw.span(), "nothing that this command prints is used");
                    return Err(error.fix("add save = { token = \"stdout\" }, and bearer = \"{{ token }}\""));
                }
                Some(command) => {
                    let command = Command::compile(compiler, command)?;
                    compiler.locals = vec!["stdout".to_owned(), "output".to_owned()];
                    let saves = saves(compiler, table.keys().save)?;
                    compiler.locals.clear();
                    return Ok(Self::Command(command, saves));
                }
            },
        };
        Ok(Self::Request(Box::new(request)))
    }
}

pub struct OAuth2 {
    pub span: Range<usize>,
    pub token_url: Template,
    /// Whether `token_url` is a path on the target.
    pub is_on_target: bool,
    pub client_id: Template,
    /// A public client has none.
    pub client_secret: Option<Template>,
    pub client_auth: Option<ClientAuth>,
    pub scope: Option<Template>,
    pub grant: Grant,
}

pub enum Grant {
    ClientCredentials,
    Password { username: Template, password: Template },
    RefreshToken(Template),
}

/// Where a token request carries the client's id and secret.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ClientAuth {
    Header,
    Form,
}

impl OAuth2 {
    pub(super) fn compile(compiler: &mut Compiler, actor: &raw::Actor) -> Result<Option<Self>> {
        let Some(raw) = &actor.oauth2 else { return Ok(None) };
        let (span, token_url) = (raw.token_url.span(), compiler.text(&raw.token_url)?);
        if actor.login.is_some() || actor.basic.is_some() || actor.bearer.is_some() {
            return Err(compiler.error(span, "an actor with `oauth2` cannot also have `login`, `basic` or `bearer`"));
        }
        let is_on_target = raw.token_url.get_ref().starts_with('/');
        // No response may choose where the client's secret is sent.
        let foreign = token_url.names().into_iter().find(|name| !["env", "port", "port2"].contains(&name.as_str()));
        if let Some(name) = foreign
            && !is_on_target
        {
            return Err(compiler
                .error(span, format!("a whole `token_url` cannot depend on `{name}`"))
                .fix("use only `env`, `port` and `port2`, or give a path on the target"));
        }
        let mut optional = |text: &Option<Text>| text.as_ref().map(|it| compiler.text(it)).transpose();
        let (client_secret, scope) = (optional(&raw.client_secret)?, optional(&raw.scope)?);
        let grant = match (optional(&raw.username)?, optional(&raw.password)?, optional(&raw.refresh_token)?) {
            (None, None, None) if client_secret.is_some() => Grant::ClientCredentials,
            (Some(username), Some(password), None) => Grant::Password { username, password },
            (None, None, Some(token)) => Grant::RefreshToken(token),
            _ => {
                return Err(compiler
                    .error(span, "these keys of `oauth2` do not make up a grant")
                    .fix("give `username` and `password`, or `refresh_token`, or only `client_secret`"));
            }
        };
        let (client_id, client_auth) = (compiler.text(&raw.client_id)?, raw.client_auth);
        Ok(Some(Self { span, token_url, is_on_target, client_id, client_secret, client_auth, scope, grant }))
    }
}
