//! `tlafuzz learn`.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use base::error::{Error, Exit, Result};
use base::stop::Stop;
use base::text::{count, counted, list_of, printable, shell_word};
use base::threads::lock;

use super::exit_precedence::exit_despite;
use super::fuzz::fresh_folder;
use super::learn_surroundings::Origin;
use super::run_campaign::{Supervisor, conclude};
use super::shared_options::{ConfigOptions, duration};
use crate::config::Config;
use crate::drivers::SharedTarget;
use crate::findings::Policy;
use crate::learn::files::{CONFIG, check_free, write_all};
use crate::learn::{Budget, FILES, Learnt, Refinery, Survey, Surveyor, plan};
use crate::report::terminal::{findings_table, say, verdict};
use crate::results::Summary;
use crate::run::{ModelChoice, Setup};
use crate::search::{Campaign, Limits, ResumeState, Settings, StoredTraces};
use crate::store::{Folder, RunSettings};
use crate::trace::{Trace, TraceFile};

/// The survey gets one part in so many of the requests, and of the time.
const SURVEY_PART: u32 = 5;
/// For shrinking what failed after the survey.
const FOLLOW_UP: Duration = Duration::from_secs(10);
const LINE_EVERY: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
#[command(after_help = "Examples:
  tlafuzz learn --out model
  tlafuzz learn -o openapi.yaml -u http://127.0.0.1:8080 -H \"Authorization: Bearer $TOKEN\"")]
pub struct Options {
    #[command(flatten)]
    config: ConfigOptions,
    /// Learn from the service that runs here, and start none
    #[arg(short = 'u', long, value_name = "URL")]
    base_url: Option<String>,
    /// The folder for the spec, its cfg, tlafuzz.toml and rules.md
    #[arg(long, value_name = "DIR", default_value = "model")]
    out: PathBuf,
    /// Replace those files if they exist
    #[arg(long)]
    force: bool,
    /// Stop after this long
    #[arg(long, value_parser = duration, default_value = "9m")]
    time: Duration,
    /// Stop after this many requests, not counting the shrinking of findings
    #[arg(long, value_name = "N", default_value_t = 30_000, value_parser = clap::value_parser!(u64).range(1..))]
    max_requests: u64,
    /// The random seed. It has a fixed default, so two runs differ only where the service does
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

/// The search with no model, which reports whatever goes wrong.
struct Search<'a> {
    setup: &'a Setup,
    folder: Folder,
    run_settings: RunSettings,
    policy: Policy,
}

pub fn run(options: &Options) -> Result<Exit> {
    let (mut config, started, stop) = (options.config.load()?, Instant::now(), Stop::on_signals()?);
    if config.nodes.is_some() {
        return Err(Error::input("`learn` is for an HTTP API, and the config has [nodes]"));
    }
    config.detect.leave_shapes_to_a_model();
    (config.detect.forbids_experiments, config.detect.forbids_odd_values) = (true, true);
    let origin = Origin::of(&config, options.base_url.as_deref(), &options.out)?;
    check_free(&FILES.map(|name| options.out.join(name)), options.force)?;
    let folder = Folder::claim_unused(&fresh_folder())?;
    let logs = folder.path.join("logs");
    let shared = || {
        let mut shared = SharedTarget::new(stop.clone());
        (shared.base_url, shared.log_folder) = (options.base_url.clone(), Some(logs.clone()));
        shared
    };
    let setup = Setup::open(config, &ModelChoice { is_unwanted: true, ..ModelChoice::default() }, shared())?;
    let api = setup.api().ok_or_else(|| Error::input("there is no OpenAPI document to learn from"))?;
    let (requests, time) = (options.max_requests.div_ceil(SURVEY_PART.into()), options.time / SURVEY_PART);
    let limits = Limits { requests: Some(requests), time: Some(time), ..Limits::default() };
    let run_settings = RunSettings::new(
        &setup,
        Settings { seed: options.seed, workers: 1, limits, is_preliminary: true, ..Settings::default() },
        None,
    );
    let policy = Policy::plain(setup.config.waivers.clone());
    let search = Search { setup: &setup, folder, run_settings, policy };
    say(format!("Trying {} with seed {}", counted(api.offered.len() as u64, "operation"), options.seed));

    let survey = Mutex::new(Survey::default());
    let mut campaign =
        Campaign::new(&setup, search.run_settings.settings.clone(), search.policy.clone(), ResumeState::default());
    campaign.strategies.insert(0, Box::new(Surveyor { api, survey: &survey }));
    let surveyed = Supervisor::run(&campaign, &search.folder, &search.run_settings);
    let summary = campaign.summary();
    if surveyed.is_err() || summary.untested.is_some() {
        return Ok(search.report(&campaign, surveyed)?.verdict().exit());
    }

    let survey = std::mem::take(&mut *lock(&survey));
    let has_own_path = setup.shared.address.get().is_some_and(|base| base.path() != "/");
    let plan = plan(api, &survey, has_own_path, origin.pins.clone(), options.max_requests);
    let is_confirmed = |law: &str| {
        summary
            .findings
            .iter()
            .flat_map(|it| it.members.iter().chain([it]))
            .any(|it| it.law.as_deref() == Some(law) && it.waived.is_none())
    };
    let violations = BTreeSet::from_iter(survey.violations.iter().copied().filter(|(law, _)| is_confirmed(law)));
    let open = |path: &Path, text: String, choice: &ModelChoice| {
        let mut config = Config::parse(path, text)?;
        options.config.add_actors(&mut config)?;
        Setup::open(config, choice, shared())
    };
    let last_line = Cell::new(Instant::now());
    let tell = |doing: &str, requests: u64| {
        if last_line.get().elapsed() >= LINE_EVERY.max(started.elapsed() / 6) {
            last_line.set(Instant::now());
            let seconds = humantime::format_duration(Duration::from_secs(started.elapsed().as_secs()));
            say(format!("{seconds}  {} requests  {doing}", count(requests)));
        }
    };
    let budget = Budget {
        requests: options.max_requests,
        time: options.time,
        started,
        spent: summary.requests,
        stop: stop.clone(),
    };
    let mut refinery = Refinery {
        plan: &plan,
        surroundings: origin.from_anywhere.clone(),
        open: &open,
        tell: &tell,
        budget,
        seed: options.seed,
    };
    let learnt = if plan.actions.is_empty() { Err(nothing_learnt()) } else { refinery.run(violations) };
    let mut learnt = match learnt {
        Ok(learnt) => learnt,
        Err(error) => return exit_despite(search.report(&campaign, Ok(()))?.verdict().exit(), Err(error)),
    };

    let texts = learnt.texts(&plan, &api.document, &origin.from_the_folder);
    let files = Vec::from_iter(FILES.iter().zip(&texts).map(|(name, text)| (options.out.join(name), text.as_str())));
    let written = match (learnt.has_state(), &learnt.untested) {
        _ if stop.is_requested() => Err(Error::unusable("it was interrupted, so no model is written")),
        (false, _) => Err(nothing_learnt()),
        (true, Some(reason)) => {
            Err(Error::unusable(format!("no model is written, since too little was tested: {reason}")))
        }
        (true, None) => write_all(&options.out, &files, options.force),
    };
    let summary = search.follow_up(&campaign, std::mem::take(&mut learnt.failures).traces())?;
    if written.is_ok() {
        let left_out = learnt.left_out(&api.document);
        say_what_was_learnt(&learnt, &left_out, (refinery.budget.spent, started.elapsed()));
        if learnt.passed.is_some() {
            say_what_is_next(options, &origin, &summary);
        } else {
            let rules = printable(&shell_word(&options.out.join(FILES[0])));
            say(format!("\nThe draft is in {rules}. Learn again with --force, and a larger --max-requests or --time."));
        }
    }
    exit_despite(summary.verdict().exit(), written)
}

