//! What every engine offers, and what it tells of a spec.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};
use std::path::PathBuf;
use std::sync::Arc;

use base::error::{Complaint, Error, Result, suggest};
use base::text::clip;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::syntax::expression_text::Expression;
use crate::{Reason, State, Value};

/// A spec that fails to evaluate is an input error that names the call and leaves the engine
/// usable. An engine that died is an unusable error, and the caller opens a new one.
/// States are passed by value and need not be reachable.
pub trait Engine: Send {
    fn outline(&self) -> &Outline;

    /// Whether a successor shares what did not change with the state before it.
    fn shares_values(&self) -> bool {
        false
    }

    /// Every initial state, whether or not it meets the constraints.
    fn initial(&mut self) -> Result<Vec<State>>;

    /// For each call in turn, the successors of `state`, whether or not they meet the constraints.
    fn successors(&mut self, state: &State, calls: &[Call]) -> Result<Vec<Vec<State>>>;

    /// For each state in turn, the value of each call: an operator, a variable or a constant.
    fn evaluate(&mut self, states: &[State], calls: &[Call]) -> Result<Vec<Vec<Value>>>;

    /// For each state in turn, the properties and action constraints that the step from `before` to it breaks, or else
    /// the properties that it breaks as an initial state.
    fn broken_properties(&mut self, before: Option<&State>, states: &[State]) -> Result<Vec<Vec<String>>>;

    /// `None` if the call is enabled, or has nothing to range over.
    fn why_disabled(&mut self, state: &State, call: &Call) -> Result<Option<Reason>>;
}

/// The model value that stands for an argument which is left open. No cfg can name it.
pub const ANY: &str = "_";
/// The model value that JSON's `null` becomes in a record of a log.
pub const NULL: &str = "null";

/// An operator with its arguments. An expression may stand for the operator, as `expression_text` says.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub operator: Arc<str>,
    pub args: Arc<[Value]>,
}

impl Call {
    pub fn plain(operator: &str) -> Self {
        Self { operator: operator.into(), args: Arc::default() }
    }

    pub fn is_open(&self) -> bool {
        self.args.iter().any(is_any)
    }

    pub fn given_args(&self) -> impl Iterator<Item = &Value> {
        self.args.iter().filter(|arg| !is_any(arg))
    }

    /// The calls that an open one stands for, given lists of arguments. Those that agree with it count, or else all do.
    pub fn completions(&self, lists: &[Vec<Value>]) -> Vec<Self> {
        let agrees = |list: &&Vec<Value>| self.args.iter().zip(*list).all(|(own, given)| is_any(own) || own == given);
        let has_agreeing = lists.iter().any(|list| agrees(&list));
        let fill = |list: &Vec<Value>| {
            self.args.iter().zip(list).map(|(own, given)| if is_any(own) { given } else { own }.clone()).collect()
        };
        let args = lists.iter().filter(|list| !has_agreeing || agrees(list)).map(fill).sorted().dedup();
        args.map(|args| Self { operator: self.operator.clone(), args }).collect()
    }
}

fn is_any(arg: &Value) -> bool {
    matches!(arg, Value::Model(name) if **name == *ANY)
}

impl Display for Call {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let args: Vec<_> = self.args.iter().map(Value::to_string).collect();
        if args.is_empty() {
            out.write_str(&self.operator)
        } else {
            write!(out, "{}({})", self.operator, args.join(", "))
        }
    }
}

