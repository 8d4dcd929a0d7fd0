//! Whether the model allows one step, with its outcome and what its response showed.

use std::collections::BTreeMap;

use base::error::Result;
use base::text::clip;
use itertools::Itertools;
use tla::{Reason, Value, diff, expression_parts, matches, to_json, untagged};

use super::{Checker, Explained, Explanation, Ruling, after};
use crate::model::state_space::{CallId, Space};
use crate::secrets::mask;
use crate::trace::{Event, Kind, Observation, Outcome, Violation};

const MOST_PENDING: usize = u64::BITS as usize;

impl Checker {
    /// Why the model forbids an event that has just been judged so.
    pub fn why_forbidden(&self, space: &mut Space, event: &Event) -> Result<Option<Reason>> {
        const MOST_ASKED: usize = 200;
        let now = self.explanations(space);
        let states = self
            .prepared(space, now, event)?
            .unwrap_or_default()
            .into_iter()
            .map(|it| it.state)
            .unique()
            .take(MOST_ASKED);
        let (states, call) = (states.map(|id| space.state(id).clone()).collect(), space.resolve_action(event)?);
        space.why_disabled(states, space.call(call).clone())
    }

    /// Adds what the mapping's internal action leads to, with the event's record.
    fn prepared(&self, space: &mut Space, now: Vec<Explanation>, event: &Event) -> Result<Explained> {
        let Some(call) = space.resolve_preparation(event) else { return Ok(Ok(now)) };
        Self { internal: self.internal.iter().cloned().chain([call]).collect(), ..self.clone() }.closure(space, now)
    }

    pub(super) fn explain_record(
        &mut self,
        space: &mut Space,
        now: Vec<Explanation>,
        event: &Event,
    ) -> Result<Explained> {
        let prepared = match self.prepared(space, now, event)? {
            Ok(prepared) => prepared,
            too_many => return Ok(too_many),
        };
        let mut inside = Vec::new();
        for explanation in prepared {
            if self.keeps(space, explanation.state)? {
                inside.push(explanation);
            } else {
                self.lost_some = true;
            }
        }
        self.explain(space, inside, event).or_else(|error| {
            // TLC fails on a CASE with no true condition. As a mapping's first step, that is a record which it does not take.
            let is_untaken = |reason: Reason| reason.is_case && reason.held == 0;
            match event.outcome.is_none() && self.why_forbidden(space, event).ok().flatten().is_some_and(is_untaken) {
                true => Ok(Err(Ruling::PassedOver)),
                false => Err(error),
            }
        })
    }

    /// Whether the step may only ask, and internal actions answer: it leaves something that they take back, as a pending
    /// request, or it leaves a value that the response shows for them to write.
    fn is_request_step(&self, space: &mut Space, before: &[Explanation], call: CallId, event: &Event) -> Result<bool> {
        let shown = Vec::from_iter(event.observed.iter().filter(|observation| !observation.before));
        for from in before.iter().take(if self.internal.is_empty() || shown.is_empty() { 0 } else { usize::MAX }) {
            for to in after(space, &[*from], call)? {
                let later = self.closure(space, vec![to])?.unwrap_or_default();
                if later.len() < 2 || to.state == from.state {
                    continue;
                }
                let start = space.state(from.state).values();
                let changed = |it: &Explanation| Vec::from_iter(diff(&start, &space.state(it.state).values()));
                let own = changed(&to);

                // A lone change that is taken back is the call's own effect.
                if own.len() > 1
                    && later
                        .iter()
                        .map(changed)
                        .any(|others| own.iter().any(|patch| !others.iter().any(|it| it.touches(patch))))
                {
                    return Ok(true);
                }
                for observation in &shown {
                    let call = space.resolve_observation(observation)?;
                    // Before the step, it may have no value at all.
                    let earlier = space.value(from.state, call).ok().map(|(number, _)| number);
                    if earlier.is_some() && earlier == space.value(to.state, call).ok().map(|(number, _)| number) {
                        return Ok(true);
                    }
                }
            }
        }
        Ok(false)
    }

