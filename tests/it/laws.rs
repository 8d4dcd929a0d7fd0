//! The laws, on a service that breaks one of them at a time, and on one that only has odd habits.

use serde_json::{Value, json};

use crate::support::courses::courses;
use crate::support::shelves::{KEYS, Shelves, USERS};
use crate::support::{Project, Ran, Response, Server};

const RESET: &str = "reset = { request = 'POST /reset' }";

fn laws_broken(ran: &Ran) -> Vec<(&str, &str)> {
    let broken = ran.findings().iter().filter(|finding| finding["kind"] == "law_violation");
    broken.map(|it| (it["law"].as_str().unwrap(), it["action"].as_str().unwrap())).collect()
}

fn first_finding(project: &Project, command: &str) -> Ran {
    project.campaign(&format!("{command} --seed 1 --max-requests 8000 --max-findings 1 --fail-on high {USERS}"))
}

fn is_found_and_replays(law: &'static str, actions: &[&str]) {
    let service = Shelves::start(law);
    let project = service.project(RESET);
    let ran = first_finding(&project, "fuzz").exits(1);
    let is_it = |(own, action): &(&str, &str)| *own == law && actions.contains(action);
    assert!(!laws_broken(&ran).is_empty() && laws_broken(&ran).iter().all(is_it), "{law}: {}", ran.output);
    assert!(ran.count("/findings/0/steps") <= 5, "{law}: {}", ran.output);
    let replay = format!("replay --fail-on high out/findings {USERS}");
    project.run(&replay).exits(1).says(ran.findings()[0]["reproducer"].as_str().unwrap());
    project.script(&ran.findings()[0], &KEYS).exits(1);
    service.fix();
    project.run(&replay).exits(0);
    project.script(&ran.findings()[0], &KEYS).exits(0);
}

#[test]
fn each_law_of_writes_is_found_and_its_reproducer_passes_once_it_is_fixed() {
    for law in ["read_your_write", "refused_write", "partial_update", "read_only", "stale_version"] {
        is_found_and_replays(law, &["updateBook"]);
    }
    is_found_and_replays("idempotent_put", &["replaceBook"]);
    is_found_and_replays("neighbours", &["lendBook"]);
}

#[test]
fn each_law_of_lists_is_found_and_its_reproducer_passes_once_it_is_fixed() {
    for law in ["deleted", "list_agrees", "list_complete", "pages", "filter", "total"] {
        is_found_and_replays(law, &["listBooks"]);
    }
}

#[test]
fn each_law_of_access_is_found_and_its_reproducer_passes_once_it_is_fixed() {
    is_found_and_replays("access", &["lendBook"]);
    is_found_and_replays("wrong_parent", &["getBook"]);
    is_found_and_replays("orphans", &["getBook"]);
}

#[test]
fn odd_habits_and_late_writes_break_no_law_with_a_reset_or_without() {
    for (flaw, config, requests) in [("", RESET, 6_000), ("", "", 4_000), ("late", RESET, 900)] {
        let service = Shelves::start(flaw);
        let ran = service.project(config).fuzz(&format!("--concurrency 2 --max-requests {requests} {USERS}")).exits(0);
        assert_eq!(laws_broken(&ran), [], "{}", ran.output);
        assert!(ran.count("/laws/~1shelves~1{}~1books~1{}/tested/read_your_write") > 3, "{}", ran.output);
    }
}

