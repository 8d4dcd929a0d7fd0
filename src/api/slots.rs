//! The places in one request that hold a value, or that could.

use crate::openapi::{HIDDEN, Operation, Schema, entries, flatten, members, pointer_name, pointer_step, types};
use crate::trace::{Input, Json};

const DEEPEST: usize = 8;
const MOST_SLOTS: usize = 400;
const MOST_BRANCHES: usize = 8;

#[derive(Clone, Debug)]
pub struct Slot {
    /// Into `Input::to_json`.
    pub pointer: String,
    /// `None` for a field that the request lacks.
    pub value: Option<Json>,
    pub is_required: bool,
    /// What the document says of it, which may be nothing.
    pub flat: Json,
    pub schema: Option<Schema>,
}

impl Slot {
    /// The names that lead to it, without its part of the request and any index.
    pub fn names(&self) -> Vec<String> {
        self.pointer.split('/').skip(2).filter(|step| !is_index(step)).map(pointer_name).collect()
    }

    pub fn name(&self) -> String {
        self.names().pop().unwrap_or_default()
    }

    pub fn key(&self) -> String {
        slot_key(&argument_for(&self.pointer))
    }

    pub fn is_in(&self, part: &str) -> bool {
        self.pointer.split('/').nth(1) == Some(part)
    }

    /// Whether it holds a text or a number that the document leaves open, and so could name something.
    pub fn is_open(&self) -> bool {
        let is_scalar = match &self.value {
            Some(Json::Null) | None => matches!(self.kind(), None | Some("string" | "integer" | "number")),
            Some(value) => value.is_string() || value.is_number(),
        };
        is_scalar && self.flat.get("enum").or(self.flat.get("const")).is_none()
    }

    pub fn kind(&self) -> Option<&str> {
        types(&self.flat).first().copied()
    }

    pub fn description(&self) -> &str {
        self.flat["description"].as_str().unwrap_or_default()
    }
}

fn is_index(step: &str) -> bool {
    !step.is_empty() && step.bytes().all(|byte| byte.is_ascii_digit())
}

/// The name of the argument by which a step puts an id at a pointer.
pub fn argument_for(pointer: &str) -> String {
    match &Vec::from_iter(pointer.split('/').skip(1))[..] {
        ["path", name] => pointer_name(name),
        // The id takes the place of a whole list of them.
        [part, name] | [part, name, "0"] if !is_index(name) => format!("{part}.{}", pointer_name(name)),
        steps => steps.join("/"),
    }
}

/// The pointer at which an argument that is no path parameter goes.
pub fn pointer_of(argument: &str) -> Option<String> {
    match argument.split_once(['.', '/']) {
        Some(("body" | "query" | "header", _)) if argument.split('.').next()?.contains('/') => {
            Some(format!("/{argument}"))
        }
        Some((part @ ("body" | "query" | "header"), name)) => Some(format!("/{part}/{}", pointer_step(name))),
        _ => None,
    }
}

/// An argument's name with `*` for each index, so that a fact holds for every member of a list.
pub fn slot_key(argument: &str) -> String {
    Vec::from_iter(argument.split('/').map(|step| if is_index(step) { "*" } else { step })).join("/")
}

/// Sets the value at a pointer, with the objects around it, or takes it out.
pub fn put(input: &mut Input, pointer: &str, value: Option<Json>) {
    let mut request = input.to_json();
    let steps = Vec::from_iter(pointer.split('/').skip(1).map(pointer_name));
    put_within(&mut request, &steps, value);
    input.set_from_json(request);
}

fn put_within(holder: &mut Json, steps: &[String], value: Option<Json>) {
    let Some((step, deeper)) = steps.split_first() else {
        *holder = value.unwrap_or_default();
        return;
    };
    let is_removal = value.is_none();
    if holder.is_null() && !is_removal {
        *holder = if is_index(step) { Json::Array(Vec::new()) } else { Json::Object(Default::default()) };
    }
    match (holder, step.parse::<usize>()) {
        (Json::Object(fields), _) if is_removal && deeper.is_empty() => drop(fields.shift_remove(step)),
        (Json::Object(fields), _) if !is_removal || fields.contains_key(step) => {
            put_within(fields.entry(step).or_insert(Json::Null), deeper, value);
        }
        (Json::Array(items), Ok(place)) if place < items.len() && is_removal && deeper.is_empty() => {
            drop(items.remove(place))
        }
        (Json::Array(items), Ok(place)) if place < items.len() + usize::from(!is_removal) => {
            items.resize(items.len().max(place + 1), Json::Null);
            put_within(&mut items[place], deeper, value);
        }
        _ => {}
    }
}

