//! Bearer tokens, API keys, cookies and OAuth2 clients: what is sent, and that none of it is shown.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::dials::files;
use crate::requests::{FEW, free_project};
use crate::secrets::{all_output, assert_hides};
use crate::support::{Project, Request, Response, Server, lamp};

const SECRET: &str = "k3y+/=&9f27";
const SECRET_IN_URL: &str = "k3y%2B%2F%3D%269f27";
const GO: &str = "[actions.Go]\nrequest = 'POST /go'";

fn actor(keys: &str) -> String {
    format!("actor = 'ann'\n[actors.ann]\n{}\n", keys.replace("SECRET", SECRET))
}

fn client(token_url: &str) -> String {
    actor(&format!(
        "oauth2 = {{ token_url = '{token_url}', client_id = 'a:b', client_secret = 'SECRET', scope = 'r w' }}"
    ))
}

fn client_credentials() -> String {
    BASE64_STANDARD.encode(format!("a%3Ab:{SECRET_IN_URL}"))
}

/// An error page that repeats all it was sent, under a name that gives nothing away.
fn echo(request: &Request) -> Response {
    Response::json(500, json!({"saw": request.line, "and": request.headers.values().collect::<Vec<_>>()}))
}

/// Numbers its tokens.
fn issuer(expires_in: f64) -> impl FnMut(&Request) -> Response + Send {
    let mut issued = 0;
    move |_| {
        issued += 1;
        let token = format!("issued-{issued}");
        Response::json(200, json!({"access_token": token, "token_type": "Bearer", "expires_in": expires_in}))
    }
}

#[test]
fn each_kind_of_key_is_sent_in_its_place_and_never_shown() {
    let basic = BASE64_STANDARD.encode(format!("ann:{SECRET}"));
    for (keys, header, sent) in [
        ("bearer = 'SECRET'", "authorization", format!("Bearer {SECRET}")),
        ("basic = ['ann', 'SECRET']", "authorization", format!("Basic {basic}")),
        ("api_key = { header = 'X-Pass', value = 'SECRET' }", "x-pass", SECRET.to_owned()),
        ("api_key = { cookie = 'k', value = 'SECRET' }", "cookie", format!("k={SECRET}")),
        ("cookies = { sid = 'SECRET', n = 2 }", "cookie", format!("sid={SECRET}; n=2")),
        ("api_key = { query = 'k', value = 'SECRET' }", "", format!("POST /go?k={SECRET_IN_URL}")),
    ] {
        let server = Server::start(echo);
        let project = free_project(&server, &(actor(keys) + GO));
        assert_hides(&all_output(&project), &[SECRET, SECRET_IN_URL, &basic]);
        let request = &server.received("")[0];
        assert_eq!(if header.is_empty() { &request.line } else { request.header(header) }, sent);
    }
}

#[test]
fn a_request_keeps_its_own_query_and_cookies_which_win_by_name() {
    let server = Server::start(|_| Response::status(200));
    let keys = actor("api_key = { query = 'k', value = 'v' }\ncookies = { a = 'actor', b = 'actor' }");
    free_project(&server, &format!("{keys}{GO}\nquery.q = 1\nheaders.cookie = 'b=own'")).fuzz(FEW).is_clean();
    let request = &server.received("")[0];
    assert_eq!((request.line.as_str(), request.header("cookie")), ("POST /go?q=1&k=v", "a=actor; b=own"));
}

#[test]
fn one_token_from_another_server_serves_every_trace() {
    let (tokens, server) = (Server::start(issuer(3600.0)), Server::start(|_| Response::status(200)));
    free_project(&server, &(client(&format!("{}/token", tokens.url)) + GO)).fuzz(FEW).is_clean();
    let [asked] = &tokens.received("")[..] else { panic!("not one request for a token") };
    assert_eq!(
        (asked.line.as_str(), asked.body.as_str()),
        ("POST /token", "grant_type=client_credentials&scope=r%20w")
    );
    assert_eq!(asked.header("authorization"), format!("Basic {}", client_credentials()));
    assert!(server.received("").iter().all(|request| request.header("authorization") == "Bearer issued-1"));
}

#[test]
fn a_token_is_renewed_once_four_fifths_of_its_life_are_over() {
    let tokens = Server::start(issuer(0.5));
    // A slower machine only makes the renewal more due.
    let server = Server::start(|_| Response::status(200).after(Duration::from_millis(410)));
    let project = free_project(&server, &(client(&tokens.url) + GO));
    project.fuzz("--strategy random --iterations 1 --max-steps 2").is_clean();
    let sent = Vec::from_iter(server.received("").iter().map(|request| request.header("authorization").to_owned()));
    assert_eq!(sent, ["Bearer issued-1", "Bearer issued-2"]);
}

