//! The steps of a distributed protocol: each is one input to one node.

use base::text::clip;
use serde::{Deserialize, Serialize};

use super::step::Step;
use super::type_aliases::Json;

pub const START: &str = "start";
pub const CRASH: &str = "crash";
pub const TIMER: &str = "timer";
pub const REQUEST: &str = "request";
pub const DELIVER: &str = "deliver";

/// The keys of a record that come from the input.
const INPUT_KEYS: [&str; 8] = ["op", "node", "nodes", "from", "msg", "name", "id", "body"];
const LONGEST_SHOWN: usize = 4_000;

impl Step {
    /// Whether nodes have taken it.
    pub(crate) fn is_scheduled(&self) -> bool {
        self.id.is_some()
    }

    pub(crate) fn text_argument(&self, name: &str) -> Option<&str> {
        self.args.get(name)?.as_str()
    }

    /// The node that gets the input.
    pub(crate) fn node(&self) -> Option<&str> {
        self.text_argument("node").or_else(|| self.text_argument("to"))
    }
}

/// A step as a sequence diagram shows it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeEvent {
    pub node: String,
    /// For a delivery: the sender, and the number of the step at which it sent.
    pub from: Option<(String, u32)>,
    /// The message, the timer, the request or the crash.
    pub input: String,
    /// Empty if the node gave none.
    pub answer: String,
}

impl NodeEvent {
    /// `record` is the input and the answer in one object.
    pub fn of(step: &Step, record: &Json) -> Self {
        let input = match step.action() {
            DELIVER => record["msg"].to_string(),
            TIMER => format!("timer {}", record["name"].as_str().unwrap_or_default()),
            REQUEST => format!("request {}: {}", record["id"], record["body"]),
            CRASH => "crash and restart".to_owned(),
            other => other.to_owned(),
        };
        let is_said = |(key, value): &(&String, &Json)| {
            let is_empty =
                value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(|it| it.is_empty());
            !INPUT_KEYS.contains(&key.as_str()) && !is_empty
        };
        let answer = record.as_object().filter(|fields| fields.contains_key("send")).map(|fields| {
            Json::from_iter(fields.iter().filter(is_said).map(|(key, value)| (key.clone(), value.clone()))).to_string()
        });
        Self {
            node: step.node().unwrap_or_default().to_owned(),
            from: step.text_argument("from").map(str::to_owned).zip(step.sent_by),
            input: clip(&input, LONGEST_SHOWN),
            answer: clip(&answer.unwrap_or_default(), LONGEST_SHOWN),
        }
    }
}
