//! Sending one step, and saying what it did in the model's terms.

use std::sync::Arc;
use std::time::{Duration, Instant};

use minijinja::Value;

use super::handle::{Halt, Target};
use super::http::exchange::{Exchange, Failure};
use super::template_scope::Scope;
use crate::config::{Action, Expr, Moment, Poll, Tape, to_json};
use crate::error::Result;
use crate::trace::{Event, Fault, Kind, Observation, Outcome, Step};

/// How long after a broken connection the target may take to turn out dead.
pub const DYING_TIME: Duration = Duration::from_millis(500);

const SAVE: &str = "save";

pub enum Sending {
    Sent(Box<Attempt>),
    /// Passed over, for this reason.
    Skipped(String),
    /// The target was away, or throttled a step before its saves were made. Nobody knows its state.
    Interrupted,
}

/// A step that was sent.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub event: Event,
    /// Logins and retries too. The last one is the step's own.
    pub exchanges: Vec<Exchange>,
    pub fault: Option<Fault>,
    /// The rest of the trace cannot be judged: a value to save was lost, or the target was.
    pub is_final: bool,
}

/// What a response means: an outcome, or the fault that leaves it unknown.
type Reading = Result<Outcome, Fault>;

impl Target {
    /// Sends a step, and records in it the data that was generated, from `seed`.
    pub fn perform(&mut self, step: &mut Step, seed: u64) -> Result<Sending> {
        let config = self.config.clone();
        let Some(action) = config.actions.get(&step.action) else {
            return Ok(Sending::Skipped(format!("there is no action {}", step.action)));
        };
        self.exchanges.clear();
        let mut scope = self.step_scope(step, seed);
        let sent = self.check_when(action, &scope).and_then(|()| self.call(&action.request, &scope));
        let result = sent.and_then(|exchange| {
            let reading = self.read(action, &exchange, &mut scope)?;
            let reading = self.follow_up(action, reading, &mut scope)?;
            self.conclude(action, step, reading, &mut scope)
        });
        step.data = scope.tape.map(|tape| tape.recorded()).unwrap_or_default();
        self.settle(result)
    }

    /// Brings the target back, if the step lost it.
    pub fn settle(&mut self, result: Result<Attempt, Halt>) -> Result<Sending> {
        if self.has_lost_target()? {
            return Ok(Sending::Interrupted);
        }
        match result {
            Ok(Attempt { is_final: true, fault: None, .. }) => Ok(Sending::Interrupted),
            Ok(attempt) => {
                Ok(Sending::Sent(Box::new(Attempt { exchanges: std::mem::take(&mut self.exchanges), ..attempt })))
            }
            Err(Halt::Skip(reason)) => Ok(Sending::Skipped(reason)),
            Err(Halt::Fatal(error)) => Err(error),
        }
    }

    /// Whether a target that someone else runs was away for the last step. It is back by now.
    pub fn has_lost_target(&mut self) -> Result<bool> {
        let is_unreachable = |exchange: &Exchange| matches!(exchange.reply, Err(Failure::Unreachable(_)));
        let was_away = !self.starts_target() && self.exchanges.iter().any(is_unreachable);
        if was_away {
            self.wait_for_return()?;
        }
        Ok(was_away)
    }

    pub fn step_scope(&self, step: &Step, seed: u64) -> Scope {
        let tape = Some(Arc::new(Tape::new(step.data.clone(), seed)));
        Scope {
            args: Some(step.args.clone()),
            names: self.names.clone(),
            old: Some(self.names.clone()),
            tape,
            ..Scope::default()
        }
    }

    pub fn check_when(&self, action: &Action, scope: &Scope) -> Result<(), Halt> {
        if let Some(id) = action.held_back.as_ref().filter(|id| !self.config.target.allows(id)) {
            return Err(Halt::Skip(format!("{id} is held back")));
        }
        match &action.when {
            Some(when) if !self.holds(when, &scope.value())? => Err(Halt::Skip(format!("`{}` is false", when.source))),
            _ => Ok(()),
        }
    }