fn nothing_learnt() -> Error {
    Error::unusable("no write was seen to change anything that can be read, so there is no model to write")
        .fix("see which operations never succeeded with `tlafuzz explore`, or raise --max-requests")
}

impl Search<'_> {
    fn report(&self, campaign: &Campaign, result: Result<()>) -> Result<Summary> {
        let words = |summary: &Summary| match summary.findings.is_empty() && summary.untested.is_none() {
            true => String::new(),
            false => {
                let page = printable(&self.folder.path.join("report.html").to_string_lossy());
                format!("{}{}\nSee {page}", findings_table(summary), verdict(summary))
            }
        };
        conclude(campaign, result, (&self.folder, &self.run_settings), words)
    }

    /// Runs the traces that failed later on as part of the same campaign, which shrinks and reports them.
    fn follow_up(&self, campaign: &Campaign, traces: Vec<Trace>) -> Result<Summary> {
        if traces.is_empty() || self.setup.shared.stop.is_requested() {
            return self.report(campaign, Ok(()));
        }
        let results = std::mem::take(&mut campaign.progress().results);
        let limits = Limits {
            iterations: Some(results.summary.traces + traces.len() as u64),
            time: Some(Duration::from_secs_f64(results.summary.elapsed_s) + FOLLOW_UP),
            ..Limits::default()
        };
        let corpus = StoredTraces::new(
            traces.into_iter().map(|trace| Ok((PathBuf::new(), TraceFile::new(trace, Vec::new(), None)))),
        );
        let settings = Settings { limits, ..self.run_settings.settings.clone() };
        let again = Campaign::new(
            self.setup,
            settings,
            self.policy.clone(),
            ResumeState { results, corpus, ..ResumeState::default() },
        );
        self.report(&again, Supervisor::run(&again, &self.folder, &self.run_settings))
    }
}

fn say_what_was_learnt(learnt: &Learnt, left_out: &[(String, String)], (requests, time): (u64, Duration)) {
    let (actions, requests) = (counted(learnt.actions() as u64, "action"), counted(requests, "request"));
    say(format!("\nLearnt {actions} from {requests} in {:.0} s.", time.as_secs_f64()));
    learnt.standing(left_out).iter().for_each(|line| say(printable(&format!("- {line}"))));
    if !left_out.is_empty() {
        let lines = Vec::from_iter(left_out.iter().map(|(line, _)| line.as_str()));
        say(printable(&format!("- Untested, for the reasons in rules.md: {}.", list_of(&lines))));
    }
}

fn say_what_is_next(options: &Options, origin: &Origin, summary: &Summary) {
    let path = |name: &str| printable(&shell_word(&options.out.join(name)));
    say(format!(
        "\nNext:\n  1. Read {}. It says what the service does: a rule that surprises you is a bug.",
        path(FILES[0])
    ));
    say(format!("  2. Where a rule is wrong, fix the service, or write the right one in {}.", path(FILES[1])));
    say("  3. Test the service against the model, and keep the traces:");
    if !origin.variables.is_empty() {
        say(format!("       export {}=…", origin.variables.join("=… ")));
    }
    say(format!("       tlafuzz fuzz -c {} --time 1m --corpus corpus", path(CONFIG)));
    say(format!("  4. In CI:\n       tlafuzz replay -c {} corpus", path(CONFIG)));
    if summary.failing().next().is_some() {
        say("  Those runs may report the findings above too. Once they are fixed, learn again.");
    }
}
