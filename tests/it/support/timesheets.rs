//! Tasks with entries of time, which cannot be read. One request removes all of a user's, and names none.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::Project;
use super::server::{Request, Response, Server, require};

#[derive(Default)]
struct Store {
    last_id: u64,
    tasks: BTreeSet<u64>,
    /// Each with its task and its user.
    entries: BTreeMap<u64, (u64, String)>,
}

pub fn timesheets() -> (Server, Project) {
    let mut store = Store::default();
    let server = Server::start(move |request| {
        store.answer(request).map_or_else(Response::status, |thing| Response::json(200, thing))
    });
    let project = Project::of_two_users(&server, include_str!("timesheets.yaml"));
    (server, project)
}

impl Store {
    fn answer(&mut self, request: &Request) -> Result<Value, u16> {
        let (method, path) = request.line.split_once(" /").unwrap();
        if path == "reset" {
            *self = Self::default();
            return Ok(json!({}));
        }
        let user = request.header("x-key").to_owned();
        require(user.starts_with("key-of-"), 401)?;
        self.last_id += 1;
        if path == "tasks" {
            self.tasks.insert(self.last_id);
            return Ok(json!({"id": self.last_id}));
        }
        let parts = Vec::from_iter(path.split('/'));
        let task = parts[1].parse().ok().filter(|id| self.tasks.contains(id)).ok_or(404u16)?;
        let own = (task, user);
        match (method, &parts[2..]) {
            ("GET", []) => return Ok(json!({"id": task})),
            ("POST", ["entries"]) => {
                self.entries.insert(self.last_id, own);
                return Ok(json!({"id": self.last_id}));
            }
            ("DELETE", ["entries"]) => require(self.entries.extract_if(.., |_, it| *it == own).count() > 0, 409)?,
            ("DELETE", ["entries", id]) => {
                let id = id.parse().ok().filter(|id| self.entries.get(id) == Some(&own)).ok_or(404u16)?;
                self.entries.remove(&id);
            }
            _ => return Err(404),
        }
        Ok(json!({}))
    }
}
