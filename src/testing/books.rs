//! A service of private rooms and public books, for whole campaigns. It obeys every law but for one named bug.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use base::threads::lock;
use itertools::Itertools;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use serde::Deserialize;
use serde_json::json;

use super::{campaign, stand_in};
use crate::drivers::http::{Outgoing, Reply};
use crate::findings::Finding;
use crate::search::Settings;
use crate::trace::{Fields, Json, Severity};

/// A status and a body, or the status of a failure.
type Answer = Result<(u16, Json), u16>;

/// The laws, or else the kinds, of a campaign's findings at `high` and above. It ends at the first.
pub fn findings(bug: &'static str, requests: u64) -> Vec<String> {
    let serious = findings_from(Severity::High, bug, requests, Some(1)).into_iter();
    serious.map(|it| it.law.unwrap_or(it.kind.to_string())).unique().collect()
}

pub fn findings_from(least: Severity, bug: &'static str, requests: u64, limit: Option<usize>) -> Vec<Finding> {
    let library = Arc::new(Mutex::new(Library { bug, ..Library::default() }));
    let setup = stand_in(&document(), true, move |request| {
        let (status, body) = lock(&library).answer(&request).unwrap_or_else(|status| (status, json!({})));
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        std::future::ready(Reply::new(status, headers, body.to_string().into()))
    });
    let mut settings = Settings::default();
    settings.limits.findings = limit;
    let (summary, _) = campaign(&setup, requests, settings);

    summary.findings.into_iter().filter(|it| it.severity >= least).collect()
}

/// The first trace that fails with the bug has findings of this law or kind, and of no other.
#[track_caller]
pub fn is_found(law: &str, bug: &'static str) {
    assert_eq!(findings(bug, 12_000), [law]);
}

fn document() -> Json {
    let (text, flag) = (json!({"type": "string", "maxLength": 80}), json!({"type": "boolean"}));
    let (number, moment) =
        (json!({"type": "integer", "minimum": 0, "maximum": 1000}), json!({"type": "string", "format": "date-time"}));
    let object =
        |fields: &Json, required: &[&str]| json!({"type": "object", "properties": fields, "required": required});
    let room = json!({"name": text, "lit": flag});
    let book = json!({"title": text, "author": {"type": ["string", "null"]}, "pages": number, "locked": flag, "receipt": text,
        "room_id": {"type": ["integer", "null"]}, "due": moment});
    let order = json!({"type": "string", "enum": ["pages", "-pages"]});
    let queries = [
        ("limit", &number),
        ("offset", &number),
        ("sort", &order),
        ("q", &text),
        ("fields", &text),
        ("author", &text),
        ("author__not", &text),
        ("pages__gte", &number),
    ];

    let mut paths = json!({});
    for (line, body) in [
        ("post /rooms", object(&room, &["name"])),
        ("get /rooms/{id}", Json::Null),
        ("delete /rooms/{id}", Json::Null),
        ("get /rooms/{id}/report", Json::Null),
        ("get /rooms/{id}/settings", Json::Null),
        ("patch /rooms/{id}/settings", object(&json!({"theme": text, "footer": text, "quiet": flag}), &[])),
        ("get /books", Json::Null),
        ("post /books", object(&book, &["title"])),
        ("get /books/{id}", Json::Null),
        ("patch /books/{id}", object(&book, &[])),
        ("delete /books/{id}", Json::Null),
        ("post /books/bulk_delete", object(&json!({"ids": {"type": "array", "items": {"type": "integer"}}}), &["ids"])),
    ] {
        let (method, path) = line.split_once(' ').unwrap();
        let id = path.contains("{id}").then(|| json!({"in": "path", "name": "id", "schema": {"type": "integer"}}));
        let queries = queries
            .iter()
            .filter(|_| line == "get /books")
            .map(|(name, it)| json!({"in": "query", "name": name, "schema": it}));
        let shown = json!({"content": {"application/json": {"schema": object(&json!({"due": moment}), &[])}}});
        paths[path][method] = json!({"parameters": Vec::from_iter(id.into_iter().chain(queries)), "responses": {"2XX": shown, "4XX": {}}});
        if !body.is_null() {
            paths[path][method]["requestBody"] =
                json!({"required": true, "content": {"application/json": {"schema": body}}});
        }
    }
    json!({"openapi": "3.1.0", "paths": paths})
}

#[derive(Default)]
struct Library {
    bug: &'static str,
    /// Each with its `owner`. Rooms and books count from 1 separately.
    rooms: BTreeMap<u64, Json>,
    books: BTreeMap<u64, Json>,
    last_ids: [u64; 2],
}

fn need(is_met: bool, status: u16) -> Result<(), u16> {
    if is_met { Ok(()) } else { Err(status) }
}

