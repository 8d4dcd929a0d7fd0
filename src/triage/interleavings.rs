//! The orders of steps that were sent together: whether one fails in plain sequence too, and why the model allows none.

use itertools::Itertools;

use crate::error::Result;
use crate::findings::Order;
use crate::model::{Checker, Model, Ruling, Space};
use crate::oracle::Run;
use crate::run::Runner;
use crate::secrets::mask;
use crate::trace::{Event, Fault, Step, hash_of};

const MOST_REPLAYED: usize = 6;
const MOST_EXPLAINED: usize = 24;

/// A run of the same steps one after another that fails as well, with its fault. Then no race is to blame.
pub fn failing_in_sequence(runner: &mut Runner, run: &Run, fault: &Fault) -> Result<Option<(Run, Fault)>> {
    let Some(race) = run.last_race(fault.at) else { return Ok(None) };
    let steps = Vec::from_iter(
        run.records[..race.end.max(fault.at + 1)].iter().map(|record| Step { together: None, ..record.step.clone() }),
    );
    for order in (0..race.len()).permutations(race.len()).take(MOST_REPLAYED) {
        let mut trace = steps.clone();
        trace.splice(race.clone(), order.iter().map(|index| steps[race.start + index].clone()));
        let calm = runner.replay(&trace, hash_of(&trace))?;
        if let Some(fault) = calm.faults.iter().find(|fault| fault.violation.is_some()).cloned() {
            return Ok(Some((calm, fault)));
        }
    }
    Ok(None)
}

/// For each order of the last race before a mismatch, the first response that the model then forbids.
pub fn why_each_fails(model: &Model, run: &Run, fault: &Fault) -> Result<Vec<Order>> {
    let (Some(race), Some(_)) = (run.last_race(fault.at), &fault.violation) else { return Ok(Vec::new()) };
    let events = Vec::from_iter(run.records[..=fault.at].iter().map(|record| record.attempt.event.clone()));
    let space = &mut *model.space();
    let mut start = Checker::start(space, model.internal.clone())?;
    for group in events[..race.start].chunk_by(Event::is_with) {
        start.judge_group(space, group)?;
    }
    let mut explained = Vec::<Order>::new();
    for order in (0..race.len()).permutations(race.len()).take(MOST_EXPLAINED) {
        let steps = Vec::from_iter(order.iter().map(|index| race.start + index).chain(race.end..events.len()));
        let failure = first_failure(start.clone(), space, &events, &steps, race.len())?;
        explained.extend(failure.filter(|new| explained.iter().all(|known| known.steps != new.steps)));
    }
    Ok(explained)
}

fn first_failure(
    mut checker: Checker,
    space: &mut Space,
    events: &[Event],
    steps: &[usize],
    racing: usize,
) -> Result<Option<Order>> {
    for (position, index) in steps.iter().enumerate() {
        let event = &events[*index];
        let earlier =
            steps[..racing].iter().skip(position + 1).map(|other| &events[*other]).find(|other| other.precedes(event));
        let reason = match (earlier, checker.judge(space, event)?) {
            (Some(earlier), _) => format!("{earlier} had been answered before {event} was sent"),
            (_, Ruling::Violation(violation)) => violation.message,
            (_, Ruling::Fine | Ruling::PassedOver) => continue,
            _ => break,
        };
        return Ok(Some(Order { steps: steps[..=position].to_vec(), reason: mask(&reason) }));
    }
    Ok(None)
}
