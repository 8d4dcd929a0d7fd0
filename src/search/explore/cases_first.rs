//! Before the graph: gets each operation to succeed, and puts the laws to the test.

use std::sync::atomic::Ordering;

use base::error::Result;
use rand::SeedableRng;

use crate::config::ExploreSettings;
use crate::search::discover::discover;
use crate::search::fuzz_loop::run_trace;
use crate::search::worker::Worker;
use crate::trace::Rng;

/// A test case may have been unlucky with its data.
const ROUNDS: u32 = 2;

/// Gives how many steps it tried. They are counted and not drawn, since no state on their way gets expanded.
pub fn run_test_cases(worker: &mut Worker) -> Result<usize> {
    let campaign = worker.campaign;
    let (setup, limits) = (campaign.setup, &campaign.settings.limits);
    let mut rng = Rng::seed_from_u64(campaign.settings.seed);
    discover(worker, &mut rng)?;
    let suite = setup.suite.as_deref();
    let cases = suite.and_then(|it| it.test_cases(campaign.settings.disturbances(), setup.config.explore.max_depth));
    let (Some(cases), checks_laws) = (cases, setup.laws().is_some()) else { return Ok(0) };
    let mut tried = 0;
    let has_room = |tried: usize| {
        // They get half of each limit, and nearly all of the time and the requests until each has been made once.
        let share = if cases.rounds() == 0 { 0.9 } else { 0.5 };
        let ExploreSettings { max_depth, max_transitions, .. } = setup.config.explore;
        max_transitions.is_none_or(|limit| 2 * (tried + max_depth) <= limit)
            && limits.time.is_none_or(|limit| campaign.elapsed() < limit.mul_f64(share))
            && limits
                .requests
                .is_none_or(|limit| (campaign.requests.load(Ordering::Relaxed) as f64) < limit as f64 * share)
    };
    while !campaign.is_over()
        && has_room(tried)
        && let Some(walk) = cases.next(&mut rng)
        && cases.rounds() < ROUNDS
    {
        let run = run_trace(campaign, &mut worker.runner, walk.steps, &mut rng)?;
        // The way to a test case has been tried before.
        tried += run.records.iter().filter(|it| it.step.check || !checks_laws).count().max(1);
        worker.count(&run);
        worker.check_suspects(false)?;
        run.failures.iter().try_for_each(|failure| worker.look_into(&run, failure))?;
        campaign.check_trace_limits();
        discover(worker, &mut rng)?;
    }
    if cases.rounds() == 0 && !campaign.is_over() && checks_laws {
        campaign.warn(
            worker.notices,
            "a limit cut the tests of the laws short: raise --time, --max-requests or --max-transitions".to_owned(),
        );
    }
    Ok(tried)
}
