//! Runs a campaign's workers, and concludes it when they are done.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use base::error::Result;
use base::text::counted;
use base::threads::joined;
use crossbeam_channel::Sender;

use super::campaign::Campaign;
use super::explore::rounds::explore;
use super::fuzz_loop::fuzz_loop;
use super::never_succeeded::{self, note_obstacles};
use super::notice::Notice;
use super::settings::StrategyKind;
use super::worker::Worker;
use crate::drivers::Hindrances;
use crate::findings::unused_waiver_warning;
use crate::model::Counting;
use crate::results::{End, StoppedBy};
use crate::secrets::mask;

const NO_LAW_TESTED: &str =
    "no law was tested: they need an entity that one operation creates and another reads or lists";

impl Campaign<'_> {
    /// Runs the workers until a limit is reached. The channel closes when they are done.
    pub fn run(&self, notices: Sender<Notice>) -> Result<()> {
        self.setup.caveats().into_iter().for_each(|caveat| self.warn(&notices, caveat));
        self.time_left().into_iter().for_each(|left| self.setup.shared.limit_to(left));
        let mut workers = self.settings.workers.max(self.settings.most_workers).max(1);
        if workers > 1 && !self.setup.target.keeps_workers_apart() {
            workers = 1;
            self.warn(&notices, "workers would interfere with each other's data on this shared target, so there is one: give the target a `start` command with a port and a database of its own, or reset by namespace".to_owned());
        }
        if self.settings.most_workers > 0 && workers > 1 {
            self.setup.shared.pace.adapt(self.settings.workers, workers);
        }
        let counting = self.setup.bound_model().map(|model| {
            Counting::start(
                model.origin.clone(),
                model.choices.iter().map(|choice| choice.call.clone()).collect(),
                model.internal.clone(),
            )
        });
        let bound =
            self.time_left().zip(self.settings.limits.allowance()).map(|(left, more)| left.saturating_add(more));
        let result = self.setup.shared.stop.within(bound, || {
            let result = match self.settings.strategy {
                StrategyKind::Explore => explore(self, workers, &notices),
                _ => self.fuzz(workers, &notices),
            };
            // A wait that was cut short is not a failure of the target.
            result.or_else(|error| {
                if error.is_abandoned() {
                    self.warn(&notices, error.to_string());
                }
                if error.is_abandoned() || self.setup.shared.stop.is_requested() { Ok(()) } else { Err(error) }
            })
        });
        // Notes a limit that was reached while every worker was busy.
        if self.time_left() == Some(Duration::ZERO) {
            self.stop(StoppedBy::Time);
        }
        let result = result.and_then(|()| self.setup.shared.outage.check_responds());
        let result = self.setup.shared.unless_unrestored(result).and_then(|()| self.report_always_refused(&notices));
        self.conclude(counting, &result, &notices);
        result
    }

    fn fuzz(&self, workers: usize, notices: &Sender<Notice>) -> Result<()> {
        self.side_by_side(0..workers, |index, is_first_done| {
            if !self.admits(index, is_first_done) {
                return Ok(());
            }
            fuzz_loop(Worker::open(self, index, notices)?, index, is_first_done)
        })
    }

    /// Gives each job a thread, and a way to ask whether the first job is done. An error ends the campaign.
    pub fn side_by_side<T: Send>(
        &self,
        jobs: impl IntoIterator<Item = T>,
        work: impl Fn(T, &dyn Fn() -> bool) -> Result<()> + Sync,
    ) -> Result<()> {
        let (is_first_done, work) = (&AtomicBool::new(false), &work);
        std::thread::scope(|scope| {
            let start = |(place, job)| {
                scope.spawn(move || {
                    let result = work(job, &|| is_first_done.load(Ordering::Relaxed));
                    is_first_done.fetch_or(place == 0, Ordering::Relaxed);
                    result
                        .inspect_err(|it| self.stop(if it.is_abandoned() { StoppedBy::Time } else { StoppedBy::Error }))
                })
            };
            Vec::from_iter(jobs.into_iter().enumerate().map(start)).into_iter().try_for_each(joined)
        })
    }

    fn report_always_refused(&self, notices: &Sender<Notice>) -> Result<()> {
        let summary = self.summary();
        let cases = self.progress().always_refused.cases(self.setup, &summary.actions)?;
        for mut case in cases {
            case.name_files();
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
        let end = result.as_ref().err().map_or(End::Completed, |error| End::Failed(mask(&error.to_string())));
        let hindrances =
            Hindrances { locked_out: self.progress().access.locked_out(), ..self.setup.shared.waits.hindrances() };
        summary.throttled += hindrances.throttled;
        summary.start_wait_s += self.setup.shared.waits.for_start.total().as_secs_f64();
        summary.conclude(end, self.settings.minimums, hindrances);
        let patience = Duration::from_millis(match summary.stopped_by {
            StoppedBy::Signal | StoppedBy::Error | StoppedBy::MaxFindings => 0,
            StoppedBy::Time => 200,
            _ => 1_500,
        });
        let count = counting.and_then(|counting| self.counting.time(|| counting.finished(patience)));
        let mut warnings = Vec::new();
        if self.settings.concurrency > 1 && summary.groups == 0 && summary.traces > 0 {
            warnings.push("no requests were sent together: those that conflict have `then` or `poll`, or read what the other saves".to_owned());
        }
        if self.setup.config.cluster.is_some() && summary.faults == 0 && summary.stopped_by != StoppedBy::MaxFindings {
            let hint = if self.settings.faults.is_empty() { "add --faults" } else { "give the run more time" };
            warnings.push(format!("no fault was injected into the cluster: {hint}"));
        }
        let is_for_laws =
            self.setup.laws().is_some_and(|laws| !laws.follows_actions()) && !self.settings.is_preliminary;
        summary.no_law_tested =
            is_for_laws && !summary.laws.has_tested_any() && summary.stopped_by != StoppedBy::MaxFindings;
        if summary.no_law_tested {
            warnings.push(NO_LAW_TESTED.to_owned());
        }
        let outage = self.setup.shared.outage.take().filter(|_| result.is_err());
        if let Some((last, trace)) = outage.as_ref().and_then(|trace| Some((trace.last()?, trace))) {
            self.warn(notices, format!("the target stopped responding at {last}, which may have brought it down"));
            let _ = notices.send(Notice::Outage(trace.clone()));
        } else if summary.lost > 0 {
            warnings.push(format!(
                "{} got no response. That did not happen again on replay, so it is counted as a network failure",
                counted(summary.lost, "request")
            ));
        }
        let had_time =
            summary.traces > 0 && summary.stopped_by != StoppedBy::MaxFindings && !self.settings.is_preliminary;
        note_obstacles(self.setup, &mut summary.actions);
        if had_time {
            warnings.extend(
                never_succeeded::warnings(self.setup, &summary.actions).into_iter().chain(summary.unbound_warning()),
            );
        }
        let mut progress = self.progress();
        let results = &mut progress.results;
        results.summary = summary;
        results.mark_time();
        count.zip(self.setup.model()).iter().for_each(|(count, model)| results.compare(model, count));
        results.assess(&self.setup.config.detect, &self.policy);
        results.summary.unused_waivers = self.policy.unused_waivers(&results.summary.findings);
        warnings.extend(results.summary.unused_waivers.iter().map(|reason| unused_waiver_warning(reason)));
        drop(progress);
        warnings.into_iter().for_each(|warning| self.warn(notices, warning));
    }
}
