//! `tlafuzz replay`.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::shared_options::{ConfigFlags, SetupFlags, VerdictFlags};
use super::supervise::verdict;
use crate::error::{Error, Exit, Result};
use crate::findings::Case;
use crate::model::Outset;
use crate::report::{CaseResult, DIM, Exporter, GREEN, RED, Suite, YELLOW, say, terminal};
use crate::results::{StoppedBy, Summary};
use crate::run::{Run, Setup};
use crate::search::{Replayed, Replayer, Standing};
use crate::secrets::mask;
use crate::stop::Stop;
use crate::store::{Folder, corpus};
use crate::target::Transcript;
use crate::text::{counted, printable};
use crate::trace::{Kind, Severity};
use crate::triage::{account_step, finding_of};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  tlafuzz replay corpus --junit replay.xml --min-states 3000
  tlafuzz replay --verbose night/findings")]
pub struct Args {
    /// Trace files, or folders of them
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    config: ConfigFlags,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write the model's behaviour in each failing trace as ITF JSON, into this folder
    #[arg(long, value_name = "DIR")]
    itf: Option<PathBuf>,
    /// Write summary.json and the target's log into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Run each trace up to this many times, until it fails
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    repeat: u32,
    /// Print each request as a curl line, each response, and each change of the model's state
    #[arg(short, long)]
    verbose: bool,
    // A trace holds its own groups and restarts. These are taken so that one set of flags serves `fuzz` too.
    #[arg(long, hide = true)]
    concurrency: Option<u8>,
    #[arg(long, hide = true)]
    restarts: bool,
    #[command(flatten)]
    setup: SetupFlags,
    #[command(flatten)]
    verdict: VerdictFlags,
}

#[derive(Default)]
struct Tally {
    passed: u64,
    failed: u64,
    excused: u64,
    stale: u64,
}

pub fn trace_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let list = |path: &PathBuf| match corpus::list(path)? {
        files if files.is_empty() => Err(Error::unusable(format!("there is no trace file in {}", path.display()))),
        files => Ok(files),
    };
    Ok(paths.iter().map(list).collect::<Result<Vec<_>>>()?.concat())
}

pub fn run(args: &Args) -> Result<Exit> {
    replay(args, Stop::on_signals()?).map(|summary| summary.exit())
}

