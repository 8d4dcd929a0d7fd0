//! A disagreement between the API and the model.

use serde::{Deserialize, Serialize};
use tla::Reason;

use super::finding_kind::Kind;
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed: Option<Json>,
    /// Why the model forbids the step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
}

impl Violation {
    pub fn new(kind: Kind, message: String) -> Self {
        Self { kind, message, operator: None, expected: None, observed: None, reason: None }
    }
}
