//! A group of requests is replayed in each order, one by one, and how each ends is compared with how the group did.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use rand::RngExt;
use reqwest::Method;

use crate::api::{ApiMap, Effect, Entity, hints_at_a_total, is_blank, is_passing, unwrapped};
use crate::config::Renames;
use crate::drivers::Record;
use crate::drivers::http::AsHttp;
use crate::laws::cases::{Agenda, Condition, Site, Stage, Steps, TestCase, USUAL_DELAY, Variation};
use crate::laws::inspection::Inspection;
use crate::laws::law::{Applies, Law, Subject, needs};
use crate::laws::values::resembles;
use crate::laws::view::View;
use crate::oracle::{Probe, ReplayMode, Run};
use crate::trace::{
    Exhibit, Failure, Fields, Input, Json, LawInfo, LawViolation, NEW, Rng, Severity, Span, Step, Trace, race,
    race_size,
};

/// The orders of more would take too long to replay.
const MOST_RACERS: usize = 3;
const MOST_READ: usize = 6;
/// About so many of the pairs of one condition's writes are tried in a round.
const MOST_PAIRS: f64 = 80.0;
/// A service may turn a request away because another is under way.
const BUSY: [u16; 3] = [409, 412, 423];

static INFO: LawInfo = LawInfo {
    span: Span::Race,
    ..LawInfo::new("race", "Overlapping requests give the same result as some sequential order of them")
};

pub struct Race;

impl Law for Race {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_own_steps()?;
        needs(to.disturbances.concurrency > 1, "no --concurrency")
    }

    fn variations(&self) -> &'static [&'static dyn Variation] {
        &[&Together]
    }

    fn check_race(&self, look: &mut Inspection, run: &Run, first: usize) -> Option<()> {
        // Of two entities under one name, nothing says which is which in another order.
        let has_namesakes = !run.records[first..].iter().filter_map(|it| it.step.args.get(NEW)).all_unique();
        // A list may show a new entity before its create has responded, and it is then taken for somebody else's.
        let members = &run.records[first..];
        let may_be_seen_early =
            members.iter().any(Record::is_read) && members.iter().any(|it| it.step.args.contains_key(NEW));
        if has_namesakes
            || may_be_seen_early
            || run.records.len() - first > MOST_RACERS
            || run.note::<RaceResult>().is_some()
        {
            return None;
        }
        let result = race_result(look, &run.records, first)?;
        look.notes.push(Arc::new(result));
        Some(())
    }

    fn check_trace(&self, api: &ApiMap, run: &Run, probe: &mut dyn Probe) -> Option<Failure> {
        let (raced, ReplayMode::Quick) = (run.note::<RaceResult>()?, &run.mode) else { return None };
        let (trace, members) = (&run.trace()[..raced.members.end], &run.records[raced.members.clone()]);
        let is_busy = |place: &usize| members[*place].answer.code.is_some_and(|status| BUSY.contains(&status));
        let served = Vec::from_iter((0..members.len()).filter(|place| !is_busy(place)));
        let orders =
            (0..members.len()).permutations(members.len()).chain(served.iter().copied().permutations(served.len()));
        let mut unlike = Vec::new();
        for order in orders.unique() {
            // With every request turned away, there is no order to hold it against.
            if order.is_empty() {
                return None;
            }
            let mut replay = || {
                let calm = probe.replay(trace, ReplayMode::InTurn(order.clone()))?;
                let mut earlier = calm.records.iter().zip(&run.records).take(raced.members.start);
                let is_alike = earlier.all(|(one, other)| one.answer.code == other.answer.code);
                calm.note::<RaceResult>().filter(|it| is_alike && it.members.start == raced.members.start).cloned()
            };
            let once = replay()?;
            let mut steady = Vec::from_iter(differences(raced, &once).into_iter().cloned());
            if !steady.is_empty() {
                // What differs between two runs of one order is no sign of a race. A job that runs now and then
                // seldom shows in this very pair, so its field is remembered.
                let twice = replay()?;
                let noise = differences(&once, &twice);
                let unsteady = &mut api.observations().unsteady;
                unsteady.extend(noise.iter().filter_map(|about| once.field(about)).cloned());
                steady.retain(|it| !noise.contains(&it) && once.field(it).is_none_or(|it| !unsteady.contains(it)));
            }
            if steady.is_empty() {
                return None;
            }
            unlike.push((steady, once));
        }
        let (differences, calm) = unlike.iter().min_by_key(|(steady, _)| steady.len())?;
        describe(&api.config.detect.renamed, run, raced, calm, differences)
    }
}

