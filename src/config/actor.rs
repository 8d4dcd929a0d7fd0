//! An actor: its headers, keys, cookies and ways to log in.

use std::collections::BTreeSet;

use base::error::Result;
use reqwest::header::HeaderName;

use super::compile::{COOKIES, Compiler, REQUEST};
use super::login::{LoginStep, OAuth2};
use super::target::Certificate;
use super::template::{Expr, Template, is_helper};
use super::value_types::{Any, Spanned, Text};
use super::{raw, request};
use crate::secrets;

/// Where a request carries a secret.
pub enum KeyPlace {
    Bearer,
    Header(HeaderName),
    Query(String),
    Cookie(String),
}

pub(super) fn keys(compiler: &mut Compiler, raw: &raw::Actor) -> Result<Vec<(KeyPlace, Template)>> {
    let mut keys = Vec::new();
    if let Some(bearer) = &raw.bearer {
        if raw.basic.is_some() && raw.login.is_none() {
            return Err(compiler.error(bearer.span(), "`bearer` and `basic` fill the same header").fix("keep one"));
        }
        keys.push((KeyPlace::Bearer, compiler.text(bearer)?));
    }
    if let Some(key) = &raw.api_key {
        keys.push((place(compiler, key)?, compiler.text(&key.get_ref().value)?));
    }
    for (name, value) in &raw.cookies {
        keys.push((cookie(compiler, name)?, compiler.scalar(value.get_ref(), value.span())?));
    }
    Ok(keys)
}

fn place(compiler: &Compiler, key: &Spanned<raw::ApiKey>) -> Result<KeyPlace> {
    match (&key.get_ref().header, &key.get_ref().query, &key.get_ref().cookie) {
        (Some(name), None, None) => {
            secrets::keep_field(name.get_ref());
            let header = name.get_ref().parse().map(KeyPlace::Header);
            header.map_err(|_| compiler.error(name.span(), "this is not a header name"))
        }
        (None, Some(name), None) => {
            secrets::keep_field(name.get_ref());
            Ok(KeyPlace::Query(name.get_ref().clone()))
        }
        (None, None, Some(name)) => cookie(compiler, name),
        _ => Err(compiler.error(key.span(), "an API key needs exactly one of `header`, `query` and `cookie`")),
    }
}

fn cookie(compiler: &Compiler, name: &Text) -> Result<KeyPlace> {
    // The two kinds of name have one grammar.
    match name.get_ref().parse::<HeaderName>() {
        Ok(_) => Ok(KeyPlace::Cookie(name.get_ref().clone())),
        Err(_) => Err(compiler.error(name.span(), "this is not a cookie name")),
    }
}

#[derive(Default)]
pub struct Actor {
    pub headers: Vec<(HeaderName, Template)>,
    /// The parts of `user:password`.
    pub basic: Vec<Template>,
    pub keys: Vec<(KeyPlace, Template)>,
    pub certificate: Option<Certificate>,
    /// Its headers read `request`, so they hold for one sending only.
    pub signs: bool,
    pub login: Vec<LoginStep>,
    pub oauth2: Option<OAuth2>,
    /// The seconds for which a login holds, from its response.
    pub expires_in: Option<Expr>,
    pub login_every_trace: bool,
    /// The saved and built-in names that logging in reads.
    pub login_reads: BTreeSet<String>,
}

impl Actor {
    pub fn has_credentials(&self) -> bool {
        let has_own = !(self.headers.is_empty() && self.basic.is_empty() && self.keys.is_empty());
        has_own || self.certificate.is_some() || self.logs_in()
    }

    pub fn logs_in(&self) -> bool {
        !self.login.is_empty() || self.oauth2.is_some()
    }

    pub(super) fn compile(compiler: &mut Compiler, raw: &raw::Actor) -> Result<Self> {
        let default_expiry = Spanned::new(0..0, "body.expires_in".to_owned());
        let expires_in = raw.expires_in.as_ref().unwrap_or(&default_expiry);
        let mark = compiler.mark();
        let basic = raw.basic.as_ref().map_or(Ok(Vec::new()), |basic| credentials(compiler, basic))?;
        let oauth2 = OAuth2::compile(compiler, raw)?;
        let mut login_reads = compiler.used_since(mark);
        let login = raw.login.as_ref().map_or(Ok(Vec::new()), |login| LoginStep::compile_all(compiler, login))?;
        let mut own = BTreeSet::from([COOKIES]);
        for step in &login {
            let reads = match step {
                LoginStep::Request(request) => request.reads.clone(),
                LoginStep::Command(command, _) => command.words.iter().flat_map(Template::names).collect(),
            };
            login_reads.extend(reads.into_iter().filter(|name| !own.contains(name.as_str()) && !is_helper(name)));
            own.extend(step.saves().iter().map(|save| save.name.as_str()));
        }
        compiler.locals = vec![REQUEST.to_owned()];
        let (headers, keys) = (request::headers(compiler, &raw.headers)?, keys(compiler, raw)?);
        compiler.locals.clear();
        let mut templates = headers.iter().map(|(_, it)| it).chain(keys.iter().map(|(_, it)| it));
        let signs = templates.any(|template| template.names().contains(REQUEST));
        let login_headers = login.iter().filter_map(LoginStep::request).flat_map(|login| &login.headers);
        for (name, value) in headers.iter().chain(login_headers) {
            secrets::keep_actor_header(name.as_str(), value.literal());
        }
        keys.iter().filter_map(|(_, value)| value.literal()).for_each(secrets::keep_for_good);
        Ok(Self {
            headers,
            basic,
            keys,
            certificate: Certificate::compile(compiler, raw.cert_file.as_ref(), raw.key_file.as_ref())?,
            signs,
            login,
            oauth2,
            login_reads,
            expires_in: Some(compiler.expr(expires_in.get_ref(), expires_in.span())?),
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
