//! What ordinary servers and networks do is no finding.

use std::io::Write;

use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::support::notes::{self, RESET};
use crate::support::proxy::{Fate, Proxy};
use crate::support::{Project, Ran, Request, Response, Server, lamp};

fn fuzz_through(server: &Server, fate: impl FnMut(&str) -> Fate + Send + 'static, requests: u32) -> Ran {
    let proxy = Proxy::before(server, fate);
    lamp::project(server, "[fuzz]\nmax_steps = 8").fuzz(&format!("--base-url {} --max-requests {requests}", proxy.url))
}

fn one_in_a_hundred() -> impl FnMut(&str) -> Fate {
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    move |_| if rng.random_ratio(1, 100) { Fate::Drop } else { Fate::Pass }
}

#[test]
fn a_server_that_closes_after_every_reply_is_clean_and_gets_no_write_twice() {
    let server = lamp::server(|_, sound| sound);
    let ran = fuzz_through(&server, |_| Fate::CloseAfter, 300).is_clean();
    assert!(ran.count("/lost") <= 1 && ran.count("/actions/On/ok") > 20, "{}", ran.output);
    let counted: u64 = ["ok", "refused", "unknown"].map(|it| ran.count(&format!("/actions/On/{it}"))).iter().sum();
    assert!(server.received("POST /on").len() as u64 <= counted + ran.count("/shrink_requests"));
}

#[test]
fn a_connection_that_closes_after_a_500_is_not_the_next_requests_fault() {
    let server = lamp::server(|request, sound| if request.line == "GET /lamp" { Response::status(500) } else { sound });
    let fate = |request: &str| if request.starts_with("GET") { Fate::CloseAfter } else { Fate::Pass };
    assert_eq!(fuzz_through(&server, fate, 300).finds_only("error_response", "Look").count("/lost"), 0);
}

#[test]
fn a_network_that_drops_requests_is_cheap_and_hides_no_bug() {
    let ran =
        fuzz_through(&lamp::server(|_, sound| sound), one_in_a_hundred(), 3_000).is_clean().says("a network failure");
    assert!(ran.count("/lost") > 10 && ran.count("/shrink_requests") < 400, "{}", ran.output);

    let mut chance = one_in_a_hundred();
    let fate = move |request: &str| if request.starts_with("POST /off") { Fate::Drop } else { chance(request) };
    fuzz_through(&lamp::server(|_, sound| sound), fate, 500).finds_only("unexpected_response", "Off");

    let lax = lamp::server(|request, sound| if request.line == "POST /off" { Response::status(200) } else { sound });
    let ran = fuzz_through(&lax, one_in_a_hundred(), 1_000).finds_only("accepted_but_forbidden", "Off");
    assert_eq!((ran.findings().len(), ran.count("/findings/0/steps")), (1, 1));
}

