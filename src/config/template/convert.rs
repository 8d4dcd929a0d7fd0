//! Between templates' values, JSON and text.

use minijinja::Value;

use crate::trace::Json;

/// Booleans are spelled as in JSON, not as in Python.
pub fn plain_text(value: &Value) -> String {
    match value.kind() {
        minijinja::value::ValueKind::Bool => value.is_true().to_string(),
        _ => value.to_string(),
    }
}

/// A map whose keys JSON cannot hold becomes its text.
pub fn to_json(value: &Value) -> Json {
    serde_json::to_value(value).unwrap_or_else(|_| Json::String(value.to_string()))
}

pub fn from_json(json: &Json) -> Value {
    minijinja::value::Serde(json).into()
}
