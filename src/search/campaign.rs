//! A campaign: its settings, what its workers share, and when it ends.

use std::ops::Range;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::explore::explore;
use super::guider::{Guider, GuiderKind, Visit};
use super::notice::Notice;
use super::sources::mutation::Queue;
use super::sources::mutators;
use super::sources::mutators::Mutator;
use super::sources::planner::Planner;
use super::sources::races_restarts::RacesAndRestarts;
use super::sources::revisit::RevisitPoints;
use super::worker::Worker;
use crate::error::{Error, Result};
use crate::findings::Policy;
use crate::model::Counting;
use crate::results::{Results, StoppedBy, Summary};
use crate::run::{Runner, Setup};
use crate::secrets::mask;
use crate::threads::{joined, lock};
use crate::trace::Trace;
use crate::triage::{AlwaysRefused, Triage};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    /// Walk the model to what is new, and give mutation a share
    #[default]
    Planned,
    /// Mutate the traces that add coverage
    Mutate,
    /// Choose every step by chance
    Random,
    /// What `explore` does
    #[value(skip)]
    Explore,
}

/// One of several jobs that share a search.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    pub index: u32,
    /// 0 for a job that runs alone.
    pub count: u32,
}

impl Shard {
    pub fn owns(self, hash: u64) -> bool {
        self.count == 0 || hash % u64::from(self.count) == u64::from(self.index)
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = text
            .split_once('/')
            .and_then(|(index, count)| Some(Self { index: index.parse().ok()?, count: count.parse().ok()? }));
        parsed.filter(|shard| shard.index < shard.count).ok_or("expected I/N, with I from 0 to N - 1")
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub seed: u64,
    pub strategy: Strategy,
    pub guider: GuiderKind,
    pub workers: usize,
    pub shard: Shard,
    /// The most requests that are sent together.
    pub concurrency: usize,
    pub restarts: bool,
    pub min_states: u64,
    pub limits: Limits,
}

/// The counts are for the whole campaign, however often it is resumed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    #[serde(with = "humantime_serde")]
    pub time: Option<Duration>,
    #[serde(with = "humantime_serde")]
    pub stall: Option<Duration>,
    pub iterations: Option<u64>,
    pub requests: Option<u64>,
    pub findings: Option<usize>,
}

/// Traces to run before any other, each read when its turn comes.
pub type StoredTraces = Box<dyn Iterator<Item = Result<(PathBuf, Trace)>> + Send>;

/// What changes with every trace.
pub struct Progress {
    pub results: Results,
    pub guider: Box<dyn Guider>,
    pub queue: Queue,
    pub revisit_points: RevisitPoints,
    pub always_refused: AlwaysRefused,
    /// The kinds of race and restart that the corpus holds.
    pub disturbances: HashSet<u64>,
    pub corpus: Option<StoredTraces>,
    pub seeds_due: usize,
    pub iterations: u64,
    pub last_news: Instant,
}

pub struct Campaign<'a> {
    pub setup: &'a Setup,
    pub settings: Settings,
    pub policy: Policy,
    pub mutators: Vec<Box<dyn Mutator>>,
    pub planner: Option<Mutex<Planner>>,
    pub disturber: Mutex<RacesAndRestarts>,
    pub triage: Triage,
    pub requests: AtomicU64,
    /// How many workers are looking into a fault.
    pub shrinking: AtomicU64,
    progress: Mutex<Progress>,
    stopped_by: OnceLock<StoppedBy>,
    started: Instant,
    /// The time that earlier sittings took.
    time_before: Duration,
}

/// What a campaign starts from, if not from nothing.
#[derive(Default)]
pub struct ResumeState {
    pub results: Results,
    pub planned: Vec<u64>,
    pub corpus: Option<StoredTraces>,
    pub guider: Option<Box<dyn Guider>>,
    pub mutators: Vec<Box<dyn Mutator>>,
}