#[test]
fn a_replay_goes_again_where_the_network_dropped_a_request() {
    let (server, mut requests) = (lamp::server(|_, sound| sound), 0);
    let proxy = Proxy::before(&server, move |_| {
        requests += 1;
        if [2, 5].contains(&requests) { Fate::Drop } else { Fate::Pass }
    });
    let project = lamp::project(&server, "");
    project.write("trace.json", r#"{"version": 1, "steps": [{"action": "On"}, {"action": "Off"}]}"#);
    project.run(&format!("replay trace.json --base-url {}", proxy.url)).exits(0).says("1 passed");
    assert_eq!(server.received("POST /reset").len(), 3);
}

#[test]
fn a_reply_is_read_however_it_is_packed() {
    fn gzip(text: &str) -> Vec<u8> {
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packer.write_all(text.as_bytes()).unwrap();
        packer.finish().unwrap()
    }
    type Pack = fn(&str) -> Vec<u8>;
    let packings: [(_, _, Pack); 4] = [
        ("content-encoding", "gzip", gzip),
        ("content-type", "application/json; charset=\"ISO-8859-1\"", |text| text.chars().map(|c| c as u8).collect()),
        ("content-type", "application/json", |text| format!("\u{feff}{text}").into_bytes()),
        ("content-type", "text/json;charset=utf-16le", |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
    ];
    for (header, value, pack) in packings {
        let server = lamp::server(move |_, sound| {
            let packed =
                if sound.body.is_empty() { Vec::new() } else { pack(&sound.body.replace('}', r#","in":"Köln"}"#)) };
            Response::status(sound.status).header(header, value).bytes(packed)
        });
        let project = lamp::project(&server, "").edited(
            "tlafuzz.toml",
            "expect =",
            "assert = \"body['in'] == 'Köln'\"\nexpect =",
        );
        assert!(project.fuzz("--max-requests 40").is_clean().count("/actions/Look/ok") > 0, "{value}");
    }
}

#[test]
fn cookies_keep_to_their_path_and_their_time_and_their_trace() {
    let server = Server::start(|request| match request.line.as_str() {
        "POST /login" => Response::status(200).header("set-cookie", "sid=1; Secure; Domain=example.com"),
        "POST /a/set" => Response::status(200).header("set-cookie", "x=a").header("set-cookie", "x=all; Path=/"),
        "POST /a/unset" => Response::status(200).header("set-cookie", "x=; Max-Age=0"),
        _ => Response::status(200),
    });
    let actions = "Set.request = 'POST /a/set'\nUnset.request = 'POST /a/unset'\nA.request = 'GET /a/see'\nB.request = 'GET /b/see'";
    let project = Project::empty();
    let target = format!("[target]\nbase_url = '{}'\nactor = 'ann'\n[actors.ann]\nlogin = 'POST /login'", server.url);
    project.write("tlafuzz.toml", &format!("{target}\n[actions]\n{actions}"));
    let steps = ["A", "Set", "A", "B", "Unset", "A"].map(|action| json!({"action": action}));
    project.write("trace.json", &json!({"version": 1, "steps": steps}).to_string());
    project.run("replay trace.json trace.json").exits(0);
    let seen = Vec::from_iter(server.received("GET").iter().map(|request| request.header("cookie").to_owned()));
    assert_eq!(seen, ["sid=1", "x=a; sid=1; x=all", "sid=1; x=all", "sid=1; x=all"].repeat(2));
    assert_eq!(server.received("POST /login").len(), 1);
}

#[test]
fn a_request_asks_for_what_the_document_names_unless_its_actor_says_otherwise() {
    for (headers, wanted) in [("", "application/json"), ("headers.Accept = 'text/csv'", "text/csv")] {
        let server = notes::server(|_, sound| sound);
        let project =
            notes::project(&server, RESET).edited("tlafuzz.toml", "[target]", &format!("{headers}\n[target]"));
        project.campaign("explore --seed 1 --max-transitions 60").exits(0);
        let is_signed_note = |it: &&Request| it.line.ends_with("/notes") && !it.header("authorization").is_empty();
        assert_eq!(server.received("POST").iter().find(is_signed_note).unwrap().header("accept"), wanted);
    }
}

#[test]
fn a_location_is_followed_in_each_of_its_forms() {
    for location in ["http://HOST/v1/jobs/7?a=b", "/v1/jobs/7?a=b", "/jobs/7?a=b", "jobs/7?a=b"] {
        let server = Server::start(move |request| match request.line.as_str() {
            "POST /v1/start" => {
                Response::status(202).header("location", &location.replace("HOST", request.header("host")))
            }
            line => Response::status(if line == "GET /v1/jobs/7?a=b" { 200 } else { 404 }),
        });
        let action = "[actions.Start]\nrequest = 'POST /start'\nthen = 'GET {{ headers.location }}'";
        let project = Project::empty();
        project.write("tlafuzz.toml", &format!("[target]\nbase_url = '{}/v1'\n{action}", server.url));
        assert!(project.fuzz("--max-requests 4").is_clean().count("/actions/Start/ok") > 0, "{location}");
    }
}

#[test]
fn a_503_that_asks_for_a_wait_is_a_finding_only_if_it_never_clears() {
    let busy = |times: u32, wait: &'static str| {
        let mut left = times;
        lamp::server(move |request, sound| {
            let is_busy = request.line == "GET /lamp" && left > 0;
            left -= u32::from(is_busy);
            if is_busy { Response::status(503).header("retry-after", wait) } else { sound }
        })
    };
    let server = busy(1, "1");
    lamp::project(&server, "").fuzz("--max-requests 60").is_clean();
    let looks = server.received("GET /lamp");
    assert!(looks[1].at - looks[0].at >= std::time::Duration::from_secs(1));
    lamp::project(&busy(8, "0"), "").fuzz("--max-requests 60").is_clean();
    lamp::project(&busy(u32::MAX, "0"), "").fuzz("--max-requests 60").finds_only("error_response", "Look");
}

#[test]
fn a_reply_with_very_many_values_is_judged_in_part_or_named() {
    for (items, outcome) in [(400_000, "at /*"), (1_500_000, "too many values")] {
        let body = format!("[{}{{}}]", "{\"a\":1},".repeat(items));
        let server = Server::start(move |_| Response::json(200, json!([])).bytes(body.clone().into_bytes()));
        let schema = json!({"type": "array", "items": {"required": ["a"]}});
        let responses = json!({"200": {"content": {"application/json": {"schema": schema}}}});
        let project = Project::empty();
        project.write(
            "api.json",
            &json!({"openapi": "3.1.0", "paths": {"/all": {"get": {"responses": responses}}}}).to_string(),
        );
        project.run(&format!("fuzz -o api.json -u {} --max-requests 1", server.url)).exits(0).says(outcome);
    }
}
