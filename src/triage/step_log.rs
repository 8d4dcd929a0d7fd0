//! Finds the lines that the target logs for one step.

use std::time::Duration;

use base::error::Result;

use crate::findings::Account;
use crate::oracle::Run;
use crate::run::Runner;
use crate::trace::{Failure, Kind, groups};

/// Many servers log a request, and its exception, after they have answered it.
const SETTLING: Duration = Duration::from_millis(40);

/// Runs the trace once more, with a pause on each side of the failing step. If it does not fail then, the account keeps
/// the log's last lines.
pub fn narrow_log(runner: &mut Runner, run: &Run, failure: &Failure, account: &mut Account) {
    let is_worthwhile = !account.log.is_empty() && failure.kind != Kind::Timeout;
    // A target that has given out must not cost the finding.
    if is_worthwhile
        && !runner.setup.shared.stop.is_requested()
        && let Ok(Some(log)) = log_of(runner, run, failure)
    {
        (account.log, account.is_log_of_step) = (log, true);
    }
}

fn log_of(runner: &mut Runner, run: &Run, failure: &Failure) -> Result<Option<String>> {
    let trace = run.trace();
    let all = Vec::from_iter(groups(&trace[..=failure.at]));
    let Some((last, earlier)) = all.split_last() else { return Ok(None) };
    let (mut again, mut log) = (runner.begin()?, None);
    for group in earlier {
        if !again.is_over() {
            runner.group(&mut again, group, 0)?;
        }
    }
    if !again.is_over() {
        let known = again.failures.len();
        std::thread::sleep(SETTLING);
        runner.driver.clear_log();
        runner.group(&mut again, last, 0)?;
        std::thread::sleep(SETTLING);
        log = again.failures[known..].iter().any(|it| it.kind == failure.kind).then(|| runner.driver.log_tail());
    }
    runner.finish(&mut again)?;
    Ok(log)
}
