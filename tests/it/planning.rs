//! What the planner, the shrinker and the workers achieve.

use serde_json::json;

use crate::support::{Project, Ran, Response, Server, lamp};

fn demo(args: &str) -> Ran {
    Project::empty().campaign(&format!("demo --seed 1 --engine embedded {args}"))
}

#[test]
fn planning_and_mutation_reach_more_states_than_chance() {
    let [planned, mutated, random] = ["planned", "mutate", "random"].map(|strategy| {
        let args = format!("--bugs none --max-requests 1000 --seed-traces 3 --strategy {strategy}");
        demo(&args).is_clean().count("/model/states")
    });
    assert!(planned.min(mutated) > random * 13 / 10, "{planned} and {mutated} against {random}");
}

/// 1,600 ways to write, of which the planner asks about a sample.
#[test]
fn in_a_wide_model_a_write_is_soon_read_and_deleted() {
    const SPEC: &str = "VARIABLE held
Keys == 1..16
Init == held = [k \\in Keys |-> 0]
Put(k, v) == held' = [held EXCEPT ![k] = v]
Delete(k) == held[k] > 0 /\\ Put(k, 0)
Get(k) == UNCHANGED held
Next == \\E k \\in Keys : Delete(k) \\/ Get(k) \\/ \\E v \\in Keys : Put(k, v)";
    const ACTIONS: &str = "[target]\nreset = { request = 'POST /reset' }\n[actions]
Put = { params = { k = 'Keys', v = 'Keys' }, request = 'PUT /{{ k }}/{{ v }}' }
Delete = { params = { k = 'Keys' }, request = 'DELETE /{{ k }}' }
Get = { params = { k = 'Keys' }, request = 'GET /{{ k }}', expect = { 'held[k]' = 'body' } }";
    let fuzz = |forgets: bool| {
        let mut held = std::collections::HashMap::new();
        let server = Server::start(move |request| match Vec::from_iter(request.line.split([' ', '/']))[..] {
            ["PUT", _, key, value] => {
                Response::json(200, json!(held.insert(key.to_owned(), value.parse::<u64>().unwrap())))
            }
            ["GET", _, key] => Response::json(200, json!(held.get(key).unwrap_or(&0))),
            ["DELETE", _, key] if !held.contains_key(key) => Response::status(404),
            ["DELETE", _, key] => Response::json(200, json!((forgets || held.len() > 1).then(|| held.remove(key)))),
            _ => Response::json(200, json!(std::mem::take(&mut held))),
        });
        let project = Project::empty().with_spec(SPEC, "").with_config(ACTIONS);
        project.fuzz(&format!("-u {} --max-requests 400 --max-findings 1", server.url))
    };
    fuzz(true).is_clean();
    // Only the deletion of the last key is lost.
    assert_eq!(lengths(&fuzz(false).exits(1)), [3]);
}

/// The model lets `Take` give either thing, and the service gives the one that came last.
#[test]
fn a_branch_that_goes_by_history_is_reached_after_another_move() {
    const SPEC: &str = "VARIABLES has, taken
Init == has = {} /\\ taken = 0
Add(i) == taken = 0 /\\ i \\notin has /\\ (i = 2 => 1 \\in has) /\\ has' = has \\cup {i} /\\ UNCHANGED taken
Drop == taken = 0 /\\ has = {1, 2} /\\ has' = {2} /\\ UNCHANGED taken
Take == taken = 0 /\\ has = {1, 2} /\\ taken' \\in has /\\ UNCHANGED has
Next == Drop \\/ Take \\/ Add(1) \\/ Add(2)";
    const ACTIONS: &str = "[target]\nreset = { request = 'POST /reset' }\n[fuzz]\nmutations_per_trace = 0\n[actions]
Add = { params = { i = [1, 2] }, request = 'POST /add/{{ i }}' }
Drop.request = 'POST /drop'
Take = { request = 'POST /take', expect = { taken = 'body' } }";
    let (mut stack, mut taken) = (Vec::new(), 0);
    let server = Server::start(move |request| {
        match (&request.line["POST /".len()..], &stack[..], taken) {
            ("reset", ..) => (stack, taken) = (Vec::new(), 0),
            ("add/1", [] | [2], 0) => stack.push(1),
            ("add/2", [1], 0) => stack.push(2),
            ("drop", [_, _], 0) => stack = vec![2],
            ("take", [_, last], 0) => taken = *last,
            _ => return Response::status(409),
        }
        Response::json(200, json!(taken))
    });
    let ran = Project::empty()
        .with_spec(SPEC, "")
        .with_config(ACTIONS)
        .fuzz(&format!("-u {} --max-requests 150", server.url));
    assert_eq!(ran.is_clean().count("/model/states"), 6);
}

