//! Runs with no model on a service whose document and names mislead.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::{Project, Ran, Request, Response, Server};

const DOCUMENT: &str = r#"
openapi: 3.0.3
x-text: &text {type: string}
x-key: &key [{name: ref, in: path, required: true, schema: *text}]
paths:
  /yards:
    post:
      operationId: makeYard
      requestBody: {content: {application/json: {schema: {properties: {name: *text, roof: *text, plan: *text}}}}}
  /yards/{ref}:
    parameters: *key
    get: {operationId: readYard}
  /yards/named/{name}:
    get: {operationId: findYard, parameters: [{name: name, in: path, required: true, schema: *text}]}
  /pens:
    post:
      operationId: makePen
      requestBody: {content: {application/json: {schema: {required: [title, site], properties: {title: *text, site: *text}}}}}
    get:
      operationId: listPens
      parameters: [{name: wodge, in: query, schema: {type: integer}}, {name: skop, in: query, schema: {type: integer}}]
  /pens/{ref}:
    parameters: *key
    get: {operationId: readPen}
    delete: {operationId: dropPen}
  /chores/{ref}:
    parameters: *key
    get: {operationId: readChore}
  /badges:
    post:
      operationId: makeBadge
      requestBody: {content: {application/json: {schema: {required: [name], properties: {name: *text}}}}}
  /badges/{ref}:
    parameters: *key
    get: {operationId: readBadge}
    delete: {operationId: dropBadge}
"#;
const WORKING: [&str; 8] =
    ["makeYard", "readYard", "findYard", "makePen", "listPens", "readPen", "dropPen", "readChore"];
const RESET: &str = "reset = { request = 'POST /reset' }";
const TOKEN: &str = "keeper-token-5512";
const OLD_YARD: &str = "0a1b2c3d4e5f6a7b";

#[derive(Default)]
struct Farm {
    bug: &'static str,
    count: u64,
    /// By path.
    rows: BTreeMap<String, Value>,
}

impl Farm {
    fn add(&mut self, table: &str, mut row: Value) -> String {
        self.count += 1;
        let key = format!("{:04}a{:011x}", self.count, self.count.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 20);
        row["tag"] = key.clone().into();
        self.rows.insert(format!("/{table}/{key}"), row);
        key
    }

    fn table(&self, start: &str) -> Vec<&Value> {
        self.rows.iter().filter(|(path, _)| path.starts_with(start)).map(|(_, row)| row).collect()
    }

    fn make_yard(&mut self, body: &Value) -> (u16, Value) {
        let refusal = |field: &str, text: &str| (422, json!({"detail": [{"loc": ["body", field], "msg": text}]}));
        match (body["name"].as_str(), body["roof"].as_str()) {
            (None, _) => refusal("name", "Field required"),
            (Some(name), _) if !name.ends_with('.') => (400, json!(format!("'{name}' is not canonical"))),
            (_, None) => refusal("roof", "Field required"),
            (_, Some("slate" | "thatch")) if body.get("plan").is_some() => refusal("plan", "Cannot be parsed"),
            (name, Some(roof @ ("slate" | "thatch"))) => {
                (201, json!({"outcome": {"made": self.add("yards", json!({"name": name, "roof": roof}))}, "took": {}}))
            }
            _ => refusal("roof", "Input should be 'slate' or 'thatch'"),
        }
    }

