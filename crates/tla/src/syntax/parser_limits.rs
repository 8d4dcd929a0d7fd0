//! What the grammar's scanner cannot take. It aborts when it holds too many open lists and proofs, and its time grows
//! with the square of a line's length.

use std::sync::LazyLock;

use regex::Regex;

const LONGEST_LINE: usize = 20_000;
const DEEPEST: usize = 100;

/// A bullet is what does not follow an operand. Whatever is in doubt counts as one.
static MARK: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"(?<infix>(?:[a-z0-9)}'"]|[^\[]\]) *(?:/\\|\\/|∧|∨))|(?<bullet>/\\|\\/|∧|∨)|(?<step><(?:\d+|\+|\*)>)"#)
        .ok()
});

/// The offset of the first line that is past a limit, and which limit.
pub fn excess(text: &str) -> Option<(usize, String)> {
    let (mut offset, mut lists, mut levels) = (0, Vec::new(), Vec::new());
    for line in text.split_inclusive('\n') {
        if line.len() > LONGEST_LINE {
            return Some((offset, format!("this line is longer than the limit of {LONGEST_LINE} bytes")));
        }
        for mark in MARK.iter().flat_map(|mark| mark.captures_iter(line)) {
            if let Some(bullet) = mark.name("bullet") {
                let column = line[..bullet.start()].chars().count();
                lists.retain(|outer| *outer < column);
                lists.push(column);
            }
            // Each `<+>` goes one deeper, and a number only if it is new.
            levels.extend(
                mark.name("step").map(|step| step.as_str()).filter(|level| *level == "<+>" || !levels.contains(level)),
            );
            if lists.len() + levels.len() > DEEPEST {
                return Some((offset, format!("lists or proofs are nested deeper than the limit of {DEEPEST}")));
            }
        }
        offset += line.len();
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_real_nesting_counts() {
        let proof = (1..200).map(|level| format!("<{level}>1. TRUE\n")).collect::<String>();
        for (text, is_refused) in [
            ("/\\ ".repeat(200), true),
            ("a /\\ ".repeat(200), false),
            ("/\\ a\n".repeat(200), false),
            (proof, true),
            ("<1>1. TRUE\n".repeat(200), false),
            ("1".repeat(30_000), true),
        ] {
            assert_eq!(excess(&text).is_some(), is_refused, "{}", &text[..20]);
        }
    }
}
