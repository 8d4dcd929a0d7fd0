//! A service of folders and notes, behind the real HTTP driver. It obeys every law but for one named bug.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use base::threads::lock;
use reqwest::header::HeaderMap;
use serde_json::json;

use crate::drivers::http::{Outgoing, Reply};
use crate::run::Setup;
use crate::testing::stand_in;
use crate::trace::{Fields, Json};

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// `None` for a folder.
    pub folder: Option<u64>,
    pub owner: String,
    pub fields: Fields,
    /// As they were made.
    pub first: Fields,
    pub version: u64,
}

#[derive(Default)]
pub struct Store {
    pub bug: &'static str,
    /// The highest id is given again once its row is deleted.
    pub rows: BTreeMap<u64, Row>,
    ghosts: BTreeMap<u64, Row>,
    /// Each write that was carried out, with its row's id.
    pub writes: Vec<(String, u64)>,
    /// For each trace to come: whether a background job gives every row a star, along with any PATCH.
    pub jobs: Vec<bool>,
    has_job: bool,
}

pub struct Notes {
    pub setup: Setup,
    pub store: Arc<Mutex<Store>>,
}

fn document() -> Json {
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
    let color = json!({"type": "string", "enum": ["red", "blue"]});
    let fields = json!({"title": text, "text": text, "color": color, "tags": {"type": "array", "items": text},
        "serial": {"type": "string", "readOnly": true}, "stars": {"type": "integer", "readOnly": true}});
    let param = |place: &str, name: &str, schema: &Json| json!({"in": place, "name": name, "schema": schema});
    let mut paths = json!({});
    for (path, noun, methods) in [
        ("/folders", "folders", "GET POST"),
        ("/folders/{folder_id}", "folder", "GET DELETE"),
        ("/folders/{folder_id}/notes", "notes", "GET POST"),
        ("/folders/{folder_id}/notes/{note_id}", "note", "GET PUT PATCH DELETE"),
    ] {
        for method in methods.split(' ') {
            let ids = ["folder_id", "note_id"].into_iter().filter(|name| path.contains(name));
            let mut params = Vec::from_iter(ids.map(|name| param("path", name, &number)));
            params.extend(match (method, noun) {
                ("GET", "notes") => vec![
                    param("query", "limit", &number),
                    param("query", "offset", &number),
                    param("query", "color", &color),
                ],
                ("PATCH", _) => vec![param("header", "If-Match", &text)],
                _ => Vec::new(),
            });
            let mut operation =
                json!({"operationId": format!("{method} {noun}"), "parameters": params, "responses": {"default": {}}});
            if method.starts_with('P') {
                let required = if method == "PATCH" { json!([]) } else { json!(["title"]) };
                let schema = json!({"type": "object", "properties": fields, "required": required});
                operation["requestBody"] =
                    json!({"required": true, "content": {"application/json": {"schema": schema}}});
            }
            paths[path][method.to_lowercase()] = operation;
        }
    }
    json!({"openapi": "3.1.0", "paths": paths})
}

impl Notes {
    pub fn new(bug: &'static str, has_reset: bool) -> Self {
        let store = Arc::new(Mutex::new(Store { bug, ..Store::default() }));
        let own = store.clone();
        Self { setup: stand_in(&document(), has_reset, move |request| serve(own.clone(), request)), store }
    }
}

async fn serve(store: Arc<Mutex<Store>>, request: Outgoing) -> Reply {
    let read_early = lock(&store).rows.clone();
    // Lets the others of a group begin.
    tokio::task::yield_now().await;
    let mut store = lock(&store);
    if store.bug == "unlocked" {
        store.rows = read_early;
    }
    let (status, body, version) = store.answer(&request).unwrap_or_else(|status| (status, json!({}), 0));
    let headers = [("content-type", "application/json".to_owned()), ("etag", format!("\"{version}\""))];
    let headers = HeaderMap::from_iter(headers.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())));
    Reply::new(status, headers, body.to_string().into())
}

fn shown(id: u64, fields: &Fields) -> Json {
    Fields::from_iter([("id".to_owned(), id.into())].into_iter().chain(fields.clone())).into()
}

impl Store {
    pub fn add(&mut self, folder: Option<u64>, owner: &str, fields: Fields) -> u64 {
        let id = self.rows.keys().last().map_or(1, |last| last + 1);
        self.rows.insert(id, Row { folder, owner: owner.to_owned(), first: fields.clone(), fields, version: 0 });
        id
    }

