//! Findings and figures as text for a terminal.

use std::fmt::Write;
use std::io::Write as _;

use anstyle::{AnsiColor, Style};
use base::error::{Error, Exit};
use base::text::{clip, count, counted, list_of, printable};
use indexmap::IndexMap;
use itertools::Itertools;

use super::gaps::growth;
use super::laws::{law_lines, uncovered};
use super::plain_state::plain_state;
use super::{sequence_diagram, timeline};
use crate::findings::{Account, AccountStep, Finding};
use crate::results::{StoppedBy, Summary};
use crate::secrets::mask;
use crate::trace::{ActionCounts, Exhibit, Kind, Transcript};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default().bold();
pub const GREEN: Style = AnsiColor::Green.on_default().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default().bold();

/// Prints text whose foreign parts have been through `printable`.
pub fn say(text: impl std::fmt::Display) {
    // A closed pipe or a full disk under the output is no reason to stop a campaign.
    let _ = writeln!(anstream::stdout(), "{text}");
}

pub fn warn(warning: &str) {
    let _ = writeln!(anstream::stderr(), "{YELLOW}warning{YELLOW:#}: {}", printable(&mask(warning)));
}

pub(super) fn field(out: &mut String, name: &str, text: &str) {
    for (index, line) in text.lines().enumerate() {
        let _ = writeln!(out, "  {BOLD}{:<9}{BOLD:#} {}", if index == 0 { name } else { "" }, printable(line));
    }
}

/// Several values to a line, and none broken over two.
fn state_lines(state: &str, characters: usize) -> String {
    const WIDTH: usize = 100;
    // One large variable, such as all messages ever sent, must leave room for the others.
    let plain = plain_state(state);
    let name = |line: &&str| line.split(['[', ':']).next().map(str::to_owned);
    let variables = Vec::from_iter(
        plain.lines().chunk_by(name).into_iter().map(|(_, lines)| lines.map(|line| clip(line, 3 * WIDTH)).join("\n")),
    );
    let is_short = variables.iter().map(String::len).sum::<usize>() <= characters;
    let share = if is_short { characters } else { (characters / variables.len().max(1)).max(WIDTH / 2) };
    let values = clip(&variables.iter().map(|it| clip(it, share)).join("\n"), 2 * characters);
    let join = |line: String, next: String| {
        if line.len() + next.len() < WIDTH { Ok(format!("{line}; {next}")) } else { Err((line, next)) }
    };
    values.lines().map(str::to_owned).coalesce(join).join("\n")
}

pub fn response_line(exchange: &Transcript) -> String {
    let location = exchange.location.as_ref().map(|it| format!("(Location: {it}) ")).unwrap_or_default();
    let body = location + &clip(exchange.response.trim(), 600);
    exchange.status.map_or_else(|| body.clone(), |status| format!("{status} {body}"))
}

pub fn step_line(number: usize, step: &AccountStep, width: usize) -> String {
    let status =
        step.exchanges.last().and_then(|it| it.status).map_or_else(|| "---".to_owned(), |status| status.to_string());
    let changes = printable(&clip(&step.changes.join("; "), 160));
    let overlap =
        step.overlap.map(|it| format!("together, {:.2} to {:.2} ms  ", it.start_ms, it.end_ms)).unwrap_or_default();
    let overlap = step.in_history.as_ref().map_or(overlap, |it| {
        let (end, member) =
            (it.end_ms.map_or("no answer".to_owned(), |end| format!("{end:.0} ms")), it.member.as_ref());
        let other = member.filter(|name| !step.step.contains(&format!(" at {name}")));
        format!(
            "{:.0} ms to {end}{}  ",
            it.start_ms,
            other.map(|name| format!(", taken by {}", printable(name))).unwrap_or_default()
        )
    });
    let actor = step.exchanges.last().and_then(|it| it.actor.as_ref()).map(|it| format!("as {}  ", printable(it)));
    let actor = actor.unwrap_or_default();
    format!(
        "  {number:>3}. {:<width$}  {:<7} {status}  {actor}{overlap}{DIM}{changes}{DIM:#}",
        printable(&step.step),
        step.outcome
    )
}

