//! Sending a request to an OpenAPI operation.

use std::time::Duration;

use base::error::Result;
use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderName};

use crate::api::{Origin, Origins};
use crate::drivers::http::attempt::{Attempt, Sending};
use crate::drivers::http::exchange::{Exchange, Outgoing};
use crate::drivers::http::handle::Handle;
use crate::drivers::http::render::header_value;
use crate::drivers::http::reply_outcome::RequestKind;
use crate::drivers::http::unsent_reason::Halt;
use crate::openapi::{Operation, Wire};
use crate::trace::{Event, Input, Outcome, Step, hash_of};

/// Enough to see the first events of a stream.
const GLIMPSE: Duration = Duration::from_millis(100);

/// A request to an operation, with its real ids.
pub struct OperationCall<'a> {
    pub step: &'a Step,
    pub actor: Option<&'a str>,
    pub index: usize,
    pub operation: &'a Operation,
    pub method: Method,
    pub wire: Wire,
}

impl Handle {
    /// Sets the parameters and body fields that the config pins.
    pub fn pin(&self, operation: &Operation, input: &mut Input) -> Result<Origins> {
        let mut origins = Origins::default();
        for (key, template) in &self.config.target.pins {
            let (name, param) = operation.pinned(key);
            let value =
                || template.render(&self.client.plain_scope().value()).map_err(|cause| self.client.mistake(cause));
            match (param, input.body.get_mut(name)) {
                (Some(param), _) => drop(input.fields(param.place).insert(name.to_owned(), value()?)),
                (None, Some(field)) => *field = value()?,
                (None, None) => continue,
            }
            origins.set(&[param.map_or("body", |param| param.place.name()), name], Origin::Pin);
        }
        Ok(origins)
    }

    /// A number that is new for each trace.
    pub fn salt(&self) -> u64 {
        hash_of(self.client.names.get(&"ns".into()))
    }

    pub fn send_operation(&mut self, call: &OperationCall) -> Result<Sending> {
        self.client.exchanges.clear();
        let result = self.outgoing(call).and_then(|outgoing| {
            let scope = self.client.as_actor(call.actor, &self.client.plain_scope())?;
            let exchange = self.client.send_as(call.actor, outgoing, &scope)?;
            Ok(self.attempt_of(call.step, &exchange))
        });
        self.settle(result)
    }

    /// With no exchanges yet.
    pub fn attempt_of(&mut self, step: &Step, exchange: &Exchange) -> Attempt {
        let reading = self.observe(exchange, RequestKind::Operation);
        let (outcome, failure) = (*reading.as_ref().unwrap_or(&Outcome::Unknown), reading.err());
        let event =
            Event { name: step.action.clone(), params: step.args.clone(), outcome: Some(outcome), ..Event::default() };
        Attempt { event, exchanges: Vec::new(), failure, is_final: false }
    }

    pub fn outgoing(
        &self,
        OperationCall { index, operation, method, wire, .. }: &OperationCall,
    ) -> Result<Outgoing, Halt> {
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
            return Err(Halt::Skip(format!("{path} has a parameter that is not a valid path segment")));
        }
        // An address with a path of its own replaces the document's.
        let base_path = if self.client.base.path() == "/" { operation.base_path.as_str() } else { "" };
        let url = self.client.url(&[base_path, &wire.target].concat())?;
        let bare = Outgoing::bare(method.clone(), url, self.client.timeout(None));
        let operation = (*method == operation.method).then_some(*index);
        Ok(Outgoing { operation, headers, body: wire.body.clone().into(), listens_for: Some(GLIMPSE), ..bare })
    }
}