#[test]
fn a_reproducer_is_as_short_as_the_shop_s_readme_says() {
    for bug in ["pay-redirect", "stale-sales"] {
        let mut rows = include_str!("../../specs/shop/README.md").lines();
        let row = rows.find(|row| row.starts_with(&format!("| `{bug}`"))).unwrap();
        let cells: Vec<_> = row.split('|').map(|cell| cell.trim_matches([' ', '`'])).collect();
        let ran = demo(&format!("--bugs {bug} --max-findings 1 --max-requests 10000")).finds_only(cells[2], cells[3]);
        assert_eq!(ran.count("/findings/0/steps").to_string(), cells[6], "{}", ran.output);
    }
}

#[test]
fn the_route_of_a_shrunk_finding_is_in_the_graph() {
    let project = Project::empty();
    let ran =
        project.campaign("demo --seed 1 --engine embedded --bugs second-refund --max-findings 1 --max-requests 20000");
    let (graph, route) = (project.read("out/graph.json"), ran.findings()[0]["route"].as_array().unwrap());
    assert!(route.len() > 10 && route.iter().all(|state| graph.contains(state.as_str().unwrap())), "{}", ran.output);
}

#[test]
fn two_bugs_in_one_action_are_two_entries() {
    let ran = demo("--bugs foreign-cancel,late-cancel --max-findings 2 --max-requests 10000")
        .finds_only("accepted_but_forbidden", "Cancel");
    assert_eq!(lengths(&ran), [4, 6], "{}", ran.output);
}

#[test]
fn one_bug_seen_through_two_reads_is_one_entry() {
    let mut lit = false;
    // Switching off is acknowledged, and does nothing.
    let server = Server::start(move |request| {
        lit = request.line == "POST /on" || lit && request.line != "POST /reset";
        Response::json(200, json!({"lit": lit, "watts": if lit { 40 } else { 0 }}))
    });
    let spec = r"VARIABLE lit
Init == lit = FALSE
On == lit' = TRUE
Off == lit' = FALSE
Look == UNCHANGED lit
Meter == UNCHANGED lit
Watts == IF lit THEN 40 ELSE 0
Next == On \/ Off";
    let project = lamp::project(&server, "[actions.Meter]\nrequest = 'GET /meter'\nexpect = { Watts = 'body.watts' }");
    let ran = project.with_spec(spec, "").fuzz("--strategy random --iterations 30").exits(1);
    assert_eq!(ran.findings().len(), 1, "{}", ran.output);
    assert!(ran.count("/findings/0/count") > 5);
}

#[test]
fn two_workers_each_get_an_instance() {
    let noted = r#"start = ["sh", "-c", 'echo "$@" >> starts; exec "$0" "$@"', "#;
    let project = Project::example("shop").edited("tlafuzz.toml", "start = [", noted);
    let ran = project.fuzz("--engine embedded --workers 2 --max-requests 600").is_clean();
    assert_eq!(project.read("starts").lines().count(), 2);
    assert!(ran.count("/model/states") > 30);
}

