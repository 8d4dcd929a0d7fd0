//! Judges steps that were sent together: is there an order, true to real time, that the model allows?

use base::error::{Error, Result};
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use indexmap::map::Entry;

use super::checker::{Checker, Explanation, Ruling};
use super::state_ref::StateRef;
use super::state_space::Space;
use crate::trace::{Event, Kind, MOST_TOGETHER, Outcome, Violation};

/// The most pairs of state and finished set that one group may take.
const MOST_VISITS: usize = 100_000;

pub struct Judged {
    pub ruling: Ruling,
    /// If the ruling is `Fine`: an order that leads to the shown state.
    pub order: Vec<Placed>,
}

/// An event in an order, with the state after it.
pub struct Placed {
    pub event: usize,
    pub state: StateRef,
    pub cover: u64,
}

/// The events that have taken effect, one bit each, and where that leaves the model.
type Visit = (u128, Explanation);
/// For each visit, the one before it and the event between them.
type Visits = IndexMap<Visit, Option<(usize, usize)>, RandomState>;

impl Checker {
    /// Judges one event, or the events of one group.
    pub fn judge_group(&mut self, space: &mut Space, events: &[Event]) -> Result<Judged> {
        if events.len() > MOST_TOGETHER {
            return Err(Error::input(format!("a group has {} events, and the limit is {MOST_TOGETHER}", events.len())));
        }
        self.judge_overlapping(space, events)
    }

    /// Judges events that are on one clock, in the order in which they were sent.
    pub fn judge_history(&mut self, space: &mut Space, events: &[Event]) -> Result<Ruling> {
        // An unknown step becomes pending when it is sent, so it keeps no others from being judged by themselves.
        let span = |event: &Event| match event.together {
            Some(it) if event.outcome == Some(Outcome::Unknown) => (it.start, it.start),
            it => it.map_or((0, 0), |it| (it.start, it.end)),
        };
        let (mut rest, mut ruling) = (events, Ruling::Fine);
        while let ([first, ..], Ruling::Fine) = (rest, &ruling) {
            let mut busy_until = span(first).1;
            let overlaps = |event: &&Event| {
                let (start, end) = span(event);
                let overlaps = start <= busy_until;
                busy_until = busy_until.max(end);
                overlaps
            };
            let (overlapping, later) = rest.split_at(rest.iter().take_while(overlaps).count().max(1));
            if overlapping.len() >= u128::BITS as usize {
                return Ok(Ruling::Inconclusive(format!("{} or more requests overlapped in a chain", u128::BITS)));
            }
            (ruling, rest) = (self.judge_overlapping(space, overlapping)?.ruling, later);
        }
        Ok(ruling)
    }

    pub(super) fn judge_overlapping(&mut self, space: &mut Space, events: &[Event]) -> Result<Judged> {
        if let [event] = events {
            let (ruling, shown) = (self.judge(space, event)?, self.shown());
            return Ok(Judged {
                ruling,
                order: vec![Placed { event: 0, state: shown.state.clone(), cover: shown.cover }],
            });
        }
        if let Some(event) = events.iter().find(|event| event.outcome.is_none()) {
            return Err(Error::input(format!("{event} is in a group, so it needs an `Outcome`")));
        }
        let (mut visits, all) = (Visits::default(), (1 << events.len()) - 1);
        let ruling =
            self.minding_bounds(space, events, |checker, space| checker.judge_orders(space, events, &mut visits))?;
        // The true order may be one that left the bounds on the way.
        let has_left = matches!(ruling, Ruling::Inconclusive(_)) && has_left_bounds(space, &visits, all)?;
        let ruling = if has_left { Ruling::OutOfBounds } else { ruling };
        let order = if matches!(ruling, Ruling::Fine) { self.order(space, &visits, all)? } else { Vec::new() };
        Ok(Judged { ruling, order })
    }