/// How a group ended, in terms that hold from one trace to the next.
#[derive(Clone)]
struct RaceResult {
    /// Its records.
    members: Range<usize>,
    /// By what each is about: a request, an entity, or a field of one.
    observations: BTreeMap<String, Observation>,
}

impl RaceResult {
    fn field(&self, about: &str) -> Option<&(usize, String)> {
        self.observations.get(about)?.field.as_ref()
    }
}

#[derive(Clone)]
struct Observation {
    value: String,
    /// With its resource, if it is an entity's field.
    field: Option<(usize, String)>,
    exhibit: Exhibit,
    /// It is how a request was answered.
    is_outcome: bool,
    /// It is a number that the service works out by itself.
    is_derived: bool,
}

fn race_result(look: &mut Inspection, records: &[Record], first: usize) -> Option<RaceResult> {
    let mut observations = BTreeMap::new();
    for record in &records[first..] {
        let exhibit = look.view_of(record.exchange()?, "").exhibit(record.step.to_string(), "");
        let value = if record.is_ok() { "a success" } else { "a refusal" }.to_owned();
        let about = format!("{} {}", record.step.action, record.place_in_group);
        observations.insert(about, Observation { value, field: None, exhibit, is_outcome: true, is_derived: false });
    }
    observations.extend(numbers_given(look, &records[first..]));
    observations.extend(list_lengths(look, &records[first..]));
    // A status that no write has answered with may be the work of a background job.
    let is_stray = |field: &str, value: &Json| {
        let calls = records.iter().filter(|it| it.has_written()).filter_map(Record::http);
        let setting =
            calls.filter(|it| it.step.args.contains_key(NEW) || it.input.as_ref().is_none_or(|it| is_blank(&it.body)));
        let mut said = setting
            .filter_map(|it| {
                Some((it.step.args.contains_key(NEW), unwrapped(it.reply()?.json(), "").shift_remove(field)))
            })
            .peekable();
        value.is_string()
            && said.peek().is_some()
            && said.all(|(is_create, it)| it.map_or(is_create, |it| it != *value))
    };
    let is_named = |entity: &Entity| records[first..].iter().any(|it| it.step.entities().contains(&&*entity.name));
    for entity in look.own_entities().sorted_by_key(|entity| !is_named(entity)).take(MOST_READ) {
        let Some(view) = look.view(entity).filter(|view| view.is_shown() || view.is_gone()) else { continue };
        if is_named(entity) {
            look.tests(entity.resource);
        }
        let mut note = |field: &str, value: String, is_derived| {
            let exhibit = view.exhibit(format!("a read of {}", entity.name), field);
            let own = (!field.is_empty()).then(|| (entity.resource, field.to_owned()));
            observations.insert(
                format!("{} {field}", entity.name),
                Observation { value, field: own, exhibit, is_outcome: false, is_derived },
            );
        };
        note("", if view.is_shown() { "there" } else { "gone" }.to_owned(), false);
        for (field, value) in &view.fields {
            // With no reset, what is sent differs from trace to trace. Which step sent it does not.
            let given = |input: &Option<Arc<Input>>| {
                unwrapped(&input.as_ref()?.body, look.envelope(entity)).shift_remove(field)
            };
            let source = records
                .iter()
                .filter_map(Record::http)
                .find(|it| given(&it.input).is_some_and(|sent| resembles(&sent, value)));
            let role = look.api.field(field);
            match (source.and_then(|it| given(&it.step.input)), value) {
                _ if role.is_bookkeeping && !role.is_revision || is_passing(value) || look.api.is_reference(field) => {}
                (Some(sent), Json::String(_)) => note(field, sent.to_string(), false),
                (Some(_), Json::Array(items)) => note(field, format!("{} items", items.len()), false),
                (Some(_), Json::Number(_)) => note(field, value.to_string(), role.is_revision),
                _ if role.is_standing(value) && !is_stray(field, value) => note(field, value.to_string(), false),
                _ if value.as_i64().is_some_and(|number| number.abs() < 1_000) => note(field, value.to_string(), true),
                _ if entity.history.sent.contains_key(field) && is_blank(value) => {
                    note(field, "nothing".to_owned(), false)
                }
                _ => {}
            }
        }
    }
    Some(RaceResult { members: first..records.len(), observations })
}

