//! What the engine finds out about one state in one trip.

use base::error::Result;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use tla::{Call, Engine, Value};

use super::choice_sample::Sampler;
use super::state_facts::{Facts, fact_calls, read_facts};
use super::state_ref::StateRef;
use super::state_space::Choice;

/// All that the planner will want of one state, found while it does something else.
pub struct Survey {
    /// For each choice that was asked about, in order.
    pub successors: Vec<(u32, Vec<StateRef>)>,
    pub facts: Facts,
    pub values: Vec<(Call, Value)>,
}

pub fn successors_of(
    engine: &mut dyn Engine,
    (state, came_by): (&StateRef, Option<u32>),
    calls: &[Call],
    sampler: Option<&Sampler>,
) -> Result<Vec<(u32, Vec<StateRef>)>> {
    let Some(sampler) = sampler else { return Ok((0..).zip(state.successors(engine, calls)?).collect()) };
    let mut ask = |choices: &[u32]| {
        let asked = Vec::from_iter(choices.iter().map(|choice| calls[*choice as usize].clone()));
        state.successors(engine, &asked).map(|found| Vec::from_iter(choices.iter().copied().zip(found)))
    };
    let asked = sampler.sample(state.key(), came_by.map(|choice| &calls[choice as usize]));
    let mut all = ask(&asked)?;
    let enabled = Vec::from_iter(all.iter().filter(|(_, next)| !next.is_empty()).map(|(choice, _)| *choice));
    let retried = sampler.retried(state.key(), &asked, &enabled);
    if !retried.is_empty() {
        all.extend(ask(&retried)?);
        all.sort_by_key(|(choice, _)| *choice);
    }
    Ok(all)
}

pub fn survey(
    engine: &mut dyn Engine,
    state: &StateRef,
    choices: &[Choice],
    successors: Vec<(u32, Vec<StateRef>)>,
    needs_keys: bool,
) -> Result<Survey> {
    let stays = |next: &[StateRef]| matches!(next, [same] if same.fingerprint() == state.fingerprint());
    let reads = successors.iter().filter(|(_, next)| stays(next));
    let reads = reads.filter_map(|(choice, _)| choices.get(*choice as usize));
    let shown: IndexSet<Call, RandomState> = reads.flat_map(|choice| choice.shows.iter().cloned()).collect();
    let (mut asked, states) = (fact_calls(engine.outline()), [state.values().into_owned()]);
    let fact_count = asked.len();
    asked.extend(shown.iter().cloned());
    let mut answers = if asked.is_empty() { Vec::new() } else { engine.evaluate(&states, &asked)?.swap_remove(0) };
    let values = shown.into_iter().zip(answers.split_off(fact_count)).collect();
    Ok(Survey { successors, facts: read_facts(engine.outline(), state, &answers, needs_keys)?, values })
}
