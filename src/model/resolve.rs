//! From the names and JSON in an event to calls of the spec's operators.

use std::sync::Arc;

use base::error::{Error, Result};
use tla::{Call, add_field_names};

use super::state_space::{CallId, Space};
use crate::trace::{Event, Json, Observation};

impl Space {
    pub fn resolve_action(&mut self, event: &Event) -> Result<CallId> {
        if let Some((mapping, record)) = self.mapping.as_ref().zip(event.record.as_ref()) {
            let call = self.record_call(mapping.step.clone(), record);
            return Ok(self.call_id(&call));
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
    pub fn resolve_preparation(&mut self, event: &Event) -> Option<Call> {
        Some(self.record_call(self.mapping.as_ref()?.internal.clone()?, event.record.as_ref()?))
    }

    fn record_call(&mut self, operator: Arc<str>, record: &Json) -> Call {
        Call { operator, args: [self.record_values.value(record, &self.outline.model_values)].into() }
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
