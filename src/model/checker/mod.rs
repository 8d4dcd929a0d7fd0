//! The conformance rules: the set of model states that explain the responses so far.

mod step;

use std::sync::Arc;
use std::time::Instant;

use base::error::{Error, Result};
use foldhash::HashSet;
use itertools::Itertools;
use tla::{Call, Outline};

use super::beyond_bounds::{Leeway, SinceLoss};
use super::state_ref::StateRef;
use super::state_space::{CallId, PropertyId, Space, StateId};
use crate::trace::{Event, Kind, Violation};

pub const MOST_STATES: usize = 10_000;

/// One way in which the responses may have come about.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Explanation {
    pub state: StateId,
    /// The pending steps that have taken effect in it, one bit each.
    pub taken: u64,
    /// The first property that it has broken.
    pub broke: Option<PropertyId>,
    /// Its internal steps outside the bounds, where there is leeway.
    pub strayed: u8,
}

/// A state that remains.
#[derive(Clone, Debug)]
pub struct Remaining {
    pub state: StateRef,
    pub cover: u64,
    /// The pending steps that have taken effect in it, one bit each.
    pub taken: u64,
    broke: Option<PropertyId>,
    strayed: u8,
}

#[derive(Clone)]
pub struct Checker {
    /// In the order of their coverage keys, as the protocol signs them. Never empty.
    pub(super) remaining: Vec<Remaining>,
    internal: Arc<[Call]>,
    /// Steps whose outcome is unknown. Each may take effect once.
    pub(super) pending: Vec<Call>,
    /// Some explanations left the constraints, so a mismatch may be the bound's doing.
    pub(super) lost_some: bool,
    since_loss: Option<Arc<SinceLoss>>,
    /// Set while events are judged again, with the explanations outside the constraints kept.
    leeway: Option<Leeway>,
    /// The invariants and properties that fail in some explanations, though not in all, as `the invariant Name`.
    pub doubted: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum Ruling {
    Fine,
    /// An event that is not judged was unknown or disabled.
    PassedOver,
    Violation(Box<Violation>),
    OutOfBounds,
    Inconclusive(String),
}

/// The explanations after an event, or the ruling that ends the trace.
pub(super) type Explained = Result<Vec<Explanation>, Ruling>;

impl Checker {
    pub fn start(space: &mut Space, internal: Arc<[Call]>) -> Result<Self> {
        let initial = space.initial();
        match Self::begin(space, internal, &initial, true)? {
            (checker, Ruling::Fine) => Ok(checker),
            (_, Ruling::Violation(violation)) => Err(Error::input(format!("before any step, {}", violation.message))),
            (_, Ruling::Inconclusive(reason)) => Err(Error::input(format!("before any step, {reason}"))),
            _ => Err(Error::input("the spec has no initial state that meets its constraints")),
        }
    }

    /// The checker may be used only if the ruling is `Fine`.
    pub fn from_states(space: &mut Space, internal: Arc<[Call]>, states: &[StateRef]) -> Result<(Self, Ruling)> {
        Self::begin(space, internal, states, false)
    }

    fn begin(
        space: &mut Space,
        internal: Arc<[Call]>,
        states: &[StateRef],
        are_initial: bool,
    ) -> Result<(Self, Ruling)> {
        space.trim();
        let mut checker = Self {
            remaining: Vec::new(),
            internal,
            pending: Vec::new(),
            lost_some: false,
            since_loss: None,
            leeway: None,
            doubted: Vec::new(),
        };
        let states = Vec::from_iter(states.iter().map(|state| space.id(state)));
        let broken = if are_initial { space.broken_properties(None, &states)? } else { vec![None; states.len()] };
        let explanations = states
            .into_iter()
            .zip(broken)
            .map(|(state, broke)| Explanation { state, taken: 0, broke, strayed: 0 })
            .collect();
        let ruling = checker.settle(space, explanations)?;
        checker.since_loss = checker.lost_some.then(|| Arc::new(SinceLoss::new(checker.clone())));
        Ok((checker, ruling))
    }

    pub fn internal(&self) -> &Arc<[Call]> {
        &self.internal
    }

    /// The state that stands for all that remain: the one with the least key.
    pub fn shown(&self) -> &Remaining {
        &self.remaining[0]
    }

    /// Each state once.
    pub fn remaining(&self) -> impl Iterator<Item = &Remaining> {
        self.remaining.chunk_by(|a, b| a.state.fingerprint() == b.state.fingerprint()).map(|same| &same[0])
    }

