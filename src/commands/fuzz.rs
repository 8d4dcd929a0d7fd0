//! `tlafuzz fuzz`.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use base::error::{Error, Exit, Result};
use base::stop::Stop;

use super::resume;
use super::run_campaign::run_campaign;
use super::shared_options::{ConfigOptions, SetupOptions, VerdictOptions, duration};
use crate::config::Config;
use crate::drivers::SharedTarget;
use crate::findings::Finding;
use crate::report::{say, terminal};
use crate::results::Summary;
use crate::run::{NO_ENGINE, Setup};
use crate::search::{Guider, GuiderKind, Limits, MOST_WORKERS, Mutator, ResumeState, Settings, Shard, StrategyKind};
use crate::store::{Folder, RunSettings};
use crate::trace::MOST_TOGETHER;
use crate::trace::cluster::FaultKind;

#[derive(Default, clap::Args)]
#[command(after_help = "Examples:
  tlafuzz fuzz --time 2m
  tlafuzz fuzz --time 8h --workers 4 --corpus corpus --out night
  tlafuzz fuzz --time 8h --out night --resume")]
pub struct Options {
    #[command(flatten)]
    pub config: ConfigOptions,
    #[command(flatten)]
    pub campaign: CampaignOptions,
}

#[derive(Default, clap::Args)]
pub struct CampaignOptions {
    /// The campaign's folder [default: a new one under tlafuzz-out/]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Continue the campaign in the folder, if there is one
    #[arg(long)]
    resume: bool,
    /// Start from the traces in this folder, and add to them
    #[arg(long, value_name = "DIR")]
    corpus: Option<PathBuf>,
    /// The random seed [default: a random one, which is printed]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    #[command(flatten)]
    pub limits: LimitOptions,
    #[command(flatten)]
    pub search: SearchOptions,
    #[command(flatten)]
    pub setup: SetupOptions,
    #[command(flatten)]
    verdict: VerdictOptions,
}

#[derive(Default, clap::Args)]
#[command(next_help_heading = "When to stop (with none of these, on Ctrl-C)")]
pub struct LimitOptions {
    /// After this long, such as 90s or 8h
    #[arg(long, value_parser = duration)]
    pub time: Option<Duration>,
    /// After this long with no new state, transition or finding
    #[arg(long, value_name = "TIME", value_parser = duration)]
    stall: Option<Duration>,
    /// After this many traces
    #[arg(long, value_name = "N")]
    iterations: Option<u64>,
    /// After this many requests, not counting shrinking
    #[arg(long, value_name = "N")]
    pub max_requests: Option<u64>,
    /// After this many failing findings
    #[arg(long, value_name = "N")]
    max_findings: Option<NonZeroUsize>,
}

impl LimitOptions {
    fn given(&self) -> Limits {
        let Self { time, stall, iterations, max_requests, max_findings } = *self;
        let findings = max_findings.map(NonZeroUsize::get);
        Limits { time, stall, iterations, requests: max_requests, findings, after_mismatch: None }
    }

    pub fn has_budget(&self) -> bool {
        self.given().has_budget()
    }
}

#[derive(Default, clap::Args)]
#[command(next_help_heading = "Search")]
pub struct SearchOptions {
    /// How traces are chosen [default: planned]
    #[arg(long, value_enum)]
    strategy: Option<StrategyKind>,
    /// The coverage that decides which traces are mutated [default: state]
    #[arg(long, value_enum)]
    guider: Option<GuiderKind>,
    /// Traces run in parallel [default: 1, and up to 16 on a slow service with no reset or a namespace]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    workers: Option<u16>,
    /// Take this part of the search, counting from 0
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    pub disturbances: DisturbanceOptions,
    /// Inject faults into a cluster: all kinds, or those listed
    #[arg(long, value_name = "KINDS", value_delimiter = ',', num_args = 0..=1, default_missing_value = "partition,pause,kill")]
    faults: Vec<FaultKind>,
    /// The steps of a trace, not counting the planner's probes [default: 40, 160 where a reset starts a program, 200 for nodes]
    #[arg(long, value_name = "N")]
    max_steps: Option<NonZeroUsize>,
    /// The random traces that the mutation loop starts from [default: 20]
    #[arg(long, value_name = "N")]
    seed_traces: Option<usize>,
    /// The mutants queued for each new state or transition that the guider counts [default: 3]
    #[arg(long, value_name = "N")]
    mutations_per_trace: Option<usize>,
    /// The traces after which new seed traces are run [default: 200]
    #[arg(long, value_name = "N")]
    reseed_every: Option<NonZeroU64>,
}