impl Settings {
    /// Refuses what this setup cannot do.
    pub fn check(&self, setup: &Setup) -> Result<()> {
        if (self.concurrency > 1 || self.restarts) && setup.model().is_none() {
            return Err(Error::input("--concurrency and --restarts need a model that judges responses")
                .mend("set `model.spec`; `tlafuzz init` writes a first one"));
        }
        if self.restarts && !setup.can_restart() {
            return Err(Error::input("--restarts can kill only a target that tlafuzz starts")
                .mend("set `target.start`, and give no --base-url"));
        }
        Ok(())
    }
}

impl<'a> Campaign<'a> {
    pub fn new(setup: &'a Setup, settings: Settings, policy: Policy, resumed: ResumeState) -> Self {
        let ResumeState { mut results, planned, corpus, guider, mutators } = resumed;
        results.prepare(setup);
        let summary = &mut results.summary;
        (summary.seed, summary.fail_on, summary.stopped_by, summary.untested) =
            (settings.seed, policy.fail_on, StoppedBy::Running, None);
        summary.warnings.clear();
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

        let is_planned = settings.strategy == Strategy::Planned && setup.model().is_some();
        Self {
            setup,
            policy,
            mutators: mutators::built_in(settings.concurrency > 1).into_iter().chain(mutators).collect(),
            planner: is_planned.then(|| Mutex::new(Planner::new(settings.shard, planned))),
            disturber: Mutex::default(),
            triage: Triage::default(),
            shrinking: AtomicU64::new(0),
            requests: AtomicU64::new(results.summary.requests),
            stopped_by: OnceLock::new(),
            started: Instant::now(),
            time_before: Duration::try_from_secs_f64(results.summary.elapsed_s).unwrap_or_default(),
            progress: Mutex::new(Progress {
                guider,
                queue: Queue::new(setup.config.search.queue_limit),
                corpus,
                seeds_due: 0,
                revisit_points: RevisitPoints::default(),
                always_refused: AlwaysRefused::default(),
                disturbances: HashSet::default(),
                iterations: results.summary.traces,
                last_news: Instant::now(),
                results,
            }),
            settings,
        }
    }

    /// Runs the workers until a limit is reached. The channel closes when they are done.
    pub fn run(&self, notices: Sender<Notice>) -> Result<()> {
        self.setup.caveats().into_iter().for_each(|caveat| self.warn(&notices, caveat));
        let mut workers = self.settings.workers.max(1);
        if workers > 1 && !self.setup.keeps_workers_apart() {
            workers = 1;
            self.warn(&notices, "workers would reset each other's data on this shared target, so there is one: give the target a `start` command with a port and a database of its own, or reset by namespace".to_owned());
        }
        let counting = self.setup.model().map(|model| {
            Counting::start(
                model.origin.clone(),
                model.choices.iter().map(|choice| choice.call.clone()).collect(),
                model.internal.clone(),
            )
        });
        let result = match self.settings.strategy {
            Strategy::Explore => explore(self, workers, &notices),
            _ => self.fuzz(workers, &notices),
        };
        // A wait that a signal cut short is no failure of the target.
        let result = result.or_else(|error| if self.setup.shared.stop.is_requested() { Ok(()) } else { Err(error) });
        let result = result.and_then(|()| self.report_stonewalls(&notices));
        self.conclude(counting, &result, &notices);
        result
    }

    fn fuzz(&self, workers: usize, notices: &Sender<Notice>) -> Result<()> {
        std::thread::scope(|scope| {
            let work = |index| {
                scope.spawn(move || {
                    Worker::open(self, index, notices)
                        .and_then(Worker::run)
                        .inspect_err(|_| self.stop(StoppedBy::Error))
                })
            };
            let threads: Vec<_> = (0..workers).map(work).collect();
            threads.into_iter().try_for_each(joined)
        })
    }

    fn report_stonewalls(&self, notices: &Sender<Notice>) -> Result<()> {
        let summary = self.summary();
        let cases = self.progress().always_refused.cases(self.setup, &summary)?;
        for mut case in cases {
            case.finding.reproducer = Some(case.reproducer_path());
            self.policy.mark(&mut case.finding);
            self.progress().results.put(case.finding.clone());
            let _ = notices.send(Notice::Found(Box::new(case)));
        }
        Ok(())
    }