    /// A condition that the data makes meaningless, such as a comparison with an absent field, is false.
    fn holds(&self, condition: &Expr, scope: &Value) -> Result<bool> {
        match condition.eval(scope) {
            Err(cause) if cause.is_mistake => Err(self.mistake(cause)),
            result => Ok(result.is_ok_and(|truth| truth.is_true())),
        }
    }

    /// Tries a response as a 5xx, then as a refusal, then as a success. A success makes its saves.
    pub fn read(&mut self, action: &Action, exchange: &Exchange, scope: &mut Scope) -> Result<Reading> {
        let status = match self.answered(exchange, scope) {
            Ok(status) => status,
            Err(fault) => return Ok(Err(fault)),
        };
        (scope.first, scope.sent) = (scope.reply.clone(), Some(exchange.request.body.clone()));
        let test = |condition: &Option<Expr>, default| {
            condition.as_ref().map_or(Ok(default), |it| self.holds(it, &scope.value()))
        };
        if test(&action.refused, (400..500).contains(&status) && status != 408)? {
            return Ok(Ok(Outcome::Refused));
        }
        if !test(&action.request.ok, (200..300).contains(&status))? {
            let message = format!("{}, which is neither a success nor a refusal", exchange.in_a_line());
            return Ok(Err(Fault::new(Kind::UnexpectedResponse, status, message)));
        }
        let saved = self.save(&action.request, scope);
        unless_skipped(saved.map(|()| Ok(Outcome::Ok)), SAVE)
    }

    /// The status of a response that came whole and is no 5xx.
    pub fn answered(&mut self, exchange: &Exchange, scope: &mut Scope) -> Result<u16, Fault> {
        let doubtful = |kind, detail| Fault::doubtful(kind, detail, exchange.in_a_line());
        match &exchange.reply {
            Ok(reply) if reply.status >= 500 => {
                Err(Fault::new(Kind::ErrorResponse, reply.status, exchange.in_a_line()))
            }
            Ok(reply) => {
                scope.reply = Some(reply.clone());
                Ok(reply.status)
            }
            Err(Failure::TimedOut(_)) => Err(doubtful(Kind::Timeout, "")),
            Err(Failure::TooLarge(_)) => Err(Fault::new(Kind::UnexpectedResponse, "too large", exchange.in_a_line())),
            Err(Failure::Lost(_) | Failure::Unreachable(_)) => Err(self
                .exit(DYING_TIME)
                .map_or_else(|| doubtful(Kind::UnexpectedResponse, "no response"), Fault::crash)),
        }
    }

    /// Sends `then` and `poll` after a success, and then makes a save for which the first response had no value.
    fn follow_up(&mut self, action: &Action, reading: Reading, scope: &mut Scope) -> Result<Reading> {
        let is_unsaved = action.has_sequel() && reading.as_ref().is_err_and(|fault| fault.detail == SAVE);
        if !is_unsaved && !matches!(reading, Ok(Outcome::Ok)) {
            return Ok(reading);
        }
        let sent = self.exchanges.len();
        Ok(match self.send_sequel(action, scope)? {
            Ok(outcome) if is_unsaved => unless_skipped(self.save(&action.request, scope).map(|()| Ok(outcome)), SAVE)?,
            // A request that could not be sent needed that save, which is then what went wrong.
            Err(_) if is_unsaved && self.exchanges.len() == sent => reading,
            sequel => sequel,
        })
    }

    fn send_sequel(&mut self, action: &Action, scope: &mut Scope) -> Result<Reading> {
        for request in &action.then {
            scope.names = self.names.clone();
            let result = self.call(request, scope).and_then(|exchange| match self.answered(&exchange, scope) {
                Ok(_) if self.means_yes(request, scope) => self.save(request, scope).map(|()| Ok(Outcome::Ok)),
                Ok(_) => Err(Halt::Skip(exchange.in_a_line())),
                Err(fault) => Ok(Err(fault)),
            });
            if let Err(fault) = unless_skipped(result, "then")? {
                return Ok(Err(fault));
            }
        }
        match &action.poll {
            Some(poll) => unless_skipped(self.poll(poll, scope), "poll"),
            None => Ok(Ok(Outcome::Ok)),
        }
    }

