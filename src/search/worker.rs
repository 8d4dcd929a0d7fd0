//! One worker of a campaign, and how it scores a run.

use std::sync::MutexGuard;
use std::sync::atomic::Ordering;
use std::time::Instant;

use base::error::Result;
use base::threads::lock;
use crossbeam_channel::Sender;

use super::campaign::{Campaign, Progress};
use super::corpus_entries::corpus_entries;
use super::guider::GuiderKind;
use super::notice::Notice;
use crate::drivers::Ending;
use crate::oracle::Run;
use crate::run::{Runner, Score};

/// A protocol's states never run out, and a night's would fill any memory.
const MOST_STATES_OF_NODES: usize = 1_000_000;
const FULL_GRAPH: &str =
    "the graph is full at a million states: the search goes on, and its states are no longer counted";

pub struct Worker<'a> {
    pub campaign: &'a Campaign<'a>,
    pub notices: &'a Sender<Notice>,
    pub runner: Runner<'a>,
}

impl<'a> Worker<'a> {
    pub fn open(campaign: &'a Campaign<'a>, index: usize, notices: &'a Sender<Notice>) -> Result<Self> {
        let runner = Runner::open(campaign.setup, index)?;
        if index == 0 {
            campaign.progress().results.note_start(campaign.setup, runner.driver.introduction());
        }
        Ok(Self { campaign, notices, runner })
    }

    /// The one in a slot, which is opened when it is first needed.
    pub fn opened<'s>(
        slot: &'s mut Option<Self>,
        campaign: &'a Campaign<'a>,
        index: usize,
        notices: &'a Sender<Notice>,
    ) -> Result<&'s mut Self> {
        let worker = slot.take().map_or_else(|| Self::open(campaign, index, notices), Ok)?;
        Ok(slot.insert(worker))
    }

    /// Scores a run's records from `first` on, and stores the run if they brought news.
    pub fn record(&self, run: &Run, first: usize, was_stored: bool) -> Score {
        let campaign = self.campaign;
        let mut progress = campaign.progress();
        if run.is_schedule() && progress.results.graph.nodes.len() >= MOST_STATES_OF_NODES {
            drop(progress);
            campaign.warn(self.notices, FULL_GRAPH.to_owned());
            self.count(run);
            return Score::default();
        }
        let gain = progress.results.add(campaign.setup, run, first);
        if gain.has_new_edge {
            progress.last_gain = Instant::now();
        }
        let score = progress.guider.check(&gain.visit);
        let is_all_useful = campaign.settings.guider == GuiderKind::Transition && score.new > 0;
        self.note(progress, run, first, if is_all_useful { run.records.len() } else { gain.useful_length }, was_stored);
        score
    }

    /// The same for a run that stays out of the graph.
    pub fn count(&self, run: &Run) {
        let mut progress = self.campaign.progress();
        let useful_length = progress.results.count_steps(self.campaign.setup, run, 0);
        self.note(progress, run, 0, useful_length, false);
    }

    fn note(
        &self,
        mut progress: MutexGuard<Progress>,
        run: &Run,
        first: usize,
        useful_length: usize,
        was_stored: bool,
    ) {
        let campaign = self.campaign;
        let summary = &mut progress.results.summary;
        (summary.requests, summary.elapsed_s) =
            (campaign.requests.load(Ordering::Relaxed), campaign.elapsed().as_secs_f64());
        progress.results.mark_time();
        progress.access.note(campaign.setup, run, first);
        lock(&campaign.triage.network).note(run, first);
        // Nearly every schedule has a new state, so one is kept each time that there are 1% more.
        let (states, in_corpus) = (progress.results.graph.nodes.len(), &mut progress.states_in_corpus);
        let is_kept = !run.is_schedule() || was_stored || states > *in_corpus + *in_corpus / 100;
        *in_corpus = if is_kept { states } else { *in_corpus };
        let useful_length = if is_kept { useful_length } else { 0 };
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
    }
}
