//! The small experiments that `doctor` makes.

use base::error::Result;
use rand::{RngExt, SeedableRng};

use crate::model::{Edge, Leg, Model, Routes, Space, StateId, is_uncertain};
use crate::oracle::Run;
use crate::run::Runner;
use crate::trace::{Rng, Trace};

const MOST_STATES: usize = 5_000;

/// The cheapest route to an edge that `is_wanted`, with that edge, last first.
fn route_to(model: &Model, is_wanted: impl Fn(&mut Space, StateId, Edge) -> Result<bool>) -> Result<Option<Vec<Leg>>> {
    let space = &mut *model.space();
    let mut routes = Routes::from(space.initial().iter().map(|state| space.id(state)).collect::<Vec<_>>());
    for _ in 0..MOST_STATES {
        let Some((from, cost)) = routes.nearest() else { break };
        let edges = space.all_edges(from)?;
        for (index, &edge) in edges.iter().enumerate() {
            if is_wanted(space, from, edge)? {
                return Ok(Some([vec![Leg { from, edge }], routes.back_from(from)].concat()));
            }
            if space.cover_within_bounds(edge.to)?.is_some() {
                routes.offer(Leg { from, edge }, cost + if is_uncertain(&edges, index) { 5 } else { 1 });
            }
        }
    }
    Ok(None)
}

/// An internal action that takes a reachable state outside the constraints.
pub fn drifts_out_of_bounds(model: &Model) -> Result<Option<String>> {
    if model.internal.is_empty() || !model.outline.has_bounds() {
        return Ok(None);
    }
    let internal = |edge: Edge| (edge.choice as usize).checked_sub(model.choices.len());
    let route =
        route_to(
            model,
            |space, _, edge| Ok(internal(edge).is_some() && space.cover_within_bounds(edge.to)?.is_none()),
        )?;
    Ok(route.and_then(|legs| internal(legs[0].edge)).map(|index| model.internal[index].to_string()))
}

/// Runs an action in a state that allows it. `None` if the model has no such state nearby.
pub fn try_action(runner: &mut Runner, model: &Model, action: &str) -> Result<Option<Run>> {
    let step = |edge: Edge| model.choices.get(edge.choice as usize).map(|choice| &choice.step);
    let route = route_to(model, |_, _, edge| Ok(step(edge).is_some_and(|step| *step.action == *action)))?;
    let trace = route.map(|legs| legs.iter().rev().filter_map(|leg| step(leg.edge)).cloned().collect::<Trace>());
    trace.map(|trace| runner.replay(&trace, 0)).transpose()
}

fn wander(runner: &mut Runner, seed: u64) -> Result<Run> {
    let mut rng = Rng::seed_from_u64(seed);
    let mut run = runner.begin()?;
    for _ in 0..super::survey::RANDOM_STEPS {
        if !run.is_over() {
            let step = runner.setup.catalog.random(&run.inventory, &mut rng);
            runner.step(&mut run, step, rng.random())?;
        }
    }
    runner.finish(&mut run)?;
    Ok(run)
}

pub enum ResetCheck {
    Resets(usize),
    Keeps(String),
    Unknown,
}

/// Runs the sound start of a trace again after a reset. Whatever was kept would change an answer.
pub fn check_reset(runner: &mut Runner) -> Result<ResetCheck> {
    let first = wander(runner, 0)?;
    let sound = first.sound_length();
    let second = runner.replay(&first.trace()[..sound], 0)?;
    let differing = first.records.iter().zip(&second.records).find(|(a, b)| a.event.outcome != b.event.outcome);
    Ok(match (second.failures.iter().find(|failure| failure.is_critical()), differing) {
        (Some(failure), _) => ResetCheck::Keeps(failure.message.clone()),
        // A model may allow either outcome, and has judged both.
        (None, Some((_, record))) if runner.setup.model().is_none() => {
            ResetCheck::Keeps(format!("{} had a different outcome", record.step))
        }
        _ if sound == 0 => ResetCheck::Unknown,
        _ => ResetCheck::Resets(sound),
    })
}
