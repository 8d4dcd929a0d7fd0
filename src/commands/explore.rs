//! `tlafuzz explore`.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use base::error::{Error, Exit, Result};
use base::stop::Stop;

use super::exit_precedence::exit_despite;
use super::fuzz::{DisturbanceOptions, fresh_folder};
use super::run_campaign::run_campaign;
use super::shared_options::{ConfigOptions, HarOptions, VerdictOptions, duration};
use crate::config::{Order, Reset};
use crate::report::{Format, say};
use crate::run::{ModelChoice, Setup};
use crate::search::{Limits, MOST_WORKERS, ResumeState, Settings, StrategyKind};
use crate::store::{Folder, RunSettings, write_with};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  tlafuzz explore -o openapi.yaml -u http://127.0.0.1:8080 -O report.html
  tlafuzz explore --include /buckets --strategy bfs --max-depth 5")]
pub struct Options {
    #[command(flatten)]
    config: ConfigOptions,
    /// Explore the service that runs here, and start none
    #[arg(short = 'u', long, value_name = "URL")]
    base_url: Option<String>,
    /// The order in which states are explored [default: hybrid]
    #[arg(long, value_enum)]
    strategy: Option<Order>,
    /// The most steps from a reset [default: 10]
    #[arg(short = 'd', long, value_name = "N")]
    max_depth: Option<usize>,
    /// Stop at this many states [default: 1000, or none with --max-requests]
    #[arg(short = 's', long, value_name = "N")]
    max_states: Option<usize>,
    /// Stop after trying this many steps [default: 5000 after the laws, or none with --max-requests]
    #[arg(long, value_name = "N")]
    max_transitions: Option<usize>,
    /// Stop after this long
    #[arg(long, value_parser = duration, default_value = "5m")]
    time: Duration,
    /// Stop after this many requests, not counting shrinking
    #[arg(long, value_name = "N")]
    max_requests: Option<u64>,
    /// Stop after this many failing findings
    #[arg(long, value_name = "N")]
    max_findings: Option<usize>,
    /// Traces run in parallel [default: 4 on separate instances or namespaces, and up to 16 on a slow service]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    workers: Option<u16>,
    #[command(flatten)]
    disturbances: DisturbanceOptions,
    /// The exploration's folder [default: a new one under tlafuzz-out/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Write one report to this file too [default with --format: state_graph and the format's ending]
    #[arg(short = 'O', long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// That report's format [default: by the file's ending]
    #[arg(short, long, value_enum)]
    format: Option<Format>,
    /// Add the traces that reach new states to this folder too
    #[arg(long, value_name = "DIR")]
    corpus: Option<PathBuf>,
    /// The random seed [default: a random one, which is printed]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    har: HarOptions,
    #[command(flatten)]
    verdict: VerdictOptions,
}

impl Options {
    fn extra_report(&self) -> Result<Option<(Format, PathBuf)>> {
        let named = |format: Format| {
            Path::new("state_graph").with_extension(format.file_name().extension().unwrap_or_default())
        };
        let Some(path) = self.output.clone().or(self.format.map(named)) else { return Ok(None) };
        let unknown = || {
            Error::input(format!("the name {} does not say which format to write", path.display())).fix("give --format")
        };
        Ok(Some((self.format.or(Format::by_ending(&path)).ok_or_else(unknown)?, path)))
    }
}

pub fn run(options: &Options) -> Result<Exit> {
    let extra_report = options.extra_report()?;
    let mut config = options.config.load()?;
    let limits = &mut config.explore;
    limits.strategy = options.strategy.unwrap_or(limits.strategy);
    limits.max_depth = options.max_depth.unwrap_or(limits.max_depth);
    limits.max_states = options.max_states.or(limits.max_states);
    limits.max_transitions = options.max_transitions.or(limits.max_transitions);
    let folder = Folder::claim_unused(&options.out.clone().unwrap_or_else(fresh_folder))?;
    let mut shared = options.har.shared(Stop::on_signals()?)?;
    (shared.base_url, shared.log_folder) = (options.base_url.clone(), Some(folder.path.join("logs")));
    let choice = ModelChoice { is_unwanted: config.target.openapi.is_some(), ..ModelChoice::default() };
    let setup = Setup::open(config, &choice, shared)?;
    let is_isolated = setup.target.keeps_workers_apart()
        && (setup.shared.starts_target(&setup.config) || !matches!(setup.config.target.reset, Reset::None));
    let workers = options.workers.map_or(if is_isolated { setup.config.explore.workers } else { 1 }, usize::from);
    let settings = Settings {
        seed: options.seed.unwrap_or_else(|| rand::random::<u32>().into()),
        strategy: StrategyKind::Explore,
        workers,
        // The laws go to as many workers as the latency calls for, so that a seed repeats on a fast service.
        most_workers: if options.workers.is_none() && setup.target.shares_one_service() {
            MOST_WORKERS
        } else {
            workers
        },
        concurrency: options.disturbances.concurrency.map_or(1, usize::from),
        restarts: options.disturbances.restarts,
        minimums: options.verdict.minimums,
        limits: Limits {
            time: Some(options.time),
            requests: options.max_requests,
            findings: options.max_findings,
            ..Limits::default()
        },
        ..Settings::default()
    };
    settings.check(&setup)?;
    say(format!(
        "Exploring {} actions with seed {}, into {}",
        setup.catalog.actions().count(),
        settings.seed,
        folder.path.display()
    ));
    let run_settings = RunSettings::new(&setup, settings, options.corpus.clone());

    let exit = run_campaign(&setup, &folder, &run_settings, options.verdict.policy(&setup)?, ResumeState::default())?
        .verdict()
        .exit();
    let copy = |(format, path): &(Format, PathBuf)| {
        write_with(path, false, |out| io::copy(&mut File::open(folder.path.join(format.file_name()))?, out).map(drop))
    };
    exit_despite(exit, extra_report.iter().try_for_each(copy))
}