/// Those that hold others come first.
pub fn slots(operation: &Operation, input: &Input) -> Vec<Slot> {
    let (request, mut found) = (input.to_json(), Vec::new());
    for param in &operation.params {
        let (pointer, first) = (format!("/{}/{}", param.place.name(), pointer_step(&param.name)), found.len());
        let value = request.pointer(&pointer);
        walk(Some(&param.schema), param.schema.json(), pointer, value, param.is_required, &mut found);
        if !param.description.is_empty() {
            found[first..].iter_mut().for_each(|slot| slot.flat["description"] = param.description.as_str().into());
        }
    }
    let value = input.media.as_ref().map(|_| &input.body);
    match &operation.body {
        Some(body) => {
            walk(Some(&body.schema), body.schema.json(), "/body".to_owned(), value, body.is_required, &mut found)
        }
        None if value.is_some() => walk(None, &Json::Null, "/body".to_owned(), value, false, &mut found),
        None => {}
    }
    found
}

fn walk(
    schema: Option<&Schema>,
    part: &Json,
    pointer: String,
    value: Option<&Json>,
    is_required: bool,
    found: &mut Vec<Slot>,
) {
    let flat = schema.map_or_else(|| Json::Object(Default::default()), |schema| branch_for(schema, part, value));
    if flat[HIDDEN] == true && value.is_none() || found.len() >= MOST_SLOTS {
        return;
    }
    let slot = Slot {
        pointer: pointer.clone(),
        value: value.cloned(),
        is_required,
        flat: flat.clone(),
        schema: schema.cloned(),
    };
    found.push(slot);
    match value {
        _ if pointer.matches('/').count() > DEEPEST => {}
        Some(Json::Object(fields)) => {
            let absent = entries(&flat["properties"]).map(|(name, _)| name).filter(|name| !fields.contains_key(*name));
            for name in fields.keys().chain(absent) {
                let inner = flat["properties"].get(name).unwrap_or(&flat["additionalProperties"]);
                let is_required = members(&flat["required"]).iter().any(|it| it == name);
                walk(schema, inner, format!("{pointer}/{}", pointer_step(name)), fields.get(name), is_required, found);
            }
        }
        Some(Json::Array(items)) => {
            for (place, item) in items.iter().enumerate().take(3) {
                let first = found.len();
                walk(schema, &flat["items"], format!("{pointer}/{place}"), Some(item), true, found);
                if let Some(slot) = found.get_mut(first).filter(|slot| slot.description().is_empty()) {
                    slot.flat["description"] = flat["description"].clone();
                }
            }
        }
        _ => {}
    }
}

/// One level of a schema, in the branch that a value is most like.
fn branch_for(schema: &Schema, part: &Json, value: Option<&Json>) -> Json {
    let (mut widest, mut best) = (1, (i64::MIN, Json::Null));
    for branch in 0..MOST_BRANCHES {
        let mut choose = |branches: &[Json]| {
            widest = widest.max(branches.len());
            branch % branches.len().max(1)
        };
        let flat = flatten(schema.root(), part, &mut choose);
        let likeness = likeness(schema, &flat, value);
        if likeness > best.0 {
            best = (likeness, flat);
        }
        if branch + 1 >= widest {
            break;
        }
    }
    best.1
}

fn likeness(schema: &Schema, flat: &Json, value: Option<&Json>) -> i64 {
    let kind = types(flat).first().copied();
    match value {
        Some(Json::Object(fields)) if matches!(kind, None | Some("object")) => {
            let is_described = |(name, value): &(&String, &Json)| {
                let field = flat["properties"].get(name).map(|it| flatten(schema.root(), it, &mut |_| 0));
                field.is_some_and(|it| it.get("const").or(it.get("x-tagged")).is_none_or(|fixed| fixed == *value))
            };
            1 + fields.iter().filter(is_described).count() as i64
        }
        Some(Json::Array(_)) => i64::from(kind == Some("array")),
        Some(Json::String(_)) => i64::from(kind == Some("string")),
        Some(Json::Number(_)) => i64::from(matches!(kind, Some("integer" | "number"))),
        _ => -i64::from(kind == Some("null")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_argument_leads_back_to_its_pointer() {
        for (pointer, argument, key) in [
            ("/query/a.b", "query.a.b", "query.a.b"),
            ("/body/a~1b", "body.a/b", "body.a/b"),
            ("/body/0/id", "body/0/id", "body/*/id"),
            ("/body/0", "body/0", "body/*"),
            ("/body/lines/2/a.b", "body/lines/2/a.b", "body/lines/*/a.b"),
        ] {
            assert_eq!((&*argument_for(pointer), &*slot_key(argument)), (argument, key));
            assert_eq!(pointer_of(argument).as_deref(), Some(pointer));
        }
        assert_eq!((&*argument_for("/path/id"), pointer_of("id")), ("id", None));
    }

    #[test]
    fn putting_makes_what_is_around_a_value_and_removing_makes_nothing() {
        let mut input = Input::default();
        put(&mut input, "/body/a/0/b", Some(1.into()));
        put(&mut input, "/body/c/d", None);
        assert_eq!(input.body, json!({"a": [{"b": 1}]}));
        put(&mut input, "/body/a/0", None);
        assert_eq!(input.body, json!({"a": []}));
    }
}
