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
    let (text, url) =
        crate::openapi::document::read_source(folder.path().join("api.json").to_str().unwrap(), None).unwrap();
    let document = Document::parse(&text, &url, None).unwrap();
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

#[test]
fn slips_of_yaml_are_read_as_they_were_meant() {
    let comments = "  # /old: {}\n".repeat(3000);
    let get = "{get: {parameters: [{name: a, in: query, required: yes}, {name: b, in: query, required: 'false'}]}}";
    let document = super::document(&format!("openapi: 3.0.3\npaths:\n{comments}  /a: {get}\n  /a: {{post: {{}}}}"));
    assert_eq!(super::names(&document), ["POST /a", "GET /a"]);
    assert_eq!(Vec::from_iter(document.operations[1].params.iter().map(|it| it.is_required)), [true, false]);
    assert!(document.warnings[0].contains("`/a` is written twice"), "{:?}", document.warnings);
}

#[test]
fn a_key_that_json_repeats_gets_a_warning() {
    let document = super::document(r#"{"openapi": "3.0.3", "paths": {"/a": {"get": {}, "get": {"tags": []}}}}"#);
    assert!(document.warnings[0].ends_with("/paths//a: `get` is written twice, so only the last counts"));
}

#[test]
fn a_branch_that_is_a_whole_file_is_tagged_with_its_listed_name_or_its_files() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["round.json", "Square.json"] {
        std::fs::write(folder.path().join(name), r#"{"properties": {"kind": {"type": "string"}}}"#).unwrap();
    }
    let schema = "{oneOf: [{$ref: round.json}, {$ref: Square.json}], discriminator: {propertyName: kind}}";
    let text = format!(
        "openapi: 3.0.3\ncomponents: {{schemas: {{Circle: {{$ref: round.json}}}}}}\n\
         paths: {{/a: {{post: {{requestBody: {{content: {{application/json: {{schema: {schema}}}}}}}}}}}}}"
    );
    let document = Document::parse(&text, &Url::from_file_path(folder.path().join("api.yaml")).unwrap(), None).unwrap();
    let kinds = super::valid_bodies(&document).into_iter().map(|it| it["kind"].to_string());
    assert_eq!(
        std::collections::BTreeSet::from_iter(kinds),
        [r#""Circle""#.to_owned(), r#""Square""#.to_owned()].into()
    );
}

#[test]
fn layers_that_each_inherit_twice_are_checked_without_following_every_route() {
    let link = |name: &str, level: usize| format!("{{$ref: '#/components/schemas/{name}{level}'}}");
    let layer = |level: usize| {
        ["A", "B"].map(|it| format!("{it}{level}: {{allOf: [{}, {}]}}, ", link("A", level + 1), link("B", level + 1)))
    };
    let layers = String::from_iter((0..60).flat_map(layer));
    let document = super::taking(
        "3.0.3",
        &link("A", 0),
        &format!("components: {{schemas: {{{layers} A60: {{maxLength: 2}}, B60: {{}}}}}}"),
    );
    let schema = &document.operations[0].body.as_ref().unwrap().schema;
    assert!(schema.allows(&"ab".into()) && !schema.allows(&"abc".into()));
    assert!(!schema.validator().unwrap().is_valid(&"abc".into()));
}

#[test]
fn a_property_that_one_part_hides_is_not_required_by_another() {
    let parts = "Fields: {properties: {id: {readOnly: true}, a: {}}}, Needed: {required: [id, a]}";
    let whole = "{allOf: [{$ref: '#/components/schemas/Fields'}, {$ref: '#/components/schemas/Needed'}]}";
    let document = super::taking("3.0.3", whole, &format!("components: {{schemas: {{{parts}}}}}"));
    let schema = &document.operations[0].body.as_ref().unwrap().schema;
    assert!(schema.allows(&serde_json::json!({"a": 1})) && !schema.allows(&serde_json::json!({"id": 1})));
}

#[test]
fn no_text_is_called_invalid_that_may_be_read_as_a_valid_list() {
    let schema = "{anyOf: [{enum: [all]}, {type: array, items: {type: string}}]}";
    let document = super::document(&format!(
        "openapi: 3.0.3\npaths: {{/a: {{get: {{parameters: [{{name: a, in: query, schema: {schema}}}]}}}}}}"
    ));
    assert!(super::inputs(&document, crate::api::DataStyle::Invalid, 40).iter().all(|it| it.invalid.is_none()));
}

#[test]
fn a_form_field_joins_its_inner_lists_and_an_upload_has_its_type() {
    let wire = |text: &str, body: serde_json::Value| {
        let document = super::document(text);
        let (operation, media) =
            (&document.operations[0], document.operations[0].body.as_ref().map(|it| it.media.clone()));
        let input = crate::trace::Input { media, body, ..Default::default() };
        String::from_utf8_lossy(&document.encode(operation, &input).body).into_owned()
    };
    let boxes = "{name: box, in: formData, type: array, collectionFormat: multi, items: {type: array, collectionFormat: pipes}}";
    let swagger = format!("swagger: '2.0'\npaths: {{/a: {{post: {{parameters: [{boxes}]}}}}}}");
    assert_eq!(wire(&swagger, serde_json::json!({"box": [[1, 2], [3]]})), "box=1%7C2&box=3");
    let taking =
        |content: &str| format!("openapi: 3.1.0\npaths: {{/a: {{post: {{requestBody: {{content: {{{content}}}}}}}}}}}");
    assert!(wire(&taking("'image/*': {}"), "a".into()).contains("PNG\r\n"));
    let form = "multipart/form-data: {schema: {properties: {f: {anyOf: [{contentMediaType: application/pdf}, {type: 'null'}]}}}}";
    assert!(
        wire(&taking(form), serde_json::json!({"f": "a"}))
            .contains("\"upload.pdf\"\r\nContent-Type: application/pdf\r\n\r\n%PDF-")
    );
}
