//! `tlafuzz corpus minimize`.

use std::path::PathBuf;

use base::error::{Error, Exit, Result};
use base::stop::Stop;
use foldhash::HashSet;

use super::replay::trace_files;
use super::shared_options::{ConfigOptions, SetupOptions};
use crate::findings::Policy;
use crate::report::{say, states_reached, warn};
use crate::search::{Candidate, GuiderKind, Replayer, Standing, cover};
use crate::store::{corpus, write_with};

#[derive(clap::Args)]
pub struct Options {
    /// Folders of traces, or campaigns' folders [default: corpus]
    paths: Vec<PathBuf>,
    /// The same as naming the folder
    #[arg(long, value_name = "DIR")]
    corpus: Option<PathBuf>,
    /// Copy the kept traces here, and delete nothing
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// With `transition`, keep every transition too, and not only every state and outcome
    #[arg(long, value_enum, default_value_t)]
    guider: GuiderKind,
    #[command(flatten)]
    config: ConfigOptions,
    #[command(flatten)]
    setup: SetupOptions,
}

pub fn run(options: &Options) -> Result<Exit> {
    let named: Vec<_> = options.paths.iter().chain(&options.corpus).cloned().collect();
    let files = trace_files(&if named.is_empty() { vec!["corpus".into()] } else { named })?;
    // One file under two names must not be deleted as its own double.
    let mut seen = HashSet::default();
    let files: Vec<_> =
        files.into_iter().filter(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone()))).collect();
    let setup = options.setup.open(options.config.load()?, options.setup.shared(Stop::on_signals()?)?)?;
    let mut replayer = Replayer::open(&setup, Policy::of(&setup.config))?;
    let unchanged = |reason: &str| Error::unusable(format!("{reason}, so nothing was changed"));
    let mut candidates = Vec::new();
    for path in &files {
        if setup.shared.stop.is_requested() {
            return Err(unchanged("interrupted"));
        }
        candidates.push(match corpus::read(path) {
            Ok(file) => {
                let replayed = replayer.replay(&file, 1)?;
                if let Standing::Stale(reason) = &replayed.standing {
                    warn(&format!("{} is stale, and is kept: {reason}", path.display()));
                }
                Candidate::new(&file, replayed, options.guider == GuiderKind::Transition)
            }
            Err(damage) => {
                warn(&format!("{damage}; it is kept"));
                Candidate::UNREADABLE
            }
        });
    }
    let best = candidates.iter().zip(&files).max_by_key(|(candidate, _)| candidate.successes());
    let Some((best, path)) = best.filter(|(best, _)| best.successes() > 0) else {
        return Err(unchanged("no step of any trace succeeded").fix("check the target and the actors' credentials"));
    };
    // A token may have expired, or a quota run out, along the way.
    let file = corpus::read(path)?;
    if 2 * Candidate::new(&file, replayer.replay(&file, 1)?, false).successes() <= best.successes() {
        return Err(unchanged(&format!("the target now refuses steps of {} that it accepted before", path.display())));
    }
    if setup.shared.stop.is_requested() {
        return Err(unchanged("interrupted"));
    }
    let summary = setup.shared.unless_unrestored(Ok(replayer.finish()))?;
    let kept = cover(&candidates);
    for (path, is_kept) in files.iter().zip(&kept) {
        match (&options.out, is_kept) {
            (Some(out), true) => match corpus::read(path) {
                Ok(file) => corpus::save(out, &file).map(drop)?,
                Err(_) => write_with(&out.join(path.file_name().unwrap_or_default()), true, |copy| {
                    std::io::copy(&mut std::fs::File::open(path)?, copy).map(drop)
                })?,
            },
            (None, false) => std::fs::remove_file(path).map_err(Error::writing(path))?,
            _ => {}
        }
    }
    say(format!(
        "Kept {} of {} traces, which reach {}.",
        kept.iter().filter(|kept| **kept).count(),
        files.len(),
        states_reached(&summary)
    ));
    Ok(Exit::Clean)
}