    fn judge_orders(&mut self, space: &mut Space, events: &[Event], visits: &mut Visits) -> Result<Ruling> {
        let (gave_up, all) = (self.search(space, events, visits)?, (1 << events.len()) - 1);
        let ends = Vec::from_iter(visits.keys().filter(|(finished, _)| *finished == all).map(|(_, end)| *end));
        self.lost_some |= has_left_bounds(space, visits, all)?;
        let explained = match gave_up {
            Some(ruling) => Err(ruling),
            None if !ends.is_empty() => Ok(ends),

            None => {
                let names = Vec::from_iter(events.iter().map(Event::to_string)).join(" and ");
                let message = format!("{names} overlapped, and the model allows their responses in no order");
                Err(Ruling::Violation(Box::new(Violation::new(Kind::NotLinearizable, message))))
            }
        };
        self.conclude(space, explained)
    }

    /// Fills in every visit that some start of an order leads to, or gives the ruling that cut it short.
    fn search(&mut self, space: &mut Space, events: &[Event], visits: &mut Visits) -> Result<Option<Ruling>> {
        let now = self.explanations(space);
        // An unknown step becomes pending, but is held as if taken until its turn comes: it cannot
        // take effect before what was answered earlier than it was sent.
        let mut holds = vec![0_u64; events.len()];
        for (hold, event) in holds.iter_mut().zip(events).filter(|(_, event)| event.outcome == Some(Outcome::Unknown)) {
            if let Err(ruling) = self.explain(space, Vec::new(), event)? {
                return Ok(Some(ruling));
            }
            *hold = 1 << (self.pending.len() - 1);
        }
        let held = holds.iter().sum::<u64>();
        visits.extend(now.into_iter().map(|it| ((0, Explanation { taken: it.taken | held, ..it }), None)));
        // To let it go as early as may be rules nothing out, and saves trying each moment.
        let is_due_before = |own: &Event, other: &Event| {
            let is_sent_first = own.together.zip(other.together).is_some_and(|(own, other)| own.start < other.start);
            own.precedes(other) || own.outcome == Some(Outcome::Unknown) && is_sent_first
        };
        let earlier = |event| (0..events.len()).filter(move |index| is_due_before(&events[*index], event));
        let needs = Vec::from_iter(events.iter().map(|event| earlier(event).map(|index| 1 << index).sum::<u128>()));
        if (0..events.len()).any(|index| needs[index] & 1 << index != 0) {
            return Err(Error::input("an event of a group ends before it starts"));
        }
        let mut position = 0;
        while let Some((&(finished, from), _)) = visits.get_index(position) {
            if visits.len() > MOST_VISITS {
                return Ok(Some(Ruling::Inconclusive(format!("a group has more than {MOST_VISITS} partial orders"))));
            }
            let is_inside = self.keeps(space, from.state)?;
            let is_due = |index: &usize| is_inside && finished & 1 << index == 0 && needs[*index] & !finished == 0;
            for index in (0..events.len()).filter(is_due) {
                let next = match holds[index] {
                    0 => match self.explain(space, vec![from], &events[index])? {
                        Err(doubt @ Ruling::Inconclusive(_)) => return Ok(Some(doubt)),
                        explained => explained.unwrap_or_default(),
                    },
                    hold => vec![Explanation { taken: from.taken & !hold, ..from }],
                };
                let next = match self.closure(space, next)? {
                    Ok(next) => next,
                    Err(ruling) => return Ok(Some(ruling)),
                };
                for to in next {
                    if let Entry::Vacant(visit) = visits.entry((finished | 1 << index, to)) {
                        visit.insert(Some((position, index)));
                    }
                }
            }
            position += 1;
        }
        Ok(None)
    }

    fn order(&self, space: &mut Space, visits: &Visits, all: u128) -> Result<Vec<Placed>> {
        let shown = space.id(&self.shown().state);
        let mut at = visits.keys().position(|(finished, end)| *finished == all && end.state == shown);
        let mut order = Vec::new();
        while let Some(((_, reached), Some((before, event)))) = at.and_then(|at| visits.get_index(at)) {
            let cover = space.facts(reached.state)?.cover;
            order.insert(0, Placed { event: *event, state: space.state(reached.state).clone(), cover });
            at = Some(*before);
        }
        Ok(order)
    }
}

/// Whether some order left the constraints before its last step.
fn has_left_bounds(space: &mut Space, visits: &Visits, all: u128) -> Result<bool> {
    for (_, reached) in visits.keys().filter(|(finished, _)| *finished != all) {
        if space.cover_within_bounds(reached.state)?.is_none() {
            return Ok(true);
        }
    }
    Ok(false)
}
