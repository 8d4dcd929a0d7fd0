//! From the text of one file, JSON or YAML, to its data.

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy, Options};

use crate::error::{Error, Result};
use crate::trace::{Fields, Json};

/// The limit of `serde_json`, which YAML shares.
const MAX_DEPTH: usize = 127;
const MAX_YAML_NODES: usize = 5_000_000;
const MAX_ALIASED_EVENTS: usize = 250_000;

/// `name` is the file's, for errors.
pub fn parse(text: &str, name: &str) -> Result<Json> {
    let text = text.trim_start_matches('\u{feff}');
    let json_cause = match serde_json::from_str(text) {
        Ok(json) => return Ok(json),
        Err(cause) => cause,
    };
    match text.trim_start().chars().next() {
        None => Err(Error::input(format!("{name} is empty"))),
        Some('<') => Err(Error::input(format!("{name} is HTML or XML, not JSON or YAML"))
            .mend("give the document itself, not a page that shows it")),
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
    options.duplicate_keys = DuplicateKeyPolicy::LastWins;
    // `maximum: .inf` becomes null, which is no bound.
    options.non_finite_float_policy = NonFiniteFloatPolicy::PassThrough;
    options.alias_limits.max_total_replayed_events = MAX_ALIASED_EVENTS;
    if let Some(budget) = &mut options.budget {
        budget.max_depth = MAX_DEPTH;
        budget.max_nodes = MAX_YAML_NODES;
        budget.max_events = 2 * MAX_YAML_NODES;
        budget.enforce_alias_anchor_ratio = false;
    }
    // A `---` at the end starts an empty document, which is passed over.
    let documents: Vec<Node> = serde_saphyr::from_str_multiple_with_options(text, options)?;
    let mut documents = documents.into_iter().map(|node| node.0).filter(|document| !document.is_null());
    match (documents.next(), documents.next()) {
        (first, None) => Ok(first.unwrap_or_default()),
        _ => Err(Box::new(serde::de::Error::custom("`---` divides it into several documents"))),
    }
}

/// A value whose integers may pass 64 bits, as they do where JavaScript has rounded the bounds of an `int64`.
struct Node(Json);

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor).map(Self)
    }
}

struct NodeVisitor;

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
        while let Some(Node(item)) = access.next_element()? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Json, A::Error> {
        let mut fields = Fields::new();
        while let Some((name, Node(field))) = access.next_entry()? {
            fields.insert(name, field);
        }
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
            .mend("share parts with `$ref`, which is not expanded, or split the file"),
    }
}

fn too_deep(place: &str) -> Error {
    Error::input(format!("{place}: it is nested more than {MAX_DEPTH} levels deep"))
        .mend("name the inner parts, and refer to them with `$ref`")
}
