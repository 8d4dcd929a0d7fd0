//! What a campaign takes over from its folder and from `--corpus`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use base::error::{Error, Result};
use base::stop::Stop;
use base::text::counted;

use crate::report::{say, warn};
use crate::results::{StoppedBy, Summary};
use crate::search::{Limits, ResumeState, Settings, StoredTraces};
use crate::store::{Folder, RunSettings, corpus};
use crate::trace::hash_of;

fn traces_in(folder: &Path) -> Result<Vec<PathBuf>> {
    if folder.exists() { corpus::list(folder) } else { Ok(Vec::new()) }
}

/// `earlier` are the settings of the campaign that is being resumed.
pub fn inherit(
    folder: &Folder,
    run_settings: &RunSettings,
    earlier: Option<&RunSettings>,
    has_model: bool,
) -> Result<ResumeState> {
    let mut files = run_settings.corpus.as_deref().map_or(Ok(Vec::new()), traces_in)?;
    // By name, since shards that start at different times see different lists.
    files.retain(|path| run_settings.settings.shard.owns(hash_of(path.file_name())));
    let mut resumed = ResumeState::default();
    if let Some(earlier) = earlier {
        let mut summary = folder.summary()?;
        // Their traces run first, and bring back those that are real.
        let unconfirmed = summary.findings.extract_if(.., |finding| finding.unconfirmed);
        let unconfirmed = Vec::from_iter(unconfirmed.filter_map(|finding| Some(folder.path.join(finding.reproducer?))));
        say(format!(
            "Resuming after {}, with {}",
            counted(summary.requests, "request"),
            counted(summary.findings.len() as u64, "finding")
        ));
        let is_unfinished = summary.stored_traces_left > 0;
        let kept = match run_settings.changes_from(earlier) {
            Some(changes) => Err(format!("{changes} changed since this campaign last ran")),
            None if summary.has_model() != has_model => Err("this campaign last ran with other states".to_owned()),
            None => folder.results(&summary).map_err(|damage| damage.to_string()),
        };
        match kept {
            Ok(kept) => (resumed.results, resumed.planned) = kept,
            Err(reason) => {
                warn(&format!("{reason}, so coverage is rebuilt from its corpus"));
                resumed.results.summary = Summary { model: Default::default(), ..summary };
            }
        }
        if is_unfinished || resumed.results.graph.nodes.is_empty() {
            files.extend(traces_in(&folder.path)?);
        } else if run_settings.corpus == earlier.corpus {
            files.clear();
        }
        files.splice(..0, unconfirmed);
    }

    resumed.corpus = StoredTraces::new(files.into_iter().map(|path| corpus::read(&path).map(|file| (path, file))));
    Ok(resumed)
}

/// A limit counts from the campaign's start. One that has been passed already asks for that much more,
/// unless the same command is run again to finish a campaign that was cut short.
pub fn extended(limits: Limits, earlier: &Limits, so_far: &Summary) -> Limits {
    let ends = |limits: &Limits| (limits.time, limits.iterations, limits.requests, limits.findings);
    if was_cut_short(so_far) && ends(&limits) == ends(earlier) {
        return limits;
    }
    let beyond = |used: u64| move |limit: u64| if limit <= used { used + limit } else { limit };
    let elapsed = Duration::try_from_secs_f64(so_far.elapsed_s).unwrap_or_default();
    Limits {
        time: limits.time.map(|limit| if limit <= elapsed { elapsed + limit } else { limit }),
        iterations: limits.iterations.map(beyond(so_far.traces)),
        requests: limits.requests.map(beyond(so_far.requests)),
        findings: limits.findings.map(|limit| beyond(so_far.failing().count() as u64)(limit as u64) as usize),
        ..limits
    }
}

fn was_cut_short(so_far: &Summary) -> bool {
    matches!(so_far.stopped_by, StoppedBy::Running | StoppedBy::Signal | StoppedBy::Error)
}

/// Whether this is a shard's command again, with nothing left to do.
pub fn is_finished_shard(now: &Settings, earlier: &Settings, so_far: &Summary) -> bool {
    let is_same = (now.shard, now.seed, &now.limits) == (earlier.shard, earlier.seed, &earlier.limits);
    is_same && now.shard.count > 0 && !was_cut_short(so_far)
}

/// Takes a folder once the campaign that runs in it has ended.
pub fn claim_in_turn(path: &Path, stop: &Stop) -> Result<Folder> {
    let mut notice = Some(format!("Waiting for the campaign that is running in {}", path.display()));
    while !stop.is_requested() {
        if let Some(folder) = Folder::claim_if_free(path)? {
            return Ok(folder);
        }
        notice.take().into_iter().for_each(say);
        std::thread::sleep(Duration::from_millis(200));
    }
    Err(Error::unusable(format!("stopped while another campaign was running in {}", path.display())))
}