/// One line about how far a finding can be trusted, and whether it is excused.
pub fn standing(finding: &Finding) -> Vec<String> {
    let rate = finding.rate;
    let notes = [
        finding.flaky.then(|| format!("flaky: failed {} of {} replays", rate.failed, rate.tried)),
        (!finding.flaky && finding.kind == Kind::NotLinearizable)
            .then(|| format!("failed {} of {} replays", rate.failed, rate.tried)),
        finding.unshrunk.then(|| "not fully shrunk".to_owned()),
        finding.waived.as_ref().map(|reason| format!("waived: {reason}")),
        finding.in_baseline.then(|| "in the baseline".to_owned()),
    ];
    notes.into_iter().flatten().collect()
}

/// The carets mark the field where there is no colour.
fn exhibit(out: &mut String, name: &str, exhibit: &Exhibit) {
    let Exhibit { caption, exchange, before, marked, after, .. } = exhibit;
    let actor = exchange.actor.as_ref().map(|it| format!(" as {it}")).unwrap_or_default();
    field(out, name, &format!("{caption}: {} {}{actor}", exchange.method, clip(&exchange.url, 300)));
    let [before, marked, after] = [before, marked, after].map(|text| printable(&text.replace('\n', " ")));
    let (indent, carets) = (" ".repeat(before.chars().count()), "^".repeat(marked.chars().count()));
    let _ = writeln!(out, "{:12}{before}{RED}{marked}{RED:#}{after}\n{:12}{indent}{RED}{carets}{RED:#}", "", "");
}

fn laws_table(summary: &Summary) -> String {
    let (lines, mut out) = (law_lines(&summary.laws), String::new());
    let (tested, untested): (Vec<_>, Vec<_>) = lines.iter().partition(|line| !line.tested.is_empty());
    for line in tested {
        let reasons = line.untested.iter().map(|(reason, nouns)| format!("{}: {reason}", list_of(nouns))).join("; ");
        let reasons = if reasons.is_empty() { reasons } else { format!("  {DIM}({}){DIM:#}", printable(&reasons)) };
        let _ = writeln!(out, "  {:<15}  {}{reasons}", line.law, printable(&list_of(&line.tested)));
    }
    let by_reason = untested.iter().map(|line| (line.untested.keys().join(", or "), line.law)).into_group_map();
    let untested = by_reason.iter().sorted().map(|(reason, laws)| format!("{} ({reason})", laws.join(", "))).join("; ");
    let uncovered = uncovered(&summary.laws).into_iter().map(|(lack, nouns)| format!("{} ({lack})", list_of(&nouns)));
    for (name, text) in [("not tested", untested), ("no law covers", { uncovered }.join("; "))] {
        if !text.is_empty() {
            let _ = writeln!(out, "  {YELLOW}{name:<15}{YELLOW:#}  {}", printable(&text));
        }
    }
    if out.is_empty() { out } else { format!("  {BOLD}{:<15}  tested on{BOLD:#}\n{out}\n", "law") }
}