pub fn replay(args: &Args, stop: Stop) -> Result<Summary> {
    let (config, files, started) = (args.config.load()?, trace_files(&args.paths)?, Instant::now());
    let folder = args.out.as_deref().map(Folder::claim_unused).transpose()?;
    let mut shared = args.setup.shared(stop);
    shared.log_folder = folder.as_ref().map(|folder| folder.path.join("logs"));
    let setup = args.setup.open(config, shared)?;
    setup.caveats().iter().for_each(|caveat| terminal::warn(caveat));
    let mut replayer = Replayer::open(&setup, args.verdict.policy(&setup)?)?;
    let (mut suite, mut tally) = (Suite::new("replay"), Tally::default());
    let mut exporter = args.itf.clone().map(Exporter::new);
    if exporter.is_some() && setup.model().is_none() {
        return Err(Error::input("--itf writes the states of a model, and this replay has none"));
    }
    let replayed = files.iter().take_while(|_| !setup.shared.stop.is_requested()).try_for_each(|path| {
        let start = Instant::now();
        let replayed = match corpus::read(path) {
            Ok(file) => replayer.replay(&file, args.repeat)?,
            Err(damage) => Replayed { standing: Standing::Stale(format!("damaged: {damage}")), run: None },
        };
        if let Some(crash) = replayer.late_crash.take().filter(|crash| crash.fails(args.verdict.fail_on)) {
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
        replayed.run.iter().filter(|_| args.verbose).for_each(|(run, _)| narrate(&setup, run));
        let result = announce(path, &replayed.standing, args.verdict.fail_on, &mut tally);
        if let (Some(exporter), CaseResult::Failed(..), Some((run, _))) = (&mut exporter, &result, &replayed.run) {
            export(exporter, &setup, path, run)?;
        }
        suite.add(&path.display().to_string(), result, start.elapsed());
        Ok::<_, Error>(())
    });
    let mut summary = replayer.results.summary;
    (summary.elapsed_s, summary.stopped_by) = (started.elapsed().as_secs_f64(), StoppedBy::Finished);
    let shortfall = match &replayed {
        Err(error) => Some(mask(&error.to_string())),
        Ok(()) if setup.shared.stop.is_requested() => Some("the replay was interrupted".to_owned()),
        Ok(()) => summary.shortfall(args.verdict.min_states),
    };
    shortfall.iter().for_each(|reason| suite.add("coverage", CaseResult::Broken(reason.clone()), Duration::ZERO));
    summary.untested = (tally.stale > 0).then(|| counted(tally.stale, "stale trace")).or(shortfall);
    let saved = args.junit.as_deref().map_or(Ok(()), |path| suite.save(path));
    let saved = saved.and(folder.map_or(Ok(()), |folder| folder.save_summary(&summary)));
    verdict(summary.exit(), replayed.and(saved))?;
    let Tally { passed, failed, excused, stale } = tally;
    let reach = format!("{} reached {}", counted(summary.requests, "request"), terminal::states_reached(&summary));
    say(format!(
        "\n{}: {passed} passed, {failed} failed, {excused} excused, {stale} stale. {reach}.",
        counted(files.len() as u64, "trace")
    ));
    say(terminal::verdict(&summary).trim_start());
    Ok(summary)
}

fn announce(path: &Path, standing: &Standing, fail_on: Severity, tally: &mut Tally) -> CaseResult {
    let name = printable(&path.display().to_string());
    match standing {
        Standing::Passes => {
            tally.passed += 1;
            say(format!("{GREEN}passes{GREEN:#} {name}"));
            CaseResult::Passed
        }
        Standing::Stale(reason) => {
            tally.stale += 1;
            say(format!("{YELLOW}stale{YELLOW:#}  {name}: {}", printable(reason)));
            CaseResult::Broken(reason.clone())
        }
        Standing::Inconclusive(reason) => {
            tally.excused += 1;
            say(format!("{YELLOW}unsure{YELLOW:#} {name}: {}", printable(reason)));
            CaseResult::Excused(reason.clone())
        }
        Standing::Fails(cases) => match cases.iter().find(|case| case.finding.fails(fail_on)) {
            Some(case) => {
                tally.failed += 1;
                let story = terminal::account(&case.finding, &case.account, None);
                say(format!("{RED}fails{RED:#}  {name}\n{story}"));
                CaseResult::Failed(case.finding.kind.to_string(), case.finding.message.clone(), story)
            }
            None => {
                tally.excused += 1;
                let excuse = |case: &Case| {
                    [vec![case.finding.message.clone()], terminal::standing(&case.finding)].concat().join("; ")
                };
                let reason = cases.first().map(excuse).unwrap_or_default();
                say(format!("{YELLOW}known{YELLOW:#}  {name}: {}", printable(&reason)));
                CaseResult::Excused(reason)
            }
        },
    }
}

fn export(exporter: &mut Exporter, setup: &Setup, path: &Path, run: &Run) -> Result<()> {
    let fault = run.faults.iter().find(|fault| fault.is_critical()).or(run.faults.first());
    let (Some(model), Some(fault)) = (setup.model(), fault) else { return Ok(()) };
    let failing = run.last_race(fault.at).filter(|race| race.contains(&fault.at)).unwrap_or(fault.at..fault.at + 1);
    let shown = if fault.kind == Kind::InvariantViolation { failing.end } else { failing.start };
    let events = Vec::from_iter(run.records[..shown].iter().map(|record| record.attempt.event.clone()));
    let description = format!("{}: step {}: {}", path.display(), fault.at + 1, finding_of(run, fault).message);
    exporter.export(&mut model.space(), Outset::Initial(&model.internal), &events, path, &description)
}

fn narrate(setup: &Setup, run: &Run) {
    let show = |exchange: &Transcript| {
        say(format!(
            "    {}\n    {DIM}{}{DIM:#}",
            printable(&exchange.curl()),
            printable(&terminal::response_line(exchange))
        ));
    };
    run.prelude.iter().for_each(|exchange| show(&exchange.transcript()));
    for step in (0..run.records.len()).map(|index| account_step(setup, run, index)) {
        say(format!("  {}: {}", printable(&step.step), step.outcome));
        step.exchanges.iter().for_each(show);
        step.changes.iter().for_each(|change| say(format!("    {}", printable(change))));
    }
}
