//! Python source text. Whatever came from a user or a target passes through here, and stays text.

use itertools::Itertools;

use crate::secrets::mask;
use crate::trace::Json;

/// JSON's escapes are all Python's too.
pub fn string(text: &str) -> String {
    Json::from(text).to_string()
}

pub fn bytes(data: &[u8]) -> String {
    format!("b\"{}\"", data.escape_ascii())
}

pub fn comment(text: &str) -> String {
    format!("# {}", mask(text).replace(|it: char| it.is_control() || matches!(it, '\u{2028}' | '\u{2029}'), " "))
}

/// `leaf` may put an expression in the place of a string or a number. It gets the name of the nearest field.
pub fn literal(value: &Json, name: &str, leaf: &mut dyn FnMut(&str, &Json) -> Option<String>) -> String {
    match value {
        Json::Null => "None".to_owned(),
        Json::Bool(true) => "True".to_owned(),
        Json::Bool(false) => "False".to_owned(),
        Json::Number(_) | Json::String(_) => leaf(name, value).unwrap_or_else(|| value.to_string()),
        Json::Array(items) => format!("[{}]", items.iter().map(|it| literal(it, name, leaf)).join(", ")),
        Json::Object(fields) => dictionary(fields.iter().map(|(name, it)| (name.as_str(), literal(it, name, leaf)))),
    }
}

pub fn dictionary<'a>(pairs: impl IntoIterator<Item = (&'a str, String)>) -> String {
    format!("{{{}}}", pairs.into_iter().map(|(name, value)| format!("{}: {value}", string(name))).join(", "))
}

pub enum Piece {
    Text(String),
    /// An expression.
    Code(String),
}

/// A string with values in it.
pub fn joined(pieces: Vec<Piece>) -> String {
    let pieces = pieces.into_iter().coalesce(|one, other| match (one, other) {
        (Piece::Text(one), Piece::Text(other)) => Ok(Piece::Text(one + &other)),
        apart => Err(apart),
    });
    let parts = pieces.filter_map(|piece| match piece {
        Piece::Text(text) => (!text.is_empty()).then(|| string(&text)),
        Piece::Code(code) => Some(code),
    });
    parts.reduce(|all, part| format!("{all} + {part}")).unwrap_or_else(|| string(""))
}

/// Letters, digits and underscores, with a letter first.
pub fn identifier(text: &str) -> String {
    let words = text.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).join("_");
    if words.starts_with(|it: char| it.is_ascii_alphabetic()) { words } else { format!("x_{words}") }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_from_a_target_cannot_become_code() {
        assert_eq!(string("a\"\n\\"), r#""a\"\n\\""#);
        assert_eq!(comment("a\r\nimport os\u{2028}b"), "# a  import os b");
        assert_eq!(bytes(b"\"\xff\n"), r#"b"\"\xff\n""#);
        assert_eq!(identifier("1; os.system('x')"), "x_1_os_system_x");
        let value = json!({"a\"": [null, true, 1.5, "x"]});
        assert_eq!(literal(&value, "", &mut |_, _| None), r#"{"a\"": [None, True, 1.5, "x"]}"#);
    }
}
