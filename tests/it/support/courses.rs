//! Courses with room for so many pupils. A pupil's delete only sets a time, and a course's leaves its pupils.

use serde_json::{Value, json};

use super::Project;
use super::server::{Request, Response, Server, require};

pub fn courses() -> (Server, Project) {
    let mut things = Vec::new();
    let server = Server::start(move |request| match answer(&mut things, request) {
        Ok((status, thing)) => Response::json(status, thing),
        Err(status) => Response::status(status),
    });
    let project = Project::of_two_users(&server, include_str!("courses.yaml"));
    (server, project)
}

fn find(things: &[Value], kind: &str, id: Option<u64>) -> Result<usize, u16> {
    things.iter().position(|it| it["kind"] == kind && it["id"].as_u64() == id).ok_or(404)
}

fn pupils(things: &[Value], course: usize) -> impl Iterator<Item = &Value> {
    things.iter().filter(move |it| it["courseId"] == course && it["deletedAt"].is_null())
}

/// A thing's id is its place.
fn answer(things: &mut Vec<Value>, request: &Request) -> Result<(u16, Value), u16> {
    let (method, path) = request.line.split_once(" /").unwrap();
    let (parts, body, new_id) = (Vec::from_iter(path.split('/')), request.json(), things.len());
    if path == "reset" {
        *things = vec![Value::Null];
        return Ok((200, Value::Null));
    }
    require(request.header("x-key").starts_with("key-of-"), 401)?;
    let made = match path {
        "courses" => {
            require(body["title"].is_string() && body["capacity"].as_u64() > Some(0), 422)?;
            json!({"kind": path, "id": new_id, "title": body["title"], "capacity": body["capacity"], "status": "draft"})
        }
        "pupils" => {
            require(body["level"] == "novice" || body["level"] == "expert", 422)?;
            let course = find(things, "courses", body["courseId"].as_u64())?;
            require(things[course]["capacity"].as_u64() > Some(pupils(things, course).count() as u64), 409)?;
            json!({"kind": path, "id": new_id, "courseId": course, "level": body["level"], "status": "enrolled", "deletedAt": null})
        }
        _ => {
            let id = find(things, parts[0], parts.get(1).and_then(|id| id.parse().ok()))?;
            require(method == "GET" || things[id]["deletedAt"].is_null(), 409)?;
            match (method, parts[0]) {
                ("DELETE", "courses") => things[id] = Value::Null,
                ("DELETE", _) => things[id]["deletedAt"] = "2030-01-02T03:04:05Z".into(),
                ("POST", _) => things[id]["status"] = "graduated".into(),
                ("PATCH", _) => edit(things, id, request)?,
                _ => {}
            }
            return Ok((200, things[id].clone()));
        }
    };
    things.push(made.clone());
    Ok((201, made))
}

fn edit(things: &mut [Value], id: usize, request: &Request) -> Result<(), u16> {
    let (body, status) = (request.json(), &things[id]["status"]);
    require(body.get("title").is_none_or(|title| title.is_string() && status == "draft"), 409)?;
    let may_close = request.header("x-key").contains("dean") && pupils(things, id).any(|it| it["level"] == "expert");
    let may_become =
        |next: &Value| next == "open" && status == "draft" || next == "closed" && status == "open" && may_close;
    require(body.get("status").is_none_or(may_become), 409)?;
    for name in ["title", "status"].into_iter().filter(|name| body.get(name).is_some()) {
        things[id][name] = body[name].clone();
    }
    Ok(())
}
