//! Sending several steps at once, perhaps with a kill among them.

use std::time::Duration;

use base::error::Result;
use reqwest::Method;

use super::attempt::{Attempt, Sending};
use super::exchange::{Exchange, Outgoing, TransportError};
use super::handle::Handle;
use super::login_state::Session;
use super::operations::OperationCall;
use super::template_scope::Scope;
use super::unsent_reason::Halt;
use crate::config::{Action, Actor};
use crate::trace::{Failure, Flight, Kind, Step, mix};

/// A step that is ready to go.
struct Member<'a> {
    index: usize,
    action: &'a Action,
    actor: Option<String>,
    scope: Scope,
}

fn delay(step: &Step) -> Duration {
    Duration::from_micros(step.together.map_or(0, |it| it.delay_us.into()))
}

fn flight(step: &Step, start: Duration, exchange: &Exchange) -> Option<Flight> {
    let [start, end] = [start, start + exchange.duration].map(|time| time.as_micros() as u64);
    step.together.map(|it| Flight { group: it.group.into(), start, end })
}

impl Handle {
    /// Says what came of each request. The steps have passed `can_go_together`. After `kill_at`,
    /// the target is dead until `come_back`.
    pub fn perform_together(&mut self, steps: &mut [Step], kill_at: Option<&Step>, seed: u64) -> Result<Vec<Sending>> {
        let config = self.config.clone();
        let mut sendings = Vec::from_iter(steps.iter().map(|_| Sending::Interrupted));
        let (mut members, mut requests) = (Vec::new(), Vec::new());
        for (index, step) in steps.iter().enumerate() {
            let (action, scope) =
                (&config.actions[&step.action], self.client.step_scope(step, mix(seed, index as u64)));
            match self.make_ready(action, &scope) {
                Ok((actor, outgoing)) => {
                    requests.push((delay(step), outgoing));
                    members.push(Member { index, action, actor, scope });
                }
                Err(Halt::Skip(reason)) => sendings[index] = Sending::Skipped(reason, None),
                Err(Halt::Fatal(error)) => return Err(error),
            }
        }
        let Some(flights) = self.send_at_once(requests, kill_at)? else { return Ok(vec![Sending::Interrupted]) };

        // Every save is made before any `expect` is evaluated.
        let mut readings = Vec::new();
        for (mut member, (start, exchange)) in members.into_iter().zip(flights) {
            let is_cut_off = kill_at.is_some() && exchange.is_cut_off();
            let reading = match self.turned_away(member.actor.as_deref(), &exchange) {
                Some(reason) => {
                    sendings[member.index] = Sending::Skipped(reason, exchange.status());
                    continue;
                }
                None if is_cut_off => Err(Failure::new(Kind::Crash, "", "")),
                None => self.read(member.action, &exchange, &mut member.scope)?,
            };
            readings.push((member, start, exchange, reading, is_cut_off));
        }
        self.client.exchanges.clear();
        for (Member { index, action, mut scope, .. }, start, exchange, reading, is_cut_off) in readings {
            let step = &mut steps[index];
            sendings[index] = match self.conclude(action, step, reading, &mut scope) {
                Ok(mut attempt) => {
                    attempt.event.together = flight(step, start, &exchange);
                    let failure = if is_cut_off { None } else { attempt.failure.take() };
                    Sending::Sent(Box::new(Attempt { exchanges: vec![exchange], failure, ..attempt }))
                }
                Err(Halt::Skip(_)) => Sending::Interrupted,
                Err(Halt::Fatal(error)) => return Err(error),
            };
            step.data = scope.tape.map(|tape| tape.recorded()).unwrap_or_default();
        }
        Ok(sendings)
    }

    /// The same for steps of the document's operations, with no kill.
    pub fn send_operations_together(&mut self, calls: &[OperationCall]) -> Result<Vec<Sending>> {
        let mut requests = Vec::new();
        for call in calls {
            let signed = self.outgoing(call).and_then(|outgoing| {
                let scope = self.client.as_actor(call.actor, &self.client.plain_scope())?;
                self.client.signed(call.actor, outgoing, &scope).inspect(Outgoing::note_secrets)
            });
            match signed {
                Ok(outgoing) => requests.push((delay(call.step), outgoing)),
                Err(Halt::Skip(reason)) => {
                    return Ok(calls.iter().map(|_| Sending::Skipped(reason.clone(), None)).collect());
                }
                Err(Halt::Fatal(error)) => return Err(error),
            }
        }
        let Some(flights) = self.send_at_once(requests, None)? else { return Ok(vec![Sending::Interrupted]) };
        let sendings =
            calls.iter().zip(flights).map(|(call, (start, exchange))| match self.turned_away(call.actor, &exchange) {
                Some(reason) => Sending::Skipped(reason, exchange.status()),
                None => {
                    let mut attempt = self.attempt_of(call.step, &exchange);
                    attempt.event.together = flight(call.step, start, &exchange);
                    Sending::Sent(Box::new(Attempt { exchanges: vec![exchange], ..attempt }))
                }
            });
        Ok(sendings.collect())
    }

