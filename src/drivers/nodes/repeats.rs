//! Notices a node that answers the same inputs differently.

use foldhash::HashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::answer::{Answer, PARTS};
use crate::trace::{Json, mix};

const MOST_REMEMBERED: usize = 400_000;

pub struct Repeats {
    /// For each node, a hash of its inputs since it last started.
    histories: Vec<u64>,
    /// For each history, a hash of each part of its last answer.
    answers: HashMap<u64, [u32; PARTS.len()]>,
}

impl Repeats {
    pub fn new(nodes: usize) -> Self {
        Self { histories: vec![0; nodes], answers: HashMap::default() }
    }

    /// The part of the answer that was another when the node last had these inputs.
    pub fn differing_part(
        &mut self,
        node: usize,
        is_start: bool,
        input: &[u8],
        answer: &Answer,
    ) -> Option<&'static str> {
        let history = &mut self.histories[node];
        *history = xxh3_64_with_seed(input, if is_start { 0 } else { *history });
        if self.answers.len() == MOST_REMEMBERED {
            self.answers.clear();
        }
        let now = PARTS.map(|part| hash_of_part(part, answer) as u32);
        let before = self.answers.insert(*history, now)?;
        (0..PARTS.len()).find(|part| before[*part] != now[*part]).map(|part| PARTS[part])
    }
}

/// Leaves out what no schedule depends on: a timer's length, and the order among receivers and among replies.
fn hash_of_part(part: &str, answer: &Answer) -> u64 {
    let json = &answer.record[part];
    let items = || json.as_array().into_iter().flatten().map(hash);
    match part {
        "send" => sum(items().zip(&answer.receivers).map(|(message, (_, nth))| mix(message, (*nth).into()))),
        "reply" => sum(items()),
        "timers" => {
            let timers = json.as_object().into_iter().flatten();
            sum(timers.map(|(name, time)| mix(xxh3_64(name.as_bytes()), time.is_null().into())))
        }
        _ => hash(json),
    }
}

fn sum(hashes: impl Iterator<Item = u64>) -> u64 {
    hashes.fold(0, u64::wrapping_add)
}

/// The order of an object's keys, and of the members of a set or a map, makes no difference.
fn hash(json: &Json) -> u64 {
    match json {
        Json::Null => 1,
        Json::Bool(truth) => 2 + u64::from(*truth),
        Json::Number(number) => mix(4, number.as_f64().unwrap_or_default().to_bits()),
        Json::String(text) => xxh3_64(text.as_bytes()),
        Json::Array(items) => items.iter().map(hash).fold(5, mix),
        Json::Object(fields) => sum(fields.iter().map(|(key, value)| match (key.as_str(), value) {
            ("#set" | "#map", Json::Array(members)) => mix(6, sum(members.iter().map(hash))),
            _ => mix(xxh3_64(key.as_bytes()), hash(value)),
        })),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_difference_that_can_matter_counts() {
        let (one, two) = (r#"{"to": "a", "msg": 1}"#, r#"{"to": "a", "msg": 2}"#);
        let other = r#"{"to": "b", "msg": 2}"#;
        let send = |first: &str, second: &str| format!(r#"{{"send": [{first}, {second}]}}"#);
        for (first, second, part) in [
            (r#"{"state": {"x": 1, "y": 2}}"#, r#"{"state": {"y": 2, "x": 1}}"#, None),
            (r##"{"state": {"#set": [1, 2]}}"##, r##"{"state": {"#set": [2, 1]}}"##, None),
            (r#"{"timers": {"t": 150}}"#, r#"{"timers": {"t": 213}}"#, None),
            (&send(one, other), &send(other, one), None),
            (&send(one, two), &send(two, one), Some("send")),
            (r#"{"timers": {"t": 150}}"#, r#"{"timers": {"t": null}}"#, Some("timers")),
            (r#"{"disk": [1, 2]}"#, r#"{"disk": [2, 1]}"#, Some("disk")),
        ] {
            let mut repeats = Repeats::new(2);
            let mut answered = |is_start, line: &str| {
                let answer = Answer::read(line.as_bytes(), serde_json::Map::new(), 0, &["a".into(), "b".into()]);
                repeats.differing_part(0, is_start, b"input", &answer.unwrap())
            };
            assert_eq!([answered(true, first), answered(false, second), answered(true, second)], [None, None, part]);
        }
    }
}
