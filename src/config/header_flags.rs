//! `-H` and `--other-user`: actors that need no config.

use std::path::Path;

use reqwest::header::{HeaderName, HeaderValue};

use super::actor::Actor;
use super::load::Config;
use super::template::Template;
use crate::error::{Error, Result};
use crate::{secrets, text};

/// The least of a header's value that is taken to have come from a variable.
const SHORTEST_VARIABLE: usize = 6;

impl Config {
    /// Each line is `Name: value`, or `@FILE` for a file of those. The first actor so added is the default one.
    pub fn add_actor(&mut self, name: &str, flag: &str, lines: &[String]) -> Result<()> {
        let mut headers = Vec::new();
        for line in lines {
            let file = line.strip_prefix('@').map(Path::new);
            let content = file.map_or_else(|| Ok(line.clone()), text::read)?;
            let written = if file.is_some() {
                content.lines().filter(|it| !it.trim().is_empty()).collect()
            } else {
                vec![line.as_str()]
            };
            for header in written {
                let (key, value) = parse(header).map_err(|cause| {
                    let place = file.map_or_else(|| flag.to_owned(), |file| file.display().to_string());
                    Error::input(format!("{place}: {cause}"))
                        .mend(format!("write it as {flag} 'Authorization: Bearer TOKEN'"))
                })?;
                secrets::keep_actor_header(key.as_str(), Some(value));
                self.header_flags += &if file.is_none() {
                    format!(" {flag} {}", without_secret(name, &key, value))
                } else {
                    String::new()
                };
                headers.push((key, Template::Literal(value.to_owned())));
            }
            self.header_flags.extend(file.map(|_| format!(" {flag} {}", text::shell_word(Path::new(line)))));
        }
        if lines.is_empty() {
            return Ok(());
        }
        if headers.is_empty() || self.actors.contains_key(name) {
            let cause = if headers.is_empty() {
                "gives no header".to_owned()
            } else {
                format!("is for an actor named {name}, and the config has one")
            };
            return Err(Error::input(format!("{flag} {cause}")));
        }
        self.actors.insert(name.to_owned(), Actor { headers, ..Actor::default() });
        if self.actors.len() == 1 {
            self.target.actor.get_or_insert(Template::Literal(name.to_owned()));
        }
        Ok(())
    }
}

/// No error repeats the value.
fn parse(line: &str) -> Result<(HeaderName, &str), String> {
    let (name, value) = line.split_once(':').ok_or("a header has no colon after its name")?;
    let name: HeaderName = name.trim().parse().map_err(|_| "what stands before the colon is no header name")?;
    match value.trim() {
        value if value.is_empty() || ["bearer", "basic", "token"].contains(&&*value.to_lowercase()) => {
            Err(format!("the header {name} has no value, as when a variable is not set"))
        }
        value if HeaderValue::from_str(value).is_err() => {
            Err(format!("the header {name} holds a line break or another control character"))
        }
        value => Ok((name, value)),
    }
}

/// The flag's value for a shell, which takes the secret from the variable that holds it, or else asks for one.
fn without_secret(actor: &str, name: &HeaderName, value: &str) -> String {
    let is_plain = |text: &str| text.chars().all(|it| it.is_ascii_alphanumeric() || "_ -".contains(it));
    if secrets::mask_header(name.as_str(), value) == value || !is_plain(name.as_str()) && secrets::mask(value) == value
    {
        return text::shell_word(Path::new(&format!("{name}: {value}")));
    }
    let variables =
        std::env::vars_os().filter_map(|(key, held)| Some((key.into_string().ok()?, held.into_string().ok()?)));
    let holders =
        variables.filter(|(key, held)| held.len() >= SHORTEST_VARIABLE && is_plain(key) && !key.contains([' ', '-']));
    let known = holders.filter_map(|(key, held)| {
        let scheme = value
            .strip_suffix(&held)
            .filter(|it| ["", "bearer ", "basic ", "token "].contains(&&*it.to_lowercase()))?;
        Some(format!("{scheme}${key}"))
    });
    let asked = || {
        format!(
            "${{{}:?}}",
            format!("{actor}_{name}").replace(|it: char| !it.is_ascii_alphanumeric(), "_").to_uppercase()
        )
    };
    format!("{}\"{}\"", text::shell_word(Path::new(&format!("{name}: "))), known.min().unwrap_or_else(asked))
}
