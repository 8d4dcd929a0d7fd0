//! The second stage: runs the shrunk trace at full patience, to see how often it fails.

use super::shrink::shrinker::Shrinker;
use super::symptom::Symptom;
use crate::error::Result;
use crate::oracle::Run;
use crate::trace::{Kind, Rate, Severity};

/// A fault that is worth a finding.
pub struct Confirmed {
    /// Its last record is its one fault.
    pub run: Run,
    pub symptom: Symptom,
    pub rate: Rate,
    pub severity: Severity,
    /// Shrinking ran out of budget, or never saw it fail again.
    pub is_unshrunk: bool,
    /// What the started target last wrote.
    pub log: String,
}

/// `rate` and `log` are those of a trace that would not fail again. `None` for a doubtful fault that stayed away.
pub fn confirm(
    shrinker: &mut Shrinker,
    rate: Option<Rate>,
    is_doubtful: bool,
    log: String,
) -> Result<Option<Confirmed>> {
    let is_unshrunk = rate.is_some() || shrinker.is_spent();
    let (rate, log) = match rate {
        Some(rate) => (rate, log),
        None => (shrinker.rate()?, shrinker.runner.target.log_tail()),
    };
    let (run, symptom) = (shrinker.best.clone(), shrinker.symptom.clone());
    let severity = match shrinker.odds {
        Some(odds) if !odds.rule_out_chance(rate) => return Ok(None),
        Some(_) if rate.failed == 0 => Severity::Medium,
        None if is_doubtful && rate.failed == 0 && symptom.kind != Kind::Crash => return Ok(None),
        _ => run.faults[0].severity,
    };
    Ok(Some(Confirmed { run, symptom, rate, severity, is_unshrunk, log }))
}
