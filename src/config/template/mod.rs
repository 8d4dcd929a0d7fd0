//! Compiled Jinja templates and expressions.

pub mod convert;
pub mod environment_names;
pub mod helpers;
mod length_limit;
mod signing;
mod undefined;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use base::text::url_value;
use minijinja::{Environment, ErrorKind, UndefinedBehavior, Value};

use crate::trace::Json;
use convert::{plain_text, to_json};
use environment_names::lacking_variables;
use length_limit::check_length;

/// For conditions and observations: absent fields chain, and are false.
static LENIENT: LazyLock<Environment<'static>> = LazyLock::new(|| environment(UndefinedBehavior::Chainable));
/// For what is sent: an entry that was never saved must not turn into an empty string.
static STRICT: LazyLock<Environment<'static>> = LazyLock::new(|| environment(UndefinedBehavior::SemiStrict));

fn environment(undefined: UndefinedBehavior) -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(undefined);
    environment.set_debug(false);
    if let Ok(syntax) = minijinja::syntax::SyntaxConfig::builder().keep_trailing_newline(true).build() {
        environment.set_syntax(syntax);
    }
    environment.set_formatter(|out, state, value| {
        let escape = [Escape::Url, Escape::Shell].into_iter().find(|escape| escape.name() == state.name());
        Ok(out.write_str(&escape.unwrap_or(Escape::None).apply(value)?)?)
    });
    helpers::install(&mut environment);
    undefined::install(&mut environment);
    environment
}

pub fn is_helper(name: &str) -> bool {
    LENIENT.globals().any(|(global, _)| global == name)
}

/// Stands for an empty value in a URL, until it is known whether that leaves a segment of the path empty.
const HOLE: char = '\0';

/// How the values in a template's text are kept from being read as anything else.
#[derive(Clone, Copy, PartialEq)]
pub enum Escape {
    None,
    Url,
    Shell,
}

impl Escape {
    /// The formatter knows a template only by its name, so the name carries the escaping.
    fn name(self) -> &'static str {
        match self {
            Self::None => "text",
            Self::Url => "url",
            Self::Shell => "shell",
        }
    }

    fn apply(self, value: &Value) -> Result<String, minijinja::Error> {
        if undefined::has_hole(value) {
            return Err(ErrorKind::UndefinedError.into());
        }
        let text = plain_text(value);
        Ok(match self {
            _ if value.is_safe() => text,
            Self::None => text,
            // A URL parser resolves these against the path, however they are encoded.
            Self::Url if text == "." || text == ".." => return Err(ErrorKind::UndefinedError.into()),
            Self::Url if text.is_empty() || value.is_none() => HOLE.to_string(),
            Self::Url => url_value(&text),
            Self::Shell => shlex::try_quote(&text).map_err(|cause| helpers::invalid(cause.to_string()))?.into_owned(),
        })
    }
}

/// Why a template gave no value.
#[derive(Debug)]
pub struct Unrendered {
    pub span: Range<usize>,
    pub reason: String,
    /// The template is wrong whatever the data: it names a filter that does not exist, say.
    pub is_mistake: bool,
}

impl Unrendered {
    fn new(source: &str, span: &Range<usize>, cause: &minijinja::Error) -> Self {
        use ErrorKind::{
            MissingArgument, TooManyArguments, UnknownFilter, UnknownFunction, UnknownMethod, UnknownTest,
        };
        let reason = match cause.kind() {
            ErrorKind::UndefinedError => format!("`{source}` is undefined"),
            kind => format!("`{source}`: {}", cause.detail().map_or_else(|| kind.to_string(), str::to_owned)),
        };
        let is_mistake = matches!(
            cause.kind(),
            UnknownFilter | UnknownFunction | UnknownMethod | UnknownTest | MissingArgument | TooManyArguments
        );
        Self { span: span.clone(), reason, is_mistake }
    }

    /// No step can set a variable, so one that is lacking would keep a request back for the whole run.
    fn blaming(self, variables: Vec<String>) -> Self {
        match variables.is_empty() {
            true => self,
            false => Self {
                reason: format!("{} is not set in the environment", variables.join(" or ")),
                is_mistake: true,
                ..self
            },
        }
    }
}

pub struct Expr {
    compiled: minijinja::Expression<'static, 'static>,
    pub source: String,
    names: BTreeSet<String>,
    span: Range<usize>,
}

impl Expr {
    /// Braces around the whole expression are allowed, since people write them out of habit.
    pub fn compile(source: &str, span: Range<usize>) -> Result<Self, minijinja::Error> {
        let source = sole_expression(source).unwrap_or(source).trim();
        check_length(source, true)?;
        let compiled = LENIENT.compile_expression_owned(source.to_owned())?;
        let names = compiled.undeclared_variables(false).into_iter().collect();
        Ok(Self { compiled, source: source.to_owned(), names, span })
    }