#[test]
fn a_revoked_token_is_replaced_at_a_path_on_the_target() {
    let mut issue = issuer(3600.0);
    let server = Server::start(move |request| match (request.line.as_str(), request.header("authorization")) {
        ("POST /token", _) => issue(request),
        (_, "Bearer issued-2") => Response::status(200),
        _ => Response::status(401),
    });
    free_project(&server, &(client("/token") + GO)).fuzz(FEW).is_clean();
    assert_eq!(server.received("POST /token").len(), 2);
}

#[test]
fn neither_the_client_secret_nor_its_tokens_are_shown() {
    let mut issue = issuer(0.0);
    let server = lamp::server(move |request, sound| match request.line.as_str() {
        "POST /token" => issue(request),
        "POST /off" => echo(request),
        _ => sound,
    });
    let output = all_output(&lamp::project(&server, &client("/token")));
    assert_hides(&output, &[SECRET, SECRET_IN_URL, &client_credentials(), "issued-"]);
}

#[test]
fn a_client_that_is_turned_away_is_explained_and_sends_nothing() {
    let tokens = Server::start(|_| Response::json(401, json!({"error": "invalid_client", "saw": SECRET})));
    let server = Server::start(|_| Response::status(200));
    let project = free_project(&server, &(client(&tokens.url) + GO));
    let ran = project.fuzz(FEW).exits(3).says("ann got no bearer token").says("401");
    assert!(server.received("").is_empty());
    assert!(!files(&project, "out").into_values().chain([ran.output]).any(|text| text.contains(SECRET)));
}

#[test]
fn explore_sends_operations_as_each_actor_and_shows_no_secret() {
    let server = Server::start(echo);
    let project = Project::empty().with_env("BOB", "outer-28f4");
    let document = json!({"openapi": "3.0.3", "paths": {"/me": {"get": {"responses": {"200": {"description": ""}}}}}});
    project.write("api.json", &document.to_string());
    let actors = actor("bearer = 'SECRET'") + "[actors.bob]\napi_key = { query = 'k', value = '{{ env.BOB }}' }";
    project.write("tlafuzz.toml", &format!("[target]\nbase_url = '{}'\nopenapi = 'api.json'\n{actors}", server.url));
    let ran = project.campaign("explore --seed 1").exits(1);
    assert!(server.received("").iter().any(|request| request.header("authorization") == format!("Bearer {SECRET}")));
    assert!(!server.received("GET /me?k=outer-28f4").is_empty());
    assert_hides(&String::from_iter(files(&project, "out").into_values().chain([ran.output])), &[SECRET, "outer-28f4"]);
}

#[test]
fn a_misshapen_actor_is_refused_without_showing_its_secret() {
    let server = Server::start(|_| Response::status(200));
    for (keys, complaint) in [
        (actor("bearer = 'SECRET'\nbasic = 'a:b'"), "fill the same header"),
        (actor("api_key = { value = 'SECRET' }"), "exactly one of `header`, `query` and `cookie`"),
        (actor("cookies = { 'a b' = 'SECRET' }"), "not a cookie name"),
        (client("/token") + "bearer = 'b'\n", "cannot also have"),
        (client("http://127.0.0.1/{{ ns }}"), "cannot depend on `ns`"),
        (client("token"), "not the address of a token endpoint"),
    ] {
        let ran = free_project(&server, &(keys + GO)).fuzz(FEW).exits(2).says(complaint);
        assert_eq!(ran.mentions(SECRET), 0, "{}", ran.output);
    }
    assert!(server.received("").is_empty());
}

#[test]
fn a_variable_that_one_actor_lacks_ends_the_run_though_another_succeeds() {
    let server = Server::start(|_| Response::status(200));
    let other = "[actors.bob]\nheaders.Authorization = 'Bearer {{ env.NO_SUCH_TOKEN }}'\n";
    let send = "[actions.Send]\nparams = { v = ['ann', 'bob'] }\nactor = '{{ v }}'\nrequest = 'POST /send'";
    let config = actor("bearer = 'SECRET'") + other + send;
    free_project(&server, &config).fuzz(FEW).exits(2).says("NO_SUCH_TOKEN is not set");
    free_project(&server, &config).with_env("NO_SUCH_TOKEN", "outer-28f4").fuzz(FEW).exits(0);
}
