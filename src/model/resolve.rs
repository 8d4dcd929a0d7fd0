//! From the names and JSON in an event to calls of the spec's operators.

use std::sync::Arc;

use super::engine::interface::{Call, Operator, Outline};
use super::state_space::{CallId, Space};
use crate::error::{Error, Result, suggest};
use crate::trace::{Event, Json, Observation, add_field_names, from_json};

/// An error without a place: what is wrong, and the mend.
pub type Complaint = (String, String);

fn placeless((message, mend): Complaint) -> Error {
    Error::input(message).mend(mend)
}

impl Outline {
    fn usable<'a>(&self, name: &str, operator: &'a Operator) -> Result<&'a Operator, Complaint> {
        match &operator.unsupported {
            Some(reason) => Err((format!("{name}: {reason}"), "use --engine tlc".to_owned())),
            None => Ok(operator),
        }
    }

    pub fn action(&self, name: &str) -> Result<&Operator, Complaint> {
        let actions = self.operators.iter().filter(|(_, operator)| operator.is_action).map(|(name, _)| name.as_str());
        match self.operators.get(name).map(|operator| self.usable(name, operator)).transpose()? {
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
        let plain = self.variables.iter().chain(&self.constants);
        let params: &[String] =
            match self.operators.get(name).map(|operator| self.usable(name, operator)).transpose()? {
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
                    return Err((
                        format!("the spec has no operator, variable or constant {name}"),
                        suggest(name, known),
                    ));
                }
            };
        if params.len() != arguments {
            let mend = if params.is_empty() {
                format!("write {name}")
            } else {
                format!("write {name}({})", params.join(", "))
            };
            return Err((format!("{name} takes {} arguments, not {arguments}", params.len()), mend));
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

    /// The action that the service takes by itself under this name.
    pub fn spontaneous(&self, name: &str) -> Result<Call, Complaint> {
        match self.action(name)?.params.as_slice() {
            [] => Ok(Call::plain(name)),
            _ => Err((
                format!("{name} has parameters"),
                "define an operator that chooses them with \\E, and name that".to_owned(),
            )),
        }
    }
}

impl Space {
    pub fn resolve_action(&mut self, event: &Event) -> Result<CallId> {
        let key = (event.name.clone(), event.params.clone());
        if let Some(id) = self.resolved.actions.get(&key) {
            return Ok(*id);
        }
        let formals = &self.outline.action(&event.name).map_err(placeless)?.params;
        let args: Vec<_> = formals.iter().filter_map(|name| event.params.get(name)).collect();
        if args.len() != formals.len() || args.len() != event.params.len() {
            let given: Vec<_> = event.params.keys().map(String::as_str).collect();
            let message =
                format!("{} takes the parameters ({}), not ({})", event.name, formals.join(", "), given.join(", "));
            return Err(Error::input(message));
        }
        let id = self.call_id(&self.outline.call(&event.name, args)?);
        self.resolved.actions.insert(key, id);
        event.params.values().for_each(|arg| add_field_names(arg, &mut self.record_fields));
        Ok(id)
    }

    pub fn resolve_observation(&mut self, observation: &Observation) -> Result<CallId> {
        let key = (observation.operator.clone(), observation.args.clone());
        if let Some(id) = self.resolved.observations.get(&key) {
            return Ok(*id);
        }
        self.outline.check_observable(&observation.operator, observation.args.len()).map_err(placeless)?;
        let id = self.call_id(&self.outline.call(&observation.operator, observation.args.iter())?);
        self.resolved.observations.insert(key, id);
        Ok(id)
    }

    pub fn resolve_internal(&self, names: &[String]) -> Result<Arc<[Call]>> {
        names.iter().map(|name| self.outline.spontaneous(name).map_err(placeless)).collect()
    }
}
