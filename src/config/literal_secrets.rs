//! Learns the secrets that are written out in a config, since the target may log or repeat them under any name.

use std::sync::LazyLock;

use base::text::pattern;
use regex::Regex;
use toml::Value;

use super::redact::is_plain;
use crate::secrets::{is_secret_field, is_secret_header, keep_for_good, values_of_secret_fields};

static TEMPLATE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)\{\{.*?\}\}|\{%.*?%\}"));
/// A flag and its value, in a command.
static FLAG: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?:^|\s)--?([\w-]+)\s+["']?([^\s"'-][^\s"']*)"#));

pub fn keep_literal_secrets(text: &str) {
    literal_secrets(text).iter().for_each(|secret| keep_for_good(secret));
}

fn literal_secrets(text: &str) -> Vec<String> {
    let (table, mut found) = (text.parse::<toml::Table>().unwrap_or_default(), Vec::new());
    for key in ["target", "actors", "actions"] {
        table.get(key).into_iter().for_each(|value| walk(value, &mut vec![key], &mut found));
    }
    found
}

fn walk<'a>(value: &'a Value, path: &mut Vec<&'a str>, found: &mut Vec<String>) {
    match value {
        Value::Table(table) => {
            for (key, inner) in table {
                path.push(key);
                walk(inner, path, found);
                path.pop();
            }
        }
        Value::Array(items) if path.last() == Some(&"basic") => {
            items.iter().skip(1).for_each(|it| walk(it, path, found))
        }
        Value::Array(items) => {
            let line = Vec::from_iter(items.iter().filter_map(Value::as_str)).join(" ");
            found.extend(after_flags(&line));
            items.iter().for_each(|item| walk(item, path, found));
        }
        Value::String(text) => {
            // A template may quote a secret too, as a default.
            let quoted = TEMPLATE.find_iter(text).flat_map(|it| it.as_str().split(['"', '\'']).skip(1).step_by(2));
            let text = Vec::from_iter(TEMPLATE.split(text).chain(quoted)).join("\n");
            found.extend(values_of_secret_fields(&text).into_iter().map(str::to_owned).chain(after_flags(&text)));
            let name = path[path.len() - 1];
            let is_header = path.contains(&"headers") && is_secret_header(&name.to_lowercase());
            let is_named =
                path.len() > 2 && (is_secret_field(name) && name != "token_url" || is_header || name == "basic");
            let may_hold_key = path[0] != "actions"
                && !["openapi", "base_url", "token_url", "har_origin"].contains(&name)
                && !is_plain(path);
            let words = text.split(|it: char| it.is_whitespace() || "\"'=:;,&".contains(it));
            found.extend(words.filter(|word| is_named || may_hold_key && looks_like_a_key(word)).map(str::to_owned));
        }
        _ => {}
    }
}

fn after_flags(line: &str) -> Vec<String> {
    FLAG.captures_iter(line).filter(|found| is_secret_field(&found[1])).map(|found| found[2].to_owned()).collect()
}

/// Its digits stand among its letters, which they seldom do in a name, a path or a version.
fn looks_like_a_key(word: &str) -> bool {
    let is_digit = Vec::from_iter(word.chars().filter(char::is_ascii_alphanumeric).map(|it| it.is_ascii_digit()));
    is_digit.len() >= 8 && is_digit.chunk_by(|a, b| a == b).count() >= 4 && !word.contains(['/', '.'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_told_by_its_name_its_flag_or_its_looks() {
        let found = literal_secrets(
            r#"[target]
            base_url = "http://api2go4.test"
            start = ["python3.11", "--db-password", "after-a-flag", "--port", "{{ port }}", "--salt", "k3y-7hat-l00ks"]
            env = { APP_SECRET = "by-its-name", MODE = "development", URL = "postgres://app:in-an-address@db/app" }
            files = { "app.ini" = "api_key = in-a-file\nworkers = 4" }
            pin = { owner = "ann-smith", passphrase = "{{ env.PHRASE | default('as-a-default') }}" }
            [actions.Make]
            json = { code = "ab12cd34ef56" }"#,
        );
        for secret in ["after-a-flag", "k3y-7hat-l00ks", "by-its-name", "in-an-address", "in-a-file", "as-a-default"] {
            assert!(found.iter().any(|it| it == secret), "{secret} is not among {found:?}");
        }
        for plain in ["api2go4", "python3.11", "development", "ann-smith", "PHRASE", "ab12cd34ef56"] {
            assert!(!found.iter().any(|it| it.contains(plain)), "{plain} is among {found:?}");
        }
    }
}
