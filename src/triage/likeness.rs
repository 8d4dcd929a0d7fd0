//! Says what a finding may have in common with others: the way to it, and a cause that they share.

use std::sync::Arc;

use itertools::Itertools;
use tla::from_json;

use super::symptom::{Symptom, moves};
use super::trigger::Trigger;
use crate::config::Renames;
use crate::drivers::Record;
use crate::findings::{Cause, EMPTY_WORDS, Grouping, SharedCause, Way, texts};
use crate::oracle::Run;
use crate::run::Setup;
use crate::trace::{Failure, Json, Kind, NEW, Step, Transcript, call_text};

/// How many findings must share a cause that says much, and one that says little.
const LEAST_IF_TELLING: usize = 3;
const LEAST_OTHERWISE: usize = 8;

/// For a run with one failure. `id` is the one that it has whatever its response says.
pub fn grouping(
    setup: &Setup,
    run: &Run,
    symptom: &Symptom,
    id: &str,
    is_unshrunk: bool,
    trigger: Option<&Trigger>,
) -> Grouping {
    let failure = &run.failures[0];
    if run.is_schedule() {
        return Grouping::default();
    }
    if run.is_history() {
        // A member that is behind gives stale answers to every action.
        let cause = Cause::Shared(failure.kind, &[&failure.detail, &moves(run, failure.at).join(" ")]).id();
        let shared = failure.blame().map(|_| SharedCause { id: cause, least: 2, is_telling: false });
        return Grouping { shared, ..Grouping::default() };
    }
    let disturbances = (0..=failure.at).rev().filter_map(|index| disturbance_at(run, index));
    let own = std::iter::once(sequential_way(setup, run, failure, symptom, trigger));
    let mut ways = match (failure.violation.is_some(), is_unshrunk) {
        (false, _) => Vec::from_iter(own),
        // Its id goes by the last race, if it has one.
        (true, _) => disturbances.sorted_by_key(|way| way.symptom != RACE).chain(own).collect(),
    };
    ways.truncate(if is_unshrunk { usize::MAX } else { 1 });
    let record = &run.records[failure.at];
    // In a group, the state before a step is in doubt, and so is which step it was that killed the target.
    let suspects = match run.last_race(failure.at) {
        _ if failure.violation.is_some() => Vec::new(),
        _ if failure.law.is_some() || failure.change.is_some() => Vec::new(),
        _ if !is_unshrunk => vec![failure.action(&record.step)],
        Some(race) if race.contains(&failure.at) && failure.kind == Kind::Crash => run.racers(race),
        _ => Vec::from_iter(record.has_raced().then(|| record.step.action.clone())),
    };
    let look =
        |action: &Arc<str>| Cause::Shared(failure.kind, &[action, &failure.detail, &gist(record).join(" ")]).id();
    Grouping {
        looks: suspects.iter().map(look).collect(),
        ways,
        shared: shared_cause(&setup.config.detect.renamed, run, failure, symptom),
        trigger: trigger.map(|it| {
            let words = if it.is_specific { Vec::new() } else { gist(record) };
            let outcome = failure.law.as_ref().map_or(&*failure.detail, |violation| violation.law.name);
            Cause::Shared(failure.kind, &["trigger", &it.name, outcome, &words.join(" ")]).id()
        }),
        family: symptom.is_server_error.then(|| id.to_owned()),
        is_waived_by_id: false,
    }
}

const RACE: &str = "race";

fn disturbance_at(run: &Run, index: usize) -> Option<Way> {
    let (symptom, actions) = match run.records[index].step.is_fault() {
        true => ("restart", vec![run.write_before_restart(index)?.clone()]),
        false => (RACE, run.racers(run.race_ending_at(index)?)),
    };
    Some(Way { symptom: symptom.to_owned(), needs: actions.iter().map(ToString::to_string).collect() })
}

fn sequential_way(setup: &Setup, run: &Run, failure: &Failure, symptom: &Symptom, trigger: Option<&Trigger>) -> Way {
    // Which user or order it is makes no difference, and which amount or role may.
    let is_renamable = |arg: &Json| {
        setup.model().is_none_or(|model| {
            from_json(arg, &model.outline.model_values).is_ok_and(|it| model.symmetry.is_renamable(&it))
        })
    };
    let text = |step: &Step| call_text(&step.action, step.args.values().filter(|arg| !is_renamable(arg)));
    let moves = (0..failure.at).filter(|index| run.moved(*index)).map(|index| text(&run.records[index].step));
    let record = &run.records[failure.at];
    let looks = [symptom.id(&setup.config.detect.renamed, []), text(&record.step), gist(record).join(" ")];
    let looks = Vec::from_iter(looks.iter().map(String::as_str).chain(trigger.and_then(Trigger::specific_input)));
    Way { symptom: Cause::Shared(failure.kind, &looks).id(), needs: moves.sorted().collect() }
}

