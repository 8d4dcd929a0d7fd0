//! `tlafuzz doctor`.

mod experiments;

use std::collections::BTreeSet;
use std::sync::Mutex;

use super::shared_options::{ConfigOptions, SetupOptions};
use crate::error::{Exit, Result};
use crate::findings::Policy;
use crate::report::{GREEN, RED, YELLOW, say, terminal};
use crate::run::{Runner, Setup};
use crate::secrets::mask;
use crate::stop::Stop;
use crate::text::{clip, counted, printable};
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
    let mut shared = options.setup.shared(Stop::on_signals()?);
    shared.is_offline = options.offline;
    let setup = options.setup.open(options.config.load()?, shared)?;
    if setup.lacks_document() {
        doubt("the OpenAPI document is no file, so --offline leaves it out");
    }
    pass(&format!("the config has {} actions", setup.catalog.actions().count()));
    if let Some(model) = setup.model() {
        pass(&format!(
            "the spec loads on the {} engine, and gives {} choices of step",
            setup.engine_name(),
            model.choices.len()
        ));
        if let Some(action) = experiments::drifts_out_of_bounds(model)? {
            doubt(&format!(
                "the internal action {action} can leave the constraints by itself, which makes later mismatches inconclusive: give it a guard"
            ));
        }
    }
    setup.caveats().iter().for_each(|caveat| doubt(caveat));
    if options.offline { Ok(Exit::Clean) } else { check_target(&setup) }
}

fn check_target(setup: &Setup) -> Result<Exit> {
    let mut runner = Runner::open(setup, 0)?;
    let sign = if setup.config.target.ready.is_some() { "answers" } else { "takes connections" };
    pass(&format!("the target {sign} at {}", runner.target.base_url()));
    match experiments::check_reset(&mut runner)? {
        ResetCheck::Resets(steps) => {
            let claim = if setup.config.target.reset.wipes() { "reset resets" } else { "there is no reset, and yet" };
            pass(&format!("{claim}: {} gave the same outcomes twice", counted(steps as u64, "step")));
        }
        ResetCheck::Unknown => doubt("no trace ran cleanly, so nothing shows that reset resets"),
        ResetCheck::Keeps(sign) => {
            fail(&format!("reset does not reset: a trace passed once, and the second time {sign}"));
            return Ok(Exit::Untested);
        }
    }
    let policy = Policy::of(&setup.config);
    let (mut failed, mut successes) = (BTreeSet::new(), 0);
    for action in setup.catalog.actions().filter(|action| setup.config.hold(action).is_none()) {
        let Some(run) = experiments::try_action(&mut runner, action)? else {
            doubt(&format!("{action} was not tried: no nearby state of the model allows it"));
            continue;
        };
        let is_its = |step: &Step| step.action == *action;
        let last = run.records.iter().rfind(|record| is_its(&record.step));
        let answer = last.and_then(|record| record.exchange()).map(|exchange| exchange.in_a_line());
        let findings = run.faults.iter().map(|fault| {
            let mut finding = finding_of(&run, fault);
            policy.mark(&mut finding);
            (finding, fault)
        });
        let (failing, lesser): (Vec<_>, Vec<_>) = findings.partition(|(finding, _)| finding.fails(policy.fail_on));
        for (finding, _) in lesser.iter().filter(|(finding, _)| finding.action == **action) {
            doubt(&format!("{}: {}", finding.kind, finding.message));
        }
        if let Some((finding, fault)) = failing.first() {
            if finding.action != **action {
                fail(&format!("{action} was not reached, since {} fails", finding.action));
            }
            if failed.insert(finding.action.clone()) {
                fail(&finding.action);
                say(terminal::account(finding, &account(setup, &Mutex::default(), &run, fault)?, None));
            }
        } else if last.is_some_and(|record| record.is_ok()) {
            successes += 1;
            pass(&format!("{action}: {}", clip(&answer.unwrap_or_default(), 100)));
        } else {
            let skipped = run.skipped.last().map(ToString::to_string);
            doubt(&format!("{action} did not succeed: {}", answer.or(skipped).unwrap_or_default()));
        }
    }
    Ok(match (failed.len(), successes) {
        (0, 0) => Exit::Untested,
        (0, _) => Exit::Clean,
        _ => Exit::Findings,
    })
}
