//! Finds the values of credential fields in text: JSON, JSON within strings, logs, forms, XML and connection strings.
//!
//! The text may be cut short, or be no valid anything, so nothing here parses it whole.

use std::ops::Range;
use std::sync::LazyLock;

use base::text::pattern;
use regex::Regex;

/// A quote, as JSON, JSON within JSON, Python and HTML write it.
const QUOTE: &str = r#"(?:\\*["']|&quot;|&#x27;|&#39;|&#34;)"#;

/// A name, and what leads from it to its value.
static FIELD: LazyLock<Regex> = LazyLock::new(|| {
    let quoted = format!(r"(?<quoted>{QUOTE}\s*(?::|=>?)\s*)");
    let paired = format!(r"(?<paired>{QUOTE}\s*,\s*{QUOTE}value{QUOTE}\s*:\s*)");
    pattern(&format!(r"([A-Za-z][\w.-]*)(?:{paired}|{quoted}|(?<assigned> = |=)|(?<told>: +)|(?<tag>>))"))
});

static OPENING_QUOTE: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("^{QUOTE}")));

/// The password in a URL, and what follows the scheme of an `Authorization` header.
static UNNAMED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#":\\?/\\?/[^\s:/@"'\\]*:([^\s/"'\\]+)@|\b(?:Bearer|Basic) +([\w.~+/-]{6,}=*)"#));

/// The places of the secrets. `is_secret` judges a field by its name.
pub fn secrets_in(text: &str, is_secret: impl Fn(&str) -> bool) -> Vec<Range<usize>> {
    let (mut found, mut from) = (Vec::new(), 0);
    while let Some(field) = FIELD.captures_at(text, from) {
        let (name, start) = (&field[1], field.get_match().end());
        from = start;
        if !is_secret(name) {
            continue;
        }
        let rest = &text[start..];
        let word = |ends: &str| start..start + rest.find(|c| ends.contains(c)).unwrap_or(rest.len());
        let before = found.len();
        if let Some(inside) = quoted(text, start) {
            found.push(inside);
        } else if rest.starts_with(['[', '{']) && field.name("assigned").is_none() {
            strings_within(text, start, &mut found);
        } else if field.name("assigned").is_some() {
            found.push(word("&;\"'\\<> \t\r\n"));
        } else if field.name("tag").is_some() {
            found.extend(text[..field.get_match().start()].ends_with(['<', ':']).then(|| word("<\r\n")));
        } else {
            let bare = word(",]}\"'\\<> \t\r\n");
            found.extend(is_bare_secret(name, &text[bare.clone()]).then_some(bare));
        }
        from = found[before..].last().map_or(from, |last| last.end);
    }
    for unnamed in UNNAMED.captures_iter(text) {
        let token = unnamed.get(2).filter(|token| !is_word(token.as_str()));
        found.extend(unnamed.get(1).or(token).map(|secret| secret.range()));
    }
    found.retain(|secret| !text[secret.clone()].trim().is_empty());
    found
}

/// Lower-case letters, perhaps after a capital: prose, as in "Basic authentication".
fn is_word(text: &str) -> bool {
    text.trim_end_matches('.').chars().skip(1).all(|c| c.is_ascii_lowercase())
}

/// Without quotes, a count such as `"max_tokens": 4096` and prose such as `token: expired` are more likely.
fn is_bare_secret(name: &str, value: &str) -> bool {
    match value.chars().all(|c| c.is_ascii_digit()) {
        true => value.len() >= 4 && ["word", "code", "secret", "token", "key"].iter().any(|it| name.ends_with(it)),
        false => value.len() >= 6 && value.contains(|c: char| c.is_ascii_digit()) && !value.starts_with('`'),
    }
}

/// The inside of the string that opens at `start`. One that was cut short reaches to the end of its line.
fn quoted(text: &str, start: usize) -> Option<Range<usize>> {
    let quote = OPENING_QUOTE.find(&text[start..])?.as_str();
    let (start, depth) = (start + quote.len(), quote.matches('\\').count());
    let (mark, rest) = (&quote[depth..], &text[start..]);
    // Each level of embedding doubles the backslashes, and adds one before a quote.
    let closes = |at: &usize| {
        let backslashes = rest[..*at].bytes().rev().take_while(|byte| *byte == b'\\').count();
        backslashes % (2 * depth + 2) == depth
    };
    let end = rest.match_indices(mark).map(|(at, _)| at).find(closes).map(|at| at - depth);
    Some(start..start + end.or_else(|| rest.find('\n')).unwrap_or(rest.len()))
}

/// Every string in the list or object that opens at `start`, but for the keys.
fn strings_within(text: &str, start: usize, found: &mut Vec<Range<usize>>) {
    let (mut at, mut depth) = (start, 0_usize);
    while let Some(next) = text[at..].chars().next() {
        if let Some(inside) = quoted(text, at) {
            at = text.ceil_char_boundary(inside.end + (inside.start - at));
            found.extend((!text[at..].trim_start().starts_with(':')).then_some(inside));
            continue;
        }
        depth = (depth + usize::from(matches!(next, '[' | '{'))) - usize::from(matches!(next, ']' | '}'));
        if depth == 0 {
            return;
        }
        // A run of backslashes that leads to no quote is looked at once.
        at += text[at..].bytes().take_while(|byte| *byte == b'\\').count().max(next.len_utf8());
    }
}
