//! An operation as a request in the config: generated data, with expressions in some of its fields.

use itertools::Itertools;
use rand::SeedableRng;
use reqwest::Method;
use toml::Value;

use super::names::is_plain_word;
use super::toml_writer::Page;
use crate::api::{ApiMap, DataStyle, Filled, Want, Write, Writes};
use crate::config::verbatim;
use crate::openapi::{Document, Operation};
use crate::trace::{Input, Json, Rng, fresh, hash_of};

const SAMPLES: usize = 40;
const MOST_CHOICES: usize = 4;
const FORM: &str = "application/x-www-form-urlencoded";
/// As long as `ns` and a few names from the model.
const SAMPLE_NAME: &str = "t0a1b2c3d4e5a1b1";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Field {
    Path(String),
    Query(String),
    Body(String),
    /// Any other, by its JSON pointer into the whole request.
    Deep(String),
}

impl Field {
    pub fn at(pointer: &str) -> Self {
        let is_plain = |name: &str| !name.contains('~') && name.parse::<usize>().is_err();
        match pointer.split('/').collect::<Vec<_>>()[..] {
            ["", "query", name] if is_plain(name) => Self::Query(name.to_owned()),
            ["", "body", name] if is_plain(name) => Self::Body(name.to_owned()),
            _ => Self::Deep(pointer.to_owned()),
        }
    }

    pub fn name(&self) -> &str {
        let (Self::Path(name) | Self::Query(name) | Self::Body(name) | Self::Deep(name)) = self;
        name
    }

    fn of(&self, input: &Input) -> Option<Json> {
        match self {
            Self::Path(name) => input.path.get(name).cloned(),
            Self::Query(name) => input.query.get(name).cloned(),
            Self::Body(name) => input.body.get(name).cloned(),
            Self::Deep(pointer) => input.to_json().pointer(pointer).cloned(),
        }
    }

    fn put(&self, input: &mut Input, value: Json) {
        let fields = match self {
            Self::Path(_) => Some(&mut input.path),
            Self::Query(_) => Some(&mut input.query),
            Self::Body(_) => input.body.as_object_mut(),
            Self::Deep(pointer) => {
                let mut request = input.to_json();
                request.pointer_mut(pointer).into_iter().for_each(|slot| *slot = value.clone());
                return input.set_from_json(request);
            }
        };
        fields.into_iter().for_each(|fields| _ = fields.insert(self.name().to_owned(), value.clone()));
    }
}

pub struct Draft<'a> {
    document: &'a Document,
    pub operation: &'a Operation,
    pub input: Input,
    expressions: Vec<(Field, String)>,
}

impl<'a> Draft<'a> {
    pub fn new(api: &'a ApiMap, operation: &'a Operation) -> Self {
        let document = &api.document;
        let mut rng = Rng::seed_from_u64(hash_of(&operation.name));
        let mut input = document.generate(operation, DataStyle::Minimal, &mut rng);
        // An update should change something, though not what the entity is known by.
        if operation.method == Method::PATCH && input.body.as_object().is_some_and(|body| body.is_empty()) {
            let fuller = (0..SAMPLES).map(|_| document.generate(operation, DataStyle::Typical, &mut rng).body);
            let mut fields = fuller.filter_map(|body| body.as_object().cloned()).flatten();
            let harmless = fields.find(|(name, value)| !value.is_null() && !api.field(name).is_identifying);
            harmless.into_iter().for_each(|(name, value)| Field::Body(name).put(&mut input, value));
        }
        Self::of(document, operation, input)
    }

    pub fn of(document: &'a Document, operation: &'a Operation, input: Input) -> Self {
        Self { document, operation, input, expressions: Vec::new() }
    }

    /// A config has only JSON and form bodies.
    pub fn is_sendable(&self) -> bool {
        self.input.media.is_none() || self.is_json() || self.is_form()
    }

    fn is_json(&self) -> bool {
        self.input.media.as_ref().is_some_and(|media| media.contains("json"))
    }

