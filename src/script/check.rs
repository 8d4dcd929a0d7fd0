//! What a script asserts: the behaviour that the finding says is missing.

use std::mem::discriminant;
use std::ops::Range;

use itertools::Itertools;

use super::locate::locate;
use super::python::{literal, string};
use super::recording::{Recording, evidence_of};
use super::sources::{access, response_name};
use super::values::Values;
use crate::config::Config;
use crate::drivers::http::AsHttp;
use crate::oracle::Run;
use crate::trace::{Failure, Json, Kind, Shows};

pub struct Checks<'a, 'v> {
    pub config: &'a Config,
    pub recording: &'a Recording<'a>,
    pub values: &'v mut Values<'a>,
}

impl<'a> Checks<'a, '_> {
    /// A condition that is true once the bug is fixed. `failing` are the requests of the failing step or group.
    pub fn condition(&mut self, run: &Run, failure: &Failure, failing: Range<usize>) -> Option<String> {
        let (last, evidence) = (self.recording.calls.len().checked_sub(1)?, evidence_of(failure));
        let (name, step) = (response_name(last), &run.records[failure.at].step);
        let action = self.config.actions.get(&*step.action).filter(|_| step.input.is_none());
        let has_own_outcomes = action.is_some_and(|it| it.request.ok.is_some() || it.refused.is_some());
        let own = response_name(failing.clone().find(|it| self.is_main_request(*it, run, failure)).unwrap_or(last));
        Some(match failure.kind {
            Kind::LawViolation => return self.law(&evidence).or_else(|| self.differs(failing)),
            Kind::Crash => format!("{name}.status != 0 and is_up(lambda: send(\"OPTIONS\", \"/\"))"),
            Kind::Timeout => format!("{name}.status not in (0, 408)"),
            Kind::SlowTransition => {
                format!("{name}.seconds * 1000 <= {}", self.config.detect.slow_transition_threshold_ms)
            }
            Kind::ErrorResponse if failure.is_critical() && step.together.is_some() => {
                failing.map(|it| format!("0 < {}.status < 500", response_name(it))).join(" and ")
            }
            Kind::ErrorResponse if failure.is_critical() => format!("0 < {name}.status < 500"),
            _ if step.together.is_some() || has_own_outcomes && failure.kind.is_conformance() => {
                return self.observation(failure, failing.clone()).or_else(|| self.differs(failing));
            }
            Kind::AcceptedButForbidden | Kind::InvariantViolation | Kind::PropertyViolation => {
                format!("400 <= {own}.status < 500")
            }
            Kind::RefusedButAllowed => format!("{own}.ok"),
            Kind::UnexpectedResponse => format!("{name}.ok or 400 <= {name}.status < 500"),
            Kind::AuthenticationFailure if self.is_success(last) => format!("{name}.status in (401, 403)"),
            Kind::ValidationError if self.is_success(last) => format!("400 <= {name}.status < 500"),
            Kind::ValidationError => format!("{name}.ok"),
            Kind::ErrorResponse | Kind::AuthenticationFailure => format!("not ({})", self.same_outcome(last)),
            Kind::SchemaMismatch => match evidence.first().map(|it| &it.shows) {
                Some(Shows::Invalid { pointer, keyword, missing }) => self.valid(last, pointer, keyword, missing),
                _ => format!("{name}.json is not None"),
            },
            Kind::InconsistentState => self.same_response(last),
            _ => return self.observation(failure, failing.clone()).or_else(|| self.differs(failing)),
        })
    }

    /// An action's `then` requests come after its own.
    fn is_main_request(&self, call: usize, run: &Run, failure: &Failure) -> bool {
        let (record, request) = (&run.records[failure.at], &self.recording.calls[call].exchange.request);
        let line = self.config.actions.get(&*record.step.action).map(|it| it.request.line.as_str());
        let is_login = request.actor.is_none() && record.exchange().is_some_and(|it| it.request.actor.is_some());
        line.is_some_and(|it| it.starts_with(request.method.as_str())) && !is_login
    }

    fn is_success(&self, call: usize) -> bool {
        self.recording.calls[call].exchange.is_success()
    }

    pub fn body(&self, call: usize) -> &'a Json {
        self.recording.calls[call].exchange.reply.as_deref().map_or(&Json::Null, |reply| reply.json())
    }

    pub fn same_outcome(&self, call: usize) -> String {
        match self.recording.calls[call].exchange.status() {
            Some(200..300) => format!("{}.ok", response_name(call)),
            status => format!("{}.status == {}", response_name(call), status.unwrap_or(0)),
        }
    }

    /// Whether a response is the recorded one, apart from what changes with every run.
    pub fn same_response(&mut self, call: usize) -> String {
        const LONGEST_PATTERN: usize = 2_000;
        let sent = self.recording.calls[call];
        let roles = sent.step.and_then(|(_, record)| record.http()).map(|it| &it.roles);
        let body = roles.map_or_else(|| self.body(call).clone(), |roles| roles.steady_part(self.body(call)));
        let is_useful = !body.is_null() && sent.exchange.is_success() && body.to_string().len() <= LONGEST_PATTERN;
        let pattern = if is_useful { format!(", {}", self.pattern("", &body, call)) } else { String::new() };
        format!("{}.resembles({}{pattern})", response_name(call), sent.exchange.status().unwrap_or(0))
    }

    fn pattern(&mut self, name: &str, value: &Json, call: usize) -> String {
        literal(value, name, &mut |name, leaf| match self.values.is_unknowable(name, leaf, call) {
            true => Some("...".to_owned()),
            false => self.values.leaf(name, leaf, call),
        })
    }

    fn differs(&mut self, calls: Range<usize>) -> Option<String> {
        (!calls.is_empty()).then(|| format!("not ({})", calls.map(|call| self.same_response(call)).join(" and ")))
    }

    /// For a value that the model has otherwise, where the response shows it as it is.
    fn observation(&mut self, failure: &Failure, calls: Range<usize>) -> Option<String> {
        let violation = failure.violation.as_ref().filter(|_| failure.kind == Kind::ObservationMismatch)?;
        let observed = violation.observed.as_ref()?;
        // A list may stand for a set, whose order is free, and an empty function is a list too.
        let is_exact = |it: &Json| discriminant(it) == discriminant(observed) && !it.to_string().contains('[');
        let expected = violation.expected_json.clone().filter(is_exact);
        calls.rev().find_map(|call| {
            let (body, name) = (self.body(call), response_name(call));
            let status = self.recording.calls[call].exchange.status().filter(|it| observed == it && *it >= 300);
            if let Some(expected) = expected.as_ref().filter(|_| status.is_some()) {
                return Some(format!("{name}.status == {expected}"));
            }
            let pointer = locate(body, |_, it| it == observed)?;
            // Another field that happens to hold the same value would be right as it is.
            let mut rest = body.clone();
            *rest.pointer_mut(&pointer)? = Json::Null;
            if locate(&rest, |_, it| it == observed).is_some() {
                return None;
            }
            let read = name + &access(body, &pointer);
            Some(match &expected {
                Some(expected) => format!("{read} == {}", self.values.json("", expected, call)),
                None => format!("{read} != {}", self.values.json("", observed, call)),
            })
        })
    }

    fn valid(&mut self, call: usize, pointer: &str, keyword: &str, missing: &Option<String>) -> String {
        let body = self.body(call);
        let (read, value) =
            (response_name(call) + &access(body, pointer), body.pointer(pointer).unwrap_or(&Json::Null));
        let name = pointer.rsplit('/').next().unwrap_or_default();
        match (missing, value, keyword) {
            (Some(missing), ..) => format!("{} in {read}", string(missing)),
            (_, Json::Null, _) => {
                let parent = pointer.rsplit_once('/').map_or("", |it| it.0);
                format!("{read} is not None or {} not in {}{}", string(name), response_name(call), access(body, parent))
            }
            (.., "type") => {
                let kind = match value {
                    Json::Bool(_) => "bool",
                    Json::Number(number) if number.is_f64() => "float",
                    Json::Number(_) => "int",
                    Json::String(_) => "str",
                    Json::Array(_) => "list",
                    _ => "dict",
                };
                format!("type({read}) is not {kind}")
            }
            (_, Json::String(text), "format" | "pattern") => {
                let form = base::text::pattern("[0-9A-Za-z]+").replace_all(text, "x");
                format!("form_of({read}) != {}", string(&form))
            }
            _ => format!("not matches({read}, {})", self.pattern(name, value, call)),
        }
    }
}
