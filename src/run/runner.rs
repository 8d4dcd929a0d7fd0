//! Runs a trace: the API and the checker advance together, one step at a time.

use super::history::{Described, Ending, Record, Run, SeenState};
use super::setup::{Oracle, Setup};
use crate::error::{Error, Result};
use crate::graph::ResponseFacts;
use crate::model::{Checker, Client, Ruling};
use crate::oracle::{Resolved, signatures};
use crate::target::{Attempt, Sending, Target};
use crate::trace::{Event, Fault, Input, Kind, Outcome, Step, groups, mix};

pub struct Runner<'a> {
    pub setup: &'a Setup,
    pub target: Target,
    server: Option<Client>,
    /// A request that timed out may yet take effect, so what the next trace finds counts only if it comes back.
    pub timed_out: bool,
    /// A crash that came to light only when the next trace began.
    pub late_crash: Option<Fault>,
    counted: u64,
}

/// The likeliest comes first, since faults are explained from it: a step that failed seldom took effect.
pub fn places(checker: &Checker) -> Vec<SeenState> {
    let mut remaining: Vec<_> = checker.remaining().collect();
    remaining.sort_by_key(|it| it.taken.count_ones());
    remaining.iter().map(|it| SeenState { key: it.cover, state: Described::Model(it.state.clone()) }).collect()
}

/// Notes a step that was not sent.
pub fn sent(run: &mut Run, step: &Step, sending: Sending) -> Option<Attempt> {
    match sending {
        Sending::Sent(attempt) => return Some(*attempt),
        Sending::Skipped(reason) => run.skipped.push((step.clone(), reason)),
        Sending::Interrupted => {
            run.ending =
                Some(Ending::Inconclusive("the target was away, or turned requests away, for a while".to_owned()));
        }
    }
    None
}

impl<'a> Runner<'a> {
    pub fn open(setup: &'a Setup, worker: usize) -> Result<Self> {
        let server = setup.server().map(Client::new).transpose()?;
        Ok(Self {
            setup,
            target: Target::open(setup.config.clone(), setup.shared.clone(), worker)?,
            server,
            timed_out: false,
            late_crash: None,
            counted: 0,
        })
    }

    /// How many requests have gone out since this was last asked.
    pub fn take_uncounted(&mut self) -> u64 {
        self.target.sent() - std::mem::replace(&mut self.counted, self.target.sent())
    }

    pub fn begin(&mut self) -> Result<Run> {
        let start = self.target.begin()?;
        self.late_crash = start.late_crash;
        let checker =
            self.setup.model().map(|model| Checker::start(&mut model.space(), model.internal.clone())).transpose()?;
        let knowledge = ResponseFacts::new(!self.setup.config.actors.is_empty());
        Ok(Run {
            prelude: start.exchanges,
            start: match self.setup.oracle {
                Oracle::Signatures => vec![signatures::place(self.setup, &knowledge)],
                _ => checker.as_ref().map(places).unwrap_or_default(),
            },
            knowledge,
            checker,
            follows_timeout: std::mem::take(&mut self.timed_out),
            ..Run::default()
        })
    }

    /// Sends a step and judges it. Says whether it was sent. `seed` is for data that the step lacks.
    pub fn step(&mut self, run: &mut Run, mut step: Step, seed: u64) -> Result<bool> {
        let (sending, input) = match self.setup.catalog.operations().filter(|_| step.input.is_some()) {
            Some(operations) => signatures::send(operations, &mut self.target, &run.knowledge, &step)?,
            None => (self.target.perform(&mut step, seed)?, Resolved::default()),
        };
        let Some(attempt) = sent(run, &step, sending) else { return Ok(false) };
        self.judge(run, step, &input, attempt).map(|()| true)
    }

    pub fn judge(&mut self, run: &mut Run, step: Step, input: &Resolved, attempt: Attempt) -> Result<()> {
        let ruling = match (self.setup.model(), &mut run.checker) {
            (Some(model), Some(checker)) if !attempt.is_final => checker.judge(&mut model.space(), &attempt.event)?,
            _ => Ruling::PassedOver,
        };
        let checker = run.checker.as_ref().filter(|_| matches!(ruling, Ruling::Fine));
        run.doubted.extend(checker.iter().flat_map(|checker| &checker.doubted));

        let mut after = checker.map(places).unwrap_or_default();
        if matches!(self.setup.oracle, Oracle::Signatures) && !attempt.is_final {
            signatures::learn(self.setup, &mut run.knowledge, &step, input, &attempt);
            after = vec![signatures::place(self.setup, &run.knowledge)];
        }
        self.record(run, step, attempt, after);
        self.assess(run, ruling, &input.input);
        run.abridge_last(1);
        Ok(())
    }

    pub fn record(&mut self, run: &mut Run, step: Step, attempt: Attempt, after: Vec<SeenState>) {
        let operation = self
            .setup
            .operations
            .as_ref()
            .and_then(|operations| operations.called(&step, &attempt, self.target.base_url()));
        self.timed_out |= attempt.fault.as_ref().is_some_and(|fault| fault.kind == Kind::Timeout);
        run.records.push(Record { step, attempt, operation, after });
    }