pub fn account(finding: &Finding, account: &Account, replay: Option<&str>) -> String {
    let mut out =
        format!("\n{RED}{} {}{RED:#} in {BOLD}{}{BOLD:#}", finding.severity, finding.kind, printable(&finding.action));
    let _ = writeln!(out, "  {DIM}{}{DIM:#}\n  {}\n", finding.id, printable(&finding.message));
    let width = account.steps.iter().map(|step| step.step.chars().count()).max().unwrap_or(0).min(60);
    if account.nodes.is_empty() {
        for (step, number) in account.steps.iter().zip(1..) {
            let _ = writeln!(out, "{}", step_line(number, step, width));
        }
    } else {
        out += &sequence_diagram::text(account);
    }
    out += &timeline::text(account);
    out.push('\n');
    if let Some(last) = account.steps.last().and_then(|step| step.at_node.as_ref()) {
        field(&mut out, "answer", &clip(&last.answer, 1_000));
    }
    if let Some(last) = account.steps.get(account.failing_step()).and_then(|step| step.exchanges.last()) {
        field(&mut out, "request", &clip(&last.curl(), 1_000));
        field(&mut out, "response", &response_line(last));
    }
    match &finding.law {
        Some(law) => field(&mut out, "law", &format!("{law}: {}", account.expected)),
        None => field(&mut out, "expected", &account.expected),
    }
    let names = if finding.kind == Kind::BehaviourChange { ["old", "new"] } else { ["first", "second"] };
    account.exhibits.iter().zip(names).for_each(|(it, name)| exhibit(&mut out, name, it));
    field(&mut out, "because", &account.because.join("\n"));
    for order in &account.orders {
        let steps = Vec::from_iter(order.steps.iter().map(|index| (index + 1).to_string()));
        field(&mut out, "in order", &format!("{}: {}", steps.join(", "), order.reason));
    }
    field(&mut out, "state", &state_lines(&account.state, 2_000));
    if account.other_states > 0 {
        field(&mut out, "", &format!("or one of {} others", account.other_states));
    }
    if let Some(file) = &account.spec_file {
        field(&mut out, "spec", &format!("{file}:{}", account.spec_line));
    }
    if finding.shows_log() {
        let lines: Vec<_> = account.log.lines().collect();
        field(
            &mut out,
            if account.is_log_of_step { "log" } else { "log tail" },
            &lines[lines.len().saturating_sub(8)..].join("\n"),
        );
    }
    field(&mut out, "trigger", finding.trigger.as_deref().unwrap_or_default());
    field(&mut out, "try", &finding.suggestion);
    field(&mut out, "note", &standing(finding).join("\n"));
    field(&mut out, "script", finding.script.as_deref().unwrap_or_default());
    field(&mut out, "replay", replay.unwrap_or_default());
    out
}

pub fn states_reached(summary: &Summary) -> String {
    let model = &summary.model;
    match model.total_states.filter(|total| *total > 0) {
        Some(total) => {
            let share = (model.states as f64 / total as f64 * 1000.0).floor() / 10.0;
            format!("{} of {} states ({share}%)", count(model.states), count(total))
        }
        None => counted(model.states, "state"),
    }
}

pub(super) fn actions_table(actions: &IndexMap<String, ActionCounts>) -> String {
    let width = actions.keys().map(|name| name.chars().count()).max().unwrap_or(0).max(6);
    let mut out =
        format!("\n  {BOLD}{:<width$}  {:>9}  {:>9}  {:>9}{BOLD:#}\n", "action", "succeeded", "refused", "unknown");
    for (name, counts) in actions {
        let style = if counts.ok == 0 { YELLOW } else { Style::new() };
        let [ok, refused, unknown] = [counts.ok, counts.refused, counts.unknown].map(count);
        let _ = writeln!(out, "  {style}{:<width$}{style:#}  {ok:>9}  {refused:>9}  {unknown:>9}", printable(name));
    }
    out + "\n"
}

