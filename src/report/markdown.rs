//! A summary for the page of a CI job.

use base::text::{clip, count, counted, printable};

use super::data::{Entry, ReportData};
use super::terminal::standing;
use crate::graph::Coverage;
use crate::results::{StoppedBy, Summary};

/// With these, the summary stays under the megabyte that GitHub shows.
const MOST_FINDINGS: usize = 50;
const LONGEST_TEXT: usize = 500;

pub fn summary(ReportData { summary, entries, .. }: &ReportData) -> String {
    let mut blocks = vec![format!("## tlafuzz: {}", verdict(summary))];
    blocks.extend(summary.untested.as_deref().map(|reason| format!("Too little was tested: {}", code(reason))));
    blocks.extend((summary.stopped_by == StoppedBy::Running).then(|| "The campaign has not finished.".to_owned()));
    blocks.extend((summary.requests > 0).then(|| {
        let (requests, traces) = (counted(summary.requests, "request"), counted(summary.traces, "trace"));
        format!("{requests} in {traces} and {:.1} s, with seed {}.", summary.elapsed_s, summary.seed)
    }));
    blocks.extend((!entries.is_empty()).then(|| "### Findings".to_owned()));
    blocks.extend(entries.iter().take(MOST_FINDINGS).map(|entry| finding(entry, summary)));
    let left_out = entries.len().saturating_sub(MOST_FINDINGS) as u64;
    blocks.extend((left_out > 0).then(|| format!("And {} more, in summary.json.", count(left_out))));
    blocks.extend(summary.coverage.as_ref().map(coverage));
    if !summary.warnings.is_empty() {
        let items = summary.warnings.iter().map(|warning| format!("\n- {}", code(warning)));
        blocks.push(format!("### Warnings\n{}", items.collect::<String>()));
    }
    blocks.join("\n\n")
}

fn verdict(summary: &Summary) -> String {
    match summary.failing().count() as u64 {
        0 if summary.untested.is_some() => "not a pass".to_owned(),
        0 if summary.findings.is_empty() => "no findings".to_owned(),
        0 => "no failing findings".to_owned(),
        failing => counted(failing, "failing finding"),
    }
}

fn finding(Entry { finding, account, replay, .. }: &Entry, summary: &Summary) -> String {
    let emphasis = if finding.fails(summary.fail_on) { "**" } else { "" };
    let place = if finding.action.is_empty() { String::new() } else { format!(" in {}", code(&finding.action)) };
    let (severity, kind, id, times) =
        (finding.severity, finding.kind, code(&finding.id), counted(finding.count, "time"));
    let mut lines = vec![format!("- {emphasis}{severity} {kind}{emphasis}{place}, seen {times} ({id})")];
    lines.push(code(&finding.message));
    lines.extend(account.as_ref().map(|account| format!("steps: {}", code(&account.steps_text()))));
    lines.extend(standing(finding).iter().map(|note| code(note)));
    lines.extend(replay.as_deref().map(|command| format!("replay: {}", code(command))));
    lines.join("\n  - ")
}

fn coverage(coverage: &Coverage) -> String {
    let mut rows = vec![("states", coverage.states), ("transitions", coverage.transitions)];
    if coverage.endpoints.of != Some(0) {
        rows.push(("endpoints called", coverage.endpoints));
        rows.push(("endpoints that succeeded", coverage.endpoints_succeeded));
    }
    if let Some(model) = &coverage.model {
        rows.push(("allowed transitions", model.allowed_transitions));
        rows.push(("forbidden transitions", model.forbidden_transitions));
    }
    let rows = rows.into_iter().map(|(name, share)| format!("\n| {name} | {share} |"));
    format!("### Coverage\n\n| figure | reached |\n|---|---|{}", rows.collect::<String>())
}

/// Nothing in a code span is markup, a link or a mention. Only a table's bars cut through one, so no table has any.
fn code(text: &str) -> String {
    let text = printable(&clip(text, LONGEST_TEXT));
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, padding) = ("`".repeat(longest_run + 1), if longest_run > 0 || text.is_empty() { " " } else { "" });
    format!("{fence}{padding}{text}{padding}{fence}")
}
