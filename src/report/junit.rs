//! JUnit XML, which CI systems show.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use base::error::Result;
use base::text::printable;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::data::{Entry, ReportData};
use super::terminal;
use crate::store::write_with;

pub enum CaseResult {
    Passed,
    /// A kind, a line, and the whole story.
    Failed(String, String, String),
    /// It could not be judged.
    Broken(String),
    /// It failed, and is excused for this reason.
    Excused(String),
}

pub struct Suite(TestSuite);

impl Suite {
    pub fn new(name: &str) -> Self {
        Self(TestSuite::new(name))
    }

    pub fn add(&mut self, name: &str, result: CaseResult, time: Duration) {
        // XML has no place for most control characters, even escaped.
        let clean = |text: &str| {
            let lines: Vec<_> = anstream::adapter::strip_str(text).to_string().lines().map(printable).collect();
            lines.join("\n").replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
        };
        let with_message = |mut status: TestCaseStatus, message: &str| {
            status.set_message(clean(&printable(message)));
            status
        };
        let status = match result {
            CaseResult::Passed => TestCaseStatus::success(),
            CaseResult::Failed(kind, message, story) => {
                let mut status = with_message(TestCaseStatus::non_success(NonSuccessKind::Failure), &message);
                status.set_type(kind).set_description(clean(&story));
                status
            }
            CaseResult::Broken(reason) => with_message(TestCaseStatus::non_success(NonSuccessKind::Error), &reason),
            CaseResult::Excused(reason) => {
                // Jenkins's schema gives `skipped` no attributes.
                let mut status = TestCaseStatus::skipped();
                status.set_description(clean(&printable(&reason)));
                status
            }
        };
        let mut case = TestCase::new(clean(&printable(name)), status);
        case.set_classname(self.0.name.clone()).set_time(time);
        self.0.add_test_case(case);
    }

    pub fn save(self, path: &Path) -> Result<()> {
        write_with(path, true, |out| self.write(out))
    }

    pub fn write(self, out: &mut dyn Write) -> io::Result<()> {
        let mut report = Report::new("tlafuzz");
        report.add_test_suite(self.0);
        // The schemas allow this count on a suite, and not on the root, where it comes first.
        let count = format!(" skipped=\"{}\"", report.skipped);
        out.write_all(report.to_string().map_err(io::Error::other)?.replacen(&count, "", 1).as_bytes())
    }
}

/// A case for each finding, and one for each action without a failing finding.
pub fn of_campaign(ReportData { summary, entries, .. }: &ReportData) -> Suite {
    let mut suite = Suite::new("campaign");
    suite.0.time = Duration::try_from_secs_f64(summary.elapsed_s).ok();
    for Entry { finding, account, replay, .. } in entries {
        let result = if finding.fails(summary.fail_on) {
            let story = terminal::account(finding, &account.clone().unwrap_or_default(), replay.as_deref());
            CaseResult::Failed(finding.kind.to_string(), finding.message.clone(), story)
        } else {
            let mildness = (finding.severity < summary.fail_on).then(|| format!("only {}", finding.severity));
            let notes = [finding.message.clone()].into_iter().chain(mildness).chain(terminal::standing(finding));
            CaseResult::Excused(Vec::from_iter(notes).join("; "))
        };
        let name = format!("{} {} {}", finding.action, finding.kind, finding.id);
        suite.add(name.trim_start(), result, Duration::ZERO);
    }
    for (action, counts) in summary.actions.iter().filter(|(name, _)| summary.failing().all(|it| it.action != **name)) {
        let result = if counts.ok > 0 { CaseResult::Passed } else { CaseResult::Excused("it never succeeded".into()) };
        suite.add(action, result, Duration::ZERO);
    }
    if let Some(reason) = &summary.untested {
        suite.add("enough was tested", CaseResult::Broken(reason.clone()), Duration::ZERO);
    }
    suite
}
