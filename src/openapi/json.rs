//! Looks into JSON that may have any shape.

use crate::trace::Json;

/// A value as text, with no quotes around a string.
pub fn unquoted(value: &Json) -> String {
    match value {
        Json::String(text) => text.clone(),
        Json::Null => String::new(),
        other => other.to_string(),
    }
}

/// The members of a list, and none of anything else.
pub fn members(node: &Json) -> &[Json] {
    node.as_array().map_or(&[], Vec::as_slice)
}

/// The entries of an object, and none of anything else.
pub fn entries(node: &Json) -> impl Iterator<Item = (&String, &Json)> {
    node.as_object().into_iter().flatten()
}

/// A field's name as a step of a JSON pointer.
pub fn pointer_step(name: &str) -> String {
    name.replace('~', "~0").replace('/', "~1")
}

/// The name that a step of a JSON pointer stands for.
pub fn pointer_name(step: &str) -> String {
    step.replace("~1", "/").replace("~0", "~")
}