    /// After any ruling but `Fine` and `PassedOver` the trace is over. The states stay as they
    /// were before the event, unless it broke an invariant or a property.
    pub fn judge(&mut self, space: &mut Space, event: &Event) -> Result<Ruling> {
        self.minding_bounds(space, std::slice::from_ref(event), |checker, space| checker.judge_alone(space, event))
    }

    /// Takes back a violation that an explanation outside the constraints may have avoided.
    pub(super) fn minding_bounds(
        &mut self,
        space: &mut Space,
        events: &[Event],
        judge: impl FnOnce(&mut Self, &mut Space) -> Result<Ruling>,
    ) -> Result<Ruling> {
        if self.leeway.is_some() || !space.outline.has_bounds() {
            return judge(self, space);
        }
        let before = self.since_loss.is_none().then(|| self.clone());
        let ruling = judge(self, space)?;
        if self.lost_some
            && let Some(before) = before
        {
            self.since_loss = Some(Arc::new(SinceLoss::new(before)));
        }
        let Some(since_loss) = self.since_loss.as_mut().map(Arc::make_mut) else { return Ok(ruling) };
        since_loss.add(space, events)?;
        Ok(match ruling {
            Ruling::Violation(violation) if since_loss.may_explain(space, &violation)? => {
                Ruling::Inconclusive(format!("a state outside the constraints may explain this: {}", violation.message))
            }
            ruling => ruling,
        })
    }

    /// From here on it keeps the explanations that leave the constraints.
    pub(super) fn widen(&mut self, space: &mut Space, leeway: Leeway) -> Result<Ruling> {
        self.leeway = Some(leeway);
        let now = self.explanations(space);
        self.settle(space, now)
    }

    /// Whether an explanation in this state is followed.
    pub(super) fn keeps(&self, space: &mut Space, state: StateId) -> Result<bool> {
        Ok(self.leeway.is_some() || space.cover_within_bounds(state)?.is_some())
    }

    fn judge_alone(&mut self, space: &mut Space, event: &Event) -> Result<Ruling> {
        let now = self.explanations(space);
        let explained = match &event.internal {
            Some(names) => {
                self.internal = space.resolve_internal(names)?;
                Ok(now)
            }
            None if event.restart => Ok(restarted(space, now, event)?),
            None if event.record.is_some() => self.explain_record(space, now, event)?,
            None if event.outcome.is_none()
                && space.outline.operators.get(&*event.name).is_none_or(|it| !it.is_action) =>
            {
                return Ok(Ruling::PassedOver);
            }
            None => self.explain(space, now, event)?,
        };
        self.conclude(space, explained)
    }

    /// What remains, by ids that hold until the next event.
    pub(super) fn explanations(&self, space: &mut Space) -> Vec<Explanation> {
        space.trim();
        self.remaining
            .iter()
            .map(|it| Explanation { state: space.id(&it.state), taken: it.taken, broke: it.broke, strayed: it.strayed })
            .collect()
    }

    pub(super) fn conclude(&mut self, space: &mut Space, explained: Explained) -> Result<Ruling> {
        explained.map_or_else(Ok, |next| self.settle(space, next))
    }

    fn can_drift(&self) -> bool {
        !self.internal.is_empty() || !self.pending.is_empty()
    }

    /// Adds what internal actions and pending steps lead to. With no leeway, states outside the constraints lead nowhere.
    pub(super) fn closure(&self, space: &mut Space, mut all: Vec<Explanation>) -> Result<Explained> {
        if all.len() == 1 && !self.can_drift() {
            return Ok(Ok(all));
        }
        let mut seen = HashSet::default();
        let mut is_new = |explanation: &Explanation| seen.insert(Explanation { strayed: 0, ..*explanation });
        all.sort_by_key(|explanation| explanation.strayed);
        all.retain(&mut is_new);
        let internal: Vec<_> = self.internal.iter().map(|call| space.call_id(call)).collect();
        let pending: Vec<_> = self.pending.iter().map(|call| space.call_id(call)).collect();
        let (mut position, started) = (0, Instant::now());
        while let Some(&from @ Explanation { state, taken, strayed, .. }) = all.get(position) {
            position += 1;
            space.engine().give_way(started)?;
            if all.len() > MOST_STATES {
                return Ok(Err(Ruling::Inconclusive(format!("more than {MOST_STATES} states explain the responses"))));
            }
            if !self.can_drift() {
                continue;
            }
            let is_outside = !space.facts(state)?.in_bounds;
            let leeway = self.leeway.filter(|leeway| is_outside && strayed < leeway.steps);
            if is_outside && leeway.is_none() {
                continue;
            }
            // Of equal pending steps, it is enough to take the earliest that is left.
            let is_left = |index: &usize| taken & (1 << index) == 0;
            let earliest = (0..pending.len())
                .filter(is_left)
                .filter(|index| !(0..*index).filter(is_left).any(|earlier| pending[earlier] == pending[*index]));
            for (call, bit) in
                internal.iter().map(|call| (*call, 0)).chain(earliest.map(|index| (pending[index], 1 << index)))
            {
                let mut moved = after(
                    space,
                    &[Explanation { taken: taken | bit, strayed: strayed + u8::from(is_outside), ..from }],
                    call,
                )?;
                moved.retain(|next| next.state != state && is_new(next));

                let leaps = Vec::from_iter(moved.iter().filter_map(|next| leeway?.leap(space, from, *next)));
                all.extend(moved.into_iter().chain(leaps.into_iter().filter(&mut is_new)));
            }
        }
        Ok(Ok(all))
    }

