//! Generated data against the schema as it was written, which none of our translation has touched.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::{VALID_MOODS, inputs, taking};
use crate::api::generate::values::DataStyle;
use crate::trace::{Fields, Json};

/// The schema without the keywords that are null.
fn tidy(mut schema: Json) -> Json {
    schema.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    schema
}

fn numeric() -> impl Strategy<Value = Json> {
    let keys = (select(&["minimum", "exclusiveMinimum", "x"]), select(&["maximum", "exclusiveMaximum", "y"]));
    let step = select(vec![Json::Null, Json::Null, json!(3), json!(0.25)]);
    (select(&["integer", "number"]), keys, -500..500, 4..300, step).prop_map(|(kind, (from, to), low, span, step)| {
        tidy(json!({"type": kind, from: low, to: low + span, "multipleOf": step}))
    })
}

fn leaf() -> impl Strategy<Value = Json> {
    let formats = &["uuid", "date", "date-time", "time", "duration", "email", "uri", "hostname", "ipv4", "ipv6"];
    let patterns = &[r"^[A-Z]{2}-\d{3,5}$", r"^(red|green)(_[a-z]+)*$", r"\d\d:\d\d", r"^\w+\.txt$", r"^[^a-z]{4}$"];
    prop_oneof![
        3 => numeric(),
        2 => (0..30, 0..30).prop_map(|(least, more)| json!({"type": "string", "minLength": least, "maxLength": least + more})),
        2 => select(formats).prop_map(|format| json!({"type": "string", "format": format})),
        2 => select(patterns).prop_map(|pattern| json!({"type": "string", "pattern": pattern})),
        3 => select(vec![
            json!({"type": "boolean"}),
            json!({"type": ["string", "null"]}),
            json!({"enum": ["a", 2, null]}),
            json!({"const": "fixed"}),
            json!({"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 0.001}),
            json!({"type": "integer", "format": "int64", "minimum": 9_007_199_254_740_993_i64}),
            json!({"type": "integer", "maximum": 5, "examples": ["a wrong example"]}),
            json!({"type": "string", "pattern": "^[a-f]+$", "minLength": 20, "maxLength": 24}),
            json!({"type": "array", "items": {"enum": [1, 2, 3]}, "uniqueItems": true, "minItems": 2}),
            json!({"allOf": [{"type": "integer", "minimum": 3}, {"type": "number", "maximum": 4}]}),
        ]),
    ]
}

fn object(fields: Vec<(Json, bool)>, prefix: &str) -> Json {
    let name = |index: usize| format!("{prefix}{index}");
    let required: Vec<_> = (0..fields.len()).filter(|index| fields[*index].1).map(name).collect();
    let properties: Fields = fields.into_iter().enumerate().map(|(index, (schema, _))| (name(index), schema)).collect();
    json!({"type": "object", "properties": properties, "required": required})
}

/// Only schemas that some value fits.
fn schema() -> impl Strategy<Value = Json> {
    leaf().prop_recursive(3, 16, 4, |inner| {
        let fields = || prop::collection::vec((inner.clone(), any::<bool>()), 1..4);
        let tagged = |tag: &str, schema: Json| {
            json!({"type": "object", "properties": {"kind": {"const": tag}, "v": schema}, "required": ["kind"]})
        };
        prop_oneof![
            fields().prop_map(|fields| object(fields, "p")),
            fields().prop_map(|fields| json!({"allOf": [object(fields, "p")], "unevaluatedProperties": false})),
            (fields(), fields()).prop_map(|(a, b)| json!({"allOf": [object(a, "a"), object(b, "b")]})),
            (inner.clone(), 0..3, 0..3).prop_map(|(items, least, more)| {
                json!({"type": "array", "items": items, "minItems": least, "maxItems": least + more})
            }),
            (inner.clone(), inner.clone()).prop_map(|(a, b)| json!({"type": "array", "prefixItems": [a, b], "items": false})),
            (inner.clone(), inner.clone()).prop_map(|(a, b)| json!({"anyOf": [a, b]})),
            (inner.clone(), inner.clone()).prop_map(move |(a, b)| json!({"oneOf": [tagged("a", a), tagged("b", b)]})),
            inner.prop_map(|values| json!({"type": "object", "additionalProperties": values, "minProperties": 1})),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn valid_data_fits_its_schema_and_invalid_data_does_not(field in schema()) {
        let schema = json!({"type": "object", "properties": {"field": field}, "required": ["field"]});
        let judge = jsonschema::draft202012::options().should_validate_formats(true).build(&schema).unwrap();
        let document = taking("3.1.0", &schema.to_string(), "");
        for style in VALID_MOODS {
            for input in inputs(&document, style, 6) {
                prop_assert!(judge.is_valid(&input.body) && input.invalid.is_none(), "{style:?} {} for {schema}", input.body);
            }
        }
        for input in inputs(&document, DataStyle::Invalid, 6) {
            prop_assert!(!judge.is_valid(&input.body) && input.invalid.is_some(), "Invalid {} for {schema}", input.body);
        }
    }
}
