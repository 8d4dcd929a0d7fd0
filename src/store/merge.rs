//! Joins campaigns into one.

use super::campaign_folder::Folder;
use super::corpus;
use super::graph_journal::Journal;
use crate::error::{Error, Result};
use crate::findings::{Case, Finding};
use crate::results::{End, Results, StoppedBy, Summary};
use crate::target::Hindrances;

/// Writes the sum of the campaigns to `out`. Trace files that cannot be read become warnings.
pub fn merge(folders: &[Folder], out: &Folder) -> Result<Results> {
    let (mut merged, mut planned) = (Results::default(), indexmap::IndexSet::<u64>::new());
    let (mut run_settings, mut end) = (folders[0].run_settings()?, End::Completed);
    for (index, folder) in folders.iter().enumerate() {
        if let Some(changes) = folder.run_settings()?.changes_from(&run_settings) {
            let (this, first) = (folder.path.display(), folders[0].path.display());
            merged.warn(&format!("{this} and {first} differ in {changes}, so their states may not be comparable"));
        }
        let (Results { graph, summary, .. }, its_planned) = folder.results()?;
        merged.graph.absorb(&graph);
        planned.extend(its_planned);
        for finding in summary.findings.iter().filter(|finding| !finding.kind.is_structural()) {
            take_finding(&mut merged, finding, folder, out)?;
        }
        let traces = folder.path.join("corpus");
        for path in if traces.exists() { corpus::list(&traces)? } else { Vec::new() } {
            match corpus::read(&path) {
                Ok(file) => corpus::save(&out.path.join("corpus"), &file).map(drop)?,
                Err(error) => _ = merged.warn(&error.to_string()),
            }
        }
        if summary.stopped_by == StoppedBy::Running {
            merged.warn(&format!("the campaign in {} has not finished", folder.path.display()));
        }
        if summary.stopped_by == StoppedBy::Error {
            let reason = summary.untested.as_deref().unwrap_or_default();
            end = End::Failed(format!("the campaign in {} failed: {reason}", folder.path.display()));
        }
        add_counts(&mut merged.summary, summary, index == 0);
        merged.recount();
        merged.mark_time();
    }
    merged.summary.conclude(end, 0, Hindrances::default());
    run_settings.settings.shard = Default::default();
    out.save_run_settings(&run_settings)?;
    Journal::new(&out.path).write(&(&merged.graph, Vec::from_iter(planned).as_slice()), true)?;
    out.save_timeline(&merged.timeline)?;
    Ok(merged)
}

fn read_case(finding: &Finding, from: &Folder) -> Result<Case> {
    let lacking = || Error::input(format!("{} has no reproducer of {}", from.path.display(), finding.id));
    let reproducer = finding.reproducer.as_ref().ok_or_else(lacking)?;
    let trace = corpus::read(&from.path.join(reproducer))?.steps;
    Ok(Case { finding: finding.clone(), trace, account: from.account(reproducer)? })
}

fn take_finding(merged: &mut Results, finding: &Finding, from: &Folder, out: &Folder) -> Result<()> {
    let known = merged.finding(&finding.id).cloned();
    let unbeaten = known.clone().filter(|known| known.reproducer.is_some() && !finding.improves_on(known));
    let mut kept = match unbeaten.ok_or_else(|| read_case(finding, from)) {
        Ok(known) => known,
        Err(Ok(case)) => {
            known.iter().flat_map(|known| &known.reproducer).for_each(|outdated| out.discard_case(outdated));
            out.save_case(&case)?;
            Finding { reproducer: Some(case.reproducer_path()), ..case.finding }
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
    }
    sum.requests += part.requests;
    sum.shrink_requests += part.shrink_requests;
    sum.traces += part.traces;
    sum.laws.absorb(part.laws);
    sum.inconclusive += part.inconclusive;
    sum.start_wait_s += part.start_wait_s;
    (sum.throttled, sum.lost) = (sum.throttled + part.throttled, sum.lost + part.lost);
    if let Some(cycles) = part.confirmed_cycles {
        sum.confirmed_cycles.get_or_insert_default().extend(cycles);
    }
    sum.out_of_bounds += part.out_of_bounds;
    (sum.groups, sum.restarts) = (sum.groups + part.groups, sum.restarts + part.restarts);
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
