//! What `check` says of recorded traces, on the terminal and in JUnit.

use std::path::Path;
use std::time::{Duration, Instant};

use base::error::Result;
use base::text::{clip, count, counted, printable};
use itertools::Itertools;
use tla::{Call, Reason};

use super::junit::{CaseResult, Suite};
use super::terminal::{BOLD, GREEN, RED, YELLOW, actions_table, field, say};
use crate::model::Space;
use crate::results::Verdict;
use crate::run::{FailedTrace, Judged, LogEnding, Totals};
use crate::trace::Kind;

/// For passed, failed and other traces alike. Later ones share one case.
const MOST_CASES: u64 = 1_000;

pub struct CheckReport {
    suite: Suite,
    passed: u64,
    failed: u64,
    cut_short: u64,
    last_ended: Instant,
}

impl CheckReport {
    pub fn new() -> Self {
        Self { suite: Suite::new("check"), passed: 0, failed: 0, cut_short: 0, last_ended: Instant::now() }
    }

    pub fn add(&mut self, space: &Space, file: &str, trace: &Judged) {
        let cut_short = |line: &u64, reason: &str| {
            let reason = format!("{file}:{line}: {}", clip(reason, 1_000));
            say(format!("{YELLOW}unsure{YELLOW:#} {}", printable(&reason)));
            CaseResult::Excused(reason)
        };
        let (seen, result) = match &trace.ending {
            LogEnding::Passed => (&mut self.passed, CaseResult::Passed),
            LogEnding::Failed(failure) => {
                let (message, story) = (headline(file, failure), account(space, file, trace, failure));
                say(&story);
                (&mut self.failed, CaseResult::Failed(failure.violation.kind.to_string(), message, story))
            }
            LogEnding::OutOfBounds { line } => (
                &mut self.cut_short,
                cut_short(line, "this event leaves the model's bounds, so the rest of its trace is not checked"),
            ),
            LogEnding::Inconclusive { line, reason } => (&mut self.cut_short, cut_short(line, reason)),
        };
        *seen += 1;
        if *seen <= MOST_CASES {
            let name = format!("{file}:{} (from event {})", trace.first_line, trace.first_event);
            self.suite.add(&name, result, self.last_ended.elapsed());
        }
        self.last_ended = Instant::now();
    }

    /// `objection` says why the run is no pass, even if no trace failed.
    pub fn save_junit(mut self, path: &Path, objection: Option<&str>) -> Result<()> {
        let unlisted = || "the command's output names each".to_owned();
        for (seen, what, result) in [
            (self.passed, "passed", CaseResult::Passed),
            (self.failed, "failed", CaseResult::Failed("several".to_owned(), unlisted(), String::new())),
            (self.cut_short, "cut short", CaseResult::Excused(unlisted())),
        ] {
            if seen > MOST_CASES {
                self.suite.add(&format!("{} more {what}", count(seen - MOST_CASES)), result, Duration::ZERO);
            }
        }
        if let Some(objection) = objection {
            self.suite.add("input", CaseResult::Broken(objection.to_owned()), Duration::ZERO);
        }
        self.suite.save(path)
    }
}

pub fn headline(file: &str, failure: &FailedTrace) -> String {
    format!("{file}:{}: {}", failure.at.line, clip(&failure.violation.message, 1_200))
}

fn account(space: &Space, file: &str, trace: &Judged, failure: &FailedTrace) -> String {
    let FailedTrace { at, violation, state, other_states, .. } = failure;
    let mut out = format!("{RED}{}{RED:#} {BOLD}{}{BOLD:#}\n", violation.kind, printable(&headline(file, failure)));
    let operator = violation.operator.as_deref().unwrap_or_default();
    let expected = match violation.kind {
        Kind::AcceptedButForbidden if at.event.record.is_some() => String::new(),
        Kind::AcceptedButForbidden => "a refusal".to_owned(),
        Kind::RefusedButAllowed => "a success".to_owned(),
        Kind::InvariantViolation | Kind::PropertyViolation => format!("{operator} holds"),
        _ => violation.expected.as_ref().map(|value| format!("{operator} = {value}")).unwrap_or_default(),
    };
    let event = printable(&clip(&at.event.to_string(), 400));
    let place = format!("number {} in the file, of the trace from line {}", count(at.number), trace.first_line);
    field(&mut out, "event", &format!("{event}, {place}"));
    field(
        &mut out,
        "record",
        &at.event.record.as_ref().map(|record| clip(&record.to_string(), 2_000)).unwrap_or_default(),
    );
    field(&mut out, "expected", &expected);
    field(&mut out, "because", &violation.reason.iter().flat_map(Reason::lines).join("\n"));
    // One large variable must leave room for the others.
    field(&mut out, "before", &space.text(state).lines().map(|variable| clip(variable, 600)).join("\n"));
    if *other_states > 0 {
        field(&mut out, "", &format!("or {}", counted(*other_states as u64, "other state")));
    }
    let name = space.mapping.as_ref().map_or(&*at.event.name, |mapping| &mapping.step);
    if let Some(action) = space.outline.operators.get(if violation.kind.is_in_design() { operator } else { name }) {
        field(&mut out, "spec", &format!("{}:{}", action.file.display(), action.line));
    }
    out
}

pub fn coverage(space: &Space, internal: &[Call], totals: &Totals, time: Duration) -> String {
    let outline = &space.outline;
    let mut out = actions_table(&totals.actions);
    let (events, traces) = (counted(totals.judged, "event"), counted(totals.traces(), "trace"));
    field(&mut out, "judged", &format!("{events} in {traces}, with the {} engine", outline.engine));
    let [passed, failed, left, unsure] =
        [totals.passed, totals.failed, totals.out_of_bounds, totals.inconclusive].map(count);
    let endings = format!("{passed} pass, {failed} fail, {left} left the model's bounds, {unsure} inconclusive");
    field(&mut out, "traces", &endings);
    if totals.skipped > 0 {
        field(&mut out, "skipped", &format!("{} after a trace was over", counted(totals.skipped, "event")));
    }
    field(
        &mut out,
        "reached",
        &format!("{}, {}", totals.states.counted("state"), totals.transitions.counted("transition")),
    );
    let is_accounted_for = |name: &String| {
        totals.actions.contains_key(name)
            || outline.next.as_ref() == Some(name)
            || internal.iter().any(|call| *call.operator == **name)
    };
    let absent = outline.operators.iter().filter(|(name, operator)| operator.is_action && !is_accounted_for(name));
    // Under a mapping, the labels say nothing of which actions were taken.
    if space.mapping.is_none() {
        field(&mut out, "no event", &absent.map(|(name, _)| name.as_str()).join(", "));
    }
    field(&mut out, "time", &format!("{:.1} s", time.as_secs_f64()));
    out
}

pub fn last_line(verdict: &Verdict) -> String {
    match (verdict.failing, verdict.untested()) {
        (0, None) => format!("{GREEN}No findings.{GREEN:#}"),
        (0, Some(reason)) => format!("{YELLOW}Not a pass{YELLOW:#}: {}", printable(&reason)),
        (failed, _) => format!("{RED}{}.{RED:#}", counted(failed, "failing trace")),
    }
}
