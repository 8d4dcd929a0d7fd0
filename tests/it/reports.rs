//! The report files, as the programs that read them see them.

use serde_json::{Value, json};

use crate::dials::{Dials, number, summary};
use crate::support::notes::{self, RESET};
use crate::support::readers::{graphviz_texts, junit, mermaid_labels, sarif};
use crate::support::{Background, Project, Response, Server, lamp};

const FILES: [&str; 5] = ["graph.json", "graph.dot", "graph.mmd", "junit.xml", "findings.sarif"];
const HOSTILE: &str = "\"]|<b>&lt;\\N `*_[a](b){0}#9; direction TB\u{1b}[1m\n";
const AS_SHOWN: &str = r#""]|<b>&lt;\N `*_[a](b){0}#9; direction TB\u{1b}[1m\n"#;

fn graph(project: &Project, folder: &str) -> Value {
    let mut graph: Value = serde_json::from_str(&project.read(&format!("{folder}/graph.json"))).unwrap();
    assert!(humantime::parse_rfc3339(graph["generated_at"].take().as_str().unwrap()).is_ok());
    graph
}

/// A fuzzed lamp that fails to go off.
fn broken_lamp(body: &'static str) -> (Project, Server) {
    let server = lamp::server(move |request, mut response| {
        if request.line == "POST /off" && response.status == 200 {
            (response.status, response.body) = (500, body.to_owned());
        }
        response
    });
    let project = lamp::project(&server, "");
    project.fuzz("--max-requests 60").finds_only("error_response", "Off");
    (project, server)
}

/// Another tool's graph.json, whose first state is the root.
fn foreign(states: &[&str], transitions: &[(&str, &str, u16, &str)]) -> Project {
    let nodes = states.iter().map(|name| json!({"signature": name, "is_terminal": *name == "gone", "metadata": {}}));
    let transitions = transitions.iter().map(|(from, action, status, to)| {
        json!({"from_state": from, "to_state": to, "action": action, "method": "PUT", "url": "/", "status_code": status,
            "duration_ms": if *action == "crawl" { 6000.5 } else { 1.0 }, "is_error": *status >= 400, "timestamp": null})
    });
    let (nodes, transitions, project) = (Value::from_iter(nodes), Value::from_iter(transitions), Project::empty());
    let graph = json!({"version": "1.0", "root_state": states[0], "nodes": nodes, "transitions": transitions});
    project.write("graph.json", &format!("{graph:#}"));
    project
}

#[test]
fn a_campaign_leaves_files_that_their_readers_accept() {
    let (project, _server) = broken_lamp("");
    let (graph, finding) = (graph(&project, "out"), &summary(&project, "out")["findings"][0]);
    let [dark, lit] = [0, 1].map(|index| &graph["nodes"][index]);
    assert_eq!([&graph["version"], &graph["root_state"]], [&json!("1.0"), &dark["signature"]]);
    assert_eq!(json!([lit["depth"], lit["discovery_path"], lit["is_error_state"]]), json!([1, ["On"], true]));
    let failed = graph["transitions"].as_array().unwrap().iter().find(|it| it["is_error"] == true).unwrap();
    assert_eq!(
        ["from_state", "action", "method", "url", "status_code"].map(|field| failed[field].clone()),
        [lit["signature"].clone(), json!("Off"), json!("POST"), json!("/off"), json!(500)]
    );

    let drawn = graphviz_texts(&project.path("out/graph.dot"));
    assert!(
        ["depth: 1", "POST On", "POST Off", "500"].iter().all(|text| drawn.iter().any(|it| it == text)),
        "{drawn:?}"
    );
    let [states, steps] = mermaid_labels(&project.path("out/graph.mmd"));
    assert!(states.len() == 2 && steps.contains(&"POST On".to_owned()), "{states:?} {steps:?}");
    assert_eq!(junit(&project.path("out/junit.xml"), "concat(count(//testcase), //failure/@type)"), "3error_response");
    assert!(junit(&project.path("out/junit.xml"), "string(//failure)").contains("tlafuzz replay"));
    let run = sarif(&project.path("out/findings.sarif"));
    let (result, rule) = (&run["results"][0], &run["tool"]["driver"]["rules"][0]);
    assert!(["shortDescription", "fullDescription", "help"].iter().all(|key| rule[key]["text"].is_string()), "{rule}");
    assert_eq!(
        result["partialFingerprints"]["primaryLocationLineHash"],
        format!("{}:1", finding["id"].as_str().unwrap())
    );
    assert_eq!([&result["ruleId"], &result["partialFingerprints"]["tlafuzz/v1"]], [&finding["kind"], &finding["id"]]);
    assert_eq!(
        result["locations"][0]["physicalLocation"],
        json!({"artifactLocation": {"uri": "Toy.tla"}, "region": {"startLine": 6}})
    );
}

