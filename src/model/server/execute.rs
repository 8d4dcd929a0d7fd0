//! The meaning of `/execute`.

use std::sync::{Arc, Mutex};

use base::error::Result;
use base::threads::lock;
use tla::Call;

use crate::model::checker::{Checker, Ruling};
use crate::model::linearizability::Judged;
use crate::model::protocol::{Execution, PlacedViolation};
use crate::model::state_ref::StateRef;
use crate::model::state_space::Space;
use crate::trace::{Event, Kind};

/// Runs events from the initial states. The lock is taken event by event, so clients take turns.
pub fn execute(space: &Mutex<Space>, internal: &Arc<[Call]>, events: &[Event]) -> Result<Execution> {
    let (mut reply, mut states, mut keys) = (Execution::default(), Vec::new(), Vec::new());
    let mut show = |space: &Space, state: &StateRef, cover: u64| {
        states.push(space.text(state));
        keys.push(cover.cast_signed());
    };
    let mut checker = Checker::start(&mut lock(space), internal.clone())?;
    show(&lock(space), &checker.shown().state, checker.shown().cover);
    let (mut has_moved, mut was_reset, mut is_over) = (false, false, false);
    let mut taken = 0;
    for group in events.chunk_by(Event::is_with) {
        taken += group.len();
        let (index, event) = (taken - 1, &group[0]);
        let space = &mut *lock(space);
        if event.reset {
            was_reset = has_moved;
            continue;
        }
        if was_reset {
            checker = Checker::start(space, checker.internal().clone())?;
            show(space, &checker.shown().state, checker.shown().cover);
            (was_reset, is_over) = (false, false);
        }
        if is_over {
            continue;
        }
        has_moved |= event.internal.is_none();
        let Judged { ruling, order } = checker
            .judge_group(space, group)
            .map_err(|error| error.reworded(|message| format!("event {index}: {message}")))?;
        is_over = !matches!(ruling, Ruling::Fine | Ruling::PassedOver);
        match ruling {
            Ruling::Fine if event.internal.is_some() => {}
            Ruling::Fine => order.iter().for_each(|placed| show(space, &placed.state, placed.cover)),
            Ruling::PassedOver => reply.passed_over.push(index),
            Ruling::OutOfBounds => reply.out_of_bounds = reply.out_of_bounds.or(Some(index)),
            Ruling::Inconclusive(reason) => reply.inconclusive = Some(format!("event {index}: {reason}")),
            Ruling::Violation(mut violation) => {
                if violation.kind == Kind::AcceptedButForbidden {
                    violation.reason = checker.why_forbidden(space, event)?;
                }
                reply.violation = Some(PlacedViolation { event: index, violation: *violation });
                break;
            }
        }
    }
    Ok(Execution { states: Some(states), keys: Some(keys), ..reply })
}
