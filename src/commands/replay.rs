//! `tlafuzz replay`.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use base::error::{Error, Exit, Result};
use base::stop::Stop;
use base::text::printable;

use super::exit_precedence::exit_despite;
use super::shared_options::{ConfigOptions, SetupOptions, VerdictOptions};
use super::versions::VersionOptions;
use crate::model::Outset;
use crate::oracle::Run;
use crate::report::{
    CaseResult, Exporter, RED, ReplayCounts, Suite, announce, conclude_replay, narrate, say, tell_failures, terminal,
};
use crate::results::{End, Evidence, Reason, StoppedBy, Summary, decide, uncalled_warning};
use crate::run::Setup;
use crate::search::{Replayed, Replayer, Standing};
use crate::secrets::mask;
use crate::store::{Folder, corpus};
use crate::triage::finding_of;

#[derive(Default, clap::Args)]
#[command(after_help = "Examples:
  tlafuzz replay corpus --junit replay.xml --min-states 3000
  tlafuzz replay --verbose night/findings")]
pub struct Options {
    /// Trace files, or folders of them
    #[arg(required = true)]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub config: ConfigOptions,
    #[command(flatten)]
    versions: VersionOptions,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write the model's behaviour in each failing trace as ITF JSON, into this folder
    #[arg(long, value_name = "DIR")]
    itf: Option<PathBuf>,
    /// Write summary.json and the target's log into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Run each trace up to this many times, until it fails [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    repeat: Option<u32>,
    /// Print each request as a curl line, each response, and each change of the model's state
    #[arg(short, long)]
    verbose: bool,
    // A trace holds its own groups and restarts. These are taken so that one set of flags serves `fuzz` too.
    #[arg(long, hide = true)]
    concurrency: Option<u8>,
    #[arg(long, hide = true)]
    restarts: bool,
    #[command(flatten)]
    pub setup: SetupOptions,
    #[command(flatten)]
    verdict: VerdictOptions,
}

pub fn trace_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let list = |path: &PathBuf| match corpus::list(path)? {
        files if files.is_empty() => Err(Error::unusable(format!("there is no trace file in {}", path.display()))),
        files => Ok(files),
    };
    Ok(paths.iter().map(list).collect::<Result<Vec<_>>>()?.concat())
}

pub fn run(options: &Options) -> Result<Exit> {
    replay(options, Stop::on_signals()?).map(|summary| summary.verdict().exit())
}

pub fn replay(options: &Options, stop: Stop) -> Result<Summary> {
    let (config, files, started) =
        (options.versions.load(&options.config)?, trace_files(&options.paths)?, Instant::now());
    let folder = options.out.as_deref().map(Folder::claim_unused).transpose()?;
    let mut shared = options.setup.shared(stop)?;
    shared.log_folder = folder.as_ref().map(|folder| folder.path.join("logs"));
    let (setup, _) = options.versions.open(config, (&options.config, &options.setup), shared)?;
    setup.caveats().iter().for_each(|caveat| terminal::warn(caveat));
    let mut replayer = Replayer::open(&setup, options.verdict.policy(&setup)?)?;
    let named = Vec::from_iter(files.iter().filter_map(|path| Some(corpus::read(path).ok()?.finding?.id)));
    let is_corpus = named.len() < files.len();
    replayer.reproduced.extend(named);
    let (mut suite, mut tally) = (Suite::new("replay"), ReplayCounts::default());
    let mut exporter = options.itf.clone().map(Exporter::new);
    if exporter.is_some() && setup.model().is_none() {
        return Err(Error::input("--itf writes the states of a model, and this replay has none"));
    }
    let replayed = files.iter().take_while(|_| !setup.shared.stop.is_requested()).try_for_each(|path| {
        let start = Instant::now();
        let replayed = match corpus::read(path) {
            Ok(file) => replayer.replay(&file, options.repeat.unwrap_or(1))?,
            Err(damage) => Replayed { standing: Standing::Stale(format!("damaged: {damage}")), run: None },
        };
        if let Some(crash) = replayer.late_crash.take().filter(|crash| crash.fails(options.verdict.fail_on)) {
            say(format!(
                "{RED}fails{RED:#}  the trace before {}: {}",
                printable(&path.display().to_string()),
                printable(&crash.message)
            ));
            suite.add(
                "between traces",
                CaseResult::Failed(crash.kind.to_string(), crash.message, String::new()),
                Duration::ZERO,
            );
        }
        if options.verbose
            && let Some((run, _)) = &replayed.run
        {
            say(printable(&path.display().to_string()));
            narrate(&setup, run);
        }
        let result = announce(path, &replayed.standing, options.verdict.fail_on, &mut tally);
        if let (Some(exporter), CaseResult::Failed(..), Some((run, _))) = (&mut exporter, &result, &replayed.run) {
            export(exporter, &setup, path, run)?;
        }
        suite.add(&path.display().to_string(), result, start.elapsed());
        Ok::<_, Error>(())
    });
    let replayed = replayed.and_then(|()| replayer.check_access(true));
    let hindrances = replayer.hindrances();
    let mut summary = replayer.finish();
    let replayed = setup.shared.unless_unrestored(replayed);
    summary.throttled = hindrances.throttled;
    (summary.elapsed_s, summary.stopped_by) = (started.elapsed().as_secs_f64(), StoppedBy::Finished);
    let end = match &replayed {
        Err(error) => End::Failed(mask(&error.to_string())),
        Ok(()) if setup.shared.stop.is_requested() => End::Interrupted("replay"),
        Ok(()) => End::Completed,
    };
    let verdict = decide(&Evidence {
        needs_success: false,
        has_missed_laws: false,
        stale: tally.stale,
        ..summary.evidence(end, options.verdict.minimums, hindrances)
    });
    summary.accept(&verdict);
    let mut summary = summary.folded();
    tell_failures(&tally, &summary);
    // Nobody expects a few reproducers to call everything.
    if setup.api().is_some() && (is_corpus || options.verdict.minimums.min_endpoints > 0.0) && replayed.is_ok() {
        summary.warnings.extend(uncalled_warning(summary.uncalled()).inspect(|warning| terminal::warn(warning)));
    }
    // Stale traces have cases of their own.
    if let Some(reason) = verdict.reasons.iter().find(|reason| !matches!(reason, Reason::Stale(_))) {
        suite.add("coverage", CaseResult::Broken(reason.to_string()), Duration::ZERO);
    }
    let saved = options.junit.as_deref().map_or(Ok(()), |path| suite.save(path));
    let saved = saved.and(folder.map_or(Ok(()), |folder| folder.save_summary(&summary)));
    exit_despite(summary.verdict().exit(), replayed.and(saved))?;
    conclude_replay(&tally, files.len(), &summary);
    Ok(summary)
}

fn export(exporter: &mut Exporter, setup: &Setup, path: &Path, run: &Run) -> Result<()> {
    let failure = run.failures.iter().find(|failure| failure.is_critical()).or(run.failures.first());
    let (Some(model), Some(failure)) = (setup.model(), failure) else { return Ok(()) };
    let failing =
        run.last_race(failure.at).filter(|race| race.contains(&failure.at)).unwrap_or(failure.at..failure.at + 1);
    let shown = if failure.kind.is_in_design() { failing.end } else { failing.start };
    let events = Vec::from_iter(run.records[..shown].iter().map(|record| record.event.clone()));
    let description = format!("{}: step {}: {}", path.display(), failure.at + 1, finding_of(run, failure).message);
    exporter.export(&mut model.space(), Outset::Initial(&model.internal), &events, path, &description)
}
