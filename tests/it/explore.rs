//! Exploring and fuzzing by an OpenAPI document, with no model.

use serde_json::{Value, json};

use crate::support::notes::{self, RESET};
use crate::support::{Project, Ran, Response, Server, lamp};

fn explore(project: &Project, args: &str) -> Ran {
    project.campaign(&format!("explore --seed 1 --max-transitions 250 {args}"))
}

fn never_succeeded(ran: &Ran) -> Vec<&str> {
    let actions = ran.summary["actions"].as_object().unwrap();
    actions.iter().filter(|(_, counts)| counts["ok"] == 0).map(|(name, _)| name.as_str()).collect()
}

/// The signatures and texts of the states, in the order in which they were found.
fn states(project: &Project) -> Vec<(u64, String)> {
    let part = std::fs::read_dir(project.path("out/state")).unwrap().next().unwrap().unwrap().path();
    let line: Value = serde_json::from_str(std::fs::read_to_string(part).unwrap().lines().nth(1).unwrap()).unwrap();
    line["states"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| (it[0].as_u64().unwrap(), it[1].as_str().unwrap().to_owned()))
        .collect()
}

#[test]
fn every_order_reaches_every_operation_and_random_ids_do_not_change_the_signatures() {
    let server = notes::server(|_, sound| sound);
    let project = notes::project(&server, RESET);
    for strategy in ["bfs", "dfs", "hybrid"] {
        let ran = explore(&project, &format!("--strategy {strategy} --max-depth 4")).exits(0);
        assert_eq!(never_succeeded(&ran), [""; 0], "{strategy}");
    }
    let first = states(&project);
    explore(&project, "--max-depth 4").exits(0);
    assert_eq!(first, states(&project));
    assert!(first.iter().any(|(_, text)| text.contains("note1: pinned=true")), "{first:?}");
    assert!(!first.iter().any(|(_, text)| text.contains("seen_at")));
}

#[test]
fn fields_can_be_ignored() {
    let server = notes::server(|_, sound| sound);
    let project = notes::project(&server, &format!("{RESET}\n[signature]\nignore = ['pinned']"));
    explore(&project, "").exits(0);
    let states = states(&project);
    assert!(
        states.iter().any(|(_, text)| text.contains("note1"))
            && !states.iter().any(|(_, text)| text.contains("pinned"))
    );
}

#[test]
fn with_no_checkpoint_it_goes_on_from_a_write_and_reaches_the_same() {
    const SPEC: &str =
        "VARIABLE n\nInit == n = 0\nUp == n < 6 /\\ n' = n + 1\nDown == n > 0 /\\ n' = n - 1\nNext == Up \\/ Down";
    const ACTIONS: &str = "target.reset.request = 'POST /reset'\nexplore.max_cycle_visits = 1
actions = { Up.request = 'POST /up', Down.request = 'POST /down' }";
    let [back, onward] = ["bfs", "hybrid"].map(|strategy| {
        let mut n = 0;
        let server = Server::start(move |request| {
            let next = match &*request.line {
                "POST /up" => n + 1,
                "POST /down" => n - 1,
                _ => 0,
            };
            n = next.clamp(0, 6);
            Response::status(if n == next { 200 } else { 409 })
        });
        let project = Project::empty().with_spec(SPEC, "").with_config(ACTIONS);
        let ran = explore(&project, &format!("-u {} --strategy {strategy}", server.url)).is_clean();
        assert_eq!([ran.count("/model/states"), ran.count("/model/transitions")], [7, 14], "{strategy}");
        ran.count("/requests")
    });
    assert!(onward < 2 * 14 && back > 3 * 14, "{onward} against {back}");
}

#[test]
fn each_limit_stops_the_search() {
    let server = notes::server(|_, sound| sound);
    let project = notes::project(&server, RESET);
    let ran = explore(&project, "-s 4");
    assert_eq!((ran.count("/model/states"), &ran.summary["stopped_by"]), (4, &json!("max_states")));
    assert_eq!(explore(&project, "").summary["stopped_by"], "max_transitions");
    let ran = explore(&project, "-d 2");
    assert_eq!(ran.summary["stopped_by"], "finished");
    assert_eq!(never_succeeded(&ran), ["readNote", "pinNote"]);
}

#[test]
fn a_server_error_is_shrunk_to_a_reproducer_that_replays() {
    let broken = notes::server(|_, sound| if sound.status == 409 { Response::status(500) } else { sound });
    let project = notes::project(&broken, RESET);
    let ran = explore(&project, "--max-findings 1").exits(1);
    let finding = ran.findings().iter().find(|finding| finding["kind"] == "error_response").unwrap();
    assert_eq!((&finding["action"], &finding["steps"]), (&json!("pinNote"), &json!(4)));
    let reproducer = format!("out/{}", finding["reproducer"].as_str().unwrap());
    assert!(!project.read(&reproducer).contains("stars"));
    project.run(&format!("replay {reproducer}")).exits(1);
    let sound = notes::server(|_, sound| sound);
    project.run(&format!("replay {reproducer} --base-url {}", sound.url)).exits(0);
}

