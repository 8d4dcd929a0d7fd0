//! What each kind of response means to a campaign.

use std::time::Duration;

use serde_json::json;

use crate::requests::free_project;
use crate::support::{Project, Ran, Response, Server, lamp};

const CONFIG: &str = "tlafuzz.toml";
const SHORT: &str = "--iterations 4 --max-steps 8";

/// A lamp whose response to one route is replaced. The request still takes effect.
fn answering(line: &'static str, response: Response) -> Server {
    lamp::server(move |request, sound| if request.line == line { response.clone() } else { sound })
}

fn fuzz_with_on(server: &Server, keys: &str) -> Ran {
    with_on(server, keys).fuzz(SHORT)
}

fn with_on(server: &Server, keys: &str) -> Project {
    lamp::project(server, "").edited(CONFIG, "/on'", &format!("/on'\n{keys}"))
}

#[test]
fn a_sound_api_is_clean_and_every_request_is_counted() {
    let server = lamp::server(|_, sound| sound);
    let ran = lamp::project(&server, "").fuzz(SHORT).is_clean();
    assert_eq!(ran.count("/requests"), server.received("").len() as u64);
    assert_eq!((ran.count("/model/states"), ran.count("/traces")), (2, 4));
}

#[test]
fn each_disagreement_with_the_model_has_its_kind() {
    fuzz_with_on(&answering("POST /on", Response::status(200)), "").finds_only("accepted_but_forbidden", "On");
    fuzz_with_on(&answering("GET /lamp", Response::status(404)), "").finds_only("refused_but_allowed", "Look");
    let absent = answering("GET /lamp", Response::json(200, json!({})));
    fuzz_with_on(&absent, "").finds_only("observation_mismatch", "Look").says("body.lit");
}

#[test]
fn a_5xx_comes_before_refused_and_its_effect_is_no_second_finding() {
    let server = answering("POST /on", Response::status(503));
    fuzz_with_on(&server, "refused = 'true'\nok = 'true'").finds_only("error_response", "On");
}

#[test]
fn refused_comes_before_ok() {
    fuzz_with_on(&lamp::server(|_, sound| sound), "refused = 'status == 409'\nok = 'true'").is_clean();
}

#[test]
fn a_redirect_is_unexpected_and_not_followed() {
    let server = answering("POST /on", Response::status(307).header("location", "/elsewhere"));
    fuzz_with_on(&server, "").finds_only("unexpected_response", "On");
    assert!(server.received("POST /elsewhere").is_empty());
}

#[test]
fn a_408_is_no_refusal() {
    fuzz_with_on(&answering("POST /on", Response::status(408)), "").finds_only("unexpected_response", "On");
}

#[test]
fn a_429_is_sent_again_after_retry_after() {
    let mut is_first = true;
    let server =
        lamp::server(move |request, sound| match request.line == "GET /lamp" && std::mem::take(&mut is_first) {
            true => Response::status(429).header("retry-after", "1"),
            false => sound,
        });
    fuzz_with_on(&server, "").is_clean();
    let looks = server.received("GET /lamp");
    assert!(looks[1].at - looks[0].at >= Duration::from_secs(1));
}

#[test]
fn a_step_that_only_gets_429_is_never_judged() {
    let server = answering("GET /lamp", Response::status(429).header("retry-after", "0"));
    let ran = fuzz_with_on(&server, "").is_clean();
    assert!(ran.count("/actions/Look/passed_over") > 0 && ran.count("/actions/Look/refused") == 0);
}

#[test]
fn a_throttled_then_or_poll_is_no_fault_of_the_api() {
    let server = answering("GET /busy", Response::status(429).header("retry-after", "0"));
    for sequel in ["then = 'GET /busy'", "poll = { request = 'GET /busy' }"] {
        assert!(fuzz_with_on(&server, sequel).is_clean().count("/actions/On/unknown") > 0);
    }
    let ran = fuzz_with_on(&server, "then = { request = 'GET /busy', save = { id = 'body.id' } }");
    assert!(ran.findings().is_empty() && ran.count("/inconclusive") > 0, "{}", ran.output);
}

#[test]
fn an_unknown_outcome_ends_the_trace_only_if_the_action_saves() {
    for (keys, goes_on) in [("", true), ("save = { id = 'body.id' }", false)] {
        let server = answering("POST /on", Response::status(500));
        with_on(&server, keys).fuzz("--iterations 4 --strategy random").finds_only("error_response", "On");
        let requests = server.received("");
        assert_eq!(requests.windows(2).any(|two| two[0].line == "POST /on" && two[1].line != "POST /reset"), goes_on);
    }
}

#[test]
fn a_timeout_is_a_finding_only_if_it_comes_back() {
    for mut hangs in [1, i32::MAX] {
        let comes_back = hangs > 1;
        let server = lamp::server(move |request, sound| {
            hangs -= i32::from(request.line == "POST /on");
            if request.line == "POST /on" && hangs >= 0 { sound.after(Duration::from_secs(60)) } else { sound }
        });
        let ran = with_on(&server, "timeout = '500ms'").fuzz("--iterations 2 --max-findings 1");
        if comes_back {
            ran.finds_only("timeout", "On");
        } else {
            assert_eq!(ran.is_clean().says("a network failure").count("/lost"), 1);
        }
    }
}

