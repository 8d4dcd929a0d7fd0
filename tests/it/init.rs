//! `tlafuzz init`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::{Background, Project, Ran, Request, Response, Server};

const NOTES: &str = include_str!("fixtures/notes.yaml");
const ADMIN: &str = "shop-demo-admin-5d1c7e90b3a4f268";
const ALICE: &str = "shop-demo-alice-8f42a6c1d97e03b5";
const BOB: &str = "shop-demo-bob-27b9e4f05a6c81d3";

pub fn shop(project: &Project, bugs: &str) -> (Background, String) {
    let mut process = Background::start(project, &format!("demo --serve --port 0 --bugs {bugs}"));
    let url = process.until("its address", |process| {
        Some(format!("http://{}", process.output().split_once("http://")?.1.split_once('\n')?.0))
    });
    (process, url)
}

fn successes(ran: &Ran) -> usize {
    ran.summary["actions"].as_object().unwrap().values().filter(|counts| counts["ok"] != 0).count()
}

fn config(project: &Project) -> Value {
    toml::from_str(&project.read("tlafuzz.toml")).unwrap()
}

fn with_document(text: &str) -> Project {
    let project = Project::empty();
    project.write("api.yaml", text);
    project
}

#[test]
fn the_demos_document_is_fuzzed_with_only_an_address_and_credentials() {
    // No one role can place an order: the admin fills the shelf, and only a customer buys.
    for (first, second, least) in [(ADMIN, None, 5), (BOB, None, 4), (ALICE, Some(ADMIN), 10)] {
        let mut project = Project::example("shop").with_env("API_TOKEN", first);
        if let Some(second) = second {
            project = project.with_env("API_TOKEN_2", second);
        }
        let (_shop, url) = shop(&project, "none");
        let init = project.run(&format!(
            "init --openapi openapi.yaml -u {url} --engine embedded --allow-write restock --out 'my api'"
        ));
        init.exits(0).says("export API_TOKEN=").says("tlafuzz doctor -c 'my api/tlafuzz.toml'");
        project.run("doctor -c 'my api/tlafuzz.toml'").exits(0);
        // Nothing resets this shop, and `doctor` has filled its warehouse.
        let (_fresh, url) = shop(&project, "none");
        let ran = project.fuzz(&format!("-c 'my api/tlafuzz.toml' -u {url} --max-requests 1500")).is_clean();
        assert!(successes(&ran) >= least, "{}", ran.output);
    }
}

#[test]
fn the_shops_spec_and_document_need_only_a_reset() {
    let project = Project::example("shop").with_env("API_TOKEN", ADMIN);
    let project = project.with_env("API_TOKEN_ALICE", ALICE).with_env("API_TOKEN_BOB", BOB);
    let (_shop, url) = shop(&project, "foreign-cancel");
    let init = project.run(&format!("init --spec Shop.tla -o openapi.yaml -u {url} --engine embedded --force"));
    init.exits(0).says("No action matches these operations: GET /health.").says("API_TOKEN_ALICE=");
    let project = project.edited("tlafuzz.toml", "#   reset = { request", "reset = { request");
    project.fuzz("--max-requests 2000").finds_only("accepted_but_forbidden", "Cancel");
}

/// Notes whose ids are used again once they are free, as SQLite's are.
fn notes(bug: &'static str) -> Server {
    let mut notes = BTreeMap::<(String, u64), bool>::new();
    Server::start(move |request: &Request| {
        let parts: Vec<_> = request.line.split([' ', '/']).filter(|part| !part.is_empty()).collect();
        let key = |folder: &str, id: &str| (folder.to_owned(), id.parse().unwrap_or(0));
        match parts[..] {
            _ if request.header("x-key") != "sesame" => Response::status(401),
            ["PUT", "v2", "folders", _] => Response::status(201),
            ["POST", "v2", "folders", folder, "notes"] => {
                let id = (1..).find(|id| notes.get(&(folder.to_owned(), *id)) != Some(&true)).unwrap();
                notes.insert((folder.to_owned(), id), true);
                Response::json(201, json!({"id": id}))
            }
            ["GET", "v2", "folders", folder, "notes", id] => match (notes.get(&key(folder, id)), bug) {
                (Some(true), _) | (Some(false), "zombie") => Response::json(200, json!({"id": key(folder, id).1})),
                _ => Response::status(404),
            },
            ["DELETE", "v2", "folders", folder, "notes", id] => {
                notes.entry(key(folder, id)).and_modify(|is_there| *is_there = false);
                Response::status(204)
            }
            _ => Response::status(405),
        }
    })
}

