//! The third stage: puts a failing run into words.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Mutex;

use base::error::Result;
use base::text::clip;
use base::threads::lock;
use tla::{Change, Reason, diff};

use super::confirm::Confirmed;
use super::false_guards::Guards;
use super::interleavings::why_each_fails;
use super::likeness::grouping;
use super::symptom::{response_of, situation};
use super::trigger::trigger_of;
use crate::drivers::{Described, SeenState};
use crate::findings::{Account, AccountStep, Case, Finding, InHistory, Overlap, suggestion};
use crate::graph::signature_text;
use crate::oracle::Run;
use crate::run::Setup;
use crate::script::script;
use crate::secrets::mask;
use crate::trace::{Failure, Kind, NodeEvent, Outcome, Span, Step};

pub fn explain(setup: &Setup, guards: &Mutex<Guards>, confirmed: &Confirmed, id: String) -> Result<Case> {
    let Confirmed { ref run, ref symptom, rate, severity, is_unshrunk, ref log } = *confirmed;
    let trigger = trigger_of(setup, run, &run.failures[0], is_unshrunk);
    let grouping = grouping(setup, run, symptom, &id, is_unshrunk, trigger.as_ref());
    // Words that never came again may be new each time.
    let id = if rate.failed == 0 && rate.tried > 0 { id } else { symptom.member_id(&id, trigger.as_ref()) };
    let finding = Finding {
        id,
        severity,
        flaky: rate.failed < rate.tried,
        rate,
        unshrunk: is_unshrunk,
        grouping,
        trigger: trigger.map(|it| it.name),
        ..finding_of(run, &run.failures[0])
    };
    let account = Account { log: log.clone(), ..account(setup, guards, run, &run.failures[0])? };
    Ok(case_of(setup, run, finding, account))
}

/// For a run with one failure.
pub fn case_of(setup: &Setup, run: &Run, finding: Finding, account: Account) -> Case {
    let mut case = Case { finding, facts: setup.target.facts_for(&run.trace()), trace: run.trace(), account };
    case.account.script = script(setup, run, &case);
    case
}

/// The finding as one failure shows it. Its id and counts are left for the caller.
pub fn finding_of(run: &Run, failure: &Failure) -> Finding {
    let record = &run.records[failure.culprit()];

    // Showing the response notes the tokens in it, which the message may repeat.
    let response = response_of(run, failure);
    let (kind, message) = (failure.kind, mask(&failure.message));
    let law = failure.law.as_ref().map(|violation| violation.law);
    let message =
        if failure.violation.is_some() || run.is_outage(failure) || law.is_some_and(|law| law.span != Span::Call) {
            message
        } else if failure.aside.is_some() {
            format!("after {}, a write that the laws sent to check it failed: {message}", record.step)
        } else {
            format!("{}: {message}", record.step)
        };
    let (race, lost) = match (&failure.violation, run.last_race(failure.at)) {
        (None, _) => (None, None),
        (Some(_), Some(race)) if !kind.is_in_design() => (Some(race), None),
        (Some(_), _) => (None, run.write_before_restart(failure.at)),
    };
    let message = match (&race, lost) {
        (Some(race), _) if kind != Kind::NotLinearizable => {
            let steps = Vec::from_iter(run.records[race.clone()].iter().map(|record| record.step.to_string()));
            format!("{} overlapped, and no order of them explains that {message}", steps.join(" and "))
        }
        (_, Some(_)) => format!("after a restart, {message}"),
        _ => message,
    };
    let message = match last_unknown(run, failure.at) {
        Some(index) if failure.violation.is_some() && !run.is_history() => {
            format!("{message}, whether or not step {} took effect, whose outcome is unknown", index + 1)
        }
        _ => message,
    };
    let (kind, action) = match race {
        Some(race) => (Kind::NotLinearizable, run.racers(race).swap_remove(0)),
        None if run.is_outage(failure) => (kind, "cluster".into()),
        None => (kind, failure.action(&record.step)),
    };
    let status = failure.aside.as_ref().map_or(record.answer.code, |it| it.code);
    let status = failure.change.as_ref().map_or(status, |it| it.exhibits[1].exchange.status);
    let plain = Finding::new(kind, &action, message, status);
    let has_no_value = kind == Kind::ObservationMismatch && record.event.observed.iter().any(|it| it.missing.is_some());
    let advice = lost
        .map(|_| suggestion::AFTER_RESTART)
        .or(failure.blame().map(|it| suggestion::for_anomaly(it.anomaly)))
        .or(has_no_value.then_some(suggestion::NO_VALUE))
        .or(suggestion::for_nodes(kind).filter(|_| run.is_schedule()))
        .or(suggestion::for_detail(kind, &failure.detail));
    let mut route =
        Vec::from_iter((0..=failure.at).filter_map(|index| Some(signature_text(run.before(index).first()?.key))));
    route.dedup();
    Finding {
        law: law.map(|law| law.name.to_owned()),
        severity: failure.severity,
        steps: failure.at + 1,
        invalid_input: run.records[..=failure.at].iter().map(|it| &it.step).any(Step::is_invalid),
        args: record.step.args.clone(),
        response,
        route,
        suggestion: advice.map_or(plain.suggestion.clone(), str::to_owned),
        ..plain
    }
}

