//! What describes a law, and the evidence that one is broken.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::evidence::Evidence;
use super::finding_kind::Severity;
use super::transcript::Transcript;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LawInfo {
    /// As configs and summaries have it. It is a part of its findings' ids.
    pub name: &'static str,
    /// The law in a sentence, with no full stop.
    pub statement: &'static str,
    pub severity: Severity,
    pub span: Span,
    pub lag: Lag,
    /// Its check sends writes of its own, and so comes after the others.
    pub writes: bool,
    /// It asks the service by further writes, each of which has to be waited for.
    pub experiments: bool,
    /// Why it may go untested though nothing in the document stands in its way.
    pub unreached: &'static str,
}

/// What it takes to break a law.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Span {
    Call,
    Race,
    Restart,
}

/// Where a service that applies writes late seems to break a law, until it has caught up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Lag {
    Nowhere,
    InReads,
    InLists,
}

impl LawInfo {
    pub const fn new(name: &'static str, statement: &'static str) -> Self {
        let (severity, span, lag) = (Severity::Critical, Span::Call, Lag::Nowhere);
        Self { name, statement, severity, span, lag, writes: false, experiments: false, unreached: "not reached" }
    }

    pub fn may_heal(&self) -> bool {
        self.lag != Lag::Nowhere
    }
}

#[derive(Clone, Debug)]
pub struct LawViolation {
    pub law: &'static LawInfo,
    /// The one to blame, which need not be that of the step.
    pub operation: String,
    pub exhibits: [Exhibit; 2],
    /// The reference that the service does not check, as "book's `room_id`". Several operations may show that.
    pub reference: Option<String>,
}

/// One of two responses that contradict each other.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Exhibit {
    /// What the request was for.
    pub caption: String,
    pub exchange: Transcript,
    /// The part of the response that matters, between what stands before and after it.
    pub before: String,
    pub marked: String,
    pub after: String,
    #[serde(skip)]
    pub evidence: Option<Arc<Evidence>>,
}

impl Exhibit {
    pub fn showing(self, shows: super::Shows) -> Self {
        let sent_at = self.evidence.iter().flat_map(|it| it.sent_at.clone()).collect();
        Self { evidence: Some(Arc::new(Evidence { sent_at, shows })), ..self }
    }
}
