//! The evaluator of the `tla-checker` crate, with our definitions, and its failures in plain words.

use std::collections::HashMap;
use std::sync::Arc;

use base::text::clip;
use itertools::Itertools;
use tla_checker::ast::{Env, Expr as Code, IntDomain, Value as Native};
use tla_checker::eval::{Definitions, EvalError, eval};
use tla_checker::substitution::substitute_expr;

use super::convert::{from_native, to_native};
use super::program::Program;
use crate::Value;
use crate::engine::interface::NULL;
use crate::syntax::ast::SymbolId;

pub struct Evaluator {
    definitions: Definitions,
    /// The names of the variables, and of the primed variables.
    pub variables: [Vec<Arc<str>>; 2],
    /// The values of the definitions that need no state.
    pub constants: HashMap<SymbolId, Native>,
    names: usize,
}

impl Evaluator {
    pub fn new(program: &Program) -> Result<Self, String> {
        let names = |mark| {
            Vec::from_iter(
                program.variables.iter().map(|id| format!("#{}{mark}", program.spec.symbols[*id].name).into()),
            )
        };
        let model_values = program.cfg.atoms.iter().filter(|atom| matches!(atom, Value::Model(_))).cloned();
        // A string and a model value of one name share their place.
        let name = |atom: &Value| atom.to_string().trim_matches('"').to_owned();
        let ranked = program
            .cfg
            .atoms
            .iter()
            .sorted_by_key(|atom| program.cfg.atoms.iter().position(|it| name(it) == name(atom)))
            .cloned();
        let given = [
            ("ModelValues", to_native(&Value::set(model_values.chain([Value::Model(NULL.into())])))),
            ("Ranks", to_native(&Value::function(ranked.zip((0..).map(Value::Int))))),
            ("Int", Native::IntSet(IntDomain::Int)),
            ("STRING", Native::IntSet(IntDomain::String)),
        ];
        let given = given.map(|(name, value)| (Arc::from(name), Code::Lit(value)));
        let guards = tla_checker::parser::parse(include_str!("guards.tla")).map_err(|cause| cause.to_string())?;
        let complete =
            |(name, (params, body)): (_, (_, Arc<Code>))| (name, (params, Arc::new(substitute_expr(&body, &given))));
        let definitions = guards.definitions.into_iter().map(complete).collect();
        Ok(Self { definitions, variables: ["", "'"].map(names), constants: HashMap::new(), names: 0 })
    }

    /// The evaluator looks a name up among all that are bound at the time, so no two may be alike.
    pub fn fresh_name(&mut self) -> Arc<str> {
        self.names += 1;
        format!("#{}", self.names).into()
    }

    pub fn define(&mut self, name: &Arc<str>, params: Vec<Arc<str>>, body: Code) {
        self.definitions.insert(name.clone(), (params, Arc::new(body)));
    }

    pub fn run(&self, code: &Code, env: &mut Env) -> Result<Native, EvalError> {
        eval(code, env, &self.definitions)
    }
}

pub fn cause_of(error: &EvalError) -> String {
    let shown = |value: &Native| clip(&from_native(value).map_or_else(|cause| cause, |value| value.to_string()), 200);
    match error {
        EvalError::TypeMismatch { got: Native::Record(fields), .. }
            if let (Some(Native::Str(message)), Some(Native::Tuple(values))) =
                (fields.get("fault"), fields.get("shown")) =>
        {
            let values = values.iter().map(shown).chain(std::iter::repeat(String::new()));
            message.split("{}").zip(values).map(|(words, value)| format!("{words}{value}")).collect()
        }
        EvalError::TypeMismatch { expected, got, .. } => format!("{} is not of the type {expected}", shown(got)),
        EvalError::UndefinedVar { name, .. } => format!("{} has no value yet", name.trim_start_matches('#')),
        other => other.short_description(),
    }
}
