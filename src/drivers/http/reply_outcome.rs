//! The table of outcomes: what a reply means.

use super::exchange::{Exchange, TransportError};
use super::handle::Handle;
use crate::trace::{Failure, Kind, Outcome};

/// An outcome, or the failure that leaves it unknown.
pub type Reading = Result<Outcome, Failure>;

#[derive(Clone, Copy)]
pub enum RequestKind {
    /// An action of the config, with what its `refused` and `ok` conditions say, where it has them.
    Action { is_refused: Option<bool>, is_ok: Option<bool> },
    /// An operation of the document. With no model to expect a success, a redirect is just an answer.
    Operation,
    /// One that only needs an answer which is whole and no 5xx.
    Any,
}

pub fn outcome(exchange: &Exchange, kind: RequestKind) -> Reading {
    let line = || exchange.in_a_line();
    let status = match &exchange.reply {
        Ok(reply) => reply.status,
        Err(TransportError::TimedOut(_)) => return Err(Failure::doubtful(Kind::Timeout, "", line())),
        Err(TransportError::TooLarge(_)) => return Err(Failure::new(Kind::UnexpectedResponse, "too large", line())),
        Err(_) => {
            return Err(Failure::doubtful(Kind::UnexpectedResponse, "no response", line()));
        }
    };
    let (is_success, is_refusal) = ((200..300).contains(&status), (400..500).contains(&status) && status != 408);
    match kind {
        // A proxy may have lost its own connection, and a wait may yet clear.
        _ if matches!(status, 502 | 504) || status == 503 && exchange.asks_to_wait() => {
            Err(Failure::doubtful(Kind::ErrorResponse, status, line()))
        }
        // The service says that it does not implement this, as it may for a method that it does not know.
        RequestKind::Operation if status == 501 => Ok(Outcome::Refused),
        _ if status >= 500 => Err(Failure::new(Kind::ErrorResponse, status, line())),
        RequestKind::Any => Ok(Outcome::Ok),
        RequestKind::Operation if status == 408 => Err(Failure::doubtful(Kind::Timeout, status, line())),
        RequestKind::Operation => Ok(if is_success { Outcome::Ok } else { Outcome::Refused }),
        RequestKind::Action { is_refused, .. } if is_refused.unwrap_or(is_refusal) => Ok(Outcome::Refused),
        RequestKind::Action { is_ok, .. } if is_ok.unwrap_or(is_success) => Ok(Outcome::Ok),
        RequestKind::Action { .. } => {
            let message = format!("{}, which is neither a success nor a refusal", line());
            Err(Failure::new(Kind::UnexpectedResponse, status, message))
        }
    }
}

impl Handle {
    /// Like `outcome`, but a broken connection may turn out to be the target's death.
    pub fn observe(&mut self, exchange: &Exchange, kind: RequestKind) -> Reading {
        if exchange.is_cut_off()
            && let Some(status) = self.service.exit_after_broken_connection()
        {
            return Err(Failure::crash(status));
        }
        outcome(exchange, kind)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Duration;

    use super::*;
    use crate::drivers::http::exchange::Outgoing;
    use crate::drivers::http::reply::Reply;

    fn reading(reply: Result<u16, TransportError>, kind: RequestKind) -> String {
        let request = Outgoing::bare(reqwest::Method::GET, "http://127.0.0.1/".parse().unwrap(), Duration::ZERO);
        let reply = reply.map(|status| Arc::new(Reply::new(status, Default::default(), Default::default())));
        match outcome(&Exchange { request, reply, sent_at: std::time::Instant::now(), duration: Duration::ZERO }, kind)
        {
            Ok(outcome) => outcome.to_string(),
            Err(failure) => format!("{}{}", failure.kind, if failure.is_doubtful { "?" } else { "" }),
        }
    }

    #[test]
    fn each_reply_has_one_meaning_for_each_kind() {
        let kinds = [RequestKind::Action { is_refused: None, is_ok: None }, RequestKind::Operation, RequestKind::Any];
        for (reply, meanings) in [
            (Ok(204), ["ok"; 3]),
            (Ok(302), ["unexpected_response", "refused", "ok"]),
            (Ok(404), ["refused", "refused", "ok"]),
            (Ok(408), ["unexpected_response", "timeout?", "ok"]),
            (Ok(500), ["error_response"; 3]),
            (Ok(502), ["error_response?"; 3]),
            (Err(TransportError::TimedOut(Duration::ZERO)), ["timeout?"; 3]),
            (Err(TransportError::TooLarge(1)), ["unexpected_response"; 3]),
            (Err(TransportError::Lost(String::new())), ["unexpected_response?"; 3]),
        ] {
            assert_eq!(kinds.map(|kind| reading(reply.clone(), kind)), meanings, "{reply:?}");
        }
    }

    #[test]
    fn the_configs_conditions_win_over_any_status_but_a_5xx() {
        for (status, is_refused, is_ok, meaning) in [
            (200, Some(true), None, "refused"),
            (200, Some(true), Some(true), "refused"),
            (200, None, Some(false), "unexpected_response"),
            (302, None, Some(true), "ok"),
            (404, None, Some(true), "refused"),
            (404, Some(false), Some(true), "ok"),
            (500, Some(true), Some(true), "error_response"),
        ] {
            assert_eq!(reading(Ok(status), RequestKind::Action { is_refused, is_ok }), meaning, "{status}");
        }
    }
}
