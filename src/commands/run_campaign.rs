//! Runs a campaign, and carries what it tells to the folder and the terminal.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::time::{Duration, Instant};

use base::error::Result;
use base::text::shell_word;
use base::threads::joined;
use crossbeam_channel::{Receiver, RecvTimeoutError};

use super::exit_precedence::exit_despite;
use crate::drivers::Hindrances;
use crate::findings::{Case, Finding, Policy, is_one_more_of_many};
use crate::graph::Graph;
use crate::report::{ProgressLine, ReportData, files, say, terminal};
use crate::results::{End, Minimums, StoppedBy, Summary};
use crate::run::Setup;
use crate::search::{Campaign, Notice, ResumeState};
use crate::secrets::mask;
use crate::store::{Folder, Journal, Journaled, RunSettings, corpus, write_with};
use crate::trace::TraceFile;

const TICK: Duration = Duration::from_millis(200);
/// What a `kill -9` can lose.
const CHECKPOINT_EVERY: Duration = Duration::from_secs(1);

impl Journaled for Campaign<'_> {
    fn with_graph<T>(&self, read: impl FnOnce(&Graph) -> T) -> T {
        read(&self.progress().results.graph)
    }

    fn planned(&self, places: Range<usize>) -> Vec<u64> {
        self.planned_at(places)
    }
}

pub struct Supervisor<'a> {
    campaign: &'a Campaign<'a>,
    folder: &'a Folder,
    run_settings: &'a RunSettings,
    journal: Journal,
    /// The findings whose files are on disk. The summary names no others.
    saved: BTreeMap<String, Finding>,
}

impl<'a> Supervisor<'a> {
    pub fn run(campaign: &'a Campaign<'a>, folder: &'a Folder, run_settings: &'a RunSettings) -> Result<()> {
        let saved = campaign.summary().findings.into_iter().map(|finding| (finding.id.clone(), finding)).collect();
        let mut supervisor = Self { campaign, folder, run_settings, journal: Journal::new(&folder.path), saved };
        // The settings go last: until they do, a changed spec still counts as changed.
        supervisor.checkpoint(true)?;
        folder.save_run_settings(run_settings)?;
        let (sender, notices) = crossbeam_channel::bounded(256);
        std::thread::scope(|scope| {
            let search = scope.spawn(|| campaign.run(sender));
            let listened = supervisor.listen(notices).inspect_err(|_| campaign.stop(StoppedBy::Error));
            let searched = joined(search);
            listened
                .and_then(|()| supervisor.checkpoint(true))
                .map_err(|error| error.fix("free some disk space, and continue with --resume"))
                .and(searched)
        })
    }

