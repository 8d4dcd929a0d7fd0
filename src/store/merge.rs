//! Joins campaigns into one.

use std::path::Path;

use base::error::{Error, Result};
use indexmap::IndexMap;

use super::campaign_folder::Folder;
use super::corpus;
use super::graph_journal::Journal;
use super::run_settings::RunSettings;
use crate::drivers::Hindrances;
use crate::findings::{Case, Finding, unused_waiver_warning};
use crate::results::shard_set::{self, Part};
use crate::results::{End, Minimums, Results, Summary, never_succeeded};
use crate::trace::TraceFile;

/// One of the campaigns to merge.
pub struct Stored {
    pub folder: Folder,
    pub summary: Summary,
    pub run_settings: Result<RunSettings>,
}

impl Stored {
    pub fn open(path: &Path) -> Result<Self> {
        let folder = Folder::view(path)?;
        Ok(Self { summary: folder.summary()?, run_settings: folder.run_settings(), folder })
    }

    fn part(&self) -> Part {
        let (settings, summary) = (self.run_settings.as_ref().ok().map(|it| &it.settings), &self.summary);
        Part {
            folder: self.folder.path.display().to_string(),
            shard: settings.map(|it| (it.shard.index, it.shard.count)).filter(|(_, count)| *count > 0),
            seed: summary.seed,
            work: (summary.requests, summary.elapsed_s),
            is_open_ended: settings.is_some_and(|it| !it.limits.has_budget()),
            stopped_by: summary.stopped_by,
            untested: summary.untested.clone(),
        }
    }
}

/// Writes the sum of the campaigns to `out`, and gives it with its settings. Trace files that cannot be read become
/// warnings. `flaws` are those of the folders that could not be opened.
pub fn merge(
    campaigns: &[Stored],
    mut flaws: Vec<String>,
    minimums: Minimums,
    out: &Folder,
) -> Result<(Results, RunSettings)> {
    let (mut merged, mut planned) = (Results::default(), indexmap::IndexSet::<u64>::new());
    let mut first = None::<(&Folder, &RunSettings)>;
    for (place, Stored { folder, summary, run_settings }) in campaigns.iter().enumerate() {
        // Its findings count even if its settings or its graph are lost.
        match run_settings {
            Ok(own) => {
                let (other, theirs) = *first.get_or_insert((folder, own));
                if let Some(changes) = own.changes_from(theirs) {
                    let (this, other) = (folder.path.display(), other.path.display());
                    merged.warn(&format!(
                        "{this} and {other} differ in {changes}, so their states may not be comparable"
                    ));
                }
            }
            Err(damage) => flaws.push(damage.to_string()),
        }
        match folder.results(summary) {
            Ok((results, its_planned)) => {
                merged.graph.absorb(&results.graph);
                planned.extend(its_planned);
            }
            Err(damage) => flaws.push(damage.to_string()),
        }
        for finding in summary.findings.iter().filter(|finding| !finding.kind.is_structural()) {
            take_finding(&mut merged, finding, folder, out)?;
        }
        take_corpus(&mut merged, folder, out)?;
        add_counts(&mut merged.summary, summary.clone(), place == 0);
        merged.recount();
        merged.mark_time();
    }
    let parts = Vec::from_iter(campaigns.iter().map(Stored::part));
    flaws.extend(shard_set::flaws(&parts));
    flaws.iter().for_each(|flaw| _ = merged.warn(flaw));
    take_warnings(&mut merged, &Vec::from_iter(campaigns.iter().map(|it| &it.summary)));
    let end = if flaws.is_empty() { End::Completed } else { End::Failed(flaws.join("; ")) };
    merged.summary.conclude(end, minimums, Hindrances::default());
    let mut run_settings = first.map(|(_, it)| it.clone()).unwrap_or_default();
    run_settings.settings.shard = Default::default();
    out.save_run_settings(&run_settings)?;
    Journal::new(&out.path).write(&(&merged.graph, Vec::from_iter(planned).as_slice()), true)?;
    out.save_timeline(&merged.timeline)?;
    Ok((merged, run_settings))
}

fn take_corpus(merged: &mut Results, from: &Folder, out: &Folder) -> Result<()> {
    let traces = from.path.join("corpus");
    for path in if traces.exists() { corpus::list(&traces)? } else { Vec::new() } {
        match corpus::read(&path) {
            Ok(file) => corpus::save(&out.path.join("corpus"), &file).map(drop)?,
            Err(error) => _ = merged.warn(&error.to_string()),
        }
    }
    Ok(())
}

