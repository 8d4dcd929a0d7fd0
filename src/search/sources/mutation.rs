//! Mutates the traces that added coverage, in proportion to what they added.

use std::sync::{Arc, Mutex};

use super::mutation_queue::Queue;
use super::mutators::Mutator;
use super::planner::memory::Planner;
use super::step_source::{News, Offer, Supply, Turn};
use super::supply_context::SupplyContext;
use crate::error::Result;
use crate::run::Setup;
use crate::search::settings::Strategy;
use crate::threads::lock;
use crate::trace::tidy;

/// The percentage of the requests that mutation gets while the planner has goals, and after that.
const SHARE_BESIDE_GOALS: u64 = 8;
const SHARE_AFTER_GOALS: u64 = 70;
/// About how many of the latest requests that share is taken over.
const WINDOW: u64 = 4_000;
/// A planned trace holds probes besides its moves, and so may its mutant.
const STEPS_FOR_A_PLANNED_MOVE: usize = 3;

pub fn supply<'a>(context: &SupplyContext<'a>) -> Option<Box<dyn Supply + 'a>> {
    let SupplyContext { setup, settings, mutators, planner, .. } = context;
    matches!(settings.strategy, Strategy::Planned | Strategy::Mutate).then(|| {
        Box::new(Mutation {
            setup,
            concurrency: settings.concurrency,
            mutators: mutators.clone(),
            planner: planner.clone(),
            queue: Mutex::new(Queue::new(setup.config.search.queue_limit)),
            recent: Mutex::default(),
        }) as _
    })
}

struct Mutation<'a> {
    setup: &'a Setup,
    concurrency: usize,
    mutators: Arc<[Box<dyn Mutator>]>,
    planner: Option<Arc<Mutex<Planner>>>,
    queue: Mutex<Queue>,
    /// The requests of recent traces, and of the mutants among them.
    recent: Mutex<(u64, u64)>,
}

impl Supply for Mutation<'_> {
    fn offer(&self, turn: &mut Turn) -> Option<Offer<'_>> {
        let mut longest = self.setup.config.search.max_steps.get();
        if let Some(planner) = &self.planner {
            let share = if lock(planner).has_goals() { SHARE_BESIDE_GOALS } else { SHARE_AFTER_GOALS };
            let (all, own) = *lock(&self.recent);
            if own * 100 >= all * share {
                return None;
            }
            longest *= STEPS_FOR_A_PLANNED_MOVE;
        }
        let mut mutant = lock(&self.queue).next_mutant(&self.mutators, &self.setup.catalog, turn.rng)?;
        tidy(&mut mutant, self.concurrency);
        Some(Offer::fixed(&mutant, longest))
    }

    fn hear(&self, news: &News) -> Result<()> {
        let &News::Trace { run, score, requests, is_own } = news else { return Ok(()) };
        let (all, own) = &mut *lock(&self.recent);
        (*all, *own) = (*all + requests, *own + if is_own { requests } else { 0 });
        if *all > WINDOW {
            (*all, *own) = (*all / 2, *own / 2);
        }
        if score.new > 0 {
            // A mutant of the failing step would only meet the known bug again, and restarts are too slow to repeat.
            let sound = run.records[..run.sound_length()].iter().map(|record| &record.step);
            let parent = sound.filter(|step| !step.is_restart()).cloned().collect();
            let mutants = score.new.saturating_mul(self.setup.config.search.mutations_per_trace);
            lock(&self.queue).push(parent, run.inventory.clone(), mutants);
        }
        Ok(())
    }
}
