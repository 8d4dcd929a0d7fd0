//! From the text of a HAR file to a document.

use serde_json::json;

use super::*;

const APP: &str = "http://localhost:3000";

/// `line` is `METHOD URL STATUS`, where a URL may be a path on the app.
fn entry(line: &str, sent: Json, received: Json) -> Json {
    let [method, url, status] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
    let url = if url.starts_with('/') { format!("{APP}{url}") } else { url.to_owned() };
    let content = |body: &Json| json!({"mimeType": "application/json; charset=utf-8", "text": body.to_string()});
    let mut entry = json!({
        "request": {"method": method, "url": url, "headers": [{"name": "Authorization", "value": "Bearer plaintokenword"}]},
        "response": {"status": status.parse::<i32>().unwrap(), "content": content(&received)},
    });
    if !sent.is_null() {
        entry["request"]["postData"] = content(&sent);
    }
    entry
}

fn bare(line: &str) -> Json {
    entry(line, Json::Null, json!({}))
}

fn text(entries: &[Json]) -> String {
    json!({"log": {"version": "1.2", "entries": entries}}).to_string()
}

fn load(entries: &[Json], target: Option<&str>, har_origin: Option<&str>) -> Result<Loaded> {
    let target = target.map(|it| Url::parse(it).unwrap());
    Loader { target: target.as_ref(), har_origin, ..Loader::default() }
        .parse(&text(entries), &"file:///a.har".parse().unwrap())
}

fn lines(entries: &[Json]) -> Vec<String> {
    load(entries, Some(APP), None).unwrap().document.operations.iter().map(|it| it.line()).collect()
}

fn inferred(entries: &[Json]) -> Json {
    load(entries, None, None).unwrap().inferred.unwrap()
}

#[test]
fn values_in_paths_become_parameters_and_words_do_not() {
    let made = entry("POST /api/2/projects 201", json!({"slug": "demo"}), json!({"slug": "demo"}));
    let listed = entry("GET /api/2/tags 200", Json::Null, json!(["red"]));
    let recorded = [
        made,
        listed,
        bare("GET /api/2/projects/demo 200"),
        bare("GET /api/2/projects/search 200"),
        bare("GET /api/2/projects/demo/issues/17.json 200"),
        bare("GET /api/2/projects/demo/issues/18.json 404"),
        bare("POST /api/2/jobs/0b9e7c5a-3f1d-4c2b-9a8e-5d6f7a8b9c0d:cancel 200"),
        bare("DELETE /api/2/tags/red/ 204"),
        bare("PUT /api/2/buckets/mine 201"),
        bare("GET /api/2/users/me 200"),
        bare("GET /api/2/nowhere 404"),
    ];
    let expected = [
        "POST /api/2/projects",
        "GET /api/2/tags",
        "GET /api/2/projects/{project_slug}",
        "GET /api/2/projects/search",
        "GET /api/2/projects/{project_slug}/issues/{issue_id}.json",
        "POST /api/2/jobs/{job_id}:cancel",
        "DELETE /api/2/tags/{tag_id}/",
        "PUT /api/2/buckets/{bucket_id}",
        "GET /api/2/users/me",
    ];
    assert_eq!(lines(&recorded), expected);
}

#[test]
fn the_parts_of_a_page_are_no_operations() {
    let typed = |line: &str, media: &str| {
        let mut entry = bare(line);
        entry["response"]["content"] = json!({"mimeType": media, "text": "x"});
        entry
    };
    let recorded = [
        typed("GET / 200", "text/html"),
        typed("GET /app.js 200", "text/javascript"),
        typed("GET /logo.svg 200", "image/svg+xml"),
        bare("GET /app.js.map 200"),
        bare("OPTIONS /notes 204"),
        bare("GET /cancelled 0"),
        bare("GET data:text/plain,a 200"),
        bare("GET /notes 200"),
    ];
    assert_eq!(lines(&recorded), ["GET /notes"]);
}

#[test]
fn only_the_targets_origin_counts_unless_another_is_named() {
    let recorded = [bare("GET /v1/notes 200"), bare("POST https://stats.example/hit 200")];
    let first = |target, named| {
        load(&recorded, target, named).map(|it| it.document.operations[0].line()).map_err(|it| it.to_string())
    };
    assert_eq!(first(Some("http://127.0.0.1:3000"), None).unwrap(), "GET /v1/notes");
    assert_eq!(first(Some("http://127.0.0.1:0"), None).unwrap(), "GET /v1/notes");
    assert_eq!(first(Some("http://localhost:3000/v1"), None).unwrap(), "GET /notes");
    assert_eq!(first(Some(APP), Some("https://stats.example")).unwrap(), "POST /hit");
    assert!(first(Some("http://localhost:4000"), None).unwrap_err().contains("1 call to http://localhost:3000"));
    assert!(first(None, None).unwrap_err().contains("which origin"));
}

