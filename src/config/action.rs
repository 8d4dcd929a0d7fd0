//! An action: a TLA+ operator bound to a request.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use base::error::Result;
use indexmap::IndexMap;
use tla::expression_operator;

use super::compile::Compiler;
use super::raw;
use super::request::Request;
use super::template::Expr;
use super::value_types::{Any, ShortOr, Spanned, Text};
use crate::trace::{Args, Json};

pub struct Action {
    pub operator: Spanned<Arc<str>>,
    pub params: IndexMap<String, Spanned<Domain>>,
    pub when: Option<Expr>,
    pub before: Option<Request>,
    pub request: Request,
    pub then: Vec<Request>,
    pub poll: Option<Poll>,
    pub refused: Option<Expr>,
    pub may_refuse: bool,
    /// The action that answers this one.
    pub reply: Option<Spanned<String>>,
    /// The id of its operation, if it may change entities that the run did not make.
    pub held_back: Option<String>,
    pub expectations: Vec<Expectation>,
    pub asserts: Vec<Expr>,
}

/// The values that a parameter takes.
pub enum Domain {
    Named(String),
    Listed(Vec<Json>),
}

pub struct Poll {
    pub request: Request,
    pub until: Option<Expr>,
    pub every: Duration,
    pub within: Duration,
}

/// `"Operator(args)" = "observed"`. Any other expression is kept as an operator of the parameters that it uses.
pub struct Expectation {
    pub span: Range<usize>,
    pub moment: Moment,
    pub operator: Arc<str>,
    pub args: Vec<ExpectedArg>,
    pub observed: Expr,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    After,
    Before,
    Refused,
}

pub enum ExpectedArg {
    Param(String),
    Literal(Json),
    /// Neither a parameter nor a literal, so it has to be a model value.
    Name(String),
}

impl Action {
    pub(super) fn compile(compiler: &mut Compiler, name: &Text, raw: &raw::Action) -> Result<Self> {
        compiler.locals = raw.params.keys().map(|param| param.get_ref().clone()).collect();
        let params = raw.params.iter().map(|(param, values)| {
            compiler.check_new_name(param.get_ref(), param.span())?;
            Ok((param.get_ref().clone(), Spanned::new(param.span(), domain(compiler, values)?)))
        });
        let params = params.collect::<Result<_>>()?;
        let mut expectations = Vec::new();
        let tables = [
            (Moment::After, &raw.expect),
            (Moment::Before, &raw.expect_before),
            (Moment::Refused, &raw.expect_refused),
        ];
        for (moment, table) in tables {
            for (call, observed) in table {
                expectations.push(Expectation::compile(compiler, moment, call, observed)?);
            }
        }
        let asserts = match raw.assert.as_ref().map(|asserts| (asserts.get_ref(), asserts.span())) {
            Some((toml::Value::Array(list), span)) => {
                list.iter().map(|condition| expression(compiler, condition, span.clone())).collect::<Result<_>>()?
            }
            Some((condition, span)) => vec![expression(compiler, condition, span)?],
            None => Vec::new(),
        };
        compiler.implied_actor = raw.keys().actor.filter(|_| !compiler.has_default_actor).cloned();
        let then = match raw.then.as_ref().map(|then| (then, then.get_ref())) {
            Some((_, ShortOr::List(requests))) => Request::compile_all(compiler, requests)?,
            Some((request, _)) => vec![Request::compile_short(compiler, request)?],
            None => Vec::new(),
        };
        let operator = raw.operator.as_ref().unwrap_or(name);
        let ok = compiler.optional_expr(raw.ok.as_ref())?;
        let action = Self {
            operator: Spanned::new(operator.span(), operator.get_ref().as_str().into()),
            params,
            when: compiler.optional_expr(raw.when.as_ref())?,
            before: raw.before.as_ref().map(|before| Request::compile_short(compiler, before)).transpose()?,
            request: Request { ok, ..Request::compile(compiler, raw.keys(), name.span())? },
            then,
            poll: raw.poll.as_ref().map(|poll| Poll::compile(compiler, poll)).transpose()?,
            refused: compiler.optional_expr(raw.refused.as_ref())?,
            may_refuse: raw.may_refuse,
            reply: raw.reply.clone(),
            held_back: raw.held_back.clone(),
            expectations,
            asserts,
        };
        compiler.implied_actor = None;
        compiler.locals.clear();
        Ok(action)
    }

