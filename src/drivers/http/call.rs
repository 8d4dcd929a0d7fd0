//! All that was sent and received for one step.

use std::any::Any;
use std::sync::Arc;

use super::attempt::Attempt;
use super::exchange::Exchange;
use super::reply::Reply;
use crate::api::{Answered, ApiMap, FieldRoles, Origins, has_a_status, is_passing, says_not_done};
use crate::drivers::record::{Detail, Record};
use crate::trace::{Input, Json, Outcome, Step, Transcript};

#[derive(Debug)]
pub struct HttpCall {
    pub step: Step,
    pub attempt: Attempt,
    /// The place in the document of the operation that the last request went to.
    pub operation: Option<usize>,
    /// The data of an operation's request, with the real ids.
    pub input: Option<Arc<Input>>,
    pub origins: Origins,
    /// The step of that operation which an action amounted to, where the inventory follows actions.
    pub as_operation: Option<Step>,
    /// The entity of the inventory that the response is about.
    pub subject: Option<usize>,
    pub roles: Arc<FieldRoles>,
    /// Set after an operation's success.
    pub told: Option<Arc<dyn Answered>>,
    /// The task of a 202, as it was last read.
    pub task: Option<Arc<Reply>>,
    pub has_failed_later: bool,
}

impl HttpCall {
    pub fn operation_step(&self) -> &Step {
        self.as_operation.as_ref().unwrap_or(&self.step)
    }

    /// The step's own, after any login or retry.
    pub fn exchange(&self) -> Option<&Exchange> {
        self.attempt.exchanges.last()
    }

    pub fn reply(&self) -> Option<&Reply> {
        self.exchange()?.reply.as_deref().ok()
    }

    pub fn status(&self) -> Option<u16> {
        self.exchange()?.status()
    }

    pub fn is_ok(&self) -> bool {
        self.attempt.event.outcome == Some(Outcome::Ok)
    }

    pub fn is_refused(&self) -> bool {
        self.attempt.event.outcome == Some(Outcome::Refused)
    }

    /// Whether the service has only promised to do what was asked, as far as has been seen.
    pub fn is_unfinished(&self, api: &ApiMap) -> bool {
        match (&self.task, self.reply()) {
            (Some(task), _) => !has_a_status(api, task.json(), |_| true) || has_a_status(api, task.json(), is_passing),
            (None, reply) => reply.is_some_and(|it| it.status == 202 || says_not_done(it.json())),
        }
    }

    /// Whether its reply is too large to keep for later steps.
    pub fn is_large(&self) -> bool {
        self.reply().is_some_and(|reply| reply.bytes.len() > super::reply::LARGE_BYTES)
    }

    pub fn is_safe(&self) -> bool {
        self.exchange().is_some_and(|exchange| exchange.request.method.is_safe())
    }
}

impl Detail for HttpCall {
    fn in_a_line(&self) -> String {
        self.exchange().map(Exchange::in_a_line).unwrap_or_default()
    }

    fn transcripts(&self) -> Vec<Transcript> {
        self.attempt.exchanges.transcripts()
    }

    fn error_text(&self) -> String {
        let reply = self.reply().filter(|reply| reply.status >= 400 && !reply.is_page());
        reply.map(|reply| String::from_utf8_lossy(&reply.bytes).into_owned()).unwrap_or_default()
    }

    fn sent_values(&self) -> Vec<&Json> {
        self.input.iter().flat_map(|input| input.values()).collect()
    }

    fn steady_view(&self) -> Option<Json> {
        Some(self.roles.steady_part(self.reply()?.json()))
    }

    fn abridge(&mut self) {
        if self.is_large() {
            self.told = None;
        }
        self.attempt.exchanges.iter_mut().for_each(Exchange::abridge);
    }
}

/// For the judges that know HTTP. Each gives `None` for a fault, and for another driver's record.
pub trait AsHttp {
    fn http(&self) -> Option<&HttpCall>;

    fn exchange(&self) -> Option<&Exchange> {
        self.http()?.exchange()
    }

    fn reply(&self) -> Option<&Reply> {
        self.http()?.reply()
    }

    fn operation(&self) -> Option<usize> {
        self.http()?.operation
    }
}

impl AsHttp for Record {
    fn http(&self) -> Option<&HttpCall> {
        (&*self.detail as &dyn Any).downcast_ref()
    }
}

impl Detail for Vec<Exchange> {
    fn transcripts(&self) -> Vec<Transcript> {
        self.iter().map(Exchange::transcript).collect()
    }
}
