//! Takes records of any shape to the model, through operators that the user writes in TLA+.

use std::sync::Arc;

use base::error::{Complaint, Result};
use base::text::clip;
use serde_json::Value as Json;
use tla::Outline;

use crate::trace::Event;

#[derive(Clone, Debug)]
pub struct Mapping {
    /// The action that a record is.
    pub step: Arc<str>,
    /// The action that may be taken any number of times before it.
    pub internal: Option<Arc<str>>,
    /// The keys that lead to a record's name.
    pub label: Vec<String>,
}

impl Mapping {
    /// From the names in `[model]`, or in the flags for them.
    pub fn named(
        outline: &Outline,
        step: Option<String>,
        internal: Option<String>,
        label: Option<String>,
    ) -> Result<Option<Self>, Complaint> {
        let Some(step) = step else {
            let needless = "--map-internal and --label are for the records of a mapping";
            return internal
                .or(label)
                .map_or(Ok(None), |_| Err((needless.into(), "give --map, or set `model.map`".into())));
        };
        internal.iter().chain([&step]).try_for_each(|name| Self::check_operator(outline, name))?;
        let label = label.iter().flat_map(|path| path.split('.')).map(str::to_owned).collect();
        Ok(Some(Self { step: step.into(), internal: internal.map(Into::into), label }))
    }

    fn check_operator(outline: &Outline, name: &str) -> Result<(), Complaint> {
        match outline.action(name)?.params.len() {
            1 => Ok(()),
            count => Err((
                format!("{name} takes {count} arguments"),
                format!("a mapping takes the record: write {name}(e) == …"),
            )),
        }
    }

    /// It has no outcome yet.
    pub fn event(&self, record: Json) -> Event {
        if is_reset(&record) {
            return Event::reset();
        }
        Event { name: self.name_of(&record), record: Some(Arc::new(record)), ..Event::default() }
    }

    pub fn name_of(&self, record: &Json) -> Arc<str> {
        let label = self
            .label
            .iter()
            .try_fold(record, |json, key| json.get(key).or_else(|| json.get(key.parse::<usize>().ok()?)));
        match label.filter(|_| !self.label.is_empty()) {
            Some(Json::String(label)) if !label.is_empty() => clip(label, 80).into(),
            Some(label @ (Json::Number(_) | Json::Bool(_))) => label.to_string().into(),
            _ => self.step.clone(),
        }
    }
}

/// A log may have a `reset` field of its own, so only the protocol's event counts, which says nothing else.
fn is_reset(record: &Json) -> bool {
    let is_blank =
        |value: &Json| value.is_null() || value == "" || value.as_object().is_some_and(|fields| fields.is_empty());
    let said = Vec::from_iter(record.as_object().into_iter().flatten().filter(|(_, value)| !is_blank(value)));
    matches!(said[..], [(key, Json::Bool(true))] if key.eq_ignore_ascii_case("reset"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_record_is_named_by_its_label_and_only_the_protocols_reset_is_one() {
        let mapping = Mapping { step: "Map".into(), internal: None, label: vec!["event".into(), "0".into()] };
        for (record, name, is_reset) in [
            (json!({"event": ["Vote"]}), "Vote", false),
            (json!({"event": {"0": 7}}), "7", false),
            (json!({"event": [], "reset": true}), "Map", false),
            (json!({"Name": "", "Params": null, "Reset": true}), "", true),
            (json!({"Name": "Vote", "Reset": false}), "Map", false),
        ] {
            let event = mapping.event(record);
            assert_eq!((&*event.name, event.reset), (name, is_reset));
        }
    }
}