    fn poll(&mut self, poll: &Poll, scope: &mut Scope) -> Result<Reading, Halt> {
        scope.names = self.names.clone();
        let (start, before) = (Instant::now(), scope.clone());
        loop {
            let exchange = self.call(&poll.request, &before)?;
            if let Err(fault) = self.answered(&exchange, scope) {
                return Ok(Err(fault));
            }
            let is_done = match &poll.until {
                Some(until) => self.holds(until, &scope.value())?,
                None => self.means_yes(&poll.request, scope),
            };
            if is_done {
                return self.save(&poll.request, scope).map(|()| Ok(Outcome::Ok));
            }
            if start.elapsed() >= poll.within {
                let message = format!("`poll` ran out of time: {}", exchange.in_a_line());
                return Ok(Err(Fault::doubtful(Kind::Timeout, "poll", message)));
            }
            std::thread::sleep(poll.every.min(poll.within));
        }
    }

    /// Makes the event, with what the last response shows.
    pub fn conclude(&self, action: &Action, step: &Step, reading: Reading, scope: &mut Scope) -> Result<Attempt, Halt> {
        let outcome = *reading.as_ref().unwrap_or(&Outcome::Unknown);
        // Being told to slow down halfway through leaves the outcome unknown, and is no fault.
        let was_throttled = self.exchanges.last().is_some_and(|exchange| exchange.status() == Some(429));
        let mut fault = reading.err().filter(|_| !was_throttled);
        scope.names = self.names.clone();
        let (reply, scope) = (scope.reply.clone(), scope.value());
        let mut observed = Vec::new();
        for expectation in &action.expectations {
            if outcome == if expectation.moment == Moment::Refused { Outcome::Refused } else { Outcome::Ok } {
                let (value, missing) = match expectation.observed.defined(&scope) {
                    Ok(value) => (to_json(&value), None),
                    Err(cause) if cause.is_mistake => return Err(self.mistake(cause).into()),
                    Err(cause) => {
                        let flaw = reply.as_ref().and_then(|reply| reply.why_not_json());
                        (
                            serde_json::Value::Null,
                            Some(cause.reason + &flaw.map(|it| format!(", and {it}")).unwrap_or_default()),
                        )
                    }
                };
                let (operator, args) = (expectation.operator.clone(), expectation.args_for(&step.args));
                observed.push(Observation {
                    operator,
                    args,
                    value,
                    before: expectation.moment == Moment::Before,
                    missing,
                });
            }
        }
        for condition in action.asserts.iter().filter(|_| outcome == Outcome::Ok) {
            if fault.is_none() && !self.holds(condition, &scope)? {
                let message = format!("the assertion `{}` is false", condition.source);
                fault = Some(Fault::new(Kind::ObservationMismatch, &condition.source, message));
            }
        }
        let event = Event {
            name: action.operator.get_ref().clone(),
            params: step.args.clone(),
            outcome: Some(outcome),
            observed,
            may_refuse: action.may_refuse,
            delayed: action.has_sequel(),
            ..Event::default()
        };
        let is_final = outcome == Outcome::Unknown && action.saves_anything();
        Ok(Attempt { event, exchanges: Vec::new(), fault, is_final })
    }
}

/// Once the first request has succeeded, a part that cannot be done leaves the outcome unknown.
fn unless_skipped(result: Result<Reading, Halt>, part: &str) -> Result<Reading> {
    match result {
        Ok(reading) => Ok(reading),
        Err(Halt::Skip(reason)) => {
            Ok(Err(Fault::new(Kind::UnexpectedResponse, part, format!("`{part}` failed: {reason}"))))
        }
        Err(Halt::Fatal(error)) => Err(error),
    }
}
