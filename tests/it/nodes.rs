//! Distributed protocols: the demo's Paxos, the `raft` crate, and nodes that misbehave.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Background, Project, Response, Served, Server, eventually};

fn paxos(bugs: &str) -> Project {
    Project::example("paxos").with_env("PAXOS_BUGS", bugs)
}

/// Two nodes in Python, which pass a count back and forth. `quirk` runs before each answer.
fn counters(quirk: &str) -> Project {
    let project = Project::empty();
    let node = format!(
        "import json, os, random, sys, time
for line in sys.stdin:
    got, answer = json.loads(line), {{}}
    if got['op'] == 'start':
        other, count = [n for n in got['nodes'] if n != got['node']][0], 0
    else:
        count = got.get('msg', count) + 1
        answer['send'] = [{{'to': other, 'msg': count}}]
    answer.update(state=count, timers={{'tick': random.random()}})
    {quirk}
    print(json.dumps(answer), flush=True)
"
    );
    project.write("node.py", &node);
    project.write("tlafuzz.toml", "[nodes]\ncommand = ['python3', 'node.py']\nnames = ['a', 'b']\ntimeout = '2s'\n");
    project
}

#[test]
fn each_bug_of_the_demo_has_a_short_reproducer_that_passes_without_it() {
    for (bug, conjunct) in [
        ("lost-promise", "s.promised >= old.promised"),
        ("reused-ballot", "s.ballot \\notin ballots"),
        ("stale-promise", "promisers"),
        ("double-count", "Cardinality(Nodes)"),
        ("last-value", "top[2].value = value"),
        ("unpromised-vote", "s.voted <= s.promised"),
    ] {
        let project = paxos(bug);
        let ran = project.fuzz("--max-requests 100000 --max-findings 1").exits(1).says(conjunct).says("● start");
        assert!(ran.count("/findings/0/steps") <= 30, "{}", ran.output);
        project.run("replay out/findings").exits(1).says(ran.findings()[0]["id"].as_str().unwrap());
        project.with_env("PAXOS_BUGS", "none").run("replay out/findings").exits(0).says("1 passed");
    }
}

#[test]
fn the_demo_reports_a_finding_with_its_diagram_and_a_waiver_excuses_it() {
    let project = Project::empty();
    let ran = project.campaign("demo --nodes --bugs lost-promise --seed 1 --max-findings 1").exits(1);
    let page = project.read("out/report.html");
    assert!(page.contains("Message sequence diagram of") && page.contains("crash and restart"));
    assert!(project.read("out/junit.xml").contains("crash and restart"));
    assert!(project.read("out/findings.sarif").contains("Paxos.tla"));

    let waiver = format!("\n[[waive]]\nid = {}\nreason = 'known'\n", ran.findings()[0]["id"]);
    project.write("out/paxos/tlafuzz.toml", &(project.read("out/paxos/tlafuzz.toml") + &waiver));
    let project = project.with_env("PAXOS_BUGS", "lost-promise");
    project.run("replay -c out/paxos/tlafuzz.toml out/findings").exits(0).says("waived: known");
}

#[test]
fn correct_nodes_pass_under_every_strategy_and_link_and_their_corpus_replays() {
    for links in ["any", "ordered"] {
        let project = paxos("none").edited("tlafuzz.toml", "\"any\"", &format!("\"{links}\""));
        project.run("doctor").exits(0).says("gave the same answers twice");
        for search in ["random", "bursts", "mutate --guider trace --seed-traces 2", "planned --workers 2"] {
            let ran = project.fuzz(&format!("--max-requests 2000 --strategy {search}")).is_clean();
            assert!(ran.count("/actions/deliver/ok") > 200 && ran.count("/model/states") > 200, "{}", ran.output);
        }
        project.run("replay out/corpus").exits(0).says("0 failed, 0 excused, 0 stale");
    }
}

#[test]
fn an_ordered_link_never_repeats_a_message() {
    let project = paxos("double-count").edited("tlafuzz.toml", "\"any\"", "\"ordered\"");
    project.fuzz("--max-requests 10000").is_clean();
}

#[test]
fn shards_merge_and_a_campaign_resumes() {
    let project = paxos("none");
    let states = |args: &str, folder: &str| {
        project.run(&format!("{args} --out {folder}")).exits(0);
        let summary: Value = serde_json::from_str(&project.read(&format!("{folder}/summary.json"))).unwrap();
        summary["model"]["states"].as_u64().unwrap()
    };
    let first = states("fuzz --seed 1 --max-requests 1000 --shard 0/2", "a");
    let second = states("fuzz --seed 1 --max-requests 1000 --shard 1/2", "b");
    assert!(states("merge a b", "both") > first.max(second));
    assert!(states("fuzz --resume --max-requests 3000", "a") > first);
}

#[test]
fn a_server_with_only_execute_gives_coverage_and_a_verdict() {
    let project = paxos("lost-promise");
    for (flags, code, words) in
        [("--judge", 1, "s.promised >= old.promised"), ("", 0, "only its invariants are checked")]
    {
        // The front drops the header that asks for a verdict.
        let served = Served::start(&project, &format!("--engine embedded {flags}"));
        let front = Server::start(move |request| {
            if request.line != "POST /execute" {
                return Response::status(404);
            }
            let records = request.json();
            let (status, reply) =
                std::thread::scope(|it| it.spawn(|| served.post("/execute", records)).join().unwrap());
            Response::json(status, reply)
        });
        let search = format!("--tlc-url {} --strategy mutate --max-steps 12 --max-requests 3000", front.url);
        assert!(project.fuzz(&search).exits(code).says(words).count("/model/states") > 100);
    }
    let served = Served::start(&project, "--engine embedded");
    project.fuzz(&format!("--tlc-url {} --max-findings 1 --max-requests 9000", served.url)).exits(1).says("forbids");
    assert_eq!(served.execute([json!({"Reset": true})])["judged"], Value::Null);
}