#[test]
fn a_shared_target_with_a_global_reset_gets_one_worker() {
    let server = lamp::server(|_, sound| sound);
    lamp::project(&server, "").fuzz("--workers 4 --max-requests 500").is_clean().says("so there is one");
}

#[test]
fn a_guard_that_no_state_lifts_does_not_swallow_another() {
    let server = Server::start(|_| Response::status(200));
    let spec = r"VARIABLE links
Init == links = {}
Link(i, j) == i # j /\ <<j, i>> \notin links /\ links' = links \cup {<<i, j>>}
Next == \E i \in 1..2, j \in 1..2 : Link(i, j)";
    let config = format!(
        "[target]\nbase_url = '{}'\nreset = 'namespace'\n\
         [actions.Link]\nparams = {{ i = [1, 2], j = [1, 2] }}\nrequest = 'POST /links'",
        server.url
    );
    let ran = Project::empty().with_spec(spec, "").with_config(&config).fuzz("--strategy random --iterations 30");
    assert_eq!(lengths(&ran.finds_only("accepted_but_forbidden", "Link")), [1, 2]);
}

#[test]
fn an_earlier_error_in_a_trace_does_not_split_a_later_one() {
    let server = lamp::server(|_, sound| if sound.status == 409 { Response::status(500) } else { sound });
    let ran = lamp::project(&server, "").fuzz("--strategy random --iterations 30").exits(1);
    assert_eq!(lengths(&ran), [1, 2], "{}", ran.output);
}

#[test]
fn a_cause_has_one_id_whatever_its_arguments_are_called() {
    let server = Server::start(|_| Response::status(200));
    let spec = r"CONSTANT Nodes
VARIABLE links
Init == links = [n \in Nodes |-> {}]
Link(i, j) == ~(\E k \in links[j] : i \in links[k]) /\ links' = [links EXCEPT ![i] = @ \cup {j}]
Next == \E i \in Nodes, j \in Nodes : Link(i, j)";
    let action = "[actions.Link]\nparams = { i = 'Nodes', j = 'Nodes' }\nrequest = 'POST /links'";
    let config = format!("[target]\nbase_url = '{}'\nreset = 'namespace'\n{action}", server.url);
    let project = Project::empty().with_spec(spec, "CONSTANT Nodes = {a, b, c}").with_config(&config);
    for ring in ["abca", "bcab", "cbac", "acba"] {
        let steps =
            (0..3).map(|at| json!({"action": "Link", "args": {"i": &ring[at..=at], "j": &ring[at + 1..=at + 1]}}));
        project
            .write(&format!("rings/{ring}.json"), &json!({"version": 1, "steps": Vec::from_iter(steps)}).to_string());
    }
    let ran = project.campaign("replay rings").finds_only("accepted_but_forbidden", "Link");
    assert_eq!((ran.findings().len(), ran.count("/findings/0/count")), (1, 4), "{}", ran.output);
}

#[test]
fn a_step_that_an_earlier_error_explains_away_is_still_the_one_blamed() {
    let server = lamp::server(|request, sound| match (request.line.as_str(), sound.status) {
        ("POST /off", 409) => Response::status(500),
        ("POST /on", 409) => Response::status(200),
        _ => sound,
    });
    let project = lamp::project(&server, "");
    // The model takes the second On for allowed, since the failed Off may have landed late.
    let steps = ["Off", "On", "On", "Look", "On"].map(|action| json!({"action": action}));
    project.write("corpus/late.json", &json!({"version": 1, "steps": steps}).to_string());
    let ran = project.fuzz("--corpus corpus --iterations 1").exits(1);
    assert_eq!(lengths(&ran), [1, 2], "{}", ran.output);
}

/// Of the reproducers, shortest first.
fn lengths(ran: &Ran) -> Vec<u64> {
    let mut lengths = Vec::from_iter((0..ran.findings().len()).map(|at| ran.count(&format!("/findings/{at}/steps"))));
    lengths.sort_unstable();
    lengths
}