    fn answer(&mut self, request: &Request) -> (u16, Value) {
        let (method, target) = request.line.split_once(' ').unwrap();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let number =
            |name| url::form_urlencoded::parse(query.as_bytes()).find(|it| it.0 == name)?.1.parse::<usize>().ok();
        let body = request.json();
        match (method, path) {
            (_, "/reset") => (200, json!(std::mem::take(&mut self.rows).len())),
            _ if !request.header("authorization").ends_with(TOKEN) => (401, json!("who?")),
            ("POST", "/yards") => self.make_yard(&body),
            ("POST", "/badges") => (400, json!({"error": "the seal is broken"})),
            ("POST", "/pens")
                if body["title"].is_string()
                    && body["site"].as_str().is_some_and(|it| self.rows.contains_key(&format!("/yards/{it}"))) =>
            {
                let pen = self.add("pens", json!({"title": body["title"], "site": body["site"]}));
                (202, json!({"chore": self.add("chores", json!({"status": "done", "fruit": pen}))}))
            }
            ("POST", "/pens") => (422, json!({})),
            ("GET", "/pens") => {
                let (all, skipped) = (self.table("/pens/"), number("skop").unwrap_or(0));
                let skipped = skipped.saturating_add(usize::from(self.bug == "late page" && skipped > 0));
                let page = Vec::from_iter(all.iter().skip(skipped).take(number("wodge").unwrap_or(usize::MAX)));
                (200, json!({"herd": page, "tally": all.len() + usize::from(self.bug == "tally" && all.len() == 2)}))
            }
            ("GET", _) if let Some(name) = path.strip_prefix("/yards/named/") => self
                .table("/yards/")
                .into_iter()
                .find(|it| it["name"] == name)
                .map_or((404, json!({})), |it| (200, it.clone())),
            _ if !self.rows.contains_key(path) => (404, json!({})),
            ("DELETE", _) if self.bug == "idle delete" => (200, json!({})),
            ("DELETE", _) => (200, self.rows.remove(path).unwrap()),
            _ => (200, self.rows[path].clone()),
        }
    }
}

fn farm(bug: &'static str) -> Server {
    let mut farm = Farm { bug, ..Farm::default() };
    farm.rows.insert(format!("/yards/{OLD_YARD}"), json!({"tag": OLD_YARD, "name": "old.", "roof": "slate"}));
    farm.add("pens", json!({"title": "an old pen", "site": OLD_YARD}));
    Server::start(move |request| {
        let (status, body) = farm.answer(request);
        Response::json(status, body)
    })
}

fn project(server: &Server, more: &str) -> Project {
    let project = Project::empty();
    project.write("api.yaml", DOCUMENT);
    let start = format!("actors.keeper.bearer = '{TOKEN}'\ndetect.max_write_delay_ms = 50");
    project.write(
        "tlafuzz.toml",
        &format!("{start}\n[target]\nbase_url = '{}'\nopenapi = 'api.yaml'\n{more}", server.url),
    );
    project
}

#[track_caller]
fn assert_all_work(ran: &Ran) {
    for action in WORKING {
        assert!(ran.count(&format!("/actions/{action}/ok")) > 0, "{action} never succeeded:\n{}", ran.output);
    }
    for (resource, law) in [("/yards/{}", "neighbours"), ("/pens/{}", "deleted")] {
        assert!(ran.summary["laws"][resource]["tested"][law].is_u64(), "{law} on {resource}:\n{}", ran.output);
    }
}

#[test]
fn refusals_keys_references_and_tasks_are_found_out_on_every_seed() {
    let server = farm("");
    for seed in 1..=3 {
        let ran =
            project(&server, RESET).campaign(&format!("fuzz --seed {seed} --max-requests 900 --fail-on high")).exits(0);
        assert_all_work(&ran);
        assert!(
            ran.count("/actions/makePen/with_effect") > 0
                && ran.summary["actions"]["makeBadge"]["with_effect"].is_null()
        );
        let ran =
            ran.says("2 never succeeded and wait for some badge (readBadge, dropBadge): makeBadge never succeeded");
        assert_eq!(ran.says("the seal is broken").summary["actions"]["readBadge"]["waits_for"], "badge");
    }
}

