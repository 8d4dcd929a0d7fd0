//! Sending a request to an OpenAPI operation.

use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderName};

use super::attempt::{Attempt, Sending};
use super::handle::Target;
use super::http::exchange::Outgoing;
use super::http::render::header_value;
use super::http::unsent_reason::Halt;
use super::reply_outcome::RequestKind;
use crate::error::Result;
use crate::openapi::{Operation, Wire};
use crate::trace::{Event, Input, Outcome, Step, hash_of};

impl Target {
    /// Sets the parameters and body fields that the config pins.
    pub fn pin(&self, operation: &Operation, input: &mut Input) -> Result<()> {
        for (key, template) in &self.config.target.pins {
            let name = key.strip_prefix(&*operation.name).and_then(|rest| rest.strip_prefix('.')).unwrap_or(key);
            let param = operation.params.iter().find(|param| param.name == name);
            let value =
                || template.render(&self.client.plain_scope().value()).map_err(|cause| self.client.mistake(cause));
            match (param, input.body.get_mut(name)) {
                (Some(param), _) => drop(input.fields(param.place).insert(name.to_owned(), value()?)),
                (None, Some(field)) => *field = value()?,
                (None, None) => {}
            }
        }
        Ok(())
    }

    /// A number that is new for each trace.
    pub fn salt(&self) -> u64 {
        hash_of(self.client.names.get(&"ns".into()))
    }

    /// `base_path` is the document's, which an address with a path of its own replaces.
    pub fn send_operation(
        &mut self,
        step: &Step,
        actor: Option<&str>,
        method: &Method,
        base_path: &str,
        wire: Wire,
    ) -> Result<Sending> {
        self.client.exchanges.clear();
        let result = self.outgoing(method, base_path, wire).and_then(|outgoing| {
            let scope = self.client.as_actor(actor, &self.client.plain_scope())?;
            let exchange = self.client.send_as(actor, outgoing, &scope)?;
            let reading = self.observe(&exchange, RequestKind::Operation);
            let (outcome, fault) = (*reading.as_ref().unwrap_or(&Outcome::Unknown), reading.err());
            let event = Event {
                name: step.action.clone(),
                params: step.args.clone(),
                outcome: Some(outcome),
                ..Event::default()
            };
            Ok(Attempt { event, exchanges: Vec::new(), fault, is_final: false })
        });
        self.settle(result)
    }

    fn outgoing(&self, method: &Method, base_path: &str, wire: Wire) -> Result<Outgoing, Halt> {
        let mut headers = HeaderMap::new();
        for (name, value) in &wire.headers {
            let name: HeaderName = name.parse().map_err(|_| Halt::Skip(format!("`{name}` is not a header name")))?;
            headers.append(&name, header_value(&name, value)?);
        }
        let path = wire.target.split('?').next().unwrap_or_default();
        // Such a path would name another operation, which the filters may have excluded.
        if path.contains("//")
            || path.split('/').any(|segment| [".", "..", "%2e", "%2e%2e"].contains(&segment.to_lowercase().as_str()))
        {
            return Err(Halt::Skip(format!("{path} has a parameter that is no path segment")));
        }
        let url =
            self.client.url(&[if self.client.base.path() == "/" { base_path } else { "" }, &wire.target].concat())?;
        Ok(Outgoing {
            method: method.clone(),
            url,
            headers,
            body: wire.body.into(),
            timeout: self.client.timeout(None),
            actor: None,
        })
    }
}
