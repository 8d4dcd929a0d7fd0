//! Compiles a config's templates, and checks that every name in them means something.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::ops::Range;

use base::error::{Error, Result, suggest};

use super::cluster::PORT_NAMES;
use super::raw;
use super::source_text::ConfigFile;
use super::template::environment_names::secret_uses;
use super::template::{Escape, Expr, JsonTemplate, Template, is_helper};
use super::value_types::{Any, Table, Text};
use crate::secrets::keep_field;

/// The names that every template sees, besides the helpers.
const BUILT_IN: [&str; 12] =
    ["status", "body", "headers", "first", "old", "sent", "ns", "env", "port", "port2", "data_dir", "tlafuzz"];

/// These two give way to a saved name. Only an actor's headers and keys see `request`.
pub const COOKIES: &str = "cookies";
pub const REQUEST: &str = "request";

pub fn is_built_in(name: &str) -> bool {
    BUILT_IN.contains(&name)
}

pub struct Compiler<'a> {
    file: &'a ConfigFile,
    actors: Vec<&'a str>,
    pub has_default_actor: bool,
    /// Who sends the requests being compiled, if they name nobody.
    pub implied_actor: Option<Text>,
    /// The names that only the table being compiled sees, such as an action's parameters.
    pub locals: Vec<String>,
    saved: BTreeSet<String>,
    tables: BTreeSet<String>,
    pub environment_names: BTreeSet<String>,
    /// Names that must turn out to be saved somewhere, each with its place and the locals there.
    wanted: Vec<(String, Range<usize>, Vec<String>)>,
}

impl<'a> Compiler<'a> {
    pub fn new(file: &'a ConfigFile, raw: &'a raw::Config) -> Self {
        let actors = raw.actors.keys().map(String::as_str).collect();
        let of_members = PORT_NAMES.into_iter().flat_map(<[&str; 2]>::from).chain(["member", "members"]);
        Self {
            file,
            actors,
            has_default_actor: raw.target.actor.is_some(),
            implied_actor: None,
            locals: Vec::new(),
            saved: of_members.filter(|_| raw.cluster.is_some()).map(str::to_owned).collect(),
            tables: BTreeSet::new(),
            environment_names: BTreeSet::new(),
            wanted: Vec::new(),
        }
    }

    pub fn error(&self, span: Range<usize>, message: impl Display) -> Error {
        self.file.error(span, message)
    }

    pub fn beside_config(&self, path: &std::path::Path) -> std::path::PathBuf {
        self.file.of_target().beside(path)
    }

    /// A mark in the list of names used, for `used_since`.
    pub fn mark(&self) -> usize {
        self.wanted.len()
    }

    /// The names, other than locals and helpers, in what was compiled since the mark.
    pub fn used_since(&self, mark: usize) -> BTreeSet<String> {
        self.wanted[mark..].iter().map(|(name, ..)| name.clone()).collect()
    }

    fn uses(&mut self, names: BTreeSet<String>, span: Range<usize>) {
        let names = names.into_iter().filter(|name| !self.locals.contains(name) && !is_helper(name));
        self.wanted.extend(names.map(|name| (name, span.clone(), self.locals.clone())));
    }

    fn syntax_error(&self, span: Range<usize>, cause: minijinja::Error) -> Error {
        self.error(span, format!("this template does not parse: {}", cause.detail().unwrap_or("syntax error")))
    }

    pub fn expr(&mut self, source: &str, span: Range<usize>) -> Result<Expr> {
        let expr = Expr::compile(source, span.clone()).map_err(|cause| self.syntax_error(span.clone(), cause))?;
        self.uses(expr.names(), span);
        self.environment_names.extend(secret_uses(&expr.source, true).into_iter().flatten());
        Ok(expr)
    }

    pub fn optional_expr(&mut self, text: Option<&Text>) -> Result<Option<Expr>> {
        text.map(|text| self.expr(text.get_ref(), text.span())).transpose()
    }

