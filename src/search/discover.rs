//! Gives a target's discovery a worker to run its traces on.

use std::sync::atomic::Ordering;

use base::error::{Error, Result};
use rand::RngExt;

use super::StrategyKind;
use super::worker::Worker;
use crate::drivers::{Performed, Record};
use crate::oracle::Run;
use crate::run::{Bench, Feedback, Over};
use crate::trace::{Rng, Step};

/// Of the time and of the requests, after which no refused request is worked on.
const SHARE: f64 = 0.5;

/// Runs discovery's next sitting, and says whether one was due.
pub fn discover(worker: &mut Worker, rng: &mut Rng) -> Result<bool> {
    let campaign = worker.campaign;
    let requests = campaign.requests.load(Ordering::Relaxed);
    let Some(discovery) = campaign.setup.discovery.as_ref().filter(|it| it.is_due(requests)) else { return Ok(false) };
    if campaign.has_stored_traces() || campaign.is_over() {
        return Ok(false);
    }
    let caveats = campaign.setup.caveats();
    let mut bench = Workbench { worker, run: Run::default(), has_begun: false, seed: rng.random(), error: None };
    if discovery.discover(&mut bench, rng).is_ok() || bench.error.is_none() {
        bench.end()?;
    }
    bench.error.map_or(Ok(()), Err)?;
    // What was held back for want of an entity may be sent now.
    let now = campaign.setup.caveats();
    let mut progress = campaign.progress();
    progress.results.prepare(campaign.setup);
    progress.results.summary.warnings.retain(|it| now.contains(it) || !caveats.contains(it));
    if let Some(laws) = campaign.setup.laws() {
        progress.results.summary.laws.prepare(laws.untested(campaign.settings.disturbances()));
    }
    drop(progress);
    now.into_iter().for_each(|caveat| campaign.warn(worker.notices, caveat));
    Ok(true)
}

struct Workbench<'w, 'a> {
    worker: &'w mut Worker<'a>,
    run: Run,
    has_begun: bool,
    seed: u64,
    error: Option<Error>,
}

impl Workbench<'_, '_> {
    fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T, Over> {
        if self.worker.campaign.is_over() {
            return Err(Over);
        }
        let result = work(self);
        self.worker.campaign.count_requests(&mut self.worker.runner);
        result.map_err(|error| {
            self.error = Some(error);
            Over
        })
    }

    /// A trace begins only when it has something to send.
    fn begin(&mut self) -> Result<(), Over> {
        if !self.has_begun {
            self.worker.campaign.next_iteration().ok_or(Over)?;
            self.run = self.attempt(|bench| bench.worker.runner.begin())?;
            self.has_begun = true;
        }
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        let (mut run, worker) = (std::mem::take(&mut self.run), &mut *self.worker);
        if !std::mem::take(&mut self.has_begun) {
            return Ok(());
        }
        worker.runner.finish(&mut run)?;
        worker.campaign.count_requests(&mut worker.runner);
        // Discovery may have made further operations safe to send.
        let mut progress = worker.campaign.progress();
        let mut steps = run.records.iter().map(|it| &it.step).chain(run.skipped.iter().map(|it| &it.step));
        if steps.any(|step| !progress.results.summary.actions.contains_key(&*step.action)) {
            progress.results.prepare(worker.campaign.setup);
        }
        drop(progress);
        worker.count(&run);
        worker.check_suspects(false)?;
        run.failures.iter().try_for_each(|failure| worker.look_into(&run, failure))?;
        worker.campaign.check_trace_limits();
        Ok(())
    }
}

impl Bench for Workbench<'_, '_> {
    fn run(&self) -> &Run {
        &self.run
    }

    fn restart(&mut self) -> Result<(), Over> {
        if self.run.records.is_empty() && !self.run.is_over() { Ok(()) } else { self.attempt(Self::end) }
    }

    fn step(&mut self, step: Step) -> Result<bool, Over> {
        self.begin()?;
        let was_sent = self.attempt(|bench| bench.worker.runner.step(&mut bench.run, step, bench.seed))?;
        if was_sent {
            self.worker.campaign.progress().always_refused.note(&self.run);
            // The survey of `learn` keeps the requests that work.
            if self.worker.campaign.settings.is_preliminary {
                let told = self.worker.campaign.tell_strategies(&Feedback::Step(&self.run));
                self.attempt(|_| told)?;
            }
        }
        Ok(was_sent)
    }

    fn probe(&mut self, step: &Step) -> Result<Option<Record>, Over> {
        self.begin()?;
        let performed = self.attempt(|bench| bench.worker.runner.driver.perform_aside(step))?;
        Ok(if let Some(Performed::Done(record)) = performed { Some(*record) } else { None })
    }

    fn depth(&self) -> usize {
        let campaign = self.worker.campaign;
        let config = &campaign.setup.config;
        if campaign.settings.strategy == StrategyKind::Explore { config.explore.max_depth } else { config.max_steps() }
    }

    fn requests(&self) -> u64 {
        self.worker.campaign.requests.load(Ordering::Relaxed)
    }

    fn is_short(&self) -> bool {
        let (campaign, limits) = (self.worker.campaign, &self.worker.campaign.settings.limits);
        limits.requests.is_some_and(|limit| self.requests() as f64 > SHARE * limit as f64)
            || limits.time.is_some_and(|limit| campaign.elapsed() > limit.mul_f64(SHARE))
    }
}
