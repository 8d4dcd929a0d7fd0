//! From the text of one file, JSON or YAML, to its data.

use base::error::{Error, Result};
use base::text::{clip, count};
use serde::de::{Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy, Options, Spanned};

use crate::openapi::json::{entries, members, unquoted};
use crate::trace::{Fields, Json};

/// The limit of `serde_json`, which YAML shares.
const MAX_DEPTH: usize = 127;
/// A parsed value takes a hundred bytes or more, however short it is written.
const MAX_NODES: usize = 3_000_000;
/// The keywords that hold a value of their schema's own type.
const VALUE_KEYS: [&str; 4] = ["enum", "const", "default", "example"];
/// Stands for a number there, with its place in the text, until that type is known.
const WRITTEN: &str = "\0written";
/// Lists the keys of an object that were written again, each with the value that it had.
const REPEATED: &str = "\0repeated";
const MAX_ALIASED_EVENTS: usize = 250_000;

/// `name` is the file's, for errors.
pub fn parse(text: &str, name: &str, warnings: &mut Vec<String>) -> Result<Json> {
    let mut document = parse_with_repeats(text, name)?;
    settle_repeats(&mut document, &mut format!("{name}#"), warnings);
    Ok(document)
}

/// Of a key that is written twice the last counts, with a warning. A path keeps the operations of both.
fn settle_repeats(node: &mut Json, place: &mut String, warnings: &mut Vec<String>) {
    let length = place.len();
    match node {
        Json::Object(fields) => {
            let repeats = fields.shift_remove(REPEATED).unwrap_or_default();
            for (key, earlier) in members(&repeats).iter().map(|it| (unquoted(&it[0]), &it[1])) {
                let is_path = place.ends_with("#/paths");
                let later = fields.get_mut(&key).and_then(Json::as_object_mut).filter(|_| is_path);
                let consequence = if later.is_some() { "its operations are joined" } else { "only the last counts" };
                warnings.push(format!("{place}: `{}` is written twice, so {consequence}", clip(&key, 200)));
                if let Some(later) = later {
                    entries(earlier).for_each(|(method, it)| _ = later.entry(method).or_insert_with(|| it.clone()));
                }
            }
            for (key, inner) in fields {
                place.extend(["/", key]);
                settle_repeats(inner, place, warnings);
                place.truncate(length);
            }
        }
        Json::Array(items) => items.iter_mut().for_each(|item| settle_repeats(item, place, warnings)),
        _ => {}
    }
}

fn parse_with_repeats(text: &str, name: &str) -> Result<Json> {
    let text = text.trim_start_matches('\u{feff}');
    let mut marks = text.bytes().filter(|byte| matches!(byte, b',' | b':' | b'[' | b'{'));
    if text.trim_start().starts_with(['{', '[']) && marks.nth(MAX_NODES).is_some() {
        let error =
            Error::input(format!("{name} has more than the limit of {} keys and values", count(MAX_NODES as u64)));
        return Err(error.fix("take out its longest examples"));
    }
    let mut json = serde_json::Deserializer::from_str(text);
    let visitor = NodeVisitor { is_enum: false, is_yaml: false };
    let json_cause = match visitor.deserialize(&mut json).and_then(|document| json.end().map(|()| document)) {
        Ok(json) => return Ok(json),
        Err(cause) => cause,
    };
    match text.trim_start().chars().next() {
        None => Err(Error::input(format!("{name} is empty"))),
        Some('<') => Err(Error::input(format!("{name} is HTML or XML, not JSON or YAML"))
            .fix("give the document itself, not a page that shows it")),
        // YAML's flow style starts with a brace too.
        Some(first) => yaml(text).map_err(|cause| {
            let is_json = first == '{' || name.ends_with(".json");
            if is_json { json_error(name, &json_cause) } else { yaml_error(name, &cause) }
        }),
    }
}

fn yaml(text: &str) -> Result<Json, Box<serde_saphyr::Error>> {
    let mut options = Options::default();
    options.strict_booleans = true;
    options.leading_zero_numbers_as_strings = true;
    options.null_as_string = true;
    options.with_snippet = false;
    options.emit_comments = false;
    options.duplicate_keys = DuplicateKeyPolicy::LastWins;
    // `maximum: .inf` becomes null, which is no bound.
    options.non_finite_float_policy = NonFiniteFloatPolicy::PassThrough;
    options.alias_limits.max_total_replayed_events = MAX_ALIASED_EVENTS;
    if let Some(budget) = &mut options.budget {
        budget.max_depth = MAX_DEPTH;
        budget.max_nodes = MAX_NODES;
        budget.max_events = 2 * MAX_NODES;
        budget.enforce_alias_anchor_ratio = false;
    }
    // A `---` at the end starts an empty document, which is passed over.
    let documents: Vec<Node> = serde_saphyr::from_str_multiple_with_options(text, options)?;
    let mut documents = documents.into_iter().map(|node| node.0).filter(|document| !document.is_null());
    match (documents.next(), documents.next()) {
        (first, None) => {
            let mut document = first.unwrap_or_default();
            restore_numbers(&mut document, false, text);
            Ok(document)
        }
        _ => Err(Box::new(serde::de::Error::custom("`---` divides it into several documents"))),
    }
}