fn is_valid(name: &str, value: &Json) -> bool {
    match name {
        "name" | "title" | "receipt" | "theme" | "footer" => value.as_str().is_some_and(|it| it.len() <= 80),
        "author" => value.is_string() || value.is_null(),
        "lit" | "locked" | "quiet" => value.is_boolean(),
        "pages" => value.as_u64().is_some_and(|it| it <= 1000),
        "room_id" => value.is_u64() || value.is_null(),
        "due" => {
            value.as_str().is_some_and(|it| jsonschema::draft7::is_valid(&json!({"format": "date-time"}), &it.into()))
        }
        _ => name == "ids" && value.is_array(),
    }
}

fn merge(row: &mut Json, sent: Fields) {
    row.as_object_mut().unwrap().extend(sent);
}

impl Library {
    fn answer(&mut self, request: &Outgoing) -> Answer {
        let (method, parts) = (request.method.as_str(), request.url.path().split('/').skip(1).collect_vec());
        if parts[0] == "reset" {
            *self = Self { bug: self.bug, ..Self::default() };
        }
        if !["rooms", "books"].contains(&parts[0]) {
            return Ok((200, json!({})));
        }
        let header = |name: &str| request.headers.get(name).and_then(|it| it.to_str().ok());
        need(self.bug != "html" || header("accept") != Some("text/html"), 500)?;
        need(self.bug != "any-method" || method != "PUT", 500)?;
        let user = header("authorization").ok_or(401_u16)?;
        let sent: Fields = if ["POST", "PATCH"].contains(&method) {
            serde_json::from_slice(&request.body).map_err(|_| 400_u16)?
        } else {
            Fields::new()
        };
        need(sent.iter().all(|(name, value)| is_valid(name, value)), 400)?;

        match (method, &parts[..]) {
            ("POST", ["rooms"]) => {
                need(sent.contains_key("name"), 400)?;
                self.last_ids[0] += 1;
                let mut room = json!({"id": self.last_ids[0], "owner": user, "lit": false, "settings": {"theme": "", "footer": "", "quiet": false}});
                merge(&mut room, sent);
                self.rooms.insert(self.last_ids[0], room);
                self.room("GET", self.last_ids[0], &[], user, Fields::new()).map(|(_, it)| (201, it))
            }
            (_, ["rooms", id, rest @ ..]) => self.room(method, id.parse().map_err(|_| 404_u16)?, rest, user, sent),
            ("GET", ["books"]) => self.list(request, user),
            ("POST", ["books"]) => {
                need(sent.contains_key("title"), 400)?;
                let id = self.last_ids[1] + 1;
                let new = json!({"id": id, "owner": user, "author": null, "pages": 1, "locked": false, "receipt": "", "room_id": null});
                let (_, shown) = self.store(new, sent, user)?;
                self.last_ids[1] = id;
                Ok((201, shown))
            }
            ("POST", ["books", "bulk_delete"]) => {
                let ids = sent.get("ids").and_then(|it| Vec::<u64>::deserialize(it).ok()).ok_or(400_u16)?;
                ids.iter().try_for_each(|id| self.may_delete(*id, user, self.bug == "bulk-unguarded"))?;
                ids.iter()
                    .take(if self.bug == "bulk-first" { 1 } else { ids.len() })
                    .for_each(|id| _ = self.books.remove(id));
                Ok((200, json!({})))
            }
            (_, ["books", id]) => self.book(method, id.parse().map_err(|_| 404_u16)?, user, sent),
            _ => Err(405),
        }
    }

    fn room(&mut self, method: &str, id: u64, rest: &[&str], user: &str, mut sent: Fields) -> Answer {
        let (bug, room) = (self.bug, self.rooms.get_mut(&id).filter(|it| it["owner"] == user).ok_or(404_u16)?);
        match (method, rest) {
            ("GET", []) => Ok((200, json!({"id": id, "name": room["name"], "lit": room["lit"]}))),
            ("DELETE", []) => {
                self.rooms.remove(&id);
                self.books
                    .values_mut()
                    .filter(|it| it["room_id"] == id && !matches!(bug, "dangling" | "no-foreign-key"))
                    .for_each(|it| it["room_id"] = Json::Null);
                Ok((204, json!({})))
            }
            ("GET", ["report"]) => {
                room["lit"] = (room["lit"] == true && bug != "lights-off").into();
                let is_late = |book: &Json| {
                    book["room_id"] == id && book["due"].as_str().is_some_and(|it| it.starts_with("9999"))
                };
                need(bug != "year-9999" || !self.books.values().any(is_late), 500)
                    .map(|()| (200, json!({"is_tidy": true})))
            }
            ("GET" | "PATCH", ["settings"]) => {
                sent.retain(|_, value| bug != "false-ignored" || *value != false);
                if bug == "footer-wiped" && method == "PATCH" {
                    room["settings"]["footer"] = "".into();
                }
                merge(&mut room["settings"], sent);
                Ok((200, room["settings"].clone()))
            }
            _ => Err(405),
        }
    }

