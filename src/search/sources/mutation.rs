//! Mutates the traces that added coverage, in proportion to what they added.

use std::sync::{Arc, Mutex};

use base::error::Result;
use base::threads::lock;

use super::faults::Episodes;
use super::mutant_tail::{Odds, Tail};
use super::mutation_queue::Queue;
use super::mutator_credit::Credit;
use super::mutators::{Material, Mutator};
use super::planner::memory::Planner;
use super::strategy_context::StrategyContext;
use crate::run::{Feedback, Setup, Strategy, TracePlan, Turn};
use crate::search::settings::StrategyKind;
use crate::trace::{Step, Trace, tidy};

/// The percentage of the requests that mutation gets while the planner has goals, and after that.
const SHARE_BESIDE_GOALS: u64 = 4;
const SHARE_AFTER_GOALS: u64 = 70;
const SHARE_IN_A_CLUSTER: u64 = 25;
/// About how many of the latest requests that share is taken over.
const WINDOW: u64 = 4_000;
const ENOUGH_MUTANTS: usize = 20;
/// The steps that a mutant goes on for, beyond where its parent was new.
const TAIL: usize = 15;

pub fn strategy<'a>(context: &StrategyContext<'a>) -> Option<Box<dyn Strategy + 'a>> {
    let StrategyContext { setup, settings, mutators, planner, .. } = context;
    matches!(settings.strategy, StrategyKind::Planned | StrategyKind::Mutate).then(|| {
        Box::new(Mutation {
            setup,
            concurrency: settings.concurrency,
            mutators: mutators.clone(),
            planner: planner.clone(),
            has_a_share: context.has_own_search() && settings.strategy == StrategyKind::Planned,
            queue: Mutex::new(Queue::new(setup.config.search.queue_limit)),
            credit: Mutex::new(Credit::new(mutators.len() + 1)),
            odds: Mutex::default(),
            recent: Mutex::default(),
        }) as _
    })
}

struct Mutation<'a> {
    setup: &'a Setup,
    concurrency: usize,
    mutators: Arc<[Box<dyn Mutator>]>,
    planner: Option<Arc<Mutex<Planner>>>,
    /// If not, it takes every turn that it has a mutant for.
    has_a_share: bool,
    queue: Mutex<Queue>,
    /// The place after the last mutator is that of leaving a route as it is.
    credit: Mutex<Credit>,
    odds: Mutex<Odds>,
    /// The requests of recent traces, and of the mutants among them.
    recent: Mutex<(u64, u64)>,
}

impl Mutation<'_> {
    /// With the place of the mutator that made it.
    fn mutant(&self, route: &[Step], material: &mut Material) -> Option<(usize, Trace)> {
        loop {
            let (place, mut mutant) = (lock(&self.credit).choose(material.rng)?, route.to_vec());
            if self.mutators.get(place).is_none_or(|mutator| !route.is_empty() && mutator.mutate(&mut mutant, material))
            {
                return Some((place, mutant));
            }
        }
    }
}

impl Strategy for Mutation<'_> {
    fn plan(&self, turn: &mut Turn) -> Option<TracePlan<'_>> {
        if self.has_a_share {
            let has_goals = self.planner.as_ref().is_none_or(|planner| lock(planner).has_goals());
            let share = match has_goals {
                _ if self.setup.config.cluster.is_some() => SHARE_IN_A_CLUSTER,
                true => SHARE_BESIDE_GOALS,
                false => SHARE_AFTER_GOALS,
            };
            let (all, own) = *lock(&self.recent);
            if own * 100 >= all * share {
                return None;
            }
        }
        let (parent, other) = {
            let mut queue = lock(&self.queue);
            (queue.take(turn.rng)?, queue.any(turn.rng))
        };
        let (catalog, other) = (&self.setup.catalog, &other.as_ref().unwrap_or(&parent).route);
        let (tag, mut mutant) =
            self.mutant(&parent.route, &mut Material { rng: turn.rng, catalog, other, inventory: &parent.inventory })?;
        // Data that had to be unique would clash in a duplicated or spliced step.
        mutant.iter_mut().for_each(|step| step.data.clear());
        mutant.retain(|step| catalog.objection(step).is_none());
        tidy(&mut mutant, self.concurrency);
        let most = self.setup.config.max_steps();
        if self.setup.config.cluster.is_some() {
            let steps = Box::new(Episodes::new(self.setup, &[], None, mutant, turn.rng)?);
            return Some(TracePlan { steps, is_open: false, tag, is_stored: false });
        }
        let route = TracePlan::fixed(&mutant, most).steps;
        let left = (TAIL * self.setup.config.target.reset.dearness()).min(most);
        let steps = Box::new(Tail::new(catalog, &self.odds, route, left));
        Some(TracePlan { steps, is_open: false, tag, is_stored: false })
    }

    fn observe(&self, feedback: &Feedback) -> Result<()> {
        let &Feedback::Trace { run, score, requests, tag } = feedback else { return Ok(()) };
        let (all, own) = &mut *lock(&self.recent);
        (*all, *own) = (*all + requests, *own + tag.map_or(0, |_| requests));
        if *all > WINDOW {
            (*all, *own) = (*all / 2, *own / 2);
        }
        tag.into_iter().for_each(|mutator| lock(&self.credit).note(mutator, score.new, requests));
        let mut queue = lock(&self.queue);
        // Nearly every schedule has new states, and copying the routes to them all would slow the search for nothing.
        if !(self.has_a_share && run.is_schedule() && queue.mutants > ENOUGH_MUTANTS) {
            queue.note(run, score.new.saturating_mul(self.setup.config.search.mutations_per_trace));
        }
        Ok(())
    }
}
