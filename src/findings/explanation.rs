//! The story of a failing trace, for people.

use serde::{Deserialize, Serialize};

use crate::trace::{Exhibit, NodeEvent, Outcome, Transcript};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Account {
    pub steps: Vec<AccountStep>,
    /// Their names, where the target is the nodes of a protocol.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<String>,
    /// Their names, where the target is a cluster.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<String>,
    /// The place of the failing step, if its answer came after later steps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub late_step: Option<usize>,
    /// The model's state before the failing step.
    pub state: String,
    /// How many other states also explained the responses then.
    pub other_states: usize,
    pub expected: String,
    pub observed: String,
    /// Why the model forbids the last step, line by line.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub because: Vec<String>,
    /// Where the last step's operator is defined.
    pub spec_file: Option<String>,
    pub spec_line: usize,
    /// Its definition.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub spec_text: String,
    /// What the started target wrote around the time.
    pub log: String,
    /// The log is only what it wrote during the failing step, and not its last lines.
    pub is_log_of_step: bool,
    /// For steps that were sent together: why each order of them fails.
    pub orders: Vec<Order>,
    /// For a law: the two responses that contradict each other.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exhibits: Vec<Exhibit>,
    /// The finding as a Python program.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub script: Option<String>,
}

impl Account {
    pub fn failing_step(&self) -> usize {
        self.late_step.unwrap_or(self.steps.len().saturating_sub(1))
    }

    pub fn steps_text(&self) -> String {
        Vec::from_iter(self.steps.iter().map(|step| step.step.as_str())).join(", ")
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AccountStep {
    pub step: String,
    pub outcome: Outcome,
    pub exchanges: Vec<Transcript>,
    /// What the step changed in the model's state.
    pub changes: Vec<String>,
    /// The signature of the state after it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leads_to: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overlap: Option<Overlap>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at_node: Option<NodeEvent>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub in_history: Option<InHistory>,
}

/// A step's place in a cluster's history. The times count from the start of the trace.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InHistory {
    /// A fault has no client and no member.
    pub client: Option<usize>,
    pub member: Option<String>,
    pub start_ms: f64,
    /// `None` for a request that got no answer.
    pub end_ms: Option<f64>,
    /// For each member, how the faults in force affect it. Empty if they do not.
    pub faults: Vec<String>,
}

/// Neighbouring steps with one `group` were sent together. The times count from their release.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Overlap {
    pub group: usize,
    pub start_ms: f64,
    pub end_ms: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Order {
    /// Places among the account's steps, up to the one that fails.
    pub steps: Vec<usize>,
    pub reason: String,
}
