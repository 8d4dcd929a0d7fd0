//! What a campaign did, in numbers. This is `summary.json`.

use std::collections::BTreeSet;
use std::time::Duration;

use base::text::list_of_at_most;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::minimums::Minimums;
use super::verdict::{End, Evidence, Verdict, decide};
use crate::drivers::Hindrances;
use crate::findings::{Finding, fold};
use crate::graph::Coverage;
use crate::run::NO_ENGINE;
use crate::trace::{ActionCounts, CountsByAction, LawsTested, Severity};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub version: u32,
    /// Rises when keys are added, which a reader of this version may pass over.
    #[serde(default)]
    pub minor_version: u32,
    pub seed: u64,
    pub engine: String,
    /// When it first began, in RFC 3339.
    pub started_at: Option<String>,
    /// The service that was tested, in words.
    pub target: Option<String>,
    /// All that the search sent, resets too.
    pub requests: u64,
    /// What shrinking and confirming findings sent.
    pub shrink_requests: u64,
    pub traces: u64,
    pub elapsed_s: f64,
    /// The part of that in which a worker waited for the target to start.
    pub start_wait_s: f64,
    pub stopped_by: StoppedBy,
    pub inconclusive: u64,
    pub out_of_bounds: u64,
    /// The responses that asked for a wait.
    pub throttled: u64,
    /// The steps that got no answer, which was the network's doing.
    pub lost: u64,
    /// How often requests were sent together, and the target was killed.
    pub groups: u64,
    pub restarts: u64,
    /// The partitions, pauses and kills that were injected into a cluster.
    pub faults: u64,
    pub actions: CountsByAction,
    /// By `METHOD /path`: the document's operations, or else the config's requests.
    pub endpoints: CountsByAction,
    pub model: ModelCoverage,
    /// Worked out when a run ends, and by `report`.
    pub coverage: Option<Coverage>,
    /// Empty where there is a model.
    pub laws: LawsTested,
    /// The laws were what was to judge the run, and none was put to the test.
    pub no_law_tested: bool,
    /// Some request without credentials got a 401 or 403, so authentication is not switched off.
    pub checks_credentials: bool,
    /// How many requests had been sent when the last new state or transition was found.
    pub last_growth_at: Option<u64>,
    pub findings: Vec<Finding>,
    /// With no model: the ids of the cycles that held up when their entities were read. No others are reported.
    pub confirmed_cycles: Option<BTreeSet<String>>,
    pub fail_on: Severity,
    /// The traces of the corpus that have yet to run.
    pub stored_traces_left: u64,
    pub warnings: Vec<String>,
    /// The reasons of the waivers that covered no finding.
    pub unused_waivers: Vec<String>,
    /// Why the run is no pass even without findings.
    pub untested: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StoppedBy {
    /// It has not stopped, or was killed.
    Running,
    Time,
    Iterations,
    MaxRequests,
    MaxFindings,
    MaxStates,
    MaxTransitions,
    Stall,
    Signal,
    Error,
    /// There was nothing left to do.
    Finished,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelCoverage {
    pub states: u64,
    pub confirmed_states: u64,
    /// The edges of the graph, refusals and reads too.
    pub transitions: u64,
    /// The rest is known only where the model is small enough to enumerate.
    pub total_states: Option<u64>,
    /// The pairs of state and step that the model allows.
    pub total_allowed: Option<u64>,
    /// The nearest few of the states that were never reached.
    pub unreached_states: Vec<String>,
    /// For each of those, the fewest steps that would reach it.
    pub unreached_routes: Vec<Vec<String>>,
    pub never_enabled: Vec<String>,
    pub never_forbidden: Vec<String>,
    /// How many steps there are to choose from, if a model judges them.
    pub steps: Option<u64>,
}

impl Default for Summary {
    fn default() -> Self {
        Self {
            version: Self::VERSION,
            minor_version: Self::MINOR_VERSION,
            seed: 0,
            engine: String::new(),
            started_at: None,
            target: None,
            requests: 0,
            shrink_requests: 0,
            traces: 0,
            elapsed_s: 0.0,
            start_wait_s: 0.0,
            stopped_by: StoppedBy::Running,
            inconclusive: 0,
            out_of_bounds: 0,
            throttled: 0,
            lost: 0,
            confirmed_cycles: None,
            groups: 0,
            restarts: 0,
            faults: 0,
            actions: IndexMap::new(),
            endpoints: IndexMap::new(),
            coverage: None,
            model: ModelCoverage::default(),
            laws: LawsTested::default(),
            no_law_tested: false,
            checks_credentials: false,
            last_growth_at: None,
            findings: Vec::new(),
            fail_on: Severity::Critical,
            stored_traces_left: 0,
            warnings: Vec::new(),
            unused_waivers: Vec::new(),
            untested: None,
        }
    }
}

impl Summary {
    pub const VERSION: u32 = 1;
    pub const MINOR_VERSION: u32 = 8;

    pub fn has_model(&self) -> bool {
        self.engine != NO_ENGINE
    }

    pub fn failing(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.fails(self.fail_on))
    }

    /// Whether something new was found in the last fifth of the requests. `None` if that was not recorded.
    pub fn is_growing(&self) -> Option<bool> {
        self.last_growth_at.map(|at| 5 * at >= 4 * self.requests)
    }

    /// The endpoints that no request went to.
    pub fn uncalled(&self) -> impl Iterator<Item = &str> {
        self.endpoints.iter().filter(|(_, counts)| counts.sent() == 0).map(|(line, _)| line.as_str())
    }

    /// A warning of those among them that are not an action's own, which has a warning by itself.
    pub fn unbound_warning(&self) -> Option<String> {
        uncalled_warning(self.uncalled().filter(|line| self.actions.values().all(|counts| counts.request != *line)))
    }

    /// Its counts, as the verdict takes them.
    pub fn evidence(&self, end: End, minimums: Minimums, hindrances: Hindrances) -> Evidence<'_> {
        Evidence {
            failing: self.failing().count() as u64,
            end,
            unconfirmed: self.findings.iter().filter(|it| it.unconfirmed && it.counts(self.fail_on)).count() as u64,
            actions: Some(&self.actions),
            needs_success: true,
            has_missed_laws: !self.has_model() && self.laws.is_all_missed(),
            traces: self.traces,
            inconclusive: self.inconclusive,
            states: self.model.states,
            endpoints: Some(&self.endpoints),
            laws: self.laws.share(),
            minimums,
            hindrances: Hindrances { throttled: self.throttled, ..hindrances },
            steps: self.actions.values().map(ActionCounts::sent).sum(),
            lost: self.lost,
            elapsed: Duration::try_from_secs_f64(self.elapsed_s).unwrap_or_default(),
            ..Evidence::default()
        }
    }

    /// Notes why the run is no pass, if it is none.
    pub fn conclude(&mut self, end: End, minimums: Minimums, hindrances: Hindrances) {
        self.accept(&decide(&self.evidence(end, minimums, hindrances)));
    }

    pub fn accept(&mut self, verdict: &Verdict) {
        self.untested = verdict.untested();
        for finding in &mut self.findings {
            if let Some(reason) = verdict.reasons.iter().find(|reason| reason.voids(finding)) {
                (finding.severity, finding.suggestion) = (Severity::Info, format!("It only shows that {reason}."));
            }
        }
    }

    /// As it is stored and shown: the findings that share a cause are one.
    pub fn folded(self) -> Self {
        Self { findings: fold(self.findings, self.fail_on), ..self }
    }

    /// The verdict as the findings are marked now. What the run itself lacked stands.
    pub fn verdict(&self) -> Verdict {
        let end = self.untested.clone().map_or(End::Completed, End::Failed);
        decide(&Evidence { failing: self.failing().count() as u64, end, ..Evidence::default() })
    }
}

pub fn uncalled_warning<'a>(endpoints: impl Iterator<Item = &'a str>) -> Option<String> {
    const MOST_NAMED: usize = 30;
    let all = Vec::from_iter(endpoints);
    (!all.is_empty()).then(|| format!("untested, since nothing calls them: {}", list_of_at_most(&all, MOST_NAMED)))
}

pub fn never_succeeded(action: &str, counts: &ActionCounts) -> String {
    format!("{action} never succeeded{}", counts.obstacle.as_ref().map(|it| format!(": {it}")).unwrap_or_default())
}
