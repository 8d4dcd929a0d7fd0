//! Compares JSON values as a service means them. Real ones trim, round, reformat and sort.

use std::cmp::Ordering;
use std::sync::LazyLock;

use base::text::pattern;
use regex::Regex;

use crate::api::{id_of, id_text, is_blank, is_zero};
use crate::trace::Json;

/// Text that no other entity has by chance.
pub fn is_telling(value: &Json) -> bool {
    value.as_str().is_some_and(|text| {
        letters(text).len() >= 6 && day(text).is_none() && text.contains(|it: char| !it.is_alphabetic() && it != '_')
    })
}

/// Whether two values may be the same one. Where their forms are too unlike to tell, they are.
pub fn agree(one: &Json, other: &Json) -> bool {
    match (one, other) {
        _ if one == other || is_zero(one) && is_zero(other) => true,
        _ if is_blank(one) || is_blank(other) => false,
        (Json::Bool(_), Json::Bool(_)) => false,
        _ if let Some((one, other)) = number(one).zip(number(other)) => {
            let rounding = if one.fract() == 0.0 && other.fract() == 0.0 { 0.0 } else { 0.5 };
            (one - other).abs() <= rounding + one.abs() * 1e-6
        }
        (Json::String(one), Json::String(other)) => match (day(one), day(other)) {
            // Time zones, and rounding to the end of a day, move a date a little.
            (Some(one), Some(other)) => one.abs_diff(other) <= 4,
            _ => letters(one) == letters(other),
        },
        (Json::Array(one), Json::Array(other)) => {
            let is_within = |some: &[Json], all: &[Json]| some.iter().all(|it| all.iter().any(|own| agree(it, own)));
            one.len() == other.len() && is_within(one, other) && is_within(other, one)
        }
        (Json::Object(one), Json::Object(other)) => match id_of(one).zip(id_of(other)) {
            // The rest is that other entity's own business.
            Some((one, other)) => agree(one, other),
            None => one.iter().all(|(name, value)| other.get(name).is_none_or(|other| agree(value, other))),
        },
        _ => true,
    }
}

/// Whether what is shown came from what was sent, and so is the client's and not the service's own.
pub fn resembles(sent: &Json, shown: &Json) -> bool {
    match (sent, shown) {
        _ if is_blank(sent) || is_blank(shown) => is_blank(sent) && is_blank(shown),
        (Json::String(sent), Json::String(shown)) if is_start_of(shown, sent) => true,
        (Json::Array(sent), Json::Array(shown)) => sent.iter().any(|it| shown.iter().any(|own| resembles(it, own))),
        (Json::Object(sent), Json::Object(shown)) => {
            sent.iter().any(|(name, it)| shown.get(name).is_some_and(|own| resembles(it, own)))
        }
        _ => {
            let is_alike = std::mem::discriminant(sent) == std::mem::discriminant(shown);
            (is_alike || number(sent).and(number(shown)).is_some()) && agree(sent, shown)
        }
    }
}

/// The same, where a read may show a reference or a choice as an object, or a reference as a link.
pub fn shows(sent: &Json, shown: &Json) -> bool {
    match (sent, shown) {
        (Json::Array(sent), Json::Array(shown)) if !sent.is_empty() => {
            sent.iter().any(|it| shown.iter().any(|own| shows(it, own)))
        }
        (Json::String(_) | Json::Number(_), Json::Object(fields)) => fields.values().any(|it| resembles(sent, it)),
        (Json::String(_) | Json::Number(_), Json::String(link)) if link.contains('/') && !is_blank(sent) => {
            link.split('/').any(|it| it == id_text(sent)) || resembles(sent, shown)
        }
        _ => resembles(sent, shown),
    }
}

/// Whether a value is this id, or has it: in a list, or as the id of an object.
pub fn holds_id(value: &Json, id: &Json) -> bool {
    match value {
        Json::Array(items) => items.iter().any(|item| holds_id(item, id)),
        Json::Object(fields) => id_of(fields).is_some_and(|own| holds_id(own, id)),
        _ => id_text(value) == id_text(id),
    }
}

/// How two values are ordered, where every collation, time zone and number format has them so.
pub fn clear_order(one: &Json, other: &Json) -> Option<Ordering> {
    let decimal = |it: &Json| it.as_f64().or_else(|| number(it).filter(|_| id_text(it).contains('.')));
    if let Some((one, other)) = decimal(one).zip(decimal(other)) {
        return one.partial_cmp(&other);
    }
    let (first, second) = (one.as_str()?, other.as_str()?);
    if let Some((one, other)) = day(first).zip(day(second)) {
        let zone = |text: &str| {
            text.get(19..)
                .unwrap_or_default()
                .trim_start_matches(|it: char| it == '.' || it.is_ascii_digit())
                .to_owned()
        };
        let is_alike = first.len() == second.len() && zone(first) == zone(second);
        return (is_alike || one.abs_diff(other) > 5).then(|| first.cmp(second));
    }
    // A plain word may be a choice from a few, with an order of its own.
    let (one, other) = first
        .chars()
        .zip(second.chars())
        .find(|(a, b)| a != b || !a.is_ascii_alphabetic())
        .filter(|_| is_telling(one) && is_telling(other))?;
    let is_alike = one.is_ascii_lowercase() && other.is_ascii_lowercase()
        || one.is_ascii_uppercase() && other.is_ascii_uppercase();
    is_alike.then(|| one.cmp(&other))
}

