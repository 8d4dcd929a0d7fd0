//! Trace files: replaying, seeding and minimizing.

use crate::dials::{Dials, files, of_findings};
use crate::support::{Response, lamp};

/// A file of version 1, which must always open.
const PEEK: &str = r#"{
  "version": 1,
  "steps": [
    {"action":"Turn","args":{"d":0}},
    {"action":"Peek1"}
  ]
}
"#;

fn with_trace(has_bugs: bool) -> Dials {
    let dials = Dials::start(has_bugs);
    dials.project.write("corpus/peek.json", PEEK);
    dials
}

#[test]
fn a_reproducer_fails_with_its_bug_and_passes_without() {
    let dials = Dials::start(true);
    dials.project.fuzz("--max-findings 1").exits(1);
    for engine in ["embedded", "tlc"] {
        for (has_bugs, code, word) in [(true, 1, "error_response"), (false, 0, "passes")] {
            dials.set_bugs(has_bugs);
            dials.project.run(&format!("replay --engine {engine} out/findings")).exits(code).says(word);
        }
    }
}

#[test]
fn a_file_replays_with_crlf_and_a_byte_order_mark_and_after_the_config_gains_an_action() {
    let Dials { project, .. } = &with_trace(false);
    project.write("corpus/é windows.json", &format!("\u{feff}{}", PEEK.replace('\n', "\r\n")));
    let gained = "[actions.Stare]\noperator = 'Peek1'\nrequest = 'GET /peek/1'\n[actions.Turn]";
    project.write("tlafuzz.toml", &project.read("tlafuzz.toml").replace("[actions.Turn]", gained));
    project.run("replay corpus").exits(0).says("2 pass");
}

#[test]
fn damaged_and_stale_files_are_named_and_the_others_run() {
    let dials = with_trace(false);
    let project = &dials.project;
    project.write("corpus/cut.json", &PEEK[..40]);
    project.write("corpus/gone.json", &PEEK.replace("Peek1", "Gone"));
    project.write("corpus/future.json", &PEEK.replace("\"version\": 1", "\"version\": 99"));
    project.run("replay corpus").exits(3).says("cut.json").says("Gone").says("version 99").says("1 pass");
    dials.set_bugs(true);
    project.run("replay corpus --junit reports/replay.xml").exits(1);
    let junit = project.read("reports/replay.xml");
    assert_eq!(["<testcase ", "<failure", "<error"].map(|tag| junit.matches(tag).count()), [4, 1, 3], "{junit}");
    let seeded = project.fuzz("--corpus corpus --iterations 1").finds_only("error_response", "Peek1");
    seeded.says("cut.json").says("gone.json is stale");
}

