//! Which findings fail a run: severity, waivers and the baseline.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;

use super::finding::Finding;
use crate::config::{Config, Expr, Waiver, from_json};
use crate::trace::{Json, Severity};

#[derive(Clone)]
pub struct Policy {
    pub waivers: Vec<Arc<Waiver>>,
    pub fail_on: Severity,
    /// The ids in an earlier summary.
    pub baseline: BTreeSet<String>,
}

impl Policy {
    /// The config's waivers, and the defaults for the rest.
    pub fn of(config: &Config) -> Self {
        Self { waivers: config.waivers.clone(), fail_on: Severity::Critical, baseline: BTreeSet::new() }
    }

    /// Notes on the finding what excuses it.
    pub fn mark(&self, finding: &mut Finding) {
        finding.waived = self.waivers.iter().find(|waiver| covers(waiver, finding)).map(|waiver| waiver.reason.clone());
        finding.grouping.is_waived_by_id =
            self.waivers.iter().any(|waiver| waiver.id.is_some() && covers(waiver, finding));
        let in_baseline = finding.ids_in_a_baseline().any(|id| self.baseline.contains(&id));
        finding.in_baseline = in_baseline;
    }

    /// The reason of each waiver that covers none of the findings.
    pub fn unused_waivers(&self, findings: &[Finding]) -> Vec<String> {
        let unused = self.waivers.iter().filter(|waiver| !findings.iter().any(|finding| covers(waiver, finding)));
        unused.map(|waiver| waiver.reason.clone()).collect()
    }
}

impl Finding {
    pub fn fails(&self, fail_on: Severity) -> bool {
        self.counts(fail_on) && !self.unconfirmed
    }

    /// Whether it would fail the run, had it been confirmed.
    pub fn counts(&self, fail_on: Severity) -> bool {
        self.severity >= fail_on && self.waived.is_none() && !self.in_baseline
    }
}

fn covers(waiver: &Waiver, finding: &Finding) -> bool {
    let condition_holds = |when: &Expr| {
        let mut scope = (*finding.args).clone();
        let body = serde_json::from_str(&finding.response).unwrap_or_else(|_| json!(finding.response));
        scope.extend(
            [
                ("status", json!(finding.status)),
                ("body", body),
                ("message", json!(finding.message)),
                ("law", json!(finding.law)),
            ]
            .map(|(name, value)| (name.to_owned(), value)),
        );
        when.eval(&from_json(&Json::Object(scope))).is_ok_and(|truth| truth.is_true())
    };
    waiver.id.as_ref().is_none_or(|id| {
        *id == finding.id
            || [&finding.grouping.family, &finding.grouping.trigger].iter().any(|it| it.as_ref() == Some(id))
            || finding.grouping.shared.as_ref().is_some_and(|it| it.id == *id)
    }) && waiver.kind.is_none_or(|kind| kind == finding.kind)
        && waiver.action.as_ref().is_none_or(|action| *action == finding.action)
        && waiver.when.as_ref().is_none_or(condition_holds)
}

pub fn unused_waiver_warning(reason: &str) -> String {
    format!("no finding needed the waiver \"{reason}\"")
}

impl Policy {
    /// With the config's waivers, no baseline, and the usual severity.
    pub fn plain(waivers: Vec<Arc<Waiver>>) -> Self {
        Self { waivers, fail_on: Severity::Critical, baseline: BTreeSet::new() }
    }
}