fn fuzz_notes(document: &str, server: &Server) -> Ran {
    let project = with_document(document).with_env("API_KEY", "sesame");
    project.run(&format!("init -o api.yaml -u {} --engine embedded", server.url)).exits(0);
    project.fuzz("--max-requests 600")
}

#[test]
fn the_config_of_a_document_tests_the_laws() {
    assert_eq!(successes(&fuzz_notes(NOTES, &notes("")).exits(0)), 4);
    fuzz_notes(NOTES, &notes("zombie")).exits(1).says("law_violation in dropNote");
}

#[test]
fn an_id_is_found_where_the_document_describes_no_response() {
    let made = |request: &Request| match request.line.as_str() {
        "POST /a" => Response::status(201).header("location", "/a/7"),
        "POST /b" => Response::json(201, json!({"data": {"id": 8}})),
        "GET /a/7" | "GET /b/8" => Response::status(200),
        _ => Response::status(404),
    };
    let server = Server::start(made);
    let paths = ["a", "b"].map(|it| format!("'/{it}': {{post: {{}}}}, '/{it}/{{id}}': {{get: {{}}}}"));
    let spec = r#"CONSTANT Xs
VARIABLE made
CreateA(a) == made' = made \cup {"a"}
CreateB(b) == made' = made \cup {"b"}
GetA(a) == "a" \in made /\ UNCHANGED made
GetB(b) == "b" \in made /\ UNCHANGED made
Init == made = {}
Next == \E a, b \in Xs : CreateA(a) \/ CreateB(b) \/ GetA(a) \/ GetB(b)"#;
    let project = with_document(&format!("openapi: 3.0.0\npaths: {{{}}}", paths.join(", ")))
        .with_spec(spec, "CONSTANT Xs = {x1}");
    project.run(&format!("init --spec Toy.tla -o api.yaml -u {} --engine embedded", server.url)).exits(0);
    project.fuzz("--max-requests 200").is_clean();
    assert_eq!(["GET /a/7", "GET /b/8"].map(|it| server.received(it).is_empty()), [false; 2]);
}

#[test]
fn awkward_names_give_a_model_that_both_engines_and_tlc_itself_accept() {
    let ids = ["IF", "i f", "Init", "next", "Len", "len", "invite", "WF_x", "9", "日本", "a\"b\n====", "Orders", "Api"];
    let choice = |name: &str| json!({"name": name, "in": "query", "required": true, "schema": {"enum": ["x", "o1"]}});
    let mut paths = serde_json::Map::new();
    for (index, id) in ids.into_iter().enumerate() {
        let path = format!("/orders/{{id}}/(*----MODULE {index}====*)é");
        let path = if index % 2 == 0 { path } else { format!("/{index}/{{%") };
        paths.insert(path, json!({"post": {"operationId": id, "parameters": [choice("status"), choice("in")]}}));
    }
    for noun in ["orders", "users", "vars", "%E6"] {
        paths.insert(format!("/{noun}"), json!({"post": {}}));
        paths.insert(format!("/{noun}/{{id}}"), json!({"get": {}}));
    }
    let schemes = json!({"securitySchemes": {"it": {"type": "http", "scheme": "basic"}}});
    let document = json!({"openapi": "3.1.0", "info": {"title": "a\n[x]"}, "paths": paths, "components": schemes});
    let mut made = Vec::new();
    let server = Server::start(move |request| {
        let parts = Vec::from_iter(request.line.split('/'));
        let id = parts
            .get(2)
            .and_then(|id| id.parse::<usize>().ok())
            .filter(|id| made.get(*id).is_some_and(|it| it == parts[1]));
        match (parts[0], parts.len(), id) {
            (_, 2, _) => {
                made.push(parts[1].to_owned());
                Response::json(201, json!({"id": made.len() - 1}))
            }
            (.., Some(id)) => Response::json(200, json!({"id": id})),
            _ => Response::status(if parts[1].parse::<u8>().is_ok() { 200 } else { 404 }),
        }
    });
    let project =
        with_document(&document.to_string()).with_env("API_USER", "ann").with_env("API_PASSWORD", "sesame-4471");
    project.run(&format!("init -o api.yaml -u {}", server.url)).exits(0).says("API_PASSWORD=");
    let project = project.edited("tlafuzz.toml", "#   reset = { request", "reset = { request");
    project.run("learn --max-requests 2000").says("Learnt");
    for engine in ["embedded", "tlc"] {
        project.run(&format!("doctor -c model/tlafuzz.toml --offline --engine {engine}")).exits(0);
    }
    let mut tlc = std::process::Command::new("java");
    tlc.args(["-cp", &std::env::var("TLA2TOOLS_JAR").unwrap(), "tlc2.TLC", "Api"]).current_dir(project.path("model"));
    let output = String::from_utf8(tlc.output().unwrap().stdout).unwrap();
    assert!(output.contains("No error has been found"), "{output}");
}

