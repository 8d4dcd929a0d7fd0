//! Logs and foreign events, taken to the model by a mapping in TLA+.

use serde_json::{Value, json};

use crate::support::{Project, Served};

const ENGINES: [&str; 2] = ["embedded", "tlc"];

#[test]
fn the_example_log_fails_at_its_last_line_with_the_false_conjunct_and_passes_when_mended() {
    for engine in ENGINES {
        let (project, command) =
            (Project::example("leases"), format!("check --engine {engine} service.jsonl --itf itf"));
        let ran = project.run(&command).exits(1).says("service.jsonl:8: the log has granted");
        let ran = ran.says("LeasesLog.tla:7: token'[e.lock] = e.token is false").says("where token'[e.lock] = 2");
        ran.says(project.read("service.jsonl").lines().last().unwrap());
        let behaviour: Value = serde_json::from_str(&project.read("itf/service-1.itf.json")).unwrap();
        assert_eq!(behaviour["states"].as_array().unwrap().len(), 8);
        let project = project.edited("service.jsonl", r#""token":1,"took_over":true"#, r#""token":2,"took_over":true"#);
        project.run(&command).exits(0).says("8 events in 1 trace").says("compacted");
        // Without the steps that the line implies, the lock is still held.
        let project = project.edited("tlafuzz.toml", "map_internal", "#");
        project.run(&command).exits(1).says("Leases.tla:13: holder[l] = Nobody is false");
    }
}

#[test]
fn a_mapping_that_drops_every_line_is_no_pass_and_a_wrong_one_is_bad_input() {
    let project = Project::example("leases");
    project.write("other.jsonl", "{\"msg\": \"GRANTED\"}\n{\"msg\": \"RELEASED\"}\n");
    project.run("check other.jsonl").exits(3).says("no record changed the model's state");
    project.write("torn.jsonl", "{\"msg\": \"listening\"}\n{\"msg\": \"released\"}\n");
    project.run("check torn.jsonl").exits(2).says("torn.jsonl:2:").says("lock");
    project.run("check --map Grant other.jsonl").exits(2).says("Grant takes 2 arguments");
    project.run("check --map Lime other.jsonl").exits(2).says("did you mean `Line`?");
    project.run("check --spec LeasesLog.tla --label msg other.jsonl").exits(2).says("give --map");
}

#[test]
fn the_server_passes_over_the_events_that_its_mapping_does_not_take() {
    let spec = r#"VARIABLE term
Init == term = [n \in 1..2 |-> 0]
Timeout(n) == term[n] < 2 /\ term' = [term EXCEPT ![n] = @ + 1]
Next == \E n \in 1..2 : Timeout(n)
Event(e) == CASE e.Name = "Timeout" -> Timeout(e.Params.node)"#;
    let event = |name, params| json!({"Name": name, "Params": params, "Reset": false});
    let timeout = event("Timeout", json!({"node": 1, "entries": null, "id": u64::MAX, "at": 0.5}));
    let reset = json!({"Name": "", "Params": null, "Reset": true});
    for engine in ENGINES {
        let project = Project::empty().with_spec(spec, "");
        let served = Served::start(&project, &format!("--spec Toy.tla --engine {engine} --map Event"));
        let reply = served.execute([&timeout, &event("SendMessage", json!({})), &timeout, &timeout, &reset, &timeout]);
        assert_eq!(reply["passed_over"], json!([1, 3]));
        let states = ["0, 0", "1, 0", "2, 0", "0, 0", "1, 0"].map(|terms| format!("/\\ term = <<{terms}>>"));
        assert_eq!(reply["states"], json!(states));
        assert_eq!(served.post("/execute", json!([event("Timeout", json!({}))])).0, 422);
    }
}
