//! The second stage: runs the shrunk trace at full patience, to see how often it fails.

use base::error::Result;

use super::shrink::shrinker::Shrinker;
use super::symptom::Symptom;
use crate::oracle::{ReplayMode, Run};
use crate::run::Runner;
use crate::trace::{Failure, Kind, Rate, Severity, Span};

/// How often a violation has to outlast the wait on a target that changes by itself, where once may be chance.
const REPEATS_IF_NOISY: usize = 4;

/// A failure that is worth a finding.
pub struct Confirmed {
    /// Its last record is its one failure.
    pub run: Run,
    pub symptom: Symptom,
    pub rate: Rate,
    pub severity: Severity,
    /// Shrinking ran out of budget, or never saw it fail again.
    pub is_unshrunk: bool,
    /// What the started target last wrote.
    pub log: String,
}

/// `rate` and `log` are those of a trace that would not fail again. `None` for a doubtful failure that stayed away.
pub fn confirm(
    shrinker: &mut Shrinker,
    rate: Option<Rate>,
    is_doubtful: bool,
    is_noisy: bool,
    log: String,
) -> Result<Option<Confirmed>> {
    let is_unshrunk = rate.is_some() || shrinker.is_spent();
    let (rate, log) = match rate {
        Some(rate) => (rate, log),
        None => (shrinker.rate()?, shrinker.runner.driver.log_tail()),
    };
    let mut outlasts = None;
    for _ in 0..if is_noisy { REPEATS_IF_NOISY } else { 1 } {
        if rate.failed > 0 && outlasts != Some(false) {
            outlasts = outlasts_wait(shrinker.runner, &shrinker.best, &shrinker.best.failures[0])?;
        }
    }
    // The wait may have been cut short.
    if outlasts == Some(false) || outlasts.is_some() && shrinker.runner.setup.shared.stop.is_requested() {
        return Ok(None);
    }
    let (run, symptom) = (shrinker.best.clone(), shrinker.symptom.clone());
    let severity = match shrinker.odds {
        // A difference that comes and goes may be noise that the old version has not shown yet.
        _ if symptom.kind == Kind::BehaviourChange && rate.failed < rate.tried => return Ok(None),
        Some(odds) if !odds.rule_out_chance(rate) => return Ok(None),
        Some(_) if rate.failed == 0 => Severity::Medium,
        None if is_doubtful && rate.failed == 0 && symptom.kind != Kind::Crash => return Ok(None),
        _ => run.failures[0].severity,
    };
    Ok(Some(Confirmed { run, symptom, rate, severity, is_unshrunk, log }))
}

/// Whether a law is still broken when writes get time to arrive, and what moves by itself is left out.
/// `None` for any other failure, and for a race, which has its own control.
pub fn outlasts_wait(runner: &mut Runner, run: &Run, failure: &Failure) -> Result<Option<bool>> {
    let Some(violation) = failure.law.as_ref().filter(|violation| violation.law.span != Span::Race) else {
        return Ok(None);
    };
    let again = runner
        .replay_in_mode(&run.trace()[..=failure.at], ReplayMode::Patient { at: failure.at, law: violation.law })?;
    let is_same = |other: &Failure| {
        (other.at, &other.detail) == (failure.at, &failure.detail)
            && other.law.as_ref().is_some_and(|it| it.operation == violation.operation)
    };
    Ok(Some(again.failures.iter().any(is_same)))
}
