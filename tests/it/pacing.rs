//! How many workers a run uses, and what it does about what it could not test.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use crate::support::{Response, notes};

const LATENCY: Duration = Duration::from_millis(60);

/// How many requests came while an earlier one was still being answered.
fn overlaps(config: &str) -> usize {
    let (count, mut busy_until) = (Arc::new(AtomicUsize::new(0)), Instant::now());
    let counted = count.clone();
    let server = notes::server(move |_, sound| {
        counted.fetch_add(usize::from(Instant::now() < busy_until), Ordering::Relaxed);
        busy_until = Instant::now() + LATENCY;
        sound.after(LATENCY)
    });
    notes::project(&server, config).campaign("explore --seed 1 --max-requests 120").exits(0);
    count.load(Ordering::Relaxed)
}

#[test]
fn workers_share_a_slow_service_only_where_their_traces_are_independent() {
    assert!(overlaps("") > 20);
    assert_eq!(overlaps(notes::RESET), 0);
    assert_eq!(overlaps("allow_writes = ['clearFolders']"), 0);
}

#[test]
fn a_501_is_an_operation_that_is_not_implemented() {
    let server =
        notes::server(|request, sound| if request.line.ends_with("/pin") { Response::status(501) } else { sound });
    let ran = notes::project(&server, notes::RESET).fuzz("--max-requests 400").exits(0).says("pinNote never succeeded");
    assert_eq!(ran.summary["actions"]["pinNote"]["obstacle_status"], 501);
}

#[test]
fn a_run_that_tests_too_few_laws_is_not_a_pass() {
    let server = notes::server(|_, sound| sound);
    let project = notes::project(&server, notes::RESET);
    project.fuzz("--max-requests 600 --min-laws 30").exits(0).says("that apply were tested");
    project.fuzz("--max-requests 12 --min-laws 100").exits(3).says("--min-laws asks for 100%");
}

#[test]
fn doctor_blames_a_failure_only_on_its_own_operation() {
    let server =
        notes::server(|request, sound| if request.line == "GET /folders" { Response::status(500) } else { sound });
    let ran = notes::project(&server, notes::RESET).run("doctor").exits(1).says("failed  listFolders");
    assert_eq!(ran.mentions("was not reached"), 0, "{}", ran.output);
    assert!(server.received("").len() < 1_500);
    ran.says("ok      pinNote");
}
