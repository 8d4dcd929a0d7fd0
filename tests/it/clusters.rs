//! Clusters under faults: a real etcd and Consul, and a small replicated map with planted bugs.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Background, Project, Ran, eventually, replicas};

fn call(action: &str, member: &str) -> Value {
    let args = if action == "Put" { json!({"k": "k1", "v": "red"}) } else { json!({"k": "k1"}) };
    json!({"action": action, "args": args, "member": member})
}

fn fault(name: &str, member: &str) -> Value {
    json!({"action": format!("@{name}"), "args": {"member": member}})
}

/// As a reproducer, so that it runs in each rotation. Leaders move, so one that is to fail gets several rounds.
fn replay(project: &Project, steps: &[Value], tries: u32) -> Ran {
    let finding = json!({"id": "0", "kind": "not_linearizable", "action": "Get", "tries": tries});
    project.write("trace.json", &json!({"version": 1, "finding": finding, "steps": steps}).to_string());
    project.campaign("replay trace.json")
}

/// `harmless` are the faults that the cluster's consistent reads withstand.
fn finds_stale_reads(example: &str, config: &str, harmless: &str, variable: &str, value: &str) {
    let (project, config) = (Project::example(example), format!("-c {config} --engine embedded"));
    let clean = project.fuzz(&format!("{config} --faults={harmless} --iterations 4")).is_clean();
    assert!(clean.count("/faults") >= 4, "{}", clean.output);

    let project = project.with_env(variable, value);
    let ran = project.fuzz(&format!("{config} --faults --max-requests 2000 --max-findings 1")).exits(1);
    let ran = ran.says("gave a stale response").says("client 1");
    assert!(ran.count("/findings/0/steps") <= 6 && !ran.output.contains("***"), "{}", ran.output);
    project.run(&format!("replay {config} out/findings")).exits(1).says(ran.findings()[0]["id"].as_str().unwrap());
    project.with_env(variable, "").run(&format!("replay {config} out/findings")).exits(0).says("1 passed");
}

#[test]
fn etcd_is_linearizable_unless_its_reads_are_serializable() {
    finds_stale_reads("etcd", "cluster.toml", "partition,pause,kill", "ETCD_READS", "serializable");
}

#[test]
fn consul_is_linearizable_unless_its_reads_are_stale() {
    // After a pause, Consul has given a stale consistent read: see docs/results/defects.md.
    finds_stale_reads("consul", "tlafuzz.toml", "partition,kill", "CONSUL_READS", "stale");
}

#[test]
fn a_leader_that_resumes_and_answers_by_its_old_lease_is_found_with_the_pause_in_its_reproducer() {
    let project = replicas::project("tick-lease");
    let ran = project.fuzz("--faults=pause --max-requests 5000 --max-findings 1").finds_only("not_linearizable", "Get");
    let ran = ran.says("pause(").says("▒ paused").says("gave a stale response");
    assert!(ran.count("/findings/0/steps") <= 8, "{}", ran.output);
    let page = project.read("out/report.html");
    assert!(page.contains("Timeline of the clients and the members") && page.contains(">paused</text>"));
}

#[test]
fn a_write_that_is_acknowledged_before_it_is_replicated_is_lost() {
    let heal = json!({"action": "@heal"});
    let steps = [fault("isolate", "a"), call("Put", "a"), call("Get", "b"), heal.clone(), call("Get", "a")];
    replay(&replicas::project(""), &steps, 1).is_clean();
    let other_key = json!({"action": "Get", "args": {"k": "k2"}, "member": "b"});
    let steps = [fault("isolate", "a"), call("Put", "a"), other_key, heal, call("Get", "b")];
    let ran = replay(&replicas::project("early-ack"), &steps, 8).finds_only("not_linearizable", "Put");
    ran.says("an acknowledged write is missing after the cluster has healed, that of step 2");
}

#[test]
fn members_that_are_all_killed_must_come_back_with_their_data() {
    let kills = ["a", "b", "c"].map(|member| json!({"action": "@kill", "args": {"member": member}, "no_wait": true}));
    let steps = [&[call("Put", "a")], &kills[..], &[json!({"action": "@heal"}), call("Get", "b")]].concat();
    replay(&replicas::project(""), &steps, 1).is_clean();
    replay(&replicas::project("forgetful"), &steps, 8).finds_only("not_linearizable", "Put");
}

#[test]
fn a_member_that_dies_or_never_serves_again_is_a_finding() {
    let steps = [fault("isolate", "a"), call("Put", "b"), json!({"action": "@heal"})];
    let ran = replay(&replicas::project("brittle"), &steps, 8).finds_only("crash", "cluster");
    ran.says("died (exit status: 3)").says("lost the majority");
    let wedged = replicas::project("wedged").edited("tlafuzz.toml", "\"20s\"", "\"8s\"");
    replay(&wedged, &steps, 8).finds_only("timeout", "cluster").says("did not serve within 8s");
}