fn shared_cause(renames: &Renames, run: &Run, failure: &Failure, symptom: &Symptom) -> Option<SharedCause> {
    let record = &run.records[failure.at];
    let shared = |parts: &[&str], least, is_telling| {
        Some(SharedCause { id: Cause::Shared(failure.kind, parts).id(), least, is_telling })
    };
    match (failure.kind, &failure.rule) {
        (Kind::SchemaMismatch, Some(rule)) => shared(&[rule], 2, true),
        (Kind::SchemaMismatch, None) => shared(&[&failure.detail], LEAST_IF_TELLING, false),
        (Kind::AuthenticationFailure, _) if failure.is_critical() => shared(&["none"], LEAST_IF_TELLING, false),
        // A wrong value belongs to the write at which the API and the model parted, whatever led up to that.
        (Kind::ObservationMismatch, _) if failure.violation.is_some() && !run.is_disturbed() => {
            let write =
                (0..=failure.at).rev().find(|index| run.moved(*index) && (*index < failure.at || !record.is_read()))?;
            shared(&[&renames.first_name(&run.records[write].step.action), &failure.detail], 2, true)
        }
        (kind, _) if kind.is_conformance() => None,
        // A write that works otherwise shows in many reads, and a check or a field in many operations.
        _ if let Some(change) = &failure.change => {
            let writes = run.records[..=failure.at].iter().filter(|it| it.has_written()).map(|it| &it.step);
            let write = { writes }.rfind(|it| !it.args.contains_key(NEW) && !it.is_fault() && failure.is_critical());
            let [old, new] = change.exhibits.each_ref().map(|it| &it.exchange);
            let is_refusal = |it: &&Transcript| it.status.is_some_and(|status| (400..500).contains(&status));
            let refusal = [new, old].into_iter().find(is_refusal).filter(|_| old.status != new.status);
            let said = refusal.map(|it| gist_of(it.response.clone(), record).join(" ")).filter(|it| !it.is_empty());
            let said = said.map(|words| format!("{} {words}", failure.detail));
            let cause = write.map(|it| renames.first_name(&it.action)).or(said).or(change.field.clone())?;
            shared(&[&cause], 2, false)
        }
        // One slip in a handler shows in several fields, and one operation loses many races.
        _ if let Some(violation) = &failure.law => shared(
            &[violation.law.name, &renames.first_name(&violation.operation), &failure.severity.to_string()],
            2,
            false,
        ),
        _ => {
            let input = record.step.input.as_deref();
            let extras = input.into_iter().flat_map(|input| input.parameter_names());
            let (extras, gist) = (extras.sorted().join(" "), gist(record).join(" "));
            let guard = symptom.guard.iter().flatten().join(" ");
            let is_telling = !gist.is_empty() || !extras.is_empty();
            // Where the response says nothing, only the same way there speaks for one cause.
            let way = if is_telling { String::new() } else { renames.first_names(moves(run, failure.at)).join(" ") };
            shared(
                &[&failure.detail, &gist, &extras, &guard, &way],
                if is_telling { LEAST_IF_TELLING } else { LEAST_OTHERWISE },
                is_telling,
            )
        }
    }
}

/// The words of an error response that say what happened: not its field names, nor what the request held.
fn gist(record: &Record) -> Vec<String> {
    gist_of(record.detail.error_text(), record)
}

fn gist_of(text: String, record: &Record) -> Vec<String> {
    const MOST_WORDS: usize = 16;
    let said = serde_json::from_str(&text).map_or(text, |json| texts(&json).join(" "));
    let own = record.step.values().map(Json::to_string).join(" ").to_lowercase();
    let pieces =
        said.split_whitespace().filter(|piece| !piece.contains('/') && !piece.contains(|c: char| c.is_ascii_digit()));
    let words = pieces.flat_map(|piece| piece.split(|c: char| !c.is_alphabetic() && c != '_')).map(str::to_lowercase);
    let is_empty =
        |word: &String| word.len() < 2 || word.split('_').all(|part| EMPTY_WORDS.split(' ').any(|it| it == part));
    words.filter(|word| !is_empty(word) && !own.split('"').any(|it| it == word)).take(MOST_WORDS).collect()
}
