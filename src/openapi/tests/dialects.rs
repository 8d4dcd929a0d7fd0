//! The less common parts of the formats, and documents that are large in one way or another.

use reqwest::Url;
use serde_json::json;

use super::{bodies, document, inputs, taking, valid_bodies};
use crate::api::DataStyle;
use crate::openapi::Document;
use crate::trace::Input;

fn wire(document: &Document) -> (String, String) {
    let wire = document.encode(&document.operations[0], &inputs(document, DataStyle::Minimal, 1)[0]);
    (wire.target, String::from_utf8(wire.body).unwrap())
}

#[test]
fn the_base_path_is_the_nearest_servers_and_may_be_relative_to_the_document() {
    for (top, own, expected) in [
        ("/v1", "", "/v1"),
        (".", "", "/shop/docs"),
        ("../v2/", "", "/shop/v2"),
        ("v3", "", "/shop/docs/v3"),
        ("api.invalid/v4", "", "/v4"),
        ("/v1", "servers: [{url: 'https://up.invalid/v5'}],", "/v5"),
    ] {
        let text = format!("openapi: 3.0.3\nservers: [{{url: '{top}'}}]\npaths: {{/a: {{{own} get: {{}}}}}}");
        let url = Url::parse("http://host.invalid/shop/docs/api.yaml").unwrap();
        let document = Document::parse(&text, &url, None).unwrap();
        assert_eq!(document.operations[0].base_path, expected, "{text}");
        let called = url.join(&format!("{expected}/a")).unwrap();
        assert!(document.called(&reqwest::Method::GET, &called, &url.join("/").unwrap()).is_some(), "{text}");
    }
}

#[test]
fn strings_follow_encodings_java_classes_and_their_own_spelling() {
    for (schema, pattern) in [
        ("{type: string, contentEncoding: base64}", "^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}(==|[A-Za-z0-9+/]=))?$"),
        (r"{type: string, pattern: '^\p{XDigit}{2}[\p{Upper}_]\P{Graph}$'}", "^[0-9A-Fa-f]{2}[A-Z_] $"),
        ("{enum: [1.10, 2.50, 1e3], type: string}", r"^(1\.10|2\.50|1e3)$"),
        ("{type: string, const: 0x1F}", "^0x1F$"),
    ] {
        let document = taking("3.1.0", schema, "");
        let is_fit = |body: &serde_json::Value| regex::Regex::new(pattern).unwrap().is_match(body.as_str().unwrap());
        assert!(document.warnings.is_empty() && valid_bodies(&document).iter().all(is_fit), "{schema}");
    }
    assert_eq!(bodies(&taking("3.0.3", "{type: number, enum: [1.10]}", ""), DataStyle::Minimal)[0], json!(1.1));
}

#[test]
fn integers_reach_past_32_and_64_bits_where_the_schema_lets_them() {
    for (rules, expected) in [
        ("", [true, true]),
        ("format: int64", [true, false]),
        ("format: int32", [false; 2]),
        ("maximum: 9", [false; 2]),
    ] {
        let bodies = bodies(&taking("3.0.3", &format!("{{type: integer, {rules}}}"), ""), DataStyle::Boundary);
        assert_eq!([31, 63].map(|power| bodies.contains(&json!(1_u64 << power))), expected, "{rules}");
    }
}

#[test]
fn any_part_of_a_property_can_make_it_read_only() {
    let schema = "{required: [a, b], properties: {a: {allOf: [{type: string}, {$ref: '#/fixed'}]}, b: {const: 1}}}";
    assert!(
        valid_bodies(&taking("3.0.3", schema, "fixed: {readOnly: true}")).iter().all(|body| *body == json!({"b": 1}))
    );
}

