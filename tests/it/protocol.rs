//! The TLC server's protocol, from both sides.

use serde_json::{Value, json};

use crate::support::{Project, Response, Served, Server, lamp};

fn served_lamp() -> (Project, Served) {
    let project = Project::empty().with_spec(lamp::SPEC, "");
    let served = Served::start(&project, "--spec Toy.tla --engine embedded");
    (project, served)
}

#[test]
fn a_modelfuzz_client_gets_states_and_keys_in_either_case() {
    let (_project, served) = served_lamp();
    let go = r#"[{"Name":"On","Params":null,"Reset":false},{"Name":"On","Params":{},"Reset":false},
        {"Name":"SendMessage","Params":{"to":1},"Reset":false},{"Name":"Off","Params":null,"Reset":false},
        {"Name":"","Params":null,"Reset":true}]"#;
    let (status, reply) = served.post("/execute", go);
    assert_eq!(status, 200, "{reply}");
    assert_eq!(reply["states"], json!([r"/\ lit = FALSE", r"/\ lit = TRUE", r"/\ lit = FALSE"]));
    assert_eq!((&reply["passed_over"], &reply["violation"]), (&json!([1, 2]), &Value::Null));
    let keys: Vec<i64> = serde_json::from_value(reply["keys"].clone()).unwrap();
    assert!(keys[0] == keys[2] && keys[0] != keys[1]);
    let lower = go.replace("Name", "name").replace("Params", "params").replace("Reset", "reset");
    assert_eq!(served.post("/execute", lower).1, reply);
}

#[test]
fn a_bad_request_gets_a_clear_4xx_and_the_server_goes_on() {
    let (_project, served) = served_lamp();
    let huge = format!("[{}]", " ".repeat((8 << 20) - 1));
    for (route, body, status, words) in [
        ("/execute", "[{", 400, "line 1"),
        ("/execute", r#"[{"Name":"On","Outcome":"fine"}]"#, 400, "refused"),
        ("/execute", r#"[{"Name":"On","Params":{"x":1}}]"#, 422, "On takes the parameters (), not (x)"),
        ("/execute", r#"[{"Name":"Lok","Outcome":"ok"}]"#, 422, "Look"),
        ("/execute", &huge, 413, "8 MiB"),
        ("/query", r#"{"ask":"successors","state":[],"calls":[]}"#, 422, "each variable"),
        ("/query", r#"{"ask":"successors","state":[true],"calls":[{"operator":"Nope"}]}"#, 422, "Nope"),
        ("/exec", "[]", 404, "/execute"),
    ] {
        let (got, reply) = served.post(route, body);
        assert!(got == status && reply["error"].as_str().unwrap().contains(words), "{words}: {got} {reply}");
        assert_eq!(served.execute([json!({"Name": "On"})])["states"][1], r"/\ lit = TRUE");
    }
}

#[test]
fn a_query_looks_ahead_from_any_state() {
    let (_project, served) = served_lamp();
    assert_eq!(served.post("/query", json!({"ask": "initial"})).1, json!([[false]]));
    let query = json!({"ask": "successors", "state": [true], "calls": [{"operator": "On"}, {"operator": "Off"}]});
    assert_eq!(served.post("/query", query).1, json!([[], [[false]]]));
}

#[test]
fn clients_at_once_do_not_see_each_others_traces() {
    let (_project, served) = served_lamp();
    std::thread::scope(|scope| {
        for length in 100..106 {
            let served = &served;
            scope.spawn(move || {
                let switch = |index: usize| json!({"Name": (["On", "Off"][index % 2]), "Outcome": "ok"});
                for _ in 0..5 {
                    let reply = served.execute((0..length).map(switch).collect::<Value>());
                    assert_eq!(reply["keys"].as_array().unwrap().len(), length + 1, "{reply}");
                }
            });
        }
    });
}

#[test]
fn a_server_with_only_states_and_keys_gives_coverage_alone() {
    let modelfuzz = Server::start(|request| match request.json().as_array() {
        Some(events) => {
            let keys: Vec<_> = (0..events.len()).map(|index| index % 3).collect();
            Response::json(200, json!({"States": keys.iter().map(usize::to_string).collect::<Value>(), "Keys": keys}))
        }
        None => Response::status(404),
    });
    let api = lamp::server(|_, sound| sound);
    let ran = lamp::project(&api, "").fuzz(&format!("--iterations 5 --tlc-url {}", modelfuzz.url)).is_clean();
    assert_eq!((ran.mentions("only measures coverage") > 0, ran.count("/model/states")), (true, 3));
    let posted = modelfuzz.received("POST /execute").pop().unwrap().json();
    assert_eq!(posted.as_array().unwrap().last().unwrap()["Reset"], true);
}

/// The requests of one short campaign, and its coverage.
fn campaign(flags: impl FnOnce(&Project) -> (String, Option<Served>)) -> (Vec<String>, Value) {
    let api = lamp::server(|_, sound| sound);
    let project = lamp::project(&api, "").edited("tlafuzz.toml", "/on'", "/on'\njson = '{{ fake(\"email\") }}'");
    let (flags, _served) = flags(&project);
    let ran = project.campaign(&format!("fuzz --iterations 12 --seed-traces 3 --max-steps 8 {flags}")).is_clean();
    let requests = api.received("").iter().map(|request| format!("{} {}", request.line, request.body)).collect();
    (requests, json!([ran.count("/model/states"), ran.count("/model/transitions")]))
}

#[test]
fn one_seed_gives_the_same_requests_with_each_strategy() {
    for strategy in ["planned", "mutate", "random"] {
        let seeded = |seed: u64| campaign(|_| (format!("--seed {seed} --strategy {strategy}"), None));
        assert_eq!(seeded(5), seeded(5), "{strategy}");
        assert_ne!(seeded(5).0, seeded(6).0, "{strategy}");
    }
}

#[test]
fn a_separate_server_gives_the_same_run_as_one_in_process() {
    let remote = campaign(|project| {
        let served = Served::start(project, "");
        (format!("--seed 5 --tlc-url {}", served.url), Some(served))
    });
    assert_eq!(remote, campaign(|_| ("--seed 5".to_owned(), None)));
    assert_eq!(remote.1[0], 2);
}
