//! Finds how the task of a 202 is read.

use super::session::{Session, told};
use crate::api::{Evidence, has_a_status, may_be_key};
use crate::drivers::Record;
use crate::drivers::http::AsHttp;
use crate::openapi::entries;
use crate::run::Over;
use crate::trace::{Fact, Json};

impl Session<'_> {
    /// Says whether it has just found how the task of a 202 is read.
    pub fn learn_task(&mut self, index: usize, record: &Record) -> Result<bool, Over> {
        let (api, role) = (self.api, self.api.operation(index).1);
        let (Some(202), Some(call), Some(told)) = (record.answer.code, record.http(), told(record)) else {
            return Ok(false);
        };
        let values =
            Vec::from_iter(told.values().into_iter().filter(|(at, it)| may_be_key(it) && !at.starts_with("/request")));
        let is_elsewhere = |(read, _): &(usize, usize)| match &api.operation(*read).1.needs[..] {
            [need] => {
                role.collection != Some(need.resource) && role.needs.iter().all(|it| it.resource != need.resource)
            }
            _ => false,
        };
        for (read, at) in api
            .key_hypotheses(index, &values)
            .into_iter()
            .filter(is_elsewhere)
            .take(if call.task.is_some() { 0 } else { 3 })
        {
            let (key, value) = &values[at];
            let reply =
                self.probe_at(read, record.step.actor(), std::slice::from_ref(value))?.filter(|it| it.is_success());
            let is_task = |body: &Json| entries(body).any(|(_, it)| it == value) && has_a_status(api, body, |_| true);
            if reply.is_some_and(|it| is_task(it.json())) {
                let reason = format!("after {} gave 202, it showed a status", self.name(index));
                api.learn(Fact::Task { read: self.name(read), key: key.clone() }, Evidence::Observed, reason);
                return Ok(true);
            }
        }
        Ok(false)
    }
}
