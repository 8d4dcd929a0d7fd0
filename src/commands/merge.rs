//! `tlafuzz merge`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use itertools::Itertools;

use super::exit_precedence::exit_despite;
use super::rejudge::RejudgeOptions;
use crate::error::{Exit, Result};
use crate::report::{ReportData, files, say, terminal};
use crate::results::Minimums;
use crate::store::{Folder, merge};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  tlafuzz merge shard-0 shard-1 shard-2 --out night")]
pub struct Options {
    /// The campaigns' folders
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// The folder for their sum
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    minimums: Minimums,
    #[command(flatten)]
    rejudge: RejudgeOptions,
}

pub fn run(options: &Options) -> Result<Exit> {
    let open = |path: &PathBuf| {
        Folder::view(path).and_then(|folder| folder.run_settings().and(folder.summary()).map(|_| folder))
    };
    let (mut folders, mut unopened): (Vec<_>, Vec<_>) = options.folders.iter().map(open).partition_result();
    // What the other shards have found is still worth a report.
    if folders.is_empty() {
        return Err(unopened.swap_remove(0));
    }
    // One folder under two names must not be counted twice.
    let mut seen = BTreeSet::new();
    folders.retain(|folder| seen.insert(folder.path.canonicalize().unwrap_or_else(|_| folder.path.clone())));
    let rejudge = options.rejudge.load()?;
    let summaries = folders.iter().map(Folder::summary).collect::<Result<Vec<_>>>()?;
    let stored = Vec::from_iter(summaries.into_iter().flat_map(|summary| summary.findings));
    let out = Folder::claim_unused(&options.out)?;
    let mut results = merge(&folders, unopened.iter().map(ToString::to_string).collect(), options.minimums, &out)?;
    let run_settings = out.run_settings()?;
    rejudge.apply(&mut results, &run_settings, &stored);
    out.save_summary(&results.summary)?;
    results.summary = results.summary.folded();
    results.summary.warnings.iter().for_each(|warning| terminal::warn(warning));
    say(terminal::conclusion(&results.summary));
    let exit = results.summary.verdict().exit();
    exit_despite(exit, files::write_all(&ReportData::new(results, &out, &run_settings), &out.path))
}