    /// For a value that is sent.
    fn strict(self) -> Result<Self, minijinja::Error> {
        Ok(Self { compiled: STRICT.compile_expression_owned(undefined::rewritten(&self.source, true)?)?, ..self })
    }

    pub fn names(&self) -> BTreeSet<String> {
        self.names.clone()
    }

    pub fn eval(&self, scope: &Value) -> Result<Value, Unrendered> {
        self.compiled.eval(scope).map_err(|cause| Unrendered::new(&self.source, &self.span, &cause))
    }

    /// Like `eval`, but an undefined result is no result.
    pub fn defined(&self, scope: &Value) -> Result<Value, Unrendered> {
        self.unless(scope, Value::is_undefined)
    }

    /// Like `defined`, for all that is in the result too.
    fn whole(&self, scope: &Value) -> Result<Value, Unrendered> {
        self.unless(scope, undefined::has_hole)
            .map_err(|cause| cause.blaming(lacking_variables(&self.source, true, &self.names, scope)))
    }

    fn unless(&self, scope: &Value, is_lacking: fn(&Value) -> bool) -> Result<Value, Unrendered> {
        let undefined = || Unrendered::new(&self.source, &self.span, &ErrorKind::UndefinedError.into());
        Some(self.eval(scope)?).filter(|value| !is_lacking(value)).ok_or_else(undefined)
    }
}

/// The inside of a text that is exactly one `{{ … }}`.
fn sole_expression(source: &str) -> Option<&str> {
    source.strip_prefix("{{")?.strip_suffix("}}").filter(|inner| !inner.contains("{{"))
}

pub enum Template {
    Literal(String),
    /// Exactly one `{{ … }}`, whose value keeps its type.
    Typed(Box<Expr>),
    Text(Box<Text>),
}

pub struct Text {
    compiled: minijinja::Template<'static, 'static>,
    source: String,
    names: BTreeSet<String>,
    span: Range<usize>,
}

impl Text {
    fn render(&self, scope: &Value) -> Result<String, Unrendered> {
        let unrendered = |cause| Unrendered::new(&self.source, &self.span, &cause);
        let lacking = || lacking_variables(&self.source, false, &self.names, scope);
        let text = self.compiled.render(scope).map_err(|cause| unrendered(cause).blaming(lacking()))?;
        if self.compiled.name() != Escape::Url.name() || !text.contains(HOLE) {
            return Ok(text);
        }
        // `/notes/` is the whole collection.
        let mut segments = text.split(['?', '#']).next().unwrap_or_default().split('/');
        match segments.any(|segment| segment.contains(HOLE) && segment.chars().all(|c| c == HOLE || c == '.')) {
            true => Err(unrendered(helpers::invalid("a value that is empty leaves a hole in the path".to_owned()))),
            false => Ok(text.replace(HOLE, "")),
        }
    }
}

impl Template {
    pub fn compile(source: &str, span: Range<usize>, escape: Escape) -> Result<Self, minijinja::Error> {
        if !source.contains("{{") && !source.contains("{%") {
            return Ok(Self::Literal(source.to_owned()));
        }
        check_length(source, false)?;
        if let Some(Ok(expr)) =
            sole_expression(source).filter(|_| escape == Escape::None).map(|it| Expr::compile(it, span.clone()))
        {
            return Ok(Self::Typed(Box::new(expr.strict()?)));
        }
        let names = STRICT.template_from_str(source)?.undeclared_variables(false).into_iter().collect();
        // A config is compiled once, and its templates are needed until the end.
        let compiled = STRICT.template_from_named_str(escape.name(), undefined::rewritten(source, false)?.leak())?;
        Ok(Self::Text(Box::new(Text { compiled, source: source.to_owned(), names, span })))
    }

    pub fn literal(&self) -> Option<&str> {
        match self {
            Self::Literal(text) => Some(text),
            _ => None,
        }
    }

    pub fn names(&self) -> BTreeSet<String> {
        match self {
            Self::Literal(_) => BTreeSet::new(),
            Self::Typed(expr) => expr.names(),
            Self::Text(text) => text.names.clone(),
        }
    }

    pub fn text(&self, scope: &Value) -> Result<String, Unrendered> {
        match self {
            Self::Literal(text) => Ok(text.clone()),
            Self::Typed(expr) => Ok(plain_text(&expr.whole(scope)?)),
            Self::Text(text) => text.render(scope),
        }
    }
}

/// JSON whose strings are templates.
pub enum JsonTemplate {
    Literal(Json),
    Leaf(Template),
    Array(Vec<JsonTemplate>),
    Object(Vec<(Template, JsonTemplate)>),
}

