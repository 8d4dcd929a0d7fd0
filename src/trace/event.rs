//! What a step did, in the model's terms. This is also the wire form of `/execute`, where keys
//! come capitalised from Go and in lower case from elsewhere.

use std::fmt::{self, Display};
use std::ops::Not;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Deserializer, Serialize};
use tla::{expression_parts, shown_argument};

use super::step::{Args, call_text};
use super::type_aliases::Json;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Event {
    #[serde(alias = "name")]
    pub name: Arc<str>,
    #[serde(alias = "params", deserialize_with = "null_as_default")]
    pub params: Args,
    #[serde(alias = "reset")]
    pub reset: bool,
    /// Without one, the event gives coverage and is not judged.
    #[serde(alias = "outcome", skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    #[serde(alias = "observed", deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    pub observed: Vec<Observation>,
    /// A refusal is fine even where the model allows the action.
    #[serde(alias = "mayrefuse", alias = "mayRefuse", alias = "may_refuse", skip_serializing_if = "Not::not")]
    pub may_refuse: bool,
    /// The observations were made some time after the action, so internal actions may lie between.
    #[serde(alias = "delayed", skip_serializing_if = "Not::not")]
    pub delayed: bool,
    /// The action that answers this one. The observations are of the state after it.
    #[serde(alias = "reply", skip_serializing_if = "Option::is_none")]
    pub reply: Option<Arc<str>>,
    /// What a mapping is to take, in the place of a name and parameters.
    #[serde(skip)]
    pub record: Option<Arc<Json>>,
    /// On an event of its own: the operators that the service takes by itself, from here on.
    #[serde(alias = "internal", skip_serializing_if = "Option::is_none")]
    pub internal: Option<Vec<String>>,
    #[serde(alias = "together", skip_serializing_if = "Option::is_none")]
    pub together: Option<Flight>,
    /// The service was killed and started again. `name` is the action that this is, or empty if nothing may change.
    #[serde(alias = "restart", skip_serializing_if = "Not::not")]
    pub restart: bool,
}

/// When a request was under way, on any one clock. Neighbouring events with one `group` overlapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct Flight {
    #[serde(alias = "group")]
    pub group: u64,
    #[serde(alias = "start", default)]
    pub start: u64,
    #[serde(alias = "end", default = "never")]
    pub end: u64,
}

fn never() -> u64 {
    u64::MAX
}

/// Go writes an empty map or slice as `null`.
fn null_as_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(input: D) -> Result<T, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}

impl Event {
    pub fn reset() -> Self {
        Self { reset: true, ..Self::default() }
    }

    /// A restart is judged after the requests that it cut into, so it belongs to no group.
    pub fn is_with(&self, other: &Self) -> bool {
        let group = |event: &Self| {
            event.together.filter(|_| !event.restart && !event.reset && event.internal.is_none()).map(|it| it.group)
        };
        group(self).is_some() && group(self) == group(other)
    }

    /// Whether it is known to have taken effect before the other one was sent.
    pub fn precedes(&self, other: &Self) -> bool {
        self.outcome != Some(Outcome::Unknown)
            && self.together.zip(other.together).is_some_and(|(own, other)| own.end < other.start)
    }
}

impl Display for Event {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&call_text(if self.restart { "restart" } else { &self.name }, self.params.values()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Ok,
    Refused,
    /// The action may take effect once, now or later, or never.
    Unknown,
}

impl Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(match self {
            Self::Ok => "ok",
            Self::Refused => "refused",
            Self::Unknown => "unknown",
        })
    }
}

/// A claim that an operator or variable has a value.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct Observation {
    #[serde(alias = "operator")]
    pub operator: Arc<str>,
    #[serde(alias = "args", default, skip_serializing_if = "<[Json]>::is_empty")]
    pub args: Arc<[Json]>,
    #[serde(alias = "value", default)]
    pub value: Json,
    /// Of the state before the step, not after it.
    #[serde(alias = "before", default, skip_serializing_if = "Not::not")]
    pub before: bool,
    /// Why the response held no value. Such an observation agrees with no state.
    #[serde(alias = "missing", default, skip_serializing_if = "Option::is_none")]
    pub missing: Option<String>,
}

impl Display for Observation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match expression_parts(&self.operator) {
            (params, body) if !params.is_empty() => {
                let args =
                    params.iter().zip(&*self.args).map(|(param, arg)| format!("{param} = {}", shown_argument(arg)));
                write!(out, "{body} (with {})", args.format(", "))
            }
            _ => out.write_str(&call_text(&self.operator, self.args.iter())),
        }
    }
}