/// The names in a spec and its cfg.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outline {
    /// `tlc` or `embedded`.
    pub engine: String,
    /// Sorted. A `State` holds its values in this order.
    pub variables: Vec<String>,
    pub constants: BTreeSet<String>,
    pub model_values: BTreeSet<String>,
    /// The names that the spec writes as fields of records.
    #[serde(default)]
    pub record_fields: BTreeSet<String>,
    /// The spec's own operators and those of the user's modules that it extends or instantiates.
    pub operators: BTreeMap<String, Operator>,
    /// The next-state relation, if it is an operator with a name.
    pub next: Option<String>,
    /// These three name operators for `Engine::evaluate`.
    pub invariants: Vec<String>,
    pub constraints: Vec<String>,
    pub view: Option<String>,
    /// Those with a part that speaks of safety.
    #[serde(default)]
    pub properties: Vec<String>,
    #[serde(default)]
    pub action_constraints: Vec<String>,
    /// What the cfg asks for and tlafuzz does not check, such as `PROPERTY Liveness`.
    pub unchecked: Vec<String>,
    /// The spec, its cfg and the user's modules that it needs.
    pub files: Vec<PathBuf>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Operator {
    pub params: Vec<String>,
    /// Whether it speaks of the next state.
    pub is_action: bool,
    pub file: PathBuf,
    pub line: usize,
}

impl Outline {
    /// Whether some states or steps lie outside the model's bounds.
    pub fn has_bounds(&self) -> bool {
        !self.constraints.is_empty() || !self.action_constraints.is_empty()
    }
}

/// The errors that both engines give in the same words.
impl Outline {
    /// Takes each property with whether it has a part that speaks of safety, and one that does not.
    pub(super) fn completed(mut self, properties: Vec<(String, bool, bool)>) -> Self {
        // One that is a symbol, such as `++`, cannot be called by name.
        self.operators.retain(|name, _| !Expression::is_one(name) && !name.ends_with('!'));
        for (name, is_safety, is_more) in properties {
            self.unchecked.extend(is_more.then(|| {
                if is_safety { format!("the liveness part of PROPERTY {name}") } else { format!("PROPERTY {name}") }
            }));
            self.properties.extend(is_safety.then_some(name));
        }
        self
    }

    /// Reads an expression that stands for an operator, and checks its names.
    pub fn expression(&self, text: &str) -> Result<Expression, Complaint> {
        let expression = Expression::read(text)
            .map_err(|cause| (cause, "write an operator's name, or an expression about one state".to_owned()))?;
        let known = || self.variables.iter().chain(&self.constants).chain(self.operators.keys()).map(String::as_str);
        match expression.free.iter().find(|name| !known().contains(&name.as_str())) {
            Some(name) => {
                Err((format!("the spec has no operator, variable or constant {name}"), suggest(name, known())))
            }
            None => Ok(expression),
        }
    }

    /// `arity` is given for an expression.
    pub(super) fn check_call(&self, call: &Call, arity: Option<usize>) -> Result<()> {
        let name = &*call.operator;
        let values = || self.variables.iter().chain(&self.constants);
        let arity = match self.operators.get(name) {
            _ if let Some(arity) = arity => arity,
            Some(operator) => operator.params.len(),
            None if values().any(|known| known == name) => 0,
            None => {
                let known = self.operators.keys().chain(values()).map(String::as_str);
                return Err(Error::input(format!("the spec has no `{name}`")).fix(suggest(name, known)));
            }
        };
        if arity != call.args.len() {
            return Err(self.failure(call, &format!("it takes {arity} arguments, not {}", call.args.len())));
        }
        Ok(())
    }

    pub(super) fn check_state(&self, state: &State) -> Result<()> {
        if state.len() == self.variables.len() {
            return Ok(());
        }
        let variables = self.variables.join(", ");
        Err(Error::input(format!("a state holds {} values, but the variables are {variables}", state.len())))
    }

    pub(super) fn failure(&self, call: &Call, cause: &str) -> Error {
        let place = match self.operators.get(&*call.operator) {
            Some(operator) => format!("{}:{}", operator.file.display(), operator.line),
            None => self.files.first().map(|spec| spec.display().to_string()).unwrap_or_default(),
        };
        Error::input(format!("{place}: cannot evaluate {}: {}", clip(&call.to_string(), 200), clip(cause, 1000)))
            .fix("fix the definition, or guard it against this state and these arguments")
    }
}
