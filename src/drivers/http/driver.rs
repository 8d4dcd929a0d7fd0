//! One worker's driver for an HTTP service.

use std::sync::Arc;

use base::error::Result;
use base::text::clip;

use super::answer::class_of_refusal;
use super::attempt::Sending;
use super::call::HttpCall;
use super::handle::Handle;
use super::reset::{Checkpoint, Prelude};
use super::restart::Return;
use super::usage::ApiUsage;
use crate::api::{ApiMap, Effect, Inventory, Origins};
use crate::drivers::driver::{Checkpoints, Driver, Group, Introduction, Patience, Performed, Start};
use crate::drivers::record::{Detail, Ending, Record, Skipped};
use crate::secrets::mask_address;
use crate::trace::{Answer, Failure, Fault, Outcome, Step, StepKind};

pub struct HttpDriver {
    pub handle: Handle,
    pub usage: Arc<ApiUsage>,
    /// What the group in hand has given that is no call.
    unsent: Vec<Performed>,
    checkpoint: Option<Checkpoint>,
}

impl HttpDriver {
    pub fn new(handle: Handle, usage: Arc<ApiUsage>) -> Self {
        Self { handle, usage, unsent: Vec::new(), checkpoint: None }
    }

    /// A step that was not sent is only noted.
    pub fn call_of(&mut self, step: Step, sending: Sending) -> Option<HttpCall> {
        match sending {
            Sending::Sent(attempt) => {
                let operation = self.usage.api.as_ref().and_then(|api| match step.input {
                    Some(ref input) if input.method.is_some() => None,
                    Some(_) => api.place(&step.action),
                    None => api.reached_by(&attempt.exchanges.last()?.request, self.handle.base_url()),
                });
                let ((input, origins, as_operation, subject), roles) = (Default::default(), self.usage.roles.clone());
                return Some(HttpCall {
                    step,
                    attempt: *attempt,
                    operation,
                    input,
                    origins,
                    as_operation,
                    subject,
                    roles,
                    told: None,
                    task: None,
                    has_failed_later: false,
                });
            }
            Sending::Skipped(reason, code) => {
                let answer =
                    code.map(|status| Box::new(Answer { class: class_of_refusal(status), code, ..Answer::default() }));
                self.unsent.push(Performed::Skipped(Skipped { step, reason, answer }));
            }
            Sending::Interrupted => self.end("the target was down or rejected all requests for a while".to_owned()),
        }
        None
    }

    pub fn skip(&mut self, step: Step, reason: &str) {
        self.unsent.push(Performed::Skipped(Skipped { step, reason: reason.to_owned(), answer: None }));
    }

    /// Ends the trace as inconclusive.
    pub fn end(&mut self, reason: String) {
        self.unsent.push(Performed::Ended(Ending::Inconclusive(reason)));
    }

    /// Sends a request that is no step of the trace, with its values as they are.
    pub fn send_aside(&mut self, api: &ApiMap, index: usize, step: &Step) -> Result<Sending> {
        let mut input = step.input.as_deref().cloned().unwrap_or_default();
        let call = self.prepare(api, index, step, &mut input, &mut Origins::default())?;
        self.handle.send_operation(&call)
    }

    fn restart(&mut self, step: &Step) -> Result<Performed> {
        // The crash belongs to the step before, and `finish` reports it.
        if step.together.is_none() && self.handle.unnoticed_crash().is_some() {
            return Ok(Performed::Ended(Ending::Failed));
        }
        self.handle.client.recorded.restarts.push(std::time::Instant::now());
        let failure = match self.handle.come_back()? {
            Return::Back => None,
            Return::Failed(failure) => Some(failure),
            Return::Hindered => {
                let reason = "the killed target's port was not free again".to_owned();
                return Ok(Performed::Ended(Ending::Inconclusive(reason)));
            }
        };
        let record = Record::new(step.clone(), if failure.is_some() { Outcome::Unknown } else { Outcome::Ok });
        Ok(Performed::Done(Box::new(Record { is_final: failure.is_some(), failure, ..record })))
    }
}

impl Driver for HttpDriver {
    fn reset(&mut self, patience: Patience) -> Result<Start> {
        let Prelude { late_crash, exchanges } = self.handle.begin(patience)?;
        Ok(Start { late_crash, side_calls: self.side_calls(&exchanges), detail: Some(Arc::new(exchanges)) })
    }

