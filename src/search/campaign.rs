//! What a campaign's workers share, and the limits that end it.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};

use base::error::Result;
use base::stopwatch::Stopwatch;
use base::threads::lock;
use crossbeam_channel::Sender;
use foldhash::HashSet;

use super::guider::Guider;
use super::notice::Notice;
use super::settings::{Settings, StrategyKind};
use super::sources::list::strategies;
use super::sources::mutators;
use super::sources::mutators::Mutator;
use super::sources::planner::memory::Planner;
use super::sources::races_restarts::choose::RacesAndRestarts;
use super::sources::strategy_context::{StoredTraces, StrategyContext};
use crate::findings::Policy;
use crate::oracle::Run;
use crate::results::{Results, StoppedBy, Summary, Visit};
use crate::run::{Feedback, Runner, Setup, Strategy};
use crate::secrets::mask;
use crate::triage::{Access, AlwaysRefused, Cycles, Triage};

/// What changes with every trace.
pub struct Progress {
    pub results: Results,
    pub guider: Box<dyn Guider>,

    pub always_refused: AlwaysRefused,
    pub access: Access,
    pub cycles: Cycles,
    pub set_aside: VecDeque<SetAside>,
    /// Hashes of the failures that some worker is shrinking.
    pub under_investigation: HashSet<u64>,
    /// The kinds of race and restart that the corpus holds.
    pub disturbances: HashSet<u64>,

    /// For nodes: how many states were known when the corpus last got a trace.
    pub states_in_corpus: usize,
    pub iterations: u64,
    pub last_gain: Instant,
    /// Of all workers.
    pub time_shrinking: Duration,
}

/// A finding that was too dear to shrink when it was met.
pub struct SetAside {
    pub id: String,
    /// As far as it has been shrunk. Its last record is its one failure.
    pub run: Run,
    /// How often it has been taken up again.
    pub rounds: u32,
}

pub struct Campaign<'a> {
    pub setup: &'a Setup,
    pub settings: Settings,
    pub policy: Policy,
    pub strategies: Vec<Box<dyn Strategy + 'a>>,
    pub races_and_restarts: Mutex<RacesAndRestarts>,
    planner: Option<Arc<Mutex<Planner>>>,
    stored: Arc<StoredTraces>,
    pub triage: Triage,
    pub requests: AtomicU64,
    /// The time in which a worker is looking into a failure.
    pub shrinking: Stopwatch,
    /// The wait for the count of states, once the search is over.
    pub counting: Stopwatch,
    progress: Mutex<Progress>,
    pub stopped_by: OnceLock<StoppedBy>,
    started: Instant,
    /// The time that earlier sittings took.
    time_before: Duration,
}

/// What a campaign starts from, if not from nothing.
#[derive(Default)]
pub struct ResumeState {
    pub results: Results,
    pub planned: Vec<u64>,
    pub corpus: StoredTraces,
    pub guider: Option<Box<dyn Guider>>,
    pub mutators: Vec<Box<dyn Mutator>>,
}

impl<'a> Campaign<'a> {
    pub fn new(setup: &'a Setup, settings: Settings, policy: Policy, resumed: ResumeState) -> Self {
        let ResumeState { mut results, planned, corpus, guider, mutators } = resumed;
        results.prepare(setup);
        let summary = &mut results.summary;
        (summary.seed, summary.fail_on, summary.stopped_by, summary.untested) =
            (settings.seed, policy.fail_on, StoppedBy::Running, None);
        summary.warnings.clear();
        if setup.model().is_none() {
            summary.confirmed_cycles.get_or_insert_default();
        }
        summary.unused_waivers.clear();
        if let Some(laws) = setup.laws() {
            summary.laws.prepare(laws.untested(settings.disturbances()));
        }
        summary.findings.iter_mut().for_each(|finding| policy.mark(finding));
        let mut guider = guider.unwrap_or_else(|| settings.guider.build());
        let graph = &results.graph;
        if !graph.nodes.is_empty() {
            guider.check(&Visit {
                states: graph.nodes.keys().copied().collect(),
                transitions: graph.edges.keys().map(|edge| graph.triple(edge)).collect(),
                events: 0,
            });
        }

        let is_cluster = setup.config.cluster.is_some();
        let is_planned = settings.strategy == StrategyKind::Planned && setup.bound_model().is_some() && !is_cluster;
        let context = StrategyContext {
            setup,
            settings: settings.clone(),
            stored: Arc::new(corpus),
            mutators: mutators::built_in(settings.concurrency > 1, is_cluster).into_iter().chain(mutators).collect(),
            planner: is_planned.then(|| Arc::new(Mutex::new(Planner::new(settings.shard, planned)))),
        };
        Self {
            setup,
            policy,
            strategies: strategies(&context),
            races_and_restarts: Mutex::default(),
            planner: context.planner,
            stored: context.stored,
            triage: Triage::default(),
            shrinking: Stopwatch::default(),
            counting: Stopwatch::default(),
            requests: AtomicU64::new(results.summary.requests),
            stopped_by: OnceLock::new(),
            started: Instant::now(),
            time_before: Duration::try_from_secs_f64(results.summary.elapsed_s).unwrap_or_default(),
            progress: Mutex::new(Progress {
                guider,

                always_refused: AlwaysRefused::default(),
                access: Access::default(),
                cycles: Cycles::default(),
                set_aside: VecDeque::new(),
                under_investigation: HashSet::default(),
                disturbances: HashSet::default(),
                states_in_corpus: results.graph.nodes.len(),
                iterations: results.summary.traces,
                last_gain: Instant::now(),
                time_shrinking: Duration::ZERO,
                results,
            }),
            settings,
        }
    }