pub fn conclusion(summary: &Summary) -> String {
    let mut out = actions_table(&summary.actions) + &laws_table(summary);
    let rate = count(((summary.requests + summary.shrink_requests) as f64 / summary.elapsed_s.max(0.001)) as u64);
    let shrinking = match summary.shrink_requests {
        0 => String::new(),
        more => format!(", and {} more to shrink and confirm findings,", count(more)),
    };
    let (requests, traces) = (counted(summary.requests, "request"), counted(summary.traces, "trace"));
    field(
        &mut out,
        "sent",
        &format!("{requests} in {traces}{shrinking} in {:.1} s ({rate} a second)", summary.elapsed_s),
    );
    field(
        &mut out,
        "reached",
        &format!("{}, {}", states_reached(summary), counted(summary.model.transitions, "transition")),
    );
    if let Some(coverage) = summary.coverage.as_ref().filter(|_| !summary.endpoints.is_empty()) {
        field(
            &mut out,
            "endpoints",
            &format!(
                "{} called, and {} succeeded{}",
                coverage.endpoints,
                coverage.endpoints_succeeded.reached,
                coverage
                    .endpoints_with_effect
                    .map(|it| format!(", {} with a visible effect", it.reached))
                    .unwrap_or_default()
            ),
        );
    }
    field(&mut out, "growth", &growth(summary).unwrap_or_default());
    if let (tested, laws @ 1..) = summary.laws.share() {
        field(&mut out, "laws", &format!("{tested} of the {laws} that apply were tested"));
    }
    match summary.stopped_by {
        StoppedBy::MaxStates => field(&mut out, "stopped", "at --max-states"),
        StoppedBy::MaxTransitions => field(&mut out, "stopped", "at --max-transitions"),
        _ => {}
    }
    if summary.groups + summary.restarts > 0 {
        field(
            &mut out,
            "disturbed",
            &format!(
                "{} sent together, and {}",
                counted(summary.groups, "group"),
                counted(summary.restarts, "restart")
            ),
        );
    }
    if summary.faults > 0 {
        field(&mut out, "injected", &counted(summary.faults, "fault"));
    }
    if summary.inconclusive + summary.out_of_bounds > 0 {
        let (left, unsure) = (count(summary.out_of_bounds), count(summary.inconclusive));
        field(&mut out, "cut short", &format!("{left} traces left the model's bounds, and {unsure} were inconclusive"));
    }
    if !summary.model.never_enabled.is_empty() {
        field(
            &mut out,
            "disabled",
            &format!("no state of the model allows {}", summary.model.never_enabled.join(", ")),
        );
    }
    if let Some(state) = summary.model.unreached_states.first()
        && summary.stopped_by != StoppedBy::MaxFindings
    {
        field(
            &mut out,
            "nearest",
            &format!("of the states not reached (summary.json lists more):\n{}", state_lines(state, 800)),
        );
        let route = summary.model.unreached_routes.first().map(|steps| steps.join(", ")).unwrap_or_default();
        field(&mut out, "by", &clip(&route, 800));
    }
    out + &findings_table(summary) + &verdict(summary)
}

pub fn findings_table(summary: &Summary) -> String {
    let mut out = String::new();
    for finding in &summary.findings {
        let style = if finding.fails(summary.fail_on) { RED } else { DIM };
        let notes = standing(finding).iter().map(|note| format!(", {note}")).collect::<String>();
        let about = format!(
            "{} ({}, seen {}{notes})",
            if finding.kind.is_structural() { clip(&finding.message, 100) } else { actions_of(finding) },
            counted(finding.steps as u64, "step"),
            counted(finding.count, "time")
        );
        let _ = write!(
            out,
            "\n  {DIM}{}{DIM:#}  {style}{:<8} {:<22}{style:#}  {}",
            printable(&finding.id),
            finding.severity,
            finding.kind,
            printable(&about)
        );
    }
    if out.is_empty() { out } else { out + "\n" }
}

fn actions_of(finding: &Finding) -> String {
    let actions =
        Vec::from_iter(std::iter::once(finding).chain(&finding.members).map(|it| it.action.as_str()).unique());
    let cause = finding.law.as_ref().or(finding.trigger.as_ref());
    list_of(&actions) + &cause.map(|cause| format!(": {cause}")).unwrap_or_default()
}

pub fn verdict(summary: &Summary) -> String {
    let verdict = summary.verdict();
    let none = if summary.findings.is_empty() { "No findings" } else { "No failing findings" };
    match (verdict.failing, verdict.untested()) {
        (0, Some(reason)) => {
            format!("\n{YELLOW}Not a pass{YELLOW:#}: {}", printable(reason.lines().next().unwrap_or_default()))
        }
        (0, None) if summary.no_law_tested => {
            format!("\n{YELLOW}{none}, but no law was tested.{YELLOW:#}")
        }
        (0, None) => format!("\n{GREEN}{none}.{GREEN:#}"),
        (1, _) => format!("\n{RED}1 failing finding.{RED:#}"),
        (failing, _) => format!("\n{RED}{failing} failing findings.{RED:#}"),
    }
}

pub fn show_error(error: Error) -> Exit {
    let exit = error.exit();
    let error = error.reworded(|message| mask(message).lines().map(printable).join("\n"));
    let mut text = String::new();
    let _ = miette::GraphicalReportHandler::new()
        .with_wrap_lines(false)
        .with_context_lines(0)
        .render_report(&mut text, &error);
    let _ = write!(anstream::stderr(), "{text}");
    exit
}
