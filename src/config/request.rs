//! A request, which has one shape wherever it stands.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use base::error::Result;
use reqwest::Method;
use reqwest::header::HeaderName;

use super::compile::{Compiler, note_secret_field};
use super::raw;
use super::raw::RequestKeys;
use super::template::{Escape, Expr, JsonTemplate, Template};
use super::value_types::{Any, ShortOr, Spanned, Table, Text};

pub struct Request {
    pub span: Range<usize>,
    /// `METHOD /path`, as it was written.
    pub line: String,
    pub method: Method,
    pub path: Template,
    /// The path begins with a value, such as a `Location` header.
    pub is_reference: bool,
    pub actor: Option<Template>,
    pub query: Vec<(String, JsonTemplate)>,
    pub headers: Vec<(HeaderName, Template)>,
    pub body: Body,
    pub timeout: Option<Duration>,
    /// The saved and built-in names that it reads to be sent.
    pub reads: BTreeSet<String>,
    pub saves: Vec<Save>,
    /// When a response means yes, if not on a 2xx.
    pub ok: Option<Expr>,
}

pub enum Body {
    None,
    Json(JsonTemplate),
    Form(Vec<(String, JsonTemplate)>),
}

/// `name[index]… = value`.
pub struct Save {
    pub name: String,
    pub indices: Vec<Expr>,
    pub value: Expr,
}

impl Request {
    pub(super) fn compile(compiler: &mut Compiler, keys: RequestKeys, table: Range<usize>) -> Result<Self> {
        const SHAPE: &str = "write it as request = \"POST /path\"";
        let line = keys.request.ok_or_else(|| compiler.error(table, "`request` is missing here").fix(SHAPE))?;
        let parts = line.get_ref().trim().split_once(char::is_whitespace).and_then(|(method, path)| {
            let path = Some(path.trim()).filter(|path| path.starts_with(['/', '{']))?;
            Some((Method::from_bytes(method.to_uppercase().as_bytes()).ok()?, path))
        });
        let (method, path) =
            parts.ok_or_else(|| compiler.error(line.span(), "expected a method and a path").fix(SHAPE))?;
        let (actor, mark) = (keys.actor.or(compiler.implied_actor.as_ref()).cloned(), compiler.mark());
        let body = match keys.json {
            Some(json) if !keys.form.is_empty() => {
                return Err(compiler.error(json.span(), "a request has `json` or `form`, not both"));
            }
            Some(json) => Body::Json(compiler.json(json)?),
            None if keys.form.is_empty() => Body::None,
            None => Body::Form(fields(compiler, keys.form)?),
        };
        Ok(Self {
            span: line.span(),
            line: format!("{method} {path}"),
            method,
            is_reference: path.starts_with("{{"),
            path: compiler.template(&with_whole_address(path), line.span(), Escape::Url)?,
            actor: actor.map(|actor| compiler.actor(&actor)).transpose()?,
            query: fields(compiler, keys.query)?,
            headers: headers(compiler, keys.headers)?,
            body,
            timeout: keys.timeout.map(|timeout| timeout.0),
            reads: compiler.used_since(mark),
            saves: saves(compiler, keys.save)?,
            ok: None,
        })
    }

    /// A request table, or just its `"METHOD /path"`.
    pub(super) fn compile_short<T>(compiler: &mut Compiler, raw: &Spanned<ShortOr<raw::Request, T>>) -> Result<Self> {
        match raw.get_ref() {
            ShortOr::Text(line) => {
                Self::compile(compiler, raw::Request::line(Spanned::new(raw.span(), line.clone())).keys(), raw.span())
            }
            ShortOr::Full(table) => {
                let ok = compiler.optional_expr(table.ok.as_ref())?;
                Ok(Self { ok, ..Self::compile(compiler, table.keys(), raw.span())? })
            }
            ShortOr::List(_) => Err(compiler.error(raw.span(), "expected one request, not a list")),
        }
    }

    pub(super) fn compile_all(compiler: &mut Compiler, raw: &[raw::ShortRequest]) -> Result<Vec<Self>> {
        raw.iter().map(|request| Self::compile_short(compiler, request)).collect()
    }
}

fn fields(compiler: &mut Compiler, table: &Table<Any>) -> Result<Vec<(String, JsonTemplate)>> {
    table.iter().for_each(|(name, value)| note_secret_field(name.get_ref(), value.get_ref()));
    table.iter().map(|(name, value)| Ok((name.get_ref().clone(), compiler.json(value)?))).collect()
}

pub(super) fn headers(compiler: &mut Compiler, table: &Table<Any>) -> Result<Vec<(HeaderName, Template)>> {
    let header = |(name, value): (&Text, &Any)| {
        let parsed = name.get_ref().parse().map_err(|_| compiler.error(name.span(), "this is not a header name"))?;
        note_secret_field(name.get_ref(), value.get_ref());
        let template = compiler.scalar(value.get_ref(), value.span())?;
        if template.literal().is_some_and(|text| text.contains(char::is_control)) {
            return Err(compiler.error(value.span(), "a header value cannot hold a control character"));
        }
        Ok((parsed, template))
    };
    table.iter().map(header).collect()
}

pub(super) fn saves(compiler: &mut Compiler, table: &Table<Text>) -> Result<Vec<Save>> {
    let save = |(target, value): (&Text, &Text)| {
        let (name, indices) = split_target(target.get_ref().trim()).ok_or_else(|| {
            compiler
                .error(target.span(), "this is not a place to save to")
                .fix("write `name`, `name[a]` or `name[a][b]`")
        })?;
        compiler.check_new_name(name, target.span())?;
        compiler.saves(name, !indices.is_empty());
        Ok(Save {
            name: name.to_owned(),
            indices: indices.iter().map(|index| compiler.expr(index, target.span())).collect::<Result<_>>()?,
            value: compiler.expr(value.get_ref(), value.span())?,
        })
    };
    table.iter().map(save).collect()
}

/// Splits `name[a].b` into the name and the expressions `a` and `"b"`.
fn split_target(target: &str) -> Option<(&str, Vec<String>)> {
    fn split_name(text: &str) -> Option<(&str, &str)> {
        let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len());
        (end > 0).then(|| text.split_at(end))
    }
    let (name, mut rest) = split_name(target)?;
    let mut indices = Vec::new();
    while !rest.is_empty() {
        if let Some(dotted) = rest.strip_prefix('.') {
            let (field, after) = split_name(dotted)?;
            indices.push(format!("{field:?}"));
            rest = after;
            continue;
        }
        let mut depth = 1;
        let (index, after) = rest.strip_prefix('[')?.split_once(|c| {
            depth += i32::from(c == '[') - i32::from(c == ']');
            depth == 0
        })?;
        indices.push(index.to_owned());
        rest = after;
    }
    Some((name, indices))
}

/// A value that a path begins with is an address, and not a segment to be encoded.
fn with_whole_address(path: &str) -> String {
    match path.strip_prefix("{{").and_then(|rest| rest.split_once("}}")) {
        Some((value, rest)) => format!("{{{{ ({}) | safe }}}}{rest}", value.trim_matches('-')),
        None => path.to_owned(),
    }
}
