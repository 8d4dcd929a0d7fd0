//! What the model says of the steps in a state: which write, which read, and whose order matters.

use std::collections::BTreeSet;

use base::error::Result;

use crate::drivers::SeenState;
use crate::model::{Model, Space, StateId};

pub fn state(space: &mut Space, places: &[SeenState]) -> Option<StateId> {
    Some(space.id(places.first()?.model_state()?))
}

pub fn successors(model: &Model, space: &mut Space, from: StateId, choice: usize) -> Result<Vec<StateId>> {
    let (call, mut found) = (space.call_id(&model.choices[choice].call), Vec::new());
    space.successors(from, call, &mut found)?;
    Ok(found)
}

/// The choices that change a state and stay within the bounds.
pub fn moves(model: &Model, space: &mut Space, at: StateId) -> Result<Vec<usize>> {
    let mut found = Vec::new();
    for edge in space.edges(at)?.iter().filter(|edge| edge.to != at && (edge.choice as usize) < model.choices.len()) {
        found.extend(space.cover_within_bounds(edge.to)?.map(|_| edge.choice as usize));
    }
    found.dedup();
    Ok(found)
}

/// The choices that show something of a state and leave it as it is.
pub fn reads(model: &Model, space: &mut Space, at: StateId) -> Result<Vec<usize>> {
    let edges = space.edges(at)?;
    let still = edges.chunk_by(|a, b| a.choice == b.choice).filter(|edges| matches!(edges, [edge] if edge.to == at));
    let shows = |choice: &usize| model.choices.get(*choice).is_some_and(|choice| !choice.shows.is_empty());
    Ok(still.map(|edges| edges[0].choice as usize).filter(shows).collect())
}

pub fn shows_change(model: &Model, space: &mut Space, read: usize, [before, after]: [StateId; 2]) -> Result<bool> {
    for call in &model.choices[read].shows {
        let call = space.call_id(call);
        if space.value(before, call)?.0 != space.value(after, call)?.0 {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether two choices are one action, or their order matters: for what is allowed, for the state, or for what `b` shows.
pub fn conflict(model: &Model, space: &mut Space, at: StateId, a: usize, b: usize) -> Result<bool> {
    let is_read = successors(model, space, at, b)? == [at];
    let mut ends = [BTreeSet::new(), BTreeSet::new()];
    for (ends, (first, second)) in ends.iter_mut().zip([(a, b), (b, a)]) {
        for middle in successors(model, space, at, first)? {
            if space.cover_within_bounds(middle)?.is_none() {
                return Ok(false);
            }
            let found = successors(model, space, middle, second)?;
            if found.is_empty() || is_read && second == b && shows_change(model, space, b, [at, middle])? {
                return Ok(true);
            }
            ends.extend(found);
        }
    }
    Ok(ends[0] != ends[1] || model.choices[a].action == model.choices[b].action)
}
