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
    /// What the started target last wrote.
    pub log: String,
}

/// `rate` and `log` are those of a trace that would not fail again. `None` for a doubtful fault that stayed away.
pub fn confirm(
    mut shrinker: Shrinker,
    rate: Option<Rate>,
    is_doubtful: bool,
    log: String,
) -> Result<Option<Confirmed>> {
    let (rate, log) = match rate {
        Some(rate) => (rate, log),
        None => (shrinker.rate()?, shrinker.runner.target.log_tail()),
    };
    let (run, symptom) = (shrinker.best, shrinker.symptom);
    let severity = match symptom.kind {
        _ if !is_doubtful || rate.failed > 0 => run.faults[0].severity,
        Kind::Crash => run.faults[0].severity,
        Kind::Timeout | Kind::UnexpectedResponse => Severity::Medium,
        _ => return Ok(None),
    };
    Ok(Some(Confirmed { run, symptom, rate, severity, log }))
}
