//! One cause is one finding, and two bugs stay two.

use serde_json::{Value, json};

use crate::support::{Project, Ran, Response, Server};

/// Twelve reads that share a schema. `answer` gets the number of the one that is called.
fn reads(answer: impl Fn(u32) -> Response + Send + 'static) -> (Server, Project) {
    let server = Server::start(move |request| answer(request.line.rsplit("/r").next().unwrap().parse().unwrap()));
    let reply = json!({"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Envelope"}}}});
    let path = |n| (format!("/r{n}"), json!({"get": {"operationId": format!("r{n}"), "responses": {"200": reply}}}));
    let envelope = json!({"properties": {"took": {"type": "integer"}, "next": {"type": "string"}}});
    let document = json!({"openapi": "3.1.0", "paths": Value::from_iter((0..12).map(path)), "components": {"schemas": {"Envelope": envelope}}});
    let project = Project::empty();
    project.write("api.json", &document.to_string());
    project.write("tlafuzz.toml", &format!("[target]\nbase_url = '{}'\nopenapi = 'api.json'\n", server.url));
    (server, project)
}

fn explore(project: &Project) -> Ran {
    project.campaign("explore --seed 1 --fail-on high")
}

/// How many each finding stands for.
fn sizes(ran: &Ran) -> Vec<usize> {
    ran.findings().iter().map(|finding| finding["members"].as_array().map_or(1, Vec::len)).collect()
}

fn critical_sizes(ran: &Ran) -> Vec<usize> {
    sizes(ran).into_iter().zip(ran.findings()).filter(|(_, it)| it["severity"] == "critical").map(|it| it.0).collect()
}

fn waive(project: &Project, what: &str) {
    project.write("tlafuzz.toml", &format!("{}\n[[waive]]\n{what}\nreason = 'known'", project.read("tlafuzz.toml")));
}

#[test]
fn each_broken_rule_of_a_shared_schema_is_one_finding_that_one_waiver_covers() {
    let (_server, project) =
        reads(|n| Response::json(200, if n < 9 { json!({"took": "3ms"}) } else { json!({"next": 1}) }));
    let ran = explore(&project).exits(1).says("r0, r1, r2, r3, r4 and 4 more");
    assert_eq!(sizes(&ran), [9, 3]);
    waive(&project, "action = 'r0'");
    waive(&project, &format!("id = {}", ran.summary["findings"][1]["id"]));
    project.run("report out -c tlafuzz.toml").exits(1).says("1 failing finding");
    waive(&project, &format!("id = {}", ran.summary["findings"][0]["id"]));
    project.run("replay out/findings --fail-on high").exits(0).says("12 excused");
    assert_eq!(sizes(&explore(&project).exits(0)), [9, 3]);
}

#[test]
fn errors_are_one_finding_only_where_they_say_the_same_thing() {
    let (_server, project) = reads(|n| match n {
        0..4 => Response::json(500, json!({"error": "no tenant in the context", "request": n})),
        4..8 => Response::json(500, json!({"error": "Internal Server Error"})),
        8 => Response::json(500, json!({"error": "division by zero"})),
        _ => Response::json(200, json!({})),
    });
    assert_eq!(sizes(&explore(&project).exits(1).says("r0, r1, r2, r3 (")), [4, 1, 1, 1, 1, 1]);
}

const SHELF: &str = r"VARIABLES kept, shut
Init == kept = {} /\ shut = FALSE
Put == 2 \notin kept /\ kept' = {IF kept = {} THEN 1 ELSE 2} /\ UNCHANGED shut
Shut == ~shut /\ shut' = TRUE /\ UNCHANGED kept
Count == UNCHANGED <<kept, shut>>
Oldest == UNCHANGED <<kept, shut>>
First == 1 \in kept /\ UNCHANGED <<kept, shut>>
Door == UNCHANGED <<kept, shut>>
Size == IF kept = {} THEN 0 ELSE IF kept = {1, 2} THEN 2 ELSE 1
Least == IF kept = {} THEN 0 ELSE IF 1 \in kept THEN 1 ELSE 2
Next == Put \/ Shut \/ Count \/ Oldest \/ First \/ Door";

