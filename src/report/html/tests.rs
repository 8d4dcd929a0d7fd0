//! Pages of dossiers that no short campaign makes. A browser looks at real ones in tests/it/page.rs.

use std::path::Path;
use std::time::Duration;

use super::page;
use crate::findings::{Account, AccountStep, Finding, Order, Overlap};
use crate::graph::{Coverage, Edge, Label, Queries, Traffic};
use crate::model::Counting;
use crate::report::data::ReportData;
use crate::results::{Results, StoppedBy};
use crate::testing::toy::Toy;
use crate::trace::{Args, Kind, Outcome, Rate, Transcript};

fn finding(number: usize) -> Finding {
    Finding { id: number.to_string(), ..Finding::new(Kind::ErrorResponse, "Pay", "it broke".to_owned(), Some(500)) }
}

fn step(name: &str, response: &str, overlap: Option<Overlap>) -> AccountStep {
    let exchanges = vec![Transcript { response: response.to_owned(), status: Some(200), ..Transcript::default() }];
    AccountStep {
        step: name.to_owned(),
        outcome: Outcome::Ok,
        exchanges,
        changes: Vec::new(),
        overlap,
        leads_to: None,
        at_node: None,
        in_history: None,
    }
}

/// Every finding gets the same account.
fn page_of(results: Results, account: &Account) -> String {
    let mut data = ReportData::bare(results, Path::new(""));
    data.entries.iter_mut().for_each(|entry| entry.account = Some(account.clone()));
    page(&data, &Queries::new(&data.graph)).unwrap()
}

#[track_caller]
fn assert_has(page: &str, texts: &[&str]) {
    let words = Vec::from_iter(page.split_whitespace()).join(" ");
    texts.iter().for_each(|text| assert!(words.contains(text), "the page lacks `{text}`"));
}

#[test]
fn a_campaign_that_did_nothing_is_no_pass_and_has_no_percentage() {
    let mut results = Results::default();
    results.summary.coverage = Some(Coverage::of(&results.graph, &Queries::new(&results.graph), None));
    results.summary.untested = Some("no action ever succeeded".to_owned());
    let page = page_of(results, &Account::default());
    assert_has(&page, &["<h1>Not a pass", "no action ever succeeded", "No state was reached", ">estimate<"]);
    assert!(!page.contains("class=\"percent\""));
}

#[test]
fn excused_findings_are_marked_and_do_not_fail() {
    let mut results = Results::default();
    results.summary.stopped_by = StoppedBy::Time;
    results.summary.findings = vec![
        Finding { waived: Some("ticket 7".to_owned()), ..finding(0) },
        Finding { in_baseline: true, flaky: true, rate: Rate { failed: 2, tried: 5 }, ..finding(1) },
    ];
    let page = page_of(results, &Account::default());
    assert_has(&page, &["<h1>No failing findings<", "Waived: ticket 7", ">known<", "it failed 2 of 5 replays"]);
}

#[test]
fn a_race_has_a_timeline_and_a_reason_for_each_order() {
    let mut results = Results::default();
    results.summary.findings.push(finding(0));
    let during = |start_ms, end_ms| Some(Overlap { group: 0, start_ms, end_ms });
    let order = |steps: [usize; 2], reason: &str| Order { steps: steps.into(), reason: reason.to_owned() };
    let account = Account {
        steps: vec![step("restart", "", None), step("Pay", "", during(0.0, 2.0)), step("Cancel", "", during(1.0, 4.0))],
        orders: vec![order([1, 2], "it is paid"), order([2, 1], "it is cancelled")],
        ..Account::default()
    };
    let page = page_of(results, &account);
    assert_eq!(page.matches("Sent together").count(), 1);
    assert_has(&page, &["SIGKILL", r#"x="0.0%" width="49.5%""#, r#"x="24.75%" width="74.25%""#]);
    assert_has(&page, &["3. Cancel</code></span> it is paid", "2. Pay</code></span> it is cancelled"]);
}

#[test]
fn a_huge_campaign_makes_a_small_page_that_says_what_it_left_out() {
    const STATES: u32 = 100_000;
    let mut results = Results::default();
    let graph = &mut results.graph;
    let label = graph.label(Label { action: "<".repeat(100).into(), args: Args::default() });
    (0..STATES).for_each(|key| _ = graph.visit(key.into(), true, || "<".repeat(if key < 500 { 2_000 } else { 0 })));
    graph.roots.insert(0);
    for (from, to) in (1..STATES).flat_map(|node| [(node / 5, node), (node, node / 2), (node, node - 1)]) {
        graph.cross(Edge { from, label, outcome: Outcome::Ok, to }, Traffic::default());
    }
    results.summary.findings = (0..600).map(finding).collect();
    let page =
        page_of(results, &Account { steps: vec![step("Pay", &"<".repeat(4_000), None); 12], ..Account::default() });
    assert!(page.len() < 5_000_000, "{} bytes", page.len());
    assert_has(&page, &["Cut to 200 of 100,000 states", "no room for 100 more findings", "12 steps left out"]);
    assert_has(&page, &[&"&lt;".repeat(4_000)]);
}

#[test]
fn an_unreached_state_is_shown_with_the_steps_to_it() {
    let (toy, mut results) = (Toy::new(), Results::default());
    let model = toy.setup.model().unwrap();
    let calls = model.choices.iter().map(|choice| choice.call.clone()).collect();
    let count = Counting::start(model.origin.clone(), calls, model.internal.clone()).finished(Duration::MAX);
    results.add(&toy.setup, &toy.replay("Up Look"), 0);
    results.compare(model, &count.unwrap());
    let page = page_of(results, &Account::default());
    assert_has(&page, &["After <code>Up → Up</code></p><pre>n: 2</pre>", "Up → Up → Up</code></p><pre>n: 3<"]);
}

#[test]
fn backticks_mark_code_and_markup_within_them_stays_text() {
    let mut results = Results::default();
    results.summary.findings.push(Finding { message: "its `<b>` is `odd".to_owned(), ..finding(0) });
    assert!(page_of(results, &Account::default()).contains("<h3>its <code>&lt;b&gt;</code> is `odd</h3>"));
}

#[test]
fn each_reason_for_a_refusal_has_its_own_line() {
    let mut results = Results::default();
    results.summary.findings.push(finding(0));
    let because = vec!["x is false".to_owned(), "where x = 1".to_owned()];
    let page = page_of(results, &Account { expected: "a refusal".to_owned(), because, ..Account::default() });
    assert!(page.contains("<pre>x is false\nwhere x = 1</pre>"));
}