fn marked(Spanned { value: Node(value), defined, .. }: Spanned<Node>) -> Json {
    let span = defined.span();
    if value.is_number() { serde_json::json!({WRITTEN: [value, span.byte_offset(), span.byte_len()]}) } else { value }
}

/// In the schema of a string, `1.10` is that text, and not `1.1`.
fn restore_numbers(node: &mut Json, is_text: bool, text: &str) {
    match node {
        Json::Object(fields) if let Some(mark) = fields.get(WRITTEN) => {
            let [start, length] = [1, 2].map(|place| mark[place].as_u64().unwrap_or(0) as usize);
            let written = text.get(start..start.saturating_add(length)).filter(|it| is_text && !it.is_empty());
            *node = written.map_or_else(|| mark[0].clone(), Json::from);
        }
        Json::Object(fields) => {
            let is_string = fields.get("type").is_some_and(|kind| kind == "string");
            fields
                .iter_mut()
                .for_each(|(key, it)| restore_numbers(it, is_string && VALUE_KEYS.contains(&key.as_str()), text));
        }
        Json::Array(items) => items.iter_mut().for_each(|item| restore_numbers(item, is_text, text)),
        _ => {}
    }
}

/// A value whose integers may pass 64 bits, as they do where JavaScript has rounded the bounds of an `int64`.
struct Node(Json);

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        NodeVisitor { is_enum: false, is_yaml: true }.deserialize(deserializer).map(Self)
    }
}

#[derive(Clone, Copy)]
struct NodeVisitor {
    is_enum: bool,
    is_yaml: bool,
}

impl<'de> DeserializeSeed<'de> for NodeVisitor {
    type Value = Json;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Json, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($method:ident($kind:ty) $(as $rounded:ty)?),*) => {$(
        fn $method<E>(self, value: $kind) -> Result<Json, E> {
            Ok(Json::from(value $(as $rounded)?))
        }
    )*};
}

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Json;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("a value that JSON can hold")
    }

    scalars!(visit_bool(bool), visit_str(&str), visit_i64(i64), visit_u64(u64), visit_f64(f64));
    scalars!(visit_i128(i128) as f64, visit_u128(u128) as f64);

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_none<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Json, A::Error> {
        let mut items = Vec::new();
        while let Some(item) =
            if self.is_enum { access.next_element()?.map(marked) } else { access.next_element_seed(self)? }
        {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Json, A::Error> {
        let (mut fields, mut repeats) = (Fields::new(), Vec::new());
        while let Some(name) = access.next_key::<String>()? {
            let field = match name.as_str() {
                key if self.is_yaml && key != "enum" && VALUE_KEYS.contains(&key) => marked(access.next_value()?),
                key => access.next_value_seed(Self { is_enum: self.is_yaml && key == "enum", ..self })?,
            };
            match fields.get_mut(&name) {
                Some(earlier) if *earlier == field => {}
                Some(earlier) => repeats.push(Json::from([name.into(), std::mem::replace(earlier, field)])),
                None => _ = fields.insert(name, field),
            }
        }
        fields.extend((!repeats.is_empty()).then(|| (REPEATED.to_owned(), repeats.into())));
        Ok(fields.into())
    }
}

fn json_error(name: &str, cause: &serde_json::Error) -> Error {
    if cause.to_string().starts_with("recursion limit") {
        return too_deep(&format!("{name}:{}", cause.line()));
    }
    Error::input(format!("{name}: bad JSON: {cause}"))
}

fn yaml_error(name: &str, cause: &serde_saphyr::Error) -> Error {
    let place = cause.location().map_or_else(|| name.to_owned(), |at| format!("{name}:{}", at.line()));
    let is_replay = matches!(cause.original_error(), serde_saphyr::Error::AliasReplayLimitExceeded { .. });
    match cause.budget_breach() {
        Some(BudgetBreach::Depth { .. }) => too_deep(&place),
        None if cause.to_string().starts_with("recursion limit") => too_deep(&place),
        None if !is_replay => Error::input(format!("{name}: bad YAML: {cause}")),
        _ => Error::input(format!("{place}: the YAML is too large once its aliases are expanded"))
            .fix("share parts with `$ref`, which is not expanded, or split the file"),
    }
}

fn too_deep(place: &str) -> Error {
    Error::input(format!("{place}: it is nested more than {MAX_DEPTH} levels deep"))
        .fix("name the inner parts, and refer to them with `$ref`")
}
