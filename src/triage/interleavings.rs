//! The orders of steps that were sent together: whether one fails in plain sequence too, and why the model allows none.

use base::error::Result;
use itertools::Itertools;

use crate::findings::Order;
use crate::model::{Checker, Model, Ruling, Space};
use crate::oracle::Run;
use crate::run::Runner;
use crate::secrets::mask;
use crate::trace::{Event, Failure, Step, Together, hash_of};

const MOST_REPLAYED: usize = 6;
const MOST_EXPLAINED: usize = 24;

/// A run of the same steps one after another that fails as well, with its failure. Then no race is to blame.
pub fn failing_in_sequence(runner: &mut Runner, run: &Run, failure: &Failure) -> Result<Option<(Run, Failure)>> {
    let Some(race) = run.last_race(failure.at) else { return Ok(None) };
    let records = run.records[..race.end.max(failure.at + 1)].iter();
    let steps = Vec::from_iter(records.map(|record| Step { together: None, ..record.step.clone() }));
    for order in (0..race.len()).permutations(race.len()).take(MOST_REPLAYED) {
        let mut trace = steps.clone();
        trace.splice(race.clone(), order.iter().map(|index| steps[race.start + index].clone()));
        if let Some(found) = failing_alike(runner, &trace, failure)? {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

/// Runs a trace, and gives its failure of the same sort. Any disagreement with the model is of one sort.
pub fn failing_alike(runner: &mut Runner, trace: &[Step], like: &Failure) -> Result<Option<(Run, Failure)>> {
    let run = runner.replay(trace, hash_of(trace))?;
    let is_alike = |failure: &&Failure| match like.violation {
        Some(_) => failure.violation.is_some(),
        None => (failure.kind, &failure.detail) == (like.kind, &like.detail),
    };
    Ok(run.failures.iter().find(is_alike).cloned().map(|failure| (run, failure)))
}

/// An action that is not atomic loses a race against many others. Its race against itself stands for them all.
pub fn failing_against_itself(runner: &mut Runner, run: &Run, failure: &Failure) -> Result<Option<(Run, Failure)>> {
    const MOST_RIVALS: usize = 4;
    const TRIES: usize = 5;
    let Some(race) = run.last_race(failure.at).filter(|race| run.racers(race.clone()).len() > 1) else {
        return Ok(None);
    };
    let (trace, catalog) = (run.trace(), &runner.setup.catalog);
    for own in run.records[race.clone()]
        .iter()
        .filter(|record| !record.is_read())
        .map(|record| &record.step)
        .unique_by(|it| &it.action)
    {
        for rival in std::iter::once(own).chain(catalog.neighbours(own).map(|(_, it)| it)).take(MOST_RIVALS) {
            let together = own.together.map(|it| Together { delay_us: 0, ..it });
            let pair = [own, rival].map(|step| Step { together, ..step.clone() });
            let candidate = [&trace[..race.start], &pair, &trace[race.end..]].concat();
            for _ in 0..TRIES {
                let tried = runner.replay(&candidate, hash_of(&candidate))?;
                match tried.failures.iter().find(|it| it.violation.is_some()).cloned() {
                    _ if !tried.has_group() || runner.setup.shared.stop.is_requested() => break,
                    Some(found) if failing_in_sequence(runner, &tried, &found)?.is_none() => {
                        return Ok(Some((tried, found)));
                    }
                    Some(_) => break,
                    None => {}
                }
            }
        }
    }
    Ok(None)
}

/// For each order of the last race before a mismatch, the first response that the model then forbids.
pub fn why_each_fails(model: &Model, run: &Run, failure: &Failure) -> Result<Vec<Order>> {
    let (Some(race), Some(_)) = (run.last_race(failure.at), &failure.violation) else { return Ok(Vec::new()) };
    let events = Vec::from_iter(run.records[..=failure.at].iter().map(|record| record.event.clone()));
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
