//! Requests sent together.

use serde_json::{Value, json};

use crate::support::server::Barrier;
use crate::support::{Project, Response, Served, Server, lamp};

fn shop(bugs: &str) -> Project {
    Project::example("shop").with_env("SHOP_BUGS", bugs)
}

fn write_trace(project: &Project, steps: Value) {
    project.write("trace.json", &json!({"version": 1, "steps": steps}).to_string());
}

fn together(action: &str, args: Value) -> Value {
    json!({"action": action, "args": args, "together": {"group": 1}})
}

const SEAT: &str = r#"VARIABLE seat
Init == seat = "none"
Offer == seat = "none" /\ seat' = "free"
Take == seat = "free" /\ seat' = "taken"
Look == UNCHANGED seat
Next == Offer \/ Take \/ Look"#;

/// One seat. With the race, it counts as taken only once the answer goes out, and that waits for a rival.
fn seat(has_race: bool, look: u16, more_config: &str) -> (Server, Project) {
    let (mut is_offered, mut taking) = (false, None::<std::sync::Arc<Barrier>>);
    let server = Server::start(move |request| {
        let is_taken = taking.as_ref().is_some_and(|barrier| !has_race || barrier.is_passed());
        match request.line.as_str() {
            "POST /offer" => Response::status(if std::mem::replace(&mut is_offered, true) { 409 } else { 200 }),
            "POST /take" if is_taken || !is_offered => Response::status(409),
            "POST /take" => Response::status(200).behind(taking.get_or_insert_with(Barrier::new).clone()),
            "POST /reset" => {
                (is_offered, taking) = (false, None);
                Response::status(200)
            }
            _ => Response::status(look),
        }
    });
    let config = format!(
        "[target]\nbase_url = '{}'\nreset = {{ request = 'POST /reset' }}\n\
         [actions]\nOffer.request = 'POST /offer'\nTake.request = 'POST /take'\nLook.request = 'GET /'\n{more_config}",
        server.url
    );
    (server, Project::empty().with_spec(SEAT, "").with_config(&config))
}

#[test]
fn a_race_is_found_shrunk_explained_and_replayed() {
    let (_server, project) = seat(true, 200, "");
    let ran = project.fuzz("--concurrency 3 --max-findings 1 --max-requests 2000");
    let ran = ran.finds_only("not_linearizable", "Take").says("in order").says("replays");
    let (steps, rate) = (ran.count("/findings/0/steps"), &ran.summary["findings"][0]["rate"]);
    assert_eq!((steps, rate), (3, &json!({"failed": 10, "tried": 10})), "{}", ran.output);
    project.run("replay out/findings").exits(1).says("not_linearizable");
    let (fixed, _) = seat(false, 200, "");
    project.run(&format!("replay out/findings --base-url {}", fixed.url)).exits(0);
}

#[test]
fn a_sound_shop_survives_groups_and_restarts_through_a_server_and_its_corpus_replays() {
    let project = shop("none");
    let served = Served::start(&project, "--spec Shop.tla --engine embedded");
    let ran =
        project.fuzz(&format!("--tlc-url {} --concurrency 3 --restarts --max-requests 700", served.url)).is_clean();
    assert!(ran.count("/groups") > 5 && ran.count("/restarts") > 5, "{}", ran.output);
    let corpus = String::from_iter(crate::dials::files(&project, "out/corpus").into_values());
    assert!(corpus.contains("together") && corpus.contains("@restart"));
    project.run("replay --engine embedded out/corpus").exits(0);
}

#[test]
fn a_step_of_unknown_outcome_does_not_put_the_fuzzer_at_odds_with_its_server() {
    let server =
        lamp::server(|request, sound| if request.line.starts_with("POST /o") { Response::status(500) } else { sound });
    let project = lamp::project(&server, "");
    let served = Served::start(&project, "--spec Toy.tla --engine embedded");
    let ran = project.fuzz(&format!("--tlc-url {} --strategy random --iterations 5", served.url)).exits(1);
    assert_eq!(ran.summary["stopped_by"], "iterations", "{}", ran.output);
}

#[test]
fn a_group_that_fails_in_sequence_too_is_the_sequential_bug() {
    let project = shop("foreign-cancel");
    let step = |action, args| json!({"action": action, "args": args});
    let steps = json!([
        step("Restock", json!({"p": "tea"})),
        step("AddToCart", json!({"u": "alice", "p": "tea"})),
        step("Checkout", json!({"u": "alice", "o": "o1"})),
        together("Cancel", json!({"u": "bob", "o": "o1"})),
        together("ViewStock", json!({})),
    ]);
    write_trace(&project, steps);
    project.campaign("replay --engine embedded trace.json").finds_only("accepted_but_forbidden", "Cancel");
    project.write("corpus/trace.json", &project.read("trace.json"));
    let ran = project.fuzz("--engine embedded --concurrency 2 --corpus corpus --iterations 1");
    ran.finds_only("accepted_but_forbidden", "Cancel");
}

#[test]
fn a_waived_error_earlier_in_a_trace_does_not_hide_its_race() {
    let (_server, project) = seat(true, 500, "[[waive]]\naction = 'Look'\nreason = 'known'");
    let take = together("Take", json!({}));
    write_trace(&project, json!([{"action": "Offer"}, {"action": "Look"}, take, take]));
    project.run("replay trace.json").exits(1).says("not_linearizable");
}

const NOTES: &str = r"VARIABLE made
Init == made = {}
Make(k) == made' = made \cup {k}
Look(k) == UNCHANGED made
Slow == UNCHANGED made
Next == \E k \in 1..2 : Make(k)";

/// How many groups really went out when these two steps were to be sent together.
fn groups_sent(first: Value, second: Value) -> u64 {
    let server = Server::start(|_| Response::json(200, json!({"id": "x"})));
    let config = format!(
        "[target]\nbase_url = '{}'\nreset = 'namespace'\n\
         [actions.Make]\nparams = {{ k = [1, 2] }}\nrequest = 'POST /notes'\nsave = {{ 'id[k]' = 'body.id' }}\n\
         [actions.Look]\nparams = {{ k = [1, 2] }}\nrequest = \"GET /notes/{{{{ id[k] | default('none') }}}}\"\n\
         [actions.Slow]\nrequest = 'POST /slow'\nthen = 'GET /slow'",
        server.url
    );
    let project = Project::empty().with_spec(NOTES, "").with_config(&config);
    write_trace(&project, json!([first, second]));
    project.campaign("replay trace.json").is_clean().count("/groups")
}

#[test]
fn steps_that_depend_on_each_other_s_saves_go_one_after_another() {
    let step = |action, k: u32| together(action, json!({"k": k}));
    assert_eq!(groups_sent(step("Make", 1), step("Make", 2)), 1);
    assert_eq!(groups_sent(step("Make", 1), step("Look", 2)), 1);
    assert_eq!(groups_sent(step("Make", 1), step("Make", 1)), 0);
    assert_eq!(groups_sent(step("Look", 1), step("Make", 1)), 0);
    assert_eq!(groups_sent(step("Make", 1), together("Slow", json!({}))), 0);
}

#[test]
fn the_flags_are_refused_where_they_cannot_work() {
    let project = shop("none");
    let bare = Project::empty();
    bare.write("tlafuzz.toml", "[target]\nbase_url = 'http://127.0.0.1:1'\n[actions.Ping]\nrequest = 'GET /'");
    bare.fuzz("--concurrency 2 --iterations 1").exits(2).says("need a model");
    project
        .fuzz("--engine embedded --restarts --base-url http://127.0.0.1:1")
        .exits(2)
        .says("only a target that tlafuzz starts");
}
