//! What a campaign did, in numbers. This is `summary.json`.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::error::Exit;
use crate::findings::Finding;
use crate::graph::Coverage;
use crate::trace::{Outcome, Severity};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub version: u32,
    pub seed: u64,
    pub engine: String,
    /// All that the search sent, resets too.
    pub requests: u64,
    /// What shrinking and confirming findings sent.
    pub shrink_requests: u64,
    pub traces: u64,
    pub elapsed_s: f64,
    pub stopped_by: StoppedBy,
    pub inconclusive: u64,
    pub out_of_bounds: u64,
    /// How often requests were sent together, and the target was killed.
    pub groups: u64,
    pub restarts: u64,
    pub actions: IndexMap<String, ActionCounts>,
    /// By `METHOD /path`: the document's operations, or else the config's requests.
    pub endpoints: IndexMap<String, ActionCounts>,
    pub model: ModelCoverage,
    /// Worked out when a run ends, and by `report`.
    pub coverage: Option<Coverage>,
    pub findings: Vec<Finding>,
    pub fail_on: Severity,
    /// The traces of the corpus that have yet to run.
    pub stored_traces_left: u64,
    pub warnings: Vec<String>,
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
pub struct ActionCounts {
    /// `METHOD /path`, with its parameters.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub request: String,
    pub ok: u64,
    pub refused: u64,
    pub unknown: u64,
    /// How often it was chosen and could not be sent.
    pub passed_over: u64,
    /// What last kept it from succeeding, while it never has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<String>,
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
    pub never_enabled: Vec<String>,
    pub never_forbidden: Vec<String>,
    /// How many steps there are to choose from, if a model judges them.
    pub steps: Option<u64>,
}

impl ActionCounts {
    /// Gives how many times that outcome has come now.
    pub fn add(&mut self, outcome: Outcome) -> u64 {
        let count = match outcome {
            Outcome::Ok => &mut self.ok,
            Outcome::Refused => &mut self.refused,
            Outcome::Unknown => &mut self.unknown,
        };
        *count += 1;
        *count
    }

    pub fn sent(&self) -> u64 {
        self.ok + self.refused + self.unknown
    }

    pub fn is_read(&self) -> bool {
        ["GET ", "HEAD ", "OPTIONS "].iter().any(|method| self.request.starts_with(method))
    }
}

impl Default for Summary {
    fn default() -> Self {
        Self {
            version: Self::VERSION,
            seed: 0,
            engine: String::new(),
            requests: 0,
            shrink_requests: 0,
            traces: 0,
            elapsed_s: 0.0,
            stopped_by: StoppedBy::Running,
            inconclusive: 0,
            out_of_bounds: 0,
            groups: 0,
            restarts: 0,
            actions: IndexMap::new(),
            endpoints: IndexMap::new(),
            coverage: None,
            model: ModelCoverage::default(),
            findings: Vec::new(),
            fail_on: Severity::Critical,
            stored_traces_left: 0,
            warnings: Vec::new(),
            untested: None,
        }
    }
}

impl Summary {
    pub const VERSION: u32 = 1;

    pub fn failing(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.fails(self.fail_on))
    }

    /// Why too little was really tested, if that is so.
    pub fn too_little(&self, min_states: u64) -> Option<String> {
        let never_succeeded = self.actions.values().all(|counts| counts.ok == 0);
        let is_locked = |counts: &&ActionCounts| counts.obstacle.as_ref().is_some_and(|it| it.contains(" gave 401"));
        let [locked, all] =
            [self.actions.values().filter(is_locked).count(), self.actions.values().filter(|it| it.sent() > 0).count()];
        let locked_out =
            || format!("{locked} of {all} actions never succeeded and got a 401: give credentials under [actors]");
        (never_succeeded.then(|| "no action ever succeeded".to_owned()))
            .or((2 * locked > all).then(locked_out))
            .or_else(|| self.shortfall(min_states))
    }

    /// Like `too_little`, for traces that may rightly hold only refusals.
    pub fn shortfall(&self, min_states: u64) -> Option<String> {
        if self.inconclusive * 2 > self.traces {
            return Some(format!("{} of {} traces were inconclusive", self.inconclusive, self.traces));
        }
        (self.model.states < min_states)
            .then(|| format!("{} states were reached, and --min-states asks for {min_states}", self.model.states))
    }

    pub fn exit(&self) -> Exit {
        match (self.failing().next(), &self.untested) {
            (Some(_), _) => Exit::Findings,
            (None, Some(_)) => Exit::Untested,
            (None, None) => Exit::Clean,
        }
    }
}
