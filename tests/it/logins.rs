//! Logins of several steps, OAuth2 grants, commands and signatures. Django is the real other side.

use std::collections::BTreeSet;

use hmac::{Hmac, KeyInit, Mac};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::dials::files;
use crate::requests::{FEW, free_project};
use crate::secrets::{all_output, assert_hides};
use crate::support::{Project, Request, Response, Server};

const GO: &str = "[actions.Go]\nrequest = 'POST /go'";
const SPEC: &str = "VARIABLE x\nInit == x = 0\nGo == UNCHANGED x\nNext == Go";

/// Gives the lines that the site has noted, after a run that it refused nothing in.
fn visit_django(path: &str, actors: &[&str]) -> Vec<String> {
    let root = env!("CARGO_MANIFEST_DIR");
    let tables = actors.iter().enumerate().map(|(number, keys)| format!("[actors.a{number}]\n{keys}\n"));
    let start = json!([
        format!("{root}/target/tools/django/bin/python"),
        format!("{root}/tests/it/support/django_site.py"),
        "{{ port }}",
        "{{ data_dir }}",
        "events"
    ]);
    let names = json!(Vec::from_iter((0..actors.len()).map(|number| format!("a{number}"))));
    let spec = "VARIABLE x\nInit == x = 0\nGo(who) == UNCHANGED x\nNext == Go(1)";
    let project = Project::empty().with_spec(spec, "").with_config(&format!(
        "[target]\nstart = {start}\nbase_url = 'http://127.0.0.1:{{{{ port }}}}'\nreset = 'namespace'\n{}\
         [actions.Go]\nrequest = 'POST {path}'\nactor = '{{{{ who }}}}'\nparams.who = {names}",
        String::from_iter(tables)
    ));
    let ran = project.fuzz("--strategy random --max-requests 90 --workers 1 --har out.har").is_clean();
    let written = files(&project, "out").into_values().chain([ran.output, project.read("out.har")]).collect::<String>();
    assert_hides(&written, &["pass word", "pass%20word", "s3cret-of", "first-refresh"]);
    project.read("events").lines().map(str::to_owned).collect()
}

#[test]
fn djangos_session_login_takes_two_requests_and_its_csrf_token_is_echoed() {
    let by_cookie = "{{ cookies.csrftoken }}";
    let by_field = r#"{{ page | extract('csrfmiddlewaretoken" value="(\w+)') }}"#;
    let actor = |token: &str| {
        format!(
            "headers.X-CSRFToken = '{{{{ cookies.csrftoken }}}}'\n\
             [[actors.NAME.login]]\nrequest = 'GET /login'\nsave.page = 'body'\n\
             [[actors.NAME.login]]\nrequest = 'POST /login'\nok = 'status == 302'\n\
             form = {{ username = 'ann', password = 'pass word&1', csrfmiddlewaretoken = {} }}",
            json!(token)
        )
    };
    let events =
        visit_django("/notes", &[&actor(by_cookie).replace("NAME", "a0"), &actor(by_field).replace("NAME", "a1")]);
    assert!(events.len() > 50 && events.iter().all(|it| it == "POST ann"), "{events:?}");
}

#[test]
fn each_oauth2_grant_gets_a_token_and_renews_it() {
    let client = |keys: &str| format!("oauth2 = {{ token_url = '/token', {keys} }}");
    let events = visit_django(
        "/api",
        &[
            &client("client_id = 'web', client_secret = 's3cret-of-web', username = 'ann', password = 'pass word&1'"),
            &client("client_id = 'robot', client_secret = 's3cret-of-robot', client_auth = 'form'"),
            &client("client_id = 'cli', refresh_token = 'first-refresh-41f7'"),
        ],
    );
    let kinds = BTreeSet::from_iter(events.iter().map(String::as_str));
    let expected = [
        "POST ann",
        "POST robot",
        "client_credentials form 200",
        "password header 200",
        "refresh_token form 200",
        "refresh_token header 200",
    ];
    assert_eq!(kinds, expected.into());
    let count = |line: &str| events.iter().filter(|it| *it == line).count();
    assert!(count("password header 200") == 1 && count("refresh_token form 200") > 1, "{events:?}");
}

fn field(request: &Request, name: &str) -> Option<String> {
    url::form_urlencoded::parse(request.body.as_bytes()).find(|it| it.0 == name).map(|it| it.1.into_owned())
}

#[test]
fn a_client_that_is_refused_in_the_header_goes_in_the_form_from_then_on() {
    let server = Server::start(|request| match (request.line.as_str(), field(request, "client_secret")) {
        ("POST /token", None) => Response::json(401, json!({"error": "invalid_client"})),
        _ => Response::json(200, json!({"access_token": "t", "expires_in": 0})),
    });
    let keys = "oauth2 = { token_url = '/token', client_id = 'c', client_secret = 's' }";
    free_project(&server, &format!("actor = 'ann'\n[actors.ann]\n{keys}\n{GO}")).fuzz(FEW).is_clean();
    let in_header =
        Vec::from_iter(server.received("POST /token").iter().map(|it| !it.header("authorization").is_empty()));
    assert!(in_header.len() > 3 && in_header[0] && !in_header[1..].contains(&true), "{in_header:?}");
}

