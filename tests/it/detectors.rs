//! Each detector fires where it should, and keeps quiet where it should.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::notes::{self, RESET};
use crate::support::{Project, Ran, Request, Response, Server, lamp};

fn explore(project: &Project) -> Ran {
    project.campaign("explore --seed 1 --max-transitions 200 --max-depth 4 --fail-on medium")
}

fn notes_with(
    twist: impl FnMut(&Request, Response) -> Response + Send + 'static,
    config: &str,
) -> (Ran, Project, Server) {
    let server = notes::server(twist);
    let project = notes::project(&server, &format!("{RESET}\n{config}"));
    (explore(&project), project, server)
}

/// The action and severity of each finding of a kind.
fn found(ran: &Ran, kind: &str) -> Value {
    ran.findings()
        .iter()
        .filter(|finding| finding["kind"] == kind)
        .map(|it| json!([it["action"], it["severity"]]))
        .collect()
}

fn is_note_read(request: &Request, response: &Response) -> bool {
    request.line.starts_with("GET /folders/") && !request.line.ends_with("/pin") && response.status == 200
}

#[test]
fn a_sound_service_that_is_provoked_in_every_way_gives_no_finding() {
    let (ran, _, server) = notes_with(|_, sound| sound, "");

    assert!(
        ran.count("/actions/makeNote/refused") > 0
            && server.received("GET").iter().any(|it| it.header("authorization").is_empty())
    );
    ran.is_clean();
}

#[test]
fn a_refusal_is_an_error_only_if_it_is_neither_listed_nor_provoked() {
    let refusing = |status| {
        move |request: &Request, sound| if is_note_read(request, &sound) { Response::status(status) } else { sound }
    };
    assert_eq!(found(&notes_with(refusing(410), "").0, "error_response"), json!([["readNote", "high"]]));
    assert_eq!(found(&notes_with(refusing(404), "").0, "error_response"), json!([]));
    assert_eq!(found(&notes_with(refusing(500), "").0, "error_response"), json!([["readNote", "critical"]]));
    assert_eq!(found(&notes_with(refusing(500), "[detect]\nerror_response = false").0, "error_response"), json!([]));
    let (ran, ..) = notes_with(|_, sound| if sound.status == 404 { Response::status(410) } else { sound }, "");
    assert_eq!(found(&ran, "error_response"), json!([]));
}

#[test]
fn good_credentials_refused_and_none_accepted_are_authentication_failures() {
    let (ran, ..) =
        notes_with(|request, sound| if is_note_read(request, &sound) { Response::status(401) } else { sound }, "");
    assert_eq!(found(&ran, "authentication_failure"), json!([["readNote", "high"]]));
    let open = |request: &Request, sound: Response| {
        if request.line == "GET /folders" && sound.status == 401 { Response::json(200, json!([])) } else { sound }
    };
    let (ran, project, _server) = notes_with(open, "");
    assert_eq!(found(&ran, "authentication_failure"), json!([["listFolders", "critical"]]));
    project.run("replay out/findings").exits(1);
    let public = project.edited("notes.yaml", "operationId: listFolders,", "operationId: listFolders, security: [],");
    assert_eq!(found(&explore(&public), "authentication_failure"), json!([]));
}

#[test]
fn invalid_data_accepted_and_all_valid_data_refused_are_validation_errors() {
    let lax = |_: &Request, sound: Response| {
        if sound.status == 400 { Response::json(201, json!({"id": "a", "pinned": false})) } else { sound }
    };
    assert_eq!(found(&notes_with(lax, "").0, "validation_error"), json!([["makeNote", "medium"]]));
    let strict = |request: &Request, sound: Response| {
        if request.line.ends_with("/notes") && sound.status == 201 { Response::status(422) } else { sound }
    };
    let (ran, project, _server) = notes_with(strict, "");
    assert_eq!(found(&ran, "validation_error"), json!([["makeNote", "medium"]]));
    project.run("replay out/findings --fail-on medium").exits(1);
    let picky = |request: &Request, sound| if request.body.contains("stars") { Response::status(422) } else { sound };
    assert_eq!(found(&notes_with(picky, "").0, "validation_error"), json!([]));
}

#[test]
fn a_response_is_slow_only_if_it_is_slow_again() {
    const CONFIG: &str = "[detect]\nslow_transition_threshold_ms = 300";
    let delaying = |mut times: u32| {
        move |request: &Request, sound: Response| {
            let is_delayed = request.line == "GET /lamp" && times > 0;
            times -= u32::from(is_delayed);
            sound.after(Duration::from_millis(if is_delayed { 350 } else { 0 }))
        }
    };
    for (times, expected) in [(1, json!([])), (99, json!([["Look", "low"]]))] {
        let server = lamp::server(delaying(times));
        let ran = lamp::project(&server, CONFIG).fuzz("--max-requests 8").exits(0);
        assert!(!server.received("GET /lamp").is_empty());
        assert_eq!(found(&ran, "slow_transition"), expected);
    }
}