#[test]
fn the_files_are_made_again_from_the_folder_and_from_the_graph() {
    let dials = Dials::start(false);
    let project = &dials.project;
    project.fuzz("--max-requests 200").exits(0);
    project.run("report out --out again").exits(0);
    project.run("report out/graph.json --out loaded").exits(0);
    for folder in ["again", "loaded"] {
        assert_eq!(graph(project, folder), graph(project, "out"));
        for name in &FILES[1..] {
            assert_eq!(project.read(&format!("{folder}/{name}")), project.read(&format!("out/{name}")), "{name}");
        }
    }
    project.run("report out/graph.json").exits(2).says("lies in a campaign's folder");
}

#[test]
fn a_running_campaign_can_be_reported_on() {
    let dials = Dials::start(false);
    let project = &dials.project;
    let mut campaign = Background::start(project, "fuzz --seed 1 --time 2m --out out");
    campaign.until("a checkpoint", |_| (number(&summary(project, "out"), "/model/states") > 1).then_some(()));
    project.run("report out --markdown --out out").exits(0).says("has not finished");
    let graph = graph(project, "out");
    assert!(number(&graph, "/metadata/node_count") > 1 && graph["metadata"]["summary"]["stopped_by"] == "running");
    assert!(campaign.child.try_wait().unwrap().is_none());
}

#[test]
fn text_from_the_api_stays_text() {
    let (project, _server) = broken_lamp("]]></failure>\0\u{1b}[2J\u{ffff} ``` [a](b)\n# title");
    let story = junit(&project.path("out/junit.xml"), "string(//failure)");
    assert!(story.contains(r"]]></failure>\u{0}\u{1b}[2J"), "{story}");
    let message = sarif(&project.path("out/findings.sarif"))["results"][0]["message"]["text"].clone();
    assert!(message.as_str().unwrap().contains(r"\[a\](b)"), "{message}");
    let page = project.run("report out --markdown").exits(0).says("## tlafuzz: 1 failing finding").output;
    let line = page.lines().find(|line| line.contains("</failure>")).unwrap();
    assert!(line.starts_with("  - ```` ") && line.ends_with("# title ````"), "{page}");
}

#[test]
fn names_stay_text() {
    let name = "a\"<i>\\";
    let project = foreign(&["", name], &[("", HOSTILE, 200, name), (name, HOSTILE, 500, name)]);
    let ran = project.run("report graph.json --out out").exits(0);
    let (caption, drawn) = (format!("PUT {AS_SHOWN}"), graphviz_texts(&project.path("out/graph.dot")));
    assert!(drawn.contains(&caption) && drawn.contains(&name.to_owned()), "{drawn:?}");
    assert_eq!(
        mermaid_labels(&project.path("out/graph.mmd")),
        [vec!["State:".to_owned(), format!("State: {name}")], vec![caption; 2]]
    );
    assert!(junit(&project.path("out/junit.xml"), "string(//testcase/@name)").starts_with(AS_SHOWN));
    let result = &sarif(&project.path("out/findings.sarif"))["results"][0];
    assert!(result["message"]["text"].as_str().unwrap().contains(r"\[a\](b){{0}}"));
    assert_eq!(graph(&project, "out")["transitions"][0]["action"], HOSTILE);
    assert!(!ran.output.contains('\u{1b}'));
    project.run("report graph.json --route a").says(AS_SHOWN);
    project.run("report graph.json --markdown").says(&format!("`` {AS_SHOWN} ``"));
}

#[test]
fn a_big_graph_is_cut_in_the_pictures_and_keeps_the_route_to_a_finding() {
    let names = Vec::from_iter((0..400).map(|index| format!("state {index}")));
    let mut transitions = Vec::from_iter((1..400).map(|index| (&*names[(index - 1) / 2], "go", 200, &*names[index])));
    transitions.push(("state 399", "fall", 503, "state 399"));
    let project = foreign(&Vec::from_iter(names.iter().map(String::as_str)), &transitions);
    project.run("report graph.json --out out").exits(0);
    for texts in
        [graphviz_texts(&project.path("out/graph.dot")), mermaid_labels(&project.path("out/graph.mmd")).concat()]
    {
        let has = |part: &str| texts.iter().any(|text| text.contains(part));
        assert!(has("of 400 states") && has("state 399") && has("PUT fall") && !has("state 398"), "{texts:?}");
    }
    let graph = graph(&project, "out");
    assert_eq!(["nodes", "transitions"].map(|list| graph[list].as_array().unwrap().len()), [400, 400]);
}

