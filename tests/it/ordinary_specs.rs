//! Specs that were not written for tlafuzz, bound as they are.

use serde_json::json;

use crate::support::{Project, Response, Server};

/// A call is a request step and a reply step, and a worker that the API does not name takes it.
const CELL: &str = r#"VARIABLES cell, asked, answer
vars == <<cell, asked, answer>>
Init == cell = [k \in {"a"} |-> [value |-> 0]] /\ asked = <<>> /\ answer = 0
Ask(w, k, v) == asked = <<>> /\ v > 0 /\ asked' = <<w, k, v>> /\ answer' = 0 /\ UNCHANGED cell
Reply(w) == /\ asked # <<>> /\ asked[1] = w
            /\ cell' = [cell EXCEPT ![asked[2]].value = asked[3]] /\ answer' = asked[3] /\ asked' = <<>>
Get(k) == UNCHANGED vars
Next == \E w \in {"w1", "w2"}, k \in {"a"} : Reply(w) \/ Get(k) \/ \E v \in 0..2 : Ask(w, k, v)
Grows == [][cell'["a"].value >= cell["a"].value]_vars
Settles == <>(asked = <<>>)"#;

fn cell(bug: &'static str, ask: &str, cfg: &str) -> (Server, Project) {
    let mut value = 0;
    let server = Server::start(move |request| {
        match (request.line.as_str(), request.line.strip_prefix("PUT /cell/")) {
            ("POST /reset", _) => value = 0,
            (_, Some("0")) if bug == "crash" => return Response::status(500),
            (_, Some("0")) if bug != "zero" => return Response::status(400),
            (_, Some(_)) if bug == "early" => return Response::json(200, json!({"value": 0})),
            (_, Some(new)) => value = new.parse().unwrap(),
            _ if bug == "read" => return Response::json(200, json!({"value": value + 1})),
            _ => {}
        }
        Response::json(200, json!({"value": value}))
    });
    let config = format!(
        "[target]\nbase_url = '{}'\nreset.request = 'POST /reset'\n\
         [actions.Ask]\nparams = {{ k = ['a'], v = [0, 1, 2] }}\nrequest = 'PUT /cell/{{{{ v }}}}'\n\
         expect.answer = 'body.value'\n{ask}\n\
         [actions.Get]\nparams.k = ['a']\nrequest = 'GET /cell'\nexpect.'cell[k].value' = 'body.value'",
        server.url
    );
    let project = Project::empty().with_spec(CELL, cfg).with_config(&config);
    (server, project.edited("tlafuzz.toml", "[model]", "[model]\ninternal = ['Reply']"))
}

#[test]
fn a_call_in_two_steps_with_a_parameter_left_out_binds_on_both_engines() {
    for (engine, ask) in [("embedded", ""), ("embedded", "reply = 'Reply'"), ("tlc", "reply = 'Reply'")] {
        let (_server, project) = cell("", ask, "");
        project.fuzz(&format!("--engine {engine} --max-requests 200")).is_clean();
    }
}

#[test]
fn a_named_reply_catches_an_answer_from_between_the_steps() {
    let (_server, project) = cell("early", "reply = 'Reply'", "");
    project.fuzz("--max-requests 200").finds_only("observation_mismatch", "Ask");
}

#[test]
fn an_expectation_may_be_any_expression_and_a_wrong_one_is_named_at_its_line() {
    let (_server, project) = cell("read", "", "");
    project
        .fuzz("--max-requests 100")
        .finds_only("observation_mismatch", "Get")
        .says("cell[k].value (with k = a) should be 0");
    for (wrong, cause) in
        [("cel[k].value", "did you mean `cell`?"), ("cell[k.value", "not a TLA+ expression"), ("Len(cell[k])", "Len")]
    {
        let (_server, project) = cell("", "", "");
        project
            .edited("tlafuzz.toml", "cell[k].value", wrong)
            .run("doctor --offline")
            .exits(2)
            .says("tlafuzz.toml:12:")
            .says(cause);
    }
}

#[test]
fn a_step_that_breaks_a_property_is_a_finding_and_liveness_is_named() {
    let (_server, project) = cell("", "", "PROPERTIES Grows Settles");
    let ran = project.fuzz("--max-requests 200").finds_only("property_violation", "Ask");
    assert_eq!(
        ran.says("the property Grows is broken").says("PROPERTY Settles is not checked").count("/findings/0/steps"),
        2
    );
}

#[test]
fn a_property_that_only_some_explanations_break_fails_once_the_others_are_ruled_out() {
    let spec =
        "VARIABLE n\nInit == n = 1\nRoll == n' \\in {0, 2}\nRead == UNCHANGED n\nNext == Roll\nUp == [][n' > n]_n";
    let project = Project::empty().with_spec(spec, "PROPERTY Up");
    for (seen, code, said) in
        [(2, 0, "the property Up is false in some"), (0, 1, "log.jsonl:2: the property Up is broken")]
    {
        let read = json!({"Name": "Read", "Observed": [{"Operator": "n", "Value": seen}]});
        project.write("log.jsonl", &format!("{{\"Name\": \"Roll\"}}\n{read}\n"));
        project.run("check --spec Toy.tla --engine embedded log.jsonl").exits(code).says(said);
    }
}

#[test]
fn a_finding_names_the_false_conjunct_and_the_outcome_that_was_due() {
    for (bug, kind) in [("zero", "accepted_but_forbidden"), ("crash", "error_response")] {
        let (_server, project) = cell(bug, "", "");
        let ran = project.fuzz("--max-requests 100").finds_only(kind, "Ask");
        ran.says("expected  a refusal").says("Toy.tla:6: v > 0 is false").says("where v = 0");
    }
}

#[test]
fn init_finds_modules_in_a_library_and_writes_it_into_the_config() {
    let project = Project::empty()
        .with_spec("INSTANCE Limits\nVARIABLE n\nInit == n = 0\nUp == n < Most /\\ n' = n + 1\nNext == Up", "");
    project.write("lib/Limits.tla", "---- MODULE Limits ----\nMost == 2\n====\n");
    project.run("init --spec Toy.tla --engine embedded --out fuzz").exits(2).says("Limits");
    project.run("init --spec Toy.tla --engine embedded --out fuzz --library lib").exits(0);
    project.write("log.jsonl", "{\"Name\": \"Up\"}\n");
    project.run("check -c fuzz/tlafuzz.toml log.jsonl").exits(0);
}
