use std::sync::Arc;

use serde_json::json;

use super::classify::*;
use super::confine::Want;
use super::fields::Position;
use crate::api::resources::Resources;
use crate::openapi::document::Document;
use crate::openapi::operation::Operation;
use crate::trace::{Input, Json};

/// An object with these fields. One with `?` is optional, and one with `[]` is a list; a name in `id` is a number.
fn object(fields: &str) -> Json {
    let name = |field: &str| field.trim_end_matches(['?', '[', ']']).to_owned();
    let schema = |field: &str| {
        let one = json!({"type": if field.contains("id") { "integer" } else { "string" }});
        let one = if name(field) == "iso" { json!({"type": "string", "maxLength": 2}) } else { one };
        (name(field), if field.contains("[]") { json!({"type": "array", "items": one}) } else { one })
    };
    let required = fields.split_whitespace().filter(|field| !field.ends_with('?')).map(name);
    let properties = serde_json::Map::from_iter(fields.split_whitespace().map(schema));
    json!({"type": "object", "properties": properties, "required": Vec::from_iter(required)})
}

/// Each line is a method, a path, and the fields of a body. The last is the one that is asked about.
fn document(line: &str) -> Document {
    let known = ["POST /notes text", "PATCH /notes/{id}", "GET /users/{id}", "DELETE /racks/{id}", "GET /lands/{iso}"];
    let mut paths = json!({});
    for line in known.into_iter().chain([line]) {
        let [method, path, fields] = [0, 1, 2].map(|part| line.splitn(3, ' ').nth(part).unwrap_or_default());
        let names = path.split('{').skip(1).map(|rest| rest.split('}').next().unwrap());
        let params = names.map(|name| json!({"name": name, "in": "path", "schema": object(name)["properties"][name]}));
        let body = json!({"required": true, "content": {"application/json": {"schema": object(fields)}}});
        let operation = json!({"parameters": Vec::from_iter(params), "requestBody": body, "responses": {"200": {}}});
        paths[path][method.to_lowercase()] = operation;
    }
    Document::parse(&json!({"openapi": "3.1.0", "paths": paths}).to_string(), &"file:///api".parse().unwrap(), None)
        .unwrap()
}

fn with_write<T>(line: &str, pinned: &str, read: impl FnOnce(&Writes, &Operation, &Write) -> T) -> T {
    let document = document(line);
    let resources = Arc::new(Resources::new(&document.operations));
    let writes = Writes::new(&document, &resources, |_, name| name == pinned);
    let index = document.operations.iter().position(|it| format!("{line} ").starts_with(&(it.line() + " "))).unwrap();
    read(&writes, &document.operations[index], writes.all[index].as_ref().unwrap())
}

#[test]
fn a_write_is_sent_only_if_it_makes_a_entity_or_is_aimed_at_an_own_one() {
    for (line, pinned, aim) in [
        ("POST /notes text", "", "new"),
        ("POST /notes/create text", "", "new"),
        ("POST /notes text user_id", "", "new"),
        ("POST /notes text rack_id", "", "needs some rack"),
        ("POST /notes text rack_id", "rack_id", "new"),
        ("POST /notes text id", "id", "cannot be given a key"),
        ("POST /lands iso", "", "cannot be given a key"),
        ("PUT /lands/{iso} text", "", "cannot be given a key"),
        ("PUT /users/{id} text", "", "path"),
        ("PUT /users/{id} text", "id", "may change"),
        ("PUT /volume/{level}", "", "needs some volume"),
        ("POST /notes/{id}/pin", "", "path"),
        ("DELETE /notes/{id}/tags", "", "path"),
        ("DELETE /notes/{id}", "id", "may change"),
        ("POST /users/{id}/ban", "", "needs some user"),
        ("DELETE /logs/before/{day}", "", "needs some before"),
        ("DELETE /notes", "", "may change"),
        ("DELETE /tenants/{tenant}/notes", "tenant", "may change"),
        ("DELETE /notes ids[]?", "", "body.ids.*"),
        ("DELETE /notes before_id", "", "may change"),
        ("DELETE /notes/attachments id", "", "may change"),
        ("PUT /notes id text", "", "body.id"),
        ("PUT /notes id text", "id", "may change"),
        ("PUT /notes ids[]", "", "may change"),
        ("POST /notes/bulk_delete", "", "may change"),
        ("POST /notes/bulk_delete ids[] filter", "", "may change"),
        ("POST /notes/delete_others id", "", "may change"),
        ("POST /notes/search text", "", "may change"),
        ("POST /deleteNote id", "", "body.id"),
        ("POST /archive note_ids[]", "", "body.note_ids.*"),
        ("PUT /settings note_id", "", "may change"),
    ] {
        let found = with_write(line, pinned, |_, _, write| match &write.aim {
            Ok(Aim::New) => "new".to_owned(),
            Ok(Aim::Path) => "path".to_owned(),
            Ok(Aim::Field(position, _)) => position.join("."),
            Err(hold) => hold.to_string(),
        });
        assert!(found.starts_with(aim), "{line}, with `{pinned}` pinned: {found}");
    }
}

#[test]
fn whatever_could_name_an_old_entity_is_replaced_or_dropped() {
    const OWN: u64 = 77;
    const NEW: u64 = 99;
    for (line, generated, sent) in [
        ("POST /notes id? user_id", json!({"id": 1, "user_id": 1}), json!({"id": NEW, "user_id": 1})),
        ("POST /notes owner_id rack_id?", json!({"owner_id": 1, "rack_id": 1}), json!({"owner_id": NEW})),
        ("PATCH /notes/{id} id? text", json!({"id": 1, "text": "a"}), json!({"id": OWN, "text": "a"})),
        ("POST /notes/{id}/merge source_id", json!({"source_id": 1, "more": [1]}), json!({"source_id": OWN})),
        ("POST /notes/delete ids[]? text?", json!({"text": "a", "all": true}), json!({"ids": [OWN]})),
        ("POST /notes/delete ids[]?", json!({"ids": [1, 2]}), json!({"ids": [OWN]})),
        ("POST /notes/delete ids[]?", json!({"ids": []}), json!({"ids": [OWN]})),
    ] {
        let mut input = Input { body: generated, media: Some("application/json".to_owned()), ..Input::default() };
        let supply = |want: &Want, _: &Position, _: &Json| match want {
            Want::Own(none, _) if none.is_empty() => None,
            Want::Own(..) | Want::Aimed(_) => Some(json!(OWN)),
            Want::New | Want::NewIfAble => Some(json!(NEW)),
        };
        with_write(line, "", |writes, operation, write| writes.confine(operation, write, &mut input, &[], supply))
            .unwrap();
        assert_eq!(input.body, sent, "{line}");
    }
}
