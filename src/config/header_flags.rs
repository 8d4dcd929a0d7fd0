//! `-H` and `--other-user`: actors that need no config.

use std::path::Path;

use base::error::{Error, Result};
use base::text;
use reqwest::header::{HeaderName, HeaderValue};

use super::actor::Actor;
use super::load::{Config, FlagActor};
use super::template::{Template, verbatim};
use crate::secrets;

/// The least of a header's value that is taken to have come from a variable.
const SHORTEST_VARIABLE: usize = 6;

impl Config {
    /// Each line is `Name: value`, or `@FILE` for a file of those. The first actor so added is the default one, and
    /// one that the config has under this name gives way.
    pub fn add_actor(&mut self, name: &str, flag: &str, lines: &[String]) -> Result<()> {
        let (mut headers, mut written_out) = (Vec::new(), FlagActor { name: name.to_owned(), ..FlagActor::default() });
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
                        .fix(format!("write it as {flag} 'Authorization: Bearer TOKEN'"))
                })?;
                secrets::keep_actor_header(key.as_str(), Some(value));
                let held = Held::of(name, &key, value);
                self.header_flags.extend(file.is_none().then(|| format!(" {flag} {}", held.for_a_shell(&key))));
                written_out.headers.push((key.to_string(), held.template()));
                written_out.unset.extend(if let Held::Asked(variable) = held { Some(variable) } else { None });
                headers.push((key, Template::Literal(value.to_owned())));
            }
            self.header_flags.extend(file.map(|_| format!(" {flag} {}", text::shell_word(Path::new(line)))));
        }
        if lines.is_empty() {
            return Ok(());
        }
        if headers.is_empty() {
            return Err(Error::input(format!("{flag} gives no header")));
        }
        self.flag_actors.push(written_out);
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
    let name: HeaderName = name.trim().parse().map_err(|_| "what stands before the colon is not a header name")?;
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

/// Where a later run can get a header's value.
enum Held<'a> {
    /// It is no secret.
    Openly(&'a str),
    /// After this scheme, in a variable that is set now.
    InVariable(&'a str, String),
    /// In a variable that the user is asked to set.
    Asked(String),
}

impl<'a> Held<'a> {
    fn of(actor: &str, name: &HeaderName, value: &'a str) -> Self {
        let is_plain = |text: &str| text.chars().all(|it| it.is_ascii_alphanumeric() || "_ -".contains(it));
        if secrets::mask_header(name.as_str(), value) == value
            || !is_plain(name.as_str()) && secrets::mask(value) == value
        {
            return Self::Openly(value);
        }
        let variables =
            std::env::vars_os().filter_map(|(key, held)| Some((key.into_string().ok()?, held.into_string().ok()?)));
        let holders = variables
            .filter(|(key, held)| held.len() >= SHORTEST_VARIABLE && is_plain(key) && !key.contains([' ', '-']));
        let known = holders.filter_map(|(key, held)| {
            let is_scheme = |it: &&str| ["", "bearer ", "basic ", "token "].contains(&&*it.to_lowercase());
            Some((value.strip_suffix(&held).filter(is_scheme)?, key))
        });
        let asked = || {
            Self::Asked(format!("{actor}_{name}").replace(|it: char| !it.is_ascii_alphanumeric(), "_").to_uppercase())
        };
        known.min().map_or_else(asked, |(scheme, key)| Self::InVariable(scheme, key))
    }

    /// The flag's value.
    fn for_a_shell(&self, name: &HeaderName) -> String {
        let start = |value: &str| text::shell_word(Path::new(&format!("{name}: {value}")));
        match self {
            Self::Openly(value) => start(value),
            Self::InVariable(scheme, key) => format!("{}\"{scheme}${key}\"", start("")),
            Self::Asked(key) => format!("{}\"${{{key}:?}}\"", start("")),
        }
    }

    fn template(&self) -> String {
        match self {
            Self::Openly(value) => verbatim(value),
            Self::InVariable(scheme, key) => format!("{scheme}{{{{ env.{key} }}}}"),
            Self::Asked(key) => format!("{{{{ env.{key} }}}}"),
        }
    }
}
