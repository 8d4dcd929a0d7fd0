//! The last stage: gives a failure the id of its cause.

use std::collections::BTreeSet;

use indexmap::IndexSet;

use super::confirm::Confirmed;
use super::symptom::{Symptom, moves};
use crate::config::Renames;
use crate::findings::Cause;
use crate::oracle::Run;
use crate::run::Setup;
use crate::trace::{Failure, Kind};

/// The id of a failure that has been shrunk and confirmed, whatever its response says.
pub fn id_of(setup: &Setup, confirmed: &Confirmed) -> String {
    let Confirmed { run, symptom, rate, is_unshrunk, .. } = confirmed;
    let failure = &run.failures[0];
    // A trace that fails by chance shrinks by chance, so its moves say nothing of the cause. Nor do they
    // without a model, where many operations make the same entity.
    let is_steady = rate.tried > 0 && rate.failed == rate.tried && !run.is_disturbed() && !is_unshrunk;
    let are_telling = is_steady
        && failure.is_critical()
        && failure.kind != Kind::AuthenticationFailure
        && setup.catalog.generator().is_none();
    let moves = if are_telling { moves(run, failure.at) } else { Vec::new() };
    let renames = &setup.config.detect.renamed;
    disturbance_id(renames, symptom, run, failure)
        .unwrap_or_else(|| symptom.id(renames, moves.iter().map(|action| &**action)))
}

/// The id of a mismatch that needs a race or a fault. However it comes to light, its cause is the actions that raced,
/// the write that was lost, or the anomaly of a cluster's history.
pub fn disturbance_id(renames: &Renames, symptom: &Symptom, run: &Run, failure: &Failure) -> Option<String> {
    failure.violation.as_ref()?;
    if run.is_history() {
        return Some(symptom.id(renames, moves(run, failure.at).iter().map(|fault| &**fault)));
    }
    Some(match run.last_race(failure.at) {
        Some(race) => {
            Cause::Race(&Vec::from_iter(renames.first_names(run.racers(race)).into_iter().map(Into::into))).id()
        }
        None => Cause::LostWrite(&renames.first_name(run.write_before_restart(failure.at)?)).id(),
    })
}

/// An id names the moves that shrinking left, and a replay does not shrink. So a failure has a known id if some of this
/// trace's moves give it. The `known` ones come in sets, the surest first.
pub fn likely_id(
    renames: &Renames,
    known: [&BTreeSet<String>; 2],
    symptom: &Symptom,
    run: &Run,
    failure: &Failure,
) -> String {
    const MOST_MOVES: usize = 14;
    let moved = (0..failure.at).rev().filter(|index| !run.is_schedule() && run.moved(*index));
    let mut moves: IndexSet<&str> = moved.map(|index| &*run.records[index].step.action).collect();
    moves.truncate(MOST_MOVES);
    let id_with =
        |chosen: u32| symptom.id(renames, (0..moves.len()).filter(|bit| chosen >> bit & 1 == 1).map(|bit| moves[bit]));
    // The file's own finding took all its moves.
    let find = |known: &BTreeSet<String>| {
        (0..1 << moves.len()).rev().map(id_with).find(|id| known.contains(id) || known.contains(&symptom.worded(id)))
    };
    known.into_iter().filter(|known| !known.is_empty()).find_map(find).unwrap_or_else(|| id_with(0))
}
