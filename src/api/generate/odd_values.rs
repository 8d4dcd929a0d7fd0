//! Values that few clients send, and that code often fails to expect.

use serde_json::json;

use super::strings::is_address;
use super::strings::long_address;
use crate::api::{Slot, is_moment};
use crate::openapi::members;
use crate::openapi::patterns::LONGEST;
use crate::openapi::schema::flatten::size;
use crate::trace::Json;

/// Where the document sets no limit: past a `varchar(255)`, and past what an index can hold.
const LONG_TEXTS: [usize; 2] = [300, 9_000];

/// With the edges of the calendar moved past themselves by an offset.
const MOMENTS: [(u8, &str); 8] = [
    (0, "9999-12-31T23:59:59Z"),
    (1, "0001-01-01T00:00:00Z"),
    (0, "0001-01-01T00:00:00+14:00"),
    (0, "9999-12-31T23:59:59-12:00"),
    (1, "2021-06-01T12:00:00+05:30"),
    (1, "2021-06-01T12:00:00"),
    (1, "2021-02-30T12:00:00Z"),
    (2, "2021-06-01"),
];
const DAYS: [(u8, &str); 4] = [(0, "0001-01-01"), (0, "9999-12-31"), (1, "2021-02-30"), (2, "2021-06-01T12:00:00Z")];

const TEXTS: [(u8, &str); 9] = [
    (0, ""),
    (0, "!!!"),
    (0, "a\0b"),
    (0, " Ab \u{130}\u{df}\u{4e2d} \u{1f600}\u{b2}"),
    // Each is special to a pattern, a query language or a path.
    (0, "a'\"%\\([*{/,:"),
    (1, " "),
    // A parameter may be read as JSON.
    (1, "null"),
    (2, "\"null\""),
    (2, "a\r\nb"),
];
const NUMERALS: [(u8, &str); 5] = [(1, "NaN"), (1, "1e999"), (1, "-1"), (1, "99999999999999999999"), (2, "\u{b2}")];

/// For the place of `usual`, each with its tier: the lower, the likelier to be mishandled. `stranger` is a value of some
/// other enum.
pub fn odd_values(slot: &Slot, usual: &Json, stranger: Option<&Json>) -> Vec<(u8, Json)> {
    let texts = |all: &[(u8, &str)]| Vec::from_iter(all.iter().map(|(tier, text)| (*tier, Json::from(*text))));
    let choices = members(&slot.flat["enum"]);
    let mut all = match usual {
        // A service might contact any other.
        Json::String(_) if is_address(&slot.flat, &slot.name()) => {
            let long = long_address(&slot.flat, &slot.name());
            vec![
                (0, long.into()),
                (0, json!("")),
                (0, json!("!!!")),
                (1, json!("http://[")),
                (1, json!({})),
                (2, json!([])),
            ]
        }
        _ if !choices.is_empty() => {
            let own = choices.iter().filter(|it| *it != usual).take(12).map(|it| (0, it.clone()));
            let others = [
                (0, stranger.cloned().unwrap_or(json!("unlisted"))),
                (1, json!([usual])),
                (2, json!("")),
                (2, json!(123)),
            ];
            own.chain(others).collect()
        }
        Json::String(text) => {
            let longest = size(&slot.flat, "maxLength").filter(|it| *it <= LONGEST);
            let lengths = longest.map_or(LONG_TEXTS.to_vec(), |it| vec![it, it + 1]);
            let long = lengths.into_iter().zip(0..).map(|(length, tier)| {
                (tier, String::from_iter(text.chars().chain(std::iter::repeat('a')).take(length)).into())
            });
            // A union may take a number here.
            let others = [
                (0, json!(123)),
                (0, json!(1_u64 << 31)),
                (1, json!(1_u64 << 63)),
                (1, json!({})),
                (1, json!([text])),
                (2, json!(true)),
            ];
            let own = match text.len() {
                10 if is_moment(usual) => texts(&DAYS),
                _ if is_moment(usual) => texts(&MOMENTS),
                _ if text.parse::<f64>().is_ok() => texts(&NUMERALS),
                _ => Vec::new(),
            };
            let later = u8::from(!own.is_empty());
            own.into_iter()
                .chain(texts(&TEXTS).into_iter().chain(long).chain(others).map(|(tier, it)| (tier + later, it)))
                .collect()
        }
        Json::Number(_) => vec![
            (0, json!(1_u64 << 31)),
            (0, json!(1_u64 << 63)),
            (0, json!(0)),
            (0, json!(-1)),
            (0, json!("wrong")),
            (1, json!(usual.to_string())),
            (1, json!(1.5)),
            (1, json!(1e308)),
            (1, json!(i64::MAX)),
            (1, json!("NaN")),
            (2, json!(i64::MIN)),
            (2, json!(true)),
            (2, json!([usual])),
            (2, json!("")),
        ],
        Json::Bool(flag) => vec![(0, json!(!flag)), (1, json!("wrong")), (1, json!(flag.to_string())), (2, json!(2))],
        Json::Array(items) => {
            let first = items.first().unwrap_or(&Json::Null);
            vec![
                (0, json!([])),
                (0, json!([first, first])),
                (0, json!([first, null])),
                (1, first.clone()),
                (1, json!([[first]])),
                (2, json!({})),
            ]
        }
        Json::Object(_) => {
            vec![(0, json!({})), (0, json!("wrong")), (1, json!([])), (2, json!({"a\0b": 1e308})), (2, json!(123))]
        }
        Json::Null => Vec::new(),
    };
    if slot.is_in("body") {
        all.insert(0, (0, Json::Null));
    } else {
        // Outside a body, every value is text.
        all.retain(|(_, value)| !value.is_object() && (usual.is_array() || !value.is_array()));
    }
    all
}
