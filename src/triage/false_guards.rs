//! Finds what disables a step, without reading the spec: the least change to the state that would
//! enable it.

use std::collections::VecDeque;
use std::sync::Arc;

use base::error::{Exit, Result};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use tla::{Change, Patch, Value, diff, patched};

use crate::model::{Model, Space, StateId, StateRef};

/// How many states are looked at for one in which a step is enabled.
const SEARCHED_STATES: usize = 1_500;
const MOST_REMEMBERED: usize = 20_000;

/// Each change, with the words for what it takes out of the way.
pub type Remedy = Arc<[(Patch, String)]>;

#[derive(Default)]
pub struct Guards {
    /// For each choice, the nearest state that is known to enable it.
    examples: HashMap<usize, StateRef>,
    /// The states still to look at, and those met so far.
    search: Option<(VecDeque<StateRef>, HashSet<u64>, usize)>,
    known: HashMap<(u64, usize), Remedy>,
}

impl Guards {
    /// `None` if the step is enabled, and no patches if nothing is known to enable it.
    pub fn remedy(&mut self, model: &Model, state: &StateRef, choice: usize) -> Result<Option<Remedy>> {
        let space = &mut *model.space();
        let id = space.id(state);
        if !space.edges_under(id, &[choice])?.is_empty() {
            return Ok(None);
        }
        if let Some(patches) = self.known.get(&(state.key(), choice)) {
            return Ok(Some(patches.clone()));
        }
        // Where nothing enables a step with two equal arguments, a step with two different ones may show what it lacks.
        let like = std::iter::once(choice).chain(with_distinct_arguments(model, choice));
        let found =
            like.map(|like| Ok(self.example(space, like)?.map(|example| (like, example)))).find_map(Result::transpose);
        let Some((like, example)) = found.transpose()? else { return Ok(Some(Arc::default())) };
        let (values, call) = (state.values(), [model.choices[choice].call.clone()]);
        let is_foreign = |key: &Value| model.choices[like].call.args.contains(key) && !call[0].args.contains(key);
        let mut patches = diff(&values, &example.values());
        if like != choice {
            // The other argument may be in place already, and so be missing from the difference.
            let made = diff(&space.initial()[0].values(), &example.values());
            patches.extend(made.into_iter().filter(|patch| matches!(patch.change, Change::Add(_))));
        }
        let patches = patches.into_iter().filter(|patch| !patch.path.first().is_some_and(is_foreign));
        let mut all =
            Vec::from_iter(patches.map(|patch| (renamed(model, &patch, like, choice), obstacle(model, like, &patch))));
        // Of several remedies, the same one must be left whatever the step's arguments are called.
        all.sort_by(|a, b| a.1.cmp(&b.1));
        let patches = space.engine().ask(move |engine| {
            let mut enables = |patches: &[(Patch, String)]| match engine
                .successors(&patched(&values, patches.iter().map(|it| &it.0)), &call)
            {
                // A state that cannot be reached may not even evaluate.
                Err(error) if error.exit() == Exit::BadInput => Ok(false),
                successors => successors.map(|found| !found[0].is_empty()),
            };
            if !enables(&all)? {
                return Ok(Remedy::default());
            }
            let mut patches = all.clone();
            for index in (0..patches.len()).rev() {
                let dropped = patches.remove(index);
                if !enables(&patches)? {
                    patches.insert(index, dropped);
                }
            }
            Ok(Remedy::from(patches))
        })?;
        if self.known.len() == MOST_REMEMBERED {
            self.known.clear();
        }
        self.known.insert((state.key(), choice), patches.clone());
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
            for edge in space.all_edges(id)?.iter() {
                self.examples.entry(edge.choice as usize).or_insert_with(|| state.clone());
                if space.cover_within_bounds(edge.to)?.is_some() && seen.insert(space.state(edge.to).key()) {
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
fn obstacle(model: &Model, choice: usize, patch: &Patch) -> String {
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
        // Any other entity would do, so what this one happens to hold says nothing.
        _ if patch.path.iter().any(|key| !args.contains(key) && model.symmetry.is_renamable(key)) => place,
        Change::Replace { old: Value::Int(_) | Value::Fn(_), .. } => place,
        Change::Replace { old, .. } => format!("{place} = {}", show(model, args, old)),
        Change::Add(member) => format!("{place} lacks {}", show(model, args, member)),
        Change::Remove(member) => format!("{place} has {}", show(model, args, member)),
    }
}

/// The choices of the same action that have another value in the place of a repeated argument.
fn with_distinct_arguments(model: &Model, choice: usize) -> impl Iterator<Item = usize> {
    let own = &model.choices[choice];
    (0..model.choices.len()).filter(move |other| {
        let (other, args) = (&model.choices[*other], &own.call.args);
        let is_repeated = |place: usize| args[..place].contains(&args[place]);
        let is_like = |place: usize| {
            if is_repeated(place) {
                !args.contains(&other.call.args[place])
            } else {
                other.call.args[place] == args[place]
            }
        };
        other.action == own.action && (0..args.len()).any(is_repeated) && (0..args.len()).all(is_like)
    })
}

/// A patch for one choice's arguments, made for another's.
fn renamed(model: &Model, patch: &Patch, from: usize, to: usize) -> Patch {
    let [from, to] = [from, to].map(|choice| &model.choices[choice].call.args);
    let rename =
        |value: &Value| from.iter().zip(to.iter()).find(|(old, _)| *old == value).map_or(value, |(_, new)| new).clone();
    let change = match &patch.change {
        Change::Replace { old, new } => Change::Replace { old: rename(old), new: rename(new) },
        Change::Add(member) => Change::Add(rename(member)),
        Change::Remove(member) => Change::Remove(rename(member)),
    };
    Patch { variable: patch.variable, path: patch.path.iter().map(rename).collect(), change }
}
