//! The law of races: overlapping requests end as some order of them does, when replayed one by one.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use reqwest::Method;

use super::inspection::Inspection;
use super::values::resembles;
use super::view::View;
use crate::api::field_roles::{is_blank, is_bookkeeping, is_passing, is_reference, is_revision, is_standing};
use crate::api::unwrapped;
use crate::config::Renames;
use crate::oracle::judge::Probe;
use crate::oracle::mode::{RaceResult, ReplayMode, Sign};
use crate::oracle::trace_record::{Record, Run};
use crate::trace::{Failure, Json, Kind, Law, LawViolation, Severity};

/// The orders of more would take too long to replay.
pub const MOST_RACERS: usize = 3;
const MOST_READ: usize = 6;
/// A service may turn a request away because another is under way.
const BUSY: [u16; 3] = [409, 412, 423];

impl Inspection<'_> {
    /// How a group ended, in terms that hold from one trace to the next. `members` are its records.
    pub fn race_result(&mut self, records: &[Record], members: Range<usize>) -> Option<RaceResult> {
        let mut signs = BTreeMap::new();
        for record in &records[members.clone()] {
            let view = self.view_of(record.exchange()?, "");
            let value = if record.is_ok() { "a success" } else { "a refusal" }.to_owned();
            let about = format!("{} {}", record.step.action, record.place_in_group);
            signs.insert(
                about,
                Sign { value, exhibit: view.exhibit(record.step.to_string(), ""), is_outcome: true, is_derived: false },
            );
        }
        let is_named =
            |name: &String| records[members.clone()].iter().flat_map(|it| it.step.args.values()).any(|arg| arg == name);
        for entity in self.own_entities().sorted_by_key(|entity| !is_named(&entity.name)).take(MOST_READ) {
            let Some(view) = self.view(entity).filter(|view| view.is_shown() || view.is_gone()) else { continue };
            self.tested.extend(is_named(&entity.name).then_some((entity.resource, Law::Race)));
            let mut note = |field: &str, value: String, is_derived| {
                let exhibit = view.exhibit(format!("a read of {}", entity.name), field);
                signs
                    .insert(format!("{} {field}", entity.name), Sign { value, exhibit, is_outcome: false, is_derived });
            };
            note("", if view.is_shown() { "there" } else { "gone" }.to_owned(), false);
            for (field, value) in view.fields.iter().filter(|(name, _)| !is_bookkeeping(name) || is_revision(name)) {
                // With no reset, what is sent differs from trace to trace. Which step sent it does not.
                let is_source = |record: &&Record| {
                    record.input.as_ref().is_some_and(|it| {
                        unwrapped(&it.body, self.noun(entity)).get(field).is_some_and(|sent| resembles(sent, value))
                    })
                };
                let source = records
                    .iter()
                    .find(is_source)
                    .and_then(|it| unwrapped(&it.step.input.as_ref()?.body, self.noun(entity)).get(field).cloned());
                match (source, value) {
                    _ if is_passing(value) || is_reference(self.resources, field) => {}
                    (Some(sent), Json::String(_)) => note(field, sent.to_string(), false),
                    (Some(_), Json::Array(items)) => note(field, format!("{} items", items.len()), false),
                    (Some(_), Json::Number(_)) => note(field, value.to_string(), is_revision(field)),
                    _ if is_standing(field, value) => note(field, value.to_string(), false),
                    _ if value.as_i64().is_some_and(|number| number.abs() < 1_000) => {
                        note(field, value.to_string(), true)
                    }
                    _ if entity.history.sent.contains_key(field) && is_blank(value) => {
                        note(field, "nothing".to_owned(), false)
                    }
                    _ => {}
                }
            }
        }
        Some(RaceResult { members, signs })
    }
}

