//! Books on private shelves. It has the habits of real services, and breaks the law or the rule that it is told to.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::Project;
use super::server::{Request, Response, Server, require};

pub const USERS: &str = "-H 'X-Key: key-of-ann-41f7' --other-user 'X-Key: key-of-bob-9c2e'";
/// The same, as a finding's script reads them.
pub const KEYS: [(&str, &str); 2] = [("USER_X_KEY", "key-of-ann-41f7"), ("OTHER_USER_X_KEY", "key-of-bob-9c2e")];
/// With the flaw `late`, a PATCH takes this long to show.
const DELAY: Duration = Duration::from_millis(40);

pub struct Shelves {
    pub server: Server,
    flaw: Arc<Mutex<&'static str>>,
}

impl Shelves {
    pub fn start(flaw: &'static str) -> Self {
        let (flaw, mut store) = (Arc::new(Mutex::new(flaw)), Store::default());
        let current = flaw.clone();
        let server = Server::start(move |request| {
            store.flaw = *current.lock().unwrap();
            store.answer(request).unwrap_or_else(|status| Response::json(status, json!({"error": status})))
        });
        Self { server, flaw }
    }

    pub fn fix(&self) {
        self.get_flaw("");
    }

    pub fn get_flaw(&self, flaw: &'static str) {
        *self.flaw.lock().unwrap() = flaw;
    }

    /// `config` goes on in `[target]`.
    pub fn project(&self, config: &str) -> Project {
        let project = Project::empty();
        project.write("api.yaml", include_str!("shelves.yaml"));
        let head = format!(
            "detect.max_write_delay_ms = 300\n[target]\nbase_url = '{}'\nopenapi = 'api.yaml'",
            self.server.url
        );
        project.write("tlafuzz.toml", &format!("{head}\n{config}"));
        project
    }
}

#[derive(Default)]
struct Store {
    flaw: &'static str,
    last_id: u64,
    /// Over all resets.
    calls: u64,
    shelves: BTreeMap<u64, Value>,
    books: BTreeMap<u64, Value>,
    /// What each book was made with.
    firsts: BTreeMap<u64, Value>,
    pending: Vec<(Instant, u64, Value)>,
}

type Answer = Result<Response, u16>;

fn wrapped(status: u16, thing: &Value) -> Answer {
    Ok(Response::json(status, json!({"data": thing})).header("etag", &format!("\"{}\"", thing["version"])))
}

/// The body's fields as they are stored: in upper case, and sorted.
fn fields(body: &Value) -> Result<Value, u16> {
    let mut fields = json!({});
    for name in ["title", "remark"].into_iter().filter(|name| !body[name].is_null()) {
        fields[name] = body[name].as_str().ok_or(422_u16)?.trim().to_uppercase().into();
    }
    if let Some(genre) = body.get("genre") {
        require(["crime", "poetry", "travel"].iter().any(|it| genre == it), 422)?;
        fields["genre"] = genre.clone();
    }
    if let Some(tags) = body.get("tags") {
        let mut tags = tags
            .as_array()
            .ok_or(422_u16)?
            .iter()
            .map(|it| it.as_str().ok_or(422_u16))
            .collect::<Result<Vec<_>, _>>()?;
        tags.sort_unstable();
        fields["tags"] = tags.into();
    }
    require(body.is_object(), 422).map(|()| fields)
}

fn merged(mut thing: Value, fields: &Value) -> Value {
    thing.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    thing
}

fn with_defaults(fields: &Value) -> Result<Value, u16> {
    require(fields.get("title").is_some(), 422)?;
    Ok(merged(json!({"remark": "", "genre": "crime", "tags": []}), fields))
}