/// What a campaign gets from its caller, besides flags.
#[derive(Default)]
pub struct Caller {
    pub stop: Stop,
    /// What the target's templates and commands see besides the process's variables.
    pub env: Vec<(String, String)>,
    pub guider: Option<Box<dyn Guider>>,
    pub mutators: Vec<Box<dyn Mutator>>,
}

pub fn run(options: &Options) -> Result<Exit> {
    fuzz(options, Caller { stop: Stop::on_signals()?, ..Caller::default() }).map(|summary| summary.verdict().exit())
}

pub fn fuzz(options: &Options, caller: Caller) -> Result<Summary> {
    let config = options.config.load()?;
    options.campaign.run(config, options.campaign.folder(&caller.stop)?, caller)
}

const DEFAULT_PARENT: &str = "tlafuzz-out";

#[derive(clap::Args, Default)]
pub struct DisturbanceOptions {
    /// Send up to this many requests at once, to look for races [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=MOST_TOGETHER as i64))]
    pub concurrency: Option<u8>,
    /// Kill the started target now and then, and check that it has kept what it acknowledged
    #[arg(long)]
    pub restarts: bool,
}

pub fn fresh_folder() -> PathBuf {
    let stamp = humantime::format_rfc3339_micros(SystemTime::now()).to_string().replace([':', '.', 'T'], "-");
    Path::new(DEFAULT_PARENT).join(stamp.trim_end_matches('Z'))
}

impl CampaignOptions {
    pub fn folder(&self, stop: &Stop) -> Result<Folder> {
        let fresh = fresh_folder();
        if !self.resume {
            return Folder::claim_unused(self.out.as_ref().unwrap_or(&fresh));
        }
        let latest = || {
            std::fs::read_dir(DEFAULT_PARENT)
                .ok()?
                .flatten()
                .map(|entry| entry.path())
                .filter(|path| Folder::view(path).is_ok_and(|folder| folder.holds_campaign()))
                .max()
        };
        let path = self.out.clone().or_else(latest).unwrap_or(fresh);
        // A scheduler may start a shard while an earlier try still runs.
        if self.search.shard.is_some() { resume::claim_in_turn(&path, stop) } else { Folder::claim(&path) }
    }

    pub fn run(&self, config: Config, folder: Folder, caller: Caller) -> Result<Summary> {
        self.run_on(config, folder, caller, |config, shared| Ok((self.setup.open(config, shared)?, Vec::new())))
    }

