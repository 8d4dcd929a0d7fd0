//! The data of one request to an OpenAPI operation.

use serde::{Deserialize, Serialize};

use super::type_aliases::Json;

pub type Fields = serde_json::Map<String, Json>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Input {
    #[serde(skip_serializing_if = "Fields::is_empty")]
    pub path: Fields,
    #[serde(skip_serializing_if = "Fields::is_empty")]
    pub query: Fields,
    #[serde(skip_serializing_if = "Fields::is_empty")]
    pub headers: Fields,
    #[serde(skip_serializing_if = "Fields::is_empty")]
    pub cookies: Fields,
    /// The body's media type. There is a body exactly if this is set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub media: Option<String>,
    #[serde(skip_serializing_if = "Json::is_null")]
    pub body: Json,
    /// How it breaks the document's schema, if it does so on purpose.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invalid: Option<String>,
    /// It holds a value that few clients would send, so that neither a refusal nor a success is a fault.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub odd: bool,
    /// Takes the place of the operation's, which its path is not documented to have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<String>,
    /// For each `***` that stands for a secret: its JSON pointer, and `pin.KEY` or `env.NAME`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub references: Vec<(String, String)>,
    /// The JSON pointers of the texts that the service wants just so, and that therefore carry no marker.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fixed: Vec<String>,
}

impl Input {
    pub fn size(&self) -> usize {
        self.values().map(|value| value.to_string().len()).sum()
    }

    /// Whether a pointer leads to a fixed value, or into one.
    pub fn is_fixed(&self, pointer: &str) -> bool {
        self.fixed
            .iter()
            .any(|it| pointer.strip_prefix(it).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')))
    }

    /// The names of its parameters outside the path.
    pub fn parameter_names(&self) -> impl Iterator<Item = &String> {
        self.headers.keys().chain(self.query.keys()).chain(self.cookies.keys())
    }

    /// Copies that each lack one parameter, or one part of the body.
    pub fn simpler(&self) -> Vec<Self> {
        let without = |fields: &Fields| {
            smaller(&Json::Object(fields.clone())).into_iter().filter_map(|it| it.as_object().cloned())
        };
        let query = without(&self.query).map(|query| Self { query, ..self.clone() });
        let headers = without(&self.headers).map(|headers| Self { headers, ..self.clone() });
        let cookies = without(&self.cookies).map(|cookies| Self { cookies, ..self.clone() });
        let path = without(&self.path).map(|path| Self { path, ..self.clone() });
        query
            .chain(path)
            .chain(headers)
            .chain(cookies)
            .chain(smaller(&self.body).into_iter().map(|body| Self { body, ..self.clone() }))
            .collect()
    }

    /// As one object with `path`, `query`, `header`, `cookie` and `body`, so that a JSON pointer reaches any field.
    pub fn to_json(&self) -> Json {
        let Self { path, query, headers, cookies, body, .. } = self;
        serde_json::json!({"path": path, "query": query, "header": headers, "cookie": cookies, "body": body})
    }

    pub fn set_from_json(&mut self, mut request: Json) {
        let mut fields = |place: &str| request[place].as_object_mut().map(std::mem::take).unwrap_or_default();
        [self.path, self.query, self.headers, self.cookies] = ["path", "query", "header", "cookie"].map(&mut fields);
        self.body = request["body"].take();
    }

    pub fn values(&self) -> impl Iterator<Item = &Json> {
        [&self.path, &self.query, &self.headers, &self.cookies].into_iter().flat_map(Fields::values).chain([&self.body])
    }
}

/// Whether it does not fit in 32 bits, as a number or as the text of one.
pub fn is_large_number(value: &Json) -> bool {
    let in_text = || value.as_str().filter(|it| !it.contains(['e', 'E']) || it.len() < 8)?.parse::<f64>().ok();
    value.as_f64().or_else(in_text).is_some_and(|it| it.abs() >= f64::from(i32::MAX))
}

/// Whether a character means something to a query language or a pattern.
pub fn is_special(character: char) -> bool {
    character.is_control() || "'\"%\\([*{!".contains(character)
}

/// The boldest cuts come first.
fn smaller(value: &Json) -> Vec<Json> {
    const WIDEST: usize = 64;
    match value {
        Json::Object(fields) => {
            let changed = |name: &String, inner: Option<Json>| {
                let mut fields = fields.clone();
                match inner {
                    Some(inner) => fields.insert(name.clone(), inner),
                    None => fields.shift_remove(name),
                };
                Json::Object(fields)
            };
            let inner = fields
                .iter()
                .take(WIDEST)
                .flat_map(|(name, inner)| smaller(inner).into_iter().map(|inner| changed(name, Some(inner))));
            fields.keys().take(WIDEST).map(|name| changed(name, None)).chain(inner).collect()
        }
        Json::Array(items) if items.len() == 1 => std::iter::once(Vec::new())
            .chain(smaller(&items[0]).into_iter().map(|item| vec![item]))
            .map(Json::Array)
            .collect(),
        Json::Array(items) if !items.is_empty() => items.chunks(items.len().div_ceil(2)).map(Json::from).collect(),
        // The sign alone may be what fails.
        Json::Number(number) if is_large_number(value) && number.as_f64() < Some(0.0) => vec![1.into(), (-1).into()],
        Json::Number(number) if is_large_number(value) || number.as_f64() < Some(0.0) => vec![1.into()],
        Json::String(text) if is_large_number(value) && text.starts_with('-') => vec!["1".into(), "-1".into()],
        Json::String(_) if is_large_number(value) => vec!["1".into()],
        Json::String(text) => {
            let plain = text.replace(|it: char| is_special(it) || !it.is_ascii(), "");
            let half = (text.len() > 16).then(|| text.chars().take(text.chars().count() / 2).collect());
            (plain != *text).then_some(plain).into_iter().chain(half).map(Json::String).collect()
        }
        _ => Vec::new(),
    }
}
