//! What generated values are like, beyond being valid.

use std::collections::BTreeSet;

use serde_json::json;

use super::{bodies, document, inputs, taking, valid_bodies};
use crate::api::generate::values::DataStyle;
use crate::trace::Json;

fn distinct(values: impl IntoIterator<Item = Json>) -> Vec<String> {
    values.into_iter().map(|value| value.to_string()).collect::<BTreeSet<_>>().into_iter().collect()
}

#[test]
fn minimal_data_is_what_is_required_with_its_examples() {
    let schema = "{required: [a, b], properties: {a: {type: integer, example: 7}, b: {default: x}, c: {}}}";
    assert_eq!(distinct(bodies(&taking("3.0.3", schema, ""), DataStyle::Minimal)), [r#"{"a":7,"b":"x"}"#]);
}

#[test]
fn boundary_data_reaches_both_bounds() {
    let numbers = taking("3.0.3", "{type: integer, minimum: 2, maximum: 90, exclusiveMaximum: true}", "");
    assert_eq!(distinct(bodies(&numbers, DataStyle::Boundary)), ["2", "89"]);
    let texts = bodies(&taking("3.0.3", "{type: string, minLength: 3, maxLength: 40}", ""), DataStyle::Boundary);
    assert_eq!(distinct(texts.iter().map(|text| text.as_str().unwrap().len().into())), ["3", "40"]);
}

#[test]
fn nullable_is_sometimes_null_and_read_only_is_never_sent() {
    let schema = "{required: [id, note], example: {id: 1, note: x},
      properties: {id: {type: integer, readOnly: true}, note: {type: string, nullable: true}}}";
    let bodies = valid_bodies(&taking("3.0.3", schema, ""));
    assert!(bodies.iter().all(|body| body.get("id").is_none() && body.get("note").is_some()));
    assert!(bodies.contains(&json!({"note": null})) && bodies.contains(&json!({"note": "x"})));
}

#[test]
fn a_discriminator_names_the_branch() {
    let schema =
        "{oneOf: [$ref: '#/s/Cat', $ref: '#/s/Dog'], discriminator: {propertyName: kind, mapping: {hound: '#/s/Dog'}}}";
    let pets = taking("3.0.3", schema, "s: {Cat: {required: [lives]}, Dog: {required: [bark]}}");
    let seen = valid_bodies(&pets).into_iter().map(|pet| json!([pet["kind"], pet.get("bark").is_some()]));
    assert_eq!(distinct(seen), [r#"["Cat",false]"#, r#"["hound",true]"#]);
}

#[test]
fn recursive_schemas_give_finite_valid_data() {
    let node = json!({"type": "object", "required": ["children", "next"], "properties": {
        "children": {"type": "array", "items": {"$ref": "#/$defs/Node"}},
        "next": {"oneOf": [{"$ref": "#/$defs/Node"}, {"type": "null"}]},
        "parent": {"$ref": "#/$defs/Node"}}});
    let judge = jsonschema::draft202012::new(&json!({"$ref": "#/$defs/Node", "$defs": {"Node": node}})).unwrap();
    let bodies = valid_bodies(&taking("3.1.0", "{$ref: '#/$defs/Node'}", &format!("$defs: {{Node: {node}}}")));
    assert_eq!(bodies.iter().find(|body| !judge.is_valid(body)), None);
    assert!(bodies.iter().any(|body| body["children"][0].is_object()));
}

#[test]
fn schemas_that_nothing_fits_give_bounded_data() {
    for schema in [
        "{required: [a, b], properties: {a: {$ref: '#/s'}, b: {$ref: '#/s'}}}",
        "{allOf: [$ref: '#/s']}",
        "{$ref: '#/s'}",
        "{type: integer, minimum: 5, maximum: 1}",
        "{type: number, minimum: -1e308, maximum: 1e308, multipleOf: 1e-300}",
        "{type: string, minLength: 1000000000}",
        "{type: array, minItems: 1000000000}",
        "{type: string, pattern: '^(((a{1000}){1000}){1000})?b$'}",
    ] {
        let document = taking("3.0.3", "{$ref: '#/s'}", &format!("s: {schema}"));
        for style in [DataStyle::Minimal, DataStyle::Boundary, DataStyle::Invalid] {
            assert!(inputs(&document, style, 1)[0].body.to_string().len() < 100_000, "{schema}");
        }
    }
}

#[test]
fn typical_data_is_what_a_service_would_take() {
    let schema = "{required: [limit, size, page, startsAt, ends_at, labels], properties: {
      limit: {type: number}, size: {type: integer, maximum: 50}, page: {type: integer},
      startsAt: {type: string, format: date-time}, ends_at: {type: string, format: date-time},
      labels: {additionalProperties: {type: string}}}}";
    for body in bodies(&taking("3.0.3", schema, ""), DataStyle::Typical) {
        assert!(body["limit"].as_u64() > Some(0) && body["size"].as_u64() > Some(0) && body["page"] == 1, "{body}");
        assert!(body["startsAt"].as_str() < body["ends_at"].as_str() && body["labels"] != json!({}), "{body}");
    }
}

#[test]
fn preconditions_and_cursors_are_made_up_only_at_the_boundary() {
    let params = "[{name: If-Match, in: header}, {name: pageToken, in: query}]";
    let document = document(&format!("openapi: 3.0.3\npaths: {{/a: {{get: {{parameters: {params}}}}}}}"));
    let sent = |style| inputs(&document, style, 40).iter().map(|it| it.headers.len() + it.query.len()).sum::<usize>();
    assert!(sent(DataStyle::Typical) == 0 && sent(DataStyle::Boundary) > 0);
}

#[test]
fn no_address_in_an_example_is_sent() {
    let schema = "{required: [hook, a, b, c], properties: {
      hook: {type: string, format: uri, example: 'https://corp.test/hook'},
      a: {type: string, example: 'boss@corp.test'},
      b: {type: object, example: {deep: ['http://corp.test/']}},
      c: {type: string, default: 'corp.test:5432'}}}";
    for body in valid_bodies(&taking("3.0.3", schema, "")) {
        assert!(!body.to_string().contains("corp.test") && body["hook"].to_string().contains(".invalid"), "{body}");
    }
}

#[test]
fn invalid_parameters_are_still_invalid_as_text() {
    let document = document(
        "openapi: 3.0.3
paths: {/a: {get: {parameters: [
  {name: n, in: query, required: true, schema: {type: integer, maximum: 9}},
  {name: free, in: query, schema: {type: string}}]}}}",
    );
    let seen = inputs(&document, DataStyle::Invalid, 40).into_iter().map(|it| json!([it.invalid, it.query.get("n")]));
    let expected = [r#"["query n: maximum",10]"#, r#"["query n: required",null]"#, r#"["query n: type","wrong"]"#];
    assert_eq!(distinct(seen), expected);
}

#[test]
fn what_has_no_rule_to_break_is_not_called_invalid() {
    assert!(inputs(&taking("3.0.3", "{}", ""), DataStyle::Invalid, 10).iter().all(|input| input.invalid.is_none()));
}
