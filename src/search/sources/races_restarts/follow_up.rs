//! The reads that would show what a race or a restart did.

use std::collections::BTreeSet;

use base::error::Result;
use rand::RngExt;

use super::conflicts::{reads, shows_change, state, successors};
use crate::model::{Model, Space, StateId};
use crate::oracle::Run;
use crate::trace::{Rng, Trace};

const READS_AFTER_A_RACE: usize = 3;
/// Reads are cheap beside a restart.
const READS_AFTER_A_RESTART: usize = 16;

/// The reads of two states in a random order, but first those that tell the two apart.
pub fn telling_reads(model: &Model, space: &mut Space, states: [StateId; 2], rng: &mut Rng) -> Result<Vec<usize>> {
    let [then, here] = [reads(model, space, states[0])?, reads(model, space, states[1])?];
    let mut ranked = Vec::new();
    for choice in BTreeSet::from_iter(then.iter().chain(&here).copied()) {
        let shows_change =
            !(then.contains(&choice) && here.contains(&choice)) || shows_change(model, space, choice, states)?;
        ranked.push((!shows_change, rng.random::<u32>(), choice));
    }
    ranked.sort_unstable();
    Ok(ranked.into_iter().map(|(.., choice)| choice).collect())
}

/// `first` is the record of the first write concerned.
pub fn follow_up(model: &Model, run: &Run, first: usize, rng: &mut Rng) -> Result<Trace> {
    let space = &mut *model.space();
    let (Some(before), Some(now)) = (state(space, run.before(first)), state(space, run.now())) else {
        return Ok(Vec::new());
    };
    let ranked = telling_reads(model, space, [before, now], rng)?;
    let was_restart = run.records.last().is_some_and(|record| record.step.is_fault());
    let most = if was_restart { READS_AFTER_A_RESTART } else { READS_AFTER_A_RACE };
    let mut steps = Vec::from_iter(ranked.iter().take(most).map(|choice| model.choices[*choice].step.clone()));
    // A write that no read shows is lost if it can be made again.
    let write = model.choices.iter().position(|choice| {
        (&choice.step.action, &choice.step.args) == (&run.records[first].step.action, &run.records[first].step.args)
    });
    if was_restart
        && let Some(write) = write
        && successors(model, space, now, write)?.is_empty()
    {
        steps.push(model.choices[write].step.clone());
    }
    Ok(steps)
}
