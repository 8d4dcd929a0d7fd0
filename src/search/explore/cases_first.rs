//! Before the graph: gets each operation to succeed, and puts the laws to the test.

use std::sync::atomic::{AtomicUsize, Ordering};

use base::error::Result;
use itertools::Either;
use rand::SeedableRng;

use crate::config::ExploreSettings;
use crate::search::discover::discover;
use crate::search::fuzz_loop::run_trace;
use crate::search::worker::Worker;
use crate::trace::Rng;

/// A test case may have been unlucky with its data.
const ROUNDS: u32 = 2;

/// Gives how many steps it tried. They are counted and not drawn, since no state on their way gets expanded.
pub fn run_test_cases<'a>(first: &mut Worker<'a>, others: &mut [Option<Worker<'a>>]) -> Result<usize> {
    let (campaign, notices) = (first.campaign, first.notices);
    let (setup, limits, settings) = (campaign.setup, &campaign.settings.limits, &campaign.settings);
    let suite = setup.suite.as_deref();
    let cases = suite.and_then(|it| it.test_cases(settings.disturbances(), setup.config.explore.max_depth));
    let (Some(cases), checks_laws) = (cases, setup.laws().is_some()) else {
        return discover(first, &mut Rng::seed_from_u64(settings.seed)).map(|_| 0);
    };
    let tried = AtomicUsize::new(0);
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
    let work = |worker: &mut Worker, index: usize, is_first_done: &dyn Fn() -> bool| {
        let mut rng = Rng::seed_from_u64(settings.seed);
        rng.set_stream(index as u64);
        while campaign.admits(index, is_first_done) {
            if index == 0 {
                discover(worker, &mut rng)?;
            }
            let is_open = !campaign.is_over() && has_room(tried.load(Ordering::Relaxed));
            let Some(walk) = is_open.then(|| cases.next(&mut rng)).flatten().filter(|_| cases.rounds() < ROUNDS) else {
                break;
            };
            let run = run_trace(campaign, &mut worker.runner, walk.steps, &mut rng)?;
            // The way to a test case has been tried before.
            let steps = run.records.iter().filter(|it| it.step.check || !checks_laws).count();
            tried.fetch_add(steps.max(1), Ordering::Relaxed);
            worker.count(&run);
            worker.check_suspects(false)?;
            run.failures.iter().try_for_each(|failure| worker.look_into(&run, failure))?;
            campaign.check_trace_limits();
        }
        Ok(())
    };
    let jobs = [Either::Left(first)].into_iter().chain(others.iter_mut().zip(1..).map(Either::Right));
    campaign.side_by_side(jobs, |job, is_first_done| match job {
        Either::Left(first) => work(first, 0, is_first_done),
        Either::Right((slot, index)) if campaign.admits(index, is_first_done) => {
            work(Worker::opened(slot, campaign, index, notices)?, index, is_first_done)
        }
        Either::Right(_) => Ok(()),
    })?;
    if cases.rounds() == 0 && !campaign.is_over() && checks_laws {
        campaign.warn(
            notices,
            "a limit stopped the run before all law tests had run: raise --time, --max-requests or --max-transitions"
                .to_owned(),
        );
    }
    Ok(tried.into_inner())
}
