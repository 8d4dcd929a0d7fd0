//! What a Rust caller learns of a run.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use base::error::Exit;
use base::text::printable;

use crate::results::Summary;

/// How a campaign or a replay went. It displays as a line for each finding, for an assertion's message.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use = "a run with findings is `Ok` too"]
pub struct Report {
    /// The exit code that the binary would give.
    pub exit: Exit,
    /// The requests that were sent, not counting shrinking.
    pub requests: u64,
    /// The states that were reached.
    pub states: u64,
    /// Every finding, whether it fails the run or not.
    pub findings: Vec<Finding>,
    /// Why the run is no pass even without findings, if that is so.
    pub untested: Option<String>,
}

/// One defect, however often it was met. The fields are those of `summary.json`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// A hash of its cause, which holds from run to run.
    pub id: String,
    /// Such as `accepted_but_forbidden`.
    pub kind: String,
    /// The action of the failing step.
    pub action: String,
    /// What went wrong.
    pub message: String,
    /// Whether it is severe enough to fail the run, and neither waived nor in the baseline.
    pub fails: bool,
    /// The trace file that a campaign wrote for it.
    pub reproducer: Option<PathBuf>,
}

impl Report {
    pub(super) fn new(summary: Summary, folder: Option<&Path>) -> Self {
        let findings = summary.findings.iter().map(|finding| Finding {
            id: finding.id.clone(),
            kind: finding.kind.to_string(),
            action: finding.action.clone(),
            message: finding.message.clone(),
            fails: finding.fails(summary.fail_on),
            reproducer: folder.zip(finding.reproducer.as_ref()).map(|(folder, file)| folder.join(file)),
        });
        Self {
            exit: summary.verdict().exit(),
            requests: summary.requests,
            states: summary.model.states,
            findings: findings.collect(),
            untested: summary.untested,
        }
    }

    /// Whether enough was tested, and no finding fails the run.
    pub fn is_clean(&self) -> bool {
        self.exit == Exit::Clean
    }
}

impl Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} requests reached {} states", self.requests, self.states)?;
        for Finding { id, kind, message, reproducer, .. } in &self.findings {
            write!(out, "\n{kind} {id}: {}", printable(message))?;
            reproducer.iter().try_for_each(|file| write!(out, " ({})", file.display()))?;
        }
        self.untested.iter().try_for_each(|reason| write!(out, "\ntoo little was tested: {}", printable(reason)))
    }
}
