//! A finding's script fails while its bug is there and passes once it is fixed, with nothing but Python.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use serde_json::{Value, json};

use crate::support::shelves::{KEYS, Shelves, USERS};
use crate::support::{Project, Request, Response, Server, lamp, notes};

/// A server that goes wrong until the flag is set.
fn until_fixed(
    start: impl FnOnce(Box<dyn FnMut(&Request, Response) -> Response + Send>) -> Server,
    bug: impl Fn(&Request) -> Option<Response> + Send + 'static,
) -> (Server, Arc<AtomicBool>) {
    let is_fixed = Arc::new(AtomicBool::new(false));
    let seen = is_fixed.clone();
    let twist = move |request: &_, sound| bug(request).filter(|_| !seen.load(Ordering::Relaxed)).unwrap_or(sound);
    (start(Box::new(twist)), is_fixed)
}

fn only_finding<'a>(findings: &'a [Value], kind: &str) -> &'a Value {
    findings.iter().find(|it| it["kind"] == kind).unwrap_or_else(|| panic!("no {kind} in {findings:?}"))
}

#[test]
fn with_no_reset_a_script_makes_fresh_data_each_time() {
    let service = Shelves::start("partial_update");
    let project = service.project("");
    let ran = project.fuzz(&format!("--max-requests 8000 --max-findings 1 {USERS}")).exits(1);
    for _ in 0..2 {
        project.script(&ran.findings()[0], &KEYS).exits(1).says("FAILED: updateBook");
    }
    service.fix();
    project.script(&ran.findings()[0], &KEYS).exits(0);
}

#[test]
fn a_script_holds_no_credentials_and_does_not_pass_without_them() {
    let hostile = "\"\"\"\nraise SystemExit(7) # \\";
    let crash = move |request: &Request| {
        let is_let_in = request.header("authorization") == "Bearer notes-token";
        (is_let_in && request.line.ends_with("/pin")).then(|| Response::status(500).bytes(hostile.into()))
    };
    let (server, is_fixed) = until_fixed(notes::server, crash);
    let project = notes::project(&server, notes::RESET);
    let ran = project.fuzz("--max-requests 500 --max-findings 1").exits(1);
    let (finding, good) =
        (only_finding(ran.findings(), "error_response"), [("ANN_AUTHORIZATION", "Bearer notes-token")]);
    assert!(!project.read(&format!("out/{}", finding["script"].as_str().unwrap())).contains("notes-token"));
    project.script(finding, &good).exits(1);
    project.script(finding, &[]).exits(2).says("set the environment variable ANN_AUTHORIZATION");
    project.script(finding, &[("ANN_AUTHORIZATION", "Bearer wrong")]).exits(2).says("401");
    project.script(finding, &[good[0], ("BASE_URL", "http://127.0.0.1:1")]).exits(2).says("cannot connect");
    is_fixed.store(true, Ordering::Relaxed);
    project.script(finding, &good).exits(0);
}

#[test]
fn a_script_checks_the_rule_of_a_schema() {
    let wrong = |request: &Request| {
        let is_pin = request.line.ends_with("/pin") && request.headers.contains_key("authorization");
        is_pin.then(|| Response::json(200, json!({"id": "x", "pinned": "yes"})))
    };
    let (server, is_fixed) = until_fixed(notes::server, wrong);
    let project = notes::project(&server, notes::RESET);
    let ran = project.fuzz("--max-requests 300");
    let (finding, env) =
        (only_finding(ran.findings(), "schema_mismatch"), [("ANN_AUTHORIZATION", "Bearer notes-token")]);
    project.script(finding, &env).exits(1);
    is_fixed.store(true, Ordering::Relaxed);
    project.script(finding, &env).exits(0);
}

#[test]
fn a_script_asserts_the_refusal_that_the_model_asks_for() {
    let (server, is_fixed) = until_fixed(lamp::server, |request| {
        (request.line == "POST /off").then(|| Response::json(200, json!({"lit": false})))
    });
    let project = lamp::project(&server, "");
    let ran = project.fuzz("--max-requests 500 --max-findings 1").exits(1);
    project.script(&ran.findings()[0], &[]).exits(1);
    is_fixed.store(true, Ordering::Relaxed);
    project.script(&ran.findings()[0], &[]).exits(0);
}

#[test]
fn the_script_of_a_race_sends_its_requests_together() {
    let project = Project::empty();
    let ran = project.campaign("demo --seed 1 --bugs double-checkout --engine embedded --max-findings 1 --time 150s");
    let (config, finding) =
        (include_str!("../../specs/shop/tlafuzz.toml"), only_finding(ran.findings(), "not_linearizable"));
    let config: toml::Table = config.parse().unwrap();
    let token = |actor: &str| config["actors"][actor]["headers"]["Authorization"].as_str().unwrap();
    for (bugs, exit) in [("double-checkout", 1), ("none", 0)] {
        let (_shop, url) = crate::init::shop(&project, bugs);
        let env = [
            ("BASE_URL", url.as_str()),
            ("ADMIN_AUTHORIZATION", token("admin")),
            ("ALICE_AUTHORIZATION", token("alice")),
            ("BOB_AUTHORIZATION", token("bob")),
        ];
        project.script(finding, &env).exits(exit);
    }
}

#[test]
fn a_script_that_cannot_reset_repeats_only_with_a_command_that_can() {
    let looks = AtomicU32::new(0);
    let (server, is_fixed) = until_fixed(lamp::server, move |request| {
        let is_due = request.line == "GET /lamp" && looks.fetch_add(1, Ordering::Relaxed).is_multiple_of(2);
        is_due.then(|| Response::status(500))
    });
    let address = server.url.trim_start_matches("http://");
    let code = format!(
        "import http.client as h; c = h.HTTPConnection('{address}'); c.request('POST', '/reset'); c.getresponse()"
    );
    let project = lamp::project(&server, "").edited(
        "tlafuzz.toml",
        "request = 'POST /reset'",
        &format!("command = ['python3', '-c', \"{code}\"]"),
    );
    let ran = project.fuzz("--max-requests 100 --max-findings 1").exits(1);
    let (finding, reset) = (only_finding(ran.findings(), "error_response"), format!("python3 -c \"{code}\""));
    let with_reset = [("RESET_COMMAND", reset.as_str())];
    // Whichever look comes first, one of the two runs passes at its first attempt.
    for _ in 0..2 {
        project.script(finding, &with_reset).exits(1);
    }
    project.script(finding, &[("RESET_COMMAND", "false")]).exits(2).says("RESET_COMMAND failed");
    is_fixed.store(true, Ordering::Relaxed);
    project.script(finding, &with_reset).exits(0);
    project.script(finding, &[]).exits(0);
}
