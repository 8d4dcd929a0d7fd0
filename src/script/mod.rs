//! Writes a finding as a Python script that needs only the standard library.

mod check;
mod law_check;
mod locate;
mod python;
mod recording;
mod request;
mod sources;
mod values;

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use itertools::Itertools;

use self::check::Checks;
use self::python::{comment, string};
use self::recording::{Recording, evidence_of, tape_of, tape_of_steps};
use self::sources::response_name;
use self::values::Values;
use crate::config::Reset;
use crate::findings::Case;
use crate::oracle::Run;
use crate::run::Setup;
use crate::secrets::{mask, mask_address};
use crate::trace::{Failure, Kind};

const SUPPORT: &str = include_str!("support.py");
/// A shorter gap between two requests was not a wait.
const SHORTEST_WAIT: Duration = Duration::from_millis(100);
const RUNS_TO_COMPARE: u32 = 8;
/// A race that tlafuzz won every time may still be lost on another machine.
const RUNS_OF_A_RACE: u32 = 50;

/// `None` where the target is not one HTTP service, or signs its requests.
pub fn script(setup: &Setup, run: &Run, case: &Case) -> Option<String> {
    let failure = run.failures.first()?;
    if setup.config.cluster.is_some() || setup.is_comparing() {
        return None;
    }
    let of_steps = setup.shared.address.get().filter(|_| run.tape.is_none()).and_then(|it| tape_of_steps(run, it));
    let mut recording = Recording::of(run, tape_of(run).or(of_steps.as_ref())?, failure)?;
    let mut actors =
        recording.calls.iter().filter_map(|it| setup.config.actors.get(it.exchange.request.actor.as_deref()?));
    if actors.any(|actor| actor.signs) {
        return None;
    }
    let needed = needed_calls(setup, &recording, failure);
    recording.calls = needed.into_iter().map(|place| recording.calls[place]).collect();

    let mut values = Values::new(&recording);
    let lines = scenario(setup, run, &recording, &mut values, &case.finding.message)?;
    values.environment.extend((!recording.tape.restarts.is_empty()).then(|| "RESTART_COMMAND".to_owned()));
    let own_address = (!setup.shared.starts_target(&setup.config)).then(|| mask_address(recording.base.as_str()));
    let base_url = format!("env(\"BASE_URL\"{})", own_address.iter().map(|it| format!(", {}", string(it))).join(""));
    let timeout = recording.calls.iter().map(|it| it.exchange.request.timeout).max()?.as_secs_f64();
    let test = test_body(&setup.config.target.reset, &recording, case, &mut values.environment);
    let name =
        format!("test_{}_{}", case.finding.kind, python::identifier(&format!("x{}", case.finding.id)).split_off(1));
    let (imports, helpers) = SUPPORT.split_once("\n\n\n")?;
    let body = lines.iter().map(|line| format!("    {line}").trim_end().to_owned()).join("\n");
    Some(format!(
        "{header}\n{imports}\n\n\ndef scenario() -> Any:\n    FRESH.clear()\n{body}\n\n\n\
        def {name}() -> None:\n    {test}\n\n\n\
        def send(*request: Any, **options: Any) -> \"Response\":\n    \
        return exchange({base_url}, {timeout}, *request, **options)\n\n\n\
        # The rest is the same in every script.\n\n\n{helpers}\n\nif __name__ == \"__main__\":\n    main({name})\n",
        header = header(setup, case, &values.environment),
    ))
}

/// Runs the scenario as often as it takes to show the bug.
fn test_body(reset: &Reset, recording: &Recording, case: &Case, environment: &mut BTreeSet<String>) -> String {
    let is_comparison = case.finding.kind == Kind::InconsistentState;
    let least = match recording.calls.iter().any(|it| it.group().is_some()) {
        true => RUNS_OF_A_RACE,
        false if is_comparison => RUNS_TO_COMPARE,
        false => 1,
    };
    let count = case.file().finding.and_then(|it| it.tries).unwrap_or(1).max(least);
    if count == 1 {
        return "scenario()".to_owned();
    }
    // What one run leaves behind would make the next fail on a correct service.
    let runs = if reset.wipes() && !matches!(reset, Reset::Request(_)) {
        environment.insert("RESET_COMMAND".to_owned());
        format!("after_resets({count}{})", if is_comparison { ", least=2" } else { "" })
    } else {
        format!("range({count})")
    };
    if is_comparison {
        format!(
            "results = {{scenario() for _ in {runs}}}\n    assert len(results) == 1, {}",
            string(&case.finding.message)
        )
    } else {
        format!("# It may not fail every time.\n    for _ in {runs}:\n        scenario()")
    }
}

