//! A response must come within the threshold.

use crate::oracle::judge::{Basis, Oracle, each_step};
use crate::trace::{Failure, Kind};

pub fn oracle(basis: &Basis) -> Option<Box<dyn Oracle>> {
    let limit = basis.config.detect.slow_transition_threshold_ms;
    Some(each_step(move |run| {
        let taken = run.records.last()?.answer.duration.as_millis();
        let message = || format!("the response took {taken} ms, and the threshold is {limit} ms");
        (taken > limit.into()).then(|| Failure::doubtful(Kind::SlowTransition, "", message()))
    }))
}
