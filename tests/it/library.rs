//! The Rust API.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tlafuzz::{Campaign, Exit, Guider, Material, Replay, Score, Step, Visit};

use crate::support::{Project, Response, Server, lamp};

fn campaign(project: &Project) -> Campaign {
    Campaign::new(project.path("tlafuzz.toml")).seed(1)
}

fn lamp_that_never_refuses() -> Server {
    lamp::server(|request, sound| if request.line == "POST /on" { Response::status(200) } else { sound })
}

#[test]
fn a_campaign_finds_a_bug_whose_reproducer_passes_once_it_is_fixed() {
    let (broken, fixed) = (lamp_that_never_refuses(), lamp::server(|_, sound| sound));
    let project = lamp::project(&broken, "");
    let report = campaign(&project).max_requests(200).run(project.path("out")).unwrap();
    let [finding] = &report.findings[..] else { panic!("{report}") };
    assert_eq!((&*finding.kind, &*finding.action, finding.fails), ("accepted_but_forbidden", "On", true));
    assert_eq!((report.exit, report.states), (Exit::Findings, 2));
    assert!(report.to_string().contains(&finding.message));

    let (replay, file) = (|| Replay::new(project.path("tlafuzz.toml")), finding.reproducer.as_ref().unwrap());
    assert_eq!(replay().run(file).unwrap().findings[0].id, finding.id);
    assert!(replay().base_url(&fixed.url).run(file).unwrap().is_clean());
    let thin = replay().base_url(&fixed.url).args(["--min-states", "3"]).run(file).unwrap();
    assert_eq!(thin.exit, Exit::Untested, "{thin}");
}

#[test]
fn a_campaign_runs_inside_an_async_test() {
    let server = lamp::server(|_, sound| sound);
    let project = lamp::project(&server, "");
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let report = runtime.block_on(async { campaign(&project).max_requests(50).run(project.path("out")) }).unwrap();
    assert!(report.is_clean() && report.requests >= 50, "{report}");
}

#[test]
fn mistakes_are_errors_and_send_nothing() {
    let server = lamp::server(|_, sound| sound);
    let project = lamp::project(&server, "");
    for (campaign, cause) in [
        (campaign(&project), "would never end"),
        (campaign(&project).max_requests(5).args(["--wrokers", "2"]), "--wrokers"),
        (Campaign::new(project.path("absent.toml")).max_requests(5), "absent.toml"),
    ] {
        let error = campaign.run(project.path("out")).unwrap_err();
        assert!(error.exit() == Exit::BadInput && error.to_string().contains(cause), "{error}");
    }
    assert!(server.received("").is_empty());
}

struct Constant(usize, Arc<AtomicUsize>);

impl Guider for Constant {
    fn check(&mut self, visit: &Visit) -> Score {
        self.1.fetch_add(visit.transitions.len(), Ordering::Relaxed);
        Score::of(self.0, 1)
    }
}

/// Whether the lamp was ever looked at thirty times in a row, which only the mutator here would do.
fn is_stared_at(score: usize) -> bool {
    let server = lamp::server(|_, sound| sound);
    let (project, scored) = (lamp::project(&server, ""), Arc::new(AtomicUsize::new(0)));
    let stare = |trace: &mut Vec<Step>, _: &mut Material| {
        let look = trace.iter().find(|step| step.action() == "Look").cloned();
        // A step that no config has is dropped.
        look.map(|look| *trace = [vec![look; 30], vec![Step::default()]].concat()).is_some()
    };
    let campaign = campaign(&project).args(["--strategy", "mutate", "--seed-traces", "2"]).max_requests(1500);
    let report = campaign.guider(Constant(score, scored.clone())).mutator(stare).run(project.path("out")).unwrap();
    assert!(report.is_clean() && scored.load(Ordering::Relaxed) > 1000, "{report}");
    server.received("").windows(30).any(|run| run.iter().all(|request| request.line == "GET /lamp"))
}

#[test]
fn a_plugged_in_mutator_runs_only_on_what_a_plugged_in_guider_scores() {
    assert!(is_stared_at(1));
    assert!(!is_stared_at(0));
}