    fn may_delete(&self, id: u64, user: &str, is_forced: bool) -> Result<(), u16> {
        let book = self.books.get(&id).ok_or(404_u16)?;
        need(book["owner"] == user, 403).and(need(book["locked"] == false || is_forced, 409))
    }

    fn book(&mut self, method: &str, id: u64, user: &str, sent: Fields) -> Answer {
        let book = self.books.get(&id).ok_or(404_u16)?.clone();
        match method {
            "GET" => Ok((200, self.shown(&book, book["owner"] == user))),
            "PATCH" => {
                need(book["owner"] == user, 403)?;
                need(self.bug != "null-refused" || sent.get("author") != Some(&Json::Null), 400)?;
                let is_written_back = sent.len() > 4 && sent.iter().all(|(name, value)| book[name] == *value);
                need(self.bug != "no-change" || !is_written_back, 500)?;
                self.store(book, sent, user)
            }
            "DELETE" => {
                self.may_delete(id, user, false)?;
                self.books.remove(&id);
                Ok((204, json!({})))
            }
            _ => Err(405),
        }
    }

    fn store(&mut self, mut book: Json, mut sent: Fields, user: &str) -> Answer {
        let (bug, is_new, id) = (self.bug, book.get("title").is_none(), book["id"].as_u64().unwrap());
        if let Some(room) = sent.get("room_id").and_then(Json::as_u64) {
            let is_usable = self
                .rooms
                .get(&room)
                .map_or(matches!(bug, "gone-room" | "no-foreign-key") && room <= self.last_ids[0], |it| {
                    it["owner"] == user || bug == "any-room"
                });
            need(is_usable, 422)?;
        }
        let rival = self
            .books
            .iter()
            .find(|(own, it)| **own != id && Some(&it["title"]) == sent.get("title"))
            .map(|(own, _)| *own);
        need(rival.is_none() || bug == "rival-replaced" && !is_new, 409)?;
        rival.map(|it| self.books.remove(&it));
        sent.retain(|name, _| !(bug == "room-dropped" && is_new && name == "room_id"));
        merge(&mut book, sent);
        if is_new || bug != "stale-slug" {
            book["slug"] = book["title"].as_str().unwrap().replace(' ', "-").into();
        }
        if is_new || bug != "stale-weight" {
            book["grams"] = (3 * book["pages"].as_u64().unwrap() + 20).into();
        }
        self.books.insert(id, book.clone());
        Ok((200, self.shown(&book, true)))
    }

    fn shown(&self, book: &Json, is_owner: bool) -> Json {
        let mut fields = book.as_object().unwrap().clone();
        fields.retain(|name, _| name != "owner" && (is_owner || name != "receipt"));
        if let Some(Json::String(due)) = fields.get_mut("due").filter(|_| self.bug == "naive-time") {
            due.truncate(19);
        }
        fields.into()
    }

    fn list(&self, request: &Outgoing, user: &str) -> Answer {
        let (bug, query) = (self.bug, BTreeMap::from_iter(request.url.query_pairs()));
        let number = |name: &str| query.get(name).map(|it| it.parse::<u64>().map_err(|_| 400_u16)).transpose();
        let (limit, offset, least) =
            (number("limit")?.unwrap_or(100), number("offset")?.unwrap_or(0), number("pages__gte")?);
        let is_kept = |book: &&Json| {
            query.get("q").is_none_or(|it| book["title"].as_str().unwrap().contains(&**it))
                && query.get("author").is_none_or(|it| book["author"] == **it)
                && query
                    .get("author__not")
                    .is_none_or(|it| book["author"] != **it && !(bug == "null-dropped" && book["author"].is_null()))
                && least.is_none_or(|it| book["pages"].as_u64() >= it.checked_add((bug == "strict-bound").into()))
        };
        let mut books = self.books.values().filter(is_kept).collect_vec();
        if let Some(order) = query.get("sort").filter(|_| bug != "search-unsorted" || !query.contains_key("q")) {
            let sign = if order.starts_with('-') && bug != "one-way" { -1 } else { 1 };
            books.sort_by_key(|it| sign * it["pages"].as_i64().unwrap());
        }
        let item = |book: &&Json| {
            let mut shown = self.shown(book, book["owner"] == user || bug == "open-receipt");
            let is_asked = |name: &str| {
                query
                    .get("fields")
                    .is_none_or(|all| all.split(',').contains(&name) || bug == "extra-field" && name == "slug")
            };
            shown.as_object_mut().unwrap().retain(|name, _| is_asked(name));
            shown
        };
        let items = books.iter().skip(offset as usize).take(limit as usize).map(item).collect_vec();
        Ok((
            200,
            json!({"count": if bug == "count-past-end" && items.is_empty() { 0 } else { books.len() }, "results": items}),
        ))
    }
}