/// As an excerpt is, or a value that a column has cut short.
pub fn is_start_of(part: &str, whole: &str) -> bool {
    let part = letters(part);
    part.len() >= 6 && day(whole).is_none() && letters(whole).starts_with(&part)
}

/// Whether one text was made of the other, as a slug is.
pub fn is_made_of(made: &Json, source: &Json) -> bool {
    let [made, source] = [made, source].map(|value| letters(value.as_str().unwrap_or_default()));
    source.len() >= 3 && made.contains(&source) || made.len() >= 6 && source.starts_with(&made)
}

/// All about a value that may decide whether a list shows its entity, if it is no choice from a few.
pub fn class_of(value: &Json) -> i8 {
    const YEARS_TO_COME: u32 = 2030 * 372;
    match (number(value), value.as_str().and_then(day)) {
        _ if is_zero(value) => 0,
        (Some(number), _) if number < 0.0 => -1,
        (_, Some(day)) if day < YEARS_TO_COME => -1,
        _ => 1,
    }
}

fn letters(text: &str) -> String {
    text.chars().filter(|it| it.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub fn number(value: &Json) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok()).filter(|number| number.is_finite())
}

/// Counts every month as 31 days.
pub fn day(text: &str) -> Option<u32> {
    static DATE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([0-9]{4})-([0-9]{2})-([0-9]{2})($|[T ])"));
    let (_, [year, month, day, _]) = DATE.captures(text)?.extract();
    Some(year.parse::<u32>().ok()? * 372 + month.parse::<u32>().ok()? * 31 + day.parse::<u32>().ok()?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_agree_across_what_services_do_to_them_and_no_further() {
        let alike = [
            json!(["  Tea pot ", "tea-pot"]),
            json!([1.004, "1.00"]),
            json!([null, []]),
            json!([false, null]),
            json!([["b", "a"], ["A", "B"]]),
            json!(["2037-06-14T23:38:37Z", "2037-06-15"]),
            json!([{"id": 7, "name": "old"}, {"id": 7, "name": "new"}]),
            json!(["0001-01-01T00:00:00Z", null]),
        ];
        let unlike = [
            json!(["tea", "mug"]),
            json!([3, 4]),
            json!([true, false]),
            json!([["a"], ["a", "a"]]),
            json!(["tea", ""]),
            json!(["2037-06-14", "2037-08-14"]),
            json!([{"id": 7}, {"id": 8}]),
            json!([{"size": 1}, {"size": 2}]),
        ];
        for (pairs, expected) in [(alike, true), (unlike, false)] {
            for pair in pairs {
                assert_eq!([agree(&pair[0], &pair[1]), agree(&pair[1], &pair[0])], [expected; 2], "{pair}");
            }
        }
    }

    #[test]
    fn a_value_is_the_clients_only_if_it_came_from_what_was_sent() {
        for (sent, shown, expected) in [
            (json!("A long title that is cut"), json!("a long title"), true),
            (json!(["b", "a", "a"]), json!(["a", "b"]), true),
            (json!("12"), json!(12), true),
            (json!("ann"), json!({"login": "ann"}), false),
            (json!("secret"), json!(null), false),
        ] {
            assert_eq!(resembles(&sent, &shown), expected, "{sent} {shown}");
        }
        assert_eq!(["dolor214686", "normal", "2037-06-14"].map(|it| is_telling(&json!(it))), [true, false, false]);
    }

    #[test]
    fn an_order_is_clear_only_where_every_collation_has_it() {
        use Ordering::{Greater, Less};
        for (one, other, order) in [
            (json!(9), json!(10), Some(Less)),
            (json!("9.50"), json!("10.00"), Some(Less)),
            (json!("9"), json!("10"), None),
            (json!("pear 1234"), json!("apple 1234"), Some(Greater)),
            (json!("Pear 1234"), json!("apple 1234"), None),
            (json!("item 10 of"), json!("item 9 of"), None),
            (json!("medium"), json!("urgent"), None),
            (json!("2021-01-01T10:00:00Z"), json!("2021-01-01T11:00:00Z"), Some(Less)),
            (json!("2021-01-01T10:00:00+01:00"), json!("2021-01-01T11:00:00+05:00"), None),
            (json!(null), json!(1), None),
        ] {
            assert_eq!(clear_order(&one, &other), order, "{one} {other}");
        }
    }
}