/// A state beside its trace's steps, whose names it has to use.
fn describe(setup: &Setup, place: &SeenState) -> String {
    match &place.state {
        Described::Inferred(components) => mask(&components.as_in_trace().text()),
        _ => setup.describe(place),
    }
}

fn entities_in(places: &[SeenState]) -> BTreeSet<String> {
    match places.first().map(|it| &it.state) {
        Some(Described::Inferred(it)) => it.as_in_trace().entity_ids.into_iter().map(|(_, name)| name).collect(),
        _ => BTreeSet::new(),
    }
}

fn last_unknown(run: &Run, before: usize) -> Option<usize> {
    run.records[..before].iter().rposition(|record| record.event.outcome == Some(Outcome::Unknown))
}

pub fn account_step(setup: &Setup, run: &Run, index: usize) -> AccountStep {
    let record = &run.records[index];
    let [before, after] =
        [run.before(index), &record.after].map(|places| places.first().and_then(|place| place.model_state()));
    let mut changes: Vec<String> = match (setup.model(), before, after) {
        (Some(model), Some(before), Some(after)) => {
            diff(&before.values(), &after.values()).iter().map(|it| mask(&it.text(&model.outline.variables))).collect()
        }
        _ => {
            let [before, after] = [run.before(index), &record.after]
                .map(|places| places.first().map(|place| describe(setup, place)).unwrap_or_default());
            let added = after.lines().filter(|line| !before.lines().any(|old| old == *line)).map(str::to_owned);
            let [was_there, is_there] = [run.before(index), &record.after].map(entities_in);
            let is_deleted = |name: &&String| run.inventory.named(name).is_some_and(|it| !it.is_alive);
            let gone = was_there.difference(&is_there).filter(|_| !record.after.is_empty()).filter(is_deleted);
            added.chain(gone.map(|name| format!("{name} is deleted"))).collect()
        }
    };
    // Where requests overlap or have no answer, it is not known which of them made a change.
    if run.is_history() && (run.before(index).len() > 1 || record.after.len() > 1) {
        changes.clear();
    }
    // A step that changes nothing may still show which of several states the API is in.
    if setup.model().is_some()
        && (record.is_refused() || record.is_read())
        && let Some(first) = changes.first_mut()
    {
        let cause = last_unknown(run, index)
            .map_or_else(|| "by itself".to_owned(), |it| format!("if step {} took effect", it + 1));
        *first = format!("before this, {cause}: {first}");
    }
    AccountStep {
        step: record.step.to_string(),
        outcome: record.outcome(),
        exchanges: record.detail.transcripts(),
        changes,
        leads_to: record.after.first().map(|place| signature_text(place.key)),
        at_node: record.event.record.as_ref().map(|json| {
            let NodeEvent { node, from, input, answer } = NodeEvent::of(&record.step, json);
            NodeEvent { node, from, input: mask(&input), answer: mask(&answer) }
        }),
        in_history: record.timing.map(|timing| {
            let (names, is_call) = (setup.catalog.members(), !record.step.is_fault());
            InHistory {
                client: is_call.then_some(timing.client),
                member: is_call.then(|| names[timing.member].to_string()),
                start_ms: timing.start as f64 / 1000.0,
                end_ms: timing.end.map(|end| end as f64 / 1000.0),
                faults: (0..names.len()).map(|member| timing.faults.describe(member, names)).collect(),
            }
        }),
        overlap: record.event.together.map(|flight| Overlap {
            group: flight.group as usize,
            start_ms: flight.start as f64 / 1000.0,
            end_ms: flight.end as f64 / 1000.0,
        }),
    }
}

