//! Credentials are in nothing that is written or printed.

use std::sync::LazyLock;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use regex::Regex;
use serde_json::{Value, json};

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
    let chatty =
        r#"start = ["sh", "-c", 'echo "dialled $DB_PASSWORD"; "$0" "$@"; echo "hung up on $DB_PASSWORD"; exit 1', "#;
    let project = Project::example("shop")
        .edited("tlafuzz.toml", "start = [", chatty)
        .edited("tlafuzz.toml", "[model]", "[model]\nengine = 'embedded'")
        .with_env("SHOP_BUGS", "ship-crash")
        .with_env("DB_PASSWORD", "outer-28f4");
    assert_hides(&all_output(&project), &["outer-28f4", "shop-demo-"]);
    assert!(project.read("out/logs/target-0.log").contains("dialled ***"));

    let accounts = files(&project, "out/accounts");
    assert!(
        !accounts.is_empty() && accounts.values().all(|account| account.contains("hung up on ***")),
        "{accounts:?}"
    );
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

/// Prints all that it was started with.
const CHATTY: &str = r#"echo "$@"; env | sed 's/.*=//'; cat "$DIR/app.ini" | sed 's/.*= //'"#;

/// Each `<name>` is a secret that is written out, and each `<$name>` one that is in a variable.
const EVERY_PLACE: &str = r#"[target]
base_url = "URL"
openapi = "URL/api.json?k=<document>"
ready = { request = "GET /ready", headers = { X-Probe-Key = "<ready>" }, query = { k = "<$ready>" } }
reset = { request = "POST /reset", json = { token = "<reset>", word = "<$reset>" } }
setup = [{ request = "POST /setup", form = { password = "<setup>" }, headers = { X-Tenant = "<setup-header>" } }]
cleanup = [{ request = "POST /cleanup", query = { api_key = "<cleanup>" } }]
env = { DIR = "{{ data_dir }}", APP_SECRET = "<env>", LICENCE = "<env-plain>", PASSED_ON = "<$env>" }
files = { "app.ini" = "secret = <file>\nsalt = <$file>\n" }
prepare = [{ command = ["sh", "-c", "echo $0 >&2; echo $1", "<prepare>", "<$saved>"], save = { made = "stdout" } }]
start = ["sh", "chatty.sh", "--password", "<start>", "<$start>", "{{ made }}"]
pin = { password = "<$pin>", licence = "<pin>", "create.code" = "<$own-pin>", X-Org = "<header-pin>" }
[actors]
ann = { bearer = "<bearer>", cookies = { sid = "<cookie>" }, api_key = { query = "k", value = "<$query-key>" } }
bob = { basic = ["bob", "<basic>"], headers = { X-Pass = "<header>" }, api_key = { header = "X-K", value = "<key>" } }
cat.login = { request = "POST /login", json = { pass = "<login>", otp = "<$login>" }, save = { jwt = "body.access_token" } }
cat.headers.Authorization = "Bearer {{ jwt }}"
dan.oauth2 = { token_url = "/login", client_id = "dan", client_secret = "<client>" }
[detect]
max_write_delay_ms = 50"#;

/// Mailboxes, whose errors repeat all that the service has ever been sent.
fn gossip() -> Server {
    let fields = ["title", "password", "licence", "code"].map(|name| (name.to_owned(), json!({"type": "string"})));
    let schema = json!({"type": "object", "required": ["title", "password", "licence", "code"], "properties": serde_json::Map::from_iter(fields)});
    let write = |name| json!({"operationId": name, "requestBody": {"required": true, "content": {"application/json": {"schema": schema}}}});
    let parameters = json!([{"name": "id", "in": "path", "required": true, "schema": {"type": "integer"}}, {"name": "X-Org", "in": "header"}]);
    let document = json!({"openapi": "3.1.0", "paths": {
        "/boxes": {"post": write("create")},
        "/boxes/{id}": {"parameters": parameters, "get": {}, "put": write("replace"), "delete": {}},
        "/boxes/{id}/empty": {"parameters": parameters, "post": {}},
    }});
    let (mut boxes, mut heard) = (Vec::new(), std::collections::BTreeSet::new());
    Server::start(move |request| {
        let all = format!("{} {:?} {}", request.line, request.headers, request.body);
        // A token is known only to the run that got it.
        heard.remove("planted-1ssu3d-9");
        heard.extend(PLANTED.find_iter(&all).map(|it| it.as_str().to_owned()));
        let (method, path) = request.line.split('?').next().unwrap().split_once(' ').unwrap();
        let place = path
            .split('/')
            .nth(2)
            .and_then(|id| id.parse::<usize>().ok())
            .filter(|it| boxes.get(*it).is_some_and(Value::is_object));
        match (method, path, place) {
            (_, "/api.json", _) => Response::json(200, document.clone()),
            (_, "/reset", _) => {
                boxes.clear();
                Response::status(204)
            }
            (_, "/login", _) => Response::json(200, json!({"access_token": "planted-1ssu3d-9"})),
            (_, "/boxes", _) | ("PUT", _, Some(_)) if request.json()["title"].is_string() => {
                let id = place.unwrap_or_else(|| {
                    boxes.push(Value::Null);
                    boxes.len() - 1
                });
                boxes[id] = request.json();
                boxes[id]["id"] = id.into();
                Response::json(201, boxes[id].clone())
            }
            ("GET", _, Some(id)) => Response::json(200, boxes[id].clone()),
            ("DELETE", _, Some(id)) => Response::json(200, boxes[id].take()),
            ("POST", _, Some(_)) => Response::json(500, json!({"saw": heard})),
            _ => Response::status(if path.starts_with("/boxes") { 404 } else { 200 }),
        }
    })
}

