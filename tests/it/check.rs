//! `check`, on events that something else recorded.

use std::io::Write;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::dials::Dials;
use crate::support::{Project, Ran, Served, eventually};

const COUNTER: &str = r#"VARIABLE n
Init == n = 0
Add(k) == n' = n + k
Dec == n > 0 /\ n' = n - 1
Roll == \E d \in {1, 2} : n' = 10 * n + d
Tick == n \in 1..3 /\ n' = n + 1
Read == UNCHANGED n
Next == Add(1) \/ Dec \/ Roll \/ Read
Small == n < 3"#;

const ADD: &str = r#"{"Name": "Add", "Params": {"k": 1}}"#;
const DEC: &str = r#"{"name": "Dec", "time": "12:00"}"#;
const DEC_REFUSED: &str = r#"{"Name": "Dec", "Outcome": "refused"}"#;
const ROLL: &str = r#"{"Name": "Roll"}"#;
const RESET: &str = r#"{"Reset": true}"#;

fn counter(cfg: &str) -> Project {
    Project::empty().with_spec(COUNTER, cfg)
}

fn read(n: i64) -> String {
    json!({"Name": "Read", "Observed": [{"Operator": "n", "Value": n}]}).to_string()
}

/// Checks `text` as the file log.jsonl, on the embedded engine unless the flags name one.
fn check_text(project: &Project, text: &str, flags: &str) -> Ran {
    project.write("log.jsonl", text);
    let engine = if flags.contains("--engine") { "" } else { "--engine embedded" };
    project.run(&format!("check --spec Toy.tla {engine} {flags} log.jsonl"))
}

fn check(project: &Project, lines: &[&str], flags: &str) -> Ran {
    check_text(project, &(lines.join("\n") + "\n"), flags)
}

fn itf(project: &Project, name: &str) -> Value {
    serde_json::from_str(&project.read(&format!("itf/{name}.itf.json"))).unwrap()
}

/// The counter's counterexample, as `step n` for each state.
fn behaviour(project: &Project, name: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let moment = |state: &Value| format!("{} {}", text(&state["#meta"]["step"]), text(&state["n"]["#bigint"]));
    itf(project, name)["states"].as_array().unwrap().iter().map(moment).collect()
}

#[test]
fn a_step_that_breaks_an_action_constraint_leaves_the_bounds_though_its_state_is_within_them() {
    let spec = format!("{COUNTER}\nSlowly == n' <= n + 1");
    let project = Project::empty().with_spec(&spec, "ACTION_CONSTRAINT Slowly\nALIAS Small");
    let leap = r#"{"Name": "Add", "Params": {"k": 2}}"#;
    for engine in ["embedded", "tlc"] {
        check(
            &project,
            &[ADD, ADD, DEC, RESET, leap, DEC, RESET, ADD, ADD, DEC_REFUSED],
            &format!("--engine {engine}"),
        )
        .exits(1)
        .says("1 pass, 1 fail, 1 left the model's bounds")
        .says("ALIAS Small is not checked");
    }
}

