//! From names and JSON to calls of the spec's operators.

use std::sync::Arc;

use base::error::{Complaint, Error, Result, suggest};
use serde_json::{Map, Value as Json};

use super::interface::{ANY, Call, Operator, Outline};
use crate::syntax::expression_text::Expression;
use crate::{Value, from_json};

impl Outline {
    pub fn action(&self, name: &str) -> Result<&Operator, Complaint> {
        let actions = self.operators.iter().filter(|(_, operator)| operator.is_action).map(|(name, _)| name.as_str());
        match self.operators.get(name) {
            Some(operator) if operator.is_action => Ok(operator),
            Some(_) => Err((
                format!("{name} is not an action"),
                "an action that changes nothing says `UNCHANGED vars`".to_owned(),
            )),
            None => Err((format!("the spec has no action {name}"), suggest(name, actions))),
        }
    }

    /// Checks that an operator, variable or constant has a value in a state, given this many arguments.
    pub fn check_observable(&self, name: &str, arguments: usize) -> Result<(), Complaint> {
        if Expression::is_one(name) {
            let given = self.expression(name)?.params.len();
            return if given == arguments {
                Ok(())
            } else {
                Err((format!("`{name}` takes {given} arguments, not {arguments}"), "name each with LAMBDA".to_owned()))
            };
        }
        let plain = self.variables.iter().chain(&self.constants);
        let params: &[String] = match self.operators.get(name) {
            Some(operator) if operator.is_action => {
                return Err((
                    format!("{name} is an action, and has no value"),
                    "name an operator without primes".to_owned(),
                ));
            }
            Some(operator) => &operator.params,
            None if name == "BOOLEAN" || plain.clone().any(|known| known == name) => &[],
            None => {
                let known = plain.chain(self.operators.keys()).map(String::as_str);
                return Err((format!("the spec has no operator, variable or constant {name}"), suggest(name, known)));
            }
        };
        if params.len() != arguments {
            let fix = if params.is_empty() {
                format!("write {name}")
            } else {
                format!("write {name}({})", params.join(", "))
            };
            return Err((format!("{name} takes {} arguments, not {arguments}", params.len()), fix));
        }
        Ok(())
    }

    pub fn call<'a>(&self, operator: &Arc<str>, args: impl IntoIterator<Item = &'a Json>) -> Result<Call> {
        let args = args.into_iter().map(|arg| from_json(arg, &self.model_values)).collect::<Result<_, _>>();
        Ok(Call {
            operator: operator.clone(),
            args: args.map_err(|cause| Error::input(format!("{operator}: {cause}")))?,
        })
    }

    /// Of an action. A parameter that is not among these is left open.
    pub fn open_call(&self, name: &str, params: &Map<String, Json>) -> Result<Call> {
        let formals = &self.action(name).map_err(Error::complaint)?.params;
        let arg =
            |formal| params.get(formal).map_or(Ok(Value::Model(ANY.into())), |arg| from_json(arg, &self.model_values));
        let args = formals
            .iter()
            .map(arg)
            .collect::<Result<_, _>>()
            .map_err(|cause| Error::input(format!("{name}: {cause}")))?;
        Ok(Call { operator: name.into(), args })
    }

    /// The action that the service takes by itself under this name.
    pub fn spontaneous(&self, name: &str) -> Result<Call, Complaint> {
        let args = self.action(name)?.params.iter().map(|_| Value::Model(ANY.into())).collect();
        Ok(Call { operator: name.into(), args })
    }
}