#[test]
fn a_bug_that_needs_no_cluster_is_an_ordinary_finding() {
    let project = replicas::project("").edited(
        "Consul.tla",
        "Delete(k) == Put(k, NoValue)",
        "Delete(k) == Exists(k) /\\ Put(k, NoValue)",
    );
    let ran =
        project.fuzz("--faults --max-requests 5000 --max-findings 1").finds_only("accepted_but_forbidden", "Delete");
    assert_eq!(ran.count("/findings/0/steps"), 1, "{}", ran.output);
}

#[test]
fn without_a_namespace_each_trace_gets_fresh_members() {
    let project = replicas::project("").edited("tlafuzz.toml", "reset = \"namespace\"", "");
    project.write("tlafuzz.toml", &project.read("tlafuzz.toml").replace("{{ ns }}", "shared"));
    project.fuzz("--iterations 3").is_clean().says("no fault was injected into the cluster: add --faults");
}

#[test]
fn members_that_bypass_the_proxy_are_no_pass() {
    let project = replicas::project("").edited("tlafuzz.toml", "m.proxy_port", "m.port");
    project.fuzz("--faults=partition --iterations 5").exits(3).says("no member has called another through the proxy");
    project.run("doctor").exits(3).says("no member has called another through the proxy");
    replicas::project("").run("doctor").exits(0).says("kill(a): the others were waited for");
}

#[test]
fn no_member_outlives_a_run_that_is_killed_while_one_is_paused() {
    let project = replicas::project("");
    let pattern = format!("replica.py .*{}", project.path("tmp").display());
    let count = |flags: &[&str]| {
        let output = Command::new("pgrep").args(flags).args(["-c", "-f", &pattern]).output().unwrap();
        String::from_utf8(output.stdout).unwrap().trim().parse::<u32>().unwrap()
    };
    // There is no second election, so the pause of the leader lasts for as long as a failover may take.
    let project = project.edited("tlafuzz.toml", "[target]", "failover_within = '10m'\n[target]");
    let project = project.edited("replica.py", "self.campaign()", "self.has_seen_a_leader() or self.campaign()");
    let project = project.edited(
        "replica.py",
        "    def is_ready",
        "    def has_seen_a_leader(self):\n        return self.heard > 0\n\n    def is_ready",
    );
    let steps = ["a", "b", "c"]
        .map(|it| [fault("pause", it), call("Put", if it == "a" { "b" } else { "a" }), fault("resume", it)]);
    project.write("trace.json", &json!({"version": 1, "steps": steps.concat()}).to_string());
    let mut fuzzer = Background::start(&project, "replay trace.json");
    let mut looks = 0;
    fuzzer.until("a lasting pause", |_| {
        looks = if count(&["--runstates", "T"]) == 1 { looks + 1 } else { 0 };
        (looks > 20).then_some(())
    });
    assert_eq!(count(&[]), 3);
    fuzzer.child.kill().unwrap();
    eventually("the members to end", || (count(&["--runstates", "R,S,D,T"]) == 0).then_some(()));
    eventually("their data to go", || project.path("tmp").read_dir().unwrap().next().is_none().then_some(()));
}

#[test]
fn what_a_cluster_cannot_do_is_refused_with_the_cause() {
    let members = r#"members = ["a", "b", "c"]"#;
    for (from, to, command, cause) in [
        (members, "members = []", "fuzz", "from 1 to 9 members"),
        (members, "members = ['a', 'a']", "fuzz", "a name of its own"),
        (members, "members = ['../a']", "fuzz", "a name of its own"),
        (members, "members = ['a']\nstart.b = 'true'", "fuzz", "there is no member `b`"),
        (members, "members = ['a']\nproxy_host = '192.0.2.1'", "fuzz", "a second loopback address"),
        ("1:{{ port }}", "1:8080", "fuzz", "an address of its own"),
        ("\"namespace\"", "{ sqlite = 'db' }", "fuzz", "cannot be reset by a snapshot"),
        ("spec = \"Consul.tla\"", "", "fuzz", "Keys"),
        ("", "", "fuzz --base-url http://127.0.0.1:9", "has to start the members"),
        ("", "", "fuzz --restarts", "are for one service"),
        ("", "", "explore", "`explore` is for one service"),
        ("", "", "fuzz --faults=flood", "partition, pause, kill"),
    ] {
        replicas::project("").edited("tlafuzz.toml", from, to).run(command).exits(2).says(cause);
    }
    Project::example("etcd").run("fuzz --faults --engine embedded").exits(2).says("--faults needs a cluster");
    replay(&replicas::project(""), &[call("Get", "z")], 1).exits(3).says("there is no member z");
}

#[test]
fn a_member_with_its_own_command_that_cannot_start_is_named() {
    let project = replicas::project("").edited(
        "tlafuzz.toml",
        "[target]",
        "start.b = 'echo no licence for {{ member }}; exit 4'\n[target]",
    );
    project.fuzz("--faults").exits(3).says("the member b ended before it was ready").says("no licence for b");
}