/// Whether the replies to like creates have one number each, as a serial does, or share one.
fn numbers_given(look: &Inspection, members: &[Record]) -> Vec<(String, Observation)> {
    let made = members
        .iter()
        .filter_map(|it| Some((it, it.http()?.input.as_ref()?, it.exchange().filter(|it| it.status() == Some(201))?)));
    let made = made
        .map(|(it, input, exchange)| {
            (it, input, look.view_of(exchange, it.operation().map_or("", |it| look.api.envelope(it))))
        })
        .collect_vec();
    let mut observations = Vec::new();
    for [(record, input, one), (rival, _, other)] in
        made.iter().array_combinations().filter(|[a, b]| a.0.step.action == b.0.step.action)
    {
        let is_given =
            |name: &str| input.body.get(name).is_none() && !look.api.is_reference(name) && !hints_at_a_total(name);
        for (field, value) in
            one.fields.iter().filter(|(name, it)| is_given(name) && it.as_u64().is_some_and(|it| it < 1_000))
        {
            let value =
                if value == other.value(field) { "in both responses" } else { "in only one response" }.to_owned();
            let exhibit = other.exhibit("the second response", field);
            let places = [record, rival].map(|it| it.place_in_group).into_iter().sorted().join(" ");
            observations.push((
                format!("`{field}` {places}"),
                Observation { value, field: None, exhibit, is_outcome: false, is_derived: true },
            ));
        }
    }
    observations
}

/// How many items the lists have that the group adds to or takes from, where nobody else does.
fn list_lengths(look: &mut Inspection, members: &[Record]) -> Vec<(String, Observation)> {
    let entities = members.iter().flat_map(|it| it.step.entities()).filter_map(|name| look.inventory.named(name));
    let entities = entities.filter(|_| look.api.config.target.reset.wipes()).unique_by(|it| it.resource).collect_vec();
    let length = |entity: &Entity| {
        let list = *look.lists_of(entity).first()?;
        let listing = look.listing(list, entity.history.owner.as_deref(), Some(entity)).filter(|it| it.is_whole)?;
        let (value, exhibit) = (format!("{} items", listing.entries.len()), listing.exhibit("the list", None));
        Some((
            look.api.operation(list).0.name.to_string(),
            Observation { value, field: None, exhibit, is_outcome: false, is_derived: true },
        ))
    };
    entities.into_iter().filter_map(length).collect()
}

/// What the two do not agree on. A request that the second left out is not asked about.
fn differences<'a>(raced: &'a RaceResult, calm: &'a RaceResult) -> Vec<&'a String> {
    let is_other = |about: &&String| match (raced.observations.get(*about), calm.observations.get(*about)) {
        (Some(one), Some(other)) => one.value != other.value,
        // An entity that only one of them made.
        (Some(only), None) | (None, Some(only)) => only.value == "there",
        (None, None) => false,
    };
    raced.observations.keys().chain(calm.observations.keys()).unique().filter(is_other).collect()
}

fn describe(
    renames: &Renames,
    run: &Run,
    raced: &RaceResult,
    calm: &RaceResult,
    differences: &[String],
) -> Option<Failure> {
    let members = &run.records[raced.members.clone()];
    let observed = |about: &String| raced.observations.get(about).or(calm.observations.get(about));
    let about = differences.iter().min_by_key(|about| observed(about).map(|it| (it.is_derived, it.is_outcome)))?;
    let are_deletes = members.iter().all(|it| it.exchange().is_some_and(|it| it.request.method == Method::DELETE));
    let is_habit = observed(about).is_some_and(|it| it.is_derived || it.is_outcome && are_deletes);
    let last = View { exchange: members.last()?.exchange()?.clone(), fields: Fields::new() };
    let [(overlapped, first), (in_turn, second)] =
        [(raced, "after the overlap"), (calm, "one by one")].map(|(result, when)| {
            let (value, exhibit) = match result.observations.get(about) {
                Some(it) => (it.value.clone(), it.exhibit.clone()),
                None => ("missing".to_owned(), last.exhibit("the last of them", "")),
            };
            let value =
                if exhibit.marked.contains(':') && !about.starts_with('`') { exhibit.marked.clone() } else { value };
            (value, Exhibit { caption: format!("{when}, {}", exhibit.caption), ..exhibit })
        });
    let (subject, steps) = (about.split([' ', '(']).next()?, members.iter().map(|record| &record.step).join(" and "));
    let message = format!(
        "{steps} overlapped, and no sequential order gives this result: {subject} is {overlapped}, but sent one by one it is {in_turn}"
    );
    let (racers, severity) =
        (run.racers(raced.members.clone()), if is_habit { Severity::High } else { Severity::Critical });
    let violation =
        LawViolation { law: &INFO, operation: racers.first()?.to_string(), exhibits: [first, second], reference: None };
    let part = format!("{} {severity}", renames.first_names(racers).join(" "));
    Some(Failure { severity, at: raced.members.end - 1, ..Failure::against_law(violation, &part, message) })
}

