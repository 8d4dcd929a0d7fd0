//! A campaign's folder.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use base::error::{Error, Result};
use serde::{Deserialize, Serialize};

use super::atomic_files::{is_draft, read_json, write_atomically, write_with};
use super::corpus;
use super::graph_journal::Journal;
use super::run_settings::RunSettings;
use crate::findings::{Account, Case};
use crate::results::{Point, Results, StoppedBy, Summary};
use crate::trace::TraceFile;

const ACCOUNT_VERSION: u32 = 1;
const TIMELINE_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Timeline {
    version: u32,
    points: Vec<Point>,
}

#[derive(Serialize, Deserialize)]
struct StoredAccount {
    version: u32,
    #[serde(flatten)]
    account: Account,
}

pub struct Folder {
    pub path: PathBuf,
    /// The system lets go of it however the process ends.
    _lock: Option<File>,
}

impl Folder {
    /// Takes a folder to write in.
    pub fn claim(path: &Path) -> Result<Self> {
        let in_use = || Error::input(format!("another campaign is running in {}", path.display()));
        Self::claim_if_free(path)?.ok_or_else(|| in_use().fix("choose another --out"))
    }

    pub fn claim_if_free(path: &Path) -> Result<Option<Self>> {
        let lock =
            fs::create_dir_all(path).and_then(|()| File::create(path.join(".lock"))).map_err(Error::writing(path))?;
        if matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            return Ok(None);
        }
        let drafts = ["", "state", "corpus", "findings", "accounts", "scripts"]
            .into_iter()
            .flat_map(|name| fs::read_dir(path.join(name)))
            .flatten()
            .flatten();
        // What a killed campaign was in the middle of writing.
        drafts.filter(|entry| is_draft(&entry.path())).for_each(|entry| drop(fs::remove_file(entry.path())));
        Ok(Some(Self { path: path.to_owned(), _lock: Some(lock) }))
    }

    /// Takes a folder that holds no earlier campaign.
    pub fn claim_unused(path: &Path) -> Result<Self> {
        let folder = Self::claim(path)?;
        if folder.holds_campaign() {
            let fix = "choose another --out, or remove it. `fuzz --resume` continues it";
            return Err(Error::input(format!("{} holds an earlier campaign", path.display())).fix(fix));
        }
        Ok(folder)
    }

    /// Opens a folder to read, whether or not its campaign still runs.
    pub fn view(path: &Path) -> Result<Self> {
        let folder = Self { path: path.to_owned(), _lock: None };
        if !path.join("summary.json").exists() {
            return Err(
                Error::input(format!("{} holds no campaign", path.display())).fix("name a folder with a summary.json")
            );
        }
        Ok(folder)
    }

    /// A run that never got as far as a trace has left nothing to lose.
    pub fn holds_campaign(&self) -> bool {
        self.path.join("summary.json").exists()
            && !self.summary().is_ok_and(|summary| summary.traces == 0 && summary.stopped_by != StoppedBy::Finished)
    }

    pub fn run_settings(&self) -> Result<RunSettings> {
        read_json(&self.path.join("settings.json"), "a campaign's settings", RunSettings::VERSION)
    }

    pub fn save_run_settings(&self, run_settings: &RunSettings) -> Result<()> {
        self.save_json("settings.json", run_settings)
    }

    pub fn save_timeline(&self, points: &[Point]) -> Result<()> {
        let text = serde_json::json!(Timeline { version: TIMELINE_VERSION, points: points.to_vec() }).to_string();
        write_with(&self.path.join("timeline.json"), false, |out| out.write_all(text.as_bytes()))
    }

    /// All that the campaign has found and counted, and what its planner has done.
    pub fn results(&self, summary: &Summary) -> Result<(Results, Vec<u64>)> {
        let (graph, planned) = Journal::new(&self.path).read()?;
        let timeline: Timeline = read_json(&self.path.join("timeline.json"), "a timeline", TIMELINE_VERSION)?;
        let mut results = Results::new(graph, summary.clone(), timeline.points);
        results.recount();
        Ok((results, planned))
    }

    pub fn summary(&self) -> Result<Summary> {
        read_json(&self.path.join("summary.json"), "a summary", Summary::VERSION).map(Summary::migrated)
    }

    pub fn save_summary(&self, summary: &Summary) -> Result<()> {
        self.save_json("summary.json", &summary.clone().folded())
    }

    fn save_json(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let path = self.path.join(name);
        write_atomically(&path, &(serde_json::to_string_pretty(value).map_err(Error::writing(&path))? + "\n"))
    }

    /// An account is named as its reproducer is.
    fn account_name(reproducer: &str) -> String {
        format!("accounts/{}", Path::new(reproducer).file_name().unwrap_or_default().to_string_lossy())
    }

    pub fn save_case(&self, case: &Case) -> Result<()> {
        corpus::save(&self.path.join("findings"), &case.file())?;
        if let Some(script) = &case.account.script {
            write_atomically(&self.path.join(Case::script_path(&case.reproducer_path())), script)?;
        }
        let stored = StoredAccount { version: ACCOUNT_VERSION, account: case.account.clone() };
        self.save_json(&Self::account_name(&case.reproducer_path()), &stored)
    }

    pub fn save_outage(&self, file: &TraceFile) -> Result<PathBuf> {
        let path = self.path.join("outage.json");
        write_atomically(&path, &file.text()).map(|()| path)
    }

    /// Removes a reproducer that a better one has replaced. One that stays does no harm.
    pub fn discard_case(&self, reproducer: &str) {
        let name = Path::new(reproducer).file_name().unwrap_or_default();
        ["findings", "accounts"].iter().for_each(|folder| drop(fs::remove_file(self.path.join(folder).join(name))));
        drop(fs::remove_file(self.path.join(Case::script_path(reproducer))));
    }

    pub fn account(&self, reproducer: &str) -> Result<Account> {
        let stored: StoredAccount =
            read_json(&self.path.join(Self::account_name(reproducer)), "an account", ACCOUNT_VERSION)?;
        Ok(stored.account)
    }
}
