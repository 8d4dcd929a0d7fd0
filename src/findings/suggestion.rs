//! What to look at first, for each kind of finding.

use crate::trace::Kind;
use crate::trace::cluster::{Anomaly, NO_RECOVERY};

pub fn for_kind(kind: Kind, status: Option<u16>) -> &'static str {
    match kind {
        Kind::AcceptedButForbidden => {
            "Add the missing check to the handler. If the API is right, loosen the action's guard in the spec."
        }
        Kind::RefusedButAllowed => {
            "Find the check that refuses this. If that is intended, add it to the spec or set `may_refuse`."
        }
        Kind::ObservationMismatch => {
            "Look at the last write before this read: it left the API and the model in different states."
        }
        Kind::InvariantViolation => {
            "The API followed the model into a state that violates the invariant, so the bug is in the design itself."
        }
        Kind::PropertyViolation => {
            "The API followed the model through a step that violates the property, so the bug is in the design itself."
        }
        Kind::NotLinearizable => {
            "Each of these requests works alone. Put the check and the write under one lock or in one transaction."
        }
        Kind::LawViolation => {
            "Compare the two marked responses. If this is intended, waive it, or switch the law off in `detect.law_violation`."
        }
        Kind::BehaviourChange => {
            "If the change is intended, waive it, or give this run's summary.json as the baseline."
        }
        Kind::ErrorResponse => for_status(status.unwrap_or_default()),
        Kind::UnexpectedResponse => "If this response is intended, classify it with the action's `ok` or `refused`.",
        Kind::Timeout => "Look for a lock or a wait that never ends. If the request is only slow, raise its `timeout`.",
        Kind::Crash => "Read the end of the target's log.",
        Kind::SchemaMismatch => "Fix the response, or the document if the response is right.",
        Kind::AuthenticationFailure if status == Some(401) => {
            "Check the actor's credentials, and that this route accepts their scheme."
        }
        Kind::AuthenticationFailure => {
            "Require credentials on this route, or give it `security: []` in the document if it is public."
        }
        Kind::ValidationError if status.is_some_and(|status| status < 300) => {
            "Validate the request as the document says, or loosen the document."
        }
        Kind::ValidationError => "The document lacks a rule that the API has. Add it, or pin a value that passes.",
        Kind::InconsistentState => {
            "Look for randomness, a clock, or data that survives the reset. If a field is meant to vary, add it to `signature.ignore`."
        }
        Kind::SlowTransition => "Profile this request, or raise `detect.slow_transition_threshold_ms`.",
        Kind::DeadEnd => "Give users a way out of this state, or waive the finding if it is meant to be final.",
        Kind::UnreachableState => {
            "No known steps lead here from a reset, so something else may be changing the service's data."
        }
        Kind::CycleDetected => {
            "Check that the cycle is intended, and that a user cannot gain something by repeating it."
        }
    }
}

fn for_status(status: u16) -> &'static str {
    match status {
        403 => "Check the actor's rights, and list 403 in the document if the refusal is intended.",
        404 | 410 => "The request named only entities that exist. Check the route, and that they were really stored.",
        405 | 501 => "The document has an operation that the service does not implement.",
        409 => "Check what the request conflicts with, and list 409 in the document if the refusal is intended.",
        502 | 504 => "A proxy got no valid response in time: look at the service behind it.",
        503 => "The service said that it is unavailable: check its health and what it depends on.",
        500.. => "Find this request's exception in the service's log.",
        _ => "Read the response, and list its status in the document if the refusal is intended.",
    }
}

/// For the failures that the advice for their kind would not help with. `detail` is the failure's.
pub fn for_detail(kind: Kind, detail: &str) -> Option<&'static str> {
    Some(match (kind, detail) {
        (Kind::UnexpectedResponse, "too large") => {
            "If a response this large is intended, raise `target.max_response_bytes`."
        }
        (Kind::Timeout, NO_RECOVERY) => {
            "Read the member's log from the last fault on. If it is only slow to recover, raise `target.ready_within`."
        }
        (Kind::UnexpectedResponse, "no response") => "Look in the service's log for what broke the connection.",
        (Kind::UnexpectedResponse, "save") => "Compare the action's `save` with the response.",
        (Kind::UnexpectedResponse, "then" | "poll") => {
            "The action's first request succeeded. Check the one that follows it, and its `actor`."
        }
        _ => return None,
    })
}

pub fn for_anomaly(anomaly: Anomaly) -> &'static str {
    match anomaly {
        Anomaly::Stale(_) => {
            "The member answered from its own copy, or the write was acknowledged too early. Both need a majority to confirm."
        }
        Anomaly::Lost(_) => {
            "Acknowledge a write only once a majority has stored it, and elect only a member that has it."
        }
        Anomaly::Unexplained => "Look for two members that both took writes, or a write that was applied twice.",
    }
}

pub fn for_nodes(kind: Kind) -> Option<&'static str> {
    Some(match kind {
        Kind::AcceptedButForbidden => {
            "Compare the node's last answer with the conjunct that is false. If the node is right, correct the spec."
        }
        Kind::InvariantViolation | Kind::PropertyViolation => {
            "The schedule has been shrunk to what the failure needs: look at its crashes and late messages first."
        }
        Kind::Timeout => "Look for a loop that never ends, or an answer that is not flushed. Or raise `nodes.timeout`.",
        Kind::Crash => "Read the end of the node's log.",
        Kind::InconsistentState => {
            "Look for randomness, a clock, the order of a hash map, or memory that `start` keeps."
        }
        _ => return None,
    })
}

pub const NO_VALUE: &str = "Compare the action's `expect` with the response.";

pub const AFTER_RESTART: &str =
    "Make the write durable before it is acknowledged. If a crash may lose it, say so with `model.restart`.";