/// Replays the trace up to its group, and then each order of that.
pub fn unexplained(renames: &Renames, run: &Run, probe: &mut dyn Probe) -> Option<Failure> {
    let raced = run.race_result.as_deref()?;
    let (trace, members) = (&run.trace()[..raced.members.end], &run.records[raced.members.clone()]);
    let is_busy = |place: &usize| members[*place].status().is_some_and(|status| BUSY.contains(&status));
    let served = Vec::from_iter((0..members.len()).filter(|place| !is_busy(place)));
    let orders =
        (0..members.len()).permutations(members.len()).chain(served.iter().copied().permutations(served.len()));
    let mut nearest: Option<(Vec<String>, Arc<RaceResult>)> = None;
    for order in orders.unique() {
        // With every request turned away, there is no order to hold it against.
        (!order.is_empty()).then_some(())?;
        let mut replay = || {
            let calm = probe.replay(trace, ReplayMode::InTurn(order.clone()))?;
            let is_alike =
                calm.records.iter().zip(&run.records).take(raced.members.start).all(|(a, b)| a.status() == b.status());
            calm.race_result.filter(|it| is_alike && it.members.start == raced.members.start)
        };
        let once = replay()?;
        if differences(raced, &once).is_empty() {
            return None;
        }
        // What differs between two runs of one order is no sign of a race.
        let unsteady = replay().map(|twice| differences(&once, &twice).into_iter().cloned().collect_vec())?;
        let steady =
            Vec::from_iter(differences(raced, &once).into_iter().filter(|about| !unsteady.contains(about)).cloned());
        steady.first()?;
        if nearest.as_ref().is_none_or(|(least, _)| steady.len() < least.len()) {
            nearest = Some((steady, once));
        }
    }
    let (differences, calm) = nearest?;
    describe(renames, run, raced, &calm, &differences)
}

/// What the two do not agree on. A request that the second left out is not asked about.
fn differences<'a>(raced: &'a RaceResult, calm: &'a RaceResult) -> Vec<&'a String> {
    let is_other = |about: &&String| match (raced.signs.get(*about), calm.signs.get(*about)) {
        (Some(one), Some(other)) => one.value != other.value,
        // An entity that only one of them made.
        (Some(only), None) | (None, Some(only)) => only.value == "there",
        (None, None) => false,
    };
    raced.signs.keys().chain(calm.signs.keys()).unique().filter(is_other).collect()
}

fn describe(
    renames: &Renames,
    run: &Run,
    raced: &RaceResult,
    calm: &RaceResult,
    differences: &[String],
) -> Option<Failure> {
    let members = &run.records[raced.members.clone()];
    let sign = |about: &String| raced.signs.get(about).or(calm.signs.get(about));
    let about = differences.iter().min_by_key(|about| sign(about).map(|it| (it.is_derived, it.is_outcome)))?;
    let are_deletes = members.iter().all(|it| it.exchange().is_some_and(|it| it.request.method == Method::DELETE));
    let is_habit = sign(about).is_some_and(|it| it.is_derived || it.is_outcome && are_deletes);
    let last = View { exchange: members.last()?.exchange()?.clone(), fields: Default::default() };
    let [overlapped, in_turn] = [(raced, "after the overlap"), (calm, "one by one")].map(|(race_result, when)| {
        let (value, exhibit) = race_result.signs.get(about).map_or_else(
            || ("no entity of its own".to_owned(), last.exhibit("the last of them", "")),
            |it| (it.value.clone(), it.exhibit.clone()),
        );
        (
            if exhibit.marked.contains(':') { exhibit.marked.clone() } else { value },
            crate::trace::Exhibit { caption: format!("{when}, {}", exhibit.caption), ..exhibit },
        )
    });
    let subject = about.split([' ', '(']).next()?;
    let steps = members.iter().map(|record| record.step.to_string()).join(" and ");
    let message = format!(
        "{steps} overlapped, and no order of them ends so: {subject} is {}, and one by one {}",
        overlapped.0, in_turn.0
    );
    let racers = run.racers(raced.members.clone());
    let violation =
        LawViolation { law: Law::Race, operation: racers.first()?.to_string(), exhibits: [overlapped.1, in_turn.1] };
    let severity = if is_habit { Severity::High } else { Severity::Critical };
    let plain = Failure::doubtful(
        Kind::LawViolation,
        format!("{} {} {severity}", Law::Race, renames.first_names(racers).join(" ")),
        message,
    );
    Some(Failure { severity, at: raced.members.end - 1, law: Some(Arc::new(violation)), ..plain })
}