/// It should keep only the latest version, and keeps both. Its door may have a bug of its own.
fn shelf(is_door_stuck: bool, more: &str) -> (Server, Project) {
    let (mut versions, mut is_shut) = (0, false);
    let server = Server::start(move |request| {
        match request.line.as_str() {
            "POST /reset" => (versions, is_shut) = (0, false),
            "POST /put" if versions < 2 => versions += 1,
            "POST /shut" if !is_shut => is_shut = true,
            "GET /first" if versions == 0 => return Response::status(404),
            line if line.starts_with("POST") => return Response::status(409),
            _ => {}
        }
        Response::json(200, json!({"size": versions, "least": versions.min(1), "shut": is_shut && !is_door_stuck}))
    });
    let config = format!(
        "[target]\nbase_url = '{}'\nreset.request = 'POST /reset'\n[actions]\nPut.request = 'POST /put'\n\
         Shut.request = 'POST /shut'\nFirst.request = 'GET /first'\n\
         Count = {{ request = 'GET /count', expect.Size = 'body.size' }}\n\
         Oldest = {{ request = 'GET /oldest', expect.Least = 'body.least' }}\n\
         Door = {{ request = 'GET /door', expect.shut = 'body.shut' }}\n{more}",
        server.url
    );
    (server, Project::empty().with_spec(SHELF, "").with_config(&config))
}

#[test]
fn a_wrong_write_that_several_reads_show_has_one_id_whichever_comes_first() {
    let ids = |is_door_stuck, seed| {
        let (_server, project) = shelf(is_door_stuck, "");
        let ran = project.campaign(&format!("fuzz --seed {seed} --strategy random --max-requests 400")).exits(1);
        Vec::from_iter(ran.findings().iter().map(|finding| finding["id"].clone()))
    };
    let first = ids(false, 1);
    assert_eq!(first.len(), 1);
    (2..5).for_each(|seed| assert_eq!(ids(false, seed), first));
    let both = ids(true, 1);
    assert!(both.len() == 2 && both.contains(&first[0]), "{both:?}");
}

#[test]
fn a_finding_that_was_too_dear_to_shrink_is_shrunk_later_and_listed_once() {
    let (_server, project) = shelf(true, "[fuzz]\nshrink_budget = 6");
    let steps = ["Put", "Count", "First", "Oldest", "Shut", "Door"].map(|action| json!({"action": action}));
    project.write("corpus/long.json", &json!({"version": 1, "steps": steps}).to_string());
    let ran = project
        .fuzz("--corpus corpus --iterations 1")
        .says("not fully shrunk")
        .finds_only("observation_mismatch", "Door");
    assert_eq!((ran.findings().len(), ran.count("/findings/0/steps"), ran.count("/findings/0/count")), (1, 2, 1));
    assert_eq!(crate::dials::files(&project, "out/findings").len(), 1);
}

#[test]
fn an_error_in_a_group_that_comes_in_sequence_too_has_the_sequential_id() {
    let project = Project::example("shop").with_env("SHOP_BUGS", "pay-redirect");
    let ids = [json!({"group": 1}), Value::Null].map(|together| {
        let step = |action, args| json!({"action": action, "args": args});
        let pay = json!({"action": "Pay", "args": {"u": "alice", "o": "o1"}, "together": together});
        let (restock, add) =
            (step("Restock", json!({"p": "tea"})), step("AddToCart", json!({"u": "alice", "p": "tea"})));
        let steps = json!([restock, add, step("Checkout", json!({"u": "alice", "o": "o1"})), pay, pay]);
        std::fs::remove_dir_all(project.path("corpus")).ok();
        project.write("corpus/trace.json", &json!({"version": 1, "steps": steps}).to_string());
        let ran = project.fuzz("--engine embedded --concurrency 2 --corpus corpus --iterations 1");
        ran.finds_only("unexpected_response", "Pay").summary["findings"][0]["id"].clone()
    });
    assert_eq!(ids[0], ids[1]);
}

/// Four lists that take an offset, and ask for a key. `answer` gets the list's number and the request's query.
fn lists(answer: impl Fn(u32, &str) -> u16 + Send + 'static) -> (Server, Project) {
    let server = Server::start(move |request| {
        let (number, query) = request.line.rsplit("/l").next().unwrap().split_at(1);
        Response::json(answer(number.parse().unwrap_or(9), query), json!([]))
    });
    let offset = json!([{"name": "offset", "in": "query", "schema": {"type": "integer"}}]);
    let list =
        |n| json!({"get": {"operationId": format!("l{n}"), "parameters": offset, "responses": {"200": {}, "4XX": {}}}});
    let paths = Value::from_iter((0..4).map(|n| (format!("/l{n}"), list(n))));
    let project = Project::empty();
    project.write("api.json", &json!({"openapi": "3.1.0", "paths": paths}).to_string());
    project.write("tlafuzz.toml", &format!("[target]\nbase_url = '{}'\nopenapi = 'api.json'\n", server.url));
    (server, project)
}

