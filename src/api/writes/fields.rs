//! The fields of a request wherever they stand, and what their names and schemas say of them.

use indexmap::IndexMap;

use crate::openapi::json::{entries, members, pointer_step};
use crate::openapi::operation::Operation;
use crate::openapi::schema::HIDDEN;
use crate::openapi::schema::flatten::{first_branch, flatten, types};
use crate::trace::Json;

const MAX_DEPTH: usize = 6;
const MAX_FIELDS: usize = 500;

/// Stands for every member of a list.
pub const EACH: &str = "*";

/// Where a field stands: `query`, `header`, `cookie`, `path` or `body`, and then names.
pub type Position = Vec<String>;

#[derive(Clone, Debug, Default)]
pub struct Field {
    /// By what holds it.
    pub is_required: bool,
    /// A string or an integer, and no enum: it could name something.
    pub is_open: bool,
    pub is_text: bool,
    pub format: Option<String>,
    pub has_example: bool,
}

/// Those that hold others too.
pub fn fields_of(operation: &Operation) -> IndexMap<Position, Field> {
    let params = operation.params.iter().map(|it| (vec![it.place.name(), &it.name], &it.schema, it.is_required));
    let body = operation.body.iter().map(|it| (vec!["body"], &it.schema, it.is_required));
    let mut fields = IndexMap::new();
    for (position, schema, is_required) in params.chain(body) {
        // Breadth first, so that the limit cuts off only what lies deepest.
        let start = Position::from_iter(position.into_iter().map(str::to_owned));
        let mut open = std::collections::VecDeque::from([(start, schema.json().clone(), is_required, false)]);
        while let Some((position, part, is_required, has_example)) = open.pop_front() {
            let flat = flatten(schema.root(), &part, &mut first_branch);
            if flat[HIDDEN] == true || position.len() > MAX_DEPTH || fields.len() > MAX_FIELDS {
                continue;
            }
            let has_example = has_example || flat.get("examples").or(flat.get("default")).is_some();
            let below = |name: &str| [&position[..], &[name.to_owned()]].concat();
            open.extend(entries(&flat["properties"]).map(|(name, inner)| {
                (below(name), inner.clone(), members(&flat["required"]).iter().any(|it| it == name), has_example)
            }));
            open.extend(flat.get("items").map(|items| (below(EACH), items.clone(), true, has_example)));
            let (kind, is_listed) = (types(&flat).first().copied(), flat.get("enum").or(flat.get("const")).is_some());
            let is_open = !is_listed && matches!(kind, None | Some("string" | "integer" | "number"));
            let format = flat["format"].as_str().map(str::to_owned);
            fields
                .insert(position, Field { is_required, is_open, is_text: kind == Some("string"), format, has_example });
        }
    }
    fields
}

/// The last name in a position, or nothing for a body that is a bare value or a list of them.
pub fn name_in(position: &[String]) -> &str {
    position.iter().skip(1).rfind(|name| *name != EACH).map_or("", String::as_str)
}

/// The JSON pointer and the position of each scalar in a value.
pub fn leaves(value: &Json, pointer: String, position: Position, found: &mut Vec<(String, Position)>) {
    let mut enter = |inner, step: String, name: &str| {
        leaves(inner, format!("{pointer}/{step}"), [&position[..], &[name.to_owned()]].concat(), found);
    };
    match value {
        Json::Object(fields) => {
            fields.iter().for_each(|(name, inner)| enter(inner, pointer_step(name), name));
        }
        Json::Array(items) => items.iter().zip(0..).for_each(|(item, index)| enter(item, format!("{index}"), EACH)),
        _ => found.push((pointer, position)),
    }
}

/// Which of an entity's values a field takes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Id,
    /// What its path ends with.
    Address,
    /// What this field of the request that made it held.
    Sent(String),
}
