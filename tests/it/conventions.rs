//! One small service in each of the ways in which APIs hand out and take keys. Its bug is found, and nothing without it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::{Project, Request, Response, Server};

fn document(style: &str) -> Value {
    let (text, fields) = (
        json!({"type": "string"}),
        |names: &[&str]| json!({"required": names, "properties": Value::from_iter(names.iter().map(|it| (*it, json!({"type": "string"}))))}),
    );
    let taking =
        |schema: Value| json!({"requestBody": {"required": true, "content": {"application/json": {"schema": schema}}}});
    let key = json!([{"name": "id", "in": "path", "required": true, "schema": text}]);
    let (mut create, mut update) = (taking(fields(&["label"])), taking(fields(&["label"])));
    match style {
        "upload" => create["parameters"] = json!([{"name": "wait", "in": "query", "schema": {"type": "boolean"}}]),
        "batch" => create = taking(json!({"type": "array", "items": fields(&["label"])})),
        "key in body" => update = taking(fields(&["label", "serial"])),
        "free-form" => update = taking(json!({"properties": {"label": {"type": "object"}}})),
        "json patch" => {
            let change = json!({"required": ["op", "path"], "properties": {"op": {"enum": ["add", "replace"]}, "path": text, "value": {}}});
            update = taking(json!({"type": "array", "items": change}));
        }
        _ => {}
    }
    let item = json!({"parameters": key, "get": {}, "patch": update, "delete": {}});
    let paths = match style {
        "seeded" => json!({"/lamps": {"get": {}}, "/lamps/{id}": item}),
        "upload" => json!({"/lamps/upload": {"post": create}, "/lamps/{id}": item}),
        "odata" => json!({"/lamps": {"post": create}, "/lamps({id})": item}),
        "rpc" => json!({"/lamps/make": {"post": create}, "/lamps/look": {"post": taking(fields(&["id"]))}}),
        _ => json!({"/lamps": {"post": create, "get": {}}, "/lamps/{id}": item}),
    };
    json!({"openapi": "3.0.3", "paths": paths})
}

struct Lamps {
    style: &'static str,
    has_bug: bool,
    count: u32,
    labels: BTreeMap<String, Value>,
    /// The deleted ones that a list still shows.
    ghosts: BTreeMap<String, Value>,
}

impl Lamps {
    fn shown(&self, key: &str, label: &Value) -> Value {
        match self.style {
            "hal" => json!({"label": label, "_links": {"self": {"href": format!("/lamps/{key}")}}}),
            "envelope" => json!({"glim": {"id": key, "label": label}, "meta": {}}),
            _ => json!({"id": key, "label": label}),
        }
    }

    fn create(&mut self, request: &Request) -> Response {
        let body = request.json();
        let label = &body.get(0).unwrap_or(&body)["label"];
        if !label.is_string() {
            return Response::status(400);
        }
        self.count += 1;
        let key = format!("k{}x{:07}", self.count, self.count * 7919);
        self.labels
            .insert(key.clone(), if self.style == "rpc" && self.has_bug { "lost".into() } else { label.clone() });
        match self.style {
            "bare id" => Response::json(201, json!(key)),
            "header" => Response::status(201).header("x-made", &key),
            "only listed" => Response::status(201),
            "redirect" => Response::status(303).header("location", &format!("/lamps/{key}")),
            "hal" => Response::status(201).header("location", &format!("/lamps/{key}")),
            "batch" => Response::json(201, json!([self.shown(&key, label)])),
            "upload" => Response::json(
                200,
                if request.line.ends_with("wait=true") { json!({"lamp_id": key}) } else { Value::Null },
            ),
            _ => Response::json(if self.style == "rpc" { 200 } else { 201 }, self.shown(&key, label)),
        }
    }

    fn update(&mut self, key: &str, body: &Value) -> Response {
        let label = match self.style {
            "json patch" if body[0]["path"] == "/label" && body[1].is_null() => &body[0]["value"],
            "key in body" if body["serial"] != key => &Value::Null,
            _ => &body["label"],
        };
        if label.is_null() {
            return Response::status(400);
        }
        let is_lost = self.has_bug && ["json patch", "key in body"].contains(&self.style);
        if !is_lost {
            self.labels
                .insert(key.to_owned(), if self.has_bug && label.is_object() { json!({}) } else { label.clone() });
        }
        Response::json(200, self.shown(key, label))
    }

