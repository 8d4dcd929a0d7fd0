//! What earlier releases stored still opens whole. The fixtures were written by the release that they are named for.

use std::path::Path;

use serde_json::Value;

use crate::support::Project;

const FINDINGS: [&str; 2] = ["afacef8abd4f", "bd0161234690"];

const LAW_FINDINGS: [&str; 5] = ["3bfc190f173e", "c07529db8f55", "3aa13742908a", "5edd4b73c5dd", "deb303e63496"];

/// A project with a corpus, a graph and three campaigns on the shop.
fn stored_by_2ba2015(bugs: &str) -> Project {
    stored_by("2ba2015", bugs)
}

/// A project with a campaign that found broken laws in the shop, and a learnt model with its corpus.
fn stored_by_2b17ed8(bugs: &str) -> Project {
    stored_by("2b17ed8", bugs)
}

fn stored_by(release: &str, bugs: &str) -> Project {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/it/fixtures/release-{release}"));
    let project = Project::empty().with_env("SHOP_BUGS", bugs);
    for file in walkdir::WalkDir::new(&fixture).into_iter().map(Result::unwrap).filter(|it| it.path().is_file()) {
        let copy = project.path(file.path().strip_prefix(&fixture).unwrap());
        std::fs::create_dir_all(copy.with_file_name("")).unwrap();
        std::fs::copy(file.path(), copy).unwrap();
    }
    project
}

fn json(project: &Project, name: &str) -> Value {
    serde_json::from_str(&project.read(name)).unwrap()
}

fn size_of(graph: &Value) -> [usize; 2] {
    ["nodes", "transitions"].map(|key| graph[key].as_array().unwrap().len())
}

fn ids(summary: &Value) -> Vec<&str> {
    summary["findings"].as_array().unwrap().iter().map(|finding| finding["id"].as_str().unwrap()).collect()
}

#[test]
fn a_campaign_and_a_graph_are_reported_whole() {
    let project = stored_by_2ba2015("none");
    for (source, code, size, findings) in
        [("modelled", 1, [54, 247], &FINDINGS[..]), ("explored", 0, [6, 54], &[]), ("graph.json", 0, [6, 54], &[])]
    {
        project.run(&format!("report {source} --fail-on critical --out of-{source}")).exits(code);
        let graph = json(&project, &format!("of-{source}/graph.json"));
        assert_eq!((size_of(&graph), &ids(&graph["metadata"]["summary"])[..]), (size, findings));
    }
}

#[test]
fn a_stored_verdict_is_reached_again() {
    let project = stored_by_2ba2015("none");
    let reason = "3 of 4 actions never succeeded and got a 401";
    project.run("report locked-out --fail-on critical").exits(3).says(reason);
    project.run("merge locked-out --out merged").exits(3).says(reason);

    project.run("report modelled").says("no finding needed the waiver");
    let project = project.edited("tlafuzz.toml", "action = \"Refund\"", "action = \"Cancel\"");
    let ran = project.run("report modelled -c tlafuzz.toml").says("1 failing finding");
    assert_eq!(ran.mentions("no finding needed the waiver"), 0, "{}", ran.output);
}

#[test]
fn a_campaign_is_resumed_with_all_that_it_had() {
    let project = stored_by_2ba2015("none");
    let ran = project.run("fuzz --engine embedded --out modelled --resume --max-requests 600").exits(1);
    assert_eq!(ran.says("Resuming after 330 requests").mentions("rebuilt"), 0);
    let summary = json(&project, "modelled/summary.json");
    assert_eq!(ids(&summary), FINDINGS);
    assert!(summary["requests"].as_u64() >= Some(600) && summary["model"]["states"].as_u64() > Some(54));
}

#[test]
fn campaigns_are_merged() {
    let project = stored_by_2ba2015("none");
    let ran = project.campaign("merge modelled explored").exits(1);
    assert_eq!((ran.count("/requests"), ran.count("/model/states")), (330 + 264, 54 + 6));
    assert!(FINDINGS.iter().all(|id| ids(&ran.summary).contains(id)), "{}", ran.output);
}

#[test]
fn traces_replay_as_they_did() {
    let buggy = stored_by_2ba2015("last-unit,foreign-cancel");
    let ran = buggy.campaign("replay --engine embedded modelled/findings").exits(1);
    assert!(FINDINGS.iter().all(|id| ids(&ran.summary).contains(id)), "{}", ran.output);
    let fixed = stored_by_2ba2015("none");
    fixed.run("replay --engine embedded corpus").exits(0).says("9 passed");
    fixed.run("replay --no-model explored/corpus").exits(0).says("0 stale");
}

#[test]
fn broken_laws_are_reported_resumed_and_replayed_under_their_ids() {
    let project = stored_by_2b17ed8("laws");
    let has_all = |summary: &Value| LAW_FINDINGS.iter().all(|id| ids(summary).contains(id));
    project.run("report laws --fail-on critical --out reported").exits(1);
    let graph = json(&project, "reported/graph.json");
    assert_eq!((size_of(&graph), has_all(&graph["metadata"]["summary"])), ([198, 1_218], true));

    let replayed = project.campaign("replay laws/findings").exits(1);
    assert!(has_all(&replayed.summary), "{}", replayed.output);
    stored_by_2b17ed8("none").run("replay laws/findings laws/corpus").exits(0).says("0 failed, 0 excused, 0 stale");

    let resumed = project.run("fuzz --out laws --resume --max-requests 3200").exits(1);
    assert_eq!(resumed.says("Resuming after 3,000 requests").mentions("rebuilt"), 0);
    assert!(has_all(&json(&project, "laws/summary.json")));
}

#[test]
fn a_learnt_model_replays_its_corpus_and_still_tells_a_bug() {
    let model = "-c model/tlafuzz.toml --engine embedded";
    stored_by_2b17ed8("none").run(&format!("replay {model} corpus")).exits(0).says("7 passed");
    stored_by_2b17ed8("late-cancel")
        .fuzz(&format!("{model} --max-findings 1"))
        .exits(1)
        .says("accepted_but_forbidden in Cancel");
}
