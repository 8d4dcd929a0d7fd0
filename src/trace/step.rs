//! What the fuzzer chooses.

use std::fmt::{self, Display};
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tla::shown_argument;

use super::Referent;
use super::request_data::Input;
use super::type_aliases::Json;

/// Symbolic arguments, by the name of the formal parameter.
pub type Args = Arc<serde_json::Map<String, Json>>;

/// The steps from one reset.
pub type Trace = Vec<Step>;

/// One action with its symbolic arguments and generated data. It holds no server-made id.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub(crate) action: Arc<str>,
    #[serde(default, skip_serializing_if = "serde_json::Map::is_empty")]
    pub(crate) args: Args,
    /// What each `fake(…)` gave, in order. Running a step fills in what is missing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) data: Vec<Json>,
    /// Set in a step of an OpenAPI operation. The arguments say where real ids go.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) input: Option<Arc<Input>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) together: Option<Together>,
    /// The laws are checked at this step, with reads before and after it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) check: bool,
    /// The laws that then made an experiment, and make it again in a replay.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) experiments: Vec<String>,
    /// In a schedule: the number by which later steps name this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) id: Option<u32>,
    /// In a delivery: the step that sent the message. One with no `id` of its own counts the steps that were taken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) sent_by: Option<u32>,
    /// How many messages that step had sent to the same node before this one.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) nth: u32,
    /// In a cluster: the member that a call is sent to. By default the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) member: Option<Arc<str>>,
    /// In a cluster: the next step waits neither for this call's answer, nor for the members to get over this fault.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) no_wait: bool,
}

fn is_zero(number: &u32) -> bool {
    *number == 0
}

/// Neighbouring steps with one `group` are released at once, each after its own delay.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Together {
    pub group: u32,
    #[serde(default)]
    pub delay_us: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepKind {
    /// Asks the target to do something.
    Call,
    /// Does something to the target.
    Inject(Fault),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Kills the target and starts it again on the same data. In a group, the kill falls among the calls.
    /// In a cluster, it starts a member that has been killed.
    Restart,
    /// Cuts every link of one member.
    Isolate,
    /// Cuts the links between some members and the rest.
    Split,
    /// Cuts one direction of one link.
    Cut,
    Pause,
    Resume,
    Kill,
    /// Ends every fault of a cluster.
    Heal,
}

/// What a trace file has for the action of each. No TLA+ operator can have such a name.
const FAULTS: [(Fault, &str); 8] = [
    (Fault::Restart, "@restart"),
    (Fault::Isolate, "@isolate"),
    (Fault::Split, "@split"),
    (Fault::Cut, "@cut"),
    (Fault::Pause, "@pause"),
    (Fault::Resume, "@resume"),
    (Fault::Kill, "@kill"),
    (Fault::Heal, "@heal"),
];

/// The argument that names the actor of an operation's step.
pub const ACTOR: &str = "@actor";

impl Step {
    pub(crate) fn new(action: Arc<str>, args: Args) -> Self {
        Self { action, args, ..Self::default() }
    }

    /// The action's name in the config, the operation's id, or a fault such as `@restart`.
    pub fn action(&self) -> &str {
        &self.action
    }

    pub(crate) fn inject(fault: Fault) -> Self {
        Self::new(FAULTS[fault as usize].1.into(), Args::default())
    }

    pub(crate) fn kind(&self) -> StepKind {
        let faults = if self.action.starts_with('@') { &FAULTS[..] } else { &[] };
        faults.iter().find(|(_, name)| *self.action == **name).map_or(StepKind::Call, |(it, _)| StepKind::Inject(*it))
    }

    pub(crate) fn is_fault(&self) -> bool {
        self.kind() != StepKind::Call
    }

    pub(crate) fn with_argument(mut self, name: &str, value: &str) -> Self {
        Arc::make_mut(&mut self.args).insert(name.to_owned(), value.into());
        self
    }

    /// Who sends a step of an operation.
    pub(crate) fn actor(&self) -> Option<&str> {
        self.args.get(ACTOR)?.as_str()
    }

    /// Its names for entities, with that of the one that it makes.
    pub(crate) fn entities(&self) -> impl Iterator<Item = &str> {
        let is_entity = |arg: &str| !arg.starts_with('@') || arg == NEW || arg == VIA;
        self.args
            .iter()
            .filter(move |(arg, _)| is_entity(arg))
            .filter_map(|(_, name)| Referent::of(name.as_str()?).entity())
    }

    /// Whether its data breaks the document on purpose.
    pub(crate) fn is_invalid(&self) -> bool {
        self.input.as_ref().is_some_and(|input| input.invalid.is_some())
    }

    pub(crate) fn unchecked(&self) -> Self {
        Self { check: false, experiments: Vec::new(), ..self.clone() }
    }

    /// The same step, as one whose refusal is no fault.
    pub(crate) fn into_odd(mut self) -> Self {
        self.input.iter_mut().for_each(|input| Arc::make_mut(input).odd = true);
        self
    }

    pub(crate) fn is_odd(&self) -> bool {
        self.input.as_ref().is_some_and(|input| input.odd)
    }

    /// Whether it is a fault, is sent together with others, or chooses among a cluster's members.
    pub(crate) fn disturbs(&self) -> bool {
        self.is_fault() || self.together.is_some() || self.member.is_some() || self.no_wait
    }

    pub(crate) fn is_with(&self, other: &Self) -> bool {
        self.together.zip(other.together).is_some_and(|(own, other)| own.group == other.group)
    }

    /// Everything that the fuzzer chose to send.
    pub(crate) fn values(&self) -> impl Iterator<Item = &Json> {
        self.args.values().chain(&self.data).chain(self.input.iter().flat_map(|input| input.values()))
    }
}

impl Display for Step {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.is_fault() {
            let members = Vec::from_iter(self.members().into_iter().map(Json::from));
            out.write_str(&call_text(&self.action[1..], &members))?;
        } else {
            out.write_str(&call_text(&self.action, self.args.values()))?;
        }
        self.member.iter().try_for_each(|member| write!(out, " at {member}"))?;
        out.write_str(if self.no_wait { ", no wait" } else { "" })?;
        self.input.iter().flat_map(|input| &input.method).try_for_each(|method| write!(out, " [as {method}]"))?;
        self.input.iter().flat_map(|input| &input.invalid).try_for_each(|how| write!(out, " [invalid: {how}]"))
    }
}

/// With sets and functions as TLA+ writes them, and strings bare.
pub fn call_text<'a>(name: &str, args: impl IntoIterator<Item = &'a Json>) -> String {
    let args = args.into_iter().map(shown_argument).join(", ");
    if args.is_empty() { name.to_owned() } else { format!("{name}({args})") }
}

/// The argument that names what a step makes.
pub const NEW: &str = "@new";

/// The argument that names a wrong parent for the path to go through.
pub const VIA: &str = "@via";
