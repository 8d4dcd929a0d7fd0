//! With no planner, gives the mutation loop a batch of random traces now and then.

use std::sync::Mutex;

use base::threads::lock;

use super::chance::by_chance;
use super::strategy_context::StrategyContext;
use crate::run::{Setup, Strategy, TracePlan, Turn};
use crate::search::settings::StrategyKind;
use crate::trace::Trace;

pub fn strategy<'a>(context: &StrategyContext<'a>) -> Option<Box<dyn Strategy + 'a>> {
    let applies = !context.has_own_search() && context.settings.strategy != StrategyKind::Random;
    applies.then(|| Box::new(Seeds { setup: context.setup, due: Mutex::new(0) }) as _)
}

struct Seeds<'a> {
    setup: &'a Setup,
    due: Mutex<usize>,
}

impl Strategy for Seeds<'_> {
    fn plan(&self, turn: &mut Turn) -> Option<TracePlan<'_>> {
        let (settings, mut due) = (&self.setup.config.search, lock(&self.due));
        if turn.number % settings.reseed_every == 0 {
            *due = settings.seed_traces;
        }
        *due = due.checked_sub(1)?;
        Some(by_chance(self.setup, Trace::new()))
    }
}
