//! With no planner, gives the mutation loop a batch of random traces now and then.

use std::sync::Mutex;

use super::chance::by_chance;
use super::step_source::{Offer, Supply, Turn};
use super::supply_context::SupplyContext;
use crate::run::Setup;
use crate::search::settings::Strategy;
use crate::threads::lock;
use crate::trace::Trace;

pub fn supply<'a>(context: &SupplyContext<'a>) -> Option<Box<dyn Supply + 'a>> {
    let applies = context.planner.is_none() && context.settings.strategy != Strategy::Random;
    applies.then(|| Box::new(Seeds { setup: context.setup, due: Mutex::new(0) }) as _)
}

struct Seeds<'a> {
    setup: &'a Setup,
    due: Mutex<usize>,
}

impl Supply for Seeds<'_> {
    fn offer(&self, turn: &mut Turn) -> Option<Offer<'_>> {
        let (settings, mut due) = (&self.setup.config.search, lock(&self.due));
        if turn.number % settings.reseed_every == 0 {
            *due = settings.seed_traces;
        }
        *due = due.checked_sub(1)?;
        Some(by_chance(self.setup, Trace::new()))
    }
}
