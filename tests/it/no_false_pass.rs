//! A run that did not reach the operations is no pass, and blames no step for that.

use crate::support::Background;
use crate::support::server::Barrier;
use serde_json::json;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::support::notes::{self, RESET};
use crate::support::{Project, Ran, Request, Response, Server, lamp};

const ANN: &str = "actor = 'ann'\n[actors.ann]\nbearer = 'a-token-of-anns'";

fn page() -> Response {
    Response::status(200).header("content-type", "text/html").bytes(b"<!doctype html><h1>Welcome</h1>".to_vec())
}

/// Gives `shut` to everything but a reset, after this many requests.
fn shut_after(requests: u32, shut: Response) -> impl FnMut(&Request, Response) -> Response {
    let mut seen = 0;
    move |request, sound| {
        seen += 1;
        if seen > requests && request.line != "POST /reset" { shut.clone() } else { sound }
    }
}

#[track_caller]
fn is_no_pass(ran: Ran, cause: &str) {
    let ran = ran.exits(3);
    assert!(ran.summary["untested"].as_str().is_some_and(|it| it.contains(cause)), "{}", ran.output);
    assert!(ran.findings().iter().all(|finding| finding["severity"] != "critical"), "{}", ran.output);
}

#[test]
fn credentials_that_lapse_part_way_end_the_run() {
    for shut in [Response::status(401), Response::status(403), Response::status(302), page()] {
        let server = lamp::server(shut_after(60, shut.clone()));
        is_no_pass(lamp::project(&server, ANN).fuzz("--max-requests 400"), "ann has been locked out");
        let server = notes::server(shut_after(150, shut));
        is_no_pass(notes::project(&server, RESET).fuzz("--max-requests 600"), "ann has been locked out");
    }
}

#[test]
fn one_operation_that_starts_to_deny_is_a_finding_and_no_lock_out() {
    let mut looks = 0;
    let server = lamp::server(move |request, sound| {
        looks = if request.line == "POST /reset" { 0 } else { looks + u32::from(request.line == "GET /lamp") };
        if request.line == "GET /lamp" && looks > 2 { Response::status(401) } else { sound }
    });
    lamp::project(&server, ANN).fuzz("--max-requests 200").finds_only("refused_but_allowed", "Look");
}

#[test]
fn credentials_that_were_never_good_are_not_the_services_fault() {
    let server = lamp::server(shut_after(0, Response::status(401)));
    let project = lamp::project(&server, ANN);
    is_no_pass(project.fuzz("--max-requests 60"), "401");
    project.write("trace.json", r#"{"version": 1, "steps": [{"action": "On"}]}"#);
    is_no_pass(project.campaign("replay trace.json"), "ann's credentials were never accepted");
}

#[test]
fn a_replay_that_is_locked_out_part_way_is_no_pass() {
    let project = notes::project(&notes::server(|_, sound| sound), RESET);
    let server = notes::server(|_, sound| sound);
    project.run(&format!("explore --seed 1 --max-transitions 150 --out night -u {}", server.url)).exits(0);
    project.run(&format!("replay night/corpus -u {}", server.url)).exits(0);
    let lapsing = notes::server(shut_after(12, Response::status(401)));
    is_no_pass(project.campaign(&format!("replay night/corpus -u {}", lapsing.url)), "ann has been locked out");
}

#[test]
fn a_front_page_or_a_health_check_alone_is_no_pass() {
    let server = notes::server(shut_after(0, page()));
    is_no_pass(notes::project(&server, RESET).campaign("explore --seed 1 --max-transitions 60"), "a web page");
    is_no_pass(lamp::project(&lamp::server(shut_after(0, page())), "").fuzz("--max-requests 60"), "a web page");

    let server = Server::start(|request| Response::status(if request.line == "GET /healthz" { 200 } else { 404 }));
    let project =
        notes::project(&server, "").edited("notes.yaml", "paths:\n", "paths:\n  /healthz: {get: {security: []}}\n");
    is_no_pass(project.campaign("explore --seed 1"), "only health checks");
}

#[test]
fn a_throttled_run_is_no_pass_and_keeps_away() {
    for (wait, limit, most_sent) in
        [("3600", "--max-requests 500", 1), ("1", "--time 3s", 5), ("0", "--max-requests 500", 500)]
    {
        let server = lamp::server(shut_after(10, Response::status(429).header("retry-after", wait)));
        is_no_pass(lamp::project(&server, "").fuzz(limit), "429");
        assert!(server.received("").iter().skip(10).filter(|it| it.line != "POST /reset").count() <= most_sent);
    }
}

#[test]
fn a_refused_login_is_tried_a_few_times_and_ends_the_run() {
    let oauth = "oauth2 = { token_url = '/token', client_id = 'c', client_secret = 'made-up-secret' }";
    // Each of OAuth2's three tries has the client in the header, and then in the form.
    for (credentials, tries) in [(oauth, 6), ("login = 'POST /token'", 16)] {
        let server =
            lamp::server(|request, sound| if request.line == "POST /token" { Response::status(401) } else { sound });
        let project = lamp::project(&server, &format!("actor = 'ann'\n[actors.ann]\n{credentials}"));
        let project = project.edited("tlafuzz.toml", "/reset'", "/reset', actor = ''");
        is_no_pass(project.fuzz("--time 60s"), "POST /token gave 401");
        assert_eq!(server.received("POST /token").len(), tries);
    }
}

#[test]
fn a_baseline_does_not_excuse_a_reproducer_that_fails_in_a_new_way() {
    let showing = |field: &'static str| {
        lamp::server(move |_, sound| match sound.body.as_str() {
            r#"{"lit":true}"# => Response::json(200, json!({"lit": field != "lit", "dark": field == "dark"})),
            r#"{"lit":false}"# => Response::json(200, json!({"lit": false, "dark": true})),
            _ => sound,
        })
    };
    let (old, new) = (showing("lit"), showing("dark"));
    let project = lamp::project(&old, "").edited("Toy.tla", "Next ==", "Dark == ~lit\nNext ==");
    let project = project.edited("tlafuzz.toml", "'body.lit'", "'body.lit', Dark = 'body.dark'");
    project.fuzz("--max-requests 60").finds_only("observation_mismatch", "Look");
    let replay = "replay out/findings --baseline out/summary.json";
    project.run(replay).exits(0).says("1 excused");
    project.run(&format!("{replay} -u {}", new.url)).exits(1).says("Dark should be");
}

