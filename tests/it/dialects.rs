//! Sound services with unusual habits give no finding, and a twin with a bug still does.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::{Project, Request, Response, Server};

fn document(habit: &str) -> Value {
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer", "minimum": 0}));
    let param = |place: &str, name: &str, schema: &Value| json!({"in": place, "name": name, "schema": schema, "required": place != "query"});
    let taking =
        |schema: Value| json!({"requestBody": {"required": true, "content": {"application/json": {"schema": schema}}}});
    let mut create = taking(json!({"required": ["label"], "properties": {"label": text}}));
    if habit == "idempotency key" {
        create["parameters"] = json!([param("header", "Idempotency-Key", &text)]);
    }
    let paging = match habit {
        "empty page" => vec![param("query", "limit", &number), param("query", "pageToken", &text)],
        "two links" => vec![param("query", "limit", &number)],
        _ => vec![param("query", "limit", &number), param("query", "page", &number)],
    };
    let item = json!({"parameters": [param("path", "id", &number)], "get": {}, "delete": {}});
    let mut paths = json!({"/tiles": {"post": create, "get": {"parameters": paging}}, "/tiles/{id}": item});
    if habit == "copy" {
        paths["/tiles/{id}/clone"] = json!({"parameters": item["parameters"], "post": create});
    }
    json!({"openapi": "3.0.3", "paths": paths})
}

#[derive(Default)]
struct Tiles {
    habit: &'static str,
    has_bug: bool,
    count: usize,
    rows: BTreeMap<usize, Value>,
    answers: BTreeMap<String, Value>,
}

impl Tiles {
    /// Page 0 is page 1.
    fn list(&self, query: &str) -> Response {
        let number =
            |name: &str| query.split('&').find_map(|it| it.strip_prefix(name)?.strip_prefix('=')?.parse::<u16>().ok());
        let built_in =
            (900..907).filter(|_| self.habit == "short page").map(|id| json!({"id": id, "label": "built in"}));
        let all = Vec::from_iter(built_in.chain(self.rows.values().cloned()));
        let size = number("limit").unwrap_or(50).clamp(1, if self.habit == "short page" { 5 } else { 50 });
        let page = usize::from(number("page").or(number("pageToken")).unwrap_or(1).max(1));
        // Each page of items has an empty one before it.
        let (start, is_empty) =
            if self.habit == "empty page" { ((page - 1) / 2, page % 2 == 1) } else { (page - 1, false) };
        let (start, held) = (start * usize::from(size), if is_empty { 0 } else { size.into() });
        let items = Vec::from_iter(all.iter().skip(start).take(held));
        let mut body = json!({"tiles": items, "total_count": all.len() + usize::from(self.has_bug)});
        let link = format!("/tiles?limit={size}&page={}", page + 1);
        match self.habit {
            _ if start + held >= all.len() => {}
            "empty page" => body["nextPageToken"] = (page + 1).to_string().into(),
            "short page" => body["next"] = link.into(),
            "two links" => {
                let first = Response::json(200, body).header("link", "</tiles>; rel=\"first\"");
                return first.header("link", &format!("<{link}>; rel=\"next\""));
            }
            _ => {}
        }
        Response::json(200, body)
    }

    fn create(&mut self, request: &Request) -> Response {
        let (label, key) = (&request.json()["label"], request.header("idempotency-key"));
        if !label.is_string() {
            return Response::status(400);
        }
        if key.is_empty() || !self.answers.contains_key(key) {
            self.count += 1;
            let tile = json!({"id": self.count + 1_000, "label": label});
            self.rows.insert(self.count + 1_000, tile.clone());
            self.answers.insert(key.to_owned(), tile);
        }
        Response::json(201, self.answers[key].clone())
    }

    fn answer(&mut self, request: &Request) -> Response {
        let (method, target) = request.line.split_once(' ').unwrap();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let id = path
            .trim_start_matches("/tiles/")
            .trim_end_matches("/clone")
            .parse()
            .ok()
            .filter(|id| self.rows.contains_key(id));
        match (method, path, id) {
            (_, "/reset", _) => {
                self.rows.clear();
                Response::status(204)
            }
            ("GET", "/tiles", _) => self.list(query),
            ("POST", "/tiles", _) | ("POST", _, Some(_)) => self.create(request),
            ("GET", _, Some(id)) => Response::json(200, self.rows[&id].clone()),
            (_, _, Some(_)) if self.habit == "slow delete" => {
                Response::json(200, json!({"name": "operations/7", "done": false}))
            }
            (_, _, Some(id)) => {
                self.rows.remove(&id);
                Response::status(204)
            }
            _ => Response::status(404),
        }
    }
}

fn broken_laws(habit: &'static str, has_bug: bool) -> Vec<String> {
    let mut tiles = Tiles { habit, has_bug, ..Tiles::default() };
    let (server, project) = (Server::start(move |request| tiles.answer(request)), Project::empty());
    project.write("api.json", &document(habit).to_string());
    project.write("tlafuzz.toml", "target.reset = { request = 'POST /reset' }\ndetect.max_write_delay_ms = 20");
    let ran = project.fuzz(&format!("-o api.json -u {} --max-requests 1200 --max-findings 1", server.url));
    ran.findings().iter().filter_map(|finding| Some(finding["law"].as_str()?.to_owned())).collect()
}

#[test]
fn a_habit_breaks_no_law_and_hides_no_wrong_total() {
    for habit in ["copy", "empty page", "short page", "page zero", "two links", "idempotency key", "slow delete"] {
        assert_eq!([false, true].map(|has_bug| broken_laws(habit, has_bug)), [vec![], vec!["total"]], "{habit}");
    }
}

#[test]
fn a_stream_of_events_may_stay_open_and_json_may_not() {
    for (media, kinds) in [("text/event-stream", vec![]), ("application/json", vec!["timeout"])] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            let mut open = Vec::new();
            for mut stream in listener.incoming().flatten().take(200) {
                let head = Vec::from_iter(
                    BufReader::new(&stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()),
                );
                let rest = if head.first().is_some_and(|it| it.contains("/news")) {
                    format!("content-type: {media}\r\n\r\ndata: 1\n\n")
                } else {
                    "connection: close\r\ncontent-length: 0\r\n\r\n".to_owned()
                };
                _ = write!(stream, "HTTP/1.1 200 OK\r\n{rest}");
                open.push(stream);
            }
        });
        let project = Project::empty();
        project.write("api.json", &json!({"openapi": "3.0.3", "paths": {"/news": {"get": {}}}}).to_string());
        project.write("tlafuzz.toml", "target.timeout = '500ms'");
        let ran = project.fuzz(&format!("-o api.json -u {url} --max-requests 4 --max-findings 1"));
        assert_eq!(Vec::from_iter(ran.findings().iter().map(|it| it["kind"].clone())), kinds, "{}", ran.output);
    }
}
