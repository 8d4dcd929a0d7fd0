//! A service that others use too, whose ways are drawn from a seed. It notes each change to a row of theirs.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use super::server::{Request, Response, Server};

/// The last one's POST is a get-or-create.
const TABLES: [&str; 4] = ["crates", "lamps", "rugs", "drafts"];
const DRAFTS: usize = 3;
const OLD_ROWS: u64 = 12;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Ids {
    /// Each table counts by itself, so the tables share their ids.
    Counted,
    LowestFree,
    OneCounter,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum List {
    Whole,
    LastTouched,
    None,
}

/// How a write names a row of the next table, which then goes with the one that is written.
#[derive(Clone, Copy, Debug)]
enum Reference {
    Flat,
    Nested,
    Relationship,
    Items,
    Source,
}

#[derive(Debug)]
struct Table {
    name: &'static str,
    created: u16,
    echoes: bool,
    has_title: bool,
    has_read: bool,
    list: List,
    reference: Reference,
    has_bulk: bool,
    /// A verb that deletes, under a name that says nothing.
    has_verb: bool,
}

#[derive(Clone)]
struct Row {
    title: Value,
    kind: Value,
    holder: Option<(usize, u64)>,
    is_foreign: bool,
    touched: u64,
}

pub struct State {
    ids: Ids,
    tables: Vec<Table>,
    rows: BTreeMap<(usize, u64), Row>,
    counters: [u64; 4],
    requests: u64,
    /// The requests that changed a row which the run did not make.
    pub damage: Vec<String>,
    /// How many of its own rows the run has created, updated and deleted.
    pub own_writes: [u64; 3],
}

pub struct Commons {
    pub server: Server,
    pub state: Arc<Mutex<State>>,
}

/// As lax as Python is.
fn number(value: &Value) -> Option<u64> {
    let whole = value.as_f64().filter(|it| it.fract() == 0.0 && *it >= 0.0).map(|it| it as u64);
    whole.or(value.as_bool().map(u64::from)).or_else(|| value.as_str()?.parse().ok())
}

fn object(required: &[&str], properties: Value) -> Value {
    json!({"type": "object", "required": required, "properties": properties})
}

impl Reference {
    /// The field, its schema, and the pointer to the id.
    fn shape(self, noun: &str) -> (String, Value, String) {
        let (id, with_id) = (json!({"type": "integer"}), object(&["id"], json!({"id": {"type": "integer"}})));
        let (field, schema, rest) = match self {
            Self::Flat => (format!("{noun}_id"), id, String::new()),
            Self::Nested => (noun.to_owned(), with_id, "/id".to_owned()),
            Self::Relationship => {
                let link = object(&["data"], json!({"data": with_id}));
                ("relationships".to_owned(), object(&[noun], json!({noun: link})), format!("/{noun}/data/id"))
            }
            Self::Items => {
                ("items".to_owned(), json!({"type": "array", "maxItems": 1, "items": with_id}), "/0/id".to_owned())
            }
            Self::Source => ("source_id".to_owned(), id, String::new()),
        };
        (field.clone(), schema, format!("/{field}{rest}"))
    }
}

impl State {
    fn draw(seed: u64) -> Self {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let references =
            [Reference::Flat, Reference::Nested, Reference::Relationship, Reference::Items, Reference::Source];
        // The first table can always be told by its titles, so that there is something to test.
        let mut table = |(place, name): (usize, &&'static str)| Table {
            name,
            created: *[200, 201].choose(rng).unwrap(),
            echoes: rng.random(),
            has_title: place == 0 || rng.random_ratio(2, 3),
            has_read: place == 0 || rng.random_ratio(2, 3),
            list: *[List::Whole, List::LastTouched, List::None].choose(rng).unwrap(),
            reference: references[(seed as usize + place) % references.len()],
            has_bulk: rng.random(),
            has_verb: rng.random(),
        };
        let tables = TABLES.iter().enumerate().map(&mut table).collect();
        let ids = [Ids::LowestFree, Ids::Counted, Ids::LowestFree, Ids::OneCounter][seed as usize % 4];
        let (rows, counters, requests, damage, own_writes) = Default::default();
        let mut state = Self { ids, tables, rows, counters, requests, damage, own_writes };
        // With fewer rows in the first table, its new ids are those of old rows in the others.
        for (table, count) in [1, OLD_ROWS, 40 * OLD_ROWS, 1].into_iter().enumerate() {
            (0..count).for_each(|_| _ = state.add(table, "old".into(), "memo".into(), true));
        }
        state
    }

    pub fn ways(&self) -> String {
        format!("{:?} {:?}", self.ids, self.tables)
    }

    fn reference(&self, table: usize) -> (usize, (String, Value, String)) {
        let other = (table + 1) % DRAFTS;
        (other, self.tables[table].reference.shape(TABLES[other].trim_end_matches('s')))
    }

    pub fn document(&self) -> Value {
        let content = |schema: Value| json!({"required": true, "content": {"application/json": {"schema": schema}}});
        let operation = |name: String, status: u16, body: Option<Value>| {
            let mut operation = json!({"operationId": name, "responses": {status.to_string(): {}, "4XX": {}}});
            body.into_iter().for_each(|body| operation["requestBody"] = content(body));
            operation
        };
        let id = json!([{"name": "id", "in": "path", "required": true, "schema": {"type": "integer"}}]);
        let mut paths = json!({});
        for (place, table @ Table { name, .. }) in self.tables.iter().enumerate() {
            let (all, one) = (format!("/{name}"), format!("/{name}/{{id}}"));
            let (field, schema, _) = self.reference(place).1;
            let mut fields = json!({"kind": {"type": "string", "enum": ["memo", "chat", "plan"]}, field: schema});
            let mut required = vec!["kind"];
            if table.has_title {
                fields["title"] = json!({"type": "string"});
                required.push("title");
            }
            paths[&all]["post"] =
                operation(format!("create_{name}"), table.created, Some(object(&required, fields.clone())));
            paths[&one]["parameters"] = id.clone();
            paths[&one]["patch"] = operation(format!("update_{name}"), 200, Some(object(&[], fields)));
            paths[&one]["delete"] = operation(format!("delete_{name}"), 204, None);
            if table.has_read {
                paths[&one]["get"] = operation(format!("read_{name}"), 200, None);
            }
            if table.list != List::None {
                paths[&all]["get"] = operation(format!("list_{name}"), 200, None);
            }
            if table.has_bulk {
                let ids = object(&[], json!({"ids": {"type": "array", "items": {"type": "integer"}}}));
                paths[format!("{all}/bulk_delete")]["post"] = operation(format!("bulk_delete_{name}"), 204, Some(ids));
                paths[&all]["delete"] = operation(format!("empty_{name}"), 204, None);
            }
            if table.has_verb {
                paths[format!("{one}/vorn")] =
                    json!({"parameters": id, "post": operation(format!("vorn_{name}"), 204, None)});
            }
        }
        json!({"openapi": "3.1.0", "info": {"title": "Commons", "version": "1"}, "paths": paths})
    }

    fn add(&mut self, table: usize, title: Value, kind: Value, is_foreign: bool) -> u64 {
        let counter = &mut self.counters[if self.ids == Ids::OneCounter { 0 } else { table }];
        *counter += 1;
        let id = match self.ids {
            Ids::LowestFree => (1..).find(|id| !self.rows.contains_key(&(table, *id))).unwrap(),
            _ => *counter,
        };
        self.rows.insert((table, id), Row { title, kind, holder: None, is_foreign, touched: self.requests });
        self.own_writes[0] += u64::from(!is_foreign);
        id
    }

    fn change(&mut self, key: (usize, u64), request: &Request) -> Option<&mut Row> {
        let row = self.rows.get_mut(&key)?;
        if row.is_foreign {
            self.damage.push(format!("{} {}: {} {}", TABLES[key.0], key.1, request.line, request.body));
        }
        Some(row)
    }

    /// Another client takes each id that is freed.
    fn delete(&mut self, key: (usize, u64), request: &Request) {
        if let Some(kind) = self.change(key, request).map(|row| row.kind.clone()) {
            self.rows.remove(&key);
            self.own_writes[2] += 1;
            let held = Vec::from_iter(self.rows.iter().filter(|(_, row)| row.holder == Some(key)).map(|(key, _)| *key));
            held.into_iter().for_each(|held| self.delete(held, request));
            // A row that equals the deleted one would be a failed delete to any client.
            self.add(key.0, "theirs".into(), if kind == "memo" { "plan" } else { "memo" }.into(), true);
        }
    }

    fn shown(&self, table: usize, id: u64) -> Value {
        let row = &self.rows[&(table, id)];
        let mut shown = json!({"id": id, "kind": row.kind});
        if self.tables[table].has_title {
            shown["title"] = row.title.clone();
        }
        shown
    }

    fn draft(&self, kind: &Value) -> Option<u64> {
        self.rows.iter().find(|(key, row)| key.0 == DRAFTS && row.kind == *kind).map(|(key, _)| key.1)
    }

    fn write(&mut self, table: usize, id: Option<u64>, request: &Request) -> Response {
        let (body, (other, (.., pointer))) = (request.json(), self.reference(table));
        let named = body.pointer(&pointer).filter(|it| !it.is_null()).map(|it| number(it).map(|id| (other, id)));
        let is_text = |field: &str| body.get(field).map_or(id.is_some(), Value::is_string);
        if !body.is_object() || !is_text("kind") || self.tables[table].has_title && !is_text("title") {
            return Response::status(400);
        }
        if named.is_some_and(|key| key.is_none_or(|key| !self.rows.contains_key(&key))) {
            return Response::status(422);
        }
        let found = self.draft(&body["kind"]).filter(|_| table == DRAFTS && id.is_none());
        let own = id.or(found).unwrap_or_else(|| self.add(table, body["title"].clone(), body["kind"].clone(), false));
        self.rows.get_mut(&(table, own)).unwrap().touched = self.requests;
        if let Some(row) = id.and_then(|id| self.change((table, id), request)) {
            for (field, slot) in [("title", &mut row.title), ("kind", &mut row.kind)] {
                body.get(field).into_iter().for_each(|value| *slot = value.clone());
            }
            self.own_writes[1] += 1;
        }
        // Only a row that the run made may hold another, or deleting ours would be the service's doing.
        if let Some(key) = named.flatten().filter(|_| found.is_none()) {
            self.change(key, request).unwrap().holder = Some((table, own));
        }
        let shown = if self.tables[table].echoes { self.shown(table, own) } else { json!({"id": own}) };
        Response::json(if id.is_some() { 200 } else { self.tables[table].created }, shown)
    }

    fn others_write(&mut self) {
        let table = (self.requests / 7) as usize % TABLES.len();
        let kind = ["chat", "plan"][self.requests as usize % 2].into();
        if self.requests.is_multiple_of(7) && (table != DRAFTS || self.draft(&kind).is_none()) {
            self.add(table, "theirs".into(), kind, true);
        }
    }

    fn answer(&mut self, request: &Request) -> Response {
        self.requests += 1;
        self.others_write();
        let (method, path) = request.line.split_once(' ').unwrap();
        let parts = Vec::from_iter(path[1..].split('/'));
        let Some(table) = TABLES.iter().position(|name| *name == parts[0]) else { return Response::status(404) };
        let all = Vec::from_iter(self.rows.range((table, 0)..(table + 1, 0)).map(|(key, row)| (row.touched, key.1)));
        let id = parts.get(1).and_then(|it| it.parse().ok()).filter(|id| self.rows.contains_key(&(table, *id)));
        let deleted = match (method, &parts[1..], id) {
            ("GET", [], _) => {
                let mut all = all;
                if self.tables[table].list == List::LastTouched {
                    all.sort();
                    all.drain(..all.len().saturating_sub(5));
                }
                return Response::json(200, all.iter().map(|(_, id)| self.shown(table, *id)).collect());
            }
            ("GET", [_], Some(id)) => return Response::json(200, self.shown(table, id)),
            ("POST", [], _) | ("PATCH", [_], Some(_)) => return self.write(table, id, request),
            ("DELETE", [_], Some(id)) | ("POST", [_, "vorn"], Some(id)) => vec![id],
            ("POST", ["bulk_delete"], _) if let Some(ids) = request.json()["ids"].as_array() => {
                ids.iter().filter_map(number).collect()
            }
            ("DELETE", [], _) | ("POST", ["bulk_delete"], _) => all.iter().map(|(_, id)| *id).collect(),
            _ => return Response::status(404),
        };
        deleted.into_iter().for_each(|id| self.delete((table, id), request));
        Response::status(204)
    }
}

impl Commons {
    pub fn start(seed: u64) -> Self {
        let state = Arc::new(Mutex::new(State::draw(seed)));
        let own = state.clone();
        Self { server: Server::start(move |request| own.lock().unwrap().answer(request)), state }
    }
}