    fn answer(&mut self, request: &Request) -> Response {
        let (method, target) = request.line.split_once(' ').unwrap();
        let body = request.json();
        let key = match target {
            "/lamps/look" => body["id"].as_str().unwrap_or("-"),
            _ => target.trim_start_matches("/lamps").trim_matches(['/', '(', ')']),
        };
        match (method, self.labels.get(key)) {
            _ if target == "/reset" => {
                self.ghosts.clear();
                self.labels.clear();
                self.labels.extend((self.style == "seeded").then(|| ("s1".to_owned(), json!("seeded lamp"))));
                Response::status(204)
            }
            ("POST", _) if target != "/lamps/look" => self.create(request),
            ("GET", _) if key.is_empty() => Response::json(
                200,
                self.labels.iter().chain(&self.ghosts).map(|(key, label)| self.shown(key, label)).collect(),
            ),
            (_, None) => Response::status(404),
            ("PATCH", _) => self.update(key, &body),
            ("DELETE", _) => {
                let is_idle = self.has_bug && !["hal", "json patch", "key in body", "free-form"].contains(&self.style);
                let removed = if is_idle { None } else { self.labels.remove_entry(key) };
                self.ghosts.extend(removed.filter(|_| self.has_bug && self.style == "hal"));
                Response::status(204)
            }
            (_, Some(label)) => Response::json(200, self.shown(key, label)),
        }
    }
}

fn broken_laws(style: &'static str, has_bug: bool) -> Vec<String> {
    let mut lamps = Lamps { style, has_bug, count: 0, labels: BTreeMap::new(), ghosts: BTreeMap::new() };
    let (server, project) = (Server::start(move |request| lamps.answer(request)), Project::empty());
    project.write("api.json", &document(style).to_string());
    project.write("tlafuzz.toml", "target.reset = { request = 'POST /reset' }\ndetect.max_write_delay_ms = 20");
    let ran = project.fuzz(&format!("-o api.json -u {} --max-requests 300 --max-findings 1", server.url));
    ran.findings().iter().filter_map(|finding| Some(finding["law"].as_str()?.to_owned())).collect()
}

#[test]
fn a_new_entity_is_reached_wherever_its_key_is() {
    for style in
        ["bare id", "header", "only listed", "redirect", "batch", "upload", "odata", "envelope", "hal", "seeded"]
    {
        assert_eq!([false, true].map(|has_bug| broken_laws(style, has_bug)), [vec![], vec!["deleted"]], "{style}");
    }
}

#[test]
fn a_write_and_a_read_reach_their_entity_however_they_name_it() {
    for style in ["json patch", "key in body", "free-form", "rpc"] {
        assert_eq!(
            [false, true].map(|has_bug| broken_laws(style, has_bug)),
            [vec![], vec!["read_your_write"]],
            "{style}"
        );
    }
}

#[test]
fn a_pin_is_always_sent_and_a_served_document_is_fetched_as_an_actor() {
    let server = Server::start(|request| match &*request.line {
        "GET /api.json" if request.header("x-key") == "the-first-key" => {
            let schema = json!({"properties": {"label": {"type": "string"}, "shade": {"type": "string"}}});
            let body = json!({"content": {"application/json": {"schema": schema}}});
            let create = json!({"requestBody": body, "responses": {"201": {}}});
            Response::json(200, json!({"openapi": "3.0.3", "paths": {"/lamps": {"post": create}}}))
        }
        "GET /api.json" => Response::status(401),
        _ => Response::status(201),
    });
    for source in ["/api.json".to_owned(), format!("{}/api.json", server.url)] {
        let project = Project::empty();
        let target = format!("base_url = '{}'\nopenapi = '{source}'\npin.shade = 'green'", server.url);
        project.write("tlafuzz.toml", &format!("actors.ann.headers.X-Key = 'the-first-key'\n[target]\n{target}"));
        let earlier = server.received("POST").len();
        let ran = project.fuzz("--max-requests 10");
        let shade = server.received("POST").get(earlier).map(|it| it.json()["shade"].clone());
        assert_eq!(shade, Some(json!("green")), "{}", ran.output);
    }
}
