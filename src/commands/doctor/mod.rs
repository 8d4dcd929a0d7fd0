//! `tlafuzz doctor`.

mod cluster;
mod experiments;
mod nodes;
mod survey;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use base::error::{Exit, Result};
use base::stop::Stop;
use base::text::{clip, counted, printable};
use indexmap::IndexSet;

use super::shared_options::{ConfigOptions, SetupOptions};
use crate::drivers::Record;
use crate::drivers::http::{ApiUsage, AsHttp};
use crate::findings::Policy;
use crate::oracle::Run;
use crate::report::{GREEN, RED, YELLOW, say, terminal};
use crate::run::{Runner, Setup};
use crate::secrets::mask;
use crate::trace::Step;
use crate::triage::{account, finding_of};
use experiments::ResetCheck;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tlafuzz doctor\n  tlafuzz doctor --offline -c api/tlafuzz.toml")]
pub struct Options {
    #[command(flatten)]
    config: ConfigOptions,
    /// Check only the config and the spec
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    setup: SetupOptions,
}

fn pass(text: &str) {
    say(format!("{GREEN}ok{GREEN:#}      {}", printable(&mask(text))));
}

fn doubt(text: &str) {
    say(format!("{YELLOW}warning{YELLOW:#} {}", printable(&mask(text))));
}

fn fail(text: &str) {
    say(format!("{RED}failed{RED:#}  {}", printable(&mask(text))));
}

pub fn run(options: &Options) -> Result<Exit> {
    let mut shared = options.setup.shared(Stop::on_signals()?)?;
    shared.is_offline = options.offline;
    let setup = options.setup.open(options.config.load()?, shared)?;
    if setup.config.target.openapi.is_some() && setup.api().is_none() {
        doubt("the OpenAPI document is not a local file, so --offline leaves it out");
    }
    match &setup.config.nodes {
        Some(nodes) => pass(&format!("the config has {}", counted(nodes.names.len() as u64, "node"))),
        None => pass(&format!("the config has {} actions", setup.catalog.actions().count())),
    }
    if setup.model().is_some() && setup.bound_model().is_none() {
        pass(&format!("the spec loads on the {} engine", setup.engine_name()));
    }
    if let Some(model) = setup.bound_model() {
        pass(&format!(
            "the spec loads on the {} engine, and gives {} choices of step",
            setup.engine_name(),
            model.choices.len()
        ));
        if let Some(action) = experiments::drifts_out_of_bounds(model)? {
            doubt(&format!(
                "the internal action {action} can leave the constraints by itself, which makes the mismatches that depend on it inconclusive: give it a guard"
            ));
        }
    }
    setup.caveats().iter().for_each(|caveat| doubt(caveat));
    let mut called = BTreeSet::new();
    let exit = if options.offline {
        Exit::Clean
    } else if setup.config.nodes.is_some() {
        nodes::check_nodes(&setup)?
    } else {
        setup.shared.unless_unrestored(check_target(&setup, &mut called))?
    };
    if let Some(api) = setup.http().and_then(ApiUsage::bound) {
        let uncalled = api.unbound().filter(|operation| !called.contains(&operation.name));
        uncalled.for_each(|operation| doubt(&format!("{} is untested, since nothing calls it", operation.line())));
    }
    Ok(exit)
}

/// Holds the requests of an action's step against the document, and notes the operations that they call.
fn check_requests(runner: &Runner, record: &Record, called: &mut BTreeSet<Arc<str>>) {
    let (Some(api), Some(handle), Some(call)) = (runner.setup.api(), runner.http(), record.http()) else { return };
    if record.step.input.is_some() {
        return;
    }
    let (document, base, mut doubts) = (&api.document, handle.base_url(), IndexSet::new());
    let has_login = runner.setup.config.actors.values().any(|actor| actor.logs_in());
    for (exchange, number) in call.attempt.exchanges.iter().zip(1..) {
        let request = &exchange.request;
        match document.describing(&request.method, &request.url, base) {
            Some(operation) => {
                called.insert(operation.name.clone());
                let misfits = document.check_request(operation, &request.url, &request.headers, &request.body);
                doubts.extend(misfits.iter().map(|misfit| format!("does not fit {}: {misfit}", operation.line())));
            }
            // A login may go to a service of its own.
            None if has_login && number < call.attempt.exchanges.len() => {}
            None => {
                _ = doubts.insert(format!("calls {} {}, which the document lacks", request.method, request.url.path()))
            }
        }
    }
    doubts.iter().for_each(|it| doubt(&format!("{} {it}", record.step.action)));
}

