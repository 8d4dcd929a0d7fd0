//! Targets and JVMs that the fuzzer starts, and must not leave behind.

use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Background, Project, eventually, lamp};

const RESET: &str = "reset = { request = 'POST /reset' }";
const SHORT: &str = "--iterations 3 --max-steps 6";

fn started(target: &str) -> Project {
    let start = "start = ['python3', 'lamp.py', '{{ port }}']\nbase_url = 'http://127.0.0.1:{{ port }}'";
    let config = format!("[target]\n{start}\nready = 'GET /lamp'\n{target}\n{}", lamp::ACTIONS);
    let project = Project::empty().with_spec(lamp::SPEC, "").with_config(&config);
    project.write("lamp.py", include_str!("support/lamp.py"));
    project
}

/// The id of each process of the target.
fn starts(project: &Project) -> Vec<i32> {
    let text = std::fs::read_to_string(project.path("starts")).unwrap_or_default();
    text.lines().filter_map(|line| line.split_once(' ')?.0.parse().ok()).collect()
}

fn output_of(program: &str, args: &[&str]) -> String {
    String::from_utf8(Command::new(program).args(args).output().unwrap().stdout).unwrap()
}

fn wait_for_end(id: i32) {
    let state = || output_of("ps", &["-o", "stat=", "-p", &id.to_string()]);
    eventually("a process to end", || matches!(state().trim().chars().next(), None | Some('Z')).then_some(()));
}

/// A campaign on TLC that is under way, and its JVM.
fn running_on_tlc(project: &Project) -> (Background, i32) {
    let mut fuzzer = Background::start(project, "fuzz --engine tlc --time 170s --out out");
    fuzzer.until("the target's start", |_| starts(project).pop());
    let jvm = output_of("pgrep", &["-P", &fuzzer.child.id().to_string(), "java"]);
    (fuzzer, jvm.lines().next().expect("a JVM").parse().unwrap())
}

#[test]
fn each_restart_has_a_fresh_prepared_folder_and_nothing_is_left() {
    let project = started(
        r#"reset = "restart"
files = { "conf/word" = "w{{ 1 + 1 }}" }
prepare = [{ command = "cd {{ data_dir }} && mkdir once && cat conf/word", save = { word = "stdout" } }]
env = { NOTE = "{{ word }}" }"#,
    );
    project.fuzz(SHORT).is_clean();
    assert_eq!(project.read("starts").matches(" w2\n").count(), 3);
    starts(&project).into_iter().for_each(wait_for_end);
    assert_eq!(std::fs::read_dir(project.path("tmp")).unwrap().count(), 0);
}

#[test]
fn the_next_instance_starts_early_only_where_it_has_its_own_data() {
    let own = "env.NOTE = '{{ data_dir }} {{ port }}'";
    for (target, ports) in [(own, 2), (&format!("{own}\nspare = false"), 1), ("env.NOTE = '{{ port }}'", 1)] {
        let project = started(&format!("reset = 'restart'\n{target}"));
        project.fuzz("--iterations 5 --max-steps 6").is_clean();
        let text = project.read("starts");
        let used = std::collections::BTreeSet::from_iter(text.lines().filter_map(|line| line.rsplit(' ').next()));
        assert_eq!(used.len(), ports, "{target}");
        starts(&project).into_iter().for_each(wait_for_end);
        assert_eq!(std::fs::read_dir(project.path("tmp")).unwrap().count(), 0);
    }
}

#[test]
fn env_may_use_what_prepare_saves() {
    let project = started(&format!(
        "{RESET}\nprepare = [{{ command = 'echo s3', save = {{ key = 'stdout' }} }}]\nenv.NOTE = '{{{{ key }}}}'"
    ));
    project.fuzz(SHORT).is_clean();
    assert!(project.read("starts").ends_with(" s3\n"));
}

#[test]
fn recycle_every_starts_a_fresh_instance() {
    let project = started(&format!("{RESET}\nrecycle_every = 2"));
    project.fuzz(SHORT).is_clean();
    assert_eq!(starts(&project).len(), 2);
}

#[test]
fn a_crash_is_a_finding_with_the_log_and_the_run_goes_on() {
    let project = started(&format!("{RESET}\nenv = {{ DIE_ON = '/off' }}"));
    let ran = project.fuzz(SHORT).finds_only("crash", "Off").says("the fuse blew");
    assert_eq!((ran.count("/traces"), ran.count("/findings/0/steps")), (3, 2));
    assert!(project.path("out").join(ran.findings()[0]["reproducer"].as_str().unwrap()).is_file());
}

#[test]
fn the_log_under_a_finding_is_that_of_its_failing_step() {
    let project = started(RESET).edited(
        "lamp.py",
        "self.answer(409 if",
        "self.answer(500 if was and self.path == '/off' else 409 if",
    );
    let found = project.fuzz(SHORT).finds_only("error_response", "Off");
    for ran in [found, project.run("replay out/findings")] {
        assert_eq!([" HTTP/1.1", "POST /off HTTP/1.1\" 500"].map(|it| ran.mentions(it)), [1, 1], "{}", ran.output);
    }
}

#[test]
fn a_target_that_cannot_start_is_explained_by_its_output() {
    started(RESET).edited("lamp.py", "import os", "import osx").fuzz(SHORT).exits(3).says("osx");
    started(RESET).edited("tlafuzz.toml", "python3", "./absent").fuzz(SHORT).exits(3).says("tlafuzz.toml:2");
}

#[test]
fn killing_the_fuzzer_leaves_neither_target_nor_jvm() {
    let project = started(RESET);
    let (mut fuzzer, jvm) = running_on_tlc(&project);
    fuzzer.child.kill().unwrap();
    starts(&project).into_iter().chain([jvm]).for_each(wait_for_end);
}

