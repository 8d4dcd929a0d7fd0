//! `tlafuzz report`.

use std::path::PathBuf;

use base::error::{Error, Exit, Result};
use base::text::printable;

use super::exit_precedence::exit_despite;
use super::rejudge::{Rejudge, RejudgeOptions};
use crate::findings::from_imported_graph;
use crate::report::{Loaded, ReportData, files, graph_reader, markdown, paths_to_state, say, terminal};
use crate::store::{Folder, RunSettings};

#[derive(clap::Args)]
#[command(after_help = "Exits 0 whatever was found, unless --config, --fail-on or --baseline asks for a verdict.

Examples:
  tlafuzz report night
  tlafuzz report night --markdown >> \"$GITHUB_STEP_SUMMARY\"
  tlafuzz report night --route 3fa9c1d2
  tlafuzz report graph.json --out reports")]
pub struct Options {
    /// A campaign's folder, even while it runs; or a graph.json
    #[arg(value_name = "DIR")]
    source: PathBuf,
    /// Where to write the reports [default: the campaign's folder, or the graph's]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print a summary for a CI job's page, and write files only with --out
    #[arg(long)]
    markdown: bool,
    /// Only print the paths to the state whose signature starts with this
    #[arg(long, value_name = "STATE", conflicts_with_all = ["markdown", "out", "config", "fail_on", "baseline"])]
    route: Option<String>,
    /// Start those paths at this state, and not at a reset
    #[arg(long, value_name = "STATE", requires = "route")]
    from: Option<String>,
    #[command(flatten)]
    rejudge: RejudgeOptions,
}

pub fn run(options: &Options) -> Result<Exit> {
    let rejudge = options.rejudge.load()?;
    let data = if options.source.is_file() { of_graph(options, &rejudge)? } else { of_campaign(options, &rejudge)? };
    if let Some(state) = &options.route {
        say(paths_to_state::describe(&data.graph, options.from.as_deref(), state)?);
        return Ok(Exit::Clean);
    }
    let exit = if rejudge.is_asked_for() { data.summary.verdict().exit() } else { Exit::Clean };
    if options.markdown {
        say(markdown::summary(&data));
        return exit_despite(exit, options.out.iter().try_for_each(|out| files::write_all(&data, out)));
    }
    let out = options.out.clone().map_or_else(|| home(options), Ok)?;
    let written = files::write_all(&data, &out);
    data.summary.warnings.iter().for_each(|warning| terminal::warn(warning));
    if written.is_ok() {
        say(format!("Wrote the reports into {}", printable(&out.display().to_string())));
    }
    say(terminal::findings_table(&data.summary) + &terminal::verdict(&data.summary));
    exit_despite(exit, written)
}

fn of_campaign(options: &Options, rejudge: &Rejudge) -> Result<ReportData> {
    let folder = Folder::view(&options.source)?;
    let (run_settings, (mut results, _)) = (folder.run_settings()?, folder.results(&folder.summary()?)?);
    let stored = results.summary.findings.clone();
    rejudge.apply(&mut results, &run_settings, &stored);
    Ok(ReportData::new(results, &folder, &run_settings))
}

fn of_graph(options: &Options, rejudge: &Rejudge) -> Result<ReportData> {
    let (Loaded { mut results, was_judged }, run_settings) =
        (graph_reader::read(&options.source)?, RunSettings::default());
    if !was_judged {
        results.summary.findings = from_imported_graph::findings(&results.graph, rejudge.detect(&run_settings));
    }
    let stored = results.summary.findings.clone();
    rejudge.apply(&mut results, &run_settings, &stored);
    Ok(ReportData::bare(results, &options.source))
}

/// Reports made from a graph alone have no accounts, so they must not replace a campaign's.
fn home(options: &Options) -> Result<PathBuf> {
    if options.source.is_dir() {
        return Ok(options.source.clone());
    }
    let folder =
        options.source.parent().filter(|it| !it.as_os_str().is_empty()).map_or_else(|| ".".into(), PathBuf::from);
    if Folder::view(&folder).is_ok() {
        return Err(Error::input(format!("{} lies in a campaign's folder", options.source.display()))
            .fix("name the folder itself, or give --out"));
    }
    Ok(folder)
}
