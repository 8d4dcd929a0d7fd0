//! What is a schema mismatch, and what must not be one.

use itertools::Itertools;

use super::document;

const JSON: Option<&str> = Some("application/json; charset=utf-8");

fn verdict(version: &str, responses: &str, status: u16, media: Option<&str>, body: &str) -> Option<String> {
    let rest = "s: {Text: {type: string}, Secret: {type: string, writeOnly: true}}";
    let document = document(&format!("{version}\npaths: {{/a: {{get: {{responses: {{{responses}}}}}}}}}\n{rest}"));
    let mismatch = document.check_response(&document.operations[0], status, media, body.as_bytes());
    mismatch.map(|mismatch| mismatch.detail)
}

fn response(status: &str, schema: &str) -> String {
    format!("{status}: {{content: {{application/json: {{schema: {schema}}}}}}}")
}

fn against(schema: &str, body: &str) -> Option<String> {
    verdict("openapi: 3.0.3", &response("200", schema), 200, JSON, body)
}

#[test]
fn each_schema_takes_one_body_and_refuses_another() {
    for (schema, sound, broken, detail) in [
        ("{type: integer}", "1.0", "1.5", "/ type"),
        ("{type: string, nullable: true}", "null", "1", "/ type"),
        ("{enum: [a], nullable: true}", "null", "\"b\"", "/ enum"),
        ("{$ref: '#/s/Text', nullable: true}", "null", "1", "/ type"),
        ("{allOf: [$ref: '#/s/Text'], nullable: true}", "null", "1", "/ type"),
        ("{type: string, format: date-time}", "\"2021-06-01T12:00:00.5+02:00\"", "\"2021-06-01T12:00:00\"", "/ format"),
        ("{type: string, format: uuid}", "\"6e0ec5cb-3a28-4ac1-9d5c-c57e5b8b282c\"", "\"7\"", "/ format"),
        ("{type: string, format: uri}", "\"/notes/7\"", "\"no link\"", "/ format"),
        ("{type: string, format: email}", "\"\"", "\"ann\"", "/ format"),
        ("{type: string, format: duration}", "\"3 days\"", "null", "/ type"),
        ("{type: integer, format: int32}", "99999999999", "\"1\"", "/ type"),
        ("{multipleOf: 0.01}", "19.99", "0.001", "/ multipleOf"),
        ("{minimum: 0, exclusiveMinimum: true}", "1", "0", "/ exclusiveMinimum"),
        ("{required: [id, key], properties: {key: {$ref: '#/s/Secret'}}}", r#"{"id":1}"#, "{}", "/ required"),
        ("{required: [id], properties: {id: {readOnly: true}}}", r#"{"id":1,"more":2}"#, "{}", "/ required"),
        ("{oneOf: [type: integer, type: number]}", "1", "true", "/ anyOf"),
        ("{type: array, items: {$ref: '#/gone'}}", "[1]", "{}", "/ type"),
        ("{pattern: '/^a+$/'}", "\"aa\"", "\"b\"", "/ pattern"),
        ("{type: string, pattern: '^[[:alpha:]]+$'}", "\"word\"", "1", "/ type"),
        ("{type: object}", "\u{feff}{}\n{}", "{\"a\":", "not JSON"),
        ("{items: {properties: {n: {type: integer}}}}", "[{}]", r#"[{},{"n":"x"}]"#, "/*/n type"),
        ("{additionalProperties: {type: integer}}", "{}", r#"{"some-id":"x"}"#, "/* type"),
    ] {
        assert_eq!(
            [against(schema, sound), against(schema, broken)],
            [None, Some(format!("200 {detail}"))],
            "{schema}"
        );
    }
}

#[test]
fn swagger_has_its_own_nullable_and_files() {
    let check = |schema: &str, body| verdict("swagger: '2.0'", &format!("200: {{schema: {schema}}}"), 200, JSON, body);
    assert_eq!(check("{type: array}", "null").unwrap(), "200 / type");
    assert_eq!([check("{type: array, x-nullable: true}", "null"), check("{type: file}", "[1]")], [None, None]);
}

#[test]
fn the_most_exact_status_gives_the_schema() {
    let keys = ["200", "404", "4XX", "default"];
    let responses = keys.map(|key| response(key, &format!("{{enum: ['{key}']}}"))).join(", ") + ", 409: {}";
    let accepted = |status| {
        let fits = |key: &&str| verdict("openapi: 3.0.3", &responses, status, JSON, &format!("\"{key}\"")).is_none();
        keys.into_iter().filter(fits).join(" ")
    };
    let unchecked = keys.join(" ");
    assert_eq!([200, 404, 400, 500, 409, 201].map(accepted), ["200", "404", "4XX", "default", &unchecked, &unchecked]);
}

#[test]
fn a_lone_default_describes_only_the_success() {
    let check = |status| verdict("openapi: 3.0.3", &response("default", "{type: array}"), status, JSON, "{}");
    assert_eq!([check(200), check(404)], [Some("200 / type".into()), None]);
}

#[test]
fn only_json_bodies_are_checked() {
    let check = |media, body| verdict("openapi: 3.0.3", &response("200", "{type: object}"), 200, media, body);
    assert!(check(JSON, "[]").is_some());
    let others = [(Some("text/html"), "<p>"), (None, "[]"), (Some("application/problem+json"), "[]"), (JSON, "")];
    for (media, body) in others {
        assert_eq!(check(media, body), None, "{media:?}");
    }
    assert_eq!(against("{type: string, format: binary}", "{}"), None);
    assert_eq!(against("{type: array}", &("[".repeat(10_000) + &"]".repeat(10_000))), None);
}
