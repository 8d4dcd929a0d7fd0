//! Before the graph: gets each operation to succeed, and puts the laws to the test. It takes at most half of each limit.

use std::sync::atomic::Ordering;

use rand::SeedableRng;

use crate::error::Result;
use crate::search::fuzz_loop::run_trace;
use crate::search::sources::trials::Trials;
use crate::search::worker::Worker;
use crate::trace::Rng;

/// A trial may have been unlucky with its data.
const ROUNDS: u32 = 2;

/// Gives how many steps it tried. They are counted and not drawn, since no state on their way gets expanded.
pub fn make_trials(worker: &mut Worker) -> Result<usize> {
    let campaign = worker.campaign;
    let (setup, limits) = (campaign.setup, &campaign.settings.limits);
    let Some(operations) = setup.catalog.operations() else { return Ok(0) };
    let trials = Trials::new(operations, &campaign.settings, setup.config.explore.max_depth);
    let (mut rng, mut tried) = (Rng::seed_from_u64(campaign.settings.seed), 0);
    let has_room = |tried: usize| {
        2 * (tried + setup.config.explore.max_depth) <= setup.config.explore.max_transitions
            && limits.time.is_none_or(|limit| 2 * campaign.elapsed() < limit)
            && limits.requests.is_none_or(|limit| 2 * campaign.requests.load(Ordering::Relaxed) < limit)
    };
    while !campaign.is_over()
        && has_room(tried)
        && let Some(walk) = trials.walk(&mut rng).filter(|_| trials.rounds() < ROUNDS)
    {
        let run = run_trace(campaign, &mut worker.runner, walk.steps, &mut rng)?;
        // The way to a trial has been tried before.
        tried += run.records.iter().filter(|it| it.step.check || !operations.checks_laws()).count().max(1);
        worker.count(&run);
        worker.check_suspects(false)?;
        run.faults.iter().try_for_each(|fault| worker.look_into(&run, fault))?;
        campaign.check_trace_limits();
    }
    Ok(tried)
}
