//! TOML with comments.

use base::text::{printable, wrapped};
use toml::Value;

use crate::api::KeySource;

const WIDTH: usize = 108;

#[derive(Default)]
pub struct Page {
    pub text: String,
}

impl Page {
    pub fn table(&mut self, parent: &str, name: &str) {
        self.text += &format!("\n[{parent}.{}]\n", key(name));
    }

    pub fn section(&mut self, name: &str) {
        self.text += &format!("\n[{name}]\n");
    }

    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.text += &format!("{} = {}\n", key(name), value.into());
    }

    /// Sets an inline table, unless it is empty.
    pub fn set_all<V: Into<Value>>(&mut self, name: &str, entries: impl IntoIterator<Item = (String, V)>) {
        let table: toml::Table = entries.into_iter().map(|(name, value)| (name, value.into())).collect();
        if !table.is_empty() {
            self.set(name, table);
        }
    }

    /// A comment, wrapped.
    pub fn note(&mut self, text: &str) {
        self.text.extend(wrapped(&printable(text), WIDTH).iter().map(|line| format!("# {line}\n")));
    }

    /// Lines for the reader to uncomment.
    pub fn example(&mut self, lines: &str) {
        self.text.extend(lines.lines().map(|line| format!("#   {}\n", printable(line))));
    }

    pub fn gap(&mut self) {
        self.text.push('\n');
    }
}

fn key(name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if is_bare { name.to_owned() } else { Value::from(name).to_string() }
}

/// The expression for a field of `root`.
pub fn field_of(root: &str, path: &[String]) -> String {
    let step = |name: &String| {
        let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if is_word { format!(".{name}") } else { format!("[{}]", serde_json::Value::from(name.as_str())) }
    };
    std::iter::once(root.to_owned()).chain(path.iter().map(step)).collect()
}

/// The expression for a new entity's key.
pub fn key_expression(source: &KeySource) -> Option<String> {
    match source {
        KeySource::Response(path) => Some(field_of("body", path)),
        KeySource::Request(path) => Some(field_of("sent", path)),
        KeySource::Location => Some("headers.location | split('/') | last".to_owned()),
        KeySource::Other => None,
    }
}