#[test]
fn one_trigger_is_one_finding_whose_id_depends_on_neither_seed_nor_filter() {
    let overflows = |query: &str| query.strip_prefix("?offset=").and_then(|it| it.parse::<f64>().ok()) >= Some(9e18);
    let (_server, project) = lists(move |_, query| if overflows(query) { 500 } else { 200 });
    let all = project.fuzz("--max-requests 800").exits(1).says("a very large number");
    assert_eq!(critical_sizes(&all), [4]);
    let one = project.campaign("fuzz --seed 2 --max-requests 400 --include l1").exits(1);
    assert_eq!(one.findings()[0]["id"], all.findings()[0]["id"]);
    project.write("baseline.json", &one.summary.to_string());
    project.campaign("fuzz --seed 3 --max-requests 800 --baseline baseline.json").exits(0);
}

#[test]
fn a_known_trigger_does_not_hide_another_error_with_the_same_response() {
    let offset = |query: &str| query.strip_prefix("?offset=").and_then(|it| it.parse::<f64>().ok()).unwrap_or(0.0);
    let (_server, project) = lists(move |_, query| if offset(query) >= 9e18 { 500 } else { 200 });
    let known = project.fuzz("--max-requests 400 --include l1").exits(1).summary.to_string();
    let (_server, project) = lists(move |_, query| if (0.0..9e18).contains(&offset(query)) { 200 } else { 500 });
    project.write("baseline.json", &known);
    for seed in 1..4 {
        let flags = format!("fuzz --seed {seed} --max-requests 400 --include l1 --baseline baseline.json");
        let ran = project.campaign(&flags).exits(1);
        let errors = ran.findings().iter().filter(|it| it["kind"] == "error_response");
        let seen = Vec::from_iter(errors.map(|it| json!([it["trigger"], it["in_baseline"] == true])));
        assert_eq!(seen, [json!(["a negative number", false]), json!(["a very large number", true])], "{}", ran.output);
    }
}

#[test]
fn a_baseline_from_before_triggers_covers_an_error_that_has_one() {
    let (_server, project) = lists(|_, query| if query.len() > 20 && !query.contains('-') { 500 } else { 200 });
    let mut summary = project.fuzz("--max-requests 400 --include l1").exits(1).says("a very large number").summary;
    let mut old = summary["findings"][0]["members"][0].clone();
    old["id"] = old["grouping"]["family"].clone();
    old["grouping"] = json!({});
    summary["findings"] = json!([old]);
    project.write("baseline.json", &summary.to_string());
    project.fuzz("--max-requests 400 --include l1 --baseline baseline.json").exits(0);
}

#[test]
fn an_id_that_crashes_each_operation_under_its_path_is_one_finding() {
    let server = Server::start(|request| match request.line.split('/').nth(2).map(str::parse::<u32>) {
        Some(Ok(_)) => Response::status(404),
        _ => Response::status(500),
    });
    let id =
        json!([{"name": "id", "in": "path", "required": true, "schema": {"type": "string", "pattern": "^[a-z]{8}$"}}]);
    let item = json!({"parameters": id, "get": {"responses": {"200": {}, "4XX": {}}}});
    let paths = json!({"/keys/{id}": item, "/keys/{id}/owner": item, "/locks/{id}": item});
    let project = Project::empty();
    project.write("api.json", &json!({"openapi": "3.1.0", "paths": paths}).to_string());
    project.write("tlafuzz.toml", &format!("[target]\nbase_url = '{}'\nopenapi = 'api.json'\n", server.url));
    let ran = project.fuzz("--max-requests 100").exits(1);
    let mut seen = Vec::from_iter(ran.findings().iter().map(|it| it["trigger"].as_str()).zip(sizes(&ran)));
    seen.sort();
    assert_eq!(seen, [(Some("an unknown id in `/keys/{id}`"), 2), (Some("an unknown id in `/locks/{id}`"), 1)]);
}

#[test]
fn open_operations_have_one_cause_only_while_none_checks_credentials() {
    for (first_checked, wanted) in [(4, vec![4]), (2, vec![1, 1])] {
        let (_server, project) = lists(move |number, _| if (first_checked..4).contains(&number) { 401 } else { 200 });
        let secured = r#""security":[{"key":[]}],"components":{"securitySchemes":{"key":{"type":"http","scheme":"bearer"}}},"paths""#;
        let project = project.edited("api.json", r#""paths""#, secured);
        assert_eq!(critical_sizes(&project.fuzz("--max-requests 200").exits(1)), wanted);
    }
}

#[test]
fn an_optional_field_that_fails_in_every_operation_is_one_finding() {
    let (_server, project) = lists(|_, query| if query.starts_with("?offset=") { 500 } else { 200 });
    let ran = project.fuzz("--max-requests 300").exits(1);
    assert_eq!(
        (critical_sizes(&ran), &ran.findings()[0]["trigger"]),
        (vec![4], &json!("the field `offset`")),
        "{}",
        ran.output
    );
}
