//! The input that brings a failure about. One missing check shows in every operation that takes such input.
//!
//! Shrinking puts an ordinary value in the place of each unusual one that the failure does not need, so one that is left
//! is the trigger.

use itertools::Itertools;

use crate::api::{is_marker, is_moment, scalars};
use crate::findings::{EXTREME_DATE, LARGE_NUMBER, NUL, SPECIFIC_INPUTS};
use crate::oracle::Run;
use crate::run::Setup;
use crate::trace::{Failure, Json, Kind, Step, is_large_number, is_special};

pub struct Trigger {
    /// It is part of a finding's id.
    pub name: String,
    /// It names the cause by itself. Otherwise the words of the response have to be the same too.
    pub is_specific: bool,
}

impl Trigger {
    fn of_input(name: &str) -> Self {
        Self { name: name.to_owned(), is_specific: SPECIFIC_INPUTS.contains(&name) }
    }

    /// What tells a server error from others of its operation that say the same.
    pub fn specific_input(&self) -> Option<&'static str> {
        SPECIFIC_INPUTS.into_iter().find(|it| *it == self.name)
    }
}

struct Unusual {
    name: &'static str,
    test: fn(&Json) -> bool,
}

fn has(value: &Json, test: impl Fn(&str) -> bool) -> bool {
    value.as_str().is_some_and(test)
}

/// The first that fits a request is its trigger.
const UNUSUAL: [Unusual; 7] = [
    Unusual { name: NUL, test: |it| has(it, |text| text.contains('\0')) },
    Unusual {
        name: EXTREME_DATE,
        test: |it| is_moment(it) && has(it, |text| text.starts_with("0001-") || text.starts_with("9999-")),
    },
    Unusual { name: LARGE_NUMBER, test: is_large_number },
    Unusual { name: "a very long text", test: |it| has(it, |text| text.len() > 255) },
    Unusual { name: "text that is not ASCII", test: |it| has(it, |text| !text.is_ascii()) },
    Unusual { name: "special characters", test: |it| has(it, |text| text.contains(is_special)) },
    Unusual { name: "a negative number", test: |it| it.as_f64().is_some_and(|it| it < 0.0) },
];

pub fn trigger_of(setup: &Setup, run: &Run, failure: &Failure, is_unshrunk: bool) -> Option<Trigger> {
    let record = &run.records[failure.at];
    let step = failure.aside.as_ref().map_or(&record.step, |aside| &aside.step);
    let named = |name: &str, is_specific| Some(Trigger { name: name.to_owned(), is_specific });
    match failure.kind {
        Kind::LawViolation => named(&format!("the reference in {}", failure.law.as_ref()?.reference.as_ref()?), true),
        _ if !failure.is_critical() || step.input.is_none() => None,
        Kind::AuthenticationFailure => named("authentication is switched off", true),
        // It says that the service as a whole is busy, whichever request comes then.
        Kind::ErrorResponse if failure.detail == "503" => named("the service is busy", false),
        Kind::ErrorResponse if record.has_raced() && !is_unshrunk => named("requests that overlap", false),
        Kind::ErrorResponse | Kind::UnexpectedResponse => match (&failure.aside, is_unshrunk) {
            // A law's own write is never shrunk.
            (Some(_), _) => trigger_in(step).filter(|it| it.is_specific).or_else(|| field_in(setup, step)),
            (None, true) => trigger_in(step).filter(|_| step.is_odd() || step.is_invalid()),
            (None, false) => {
                let earlier = run.records[..failure.at].iter().rev().filter(|it| it.has_written()).map(|it| &it.step);
                let unusual = [step].into_iter().chain(earlier).find_map(trigger_in);
                unusual.or_else(|| field_in(setup, step)).or_else(|| unknown_id_in(setup, step))
            }
        },
        _ => None,
    }
}

/// Shrinking also drops each optional field that the failure does not need. Names and titles often have to stay.
fn field_in(setup: &Setup, step: &Step) -> Option<Trigger> {
    let mut fields = setup.catalog.generator()?.optional_values(step);
    if fields.len() > 1 {
        fields.retain(|(_, value)| !is_marker(value));
    }
    let (name, _) = fields.into_iter().exactly_one().ok()?;
    Some(Trigger { name: format!("the field `{name}`"), is_specific: false })
}

/// The operations under one path look its id up in the same way.
fn unknown_id_in(setup: &Setup, step: &Step) -> Option<Trigger> {
    let path = setup.catalog.generator()?.unknown_id(step)?;
    Some(Trigger { name: format!("an unknown id in `{path}`"), is_specific: false })
}

pub fn trigger_in(step: &Step) -> Option<Trigger> {
    let input = step.input.as_deref()?;
    // The place of an id holds a stand-in, which is never sent.
    let in_path = input.path.iter().filter(|(name, _)| !step.args.contains_key(*name)).map(|(_, value)| value);
    let values = input.values().skip(input.path.len()).chain(in_path).flat_map(|it| scalars(it, usize::MAX));
    let values = Vec::from_iter(values.map(|(_, value)| value));
    let unusual = UNUSUAL.iter().find(|it| values.iter().any(|value| (it.test)(value)));
    Some(Trigger::of_input(match (unusual, input.invalid.as_deref()) {
        (Some(unusual), _) => unusual.name,
        (None, Some(how)) if how.contains(": required") || how.ends_with(": left out") => "a missing field",
        (None, Some(how)) if how.ends_with(": null") => "null",
        (None, Some(_)) => "a value that its schema does not allow",
        (None, None) => return None,
    }))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_request_has_the_trigger_of_its_most_unusual_value() {
        let cases = [
            (json!({"body": {"size": 9_223_372_036_854_775_808_u64}}), Some("a very large number")),
            (json!({"query": {"offset": "99999999999999999999"}}), Some("a very large number")),
            (json!({"body": {"a": [{"b": "a\0b"}], "n": -1}}), Some("a NUL character")),
            (json!({"body": {"due": "0001-01-01T00:00:00Z"}}), Some("a date at the end of the calendar")),
            (json!({"body": {}, "invalid": "body: required name"}), Some("a missing field")),
            (json!({"body": {"name": "a-b@c.example", "size": 7}}), None),
            (json!({"path": {"id": 99_999_999_999_u64}}), None),
        ];
        for (input, wanted) in cases {
            let step = json!({"action": "a", "args": {"id": "note1"}, "input": input});
            let trigger = trigger_in(&serde_json::from_value(step).unwrap());
            assert_eq!(trigger.as_ref().map(|it| it.name.as_str()), wanted, "{input}");
        }
    }
}
