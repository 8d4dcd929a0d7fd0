//! Sending one step, and saying what it did in the model's terms.

use std::sync::Arc;
use std::time::Instant;

use base::error::Result;

use crate::config::{Action, Expr, Moment, Poll, to_json};
use crate::drivers::http::attempt::{Attempt, Sending};
use crate::drivers::http::exchange::{Exchange, Outgoing, TransportError};
use crate::drivers::http::handle::Handle;
use crate::drivers::http::reply_outcome::{Reading, RequestKind, outcome};
use crate::drivers::http::template_scope::Scope;
use crate::drivers::http::unsent_reason::Halt;
use crate::trace::{Event, Failure, Kind, Observation, Outcome, Step};

const SAVE: &str = "save";

impl Handle {
    /// Sends a step, and records in it the data that was generated, from `seed`.
    pub fn perform(&mut self, step: &mut Step, seed: u64) -> Result<Sending> {
        let config = self.config.clone();
        let Some(action) = config.actions.get(&step.action) else {
            return Ok(Sending::Skipped(format!("there is no action {}", step.action), None));
        };
        self.client.exchanges.clear();
        let mut scope = self.client.step_scope(step, seed);
        let sent = self.client.check_when(action, &scope).and_then(|()| {
            self.prepare_for(action, &mut scope)?;
            self.client.call(&action.request, &scope)
        });
        let result = sent.and_then(|exchange| {
            let reading = self.read(action, &exchange, &mut scope)?;
            let reading = self.follow_up(action, reading, &mut scope)?;
            self.conclude(action, step, reading, &mut scope)
        });
        step.data = scope.tape.map(|tape| tape.recorded()).unwrap_or_default();
        self.settle(result)
    }

    /// The request that a step would send first.
    pub fn preview(&mut self, step: &Step, seed: u64) -> Option<Outgoing> {
        let (config, scope) = (self.config.clone(), self.client.step_scope(step, seed));
        let action = config.actions.get(&step.action).filter(|action| action.is_one_request())?;
        self.client.check_when(action, &scope).ok()?;
        let actor = self.client.actor_of(&action.request, &scope).ok()?;
        Some(Outgoing { actor: actor.map(Into::into), ..self.client.render(&action.request, &scope.value()).ok()? })
    }

    /// The request of a step as it would go out now, and as it would in another trace.
    pub fn rehearse(&mut self, step: &Step, seed: u64) -> Result<[Outgoing; 2], Halt> {
        let (config, mut scope) = (self.config.clone(), self.client.step_scope(step, seed));
        let action = &config.actions[&step.action];
        self.client.exchanges.clear();
        self.client.check_when(action, &scope)?;
        if self.client.render(&action.request, &self.client.step_scope(step, seed).value()).is_err() {
            self.prepare_for(action, &mut scope)?;
        }
        let actor = self.client.actor_of(&action.request, &scope)?;
        let own = self.client.as_actor(actor.as_deref(), &scope)?;
        let mut other = Scope { tape: self.client.step_scope(step, seed).tape, ..own.clone() };
        Arc::make_mut(&mut other.names).set("ns", self.shared.fresh_namespace());
        let render = |scope: Scope| {
            Ok::<_, Halt>(Outgoing {
                actor: actor.as_deref().map(Into::into),
                ..self.client.render(&action.request, &scope.value())?
            })
        };
        Ok([render(own)?, render(other)?])
    }

    /// Sends `before`. What it does not save stays as it was, and the action's own request is judged alone.
    fn prepare_for(&mut self, action: &Action, scope: &mut Scope) -> Result<(), Halt> {
        let Some(request) = &action.before else { return Ok(()) };
        let own = Scope { reply: self.client.call(request, scope)?.reply.ok(), ..scope.clone() };
        if own.reply.is_some()
            && self.client.means_yes(request, &own)
            && let Err(fatal @ Halt::Fatal(_)) = self.client.save(request, &own)
        {
            return Err(fatal);
        }
        scope.names = self.client.names.clone();
        Ok(())
    }

    /// Brings the target back, if the step lost it.
    pub fn settle(&mut self, result: Result<Attempt, Halt>) -> Result<Sending> {
        if self.has_lost_target()? {
            return Ok(Sending::Interrupted);
        }
        match result {
            Ok(Attempt { is_final: true, failure: None, .. }) => Ok(Sending::Interrupted),
            Ok(attempt) => {
                self.shared.waits.note_answered_step();
                let exchanges = std::mem::take(&mut self.client.exchanges);
                Ok(Sending::Sent(Box::new(Attempt { exchanges, ..attempt })))
            }
            Err(Halt::Skip(reason)) => {
                Ok(Sending::Skipped(reason, self.client.exchanges.last().and_then(Exchange::status)))
            }
            Err(Halt::Fatal(error)) => Err(error),
        }
    }

    /// Whether a target that someone else runs was away for the last step. It is back by now.
    pub fn has_lost_target(&mut self) -> Result<bool> {
        let is_unreachable = |exchange: &Exchange| matches!(exchange.reply, Err(TransportError::Unreachable(_)));
        // A request that was cut off first may be what brought it down.
        let first_cut_off = self.client.exchanges.iter().find(|it| it.is_cut_off());
        let was_away = !self.starts_target() && first_cut_off.is_some_and(is_unreachable);
        if was_away {
            self.wait_for_return()?;
        }
        Ok(was_away)
    }