impl JsonTemplate {
    pub fn render(&self, scope: &Value) -> Result<Json, Unrendered> {
        match self {
            Self::Literal(json) => Ok(json.clone()),
            Self::Leaf(Template::Typed(expr)) => Ok(to_json(&expr.whole(scope)?)),
            Self::Leaf(template) => template.text(scope).map(Json::String),
            Self::Array(items) => items.iter().map(|item| item.render(scope)).collect(),
            Self::Object(fields) => {
                fields.iter().map(|(name, value)| Ok((name.text(scope)?, value.render(scope)?))).collect()
            }
        }
    }
}

/// A template that gives exactly this text.
pub fn verbatim(text: &str) -> String {
    if text.contains("{{") || text.contains("{%") { text.replace('{', "{{ '{' }}") } else { text.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::convert::from_json;
    use serde_json::json;

    use super::*;

    fn rendered(source: &str, escape: Escape) -> Option<String> {
        let scope = from_json(&json!({"id": {"a": "A", "e": "", "z": null}, "n": "x", "list": [{"k": 1}, {}]}));
        let text = Template::compile(source, 0..0, escape).unwrap().text(&scope);
        text.inspect_err(|cause| assert!(!cause.is_mistake, "{source}: {}", cause.reason)).ok()
    }

    #[test]
    fn a_variable_is_blamed_only_where_nothing_else_can_be_the_cause() {
        let scope = from_json(&json!({"env": {"SET": "s"}, "id": {}}));
        for (source, blamed) in [
            ("{{ env.A }}", Some("A is not set")),
            ("Bearer {{ env['A'] | trim }}", Some("A is not set")),
            ("{{ env.A | default(env.B) }}", Some("A or B is not set")),
            ("/{{ env.A }}/{{ id.x }}", Some("A is not set")),
            ("/{{ env.SET }}/{{ id.x }}", None),
            ("/{{ env.A | default('a') }}/{{ id.x }}", None),
            ("{{ 'a' if env.A is defined else id.x }}", None),
        ] {
            let cause = Template::compile(source, 0..0, Escape::None).unwrap().text(&scope).unwrap_err();
            assert_eq!(cause.is_mistake, blamed.is_some(), "{source}");
            assert!(cause.reason.starts_with(blamed.unwrap_or("`")), "{source}: {}", cause.reason);
        }
    }

    #[test]
    fn a_missing_value_fails_its_template_whatever_else_the_text_holds() {
        for hole in [
            "id[n] | lower",
            "id[n] | int",
            "id[n] | string",
            "id[n] | tojson",
            "id[n][n] | trim",
            "'p' ~ id[n]",
            "[id.a, id[n]]",
            "[id.a, id[n]] | join('-')",
            "'%s' | format(id[n])",
            "list | map(attribute='k') | join",
            "id.a | default('d') ~ id[n]",
            "id[n] | default(id[n][n])",
        ] {
            for source in [format!("{{{{ {hole} }}}}"), format!("/default/{{{{ n | default(1) }}}}/{{{{ {hole} }}}}")] {
                assert_eq!(rendered(&source, Escape::None), None, "{source}");
            }
        }
    }

    #[test]
    fn a_default_stands_in_for_all_that_comes_before_it() {
        for (source, text) in [
            ("{{ id[n][n] | default('d') }}", "d"),
            ("{{ absent.a.b | d('d') | upper }}", "D"),
            ("{{ id[n] | lower | default(\"d\\\\\") | default(1) }}", "d\\"),
            ("{{ ('p' ~ id[n]) | default('d') }}", "d"),
            ("{{ 'p' ~ id[n][n] | default('d') }}", "pd"),
            ("{{ id.a | default(id[n][n]) }}", "A"),
            ("{{ id.e | default('d.', true) }}", "d."),
            ("{{ key_of(id, id[n][n]) | default(n) }}", "x"),
            ("{{ 1 if id[n][n] is defined else 2 }}{{ 3 if not id[n][n] is not undefined }}", "23"),
            ("{% for it in list %}{{ it.k.j | default(loop.index) }}{% endfor %} | f", "12 | f"),
            ("{{ list | map(attribute='k') | select('defined') | join() }}", "1"),
            ("é {{- id.a | replace('A', 'b') -}} .", "éb."),
        ] {
            assert_eq!(rendered(source, Escape::None).as_deref(), Some(text), "{source}");
        }
    }

    #[test]
    fn an_empty_value_is_no_segment_of_a_path() {
        for source in ["/notes/{{ id.e }}", "/notes/{{ id.z }}/tags", "/notes/{{ id[n] | default('') }}?all"] {
            assert_eq!(rendered(source, Escape::Url), None, "{source}");
        }
        assert_eq!(rendered("/notes{{ id.e }}?q=/{{ id.e }}", Escape::Url).unwrap(), "/notes?q=/");
    }
}