fn header(setup: &Setup, case: &Case, environment: &BTreeSet<String>) -> String {
    let finding = &case.finding;
    let start = match setup.config.target.reset {
        Reset::Request(_) => "It resets the service first, which deletes its data.",
        Reset::None | Reset::Namespace => "It leaves behind what it creates.",
        _ => "It cannot reset the service, so run it against one in its initial state.",
    };
    let lines = [
        "#!/usr/bin/env python3".to_owned(),
        "# Written by tlafuzz. Run it with python3, or with pytest.".to_owned(),
        "#".to_owned(),
        comment(&format!(
            "Finding {} ({}): {}",
            finding.id,
            finding.law.clone().unwrap_or(finding.kind.to_string()),
            finding.message
        )),
        "#".to_owned(),
        "# It exits with 1 while the bug is there, 0 once it is fixed, and 2 if it cannot get as far as its check."
            .to_owned(),
        comment(start),
        comment(&format!(
            "Environment: {}",
            ["BASE_URL"].into_iter().chain(environment.iter().map(String::as_str)).join(", ")
        )),
    ];
    lines.join("\n")
}

/// The steps, the writes and the proofs, and each read that gives one of them a value.
fn needed_calls(setup: &Setup, recording: &Recording, failure: &Failure) -> Vec<usize> {
    let proofs = Vec::from_iter(evidence_of(failure).into_iter().flat_map(|it| &it.sent_at));
    let (mut values, mut needed) = (Values::new(recording), Vec::new());
    for (place, call) in recording.calls.iter().enumerate().rev() {
        let is_own = call.step.is_some() || call.is_prelude || !call.exchange.request.method.is_safe();
        if is_own || proofs.contains(&&call.exchange.sent_at) || values.calls_in_use().contains(&place) {
            request::send(&setup.config, recording, &mut values, place);
            needed.push(place);
        }
    }
    needed.reverse();
    needed
}

/// The requests in the order of the script: each alone, or those of a group together.
fn batches(recording: &Recording) -> Vec<Range<usize>> {
    let groups = recording.calls.chunk_by(|one, other| one.group().is_some() && one.group() == other.group());
    let ends = groups.scan(0, |end, group| Some(std::mem::replace(end, *end + group.len())..*end));
    ends.collect()
}