    fn conclude(&self, counting: Option<Counting>, result: &Result<()>, notices: &Sender<Notice>) {
        let mut summary = self.summary();
        summary.stopped_by = if self.setup.shared.stop.is_requested() {
            StoppedBy::Signal
        } else {
            self.stopped_by.get().copied().unwrap_or(StoppedBy::Iterations)
        };
        summary.untested = result
            .as_ref()
            .err()
            .map(|error| mask(&error.to_string()))
            .or_else(|| summary.too_little(self.settings.min_states));
        let is_hurried = matches!(summary.stopped_by, StoppedBy::Signal | StoppedBy::Error | StoppedBy::MaxFindings);
        let count =
            counting.and_then(|counting| counting.finished(Duration::from_millis(if is_hurried { 0 } else { 1_500 })));
        let mut warnings = Vec::new();
        if self.settings.concurrency > 1 && summary.groups == 0 && summary.traces > 0 {
            warnings.push("no requests were sent together: those that conflict have `then` or `poll`, or read what the other saves".to_owned());
        }
        let had_time = summary.traces > 0 && summary.stopped_by != StoppedBy::MaxFindings;
        let sent = summary.actions.iter().filter(|(action, _)| self.setup.config.hold(action).is_none());
        for (action, counts) in sent.filter(|(_, counts)| counts.ok == 0 && had_time) {
            warnings.push(format!(
                "{action} never succeeded{}",
                counts.obstacle.as_ref().map(|obstacle| format!(": {obstacle}")).unwrap_or_default()
            ));
        }
        let mut progress = self.progress();
        let results = &mut progress.results;
        results.summary = summary;
        count.zip(self.setup.model()).iter().for_each(|(count, model)| results.compare(model, count));
        results.assess(&self.setup.config.detect, &self.policy);
        warnings.extend(self.policy.unused_waivers(&results.summary.findings));
        drop(progress);
        warnings.into_iter().for_each(|warning| self.warn(notices, warning));
    }

    pub fn progress(&self) -> MutexGuard<'_, Progress> {
        lock(&self.progress)
    }

    /// The numbers as they stand.
    pub fn summary(&self) -> Summary {
        let mut summary = self.progress().results.summary.clone();
        if summary.stopped_by == StoppedBy::Running {
            (summary.requests, summary.elapsed_s) =
                (self.requests.load(Ordering::Relaxed), self.elapsed().as_secs_f64());
        }
        summary
    }

    /// A stretch of what the planner has recorded.
    pub fn planned_at(&self, places: Range<usize>) -> Vec<u64> {
        let stretch =
            |planner: &Mutex<Planner>| lock(planner).done.iter().take(places.end).skip(places.start).copied().collect();
        self.planner.as_ref().map(stretch).unwrap_or_default()
    }

    pub fn elapsed(&self) -> Duration {
        self.time_before + self.started.elapsed()
    }

    pub fn time_left(&self) -> Option<Duration> {
        self.settings.limits.time.map(|limit| limit.saturating_sub(self.elapsed()))
    }

    pub fn is_shrinking(&self) -> bool {
        self.shrinking.load(Ordering::Relaxed) > 0
    }

    pub fn stop(&self, reason: StoppedBy) {
        self.stopped_by.get_or_init(|| reason);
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

    /// Adds what a runner has sent since it was last counted.
    pub fn count_requests(&self, runner: &mut Runner) {
        self.requests.fetch_add(runner.take_uncounted(), Ordering::Relaxed);
    }

    /// Checks the limits that fall between traces.
    pub fn check_trace_limits(&self) {
        /// Where no step can be sent, no limit on requests would ever be reached.
        const MOST_EMPTY_TRACES: u64 = 200;
        let (progress, limits) = (self.progress(), &self.settings.limits);
        let summary = &progress.results.summary;
        if limits.findings.is_some_and(|limit| summary.failing().count() >= limit) {
            self.stop(StoppedBy::MaxFindings);
        } else if summary.traces >= MOST_EMPTY_TRACES && summary.actions.values().all(|counts| counts.sent() == 0) {
            self.stop(StoppedBy::Finished);
        } else if limits.stall.is_some_and(|limit| progress.last_news.elapsed() >= limit) {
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
