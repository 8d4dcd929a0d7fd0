//! Clubs, each of whose members can endorse it once, and rooms that are let to them. No response shows a member.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::Project;
use super::server::{Request, Response, Server, require};

#[derive(Default)]
struct Store {
    last_id: u64,
    things: BTreeMap<String, Value>,
    /// Each a club and a user.
    members: BTreeSet<(String, String)>,
    endorsers: BTreeSet<(String, String)>,
}

pub fn clubs() -> (Server, Project) {
    let mut store = Store::default();
    let server = Server::start(move |request| {
        store.answer(request).map_or_else(Response::status, |thing| Response::json(200, thing))
    });
    let project = Project::of_two_users(&server, include_str!("clubs.yaml"));
    (server, project)
}

impl Store {
    fn answer(&mut self, request: &Request) -> Result<Value, u16> {
        let (method, path) = request.line.split_once(" /").unwrap();
        let (parts, body) = (Vec::from_iter(path.split('/')), request.json());
        let (kind, id, rest) = match parts[..] {
            ["reset"] => {
                *self = Self::default();
                return Ok(Value::Null);
            }
            ["clubs"] => return Ok(self.make("clubs", json!({"name": body["name"].as_str().ok_or(422_u16)?}))),
            ["rooms"] => return Ok(self.make("rooms", json!({"club_id": null}))),
            _ => (parts[0], parts[1].to_owned(), &parts[2..]),
        };
        require(self.has(kind, &id), 404)?;
        let caller = (id.clone(), request.header("x-key").split('-').nth(2).unwrap_or_default().to_owned());
        match (method, rest) {
            ("DELETE", []) => {
                require(self.things.values().all(|it| it["club_id"] != *id), 409)?;
                return self.things.remove(&id).ok_or(404);
            }
            ("PATCH", []) if let Some(club) = body.get("club_id") => {
                require(club.is_null() || club.as_str().is_some_and(|it| self.has("clubs", it)), 422)?;
                self.things.get_mut(&id).unwrap()["club_id"] = club.clone();
            }
            ("PUT", [_, user]) => {
                require(["ann", "dean"].contains(user), 404)?;
                self.members.insert((id.clone(), (*user).to_owned()));
            }
            ("DELETE", [_, user]) => require(self.members.remove(&(id.clone(), (*user).to_owned())), 404)?,
            ("POST", _) => require(self.members.contains(&caller) && self.endorsers.insert(caller), 409)?,
            _ => {}
        }
        Ok(self.things[&id].clone())
    }

    fn has(&self, kind: &str, id: &str) -> bool {
        id.starts_with(kind) && self.things.contains_key(id)
    }

    fn make(&mut self, kind: &str, mut thing: Value) -> Value {
        self.last_id += 1;
        let id = format!("{kind}_{}", self.last_id);
        thing["id"] = id.as_str().into();
        self.things.entry(id).or_insert(thing).clone()
    }
}