/// A test case's choice is the operation that goes together with its own.
struct Together;

impl Variation for Together {
    fn cases(&self, site: &Site, rng: &mut Rng) -> Vec<usize> {
        if site.disturbances.concurrency < 2 || !site.is_fresh_write() {
            return Vec::new();
        }
        let (own, effect) = (site.operation, |index: usize| site.api.operation(index).1.effect);
        let writes = Vec::from_iter(site.aimed.iter().copied().filter(|index| effect(*index) != Effect::Read));
        // Two resources that are only made side by side have nothing to do with each other.
        let may_conflict = |other: &usize| {
            own < *other
                && site.condition != Condition::Start
                && [own, *other].iter().any(|it| effect(*it) != Effect::Create)
        };
        let share = (MOST_PAIRS / (writes.len() * (writes.len() + 1) / 2) as f64).min(1.0);
        let mut rivals = Vec::from_iter(writes.into_iter().filter(may_conflict));
        rivals.retain(|_| rng.random_bool(share));
        [vec![own; 3], rivals].concat()
    }

    fn delay(&self, agenda: &Agenda, case: TestCase, _: Condition) -> Option<u32> {
        (agenda.has_worked(case.operation) && agenda.has_worked(case.choice)).then_some(USUAL_DELAY)
    }

    /// Its other orders are replayed from the start.
    fn must_come_first(&self) -> bool {
        true
    }

    fn steps(&self, stage: &Stage, case: TestCase, rng: &mut Rng) -> Option<Steps> {
        let (api, pair, mut group) = (stage.api, [case.operation, case.choice], Trace::new());
        for place in 0..race_size(stage.agenda.disturbances.concurrency.min(MOST_RACERS), rng) {
            let index = pair.get(place).copied().unwrap_or_else(|| pair[rng.random_range(0..2)]);
            let (operation, mut binding) = (api.operation(index).0, stage.binding(index)?);
            if let Some(Json::String(name)) = binding.args.get_mut(NEW) {
                let noun = name.trim_end_matches(|it: char| it.is_ascii_digit());
                let is_free = |name: &String| {
                    stage.inventory.named(name).is_none() && !group.iter().flat_map(Step::entities).contains(&&**name)
                };
                *name = (1..).map(|number| format!("{noun}{number}")).find(is_free)?;
            }
            // Two writes to different fields lose one of them, and two creates with one name both succeed.
            let create = group.iter().find(|it| it.args.contains_key(NEW) && it.action == operation.name);
            let input = match (create, api.body_fields(index).len()) {
                (Some(create), _) if rng.random_ratio(1, 3) => Input::clone(create.input.as_ref()?),
                (_, count @ 2..) if operation.method == Method::PATCH => {
                    stage.one_field(index, rng.random_range(0..count), rng)?
                }
                _ => stage.known_input(index, rng)?,
            };
            group.push(stage.step_as(index, &binding, stage.usual_actor(index), input, rng));
        }
        Some(Steps::InTurn(vec![race(group, rng)]))
    }
}

#[cfg(test)]
mod tests {
    use base::threads::lock;

    use crate::laws::testing::{is_caught, run};
    use crate::testing::notes::Notes;

    #[test]
    fn a_field_that_has_changed_by_itself_is_no_longer_evidence() {
        let notes = Notes::new("", true);
        let is_reported = |jobs: &[bool]| {
            lock(&notes.store).jobs = jobs.to_vec();
            !run(&notes, r#"PATCH note1 {"title": "other 1"} + PATCH note1 {"text": "other 2"}"#).failures.is_empty()
        };
        // The race comes first, and then its sequential runs.
        assert!(is_reported(&[true]));
        assert!(!is_reported(&[true, false, true]));
        assert!(!is_reported(&[true]));
    }

    #[test]
    fn a_create_beside_a_list_is_not_judged() {
        let is_judged = |script| run(&Notes::new("", true), script).laws_tested.iter().any(|it| it.2 == "race");
        assert!(!is_judged(r#"GET notes + POST notes note5 {"title": "fifth 5"}"#));
        assert!(is_judged(r#"DELETE note1 + POST notes note5 {"title": "fifth 5"}"#));
    }

    #[test]
    fn a_lost_update_is_caught() {
        is_caught("race", "unlocked", r#"PATCH note1 {"title": "other 1"} + PATCH note1 {"text": "other 2"}"#);
    }
}
