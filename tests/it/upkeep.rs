//! Keeping a check in CI true as the service changes: new endpoints, new names, and one bug in many traces.

use serde_json::json;

use crate::dials::{Dials, files};
use crate::support::{Project, Response, Server, lamp};

const DOCUMENT: &str = "openapi: 3.0.0
info: { title: Lamp, version: '1' }
paths:
  /reset: { post: { responses: { 204: { description: done } } } }
  /off: { post: { responses: { default: { description: any } } } }
  /lamp: { get: { responses: { default: { description: any } } } }
  /new: { delete: { responses: { default: { description: any } } } }
  /on:
    post:
      parameters:
        - { name: level, in: query, schema: { type: integer, maximum: 3 } }
        - { name: tags, in: query, explode: false, schema: { type: array, items: { type: integer } } }
        - { name: X-Room, in: header, required: true, schema: { type: string } }
      requestBody:
        content: { application/json: { schema: { properties: { colour: { enum: [red] } } } } }
      responses: { default: { description: any } }
";

fn documented(server: &Server, on: &str) -> Project {
    let project = lamp::project(server, "openapi = 'api.yaml'").edited("tlafuzz.toml", "request = 'POST /on'", on);
    project.write("api.yaml", DOCUMENT);
    project
}

const FITTING: &str = "request = 'POST /on?level=3&tags=1,2'\nheaders.X-Room = 'hall'\njson.colour = 'red'";

#[test]
fn an_endpoint_that_nothing_calls_is_named_and_can_fail_the_run() {
    let server = lamp::server(|_, sound| sound);
    let project = documented(&server, "request = 'POST /on'");
    for flags in ["", "--offline"] {
        let ran = project.run(&format!("doctor {flags}")).exits(0).says("DELETE /new is untested");
        assert_eq!(ran.mentions("is untested"), 1, "{}", ran.output);
    }
    let fuzzed = project.fuzz("--iterations 3 --corpus corpus --min-endpoints 80").is_clean();
    assert_eq!(fuzzed.summary["warnings"], json!(["untested, since nothing calls them: DELETE /new"]));
    project.run("replay corpus --min-endpoints 80%").exits(0).says("nothing calls them: DELETE /new");
    project.run("replay corpus --min-endpoints 81").exits(3).says("4 of 5 endpoints succeeded");
    project.fuzz("--iterations 3 --min-endpoints 100").exits(3).says("asks for 100%");
    project.run("replay corpus --min-endpoints 101").exits(2).says("from 0 to 100");
}

#[test]
fn doctor_holds_requests_against_the_document() {
    let server = Server::start(|_| Response::json(200, json!({"lit": false})));
    let doctor = |on: &str| {
        documented(&server, on).with_spec("VARIABLE lit\nInit == lit = FALSE\nOn == UNCHANGED lit\nOff == On\nLook == On\nNext == On \\/ Off \\/ Look", "").run("doctor").exits(0)
    };
    assert_eq!(doctor(FITTING).mentions("warning On"), 0);
    doctor("request = 'POST /on?level=4&lvl=1'\njson.colour = 'blue'")
        .says("On does not fit POST /on: the query parameter `level` breaks its schema")
        .says("it has no query parameter `lvl`")
        .says("the header parameter `X-Room` is missing")
        .says("the body violates its schema at /colour");
    doctor("request = 'POST /onn'").says("On calls POST /onn, which the document lacks").says("POST /on is untested");
}

#[test]
fn a_rename_keeps_traces_waivers_and_baselines_working() {
    let dials = Dials::start(true);
    let project = &dials.project;
    let found = project.run("fuzz --seed 1 --max-requests 300 --corpus corpus --out before").exits(1);
    let before = crate::dials::summary(project, "before");
    let id = |action: &str| {
        before["findings"].as_array().unwrap().iter().find(|it| it["action"] == action).expect(&found.output)["id"]
            .clone()
    };
    let waivers = format!(
        "[[waive]]\naction = 'Peek1' # soon\nreason = 'by action'\n[[waive]]\nid = {}\nreason = 'by id'\n",
        id("Peek2")
    );
    project.write("tlafuzz.toml", &(project.read("tlafuzz.toml") + "\n" + &waivers).replace('\n', "\r\n"));
    let count = files(project, "corpus").len();
    for (old, new) in [("Peek1", "Glance"), ("Turn", "Spin"), ("Spin", "Twist")] {
        let rename = format!("corpus rename {old} {new}");
        project.run(&rename).exits(2).says("rename it in the config");
        let operator = if old == "Spin" { String::new() } else { format!("\r\noperator = '{old}'") };
        let config =
            project.read("tlafuzz.toml").replace(&format!("[actions.{old}]"), &format!("[actions.{new}]{operator}"));
        project.write("tlafuzz.toml", &config);
        project.run(&format!("{rename}x")).exits(2).says("no new action");
        project.run(&format!("corpus rename {old}x {new}")).exits(2).says("no trace or waiver");
        project.run(&rename).exits(0);
    }
    assert!(project.read("tlafuzz.toml").contains("action = \"Glance\" # soon\r\n"));
    assert_eq!(files(project, "corpus").len(), count);
    project
        .run("replay corpus --baseline before/summary.json")
        .exits(0)
        .says("0 stale")
        .says("by action")
        .says("by id");
    let again = project.fuzz("--max-requests 300 --baseline before/summary.json").exits(0);
    assert!(again.findings().iter().any(|it| it["action"] == "Glance" && it["id"] == id("Peek1")), "{}", again.output);
}

#[test]
fn replay_tells_each_cause_once_by_its_shortest_trace() {
    let server = lamp::server(|request, sound| match (request.line.as_str(), sound.status) {
        ("POST /off", 200) => Response::status(500),
        ("POST /on", 409) => Response::status(200),
        _ => sound,
    });
    let project = lamp::project(&server, "");
    project.fuzz("--max-findings 2").exits(1);
    for (name, actions) in [("a", "Look On Look Off"), ("b", "Off Look On Off"), ("c", "On Look On")] {
        let steps = Vec::from_iter(actions.split(' ').map(|action| json!({"action": action})));
        project.write(&format!("corpus/{name}.json"), &json!({"version": 1, "steps": steps}).to_string());
    }
    let ran = project.run("replay corpus out/findings").exits(1).says("5 failed").says("2 failing findings");
    assert_eq!(["critical ", "likewise"].map(|it| ran.mentions(it)), [2, 3], "{}", ran.output);
    ran.says("corpus/a.json: likewise, at step 4").says("corpus/c.json: likewise, at step 3");
}