#[test]
fn junit_can_go_into_a_pipe() {
    let Dials { project, .. } = &with_trace(false);
    let pipe = project.path("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let reader = std::thread::spawn(move || std::fs::read_to_string(pipe).unwrap());
    project.run("replay corpus --junit pipe").exits(0);
    assert!(!project.path("pipe").is_file());
    assert!(reader.join().unwrap().contains("<testcase "));
}

#[test]
fn an_empty_folder_or_too_few_states_is_no_pass() {
    let Dials { project, .. } = &with_trace(false);
    project.write("empty/README.md", "");
    project.run("replay empty").exits(3).says("no trace file in empty");
    project.run("replay missing").exits(2).says("missing");
    project.run("replay corpus --min-states 2").exits(0);
    project.run("replay corpus --min-states 3").exits(3).says("2 states were reached");
}

#[test]
fn repeat_catches_a_flaky_failure() {
    let mut looks = 0;
    let server = lamp::server(move |request, sound| {
        looks += u32::from(request.line == "GET /lamp");
        if looks == 4 && request.line == "GET /lamp" { Response::status(500) } else { sound }
    });
    let project = lamp::project(&server, "");
    project.write("look.json", r#"{"version": 1, "steps": [{"action": "Look"}]}"#);
    project.run("replay look.json").exits(0);
    project.run("replay look.json --repeat 5").exits(1).says("error_response");
}

#[test]
fn verbose_shows_requests_responses_and_changes_of_state() {
    with_trace(false).project.run("replay -v corpus").exits(0).says("curl").says("/turn/0").says("200").says("0 → 1");
}

#[test]
fn a_baseline_or_a_waiver_excuses_only_what_it_names() {
    let Dials { project, .. } = &with_trace(true);
    project.fuzz("--corpus corpus --iterations 1").exits(1);
    project.write(
        "new.json",
        &PEEK.replace(r#"{"action":"Peek1"}"#, r#"{"action":"Turn","args":{"d":1}},{"action":"Peek2"}"#),
    );
    project.run("replay corpus --baseline out/summary.json").exits(0).says("known");
    project.run("replay new.json --baseline out/summary.json").exits(1);
    let waiver = "[[waive]]\nkind = 'error_response'\naction = 'Peek1'\nreason = 'fixed next week'\n";
    project.write("tlafuzz.toml", &(project.read("tlafuzz.toml") + waiver));
    project.run("replay corpus").exits(0).says("fixed next week");
    project.run("replay new.json").exits(1);
}

#[test]
fn minimizing_keeps_the_coverage_and_every_reproducer() {
    let dials = Dials::start(true);
    let project = &dials.project;
    let found = project.fuzz("--corpus corpus --max-requests 400").exits(1);
    dials.set_bugs(false);
    project.write("corpus/peek.json", PEEK);
    project.write("corpus/twin.json", PEEK);
    let (before, states) = (files(project, "corpus"), project.campaign("replay corpus").count("/model/states"));
    assert!(states > 5);
    project.run("corpus minimize --out small").exits(0);
    assert_eq!(files(project, "corpus"), before);
    project.run("corpus minimize").exits(0);
    let after = files(project, "corpus");
    assert!(after.len() < before.len() && after.len() == files(project, "small").len());
    for reproducer in of_findings(&found.summary, "reproducer") {
        assert!(after.contains_key(&reproducer.replace("findings", "corpus")));
    }
    assert_eq!(project.campaign("replay corpus").exits(0).count("/model/states"), states);
}

#[test]
fn minimizing_deletes_nothing_that_the_target_turned_away() {
    // After this many requests, these get this status.
    for (sound_requests, refused, status, code) in [(0, "", 401, 3), (4, "", 403, 3), (0, "POST /o", 403, 0)] {
        let mut count = 0;
        let server = lamp::server(move |request, sound| {
            count += usize::from(request.line != "POST /reset");
            let is_refused = count > sound_requests && request.line.starts_with(refused);
            if is_refused && request.line != "POST /reset" { Response::status(status) } else { sound }
        });
        let project = lamp::project(&server, "").edited("tlafuzz.toml", "'POST /on'", "'POST /on'\nmay_refuse = true");
        let project = project.edited("tlafuzz.toml", "'GET /lamp'", "'GET /lamp'\nmay_refuse = true");
        for (name, actions) in [("a", ["Look", "Look"]), ("b", ["Look", "On"]), ("c", ["On", "Look"])] {
            let steps = actions.map(|action| serde_json::json!({"action": action}));
            project
                .write(&format!("corpus/{name}.json"), &serde_json::json!({"version": 1, "steps": steps}).to_string());
        }
        project.run("corpus minimize").exits(code);
        assert!(project.path("corpus/b.json").exists() && project.path("corpus/c.json").exists());
        assert_eq!(project.path("corpus/a.json").exists(), code == 3);
    }
}

#[test]
fn a_failure_decides_the_exit_and_is_written_though_the_target_then_gives_out() {
    let mut has_failed = false;
    let server = lamp::server(move |request, sound| {
        has_failed |= request.line == "POST /on";
        if has_failed { Response::status(500) } else { sound }
    });
    let project = lamp::project(&server, "");
    for name in ["a", "b"] {
        project.write(&format!("corpus/{name}.json"), r#"{"version": 1, "steps": [{"action": "On"}]}"#);
    }
    project.run("replay corpus --junit replay.xml").exits(1).says("cannot be reset");
    assert!(project.read("replay.xml").contains("<failure"));
}

#[test]
fn a_waived_finding_does_not_cover_for_a_step_that_cannot_be_sent() {
    let server = lamp::server(|request, sound| if request.line == "GET /lamp" { Response::status(500) } else { sound });
    let project = lamp::project(&server, "[[waive]]\naction = 'Look'\nreason = 'known'");
    project.write("trace.json", r#"{"version": 1, "steps": [{"action": "Look"}, {"action": "On"}]}"#);
    project.run("replay trace.json").exits(0).says("known");
    project.edited("tlafuzz.toml", "/on'", "/on'\nwhen = 'false'").run("replay trace.json").exits(3).says("stale");
}
