//! The fuzz loop: choose a source, run its trace, score it, and look into what went wrong.

use base::error::Result;
use rand::{RngExt, SeedableRng};

use super::campaign::Campaign;
use super::discover::discover;
use super::sources::races_restarts::source::Disturbed;
use super::worker::Worker;
use crate::drivers::Performed;
use crate::oracle::Run;
use crate::run::{Feedback, Runner, Scene, StepSource, Suite, Turn};
use crate::trace::{Failure, Rng, mix};

/// Of the actions that the laws follow. The reads around one cost about ten requests.
const CHECKED_ONE_IN: u32 = 24;

pub fn fuzz_loop(mut worker: Worker, index: usize, is_first_done: &dyn Fn() -> bool) -> Result<()> {
    let campaign = worker.campaign;
    let (mut rng, mut previous) = (stream_of(campaign, index), Run::default());
    while campaign.admits(index, is_first_done) {
        if index == 0 && discover(&mut worker, &mut rng)? {
            previous = Run::default();
        }
        let Some(number) = campaign.next_iteration() else { break };
        let mut turn = Turn { number, rng: &mut rng, warnings: Vec::new() };
        let offered = campaign.strategies.iter().enumerate().find_map(|(place, it)| Some((place, it.plan(&mut turn)?)));
        turn.warnings.into_iter().for_each(|warning| campaign.warn(worker.notices, warning));
        let Some((chosen, plan)) = offered else { break };

        let (sent_before, was_stored, tag) = (worker.runner.driver.sent(), plan.is_stored, plan.tag);
        let source =
            Disturbed::around(plan, campaign.setup, &campaign.settings, &campaign.races_and_restarts, &mut rng);
        let run = run_trace(campaign, &mut worker.runner, source, &mut rng)?;
        let requests = worker.runner.driver.sent() - sent_before;
        if let (Some(failure), Some(at)) = (worker.runner.late_crash.take(), previous.records.len().checked_sub(1)) {
            worker.look_into(&previous, &Failure { at, ..failure })?;
        }

        let score = worker.record(&run, 0, was_stored);
        for (place, strategy) in campaign.strategies.iter().enumerate() {
            strategy.observe(&Feedback::Trace { run: &run, score, requests, tag: (place == chosen).then_some(tag) })?;
        }
        worker.investigate(&run, 0)?;
        previous = run;
    }
    worker.wind_up()
}

/// Each shard, each worker and each sitting of a resumed campaign has its own.
fn stream_of(campaign: &Campaign, worker: usize) -> Rng {
    let (settings, earlier_traces) = (&campaign.settings, campaign.progress().results.summary.traces);
    let mut rng = Rng::seed_from_u64(settings.seed);
    rng.set_stream(mix(mix(u64::from(settings.shard.index), worker as u64), earlier_traces));
    rng
}

pub fn run_trace(
    campaign: &Campaign,
    runner: &mut Runner,
    mut source: Box<dyn StepSource + '_>,
    rng: &mut Rng,
) -> Result<Run> {
    let mut run = runner.begin()?;
    if source.goes_by_the_network() {
        run_ahead(campaign, runner, &mut *source, &mut run, rng)?;
    } else {
        run_in_turn(campaign, runner, &mut *source, &mut run, rng)?;
    }
    runner.finish(&mut run)?;
    campaign.count_requests(runner);
    Ok(run)
}

/// A node works on each step while the one before is judged.
fn run_ahead(
    campaign: &Campaign,
    runner: &mut Runner,
    source: &mut dyn StepSource,
    run: &mut Run,
    rng: &mut Rng,
) -> Result<()> {
    let mut unjudged = Vec::new();
    loop {
        let scene = Scene { requests: campaign.count_requests(runner), run, driver: &*runner.driver };
        let has_failed = |it: &Performed| matches!(it, Performed::Done(record) if record.is_final);
        let is_over = run.is_over() || unjudged.iter().any(has_failed) || campaign.is_over();
        let group = if is_over { None } else { source.next(&scene, rng)? };
        runner.step_ahead(run, group.iter().flatten().next(), &mut unjudged)?;
        if group.is_none() {
            return Ok(());
        }
    }
}

fn run_in_turn(
    campaign: &Campaign,
    runner: &mut Runner,
    source: &mut dyn StepSource,
    run: &mut Run,
    rng: &mut Rng,
) -> Result<()> {
    let mut was_sent = None;
    loop {
        let requests = campaign.count_requests(runner);
        let scene = Scene { run, requests, driver: &*runner.driver };
        was_sent.into_iter().try_for_each(|was_sent| source.observe(&scene, was_sent, rng))?;
        if run.is_over() || campaign.is_over() {
            break;
        }
        let Some(mut group) = source.next(&scene, rng)? else { break };
        if let [step] = &mut group[..]
            && campaign.setup.laws().is_some_and(Suite::follows_actions)
            && !step.disturbs()
        {
            step.check |= rng.random_ratio(1, CHECKED_ONE_IN);
        }
        if *was_sent.insert(runner.group(run, &group, rng.random())?) {
            campaign.progress().always_refused.note(run);
            campaign.tell_strategies(&Feedback::Step(run))?;
        }
    }
    Ok(())
}
