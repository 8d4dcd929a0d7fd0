//! The words by which one server error differs from another of the same operation.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use base::text::pattern;
use itertools::Itertools;
use regex::Regex;
use serde_json::Value as Json;

/// What error pages say whatever has happened.
pub const EMPTY_WORDS: &str = "a an the and or to of in on at for is was be been has have had your our we you it this that there \
    internal server service error errors exception unexpected unknown unhandled occurred occured encountered something went \
    wrong oops sorry please try again later contact support administrator admin developers informed programmatic unable \
    complete process processing request failed failure fail while problem bad gateway unavailable not found allowed method \
    implemented ok true false";
/// One missing check fails with the name of whichever type was sent.
const TYPE_WORDS: &str = "int integer float number decimal str string bool boolean list array dict object hash map \
    none nonetype nil nilclass null undefined trueclass falseclass";

/// Of a page, only the parts that a framework puts its exception in.
static HEADLINES: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)<(?:title|h1|pre)\b[^>]*>([^<]*)"));
static ENTITY: LazyLock<Regex> = LazyLock::new(|| pattern(r"&#?\w+;"));

pub fn texts(json: &Json) -> Vec<&str> {
    match json {
        Json::Object(fields) => fields.values().flat_map(texts).collect(),
        Json::Array(items) => items.iter().flat_map(texts).collect(),
        _ => json.as_str().into_iter().collect(),
    }
}

/// Ids, times, paths and what was `sent` differ from one meeting of an error to the next, so they are left out.
pub fn wording<'a>(response: &str, sent: impl Iterator<Item = &'a Json>) -> BTreeSet<String> {
    let said = match serde_json::from_str::<Json>(response) {
        Ok(json) => texts(&json).join(" "),
        Err(_) if response.trim_start().starts_with('<') && HEADLINES.is_match(response) => {
            let headlines = HEADLINES.captures_iter(response).take(2).map(|found| found.extract::<1>().1[0]).join(" ");
            ENTITY.replace_all(&headlines, " ").into_owned()
        }
        Err(_) => response.to_owned(),
    };
    let own = BTreeSet::from_iter(sent.flat_map(texts).flat_map(words));
    let is_listed = |word: &str| [EMPTY_WORDS, TYPE_WORDS].iter().any(|list| list.split_whitespace().contains(word));
    let pieces =
        said.split_whitespace().filter(|piece| !piece.contains(|c: char| c == '/' || c == '@' || c.is_ascii_digit()));
    pieces.flat_map(words).filter(|word| word.len() > 1 && !is_listed(word) && !own.contains(word)).collect()
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphabetic()).map(str::to_lowercase)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_tells_the_cause_is_kept() {
        let sent = json!({"title": "lorem ipsum", "verb": "drop"});
        for (response, expected) in [
            ("Internal Server Error", ""),
            (
                r#"{"error": "KeyError in the permission check", "id": "f3a9", "at": "2027-01-02T10:00"}"#,
                "check keyerror permission",
            ),
            (r#"{"detail": "cannot drop 'lorem ipsum' at /notes/abc"}"#, "cannot"),
            ("'int' object has no attribute 'strip'", "attribute no strip"),
            ("'NoneType' object has no attribute 'strip'", "attribute no strip"),
            (
                "<html><title>Error</title><pre>TypeError: rows&nbsp;is empty<br>at f</pre><p>csrf",
                "empty rows typeerror",
            ),
        ] {
            assert_eq!(wording(response, [&sent].into_iter()).iter().join(" "), expected, "{response}");
        }
    }
}
