//! One worker's driver for a cluster: injects faults, and decides how long each request is waited for.

use std::sync::Arc;
use std::time::{Duration, Instant};

use base::error::Result;
use humantime::format_duration;
use itertools::Itertools;

use super::clients::{Clients, Request, Returned, Sent};
use super::members::{Members, Outage};
use crate::api::Inventory;
use crate::config::{ClusterSettings, Config};
use crate::drivers::driver::{Driver, Group, Introduction, Patience, Performed, Start};
use crate::drivers::http::{ApiUsage, TraceState};
use crate::drivers::record::{Ending, Record, Skipped};
use crate::drivers::shared::SharedTarget;
use crate::trace::cluster::{NO_RECOVERY, Status, Timing};
use crate::trace::{Answer, Event, Failure, Fault, Kind, Outcome, Step, StepKind};

/// A request that may be stuck behind a fault is waited for this long, or for four usual answers if that is more.
const LEAST_WAIT: Duration = Duration::from_millis(120);
/// Long enough for a request to reach the socket of a paused member.
const WAIT_FOR_PAUSED: Duration = Duration::from_millis(15);
const FIRST_RETRY: Duration = Duration::from_millis(50);
/// How often a wait looks whether the run is to stop.
const TICK: Duration = Duration::from_millis(100);

pub struct ClusterDriver {
    pub config: Arc<Config>,
    pub settings: Arc<ClusterSettings>,
    pub shared: Arc<SharedTarget>,
    pub worker: usize,
    /// Declared before the clients, so that they die first and no request keeps waiting.
    pub members: Members,
    clients: Clients,
    pub history: History,
    /// The members must be replaced before the next trace.
    pub is_spoilt: bool,
    /// What a member that crashed last wrote.
    pub last_words: Option<String>,
    /// Those of resets.
    pub other_requests: u64,
    /// How long this trace waits for a cluster that has no fault to serve.
    pub ready_within: Duration,
    /// A moving mean of the time that an answer takes with no fault.
    usual_answer: Duration,
}

/// The trace in hand.
pub struct History {
    start: Instant,
    last_stamp: u64,
    pub state: TraceState,
    phase: Phase,
    /// The requests whose answers are still wanted, the oldest first.
    open: Vec<(u64, Timing)>,
    late: Vec<Performed>,
    /// How many requests may yet take effect.
    pub unknown: usize,
    has_lost_a_save: bool,
    pub has_cut_links: bool,
    pub has_written: bool,
    last_member: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// No fault has been injected, so a request that fails is a failure.
    Steady,
    /// Until this moment, the members that should serve are waited for. A request that fails is an unknown outcome.
    Disturbed(Instant),
    /// The faults are over, so each request must get an answer in the end.
    Healed,
}

impl History {
    pub fn new(state: TraceState) -> Self {
        let (last_stamp, open, late, unknown, has_lost_a_save, has_cut_links, has_written, last_member) =
            Default::default();
        let (start, phase) = (Instant::now(), Phase::Steady);
        Self {
            start,
            last_stamp,
            state,
            phase,
            open,
            late,
            unknown,
            has_lost_a_save,
            has_cut_links,
            has_written,
            last_member,
        }
    }

    pub fn is_disturbed(&self) -> bool {
        matches!(self.phase, Phase::Disturbed(_))
    }

    fn micros(&self, moment: Instant) -> u64 {
        (moment - self.start).as_micros() as u64
    }

    fn stamp(&mut self) -> u64 {
        self.last_stamp = self.micros(Instant::now()).max(self.last_stamp + 1);
        self.last_stamp
    }
}

fn skipped(step: &Step, reason: impl ToString) -> Performed {
    Performed::Skipped(Skipped { step: step.clone(), reason: reason.to_string(), answer: None })
}

/// Whether a fault can be why it failed.
fn is_unanswered(record: &Record) -> bool {
    record.outcome() == Outcome::Unknown
}

impl ClusterDriver {
    pub fn open(
        usage: Arc<ApiUsage>,
        settings: Arc<ClusterSettings>,
        shared: Arc<SharedTarget>,
        worker: usize,
    ) -> Result<Self> {
        let config = usage.config.clone();
        let members = Members::start(&config, &settings, &shared, worker)?;
        Ok(Self {
            history: History::new(members.all[0].client.trace_state()),
            clients: Clients::new(usage),
            ready_within: config.target.ready_within,
            config,
            settings,
            shared,
            worker,
            members,
            is_spoilt: false,
            last_words: None,
            other_requests: 0,
            usual_answer: Duration::ZERO,
        })
    }

    fn timing(&mut self) -> Timing {
        let (start, has_lost_a_save) = (self.history.stamp(), self.history.has_lost_a_save);
        Timing { start, faults: self.members.faults, has_lost_a_save, ..Timing::default() }
    }

    pub fn no_recovery(&mut self, member: usize, reason: &str) -> Failure {
        self.is_spoilt = true;
        self.history.last_member = member;
        let (name, limit) = (&self.settings.names[member], format_duration(self.ready_within));
        Failure::doubtful(
            Kind::Timeout,
            NO_RECOVERY,
            format!("with no fault in force, {name} did not serve within {limit}: {reason}"),
        )
    }