    fn listen(&mut self, notices: Receiver<Notice>) -> Result<()> {
        let mut line = ProgressLine::new(&self.campaign.summary(), self.campaign.delays());
        let (mut ticked, mut checkpointed) = (Instant::now(), Instant::now());
        loop {
            match notices.recv_timeout(TICK) {
                Ok(Notice::Warning(warning)) => line.around(|| terminal::warn(&warning)),
                Ok(Notice::Covered { trace, was_stored }) => {
                    let facts = self.campaign.setup.target.facts_for(&trace);
                    let file = TraceFile::new(trace, facts, None);
                    corpus::save(&self.folder.path.join("corpus"), &file)?;
                    if !was_stored && let Some(folder) = &self.run_settings.corpus {
                        corpus::save(folder, &file)?;
                    }
                }
                Ok(Notice::Outage(trace)) => {
                    let facts = self.campaign.setup.target.facts_for(&trace);
                    let path = self.folder.save_outage(&TraceFile::new(trace, facts, None))?;
                    let replay = format!("{} {}", self.run_settings.replay, shell_word(&path));
                    line.around(|| say(format!("To send that trace again, start the service and run: {replay}")));
                }
                Ok(Notice::Found(case)) => {
                    self.save(&case)?;
                    let replay = self.run_settings.replay_command(&self.folder.path, &case.finding);
                    if !is_one_more_of_many(&case.finding, self.saved.values()) {
                        line.around(|| say(terminal::account(&case.finding, &case.account, replay.as_deref())));
                    }
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
            if ticked.elapsed() >= TICK {
                line.update(&self.campaign.summary(), self.campaign.delays());
                ticked = Instant::now();
            }
            if checkpointed.elapsed() >= CHECKPOINT_EVERY {
                self.checkpoint(false)?;
                checkpointed = Instant::now();
            }
        }
    }

    /// A finding is on disk before it is shown.
    fn save(&mut self, case: &Case) -> Result<()> {
        self.folder.save_case(case)?;
        self.run_settings.corpus.as_ref().map(|folder| corpus::save(folder, &case.file())).transpose()?;
        let replaced = self.saved.insert(case.finding.id.clone(), case.finding.clone());
        self.checkpoint(false)?;
        let outdated = replaced.and_then(|finding| finding.reproducer).filter(|old| *old != case.reproducer_path());
        outdated.iter().for_each(|reproducer| self.folder.discard_case(reproducer));
        Ok(())
    }

    /// The graph goes first, so that the summary never counts a state that it lacks.
    fn checkpoint(&mut self, is_whole: bool) -> Result<()> {
        let mut summary = self.campaign.summary();
        let as_saved = |latest: &Finding| {
            let saved = self.saved.get(&latest.id)?;
            Some(if saved.reproducer == latest.reproducer {
                latest.clone()
            } else {
                Finding { count: latest.count, ..saved.clone() }
            })
        };
        summary.findings = summary
            .findings
            .iter()
            .filter_map(|it| if it.kind.is_structural() { Some(it.clone()) } else { as_saved(it) })
            .collect();
        self.journal.write(self.campaign, is_whole)?;
        let timeline = self.campaign.progress().results.timeline.clone();
        self.folder.save_timeline(&timeline)?;
        self.folder.save_summary(&summary)?;
        if is_whole {
            let absorbed =
                self.saved.values().filter(|saved| summary.findings.iter().all(|it| it.reproducer != saved.reproducer));
            absorbed
                .flat_map(|finding| &finding.reproducer)
                .for_each(|reproducer| self.folder.discard_case(reproducer));
        }
        Ok(())
    }
}

/// Runs a campaign to its end, and says how it went.
pub fn run_campaign(
    setup: &Setup,
    folder: &Folder,
    run_settings: &RunSettings,
    policy: Policy,
    resumed: ResumeState,
) -> Result<Summary> {
    let campaign = Campaign::new(setup, run_settings.settings.clone(), policy, resumed);
    let result = Supervisor::run(&campaign, folder, run_settings);
    conclude(&campaign, result, (folder, run_settings), terminal::conclusion)
}

/// Writes the reports of a campaign that has ended, and prints its `words`.
pub fn conclude(
    campaign: &Campaign,
    result: Result<()>,
    (folder, run_settings): (&Folder, &RunSettings),
    words: impl Fn(&Summary) -> String,
) -> Result<Summary> {
    let mut summary = campaign.summary();
    if let Err(error) = &result {
        // A finding that could not be saved is not reported: --resume would not know it.
        let saved = folder.summary().unwrap_or_default().findings;
        summary.findings.retain(|finding| saved.iter().any(|it| it.id == finding.id));
        summary.conclude(End::Failed(mask(&error.to_string())), Minimums::default(), Hindrances::default());
    }
    let mut results = std::mem::take(&mut campaign.progress().results);
    results.summary = summary;
    if result.is_err() {
        results.assess(&run_settings.detect, &campaign.policy);
    }
    results.summary = results.summary.folded();
    if results.summary.traces > 0 || result.is_ok() {
        Some(words(&results.summary)).filter(|text| !text.is_empty()).into_iter().for_each(say);
    }
    let data = ReportData::new(results, folder, run_settings);
    let map = campaign.setup.http().and_then(|it| it.offered());
    let written = files::write_all(&data, &folder.path).and(map.map_or(Ok(()), |api| {
        write_with(&folder.path.join("resources.toml"), false, |out| {
            out.write_all(api.resources_toml().map_err(io::Error::other)?.as_bytes())
        })
    }));
    exit_despite(data.summary.verdict().exit(), result.and(written)).map(|_| data.summary)
}