#[test]
fn the_host_for_tokens_never_comes_from_the_document() {
    let flow = "{ type: oauth2, flows: { clientCredentials: { tokenUrl: 'https://login.invalid/token' } } }";
    let project = with_document(&NOTES.replace("{ type: apiKey, in: header, name: X-Key }", flow));
    project.run("init -o api.yaml").exits(0).says("export API_TOKEN_URL=… API_CLIENT_ID=… API_CLIENT_SECRET=…");
    assert!(!config(&project).to_string().contains(".invalid"));
}

const QUEUE: &str = r#"CONSTANTS Tasks, Most
VARIABLE open
Ready == open
Note(t) == open' = open \cup {t}
CreateTask(t) == t \notin open /\ Note(t)
Finish(t) == t \in open /\ open' = open \ {t}
Rank(t, n) == UNCHANGED open
Paint(c, b) == UNCHANGED open
Tag(z) == UNCHANGED open
Filter(status) == UNCHANGED open
Work(x) == Rank(x, 0) \/ \E n \in 1..Most : Rank(x, n) \* \/ Note(x)
Init == open = {}
Next == \/ \E t, x \in Tasks : CreateTask(t) \/ Work(x)
        \/ \E t \in Ready : Finish(t)
        \/ \E c \in {"red", "a:b"}, b \in BOOLEAN : Paint(c, b) \/ Filter(b)
        \/ \E z \in SUBSET Tasks : Tag(z)
Spare == Note(1)"#;

fn queue() -> Project {
    Project::empty().with_spec(QUEUE, "CONSTANTS Tasks = {t1, t2}\nMost = 2")
}

#[test]
fn a_spec_gives_a_table_for_each_action_of_next_with_its_sets() {
    for engine in ["embedded", "tlc"] {
        let project = queue();
        let init = project.run(&format!("init --spec Toy.tla --engine {engine}")).exits(0);
        init.says("Filter is commented out").says("parameters of: Finish, Tag.");
        let actions = config(&project)["actions"].as_object().unwrap().clone();
        let params: Value = actions.into_iter().map(|(name, action)| (name, action["params"].clone())).collect();
        let expected = json!({
            "CreateTask": {"t": "Tasks"},
            "Rank": {"t": "Tasks", "n": [0, 1, 2]},
            "Finish": {"t": "Tasks"},
            "Paint": {"c": ["red", "a:b"], "b": "BOOLEAN"},
            "Tag": {"z": ["TODO"]},
        });
        assert_eq!(params, expected);
        project.run("doctor --offline").exits(0).says("5 actions");
    }
}

#[test]
fn actions_match_by_verb_and_noun_and_the_rest_is_listed() {
    let project = queue();
    let paths = "'/tasks': {post: {}, get: {}}, '/tasks/{id}/finish': {post: {}}, '/lists/{id}/finish': {post: {}}";
    project.write("api.yaml", &format!("openapi: 3.0.0\npaths: {{{paths}}}"));
    let init = project.run("init --spec Toy.tla -o api.yaml --engine embedded").exits(0);
    init.says("placeholders: Rank, Paint, Tag.").says("operations: GET /tasks, POST /lists/{id}/finish.");
    let actions = &config(&project)["actions"];
    assert_eq!(actions["CreateTask"]["request"], "POST /tasks");
    assert_eq!(actions["Finish"]["request"], "POST /tasks/{{ task_id[t] }}/finish");
    assert_eq!(actions["Rank"]["when"], "false");
}

#[test]
fn nothing_is_written_over_a_file_or_after_an_error() {
    let project = with_document(NOTES);
    project.write("tlafuzz.toml", "mine");
    project.run("init -o api.yaml").exits(2).says("tlafuzz.toml exists").says("--force");
    project.run("init -o api.yaml --force --include /nowhere").exits(2).says("matches no operation");

    project.run("init -o api.yaml --force -u http://me:secret@127.0.0.1").exits(2).says("holds credentials");
    project.run("init --spec Missing.tla --out new").exits(2).says("Missing.tla");
    project.run("init").exits(2).says("--openapi");
    assert_eq!(project.read("tlafuzz.toml"), "mine");
    assert!(!project.path("new").exists());

    project.run("init -o api.yaml --force --exclude DELETE").exits(0);

    assert_eq!(config(&project)["target"]["exclude"], json!(["DELETE"]));
}