    fn inject(&mut self, step: &Step, fault: Fault) -> Result<Performed> {
        let named = Vec::from_iter(step.members().into_iter().filter_map(|name| self.settings.place(name)));
        let faults = match self.members.faults.after(fault, &named) {
            Ok(faults) => faults,
            Err(reason) => return Ok(skipped(step, reason)),
        };
        let timing = Timing { faults, ..self.timing() };
        self.members.change_to(faults)?;
        self.history.has_cut_links |= faults.has_cuts();
        let (now, mut failure) = (Instant::now(), None);
        if step.no_wait {
            self.history.phase = Phase::Disturbed(now);
        } else if faults.is_empty() {
            self.history.phase = Phase::Healed;
            if let Some(Outage::Unready(member, reason)) = self.members.wait_until_serving(self.ready_within)? {
                failure = (!self.shared.stop.is_requested()).then(|| self.no_recovery(member, &reason));
            }
        } else {
            self.history.phase = Phase::Disturbed(now + self.settings.failover_within);
            self.members.wait_until_serving(self.settings.failover_within)?;
        }
        let timing = Some(Timing { end: Some(self.history.micros(Instant::now())), ..timing });
        Ok(Performed::Done(Box::new(Record { timing, failure, ..Record::new(step.clone(), Outcome::Ok) })))
    }

    /// Until when a member has to be asked again, and whether a failure to answer by then is a finding.
    fn deadline(&self, member: usize) -> (Instant, bool) {
        match self.history.phase {
            Phase::Steady | Phase::Healed => (Instant::now() + self.ready_within, true),
            Phase::Disturbed(until) if self.members.faults.should_serve(member) => (until, false),
            Phase::Disturbed(_) => (Instant::now(), false),
        }
    }

    fn short_wait(&self) -> Duration {
        LEAST_WAIT.max(4 * self.usual_answer)
    }

    fn request(&self, step: &Step, member: usize, seed: u64) -> Request {
        let faults = self.members.faults;
        let is_asked =
            |other: &usize| self.settings.declined.is_some() && *other != member && faults.can_talk(member, *other);
        let others = (0..self.members.all.len()).filter(is_asked);
        let members = std::iter::once(member).chain(others).map(|it| (it, self.members.all[it].base_url().clone()));
        let (state, is_under_fault) = (self.history.state.clone(), self.history.phase != Phase::Steady);
        Request { step: step.clone(), seed, state, members: members.collect(), is_under_fault }
    }

    /// The first client that waits for nothing. If all do, the one that has waited longest gives up.
    fn free_client(&mut self) -> usize {
        let open = &mut self.history.open;
        let free = (0..self.settings.clients).find(|client| open.iter().all(|(_, it)| it.client != *client));
        free.unwrap_or_else(|| open.remove(0).1.client)
    }

    fn call(&mut self, step: &Step, seed: u64) -> Result<Performed> {
        let member = step.member.as_deref().and_then(|name| self.settings.place(name)).unwrap_or(0);
        let (config, status) = (self.config.clone(), self.members.faults.status(member));
        let (Some(action), false) = (config.actions.get(&step.action), status == Status::Killed) else {
            return Ok(skipped(step, "its member is not running"));
        };
        // The saved names change, so an answer that overlaps this step could be read against the wrong ones.
        let saves = action.saves_anything();
        if saves {
            self.history.open.clear();
        }
        let mut timing = Timing { client: self.free_client(), member, ..self.timing() };
        let ((deadline, is_due), mut pause) = (self.deadline(member), FIRST_RETRY);
        let is_hasty = step.no_wait && !saves;
        self.history.last_member = member;
        let record = loop {
            let (ticket, now) =
                (self.clients.send(self.request(step, member, seed), &self.members.all[0])?, Instant::now());
            let until = match status {
                _ if is_hasty => now + self.usual_answer / 2,
                Status::Paused => now + WAIT_FOR_PAUSED,
                // The request's own timeout ends this.
                _ if is_due => now + Duration::from_secs(86_400),
                _ => deadline.max(now + self.short_wait()),
            };
            let Some(returned) = self.wait_for(Some(ticket), until)? else {
                self.history.open.extend((!saves).then_some((ticket, timing)));
                let name = action.operator.get_ref().clone();
                let unknown = Record::new(step.clone(), Outcome::Unknown);
                break Record { event: Event { name, ..unknown.event.clone() }, ..unknown };
            };
            (timing.member, timing.end) = (returned.member, Some(self.history.micros(returned.at)));
            let (record, was_declined) = match returned.result? {
                Sent::Taken(record) if !is_unanswered(&record) => {
                    self.history.state = returned.state;
                    break *record;
                }
                Sent::Taken(record) if self.history.phase == Phase::Steady => {
                    // An election may come by itself, or from the last trace's faults.
                    break Record {
                        failure: record.failure.clone().map(|it| Failure { is_doubtful: true, ..it }),
                        ..*record
                    };
                }
                Sent::Taken(record) => (record, false),
                Sent::Declined(record) => (record, true),
                Sent::Not(unsent) if timing.lost_tries == 0 => return Ok(unsent),
                Sent::Not(_) => {
                    return Ok(Performed::Ended(Ending::Inconclusive(format!("{step} could not be sent again"))));
                }
            };
            let is_last = is_hasty || Instant::now() + pause > deadline || !self.shared.stop.pause(pause);
            if is_last {
                let (reason, has_failed) =
                    (record.detail.in_a_line(), is_due && !is_hasty && !self.shared.stop.is_requested());
                if was_declined && timing.lost_tries == 0 && !has_failed {
                    return Ok(skipped(step, reason));
                }
                let failure = has_failed.then(|| self.no_recovery(timing.member, &reason));
                let event = Event { outcome: Some(Outcome::Unknown), observed: Vec::new(), ..record.event.clone() };
                break Record {
                    failure,
                    event,
                    answer: Answer { code: record.answer.code, ..Answer::of(Outcome::Unknown) },
                    ..*record
                };
            }
            (timing.lost_tries, timing.end, pause) = (timing.lost_tries + usize::from(!was_declined), None, pause * 2);
        };
        Ok(Performed::Done(Box::new(self.noted(record, timing, saves))))
    }

