//! Finds the step at which the API and the model parted, which may lie well before the failing one.
//!
//! The trace is run again with every read after every move. A read that disagrees may show another
//! bug, though. So it counts only if one small change to the model's state explains both that read
//! and the original failure, or if both are reads of one thing that go wrong at the same write.

use std::collections::BTreeSet;

use base::error::{Exit, Result};
use tla::{Change, Patch, State, Value, diff, from_json, leaves, patched};

use crate::model::{Checker, Model, Ruling, StateRef};
use crate::oracle::Run;
use crate::run::Runner;
use crate::trace::{Event, Failure, Step, Trace};

const MOST_READS: usize = 24;
const MOST_GUESSES: usize = 500;

/// The start of a failing run, and a read that shows its cause.
pub struct EarlyObservation {
    pub trace: Trace,
    /// One wrong state explains both.
    pub is_explained: bool,
}

/// The first observation, if that is another trace.
pub fn earliest_observation(runner: &mut Runner, model: &Model, failing: &Run) -> Result<Option<EarlyObservation>> {
    let mut run = runner.begin()?;
    let found = search(runner, model, failing, &mut run)?;
    runner.finish(&mut run)?;
    let steps = |trace: &Trace| trace.iter().map(Step::to_string).collect::<Vec<_>>();
    Ok(found.filter(|observation| steps(&observation.trace) != steps(&failing.trace())))
}

fn search(runner: &mut Runner, model: &Model, failing: &Run, run: &mut Run) -> Result<Option<EarlyObservation>> {
    for index in 0..failing.records.len() - 1 {
        runner.step(run, failing.records[index].step.clone(), 0)?;
        let state = match (run.now(), failing.before(index + 1)) {
            _ if run.is_over() => break,
            ([now], [then]) if now.key == then.key && failing.moved(index) => now.model_state().cloned(),
            _ => None,
        };
        for read in state.map_or(Ok(Vec::new()), |state| reads(runner, model, &state))? {
            runner.step(run, read, 0)?;
            let Some(record) = run.records.last().filter(|_| run.is_over()) else { continue };
            let Some(failure) = run.failures.last().filter(|failure| failure.violation.is_some()) else {
                return Ok(None);
            };
            let is_explained = explains(model, failing, index, &record.event)?;
            let is_last_write = index + 2 == failing.records.len() && failing.ends_with_read();
            if is_explained || is_last_write && read_one_thing(model, failing, (&record.event, failure))? {
                let trace = failing.trace().into_iter().take(index + 1).chain([record.step.clone()]).collect();
                return Ok(Some(EarlyObservation { trace, is_explained }));
            }
            // The read changed nothing, so the run can go on.
            run.ending = None;
        }
    }
    Ok(None)
}

fn reads(runner: &Runner, model: &Model, state: &StateRef) -> Result<Vec<Step>> {
    let mut space = model.space();
    let id = space.id(state);
    let edges = space.all_edges(id)?;
    let reads = edges.chunk_by(|a, b| a.choice == b.choice).filter(|edges| matches!(edges, [edge] if edge.to == id));
    let reads =
        reads.filter_map(|edges| model.choices.get(edges[0].choice as usize)).filter(|choice| !choice.shows.is_empty());
    let reads = reads.filter(|choice| !runner.setup.config.actions[choice.action].saves_anything());
    Ok(reads.take(MOST_READS).map(|choice| choice.step.clone()).collect())
}

/// Whether some state near the one after a record allows the read, and the rest of the failing run too.
fn explains(model: &Model, failing: &Run, index: usize, read: &Event) -> Result<bool> {
    let states = states_up_to(failing, index + 1);
    let events: Vec<_> =
        std::iter::once(read).chain(failing.records[index + 1..].iter().map(|record| &record.event)).collect();
    let shown =
        read.observed.iter().filter_map(|observation| from_json(&observation.value, &model.outline.model_values).ok());
    let space = &mut *model.space();
    for guess in guesses(&states, &shown.collect::<Vec<_>>()).into_iter().take(MOST_GUESSES) {
        let judged = Checker::from_states(space, model.internal.clone(), &[StateRef::new(guess.clone())]).and_then(
            |(mut checker, _)| {
                events.iter().try_fold(true, |fits, event| {
                    Ok(fits
                        && match checker.judge(space, event)? {
                            Ruling::Violation(violation) => violation.kind.is_in_design(),
                            ruling => matches!(ruling, Ruling::Fine | Ruling::OutOfBounds),
                        })
                })
            },
        );
        match judged {
            Ok(true) => return Ok(true),
            // A guess may not even evaluate.
            Err(error) if error.exit() != Exit::BadInput => return Err(error),
            _ => {}
        }
    }
    Ok(false)
}

