//! Tells a mismatch that a `CONSTRAINT` may have caused from one that it cannot have.
//!
//! The checker drops the explanations that leave the bounds. When no other is left, the events since the first drop
//! are judged again with those kept, and with internal actions going on for a while outside. A mismatch that comes
//! back just as it was has nothing to do with the bound.

use std::sync::Arc;

use base::error::{Exit, Result};
use tla::{Change, Patch, Value, diff, patched};

use super::checker::{Checker, Explanation, Ruling};
use super::state_ref::StateRef;
use super::state_space::Space;
use crate::trace::{Event, Violation};

/// The internal steps that an explanation may take outside the bounds. Where many make too many states, fewer are tried.
const LEEWAYS: [Leeway; 4] = [
    Leeway { steps: 48, may_leap: true },
    Leeway { steps: 6, may_leap: true },
    Leeway { steps: 6, may_leap: false },
    Leeway { steps: 2, may_leap: false },
];
/// A leap stands for so many repeats of a step that counts, as a clock does.
const LEAP: i64 = 100_000;
/// The events before these are judged once more at the least leeway, and forgotten.
const MOST_EVENTS: usize = 2_000;

#[derive(Clone, Copy)]
pub struct Leeway {
    pub steps: u8,
    may_leap: bool,
}

/// What has been judged since some explanation was first dropped.
#[derive(Clone)]
pub struct SinceLoss {
    /// `None` if it could not be kept.
    before: Option<Checker>,
    groups: Vec<Arc<[Event]>>,
}

impl SinceLoss {
    pub fn new(before: Checker) -> Self {
        Self { before: Some(before), groups: Vec::new() }
    }

    pub fn add(&mut self, space: &mut Space, events: &[Event]) -> Result<()> {
        if self.groups.len() == MOST_EVENTS {
            let again = self.judge_again(space, LEEWAYS[LEEWAYS.len() - 1])?;
            self.before =
                again.filter(|(_, ruling)| !matches!(ruling, Ruling::Violation(_))).map(|(checker, _)| checker);
            self.groups.clear();
        }
        self.groups.push(events.into());
        Ok(())
    }

    /// For a violation at the last event.
    pub fn may_explain(&self, space: &mut Space, violation: &Violation) -> Result<bool> {
        for leeway in LEEWAYS {
            if let Some((_, ruling)) = self.judge_again(space, leeway)? {
                // A value that has more candidates now may have the right one further out.
                let is_same =
                    |other: &Violation| (other.kind, &other.expected) == (violation.kind, &violation.expected);
                return Ok(!matches!(ruling, Ruling::Violation(other) if is_same(&other)));
            }
        }
        Ok(true)
    }

    /// Gives the last ruling, or `None` if there are too many states or one of them cannot be evaluated.
    fn judge_again(&self, space: &mut Space, leeway: Leeway) -> Result<Option<(Checker, Ruling)>> {
        let Some(mut checker) = self.before.clone() else { return Ok(None) };
        let mut judge_all = || {
            let mut ruling = checker.widen(space, leeway)?;
            for events in &self.groups {
                if !matches!(ruling, Ruling::Fine | Ruling::PassedOver) {
                    return Ok(None);
                }
                ruling = checker.judge_overlapping(space, events)?.ruling;
            }
            Ok(Some(ruling).filter(|ruling| !matches!(ruling, Ruling::Inconclusive(_))))
        };
        let result: Result<_> = judge_all();
        match result {
            Err(error) if error.exit() == Exit::BadInput => Ok(None),
            result => Ok(result?.map(|ruling| (checker, ruling))),
        }
    }
}

impl Leeway {
    /// For an internal step outside the bounds: the state after very many like it, if it changes some integer.
    pub(super) fn leap(self, space: &mut Space, from: Explanation, to: Explanation) -> Option<Explanation> {
        // Two are allowed, so that a deadline which is set after the first can pass.
        let strayed = Some(from.strayed + self.steps / 3 + 1).filter(|it| self.may_leap && *it <= self.steps)?;
        let (before, after) = (space.state(from.state).values(), space.state(to.state).values());
        let further = |patch: Patch| match patch.change {
            Change::Replace { old: old @ Value::Int(start), new: Value::Int(end) } => {
                let new = Value::Int(i32::try_from(end + (end - start).signum() * LEAP).ok()?.into());
                Some(Patch { change: Change::Replace { old, new }, ..patch })
            }
            _ => None,
        };
        let patches = Vec::from_iter(diff(&before, &after).into_iter().filter_map(further));
        let leapt = (!patches.is_empty()).then(|| StateRef::new(patched(&after, &patches)));
        leapt.map(|state| Explanation { state: space.id(&state), strayed, ..to })
    }
}
