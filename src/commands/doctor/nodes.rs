//! `doctor` for the nodes of a protocol: runs a few random schedules, each twice.

use std::sync::Mutex;

use base::error::{Exit, Result};
use base::text::counted;
use itertools::Itertools;
use rand::SeedableRng;
use rand::seq::IndexedRandom;

use super::{doubt, fail, pass};
use crate::findings::Policy;
use crate::oracle::Run;
use crate::report::{say, terminal};
use crate::run::{Runner, Setup};
use crate::trace::{ActionRole, Rng};
use crate::triage::{account, finding_of};

const SCHEDULES: usize = 20;
const STEPS: usize = 60;

pub fn check_nodes(setup: &Setup) -> Result<Exit> {
    let (mut runner, mut rng, mut runs) = (Runner::open(setup, 0)?, Rng::seed_from_u64(0), Vec::new());
    let policy = Policy::of(&setup.config);
    for _ in 0..SCHEDULES {
        let first = wander(&mut runner, &mut rng)?;
        let again = first.failures.is_empty().then(|| runner.replay(&first.trace(), 0)).transpose()?;
        let run = again.unwrap_or(first);
        for failure in &run.failures {
            let mut finding = finding_of(&run, failure);
            policy.mark(&mut finding);
            if finding.fails(policy.fail_on) {
                fail(&format!("a random schedule fails at step {}. `tlafuzz fuzz` would shrink it", failure.at + 1));
                let mut account = account(setup, &Mutex::default(), &run, failure)?;
                account.log = runner.driver.log_tail();
                say(terminal::account(&finding, &account, None));
                return Ok(Exit::Findings);
            }
        }
        run.warnings.iter().filter(|_| runs.is_empty()).for_each(|warning| doubt(warning));
        runs.push(run);
    }
    let records = || runs.iter().flat_map(|run| &run.records);
    let steps = counted(records().count() as u64, "step");
    pass(&format!("the nodes speak the protocol, and gave the same answers twice in {steps}"));
    let counts = records().counts_by(|record| record.step.action());
    for action in setup.catalog.actions() {
        match counts.get(&**action) {
            Some(count) => pass(&format!("{action}: {}", counted(*count as u64, "step"))),
            None => doubt(&format!("no schedule could take a {action} step")),
        }
    }
    match records().flat_map(|record| &record.after).unique_by(|state| state.key).count() {
        0 | 1 => doubt("no step changed the state"),
        states => pass(&format!("they reached {}", counted(states as u64, "state"))),
    }
    let is_lacking =
        |action: &str| setup.target.describe(action).role == ActionRole::Essential && !counts.contains_key(action);
    Ok(if setup.catalog.actions().any(|action| is_lacking(action)) { Exit::Untested } else { Exit::Clean })
}

fn wander(runner: &mut Runner, rng: &mut Rng) -> Result<Run> {
    let mut run = runner.begin()?;
    while !run.is_over()
        && run.records.len() < STEPS
        && let Some(step) = runner.driver.enabled().unwrap_or_default().choose(rng)
    {
        runner.step(&mut run, step.clone(), 0)?;
    }
    runner.finish(&mut run)?;
    Ok(run)
}
