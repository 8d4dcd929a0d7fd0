//! Behaviours of the model in the Informal Trace Format, Apalache's ADR-015.

use std::path::{Path, PathBuf};

use base::error::Result;
use serde_json::json;
use tla::{Outline, to_json};

use super::terminal::{field, say, warn};
use crate::model::{Moment, Outset, Space, find_behaviour};
use crate::store::write_atomically;
use crate::trace::{Event, Fields, Json};

/// The variable in which Quint's traces name the action.
const ACTION_TAKEN: &str = "mbt::actionTaken";
const MOST_FILES: usize = 1_000;

/// Some readers take only text in the fields of `#meta` that they do not know.
pub fn itf(outline: &Outline, moments: &[Moment], description: &str) -> Json {
    let states = moments.iter().enumerate().map(|(index, Moment { step, state })| {
        let (action, call) = step.as_ref().map_or(("init", "init".to_owned()), |it| (&it.operator, it.to_string()));
        let mut fields = Fields::from_iter([("#meta".to_owned(), json!({"index": index, "step": call}))]);
        fields.extend(outline.variables.iter().cloned().zip(state.values().iter().map(to_json).map(with_bigints)));
        fields.insert(ACTION_TAKEN.to_owned(), action.into());
        Json::Object(fields)
    });
    let source = outline.files.first().and_then(|spec| spec.file_name()).unwrap_or_default();
    json!({
        "#meta": {
            "format": "ITF",
            "format-description": "https://apalache-mc.org/docs/adr/015adr-trace.html",
            "source": source.to_string_lossy(),
            "status": "violation",
            "description": description,
        },
        "vars": outline.variables.iter().map(String::as_str).chain([ACTION_TAKEN]).collect::<Json>(),
        "states": states.collect::<Json>(),
    })
}

/// ITF tags every integer, however small.
fn with_bigints(json: Json) -> Json {
    match json {
        Json::Number(number) => json!({"#bigint": number.to_string()}),
        Json::Array(items) => items.into_iter().map(with_bigints).collect(),
        Json::Object(fields) => fields.into_iter().map(|(name, value)| (name, with_bigints(value))).collect(),
        _ => json,
    }
}

/// Writes counterexamples into a folder, numbered as they come.
pub struct Exporter {
    folder: PathBuf,
    asked: usize,
}

impl Exporter {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, asked: 0 }
    }

    /// Saves a behaviour that explains the events, under a name made from their file's, and says where.
    pub fn export(
        &mut self,
        space: &mut Space,
        outset: Outset,
        events: &[Event],
        source: &Path,
        description: &str,
    ) -> Result<()> {
        self.asked += 1;
        if self.asked > MOST_FILES {
            if self.asked == MOST_FILES + 1 {
                warn(&format!("only the first {MOST_FILES} counterexamples are written"));
            }
            return Ok(());
        }
        let Some(moments) = find_behaviour::find(space, outset, events)? else {
            warn("no counterexample is written for this trace: the search for its states grew too large");
            return Ok(());
        };
        let description = match outset {
            Outset::Initial(_) => description.to_owned(),
            Outset::Midway(_) => format!("{description} (the end of a long trace: the first state is not initial)"),
        };
        let stem = source.file_stem().unwrap_or_default().to_string_lossy();
        let path = self.folder.join(format!("{stem}-{}.itf.json", self.asked));
        write_atomically(&path, &format!("{:#}\n", itf(&space.outline, &moments, &description)))?;
        let mut line = String::new();
        field(&mut line, "itf", &path.display().to_string());
        say(line);
        Ok(())
    }
}
