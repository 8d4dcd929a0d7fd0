//! From the names and JSON in an event to calls of the spec's operators.

use super::engine::interface::ANY;
use super::mapping::Mapping;
use super::syntax::expression_text::Expression;
use crate::error::Complaint;
use crate::trace::Value;
use serde_json::Map;
use std::sync::Arc;

use super::engine::interface::{Call, Operator, Outline};
use super::state_space::{CallId, Space};
use crate::error::{Error, Result, suggest};
use crate::trace::{Event, Json, Observation, add_field_names, from_json};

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

impl Space {
    pub fn resolve_action(&mut self, event: &Event) -> Result<CallId> {
        if let Some((mapping, record)) = self.mapping.as_ref().zip(event.record.as_ref()) {
            return Ok(self.call_id(&Mapping::call(&mapping.step, record, &self.outline)));
        }
        let key = (event.name.clone(), event.params.clone());
        if let Some(id) = self.resolved.actions.get(&key) {
            return Ok(*id);
        }
        let formals = &self.outline.action(&event.name).map_err(Error::complaint)?.params;
        if event.params.keys().any(|name| !formals.contains(name)) {
            let given: Vec<_> = event.params.keys().map(String::as_str).collect();
            let message =
                format!("{} takes the parameters ({}), not ({})", event.name, formals.join(", "), given.join(", "));
            return Err(Error::input(message));
        }
        let id = self.call_id(&self.outline.open_call(&event.name, &event.params)?);
        self.resolved.actions.insert(key, id);
        event.params.values().for_each(|arg| add_field_names(arg, &mut self.record_fields));
        Ok(id)
    }

    /// The mapping's internal action, with the event's record.
    pub fn resolve_preparation(&self, event: &Event) -> Option<Call> {
        Some(Mapping::call(self.mapping.as_ref()?.internal.as_ref()?, event.record.as_ref()?, &self.outline))
    }

    /// The event of the action that answers this one, with the parameters that both have.
    pub fn reply_to(&self, event: &Event) -> Option<Event> {
        let name = event.reply.clone()?;
        let is_shared =
            |param: &String| self.outline.operators.get(&*name).is_some_and(|reply| reply.params.contains(param));
        let params = Arc::new(
            event
                .params
                .iter()
                .filter(|(param, _)| is_shared(param))
                .map(|(param, arg)| (param.clone(), arg.clone()))
                .collect(),
        );
        let observed = event.observed.iter().filter(|it| !it.before).cloned().collect();
        Some(Event { name, params, observed, reply: None, ..event.clone() })
    }

    pub fn resolve_observation(&mut self, observation: &Observation) -> Result<CallId> {
        let key = (observation.operator.clone(), observation.args.clone());
        if let Some(id) = self.resolved.observations.get(&key) {
            return Ok(*id);
        }
        self.outline.check_observable(&observation.operator, observation.args.len()).map_err(Error::complaint)?;
        let id = self.call_id(&self.outline.call(&observation.operator, observation.args.iter())?);
        self.resolved.observations.insert(key, id);
        Ok(id)
    }

    pub fn resolve_internal(&self, names: &[String]) -> Result<Arc<[Call]>> {
        names.iter().map(|name| self.outline.spontaneous(name).map_err(Error::complaint)).collect()
    }
}
