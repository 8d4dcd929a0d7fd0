//! Parameter styles and bodies, as they are sent.

use super::{document, inputs};
use crate::api::generate::values::DataStyle;
use crate::openapi::encode::Wire;

const LIST: &str = "{const: [a, b c]}";
const OBJECT: &str = "{const: {r: 1, g: 2}}";

fn sent(version: &str, path: &str, operation: &str) -> Wire {
    let document = document(&format!("{version}\npaths: {{'{path}': {{post: {operation}}}}}"));
    document.encode(&document.operations[0], &inputs(&document, DataStyle::Minimal, 1)[0])
}

fn with_param(path: &str, keys: &str) -> Wire {
    sent("openapi: 3.1.0", path, &format!("{{parameters: [{{name: v, required: true, {keys}}}]}}"))
}

#[test]
fn path_and_query_parameters_follow_their_style() {
    for (keys, list, object) in [
        ("in: path", "/a,b%20c", "/r,1,g,2"),
        ("in: path, explode: true", "/a,b%20c", "/r=1,g=2"),
        ("in: path, style: label", "/.a,b%20c", "/.r,1,g,2"),
        ("in: path, style: label, explode: true", "/.a.b%20c", "/.r=1.g=2"),
        ("in: path, style: matrix", "/;v=a,b%20c", "/;v=r,1,g,2"),
        ("in: path, style: matrix, explode: true", "/;v=a;v=b%20c", "/;r=1;g=2"),
        ("in: query", "/?v=a&v=b%20c", "/?r=1&g=2"),
        ("in: query, explode: false", "/?v=a,b%20c", "/?v=r,1,g,2"),
        ("in: query, style: spaceDelimited", "/?v=a%20b%20c", "/?v=r%201%20g%202"),
        ("in: query, style: pipeDelimited", "/?v=a%7Cb%20c", "/?v=r%7C1%7Cg%7C2"),
        ("in: query, style: deepObject", "/?v=a&v=b%20c", "/?v%5Br%5D=1&v%5Bg%5D=2"),
    ] {
        let path = if keys.contains("path") { "/{v}" } else { "/" };
        let targets = [LIST, OBJECT].map(|schema| with_param(path, &format!("{keys}, schema: {schema}")).target);
        assert_eq!(targets, [list, object], "{keys}");
    }
    let json = with_param("/", "in: query, content: {application/json: {schema: {const: [1]}}}");
    assert_eq!(json.target, "/?v=%5B1%5D");
}

#[test]
fn swagger_lists_follow_their_collection_format() {
    for (format, query) in [("", "v=a,a"), ("multi", "v=a&v=a"), ("pipes", "v=a%7Ca"), ("tsv", "v=a%09a")] {
        let keys = format!("type: array, minItems: 2, items: {{enum: [a]}}, collectionFormat: '{format}'");
        let operation = format!("{{parameters: [{{name: v, in: query, required: true, {keys}}}]}}");
        assert_eq!(sent("swagger: '2.0'", "/", &operation).target, format!("/?{query}"));
    }
}

#[test]
fn a_value_cannot_leave_its_place() {
    let header = |keys: &str| with_param("/", keys).headers.remove(0);
    assert_eq!(header(&format!("in: header, schema: {LIST}")), ("v".into(), "a,b c".into()));
    assert_eq!(header(r#"in: header, schema: {const: "a\r\nb: c"}"#).1, "a%0D%0Ab: c");
    assert_eq!(header("in: cookie, schema: {const: 'a;b=c'}"), ("cookie".into(), "v=a%3Bb=c".into()));
    assert_eq!(with_param("/a/{v}", "in: path, schema: {const: 'b/c?d#'}").target, "/a/b%2Fc%3Fd%23");
    assert_eq!(with_param("/a/{v}", "in: path, schema: {const: '..'}").target, "/a/-");
}

fn with_body(media: &str, content: &str) -> Wire {
    sent("openapi: 3.1.0", "/", &format!("{{requestBody: {{required: true, content: {{'{media}': {content}}}}}}}"))
}

#[test]
fn a_form_is_percent_encoded_in_both_versions() {
    let media = "application/x-www-form-urlencoded";
    let schema = format!("{{required: [a, b], properties: {{a: {{const: 'x&y'}}, b: {LIST}}}}}");
    let modern = with_body(media, &format!("{{schema: {schema}, encoding: {{b: {{explode: false}}}}}}"));
    let params = "[{name: a, in: formData, required: true, enum: ['x&y']},
      {name: b, in: formData, required: true, type: array, default: [a, b c]}]";
    for wire in [modern, sent("swagger: '2.0'", "/", &format!("{{parameters: {params}}}"))] {
        assert_eq!(wire.headers, [("content-type".into(), media.into())]);
        assert_eq!(String::from_utf8(wire.body).unwrap(), "a=x%26y&b=a,b%20c");
    }
}

/// The parts of a multipart body, each after `Content-Disposition: form-data; `.
fn parts(wire: Wire) -> Vec<String> {
    let boundary = wire.headers[0].1.strip_prefix("multipart/form-data; boundary=").unwrap();
    let body = format!("\r\n{}", String::from_utf8(wire.body).unwrap());
    let body = body.strip_suffix(&format!("\r\n--{boundary}--\r\n")).unwrap();
    body.split(&format!("\r\n--{boundary}\r\nContent-Disposition: form-data; ")).skip(1).map(str::to_owned).collect()
}

#[test]
fn multipart_has_files_json_and_plain_fields() {
    let file = "name=\"file\"; filename=\"upload.txt\"\r\nContent-Type: application/octet-stream\r\n\r\nhello";
    let properties = format!("{{file: {{format: binary, const: hello}}, meta: {OBJECT}, tags: {LIST}}}");
    let content = format!("{{schema: {{required: [file, meta, tags], properties: {properties}}}}}");
    let meta = "name=\"meta\"\r\nContent-Type: application/json\r\n\r\n{\"r\":1,\"g\":2}";
    let expected = [file, meta, "name=\"tags\"\r\n\r\na", "name=\"tags\"\r\n\r\nb c"];
    assert_eq!(parts(with_body("multipart/form-data", &content)), expected);
    let swagger = "{parameters: [{name: file, in: formData, required: true, type: file, default: hello}]}";
    assert_eq!(parts(sent("swagger: '2.0'", "/", swagger)), [file]);
}

#[test]
fn text_goes_without_quotes_and_a_range_becomes_json() {
    assert_eq!(with_body("text/plain", "{schema: {const: hi}}").body, b"hi");
    let any = with_body("*/*", "{schema: {const: hi}}");
    assert_eq!((&*any.headers[0].1, &*any.body), ("application/json", &b"\"hi\""[..]));
}
