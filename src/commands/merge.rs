//! `tlafuzz merge`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use base::error::{Exit, Result};
use itertools::Itertools;

use super::exit_precedence::exit_despite;
use super::rejudge::RejudgeOptions;
use crate::report::{ReportData, files, say, terminal};
use crate::results::Minimums;
use crate::store::{Folder, Stored, merge};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  tlafuzz merge shard-0 shard-1 shard-2 --out night")]
pub struct Options {
    /// The campaigns' folders
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// The folder for the merged campaign
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    minimums: Minimums,
    #[command(flatten)]
    rejudge: RejudgeOptions,
}

pub fn run(options: &Options) -> Result<Exit> {
    let (mut campaigns, mut unopened): (Vec<_>, Vec<_>) =
        options.folders.iter().map(|it| Stored::open(it)).partition_result();
    // What the other shards have found is still worth a report, if one of them says how it was run.
    if campaigns.iter().all(|it| it.run_settings.is_err()) {
        unopened.extend(campaigns.into_iter().filter_map(|it| it.run_settings.err()));
        return Err(unopened.swap_remove(0));
    }
    // One folder under two names must not be counted twice.
    let mut seen = BTreeSet::new();
    campaigns.retain(|Stored { folder, .. }| {
        seen.insert(folder.path.canonicalize().unwrap_or_else(|_| folder.path.clone()))
    });
    let (rejudge, out) = (options.rejudge.load()?, Folder::claim_unused(&options.out)?);
    let flaws = unopened.iter().map(ToString::to_string).collect();
    let (mut results, run_settings) = merge(&campaigns, flaws, options.minimums, &out)?;
    let stored = Vec::from_iter(campaigns.into_iter().flat_map(|it| it.summary.findings));
    rejudge.apply(&mut results, &run_settings, &stored);
    out.save_summary(&results.summary)?;
    results.summary = results.summary.folded();
    results.summary.warnings.iter().for_each(|warning| terminal::warn(warning));
    say(terminal::conclusion(&results.summary));
    let exit = results.summary.verdict().exit();
    exit_despite(exit, files::write_all(&ReportData::new(results, &out, &run_settings), &out.path))
}