    pub fn progress(&self) -> MutexGuard<'_, Progress> {
        lock(&self.progress)
    }

    pub fn active_workers(&self) -> usize {
        self.setup.shared.pace.workers().unwrap_or(1).max(self.settings.workers)
    }

    /// Waits until the service has room for a worker. False if the work is over first.
    pub fn admits(&self, index: usize, is_over: impl Fn() -> bool) -> bool {
        let is_idle = || self.setup.shared.pace.workers().is_some_and(|workers| index >= workers);
        while is_idle() && !is_over() && !self.is_over() {
            std::thread::sleep(Duration::from_millis(25));
        }
        !is_idle()
    }

    pub fn has_stored_traces(&self) -> bool {
        self.stored.left() > 0
    }

    /// The numbers as they stand.
    pub fn summary(&self) -> Summary {
        let mut summary = self.progress().results.summary.clone();
        if summary.stopped_by == StoppedBy::Running {
            (summary.requests, summary.elapsed_s) =
                (self.requests.load(Ordering::Relaxed), self.elapsed().as_secs_f64());
            summary.stored_traces_left = self.stored.left();
        }
        summary
    }

    /// A stretch of what the planner has recorded.
    pub fn planned_at(&self, places: Range<usize>) -> Vec<u64> {
        let stretch =
            |planner: &Mutex<Planner>| lock(planner).done.iter().take(places.end).skip(places.start).copied().collect();
        self.planner.as_deref().map(stretch).unwrap_or_default()
    }

    pub fn elapsed(&self) -> Duration {
        self.time_before + self.started.elapsed()
    }

    pub fn time_left(&self) -> Option<Duration> {
        self.settings.limits.time.map(|limit| limit.saturating_sub(self.elapsed()))
    }

    /// What the search may be held up by, with the time that each has taken. An earlier one may hold a later.
    pub fn delays(&self) -> Vec<(&'static str, Duration)> {
        let waits = &self.setup.shared.waits;
        let all = [
            ("shrinking", Some(&self.shrinking)),
            ("counting the model's states", Some(&self.counting)),
            ("waiting for the model", self.setup.model().map(|model| &*model.waits)),
            ("waiting for the target to start", Some(&waits.for_start)),
            ("backing off", Some(&waits.for_turn)),
            ("waiting for a reset", Some(&waits.for_reset)),
            ("waiting for responses", Some(&waits.for_response)),
        ];
        all.into_iter().filter_map(|(cause, watch)| Some((cause, watch?.total()))).collect()
    }

    pub fn stop(&self, reason: StoppedBy) {
        self.stopped_by.get_or_init(|| reason);
    }

    pub fn tell_strategies(&self, feedback: &Feedback) -> Result<()> {
        self.strategies.iter().try_for_each(|strategy| strategy.observe(feedback))
    }

    /// Checks the limits that can fall in the middle of a trace.
    pub fn is_over(&self) -> bool {
        if self.settings.limits.requests.is_some_and(|limit| self.requests.load(Ordering::Relaxed) >= limit) {
            self.stop(StoppedBy::MaxRequests);
        } else if self.time_left() == Some(Duration::ZERO) {
            self.stop(StoppedBy::Time);
        }
        self.stopped_by.get().is_some() || self.setup.shared.stop.is_requested()
    }

    /// Adds what a runner has sent since it was last counted, and gives the sum.
    pub fn count_requests(&self, runner: &mut Runner) -> u64 {
        let uncounted = runner.take_uncounted();
        self.requests.fetch_add(uncounted, Ordering::Relaxed) + uncounted
    }

    /// Checks the limits that fall between traces.
    pub fn check_trace_limits(&self) {
        /// Where no step can be sent, no limit on requests would ever be reached.
        const MOST_EMPTY_TRACES: u64 = 200;
        let (progress, limits) = (self.progress(), &self.settings.limits);
        let summary = &progress.results.summary;
        let mismatch = summary.failing().filter(|it| it.kind.is_conformance()).map(|it| it.first_request).min();
        let is_past = |(first, more): (u64, u64)| self.requests.load(Ordering::Relaxed) >= first.saturating_add(more);
        if limits.findings.is_some_and(|limit| summary.failing().count() >= limit)
            || mismatch.zip(limits.after_mismatch).is_some_and(is_past)
        {
            self.stop(StoppedBy::MaxFindings);
        } else if summary.traces >= MOST_EMPTY_TRACES && summary.actions.values().all(|counts| counts.sent() == 0) {
            self.stop(StoppedBy::Finished);
        } else if limits.stall.is_some_and(|limit| progress.last_gain.elapsed() >= limit) {
            self.stop(StoppedBy::Stall);
        }
    }

    /// Takes the number of the next trace, unless a limit has been reached.
    pub fn next_iteration(&self) -> Option<u64> {
        self.check_trace_limits();
        let mut progress = self.progress();
        if self.is_over() || self.settings.limits.iterations.is_some_and(|limit| progress.iterations >= limit) {
            return None;
        }
        progress.iterations += 1;
        Some(progress.iterations - 1)
    }

    pub fn warn(&self, notices: &Sender<Notice>, warning: String) {
        let warning = mask(&warning);
        let is_new = self.progress().results.warn(&warning);
        if is_new {
            let _ = notices.send(Notice::Warning(warning));
        }
    }
}
