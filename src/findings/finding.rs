//! Findings: what each says, how they are counted, and which of them fail a run.

use serde::{Deserialize, Serialize};

use super::cause::{Cause, SPECIFIC_INPUTS};
use super::explanation::Account;
use super::{suggestion, wording};
use crate::model::is_within;
use crate::trace::{Args, Fact, Kind, Rate, Reproduces, Severity, Trace, TraceFile};

/// One defect, however often it was met.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub id: String,
    pub kind: Kind,
    /// Set in a `law_violation`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub law: Option<String>,
    pub severity: Severity,
    pub action: String,
    pub message: String,
    pub count: u64,
    /// How many requests the search had sent when it first met this.
    pub first_request: u64,
    pub steps: usize,
    /// The trace file, relative to the campaign's folder.
    pub reproducer: Option<String>,
    /// The Python script, likewise.
    #[serde(default)]
    pub script: Option<String>,
    /// The input that brings it about, where that is unusual.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trigger: Option<String>,
    /// It takes a request that violates the document.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub invalid_input: bool,
    /// The failing step's arguments and response, which a waiver's `when` sees.
    #[serde(default)]
    pub args: Args,
    #[serde(default)]
    pub status: Option<u16>,
    #[serde(default)]
    pub response: String,
    /// The reproducer did not fail every time.
    #[serde(default)]
    pub flaky: bool,
    #[serde(default)]
    pub rate: Rate,
    /// The reason of the waiver that covers it.
    #[serde(default)]
    pub waived: Option<String>,
    #[serde(default)]
    pub in_baseline: bool,
    /// What to look at first.
    #[serde(default)]
    pub suggestion: String,
    /// The signatures of the states on the way to it, the last being the one that it is about.
    #[serde(default)]
    pub route: Vec<String>,
    /// Shrinking did not get to its end, so the reproducer may hold steps that have nothing to do with it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unshrunk: bool,
    /// The run ended before it was seen again, so it may be the network's doing or a write that was late.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unconfirmed: bool,
    #[serde(default)]
    pub grouping: Grouping,
    /// Where it stands for several with one cause, each of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<Finding>,
}

/// What a finding may have in common with others.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Grouping {
    /// Its own comes first. One that is unshrunk also has those of every race and restart on the way.
    pub ways: Vec<Way>,
    /// Hashes of how it looks whatever the state. One that is unshrunk has these only if its step was in a group.
    pub looks: Vec<String>,
    pub shared: Option<SharedCause>,
    /// The id of its trigger. All findings that have one trigger are listed, and excused, as one under this id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trigger: Option<String>,
    /// In a server error: the id that it has whatever its response says. A waiver of that covers them all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub family: Option<String>,
    /// A waiver names its very id.
    pub is_waived_by_id: bool,
}

/// What it takes to bring a failure about. One that takes all this and more is the same failure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Way {
    /// A hash of how the failure looks.
    pub symptom: String,
    /// Sorted.
    pub needs: Vec<String>,
}

/// A cause that findings in other operations, or after other steps, may have too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SharedCause {
    pub id: String,
    /// How many must have it to be listed as one.
    pub least: usize,
    /// It says enough for what excuses one of them to excuse all.
    pub is_telling: bool,
}

/// A finding with all that is needed to see it again.
#[derive(Clone, Debug)]
pub struct Case {
    pub finding: Finding,
    pub trace: Trace,
    /// Those that the trace rests on.
    pub facts: Vec<Fact>,
    pub account: Account,
}

impl Case {
    pub fn file(&self) -> TraceFile {
        let Finding { id, kind, action, rate, .. } = &self.finding;
        // A race that came every time here may not on another machine.
        const TRIES_OF_A_RACE: u32 = 20;
        let is_timed = self.trace.iter().any(|step| step.together.is_some());
        const TRIES_OF_A_HISTORY: u32 = 3;
        let least = match is_timed {
            true => TRIES_OF_A_RACE,
            false if self.trace.iter().any(|step| !step.members().is_empty()) => TRIES_OF_A_HISTORY,
            false => kind.least_runs(),
        };
        let reproduces = Reproduces {
            id: id.clone(),
            kind: *kind,
            action: action.clone(),
            tries: rate.tries_needed().max(Some(least).filter(|runs| *runs > 1)),
            rate: is_timed.then_some(*rate),
        };
        TraceFile::new(self.trace.clone(), self.facts.clone(), Some(reproduces))
    }