/// The lines of the function that sends the requests and checks the result.
fn scenario<'a>(
    setup: &'a Setup,
    run: &Run,
    recording: &'a Recording<'a>,
    values: &mut Values<'a>,
    message: &str,
) -> Option<Vec<String>> {
    let (failure, calls, batches) = (run.failures.first()?, &recording.calls, batches(recording));
    let is_failing = |place: &usize| calls[*place].step.is_some_and(|(at, _)| at == failure.at);
    let mut failing = batches.iter().filter(|batch| (**batch).clone().any(|it| is_failing(&it))).flat_map(Range::clone);
    let first = failing.next().unwrap_or(calls.len());
    let failing = first..failing.last().map_or(calls.len().min(first + 1), |last| last + 1);
    let sends = Vec::from_iter((0..calls.len()).map(|place| request::send(&setup.config, recording, values, place)));
    let mut checks = Checks { config: &setup.config, recording, values };
    let condition = checks.condition(run, failure, failing.clone())?;
    // Where these turn out otherwise, as when a fix rejects the write, the bug has not happened.
    let premise = |batch: &Range<usize>| match batch.len() {
        _ if batch.end == calls.len() && failure.kind != Kind::LawViolation => None,
        1 if failure.kind == Kind::LawViolation && failing.end == batch.end => {
            let is_refusal = calls[batch.start].exchange.status().is_some_and(|it| it >= 400);
            Some(format!("{}{}.ok", if is_refusal { "" } else { "not " }, response_name(batch.start)))
                .filter(|_| !calls[batch.start].exchange.request.method.is_safe())
        }
        1 => None,
        _ => Some(format!("not ({})", batch.clone().map(|it| checks.same_response(it)).join(" and "))),
    };
    let premises = Vec::from_iter(batches.iter().map(premise));

    let mut lines = Vec::new();
    for (batch, premise) in batches.into_iter().zip(premises) {
        lines.extend(introduction(recording, failure, batch.clone()));
        let names = batch.clone().map(response_name).join(", ");
        if batch.len() == 1 {
            lines.push(format!("{names} = {}", sends[batch.start]));
        } else {
            lines.push(format!("{names} = together("));
            lines.extend(sends[batch.clone()].iter().map(|send| format!("    lambda: {send},")));
            let delays = Vec::from_iter(calls[batch.clone()].iter().map(|it| it.delay().as_secs_f64()));
            lines.extend(delays.iter().any(|it| *it > 0.0).then(|| format!("    delays={delays:?},")));
            lines.push(")".to_owned());
        }
        for (place, call) in batch.clone().map(|place| (place, calls[place])) {
            let is_setup = place < failing.start && (call.step.is_some() || call.is_prelude) && batch.len() == 1;
            if is_setup && call.exchange.is_success() {
                lines.push(format!("must_succeed({})", response_name(place)));
            } else if call.exchange.request.actor.is_some() && call.exchange.status() != Some(401) {
                lines.push(format!("must_be_logged_in({})", response_name(place)));
            }
        }
        lines.extend(premise.into_iter().flat_map(|it| [format!("if {it}:"), "    return None".to_owned()]));
        for (place, (name, code)) in batch.flat_map(|place| values.set_by(place).map(move |it| (place, it))) {
            let code = if place < failing.end { format!("required({code}, {})", string(name)) } else { code };
            lines.push(format!("{name} = {code}"));
        }
    }
    lines.push(String::new());
    lines.extend(failure.law.iter().map(|it| comment(&format!("{}.", it.law.statement))));
    lines.push(match failure.kind {
        Kind::InconsistentState => format!("return {condition}"),
        _ => format!("assert {condition}, {}", string(&mask(message))),
    });
    Some(lines)
}

/// What comes before a batch: a restart or a wait, and what its requests are for.
fn introduction(recording: &Recording, failure: &Failure, batch: Range<usize>) -> Vec<String> {
    let (call, mut lines) = (recording.calls[batch.start], vec![String::new()]);
    let sent_at = call.exchange.sent_at;
    if let Some(previous) = batch.start.checked_sub(1).map(|place| recording.calls[place].exchange) {
        let between = recording.tape.exchanges.iter().filter(|it| (previous.sent_at..sent_at).contains(&it.sent_at));
        let idle = (sent_at - previous.sent_at).saturating_sub(between.map(|it| it.duration).sum());
        let wait = if previous.status() == Some(202) { idle.max(5 * SHORTEST_WAIT) } else { idle };
        if recording.tape.restarts.iter().any(|it| (previous.sent_at..sent_at).contains(it)) {
            lines.push("run_command(\"RESTART_COMMAND\")".to_owned());
        } else if wait >= SHORTEST_WAIT {
            lines.push(format!("time.sleep({:.1})", 2.0 * wait.as_secs_f64()));
        }
    }
    let exhibits = failure.law.iter().flat_map(|it| &it.exhibits);
    let proofs = exhibits.filter(|it| it.evidence.as_ref().is_some_and(|it| it.sent_at.first() == Some(&sent_at)));
    let steps =
        batch.filter_map(|place| recording.calls[place].step).map(|(at, it)| format!("Step {}: {}", at + 1, it.step));
    let captions = Vec::from_iter(steps.chain(proofs.map(|it| format!("Evidence: {}", it.caption))));
    lines.extend(captions.iter().map(|it| comment(it)));
    lines.extend((call.is_prelude && captions.is_empty()).then(|| "# Reset and setup".to_owned()));
    lines
}