    fn perform(&mut self, group: Group, inventory: &mut Inventory) -> Result<Vec<Performed>> {
        let (usage, fault) = (self.usage.clone(), group.steps.iter().find(|step| step.is_fault()));
        let api = usage.offered().filter(|_| group.steps[0].input.is_some());
        self.unsent.clear();
        let calls = match (group.steps, api) {
            ([step], _) if step.kind() == StepKind::Inject(Fault::Restart) => return Ok(vec![self.restart(step)?]),
            ([step], Some(api)) => {
                Vec::from_iter(self.send_operation(api, inventory, step.clone())?.map(|call| (0, call)))
            }
            ([step], None) => {
                Vec::from_iter(self.send_action(inventory, step.clone(), group.seed)?.map(|call| (0, call)))
            }
            (_, Some(api)) => self.send_operations_together(api, inventory, group)?,
            (_, None) => match self.send_actions_together(inventory, group)? {
                Some(calls) => calls,
                None => return Ok(std::mem::take(&mut self.unsent)),
            },
        };
        let mut performed = std::mem::take(&mut self.unsent);
        for (place_in_group, call) in calls {
            performed.push(Performed::Done(Box::new(Record { place_in_group, ..self.record(call, inventory) })));
        }
        performed.extend(fault.map(|kill| self.restart(kill)).transpose()?);
        Ok(performed)
    }

    fn sent(&self) -> u64 {
        self.handle.client.sent
    }

    fn take_tape(&mut self) -> Option<Arc<dyn Detail>> {
        let client = &mut self.handle.client;
        let mut tape = std::mem::take(&mut client.recorded);
        tape.base = Some(client.base.clone());
        tape.namespace = client.names.get(&"ns".into()).map(|it| it.to_string()).unwrap_or_default();
        Some(Arc::new(tape))
    }

    fn finish(&mut self, patience: Patience) -> Result<Option<Failure>> {
        self.handle.finish(patience)
    }

    fn can_go_together(&self, group: &[Step]) -> bool {
        match self.usage.offered() {
            Some(_) => group.iter().all(|step| step.input.is_some()),
            None => self.handle.client.can_go_together(group),
        }
    }

    fn simpler(&self, step: &Step) -> Vec<Step> {
        let inputs = self.usage.offered().into_iter().flat_map(|api| api.simpler_inputs(step));
        inputs.map(|input| Step { input: Some(Arc::new(input)), ..step.clone() }).collect()
    }

    fn preview(&mut self, step: &Step, seed: u64, inventory: &Inventory) -> Option<Step> {
        if step.input.is_some() || step.is_fault() {
            return Some(step.clone());
        }
        let (api, request) = (self.usage.followed()?, self.handle.preview(step, seed)?);
        api.step_of(&request, self.handle.base_url(), inventory)
    }

    fn perform_aside(&mut self, step: &Step) -> Result<Option<Performed>> {
        let usage = self.usage.clone();
        let Some((api, index)) = usage.api.as_ref().and_then(|api| Some((api, api.place(&step.action)?))) else {
            return Ok(None);
        };
        // A model would not know of a further write.
        if usage.followed().is_some() && api.operation(index).1.effect != Effect::Read {
            return Ok(None);
        }
        let sending = self.send_aside(api, index, step)?;
        let record = self.call_of(step.clone(), sending).map(|call| self.record(call, &Inventory::default()));
        Ok(record.map(|record| Performed::Done(Box::new(record))).or_else(|| self.unsent.pop()))
    }

    fn introduction(&self) -> Introduction {
        let title = self.usage.api.as_ref().map(|api| api.document.title.as_str()).filter(|title| !title.is_empty());
        let title = title.map(|title| format!("{} at ", clip(title, 100))).unwrap_or_default();
        let origin = if self.handle.starts_target() { ", started by tlafuzz" } else { "" };
        let ready = self.usage.bound().zip(self.usage.config.target.ready.as_ref());
        Introduction {
            target: Some(format!("{title}{}{origin}", mask_address(self.handle.base_url().as_str()))),
            endpoint: ready.and_then(|(api, request)| api.place(&api.meant_by(request)?.name)),
        }
    }

    fn log_tail(&self) -> String {
        self.handle.service.log.tail()
    }

    fn clear_log(&mut self) {
        self.handle.service.log.clear_tail();
    }

    fn checkpoints(&mut self) -> Option<&mut dyn Checkpoints> {
        if self.handle.can_checkpoint() { Some(self) } else { None }
    }
}

impl Checkpoints for HttpDriver {
    fn save(&mut self) -> Result<()> {
        self.checkpoint = Some(self.handle.checkpoint()?);
        Ok(())
    }

    fn can_roll_back(&mut self) -> bool {
        self.checkpoint.as_ref().is_some_and(|checkpoint| self.handle.can_roll_back_to(checkpoint))
    }

    fn roll_back(&mut self) -> Result<()> {
        self.handle.client.recorded = Default::default();
        self.checkpoint.iter().try_for_each(|checkpoint| self.handle.rollback(checkpoint))
    }

    fn release(&mut self) -> Result<()> {
        self.checkpoint.take().map_or(Ok(()), |checkpoint| self.handle.release(checkpoint))
    }
}