    pub(in crate::model) fn explain(
        &mut self,
        space: &mut Space,
        now: Vec<Explanation>,
        event: &Event,
    ) -> Result<Explained> {
        let call = space.resolve_action(event)?;
        if event.outcome == Some(Outcome::Unknown) {
            if self.pending.len() == MOST_PENDING {
                return Ok(Err(Ruling::Inconclusive(format!(
                    "more than {MOST_PENDING} steps have an unknown outcome"
                ))));
            }
            self.pending.push(space.call(call).clone());
            return Ok(Ok(now));
        }
        let is_refusal = event.outcome == Some(Outcome::Refused);
        let (mut fitting, mut found) = (Vec::new(), Vec::new());
        for explanation in now {
            found.clear();
            space.successors(explanation.state, call, &mut found)?;
            if found.is_empty() == is_refusal || is_refusal && event.may_refuse {
                fitting.push(explanation);
            }
        }
        if fitting.is_empty() {
            return Ok(match event.outcome {
                None => Err(Ruling::PassedOver),
                _ if event.record.is_some() => violation(Violation::new(
                    Kind::AcceptedButForbidden,
                    format!("the log has {event}, which the model forbids"),
                )),
                _ if is_refusal => violation(Violation::new(
                    Kind::RefusedButAllowed,
                    format!("the API refused {event}, which the model allows"),
                )),
                _ => violation(Violation::new(
                    Kind::AcceptedButForbidden,
                    format!("the API accepted {event}, which the model forbids"),
                )),
            });
        }
        if event.outcome.is_none() {
            return after(space, &fitting, call).map(Ok);
        }
        let before = match agreeing(space, fitting, event, |observation| is_refusal || observation.before)? {
            Ok(before) if !is_refusal => before,
            done => return Ok(done),
        };
        let mut next = after(space, &before, call)?;
        let mut cut_short = false;
        let reply = space.reply_to(event);
        let may_go_on = event.delayed || reply.is_some() || self.is_request_step(space, &before, call, event)?;
        if may_go_on {
            next = match self.closure(space, next)? {
                Ok(closed) => closed,
                too_many => return Ok(too_many),
            };
            cut_short = self.can_drift() && count_inside(space, &next)? < next.len();
        }
        if let Some(reply) = reply {
            let call = space.resolve_action(&reply)?;
            next = after(space, &next, call)?;
            if next.is_empty() {
                let message = format!("the API answered {event}, and the model allows no {} for it", reply.name);
                self.lost_some |= cut_short;
                return Ok(violation(Violation::new(Kind::AcceptedButForbidden, message)));
            }
            if event.delayed {
                next = match self.closure(space, next)? {
                    Ok(closed) => closed,
                    too_many => return Ok(too_many),
                };
            }
        }
        let explained = agreeing(space, next, event, |observation| !observation.before)?;
        self.lost_some |= cut_short;
        Ok(explained)
    }
}

fn violation(violation: Violation) -> Explained {
    Err(Ruling::Violation(Box::new(violation)))
}

fn count_inside(space: &mut Space, all: &[Explanation]) -> Result<usize> {
    all.iter().map(|it| Ok(usize::from(space.facts(it.state)?.in_bounds))).sum()
}

/// Keeps the explanations that agree with every chosen observation.
fn agreeing(
    space: &mut Space,
    mut all: Vec<Explanation>,
    event: &Event,
    chosen: impl Fn(&Observation) -> bool,
) -> Result<Explained> {
    for observation in event.observed.iter().filter(|observation| chosen(observation)) {
        let call = space.resolve_observation(observation)?;
        let mut kept = Vec::with_capacity(all.len());
        for explanation in &all {
            let value = space.value(explanation.state, call)?.1.clone();
            if observation.missing.is_none() && matches(&value, &observation.value, &space.record_fields) {
                kept.push(*explanation);
            }
        }
        if kept.is_empty() {
            let values = all.iter().map(|it| space.value(it.state, call).map(|(_, it)| (it.to_string(), it.clone())));
            return Ok(violation(mismatch(event, observation, &values.collect::<Result<_>>()?)));
        }
        all = kept;
    }
    Ok(Ok(all))
}

/// `values` are those that the model allows, by their text in TLA+.
fn mismatch(event: &Event, observation: &Observation, values: &BTreeMap<String, Value>) -> Violation {
    let plain = Vec::from_iter(values.values().map(|it| untagged(&to_json(it))));
    let expected = clip(&plain.iter().join(" or "), 400);
    let shown = match &observation.missing {
        Some(reason) => format!("the response gave no value: {reason}"),
        None => format!("the API showed {}", clip(&mask(&observation.value.to_string()), 400)),
    };
    let moment = if observation.before { "before" } else { "after" };
    Violation {
        kind: Kind::ObservationMismatch,
        message: format!("{moment} {event}, {observation} should be {expected}, but {shown}"),
        operator: Some(expression_parts(&observation.operator).1.to_owned()),
        reason: None,
        blame: None,
        expected: Some(clip(&values.keys().join(" or "), 400)),
        expected_json: plain.into_iter().exactly_one().ok(),
        observed: Some(observation.value.clone()),
    }
}