    fn is_form(&self) -> bool {
        self.input.media.as_ref().is_some_and(|media| media.starts_with(FORM)) && self.input.body.is_object()
    }

    /// The strings, numbers and booleans that have no expression yet.
    pub fn open_fields(&self) -> Vec<Field> {
        let Input { path, query, body, .. } = &self.input;
        let body = body.as_object().into_iter().flatten().map(|(name, _)| Field::Body(name.clone()));
        let all = path.keys().cloned().map(Field::Path).chain(query.keys().cloned().map(Field::Query)).chain(body);
        let is_scalar = |field: &Field| self.value(field).is_some_and(|value| !value.is_array() && !value.is_object());
        all.filter(|field| is_scalar(field) && self.expressions.iter().all(|(filled, _)| filled != field)).collect()
    }

    pub fn value(&self, field: &Field) -> Option<Json> {
        field.of(&self.input)
    }

    pub fn expression(&self, field: &Field) -> Option<&str> {
        self.expressions.iter().find(|(filled, _)| filled == field).map(|(_, expression)| &**expression)
    }

    pub fn fill(&mut self, field: Field, expression: String) {
        self.expressions.retain(|(filled, _)| *filled != field);
        self.expressions.push((field, expression));
    }

    /// Gives a field a value in place of any expression.
    pub fn set(&mut self, field: &Field, value: Json) {
        self.expressions.retain(|(filled, _)| filled != field);
        field.put(&mut self.input, value);
    }

    /// Gives a field the value that it has in another request.
    pub fn keep(&mut self, field: &Field, other: &Input) {
        field.of(other).into_iter().for_each(|value| self.set(field, value));
    }

    /// Gives a field a value that is new for each trace, and for each value of `params`.
    pub fn freshen(&mut self, field: Field, params: &[impl AsRef<str>]) {
        let Some(sample) = self.value(&field) else { return };
        // A brace would end the template.
        let sample = sample.to_string().replace('{', r"\u007b").replace('}', r"\u007d");
        let arguments = [sample.as_str()].into_iter().chain(params.iter().map(AsRef::as_ref)).join(", ");
        self.fill(field, format!("fresh({arguments})"));
    }

    /// Takes out what could reach an old entity, and says what the other fields must hold. Nothing, with the draft as it
    /// was, if that is not enough. `can_supply` says whether there is an entity of the trace's for a field.
    pub fn confine(
        &mut self,
        writes: &Writes,
        write: &Write,
        can_supply: impl Fn(&Want) -> bool,
    ) -> Option<Vec<(Field, Want)>> {
        let supply = |want: &Want, _: &Vec<String>, old: &Json| match want {
            Want::New | Want::NewIfAble => fresh(old, 0),
            _ => can_supply(want).then(|| if old.is_null() { 1.into() } else { old.clone() }),
        };
        let mut input = self.input.clone();
        write.aim.as_ref().ok()?;
        let filled = writes.confine(self.operation, write, &mut input, &[], supply).ok()?;
        let (before, mut after) = (self.input.to_json(), input.to_json());
        // The document's own examples read better in a config than fresh values do.
        for Filled { pointer, .. } in &filled {
            after
                .pointer_mut(pointer)
                .zip(before.pointer(pointer))
                .into_iter()
                .for_each(|(new, old)| *new = old.clone());
        }
        input.set_from_json(after);
        self.input = input;
        Some(filled.into_iter().map(|it| (Field::at(&it.pointer), it.want)).collect())
    }

    /// The few plain words that a field can be, if it is an enum.
    pub fn choices(&self, field: &Field) -> Option<Vec<String>> {
        self.value(field)?.as_str()?;
        let mut rng = Rng::seed_from_u64(0);
        let samples = (0..SAMPLES).map(|_| self.document.generate(self.operation, DataStyle::Typical, &mut rng));
        let mut values: Vec<_> = samples.filter_map(|input| Some(field.of(&input)?.as_str()?.to_owned())).collect();
        values.sort();
        values.dedup();

        let is_closed = !self.accepts(field, SAMPLE_NAME);
        ((2..=MOST_CHOICES).contains(&values.len()) && values.iter().all(|it| is_plain_word(it)) && is_closed)
            .then_some(values)
    }

