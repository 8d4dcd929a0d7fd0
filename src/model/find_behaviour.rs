//! Finds one behaviour of the model that explains a list of events. The checker keeps only sets of
//! states, and one state picked from each set need not follow from the one before.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use base::error::Result;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use tla::Call;

use super::checker::{Checker, Explanation, restarted};
use super::state_ref::StateRef;
use super::state_space::{CallId, Space, StateId};
use crate::trace::{Event, Outcome};

const MOST_POINTS: usize = 500_000;

/// A state of a behaviour, with the step that led to it. The first state has none.
pub struct Moment {
    pub step: Option<Call>,
    pub state: StateRef,
}

/// Where a behaviour begins.
#[derive(Clone, Copy)]
pub enum Outset<'a> {
    /// In an initial state, with these internal actions.
    Initial(&'a Arc<[Call]>),
    /// In one of the states that a checker held.
    Midway(&'a Checker),
}

/// What may happen once the events before it are explained.
struct Stage {
    internal: Arc<[Call]>,
    /// How many of the steps of unknown outcome have been sent.
    pending: usize,
    /// One event or none, or the events of a group that have a known outcome.
    events: Vec<Event>,
}

/// A stage's number, those of its events that are explained with one bit each, and how things stand there.
type Point = (usize, u32, Explanation);

/// For each point but the first ones, the index of the point before it and the step between them.
type Routes = IndexMap<Point, Option<(usize, Option<CallId>)>, RandomState>;

/// `None` if the search for it grows too large. Refusals are no steps of the model, so they leave no moment.
pub fn find(space: &mut Space, outset: Outset, events: &[Event]) -> Result<Option<Vec<Moment>>> {
    // This trims the cache, which nothing may do once ids are held.
    let (mut rules, _) = Checker::from_states(space, Arc::default(), &[])?;
    let (starts, internal, pending): (Vec<_>, _, &[Call]) = match outset {
        Outset::Initial(internal) => (
            space
                .initial()
                .iter()
                .map(|it| Explanation { state: space.id(it), taken: 0, broke: None, strayed: 0 })
                .collect(),
            internal,
            &[],
        ),
        Outset::Midway(checker) => {
            let held = checker.remaining.iter().map(|it| Explanation {
                strayed: 0,
                state: space.id(&it.state),
                taken: it.taken,
                broke: None,
            });
            (held.collect(), checker.internal(), &checker.pending)
        }
    };
    let mut pending = pending.iter().map(|call| space.call_id(call)).collect();
    let stages = stages(space, internal.clone(), &mut pending, events)?;
    let mut came_from: Routes = starts.into_iter().map(|start| ((0, 0, start), None)).collect();
    // The furthest stage comes first and the oldest point in it, so hidden steps are taken only where needed.
    let mut open: BinaryHeap<_> = (0..came_from.len()).map(|index| (0, Reverse(index))).collect();
    while let Some((_, Reverse(index))) = open.pop()
        && let Some((&(number, done, now), _)) = came_from.get_index(index)
        && came_from.len() <= MOST_POINTS
    {
        if number == stages.len() {
            return Ok(Some(walk_back(space, &came_from, index)));
        }
        if !space.facts(now.state)?.in_bounds {
            continue;
        }
        let stage = &stages[number];
        let onward = stage.onward(space, &mut rules, (number, done, now))?;
        let hidden =
            stage.hidden(space, &pending, now)?.into_iter().map(|(call, next)| (Some(call), (number, done, next)));
        for (call, point) in onward.into_iter().chain(hidden) {
            let entry = came_from.entry(point);
            let place = entry.index();
            entry.or_insert_with(|| {
                open.push((point.0, Reverse(place)));
                Some((index, call))
            });
        }
    }
    Ok(None)
}

fn stages(
    space: &mut Space,
    mut internal: Arc<[Call]>,
    pending: &mut Vec<CallId>,
    events: &[Event],
) -> Result<Vec<Stage>> {
    let mut stages = Vec::new();
    for batch in events.chunk_by(Event::is_with) {
        let (unknown, known): (Vec<_>, Vec<_>) = batch
            .iter()
            .cloned()
            .partition(|event| event.outcome == Some(Outcome::Unknown) && event.internal.is_none() && !event.restart);
        for event in &unknown {
            pending.push(space.resolve_action(event)?);
        }
        let mut add = |events| stages.push(Stage { internal: internal.clone(), pending: pending.len(), events });
        match &known[..] {
            [] => {}
            [Event { internal: Some(names), .. }] => {
                add(Vec::new());
                internal = space.resolve_internal(names)?;
            }
            [event] if let Some(call) = space.resolve_preparation(event) => {
                let internal = internal.iter().cloned().chain([call]).collect();
                stages.push(Stage { internal, pending: pending.len(), events: known.clone() });
            }
            [event]
                if event.outcome == Some(Outcome::Ok)
                    && let Some(reply) = space.reply_to(event) =>
            {
                let observed = event.observed.iter().filter(|it| it.before).cloned().collect();
                add(vec![Event { observed, reply: None, delayed: false, ..event.clone() }]);
                add(vec![reply]);
            }
            [event]
                if (event.delayed || !internal.is_empty() && !event.observed.is_empty())
                    && event.outcome == Some(Outcome::Ok) =>
            {
                // Hidden steps may lie between the action and its observations. An excused refusal only observes.
                let (before, after) = event.observed.iter().cloned().partition(|observation| observation.before);
                add(vec![Event { observed: before, delayed: false, ..event.clone() }]);
                add(vec![Event {
                    observed: after,
                    outcome: Some(Outcome::Refused),
                    may_refuse: true,
                    ..event.clone()
                }]);
            }
            _ => add(known),
        }
    }
    Ok(stages)
}

impl Stage {
    /// The ways to explain one more event, each with the step of the model that it takes.
    fn onward(
        &self,
        space: &mut Space,
        rules: &mut Checker,
        (number, done, now): Point,
    ) -> Result<Vec<(Option<CallId>, Point)>> {
        let left = Vec::from_iter(self.events.iter().enumerate().filter(|(index, _)| done & 1 << index == 0));
        if left.is_empty() {
            return Ok(vec![(None, (number + 1, 0, now))]);
        }
        let mut ways = Vec::new();
        for (index, event) in left.iter().filter(|(_, event)| !left.iter().any(|(_, other)| other.precedes(event))) {
            let explained = match event.restart {
                true => restarted(space, vec![now], event)?,
                false => rules.explain(space, vec![now], event)?.unwrap_or_default(),
            };
            for next in explained {
                let is_step = if event.restart { next != now } else { event.outcome != Some(Outcome::Refused) };
                let point = if left.len() == 1 { (number + 1, 0, next) } else { (number, done | 1 << index, next) };
                ways.push((is_step.then(|| space.resolve_action(event)).transpose()?, point));
            }
        }
        Ok(ways)
    }

    /// The internal actions and the steps of unknown outcome that can take effect here.
    fn hidden(&self, space: &mut Space, pending: &[CallId], now: Explanation) -> Result<Vec<(CallId, Explanation)>> {
        let mut calls: Vec<_> = self.internal.iter().map(|call| (space.call_id(call), 0)).collect();
        for (index, call) in pending.iter().enumerate().take(self.pending.min(u64::BITS as usize)) {
            // Of equal steps, it is enough to take the earliest that is left.
            if now.taken & (1 << index) == 0 && calls.iter().all(|(earlier, _)| earlier != call) {
                calls.push((*call, 1 << index));
            }
        }
        let (mut moves, mut found) = (Vec::new(), Vec::<StateId>::new());
        for (call, bit) in calls {
            space.successors(now.state, call, &mut found)?;
            let moved = found.drain(..).filter(|state| *state != now.state);
            moves.extend(moved.map(|state| (call, Explanation { state, taken: now.taken | bit, ..now })));
        }
        Ok(moves)
    }
}

fn walk_back(space: &Space, came_from: &Routes, last: usize) -> Vec<Moment> {
    let route = std::iter::successors(Some(last), |index| came_from[*index].map(|(earlier, _)| earlier));
    let mut moments: Vec<_> = route
        .filter_map(|index| came_from.get_index(index))
        .filter(|(_, way)| !matches!(way, Some((_, None))))
        .map(|((.., now), way)| Moment {
            step: way.and_then(|(_, call)| call).map(|call| space.call(call).clone()),
            state: space.state(now.state).clone(),
        })
        .collect();
    moments.reverse();
    moments
}
