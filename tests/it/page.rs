//! `report.html` in a real browser.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::project::PATIENCE;
use crate::support::{Project, Response, lamp};

/// What tests/browser/visit.cjs saw of the reports in these folders, which must make no request and log nothing.
fn visit_all(project: &Project, search: &str, folders: &[&str]) -> Vec<Value> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let path = Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap()));
    let chromium = path.iter().map(|folder| folder.join("chromium")).find(|path| path.is_file());
    let mut node = Command::new("node");
    node.arg(root.join("tests/browser/visit.cjs")).arg(chromium.expect("chromium, which scripts/test installs"));
    node.arg(search).args(folders.iter().map(|folder| project.path(folder).join("report.html")));
    node.env("NODE_PATH", root.join("target/tools/browser/node_modules"));
    let ran = assert_cmd::Command::from_std(node).timeout(PATIENCE).assert().success();
    let all: Vec<Value> = serde_json::from_slice(&ran.get_output().stdout).unwrap();
    all.iter().for_each(|seen| assert_eq!(seen["complaints"], json!([])));
    all
}

fn visit(project: &Project, search: &str) -> Value {
    visit_all(project, search, &["out"]).remove(0)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[test]
fn the_demo_report_shows_a_finding_its_route_and_a_state() {
    let project = Project::empty();
    let ran = project.campaign("demo --seed 1 --engine embedded --max-findings 2 --time 170s").exits(1);
    let seen = visit(&project, "status[o1] = placed");
    let (shown, graph) = (&seen["finding"], &seen["graph"]);
    assert_eq!(seen["verdict"], format!("{} failing findings", ran.findings().len()));
    assert_eq!(seen["findings"], ran.findings().len());

    let finding = ran.findings().last().unwrap();
    assert_eq!(shown["id"], format!("finding-{}", text(&finding["id"])));
    assert_eq!(shown["steps"], finding["steps"]);
    let is_shown = |key: &&str| text(&shown["text"]).contains(&text(&finding[key]).replace('`', ""));
    assert!(["message", "suggestion"].iter().all(is_shown), "{shown}");
    assert_eq!(
        text(&shown["script"]).trim_end(),
        project.read(&format!("out/{}", text(&finding["script"]))).trim_end()
    );
    let action = text(&finding["action"]);
    assert!([" Shop.tla:", action, " =="].iter().all(|it| text(&shown["spec"]).contains(it)), "{shown}");
    assert!(
        text(&seen["subject"]).contains("at http://127.0.0.1:") && text(&seen["subject"]).ends_with(" UTC"),
        "{seen}"
    );
    let (_, replay) = text(&shown["copied"]).split_once("tlafuzz ").unwrap();
    assert!(replay.contains(text(&finding["reproducer"])), "{replay}");

    let lit = graph["lit"].as_array().unwrap();
    let route = finding["route"].as_array().unwrap();
    assert!(!lit.is_empty() && lit.iter().all(|name| route.iter().any(|it| text(it).starts_with(text(name)))));
    assert!(text(&graph["details"]).contains(text(&route[0])), "{graph}");
    assert!(text(&graph["found"]).contains(r#"status[o1]: "placed""#), "{graph}");
    assert_eq!(graph["steps"], finding["steps"]);
    let labels = graph["labels"].as_array().unwrap();
    assert!(labels.iter().all(|it| text(&shown["text"]).contains(text(it).trim_end_matches('…'))), "{graph}");
    assert!(text(&graph["failure"]).contains(action) && graph["scale"].as_f64().unwrap() >= 0.8, "{graph}");
    assert_eq!(graph["address"], format!("#{}/graph", text(&shown["id"])));
    assert_eq!(graph["focusAfterEscape"], "canvas");
    assert_eq!(graph["scrolledByHeader"], 0);
    let links = json!({"bare": shown["id"], "litOnArrival": true, "unknown": [0, true], "isPickedInSight": true});
    assert_eq!(seen["links"], links);
    assert_eq!(graph["views"], 3);
    assert_ne!(seen["backgrounds"][0], seen["backgrounds"][1]);
}

#[test]
fn quotes_markup_and_escape_codes_show_as_typed() {
    const MARKUP: &str = r#""'></pre></script><img src=x><b id="planted">&amp; {{ 1 + 1 }} ]]> <!-- \n é"#;
    let server = lamp::server(|request, sound| match request.line.as_str() {
        "POST /off" if sound.status == 200 => {
            let mut response = Response::status(500);
            response.body = format!("{MARKUP}\n\t\x1b[31mred\0\u{202e}");
            response
        }
        _ => sound,
    });
    let spec =
        lamp::SPEC.replace("VARIABLE lit", "VARIABLES lit, tag").replace("Init ==", r#"Init == tag = "<img>" /\"#);
    let spec = spec.replace("lit' =", r"UNCHANGED tag /\ lit' =").replace("UNCHANGED lit", "UNCHANGED <<lit, tag>>");
    let project = lamp::project(&server, "").with_spec(&spec, "");
    project.fuzz("--max-findings 1").finds_only("error_response", "Off");
    let seen = visit(&project, "<img>");
    assert_eq!(seen["finding"]["response"], format!("{MARKUP}\n\t\\u{{1b}}[31mred\\u{{0}}\\u{{202e}}"));
    assert!(text(&seen["graph"]["found"]).contains(r#"tag: "<img>""#), "{seen}");
    assert_eq!(seen["planted"], 0);
}

#[test]
fn passing_untested_waived_and_no_model_reports_say_what_they_are() {
    let server = lamp::server(|request, sound| match (request.line.as_str(), sound.status) {
        ("POST /off?moved", 200) => Response::status(303).header("Location", "/elsewhere"),
        _ => sound,
    });
    let project = lamp::project(&server, "");
    let fuzz = |flags: &str| project.run(&format!("fuzz --seed 1 {flags}"));
    fuzz("--iterations 3 --out passing").exits(0);
    fuzz("--max-requests 1 --out untested").exits(3);
    let waiver = "[[waive]]\naction = 'Off'\nreason = 'it has moved'\n";
    project.write("tlafuzz.toml", &(project.read("tlafuzz.toml").replace("/off'", "/off?moved'") + waiver));
    fuzz("--iterations 3 --out waived").exits(0).says("Location: /elsewhere");
    project.run("demo --no-model --bugs stale-list --seed 1 --max-findings 1 --time 170s --out lawful").exits(1);

    let expected: [(&str, &str, &[&str]); 4] = [
        ("passing", "No findings", &["3 of 3 100.0%", &server.url]),
        ("untested", "Not a pass", &["Never called: POST /on"]),
        ("waived", "No failing findings", &["Waived: it has moved", "Location: /elsewhere"]),
        ("lawful", "1 failing finding", &["law: list agrees", "Request as ", "unknown how many states were never"]),
    ];
    for (seen, (name, verdict, texts)) in visit_all(&project, "lit", &expected.map(|it| it.0)).iter().zip(expected) {
        assert_eq!(seen["verdict"], verdict);
        assert_eq!(seen["lawsFitAPhone"], true);
        let words = Vec::from_iter(text(&seen["text"]).split_whitespace()).join(" ");
        texts.iter().for_each(|it| assert!(words.contains(it), "{name} lacks `{it}`: {words}"));
    }
}
