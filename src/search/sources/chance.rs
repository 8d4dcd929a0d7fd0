//! Chooses every step by chance.

use std::collections::VecDeque;

use base::error::Result;

use super::strategy_context::StrategyContext;
use crate::run::{Scene, Setup, StepSource, Strategy, TracePlan, Turn};
use crate::trace::{Rng, Step, Trace};

/// For each step of a trace, this many may turn out not to be sendable.
const MOST_SKIPPED: usize = 20;

pub fn strategy<'a>(context: &StrategyContext<'a>) -> Option<Box<dyn Strategy + 'a>> {
    Some(Box::new(Chance(context.setup)))
}

struct Chance<'a>(&'a Setup);

impl Strategy for Chance<'_> {
    fn plan(&self, _: &mut Turn) -> Option<TracePlan<'_>> {
        Some(by_chance(self.0, Trace::new()))
    }
}

/// A trace that takes a route, and goes on from there by chance.
pub fn by_chance(setup: &Setup, mut route: Trace) -> TracePlan<'_> {
    let max_steps = setup.config.max_steps();
    route.truncate(max_steps);
    TracePlan::open(RandomSteps { setup, longest: route.len() + max_steps, route: route.into() })
}

struct RandomSteps<'a> {
    setup: &'a Setup,
    route: VecDeque<Step>,
    longest: usize,
}

impl StepSource for RandomSteps<'_> {
    fn next(&mut self, scene: &Scene, rng: &mut Rng) -> Result<Option<Trace>> {
        let run = scene.run;
        let most_skipped = MOST_SKIPPED * self.setup.config.max_steps();
        let has_room = run.records.len() < self.longest && run.skipped.len() < most_skipped;
        let step = self
            .route
            .pop_front()
            .or_else(|| if has_room { scene.random_step(&self.setup.catalog, rng) } else { None });
        Ok(step.map(|step| vec![step]))
    }
}