#[test]
fn the_replay_command_of_a_lesser_finding_fails_as_printed() {
    let server = notes::server(|_, sound| Response { body: sound.body.replace("false", "0"), ..sound });
    let project = notes::project(&server, RESET);
    let ran = project.campaign("explore --seed 1 --max-transitions 100").exits(0);
    let line = ran.output.lines().find_map(|line| line.split_once("tlafuzz replay")).unwrap().1;
    project.run(&format!("replay {line}")).exits(1).says("schema_mismatch");
}

#[test]
fn a_record_may_be_shown_with_more_fields_and_a_function_over_strings_may_not() {
    for (value, code) in [("[tea |-> 1]", 0), ("[k \\in {\"tea\"} |-> 1]", 1), ("(\"tea\" :> 1)", 1)] {
        let project =
            Project::empty().with_spec(&format!("VARIABLE held\nInit == held = {value}\nNext == UNCHANGED held"), "");
        let event = json!({"Name": "Next", "Observed": [{"Operator": "held", "Value": {"tea": 1, "jam": 1}}]});
        project.write("log.jsonl", &event.to_string());
        project.run("check --spec Toy.tla --engine embedded log.jsonl").exits(code);
    }
}

#[test]
fn a_campaign_that_is_resumed_without_its_model_does_not_mix_its_states() {
    let server = lamp::server(|_, sound| sound);
    let project = lamp::project(&server, "openapi = 'lamp.yaml'");
    project.write("lamp.yaml", "openapi: 3.1.0\npaths: {/lamp: {get: {}}}");
    project.fuzz("--max-requests 30").is_clean();
    project.run("fuzz --resume --no-model --out out --max-requests 60").exits(0).says("coverage is rebuilt");
}

#[test]
fn a_run_whose_every_write_is_denied_is_no_pass() {
    let server = Server::start(|request| match &*request.line {
        "POST /reset" => Response::status(204),
        _ if !request.headers.contains_key("authorization") => Response::status(401),
        "GET /folders" => Response::json(200, json!([])),
        line => Response::status(if line.starts_with("GET") { 404 } else { 403 }),
    });
    let project = notes::project(&server, &format!("{RESET}\n[detect]\nerror_response = false"));
    is_no_pass(project.campaign("explore --seed 1 --max-transitions 60"), "writes never succeeded");
}

#[test]
fn a_run_that_could_test_no_law_says_so() {
    let server = lamp::server(|_, sound| sound);
    let project = Project::empty();
    project.write("lamp.yaml", "openapi: 3.1.0\npaths: {/lamp: {get: {}}}");
    project.campaign(&format!("explore -o lamp.yaml -u {}", server.url)).exits(0).says("but no law was tested");
}

/// To make a note fails in the words that `cause` gives for the request.
fn crashing(cause: fn(&Request) -> Option<&'static str>) -> Server {
    notes::server(move |request, sound| {
        match cause(request)
            .filter(|_| request.line.starts_with("POST") && request.line.ends_with("/notes") && sound.status != 404)
        {
            Some(cause) => {
                Response::json(500, json!({"error": cause, "request": format!("r{}", rand::random::<u32>())}))
            }
            None => sound,
        }
    })
}

