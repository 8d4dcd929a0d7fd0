//! Judging stored findings again, for `report` and `merge`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use base::error::Result;

use super::shared_options::baseline_ids;
use crate::config::{Config, DetectSettings, Waiver};
use crate::findings::{Finding, Policy, unused_waiver_warning};
use crate::results::Results;
use crate::store::RunSettings;
use crate::trace::Severity;

#[derive(clap::Args)]
#[command(next_help_heading = "Verdict (without these, the stored one stands)")]
pub struct RejudgeOptions {
    /// Apply the waivers and the [detect] table of this config
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The lowest severity that fails
    #[arg(long, value_enum, value_name = "SEVERITY")]
    fail_on: Option<Severity>,
    /// Fail only on findings that this earlier summary.json lacks
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
}

pub struct Rejudge {
    config: Option<Config>,
    fail_on: Option<Severity>,
    baseline: Option<BTreeSet<String>>,
}

impl RejudgeOptions {
    pub fn load(&self) -> Result<Rejudge> {
        Ok(Rejudge {
            config: self.config.as_deref().map(Config::load).transpose()?,
            fail_on: self.fail_on,
            baseline: self.baseline.as_deref().map(baseline_ids).transpose()?,
        })
    }
}

impl Rejudge {
    pub fn is_asked_for(&self) -> bool {
        self.config.is_some() || self.fail_on.is_some() || self.baseline.is_some()
    }

    pub fn detect<'a>(&'a self, run_settings: &'a RunSettings) -> &'a DetectSettings {
        self.config.as_ref().map_or(&run_settings.detect, |config| &config.detect)
    }

    /// Assesses the results and marks its findings. Where no flag speaks, the marks of `stored` stand.
    pub fn apply(&self, results: &mut Results, run_settings: &RunSettings, stored: &[Finding]) {
        let known = || stored.iter().filter(|finding| finding.in_baseline).map(|finding| finding.id.clone()).collect();
        let policy = Policy {
            waivers: self.config.as_ref().map_or_else(|| own_waivers(run_settings), |it| it.waivers.clone()),
            fail_on: self.fail_on.unwrap_or(results.summary.fail_on),
            baseline: self.baseline.clone().unwrap_or_else(known),
        };
        results.summary.fail_on = policy.fail_on;
        results.summary.findings.iter_mut().for_each(|finding| policy.mark(finding));
        results.assess(self.detect(run_settings), &policy);
        if self.config.is_some() {
            let summary = &mut results.summary;
            let outdated = std::mem::replace(&mut summary.unused_waivers, policy.unused_waivers(&summary.findings));
            summary.warnings.retain(|warning| outdated.iter().all(|reason| *warning != unused_waiver_warning(reason)));
            summary.unused_waivers.clone().iter().for_each(|reason| _ = results.warn(&unused_waiver_warning(reason)));
        } else {
            for finding in &mut results.summary.findings {
                let marks = stored.iter().filter(|it| it.id == finding.id).map(|it| it.waived.clone());
                finding.grouping.is_waived_by_id |=
                    stored.iter().any(|it| it.id == finding.id && it.grouping.is_waived_by_id);
                finding.waived = marks.reduce(Option::or).unwrap_or(finding.waived.take());
            }
        }
    }
}

/// A graph that has grown may show findings that nobody has marked yet. The campaign's config can waive those, if it
/// is still here as it was.
fn own_waivers(run_settings: &RunSettings) -> Vec<Arc<Waiver>> {
    let config = Config::load(&run_settings.config).ok().filter(|config| run_settings.was_made_from(config));
    config.map(|config| config.waivers).unwrap_or_default()
}