    fn accepts(&self, field: &Field, text: &str) -> bool {
        let mut input = self.input.clone();
        field.put(&mut input, text.into());
        self.operation.violations(&input).is_subset(&self.operation.violations(&self.input))
    }

    /// An expression for a name that is new for each trace and each value of `params`, if the schema allows one.
    pub fn fresh_name(&self, field: &Field, params: &[&str]) -> Option<String> {
        let name = ["ns"].iter().chain(params).copied().join(" ~ ");
        match self.value(field)?.as_str()? {
            text if is_uuid(text) => None,
            text if text.contains('@') => {
                self.accepts(field, &format!("{SAMPLE_NAME}@example.com")).then(|| format!("{name} ~ '@example.com'"))
            }
            _ => self.accepts(field, SAMPLE_NAME).then_some(name),
        }
    }

    /// Keeps what a request makes from colliding with what earlier traces made.
    pub fn freshen_names(&mut self, api: &ApiMap, params: &[&str]) {
        for field in self.open_fields().into_iter().filter(|field| api.field(field.name()).is_identifying) {
            let uuid = self.value(&field).filter(|value| value.as_str().is_some_and(is_uuid));
            let fresh = uuid.map(|_| "fake('uuid')".to_owned()).or_else(|| self.fresh_name(&field, params));
            fresh.into_iter().for_each(|fresh| self.fill(field.clone(), fresh));
        }
    }

    /// Writes `request`, `headers` and the body. `prefix` goes before the operation's path.
    pub fn write(&self, prefix: &str, page: &mut Page) {
        // Markers pass through the encoder unchanged, so each expression lands where its parameter's style puts it.
        let marker = |index: usize| format!("tlafuzz{index}marker");
        let mut input = self.input.clone();
        let expressions = self.expressions.iter().map(|(field, it)| (field.clone(), format!("{{{{ {it} }}}}")));
        let filled = Vec::from_iter(expressions);
        for (index, (field, _)) in filled.iter().enumerate() {
            field.put(&mut input, marker(index).into());
        }
        let template = |text: &str| {
            filled.iter().enumerate().fold(verbatim(text), |text, (index, (_, it))| text.replace(&marker(index), it))
        };
        let wire = self.document.encode(self.operation, &input);
        let prefix = prefix.replace('{', "%7B").replace('}', "%7D");
        page.set("request", format!("{} {prefix}{}", self.operation.method, template(&wire.target)));
        let is_implied =
            |name: &str, value: &str| name == "content-type" && (value == "application/json" || !self.is_json());
        let headers = wire.headers.iter().filter(|(name, value)| !is_implied(name, value));
        page.set_all("headers", headers.map(|(name, value)| (name.clone(), template(value))));
        if self.is_json() {
            page.set("json", to_toml(&input.body, &template));
        } else if self.is_form() {
            page.set("form", to_toml(&input.body, &template));
        } else if let Some(media) = &input.media {
            page.note(&format!("TODO: it takes a body of the type {media}, and a request has only `json` or `form`."));
        }
    }
}

fn is_uuid(text: &str) -> bool {
    text.len() == 36 && uuid::Uuid::parse_str(text).is_ok()
}

fn to_toml(value: &Json, template: &dyn Fn(&str) -> String) -> Value {
    match value {
        Json::Null => "{{ none }}".into(),
        Json::Bool(truth) => (*truth).into(),
        Json::Number(number) => match (number.as_i64(), number.as_f64().filter(|_| number.is_f64())) {
            (Some(integer), _) => integer.into(),
            (_, Some(float)) => float.into(),
            _ => format!("{{{{ {number} }}}}").into(),
        },
        Json::String(text) => template(text).into(),
        Json::Array(items) => Value::Array(items.iter().map(|item| to_toml(item, template)).collect()),
        Json::Object(fields) => {
            Value::Table(fields.iter().map(|(name, field)| (verbatim(name), to_toml(field, template))).collect())
        }
    }
}
