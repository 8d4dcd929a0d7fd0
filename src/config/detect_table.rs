//! The `[detect]` table.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::trace::Kind;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DetectSettings {
    error_response: bool,
    schema_mismatch: bool,
    authentication_failure: bool,
    validation_error: bool,
    inconsistent_state: bool,
    slow_transition: bool,
    unreachable_state: bool,
    /// A model already says which ends and cycles are meant, so with one these two are off unless asked for.
    dead_end: Option<bool>,
    /// On by default only without a model.
    cycle_detected: Option<bool>,
    /// A response that takes longer is slow.
    pub slow_transition_threshold_ms: u64,
    /// The most steps in a reported cycle.
    pub max_reportable_cycle_length: usize,
}

impl Default for DetectSettings {
    fn default() -> Self {
        Self {
            error_response: true,
            schema_mismatch: true,
            authentication_failure: true,
            validation_error: true,
            inconsistent_state: true,
            slow_transition: true,
            unreachable_state: true,
            dead_end: None,
            cycle_detected: None,
            slow_transition_threshold_ms: 5_000,
            max_reportable_cycle_length: 5,
        }
    }
}

impl DetectSettings {
    pub fn is_on(&self, kind: Kind, has_model: bool) -> bool {
        match kind {
            Kind::ErrorResponse => self.error_response,
            Kind::SchemaMismatch => self.schema_mismatch,
            Kind::AuthenticationFailure => self.authentication_failure,
            Kind::ValidationError => self.validation_error,
            Kind::InconsistentState => self.inconsistent_state,
            Kind::SlowTransition => self.slow_transition,
            Kind::UnreachableState => self.unreachable_state,
            Kind::DeadEnd => self.dead_end.unwrap_or(!has_model),
            Kind::CycleDetected => self.cycle_detected.unwrap_or(!has_model),
            _ => true,
        }
    }
}