fn states_up_to(run: &Run, index: usize) -> Vec<State> {
    (0..=index).filter_map(|index| Some(run.before(index).first()?.model_state()?.values().into_owned())).collect()
}

/// Whether what another read got wrong, and what the run's last read did, both depend on one place in the state.
fn read_one_thing(model: &Model, failing: &Run, other: (&Event, &Failure)) -> Result<bool> {
    let (last, space) = (failing.records.len() - 1, &mut *model.space());
    let states = states_up_to(failing, last);
    let Some(now) = states.last() else { return Ok(false) };
    let reads = [(&failing.records[last].event, &failing.failures[0]), other];
    let mut answers = |state: &State| -> Result<Vec<Value>> {
        let id = space.id(&StateRef::new(state.clone()));
        let answer = |(event, failure): &(&Event, &Failure)| match event
            .observed
            .iter()
            .find(|it| *it.operator == *failure.detail)
        {
            Some(observation) => {
                let call = space.resolve_observation(observation)?;
                Ok(space.value(id, call)?.1.clone())
            }
            None => {
                let (call, mut next) = (space.resolve_action(event)?, Vec::new());
                space.successors(id, call, &mut next).map(|()| Value::Bool(next.is_empty()))
            }
        };
        reads.iter().map(answer).collect()
    };
    let right = answers(now)?;
    for guess in guesses(&states, &[]).iter().filter(|guess| diff(now, guess).len() == 1).take(MOST_GUESSES) {
        match answers(guess) {
            Ok(others) if others.iter().zip(&right).all(|(other, right)| other != right) => return Ok(true),
            Err(error) if error.exit() != Exit::BadInput => return Err(error),
            _ => {}
        }
    }
    Ok(false)
}

/// What the API may hold in place of the last state: an update left out, or one wrong value.
fn guesses(states: &[State], shown: &[Value]) -> Vec<State> {
    let [.., before, now] = states else { return Vec::new() };
    let undoings = diff(now, before);
    let mut guesses = vec![before.clone()];
    guesses.extend(undoings.iter().map(|patch| patched(now, [patch])));
    guesses.extend(undoings.chunk_by(|a, b| a.variable == b.variable).map(|patches| patched(now, patches)));
    let held: BTreeSet<_> =
        states.iter().flat_map(|state| leaves(state)).map(|(variable, _, value)| (variable, value)).collect();
    for (variable, path, old) in leaves(now) {
        if let Value::Set(members) = &old {
            let once_held = held.iter().filter_map(|(holder, value)| match value {
                Value::Set(members) if *holder == variable => Some(members.iter()),
                _ => None,
            });
            let toggle =
                |member: &Value| (if members.contains(member) { Change::Remove } else { Change::Add })(member.clone());
            let changes = BTreeSet::from_iter(once_held.flatten()).into_iter().map(toggle);
            guesses.extend(changes.map(|change| patched(now, [&Patch { variable, path: path.clone(), change }])));
        }
        let nearby = if let Value::Int(number) = old {
            vec![Value::Int(number.saturating_sub(1)), Value::Int(number.saturating_add(1))]
        } else {
            Vec::new()
        };
        let others =
            held.iter().filter(|(holder, _)| *holder == variable).map(|(_, value)| value).chain(shown).chain(&nearby);
        let others: BTreeSet<_> =
            others.filter(|new| **new != old && std::mem::discriminant(*new) == std::mem::discriminant(&old)).collect();
        let replace = |new: &Value| Patch {
            variable,
            path: path.clone(),
            change: Change::Replace { old: old.clone(), new: new.clone() },
        };
        guesses.extend(others.into_iter().map(|new| patched(now, [&replace(new)])));
    }
    guesses
}