#[test]
fn a_write_by_a_made_up_id_that_names_a_thing_breaks_no_law() {
    let service = Shelves::start("");
    let project = service.project(RESET);
    let step = |action: &str, mut args: Value, path: Value, body: Value| {
        args["@actor"] = "user".into();
        json!({"action": action, "args": args, "input": {"path": path, "media": "application/json", "body": body}, "check": true})
    };
    let steps = [
        step("createShelf", json!({"@new": "shelve1"}), json!({}), json!({"title": "first-1"})),
        step(
            "createBook",
            json!({"shelfId": "shelve1", "@new": "book1"}),
            json!({}),
            json!({"title": "second-2", "remark": "third-3"}),
        ),
        step(
            "replaceBook",
            json!({"shelfId": "shelve1", "@new": "book2"}),
            json!({"bookId": 2}),
            json!({"title": "fourth-4"}),
        ),
    ];
    project.write("trace.json", &json!({"version": 1, "steps": steps}).to_string());
    project.run(&format!("replay --fail-on info trace.json {USERS}")).exits(0);
    assert_eq!(service.server.received("PUT /shelves/1/books/2").len(), 1);
}

#[test]
fn explore_shows_both_responses_with_the_field_marked_and_stores_no_credentials() {
    let service = Shelves::start("read_your_write");
    let project = service.project(RESET).with_env("ANN", "key-of-ann-41f7");
    let ran = first_finding(&project, "explore")
        .exits(1)
        .says("the write's response: PATCH")
        .says("the next read: GET")
        .says("^^^^^^^^");
    let ran = ran.says("-H 'x-key: '\"$ANN\" --other-user 'x-key: '\"${OTHER_USER_X_KEY:?}\"");
    assert_eq!(project.read("out/report.html").matches("<mark>&quot;remark&quot;").count(), 2);
    for text in ["report.html", "summary.json", "settings.json"]
        .map(|name| project.read(&format!("out/{name}")))
        .iter()
        .chain([&ran.output])
    {
        assert!(!text.contains("key-of-"), "{text}");
    }
}

#[test]
fn a_run_says_which_laws_it_could_not_test_and_why() {
    let service = Shelves::start("");
    let ran = service.project(RESET).fuzz("--max-requests 1500 -H 'X-Key: key-of-ann-41f7'").exits(0);
    let untested = &ran.summary["laws"]["/shelves/{}"]["untested"];
    assert_eq!(
        [&untested["access"], &untested["partial_update"], &untested["race"]],
        ["one actor", "no PATCH", "no --concurrency"]
    );
    ran.says("access, hidden_field (one actor)");
}

#[test]
fn laws_are_switched_by_name_and_waived_like_any_finding() {
    let service = Shelves::start("pages");
    let run = |switch: &str, config: &str| {
        let project = service.project(&format!("{RESET}\n{config}")).edited(
            "tlafuzz.toml",
            "[target]",
            &format!("{switch}\n[target]"),
        );
        project.fuzz(&format!("--max-requests 800 {USERS}"))
    };
    for switch in ["false", "{ pages = false }", "['total', 'filter']"] {
        assert_eq!(laws_broken(&run(&format!("detect.law_violation = {switch}"), "").exits(0)), []);
    }
    assert_eq!(laws_broken(&run("detect.law_violation = ['pages']", "").exits(1)), [("pages", "listBooks")]);
    run("detect.law_violation = { page = false }", "").exits(2).says("there is no law `page`");
    run("", "[[waive]]\nkind = 'law_violation'\nwhen = \"law == 'pages'\"\nreason = 'known'")
        .exits(0)
        .says("waived: known");
}

#[test]
fn credentials_come_from_flags_or_a_file_and_a_run_without_them_is_no_pass() {
    let service = Shelves::start("");
    let project = service.project("");
    project.write("ann.txt", "\u{feff}X-Key: key-of-ann-41f7\r\n\r\n");
    let explore = |flags: &str| project.campaign(&format!("explore --seed 1 --max-transitions 60 {flags}"));
    explore("-H @ann.txt").exits(0);
    explore("").exits(3).says("-H 'Name: value'");
    explore("-H 'X-Key: wrong-key'").exits(3).says("401");
    explore("-H 'Authorization: Bearer '").exits(2).says("has no value");
    explore("--other-user 'X-Key: key-of-bob-9c2e'").exits(2).says("needs a first user");
    assert_eq!(explore("-H key-of-ann-41f7").exits(2).says("no colon").mentions("key-of-ann"), 0);
}