    /// Closes the set, applies the cfg to it, and keeps it.
    fn settle(&mut self, space: &mut Space, next: Vec<Explanation>) -> Result<Ruling> {
        let all = match self.closure(space, next)? {
            Ok(all) => all,
            Err(ruling) => return Ok(ruling),
        };
        if all.len() > 1 {
            space.learn_facts(&all.iter().map(|it| it.state).collect::<Vec<_>>())?;
        }
        let mut inside = Vec::new();
        let mut broken_in = vec![0; space.outline.invariants.len()];
        for &Explanation { state, taken, broke, strayed } in &all {
            let facts = space.facts(state)?;
            facts.broken.iter().for_each(|invariant| broken_in[*invariant] += 1);
            if facts.in_bounds || self.leeway.is_some() {
                inside.push(Remaining { cover: facts.cover, state: space.state(state).clone(), taken, broke, strayed });
            }
        }
        inside.sort_by_key(|it| (it.cover.cast_signed(), it.state.fingerprint()));
        let is_out = inside.is_empty();
        if !is_out {
            self.remaining = inside;
            self.lost_some |= self.remaining.len() < all.len();
        }
        if let Some(index) = broken_in.iter().position(|count| *count > 0 && *count == all.len()) {
            let name = &space.outline.invariants[index];
            let violation = Violation::new(Kind::InvariantViolation, format!("the invariant {name} is false"));
            return Ok(Ruling::Violation(Box::new(Violation { operator: Some(name.clone()), ..violation })));
        }
        let Outline { invariants, properties, .. } = &*space.outline;
        let broken =
            Vec::from_iter(all.iter().filter_map(|it| it.broke).sorted().dedup().map(|id| &properties[id as usize]));
        if let Some(name) = broken.first()
            && all.iter().all(|it| it.broke.is_some())
        {
            let violation = Violation::new(
                Kind::PropertyViolation,
                format!("the property {} is broken", broken.iter().join(" or ")),
            );
            return Ok(Ruling::Violation(Box::new(Violation { operator: Some((*name).clone()), ..violation })));
        }
        let invariants = invariants
            .iter()
            .zip(broken_in)
            .filter(|(_, count)| *count > 0)
            .map(|(name, _)| format!("the invariant {name}"));
        self.doubted = invariants.chain(broken.iter().map(|name| format!("the property {name}"))).collect();
        Ok(if is_out { Ruling::OutOfBounds } else { Ruling::Fine })
    }
}

/// A crash changes nothing where its action is disabled, or if it has none.
pub(super) fn restarted(space: &mut Space, now: Vec<Explanation>, event: &Event) -> Result<Vec<Explanation>> {
    if event.name.is_empty() {
        return Ok(now);
    }
    let (call, mut next) = (space.resolve_action(event)?, Vec::new());
    for explanation in now {
        let found = after(space, &[explanation], call)?;
        next.extend(if found.is_empty() { vec![explanation] } else { found });
    }
    Ok(next)
}

pub(super) fn after(space: &mut Space, before: &[Explanation], call: CallId) -> Result<Vec<Explanation>> {
    let (mut next, mut found) = (Vec::new(), Vec::new());
    for explanation in before {
        space.successors(explanation.state, call, &mut found)?;
        let broken = space.broken_properties(Some(explanation.state), &found)?;
        next.extend(found.drain(..).zip(broken).map(|(state, broke)| Explanation {
            state,
            broke: explanation.broke.or(broke),
            ..*explanation
        }));
    }
    Ok(next)
}
