//! Keeps pins and variables out of traces: a step holds a reference in the place of such a value.

use std::sync::Arc;

use base::error::Result;
use itertools::Itertools;
use serde_json::Value as Json;

use crate::api::{Position, id_text, leaves, name_in};
use crate::drivers::http::handle::Handle;
use crate::secrets::{MASK, is_distinctive};
use crate::trace::{Input, Step};

const PIN: &str = "pin.";
const VARIABLE: &str = "env.";

impl Handle {
    /// Each pin, and each variable that the config names, after its reference. No trace can ask for any other.
    fn referable(&self) -> Vec<(String, Json)> {
        let scope = self.client.plain_scope().value();
        let pins = self.config.target.pins.iter();
        let pins = pins.filter_map(|(key, template)| Some((format!("{PIN}{key}"), template.render(&scope).ok()?)));
        let variable = |name: &String| {
            let value = scope.get_attr("env").ok()?.get_attr(name).ok()?;
            Some((format!("{VARIABLE}{name}"), value.as_str()?.into()))
        };
        pins.chain(self.config.environment_names.iter().filter_map(variable)).collect()
    }

    /// A step may have copied such a value from another request or from a response.
    pub fn with_references(&self, mut step: Step) -> Step {
        let has_none = self.config.target.pins.is_empty() && self.config.environment_names.is_empty();
        if !has_none && let Some(input) = step.input.as_mut() {
            refer(Arc::make_mut(input), &self.referable());
        }
        step
    }

    /// Puts the values back. The error names a reference that the config does not have.
    pub fn follow_references(&self, input: &mut Input) -> Result<(), String> {
        if input.references.is_empty() { Ok(()) } else { follow(input, &self.referable()) }
    }
}

fn refer(input: &mut Input, values: &[(String, Json)]) {
    let (mut request, mut found) = (input.to_json(), Vec::new());
    leaves(&request, String::new(), Position::new(), &mut found);
    for (pointer, position) in found {
        let Some(slot) = request.pointer_mut(&pointer) else { continue };
        for (reference, value) in values {
            // A value that could be an ordinary word is told by its field's name.
            let is_namesake = reference.starts_with(PIN) && reference.rsplit('.').next() == Some(name_in(&position));
            if is_namesake && slot == value && *slot != MASK {
                *slot = MASK.into();
                input.references.push((pointer.clone(), reference.clone()));
            }
            let secret = value.as_str().filter(|secret| is_distinctive(secret));
            while let Some((text, secret)) = slot.as_str().zip(secret)
                && let Some(at) = text.find(secret)
            {
                // The references of one string are in the order of its masks.
                let mut own = input.references.iter().positions(|(other, _)| *other == pointer);
                let place = own.nth(text[..at].matches(MASK).count()).unwrap_or(input.references.len());
                *slot = text.replacen(secret, MASK, 1).into();
                input.references.insert(place, (pointer.clone(), reference.clone()));
            }
        }
    }
    input.set_from_json(request);
}

fn follow(input: &mut Input, values: &[(String, Json)]) -> Result<(), String> {
    let mut request = input.to_json();
    for (pointer, reference) in std::mem::take(&mut input.references) {
        let value = values.iter().find(|(own, _)| *own == reference).map(|(_, value)| value);
        let value = value.ok_or_else(|| format!("it refers to `{reference}`, which the config does not give"))?;
        // Shrinking may have taken the field out.
        if let Some(slot) = request.pointer_mut(&pointer)
            && let Some(text) = slot.as_str()
        {
            *slot = if text == MASK { value.clone() } else { text.replacen(MASK, &id_text(value), 1).into() };
        }
    }
    input.set_from_json(request);
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_taken_out_wherever_it_stands_and_put_back() {
        let values = [
            ("pin.create.pin", json!(4711)),
            ("pin.password", json!("plum")),
            ("env.B", json!("b-key-77")),
            ("env.A", json!("a-key-55")),
        ];
        let values = values.map(|(reference, value)| (reference.to_owned(), value));
        let body =
            json!({"pin": 4711, "count": 4711, "password": "plum", "fruit": "plum", "notes": ["a-key-55 or b-key-77"]});
        let sent = Input { body, ..Input::default() };
        let mut stored = sent.clone();
        refer(&mut stored, &values);
        assert_eq!(
            stored.body,
            json!({"pin": MASK, "count": 4711, "password": MASK, "fruit": "plum", "notes": ["*** or ***"]})
        );
        assert!(follow(&mut stored.clone(), &values[..3]).is_err_and(|reason| reason.contains("`env.A`")));
        follow(&mut stored, &values).unwrap();
        assert_eq!(stored, sent);
    }
}
