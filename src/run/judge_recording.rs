//! Judges recorded events as they come, trace by trace, and keeps only what has a bounded size.

use std::collections::BTreeSet;
use std::sync::Arc;

use base::error::{Error, Result};
use indexmap::IndexMap;
use tla::Call;

use crate::graph::Distinct;
use crate::model::{Checker, Outset, Ruling, Space, StateRef};
use crate::trace::{ActionCounts, Event, Kind, MOST_TOGETHER, Outcome, Recorded, Violation, hash_of};

/// A trace keeps its last two stretches for a counterexample. Each ends at one of these limits.
const STRETCH_EVENTS: usize = 10_000;
const STRETCH_BYTES: usize = 2 << 20;
const MOST_NAMES: usize = 1_000;

#[derive(Default)]
pub struct Totals {
    pub passed: u64,
    pub failed: u64,
    pub out_of_bounds: u64,
    pub inconclusive: u64,
    /// The events that the model had to allow or to forbid. One of unknown outcome is not among them.
    pub judged: u64,
    /// The events that came after their trace was over.
    pub skipped: u64,
    /// Some event changed the state, or failed.
    pub has_moved: bool,
    pub actions: IndexMap<String, ActionCounts>,
    pub states: Distinct,
    pub transitions: Distinct,
    /// The invariants and properties that were false in some remaining states, though not in all.
    pub doubted: BTreeSet<String>,
}

impl Totals {
    fn cover(&mut self, checker: &Checker) {
        checker.remaining().for_each(|it| self.states.add(it.cover));
        self.doubted.extend(checker.doubted.iter().cloned());
    }

    fn count(&mut self, event: &Event, ruling: &Ruling) {
        let Some(outcome) = event.outcome.filter(|_| event.internal.is_none() && !event.restart) else { return };
        self.judged += u64::from(outcome != Outcome::Unknown && !matches!(ruling, Ruling::Inconclusive(_)));
        // A label may be anything, such as a time.
        let has_room = self.actions.len() < MOST_NAMES || self.actions.contains_key(&*event.name);
        self.actions
            .entry(if has_room { event.name.to_string() } else { "(others)".to_owned() })
            .or_default()
            .add(outcome);
    }

    pub fn traces(&self) -> u64 {
        self.passed + self.failed + self.out_of_bounds + self.inconclusive
    }
}

/// A trace whose judging is over.
pub struct Judged {
    pub first_line: u64,
    /// The number of its first event in the file.
    pub first_event: u64,
    pub ending: LogEnding,
}

pub enum LogEnding {
    Passed,
    Failed(Box<FailedTrace>),
    OutOfBounds { line: u64 },
    Inconclusive { line: u64, reason: String },
}

pub struct FailedTrace {
    pub at: Recorded,
    pub violation: Violation,
    /// One of the states before the event.
    pub state: StateRef,
    pub other_states: usize,
    /// Ends before the event, or with it if the model took it and broke an invariant.
    pub history: History,
}

/// The latest events of a trace.
pub struct History {
    /// The checker before them.
    start: Checker,
    is_whole: bool,
    older: Vec<Event>,
    /// The checker between the two stretches.
    middle: Option<Checker>,
    newer: Vec<Event>,
    newer_bytes: usize,
}

impl History {
    fn new(start: Checker) -> Self {
        Self { start, is_whole: true, older: Vec::new(), middle: None, newer: Vec::new(), newer_bytes: 0 }
    }

    fn add(&mut self, events: Vec<Event>, bytes: usize, after: &Checker) {
        self.newer.extend(events);
        self.newer_bytes += bytes;
        if self.newer.len() >= STRETCH_EVENTS || self.newer_bytes > STRETCH_BYTES {
            if let Some(middle) = self.middle.replace(after.clone()) {
                (self.start, self.is_whole) = (middle, false);
            }
            (self.older, self.newer_bytes) = (std::mem::take(&mut self.newer), 0);
        }
    }

    pub fn outset(&self) -> Outset<'_> {
        if self.is_whole { Outset::Initial(self.start.internal()) } else { Outset::Midway(&self.start) }
    }

    pub fn events(&self) -> Vec<Event> {
        [&self.older[..], &self.newer].concat()
    }
}

struct OpenTrace {
    first_line: u64,
    first_event: u64,
    checker: Checker,
    history: History,
}

pub struct LogCheck {
    pub space: Space,
    pub totals: Totals,
    /// What each trace starts from.
    fresh: Checker,
    open: Option<OpenTrace>,
    /// The events of a group that may have more members.
    group: Vec<Recorded>,
    /// The trace is over, and its reset has not come yet.
    is_skipping: bool,
    keeps_history: bool,
}

impl LogCheck {
    pub fn new(mut space: Space, internal: Arc<[Call]>, keeps_history: bool) -> Result<Self> {
        space.needs_keys = false;
        let fresh = Checker::start(&mut space, internal)?;
        Ok(Self {
            space,
            totals: Totals::default(),
            fresh,
            open: None,
            group: Vec::new(),
            is_skipping: false,
            keeps_history,
        })
    }

    /// Sets the internal actions of the traces that begin from now on.
    pub fn set_internal(&mut self, internal: Arc<[Call]>) -> Result<()> {
        self.fresh = Checker::start(&mut self.space, internal)?;
        Ok(())
    }