    pub fn reproducer_path(&self) -> String {
        format!("findings/{}", self.file().name())
    }

    /// Notes in the finding where its files are saved.
    pub fn name_files(&mut self) {
        let reproducer = self.reproducer_path();
        self.finding.script = self.account.script.as_ref().map(|_| Self::script_path(&reproducer));
        self.finding.reproducer = Some(reproducer);
    }

    /// Named as pytest needs to collect it.
    pub fn script_path(reproducer: &str) -> String {
        let stem = std::path::Path::new(reproducer).file_stem().unwrap_or_default().to_string_lossy();
        format!("scripts/test_{}.py", String::from_iter(stem.chars().filter(char::is_ascii_alphanumeric).take(16)))
    }
}

impl Finding {
    /// One that was met once, with no reproducer yet.
    pub fn new(kind: Kind, action: &str, message: String, status: Option<u16>) -> Self {
        Self {
            id: String::new(),
            kind,
            law: None,
            severity: kind.severity(),
            action: action.to_owned(),
            message,
            count: 1,
            first_request: 0,
            steps: 0,
            reproducer: None,
            script: None,
            trigger: None,
            invalid_input: false,
            args: Args::default(),
            status,
            response: String::new(),
            flaky: false,
            rate: Rate::default(),
            waived: None,
            in_baseline: false,
            suggestion: suggestion::for_kind(kind, status).to_owned(),
            route: Vec::new(),
            unshrunk: false,
            unconfirmed: false,
            grouping: Grouping::default(),
            members: Vec::new(),
        }
    }

    /// Whether this one's reproducer is the better one to keep.
    pub fn improves_on(&self, other: &Self) -> bool {
        let rank = |it: &Self| (it.unconfirmed, it.rate.failed == 0, it.unshrunk, it.flaky, it.invalid_input, it.steps);
        rank(self) < rank(other)
    }

    /// Whether the other is this one, met by a longer way.
    pub fn covers(&self, other: &Self) -> bool {
        let is_sure = !self.unshrunk && (!self.flaky || self.kind == Kind::NotLinearizable);
        let Some(own) = self.grouping.ways.first().filter(|_| is_sure && self.id != other.id) else { return false };
        other.unshrunk && self.grouping.looks.iter().any(|look| other.grouping.looks.contains(look))
            || other.grouping.ways.iter().any(|way| way.symptom == own.symptom && is_within(&own.needs, &way.needs))
    }

    /// Whether the target's log is likely to tell more than the responses do.
    pub fn shows_log(&self) -> bool {
        match self.kind {
            Kind::BehaviourChange => self.status.is_none_or(|status| status >= 500),
            kind => !kind.is_conformance() && self.law.is_none(),
        }
    }

    pub fn ids_in_a_baseline(&self) -> impl Iterator<Item = String> {
        // Before minor version 4 of a summary, a server error went by the id of its family.
        let is_bare = self.kind == Kind::ErrorResponse && self.status >= Some(500) && self.grouping.family.is_none();
        let worded = is_bare.then(|| Cause::Worded(&self.id, &wording(&self.response, self.args.values())).id());
        let input = self.trigger.as_deref().filter(|it| SPECIFIC_INPUTS.contains(it) && self.grouping.family.is_some());
        let shared = self.grouping.shared.as_ref().filter(|it| it.is_telling).map(|it| &it.id);
        // Nor did it say which input it needs.
        let bare = worded.iter().chain(shared.filter(|_| is_bare));
        let triggered = Vec::from_iter(bare.flat_map(|id| SPECIFIC_INPUTS.map(|it| Cause::Triggered(id, it).id())));
        let shared = shared.map(|id| input.map_or_else(|| id.clone(), |input| Cause::Triggered(id, input).id()));
        [self.id.clone()].into_iter().chain(worded).chain(triggered).chain(shared).chain(self.grouping.trigger.clone())
    }
}
