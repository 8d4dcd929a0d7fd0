//! The kinds of finding, and how much each matters.

use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    AcceptedButForbidden,
    RefusedButAllowed,
    ObservationMismatch,
    InvariantViolation,
    PropertyViolation,
    NotLinearizable,
    LawViolation,
    BehaviourChange,
    ErrorResponse,
    UnexpectedResponse,
    Timeout,
    Crash,
    SchemaMismatch,
    AuthenticationFailure,
    ValidationError,
    InconsistentState,
    SlowTransition,
    DeadEnd,
    UnreachableState,
    CycleDetected,
}

impl Kind {
    pub fn severity(self) -> Severity {
        match self {
            Self::SchemaMismatch | Self::AuthenticationFailure | Self::InconsistentState | Self::UnreachableState => {
                Severity::High
            }
            Self::ValidationError | Self::DeadEnd => Severity::Medium,
            Self::SlowTransition | Self::CycleDetected => Severity::Low,
            _ => Severity::Critical,
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::AcceptedButForbidden => "The API accepted a step that the model forbids.",
            Self::RefusedButAllowed => "The API refused a step that the model allows.",
            Self::ObservationMismatch => "A value in a response differs from the model's.",
            Self::InvariantViolation => "The API reached a state in which an invariant of the spec is false.",
            Self::PropertyViolation => "The API took a step that a property of the spec rules out.",
            Self::NotLinearizable => "No order of the requests that overlapped explains their responses.",
            Self::LawViolation => "Two responses violate a law that nearly any API obeys.",
            Self::BehaviourChange => "The new version responds to the same steps differently from the old one.",
            Self::ErrorResponse => "A request got a server error, or a refusal that the document does not list.",
            Self::UnexpectedResponse => "A response is neither a success nor a refusal, or is incomplete.",
            Self::Timeout => "A request got no complete response in time.",
            Self::Crash => "The service's process ended during a trace.",
            Self::SchemaMismatch => "A response does not fit the document's schema.",
            Self::AuthenticationFailure => "A secured operation needs no credentials, or rejects valid ones.",
            Self::ValidationError => "Data that violates the document was accepted, or all valid data was rejected.",
            Self::InconsistentState => "The same steps from a reset gave different results.",
            Self::SlowTransition => "A response took longer than the threshold.",
            Self::DeadEnd => "No write succeeds in a state that the API can reach.",
            Self::UnreachableState => "A state was seen that no known steps lead to.",
            Self::CycleDetected => "Some writes lead back to the state in which they began.",
        }
    }

    /// How often a trace has to be run to show it at all.
    pub fn least_runs(self) -> u32 {
        if self == Self::InconsistentState { 4 } else { 1 }
    }

    /// Whether it lies in the shape of the graph, and in no one trace.
    pub fn is_structural(self) -> bool {
        matches!(self, Self::DeadEnd | Self::UnreachableState | Self::CycleDetected)
    }

    /// Whether the model took the step too, and the spec says that it must not have.
    pub fn is_in_design(self) -> bool {
        matches!(self, Self::InvariantViolation | Self::PropertyViolation)
    }

    /// Whether the API and the model disagree, as against the API failing by itself.
    pub fn is_conformance(self) -> bool {
        matches!(
            self,
            Self::AcceptedButForbidden
                | Self::RefusedButAllowed
                | Self::ObservationMismatch
                | Self::InvariantViolation
                | Self::PropertyViolation
                | Self::NotLinearizable
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Info,
    Low,
    Medium,
    High,
    Critical,
}

impl Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

impl Display for Severity {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}