#[test]
fn the_demo_finds_its_bugs_with_no_model_and_nothing_without_them() {
    let project = Project::empty();
    let ran = project.campaign("demo --no-model --seed 1 --time 150s --max-findings 7").exits(1);
    let mut broken = laws_broken(&ran);
    broken.sort_unstable();
    let planted = [
        ("access", "cancel"),
        ("access", "listOrders"),
        ("durable", "deliver"),
        ("list_agrees", "listOrders"),
        ("race", "checkout"),
        ("read_your_write", "refund"),
        ("refused_write", "cancel"),
    ];
    assert_eq!(broken, planted, "{}", ran.output);
    let ran = project
        .campaign("demo --no-model --bugs none --concurrency 3 --restarts --seed 1 --max-requests 6000")
        .exits(0);
    assert!(laws_broken(&ran).is_empty() && ran.count("/groups") > 0 && ran.count("/restarts") > 0, "{}", ran.output);
}

#[test]
fn a_thing_that_has_moved_on_may_outlive_what_it_refers_to() {
    let (_server, project) = courses();
    let step = |action: &str, mut args: Value, body: Value| {
        args["@actor"] = "ann".into();
        let media = body.is_object().then_some("application/json");
        json!({"action": action, "args": args, "input": {"path": {}, "media": media, "body": body}, "check": true})
    };
    let mut steps = vec![
        step("createCourse", json!({"@new": "course2"}), json!({"title": "first-1", "capacity": 3})),
        step(
            "createPupil",
            json!({"@new": "pupil1", "body.courseId": "course2"}),
            json!({"courseId": 0, "level": "novice"}),
        ),
        step("deleteCourse", json!({"id": "course2"}), Value::Null),
    ];
    let replay = |steps: &[Value]| {
        project.write("trace.json", &json!({"version": 1, "steps": steps}).to_string());
        project.run("replay --fail-on high trace.json")
    };
    let orphaned = replay(&steps).exits(1).says("pupil1 can still be read").says("as ann course2 is deleted");
    assert_eq!(orphaned.mentions("course1"), 0, "{}", orphaned.output);
    steps.insert(2, step("graduatePupil", json!({"id": "pupil1"}), Value::Null));
    replay(&steps).exits(0);
}

#[test]
fn a_status_that_sounds_like_a_deletes_mark_excuses_only_a_delete_that_sets_it() {
    for (does_delete_close, code) in [(true, 0), (false, 1)] {
        let mut status = "";
        let server = Server::start(move |request| {
            status = match &*request.line {
                "POST /cases" => "open",
                "POST /cases/7/close" => "closed",
                "DELETE /cases/7" if does_delete_close => "closed",
                _ => status,
            };
            Response::json(if request.line == "POST /cases" { 201 } else { 200 }, json!({"id": 7, "status": status}))
        });
        let parameters = json!([{"name": "id", "in": "path", "required": true}]);
        let paths = json!({
        "/cases": {"post": {"operationId": "open"}},
        "/cases/{id}": {"parameters": parameters, "get": {}, "delete": {"operationId": "drop"}},
        "/cases/{id}/close": {"parameters": parameters, "post": {"operationId": "close"}},
        });
        let steps = [("open", "@new"), ("close", "id"), ("drop", "id")].map(
            |(action, arg)| json!({"action": action, "args": {arg: "case1"}, "input": {}, "check": action == "drop"}),
        );
        let project = Project::empty();
        project.write("api.json", &json!({"openapi": "3.1.0", "paths": paths}).to_string());
        project.write("tlafuzz.toml", &format!("[target]\nbase_url = '{}'\nopenapi = 'api.json'\n{RESET}", server.url));
        project.write("trace.json", &json!({"version": 1, "steps": steps}).to_string());
        let ran = project.run("replay trace.json").exits(code);
        assert_eq!(ran.output.contains("can still be read"), !does_delete_close, "{}", ran.output);
    }
}