#[test]
fn no_credential_and_no_recorded_id_is_kept() {
    let id = "0b9e7c5a-3f1d-4c2b-9a8e-5d6f7a8b9c0d";
    let note =
        json!({"kind": "plaintokenword", "about": "from hunter22 on", "parent": id, "hook": "https://corp.example/x"});
    let mut own_header =
        entry("POST /notes?api_key=keyword&mode=quiet 201", note.clone(), json!({"id": 1, "kind": "other"}));
    own_header["request"]["headers"] =
        json!([{"name": "X-Pass", "value": "wordsofanyname"}, {"name": "Cookie", "value": "sid=cookieword"}]);
    let recorded = [
        entry("POST /login 200", json!({"who": "annabel", "password": "hunter22"}), json!({"token": "plaintokenword"})),
        own_header,
        entry("POST /notes 201", json!({"kind": "cookieword", "map": {id: 1}}), note),
    ];
    let document = inferred(&recorded).to_string();
    for secret in
        ["plaintokenword", "hunter22", "annabel", "keyword", "wordsofanyname", "cookieword", id, "corp.example"]
    {
        assert!(!document.contains(secret), "{secret} is in {document}");
    }
    assert!(document.contains("quiet") && document.contains(r#""scheme":"bearer""#), "{document}");
}

#[test]
fn a_body_has_the_fields_that_writes_were_seen_to_set() {
    let shown =
        |title: &str, size: &str| json!({"id": 1, "title": title, "size": size, "owner": "ann", "updated_at": "x"});
    let recorded = [
        entry("POST /notes 201", json!({"title": "One"}), shown("One", "medium")),
        entry("GET /notes/1 200", Json::Null, shown("One", "medium")),
        entry("PUT /notes/1 200", shown("One", "large"), shown("One", "large")),
    ];
    let document = inferred(&recorded);
    let schema = &document["paths"]["/notes/{note_id}"]["put"]["requestBody"]["content"]["application/json"]["schema"];
    let size = json!({"type": "string", "enum": ["large", "medium"]});
    assert_eq!(schema["properties"], json!({"id": {"type": "integer"}, "title": {"type": "string"}, "size": size}));
}

#[test]
fn forms_uploads_and_base64_are_read() {
    let with = |path: &str, body: Json| {
        let mut entry = bare(&format!("POST {path} 201"));
        entry["request"]["postData"] = body;
        entry["response"]["content"] =
            json!({"mimeType": "application/json", "encoding": "base64", "text": "eyJuIjoxfQ=="});
        entry
    };
    let parts = "--b\r\nContent-Disposition: form-data; name=\"note\"\r\n\r\nhi\r\n--b\r\n\
        Content-Disposition: form-data; name=\"file\"; filename=\"a.png\"\r\nContent-Type: image/png\r\n\r\n\r\n--b--\r\n";
    let recorded = [
        with("/a", json!({"mimeType": "application/x-www-form-urlencoded", "params": [{"name": "x", "value": "1"}]})),
        with("/b", json!({"mimeType": "multipart/form-data; boundary=b", "text": parts})),
    ];
    let document = load(&recorded, None, None).unwrap().document;
    let [form, upload] = &document.operations[..] else { panic!() };
    assert_eq!((&form.recorded[0].body, &upload.recorded[0].body["note"]), (&json!({"x": "1"}), &json!("hi")));
    assert_eq!(upload.body.as_ref().unwrap().files, [("file".to_owned(), "image/png".to_owned())]);
    assert_eq!(document.response_fields(form), [["n"]]);
}

#[test]
fn a_broken_file_is_refused_with_its_place_and_without_its_values() {
    for (text, message) in [
        (&text(&[bare("GET /a 200")])[..60], "line 1"),
        (r#"{"log": {"entries": "hunter22"}}"#, "line 1 has the wrong type"),
        (r#"{"log": {"entries": []}}"#, "has no call of an API"),
    ] {
        let error = Loader::default().parse(text, &"file:///a.har".parse().unwrap()).err().unwrap().to_string();
        assert!(error.contains(message) && !error.contains("hunter22"), "{error}");
    }
}