static PLANTED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"planted-[\w-]+").unwrap());

#[test]
fn no_secret_of_a_config_is_in_any_file_or_output() {
    let places = Regex::new(r"<\$?[a-z-]+>").unwrap();
    for seed in [1, 2] {
        let (server, mut project, mut rng) = (gossip(), Project::empty(), ChaCha8Rng::seed_from_u64(seed));
        let (url, mut config, mut planted) = (&server.url, EVERY_PLACE.to_owned(), Vec::new());
        for (place, number) in places.find_iter(EVERY_PLACE).zip(0..) {
            let secret = format!("planted-{number}k{}z{}", rng.random::<u16>(), rng.random::<u16>());
            let is_variable = place.as_str().starts_with("<$");
            let written = if is_variable { format!("{{{{ env.V{number} }}}}") } else { secret.clone() };
            config = config.replace(place.as_str(), &written);
            if is_variable {
                project = project.with_env(&format!("V{number}"), &secret);
            }
            planted.push(secret);
        }
        // The service runs already, so what is started only leads there.
        project
            .write("chatty.sh", &format!("{CHATTY}; exec python3 relay.py $PORT {}", url.rsplit(':').next().unwrap()));
        project.write("relay.py", include_str!("support/relay.py"));
        project.write(
            "tlafuzz.toml",
            &config.replace("URL", "http://127.0.0.1:{{ port }}").replace("env = { ", "env = { PORT = '{{ port }}', "),
        );
        let mut output = String::new();
        for (command, code) in [
            (format!("fuzz --seed {seed} --max-requests 1200 --guider transition --corpus corpus --out night"), 1),
            (format!("explore --seed {seed} --max-requests 500 --workers 1 --corpus corpus"), 1),
            ("replay --verbose corpus --junit junit.xml --out replayed".to_owned(), 1),
            ("doctor".to_owned(), 1),
            ("learn --max-requests 1500".to_owned(), 1),
            ("fuzz -c model/tlafuzz.toml --engine embedded --max-requests 200 --corpus learnt".to_owned(), 0),
            ("report night --markdown".to_owned(), 0),
        ] {
            let ran = project.run(&command).exits(code);
            assert!(!command.starts_with("replay") || ran.output.contains(", 0 stale"), "{}", ran.output);
            output += &ran.output;
        }
        let heard = Vec::from_iter(server.received("").iter().map(|it| format!("{it:?}"))).concat();
        assert!(planted.iter().filter(|secret| heard.contains(*secret)).count() >= 18, "too few were sent");
        assert!(project.read("night/logs/target-0.log").contains("--password *** *** ***"));
        assert!(files(&project, "corpus").values().any(|trace| trace.contains("pin.")), "no trace copied a pin");
        let written = files(&project, ".").into_iter().filter(|(_, text)| *text != project.read("tlafuzz.toml"));
        for (name, text) in
            written.map(|(name, text)| (format!("{name:?}"), text)).chain([("the output".to_owned(), output)])
        {
            assert_eq!(text.lines().find(|line| PLANTED.is_match(line)), None, "in {name}");
        }
    }
}

#[test]
fn learn_writes_out_no_pinned_list_that_holds_a_secret() {
    let server = notes::server(|_, sound| sound);
    let key = "operationId: pinNote\n      parameters: [{name: api_key, in: query, required: true, schema: {type: array, items: {type: string}}}]";
    let project = notes::project(&server, &format!("{}\npin.api_key = ['planted-9k47z31']", notes::RESET)).edited(
        "notes.yaml",
        "operationId: pinNote",
        key,
    );
    project.run("learn --max-requests 1000").says("Learnt");
    assert!(files(&project, "model").values().all(|text| !PLANTED.is_match(text)));
    assert!(project.read("model/rules.md").contains("a list with a secret"));
}
