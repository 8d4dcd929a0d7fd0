//! `doctor` for a cluster: injects each kind of fault once, and times the recovery.

use base::error::Result;

use super::{fail, pass};
use crate::run::Runner;
use crate::trace::{Fault, Step};

/// True where the target is no cluster.
pub fn survives_faults(runner: &mut Runner) -> Result<bool> {
    let setup = runner.setup;
    let Some(first) = setup.catalog.members().first() else { return Ok(true) };
    for fault in [Fault::Isolate, Fault::Pause, Fault::Kill].into_iter().filter(|it| setup.target.can_inject(*it)) {
        // The calls make traffic between the members, by which the proxy is checked.
        let calls =
            setup.catalog.actions().filter_map(|name| setup.catalog.configured().iter().find(|it| it.action == *name));
        let step = Step::fault_on(fault, &[first]);
        let run = runner.replay(&Vec::from_iter(calls.cloned().chain([step.clone(), Step::inject(Fault::Heal)])), 0)?;
        if let Some(failure) = run.failures.first() {
            fail(&format!("with {step}: {}", failure.message));
            return Ok(false);
        }
        let faults = run.records.iter().filter(|it| it.step.is_fault()).filter_map(|it| it.timing);
        let waits = Vec::from_iter(faults.map(|it| (it.end.unwrap_or(it.start) - it.start) / 1000));
        if let [failover, recovery] = waits[..] {
            pass(&format!(
                "{step}: the others were waited for {failover} ms, and all served {recovery} ms after healing"
            ));
        }
    }
    Ok(true)
}