#[test]
fn workers_share_a_refresh_token_that_works_only_once() {
    let (mut issued, mut served) = (0, 0);
    let server = Server::start(move |request| match field(request, "refresh_token") {
        Some(token) if token == format!("r{issued}") => {
            issued += 1;
            Response::json(200, json!({"access_token": format!("a{issued}"), "refresh_token": format!("r{issued}")}))
        }
        Some(_) => Response::json(400, json!({"error": "invalid_grant"})),
        None => {
            served += 1;
            Response::status(if served == 40 { 401 } else { 200 })
        }
    });
    let keys = "oauth2 = { token_url = '/token', client_id = 'c', refresh_token = 'r0' }";
    let project = free_project(&server, &format!("reset = 'namespace'\nactor = 'ann'\n[actors.ann]\n{keys}\n{GO}"));
    project.fuzz("--strategy random --max-requests 200 --workers 3").is_clean();
    let sent = Vec::from_iter(server.received("POST /token").iter().filter_map(|it| field(it, "refresh_token")));
    assert_eq!(sent, ["r0", "r1"]);
}

#[test]
fn a_login_command_runs_again_on_expiry_and_what_it_prints_is_a_secret() {
    let server = Server::start(|request| Response::json(500, json!({"saw": request.header("x-who")})));
    let command = r#"echo >>runs; echo "{\"jwt\": \"minted-$(wc -l <runs)x7\", \"until\": \"2001-01-01T00:00:00Z\"}""#;
    let keys = format!(
        "login = {{ command = {}, save.token = 'body.jwt' }}\nexpires_in = 'body.until'\nheaders.X-Who = '{{{{ token }}}}'",
        json!(command)
    );
    let project = free_project(&server, &format!("actor = 'ann'\n[actors.ann]\n{keys}\n{GO}"));
    assert_hides(&all_output(&project), &["minted-"]);
    let sent = Vec::from_iter(server.received("").iter().take(2).map(|it| it.header("x-who").to_owned()));
    assert_eq!(sent, ["minted-1x7", "minted-2x7"]);
}

#[test]
fn a_login_command_that_keeps_failing_ends_the_run_with_what_it_said() {
    let server = Server::start(|_| Response::status(200));
    let keys =
        "login = { command = 'echo session is over >&2; exit 1', save.token = 'stdout' }\nbearer = '{{ token }}'";
    let ran = free_project(&server, &format!("actor = 'ann'\n[actors.ann]\n{keys}\n{GO}")).fuzz(FEW);
    ran.exits(3).says("ann could not log in").says("session is over");
    assert!(server.received("").is_empty());
}

#[test]
fn a_signature_covers_the_request_and_is_made_anew_for_a_retry() {
    let mut nonces = BTreeSet::new();
    let server = Server::start(move |request| {
        let signed = [&request.line, request.header("x-nonce"), &hex::encode(Sha256::digest(&request.body))].join("\n");
        let mac = Hmac::<Sha256>::new_from_slice(b"plainwordsaskey").unwrap().chain_update(signed).finalize();
        let is_right = request.header("x-mac") == hex::encode(mac.into_bytes());
        match (is_right && nonces.insert(request.header("x-nonce").to_owned()), nonces.len()) {
            (false, _) => Response::status(401),
            (_, 2) => Response::status(429).header("retry-after", "0"),
            _ => Response::status(200),
        }
    });
    let keys = r#"headers.X-Nonce = "{{ request.nonce }}"
headers.X-Mac = '''{{ hmac_sha256(env.KEY, [request.method ~ " " ~ request.target, request.headers["x-nonce"], sha256(request.body)] | join("\n")) }}'''"#;
    let config =
        format!("actor = 'ann'\n[actors.ann]\n{keys}\n{GO}\nquery.q = 'a b'\njson.text = '{{{{ fake(\"words\") }}}}'");
    free_project(&server, &config).with_env("KEY", "plainwordsaskey").fuzz(FEW).is_clean();
    assert!(server.received("POST /go?q=a%20b").len() > 3);
}

#[test]
fn keys_that_make_no_login_are_refused() {
    for (keys, message) in [
        ("oauth2 = { token_url = '/t', client_id = 'c', username = 'ann' }", "do not make up a grant"),
        ("login = { command = 'true' }", "nothing that this command prints is used"),
        ("login = []", "has no step"),
        ("key_file = 'a.key'", "needs a `cert_file`"),
        ("login = { request = 'GET /{{ request.path }}' }", "`request` is not a parameter"),
    ] {
        let project = Project::empty().with_spec(SPEC, "").with_config(&format!("[actors.ann]\n{keys}\n{GO}"));
        project.run("doctor --offline").exits(2).says(message);
    }
}
