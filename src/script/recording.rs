//! The requests of a failing run, in the order in which they were sent.

use std::any::Any;
use std::time::{Duration, Instant};

use itertools::Itertools;
use url::Url;

use crate::drivers::Record;
use crate::drivers::http::{AsHttp, Exchange, Tape};
use crate::oracle::Run;
use crate::trace::{Evidence, Failure};

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub exchange: &'a Exchange,
    /// The step that sent it, with that step's place in the trace.
    pub step: Option<(usize, &'a Record)>,
    /// It is part of the reset or the setup.
    pub is_prelude: bool,
}

impl Call<'_> {
    /// Steps with the same number were sent together.
    pub fn group(&self) -> Option<u32> {
        self.step?.1.step.together.map(|it| it.group)
    }

    /// How long after the first of its group it was sent.
    pub fn delay(&self) -> Duration {
        let together = self.step.and_then(|(_, record)| record.step.together);
        Duration::from_micros(together.map_or(0, |it| it.delay_us.into()))
    }
}

pub struct Recording<'a> {
    pub calls: Vec<Call<'a>>,
    pub tape: &'a Tape,
    pub base: &'a Url,
}

pub fn evidence_of(failure: &Failure) -> Vec<&Evidence> {
    let exhibits = failure.law.iter().flat_map(|it| &it.exhibits).filter_map(|it| it.evidence.as_deref());
    exhibits.chain(failure.evidence.as_deref()).collect()
}

fn prelude_of(run: &Run) -> Option<&Vec<Exchange>> {
    (run.prelude.as_deref()? as &dyn Any).downcast_ref()
}

pub fn tape_of(run: &Run) -> Option<&Tape> {
    (run.tape.as_deref()? as &dyn Any).downcast_ref()
}

/// For a run that was not taken to its end. `base` is the first worker's, whose port may be another.
pub fn tape_of_steps(run: &Run, base: &Url) -> Option<Tape> {
    let (steps, mut tape) = (run.records.iter().filter_map(AsHttp::http), Tape::default());
    prelude_of(run)?.iter().chain(steps.flat_map(|it| &it.attempt.exchanges)).for_each(|it| tape.add(it));
    tape.base = tape.exchanges.last()?.request.url.join(base.path()).ok();
    Some(tape)
}

impl<'a> Recording<'a> {
    /// Up to the last request that the failure rests on.
    pub fn of(run: &'a Run, tape: &'a Tape, failure: &Failure) -> Option<Self> {
        let prelude = prelude_of(run);
        let in_steps = run.records.iter().enumerate().take(failure.at + 1).flat_map(|(place, record)| {
            record
                .http()
                .into_iter()
                .flat_map(move |it| it.attempt.exchanges.iter().map(move |it| (it, (place, record))))
        });
        let steps = Vec::from_iter(in_steps);
        let is_taped = |exchange: &Exchange| tape.exchanges.iter().any(|it| it.sent_at == exchange.sent_at);
        let proofs = evidence_of(failure).into_iter().flat_map(|it| it.sent_at.iter().copied());
        let taped = proofs.filter(|time| tape.exchanges.iter().any(|it| it.sent_at == *time));
        // A write by which a law checked the step may be what failed.
        let aside = failure.aside.as_ref().and_then(|aside| {
            let mut later =
                tape.exchanges.iter().skip_while(|it| steps.iter().any(|(step, _)| it.sent_at <= step.sent_at));
            later.find(|it| it.status() == aside.code && !it.request.method.is_safe()).map(|it| it.sent_at)
        });
        let end = steps.iter().map(|(it, _)| it.sent_at).chain(taped).chain(aside).max()?;
        if !steps.iter().all(|(it, _)| is_taped(it)) {
            return None;
        }
        let call = |exchange: &'a Exchange| Call {
            exchange,
            step: steps.iter().find(|(it, _)| it.sent_at == exchange.sent_at).map(|(_, step)| *step),
            is_prelude: prelude.is_some_and(|all| all.last().is_some_and(|last| exchange.sent_at <= last.sent_at)),
        };
        let sent = tape.exchanges.iter().filter(|it| it.sent_at <= end && !it.asks_to_wait());
        let mut calls = Vec::from_iter(sent.sorted_by_key(|it| it.sent_at).map(call));
        let expired = Vec::from_iter(calls.iter().enumerate().filter_map(|(place, call)| {
            let (own, later) = (&call.exchange.request, &calls[place + 1..]);
            let is_repeated = || {
                later.iter().take(4).map(|it| &it.exchange.request).any(|it| it.url == own.url && it.actor == own.actor)
            };
            (call.exchange.status() == Some(401) && own.actor.is_some() && is_repeated())
                .then_some(call.exchange.sent_at)
        }));
        calls.retain(|call| !expired.contains(&call.exchange.sent_at));
        Some(Self { calls, tape, base: tape.base.as_ref()? })
    }

    pub fn place_of(&self, sent_at: Instant) -> Option<usize> {
        self.calls.iter().position(|it| it.exchange.sent_at == sent_at)
    }

    /// The path within the service's base, if it is there.
    pub fn path_of(&self, exchange: &'a Exchange) -> Option<&'a str> {
        let (url, base) = (&exchange.request.url, self.base.path().trim_end_matches('/'));
        let path = url.path().strip_prefix(base).filter(|it| it.is_empty() || it.starts_with('/'));
        path.filter(|_| url.origin() == self.base.origin())
    }
}
