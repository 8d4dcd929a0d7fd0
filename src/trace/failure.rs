//! Something wrong, as one trace met it.

use std::process::ExitStatus;
use std::sync::Arc;

use super::cluster::Blame;
use super::finding_kind::{Kind, Severity};
use super::law::{Exhibit, LawViolation};
use super::violation::Violation;
use super::{Evidence, Outcome, Step, Transcript};

#[derive(Clone, Debug)]
pub struct Failure {
    pub kind: Kind,
    pub severity: Severity,
    /// What tells it from other failures of its kind, free of ids and times.
    pub detail: String,
    pub message: String,
    /// It may be the network's or the machine's doing, so it counts only if it comes back.
    pub is_doubtful: bool,
    /// The index of its record, once it is in a run.
    pub at: usize,
    /// Set where the model found it.
    pub violation: Option<Box<Violation>>,
    /// The rule of the document that is broken, if several operations may share it.
    pub rule: Option<Arc<str>>,
    /// Set where a law found it.
    pub law: Option<Arc<LawViolation>>,
    /// Set where it was met by a write that a law sent after the step.
    pub aside: Option<Arc<Aside>>,
    /// Set where two versions differ.
    pub change: Option<Arc<Change>>,
    /// Set where a response violates its schema.
    pub evidence: Option<Arc<Evidence>>,
}

#[derive(Debug)]
pub struct Change {
    /// The old version's response, and the new one's.
    pub exhibits: [Exhibit; 2],
    /// In the new version.
    pub outcome: Outcome,
    /// What has become of which field, wherever in a response that lies.
    pub field: Option<String>,
}

#[derive(Debug)]
pub struct Aside {
    pub step: Step,
    pub code: Option<u16>,
    /// The last is the one that failed.
    pub transcripts: Vec<Transcript>,
}

impl Failure {
    pub fn new(kind: Kind, detail: impl ToString, message: impl ToString) -> Self {
        let (detail, message) = (detail.to_string(), message.to_string());
        Self {
            kind,
            severity: kind.severity(),
            detail,
            message,
            is_doubtful: false,
            at: 0,
            violation: None,
            rule: None,
            law: None,
            aside: None,
            change: None,
            evidence: None,
        }
    }

    pub fn doubtful(kind: Kind, detail: impl ToString, message: impl ToString) -> Self {
        Self { is_doubtful: true, ..Self::new(kind, detail, message) }
    }

    pub fn crash(status: ExitStatus) -> Self {
        Self::new(Kind::Crash, status, format!("the target died ({status})"))
    }

    pub fn against_model(violation: Box<Violation>) -> Self {
        let failure = Self::new(violation.kind, violation.operator.as_deref().unwrap_or_default(), &violation.message);
        Self { violation: Some(violation), ..failure }
    }

    /// `part` tells it from other violations of its law.
    pub fn against_law(violation: LawViolation, part: &str, message: String) -> Self {
        let failure = Self::doubtful(Kind::LawViolation, format!("{} {part}", violation.law.name).trim_end(), message);
        Self { severity: violation.law.severity, law: Some(Arc::new(violation)), ..failure }
    }

    /// The action to blame, for one that was met at this step.
    pub fn action(&self, step: &Step) -> Arc<str> {
        match (&self.law, &self.aside) {
            (Some(violation), _) => violation.operation.as_str().into(),
            (_, Some(aside)) => aside.step.action.clone(),
            _ => self.blame().map_or(&step.action, |blame| &blame.action).clone(),
        }
    }

    pub fn blame(&self) -> Option<&Blame> {
        self.violation.as_ref()?.blame.as_ref()
    }

    /// The record whose answer is wrong. One that came late is noticed at a later record.
    pub fn culprit(&self) -> usize {
        self.blame().map_or(self.at, |blame| blame.at)
    }

    /// Whether its request may still be on its way.
    pub fn may_take_effect_later(&self) -> bool {
        self.kind == Kind::Timeout || self.is_doubtful && self.kind != Kind::Crash
    }

    /// A lesser failure leaves the API usable, so the search goes on through it.
    pub fn is_critical(&self) -> bool {
        self.severity == Severity::Critical
    }
}