    /// Reads an action's first response. A success makes its saves.
    pub fn read(&mut self, action: &Action, exchange: &Exchange, scope: &mut Scope) -> Result<Reading> {
        if let Err(failure) = self.answered(exchange, scope) {
            return Ok(Err(failure));
        }
        (scope.first, scope.sent) = (scope.reply.clone(), Some(exchange.request.body.clone()));
        let test =
            |condition: &Option<Expr>| condition.as_ref().map(|it| self.client.holds(it, &scope.value())).transpose();
        match outcome(
            exchange,
            RequestKind::Action { is_refused: test(&action.refused)?, is_ok: test(&action.request.ok)? },
        ) {
            Ok(Outcome::Ok) => unless_skipped(self.client.save(&action.request, scope).map(|()| Ok(Outcome::Ok)), SAVE),
            reading => Ok(reading),
        }
    }

    /// Puts a response into the scope, if it came whole and is no 5xx.
    fn answered(&mut self, exchange: &Exchange, scope: &mut Scope) -> Result<(), Failure> {
        self.observe(exchange, RequestKind::Any)?;
        scope.reply = exchange.reply.clone().ok();
        Ok(())
    }

    /// Sends `then` and `poll` after a success, and then makes a save for which the first response had no value.
    fn follow_up(&mut self, action: &Action, reading: Reading, scope: &mut Scope) -> Result<Reading> {
        let is_unsaved = action.has_sequel() && reading.as_ref().is_err_and(|failure| failure.detail == SAVE);
        if !is_unsaved && !matches!(reading, Ok(Outcome::Ok)) {
            return Ok(reading);
        }
        let sent = self.client.exchanges.len();
        Ok(match self.send_sequel(action, scope)? {
            Ok(outcome) if is_unsaved => {
                unless_skipped(self.client.save(&action.request, scope).map(|()| Ok(outcome)), SAVE)?
            }
            // A request that could not be sent needed that save, which is then what went wrong.
            Err(_) if is_unsaved && self.client.exchanges.len() == sent => reading,
            sequel => sequel,
        })
    }

    fn send_sequel(&mut self, action: &Action, scope: &mut Scope) -> Result<Reading> {
        for request in &action.then {
            scope.names = self.client.names.clone();
            let result = self.client.call(request, scope).and_then(|exchange| match self.answered(&exchange, scope) {
                Ok(()) if self.client.means_yes(request, scope) => {
                    self.client.save(request, scope).map(|()| Ok(Outcome::Ok))
                }
                Ok(()) => Err(Halt::Skip(exchange.in_a_line())),
                Err(failure) => Ok(Err(failure)),
            });
            if let Err(failure) = unless_skipped(result, "then")? {
                return Ok(Err(failure));
            }
        }
        match &action.poll {
            Some(poll) => unless_skipped(self.poll(poll, scope), "poll"),
            None => Ok(Ok(Outcome::Ok)),
        }
    }

    fn poll(&mut self, poll: &Poll, scope: &mut Scope) -> Result<Reading, Halt> {
        scope.names = self.client.names.clone();
        let (start, before) = (Instant::now(), scope.clone());
        loop {
            let exchange = self.client.call(&poll.request, &before)?;
            if let Err(failure) = self.answered(&exchange, scope) {
                return Ok(Err(failure));
            }
            let is_done = match &poll.until {
                Some(until) => self.client.holds(until, &scope.value())?,
                None => self.client.means_yes(&poll.request, scope),
            };
            if is_done {
                return self.client.save(&poll.request, scope).map(|()| Ok(Outcome::Ok));
            }
            if start.elapsed() >= poll.within {
                let message = format!("`poll` ran out of time: {}", exchange.in_a_line());
                return Ok(Err(Failure::doubtful(Kind::Timeout, "poll", message)));
            }
            std::thread::sleep(poll.every.min(poll.within));
        }
    }

    /// Makes the event, with what the last response shows.
    pub fn conclude(&self, action: &Action, step: &Step, reading: Reading, scope: &mut Scope) -> Result<Attempt, Halt> {
        let outcome = *reading.as_ref().unwrap_or(&Outcome::Unknown);
        // Being told to slow down halfway through leaves the outcome unknown, and is no failure.
        let was_throttled = self.client.exchanges.last().is_some_and(|exchange| exchange.status() == Some(429));
        let mut failure = if was_throttled { None } else { reading.err() };
        scope.names = self.client.names.clone();
        let (reply, scope) = (scope.reply.clone(), scope.value());
        let mut observed = Vec::new();
        for expectation in &action.expectations {
            if outcome == if expectation.moment == Moment::Refused { Outcome::Refused } else { Outcome::Ok } {
                let (value, missing) = match expectation.observed.defined(&scope) {
                    Ok(value) => (to_json(&value), None),
                    Err(cause) if cause.is_mistake => return Err(self.client.mistake(cause).into()),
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
        for condition in &action.asserts {
            if outcome == Outcome::Ok && failure.is_none() && !self.client.holds(condition, &scope)? {
                let message = format!("the assertion `{}` is false", condition.source);
                failure = Some(Failure::new(Kind::ObservationMismatch, &condition.source, message));
            }
        }
        let event = Event {
            name: action.operator.get_ref().clone(),
            params: step.args.clone(),
            outcome: Some(outcome),
            observed,
            may_refuse: action.may_refuse,
            delayed: action.has_sequel(),
            reply: action.reply.as_ref().map(|reply| reply.get_ref().as_str().into()),
            ..Event::default()
        };
        let is_final = outcome == Outcome::Unknown && action.saves_anything();
        Ok(Attempt { event, exchanges: Vec::new(), failure, is_final })
    }
}

/// Once the first request has succeeded, a part that cannot be done leaves the outcome unknown.
fn unless_skipped(result: Result<Reading, Halt>, part: &str) -> Result<Reading> {
    match result {
        Ok(reading) => Ok(reading),
        Err(Halt::Skip(reason)) => {
            Ok(Err(Failure::new(Kind::UnexpectedResponse, part, format!("`{part}` failed: {reason}"))))
        }
        Err(Halt::Fatal(error)) => Err(error),
    }
}
