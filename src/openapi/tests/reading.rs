//! The versions of OpenAPI, and untidy documents.

use regex::Regex;
use serde_json::json;

use super::{bodies, document, inputs, names, taking, valid_bodies};
use crate::api::Resources;
use crate::api::generate::values::DataStyle;

#[test]
fn one_api_in_each_version_gives_the_same_requests() {
    let swagger = "swagger: 2.0
host: api.invalid
basePath: /v1/
paths:
  /pets/{id}:
    parameters: [{name: id, in: path, type: integer, minimum: 1, exclusiveMinimum: true, maximum: 2}]
    put: {parameters: [{name: pet, in: body, required: true, schema: {$ref: '#/definitions/Pet'}}]}
definitions: {Pet: {required: [name], properties: {name: {enum: [Rex]}}}}";
    let modern = |version: &str, id: &str, name: &str| {
        format!(
            "openapi: {version}
servers: [{{url: 'https://{{host}}/{{v}}', variables: {{host: {{default: api.invalid}}, v: {{default: v1}}}}}}]
paths:
  /pets/{{id}}:
    put:
      parameters: [{{name: id, in: path, schema: {{type: integer, maximum: 2, {id}}}}}]
      requestBody: {{$ref: '#/components/requestBodies/default'}}
components:
  requestBodies: {{default: {{content: {{application/xml: {{}}, application/json: {{schema: {{$ref: '#/components/schemas/Pet'}}}}}}}}}}
  schemas: {{Pet: {{required: [name], properties: {{name: {name}}}}}}}"
        )
    };
    let three = modern("3.0.3", "minimum: 1, exclusiveMinimum: true", "{enum: [Rex]}");
    for text in [swagger, &three, &modern("3.1.0", "exclusiveMinimum: 1", "{const: Rex}")] {
        let document = document(text);
        assert_eq!((document.base_path.as_str(), document.warnings.len()), ("/v1", 0));
        for input in inputs(&document, DataStyle::Boundary, 8) {
            let wire = document.encode(&document.operations[0], &input);
            assert_eq!((&*wire.target, &*wire.body), ("/pets/2", &br#"{"name":"Rex"}"#[..]), "{text}");
        }
    }
}

#[test]
fn keywords_beside_a_ref_count_only_from_3_1() {
    let largest = |version| {
        let document = taking(version, "{$ref: '#/s', maximum: 3}", "s: {type: integer, minimum: 0, maximum: 8}");
        bodies(&document, DataStyle::Boundary).iter().filter_map(|body| body.as_u64()).max()
    };
    assert_eq!([largest("3.0.3"), largest("3.1.0")], [Some(8), Some(3)]);
}

#[test]
fn yaml_is_read_as_its_author_meant() {
    let document = document(
        "\u{feff}---
openapi: 3.1
x-base: &base {type: object}
paths:
  /a:
    post:
      responses:
        200: {description: fine}
        4xx: {description: not fine}
      requestBody:
        content:
          application/json:
            schema:
              <<: *base
              required: [on, no, code, day, count]
              properties:
                on: {enum: [off]}
                no: {type: string, enum: [1]}
                code: {enum: [007]}
                day: {example: 2020-01-31}
                count: {type: [integer, null], minimum: 4, maximum: 4, exclusiveMaximum: .inf}
                null: {}
---
",
    );
    assert_eq!(document.operations[0].statuses, ["200", "4XX"]);
    let expected = json!({"on": "off", "no": "1", "code": "007", "day": "2020-01-31", "count": 4});
    assert_eq!(bodies(&document, DataStyle::Minimal)[0], expected);
}

#[test]
fn rounded_bounds_of_an_int64_are_its_own() {
    let schema = "{type: integer, format: int64, minimum: -9223372036854776000, maximum: 9223372036854776000}";
    let bodies = bodies(&taking("3.0.3", schema, ""), DataStyle::Boundary);
    assert!(bodies.iter().all(|body| body.is_i64()), "{bodies:?}");
    assert!(bodies.contains(&i64::MIN.into()) && bodies.contains(&i64::MAX.into()));
}

#[test]
fn json_may_have_a_byte_order_mark() {
    assert_eq!(names(&document("\u{feff}{\"swagger\": \"2.0\", \"paths\": {\"/a\": {\"get\": {}}}}")), ["GET /a"]);
}

#[test]
fn each_failure_is_one_warning_that_says_where_and_the_rest_go_on() {
    let document = document(
        "openapi: 3.0.3
paths:
  /a: {get: {operationId: same, parameters: [$ref: '#/gone', {name: q, in: Query}]}, put: oops}
  /b: {get: {operationId: same, responses: {200: {links: {next: {operationId: absent}}}}}}
  /../c: {get: {}}",
    );
    assert_eq!(names(&document), ["same", "GET /b"]);
    let starts = [
        "api.yaml#/paths/a/get/parameters/0: the $ref `#/gone` leads nowhere",
        "GET /a: the parameter `q` in `Query` is left out",
        "PUT /a: left out",
        "GET /b: another operation is named `same`",
        "/../c: left out",
        "GET /b: a link leads to `absent`",
    ];
    assert_eq!(document.warnings.len(), starts.len(), "{:#?}", document.warnings);
    for (warning, start) in document.warnings.iter().zip(starts) {
        assert!(warning.starts_with(start), "{warning}");
    }
}

#[test]
fn a_dangling_ref_allows_anything_and_the_rest_of_the_schema_holds() {
    let document = taking("3.0.3", "{required: [a, b], properties: {a: {$ref: '#/gone'}, b: {enum: [1]}}}", "");
    assert!(valid_bodies(&document).iter().all(|body| body.get("a").is_some() && body["b"] == 1));
}

#[test]
fn a_ref_among_properties_brings_in_more() {
    let document = taking("3.0.3", "{properties: {$ref: '#/s/properties'}}", "s: {properties: {a: {enum: [1]}}}");
    let bodies = valid_bodies(&document);
    assert!(bodies.contains(&json!({"a": 1})) && bodies.iter().all(|body| body.get("$ref").is_none()));
}

#[test]
fn a_colon_marks_a_path_parameter_only_if_one_is_declared() {
    let document = document("openapi: 3.0.3\npaths: {'/a/:id/:undo': {get: {parameters: [{name: id, in: path}]}}}");
    assert_eq!(names(&document), ["GET /a/{id}/:undo"]);
}

#[test]
fn patterns_of_other_dialects_are_met() {
    for (written, meant) in [
        (r"/^[A-Z]{3}$/", "^[A-Z]{3}$"),
        (r"\A\d{4}\Z", "^[0-9]{4}$"),
        (r"^[\w-.]{2}!$", "^[a-zA-Z0-9_.-]{2}!$"),
        (r"^[[:upper:]]{3}$", "^[A-Z]{3}$"),
        (r"^\p{Lu}{2}$", "^[A-Z]{2}$"),
        (r"^(?P<year>\d{4})$", "^[0-9]{4}$"),
        (r"^(?!0)\d{3}$", "^[1-9][0-9]{2}$"),
    ] {
        let meant = Regex::new(meant).unwrap();
        for body in bodies(&taking("3.0.3", &format!("{{type: string, pattern: '{written}'}}"), ""), DataStyle::Typical)
        {
            assert!(meant.is_match(body.as_str().unwrap()), "{body} for {written}");
        }
    }
}

#[test]
fn an_unreadable_pattern_is_a_warning() {
    let document = taking("3.0.3", r"{type: string, pattern: '\p{javaLowerCase}(?R)'}", "");
    assert!(document.warnings[0].contains("/schema: values may not match the pattern"), "{:?}", document.warnings);
    assert!(bodies(&document, DataStyle::Typical)[0].is_string());
}

#[test]
fn credentials_and_transport_headers_are_never_made_up() {
    let document = document(
        "openapi: 3.0.3
components: {securitySchemes: {key: {type: apiKey, in: query, name: api_key}}}
paths: {/a: {get: {parameters: [
  {name: Authorization, in: header, required: true}, {name: Host, in: header, required: true},
  {name: api_key, in: query, required: true}, {name: X-Trace, in: header, required: true}]}}}",
    );
    assert_eq!(Vec::from_iter(document.operations[0].params.iter().map(|param| &param.name)), ["X-Trace"]);
}

#[test]
fn a_parameter_that_is_only_a_noun_takes_the_id_where_the_document_says_so() {
    for (param, id_type, expected) in [
        ("schema: {type: string}", "string", "id"),
        ("schema: {type: integer}", "integer", "id"),
        ("schema: {type: string}", "integer", "name"),
        ("schema: {type: string}, description: Name of the tag", "string", "name"),
    ] {
        let reply =
            format!("{{content: {{application/json: {{schema: {{properties: {{id: {{type: {id_type}}}}}}}}}}}}}");
        let read = format!("{{parameters: [{{name: tag, in: path, {param}}}], responses: {{200: {reply}}}}}");
        let document = document(&format!("openapi: 3.0.3\npaths: {{'/tags/{{tag}}': {{get: {read}}}}}"));
        let fields = json!({"name": "name", "id": "id"});
        let key = Resources::new(&document.operations).all[0].key_in(fields.as_object().unwrap());
        assert_eq!(key, Some(vec![json!(expected)]), "{param}, {id_type}");
    }
}
