//! A HAR file in the place of a document, and beside one.

use serde_json::{Value, json};

use crate::dials::files;
use crate::support::{Project, Response, Server, notes};

/// Each call is a line, the body that was sent, a status and the body that came back.
fn har(origin: &str, calls: &[(&str, Value, u16, Value)]) -> String {
    let content = |body: &Value| json!({"mimeType": "application/json", "text": if body.is_null() { String::new() } else { body.to_string() }});
    let entry = |(line, sent, status, received): &(&str, Value, u16, Value)| {
        let (method, path) = line.split_once(' ').unwrap();
        let headers = json!([{"name": "authorization", "value": "Bearer recorded-77c2"}]);
        json!({
            "request": {"method": method, "url": format!("{origin}{path}"), "headers": headers, "postData": content(sent)},
            "response": {"status": status, "content": content(received)},
        })
    };
    json!({"log": {"entries": Vec::from_iter(calls.iter().map(entry))}}).to_string()
}

fn notes_project(origin: &str) -> Project {
    let (project, note) = (Project::empty(), |pinned| json!({"id": "x9a1b2c3d4e5f6a7", "pinned": pinned}));
    let calls = [
        ("POST /folders", Value::Null, 201, Value::Null),
        ("GET /folders", Value::Null, 200, json!([{"id": "heirloom"}])),
        ("POST /folders/heirloom/notes", json!({"text": "Buy milk", "stars": 3}), 201, note(false)),
        ("GET /folders/heirloom/notes/x9a1b2c3d4e5f6a7", Value::Null, 200, note(false)),
        ("POST /folders/heirloom/notes/x9a1b2c3d4e5f6a7/pin", Value::Null, 200, note(true)),
        ("DELETE /folders/heirloom", Value::Null, 204, Value::Null),
    ];
    project.write("session.har", &har(origin, &calls));
    project
}

const EXPLORE: &str = "explore --seed 1 --max-requests 400 -H 'Authorization: Bearer notes-token'";

#[test]
fn a_recording_leads_to_every_operation_and_neither_its_credentials_nor_its_data_are_used() {
    let server = notes::server(|_, sound| sound);
    let project = notes_project(&server.url);
    let ran = project.campaign(&format!("{EXPLORE} -o session.har -u {}", server.url)).is_clean();
    let actions = ran.summary["actions"].as_object().unwrap();
    assert!(actions.len() == 6 && actions.values().all(|it| it["ok"] != 0), "{}", ran.output);
    assert!(server.received("").iter().all(|it| !format!("{it:?}").contains("recorded-77c2")));
    assert!(server.received("DELETE /folders/heirloom").is_empty());
    assert!(files(&project, "out").values().all(|it| !it.contains("recorded-77c2")));
}

#[test]
fn a_finding_from_a_recording_of_another_origin_replays_as_its_command_says() {
    let server = notes::server(|request, sound| {
        if sound.status == 409 && request.line.ends_with("/pin") { Response::status(500) } else { sound }
    });
    let project = notes_project("https://notes.example");
    let flags = format!("-o session.har -u {}", server.url);
    project
        .campaign(&format!("{EXPLORE} {flags}"))
        .exits(2)
        .says("6 calls to https://notes.example")
        .says("--har-origin");
    let flags = format!("{flags} --har-origin https://notes.example");
    project.campaign(&format!("{EXPLORE} {flags}")).exits(1).says("--har-origin https://notes.example");
    project.run(&format!("replay out/findings {flags} -H 'Authorization: Bearer notes-token'")).exits(1);
}

#[test]
fn init_writes_the_inferred_document_and_the_config_needs_the_recording_no_more() {
    let server = notes::server(|_, sound| sound);
    let project = notes_project(&server.url).with_env("API_TOKEN", "notes-token");
    project
        .run(&format!("init -o session.har -u {}", server.url))
        .exits(0)
        .says("Wrote openapi.json")
        .says("API_TOKEN");
    std::fs::remove_file(project.path("session.har")).unwrap();
    assert!(!project.read("openapi.json").contains("recorded-77c2"));
    project.campaign("explore --seed 1 --max-requests 300").is_clean();
}

#[test]
fn beside_a_document_a_recording_gets_past_a_rule_that_no_refusal_explains() {
    let rule = json!({"cron": "0 4 * * mon", "zone": "Europe/Oslo"});
    let wanted = rule.clone();
    let server =
        Server::start(move |request| Response::status(if request.json()["rule"] == wanted { 204 } else { 400 }));
    let schema =
        json!({"properties": {"rule": {"properties": {"cron": {"type": "string"}, "zone": {"type": "string"}}}}});
    let put = json!({"operationId": "plan", "requestBody": {"content": {"application/json": {"schema": schema}}}});
    let project = Project::empty();
    project.write("api.json", &json!({"openapi": "3.1.0", "paths": {"/plan": {"put": put}}}).to_string());
    project.write("session.har", &har(&server.url, &[("PUT /plan", json!({"rule": rule}), 204, Value::Null)]));
    let command = format!("explore -o api.json -u {} --allow-write plan --seed 1 --max-requests 60", server.url);
    assert_eq!(project.campaign(&command).count("/actions/plan/ok"), 0);
    assert!(project.campaign(&format!("{command} --examples session.har")).count("/actions/plan/ok") > 5);
}

#[test]
fn a_user_with_no_document_is_told_how_to_record_one() {
    for command in ["explore -u http://127.0.0.1:9", "init"] {
        Project::empty().run(command).exits(2).says("Export HAR");
    }
}

#[test]
fn a_documents_path_may_come_from_the_environment() {
    let server = notes::server(|_, sound| sound);
    let project = notes::project(&server, "").edited("tlafuzz.toml", "'notes.yaml'", "'{{ env.DOCS }}/notes.yaml'");
    let folder = project.path("").display().to_string();
    project.with_env("DOCS", &folder).campaign("explore --seed 1 --max-requests 40").is_clean();
    assert!(server.received("GET /tmp").is_empty());
}