    pub fn template(&mut self, source: &str, span: Range<usize>, escape: Escape) -> Result<Template> {
        let template =
            Template::compile(source, span.clone(), escape).map_err(|cause| self.syntax_error(span.clone(), cause))?;
        self.uses(template.names(), span);
        self.environment_names.extend(secret_uses(source, false).into_iter().flatten());
        Ok(template)
    }

    pub fn text(&mut self, text: &Text) -> Result<Template> {
        self.template(text.get_ref(), text.span(), Escape::None)
    }

    /// A string, or a number or boolean that stands for its text.
    pub fn scalar(&mut self, value: &toml::Value, span: Range<usize>) -> Result<Template> {
        match value {
            toml::Value::String(text) => self.template(text, span, Escape::None),
            toml::Value::Array(_) | toml::Value::Table(_) => {
                Err(self.error(span, "expected a string or a number here"))
            }
            other => self.template(&other.to_string(), span, Escape::None),
        }
    }

    /// Those of a command's environment.
    pub fn variables(&mut self, raw: &Table<Any>) -> Result<Vec<(String, Template)>> {
        raw.iter()
            .map(|(name, value)| Ok((name.get_ref().clone(), self.scalar(value.get_ref(), value.span())?)))
            .collect()
    }

    pub fn json(&mut self, value: &Any) -> Result<JsonTemplate> {
        self.json_at(value.get_ref(), &value.span())
    }

    fn json_at(&mut self, value: &toml::Value, span: &Range<usize>) -> Result<JsonTemplate> {
        Ok(match value {
            toml::Value::Array(items) => {
                JsonTemplate::Array(items.iter().map(|item| self.json_at(item, span)).collect::<Result<_>>()?)
            }
            toml::Value::Table(fields) => {
                let fields = fields.iter().map(|(name, value)| {
                    note_secret_field(name, value);
                    Ok((self.template(name, span.clone(), Escape::None)?, self.json_at(value, span)?))
                });
                JsonTemplate::Object(fields.collect::<Result<_>>()?)
            }
            toml::Value::String(_) | toml::Value::Datetime(_) => JsonTemplate::Leaf(self.scalar(value, span.clone())?),
            other => JsonTemplate::Literal(serde_json::json!(other)),
        })
    }

    pub fn actor(&mut self, text: &Text) -> Result<Template> {
        let template = self.text(text)?;
        match template.literal() {
            Some(name) if !name.is_empty() && !self.actors.contains(&name) => Err(self
                .error(text.span(), format!("there is no [actors.{name}]"))
                .fix(suggest(name, self.actors.iter().copied()))),
            _ => Ok(template),
        }
    }

    pub fn check_new_name(&self, name: &str, span: Range<usize>) -> Result<()> {
        if BUILT_IN.contains(&name) {
            return Err(self
                .error(span, format!("`{name}` already means something in templates"))
                .fix("choose another name"));
        }
        Ok(())
    }

    pub fn saves(&mut self, name: &str, indexed: bool) {
        self.saved.insert(name.to_owned());
        if indexed {
            self.tables.insert(name.to_owned());
        }
    }

    /// Gives the names of the tables, once every name used is known to be saved.
    pub fn finish(self) -> Result<Vec<String>> {
        for (name, span, locals) in &self.wanted {
            if !self.saved.contains(name) && !is_built_in(name) && name != COOKIES {
                let known = locals.iter().chain(&self.saved).map(String::as_str).chain(BUILT_IN);
                return Err(self
                    .error(span.clone(), format!("`{name}` is not a parameter, and nothing saves it"))
                    .fix(suggest(name, known)));
            }
        }
        Ok(self.tables.into_iter().collect())
    }
}

/// A field that is filled from the environment is masked, whatever it is called.
pub fn note_secret_field(name: &str, value: &toml::Value) {
    if value.as_str().is_some_and(|text| !secret_uses(text, false).is_empty()) {
        keep_field(name);
    }
}
