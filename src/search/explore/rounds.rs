//! Workers take states in rounds, and their results are added in order, so that one seed gives one
//! graph however the threads are scheduled.

use base::error::Result;
use base::threads::joined;
use crossbeam_channel::Sender;

use super::cases_first::run_test_cases;
use super::expand::{Expansion, Round, names};
use super::frontier::{Frontier, Waiting};
use crate::oracle::Run;
use crate::results::StoppedBy;
use crate::search::campaign::Campaign;
use crate::search::notice::Notice;
use crate::search::worker::Worker;
use crate::trace::{CountsByAction, Kind};

const USUAL_STATES: usize = 1_000;
const USUAL_TRANSITIONS: usize = 5_000;

pub fn explore<'a>(campaign: &'a Campaign<'a>, workers: usize, notices: &'a Sender<Notice>) -> Result<()> {
    let settings = &campaign.setup.config.explore;
    let (mut first, mut others) = (Worker::open(campaign, 0, notices)?, Vec::from_iter((1..workers).map(|_| None)));
    let mut tried = run_test_cases(&mut first, &mut others)?;
    // A budget of requests is there to be used.
    let unless_budgeted = |usual| if campaign.settings.limits.requests.is_some() { usize::MAX } else { usual };
    let max_states = settings.max_states.unwrap_or(unless_budgeted(USUAL_STATES));
    let max_transitions = settings.max_transitions.unwrap_or(unless_budgeted(tried + USUAL_TRANSITIONS));
    // An operation gets more kinds of data until it has succeeded a few times in the graph.
    let by_cases = campaign.progress().results.summary.actions.clone();
    let start = first.runner.replay(&[], 0)?;
    let (key, names) = (start.now().first().map_or(0, |place| place.key), names(&start.inventory));
    let mut frontier = Frontier::new(settings.clone(), Waiting { key, names, ..Waiting::default() });

    while !campaign.is_over() {
        let states = frontier.take(campaign.active_workers().min(workers));
        if states.is_empty() {
            campaign.stop(StoppedBy::Finished);
            break;
        }
        let mut counts = campaign.progress().results.summary.actions.clone();
        counts.iter_mut().for_each(|(action, counts)| counts.ok -= by_cases.get(action).map_or(0, |it| it.ok));
        let round = &Round {
            campaign,
            settings,
            frontier: &frontier,
            counts,
            steps_each: max_transitions.saturating_sub(tried),
        };
        let helpers = others.iter_mut().zip(1..states.len());
        let helpers = helpers.map(|(slot, index)| Worker::opened(slot, campaign, index, notices));
        let helpers = helpers.collect::<Result<Vec<_>>>()?;
        let expansions = std::thread::scope(|scope| {
            let threads = Vec::from_iter(
                [&mut first]
                    .into_iter()
                    .chain(helpers)
                    .zip(states)
                    .map(|(worker, (visit, state))| scope.spawn(move || round.expand(worker, visit, state))),
            );
            threads.into_iter().map(joined).collect::<Result<Vec<_>>>()
        })?;
        for Expansion { runs, states, astray } in expansions {
            let mut is_whole = true;
            for (run, arrived) in runs {
                let (states_known, last) = (campaign.progress().results.graph.nodes.len(), run.records.len() - 1);
                let limit = [
                    (states_known >= max_states, StoppedBy::MaxStates),
                    (tried >= max_transitions, StoppedBy::MaxTransitions),
                ];
                match limit.into_iter().find(|(is_reached, _)| *is_reached) {
                    Some((_, reason)) => {
                        campaign.stop(reason);
                        is_whole = false;
                    }
                    None => {
                        tried += 1;
                        first.record(&run, last, false);
                        campaign.progress().always_refused.note(&run);
                        repeat_now_and_then(&mut first, &run, &by_cases)?;
                        arrived.into_iter().for_each(|it| frontier.offer(it, &run.conditions, run.ends_with_read()));
                    }
                }
                first.investigate(&run, last)?;
            }
            if let Some((visit, run)) = astray {
                frontier.give_up(visit);
                run.failures.iter().try_for_each(|failure| first.look_into(&run, failure))?;
            }
            let graph = &mut campaign.progress().results.graph;
            for (visit @ (key, _), state) in states {
                if frontier.update(visit, state) && is_whole {
                    graph.expanded.extend(graph.nodes.get_index_of(&key).map(|id| id as u32));
                }
            }
        }
        campaign.check_trace_limits();
        if tried >= max_transitions {
            campaign.stop(StoppedBy::MaxTransitions);
        }
    }
    first.wind_up()
}

/// Nothing else runs a path's last step twice, and only that shows whether its result is always the same.
fn repeat_now_and_then(worker: &mut Worker, run: &Run, by_cases: &CountsByAction) -> Result<()> {
    const REPEATS: usize = 4;
    let campaign = worker.campaign;
    let (setup, Some(record)) = (campaign.setup, run.records.last()) else { return Ok(()) };
    let counts = campaign.progress().results.summary.actions.get(&*record.step.action).cloned().unwrap_or_default();
    let earlier = by_cases.get(&*record.step.action).cloned().unwrap_or_default();
    let so_far = if record.is_ok() { counts.ok - earlier.ok } else { counts.refused - earlier.refused };
    let is_due = [1, 8, 64].contains(&so_far) && run.sound_length() == run.records.len() && !campaign.is_over();
    if is_due && setup.model().is_none() && setup.config.target.reset.wipes() && setup.detects(Kind::InconsistentState)
    {
        for _ in 0..REPEATS {
            let again = worker.runner.replay(&run.trace(), 0)?;
            campaign.count_requests(&mut worker.runner);
            again
                .failures
                .iter()
                .filter(|failure| failure.kind == Kind::InconsistentState)
                .try_for_each(|failure| worker.look_into(&again, failure))?;
        }
    }
    Ok(())
}