    /// `open` gives the setup, and the findings that need no request.
    pub fn run_on(
        &self,
        mut config: Config,
        folder: Folder,
        caller: Caller,
        open: impl FnOnce(Config, SharedTarget) -> Result<(Setup, Vec<Finding>)>,
    ) -> Result<Summary> {
        let Caller { stop, env, guider, mutators } = caller;
        let earlier =
            folder.holds_campaign().then(|| Ok::<_, Error>((folder.run_settings()?, folder.summary()?))).transpose()?;
        let mut settings = self.settings(earlier.as_ref().map(|(run_settings, _)| run_settings));
        if let Some((before, so_far)) = &earlier {
            // A scheduler may run a shard's command twice.
            if resume::is_finished_shard(&settings, &before.settings, so_far) {
                let summary = so_far.clone().folded();
                say(format!("The shard in {} has finished already.", folder.path.display()));
                say(terminal::findings_table(&summary) + &terminal::verdict(&summary));
                return Ok(summary);
            }
            if !self.limits.given().is_open_ended() {
                settings.limits = resume::extended(settings.limits, &before.settings.limits, so_far);
            }
        }
        if let Some((run_settings, _)) =
            earlier.as_ref().filter(|(run_settings, _)| run_settings.was_made_from(&config))
        {
            config.search = run_settings.fuzz.clone();
        }
        earlier.iter().for_each(|(run_settings, _)| config.narrow_as(&run_settings.filters));
        let (flags, search) = (&self.search, &mut config.search);
        search.max_steps = flags.max_steps.or(search.max_steps);
        search.seed_traces = flags.seed_traces.unwrap_or(search.seed_traces);
        search.mutations_per_trace = flags.mutations_per_trace.unwrap_or(search.mutations_per_trace);
        search.reseed_every = flags.reseed_every.unwrap_or(search.reseed_every);
        let mut shared = self.setup.shared(stop)?;
        (shared.extra_env, shared.log_folder) = (env, Some(folder.path.join("logs")));
        let (setup, evident) = open(config, shared)?;
        if !setup.target.shares_one_service() {
            settings.most_workers = 0;
        }
        let corpus = self.corpus.clone().or_else(|| earlier.as_ref()?.0.corpus.clone());
        let run_settings = RunSettings::new(&setup, settings, corpus);
        run_settings.settings.check(&setup)?;
        let ending = if run_settings.settings.limits.is_open_ended() { ", until Ctrl-C" } else { "" };
        let (seed, engine) = (run_settings.settings.seed, setup.engine_name());
        let guide = if engine == NO_ENGINE { "no model".to_owned() } else { format!("the {engine} engine") };
        let work = if setup.is_comparing() { "Comparing" } else { "Fuzzing" };
        say(format!("{work} with seed {seed} and {guide}, into {}{ending}", folder.path.display()));
        let mut resumed = resume::inherit(
            &folder,
            &run_settings,
            earlier.as_ref().map(|(run_settings, _)| run_settings),
            engine != NO_ENGINE,
        )?;
        let policy = self.verdict.policy(&setup)?;
        for mut finding in evident {
            policy.mark(&mut finding);
            resumed.results.put(finding);
        }
        run_campaign(&setup, &folder, &run_settings, policy, ResumeState { guider, mutators, ..resumed })
    }

    /// A resumed campaign keeps the settings that no flag changes.
    fn settings(&self, earlier: Option<&RunSettings>) -> Settings {
        // A seed small enough to type, and for any JSON reader to hold.
        let fresh = || Settings {
            seed: rand::random::<u32>().into(),
            workers: 1,
            most_workers: MOST_WORKERS,
            ..Settings::default()
        };
        let kept = earlier.map_or_else(fresh, |run_settings| run_settings.settings.clone());
        let given = self.limits.given();
        Settings {
            is_preliminary: false,
            shrinks_once: false,
            seed: self.seed.unwrap_or(kept.seed),
            strategy: self.search.strategy.unwrap_or(kept.strategy),
            guider: self.search.guider.unwrap_or(kept.guider),
            workers: self.search.workers.map_or(kept.workers, usize::from),
            most_workers: if self.search.workers.is_some() { 0 } else { kept.most_workers },
            shard: self.search.shard.unwrap_or(kept.shard),
            concurrency: self.search.disturbances.concurrency.map_or(kept.concurrency, usize::from),
            restarts: self.search.disturbances.restarts || kept.restarts,
            faults: if self.search.faults.is_empty() { kept.faults } else { self.search.faults.clone() },
            minimums: self.verdict.minimums.or(kept.minimums),
            limits: if given.is_open_ended() && earlier.is_some() { kept.limits } else { given },
        }
    }
}