#[test]
fn the_detectors_run_on_another_tools_graph_which_is_left_as_it_is() {
    let steps =
        [("a", "crawl", 200, "b"), ("b", "back", 200, "a"), ("b", "drop", 204, "gone"), ("a", "drop", 500, "a")];
    let project = foreign(&["a", "b", "gone", "lost"], &[&steps[..], &[("a", "back", 409, "a")]].concat());
    let before = project.read("graph.json");
    project.run("report graph.json --fail-on critical").exits(1);
    let run = sarif(&project.path("findings.sarif"));
    assert_eq!(
        Value::from_iter(run["results"].as_array().unwrap().iter().map(|result| result["ruleId"].clone())),
        json!(["error_response", "unreachable_state", "dead_end", "slow_transition", "cycle_detected"])
    );
    assert_eq!(project.read("graph.json"), before);
}

#[test]
fn a_bad_graph_is_named_with_its_fault() {
    let project = foreign(&["a"], &[("a", "go", 200, "b")]);
    project.run("report graph.json").exits(2).says("transition 1 names `b`, which is not among the nodes");
    project.write("graph.json", r#"{"version": "2.0", "states": []}"#);
    project.run("report graph.json").exits(2).says("has format version 2");
    project.write("graph.json", "{\"nodes\": [\n{\"signature\": 1}");
    project.run("report graph.json").exits(2).says("graph.json:2: this is not a state graph");
    project.run("report nowhere").exits(2).says("holds no campaign");
}

#[test]
fn a_route_gives_the_shortest_path_and_others() {
    let steps =
        [("a", "walk", 200, "b1"), ("b1", "climb", 200, "b2"), ("a", "fly", 200, "b2"), ("b2", "rest", 200, "c")];
    let project = foreign(&["a", "b1", "b2", "c"], &steps);
    let ran = project.run("report graph.json --route c").exits(0);
    ran.says("from a: 2 steps 1. fly to b2 2. rest to c Other paths walk, climb, rest Entered by 1 transition");
    project.run("report graph.json --route c --from b1").says("from b1: 2 steps 1. climb");
    project.run("report graph.json --route a --from c").says("No known steps lead there");
    project.run("report graph.json --route b").exits(2).says("2 signatures start with `b`");
    project.run("report graph.json --route z").exits(2).says("no state's signature starts with `z`");
    assert!(!project.path("graph.dot").exists());
}

#[test]
fn waivers_and_a_baseline_apply_in_report_and_merge() {
    let (project, _server) = broken_lamp("");
    let waivers = "[[waive]]\naction = 'Off'\nreason = 'it <sticks>'\n[[waive]]\nkind = 'crash'\nreason = 'long gone'";
    project.write("lenient.toml", &format!("{}\n{waivers}", project.read("tlafuzz.toml")));
    project.run("report out").exits(0).says("1 failing finding");
    project.run("report out --fail-on high").exits(1);
    project.run("report out --baseline out/summary.json").exits(0);
    assert_eq!(sarif(&project.path("out/findings.sarif"))["results"][0]["baselineState"], "unchanged");
    project.run("report out -c lenient.toml").exits(0).says("no finding needed the waiver \"long gone\"");
    assert!(junit(&project.path("out/junit.xml"), "string(//skipped)").ends_with("waived: it <sticks>"));

    project.run("merge out --out plain").exits(1);
    assert!(FILES.iter().all(|name| project.path("plain").join(name).exists()));
    assert_eq!(number(&summary(&project, "plain"), "/coverage/states/reached"), 2);
    project.run("merge out --out known --baseline out/summary.json").exits(0);
    project.run("merge out --out waived -c lenient.toml").exits(0);
    project.run("report waived --fail-on low").exits(0);
    let result = &sarif(&project.path("waived/findings.sarif"))["results"][0];
    assert_eq!(result["suppressions"][0]["justification"], "it <sticks>");
}

#[test]
fn a_run_that_tested_nothing_is_no_pass_in_any_report() {
    let server =
        lamp::server(|request, sound| if request.line == "POST /reset" { sound } else { Response::status(409) });
    let project = lamp::project(&server, "[[waive]]\nkind = 'refused_but_allowed'\nreason = 'closed'");
    project.fuzz("--max-requests 20").exits(3);
    assert_eq!(junit(&project.path("out/junit.xml"), "string(//error/@message)"), "no action ever succeeded");
    assert_eq!(sarif(&project.path("out/findings.sarif"))["invocations"][0]["executionSuccessful"], false);
    project.run("report out --markdown --fail-on high").exits(3).says("## tlafuzz: not a pass");
}

#[test]
fn explore_writes_the_report_that_is_asked_for() {
    let server = notes::server(|_, sound| sound);
    let project = notes::project(&server, RESET);
    for (flags, written, original) in [
        ("-O pictures/it.dot", "pictures/it.dot", "out/graph.dot"),
        ("-O it.txt -f json", "it.txt", "out/graph.json"),
        ("-f mermaid", "state_graph.mmd", "out/graph.mmd"),
    ] {
        project.campaign(&format!("explore --seed 1 --max-transitions 10 {flags}")).exits(0);
        assert_eq!(project.read(written), project.read(original));
    }
    project.campaign("explore -O it.txt").exits(2).says("give --format");
}
