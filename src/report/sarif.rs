//! The findings as SARIF 2.1.0, which code scanning tools read.

use std::collections::BTreeSet;
use std::path::Path;

use base::text::{printable, url_value};
use serde_json::{Value, json};

use super::data::{Entry, ReportData};
use crate::findings::suggestion;
use crate::trace::{Kind, Severity};

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

pub fn log(data: &ReportData) -> Value {
    let (summary, entries) = (&data.summary, &data.entries);
    let kinds = BTreeSet::from_iter(entries.iter().map(|entry| entry.finding.kind));
    let notification = |level, text: &String| json!({"level": level, "message": message([text.as_str()])});
    let notifications = (summary.untested.iter().map(|reason| notification("error", reason)))
        .chain(summary.warnings.iter().map(|warning| notification("warning", warning)));
    let mut results = Vec::from_iter(entries.iter().map(|entry| result(entry, &data.origin)));
    // Either every result has this or none.
    if entries.iter().any(|entry| entry.finding.in_baseline) {
        for (result, entry) in results.iter_mut().zip(entries) {
            result["baselineState"] = json!(if entry.finding.in_baseline { "unchanged" } else { "new" });
        }
    }
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "tlafuzz",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Vec::from_iter(kinds.into_iter().map(rule)),
            }},
            "invocations": [{
                "executionSuccessful": summary.untested.is_none(),
                "toolExecutionNotifications": Vec::from_iter(notifications),
            }],
            "results": results,
        }],
    })
}

fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Critical | Severity::High => "error",
        Severity::Medium => "warning",
        Severity::Low | Severity::Info => "note",
    }
}

fn rule(kind: Kind) -> Value {
    json!({
        "id": kind,
        "shortDescription": {"text": kind.to_string().replace('_', " ")},
        "fullDescription": {"text": kind.meaning()},
        "help": {"text": suggestion::for_kind(kind, (kind == Kind::ErrorResponse).then_some(500))},
        "defaultConfiguration": {"level": level(kind.severity())},
    })
}

fn result(Entry { finding, account, replay, .. }: &Entry, origin: &Path) -> Value {
    let in_spec = account.as_ref().and_then(|it| Some((Path::new(it.spec_file.as_ref()?), it.spec_line)));
    let (file, line) = in_spec.unwrap_or((origin, 1));
    let steps = account.as_ref().map(|account| format!("Steps: {}", account.steps_text()));
    let lines = [Some(&finding.message), steps.as_ref(), Some(&finding.suggestion).filter(|it| !it.is_empty())];
    let suppression = |reason| json!({"kind": "external", "justification": printable(reason)});
    json!({
        "ruleId": finding.kind,
        // GitHub ignores suppressions, and fails a check on an error.
        "level": if finding.waived.is_some() || finding.in_baseline { "note" } else { level(finding.severity) },
        "message": message(lines.into_iter().flatten().map(String::as_str)),
        "locations": [{
            "physicalLocation": {"artifactLocation": {"uri": uri(file)}, "region": {"startLine": line.max(1)}},
        }],
        // GitHub reads only the second, and without it takes findings on one line for one alert.
        "partialFingerprints": {"tlafuzz/v1": finding.id, "primaryLocationLineHash": format!("{}:1", finding.id)},
        "occurrenceCount": finding.count.max(1),
        "suppressions": Vec::from_iter(finding.waived.as_deref().map(suppression)),
        "properties": {
            "severity": finding.severity,
            "action": finding.action,
            "flaky": finding.flaky,
            "reproducer": finding.reproducer,
            "script": finding.script,
            "replay": replay,
        },
    })
}

/// Even in a plain message, brackets make a link and braces a placeholder.
fn message<'a>(lines: impl IntoIterator<Item = &'a str>) -> Value {
    let escaped = |line| {
        let line = printable(line).replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
        line.replace('{', "{{").replace('}', "}}")
    };
    json!({"text": Vec::from_iter(lines.into_iter().map(escaped)).join("\n")})
}

/// Relative to the current folder where it can be, since that is how viewers find a file in a repository.
fn uri(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let path = path.strip_prefix(&here).or_else(|_| path.strip_prefix(".")).unwrap_or(path);
    let relative = || Vec::from_iter(path.iter().map(|part| url_value(&part.to_string_lossy()))).join("/");
    if path.is_absolute() { format!("file://{}", relative().trim_start_matches("%2F")) } else { relative() }
}