#[test]
fn lists_within_lists_and_json_in_a_form_are_encoded_as_declared() {
    let pair = "type: array, minItems: 2, maxItems: 2";
    let nested = format!(
        "{{name: box, in: query, required: true, {pair}, collectionFormat: pipes, items: {{{pair}, items: {{enum: [7]}}}}}}"
    );
    let swagger = document(&format!("swagger: '2.0'\npaths: {{/a: {{get: {{parameters: [{nested}]}}}}}}"));
    assert_eq!(wire(&swagger).0, "/a?box=7%2C7%7C7%2C7");
    let form = "{schema: {required: [at], properties: {at: {const: {x: 1}}}}, encoding: {at: {contentType: application/json}}}";
    let modern = document(&format!(
        "openapi: 3.0.3\npaths: {{/a: {{post: {{requestBody: {{content: {{application/x-www-form-urlencoded: {form}}}}}}}}}}}"
    ));
    assert_eq!(wire(&modern).1, "at=%7B%22x%22%3A1%7D");
}

#[test]
fn an_empty_object_in_a_query_is_no_parameter() {
    let param = "{name: range, in: query, style: deepObject, schema: {type: object, required: [from]}}";
    let document = document(&format!("openapi: 3.0.3\npaths: {{/a: {{get: {{parameters: [{param}]}}}}}}"));
    let breaks = |range| {
        !document.operations[0]
            .violations(&Input { query: [("range".to_owned(), range)].into_iter().collect(), ..Input::default() })
            .is_empty()
    };
    assert_eq!([json!({}), json!({"to": {}}), json!({"to": 1})].map(breaks), [false, false, true]);
}

#[test]
fn newer_methods_are_operations_and_a_misplaced_body_is_named() {
    let document = document(
        "openapi: 3.2.0\npaths: {/a: {query: {requestBody: {application/json: {}}}, additionalOperations: {COPY: {}}}}",
    );
    assert_eq!(super::names(&document), ["QUERY /a", "COPY /a"]);
    assert!(
        matches!(&document.warnings[..], [warning] if warning.starts_with("QUERY /a: its `requestBody` is left out"))
    );
}

#[test]
fn a_discriminator_maps_whole_files_and_code_samples_are_not_read() {
    let folder = tempfile::tempdir().unwrap();
    let schema = json!({"oneOf": [{"$ref": "a.json"}], "discriminator": {"propertyName": "kind", "mapping": {"round": "./a.json"}}});
    let operation = json!({
        "requestBody": {"content": {"application/json": {"schema": schema}}}, "responses": {}, "x-codeSamples": [{"$ref": "gone.txt"}],
    });
    std::fs::write(folder.path().join("a.json"), r#"{"properties": {"kind": {"type": "string"}}}"#).unwrap();
    std::fs::write(
        folder.path().join("api.json"),
        json!({"openapi": "3.0.3", "paths": {"/a": {"post": operation}}}).to_string(),
    )
    .unwrap();
    let document = Document::load(folder.path().join("api.json").to_str().unwrap(), None).unwrap();
    assert!(document.warnings.is_empty() && valid_bodies(&document).iter().all(|body| body["kind"] == "round"));
}

#[test]
fn schemas_that_all_reach_each_other_are_judged_as_small_ones_are() {
    let schema = |number: usize| {
        let (own, next) = (format!("{{$ref: '#/s/{number}'}}"), format!("{{$ref: '#/s/{}'}}", (number + 1) % 60));
        format!("{{allOf: [{own}], properties: {{size: {{type: integer, maximum: {number}}}, next: {next}}}}}")
    };
    let document =
        taking("3.0.3", "{$ref: '#/s/0'}", &format!("s: [{}]", Vec::from_iter((0..60).map(schema)).join(", ")));
    let rules = |size: u64| {
        let body = json!({"next": {"next": {"size": size}}});
        document.operations[0]
            .violations(&Input { media: Some("application/json".into()), body, ..Input::default() })
            .len()
    };
    assert_eq!([rules(2), rules(3)], [0, 1]);
}

#[test]
fn a_document_with_too_many_values_is_refused_before_it_is_parsed() {
    let text = format!("{{\"openapi\": \"3.0.3\", \"rows\": [{}0]}}", "0,".repeat(3_000_000));
    let error = Document::parse(&text, &Url::parse("file:///api.json").unwrap(), None).unwrap_err();
    assert!(error.to_string().contains("more than the limit of 3,000,000"), "{error}");
}
