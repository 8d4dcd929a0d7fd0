//! The `[detect]` table.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Deserializer, Visitor};
use serde::{Deserialize, Serialize};

use super::renames::Renames;
use crate::trace::Kind;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DetectSettings {
    /// On by default only without a model.
    law_violation: Option<LawSwitch>,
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
    /// How long a write may take to show in reads and lists before a law counts as broken.
    max_write_delay_ms: u64,
    /// The laws send no write that the trace does not show, as `learn` needs.
    #[serde(skip)]
    pub forbids_experiments: bool,
    /// One such as 2^31 may bring the service down, and `learn` needs it to the end.
    #[serde(skip)]
    pub forbids_odd_values: bool,
    /// For each renamed action, its first name, which the ids of its findings keep. `corpus rename` writes it.
    #[serde(skip_serializing_if = "Renames::is_empty")]
    pub renamed: Renames,
}

/// All laws or none, a list of the only ones that are checked, or a table of switches by name.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
enum LawSwitch {
    All(bool),
    Only(Vec<String>),
    ByName(BTreeMap<String, bool>),
}

/// Serde's own for an untagged enum would not say which name is wrong.
impl<'de> Deserialize<'de> for LawSwitch {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Shapes;
        impl<'de> Visitor<'de> for Shapes {
            type Value = LawSwitch;

            fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
                out.write_str("true, false, a list of laws, or a table of them")
            }

            fn visit_bool<E>(self, is_on: bool) -> Result<LawSwitch, E> {
                Ok(LawSwitch::All(is_on))
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<LawSwitch, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(items)).map(LawSwitch::Only)
            }

            fn visit_map<A: de::MapAccess<'de>>(self, table: A) -> Result<LawSwitch, A::Error> {
                BTreeMap::deserialize(MapAccessDeserializer::new(table)).map(LawSwitch::ByName)
            }
        }
        input.deserialize_any(Shapes)
    }
}

impl Default for DetectSettings {
    fn default() -> Self {
        Self {
            law_violation: None,
            max_write_delay_ms: 4_000,
            forbids_experiments: false,
            forbids_odd_values: false,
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
            renamed: Renames::default(),
        }
    }
}

impl DetectSettings {
    pub fn is_on(&self, kind: Kind, has_model: bool) -> bool {
        match kind {
            Kind::LawViolation => !has_model || self.law_violation.is_some(),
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

    pub fn checks(&self, law: &str) -> bool {
        match self.law_violation.as_ref().unwrap_or(&LawSwitch::All(true)) {
            LawSwitch::All(is_on) => *is_on,
            LawSwitch::Only(laws) => laws.iter().any(|name| name == law),
            LawSwitch::ByName(switches) => switches.get(law) != Some(&false),
        }
    }

    pub fn named_laws(&self) -> Vec<&String> {
        match &self.law_violation {
            Some(LawSwitch::Only(laws)) => laws.iter().collect(),
            Some(LawSwitch::ByName(switches)) => switches.keys().collect(),
            _ => Vec::new(),
        }
    }

    /// Turns off what is judged by the graph's shape.
    pub fn leave_shapes_to_a_model(&mut self) {
        (self.dead_end, self.cycle_detected, self.unreachable_state) = (Some(false), Some(false), false);
    }

    pub fn max_write_delay(&self) -> Duration {
        Duration::from_millis(self.max_write_delay_ms.min(600_000))
    }
}
