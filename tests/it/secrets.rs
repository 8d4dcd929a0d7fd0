//! Credentials are in nothing that is written or printed.

use serde_json::json;

use crate::dials::files;
use crate::support::{Project, Request, Response, Server, lamp, notes};

/// Fuzzes and replays a failing target, and gives all that came out.
pub fn all_output(project: &Project) -> String {
    let fuzzed = project.fuzz("--max-findings 1 --corpus out/seeds").exits(1);
    let replayed = project.run("replay --verbose out/findings --junit out/replay.xml").exits(1);
    files(project, "out").into_values().chain([fuzzed.output, replayed.output]).collect()
}

/// An error page that repeats what it was sent, under names that give nothing away.
fn echo(request: &Request, more: &str) -> Response {
    Response::json(500, json!({"saw": request.headers.values().collect::<Vec<_>>(), "more": more}))
}

#[track_caller]
pub fn assert_hides(output: &str, secrets: &[&str]) {
    assert!(output.contains("***"));
    for secret in secrets {
        assert_eq!(output.lines().find(|line| line.contains(secret)), None, "{secret} is shown");
    }
}

#[test]
fn the_environment_logins_headers_and_cookies_are_masked() {
    let server = lamp::server(|request, sound| match request.line.as_str() {
        "POST /login" => {
            Response::json(200, json!({"jwt": "issued-41d8"})).header("set-cookie", "sid=baked-77c2; Path=/")
        }
        "POST /off" => echo(request, "typed-93ab").header("set-cookie", "sid=fresh-10fe"),
        _ => sound,
    });
    let actor = "actor = 'ann'
[actors.ann]
login = { request = 'POST /login', json = { password = 'typed-93ab' }, save = { jwt = 'body.jwt' } }
[actors.ann.headers]
Authorization = 'Bearer {{ jwt }}'
X-Tenant = '{{ env.TENANT }}'
X-Api-Key = 'literal-5e60'
Cookie = 'sid=baked-77c2'";
    let output = all_output(&lamp::project(&server, actor).with_env("TENANT", "outer-28f4"));
    assert_hides(&output, &["issued-41d8", "baked-77c2", "fresh-10fe", "typed-93ab", "literal-5e60", "outer-28f4"]);
}

#[test]
fn a_common_word_is_masked_as_a_password_and_nowhere_else() {
    let server = lamp::server(
        |request, sound| if request.line == "POST /off" { echo(request, "the lamp broke") } else { sound },
    );
    let actor = "actor = 'ann'\n[actors.ann]\nbasic = 'ann:{{ env.PASSWORD }}'";
    let output = all_output(&lamp::project(&server, actor).with_env("PASSWORD", "lamp"));
    assert_hides(&output, &["YW5uOmxhbXA="]);
    assert!(output.contains("the lamp broke"));
}

#[test]
fn the_log_of_the_target_is_masked() {
    let chatty = r#"start = ["sh", "-c", 'echo "dialled $DB_PASSWORD"; exec "$0" "$@"', "#;
    let project = Project::example("shop")
        .edited("tlafuzz.toml", "start = [", chatty)
        .edited("tlafuzz.toml", "[model]", "[model]\nengine = 'embedded'")
        .with_env("SHOP_BUGS", "last-unit")
        .with_env("DB_PASSWORD", "outer-28f4");
    assert_hides(&all_output(&project), &["outer-28f4", "shop-demo-"]);
    assert!(project.read("out/logs/target-0.log").contains("dialled ***"));
}

#[test]
fn an_actors_literal_header_and_a_replys_secrets_in_any_shape_are_masked() {
    let body = json!({
        "tokens": ["listed-31aa"],
        "credentials": {"value": "nested-52bb"},
        "detail": json!({"password": "embedded-73cc"}).to_string(),
        "database": "postgres://app:dialled-94dd@db/shop",
    });
    let server = lamp::server(move |request, sound| match request.line.as_str() {
        "POST /off" => Response::json(500, json!([body, request.headers.values().collect::<Vec<_>>()])),
        _ => sound,
    });
    let actor = "actor = 'ann'\n[actors.ann]\nheaders = { X-Pass = 'id=literal-15ee', Accept = 'application/json' }";
    let output = all_output(&lamp::project(&server, actor));
    assert_hides(&output, &["listed-31aa", "nested-52bb", "embedded-73cc", "dialled-94dd", "literal-15ee"]);
    assert!(output.contains("accept: application/json"));
}

#[test]
fn a_secret_that_a_mismatch_would_show_under_no_name_is_masked() {
    let server = lamp::server(|request, sound| match request.line.as_str() {
        "GET /lamp" => Response::json(200, json!({"token": "issued-41d8"})),
        _ => sound,
    });
    let project = lamp::project(&server, "").edited("tlafuzz.toml", "body.lit", "body.token");
    assert_hides(&all_output(&project), &["issued-41d8"]);
}

#[test]
fn an_error_about_a_credential_names_its_line_and_not_its_value() {
    let project = Project::empty();
    for line in ["api_key = 'typed-93ab'", "baerer = 'typed-93ab'", "bearer = typed-93ab", "bearer = 930093"] {
        project.write("tlafuzz.toml", &format!("[actors.ann]\n{line}"));
        let ran = project.run("doctor --offline").exits(2).says("tlafuzz.toml:2");
        assert_eq!(ran.mentions("93ab") + ran.mentions("930093"), 0, "{}", ran.output);
    }
}

#[test]
fn init_leaves_a_documents_key_to_the_environment() {
    let documents = Server::start(|request| {
        let mut document = Response::status(if request.line.ends_with("?k=typed-93ab") { 200 } else { 403 });
        document.body = notes::DOCUMENT.to_owned();
        document
    });
    let (address, server) = (format!("{}/api.yaml?k=typed-93ab", documents.url), notes::server(|_, sound| sound));
    let project = Project::empty().with_env("OPENAPI_URL", &address).with_env("API_TOKEN", "notes-token");
    let init = project.run(&format!("init -o {address} -u {} --engine embedded", server.url)).exits(0);
    assert!(init.mentions("OPENAPI_URL=") == 1 && !(init.output + &project.read("tlafuzz.toml")).contains("93ab"));
    project.run("doctor").exits(0);
}