#[test]
fn a_node_that_dies_hangs_or_varies_is_a_finding_with_its_stderr() {
    for (quirk, kind) in [
        ("os._exit(3)", "crash"),
        ("time.sleep(600)", "timeout"),
        ("answer['state'] = random.random()", "inconsistent_state"),
    ] {
        let project =
            counters(&format!("if got.get('msg') == 2: print('at two', file=sys.stderr, flush=True); {quirk}"));
        let ran = project.fuzz("--max-requests 20000 --max-findings 1 --max-steps 8").finds_only(kind, "deliver");
        assert!(ran.says("at two").count("/findings/0/steps") <= 5);
        project.run("replay out/findings").exits(1).says(kind);
    }
    counters("pass").fuzz("--max-requests 3000").is_clean().says("with no model");
}

#[test]
fn a_node_that_does_not_speak_the_protocol_is_an_error_that_quotes_it() {
    for (quirk, words) in [
        ("if count == 3: print('Listening'); sys.stdout.flush(); continue", "It wrote: Listening"),
        ("print('{}\\n{}', flush=True)", "more than one line"),
        ("answer['send'] = [{'to': 'c', 'msg': 1}]", "it sends to \"c\""),
        ("sys.exit('no such database')", "no such database"),
    ] {
        counters(quirk).fuzz("--max-requests 1000").exits(3).says(words);
    }
}

#[test]
fn nodes_that_never_send_are_no_pass() {
    let project = counters("answer.pop('send', None)");
    project.fuzz("--max-requests 500").exits(3).says("no `deliver` step");
    project.run("doctor").exits(3);
}

#[test]
fn a_config_that_cannot_work_is_refused_at_its_place() {
    for (from, to, words) in [
        ("\"b\", \"c\"]", "\"b\", \"b\"]", "a name of its own"),
        ("\"any\"", "\"fifo\"", "ordered"),
        ("map = \"Step\"", "", "needs `model.map`"),
        ("map = \"Step\"", "map = \"Stop\"", "Step"),
        ("[model]", "[target]\nbase_url = 'http://127.0.0.1:1'\n[model]", "has no [target]"),
    ] {
        paxos("none").edited("tlafuzz.toml", from, to).run("doctor --offline").exits(2).says(words);
    }
    for args in ["fuzz --restarts", "explore", "learn"] {
        paxos("none").run(args).exits(2).says("for an HTTP API");
    }
}

#[test]
fn no_node_outlives_a_run_that_is_killed() {
    let project = counters("open(str(os.getpid()) + '.pid', 'w').close(); count and time.sleep(600)");
    let mut run = Background::start(&project, "fuzz --out out");
    let pids = run.until("both nodes", |_| {
        let names =
            std::fs::read_dir(project.path("")).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
        Some(Vec::from_iter(names.filter_map(|name| name.strip_suffix(".pid").map(str::to_owned))))
            .filter(|it| it.len() >= 2)
    });
    drop(run);
    let is_gone = |pid| std::fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |stat| stat.contains(") Z"));
    eventually("the nodes' end", || pids.iter().all(is_gone).then_some(()));
}

#[test]
fn the_raft_crate_passes_and_each_mistake_in_its_adapter_is_found() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut build = Command::new(env!("CARGO"));
    build.args(["build", "--locked", "--target-dir"]).arg(root.join("target/raft-rs"));
    assert_cmd::Command::from_std(build).current_dir(root.join("specs/raft-rs")).assert().success();
    let node = root.join("target/raft-rs/debug/raft-node");
    let project = || Project::example("raft-rs").with_env("RAFT_NODE", node.to_str().unwrap());
    assert!(project().fuzz("--max-requests 10000").is_clean().count("/model/states") > 2_000);
    for bug in ["send-before-save", "forget-vote", "keep-overwritten", "early-reply"] {
        let faulty = project().with_env("ADAPTER_BUG", bug);
        faulty.fuzz("--max-requests 300000 --max-findings 1").exits(1);
        faulty.with_env("ADAPTER_BUG", "").run("replay out/findings").exits(0);
    }
}

#[test]
fn the_tutorial_leads_to_a_finding_that_its_fix_mends() {
    let page = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/nodes.md")).unwrap();
    let project = Project::empty();
    for file in regex::Regex::new(r"(?s) as\s`([\w.]+)`:\n\n```\w+\n(.*?)```").unwrap().captures_iter(&page) {
        project.write(&file[1], &file[2]);
    }
    project.run("doctor").exits(0).says("the embedded engine");
    project.run("doctor --engine tlc").exits(0).says("the tlc engine");
    let ran = project.fuzz("--max-findings 1 --max-requests 300000").finds_only("invariant_violation", "deliver");
    assert!(ran.says("crash and restart").count("/findings/0/steps") <= 14);
    let saving = project.edited("election.py", "return self.term", "return [self.term, self.vote]");
    saving.edited("election.py", "saved or 0, None", "saved or (0, None)").run("replay out/findings").exits(0);
}