    /// Gives each exchange with the time at which it began, unless the target was away.
    fn send_at_once(
        &mut self,
        requests: Vec<(Duration, Outgoing)>,
        kill_at: Option<&Step>,
    ) -> Result<Option<Vec<(Duration, Exchange)>>> {
        match self
            .open_connections(&requests)
            .and_then(|()| requests.iter().try_for_each(|_| self.client.wait_for_slot()))
        {
            Ok(()) => {}
            Err(Halt::Skip(_)) => return Ok(None),
            Err(Halt::Fatal(error)) => return Err(error),
        }
        let kill = kill_at.zip(self.service.process()).map(|(step, process)| (delay(step), || process.kill()));
        let flights = self.client.http.send_together(requests, kill);
        self.client.exchanges.clear();
        for (_, exchange) in &flights {
            self.client.note(exchange);
            self.client.http.learn_from(exchange, kill_at.is_none() && exchange.is_cut_off());
            if exchange.asks_to_wait()
                && let Err(Halt::Fatal(error)) = self.client.hold_off(exchange, Duration::from_millis(50))
            {
                return Err(error);
            }
        }
        // Such a request never got to the service.
        let is_unsent = |it: &Exchange| matches!(it.reply, Err(TransportError::Tls(_) | TransportError::Rejected(_)));
        Ok((!self.has_lost_target()? && !flights.iter().any(|(_, it)| is_unsent(it))).then_some(flights))
    }

    fn make_ready(&mut self, action: &Action, scope: &Scope) -> Result<(Option<String>, Outgoing), Halt> {
        let actor = self.client.actor_of(&action.request, scope)?;
        let scope = self.client.as_actor(actor.as_deref(), scope)?;
        let outgoing =
            self.client.signed(actor.as_deref(), self.client.render(&action.request, &scope.value())?, &scope)?;
        outgoing.note_secrets();
        Ok((actor, outgoing))
    }

    /// Alone, such a request would be sent again. Here it counts as not sent.
    fn turned_away(&mut self, actor: Option<&str>, exchange: &Exchange) -> Option<String> {
        let reply = exchange.reply.as_ref().ok()?;
        let logs_in = actor.and_then(|name| self.config.actors.get(name)).is_some_and(Actor::logs_in);
        let has_expired = reply.status == 401 && logs_in;
        match actor {
            Some(name) if has_expired => self.client.sessions.get_mut(name).into_iter().for_each(Session::expire),
            actor => self.client.keep_cookies(actor, exchange),
        }
        (has_expired || reply.asks_to_wait()).then(|| exchange.in_a_line())
    }

    /// A handshake would hold one member back, so harmless requests open the connections first.
    fn open_connections(&mut self, members: &[(Duration, Outgoing)]) -> Result<(), Halt> {
        let count = members.len();
        if count < 2 || self.client.http.has_open(members.iter().map(|(_, request)| request)) {
            return Ok(());
        }
        let ready = self
            .config
            .target
            .ready
            .as_ref()
            .and_then(|ready| self.client.render(ready, &self.client.plain_scope().value()).ok());
        let harmless = ready
            .unwrap_or_else(|| Outgoing::bare(Method::OPTIONS, self.client.base.clone(), self.client.timeout(None)));
        (0..count).try_for_each(|_| self.client.wait_for_slot())?;
        // The actor chooses the certificate, and so the connection.
        let requests = members.iter().map(|(_, it)| Outgoing { actor: it.actor.clone(), ..harmless.clone() });
        let flights =
            self.client.http.send_together(requests.map(|it| (Duration::ZERO, it)).collect(), None::<(_, fn())>);
        flights.iter().for_each(|(_, exchange)| self.client.note(exchange));
        flights.iter().try_for_each(|(_, exchange)| self.client.check_transport(exchange).map(drop))
    }
}