pub fn account(setup: &Setup, guards: &Mutex<Guards>, run: &Run, failure: &Failure) -> Result<Account> {
    let (record, before) = (&run.records[failure.culprit()], run.before(failure.culprit()));
    let name = setup.config.model.map.as_deref().filter(|_| run.is_schedule()).unwrap_or(&record.event.name);
    let operator =
        setup.model().and_then(|model| model.outline.operators.get(name)).filter(|_| !run.is_outage(failure));
    let at_node = record.event.record.as_ref().map(|json| NodeEvent::of(&record.step, json));
    let answer = at_node.map_or_else(|| record.detail.in_a_line(), |event| event.answer);
    let violation = failure.violation.as_ref();
    let subject = violation.and_then(|it| it.operator.clone()).unwrap_or_else(|| failure.detail.clone());
    let (due, reason) = due(setup, run, failure.at)?;
    let reason = reason.or_else(|| violation?.reason.clone());
    let is_about_outcome = failure.kind == Kind::AcceptedButForbidden
        || violation.is_none()
            && !run.is_outage(failure)
            && expectation(failure).is_none()
            && failure.kind != Kind::ObservationMismatch;
    let (expected, observed) = match (failure.kind, violation) {
        (Kind::AcceptedButForbidden, _) if run.is_schedule() => ("a step that the model allows".to_owned(), answer),
        (Kind::Crash | Kind::Timeout, _) if run.is_schedule() => ("an answer".to_owned(), failure.message.clone()),
        (Kind::AcceptedButForbidden, _) => (format!("a refusal{}", because(setup, guards, run, failure)?), answer),
        _ if let Some(blame) = failure.blame() => match blame.anomaly.missed_step() {
            Some(step) => (format!("a response that takes account of step {}", step + 1), answer),
            None => ("a response that some order of the requests gives".to_owned(), answer),
        },
        _ if run.is_outage(failure) => {
            ("members that keep running, and serve again".to_owned(), failure.message.clone())
        }
        (Kind::NotLinearizable, _) => {
            let answers = run.last_race(failure.at).into_iter().flatten().map(|index| &run.records[index].detail);
            (
                "responses that some order of these steps gives".to_owned(),
                Vec::from_iter(answers.map(|it| it.in_a_line())).join("\n"),
            )
        }
        (Kind::RefusedButAllowed, _) => ("a success".to_owned(), answer),
        _ if let Some(violation) = &failure.law => (violation.law.statement.to_owned(), failure.message.clone()),
        (Kind::InvariantViolation | Kind::PropertyViolation, _) => {
            (format!("{subject} holds"), format!("it is false after {}", record.step))
        }
        (Kind::ObservationMismatch, None) => (format!("`{subject}`"), answer),
        (Kind::ObservationMismatch, Some(violation)) => (
            match &violation.expected_json {
                Some(value) => format!("{subject} = {}", clip(&value.to_string(), 400)),
                None => format!("{subject} = {}", violation.expected.as_deref().unwrap_or_default()),
            },
            violation.observed.as_ref().filter(|value| !value.is_null()).map_or(answer, ToString::to_string),
        ),
        _ => match (expectation(failure), due) {
            (Some(expected), _) => (expected.to_owned(), failure.message.clone()),
            (None, Some(Outcome::Ok)) => ("a success".to_owned(), failure.message.clone()),
            (None, Some(_)) => (format!("a refusal{}", because(setup, guards, run, failure)?), failure.message.clone()),
            (None, None) => ("a success or a refusal".to_owned(), failure.message.clone()),
        },
    };
    let mut steps = Vec::from_iter((0..=failure.at).map(|index| account_step(setup, run, index)));
    steps[failure.at].exchanges.extend(failure.aside.iter().flat_map(|it| it.transcripts.clone()));
    if let Some(change) = &failure.change {
        let last = &mut steps[failure.at];
        last.exchanges.push(change.exhibits[1].exchange.clone());
        (last.outcome, last.changes) = (change.outcome, Vec::new());
    }
    let exhibits = failure.law.iter().map(|it| &it.exhibits).chain(failure.change.iter().map(|it| &it.exhibits));
    Ok(Account {
        steps,
        nodes: setup.config.nodes.iter().flat_map(|nodes| nodes.names.iter().map(ToString::to_string)).collect(),
        members: setup.catalog.members().iter().map(ToString::to_string).collect(),
        late_step: Some(failure.culprit()).filter(|index| *index != failure.at),
        state: before.first().map(|place| describe(setup, place)).unwrap_or_default(),
        other_states: before.len().saturating_sub(1),
        expected,
        observed: mask(&observed),
        because: reason.iter().filter(|_| is_about_outcome).flat_map(Reason::lines).collect(),
        spec_file: operator.map(|operator| operator.file.display().to_string()),
        spec_line: operator.map_or(0, |operator| operator.line),
        exhibits: exhibits.flatten().cloned().collect(),
        spec_text: operator.and_then(|it| definition(&it.file, it.line)).unwrap_or_default(),
        script: None,
        log: String::new(),
        is_log_of_step: false,
        orders: setup.bound_model().map(|model| why_each_fails(model, run, failure)).transpose()?.unwrap_or_default(),
    })
}