    /// Gives a status, a body and a version, or the status of a refusal.
    fn answer(&mut self, request: &Outgoing) -> Result<(u16, Json, u64), u16> {
        let header = |name: &str| request.headers.get(name).and_then(|value| value.to_str().ok());
        let (bug, method, parts) =
            (self.bug, request.method.as_str(), Vec::from_iter(request.url.path().split('/').skip(1)));
        if parts[0] == "reset" {
            self.has_job = !self.jobs.is_empty() && self.jobs.remove(0);
        } else if self.has_job && method == "PATCH" {
            self.rows.values_mut().for_each(|row| row.fields["stars"] = 1.into());
        }
        if parts[0] != "folders" {
            self.rows.retain(|_, _| parts[0] != "reset");
            self.ghosts.retain(|_, _| parts[0] != "reset");
            return Ok((200, json!({}), 0));
        }
        let (user, mut folder, mut own) = (header("authorization").ok_or(401_u16)?, None, None);
        let is_list = parts.len() % 2 == 1;
        let is_open = bug == "open-write" && method == "PATCH" || bug == "open-list" && is_list;
        for (depth, id) in parts.iter().skip(1).step_by(2).enumerate() {
            let (id, parent) = (id.parse().map_err(|_| 404_u16)?, own.replace(0).and(folder));
            let is_here = |row: &&Row| row.folder == parent || bug == "any-parent" && depth == 1;
            match self.rows.get(&id).filter(is_here) {
                Some(row) if row.owner == user || is_open => {}
                None if bug == "orphaned" && parts.len() == 4 && depth == 0 => {}
                _ => return Err(404),
            }
            (folder, own) = (folder.or(Some(id)), Some(id));
        }
        if is_list && method == "GET" {
            return Ok((200, self.list(request, folder, if is_open { "ann" } else { user }), 0));
        }
        let mut sent: Fields = if method.starts_with('P') {
            serde_json::from_slice(&request.body).map_err(|_| 400_u16)?
        } else {
            Fields::new()
        };
        sent.retain(|name, _| bug == "assigned" || !["serial", "stars", "id"].contains(&name.as_str()));
        let has_title = |(_, row): &(&u64, &Row)| {
            row.folder == folder && sent.get("title").is_some_and(|it| row.fields.get("title") == Some(it))
        };
        let taken = self.rows.iter().filter(has_title).map(|(id, _)| *id).find(|id| is_list || Some(*id) != own);
        match (own, method) {
            (_, "POST")
                if bug == "get-or-create"
                    && let Some((id, row)) = self.rows.iter().find(|(_, row)| row.folder == folder) =>
            {
                Ok((201, shown(*id, &row.fields), 0))
            }
            (_, "POST") if taken.is_some() && bug != "made-anyway" => Err(409),
            (_, "POST") => {
                sent.entry("stars").or_insert(0.into());
                let id = self.add(folder, user, sent.clone());
                if taken.is_some() { Err(409) } else { Ok((201, shown(id, &sent), 0)) }
            }
            (Some(id), "GET") => Ok((200, shown(id, &self.rows[&id].fields), self.rows[&id].version)),
            (Some(id), "DELETE") => {
                self.writes.push((method.to_owned(), id));
                self.ghosts.extend((bug == "ghost").then(|| (id, self.rows[&id].clone())));
                self.rows
                    .retain(|own, row| bug == "kept" || *own != id && (row.folder != Some(id) || bug == "orphaned"));
                Ok((204, json!({}), 0))
            }
            (Some(id), "PUT" | "PATCH") => {
                let is_stale = |etag: &str| etag != "*" && etag != format!("\"{}\"", self.rows[&id].version);
                if header("if-match").is_some_and(is_stale) && bug != "unguarded" {
                    return Err(412);
                }
                self.writes.push((method.to_owned(), id));
                self.update(id, sent, taken.is_some())
            }
            _ => Err(405),
        }
    }

    fn update(&mut self, id: u64, mut sent: Fields, is_taken: bool) -> Result<(u16, Json, u64), u16> {
        let (bug, mut row) = (self.bug, self.rows[&id].clone());
        match bug {
            "idle" => sent = row.fields.clone(),
            "half-written" if is_taken => _ = sent.shift_remove("title"),
            _ if is_taken => return Err(409),
            "cleared" => _ = sent.entry("text").or_insert("".into()),
            "appended" => sent["tags"]
                .as_array_mut()
                .unwrap()
                .extend(row.fields.get("tags").and_then(Json::as_array).cloned().unwrap_or_default()),
            "no-where" => {
                self.rows.values_mut().filter(|it| it.folder.is_some()).for_each(|it| it.fields.extend(sent.clone()))
            }
            _ => {}
        }
        row.fields.extend(sent);
        row.version += 1;
        if bug != "unsaved" {
            self.rows.insert(id, row.clone());
        }
        if is_taken { Err(409) } else { Ok((200, shown(id, &row.fields), row.version)) }
    }

    fn list(&self, request: &Outgoing, folder: Option<u64>, user: &str) -> Json {
        let (bug, query) = (self.bug, BTreeMap::from_iter(request.url.query_pairs()));
        let number = |name: &str| query.get(name).and_then(|text| text.parse::<usize>().ok());
        let has_color =
            |row: &Row| query.get("color").is_none_or(|color| row.fields.get("color").is_some_and(|it| *it == **color));
        let rows = self.rows.iter().chain(&self.ghosts).filter(|(_, row)| row.folder == folder && row.owner == user);
        let kept = rows.filter(|(_, row)| bug == "unfiltered" || has_color(row));
        let mut items =
            Vec::from_iter(kept.map(|(id, row)| shown(*id, if bug == "cached" { &row.first } else { &row.fields })));
        items.retain(|item| bug != "short" || item["title"] != "fourth 4");
        let total = match bug {
            "miscounted" => self.rows.len(),
            "windowed" if number("offset") >= Some(items.len()) => 0,
            _ => items.len(),
        };
        let limit = number("limit").filter(|_| bug != "unlimited").unwrap_or(100);
        let offset = number("offset").map_or(0, |offset| offset.saturating_add(usize::from(bug == "skipped")));
        json!({"items": Vec::from_iter(items.into_iter().skip(offset).take(limit)), "total": total})
    }
}
