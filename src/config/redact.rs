//! Stars out whatever in a config may be a secret, for an error's excerpt.
//!
//! The config may not parse, and a secret may stand under a misspelt key. So this goes by tokens, and shows only the
//! values of keys that are known to be harmless. Every byte keeps its place.

use std::ops::Range;
use std::sync::LazyLock;

use base::text::pattern;
use regex::Regex;
use toml_parser::lexer::{Token, TokenKind};

/// A value is shown if one of these is the first key of its path.
const PLAIN_TABLES: [&str; 5] = ["fuzz", "explore", "detect", "signature", "waive"];
/// Or if its path has one of these, and none of `PRIVATE_KEYS` before it.
const PLAIN_KEYS: &str = "request actor params when ok refused until may_refuse reply expect expect_before expect_refused \
    assert save operator timeout every within ready_within rate recycle_every spare max_response_bytes include exclude \
    allow_writes own_writes_only held_back ca_file expires_in login_every_trace sqlite spec cfg libraries engine internal restart \
    http client_auth examples";
/// The keys within these are the user's own, and so say nothing.
const PRIVATE_KEYS: [&str; 8] = ["headers", "cookies", "env", "files", "json", "form", "query", "pin"];

/// Within a plain value: a query's values and a URL's credentials.
static IN_ADDRESS: LazyLock<Regex> = LazyLock::new(|| pattern(r#"[?&][\w.-]+=([^&\s"'{]+)|://([^/\s]+)@"#));
/// Within a private value: a template's expression, which names a secret and is none.
static EXPRESSION: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\{\{[^'"}\n]*(\}\})?"#));

pub fn blanked(text: &str) -> String {
    let tokens = toml_parser::Source::new(text).lex().filter(|token| token.kind() != TokenKind::Whitespace);
    let tokens = Vec::from_iter(tokens);
    let source = |token: &Token| &text[token.span().start()..token.span().end()];
    let mut page = Page { text, bytes: text.into() };
    // The table's keys, then those of the line and of the inline tables in it. `open` has its length at each bracket.
    let (mut path, mut table_length, mut open) = (Vec::<&str>::new(), 0, Vec::new());
    let (mut is_header, mut is_line_start) = (false, true);
    for (index, token) in tokens.iter().enumerate() {
        let place = token.span().start()..token.span().end();
        match token.kind() {
            TokenKind::Newline if open.is_empty() => {
                table_length = if is_header { path.len() } else { table_length };
                path.truncate(table_length);
                is_header = false;
            }
            TokenKind::LeftSquareBracket if is_line_start && open.is_empty() => (is_header, path) = (true, Vec::new()),
            TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket if !is_header => open.push(path.len()),
            TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket => {
                path.truncate(open.pop().unwrap_or(path.len()));
            }
            TokenKind::Comma => path.truncate(open.last().copied().unwrap_or(path.len())),
            TokenKind::Comment => page.blank(place.start + 1..place.end),
            kind if kind == TokenKind::Atom || kind.encoding().is_some() => {
                let name = source(token).trim_matches(['"', '\'']);
                let follows_equals = index > 0 && tokens[index - 1].kind() == TokenKind::Equals;
                let is_key = is_header || !follows_equals && leads_to_equals(&tokens[index + 1..]);
                match is_plain(&path) {
                    true => page.blank_addresses(place),
                    false if is_key && !name.contains(' ') => {}
                    false if follows_equals && path.last() == Some(&"reset") && !name.contains(':') => {}
                    false => page.blank_literals(place),
                }
                path.extend(is_key.then_some(name));
            }
            _ => {}
        }
        is_line_start = token.kind() == TokenKind::Newline;
    }
    String::from_utf8_lossy(&page.bytes).into_owned()
}

/// Whether the rest of a dotted key, and then `=`, come next.
fn leads_to_equals(tokens: &[Token]) -> bool {
    const MOST_PARTS: usize = 16;
    let mut separators = tokens.iter().step_by(2).take(MOST_PARTS).map(Token::kind);
    separators.find(|kind| *kind != TokenKind::Dot) == Some(TokenKind::Equals)
}

pub fn is_plain(path: &[&str]) -> bool {
    // The second key is the user's name for an actor or an action.
    let keys = path.iter().skip(if matches!(path.first(), Some(&("actors" | "actions"))) { 2 } else { 0 });
    let mut known = keys.take_while(|key| !PRIVATE_KEYS.contains(key));
    path.first().is_some_and(|table| PLAIN_TABLES.contains(table))
        || known.any(|key| PLAIN_KEYS.split_whitespace().any(|plain| plain == *key))
}

struct Page<'a> {
    text: &'a str,
    bytes: Vec<u8>,
}

impl Page<'_> {
    fn blank(&mut self, place: Range<usize>) {
        self.bytes[place].iter_mut().filter(|byte| !b"\"'\r\n ".contains(byte)).for_each(|byte| *byte = b'*');
    }

    fn blank_addresses(&mut self, place: Range<usize>) {
        for found in IN_ADDRESS.captures_iter(&self.text[place.clone()]) {
            found.get(1).or(found.get(2)).inspect(|it| self.blank(place.start + it.start()..place.start + it.end()));
        }
    }

    fn blank_literals(&mut self, place: Range<usize>) {
        let mut from = place.start;
        for expression in EXPRESSION.find_iter(&self.text[place.clone()]) {
            self.blank(from..place.start + expression.start());
            from = place.start + expression.end();
        }
        self.blank(from..place.end);
    }
}

#[cfg(test)]
mod tests {
    use super::blanked;

    #[test]
    fn only_what_is_known_to_be_harmless_is_shown() {
        for (line, shown) in [
            ("basic = ['é', \"{{ env.P }}\"]", "basic = ['**', \"{{ env.P }}\"]"),
            ("baerer = 'abc' # was xy", "baerer = '***' # *** **"),
            ("bearer = abc.def", "bearer = ***.***"),
            ("bearer = abc==", "bearer = ***=="),
            ("bearer abc", "****** ***"),
            ("bearer = \"x{{ env.T | default('abc') }}\"", "bearer = \"*{{ env.T | default('***'* **\""),
            ("headers = { request = 'abc', 'A: b' = '' }", "headers = { request = '***', '** *' = '' }"),
            ("login = { request = 'POST /a?k=b', json.u = 'c' }", "login = { request = 'POST /a?k=*', json.u = '*' }"),
            ("login.save = { a = 'body.a' }\nb = [\n'c', 1]", "login.save = { a = 'body.a' }\nb = [\n'*', *]"),
            (
                "[target]\nreset = 'nmaespace'\nrate = 0\nstart = 'a'",
                "[target]\nreset = 'nmaespace'\nrate = 0\nstart = '*'",
            ),
            ("[[waive]]\nkind = 'x'", "[[waive]]\nkind = 'x'"),
        ] {
            assert_eq!(blanked(&format!("[actors.actor]\n{line}")), format!("[actors.actor]\n{shown}"));
        }
    }
}