fn check_target(setup: &Setup, called: &mut BTreeSet<Arc<str>>) -> Result<Exit> {
    let mut runner = Runner::open(setup, 0)?;
    let sign = if setup.config.target.ready.is_some() { "answers" } else { "takes connections" };
    pass(&format!("the target {sign}{}", runner.http().map(|it| format!(" at {}", it.base_url())).unwrap_or_default()));
    match experiments::check_reset(&mut runner)? {
        ResetCheck::Resets(steps) => {
            let claim = if setup.config.target.reset.wipes() { "reset resets" } else { "there is no reset, and yet" };
            pass(&format!("{claim}: {} gave the same outcomes twice", counted(steps as u64, "step")));
        }
        ResetCheck::Unknown => doubt("no trace ran cleanly, so nothing shows that reset resets"),
        // Only a model needs each trace to start alike.
        ResetCheck::Keeps(sign) if setup.model().is_none() && !setup.config.target.reset.wipes() => {
            doubt(&format!("with no reset, a finding may not replay: a trace passed once, and the second time {sign}"));
        }
        ResetCheck::Keeps(sign) => {
            fail(&format!("reset does not reset: a trace passed once, and the second time {sign}"));
            return Ok(Exit::Untested);
        }
    }
    let policy = Policy::of(&setup.config);
    let (mut failed, mut successes, mut surveyed) = (BTreeSet::new(), 0, None);
    for action in setup.catalog.actions().filter(|action| !setup.target.holds_back(action)) {
        let is_its = |step: &Step| step.action == *action;
        let has_worked = |run: &Run| run.records.last().is_some_and(|it| is_its(&it.step) && it.is_ok());
        let routed = setup.model().map(|model| experiments::try_action(&mut runner, model, action)).transpose()?;
        let run = match routed {
            Some(None) => {
                doubt(&format!("{action} was not tried: no nearby state of the model allows it"));
                continue;
            }
            Some(Some(run)) if has_worked(&run) || !run.failures.is_empty() => Some(run),
            // A loose model allows more than the service does, so its shortest route may be rejected.
            routed => {
                let all = surveyed.take().map_or_else(|| survey::survey(&mut runner), Ok)?;
                let found = surveyed.insert(all).remove(action);
                found.filter(|it| routed.is_none() || has_worked(it)).or(routed.flatten())
            }
        };
        let Some(run) = run else {
            let limit = survey::LONGEST_SURVEY.as_secs();
            doubt(&format!("{action} was not reached in a few traces and {limit} s. `tlafuzz explore` tries harder"));
            continue;
        };
        let last = run.records.iter().rfind(|record| is_its(&record.step));
        last.into_iter().for_each(|record| check_requests(&runner, record, called));
        let answer = last.map(|record| record.detail.in_a_line());
        let findings = run.failures.iter().map(|failure| {
            let mut finding = finding_of(&run, failure);
            policy.mark(&mut finding);
            (finding, failure)
        });
        let (failing, lesser): (Vec<_>, Vec<_>) = findings.partition(|(finding, _)| finding.fails(policy.fail_on));
        for (finding, _) in lesser.iter().filter(|(finding, _)| finding.action == **action) {
            doubt(&format!("{}: {}", finding.kind, finding.message));
        }
        if let Some((finding, failure)) = failing.first() {
            if finding.action != **action {
                fail(&format!("{action} was not reached, since {} fails", finding.action));
            }
            if failed.insert(finding.action.clone()) {
                fail(&finding.action);
                say(terminal::account(finding, &account(setup, &Mutex::default(), &run, failure)?, None));
            }
        } else if last.is_some_and(|record| record.is_ok()) {
            successes += 1;
            pass(&format!("{action}: {}", clip(&answer.unwrap_or_default(), 100)));
        } else {
            let skipped = run.skipped.last().map(ToString::to_string);
            doubt(&format!("{action} did not succeed: {}", answer.or(skipped).unwrap_or_default()));
        }
    }
    if failed.is_empty() && !cluster::survives_faults(&mut runner)? {
        return Ok(Exit::Findings);
    }
    Ok(match (failed.len(), successes) {
        (0, 0) => Exit::Untested,
        (0, _) => Exit::Clean,
        _ => Exit::Findings,
    })
}