#[test]
fn a_finding_in_the_trace_after_a_timeout_counts_only_if_it_comes_back() {
    // After so many, the timeout is known, so that a trace of the search follows it.
    const SHRUNK_AFTER: u32 = 8;
    let (mut timeouts, mut steps) = (0, 0);
    let server = Server::start(move |request| {
        steps = if request.line == "POST /reset" { 0 } else { steps + 1 };
        let odd = match (timeouts, steps) {
            (_, 2) => Response::status(200).after(Duration::from_secs(60)),
            (SHRUNK_AFTER, 1) => Response::status(409),
            _ => return Response::status(200),
        };
        timeouts += 1;
        odd
    });
    let config = "reset.request = 'POST /reset'\ntimeout = '300ms'\n[actions.Go]\nrequest = 'POST /go'";
    let ran = free_project(&server, config).fuzz("--iterations 10 --strategy random").finds_only("timeout", "Go");
    assert_eq!(ran.count("/actions/Go/refused"), 1);
}

#[test]
fn a_response_past_the_cap_is_unexpected() {
    let server = answering("GET /lamp", Response::json(200, json!("x".repeat(2_000))));
    lamp::project(&server, "max_response_bytes = 1000").fuzz(SHORT).finds_only("unexpected_response", "Look");
}

#[test]
fn a_failed_then_and_a_poll_that_runs_out_are_unknown() {
    let server = answering("GET /gone", Response::status(404));
    fuzz_with_on(&server, "then = 'GET /gone'").finds_only("unexpected_response", "On");
    fuzz_with_on(&server, "poll = { request = 'GET /gone', every = '1ms', within = '5ms' }")
        .finds_only("timeout", "On");
}

#[test]
fn expect_before_expect_refused_and_assert_are_held_against_the_response() {
    let server = lamp::server(|_, sound| sound);
    let sound =
        "expect_before = { lit = 'false' }\nexpect_refused = { lit = 'status == 409' }\nassert = 'status == 200'";
    fuzz_with_on(&server, sound).is_clean();
    for keys in ["expect_before = { lit = 'true' }", "expect_refused = { lit = 'status == 403' }", "assert = 'body.x'"]
    {
        fuzz_with_on(&server, keys).finds_only("observation_mismatch", "On");
    }
}

#[test]
fn liveness_and_a_doubted_invariant_are_said_once() {
    let spec = "VARIABLES lit, worn\nInit == lit = FALSE /\\ worn \\in BOOLEAN
On == lit = FALSE /\\ lit' = TRUE /\\ UNCHANGED worn\nOff == lit = TRUE /\\ lit' = FALSE /\\ UNCHANGED worn
Look == UNCHANGED <<lit, worn>>\nNext == On \\/ Off\nPristine == ~worn\nShines == <>lit";
    let server = lamp::server(|_, sound| sound);
    let ran = lamp::project(&server, "").with_spec(spec, "INVARIANT Pristine\nPROPERTY Shines").fuzz(SHORT).is_clean();
    assert_eq!((ran.mentions("Shines"), ran.mentions("Pristine")), (1, 1), "{}", ran.output);
    assert_eq!((ran.count("/model/states"), ran.count("/model/confirmed_states")), (4, 0));
}

#[test]
fn a_spec_that_fails_mid_run_is_not_blamed_on_the_api() {
    let server = lamp::server(|_, sound| sound);
    let project = lamp::project(&server, "").edited("Toy.tla", "lit' = FALSE", r"lit' = (1 \div 0 = 1)");
    assert!(project.fuzz(SHORT).exits(2).says("Off").findings().is_empty());
}

#[test]
fn a_run_that_tested_too_little_is_no_pass() {
    let server = lamp::server(|_, sound| sound);
    lamp::project(&server, "").fuzz("--iterations 2 --min-states 3").exits(3).says("--min-states");
}

#[test]
fn then_is_sent_by_the_default_actor_or_else_by_the_actions() {
    for (default, sender) in [("", "Bearer of-ann"), ("actor = 'bob'", "Bearer of-bob")] {
        let server = lamp::server(|_, sound| sound);
        let actors = format!("{default}\n[actors]\nann.bearer = 'of-ann'\nbob.bearer = 'of-bob'");
        let project = lamp::project(&server, &actors);
        project.edited(CONFIG, "/on'", "/on'\nactor = 'ann'\nthen = 'GET /after'").fuzz(SHORT).is_clean();
        assert_eq!(server.received("GET /after")[0].header("authorization"), sender);
    }
}

#[test]
fn a_save_that_the_first_response_cannot_give_is_made_from_the_last() {
    let server = answering("GET /after", Response::json(200, json!({"id": "late"})));
    let project =
        with_on(&server, "then = 'GET /after'\nsave.id = 'body.id'").edited(CONFIG, "/lamp'", "/lamp?{{ id }}'");
    project.fuzz(SHORT).is_clean();
    assert!(!server.received("GET /lamp?late").is_empty());
    let ran = fuzz_with_on(&server, "then = 'GET /{{ id }}'\nsave.id = 'body.id'");
    ran.finds_only("unexpected_response", "On").says("`save` failed");
}