/// `None` where any proper answer would have done.
fn expectation(failure: &Failure) -> Option<&'static str> {
    Some(match failure.kind {
        Kind::SchemaMismatch => "a response that fits the document's schema",
        Kind::AuthenticationFailure => "credentials to be required, and valid ones accepted",
        Kind::ValidationError => "valid data to be accepted, and invalid data rejected",
        Kind::BehaviourChange => "the old version's response",
        Kind::InconsistentState => "the same result as before",
        Kind::SlowTransition => "a response within the threshold",
        Kind::ErrorResponse if !failure.is_critical() => "a success, or a refusal that the document lists",
        _ => return None,
    })
}

/// The outcome that the model asks of a step, where all its states agree on one, and why it forbids the step.
fn due(setup: &Setup, run: &Run, index: usize) -> Result<(Option<Outcome>, Option<Reason>)> {
    let record = &run.records[index];
    let (Some(model), Some((_, choice)), false) = (setup.model(), situation(setup, run, index), record.has_raced())
    else {
        return Ok((None, None));
    };
    let states = Vec::from_iter(run.before(index).iter().filter_map(|seen| seen.model_state().cloned()));
    let (space, call) = (&mut *model.space(), &model.choices[choice].call);
    let mut enabling = 0;
    for state in &states {
        let (id, call, mut found) = (space.id(state), space.call_id(call), Vec::new());
        space.successors(id, call, &mut found)?;
        enabling += usize::from(!found.is_empty());
    }
    if enabling == 0 {
        return Ok((Some(Outcome::Refused), space.why_disabled(states, call.clone())?));
    }
    let may_refuse = setup.config.actions[model.choices[choice].action].may_refuse;
    Ok(((enabling == states.len() && !may_refuse).then_some(Outcome::Ok), None))
}

/// `, because status[o1] is "shipped"`.
fn because(setup: &Setup, guards: &Mutex<Guards>, run: &Run, failure: &Failure) -> Result<String> {
    let (Some(model), Some((state, choice))) = (setup.model(), situation(setup, run, failure.at)) else {
        return Ok(String::new());
    };
    let patches = lock(guards).remedy(model, state, choice)?.unwrap_or_default();
    let reasons = patches.iter().map(|(patch, _)| {
        let place = patch.place(&model.outline.variables, ToString::to_string);
        match &patch.change {
            Change::Replace { old, .. } => format!("{place} is {old}"),
            Change::Add(member) => format!("{place} lacks {member}"),
            Change::Remove(member) => format!("{place} has {member}"),
        }
    });
    let reasons: Vec<_> = reasons.collect();
    Ok(if reasons.is_empty() { String::new() } else { format!(", because {}", reasons.join(" and ")) })
}

/// A line of a spec, with the indented lines that go on from it.
fn definition(file: &Path, line: usize) -> Option<String> {
    const MOST_LINES: usize = 60;
    let text = base::text::read(file).ok()?;
    let mut lines = text.lines().skip(line.checked_sub(1)?);
    let (first, indent) = (lines.next()?, |line: &str| line.len() - line.trim_start().len());
    let goes_on = |line: &&str| {
        line.trim().is_empty() || indent(line) > indent(first) || line.trim_start().starts_with(['/', '∧', '∨'])
    };
    let all = Vec::from_iter([first].into_iter().chain(lines.take_while(goes_on)).take(MOST_LINES));
    Some(clip(&mask(all.join("\n").trim_end()), 4_000))
}