#[test]
fn each_failing_trace_is_named_at_its_first_bad_line_on_both_engines() {
    let project = counter("");
    let log = [ADD, DEC, DEC, DEC, RESET, ADD, DEC_REFUSED, RESET, ADD, ADD, &read(5), RESET, DEC_REFUSED, ADD];
    for engine in ["embedded", "tlc"] {
        check(&project, &log, &format!("--engine {engine} --junit check.xml"))
            .exits(1)
            .says("accepted_but_forbidden log.jsonl:3: the API accepted Dec")
            .says(r"expected a refusal because Toy.tla:6: n > 0 is false where n = 0 before /\ n = 0 spec Toy.tla:6")
            .says("refused_but_allowed log.jsonl:7:")
            .says("observation_mismatch log.jsonl:11:")
            .says(r"of the trace from line 9 expected n = 2 before /\ n = 2")
            .says(&format!("10 events in 4 traces, with the {engine} engine"))
            .says("1 pass, 3 fail")
            .says("3 states, 4 transitions")
            .says("Add 5 0 0 Dec 2 2 0")
            .says("no event Roll, Tick");
        let junit = project.read("check.xml");
        assert!(junit.contains(r#"tests="4""#) && junit.contains(r#"failures="3""#), "{junit}");
        assert!(junit.contains(r#"message="log.jsonl:7: the API refused Dec"#) && !junit.contains('\u{1b}'), "{junit}");
    }
}

#[test]
fn arrays_crlf_a_byte_order_mark_and_blank_lines_read_the_same() {
    let (project, log) = (counter(""), [ADD, DEC, RESET, ADD, DEC, DEC]);
    let array = format!("[{}]", log.join(","));
    let pretty = format!("{:#}", serde_json::from_str::<Value>(&array).unwrap());
    for (text, line) in [
        (log.join("\n"), 6),
        (format!("\u{feff}{}\r\n", log.join("\r\n")), 6),
        (format!("\n{}\n\n", log.join("\n \t\n")), 12),
        (format!("\u{feff}[\r\n{}\r\n]\r\n", log.join(",\r\n")), 7),
        (format!("[{ADD},{DEC}]\n[{ADD},{DEC},{DEC}]"), 2),
        (array, 1),
        (pretty, 25),
    ] {
        check_text(&project, &text, "").exits(1).says(&format!("log.jsonl:{line}:")).says("5 events in 2 traces");
    }
}

#[test]
fn each_file_and_standard_input_start_afresh() {
    let project = counter("");
    project.write("a.jsonl", ADD);
    for (files, traces) in [("", "1 trace"), ("a.jsonl - a.jsonl", "3 traces")] {
        let command = project.command(&format!("check --spec Toy.tla --engine embedded {files}"));
        let output = assert_cmd::Command::from_std(command).write_stdin(format!("\n{DEC}\n")).output().unwrap();
        let output_text = String::from_utf8(output.stdout).unwrap();
        Ran { code: output.status.code(), output: output_text, summary: Value::Null }
            .exits(1)
            .says("stdin:2:")
            .says(traces);
    }
}

#[test]
fn what_is_no_event_of_the_spec_is_an_error_that_names_its_line() {
    let project = counter("");
    let huge = format!(r#"{{"Name": "{}"}}"#, "x".repeat(1 << 20));
    let deep = format!(r#"{{"Name": "Add", "Params": {{"k": {}"#, "[".repeat(10_000));
    for (line, words) in [
        (r#"{"Name": "Ad"#, "torn"),
        (r#"{"Name": "Add","#, "torn"),
        (r#"{"Name": "Add", "Params":"#, "torn"),
        ("INFO started", "not JSON"),
        ("12", "not an event"),
        (r#"{"Name": "Dec", "Outcome": "fine"}"#, "refused"),
        (r#"{"action": "Dec"}"#, "no `Name`"),
        (r#"{"Name": "Dce"}"#, "did you mean `Dec`"),
        (r#"{"Name": "Small"}"#, "not an action"),
        (r#"{"Name": "Add", "Params": {"j": 1}}"#, "Add takes the parameters (k), not (j)"),
        (r#"{"Name": "Add", "Params": {"k": "one"}}"#, "cannot evaluate"),
        (&huge, "limit of 1 MiB"),
        (&deep, "nested deeper"),
    ] {
        check(&project, &[ADD, "", line, ADD], "--junit check.xml").exits(2).says("log.jsonl:3:").says(words);
        assert!(project.read("check.xml").contains(r#"errors="1""#));
    }
    check_text(&project, &format!("[{ADD},\n{ADD}"), "").exits(2).says("log.jsonl:2: this line is torn");
    check(&project, &[DEC, r#"{"Name": "Dce"}"#], "").exits(2).says("log.jsonl:1:").says("log.jsonl:2:");
    project.run("check --spec Toy.tla --engine embedded absent.jsonl").exits(2).says("cannot read absent.jsonl");
}

#[test]
fn judging_too_little_is_not_a_pass() {
    let (project, unknown) = (counter("CONSTRAINT Small"), r#"{"Name": "Read", "Outcome": "unknown"}"#);
    for log in [&[][..], &["[]"], &[RESET], &[unknown]] {
        check(&project, log, "").exits(3).says("no event was checked");
    }
    check(&project, &[ADD; 4], "").exits(0).says("log.jsonl:3: this event leaves the model's bounds");
    check(&project, &[ADD; 7], "").exits(3).says("4 events came after");
    let unsure = [ADD, ROLL, RESET, ROLL, ADD, &read(9)];
    check(&project, &unsure, "").exits(0).says("log.jsonl:6: a state outside the constraints");
    check(&project, &unsure[3..], "").exits(3).says("1 of 1 traces were inconclusive");
    project.write("empty.jsonl", "");
    check(&project, &[ADD], "empty.jsonl").exits(3).says("empty.jsonl holds no trace");
}

#[test]
fn internal_actions_come_from_a_flag_or_an_event_and_a_server_can_stand_for_the_spec() {
    let (project, log) = (counter(""), [ADD, &read(3)]);
    check(&project, &[r#"{"Internal": ["Tick"]}"#, RESET, log[0], log[1]], "").exits(0).says("2 events in 1 trace");
    check(&project, &log, "--internal Tick").exits(0);
    let served = Served::start(&project, "--spec Toy.tla --engine embedded");
    project.run(&format!("check --tlc-url {} log.jsonl", served.url)).exits(1).says("log.jsonl:2:");
    project.run(&format!("check --tlc-url {} --internal Tick log.jsonl", served.url)).exits(0);
}

#[test]
fn a_counterexample_is_a_behaviour_though_several_states_remained() {
    let project = counter("");
    let late = r#"{"Name": "Add", "Params": {"k": 100}, "Outcome": "unknown"}"#;
    let polled = r#"{"Name": "Add", "Params": {"k": 1}, "Delayed": true, "Observed": [{"Operator": "n", "Value": 3}]}"#;
    let log = [
        [ROLL, ROLL, ROLL, &read(121), DEC_REFUSED, RESET].join("\n"),
        [ROLL, ROLL, ROLL, &read(212), DEC_REFUSED, RESET].join("\n"),
        [DEC_REFUSED, late, ADD, &read(1), &read(101), &read(201), RESET].join("\n"),
        [r#"{"Internal": ["Tick"]}"#, polled, DEC_REFUSED].join("\n"),
    ];
    for engine in ["embedded", "tlc"] {
        check_text(&project, &log.join("\n"), &format!("--engine {engine} --itf itf")).exits(1).says("log-4.itf.json");
        assert_eq!(behaviour(&project, "log-1"), ["init 0", "Roll 1", "Roll 12", "Roll 121", "Read 121"]);
        assert_eq!(behaviour(&project, "log-2"), ["init 0", "Roll 2", "Roll 21", "Roll 212", "Read 212"]);
        assert_eq!(behaviour(&project, "log-3"), ["init 0", "Add(1) 1", "Read 1", "Add(100) 101", "Read 101"]);
        assert_eq!(behaviour(&project, "log-4"), ["init 0", "Add(1) 1", "Tick 2", "Tick 3"]);
    }
}

#[test]
fn a_broken_invariant_ends_its_counterexample_and_values_have_itf_tags() {
    let spec = r#"CONSTANT W
VARIABLES of, log
Init == of = [w \in W |-> {}] /\ log = <<>>
Put(w) == of' = [of EXCEPT ![w] = {-1}] /\ log' = <<[by |-> w, ok |-> TRUE]>>
Next == \E w \in W : Put(w)
Empty == log = <<>>"#;
    let project = Project::empty().with_spec(spec, "CONSTANT W = {w1}\nINVARIANT Empty");
    let put = r#"{"Name": "Put", "Params": {"w": "w1"}}"#;
    check(&project, &[put], "--itf itf").exits(1).says(r"expected Empty holds before /\ log = <<>>");
    let trace = itf(&project, "log-1");
    assert_eq!((&trace["#meta"]["format"], &trace["vars"]), (&json!("ITF"), &json!(["log", "of", "mbt::actionTaken"])));
    let last = json!({
        "#meta": {"index": 1, "step": "Put(w1)"},
        "log": [{"by": "w1", "ok": true}],
        "of": {"#map": [["w1", {"#set": [{"#bigint": "-1"}]}]]},
        "mbt::actionTaken": "Put",
    });
    assert_eq!(trace["states"].as_array().unwrap()[1..], [last]);
}

#[test]
fn a_long_trace_outlasts_the_cache_and_exports_its_end() {
    let project = counter("");
    let log = [vec![ADD; 20_005], vec![DEC_REFUSED]].concat();
    check(&project, &log, "--cache-mb 1 --itf itf").exits(1).says("log.jsonl:20006:").says("20,006 states");
    let moments = behaviour(&project, "log-1");
    assert_eq!((moments.len(), &*moments[0], &*moments[10_005]), (10_006, "init 10000", "Add(1) 20005"));
    assert!(project.read("itf/log-1.itf.json").contains("the first state is not initial"));
}

#[test]
fn junit_folds_the_traces_past_a_thousand_of_a_kind() {
    let project = counter("");
    let ran = check(&project, &[ADD, RESET, DEC, RESET].repeat(1_200), "--junit check.xml").exits(1);
    assert_eq!(ran.mentions("accepted_but_forbidden"), 1_200);
    let junit = project.read("check.xml");
    assert!(
        junit.contains(r#"tests="2002""#) && junit.contains("200 more failed") && junit.contains("200 more passed")
    );
}

#[test]
fn an_open_pipe_is_judged_as_it_comes_and_a_signal_ends_it_with_the_results() {
    let project = counter("");
    let mut command = project.command("check --spec Toy.tla --engine embedded --junit check.xml");
    let out = std::fs::File::create(project.path("out.txt")).unwrap();
    let mut child = command.stdin(Stdio::piped()).stdout(out).spawn().unwrap();
    let mut pipe = child.stdin.take().unwrap();
    writeln!(pipe, "{DEC}").unwrap();
    eventually("the finding", || project.read("out.txt").contains("stdin:1:").then_some(()));
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(eventually("its end", || child.try_wait().unwrap()).code(), Some(1));
    assert!(project.read("check.xml").contains(r#"failures="1""#));
}

#[test]
fn a_failing_replay_exports_the_states_before_its_fault() {
    let Dials { project, .. } = &Dials::start(true);
    project
        .write("peek.json", r#"{"version": 1, "steps": [{"action": "Turn", "args": {"d": 1}}, {"action": "Peek1"}]}"#);
    project.run("replay --itf itf peek.json").exits(1);
    let states = &itf(project, "peek-1")["states"];
    assert_eq!((&states[1]["#meta"]["step"], &states[2]), (&json!("Turn(1)"), &Value::Null));
    assert_eq!(states[1]["at"]["#map"][1], json!([{"#bigint": "1"}, {"#bigint": "1"}]));
}

/// An event that was under way from `start` to `end`.
fn flying(event: &str, start: u64, end: u64) -> String {
    let mut event: Value = serde_json::from_str(event).unwrap();
    event["Together"] = json!({"Group": 1, "Start": start, "End": end});
    event.to_string()
}

#[test]
fn a_group_may_take_any_order_that_real_time_allows() {
    let (project, dec) = (counter(""), flying(DEC, 0, 5));
    check(&project, &[&dec, &flying(ADD, 3, 9)], "").exits(0).says("2 events in 1 trace");
    check(&project, &[RESET, &dec, &flying(ADD, 6, 9), RESET, ADD], "")
        .exits(1)
        .says("not_linearizable log.jsonl:2: Dec and Add(1) overlapped")
        .says("1 pass, 1 fail");
    check(&project, &[dec.as_str(); 17], "").exits(2).says("log.jsonl:17").says("more than 16 events");
}

#[test]
fn a_counterexample_holds_the_order_of_a_group_and_what_a_restart_did() {
    let (project, restart) = (counter(""), r#"{"Restart": true}"#);
    let log = [&flying(DEC, 0, 5), &flying(ADD, 3, 9), restart, ADD, r#"{"Restart": true, "Name": "Tick"}"#, &read(7)];
    check(&project, &log, "--itf itf").exits(1).says("log.jsonl:6:");
    assert_eq!(behaviour(&project, "log-1")[1..], ["Add(1) 1", "Dec 0", "Add(1) 1", "Tick 2"]);
}
