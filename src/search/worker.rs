//! One worker of a campaign, and what it does with a run: scores it, and looks into what went wrong.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;

use super::campaign::Campaign;
use super::corpus_entries::corpus_entries;
use super::guider::{GuiderKind, Score};
use super::notice::Notice;
use super::sources::step_source::News;
use crate::error::Result;
use crate::oracle::{Ending, Run};
use crate::run::Runner;
use crate::trace::{Fault, Kind};
use crate::triage::{Budget, Diagnosis};

const LONGEST_SHRINK: Duration = Duration::from_secs(120);
const LONGEST_LESSER_SHRINK: Duration = Duration::from_secs(5);
/// How long shrinking may go on after `--time` is up.
const OVERTIME: Duration = Duration::from_secs(10);

pub struct Worker<'a> {
    pub campaign: &'a Campaign<'a>,
    pub notices: &'a Sender<Notice>,
    pub runner: Runner<'a>,
}

impl<'a> Worker<'a> {
    pub fn open(campaign: &'a Campaign<'a>, index: usize, notices: &'a Sender<Notice>) -> Result<Self> {
        Ok(Self { campaign, notices, runner: Runner::open(campaign.setup, index)? })
    }

    /// Scores a run's records from `first` on, and stores the run if they brought news.
    pub fn record(&self, run: &Run, first: usize, was_stored: bool) -> Score {
        let campaign = self.campaign;
        let mut progress = campaign.progress();
        let gain = progress.results.add(campaign.setup, run, first);
        let summary = &mut progress.results.summary;
        (summary.requests, summary.elapsed_s) =
            (campaign.requests.load(Ordering::Relaxed), campaign.elapsed().as_secs_f64());
        progress.results.mark_time();
        if gain.has_new_edge {
            progress.last_news = Instant::now();
        }
        let score = progress.guider.check(&gain.visit);
        let is_all_useful = campaign.settings.guider == GuiderKind::Transition && score.new > 0;
        let useful_length = if is_all_useful { run.records.len() } else { gain.useful_length };
        let entries = corpus_entries(run, useful_length, &mut progress.disturbances);
        drop(progress);
        for trace in entries {
            let _ = self.notices.send(Notice::Covered { trace, was_stored });
        }
        run.warnings.iter().for_each(|warning| campaign.warn(self.notices, warning.clone()));
        if let Some(Ending::Inconclusive(reason)) = &run.ending {
            // The particulars would make each such warning a new one.
            let headline = reason.split_once(':').map_or(reason.as_str(), |(headline, _particulars)| headline);
            campaign.warn(self.notices, format!("a trace was inconclusive: {headline}"));
        }
        score
    }

    pub fn look_into(&mut self, run: &Run, fault: &Fault) -> Result<()> {
        let (campaign, allowance) = (self.campaign, self.campaign.setup.config.search.shrink_budget);
        let later_steps = run.records[fault.at + 1..].iter().map(|record| record.attempt.exchanges.len() as u64).sum();
        let requests = campaign.requests.load(Ordering::Relaxed);
        let longest = if fault.is_critical() { LONGEST_SHRINK } else { LONGEST_LESSER_SHRINK };
        let time = campaign.time_left().map_or(longest, |left| (left + OVERTIME).min(longest));
        let budget =
            Budget { requests: self.runner.target.sent().saturating_add(allowance), deadline: Instant::now() + time };
        let is_thrifty = campaign.progress().results.summary.shrink_requests > allowance.saturating_add(requests / 2);
        let timed_out = self.runner.timed_out;
        campaign.shrinking.fetch_add(1, Ordering::Relaxed);
        let diagnosis =
            campaign.triage.diagnose(&mut self.runner, run, fault, budget, is_thrifty || !fault.is_critical())?;
        campaign.shrinking.fetch_sub(1, Ordering::Relaxed);
        self.runner.timed_out |= timed_out;
        let mut progress = campaign.progress();
        progress.results.summary.shrink_requests += self.runner.take_uncounted();
        let Some(Diagnosis { id, mut case, culprit }) = diagnosis else {
            progress.results.summary.inconclusive += u64::from(fault.is_critical());
            return Ok(());
        };
        let known = progress.results.finding(&id).map(|known| {
            known.count += 1;
            known.clone()
        });
        case.take_if(|(case, _)| known.as_ref().is_some_and(|known| !case.finding.improves_on(known)));
        if let Some((case, shrunk)) = &mut case {
            // The search may never have come this way, and the reports show the route in the graph.
            progress.results.draw(campaign.setup, shrunk, 0);
            (case.finding.count, case.finding.first_request) =
                known.map_or((1, requests.saturating_sub(later_steps)), |known| (known.count, known.first_request));
            case.finding.reproducer = Some(case.reproducer_path());
            campaign.policy.mark(&mut case.finding);
            progress.results.put(case.finding.clone());
            progress.last_news = Instant::now();
        }
        drop(progress);
        if let Some((case, _)) = case {
            let _ = self.notices.send(Notice::Found(Box::new(case)));
        }
        match &culprit {
            Some((state, choice)) if fault.is_critical() => campaign.tell_supplies(&News::Bug {
                id: &id,
                state,
                choice: *choice,
                is_slow: fault.kind == Kind::Timeout,
            }),
            _ => Ok(()),
        }
    }
}
