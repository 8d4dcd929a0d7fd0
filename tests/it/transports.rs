//! HTTP/2 and client certificates, against nginx, and servers that cannot be spoken to.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::time::Duration;

use crate::requests::FEW;
use crate::support::nginx::{Nginx, make_certificate};
use crate::support::{Project, Response, Server};

const GO: &str = "[actions.Go]\nrequest = 'POST /go'\njson.a = 1";

fn blank() -> Project {
    let spec = "VARIABLE x\nInit == x = 0\nGo == x' = 1 - x\nAs(who) == UNCHANGED x\nNext == Go";
    Project::empty().with_spec(spec, "")
}

fn aimed(project: Project, scheme: &str, port: u16, rest: &str) -> Project {
    let trust = if project.path("server.pem").exists() { "ca_file = 'server.pem'" } else { "" };
    project.with_config(&format!(
        "[target]\nbase_url = '{scheme}://127.0.0.1:{port}'\nreset = 'namespace'\n{trust}\n{rest}"
    ))
}

fn seen(server: &Server, header: &str) -> BTreeSet<String> {
    server.received("POST").iter().map(|it| it.header(header).to_owned()).collect()
}

#[test]
fn the_version_is_negotiated_found_out_or_chosen() {
    for (scheme, listen, key, version) in [
        ("https", "ssl http2", "", "HTTP/2.0"),
        ("https", "ssl http2", "http = '1.1'", "HTTP/1.1"),
        ("https", "ssl", "", "HTTP/1.1"),
        ("http", "http2", "http = '2'", "HTTP/2.0"),
    ] {
        let (server, project) = (Server::start(|_| Response::status(200)), blank());
        // It retires each connection after five requests, which must cost no write.
        let nginx = Nginx::start(&project, &server, listen, "keepalive_requests 5;");
        let ran = aimed(project, scheme, nginx.port, &format!("{key}\n{GO}")).fuzz("--max-requests 60").is_clean();
        assert_eq!(seen(&server, "x-protocol"), [version.to_owned()].into(), "{listen} {key}");
        assert_eq!(server.received("POST").len() as u64, ran.count("/actions/Go/ok"));
        assert_eq!(ran.count("/actions/Go/unknown"), 0);
    }
}

#[test]
fn a_server_that_speaks_only_http2_is_found_out() {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let port = listener.local_addr().unwrap().port();
    runtime.spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(async move {
                let mut connection = h2::server::handshake(socket).await.ok()?;
                while let Some(Ok((_, mut respond))) = connection.accept().await {
                    respond.send_response(Default::default(), true).ok()?;
                }
                Some(())
            });
        }
    });
    let project = aimed(blank(), "http", port, "[actions.Go]\nrequest = 'POST /go'");
    assert!(project.fuzz(FEW).is_clean().count("/actions/Go/ok") > 3);
    project.edited("tlafuzz.toml", "reset", "http = '1.1'\nreset").fuzz(FEW).exits(3).says("it speaks only HTTP/2");
}

#[test]
fn requests_overlap_over_http2() {
    const HELD: Duration = Duration::from_millis(40);
    let (server, project) = (Server::start(|_| Response::status(200).after(HELD)), blank());
    let nginx = Nginx::start(&project, &server, "ssl http2", "");
    let project = aimed(project, "https", nginx.port, GO);
    let step = r#"{"action": "Go", "together": {"group": 1}}"#;
    project.write("race.json", &format!(r#"{{"version": 1, "steps": [{step}, {step}]}}"#));
    project.run("replay race.json").exits(0);
    let writes = server.received("POST");
    assert!(writes.windows(2).any(|pair| pair[1].at - pair[0].at < HELD));
    assert_eq!(seen(&server, "x-protocol"), ["HTTP/2.0".to_owned()].into());
}

#[test]
fn each_actor_shows_its_own_certificate() {
    let server = Server::start(|request| {
        Response::status(if request.header("x-subject") == format!("CN={}", &request.line[6..]) { 200 } else { 500 })
    });
    let project = blank();
    ["ann", "bob"].iter().for_each(|name| make_certificate(&project, name));
    project.write("both.pem", &(project.read("ann.pem") + &project.read("bob.pem")));
    project.write("bob-whole.pem", &(project.read("bob.key") + &project.read("bob.pem")));
    let nginx = Nginx::start(&project, &server, "ssl http2", "ssl_verify_client on; ssl_client_certificate both.pem;");
    let rest = "[actors]\nann = { cert_file = 'ann.pem', key_file = 'ann.key' }\nbob.cert_file = 'bob-whole.pem'\n\
                [actions.As]\nrequest = 'POST /{{ who }}'\nactor = '{{ who }}'\nparams.who = ['ann', 'bob']";
    let project = aimed(project, "https", nginx.port, rest);
    project.fuzz("--max-requests 60 --concurrency 2").is_clean();
    assert_eq!(seen(&server, "x-subject"), ["CN=ann".to_owned(), "CN=bob".to_owned()].into());
    project.edited("tlafuzz.toml", "ann.key", "bob.key").fuzz(FEW).exits(2).says("is not that of");
}

#[test]
fn a_failure_of_tls_or_of_the_protocol_ends_the_run_and_blames_nobody() {
    let (server, project) = (Server::start(|_| Response::status(200)), blank());
    make_certificate(&project, "ann");
    let nginx = Nginx::start(&project, &server, "ssl http2", "ssl_verify_client on; ssl_client_certificate ann.pem;");
    let project = aimed(project, "https", nginx.port, GO);
    project.fuzz(FEW).exits(3).says("demands a client certificate");
    let wrong = "cert_file = 'server.pem'\nkey_file = 'server.key'\nreset";
    let project = project.edited("tlafuzz.toml", "reset", wrong);
    project.fuzz(FEW).exits(3).says("refuses the client certificate");
    project.edited("tlafuzz.toml", "https", "http").fuzz(FEW).exits(3).says("https://");

    let plain = server.url.rsplit(':').next().unwrap().parse().unwrap();
    aimed(blank(), "https", plain, GO).fuzz(FEW).exits(3).says("TLS to").says("http://");

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten().take(200) {
            socket.read(&mut [0; 512]).and_then(|_| socket.write_all(b"-ERR unknown command\r\n")).ok();
        }
    });
    aimed(blank(), "http", port, GO).fuzz(FEW).exits(3).says("answers no HTTP request");
}
