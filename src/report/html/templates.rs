//! The page's templates, which show every value as text.

use std::time::Duration;

use base::text::{clip, count, counted, printable};
use minijinja::{Environment, Error, HtmlEscape, Value, escape_formatter};

use crate::report::plain_state::plain_state;

const SOURCES: [(&str, &str); 9] = [
    ("history.html", include_str!("templates/history.html")),
    ("page.html", include_str!("templates/page.html")),
    ("parts.html", include_str!("templates/parts.html")),
    ("findings.html", include_str!("templates/findings.html")),
    ("finding.html", include_str!("templates/finding.html")),
    ("diagram.html", include_str!("templates/diagram.html")),
    ("tab.html", include_str!("templates/tab.html")),
    ("coverage.html", include_str!("templates/coverage.html")),
    ("graph.html", include_str!("templates/graph.html")),
];

pub struct Templates(Environment<'static>);

impl Templates {
    pub fn new() -> Result<Self, Error> {
        let mut environment = Environment::new();
        environment
            .set_syntax(minijinja::syntax::SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        environment.set_formatter(|out, state, value| match value.as_str() {
            Some(text) if !value.is_safe() => escape_formatter(out, state, &visible(text).into()),
            _ => escape_formatter(out, state, value),
        });
        environment.add_filter("clip", |text: &str, limit: usize| clip(&visible(&clip(text, limit)), limit));
        environment.add_filter("prose", prose);
        environment.add_filter("count", count);
        environment.add_filter("counted", |number: u64, noun: &str| counted(number, noun));
        environment.add_filter("duration", duration);
        environment.add_filter("plain_state", plain_state);
        environment.add_filter("words", |name: &str| name.replace('_', " "));
        for (name, source) in SOURCES {
            environment.add_template(name, source)?;
        }
        Ok(Self(environment))
    }

    pub fn render(&self, name: &str, context: Value) -> Result<String, Error> {
        self.0.get_template(name)?.render(context)
    }
}

/// Keeps lines and tabs, and spells out the characters that a browser would hide or obey.
fn visible(text: &str) -> String {
    let line = |line: &str| Vec::from_iter(line.split('\t').map(printable)).join("\t");
    Vec::from_iter(text.lines().map(line)).join("\n")
}

/// Shows what stands between two backticks as code.
fn prose(text: &str) -> Value {
    let parts = Vec::from_iter(text.split('`'));
    let part = |(place, part): (usize, &&str)| match (place % 2, HtmlEscape(&visible(part)).to_string()) {
        (0, text) => text,
        (_, text) if place + 1 == parts.len() => format!("`{text}"),
        (_, text) => format!("<code>{text}</code>"),
    };
    Value::from_safe_string(parts.iter().enumerate().map(part).collect())
}

/// `0.25 s`, `42 s`, `1h 30m`.
fn duration(seconds: f64) -> String {
    match seconds {
        ..1.0 => format!("{} s", (seconds * 1000.0).round() / 1000.0),
        ..60.0 => format!("{} s", (seconds * 10.0).round() / 10.0),
        _ => humantime::format_duration(Duration::from_secs(seconds as u64)).to_string(),
    }
}
