//! Targets that hang, drip, stream without end, or answer with rubbish.

use std::io::{BufRead, BufReader, Result, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Project, Response, Server};

type Answer = fn(&mut TcpStream) -> Result<()>;

const ENDLESS: &[u8] = b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n";

fn whole(stream: &mut TcpStream, body: &str) -> Result<()> {
    write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}

fn drip(stream: &mut TcpStream) -> Result<()> {
    stream.write_all(ENDLESS)?;
    (0..1_000).try_for_each(|_| stream.write_all(b" ").map(|()| std::thread::sleep(Duration::from_millis(10))))
}

fn flood(stream: &mut TcpStream) -> Result<()> {
    stream.write_all(ENDLESS)?;
    (0..100_000).try_for_each(|_| stream.write_all(&[b'['; 1 << 16]))
}

/// A project whose one action reads a server that answers like this.
fn reading(answer: Answer) -> Project {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten().take(500) {
            std::thread::spawn(move || {
                let head = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                match Vec::from_iter(head).first() {
                    Some(line) if line.starts_with("OPTIONS") => whole(&mut stream, ""),
                    Some(_) => answer(&mut stream),
                    None => Ok(()),
                }
            });
        }
    });
    let target =
        format!("[target]\nbase_url = '{url}'\nreset = 'namespace'\ntimeout = '1s'\nmax_response_bytes = 500000");
    Project::empty()
        .with_spec("VARIABLE n\nInit == n = 0\nRead == UNCHANGED n\nNext == Read", "")
        .with_config(&format!("{target}\n[actions.Read]\nrequest = 'GET /n'\nexpect.n = 'body.n'"))
}

#[track_caller]
fn assert_finds(answer: Answer, kind: &str, cause: &str) {
    reading(answer).fuzz("--iterations 1 --max-steps 1").finds_only(kind, "Read").says(cause);
}

#[test]
fn a_target_that_hangs_or_drips_times_out() {
    assert_finds(|stream| std::io::copy(stream, &mut std::io::sink()).map(drop), "timeout", "within 1s");
    assert_finds(drip, "timeout", "no complete response within 1s");
}

#[test]
fn an_endless_body_is_cut_off_at_the_limit() {
    assert_finds(flood, "unexpected_response", "raise `target.max_response_bytes`");
}

#[test]
fn what_is_not_http_or_not_json_is_named() {
    assert_finds(
        |stream| stream.write_all(b"\x1b[2J\xff\x00 220 hello\r\n\r\n"),
        "unexpected_response",
        "no valid response",
    );
    assert_finds(|stream| whole(stream, "<html>"), "observation_mismatch", "the body is not JSON");
    assert_finds(|stream| whole(stream, &"[".repeat(100_000)), "observation_mismatch", "the limit of 127 levels");
}

#[test]
fn the_end_of_a_large_response_is_judged_though_only_its_start_is_kept() {
    let answer = |stream: &mut TcpStream| whole(stream, &format!(r#"{{"pad": "{}", "n": 0}}"#, "x".repeat(400_000)));
    reading(answer).fuzz("--iterations 2 --max-steps 3").is_clean();
}

#[test]
fn a_document_that_never_comes_is_the_targets_fault() {
    let project = reading(drip).edited("tlafuzz.toml", "[target]", "[target]\nopenapi = '/openapi.json'");
    project.run("explore").exits(3).says("cannot fetch the OpenAPI document");
}

const FRAGILE: &str = r#"
import http.server, os, threading
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if len(self.path) > 25 and self.path.startswith("/rows?limit=9"):
            os._exit(1)
        self.send_response(200)
        self.end_headers()
    def log_message(self, *_): pass
server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
threading.Timer(60, os._exit, [0]).start()
server.serve_forever()
"#;

#[test]
fn the_trace_that_brings_a_service_down_for_good_is_kept() {
    let project = Project::empty();
    let limit = json!([{"name": "limit", "in": "query", "schema": {"type": "integer"}}]);
    let paths = json!({"/rows": {"get": {"operationId": "rows", "parameters": limit, "responses": {"200": {}}}}});
    project.write("api.json", &json!({"openapi": "3.1.0", "paths": paths}).to_string());
    let start = || {
        let mut child = Command::new("python3").args(["-c", FRAGILE]).stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let target = format!("base_url = 'http://127.0.0.1:{port}'\nopenapi = 'api.json'\nready_within = '1s'");
        project.write("tlafuzz.toml", &format!("[target]\n{target}"));
        child
    };
    let mut service = start();
    let ran = project.fuzz("--max-requests 1000").exits(3).says("the target stopped responding at rows");
    assert_eq!(ran.says("tlafuzz replay -c tlafuzz.toml out/outage.json").mentions("network failure"), 0);
    assert_eq!(service.wait().unwrap().code(), Some(1));
    let mut service = start();
    project.run("replay out/outage.json").exits(3);
    assert_eq!(service.wait().unwrap().code(), Some(1));
}

#[test]
fn a_service_that_hangs_as_a_whole_has_only_its_first_step_blamed() {
    let mut is_hung = false;
    let server = Server::start(move |request| {
        is_hung |= request.line == "GET /r2";
        Response::json(200, json!({})).after(Duration::from_secs(if is_hung { 60 } else { 0 }))
    });
    let path = |n| (format!("/r{n}"), json!({"get": {"operationId": format!("r{n}"), "responses": {"200": {}}}}));
    let project = Project::empty();
    project.write("api.json", &json!({"openapi": "3.1.0", "paths": Value::from_iter((0..5).map(path))}).to_string());
    let target = format!("base_url = '{}'\nopenapi = 'api.json'\ntimeout = '500ms'", server.url);
    project.write("tlafuzz.toml", &format!("[target]\n{target}"));
    let ran = project.fuzz("--max-requests 8 --workers 1").says("the target stopped responding at r2");
    assert_eq!(Vec::from_iter(ran.findings().iter().map(|it| &it["action"])), ["r2"], "{}", ran.output);
}
