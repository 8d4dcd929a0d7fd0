//! Builds with a nested state and unique names, and runners with a capacity. No two of its responses are alike.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use serde_json::{Value, json};

use super::server::{Request, Response, Server, require};

pub const DOCUMENT: &str = include_str!("builds.yaml");
/// The id of a build that is there before any trace, until a reset.
pub const OLD_BUILD: u64 = 7;

struct Store {
    change: &'static str,
    last_id: u64,
    builds: BTreeMap<u64, Value>,
    runners: BTreeMap<u64, Value>,
}

/// Its ids go on from `last_id`, and no reset takes them back.
pub fn builds(change: &'static str, last_id: u64) -> Server {
    let old = json!({"id": OLD_BUILD, "name": format!("kept {last_id}"), "state": {"type": "Queued"}});
    let mut store = Store { change, last_id, builds: [(OLD_BUILD, old)].into(), runners: BTreeMap::new() };
    Server::start(move |request| store.answer(request).unwrap_or_else(|it| Response::json(it, json!({"error": it}))))
}

impl Store {
    fn show(&self, status: u16, build: &Value, request: &Request) -> Response {
        let (mut shown, noise) = (build.clone(), RandomState::new().hash_one(0));
        shown["link"] = format!("http://{}/builds/{}", request.header("host"), build["id"]).into();
        (shown["took_us"], shown["cached"]) = ((noise % 1_000_000_000).into(), (noise >> 63 == 0).into());
        if self.change == "added-field" {
            shown["priority"] = 3.into();
        }
        Response::json(status, shown)
    }

    fn answer(&mut self, request: &Request) -> Result<Response, u16> {
        let (body, parts) =
            (request.json(), Vec::from_iter(request.line.split([' ', '/']).filter(|it| !it.is_empty())));
        let id = parts.get(2).and_then(|it| it.parse().ok()).unwrap_or_default();
        match parts[..] {
            ["POST", "reset"] => (self.builds, self.runners) = Default::default(),
            ["GET", "builds"] => {
                let mut all = Vec::from_iter(self.builds.values().cloned());
                if self.change == "newest-first" {
                    all.reverse();
                }
                return Ok(Response::json(200, all.into()));
            }
            ["POST", "builds"] => {
                let name = body["name"].as_str().ok_or(400u16)?;
                require(self.builds.values().all(|it| it["name"] != name), 409)?;
                self.last_id += 1;
                self.builds
                    .insert(self.last_id, json!({"id": self.last_id, "name": name, "state": {"type": "Queued"}}));
                return Ok(self.show(201, &self.builds[&self.last_id], request));
            }
            ["GET", "builds", _] => return Ok(self.show(200, self.builds.get(&id).ok_or(404u16)?, request)),
            ["DELETE", "builds", _] if self.change == "no-delete" => require(self.builds.contains_key(&id), 404)?,
            ["DELETE", "builds", _] => _ = self.builds.remove(&id).ok_or(404u16)?,
            ["POST", "builds", _, "set_state"] => {
                let state = &mut self.builds.get_mut(&id).ok_or(404u16)?["state"]["type"];
                let step = (state.as_str().unwrap(), body["state"]["type"].as_str().ok_or(400u16)?);
                let is_shortcut = self.change == "shortcut" && step == ("Queued", "Done");
                require(is_shortcut || matches!(step, ("Queued", "In Progress") | ("In Progress", "Done")), 409)?;
                *state = body["state"]["type"].clone();
                return Ok(self.show(200, &self.builds[&id], request));
            }
            ["POST", "runners"] => {
                require(body["name"].is_string() && matches!(body["capacity"].as_u64(), Some(1 | 2)), 400)?;
                self.last_id += 1;
                let runner = json!({"id": self.last_id, "name": body["name"], "capacity": body["capacity"], "busy": 0});
                self.runners.insert(self.last_id, runner.clone());
                return Ok(Response::json(201, runner));
            }
            ["POST", "runners", "take"] => {
                let names = body["names"].as_array().ok_or(400u16)?;
                let named = Vec::from_iter(self.runners.values_mut().filter(|it| names.contains(&it["name"])));
                require(named.iter().all(|it| it["busy"] != it["capacity"]), 423)?;
                named.into_iter().for_each(|it| it["busy"] = (it["busy"].as_u64().unwrap() + 1).into());
            }
            ["GET", "runners", _] => return Ok(Response::json(200, self.runners.get(&id).ok_or(404u16)?.clone())),
            _ => return Err(404),
        }
        Ok(Response::status(204))
    }
}