#[test]
fn the_same_trace_with_different_results_is_inconsistent() {
    let mut reads = 0;
    let flickering = move |request: &Request, sound| {
        reads += u32::from(is_note_read(request, &sound));
        if is_note_read(request, &sound) && reads % 2 == 0 { Response::status(404) } else { sound }
    };
    let (ran, project, _server) = notes_with(flickering, "");
    assert_eq!(found(&ran, "inconsistent_state"), json!([["readNote", "high"]]));
    project.run("replay out/findings --fail-on high").exits(1);
    // Now pinning works the first time and not the second, in what looks like one state.
    let (ran, ..) = notes_with(|_, sound| sound, "[signature]\nignore = ['pinned']");
    assert_eq!(found(&ran, "inconsistent_state"), json!([]));
}

/// A door that opens and shuts, until it is bricked up.
fn door(config: &str) -> (Project, Server) {
    let mut status = "shut";
    let server = Server::start(move |request| {
        status = match (request.line.as_str(), status) {
            ("POST /reset", _) | ("POST /shut", "open") => "shut",
            ("POST /open", "shut") => "open",
            ("POST /brick", "shut") => "bricked",
            ("GET /door", status) => status,
            _ => return Response::status(409),
        };
        Response::json(200, json!({"status": status}))
    });
    let responses = json!({"200": {"description": ""}, "409": {"description": ""}});
    let path =
        |method: &str, name: &str| (format!("/{name}"), json!({method: {"operationId": name, "responses": responses}}));
    let paths =
        Value::from_iter([path("post", "open"), path("post", "shut"), path("post", "brick"), path("get", "door")]);
    let project = Project::empty();
    project.write("door.json", &json!({"openapi": "3.1.0", "paths": paths}).to_string());
    project.write(
        "tlafuzz.toml",
        &format!("[target]\nbase_url = '{}'\nopenapi = 'door.json'\n{RESET}\n{config}", server.url),
    );
    (project, server)
}

#[test]
fn a_dead_end_has_to_have_been_explored() {
    let (project, _server) = door("");
    let ran = explore(&project).exits(1);
    assert_eq!(found(&ran, "dead_end"), json!([["brick", "medium"]]));
    assert_eq!(found(&project.campaign("explore --seed 1 --max-depth 1"), "dead_end"), json!([]));
}

#[test]
fn a_state_that_only_other_data_leads_out_of_is_no_dead_end() {
    let mut full = std::collections::BTreeSet::new();
    let server = Server::start(move |request| {
        if request.line == "POST /reset" {
            full.clear();
        }
        let is_valid = request.line.ends_with("=a") || request.line.ends_with("=b") || request.line == "POST /reset";
        let status = if !is_valid {
            400
        } else if full.insert(request.line.clone()) {
            200
        } else {
            409
        };
        Response::json(status, json!({"count": full.len()}))
    });
    let project = Project::empty();
    let shelf = "{name: shelf, in: query, required: true, schema: {enum: [a, b]}}";
    project.write("api.yaml", &format!("openapi: 3.0.0\npaths: {{/fill: {{post: {{parameters: [{shelf}]}}}}}}"));
    let target = format!("base_url = '{}'\nopenapi = 'api.yaml'\nreset.request = 'POST /reset'", server.url);
    project.write("tlafuzz.toml", &format!("[target]\n{target}"));
    for seed in 1..5 {
        let ran = project.campaign(&format!("explore --seed {seed}"));
        let dead_ends = ran.findings().iter().filter(|finding| finding["kind"] == "dead_end");
        assert_eq!(Vec::from_iter(dead_ends.map(|finding| &finding["steps"])), [2], "{}", ran.output);
    }
}

#[test]
fn writes_that_undo_each_other_are_one_cycle_and_a_read_is_none() {
    let (project, _server) = door("");
    assert_eq!(found(&explore(&project), "cycle_detected"), json!([["open", "low"]]));
    assert_eq!(found(&project.campaign("explore --seed 1 --exclude shut"), "cycle_detected"), json!([]));
    let server = lamp::server(|_, sound| sound);
    let asked = lamp::project(&server, "[detect]\ncycle_detected = true").fuzz("--max-requests 100");
    assert_eq!(found(&asked, "cycle_detected"), json!([["Off", "low"]]));
}

#[test]
fn waivers_and_a_baseline_cover_the_findings_of_the_graph() {
    let waivers =
        "[[waive]]\nkind = 'dead_end'\nreason = 'bricks are final'\n[[waive]]\nkind = 'crash'\nreason = 'long gone'";
    let (project, _server) = door(waivers);
    explore(&project).exits(0).says("waived: bricks are final").says("no finding needed the waiver \"long gone\"");
    let (project, _server) = door("");
    project.write("earlier.json", &explore(&project).exits(1).summary.to_string());
    project.campaign("explore --seed 2 --strategy dfs --fail-on low --baseline earlier.json").exits(0);
}

#[test]
fn coverage_is_set_against_what_the_model_has() {
    let server = lamp::server(|_, sound| sound);
    let ran = lamp::project(&server, "").fuzz("--max-requests 300").is_clean();
    let share = |pointer: &str| ["reached", "of"].map(|part| ran.count(&format!("/coverage/{pointer}/{part}")));
    assert_eq!(["states", "transitions", "endpoints"].map(share), [[2, 2], [6, 6], [3, 3]]);
    assert_eq!(
        ["model/allowed_transitions", "model/forbidden_transitions", "model/forbidden_actions"].map(share),
        [[4, 4], [2, 2], [2, 2]]
    );
    assert_eq!((ran.count("/coverage/cycles"), &ran.summary["coverage"]["paths"]["is_estimate"]), (1, &json!(true)));
}
