//! What the cfg says of a state: its invariants, its constraints and its view.

use base::error::{Error, Result};
use tla::{Call, Engine, Outline, PackedState, Value, fingerprint, to_json};

use super::state_ref::StateRef;
use super::state_space::Space;
use crate::trace::Json;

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

/// Without `needs_keys`, fingerprints stand for the keys.
pub fn facts_of(engine: &mut dyn Engine, states: &[&StateRef], needs_keys: bool) -> Result<Vec<Facts>> {
    let asked = fact_calls(engine.outline());
    let answers = match states {
        _ if asked.is_empty() => vec![Vec::new(); states.len()],
        [state] => engine.evaluate(std::slice::from_ref(&state.values()), &asked)?,
        _ => engine.evaluate(&Vec::from_iter(states.iter().map(|state| state.values().into_owned())), &asked)?,
    };
    states
        .iter()
        .zip(answers)
        .map(|(state, answers)| read_facts(engine.outline(), state, &answers, needs_keys))
        .collect()
}

impl Space {
    /// A state's `VIEW`, or else its variables without those that hold a network or a history. `None` if none is left.
    pub fn light_view(&self, state: &StateRef) -> Result<Option<Json>> {
        const HEAVIEST: usize = 2_000;
        let values = state.values();
        if let Some(view) = &self.outline.view {
            let asked =
                self.engine().ask(|engine| engine.evaluate(std::slice::from_ref(&values), &[Call::plain(view)]))?;
            return Ok(asked.concat().first().map(to_json));
        }
        let is_compound = |value: &Value| matches!(value, Value::Set(_) | Value::Fn(_));
        let is_collection = |value: &Value| match value {
            Value::Set(members) => members.iter().next().is_none_or(is_compound),
            Value::Fn(bag) => bag.iter().next().is_some_and(|(key, _)| is_compound(&key)),
            _ => false,
        };
        let variables = self.outline.variables.iter().zip(values.iter());
        let light = variables.filter(|(_, value)| !is_collection(value) && value.weight() <= HEAVIEST);
        let view = serde_json::Map::from_iter(light.map(|(name, value)| (name.clone(), to_json(value))));
        Ok((!view.is_empty()).then(|| view.into()))
    }
}

pub fn read_facts(outline: &Outline, state: &StateRef, answers: &[Value], needs_keys: bool) -> Result<Facts> {
    let truths = outline.invariants.iter().chain(&outline.constraints).zip(answers).map(|(name, value)| match value {
        Value::Bool(truth) => Ok(*truth),
        _ => Err(Error::input(format!("the cfg needs {name} to be TRUE or FALSE, but it is {value}"))),
    });
    let truths = truths.collect::<Result<Vec<_>>>()?;
    let (invariants, constraints) = truths.split_at(outline.invariants.len());
    Ok(Facts {
        cover: match (&answers[truths.len()..], needs_keys) {
            ([], true) => state.key(),
            ([], false) => state.fingerprint(),
            (view, true) => PackedState::new(view).key(),
            (view, false) => fingerprint(view),
        },
        in_bounds: !constraints.contains(&false) && !state.is_cut_off(),
        broken: (0..invariants.len()).filter(|index| !invariants[*index]).collect(),
    })
}
