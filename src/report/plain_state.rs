//! A stored state, which is TLA+, as the steps of a finding speak of it.

/// Deeper values stay as they are.
const MOST_LEVELS: usize = 8;

/// One `status[o1]: "paid"` line for each value that is no function. A state that is not TLA+ stays as it is.
pub fn plain_state(text: &str) -> String {
    let mut lines = Vec::new();
    for conjunct in split(text, "/\\ ").into_iter().filter(|_| text.starts_with("/\\ ")).skip(1) {
        let Some((name, value)) = conjunct.split_once(" = ") else { return text.to_owned() };
        add_leaves(name, value.trim(), MOST_LEVELS, &mut lines);
    }
    if lines.is_empty() { text.to_owned() } else { lines.join("\n") }
}

fn add_leaves(place: &str, value: &str, levels: usize, lines: &mut Vec<String>) {
    match entries(value).filter(|_| levels > 0) {
        Some(entries) => {
            entries.iter().for_each(|(key, inner)| add_leaves(&format!("{place}[{key}]"), inner, levels - 1, lines));
        }
        None => lines.push(format!("{place}: {value}")),
    }
}

/// Those of a function, a record or a sequence that has any.
fn entries(value: &str) -> Option<Vec<(String, &str)>> {
    let within = |open, close| value.strip_prefix(open)?.strip_suffix(close).filter(|it: &&str| !it.trim().is_empty());
    let pairs = |inside, between, arrow, quote| {
        let pair = |entry| match split(entry, arrow)[..] {
            [key, inner] => Some((format!("{quote}{key}{quote}"), inner)),
            _ => None,
        };
        split(inside, between).into_iter().map(pair).collect()
    };
    match (within("(", ")"), within("[", "]")) {
        (Some(inside), _) => pairs(inside, "@@", ":>", ""),
        (_, Some(inside)) => pairs(inside, ",", "|->", "\""),
        _ => Some((1..).map(|index: usize| index.to_string()).zip(split(within("<<", ">>")?, ",")).collect()),
    }
}

/// Splits where the separator stands outside all strings and brackets.
fn split<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut parts, mut start, mut depth, mut is_quoted) = (Vec::new(), 0, 0, false);
    let mut letters = text.char_indices();
    while let Some((at, letter)) = letters.next() {
        let rest = &text[at..];
        match letter {
            '"' => is_quoted = !is_quoted,
            '\\' if is_quoted => _ = letters.next(),
            _ if is_quoted => {}
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth -= 1,
            _ if rest.starts_with("<<") || rest.starts_with(">>") => {
                depth += if letter == '<' { 1 } else { -1 };
                letters.next();
            }
            _ if depth == 0 && at >= start && rest.starts_with(separator) => {
                parts.push(text[start..at].trim());
                start = at + separator.len();
            }
            _ => {}
        }
    }
    parts.push(text[start..].trim());
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_records_and_sequences_become_lines() {
        for (value, lines) in [
            ("3", "x: 3"),
            (r#"(o1 :> "paid" @@ o2 :> {a, b})"#, "x[o1]: \"paid\"\nx[o2]: {a, b}"),
            ("[a |-> <<1, <<>>>>, b |-> {[c |-> 1]}]", "x[\"a\"][1]: 1\nx[\"a\"][2]: <<>>\nx[\"b\"]: {[c |-> 1]}"),
            ("( <<1, 2>> :> TRUE @@\n  <<2, 1>> :> FALSE )", "x[<<1, 2>>]: TRUE\nx[<<2, 1>>]: FALSE"),
            (r#"<<"é, \" /\\ (", 2>>"#, "x[1]: \"é, \\\" /\\\\ (\"\nx[2]: 2"),
            ("(a :> ", "x: (a :>"),
        ] {
            assert_eq!(plain_state(&format!("/\\ y = 0\n/\\ x = {value}")), format!("y: 0\n{lines}"));
        }
        assert_eq!(plain_state("order1: status = paid"), "order1: status = paid");
    }
}
