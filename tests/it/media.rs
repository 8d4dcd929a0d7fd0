//! Bodies that are not plain JSON: XML, uploads, and the type that a 415 asks for.

use std::collections::BTreeMap;

use regex::Regex;
use serde_json::{Value, json};

use crate::support::{Project, Ran, Response, Server};

/// Lamps with a title and watts, read and written as `media`.
fn explore(server: &Server, media: &str) -> Ran {
    let lamp = json!({"type": "object", "xml": {"name": "lamp"}, "required": ["title"], "properties": {
        "id": {"type": "string", "readOnly": true, "xml": {"attribute": true}},
        "title": {"type": "string"},
        "watts": {"type": "integer", "minimum": 1, "maximum": 99},
    }});
    let of = |schema: &Value| json!({"description": "", "content": {media: {"schema": schema}}});
    let answers = |status: &str, schema: &Value| json!({status: of(schema), "4XX": {"description": ""}});
    let list = json!({"type": "array", "xml": {"name": "lamps", "wrapped": true}, "items": lamp});
    let document = json!({"openapi": "3.0.3", "paths": {
        "/lamps": {
            "post": {"operationId": "make", "requestBody": of(&lamp), "responses": answers("201", &lamp)},
            "get": {"operationId": "list", "responses": answers("200", &list)},
        },
        "/lamps/{id}": {
            "get": {"operationId": "read", "responses": answers("200", &lamp)},
            "patch": {"operationId": "change", "requestBody": of(&lamp), "responses": answers("200", &lamp)},
        },
    }});
    let project = Project::empty();
    project.write("api.json", &document.to_string());
    project.write("tlafuzz.toml", "detect.validation_error = false\ntarget.reset.request = 'POST /reset'");
    project.campaign(&format!("explore -o api.json -u {} --seed 1 --max-requests 500", server.url))
}

/// It keeps each field as it was written, escapes and all.
fn xml_lamps(loses_watts: bool) -> Server {
    let (mut lamps, field) =
        (BTreeMap::<String, BTreeMap<String, String>>::new(), Regex::new(r"<(title|watts)>([^<]*)<").unwrap());
    Server::start(move |request| {
        let sent =
            BTreeMap::from_iter(field.captures_iter(&request.body).map(|it| (it[1].to_owned(), it[2].to_owned())));
        let show = |id: &str, fields: &BTreeMap<String, String>| {
            format!(
                "<lamp id='{id}'>{}</lamp>",
                String::from_iter(fields.iter().map(|(name, it)| format!("<{name}>{it}</{name}>")))
            )
        };
        let xml =
            |status, body| Response { body, ..Response::status(status) }.header("content-type", "application/xml");
        let (method, path) = request.line.split_once(' ').unwrap();
        let is_sound = sent.values().all(|it| !it.contains(char::is_control)) && request.body.contains("<lamp");
        match (method, path.strip_prefix("/lamps/").filter(|id| lamps.contains_key(*id)), path) {
            ("POST", _, "/reset") => {
                lamps.clear();
                Response::status(204)
            }
            ("POST", _, "/lamps") | ("PATCH", Some(_), _) if !is_sound => Response::status(400),
            ("POST", _, "/lamps") => {
                let id = format!("x{:016x}", rand::random::<u64>());
                xml(201, show(&id, lamps.entry(id.clone()).or_insert(sent)))
            }
            ("GET", _, "/lamps") => {
                xml(200, format!("<lamps>{}</lamps>", String::from_iter(lamps.iter().map(|it| show(it.0, it.1)))))
            }
            ("GET", Some(id), _) => xml(200, show(id, &lamps[id])),
            ("PATCH", Some(id), _) => {
                let mut changed = lamps[id].clone();
                changed.extend(sent.clone());
                lamps.get_mut(id).unwrap().extend(sent.into_iter().filter(|(name, _)| !loses_watts || name != "watts"));
                xml(200, show(id, &changed))
            }
            _ => Response::status(404),
        }
    })
}

#[test]
fn the_laws_hold_a_service_that_speaks_only_xml() {
    let ran = explore(&xml_lamps(false), "application/xml").is_clean();
    assert!(ran.count("/actions/change/ok") > 5);
    explore(&xml_lamps(true), "application/xml").finds_only("law_violation", "change").says("watts");
}

#[test]
fn a_patch_is_sent_in_the_type_that_a_415_asks_for() {
    for (asked, start) in [("application/merge-patch+json", "{"), ("application/json-patch+json", "[{\"op\":\"add\"")] {
        let server = Server::start(move |request| match request.line.split(' ').next().unwrap() {
            "PATCH" if request.header("content-type") != asked => Response::status(415).header("accept-patch", asked),
            "PATCH" => Response::status(202),
            "POST" => Response::json(201, json!({"id": "a1"})),
            _ => Response::status(404),
        });
        let ran = explore(&server, "application/json");
        assert_eq!(ran.mentions(&format!("It is now sent as {asked}")), 1, "{}", ran.output);
        let patches = server.received("PATCH /lamps/");
        assert!(patches[1].header("content-type") == asked && patches[1].body.starts_with(start), "{:?}", patches[1]);
        assert_eq!(patches.iter().filter(|it| it.header("content-type") == "application/json").count(), 1);
    }
}
