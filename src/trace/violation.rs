//! A disagreement between the API and the model.

use serde::{Deserialize, Serialize};
use tla::Reason;

use super::cluster::Blame;
use super::event::Event;
use super::finding_kind::Kind;
use super::step::Step;
use super::type_aliases::Json;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Violation {
    pub kind: Kind,
    pub message: String,
    /// The operator that was observed, or the invariant or property.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operator: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected: Option<String>,
    /// The same as a response would have it, where the model allows just one value.
    #[serde(skip)]
    pub expected_json: Option<Json>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed: Option<Json>,
    /// Why the model forbids the step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// Set in a cluster's history.
    #[serde(skip)]
    pub blame: Option<Blame>,
}

impl Violation {
    pub fn new(kind: Kind, message: String) -> Self {
        Self {
            kind,
            message,
            operator: None,
            expected: None,
            expected_json: None,
            observed: None,
            reason: None,
            blame: None,
        }
    }

    /// For a node's step. What tells a forbidden one from others is its label, and the conjunct that is false.
    pub fn of_step(self, step: &Step, event: &Event) -> Self {
        if self.kind != Kind::AcceptedButForbidden {
            return self;
        }
        let conjunct = self.reason.as_ref().map_or("", |reason| &reason.conjunct);
        let message = format!("the model forbids what {} did on {step}", step.node().unwrap_or_default());
        Self { operator: Some(format!("{} {conjunct}", event.name)), message, ..self }
    }
}