    /// Turns the ruling on the last record, and its own fault, into faults.
    pub fn assess(&mut self, run: &mut Run, ruling: Ruling, input: &Input) {
        let Some(Record { attempt: Attempt { fault, is_final, .. }, .. }) = run.records.last() else { return };
        let (fault, is_final) = (fault.clone(), *is_final);
        match ruling {
            Ruling::Fine | Ruling::PassedOver => {}
            Ruling::OutOfBounds => run.ending = Some(Ending::OutOfBounds),
            Ruling::Inconclusive(reason) => run.ending = Some(Ending::Inconclusive(reason)),
            Ruling::Violation(violation) => {
                run.add_fault(Fault::against_model(violation));
                run.ending = Some(Ending::Failed);
                return;
            }
        }
        if let Some(fault) = fault {
            if is_final || fault.is_doubtful || !matches!(fault.kind, Kind::ErrorResponse | Kind::UnexpectedResponse) {
                run.ending = Some(Ending::Failed);
            }
            if self.setup.detects(fault.kind) {
                run.add_fault(fault);
            }
            return;
        }
        for found in self.setup.scrutiny.faults(self.setup, run, input) {
            let action = &run.records[run.records.len() - 1].step.action;
            let is_same = |fault: &Fault| {
                (fault.kind, &fault.detail, &run.records[fault.at].step.action) == (found.kind, &found.detail, action)
            };
            if self.setup.detects(found.kind) && !run.faults.iter().any(is_same) {
                run.add_fault(found);
            }
        }
    }

    pub fn finish(&mut self, run: &mut Run) -> Result<()> {
        let crash = self.target.finish()?;
        if let Some(crash) =
            crash.filter(|_| !run.records.is_empty() && !run.faults.iter().any(|fault| fault.kind == Kind::Crash))
        {
            run.add_fault(crash);
        }
        self.post(run)
    }

    /// Runs a whole trace from a reset.
    pub fn replay(&mut self, trace: &[Step], seed: u64) -> Result<Run> {
        let mut run = self.begin()?;
        for (group, index) in groups(trace).zip(0..) {
            if !run.is_over() {
                self.group(&mut run, group, mix(seed, index))?;
            }
        }
        self.finish(&mut run)?;
        Ok(run)
    }

    /// Posts the trace to a TLC server in another process. Its reply gives the keys that are scored.
    fn post(&mut self, run: &mut Run) -> Result<()> {
        let Some(server) = &self.server else { return Ok(()) };
        let is_judged = matches!(self.setup.oracle, Oracle::Model(_));
        let is_posted = |record: &Record| {
            if is_judged { !record.after.is_empty() } else { record.attempt.event.outcome == Some(Outcome::Ok) }
        };
        let names = self.setup.config.model.internal.iter().map(|name| name.get_ref().clone()).collect();
        let mut events = Vec::from_iter(is_judged.then(|| Event { internal: Some(names), ..Event::default() }));
        events.extend(run.records.iter().filter(|record| is_posted(record)).map(
            |record| match &record.attempt.event {
                event if is_judged => event.clone(),
                Event { name, params, .. } => Event { name: name.clone(), params: params.clone(), ..Event::default() },
            },
        ));
        events.push(Event::reset());
        let reply = server.execute(&events)?;
        let (keys, texts) = (reply.keys.unwrap_or_default(), reply.states.unwrap_or_default());
        if is_judged {
            // The server may find another way through a group, to the same end.
            let least = |record: &Record| record.after.iter().map(|place| place.key.cast_signed()).min();
            let posted = run.records.iter().enumerate().filter_map(|(index, record)| Some((index, least(record)?)));
            let mut keys = keys.iter().skip(1);
            let agrees =
                |(index, own): (usize, i64)| keys.next().is_some_and(|key| run.is_midway(index) || *key == own);
            if reply.violation.is_some() || !{ posted }.all(agrees) || keys.next().is_some() {
                return Err(
                    Error::unusable("the TLC server's model has changed during the run").mend("start the run again")
                );
            }
            return Ok(());
        }
        let texts = texts.into_iter().chain(std::iter::repeat(String::new()));
        let mut places = keys
            .into_iter()
            .zip(texts)
            .map(|(key, text)| SeenState { key: key.cast_unsigned(), state: Described::Text(text) });
        run.start = places.next().into_iter().collect();
        // Such a server may leave out or merge states, so the later ones can belong to later steps.
        let mut now = run.start.clone();
        for record in &mut run.records {
            if let Some(place) = is_posted(record).then(|| places.next()).flatten() {
                now = vec![place];
            }
            record.after = now.clone();
        }
        if let Some(last) = run.records.last_mut() {
            last.after.extend(places);
        }
        Ok(())
    }
}