    fn noted(&mut self, mut record: Record, timing: Timing, saves: bool) -> Record {
        let (history, unknown) = (&mut self.history, timing.lost_tries + usize::from(is_unanswered(&record)));
        history.unknown += unknown;
        history.has_lost_a_save |= saves && unknown > 0;
        history.has_written |= record.has_written();
        if history.phase == Phase::Steady && unknown == 0 {
            self.usual_answer = (7 * self.usual_answer + record.answer.duration) / 8;
        }
        // An assertion may rest on the value that was lost.
        record.failure.take_if(|it| it.kind == Kind::ObservationMismatch && history.has_lost_a_save);
        Record {
            is_final: false,
            timing: Some(Timing { has_lost_a_save: history.has_lost_a_save, ..timing }),
            ..record
        }
    }

    /// Waits for one request, or with no ticket for all that are open. Other answers that come meanwhile are late ones.
    fn wait_for(&mut self, ticket: Option<u64>, until: Instant) -> Result<Option<Returned>> {
        while ticket.is_some() || !self.history.open.is_empty() {
            match self.clients.receive(until.min(Instant::now() + TICK)) {
                Some(returned) if Some(returned.ticket) == ticket => return Ok(Some(returned)),
                Some(returned) => self.note_late(returned)?,
                None if Instant::now() >= until || self.shared.stop.is_requested() => break,
                None => {}
            }
        }
        Ok(None)
    }

    fn note_late(&mut self, returned: Returned) -> Result<()> {
        let history = &mut self.history;
        let Some(place) = history.open.iter().position(|(ticket, _)| *ticket == returned.ticket) else { return Ok(()) };
        let (_, timing) = history.open.remove(place);
        if let Sent::Taken(record) = returned.result? {
            history.unknown -= usize::from(!is_unanswered(&record));
            let timing = Some(Timing { end: Some(history.micros(returned.at)), member: returned.member, ..timing });
            history.late.push(Performed::Answered(Box::new(Record {
                timing,
                failure: None,
                is_final: false,
                ..*record
            })));
        }
        Ok(())
    }
}

impl Driver for ClusterDriver {
    fn reset(&mut self, patience: Patience) -> Result<Start> {
        let (full, short) =
            (self.config.target.ready_within, 3 * self.members.slowest_recovery + Duration::from_secs(1));
        self.ready_within = if patience.short_timeout.is_some() { short.min(full) } else { full };
        self.begin_trace()
    }

    fn perform(&mut self, group: Group, _: &mut Inventory) -> Result<Vec<Performed>> {
        let mut all = Vec::new();
        for step in group.steps {
            // `finish` reports it.
            if self.members.crash().is_some() {
                return Ok(vec![Performed::Ended(Ending::Failed)]);
            }
            all.push(match step.kind() {
                StepKind::Call => self.call(step, group.seed)?,
                StepKind::Inject(fault) => self.inject(step, fault)?,
            });
            self.wait_for(None, Instant::now())?;
            all.append(&mut self.history.late);
        }
        Ok(all)
    }

    fn last_answers(&mut self) -> Result<Vec<Performed>> {
        self.wait_for(None, Instant::now() + self.short_wait())?;
        Ok(std::mem::take(&mut self.history.late))
    }

    fn sent(&self) -> u64 {
        self.clients.sent + self.other_requests
    }

    fn finish(&mut self, patience: Patience) -> Result<Option<Failure>> {
        self.end_trace(patience)
    }

    fn introduction(&self) -> Introduction {
        let names = self.settings.names.iter().join(", ");
        Introduction { target: Some(format!("a cluster of {names}, started by tlafuzz")), endpoint: None }
    }

    fn log_tail(&self) -> String {
        self.last_words.clone().unwrap_or_else(|| self.members.all[self.history.last_member].service.log.tail())
    }

    fn clear_log(&mut self) {
        self.members.all.iter().for_each(|member| member.service.log.clear_tail());
    }
}