impl Store {
    fn answer(&mut self, request: &Request) -> Answer {
        for (_, id, fields) in self.pending.extract_if(.., |(due, ..)| *due <= Instant::now()) {
            self.books.entry(id).and_modify(|book| *book = merged(book.clone(), &fields));
        }
        let (method, target) = request.line.split_once(' ').unwrap();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        if path == "/reset" {
            *self = Self { calls: self.calls, ..Self::default() };
            return Ok(Response::status(204));
        }
        let user = ["ann", "bob"]
            .into_iter()
            .find(|it| request.header("x-key").starts_with(&format!("key-of-{it}")))
            .ok_or(401_u16)?;
        self.calls += 1;
        require(self.flaw != "moody" || !path.ends_with("/lend") || !self.calls.is_multiple_of(3), 409)?;
        let parts = Vec::from_iter(path.split('/').skip(2));
        let Some(shelf) = parts.first() else { return self.all_shelves(method, user, request) };
        let shelf: u64 = shelf.parse().map_err(|_| 404_u16)?;
        let is_let_in = match self.shelves.get(&shelf) {
            Some(found) => found["owner"] == user || self.flaw == "access" && parts.last() == Some(&"lend"),
            None => self.flaw == "orphans" && method == "GET" && parts.len() == 3,
        };
        require(is_let_in, 404)?;
        match (method, &parts[1..]) {
            ("GET", []) => wrapped(200, &self.shelves[&shelf]),
            ("DELETE", []) => Ok(Response::status(self.shelves.remove(&shelf).map_or(404, |_| 204))),
            ("GET", ["books"]) => self.list(shelf, query),
            ("POST", ["books"]) => {
                let own = json!({"id": self.next_id(), "shelf": shelf, "status": "shelved", "donor": user, "views": 0, "version": 1});
                let book = merged(own, &with_defaults(&fields(&request.json())?)?);
                self.books.insert(self.last_id, book.clone());
                self.firsts.insert(self.last_id, book.clone());
                wrapped(201, &book)
            }
            (_, ["books", id, ..]) => {
                let id = id.parse().map_err(|_| 404_u16)?;
                let home = self.books.get(&id).ok_or(404_u16)?["shelf"].as_u64().unwrap();
                let is_own = self.shelves.get(&home).is_some_and(|it| it["owner"] == user);
                require(home == shelf || self.flaw == "wrong_parent" && method == "GET" && is_own, 404)?;
                self.book(method, id, request)
            }
            _ => Err(404),
        }
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    fn all_shelves(&mut self, method: &str, user: &str, request: &Request) -> Answer {
        if method == "GET" {
            let own = self.shelves.values().rev().filter(|it| it["owner"] == user).take(30);
            return Ok(Response::json(200, json!({"data": Vec::from_iter(own)})));
        }
        let shelf =
            json!({"id": self.next_id(), "owner": user, "title": with_defaults(&fields(&request.json())?)?["title"]});
        self.shelves.insert(self.last_id, shelf.clone());
        wrapped(201, &shelf)
    }

    /// It hides the books that are lent.
    fn list(&self, shelf: u64, query: &str) -> Answer {
        let query = BTreeMap::from_iter(query.split('&').filter_map(|pair| pair.split_once('=')));
        let number = |name, usual| query.get(name).map_or(Ok(usual), |it| it.parse::<usize>().map_err(|_| 422_u16));
        let (limit, start) = (number("limit", 20)?, number("cursor", 0)?);
        require((1..=20).contains(&limit), 422)?;
        require(query.get("genre").is_none_or(|it| ["crime", "poetry", "travel"].contains(it)), 422)?;
        let now = |(id, first): (&u64, &Value)| match (self.books.get(id), self.flaw) {
            (None, "deleted") => Some(first.clone()),
            (Some(book), "list_agrees") => Some(merged(book.clone(), &json!({"title": first["title"]}))),
            (book, _) => book.cloned(),
        };
        let is_asked = |book: &Value| {
            query
                .get("genre")
                .is_none_or(|it| book["genre"] == *it || self.flaw == "filter" && book["genre"] == "poetry")
        };
        let mut books = Vec::from_iter(
            self.firsts
                .iter()
                .filter_map(now)
                .filter(|it| it["shelf"] == shelf && it["status"] == "shelved" && is_asked(it)),
        );
        if self.flaw == "list_complete" {
            books.truncate(2);
        }
        let total = if self.flaw == "total" {
            self.firsts.values().filter(|it| it["shelf"] == shelf).count()
        } else {
            books.len()
        };
        let next = Some(start.saturating_add(limit))
            .filter(|it| *it < books.len())
            .map(|it| (it + usize::from(self.flaw == "pages")).to_string());
        let page = Vec::from_iter(books.iter().skip(start).take(limit));
        Ok(Response::json(
            200,
            json!({"data": page, "meta": {"total": total, "has_more": next.is_some(), "next_cursor": next}}),
        ))
    }

    fn book(&mut self, method: &str, id: u64, request: &Request) -> Answer {
        let (mut book, flaw) = (self.books[&id].clone(), self.flaw);
        let change = match method {
            "GET" => json!({"views": book["views"].as_u64().unwrap() + 1}),
            "DELETE" => return Ok(Response::status(self.books.remove(&id).map_or(404, |_| 204))),
            "POST" => {
                require(book["status"] == "shelved" || flaw == "lends twice", 409)?;
                require(flaw != "fails twice" || book["version"] != 2, 500)?;
                self.books.values_mut().filter(|_| flaw == "neighbours").for_each(|it| it["remark"] = "".into());
                json!({"status": "lent"})
            }
            _ => self.edit(method, &book, request)?,
        };
        book["version"] = (book["version"].as_u64().unwrap() + u64::from(method != "GET")).into();
        let shown = merged(book.clone(), &change);
        match (method, flaw) {
            ("PATCH", "read_your_write") => book = merged(shown.clone(), &json!({"remark": book["remark"]})),
            ("PATCH", "late") => self.pending.push((Instant::now() + DELAY, id, change)),
            _ => book = shown.clone(),
        }
        self.books.insert(id, book);
        wrapped(200, &shown)
    }

    fn edit(&mut self, method: &str, book: &Value, request: &Request) -> Result<Value, u16> {
        let (body, wanted) = (request.json(), request.header("if-match"));
        let mut change = fields(&body)?;
        require(["", "*", &format!("\"{}\"", book["version"])].contains(&wanted) || self.flaw == "stale_version", 412)?;
        if self.flaw == "refused_write" && method == "PATCH" {
            self.books.insert(book["id"].as_u64().unwrap(), merged(book.clone(), &change));
        }
        require(book["status"] == "shelved", 409)?;
        if method == "PUT" {
            change = with_defaults(&change)?;
        }
        match (method, self.flaw) {
            ("PUT", "idempotent_put") => {
                change["tags"].as_array_mut().unwrap().extend(book["tags"].as_array().unwrap().clone())
            }
            ("PATCH", "partial_update") => change = merged(json!({"tags": []}), &change),
            ("PATCH", "read_only") if body["donor"].is_string() => change["donor"] = body["donor"].clone(),
            _ => {}
        }
        Ok(change)
    }
}
