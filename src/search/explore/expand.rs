//! One worker's part of a round: tries the steps of a state, and those of the states that they lead to.

use base::error::Result;
use indexmap::IndexMap;
use itertools::Itertools;
use rand::{RngExt, SeedableRng};

use super::agenda::Agenda;
use super::foothold::Foothold;
use super::frontier::{Frontier, Visit, Waiting};
use crate::api::Inventory;
use crate::config::{ExploreSettings, Order};
use crate::drivers::Candidates;
use crate::oracle::Run;
use crate::search::campaign::Campaign;
use crate::search::worker::Worker;
use crate::trace::{CountsByAction, Rng, hash_of};

/// A trace goes on for at most this many times `max_depth` writes, since shrinking has to repeat it.
const LONGEST_TRACE: usize = 3;

#[derive(Default)]
pub struct Expansion {
    /// Each ends with the step that was tried, and comes with the other state that it led to.
    pub runs: Vec<(Run, Option<Waiting>)>,
    /// The states that it has worked in.
    pub states: IndexMap<Visit, Waiting>,
    /// The path did not lead to the state this time.
    pub astray: Option<(Visit, Run)>,
}

/// What every worker of a round goes by.
pub struct Round<'a> {
    pub campaign: &'a Campaign<'a>,
    pub settings: &'a ExploreSettings,
    pub frontier: &'a Frontier,
    /// In the order of the summary's actions.
    pub counts: CountsByAction,
    pub steps_each: usize,
}

/// A hash of what steps can name.
pub fn names(inventory: &Inventory) -> u64 {
    hash_of(inventory.entities.iter().map(|entity| (&entity.name, entity.is_alive)).sorted().collect_vec())
}

impl Round<'_> {
    /// It ends when a state has no steps left, or the target is in none that has.
    pub fn expand(&self, worker: &mut Worker, mut visit: Visit, mut state: Waiting) -> Result<Expansion> {
        let (mut expansion, mut hold) = (Expansion::default(), Foothold::new(&mut worker.runner));
        let is_revisiting = visit.1 > 0;
        while !self.campaign.is_over() && expansion.runs.len() < self.steps_each {
            let mut run = match hold.reach(&mut state)? {
                Ok(run) => run,
                Err(astray) => {
                    expansion.astray = Some((visit, astray));
                    break;
                }
            };
            let can_roll_back = hold.runner.driver.checkpoints().is_some();
            let agenda = state.agenda.take().unwrap_or_else(|| self.agenda(&state, &run.inventory, can_roll_back));
            let agenda = state.agenda.insert(agenda);
            let Some(step) = agenda.next(self.campaign.setup.catalog.generator(), &run.inventory) else { break };
            let was_sent = hold.runner.step(&mut run, step, agenda.rng.random())?;
            let arrived = self.arrival(&state, &run).filter(|_| was_sent);
            let onward = arrived.as_ref().filter(|_| !can_roll_back && self.may_go_on(&run));
            let stays = onward.is_some_and(|it| (it.key, it.names) == (state.key, state.names));
            let next =
                onward.filter(|it| it.key != state.key).and_then(|it| self.onward(it, &expansion, is_revisiting));
            if stays || next.is_some() {
                hold.go_on(&run);
            } else if was_sent || run.is_over() {
                hold.go_back(&mut run)?;
            }
            state.agenda.iter_mut().for_each(|agenda| agenda.note(was_sent.then_some(&run)));
            expansion.runs.extend(was_sent.then(|| (run, arrived.filter(|it| it.key != state.key))));
            self.campaign.count_requests(hold.runner);
            if let Some((other, there)) = next {
                expansion.states.insert(std::mem::replace(&mut visit, other), std::mem::replace(&mut state, there));
            } else if !hold.is_there() || state.is_done() {
                break;
            }
        }
        expansion.states.insert(visit, state);
        hold.give_up()?;
        self.campaign.count_requests(hold.runner);
        Ok(expansion)
    }

    /// Whether the next step may follow this run's last write, with no way back between.
    fn may_go_on(&self, run: &Run) -> bool {
        !run.ends_with_read() && run.records.len() < LONGEST_TRACE * self.settings.max_depth
    }

    /// The state that a run's last step has led to, if steps may be tried from there.
    fn arrival(&self, from: &Waiting, run: &Run) -> Option<Waiting> {
        let record =
            run.records.last().filter(|record| !run.is_over() && record.is_ok() && !record.step.is_invalid())?;
        let is_repeated = from.path.iter().any(|step| step.action == record.step.action);
        let path = Vec::from_iter(from.path.iter().chain([&record.step]).cloned());
        Some(Waiting {
            key: record.after.first()?.key,
            long_path: Some(run.trace()).filter(|trace| *trace != path),
            path,
            depth: from.depth + 1.0 + if is_repeated { self.settings.repetition_penalty } else { 0.0 },
            names: names(&run.inventory),
            agenda: None,
        })
    }

    /// The work that waits where a trace has arrived. Second visits wait until the first are done.
    fn onward(&self, arrived: &Waiting, expansion: &Expansion, is_revisiting: bool) -> Option<(Visit, Waiting)> {
        if self.settings.strategy == Order::Bfs {
            return None;
        }
        let visits = self.frontier.visits_for(arrived).filter(|(visit, _)| visit.1 == 0 || is_revisiting);
        let latest = visits.map(|(visit, state)| (visit, expansion.states.get(&visit).unwrap_or(state)));
        let mut open = latest.filter(|(_, state)| state.names == arrived.names && !state.is_done());
        open.next().map(|(visit, state)| (visit, state.clone()))
    }

    fn agenda(&self, state: &Waiting, inventory: &Inventory, can_roll_back: bool) -> Agenda {
        let setup = self.campaign.setup;
        let mut rng = Rng::seed_from_u64(hash_of((self.campaign.settings.seed, state.key, &state.path)));
        let mut entries = Vec::from_iter(setup.catalog.configured().iter().map(|step| vec![step.clone()]));
        let generated =
            setup.catalog.generator().map(|it| it.candidates(state.depth, &self.counts, inventory, &mut rng));
        let Candidates { within_limits, too_deep } = generated.unwrap_or_default();
        entries.extend(within_limits);
        // The first write that succeeds takes the trace away, so those that seldom do go before it.
        if !can_roll_back {
            entries.sort_by_cached_key(|steps| {
                let counts = self.counts.get(&*steps[0].action).filter(|counts| !counts.is_read());
                counts.map(|counts| 8 * (counts.ok + 1) / (counts.sent() + 2))
            });
        }
        Agenda::new(entries, too_deep, rng)
    }
}
