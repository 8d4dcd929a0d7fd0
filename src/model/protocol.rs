//! The TLC server's messages.

use std::collections::BTreeSet;
use std::sync::Arc;

use base::error::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tla::{Call, Engine, State, Value, from_json, to_exact_json};

use crate::trace::{Json, Violation};

/// With it, a request to `/execute` asks for a verdict on the records of a mapping.
pub const JUDGE_HEADER: &str = "tlafuzz-judge";

/// The reply to `/execute`. ModelFuzz's server gives only the first two fields.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Execution {
    #[serde(alias = "States")]
    pub states: Option<Vec<String>>,
    #[serde(alias = "Keys")]
    pub keys: Option<Vec<i64>>,
    #[serde(default)]
    pub violation: Option<PlacedViolation>,
    /// The indices of the events without an outcome that were unknown or disabled.
    #[serde(default)]
    pub passed_over: Vec<usize>,
    /// The index of the event that left the constraints.
    #[serde(default)]
    pub out_of_bounds: Option<usize>,
    #[serde(default)]
    pub inconclusive: Option<String>,
    /// A record that the mapping forbids would have been a violation.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub judged: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PlacedViolation {
    pub event: usize,
    #[serde(flatten)]
    pub violation: Violation,
}

/// A question for `/query`: look-ahead, from any state.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "ask", deny_unknown_fields)]
pub enum Query {
    Initial,
    Successors { state: Vec<Json>, calls: Vec<WireCall> },
    Evaluate { states: Vec<Vec<Json>>, calls: Vec<WireCall> },
    Properties { before: Option<Vec<Json>>, states: Vec<Vec<Json>> },
    Why { state: Vec<Json>, calls: Vec<WireCall> },
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WireCall {
    operator: Arc<str>,
    #[serde(default)]
    args: Vec<Json>,
}

pub fn wire_values(values: &[Value]) -> Vec<Json> {
    values.iter().map(to_exact_json).collect()
}

pub fn wire_calls(calls: &[Call]) -> Vec<WireCall> {
    calls.iter().map(|call| WireCall { operator: call.operator.clone(), args: wire_values(&call.args) }).collect()
}

pub fn read_values(values: &[Json]) -> Result<Vec<Value>> {
    values.iter().map(|value| from_json(value, &BTreeSet::new()).map_err(Error::input)).collect()
}

impl Query {
    pub fn answer(&self, engine: &mut dyn Engine) -> Result<Json> {
        let variables = engine.outline().variables.len();
        let state = |values: &Vec<Json>| match values.len() == variables {
            true => read_values(values),
            false => Err(Error::input(format!("a state has {variables} values, one for each variable"))),
        };
        let read_calls = |calls: &[WireCall]| -> Result<Vec<Call>> {
            calls
                .iter()
                .map(|call| Ok(Call { operator: call.operator.clone(), args: read_values(&call.args)?.into() }))
                .collect()
        };
        let list = |lists: &Vec<State>| lists.iter().map(|values| Json::Array(wire_values(values))).collect::<Json>();
        Ok(match self {
            Self::Properties { before, states } => {
                let states = states.iter().map(state).collect::<Result<Vec<_>>>()?;
                json!(engine.broken_properties(before.as_ref().map(state).transpose()?.as_ref(), &states)?)
            }
            Self::Why { state: from, calls } => {
                let from = state(from)?;
                json!(
                    read_calls(calls)?
                        .iter()
                        .map(|call| engine.why_disabled(&from, call))
                        .collect::<Result<Vec<_>>>()?
                )
            }
            Self::Initial => list(&engine.initial()?),
            Self::Successors { state: from, calls } => {
                engine.successors(&state(from)?, &read_calls(calls)?)?.iter().map(list).collect()
            }
            Self::Evaluate { states, calls } => {
                list(&engine.evaluate(&states.iter().map(state).collect::<Result<Vec<_>>>()?, &read_calls(calls)?)?)
            }
        })
    }
}