/// Keeps the parts' warnings, but for those of a lack that another part has made up for.
fn take_warnings(merged: &mut Results, parts: &[&Summary]) {
    let is_unused = |reason: &&String| parts.iter().all(|part| part.unused_waivers.contains(reason));
    let (unused, sum) = (Vec::from_iter(parts[0].unused_waivers.iter().filter(is_unused).cloned()), &merged.summary);
    let mut warnings =
        Vec::from_iter(sum.unbound_warning().into_iter().chain(unused.iter().map(|it| unused_waiver_warning(it))));
    let mut failing = IndexMap::new();
    for part in parts {
        let mut own = part.warnings.clone();
        for (action, counts) in &part.actions {
            let warning = never_succeeded(action, counts);
            if own.extract_if(.., |it| *it == warning).count() > 0 && sum.actions[action].ok == 0 {
                failing.entry(action).or_insert(warning);
            }
        }
        let summed = Vec::from_iter(
            part.unused_waivers.iter().map(|it| unused_waiver_warning(it)).chain(part.unbound_warning()),
        );
        warnings.extend(own.into_iter().filter(|it| !summed.contains(it)));
    }
    warnings.iter().chain(failing.values()).for_each(|warning| _ = merged.warn(warning));
    merged.summary.unused_waivers = unused;
}

fn read_case(finding: &Finding, from: &Folder) -> Result<Case> {
    let lacking = || Error::input(format!("{} has no reproducer of {}", from.path.display(), finding.id));
    let reproducer = finding.reproducer.as_ref().ok_or_else(lacking)?;
    let TraceFile { steps: trace, facts, .. } = corpus::read(&from.path.join(reproducer))?;
    Ok(Case { finding: finding.clone(), trace, facts, account: from.account(reproducer)? })
}

fn take_finding(merged: &mut Results, finding: &Finding, from: &Folder, out: &Folder) -> Result<()> {
    let known = merged.finding(&finding.id).cloned();
    let unbeaten = known.clone().filter(|known| known.reproducer.is_some() && !finding.improves_on(known));
    let mut kept = match unbeaten.ok_or_else(|| read_case(finding, from)) {
        Ok(known) => known,
        Err(Ok(mut case)) => {
            known.iter().flat_map(|known| &known.reproducer).for_each(|outdated| out.discard_case(outdated));
            out.save_case(&case)?;
            case.name_files();
            case.finding
        }
        Err(Err(damage)) => {
            merged.warn(&damage.to_string());
            known.clone().unwrap_or_else(|| Finding { reproducer: None, ..finding.clone() })
        }
    };
    if let Some(known) = known {
        (kept.count, kept.first_request) =
            (known.count + finding.count, known.first_request.min(finding.first_request));
    }
    merged.put(kept);
    Ok(())
}

fn add_counts(sum: &mut Summary, part: Summary, is_first: bool) {
    if is_first {
        (sum.seed, sum.engine, sum.stopped_by, sum.fail_on) = (part.seed, part.engine, part.stopped_by, part.fail_on);
        sum.target = part.target;
    }
    sum.started_at = sum.started_at.take().into_iter().chain(part.started_at).min();
    sum.requests += part.requests;
    sum.shrink_requests += part.shrink_requests;
    sum.traces += part.traces;
    sum.laws.absorb(part.laws);
    sum.no_law_tested = (sum.no_law_tested || part.no_law_tested) && !sum.laws.has_tested_any();
    sum.inconclusive += part.inconclusive;
    sum.start_wait_s += part.start_wait_s;
    (sum.throttled, sum.lost) = (sum.throttled + part.throttled, sum.lost + part.lost);
    if let Some(cycles) = part.confirmed_cycles {
        sum.confirmed_cycles.get_or_insert_default().extend(cycles);
    }
    sum.out_of_bounds += part.out_of_bounds;
    (sum.groups, sum.restarts) = (sum.groups + part.groups, sum.restarts + part.restarts);
    sum.faults += part.faults;
    // Shards run side by side.
    sum.elapsed_s = sum.elapsed_s.max(part.elapsed_s);
    if part.model.total_states.is_some() {
        (sum.model.total_states, sum.model.total_allowed) = (part.model.total_states, part.model.total_allowed);
        (sum.model.never_enabled, sum.model.never_forbidden) = (part.model.never_enabled, part.model.never_forbidden);
    }
    sum.model.steps = part.model.steps;
    for (sum, part) in [(&mut sum.actions, part.actions), (&mut sum.endpoints, part.endpoints)] {
        part.into_iter().for_each(|(name, counts)| sum.entry(name).or_default().absorb(counts));
    }
}