#[test]
fn with_no_reset_what_was_there_is_left_alone() {
    let server = notes::server(|_, sound| sound);
    let ran = explore(&notes::project(&server, ""), "")
        .exits(0)
        .says("traces work on fresh resources")
        .says("may change what was there before: clearFolders");
    assert_eq!(never_succeeded(&ran), [""; 0]);
    let writes = [server.received("DELETE"), server.received("POST")].concat();
    assert!(!writes.iter().any(|request| request.line.contains("/heirloom/")
        || request.line.ends_with("/heirloom")
        || request.line == "DELETE /folders"));
}

#[test]
fn an_excluded_operation_is_never_called_and_a_pinned_field_always_has_its_value() {
    let server = notes::server(|_, sound| sound);
    explore(&notes::project(&server, &format!("{RESET}\npin = {{ text = 'fixed' }}")), "--exclude DELETE").exits(0);
    assert!(server.received("DELETE").is_empty());
    let texts: Vec<_> =
        server.received("POST /folders/").iter().filter_map(|request| request.json().get("text").cloned()).collect();
    assert!(!texts.is_empty() && texts.iter().all(|text| text == "fixed"));
}

#[test]
fn flags_do_without_a_config_and_no_credentials_are_invented() {
    let (server, project) = (notes::server(|_, sound| sound), Project::empty());
    project.write("notes.yaml", notes::DOCUMENT);
    explore(&project, &format!("-o notes.yaml -u {}", server.url))
        .exits(3)
        .says("give credentials with -H 'Name: value', or under [actors]");
    assert!(server.received("").iter().all(|request| !request.headers.contains_key("authorization")));
}

#[test]
fn fuzzing_without_a_model_goes_by_signatures_and_checks_schemas() {
    let server = notes::server(|request, mut sound| {
        if request.line.starts_with("GET") {
            sound.body = sound.body.replace("true", "1");
        }
        sound
    });
    let ran = notes::project(&server, RESET).fuzz("--max-requests 600 --fail-on high").exits(1);
    let found: Vec<_> = ran
        .findings()
        .iter()
        .filter(|finding| finding["severity"] == "high")
        .map(|it| json!([it["kind"], it["action"], it["steps"]]))
        .collect();
    assert_eq!(found, [json!(["schema_mismatch", "readNote", 4])]);
    assert!(ran.count("/model/states") > 20);
}

#[test]
fn a_modelled_campaign_checks_schemas_too() {
    let server = lamp::server(|_, sound| sound);
    let project = lamp::project(&server, "openapi = 'lamp.json'");
    let run_with = |kind: &str| {
        let content = json!({"application/json": {"schema": {"properties": {"lit": {"type": kind}}}}});
        project.write(
            "lamp.json",
            &json!({"openapi": "3.1.0", "paths": {"/lamp": {"get": {"responses": {"200": {"content": content}}}}}})
                .to_string(),
        );
        project.fuzz("--max-requests 60 --fail-on high")
    };
    run_with("boolean").is_clean();
    run_with("string").finds_only("schema_mismatch", "Look");
}

#[test]
fn a_run_that_most_operations_lock_out_is_no_pass() {
    let server =
        notes::server(|request, sound| if request.line == "GET /folders" { Response::status(200) } else { sound });
    let project = notes::project(&server, "").edited("notes.yaml", "listFolders,", "listFolders, security: [],");
    std::fs::remove_file(project.path("tlafuzz.toml")).unwrap();
    project
        .run(&format!("explore -o notes.yaml -u {}", server.url))
        .exits(3)
        .says("give credentials with -H 'Name: value', or under [actors]");
}

#[test]
fn fuzzing_without_a_model_goes_on_from_new_conditions_and_so_gets_deep() {
    let project = Project::example("shop").with_env("SHOP_BUGS", "refunded-view");
    let ran = project.fuzz("--no-model --max-requests 15000 --max-findings 1").exits(1);
    assert!(ran.findings().iter().any(|it| it["action"] == "viewOrder" && it["status"] == 500), "{}", ran.output);
}

#[test]
fn a_resumed_campaign_keeps_its_filters_and_a_documents_address_keeps_no_secret() {
    let server = notes::server(|request, sound| match request.line.starts_with("GET /api.yaml") {
        true => {
            let mut document = Response::status(200);
            document.body = notes::DOCUMENT.to_owned();
            document
        }
        false => sound,
    });
    let project = notes::project(&server, RESET);
    let document = format!("-o {}/api.yaml?k=open-sesame-1", server.url.replace("//", "//me:pass-word-2@"));
    project.run(&format!("fuzz {document} --exclude DELETE --max-requests 200")).exits(0);
    std::fs::create_dir(project.path("tlafuzz-out/9999")).unwrap();
    project.run(&format!("fuzz {document} --resume --max-requests 600")).exits(0).says("Resuming");
    assert!(server.received("DELETE").is_empty());
    let written = String::from_iter(crate::dials::files(&project, "tlafuzz-out").into_values());
    assert!(written.contains("api.yaml") && !written.contains("sesame") && !written.contains("pass-word"));
}