#[test]
fn with_no_reset_no_experiment_writes_to_what_was_there() {
    let server = farm("");
    assert_all_work(&project(&server, "").fuzz("--max-requests 900 --fail-on high").exits(0));
    let writes = ["POST", "DELETE"].into_iter().flat_map(|method| server.received(method));
    let old = writes
        .filter(|it| it.line.contains("/pens/0001") || it.body.contains(OLD_YARD) || it.body.contains("\"old.\""));
    assert_eq!(old.map(|it| it.line).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_reproducer_runs_on_a_fresh_instance_with_no_discovery() {
    for (bug, law) in [("idle delete", "deleted"), ("late page", "pages"), ("tally", "total")] {
        let server = farm(bug);
        let project = project(&server, RESET);
        let ran = project.fuzz("--max-requests 3000 --max-findings 1").exits(1);
        let finding = ran.findings().iter().find(|it| it["law"] == law).unwrap_or_else(|| panic!("{}", ran.output));
        let file = format!("out/{}", finding["reproducer"].as_str().unwrap());
        let (again, sound) = (farm(bug), farm(""));
        project.run(&format!("replay {file} -u {}", again.url)).exits(1).says(finding["id"].as_str().unwrap());
        project.run(&format!("replay {file} -u {}", sound.url)).exits(0);
        assert_eq!(sound.received("POST /yards").len(), 1);
    }
}

#[test]
fn the_tables_of_a_run_do_in_a_config_what_its_experiments_did() {
    let project = project(&farm(""), RESET);
    let server = farm("");
    project.fuzz(&format!("-u {} --max-requests 400", server.url));
    let written: toml::Table = project.read("out/resources.toml").parse().unwrap();
    let pen = &written["resources"]["pen"];
    assert_eq!((written["version"].as_integer(), pen["key"].as_str()), (Some(1), Some("/task/fruit")));
    assert_eq!(pen["operations"]["makePen"]["references"]["body.site"].as_str(), Some("yard"));
    assert!(pen["evidence"]["create"].as_str().unwrap().contains("readPen"));

    let tables = project.read("out/resources.toml").replace("version = 1", "");
    project.write("tlafuzz.toml", &format!("{}\n{tables}", project.read("tlafuzz.toml")));
    let server = farm("");
    let ran = project.fuzz(&format!("-u {} --max-requests 8", server.url));
    assert_eq!(
        ["makeYard/refused", "makePen/refused"].map(|it| ran.count(&format!("/actions/{it}"))),
        [0, 0],
        "{}",
        ran.output
    );
    assert!(ran.count("/actions/makeYard/ok") > 0);
}

#[test]
fn a_table_gives_the_body_that_no_experiment_finds() {
    let server = Server::start(|request| match (&*request.line, request.json()["name"].as_str()) {
        ("POST /badges", Some("wax-7")) => Response::json(200, json!({"id": 0, "serial": 77})),
        ("GET /badges/77", _) => Response::json(200, json!({"serial": 77})),
        _ => Response::status(400),
    });
    let table = "[resources.badge]\ncreate = 'makeBadge'\nkey = 'serial'\nbody = { name = 'wax-7' }\noperations.makeBadge.fixed = ['/body/name']";
    let ran = project(&server, &format!("reset = {{ command = 'true' }}\ninclude = ['/badges']\n{table}"))
        .fuzz("--max-requests 20");
    assert!(ran.count("/actions/readBadge/ok") > 0, "{}", ran.output);
}

#[test]
fn a_mistake_in_a_table_is_named() {
    let server = farm("");
    for (table, message) in [
        ("pen.create = 'makePan'", "there is no operation `makePan`"),
        ("pan.read = 'listPens'", "there is no resource `pan`"),
        ("pen.path = '/pans/{id}'", "no operation has the path /pans/{id}"),
        ("pen = { create = 'makePen', references.site = 'lawn' }", "there is no resource `lawn`"),
        ("pen = { create = 'makePen', references.sight = 'yard' }", "makePen has no parameter or field `sight`"),
        ("pen.body = {}", "name that operation in `create`"),
        ("pen.parent = 'yard'", "/pens/{} has no parent in it"),
        ("pen.operations.listPens.options.wedge = 'offset'", "listPens has no parameter `wedge`"),
        ("pen.creates = 'makePen'", "creates"),
    ] {
        project(&server, &format!("[resources]\n{table}")).run("explore").exits(2).says(message).says("tlafuzz.toml");
    }
    assert_eq!(server.received("").len(), 0);
}

#[test]
fn a_har_file_has_every_request_and_no_secret() {
    let server = farm("");
    let project = project(&server, RESET);
    project.fuzz("--max-requests 100 --har all.har");
    let (text, sent) = (project.read("all.har"), server.received(""));
    let har: Value = serde_json::from_str(&text).unwrap();
    let entries = har["log"]["entries"].as_array().unwrap();
    let line = |it: &Value| {
        format!(
            "{} {}",
            it["request"]["method"].as_str().unwrap(),
            &it["request"]["url"].as_str().unwrap()[server.url.len()..]
        )
    };
    assert_eq!(Vec::from_iter(entries.iter().map(line)), Vec::from_iter(sent.iter().map(|it| it.line.clone())));
    assert!(text.contains("the seal is broken") && text.contains("Bearer ***") && !text.contains(TOKEN));
    project.run("fuzz --har no/such/folder.har").exits(2).says("cannot write");
}