    /// Whether more requests follow the first.
    pub fn has_sequel(&self) -> bool {
        !self.then.is_empty() || self.poll.is_some()
    }

    /// A read before it counts for none, since it changes nothing.
    pub fn is_one_request(&self) -> bool {
        !self.has_sequel() && self.before.as_ref().is_none_or(|before| before.method.is_safe())
    }

    pub fn requests(&self) -> impl Iterator<Item = &Request> {
        self.own_requests().chain(&self.before)
    }

    fn own_requests(&self) -> impl Iterator<Item = &Request> {
        std::iter::once(&self.request).chain(&self.then).chain(self.poll.iter().map(|poll| &poll.request))
    }

    pub fn saves_anything(&self) -> bool {
        self.own_requests().any(|it| !it.saves.is_empty())
    }
}

fn domain(compiler: &Compiler, values: &Any) -> Result<Domain> {
    match values.get_ref() {
        toml::Value::String(set) => Ok(Domain::Named(set.clone())),
        toml::Value::Array(list) if !list.is_empty() => {
            Ok(Domain::Listed(list.iter().map(|value| serde_json::json!(value)).collect()))
        }
        _ => Err(compiler.error(values.span(), "expected the name of a TLA+ set, or a list with at least one value")),
    }
}

/// A TOML number or boolean is the expression that it spells.
fn expression(compiler: &mut Compiler, source: &toml::Value, span: Range<usize>) -> Result<Expr> {
    compiler.expr(&source.as_str().map_or_else(|| source.to_string(), str::to_owned), span)
}

impl Poll {
    fn compile(compiler: &mut Compiler, raw: &Spanned<raw::Poll>) -> Result<Self> {
        let poll = raw.get_ref();
        Ok(Self {
            request: Request::compile(compiler, poll.keys(), raw.span())?,
            until: compiler.optional_expr(poll.until.as_ref())?,
            every: poll.every.map_or(Duration::from_millis(20), |every| every.0),
            within: poll.within.map_or(Duration::from_secs(10), |within| within.0),
        })
    }
}

impl Expectation {
    fn compile(compiler: &mut Compiler, moment: Moment, call: &Text, observed: &Any) -> Result<Self> {
        let text = call.get_ref().trim();
        let (operator, args) = text.strip_suffix(')').and_then(|text| text.split_once('(')).unwrap_or((text, ""));
        let is_name = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_!".contains(c));
        let arg = |text: &str| match serde_json::from_str(text) {
            _ if compiler.locals.iter().any(|param| param == text) => Some(ExpectedArg::Param(text.to_owned())),
            Ok(literal) => Some(ExpectedArg::Literal(literal)),
            _ if text == "TRUE" || text == "FALSE" => Some(ExpectedArg::Literal((text == "TRUE").into())),
            _ => is_name(text).then(|| ExpectedArg::Name(text.to_owned())),
        };
        let args: Option<_> = args.split(',').map(str::trim).filter(|text| !text.is_empty()).map(arg).collect();
        let (operator, args) = match args {
            Some(args) if is_name(operator.trim()) && !compiler.locals.iter().any(|param| param == text) => {
                (operator.trim().to_owned(), args)
            }
            _ => {
                let words = Vec::from_iter(text.split(|letter: char| !letter.is_alphanumeric() && letter != '_'));
                let params =
                    Vec::from_iter(compiler.locals.iter().map(String::as_str).filter(|param| words.contains(param)));
                let args = params.iter().map(|param| ExpectedArg::Param((*param).to_owned())).collect();

                (expression_operator(&params, text), args)
            }
        };
        let observed = expression(compiler, observed.get_ref(), observed.span())?;
        Ok(Self { span: call.span(), moment, operator: operator.into(), args, observed })
    }

    pub fn args_for(&self, args: &Args) -> Arc<[Json]> {
        let resolve = |arg: &ExpectedArg| match arg {
            ExpectedArg::Param(name) => args.get(name).cloned().unwrap_or_default(),
            ExpectedArg::Literal(value) => value.clone(),
            ExpectedArg::Name(name) => name.as_str().into(),
        };
        self.args.iter().map(resolve).collect()
    }
}