#[test]
fn a_jvm_that_dies_is_started_again_and_the_run_stays_clean() {
    // The count makes every state new, so the JVM is always needed.
    let spec = "VARIABLES lit, n\nInit == lit = FALSE /\\ n = 1\nMove(k) == n' = (n * 3 + k) % 100000007
On == ~lit /\\ lit' = TRUE /\\ Move(0)\nOff == lit /\\ lit' = FALSE /\\ Move(1)
Look == UNCHANGED lit /\\ Move(2)\nNext == On \\/ Off \\/ Look";
    let project = started(RESET).with_spec(spec, "");
    let (mut fuzzer, jvm) = running_on_tlc(&project);
    kill_process(Pid::from_raw(jvm).unwrap(), Signal::KILL).unwrap();
    let requests = || project.read("out/logs/target-0.log").matches("POST /o").count();
    fuzzer.until("word of it", |fuzzer| fuzzer.output().contains("the JVM that runs TLC died").then_some(()));
    let before = requests();
    fuzzer.until("further steps", |_| (requests() > before + 10).then_some(()));
    kill_process(Pid::from_child(&fuzzer.child), Signal::TERM).unwrap();
    fuzzer.wait().exits(0).says("No findings");
    starts(&project).into_iter().for_each(wait_for_end);
}

#[test]
fn https_is_trusted_only_with_its_ca_file() {
    let project = started(&format!("{RESET}\nenv.CERTIFICATE = 'ours.pem'\nca_file = 'ours.pem'"));
    for (name, is_issuer) in [("other", "FALSE"), ("ours", "TRUE")] {
        let args = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out {name}.pem \
             -subj /CN={name} -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:{is_issuer}"
        );
        let made = Command::new("openssl").args(args.split(' ')).current_dir(project.path("")).output().unwrap();
        assert!(made.status.success(), "{made:?}");
    }
    let project = project.edited("tlafuzz.toml", "http:", "https:");
    project.fuzz(SHORT).is_clean();
    let project = project.edited("tlafuzz.toml", "ca_file = 'ours", "ready_within = '2s'\nca_file = 'other");
    project.fuzz(SHORT).exits(3).says("invalid peer certificate");
}

#[test]
fn a_target_that_dies_just_after_its_last_response_fails_its_reproducer() {
    let project = started(&format!("{RESET}\nenv.DIE_AFTER = '/on'"));
    let finding = r#""finding": {"id": "x", "kind": "crash", "action": "On"}"#;
    project.write("trace.json", &format!(r#"{{"version": 1, {finding}, "steps": [{{"action": "On"}}]}}"#));
    project.run("replay trace.json").exits(1).says("the target died");
}

#[test]
fn what_a_target_has_started_gets_sigterm_and_time_to_use_it() {
    let flushing = "trap 'sleep 0.2; touch flushed; exit' TERM; python3 lamp.py $0 & wait";
    let start = format!(r#"['sh', '-c', "sh -c \"$0\" $1; true", "{flushing}", '{{{{ port }}}}']"#);
    let project = started(RESET).edited("tlafuzz.toml", "['python3', 'lamp.py', '{{ port }}']", &start);
    project.fuzz(SHORT).is_clean();
    assert!(project.path("flushed").exists());
}

#[test]
fn a_signal_ends_a_slow_command() {
    for key in ["prepare = ['touch begun; sleep 600']", "reset.command = 'touch begun; sleep 600'"] {
        let project = started(key);
        let mut fuzzer = Background::start(&project, "fuzz --out out");
        fuzzer.until("the command", |_| project.path("begun").exists().then_some(()));
        kill_process(Pid::from_child(&fuzzer.child), Signal::TERM).unwrap();
        fuzzer.wait().exits(3);
    }
}

#[test]
fn a_server_that_holds_the_port_already_is_not_tested() {
    let old = lamp::server(|_, sound| sound);
    let project = started(RESET).edited("tlafuzz.toml", "http://127.0.0.1:{{ port }}", &old.url);
    project.fuzz(SHORT).exits(3).says("another server answers");
    project.edited("tlafuzz.toml", "ready = 'GET /lamp'", "").fuzz(SHORT).exits(3).says("another server answers");
    assert!(old.received("POST").is_empty());
}

#[test]
fn a_served_document_starts_the_target_once_and_offline_not_at_all() {
    let start = "start = 'echo >> starts; exec python3 -m http.server --bind 127.0.0.1 {{ port }}'";
    let project = Project::empty();
    project.write("served.json", r#"{"openapi": "3.1.0", "paths": {"/served.json": {"get": {}}}}"#);
    let rest = "base_url = 'http://127.0.0.1:{{ port }}'\nopenapi = '/served.json'\nreset = 'namespace'";
    project.write("tlafuzz.toml", &format!("[target]\n{start}\n{rest}"));
    project.run("doctor --offline").exits(0).says("--offline leaves it out");
    assert!(!project.path("starts").exists());
    project.fuzz(SHORT).is_clean();
    assert_eq!(project.read("starts"), "\n");
}

#[test]
fn an_expression_works_up_to_its_limit_and_is_refused_past_it() {
    for (terms, code) in [(990, 0), (100_000, 2)] {
        let query = format!("request = 'POST /on'\nheaders.x = '{{{{ (0{}) | default(1) }}}}'", " + 1".repeat(terms));
        started(RESET).edited("tlafuzz.toml", "request = 'POST /on'", &query).fuzz(SHORT).exits(code);
    }
}
