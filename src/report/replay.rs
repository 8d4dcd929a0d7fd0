//! What `replay` says of each trace, and of them all.

use std::path::Path;

use base::text::{counted, printable};
use indexmap::IndexMap;
use itertools::Itertools;

use super::junit::CaseResult;
use super::terminal;
use super::terminal::{DIM, GREEN, RED, YELLOW, say};
use crate::findings::{Case, Finding};
use crate::oracle::Run;
use crate::results::Summary;
use crate::run::Setup;
use crate::search::Standing;
use crate::trace::{Severity, Transcript};
use crate::triage::account_step;

#[derive(Default)]
pub struct ReplayCounts {
    passed: u64,
    excused: u64,
    pub stale: u64,
    /// Told at the end, when it is known which share a cause.
    failures: Vec<Failure>,
}

struct Failure {
    file: String,
    id: String,
    /// The number of the step that failed.
    step: usize,
    story: String,
}

pub fn announce(path: &Path, standing: &Standing, fail_on: Severity, tally: &mut ReplayCounts) -> CaseResult {
    let name = printable(&path.display().to_string());
    match standing {
        Standing::Passes => {
            tally.passed += 1;
            say(format!("{GREEN}passes{GREEN:#} {name}"));
            CaseResult::Passed
        }
        Standing::Stale(reason) => {
            tally.stale += 1;
            say(format!("{YELLOW}stale{YELLOW:#}  {name}: {}", printable(reason)));
            CaseResult::Broken(reason.clone())
        }
        Standing::Inconclusive(reason) => {
            tally.excused += 1;
            say(format!("{YELLOW}unsure{YELLOW:#} {name}: {}", printable(reason)));
            CaseResult::Excused(reason.clone())
        }
        Standing::Fails(cases) => match cases.iter().find(|case| case.finding.fails(fail_on)) {
            Some(case) => {
                let story = terminal::account(&case.finding, &case.account, None);
                let (id, step) = (case.finding.id.clone(), case.trace.len());
                tally.failures.push(Failure { file: name, id, step, story: story.clone() });
                CaseResult::Failed(case.finding.kind.to_string(), case.finding.message.clone(), story)
            }
            None if let [first, ..] = &cases[..]
                && cases.iter().all(|case| case.finding.severity < fail_on) =>
            {
                tally.passed += 1;
                let Finding { severity, message, .. } = &first.finding;
                say(format!("{GREEN}passes{GREEN:#} {name}, with a {severity} finding: {}", printable(message)));
                CaseResult::Passed
            }
            None => {
                tally.excused += 1;
                let excuse = |case: &Case| {
                    [vec![case.finding.message.clone()], terminal::standing(&case.finding)].concat().join("; ")
                };
                let reason = cases.first().map(excuse).unwrap_or_default();
                say(format!("{YELLOW}known{YELLOW:#}  {name}: {}", printable(&reason)));
                CaseResult::Excused(reason)
            }
        },
    }
}

pub fn narrate(setup: &Setup, run: &Run) {
    let show = |exchange: &Transcript| {
        say(format!(
            "    {}\n    {DIM}{}{DIM:#}",
            printable(&exchange.curl()),
            printable(&terminal::response_line(exchange))
        ));
    };
    run.prelude.iter().flat_map(|it| it.transcripts()).for_each(|it| show(&it));
    for step in (0..run.records.len()).map(|index| account_step(setup, run, index)) {
        say(format!("  {}: {}", printable(&step.step), step.outcome));
        step.exchanges.iter().for_each(show);
        if let Some(event) = &step.at_node {
            say(format!("    {}\n    {DIM}{}{DIM:#}", printable(&event.input), printable(&event.answer)));
        }
        step.changes.iter().for_each(|change| say(format!("    {}", printable(change))));
    }
}

/// For each cause: the account of the shortest trace that fails of it, and the names of the others.
pub fn tell_failures(tally: &ReplayCounts, summary: &Summary) {
    let mut causes = IndexMap::<&str, Vec<&Failure>>::new();
    for failure in tally.failures.iter().sorted_by_key(|failure| failure.step) {
        let whole = summary.findings.iter().find(|finding| finding.members.iter().any(|it| it.id == failure.id));
        causes.entry(whole.map_or(&failure.id, |finding| &finding.id)).or_default().push(failure);
    }
    for (shortest, others) in causes.values().filter_map(|failures| failures.split_first()) {
        say(format!("{RED}fails{RED:#}  {}\n{}", shortest.file, shortest.story));
        others.iter().for_each(|it| say(format!("{RED}fails{RED:#}  {}: likewise, at step {}", it.file, it.step)));
    }
}

pub fn conclude_replay(tally: &ReplayCounts, files: usize, summary: &Summary) {
    let (ReplayCounts { passed, excused, stale, .. }, failed) = (tally, tally.failures.len());
    let reach = format!("{} reached {}", counted(summary.requests, "request"), terminal::states_reached(summary));
    say(format!(
        "\n{}: {passed} passed, {failed} failed, {excused} excused, {stale} stale. {reach}.",
        counted(files as u64, "trace")
    ));
    say(terminal::verdict(summary).trim_start());
}
