//! What the cfg says of a state: its invariants, its constraints and its view.

use base::error::{Error, Result};
use tla::{Call, Engine, Outline, PackedState, State, Value};

/// What the cfg says of a state.
#[derive(Clone, Debug)]
pub struct Facts {
    /// The key of the state's `VIEW`, which is what coverage counts.
    pub cover: u64,
    pub in_bounds: bool,
    /// The invariants that are false, by their place in the outline.
    pub broken: Box<[usize]>,
}

pub fn fact_calls(outline: &Outline) -> Vec<Call> {
    outline.invariants.iter().chain(&outline.constraints).chain(&outline.view).map(|name| Call::plain(name)).collect()
}

pub fn facts_of(engine: &mut dyn Engine, states: &[State]) -> Result<Vec<Facts>> {
    let asked = fact_calls(engine.outline());
    let answers = match asked.is_empty() {
        true => vec![Vec::new(); states.len()],
        false => engine.evaluate(states, &asked)?,
    };
    states.iter().zip(answers).map(|(state, answers)| read_facts(engine.outline(), state, &answers)).collect()
}

pub fn read_facts(outline: &Outline, state: &[Value], answers: &[Value]) -> Result<Facts> {
    let truths = outline.invariants.iter().chain(&outline.constraints).zip(answers).map(|(name, value)| match value {
        Value::Bool(truth) => Ok(*truth),
        _ => Err(Error::input(format!("the cfg needs {name} to be TRUE or FALSE, but it is {value}"))),
    });
    let truths = truths.collect::<Result<Vec<_>>>()?;
    let (invariants, constraints) = truths.split_at(outline.invariants.len());
    Ok(Facts {
        cover: PackedState::new(if outline.view.is_some() { &answers[truths.len()..] } else { state }).key(),
        in_bounds: !constraints.contains(&false),
        broken: (0..invariants.len()).filter(|index| !invariants[*index]).collect(),
    })
}
