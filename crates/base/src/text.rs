//! Text: reading what users write, and showing what others wrote.

use std::io::Read;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::error::{Error, Result};

/// The largest config, spec, OpenAPI document or trace file.
pub const MAX_FILE_BYTES: u64 = 64 << 20;

/// Reads a UTF-8 file, without its byte-order mark.
pub fn read(path: &Path) -> Result<String> {
    let unreadable = |cause: &dyn std::fmt::Display| Error::input(format!("cannot read {}: {cause}", path.display()));
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| unreadable(&cause))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(unreadable(&format!("it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)));
    }
    let text = std::str::from_utf8(&bytes).map_err(|cause| {
        let line = bytes[..cause.valid_up_to()].split(|byte| *byte == b'\n').count();
        unreadable(&format!("line {line} is not UTF-8")).fix("save the file as UTF-8")
    })?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Cuts text to at most `limit` characters, and marks the cut.
pub fn clip(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// One line that cannot steer a terminal: control and direction characters are written as escapes.
pub fn printable(text: &str) -> String {
    let is_steering = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().map(|c| if is_steering(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// `12,345`.
pub fn count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// A path as one word of a shell command.
pub fn shell_word(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned()
}

/// Percent-encodes everything but RFC 3986's unreserved characters.
pub fn url_value(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// `1 step`, `2 steps`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// A regular expression that is written in the source, and so is known to compile.
pub fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("the pattern is fixed")
}

/// `a, b, c, d, e and 3 more`.
pub fn list_of(names: &[&str]) -> String {
    list_of_at_most(names, 5)
}

pub fn list_of_at_most(names: &[&str], most: usize) -> String {
    match names.split_at_checked(most) {
        Some((named, rest)) if !rest.is_empty() => format!("{} and {} more", named.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

/// Lines of at most `width` characters, unless one word is longer.
pub fn wrapped(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < width => *line += &format!(" {word}"),
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}
