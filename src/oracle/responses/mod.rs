//! The detectors that look at one response, beyond what a model judges.

pub mod expected_refusal;

use std::sync::Mutex;

use foldhash::HashMap;

use crate::openapi::{ACTOR, id_text};
use crate::run::{Oracle, Record, Run, Setup};
use crate::target::Exchange;
use crate::threads::lock;
use crate::trace::{Fault, Input, Kind, Outcome, Severity, hash_of, mix};
use expected_refusal::{Call, is_anonymous};

const MOST_REMEMBERED: usize = 500_000;

#[derive(Default)]
pub struct Scrutiny {
    /// The status and the signature that each trace last ended with.
    results: Mutex<HashMap<u64, (Option<u16>, u64)>>,
}

impl Scrutiny {
    /// What is odd about a run's last step.
    pub fn faults(&self, setup: &Setup, run: &Run, input: &Input) -> Vec<Fault> {
        let Some((record, exchange)) =
            run.records.last().and_then(|record| Some((record, record.attempt.exchanges.last()?)))
        else {
            return Vec::new();
        };
        let mut faults = vec![slowness(setup, exchange), self.inconsistency(setup, run, record)];
        if let (Some((operations, index)), Ok(reply)) =
            (setup.operations.as_deref().zip(record.operation), &exchange.reply)
        {
            let (operation, role) = operations.operation(index);
            let content_type = reply.headers.get("content-type").and_then(|value| value.to_str().ok());
            let mismatch = operations.document.check_response(operation, reply.status, content_type, &reply.bytes);
            faults.push(mismatch.map(|it| Fault::new(Kind::SchemaMismatch, it.detail, it.message)));
            if operation.is_secured
                && record.attempt.event.outcome == Some(Outcome::Ok)
                && is_anonymous(operations, operation, exchange)
            {
                let message = format!("the document asks for credentials, and with none {}", exchange.in_a_line());
                faults.push(Some(Fault::new(Kind::AuthenticationFailure, "none", message)));
            }
            if record.step.input.is_some() {
                faults.push(misjudgement(setup, &Call { operations, operation, role, run, record, input }, exchange));
            }
        }
        faults.into_iter().flatten().collect()
    }

    /// Only whole traces from a reset are compared, so a signature that is too coarse cannot be the cause.
    fn inconsistency(&self, setup: &Setup, run: &Run, record: &Record) -> Option<Fault> {
        if run.is_branch || !matches!(setup.oracle, Oracle::Signatures) || !setup.config.target.reset.wipes() {
            return None;
        }
        // With the earlier results in the key, only the step at which two runs part is blamed.
        let result = |record: &Record| (record.status(), record.after.first().map_or(0, |place| place.key));
        let earlier =
            run.records[..run.records.len() - 1].iter().fold(0, |hash, it| mix(hash, hash_of((&it.step, result(it)))));
        let (mut results, now) = (lock(&self.results), result(record));
        if results.len() == MOST_REMEMBERED {
            results.clear();
        }
        let before = results.insert(mix(earlier, hash_of(&record.step)), now).filter(|before| *before != now)?;
        let message = match (before.0, now.0) {
            (Some(before), Some(now)) if before != now => {
                format!("the same steps from a reset gave {before} once and {now} another time")
            }
            _ => "the same steps from a reset led to different states".to_owned(),
        };
        Some(Fault::doubtful(Kind::InconsistentState, "", message))
    }
}

fn slowness(setup: &Setup, exchange: &Exchange) -> Option<Fault> {
    let (taken, limit) = (exchange.duration.as_millis(), setup.config.detect.slow_transition_threshold_ms);
    let message = || format!("the response took {taken} ms, and the threshold is {limit} ms");
    (taken > limit.into()).then(|| Fault::doubtful(Kind::SlowTransition, "", message()))
}

/// The API took what it should have refused, or refused with no reason that we know of.
fn misjudgement(setup: &Setup, call: &Call, exchange: &Exchange) -> Option<Fault> {
    let (status, answer) = (exchange.status()?, || exchange.in_a_line());
    match status {
        200..300 => {
            // A pin or a real id may have replaced the broken value.
            let how = call.input.invalid.as_ref().filter(|_| !call.operation.violations(call.input).is_empty())?;
            Some(Fault::new(
                Kind::ValidationError,
                "accepted",
                format!("the request breaks the document ({how}), and {}", answer()),
            ))
        }
        401 => call.has_good_credentials().then(|| {
            let actor = call.record.step.args.get(ACTOR).map(id_text).unwrap_or_default();
            Fault::new(Kind::AuthenticationFailure, 401, format!("{actor}'s credentials were refused: {}", answer()))
        }),
        // Whether valid data is refused shows only over many requests.
        400 | 422 => None,
        402..500 if !call.operation.lists(status) && !call.provokes(status, setup.config.actors.len()) => {
            let message = format!("{}, which the document does not list", answer());
            Some(Fault { severity: Severity::High, ..Fault::new(Kind::ErrorResponse, status, message) })
        }
        _ => None,
    }
}
