//! Reads a node's answer, and joins it with the input to the record that the model gets.

use std::sync::Arc;

use serde_json::Map;

use crate::trace::Json;

pub const PARTS: [&str; 5] = ["send", "timers", "reply", "disk", "state"];

pub struct Answer {
    /// It has `send`, `timers` and `reply` even where the node left them out.
    pub record: Arc<Json>,
    /// For each message: the node that it goes to, and how many went there before it.
    pub receivers: Vec<(usize, u32)>,
    pub has_disk: bool,
}

impl Answer {
    /// The error says how the line breaks the protocol.
    pub fn read(line: &[u8], input: Map<String, Json>, node: usize, names: &[Arc<str>]) -> Result<Self, String> {
        let said = match serde_json::from_slice(line) {
            Ok(Json::Object(said)) => said,
            Ok(_) => return Err("it is not a JSON object".to_owned()),
            Err(cause) => return Err(format!("it is not JSON ({cause})")),
        };
        if !said.is_empty() && !said.keys().any(|key| PARTS.contains(&key.as_str())) {
            return Err(format!("it has none of {}", PARTS.join(", ")));
        }
        let (mut record, mut has_disk) = (input, false);
        record.insert("node".to_owned(), (*names[node]).into());
        for (key, value) in said {
            match key.as_str() {
                // Many languages write this for what is empty or unset.
                "send" | "timers" | "reply" | "disk" if value.is_null() => {}
                "disk" => (has_disk, _) = (true, record.insert(key, value)),
                _ => _ = record.entry(key).or_insert(value),
            }
        }
        let send = record.entry("send").or_insert_with(|| Json::Array(Vec::new()));
        let receivers = receivers(send, names)?;
        let timers = record.entry("timers").or_insert_with(|| Json::Object(Map::new())).as_object();
        if !timers.is_some_and(|timers| timers.values().all(|time| time.is_number() || time.is_null())) {
            return Err("`timers` must be an object, with a number or null for each name".to_owned());
        }
        let replies = record.entry("reply").or_insert_with(|| Json::Array(Vec::new())).as_array();
        if !replies.is_some_and(|replies| replies.iter().all(|reply| reply.get("id").is_some())) {
            return Err("`reply` must be a list of objects with an `id` and a `body`".to_owned());
        }
        Ok(Self { record: Arc::new(record.into()), receivers, has_disk })
    }
}

fn receivers(send: &Json, names: &[Arc<str>]) -> Result<Vec<(usize, u32)>, String> {
    const SHAPE: &str = "`send` must be a list of objects with a `to` and a `msg`";
    let mut counts = vec![0; names.len()];
    let receiver = |message: &Json| {
        let to = message.get("msg").and(message.get("to")).ok_or(SHAPE)?;
        let place = names.iter().position(|name| to.as_str() == Some(name));
        let place = place.ok_or_else(|| format!("it sends to {to}, and the nodes are {names:?}"))?;
        counts[place] += 1;
        Ok((place, counts[place] - 1))
    };
    send.as_array().ok_or(SHAPE)?.iter().map(receiver).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(line: &str) -> Result<Answer, String> {
        let input = json!({"op": "timer", "name": "t"}).as_object().unwrap().clone();
        Answer::read(line.as_bytes(), input, 0, &["a".into(), "b".into()])
    }

    #[test]
    fn what_is_left_out_is_empty_and_the_input_cannot_be_overwritten() {
        let expected = json!({"op": "timer", "name": "t", "node": "a", "send": [], "timers": {}, "reply": []});
        for line in ["{}\r", r#"{"send": null, "timers": null, "reply": null, "disk": null, "op": "x", "node": 1}"#] {
            let answer = read(line).unwrap();
            assert_eq!((&*answer.record, answer.has_disk), (&expected, false), "{line}");
        }
    }

    #[test]
    fn a_line_that_breaks_the_protocol_says_how() {
        for (line, reason) in [
            ("listening", "not JSON"),
            ("[]", "not a JSON object"),
            (r#"{"level": "info"}"#, "none of send"),
            (r#"{"send": {}}"#, "`send` must"),
            (r#"{"send": [{"to": "b"}]}"#, "`send` must"),
            (r#"{"send": [{"to": 2, "msg": 1}]}"#, "sends to 2"),
            (r#"{"timers": {"t": "soon"}}"#, "`timers` must"),
            (r#"{"reply": [1]}"#, "`reply` must"),
        ] {
            let found = read(line).err().unwrap();
            assert!(found.contains(reason), "{line}: {found}");
        }
    }
}
