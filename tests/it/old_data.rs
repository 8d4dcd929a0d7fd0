//! With no reset, only what a run made is written to.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::{Project, Ran, Request, Response, Server, lamp};

/// Texts by table and key. The service takes every chance to change an old one.
type Rows = BTreeMap<(&'static str, String), String>;

#[derive(Default)]
struct Store {
    rows: Rows,
    last_id: u64,
}

fn old_rows() -> Rows {
    let numbered = ["notes", "tags"].into_iter().flat_map(|table| (0..300).map(move |id| (table, id.to_string())));
    let named = ["motto", "a", "wrong", "k1", "e1"].map(|key| ("entries", key.to_owned()));
    numbered.chain(named).chain([("settings", String::new())]).map(|key| (key, "motto".to_owned())).collect()
}

fn key(id: &Value) -> String {
    id.as_str().map_or_else(|| id.to_string(), str::to_owned)
}

impl Store {
    fn add(&mut self, table: &'static str, id: &Value, text: &Value) -> Response {
        self.last_id += 1;
        let id = id.as_u64().unwrap_or(self.last_id);
        self.rows.insert((table, id.to_string()), key(text));
        Response::json(200, json!({"id": id, "shown": text}))
    }

    fn edit(&mut self, id: &Value, text: &Value) -> bool {
        self.rows.get_mut(&("notes", key(id))).map(|row| *row = key(text)).is_some()
    }

    fn drop_where(&mut self, table: &str, is_meant: impl Fn(&str, &str) -> bool) -> bool {
        let before = self.rows.len();
        self.rows.retain(|(own, id), text| *own != table || !is_meant(id, text));
        self.rows.len() < before
    }

    fn answer(&mut self, request: &Request) -> Response {
        let (method, target) = request.line.split_once(' ').unwrap();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let query = BTreeMap::from_iter(query.split('&').filter_map(|pair| pair.split_once('=')));
        let body = request.json();
        let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
        let is_done = match (method, &path[1..].split('/').collect::<Vec<_>>()[..]) {
            ("GET", ["notes" | "tags"]) => return Response::json(200, json!([{"id": 1}, {"id": 2}])),
            ("POST", ["notes", "search"]) => return Response::json(200, json!({"id": 1})),
            ("GET", ["settings"]) => true,
            ("GET", [table, id]) => {
                let row = self.rows.iter().find(|(key, _)| (&key.0, &&*key.1) == (table, id));
                return row.map_or(Response::status(404), |(_, text)| Response::json(200, json!({"shown": text})));
            }
            ("POST", ["notes"]) => {
                self.drop_where("notes", |id, _| id == key(&body["replaces"]));
                return self.add("notes", &body["id"], &body["text"]);
            }
            ("PUT", ["notes"]) => self.edit(&body["id"], &body["text"]),
            ("PATCH", ["notes", id]) => self.edit(body.get("id").unwrap_or(&json!(id)), &body["text"]),
            ("POST", ["notes", "bulk_update"]) => list(&body).iter().all(|it| self.edit(&it["id"], &it["text"])),
            ("DELETE", ["notes"]) => self.drop_where("notes", |id, _| {
                query.get("id").is_none_or(|wanted| *wanted == id) || query.contains_key("before_id")
            }),
            ("DELETE", [table, wanted]) => self.drop_where(table, |id, _| id == *wanted),
            ("POST", ["notes", "purge"]) => {
                self.drop_where("notes", |_, _| true);
                true
            }
            ("POST", ["notes", "bulk_delete"]) => self.drop_where("notes", |id, _| {
                let ids = list(&body["ids"]);
                ids.is_empty() || ids.iter().any(|it| key(it) == id) || body["all"] == true || body["text"].is_string()
            }),
            ("POST", ["notes", _, "absorb"]) => {
                self.drop_where("notes", |id, _| list(&body["notes"]).iter().any(|it| key(&it["id"]) == id))
            }
            ("PUT", ["entries", id]) => {
                self.rows.insert(("entries", (*id).to_owned()), key(&body["text"]));
                true
            }
            ("POST", ["tags"]) => {
                return match self.rows.iter().find(|((table, _), word)| *table == "tags" && body["word"] == **word) {
                    Some(((_, id), _)) => Response::json(200, json!({"id": id.parse::<u64>().unwrap()})),
                    None => self.add("tags", &Value::Null, &body["word"]),
                };
            }
            ("PUT", ["tags"]) => self.drop_where("tags", |id, _| list(&body).iter().all(|it| key(it) != id)),
            ("POST", ["settings"]) => self.rows.insert(("settings", String::new()), key(&body["text"])).is_some(),
            _ => method == "POST",
        };
        Response::status(if is_done { 200 } else { 404 })
    }
}

struct Archive {
    project: Project,
    server: Server,
    store: Arc<Mutex<Store>>,
}

impl Archive {
    fn start() -> Self {
        let store = Arc::new(Mutex::new(Store { rows: old_rows(), last_id: 300 }));
        let (own, project) = (store.clone(), Project::empty());
        project.write("api.yaml", include_str!("fixtures/archive.yaml"));
        Self { project, server: Server::start(move |request| own.lock().unwrap().answer(request)), store }
    }

    fn flags(&self) -> String {
        format!("-o api.yaml -u {}", self.server.url)
    }

    fn changed_old_rows(&self) -> Vec<(&'static str, String)> {
        let rows = &self.store.lock().unwrap().rows;
        old_rows().into_iter().filter(|(key, text)| rows.get(key) != Some(text)).map(|(key, _)| key).collect()
    }

    #[track_caller]
    fn spared(&self, ran: Ran) -> Ran {
        assert_eq!(self.changed_old_rows(), [], "{}", ran.output);
        ran.exits(0)
    }
}

const OWN: &str = "saveNote editByBody editByPath editMany dropByQuery dropByPath dropMany absorb putEntry dropEntry \
    getOrMakeTag dropTag";
const HELD: &str = "purge, search, replaceTags, setSettings";

#[track_caller]
fn assert_all_own_writes_succeed(ran: &Ran) {
    let actions = ran.summary["actions"].as_object().unwrap();
    for id in OWN.split_whitespace() {
        let counts = actions.iter().find(|(name, _)| name.eq_ignore_ascii_case(id));
        assert!(counts.is_some_and(|(_, counts)| counts["ok"] != 0), "{id} never succeeded:\n{}", ran.output);
    }
}

#[test]
fn explore_and_fuzz_make_change_and_delete_only_their_own_rows() {
    let archive = Archive::start();
    archive.spared(archive.project.run(&format!("doctor {}", archive.flags()))).says(HELD);
    archive.spared(archive.project.fuzz(&format!("--strategy mutate {} --max-requests 1500", archive.flags())));
    for command in ["explore --seed 1", "explore --seed 2", "fuzz --seed 1"] {
        let ran = archive.project.campaign(&format!("{command} {} --max-requests 1500", archive.flags()));
        assert_all_own_writes_succeed(&archive.spared(ran).says(HELD).says("--allow-write ID"));
    }
}

#[test]
fn what_init_writes_follows_the_same_rule() {
    let archive = Archive::start();
    let init = archive.project.run(&format!("init {} --engine embedded", archive.flags()));
    archive.spared(init).says("writes only to the entities that it has made");
    archive.spared(archive.project.run("doctor"));
    assert_all_own_writes_succeed(&archive.spared(archive.project.fuzz("--max-requests 1500")).says("setSettings"));

    let project = archive.project.edited("tlafuzz.toml", "#   reset = { request", "reset = { request");
    let ran = project.fuzz("--max-requests 600");
    assert!(ran.count("/actions/setSettings/ok") > 0 && ran.mentions("held back") == 0, "{}", ran.output);
}

#[test]
fn a_spec_bound_by_init_holds_back_what_goes_by_the_models_own_names() {
    let archive = Archive::start();
    let spec = "CONSTANT Keys\nVARIABLE n\nInit == n = 0\nPutEntry(key) == n' = 1\nSaveNote == n' = 2
Next == SaveNote \\/ \\E key \\in Keys : PutEntry(key)";
    let archive = Archive { project: archive.project.with_spec(spec, "CONSTANT Keys = {k1}"), ..archive };
    let init = archive.project.run(&format!("init --spec Toy.tla {} --engine embedded", archive.flags()));
    init.exits(0).says("what was there before: putEntry.");
    archive.spared(archive.project.run("doctor")).says("SaveNote: POST /notes gave 200");
}

#[test]
fn an_operation_that_is_allowed_by_its_id_is_sent_and_frees_no_other() {
    let archive = Archive::start();
    let explore = |more: &str| {
        archive.project.campaign(&format!("explore --seed 1 {} --max-requests 800 {more}", archive.flags()))
    };
    explore("--allow-write setSetings").exits(2).says("did you mean `setSettings`?");
    explore("--include id:purge").exits(3).says("every operation is held back");
    explore("--allow-write setSettings --allow-write search").exits(0).says("before: purge, replaceTags");
    assert!(!archive.server.received("POST /notes/search").is_empty());
    assert_eq!(archive.changed_old_rows(), [("settings", String::new())]);
}

#[test]
fn a_campaign_whose_every_action_is_held_back_ends_untested() {
    let server = lamp::server(|_, sound| sound);
    let actions = lamp::ACTIONS.replace("request =", "held_back = 'switch'\nrequest =");
    let project = Project::empty().with_spec(lamp::SPEC, "");
    let project = project.with_config(&format!("target.base_url = '{}'\n{actions}", server.url));
    project.fuzz("--max-requests 10").exits(3).says("no action ever succeeded");
    assert!(server.received("").is_empty());
}

#[test]
fn a_stored_trace_cannot_reach_old_rows_either() {
    let archive = Archive::start();
    for step in [
        json!({"action": "purge", "input": {}}),
        json!({"action": "dropByPath", "input": {"path": {"id": 1}}}),
        json!({"action": "dropMany", "input": {"media": "application/json", "body": {"ids": [1]}}}),
    ] {
        archive.project.write("trace.json", &json!({"version": 1, "steps": [step]}).to_string());
        archive.project.run(&format!("replay trace.json {}", archive.flags())).exits(3).says("stale");
    }
    assert!(archive.server.received("").is_empty());
}
