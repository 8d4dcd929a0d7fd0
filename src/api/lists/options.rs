//! What the parameters of a list are for, by their names and schemas.

use crate::api::entities::id_text;
use crate::api::names;
use crate::api::spelling::{plain, singular};
use crate::openapi::json::entries;
use crate::openapi::members;
use crate::openapi::operation::{Operation, Place};
use crate::openapi::schema::HIDDEN;
use crate::openapi::schema::flatten::{first_branch, flatten, types};
use crate::trace::{Fields, Input, Json, Purpose};

/// A query parameter, or a field of the body where a list is asked for by POST.
#[derive(Clone, Debug)]
pub struct ListOption {
    pub name: String,
    pub purpose: Purpose,
    pub is_required: bool,
    pub schema: Json,
    is_in_body: bool,
    /// The parameter whose object it is a field of, as `page` is of `pageable`.
    within: Option<String>,
}

const COUNTS: [(Purpose, names::Words); 3] = [
    (Purpose::PageSize, names::PAGE_SIZES),
    (Purpose::Offset, names::OFFSETS),
    (Purpose::PageNumber, names::PAGE_NUMBERS),
];
const OTHERS: [(Purpose, names::Words); 5] = [
    (Purpose::Selection, names::SELECTIONS),
    (Purpose::Cursor, names::CURSORS),
    (Purpose::LastId, names::LAST_IDS),
    (Purpose::Order, names::ORDERS),
    (Purpose::Search, names::SEARCHES),
];

impl Operation {
    pub fn list_options(&self) -> Vec<ListOption> {
        let flat = |root: &Json, schema: &Json| flatten(root, schema, &mut first_branch);
        let query = self.params.iter().filter(|param| param.place == Place::Query);
        let mut options = Vec::new();
        for param in query {
            let (root, mut whole) = (param.schema.root(), flat(param.schema.root(), param.schema.json()));
            whole.as_object_mut().map(|it| it.insert("description".to_owned(), param.description.as_str().into()));
            let field = |(name, schema): (&String, &Json)| {
                let is_required = param.is_required && members(&whole["required"]).iter().any(|it| it == name);
                ListOption {
                    within: Some(param.name.clone()),
                    ..ListOption::new(name, flat(root, schema), is_required, false)
                }
            };
            match whole.get("properties") {
                Some(fields) => options.extend(entries(fields).map(field)),
                None => options.push(ListOption::new(&param.name, whole, param.is_required, false)),
            }
        }
        if let Some(schema) = self.body.as_ref().map(|body| &body.schema) {
            let body = flat(schema.root(), schema.json());
            let is_required =
                |name: &str| body["required"].as_array().is_some_and(|names| names.contains(&name.into()));
            options.extend(
                entries(&body["properties"])
                    .map(|(name, field)| ListOption::new(name, flat(schema.root(), field), is_required(name), true)),
            );
        }
        options
    }
}

impl ListOption {
    fn new(name: &str, schema: Json, is_required: bool, is_in_body: bool) -> Self {
        let is_number = matches!(types(&schema).first(), Some(&("integer" | "number")));
        let mut known = COUNTS.iter().filter(|_| is_number).chain(&OTHERS);
        // As `fields[notes]` and `filter[search]` are.
        let (outer, inner) = name.split_once('[').unwrap_or_default();
        let is_called = |(purpose, words): &&(Purpose, names::Words)| {
            words.has(&plain(name))
                || *purpose == Purpose::Selection && words.iter().any(|it| it == outer)
                || *purpose == Purpose::Search && words.has(&plain(inner)) && !inner.is_empty()
        };
        let purpose = known.find(is_called).map_or(Purpose::Other, |it| it.0);
        Self { name: name.to_owned(), purpose, is_required, schema, is_in_body, within: None }
    }

    /// The field that it is named after: `status` for `filter[status]`, `tags` for `tag`, `pet_id` for `pet`.
    pub fn field_in<'a>(&self, fields: &'a Fields) -> Option<&'a String> {
        if self.purpose != Purpose::Other {
            return None;
        }
        let stem = |name: &str| singular(plain(name).trim_start_matches("filter")).trim_end_matches("id").to_owned();
        let namesake = fields.keys().find(|name| plain(name) == plain(&self.name));
        namesake.or_else(|| fields.keys().find(|name| !stem(name).is_empty() && stem(name) == stem(&self.name)))
    }

    /// Whether a request asks by it for an order that is new for every page.
    pub fn shuffles(&self, input: &Input) -> bool {
        self.value_in(input).is_some_and(|value| names::SHUFFLES.has(&id_text(value)))
    }

    /// The values that its schema lists, or that of its members does.
    pub fn choices(&self) -> Option<&Vec<Json>> {
        self.schema["enum"].as_array().or(self.schema["items"]["enum"].as_array())
    }

    /// Those of them that an entity may have. A filter may also take one that leaves nothing out.
    pub fn real_choices(&self) -> impl Iterator<Item = &str> {
        self.choices().into_iter().flatten().filter_map(Json::as_str).filter(|word| !names::WILDCARDS.has(word))
    }

    /// Whether no request can ask for the whole list.
    pub fn narrows_always(&self) -> bool {
        self.is_required && matches!(self.purpose, Purpose::Other | Purpose::Search)
    }

    /// A `size` or a `count` may be a filter.
    pub fn is_surely_a_page_size(&self) -> bool {
        !names::VAGUE_SIZES.has(&plain(&self.name))
    }

    pub fn is_list(&self) -> bool {
        types(&self.schema).first() == Some(&"array")
    }

    pub fn is_object(&self) -> bool {
        types(&self.schema).first() == Some(&"object")
    }

    pub fn is_sendable_in_body(&self) -> bool {
        self.is_in_body && self.schema[HIDDEN] != true
    }

    pub fn is_text(&self) -> bool {
        types(&self.schema).first() == Some(&"string")
    }

    pub fn is_writable_integer(&self) -> bool {
        types(&self.schema).first() == Some(&"integer") && self.schema[HIDDEN] != true
    }

    pub fn value_in<'a>(&self, input: &'a Input) -> Option<&'a Json> {
        match &self.within {
            _ if self.is_in_body => input.body.get(&self.name),
            Some(outer) => input.query.get(outer)?.get(&self.name),
            None => input.query.get(&self.name),
        }
    }

    /// The input with this option set, or without it.
    pub fn set(&self, input: &Input, value: Option<Json>) -> Input {
        let mut input = input.clone();
        let fields = match &self.within {
            _ if self.is_in_body => input.body.as_object_mut(),
            Some(outer) if value.is_some() => input.query.entry(outer).or_insert(Fields::new().into()).as_object_mut(),
            Some(outer) => input.query.get_mut(outer).and_then(Json::as_object_mut),
            None => Some(&mut input.query),
        };
        match (fields, value) {
            (Some(fields), Some(value)) => drop(fields.insert(self.name.clone(), value)),
            (Some(fields), None) => drop(fields.shift_remove(&self.name)),
            (None, _) => {}
        }
        input
    }
}
