//! `tlafuzz check`.

use std::fs::File;
use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::time::Instant;

use base::error::{Error, Exit, Result};
use base::stop::Stop;

use super::spec_options::SpecOptions;
use crate::model::parse_url;
use crate::report::{CheckReport, Exporter, coverage, headline, last_line, say, warn};
use crate::results::{End, Evidence, LogEvidence, decide};
use crate::run::{Judged, LogCheck, LogEnding};
use crate::store::read_recording;

const STANDARD_INPUT: &str = "-";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  tlafuzz check --spec Jobs.tla monday.jsonl tuesday.jsonl --junit check.xml
  zcat events.jsonl.gz | tlafuzz check --spec Jobs.tla --itf counterexamples")]
pub struct Options {
    /// Files of events, as JSON Lines or a JSON array. `-` is standard input
    #[arg(value_name = "FILE", default_value = STANDARD_INPUT)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    model: SpecOptions,
    /// Use the model of a `tlafuzz serve` that already runs
    #[arg(long, value_name = "URL", conflicts_with_all = ["spec", "cfg", "config", "engine", "library"])]
    tlc_url: Option<String>,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write the model's behaviour in each failing trace as ITF JSON, into this folder
    #[arg(long, value_name = "DIR")]
    itf: Option<PathBuf>,
    /// The memory for remembered model steps, in MiB
    #[arg(long, value_name = "N", default_value_t = 40)]
    cache_mb: usize,
}

struct Checking {
    check: LogCheck,
    report: CheckReport,
    exporter: Option<Exporter>,
    stop: Stop,
    /// The first file that held no trace.
    empty: Option<String>,
}

pub fn run(options: &Options) -> Result<Exit> {
    if options.files == [Path::new(STANDARD_INPUT)] && std::io::stdin().is_terminal() {
        return Err(Error::input("there are no events to check").fix("name a file, or pipe events in"));
    }
    let server = options.tlc_url.as_deref().map(parse_url).transpose()?;
    let stop = Stop::on_signals()?;
    let (space, internal) = options.model.open(server, options.cache_mb, &stop)?;
    let started = Instant::now();
    let mut checking = Checking {
        check: LogCheck::new(space, internal.clone(), options.itf.is_some())?,
        report: CheckReport::new(),
        exporter: options.itf.clone().map(Exporter::new),
        stop,
        empty: None,
    };
    let read = options.files.iter().try_for_each(|path| {
        checking.check.set_internal(internal.clone())?;
        checking.read(path)
    });
    let Checking { mut check, report, stop, empty, .. } = checking;
    check.abandon();
    let totals = &check.totals;
    let (end, error) = match read {
        Err(_) if stop.is_requested() => (End::Interrupted("check"), None),
        Err(error) => (End::Failed(error.to_string()), Some(error)),
        Ok(()) => (End::Completed, None),
    };
    let verdict = decide(&Evidence {
        failing: totals.failed,
        end,
        traces: totals.traces(),
        inconclusive: totals.inconclusive,
        log: Some(LogEvidence {
            judged: totals.judged,
            skipped: totals.skipped,
            empty_file: empty,
            is_all_dropped: check.space.mapping.is_some() && !totals.has_moved,
        }),
        ..Evidence::default()
    });
    totals
        .doubted
        .iter()
        .for_each(|what| warn(&format!("{what} is false in some of the states that explain the events")));
    if !totals.actions.is_empty() {
        say(coverage(&check.space, &internal, totals, started.elapsed()));
    }
    // Failing traces have cases of their own, and are why the events after them were skipped.
    let objection = if totals.failed == 0 || error.is_some() { verdict.untested() } else { None };
    let saved = options.junit.as_deref().map_or(Ok(()), |path| report.save_junit(path, objection.as_deref()));
    match error.or(saved.err()) {
        Some(error) if totals.failed == 0 || error.exit() == Exit::BadInput => return Err(error),
        Some(error) => warn(&error.to_string()),
        None => {}
    }
    say(last_line(&verdict));
    Ok(verdict.exit())
}

impl Checking {
    fn read(&mut self, path: &Path) -> Result<()> {
        let (name, input): (_, Box<dyn Read + Send>) = if path == Path::new(STANDARD_INPUT) {
            ("stdin".to_owned(), Box::new(std::io::stdin()))
        } else {
            let unreadable = |cause| Error::input(format!("cannot read {}: {cause}", path.display()));
            (path.display().to_string(), Box::new(File::open(path).map_err(unreadable)?))
        };
        let traces_before = self.check.totals.traces();
        let mapping = self.check.space.mapping.clone();
        read_recording(&name, input, &self.stop, mapping.as_ref(), &mut |recorded| {
            if self.stop.is_requested() {
                return Err(Error::unusable("interrupted"));
            }
            let mut conclude = |check: &mut LogCheck, trace: Option<Judged>| {
                let Some(trace) = trace else { return Ok(()) };
                self.report.add(&check.space, &name, &trace);
                let (Some(exporter), LogEnding::Failed(failure)) = (&mut self.exporter, &trace.ending) else {
                    return Ok(());
                };
                let (space, history) = (&mut check.space, &failure.history);
                exporter.export(space, history.outset(), &history.events(), Path::new(&name), &headline(&name, failure))
            };
            let ended = self.check.end_group_before(&recorded.event)?;
            conclude(&mut self.check, ended)?;
            let ended = self.check.take(recorded)?;
            conclude(&mut self.check, ended)
        })?;
        if self.check.totals.traces() == traces_before {
            self.empty.get_or_insert(name);
        }
        Ok(())
    }
}