#[test]
fn a_second_crash_of_one_operation_is_a_finding_that_the_first_does_not_excuse() {
    let first = |request: &Request| (request.json()["stars"] == 5).then_some("the rating overflows");
    let both = |request: &Request| match request.json() {
        body if body["stars"] == 5 => Some("the rating overflows"),
        body => (!body["text"].is_string()).then_some("KeyError in the text index"),
    };
    let (old, new) = (crashing(first), crashing(both));
    let project = notes::project(&old, RESET);
    let known = project.fuzz("--max-requests 1500").finds_only("error_response", "makeNote").summary;
    project.write("known.json", &known.to_string());
    project.fuzz("--max-requests 1500 --baseline known.json").exits(0);
    let failing = |flags: &str| {
        let ran = project.fuzz(&format!("--max-requests 1500 -u {} {flags}", new.url));
        let open = ran
            .findings()
            .iter()
            .filter(|it| it["kind"] == "error_response" && it["in_baseline"] == false && it["waived"].is_null());
        Vec::from_iter(open.map(|it| it["response"].as_str().unwrap().contains("KeyError")))
    };
    assert_eq!(failing("--baseline known.json"), [true]);

    // A summary from before ids had the words of an error.
    let mut earlier = known.clone();
    earlier["findings"][0]["id"] = earlier["findings"][0]["grouping"]["family"].take();
    project.write("earlier.json", &earlier.to_string());
    assert_eq!(failing("--baseline earlier.json"), [true]);

    let config = project.read("tlafuzz.toml");
    for (id, left) in [(&known["findings"][0]["id"], &[true][..]), (&earlier["findings"][0]["id"], &[])] {
        project.write("tlafuzz.toml", &format!("{config}\n[[waive]]\nid = {id}\nreason = 'known'"));
        assert_eq!(failing(""), left);
    }
}

#[test]
fn a_breach_that_a_signal_keeps_from_being_confirmed_is_kept_for_the_next_sitting() {
    let (pid, mut has_lost_a_pin) = (Arc::new(OnceLock::new()), false);
    let (own, mut is_signalled, mut before) = (pid.clone(), false, [String::new(), String::new()]);
    let server = notes::server(move |request, sound| {
        if request.line == "POST /reset" && has_lost_a_pin && !std::mem::replace(&mut is_signalled, true) {
            rustix::process::kill_process(*own.wait(), rustix::process::Signal::TERM).unwrap();
            return sound.after(Duration::from_millis(200));
        }
        let is_pinned = request.line.starts_with("GET") && sound.body.contains(r#""pinned":true"#);
        // The laws read a note just before its pin, and just after.
        has_lost_a_pin |= is_pinned && before[1].ends_with("/pin") && before[0].starts_with("GET");
        before = [std::mem::take(&mut before[1]), request.line.clone()];
        Response { body: if is_pinned { sound.body.replace("true", "false") } else { sound.body.clone() }, ..sound }
    });
    let project = notes::project(&server, &format!("{RESET}\n[detect]\nmax_write_delay_ms = 50"));
    let running = Background::start(&project, "fuzz --seed 1 --max-requests 600 --out out");
    pid.set(rustix::process::Pid::from_child(&running.child)).unwrap();
    running.wait().exits(3).says("before it could confirm 1 finding").says("read_your_write");
    project.run("fuzz --resume --out out --max-findings 1").exits(1).says("read_your_write");
}

#[test]
fn a_races_reproducer_keeps_the_request_that_the_failing_one_lost_to() {
    let mut last_pin: Option<(String, Arc<Barrier>)> = None;
    let server = notes::server(move |request, sound| match &last_pin {
        _ if !request.line.ends_with("/pin") || sound.status == 404 => sound,
        Some((line, barrier)) if *line == request.line && !barrier.is_passed() => {
            Response::status(500).behind(barrier.clone())
        }
        _ => sound.behind(last_pin.insert((request.line.clone(), Barrier::new())).1.clone()),
    });
    let project = notes::project(&server, RESET);
    let pin = |delay_us| json!({"action": "pinNote", "args": {"@actor": "ann", "note": "note1"}, "input": {}, "together": {"group": 1, "delay_us": delay_us}});
    let steps = json!([
    {"action": "makeFolder", "args": {"@actor": "ann", "@new": "folder1"}, "input": {}},
    {"action": "makeNote", "args": {"@actor": "ann", "folder": "folder1", "@new": "note1"}, "input": {"media": "application/json", "body": {"text": "a"}}},
    pin(20_000),
    pin(0),
    ]);
    project.write("seeds/race.json", &json!({"version": 1, "steps": steps}).to_string());
    let ran = project.fuzz("--corpus seeds --iterations 1").finds_only("error_response", "pinNote");
    assert_eq!((ran.count("/findings/0/steps"), ran.count("/findings/0/rate/failed") > 0), (4, true), "{}", ran.output);
    project.run("replay out/findings").exits(1);
}
