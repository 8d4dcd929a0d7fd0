//! Finds what disables a step, without reading the spec: the least change to the state that would
//! enable it.

use itertools::Itertools;
use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::error::{Exit, Result};
use crate::model::{Model, Space, StateId, StateRef};
use crate::trace::{Change, Patch, Value, diff, patched};

/// How many states are looked at for one in which a step is enabled.
const SEARCHED_STATES: usize = 1_500;
const MOST_REMEMBERED: usize = 20_000;

#[derive(Default)]
pub struct Guards {
    /// For each choice, the nearest state that is known to enable it.
    examples: HashMap<usize, StateRef>,
    /// The states still to look at, and those met so far.
    search: Option<(VecDeque<StateRef>, HashSet<u64>, usize)>,
    known: HashMap<(u64, usize), Arc<[Patch]>>,
}

impl Guards {
    /// `None` if the step is enabled, and no patches if nothing is known to enable it.
    pub fn remedy(&mut self, model: &Model, state: &StateRef, choice: usize) -> Result<Option<Arc<[Patch]>>> {
        let space = &mut *model.space();
        let id = space.id(state);
        if space.edges(id)?.iter().any(|edge| edge.choice as usize == choice) {
            return Ok(None);
        }
        if let Some(patches) = self.known.get(&(state.key, choice)) {
            return Ok(Some(patches.clone()));
        }
        let Some(example) = self.example(space, choice)? else { return Ok(Some(Arc::default())) };
        let (values, goal, call) = (state.values(), example.values(), [model.choices[choice].call.clone()]);
        let mut all = diff(&values, &goal);
        // Of several remedies, the same one must be left whatever the step's arguments are called.
        all.sort_by_cached_key(|patch| obstacle(model, choice, patch));
        let patches = space.engine().ask(move |engine| {
            let mut patches = all.clone();
            for index in (0..patches.len()).rev() {
                let dropped = patches.remove(index);
                // A state that cannot be reached may not even evaluate.
                match engine.successors(&patched(&values, &patches), &call) {
                    Ok(successors) if !successors[0].is_empty() => {}
                    Err(error) if error.exit() != Exit::BadInput => return Err(error),
                    _ => patches.insert(index, dropped),
                }
            }
            Ok(Arc::<[Patch]>::from(patches))
        });
        let patches = patches.wait()?;
        if self.known.len() == MOST_REMEMBERED {
            self.known.clear();
        }
        self.known.insert((state.key, choice), patches.clone());
        Ok(Some(patches))
    }

    /// Looks breadth first, so that every run finds the same state, and then among all that the cache holds.
    fn example(&mut self, space: &mut Space, choice: usize) -> Result<Option<StateRef>> {
        let (queue, seen, looked_at) =
            self.search.get_or_insert_with(|| (space.initial().iter().cloned().collect(), HashSet::default(), 0));
        while !self.examples.contains_key(&choice) && *looked_at < SEARCHED_STATES {
            let Some(state) = queue.pop_front() else { break };
            *looked_at += 1;
            let id = space.id(&state);
            for edge in space.edges(id)?.iter() {
                self.examples.entry(edge.choice as usize).or_insert_with(|| state.clone());
                if space.cover_within_bounds(edge.to)?.is_some() && seen.insert(space.state(edge.to).key) {
                    queue.push_back(space.state(edge.to).clone());
                }
            }
        }
        if !self.examples.contains_key(&choice) {
            let enables = |id: &StateId| {
                space.known_edges(*id).is_some_and(|edges| edges.iter().any(|edge| edge.choice as usize == choice))
            };
            self.examples
                .extend((0..space.size() as StateId).find(enables).map(|id| (choice, space.state(id).clone())));
        }
        Ok(self.examples.get(&choice).cloned())
    }
}

/// What stands in the way, in words that hold whichever arguments the step has.
pub fn obstacle(model: &Model, choice: usize, patch: &Patch) -> String {
    fn show(model: &Model, args: &[Value], value: &Value) -> String {
        let inner = |value| show(model, args, value);
        match (args.iter().position(|arg| arg == value), value) {
            (Some(place), _) => format!("#{place}"),
            (_, Value::Set(members)) => format!("{{{}}}", members.iter().map(inner).join(",")),
            (_, Value::Fn(entries)) => entries.iter().map(|(key, value)| format!("({key}:{})", inner(value))).collect(),
            _ if model.symmetry.is_renamable(value) => "_".to_owned(),
            (_, Value::Int(_)) => "n".to_owned(),
            _ => value.to_string(),
        }
    }
    let args = &model.choices[choice].call.args;
    let place = patch.place(&model.outline.variables, |key| show(model, args, key));
    match &patch.change {
        // Any other thing would do, so what this one happens to hold says nothing.
        _ if patch.path.iter().any(|key| !args.contains(key) && model.symmetry.is_renamable(key)) => place,
        Change::Replace { old: Value::Int(_) | Value::Fn(_), .. } => place,
        Change::Replace { old, .. } => format!("{place} = {}", show(model, args, old)),
        Change::Add(member) => format!("{place} lacks {}", show(model, args, member)),
        Change::Remove(member) => format!("{place} has {}", show(model, args, member)),
    }
}