    /// Judges the group in hand, unless `next` belongs to it. Gives the trace that the group ends, if it ends one.
    pub fn end_group_before(&mut self, next: &Event) -> Result<Option<Judged>> {
        if self.group.last().is_none_or(|last| last.event.is_with(next)) {
            return Ok(None);
        }
        let group = std::mem::take(&mut self.group);
        self.judge(group)
    }

    /// Follows `end_group_before`. Gives the trace that this event ends, if it ends one.
    pub fn take(&mut self, mut recorded: Recorded) -> Result<Option<Judged>> {
        let event = &mut recorded.event;
        if event.reset {
            self.is_skipping = false;
            return Ok(self
                .open
                .take()
                .map(|trace| self.close(trace.first_line, trace.first_event, LogEnding::Passed)));
        }
        if event.name.is_empty()
            && *event == (Event { params: event.params.clone(), outcome: event.outcome, ..Event::default() })
        {
            return Err(Error::input("this event has no `Name`").fix("name the action, or write {\"Reset\": true}"));
        }
        event.outcome.get_or_insert(Outcome::Ok);
        if let Some(names) = &event.internal {
            self.set_internal(self.space.resolve_internal(names)?)?;
            if self.open.is_none() {
                return Ok(None);
            }
        }
        let is_grouped = event.is_with(event);
        if is_grouped || self.is_skipping && !event.name.is_empty() && event.record.is_none() {
            // A wrong name is an error at its own line, even where nothing is judged yet.
            self.space.trim();
            self.space.resolve_action(event)?;
        }
        if self.is_skipping {
            self.totals.skipped += 1;
        } else if !is_grouped {
            return self.judge(vec![recorded]);
        } else if self.group.len() < MOST_TOGETHER {
            self.group.push(recorded);
        } else {
            return Err(Error::input(format!("this group has more than {MOST_TOGETHER} events, which is the limit")));
        }
        Ok(None)
    }

    fn begin(&mut self, first: &Recorded) -> OpenTrace {
        let checker = self.fresh.clone();
        self.totals.cover(&checker);
        OpenTrace { first_line: first.line, first_event: first.number, history: History::new(checker.clone()), checker }
    }

    /// Judges one event, or one group. A group stands at the line of its first event.
    fn judge(&mut self, mut group: Vec<Recorded>) -> Result<Option<Judged>> {
        let bytes = group.iter().map(|recorded| recorded.bytes).sum();
        let mut events = Vec::from_iter(group.iter_mut().map(|recorded| std::mem::take(&mut recorded.event)));
        let mut at = group.swap_remove(0);
        let mut trace = self.open.take().unwrap_or_else(|| self.begin(&at));
        let (before, other_states) = (trace.checker.shown().clone(), trace.checker.remaining().count() - 1);
        let keys = |checker: &Checker| Vec::from_iter(checker.remaining().map(|it| it.state.fingerprint()));
        let unmoved = (!self.totals.has_moved).then(|| keys(&trace.checker));
        let judged =
            trace.checker.judge_group(&mut self.space, &events).inspect_err(|_| self.totals.inconclusive += 1)?;
        events.iter().for_each(|event| self.totals.count(event, &judged.ruling));
        self.totals.has_moved =
            unmoved.is_none_or(|before| before != keys(&trace.checker)) || !matches!(judged.ruling, Ruling::Fine);
        let ending = match judged.ruling {
            Ruling::Fine | Ruling::PassedOver => {
                self.totals.cover(&trace.checker);
                let mut from = before.cover;
                for placed in judged.order.iter().filter(|placed| events[placed.event].internal.is_none()) {
                    let Event { name, params, outcome, .. } = &events[placed.event];
                    self.totals.transitions.add(hash_of((from, name, params, outcome, placed.cover)));
                    from = placed.cover;
                }
                if self.keeps_history {
                    trace.history.add(events, bytes, &trace.checker);
                }
                self.open = Some(trace);
                return Ok(None);
            }
            Ruling::OutOfBounds => LogEnding::OutOfBounds { line: at.line },
            Ruling::Inconclusive(reason) => LogEnding::Inconclusive { line: at.line, reason },
            Ruling::Violation(violation) => {
                let mut history = trace.history;
                at.event = events[0].clone();
                if violation.kind.is_in_design() {
                    history.newer.append(&mut events);
                }
                let is_forbidden = violation.kind == Kind::AcceptedButForbidden;
                let reason = if is_forbidden { trace.checker.why_forbidden(&mut self.space, &at.event)? } else { None };
                let (violation, state) = (Violation { reason, ..*violation }, before.state);
                LogEnding::Failed(Box::new(FailedTrace { at, violation, state, other_states, history }))
            }
        };
        self.is_skipping = true;
        Ok(Some(self.close(trace.first_line, trace.first_event, ending)))
    }

    fn close(&mut self, first_line: u64, first_event: u64, ending: LogEnding) -> Judged {
        *match ending {
            LogEnding::Passed => &mut self.totals.passed,
            LogEnding::Failed(_) => &mut self.totals.failed,
            LogEnding::OutOfBounds { .. } => &mut self.totals.out_of_bounds,
            LogEnding::Inconclusive { .. } => &mut self.totals.inconclusive,
        } += 1;
        Judged { first_line, first_event, ending }
    }

    /// Counts the trace in hand as inconclusive, when the rest of it will never be read.
    pub fn abandon(&mut self) {
        self.totals.inconclusive += u64::from(self.open.take().is_some());
    }
}
